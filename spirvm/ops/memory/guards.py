"""The checks that ir/passes/subscripts.py and ir/passes/promises.py put beside instructions."""

import numpy as np

from spirvm.diagnostics import Kind, Place
from spirvm.diagnostics.events import Cause
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Int
from spirvm.lanes.events import Entry
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array, Integer, Linear
from spirvm.lanes.values import MaskedInteger, MaskedPointer, Pointer, as_array, as_signed, bare
from spirvm.ops.code import Code, instruction
from spirvm.ops.operands import typed


def _each(lanes: Lanes, numbers: Array | int) -> Array:
    return np.broadcast_to(numbers, lanes.count)


def _place(lanes: Lanes, pointer: Pointer, position: int, length: int) -> Place | None:
    allocation = lanes.allocations[_each(lanes, pointer.allocation).item(position)]
    offset = _each(lanes, pointer.offsets()).item(position)
    return allocation.place(offset, length) if allocation.address else None


def _signed(index: Integer, of: Int) -> Array:
    return as_signed(as_array(index, of.dtype), of).astype(np.int64, copy=False)


@instruction("Subscript")
def subscript(node: Node) -> Code:
    """Lanes that leave the allocation too are left to the access itself."""
    array, size, action = node.operand(0, types.Array), node.operand(1, int), node.operand(2, str)
    typed(node, node.inputs[0].type, types.Pointer)
    widths = [typed(node, each.type, Int) for each in node.inputs[1:]]
    count, alone = array.count, len(widths) == 1
    limit = min(count, widths[0].sign)

    def run(lanes: Lanes, pointer: MaskedPointer, *indexes: MaskedInteger) -> None:
        first = indexes[0]
        if alone and type(first) is int and first < limit:
            return
        if alone and type(first) is Linear and first.low >= 0 and first.high < count:
            return
        if type(pointer) is not Pointer or Kind.OUT_OF_BOUNDS not in lanes.launch.checks:
            return
        total, *rest = map(_signed, map(bare, indexes), widths)
        total = sum(rest, total)
        outside = total.view(np.uint64) >= count
        if not outside.any():
            return
        offsets, room = pointer.offsets(), lanes.launch.memory.attribute(pointer, "size")
        faulty = _each(lanes, outside & (offsets >= 0) & (offsets <= room - size))
        if faulty.any():
            at = int(faulty.argmax())
            place, index = _place(lanes, pointer, at, size), _each(lanes, total).item(at)
            lanes.fault(
                Cause.INDEX_PAST_ARRAY, node, faulty, action, place, index=index, count=count
            )

    if alone:
        return Code(run, "None", True, f"{{1}} < {limit}", event_only=True)
    return Code(run, cost=3, event_only=True)


def check_alignment(lanes: Lanes, node: Node, pointer: MaskedPointer, alignment: int) -> None:
    if type(pointer) is not Pointer or Kind.MISALIGNED not in lanes.launch.checks:
        return
    addresses = lanes.launch.memory.attribute(pointer, "address")
    if type(addresses) is int and not (addresses + pointer.offset) % alignment:
        if pointer.index is None or not pointer.scale % alignment:
            return
    if (faulty := _each(lanes, (addresses + pointer.offsets()) % alignment != 0)).any():
        place = _place(lanes, pointer, int(faulty.argmax()), 0)
        lanes.fault(Cause.POINTER_MISALIGNED, node, faulty, "at", place, alignment=alignment)


@instruction("Aligned")
def aligned(node: Node) -> Code:
    alignment = node.operand(0, int)
    return Code(lambda lanes, p: check_alignment(lanes, node, p, alignment), event_only=True)


@instruction("RuledOut")
def ruled_out(node: Node) -> Code:
    action, promise = node.operand(0, str), node.operand(1, str)

    def run(lanes: Lanes, pointer: MaskedPointer) -> None:
        place = _place(lanes, bare(pointer), 0, 1)
        lanes.fault(Cause.ACCESS_RULED_OUT, node, True, action, place, promise=promise)

    return Code(run, event_only=True)


@instruction("MaxOffset")
def max_offset(node: Node) -> Code:
    most, action = node.operand(0, int), node.operand(1, str)

    def run(lanes: Lanes, pointer: MaskedPointer, base: MaskedPointer) -> None:
        if type(pointer) is Pointer and type(base) is Pointer:
            if (faulty := _each(lanes, pointer.offsets() - base.offsets()) > most).any():
                place = _place(lanes, pointer, int(faulty.argmax()), 1)
                lanes.fault(Cause.PAST_MAX_OFFSET, node, faulty, action, place, most=most)

    return Code(run, cost=3, event_only=True)


@instruction("Restricted")
def restricted(node: Node) -> Code:
    def run(lanes: Lanes) -> None:
        if "on_entry" in lanes.launch.listeners:
            lanes.launch.notify("on_entry", Entry(node, lanes))

    return Code(run, cost=0, event_only=True)
