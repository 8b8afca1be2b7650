"""Integer, float, relational and conversion built-ins."""

import math
import operator
from collections.abc import Callable
from dataclasses import replace

from spirvm.verify.hunt.oracle.built_ins.registry import exact, named, overload
from spirvm.verify.hunt.oracle.expressions import (
    COMPARISONS,
    Expression,
    cast,
    componentwise,
    truth,
)
from spirvm.verify.hunt.oracle.machine import Frame, decode, encode
from spirvm.verify.hunt.oracle.types import (
    BOOL,
    INT,
    NUMBERS,
    Number,
    Value,
    number,
    require,
    target,
)


def _unsigned(type: Number, held: int) -> int:
    return held % (1 << type.bits)


def _clamp(_: Number, x: int, low: int, high: int) -> int:
    require(low <= high, "an empty range")
    return min(max(x, low), high)


def _mul24(type: Number, a: int, b: int) -> int:
    narrow = replace(type, bits=24)
    require(type.bits == 32 and (narrow.wrap(a), narrow.wrap(b)) == (a, b), "beyond 24 bits")
    return exact(type, a * b)


_INTEGER: dict[str, Callable[..., int]] = {
    "abs": lambda t, a: exact(t, abs(a)),
    "abs_diff": lambda t, a, b: exact(t, abs(a - b)),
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
    "mad_hi": lambda t, a, b, c: exact(t, (a * b >> t.bits) + c),
    "mul24": _mul24,
    "mad24": lambda t, a, b, c: exact(t, _mul24(t, a, b) + c),
    "rotate": lambda t, a, n: a << n % t.bits | _unsigned(t, a) >> t.bits - n % t.bits,
    "bitselect": lambda t, a, b, c: a & ~c | b & c,
}


@named(f"({'|'.join(_INTEGER)})")
def _integer(name: str, *arguments: Expression) -> Expression:
    rule = _INTEGER[name]
    require(len(arguments) == rule.__code__.co_argcount - 1, "the wrong number of arguments")
    type, operands = overload(arguments, floating=False)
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
    "sign": lambda x: 0.0 if x != x else x and _sign(x),
    "step": lambda edge, x: float(not x < edge),
    "maxmag": lambda x, y: x if abs(x) > abs(y) else y if abs(y) > abs(x) else _extreme(max)(x, y),
    "minmag": lambda x, y: x if abs(x) < abs(y) else y if abs(y) < abs(x) else _extreme(min)(x, y),
    "fmod": lambda x, y: math.fmod(x, y) if math.isfinite(x) and y else math.nan,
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


@named(f"({'|'.join([*_FLOAT, *_TESTS])})")
def _float(name: str, first: Expression, *rest: Expression) -> Expression:
    type, operands = overload([first, *rest], floating=True)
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


@named("ldexp")
def _scale(of: Expression, exponent: Expression) -> Expression:
    type = overload([of], floating=True)[0]
    require(exponent.type in (INT, INT.times(type.count)), "no such overload")

    def rule(held: int, power: int) -> int:
        require(abs(power) < 64 and not 1e99 < abs(type.real(held)) < math.inf, "too large")
        return type.held(math.ldexp(type.real(held), power))

    return componentwise(type, rule, of, cast(INT.times(type.count), exponent))


@named("(frexp|modf)")
def _split(name: str, of: Expression, pointer: Expression) -> Expression:
    type = overload([of], floating=True)[0]
    other = INT.times(type.count) if name == "frexp" else type
    require(target(pointer.type) == other, "no such overload")

    def value(frame: Frame) -> Value:
        pairs = [
            (math.frexp if name == "frexp" else math.modf)(type.real(x)) for x in of.value(frame)
        ]
        rest = tuple(other.held(x) if other.floating else int(x) for _, x in pairs)
        frame.item.store(other, pointer.value(frame)[0], rest)
        return tuple(type.held(x) for x, _ in pairs)

    return Expression(type, value)


@named("__builtin_(add|sub|mul)_overflow")
def _overflow(name: str, first: Expression, second: Expression, pointer: Expression) -> Expression:
    type = number(target(pointer.type))
    require(overload([first, second], floating=False)[0] == type, "no such overload")

    def value(frame: Frame) -> Value:
        whole = getattr(operator, name)(first.value(frame)[0], second.value(frame)[0])
        frame.item.store(type, pointer.value(frame)[0], (type.wrap(whole),))
        return (int(type.wrap(whole) != whole),)

    return Expression(BOOL, value)


@named("__builtin_(bswap|bitreverse)(8|16|32|64)")
def _reverse(name: str, bits: str, of: Expression) -> Expression:
    type, step = Number(int(bits), False), 8 if name == "bswap" else 1

    def rule(held: int) -> int:
        starts = range(0, type.bits, step)
        return sum((held >> at) % (1 << step) << type.bits - step - at for at in starts)

    return componentwise(type, rule, cast(type, of))


@named("upsample")
def _upsample(high: Expression, low: Expression) -> Expression:
    type = number(high.type)
    require(low.type == Number(type.bits, False, False, type.count), "no such overload")
    return componentwise(
        replace(type, bits=2 * type.bits), lambda a, b: a << type.bits | b, high, low
    )


@named("select")
def _select(no: Expression, yes: Expression, test: Expression) -> Expression:
    type, mask = number(no.type), number(test.type)
    alike = yes.type == type and (mask.bits, mask.count) == (type.bits, type.count)
    require(alike and not mask.floating, "no such overload")
    bits = -1 if type.count == 1 else 1 << type.bits - 1
    return componentwise(type, lambda a, b, c: b if c & bits else a, no, yes, test)


@named("(any|all)")
def _vote(name: str, of: Expression) -> Expression:
    require(overload([of], floating=False)[0].signed, "no such overload")
    vote = any if name == "any" else all
    return Expression(INT, lambda f: (int(vote(part < 0 for part in of.value(f))),))


@named("shuffle2?")
def _shuffle(first: Expression, *rest: Expression) -> Expression:
    *sources, mask = first, *rest
    type, picks = number(first.type), number(mask.type)
    require(sources and type.count > 1 and picks.bits == type.bits, "no such overload")

    def value(frame: Frame) -> Value:
        pool = [part for source in sources for part in source.value(frame)]
        return tuple(pool[pick % len(pool)] for pick in mask.value(frame))

    return Expression(type.times(picks.count), value)


_TYPE = f"({'|'.join(NUMBERS)})"


@named(f"convert_{_TYPE}(_sat)?(?:_(rt[eznp]))?")
def _convert(name: str, sat: str, rounding: str, of: Expression) -> Expression:
    to, source = NUMBERS[name], number(of.type)
    require(to.count == source.count and source.bits > 1, "no such overload")
    return componentwise(to, lambda held: to.converted(held, source, rounding, bool(sat)), of)


@named(f"as_{_TYPE}")
def _reinterpret(name: str, of: Expression) -> Expression:
    to, source = NUMBERS[name], number(of.type)
    require(to.size == source.size, "types of two sizes")

    def value(frame: Frame) -> Value:
        parts = of.value(frame)
        require(not any(math.isnan(source.real(part)) for part in parts), "the bits of a NaN")
        return decode(to, encode(source, parts))

    return Expression(to, value)
