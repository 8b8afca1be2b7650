"""Writes the operations that touch no memory of the kernel's."""

from spirvm.engine.native.graph.ops import Op
from spirvm.engine.native.graph.shapes import ASSUMING
from spirvm.engine.native.llvm.text import suffix
from spirvm.engine.native.llvm.values import Values, type_held
from spirvm.engine.native.variant import Loop
from spirvm.engine.native.verdicts import Doubt

_CASTS = frozenset("zext sext trunc bitcast fpext fptrunc sitofp uitofp fptosi fptoui".split())
_APART = 256  # bytes between a loop's operands: NumPy takes another way if they are close


def _plain(values: Values, op: Op, args: list[str], wide: bool) -> str:
    text, name = values.text, op.name
    source, type = (values.wide(x.type) if wide else x.type for x in (op.args[-1], op))
    if name in _CASTS:
        result = text.let(f"{name} {source} {args[0]} to {type}")
        return text.let(f"freeze {type} {result}") if name in ("fptosi", "fptoui") else result
    if name.startswith("llvm."):
        return text.call(type, f"{name}.{suffix(type)}", *((type, arg) for arg in args))
    return text.let(f"{name} {source} {', '.join(args)}")


def _assuming(values: Values, op: Op, stride: int) -> str:
    """If the stride holds from the first lane to the last, no lane between them wraps."""
    text, rest = values.text, [values.held(arg) for arg in op.args[1:]]
    first, last = values.ends
    low, high = (
        _plain(values, op, [values.in_lane(op.args[0], at), *rest], False) for at in values.ends
    )
    if first != 0:
        distance = text.word("mul", first, stride)
        distance = text.let(f"trunc i64 {distance} to {op.type}") if op.bits < 64 else distance
        low = text.let(f"sub {op.type} {low}, {distance}")
    values.names[op] = low
    text.doubt(text.let(f"icmp ne {op.type} {values.in_lane(op, last)}, {high}"), Doubt.WRAPS)
    return low


def _quotient(values: Values, op: Op) -> str:
    """Processors divide vectors of doubles, in which that of two 32-bit integers is exact."""
    let, ints, doubles = values.text.let, values.wide(op.type), values.wide("double")
    a, b = map(values.vector, op.args)
    x, y = (let(f"uitofp {ints} {each} to {doubles}") for each in (a, b))
    quotient = let(f"fptoui {doubles} {let(f'fdiv {doubles} {x}, {y}')} to {ints}")
    if op.name == "udiv":
        return quotient
    return let(f"sub {ints} {a}, {let(f'mul {ints} {quotient}, {b}')}")


def compute(values: Values, op: Op) -> str:
    stride = values.stride(op)
    if stride and op.name in ASSUMING:
        return _assuming(values, op, stride)
    if (
        stride is None
        and op.name in ("udiv", "urem")
        and op.bits <= 32
        and op.args[1].literal is None
    ):
        return _quotient(values, op)
    return _plain(values, op, [values.like(op, arg) for arg in op.args], stride is None)


def select(values: Values, op: Op) -> str:
    condition, yes, no = op.args
    type, arms = type_held(values.shapes, op), (values.like(op, yes), values.like(op, no))
    if values.stride(condition) == 0:
        return values.text.select(values.held(condition), type, *arms)
    return values.blend(values.held(condition), op.type, *arms)


def doubt(values: Values, op: Op) -> None:
    assert isinstance(op.detail, Doubt)
    values.doubt(op.args[-1], op.detail)


def unless(values: Values, op: Op) -> str:
    doubt(values, op)
    return values.like(op, op.args[0])


def no_wrap(values: Values, op: Op) -> str:
    text, (result, a, b), name = values.text, op.args, str(op.detail)

    def overflows(type: str, flag: str, x: str, y: str) -> str:
        pair = f"{{{type}, {flag}}}"
        both = text.call(pair, f"llvm.{name}.with.overflow.{suffix(type)}", (type, x), (type, y))
        return text.let(f"extractvalue {pair} {both}, 1")

    strides = [values.stride(a), values.stride(b)]
    if None in strides or (all(strides) and name.endswith("mul")):
        flags = overflows(values.wide(op.type), values.bools, values.vector(a), values.vector(b))
        text.doubt(values.any(values.masked(flags)), Doubt.ARITHMETIC)
        return values.like(op, result)
    lanes = values.ends if any(strides) else (0,)
    ends = [[values.in_lane(operand, lane) for lane in lanes] for operand in (a, b)]
    for stride, (*_, first, last) in ((s, e) for s, e in zip(strides, ends, strict=True) if s):
        test = f"icmp {name[0]}{'gt' if stride > 0 else 'lt'} {op.type} {first}, {last}"
        text.doubt(text.let(test), Doubt.WRAPS)
    for x, y in zip(*ends, strict=True):
        text.doubt(overflows(op.type, "i1", x, y), Doubt.ARITHMETIC)
    return values.like(op, result)


def ufunc(values: Values, op: Op) -> str:
    assert isinstance(op.detail, tuple) and isinstance(op.detail[0], Loop)
    text, (loop, result), count = values.text, op.detail, len(op.detail[0].codes)
    lanes = 1 if values.stride(op) is not None else values.lanes
    # LLVM leaves these on the stack, so all calls use the same.
    room = text.shared_variable(f"[{_APART * count} x i8]", "operands")
    words = text.shared_variable(f"[{2 * count + 1} x i64]", "arguments")
    places = [text.at(room, _APART * at) for at in range(count)]
    for arg, place in zip(op.args, places, strict=False):
        text.store(arg.type if lanes == 1 else values.wide(arg.type), values.like(op, arg), place)
    for at, (place, size) in enumerate(zip(places, loop.sizes, strict=True)):
        text.store("ptr", place, text.at(words, 8 * at))
        text.store("i64", str(size), text.at(words, 8 * (count + at)))
    length, strides = text.at(words, 16 * count), text.at(words, 8 * count)
    text.store("i64", str(lanes), length)
    function, context, extra = (text.slot((loop, field), "ptr") for field in range(3))
    text.let(
        f"call i32 {function}(ptr {context}, ptr {words}, ptr {length}, ptr {strides}, ptr {extra})"
    )
    return text.load(type_held(values.shapes, op), places[len(op.args) + result])
