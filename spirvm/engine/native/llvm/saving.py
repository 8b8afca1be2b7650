"""Writes the code that copies each chunk of a buffer before its first change.

A chunk has two bytes in a table. One is its `State`. The other says that it and the next chunk
are both saved, so that one look serves any write that starts in it and is no longer than a chunk.
"""

from enum import IntEnum

from spirvm.engine.native.graph.ops import Op
from spirvm.engine.native.llvm.values import Values
from spirvm.engine.native.memory.accesses import Plane, Saved
from spirvm.engine.native.variant import Slot
from spirvm.engine.native.verdicts import Declined

CHUNK_BYTES = 1 << 14


class State(IntEnum):
    UNSAVED = 0
    SAVING = 1
    SAVED = 2


# The copy holds the bytes of an extent, and then its mask. Shared memory has a plane too that says
# which bytes have changed.
_PARAMETERS = "ptr %table, i64 %chunk, ptr %data, ptr %mask, ptr %changed, ptr %copy, i64 %extent"
_SAVE = f"""
define internal void @save({_PARAMETERS}) nounwind noinline cold {{
entry:
  br label %take
take:
  %this = phi i64 [%chunk, %entry], [%next, %saved]
  %state = getelementptr i16, ptr %table, i64 %this
  %swap = cmpxchg ptr %state, i8 {State.UNSAVED}, i8 {State.SAVING} acquire acquire
  %ours = extractvalue {{i8, i1}} %swap, 1
  br i1 %ours, label %bytes, label %wait
bytes:
  %start = mul i64 %this, {CHUNK_BYTES}
  %left = call i64 @llvm.usub.sat.i64(i64 %extent, i64 %start)
  %size = call i64 @llvm.umin.i64(i64 %left, i64 {CHUNK_BYTES})
  %from = getelementptr i8, ptr %data, i64 %start
  %to = getelementptr i8, ptr %copy, i64 %start
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %size, i1 false)
  %own = icmp eq ptr %changed, null
  br i1 %own, label %cleared, label %clear
clear:
  %changes = getelementptr i8, ptr %changed, i64 %start
  call void @llvm.memset.p0.i64(ptr %changes, i8 0, i64 %size, i1 false)
  br label %cleared
cleared:
  %whole = icmp eq ptr %mask, null
  br i1 %whole, label %copied, label %masks
masks:
  %mask.from = getelementptr i8, ptr %mask, i64 %start
  %mask.to = getelementptr i8, ptr %to, i64 %extent
  call void @llvm.memcpy.p0.p0.i64(ptr %mask.to, ptr %mask.from, i64 %size, i1 false)
  br label %copied
copied:
  store atomic i8 {State.SAVED}, ptr %state release, align 1
  br label %saved
wait:
  %seen = load atomic i8, ptr %state acquire, align 1
  %there = icmp eq i8 %seen, {State.SAVED}
  br i1 %there, label %saved, label %wait
saved:
  %next = add i64 %this, 1
  %first = icmp eq i64 %this, %chunk
  br i1 %first, label %take, label %both
both:
  %ready = getelementptr [2 x i8], ptr %table, i64 %chunk, i64 1
  store atomic i8 1, ptr %ready release, align 1
  ret void
}}"""
_DECLARATIONS = (
    "declare i64 @llvm.usub.sat.i64(i64, i64)",
    "declare i64 @llvm.umin.i64(i64, i64)",
    "declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)",
    "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)",
)


def table_bytes(extent: int) -> int:
    return 2 * (extent // CHUNK_BYTES + 2)


def _save_at(values: Values, saved: Saved, offset: str) -> None:
    text, done, unready = values.text, values.text.name(), values.text.name()

    def slot(name: str, type: str = "i64") -> str:
        return text.slot(Slot(name, saved.number), type)

    chunk = text.word("udiv", text.word("add", offset, slot("before")), CHUNK_BYTES)
    place = text.let(f"getelementptr [2 x i8], ptr {slot('table', 'ptr')}, i64 {chunk}, i64 1")
    ready = text.let(f"load atomic i8, ptr {place} acquire, align 1")
    text.branch(text.let(f"icmp eq i8 {ready}, 0"), unready, done, rarely=True)
    text.label(unready)
    back = text.word("sub", 0, slot("before"))
    data = text.at(slot(Plane.BITS.value, "ptr"), back)
    mask = text.at(slot(Plane.MASK.value, "ptr"), back) if saved.masked else "null"
    changed = text.at(slot("changed", "ptr"), back) if saved.shared else "null"
    text.declare(_SAVE, *_DECLARATIONS)
    text.do(
        f"call void @save(ptr {slot('table', 'ptr')}, i64 {chunk}, ptr {data},"
        f" ptr {mask}, ptr {changed}, ptr {slot('copy', 'ptr')}, i64 {slot('extent')})"
    )
    text.enter(done)


def save(values: Values, op: Op) -> None:
    (offset, condition), saved = op.args, op.detail
    assert isinstance(saved, Saved)
    if saved.size > CHUNK_BYTES:
        raise Declined(f"stores more than {CHUNK_BYTES} bytes at once")
    stride = values.stride(offset)
    close = stride is not None and saved.size + abs(stride) * values.lanes <= CHUNK_BYTES
    if close and condition.literal == 1:
        lowest = values.ends[stride < 0] if stride else 0
        _save_at(values, saved, values.in_lane(offset, lowest))
    else:
        with values.each_lane(offset, condition) as each:
            _save_at(values, saved, each)
