"""The pipe instructions. Lanes take their packets in the order of their turns."""

from collections.abc import Callable
from typing import cast

import numpy as np

from spirvm.diagnostics.events import Cause, Scope
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Int, Leaf, Opaque
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array
from spirvm.lanes.values import (
    Composite,
    MaskedInteger,
    MaskedPointer,
    Value,
    as_array,
    from_array,
    ndarray,
    plain,
    zero,
)
from spirvm.memory.access import gather
from spirvm.memory.copying import copy_bytes
from spirvm.memory.pipes import Packets
from spirvm.ops.code import Call, Code, instruction
from spirvm.ops.groups.layout import agreed, as_index, layout_of, moved, scope_of
from spirvm.ops.operands import constant, inputs, opaque, typed
from spirvm.ops.pipes.ends import End, Ends

_READ_ONLY, _WRITE_ONLY = 0, 1
_ENDS = ("Read", "Write")


def _numbers(lanes: Lanes, node: Node, value: MaskedInteger, use: str) -> Array:
    return np.broadcast_to(as_index(lanes.decide(value, node, f"as {use}")), lanes.count)


def _packet(node: Node) -> tuple[int, int]:
    """The last two operands of every instruction: a packet's size and its alignment."""
    size, alignment = (constant(node, len(node.operands) - back) for back in (2, 1))
    node.require(size and alignment and not alignment & alignment - 1, "has a bad packet size")
    node.require(size % alignment == 0, "has an alignment that does not divide its packet size")
    return size, alignment


def _on_pipes(node: Node, at: int, run: Callable[..., Value], failure: Value = None) -> Call:
    """Calls `run(lanes, end, *the operands between the pipe and the packet's size)` a pipe."""
    access = opaque(node, inputs(node, at + 1)[at].type, "Pipe").operands[0]
    wanted = _WRITE_ONLY if "Write" in node.op else _READ_ONLY if "Read" in node.op else access
    node.require(access == wanted, "uses the wrong end of a pipe")
    size, _ = _packet(node)

    def one(lanes: Lanes, handle: int, values: Composite) -> Value:
        handles = lanes.launch.handles
        packets = handles[handle] if handle < len(handles) else None
        if not isinstance(packets, Packets):
            lanes.fault(Cause.PIPE_HANDLE, node)
        elif size != packets.packet_size and not node.op.startswith("OpGet"):
            lanes.fault(Cause.PIPE_PACKET, node, size=size, actual=packets.packet_size)
        else:
            end = lanes.launch.feature(Ends).end(lanes, node, packets, access == _WRITE_ONLY)
            return run(lanes, end, *values)
        return zero(node.type) if failure is None and node.type is not types.VOID else failure

    def call(lanes: Lanes, *values: Value) -> Value:
        pipe, rest = cast("MaskedInteger", values[at]), values[at + 1 : -2]
        handle = plain(lanes.decide(pipe, node, "as a pipe"))
        if not isinstance(handle, ndarray):
            return one(lanes, handle, rest)
        parts = []
        for each in np.unique(handle).tolist():
            part = lanes.subset((handle == each).nonzero()[0])
            parts.append((part, one(part, each, part.take(rest, lanes))))
        return None if node.type is types.VOID else gather(lanes, parts, node.type)

    return call


def _open(lanes: Lanes, node: Node, end: End, id: MaskedInteger) -> tuple[Array, Array]:
    """Each lane's row among the open reservations, and whether it has one, as it must."""
    ids = _numbers(lanes, node, id, "a reservation")
    rows, found = end.find(ids)
    once_valid = (ids > 0) & (ids < end.ends.next_id)
    for faulty, what in (
        (~found & ~once_valid, "a reservation id that is not valid"),
        (~found & once_valid, "a reservation that is already committed, or is of another pipe"),
    ):
        if faulty.any():
            lanes.fault(Cause.PIPE_RESERVATION, node, faulty, what=what)
    return rows, found


def _transfer(node: Node, count: int) -> Callable[[Lanes, End, Array, Array, MaskedPointer], Value]:
    """Moves the packets of the lanes that have one, and gives each lane's status."""
    node.require(len(node.inputs) == count)
    typed(node, node.inputs[-3].type, types.Pointer)
    of, (size, alignment) = typed(node, node.type, Int), _packet(node)

    def transfer(
        lanes: Lanes, end: End, able: Array, places: Array, pointer: MaskedPointer
    ) -> Value:
        if able.any():
            part = lanes.subset(able.nonzero()[0])
            packet, own = end.pointer(places[able]), part.take(pointer, lanes)
            if end.writes:
                copy_bytes(part, node, packet, own, size, (1, alignment))
            else:
                copy_bytes(part, node, own, packet, size, (alignment, 1))
        return from_array((~able).astype(of.dtype) * of.mask)

    return transfer


@instruction("OpReadPipe", "OpWritePipe")
def read_or_write(node: Node) -> Code:
    transfer = _transfer(node, 4)

    def run(lanes: Lanes, end: End, pointer: MaskedPointer) -> Value:
        return transfer(lanes, end, *end.take(lanes, np.ones(lanes.count, np.int64)), pointer)

    return Code(_on_pipes(node, 0, run, typed(node, node.type, Int).mask))


@instruction("OpReservedReadPipe", "OpReservedWritePipe")
def reserved_read_or_write(node: Node) -> Code:
    transfer = _transfer(node, 6)
    opaque(node, node.inputs[1].type, "ReserveId")
    typed(node, node.inputs[2].type, Int)

    def run(
        lanes: Lanes, end: End, id: MaskedInteger, index: MaskedInteger, pointer: MaskedPointer
    ) -> Value:
        rows, able = _open(lanes, node, end, id)
        places = _numbers(lanes, node, index, "a packet's index")
        if able.any():
            counts = end.open["count"].take(rows, mode="clip")
            if (past := able & (places >= counts)).any():
                first = past.argmax()
                what = f"the index {places[first]} in a reservation of {counts[first]} packets"
                lanes.fault(Cause.PIPE_RESERVATION, node, past, what=what)
            able, places = able & ~past, places + end.open["start"].take(rows, mode="clip")
        return transfer(lanes, end, able, places, pointer)

    return Code(_on_pipes(node, 0, run, typed(node, node.type, Int).mask))


def _scope(node: Node) -> int:
    return scope_of(node) if node.op.startswith("OpGroup") else Scope.INVOCATION


def _at_any_level(node: Node, run: Callable[..., Value], kind: type[Leaf], name: str) -> Code:
    """A group's instruction is that of its first work-item, whose result they all get."""
    scope = _scope(node)
    at = int(scope != Scope.INVOCATION)
    node.require(len(node.inputs) == at + 4)
    typed(node, node.inputs[at + 1].type, kind)
    call = _on_pipes(node, at, run)
    if not at:
        return Code(call)

    def for_groups(
        lanes: Lanes, _: Value, pipe: MaskedInteger, operand: MaskedInteger, *packet: Value
    ) -> Value:
        layout = layout_of(lanes, scope)
        pipe = agreed(lanes, scope, node, pipe, "a pipe")
        operand = agreed(lanes, scope, node, operand, name)
        firsts = lanes.subset(layout.firsts)
        return moved(
            call(firsts, scope, *firsts.take((pipe, operand), lanes), *packet), layout.rows
        )

    return Code(for_groups)


@instruction(*(f"Op{by}Reserve{end}PipePackets" for by in ("", "Group") for end in _ENDS))
def reserve(node: Node) -> Code:
    of, scope = opaque(node, node.type, "ReserveId"), _scope(node)

    def run(lanes: Lanes, end: End, count: MaskedInteger) -> Value:
        ids = end.reserve(lanes, node, scope, _numbers(lanes, node, count, "a number of packets"))
        return from_array(np.where(ids, ids, -1).astype(of.dtype))

    return _at_any_level(node, run, Int, "a number of packets")


@instruction(*(f"Op{by}Commit{end}Pipe" for by in ("", "Group") for end in _ENDS))
def commit(node: Node) -> Code:
    def run(lanes: Lanes, end: End, id: MaskedInteger) -> None:
        rows, again = _open(lanes, node, end, id)
        positions = again.nonzero()[0]
        closed, firsts = np.unique(rows[positions], return_index=True)
        again[positions[firsts]] = False
        if again.any():
            what = "a reservation that another work-item commits too"
            lanes.fault(Cause.PIPE_RESERVATION, node, again, what=what)
        end.open = np.delete(end.open, closed)

    return _at_any_level(node, run, Opaque, "a reservation")


@instruction("OpIsValidReserveId")
def is_valid(node: Node) -> Code:
    of = opaque(node, inputs(node, 1)[0].type, "ReserveId")
    node.require(node.type is types.BOOL)

    def run(lanes: Lanes, id: MaskedInteger) -> Value:
        ids = as_array(lanes.decide(id, node, "as a reservation"), of.dtype)
        return from_array((ids != 0) & (ids != of.mask))  # CLK_NULL_RESERVE_ID is all ones

    return Code(run)


@instruction("OpGetNumPipePackets", "OpGetMaxPipePackets")
def query(node: Node) -> Code:
    of, most = typed(node, node.type, Int), "Max" in node.op
    node.require(len(node.inputs) == 3)

    def run(_: Lanes, end: End) -> int:
        return (end.packets.capacity if most else end.committed()) & of.mask

    return Code(_on_pipes(node, 0, run))
