"""Loads, stores, copies and the lifetimes of variables."""

from collections.abc import Sequence

import numpy as np

from spirvm.binary.grammar import enum_values
from spirvm.diagnostics import Kind, Place
from spirvm.diagnostics.text import quoted
from spirvm.ir import types
from spirvm.ir.producers.table import Allowance
from spirvm.ir.ssa import Node
from spirvm.ir.types import Space, Type
from spirvm.lanes.events import Access
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import (
    MaskedInteger,
    MaskedPointer,
    Origin,
    Value,
    assemble,
    bare,
    from_bits,
    plain,
    wholly_undefined,
    zero,
)
from spirvm.memory.access import Accessor
from spirvm.memory.copying import copy_bytes
from spirvm.memory.region import find
from spirvm.memory.uniform import quick_load, quick_store
from spirvm.ops.code import Code, instruction
from spirvm.ops.operands import inputs, typed

_ALIGNED = enum_values("MemoryAccess")["Aligned"]
_FOREIGN_OPERANDS = "has memory operands that OpenCL lacks"


def _alignment(node: Node, operands: Sequence[int], default: int) -> int:
    """What some memory operands promise."""
    if not operands or not operands[0] & _ALIGNED:
        return default
    alignment = operands[1] or 1  # Form.ZERO_ALIGNMENT
    node.require(not alignment & alignment - 1, "is Aligned to no power of two")
    return alignment


def alignments(node: Node) -> tuple[int, ...]:
    """What a load or a store promises of its pointer, or a copy of its target and its source."""
    words = node.words()
    if node.op in ("OpLoad", "OpStore"):
        moved = node if node.op == "OpLoad" else inputs(node, 2)[1]
        return (_alignment(node, words, moved.type.alignment),)
    rest = words[2:] if words and words[0] & _ALIGNED else words[1:]
    if not rest and not node.is_allowed(Allowance.TARGET_ALIGNMENT):
        rest = words  # one set of operands is for both pointers
    return _alignment(node, words, 1), _alignment(node, rest, 1)


def _accessor(node: Node, of: Type) -> Accessor:
    typed(node, inputs(node, 1)[0].type, types.Pointer)
    node.require(isinstance(of, types.Leaf | types.Composite))
    return Accessor(node, of, *alignments(node))


@instruction("OpLoad")
def load(node: Node) -> Code:
    node.require(len(node.inputs) <= 1, _FOREIGN_OPERANDS)
    accessor = _accessor(node, node.type)
    return Code(quick_load(accessor), cost=10, plain=accessor.plain_load)


@instruction("Witness")
def witness(node: Node) -> Code:
    """Announces an earlier load, for the lanes that use its value."""
    of, wanted = node.operand(0, Type), node.operands[-1]
    load = node.beside("OpLoad", of, node.inputs[:1])
    size = Accessor(load, of, 1).size

    def run(lanes: Lanes, pointer: MaskedPointer, condition: MaskedInteger | None = None) -> None:
        if "on_access" not in lanes.launch.listeners:
            return
        if condition is not None:
            users = np.broadcast_to(plain(condition) == wanted, lanes.count).nonzero()[0]
            if not len(users):
                return
            lanes = lanes.subset(users)
        region = find(lanes, pointer, size, 1, False)
        if region and region.allocation.watched:
            lanes.launch.notify("on_access", Access("read", load, region, size))

    return Code(run, cost=1, event_only=True)


@instruction("OpStore")
def store(node: Node) -> Code:
    node.require(len(node.inputs) <= 2, _FOREIGN_OPERANDS)
    accessor = _accessor(node, inputs(node, 2)[1].type)
    return Code(quick_store(accessor), plain=accessor.plain_store)


@instruction("OpCopyMemory", "OpCopyMemorySized")
def copy_memory(node: Node) -> Code:
    target, _ = (typed(node, operand.type, types.Pointer) for operand in inputs(node, 2))
    sized = node.op == "OpCopyMemorySized"
    if sized:
        typed(node, inputs(node, 3)[2].type, types.Int)
    of_target, of_source = alignments(node)
    # An optimiser may copy a struct's padding on its own.
    size = node.inputs[2].literal if sized else target.pointee.size
    unit = 0 if node.is_allowed(Allowance.SPLIT_STORES) else size or 0

    def run(
        lanes: Lanes,
        to: MaskedPointer,
        source: MaskedPointer,
        size: MaskedInteger = target.pointee.size,
    ) -> None:
        copy_bytes(lanes, node, to, source, size, (of_target, of_source), unit=unit)

    node.require(len(node.inputs) == 2 + sized, _FOREIGN_OPERANDS)
    return Code(run)


@instruction("Unwritten", cost=0)
def unwritten(node: Node) -> Code:
    """The value of a promoted variable before its first store."""
    name = quoted(node.name) if node.name else f"%{node.id}"
    why, size = f"declares the variable {name}, which was given no value", node.type.size
    place = Place(node.name, f"variable {name}", str(Space.PRIVATE), size, 0, size)
    origin = Origin(node, why, place=lambda _: place)
    of, parts = node.type, [leaf for _, leaf in types.leaves_of(node.type)]
    zeros = zero(of)
    masked = wholly_undefined(zeros, of, origin)

    def run(lanes: Lanes) -> Value:
        launch = lanes.launch
        if not launch.options.seed:
            return masked if launch.tracks_memory else zeros
        bits = int.from_bytes(launch.random().bytes(8), "little")
        value = assemble(of, (from_bits(bits & leaf.mask, leaf) for leaf in parts))
        return wholly_undefined(value, of, origin) if launch.tracks_memory else value

    return Code(run)


@instruction("OpLifetimeStart", "OpLifetimeStop")
def lifetime(node: Node) -> Code:
    typed(node, inputs(node, 1)[0].type, types.Pointer)
    stops = node.op == "OpLifetimeStop"

    def run(lanes: Lanes, pointer: MaskedPointer) -> None:
        pointer = bare(pointer)
        if not isinstance(pointer.allocation, int) or pointer.index is not None or pointer.offset:
            return
        held = lanes.allocations[pointer.allocation]
        if held.space is not Space.PRIVATE:
            return
        everyone = lanes.everyone is None
        if not stops and lanes.launch.tracks_memory:
            held.forget(slice(None) if everyone else lanes.index)
        if Kind.USE_AFTER_SCOPE not in lanes.launch.checks:
            return
        if not stops and (everyone or held.dead is None):
            held.dead = None
        else:
            if held.dead is None:
                held.dead = np.zeros(lanes.batch.count, bool)
            held.dead[lanes.index] = stops
        held.direct = held.dead is None

    return Code(run)
