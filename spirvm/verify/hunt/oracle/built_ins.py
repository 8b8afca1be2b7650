"""The built-in functions that have one exact result."""

import math
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

from spirvm.verify.hunt.oracle.expressions import (
    COMPARISONS,
    Expression,
    binary,
    cast,
    componentwise,
    literal,
    truth,
    unary,
)
from spirvm.verify.hunt.oracle.machine import Frame, Meeting, WorkItem, decode, encode
from spirvm.verify.hunt.oracle.types import (
    FLOAT,
    HALF,
    INT,
    NUMBERS,
    UINT,
    ULONG,
    VOID,
    NoResult,
    Number,
    Value,
    number,
    require,
    target,
)

Binder = Callable[..., Expression]  # takes the groups of its name's pattern, then the arguments
_BINDERS: list[tuple[re.Pattern[str], Binder]] = []
CONSTANTS = {
    "true": 1,
    "false": 0,
    "CLK_LOCAL_MEM_FENCE": 1,
    "CLK_GLOBAL_MEM_FENCE": 2,
    "memory_order_relaxed": 0,
    "memory_scope_work_group": 1,
    "memory_scope_device": 2,
}


def _named(pattern: str) -> Callable[[Binder], Binder]:
    def register(binder: Binder) -> Binder:
        _BINDERS.append((re.compile(pattern), binder))
        return binder

    return register


def built_in(name: str, arguments: Sequence[Expression]) -> Expression:
    for pattern, binder in _BINDERS:
        if found := pattern.fullmatch(name):
            require(
                binder.__code__.co_argcount <= pattern.groups + len(arguments), "too few arguments"
            )
            try:
                return binder(*found.groups(""), *arguments)
            except TypeError:
                raise NoResult("too many arguments") from None
    raise NoResult(f"there is no function {name}")


def _overload(arguments: Sequence[Expression], floating: bool) -> tuple[Number, list[Expression]]:
    """Only an exact match, since anything else may be ambiguous. Scalars are widened."""
    type = number(arguments[0].type)
    alike = all(each.type in (type, type.times(1)) for each in arguments)
    require(alike and type.floating == floating and type.bits > 1, "no such overload")
    return type, [cast(type, each) for each in arguments]


def _unsigned(type: Number, held: int) -> int:
    return held % (1 << type.bits)


def _exact(type: Number, result: int) -> int:
    require(not type.signed or type.wrap(result) == result, "signed overflow")
    return result


def _clamp(_: Number, x: int, low: int, high: int) -> int:
    require(low <= high, "an empty range")
    return min(max(x, low), high)


def _mul24(type: Number, a: int, b: int) -> int:
    narrow = replace(type, bits=24)
    require(type.bits == 32 and (narrow.wrap(a), narrow.wrap(b)) == (a, b), "beyond 24 bits")
    return _exact(type, a * b)


_INTEGER: dict[str, Callable[..., int]] = {
    "abs": lambda t, a: _exact(t, abs(a)),
    "abs_diff": lambda t, a, b: _exact(t, abs(a - b)),
    "add_sat": lambda t, a, b: t.saturate(a + b),
    "sub_sat": lambda t, a, b: t.saturate(a - b),
    "mad_sat": lambda t, a, b, c: t.saturate(a * b + c),
    "hadd": lambda t, a, b: a + b >> 1,
    "rhadd": lambda t, a, b: a + b + 1 >> 1,
    "min": lambda t, a, b: min(a, b),
    "max": lambda t, a, b: max(a, b),
    "clamp": _clamp,
    "clz": lambda t, a: t.bits - _unsigned(t, a).bit_length(),
    "ctz": lambda t, a: (a & -a).bit_length() - 1 if a else t.bits,
    "popcount": lambda t, a: _unsigned(t, a).bit_count(),
    "mul_hi": lambda t, a, b: a * b >> t.bits,
    "mad_hi": lambda t, a, b, c: _exact(t, (a * b >> t.bits) + c),
    "mul24": _mul24,
    "mad24": lambda t, a, b, c: _exact(t, _mul24(t, a, b) + c),
    "rotate": lambda t, a, n: a << n % t.bits | _unsigned(t, a) >> t.bits - n % t.bits,
    "bitselect": lambda t, a, b, c: a & ~c | b & c,
}


@_named(f"({'|'.join(_INTEGER)})")
def _integer(name: str, *arguments: Expression) -> Expression:
    rule = _INTEGER[name]
    require(len(arguments) == rule.__code__.co_argcount - 1, "the wrong number of arguments")
    type, operands = _overload(arguments, floating=False)
    result = replace(type, signed=False) if name.startswith("abs") else type
    return componentwise(result, lambda *parts: result.wrap(rule(type, *parts)), *operands)


def _whole(rounding: Callable[[float], int]) -> Callable[[float], float]:
    return lambda x: math.copysign(rounding(x), x) if math.isfinite(x) else x


def _sign(x: float) -> float:
    require(not math.isnan(x), "the sign of a NaN")
    return math.copysign(1, x)


def _extreme(choose: Callable[[float, float], float]) -> Callable[[float, float], float]:
    def rule(a: float, b: float) -> float:
        require(a != b or _sign(a) == _sign(b), "zeros of both signs")
        return b if math.isnan(a) else a if math.isnan(b) else choose(a, b)

    return rule


_FLOAT: dict[str, Callable[..., float]] = {
    "fabs": lambda x: abs(x),
    "floor": _whole(math.floor),
    "ceil": _whole(math.ceil),
    "trunc": _whole(math.trunc),
    "rint": _whole(round),
    "round": _whole(lambda x: int(abs(x)) + (abs(x) % 1 >= 0.5)),
    "fmin": _extreme(min),
    "fmax": _extreme(max),
    "copysign": lambda x, y: abs(x) * _sign(y),
    "fdim": lambda x, y: 0.0 if x <= y else x - y,
}
_RELATIONS = {"equal": "==", "notequal": "!=", "less": "<", "greater": ">"}
_RELATIONS |= {"lessequal": "<=", "greaterequal": ">="}
_TESTS: dict[str, Callable[..., bool]] = {
    **{f"is{n}": lambda x, y, op=op: COMPARISONS[op](x, y) for n, op in _RELATIONS.items()},
    "islessgreater": lambda x, y: x < y or x > y,
    "isordered": lambda x, y: x == x and y == y,
    "isunordered": lambda x, y: x != x or y != y,
    "isnan": lambda x: x != x,
    "isinf": lambda x: math.isinf(x),
    "isfinite": lambda x: math.isfinite(x),
    "signbit": lambda x: _sign(x) < 0,
}


@_named(f"({'|'.join([*_FLOAT, *_TESTS])})")
def _float(name: str, first: Expression, *rest: Expression) -> Expression:
    type, operands = _overload([first, *rest], floating=True)
    rule = _FLOAT.get(name) or _TESTS[name]
    arity = rule.__code__.co_argcount - len(rule.__defaults__ or ())
    require(len(operands) == arity, "the wrong number of arguments")
    if name in _FLOAT:
        return componentwise(
            type, lambda *parts: type.held(rule(*map(type.real, parts))), *operands
        )
    result, true = truth(type)
    return componentwise(
        result, lambda *parts: true * bool(rule(*map(type.real, parts))), *operands
    )


@_named("upsample")
def _upsample(high: Expression, low: Expression) -> Expression:
    type = number(high.type)
    require(low.type == Number(type.bits, False, False, type.count), "no such overload")
    return componentwise(
        replace(type, bits=2 * type.bits), lambda a, b: a << type.bits | b, high, low
    )


@_named("select")
def _select(no: Expression, yes: Expression, test: Expression) -> Expression:
    type, mask = number(no.type), number(test.type)
    alike = yes.type == type and (mask.bits, mask.count) == (type.bits, type.count)
    require(alike and not mask.floating, "no such overload")
    bits = -1 if type.count == 1 else 1 << type.bits - 1
    return componentwise(type, lambda a, b, c: b if c & bits else a, no, yes, test)


@_named("(any|all)")
def _vote(name: str, of: Expression) -> Expression:
    require(_overload([of], floating=False)[0].signed, "no such overload")
    vote = any if name == "any" else all
    return Expression(INT, lambda f: (int(vote(part < 0 for part in of.value(f))),))


@_named("shuffle2?")
def _shuffle(first: Expression, *rest: Expression) -> Expression:
    *sources, mask = first, *rest
    type, picks = number(first.type), number(mask.type)
    require(sources and type.count > 1 and picks.bits == type.bits, "no such overload")

    def value(frame: Frame) -> Value:
        pool = [part for source in sources for part in source.value(frame)]
        return tuple(pool[pick % len(pool)] for pick in mask.value(frame))

    return Expression(type.times(picks.count), value)


_TYPE = f"({'|'.join(NUMBERS)})"


@_named(f"convert_{_TYPE}(_sat)?(?:_(rt[eznp]))?")
def _convert(name: str, sat: str, rounding: str, of: Expression) -> Expression:
    to, source = NUMBERS[name], number(of.type)
    require(to.count == source.count and source.bits > 1, "no such overload")
    return componentwise(to, lambda held: to.converted(held, source, rounding, bool(sat)), of)


@_named(f"as_{_TYPE}")
def _reinterpret(name: str, of: Expression) -> Expression:
    to, source = NUMBERS[name], number(of.type)
    require(to.size == source.size, "types of two sizes")

    def value(frame: Frame) -> Value:
        parts = of.value(frame)
        require(not any(math.isnan(source.real(part)) for part in parts), "the bits of a NaN")
        return decode(to, encode(source, parts))

    return Expression(to, value)


def _elements(
    aligned: str, half: str, digits: str, index: Expression, pointer: Expression
) -> tuple[Number, list[Expression]]:
    """The type of a vload's or a vstore's value, and its components in memory."""
    count, element = int(digits or 1), number(target(pointer.type))
    require(element.count == 1 and bool(half) == (element == HALF), "no such overload")
    stride = literal(ULONG, 4 if aligned and count == 3 else count)
    start = binary("+", pointer, binary("*", cast(ULONG, index), stride))
    places = [unary("*", binary("+", start, literal(INT, n))) for n in range(count)]
    return (FLOAT if half else element).times(count), places


@_named(r"vload(a)?(_half)?(\d*)")
def _load(
    aligned: str, half: str, digits: str, index: Expression, pointer: Expression
) -> Expression:
    type, places = _elements(aligned, half, digits, index, pointer)
    parts = [cast(type.times(1), each).value for each in places]
    return Expression(type, lambda f: tuple(part(f)[0] for part in parts))


@_named(r"vstore(a)?(_half)?(\d*)(?:_(rt[eznp]))?")
def _store(
    aligned: str,
    half: str,
    digits: str,
    rounding: str,
    data: Expression,
    index: Expression,
    pointer: Expression,
) -> Expression:
    type, places = _elements(aligned, half, digits, index, pointer)
    require(data.type == type, "no such overload")
    addresses = [unary("&", each).value for each in places]

    def value(frame: Frame) -> Value:
        for address, part in zip(addresses, data.value(frame), strict=True):
            held = HALF.converted(part, type, rounding) if half else part
            frame.item.store(places[0].type, address(frame)[0], (held,))
        return ()

    return Expression(VOID, value)


# The answers for the first dimension, and for any other.
_DIMENSIONS: dict[str, tuple[Callable[[WorkItem], int], int]] = {
    "global_id": (lambda item: item.id, 0),
    "local_id": (lambda item: item.local_id, 0),
    "group_id": (lambda item: item.group, 0),
    "global_offset": (lambda item: 0, 0),
    "global_size": (lambda item: item.global_size, 1),
    "local_size": (lambda item: item.local_size, 1),
    "num_groups": (lambda item: item.global_size // item.local_size, 1),
}
_SUB_GROUPS: dict[str, Callable[[WorkItem], int]] = {
    "sub_group_local_id": lambda item: item.local_id % item.sub_group_size,
    "sub_group_id": lambda item: item.local_id // item.sub_group_size,
    "sub_group_size": lambda item: min(item.sub_group_size, item.local_size),
    "num_sub_groups": lambda item: -(-item.local_size // item.sub_group_size),
}


@_named(f"get_({'|'.join(_DIMENSIONS)})")
def _work_item(name: str, dimension: Expression) -> Expression:
    (first, other), index = _DIMENSIONS[name], cast(UINT, dimension).value
    return Expression(ULONG, lambda f: (other if index(f)[0] else first(f.item),))


@_named(f"get_({'|'.join(_SUB_GROUPS)})")
def _sub_group(name: str) -> Expression:
    return Expression(UINT, lambda f: (_SUB_GROUPS[name](f.item),))


_UPDATES: dict[str, Callable[..., int]] = {
    "add": lambda old, x: old + x,
    "sub": lambda old, x: old - x,
    "and": lambda old, x: old & x,
    "or": lambda old, x: old | x,
    "xor": lambda old, x: old ^ x,
    "min": lambda old, x: min(old, x),
    "max": lambda old, x: max(old, x),
    "inc": lambda old: old + 1,
    "dec": lambda old: old - 1,
    "load": lambda old: old,
    **dict.fromkeys(("xchg", "exchange", "store", "init"), lambda old, x: x),
    "cmpxchg": lambda old, expected, x: x if old == expected else old,
}


@_named(f"atom(?:ic)?_(?:fetch_)?({'|'.join(_UPDATES)})(?:_explicit)?")
def _atomic(name: str, pointer: Expression, *rest: Expression) -> Expression:
    type, update = number(target(pointer.type)), _UPDATES[name]
    arity = update.__code__.co_argcount - 1
    require(len(rest) >= arity and not type.floating, "no such overload")
    operands = [cast(type, each).value for each in rest[:arity]]
    only_writes = name in ("store", "init")

    def value(frame: Frame) -> Value:
        [address], item = pointer.value(frame), frame.item
        item.memory.had_atomics = True
        given = [operand(frame)[0] for operand in operands]
        [old] = (0,) if only_writes else item.load(type, address, atomic=True)
        if name != "load":
            item.store(type, address, (type.wrap(update(old, *given)),), atomic=name != "init")
        return (old,)

    return Expression(VOID if only_writes else type, value)


@_named("atomic_compare_exchange_strong")
def _compare_exchange(pointer: Expression, expected: Expression, new: Expression) -> Expression:
    wanted = unary("*", expected)
    exchange = _atomic("cmpxchg", pointer, wanted, new)

    def value(frame: Frame) -> Value:
        before, found = wanted.value(frame), exchange.value(frame)
        frame.item.store(wanted.type, expected.value(frame)[0], found)
        return (int(found == before),)

    return Expression(NUMBERS["bool"], value)


def _collective(
    scope: str,
    type: Number,
    arguments: Sequence[Expression],
    answer: Callable[[list[list[Value]], int], Value],
    is_barrier: bool = False,
) -> Expression:
    def value(frame: Frame) -> Value:
        if value not in frame.item.answers:
            given = [each.value(frame) for each in arguments]
            raise Meeting(value, scope == "sub", given, answer, given[0][0] if is_barrier else 0)
        return frame.item.answers[value]

    return Expression(VOID if is_barrier else type, value)


def _uniform(everyone: list[list[Value]]) -> int:
    require(len({each[-1] for each in everyone}) == 1, "an argument differs within the group")
    return everyone[0][-1][0]


@_named("(?:work_group_)?barrier")
def _barrier(flags: Expression) -> Expression:
    return _collective("work", INT, [flags], lambda everyone, _: (_uniform(everyone),), True)


@_named("(sub|work)_group_(any|all)")
def _group_vote(scope: str, name: str, of: Expression) -> Expression:
    """Any value but 0 may stand for true, so the generator tests the result."""
    vote = any if name == "any" else all
    return _collective(
        scope, INT, [cast(INT, of)], lambda everyone, _: (int(vote(x[0][0] for x in everyone)),)
    )


@_named("(sub|work)_group_(broadcast|shuffle|shuffle_xor)")
def _group_read(scope: str, name: str, of: Expression, index: Expression) -> Expression:
    def answer(everyone: list[list[Value]], own: int) -> Value:
        source = _uniform(everyone) if name == "broadcast" else everyone[own][1][0]
        source ^= own if name == "shuffle_xor" else 0
        require(source < len(everyone), "no such work-item")
        return everyone[source][0]

    return _collective(scope, number(of.type), [of, cast(UINT, index)], answer)


_FOLDS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "min": min,
    "max": max,
}


@_named(f"(sub|work)_group_(?:non_uniform_)?(reduce|scan_..clusive)_({'|'.join(_FOLDS)})")
def _group_fold(scope: str, form: str, name: str, of: Expression) -> Expression:
    type = _overload([of], floating=False)[0]
    require(type.count == 1 and (scope == "sub" or type.bits >= 32), "no such overload")
    identity = {"mul": 1, "and": -1, "min": type.most, "max": type.least}.get(name, 0)

    def answer(everyone: list[list[Value]], own: int) -> Value:
        end = {"scan_inclusive": own + 1, "scan_exclusive": own}.get(form)
        result = reduce(_FOLDS[name], (each[0][0] for each in everyone[:end]), identity)
        return (type.wrap(_exact(type, result)),)

    return _collective(scope, type, [of], answer)
