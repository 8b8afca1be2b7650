"""Writes loads, stores and atomics. A lane that is off uses a spare place, not a branch."""

from spirvm.engine.native.graph.ops import FLOATS, Op
from spirvm.engine.native.llvm.text import suffix
from spirvm.engine.native.llvm.values import Values
from spirvm.engine.native.memory.accesses import Atomic
from spirvm.engine.native.verdicts import Doubt

_WIDEST_STEP = 4  # in elements, up to which one wide load beats one for each lane


def _pointers(values: Values, op: Op) -> list[str]:
    text, (base, offset, condition) = values.text, op.args[:3]
    start, active, spare = values.held(base), values.active(condition), values.ids["spare"]
    if active is None:
        return [text.at(start, values.in_lane(offset, lane)) for lane in range(values.lanes)]
    far = text.word("sub", *(text.let(f"ptrtoint ptr {each} to i64") for each in (spare, start)))
    offsets = values.blend(active, "i64", values.vector(offset), values.splat("i64", far))
    origin = text.let(f"ptrtoint ptr {start} to i64")
    lanes = (
        text.let(f"extractelement {values.wide('i64')} {offsets}, i32 {n}")
        for n in range(values.lanes)
    )
    return [text.let(f"inttoptr i64 {text.word('add', origin, each)} to ptr") for each in lanes]


def _pointer(values: Values, op: Op) -> str:
    base, offset, condition = op.args[:3]
    pointer = values.text.at(values.held(base), values.held(offset))
    if condition.literal == 1:
        return pointer
    return values.text.select(values.held(condition), "ptr", pointer, values.ids["spare"])


def _gathered(values: Values, type: str, scalars: list[str]) -> str:
    whole = "poison"
    for lane, scalar in enumerate(scalars):
        whole = values.text.let(
            f"insertelement {values.wide(type)} {whole}, {type} {scalar}, i32 {lane}"
        )
    return whole


def load(values: Values, op: Op) -> str:
    text, (base, offset, condition), wide = values.text, op.args, values.wide(op.type)
    if values.stride(op) is not None:
        return text.load(op.type, _pointer(values, op))
    step, rest = divmod(values.stride(offset) or 0, op.bits // 8)
    everyone = condition.literal == 1 and not values.mask
    if rest or not 1 <= step <= (_WIDEST_STEP if everyone else 1):
        return _gathered(values, op.type, [text.load(op.type, x) for x in _pointers(values, op)])
    start = text.at(values.held(base), values.held(offset))
    if step > 1:
        whole = f"<{step * (values.lanes - 1) + 1} x {op.type}>"
        picks = ", ".join(f"i32 {step * lane}" for lane in range(values.lanes))
        loaded = text.load(whole, start)
        return text.let(
            f"shufflevector {whole} {loaded}, {whole} poison, {values.wide('i32')} <{picks}>"
        )
    if everyone or (condition.literal == 1 and base.name == "frame"):
        return text.load(wide, start)
    args = ("ptr", start), ("i32", "1"), (values.bools, str(values.active(condition)))
    return text.call(wide, f"llvm.masked.load.{suffix(wide)}.p0", *args, (wide, "zeroinitializer"))


def store(values: Values, op: Op) -> None:
    text, (base, offset, condition, value) = values.text, op.args
    if all(values.stride(arg) == 0 for arg in op.args):
        text.store(value.type, values.held(value), _pointer(values, op))
        return
    if values.stride(offset) != value.bits // 8:
        for lane, pointer in enumerate(_pointers(values, op)):
            text.store(value.type, values.in_lane(value, lane), pointer)
        return
    start, wide = text.at(values.held(base), values.held(offset)), values.wide(value.type)
    whole, active = values.vector(value), values.active(condition)
    if active is None:
        text.store(wide, whole, start)
    elif condition.literal == 1 and base.name == "frame":
        text.store(wide, values.blend(active, value.type, whole, text.load(wide, start)), start)
    else:
        args = (wide, whole), ("ptr", start), ("i32", "1"), (values.bools, active)
        text.call("void", f"llvm.masked.store.{suffix(wide)}.p0", *args)


def _updated(values: Values, name: str, type: str, old: str, operands: list[str]) -> str:
    text = values.text
    if name == "xchg":
        return operands[0]
    if name == "cmpxchg":
        return text.select(text.let(f"icmp eq {type} {old}, {operands[1]}"), type, operands[0], old)
    if name == "fadd":
        real = FLOATS[int(type[1:]) // 32]
        a, b = (text.let(f"bitcast {type} {each} to {real}") for each in (old, *operands))
        total = text.let(f"fadd {real} {a}, {b}")
        text.doubt(text.let(f"fcmp uno {real} {total}, {total}"), Doubt.NAN)
        return text.let(f"bitcast {real} {total} to {type}")
    if name.endswith(("min", "max")):
        intrinsic = f"llvm.{name if name[0] == 'u' else f's{name}'}.{type}"
        return text.call(type, intrinsic, (type, old), (type, operands[0]))
    return text.let(f"{name} {type} {old}, {operands[0]}")


def update(values: Values, op: Op) -> str:
    """Lanes take their turns in order."""
    text, atomic, found = values.text, op.detail, []
    assert isinstance(atomic, Atomic)
    pointers = _pointers(values, op) if values.lanes > 1 else [_pointer(values, op)]
    for lane, pointer in enumerate(pointers):
        operands = [values.in_lane(arg, lane) for arg in op.args[3:]]
        if atomic.locked:
            old = text.let(
                f"atomicrmw {atomic.name} ptr {pointer}, {op.type} {operands[0]} monotonic"
            )
        else:
            old = text.load(op.type, pointer)
            text.store(op.type, _updated(values, atomic.name, op.type, old, operands), pointer)
        found.append(old)
    return _gathered(values, op.type, found) if values.lanes > 1 else found[0]


def fill(values: Values, op: Op) -> None:
    """Marks a private variable as undefined."""
    assert isinstance(op.detail, tuple)
    text, (start, size, unit), lanes = values.text, op.detail, values.lanes
    first = text.at(values.ids["frame"], start * lanes)
    if not values.mask:
        text.clear(first, size * lanes)
        return
    type = f"i{8 * unit}"
    with text.repeat(0, size * lanes, unit * lanes) as offset:
        row = text.at(first, offset)
        kept = values.blend(values.mask, type, "zeroinitializer", text.load(values.wide(type), row))
        text.store(values.wide(type), kept, row)
