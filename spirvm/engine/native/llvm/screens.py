"""Writes bounds tests, and the race screens that need no shadow."""

from spirvm.engine.native.graph.ops import Op
from spirvm.engine.native.llvm.text import Text, suffix
from spirvm.engine.native.llvm.values import Values
from spirvm.engine.native.memory.accesses import Marked
from spirvm.engine.native.memory.races import MOST_MARKS
from spirvm.engine.native.variant import Slot
from spirvm.engine.native.verdicts import Doubt

LOWEST, HIGHEST = -(1 << 63), (1 << 63) - 1


def within(values: Values, op: Op) -> None:
    """A stride is small, so if both ends are inside then so is every lane between."""
    text, (offset, end, condition) = values.text, op.args
    if condition.literal == 1 and values.stride(offset) is not None:
        for lane in values.ends if values.stride(offset) else (0,):
            outside = text.word("icmp uge", values.in_lane(offset, lane), values.held(end))
            text.doubt(outside, Doubt.BOUNDS)
    elif values.lanes == 1:
        outside = text.word("icmp uge", values.held(offset), values.held(end))
        text.doubt(text.let(f"and i1 {outside}, {values.held(condition)}"), Doubt.BOUNDS)
    else:
        outside = text.let(
            f"icmp uge {values.wide('i64')} {values.vector(offset)}, {values.vector(end)}"
        )
        if active := values.active(condition):
            outside = text.let(f"and {values.bools} {outside}, {active}")
        text.doubt(values.any(outside), Doubt.BOUNDS)


def _widen(values: Values, leader: int, low: str, high: str) -> None:
    text = values.text
    for name, choose, end in (("low", "llvm.smin", low), ("high", "llvm.smax", high)):
        variable = values.ids[f"{name}{leader}"]
        text.store("i64", text.word(choose, text.load("i64", variable), end), variable)


def claim(values: Values, op: Op) -> None:
    """The lanes' places must lie above all that earlier work-items of the task have claimed."""
    assert isinstance(op.detail, tuple)
    text, [offset], (leader, size) = values.text, op.args, op.detail
    stride = values.stride(offset)
    assert stride is not None and (values.lanes == 1 or stride >= size)
    low, top = values.held(offset), values.ids[f"high{leader}"]
    high = text.word("add", low, stride * (values.lanes - 1) + size)
    text.doubt(text.word("icmp slt", low, text.load("i64", top)), Doubt.INTERLEAVED)
    text.doubt(text.word("icmp sle", high, low), Doubt.INTERLEAVED)
    _widen(values, leader, low, high)


def touch(values: Values, op: Op) -> None:
    assert isinstance(op.detail, tuple)
    text, (offset, condition), (leader, size) = values.text, op.args, op.detail
    stride, wide = values.stride(offset), values.wide("i64")
    if stride is not None and condition.literal == 1:
        low, high = (
            values.in_lane(offset, lane) for lane in values.ends[:: -1 if stride < 0 else 1]
        )
    else:
        active, ends = values.active(condition), []
        for name, idle in (("smin", HIGHEST), ("smax", LOWEST)):
            offsets = values.vector(offset)
            if active:
                offsets = values.blend(active, "i64", offsets, values.splat("i64", str(idle)))
            ends.append(
                text.call("i64", f"llvm.vector.reduce.{name}.{suffix(wide)}", (wide, offsets))
            )
        low, high = ends
    _widen(values, leader, low, text.word("add", high, size))


def _set_marks(text: Text, marked: Marked, offset: str, bits: str, type: str = "i64") -> None:
    cell = text.word("lshr", offset, marked.cell.bit_length() - 1)
    place = text.at(text.slot(Slot("marks", marked.leader), "ptr"), text.word("lshr", cell, 3))
    bits = text.word("shl", bits, text.word("and", cell, 7))
    bits = bits if type == "i64" else text.let(f"trunc i64 {bits} to {type}")
    old = text.load(type, place)
    text.doubt(text.let(f"icmp ne {type} {text.let(f'and {type} {old}, {bits}')}, 0"), Doubt.TWICE)
    text.store(type, text.let(f"or {type} {old}, {bits}"), place)


def mark(values: Values, op: Op) -> None:
    text, (offset, condition), marked = values.text, op.args, op.detail
    assert isinstance(marked, Marked)
    step, rest = divmod(values.stride(offset) or 0, marked.cell)
    own = (1 << marked.cells) - 1
    close = not rest and marked.cells <= step <= MOST_MARKS // values.lanes
    if close and condition.literal == 1 and not values.mask:
        bits = sum(own << step * lane for lane in range(values.lanes))
        _set_marks(text, marked, values.held(offset), str(bits))
    elif close and condition.literal == 1 and step == 1:
        first = values.ends[0]
        lanes = text.word("lshr", values.word_of(values.mask), first)
        _set_marks(text, marked, values.in_lane(offset, first), lanes)
    else:
        with values.each_lane(offset, condition) as each:
            _set_marks(text, marked, each, str(own), "i8" if own == 1 else "i64")


def merge_marks(text: Text, leader: int) -> None:
    """Adds a thread's marks to those of the threads that ended before it."""
    own, merged = (text.slot(Slot(name, leader), "ptr") for name in ("marks", "merged"))
    with text.repeat(0, text.slot(Slot("merged_bytes", leader)), 8) as at:
        bits, done = text.load("i64", text.at(own, at)), text.name()
        text.branch(text.word("icmp eq", bits, 0), done)
        old = text.let(f"atomicrmw add ptr {text.at(merged, at)}, i64 {bits} monotonic")
        text.doubt(text.word("icmp ne", text.word("and", old, bits), 0), Doubt.TWICE)
        text.enter(done)
