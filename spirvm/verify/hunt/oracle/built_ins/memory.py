"""Built-ins that load and store, atomics among them."""

from collections.abc import Callable

from spirvm.verify.hunt.oracle.built_ins.registry import named
from spirvm.verify.hunt.oracle.expressions import (
    Expression,
    binary,
    cast,
    literal,
    unary,
)
from spirvm.verify.hunt.oracle.machine import Frame, Space
from spirvm.verify.hunt.oracle.types import (
    BOOL,
    FLOAT,
    HALF,
    INT,
    NUMBERS,
    ULONG,
    VOID,
    Array,
    Number,
    Pointer,
    Value,
    number,
    require,
    target,
)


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


@named(r"vload(a)?(_half)?(\d*)")
def _load(
    aligned: str, half: str, digits: str, index: Expression, pointer: Expression
) -> Expression:
    type, places = _elements(aligned, half, digits, index, pointer)
    parts = [cast(type.times(1), each).value for each in places]
    return Expression(type, lambda f: tuple(part(f)[0] for part in parts))


@named(r"vstore(a)?(_half)?(\d*)(?:_(rt[eznp]))?")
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


@named("__builtin_mem(set|cpy|move)")
def _bytes(name: str, to: Expression, source: Expression, size: Expression) -> Expression:
    byte, count = NUMBERS["uchar"], cast(ULONG, size).value
    start = cast(Pointer(byte), to).value
    origin = cast(byte if name == "set" else Pointer(byte), source).value

    def value(frame: Frame) -> Value:
        [first], [given], [length] = start(frame), origin(frame), count(frame)
        frame.item.memory.find(first, length)
        require(name != "cpy" or abs(first - given) >= length, "a copy that overlaps")
        type = Array(byte, length)
        frame.item.store(
            type, first, (given,) * length if name == "set" else frame.item.load(type, given)
        )
        return ()

    return Expression(VOID, value)


@named("to_(global|local|private)")
def _to_space(name: str, pointer: Expression) -> Expression:
    def value(frame: Frame) -> Value:
        [address] = pointer.value(frame)
        space = frame.item.memory.find(address)[0].space
        space = Space.GLOBAL if space is Space.CONSTANT else space  # as `in` is held
        return (address if space is Space[name.upper()] else 0,)

    return Expression(Pointer(target(pointer.type)), value)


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


@named(f"atom(?:ic)?_(?:fetch_)?({'|'.join(_UPDATES)})(?:_explicit)?")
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


@named("atomic_compare_exchange_strong")
def _compare_exchange(pointer: Expression, expected: Expression, new: Expression) -> Expression:
    wanted = unary("*", expected)
    exchange = _atomic("cmpxchg", pointer, wanted, new)

    def value(frame: Frame) -> Value:
        before, found = wanted.value(frame), exchange.value(frame)
        frame.item.store(wanted.type, expected.value(frame)[0], found)
        return (int(found == before),)

    return Expression(BOOL, value)
