"""Broadcasts, shuffles and rotations: each lane takes the value of another in its group."""

from collections.abc import Callable

import numpy as np

from spirvm.diagnostics.events import Scope
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Int, Type
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array
from spirvm.lanes.packing import merge
from spirvm.lanes.values import (
    Flags,
    Integers,
    MaskedInteger,
    Origin,
    Undefined,
    Value,
    assemble,
    leaves,
    plain,
    undefined_where,
)
from spirvm.ops.code import Code, instruction
from spirvm.ops.groups.arithmetic import cluster_size
from spirvm.ops.groups.layout import agreed, as_index, layout_of, misuse, moved, scope_of
from spirvm.ops.operands import component, inputs, typed

# The source's id, from a lane's own and the operand.
SOURCES: dict[str, Callable[[Array, Array], Array]] = {
    "Shuffle": lambda _, source: source,
    "ShuffleXor": np.bitwise_xor,
    "ShuffleUp": np.subtract,
    "ShuffleDown": np.add,
}


def spoiled(value: Value, of: Type, where: Flags, origin: Origin) -> Value:
    """The value, wholly undefined in some lanes."""
    pairs = zip(leaves(value), types.leaves_of(of), strict=True)
    return assemble(of, (undefined_where(part, where, leaf, origin) for part, (_, leaf) in pairs))


def _fetch(lanes: Lanes, node: Node, value: Value, ids: Array, operand: Value = None) -> Value:
    """The value of the lanes with these ids, which `operand` chose."""
    positions, absent = layout_of(lanes).find(ids)
    result = moved(value, positions)
    if type(operand) is Undefined:
        result = spoiled(result, node.type, operand.mask != 0, operand.origin)
    if lanes.launch.tracks_undefined and absent.any():
        origin = Origin(node, "reads a work-item that is inactive or outside the sub-group")
        result = spoiled(result, node.type, absent, origin)
    return result


def _operands(node: Node, skipped: int, values: int) -> Int:
    """After the scope come values of the result's type, and an integer."""
    *sources, selector = inputs(node, skipped + values + 1)[skipped:]
    node.require(all(source.type == node.type for source in sources))
    if skipped:
        scope_of(node)
    return typed(node, selector.type, Int)


@instruction(
    *(f"OpGroupNonUniform{name}" for name in SOURCES),
    "OpSubgroupShuffleINTEL",
    "OpSubgroupShuffleXorINTEL",
)
def shuffle(node: Node) -> Code:
    _operands(node, int("NonUniform" in node.op), 1)
    source = SOURCES[node.op[node.op.index("Shuffle") :].removesuffix("INTEL")]

    def run(lanes: Lanes, value: Value, operand: MaskedInteger) -> Value:
        return _fetch(lanes, node, value, source(layout_of(lanes).ids, as_index(operand)), operand)

    return Code((lambda lanes, _, *values: run(lanes, *values)) if "NonUniform" in node.op else run)


@instruction("OpSubgroupShuffleUpINTEL", "OpSubgroupShuffleDownINTEL")
def shuffle_across(node: Node) -> Code:
    """Ids count through the lanes of the first operand, and then those of the second."""
    of, up = _operands(node, 0, 2), "Up" in node.op

    def run(lanes: Lanes, first: Value, second: Value, delta: MaskedInteger) -> Value:
        size, own = lanes.batch.grid.sub_group_size, layout_of(lanes).ids
        ids = own + size - as_index(delta) if up else own + as_index(delta)
        ids &= of.mask if of.bits < 64 else -1
        low = _fetch(lanes, node, first, np.where(ids < size, ids, own), delta)
        later = (ids >= size).nonzero()[0]
        if not len(later):
            return low
        high = _fetch(lanes, node, second, np.where(ids < size, own, ids - size), delta)
        return merge([low, moved(high, later)], [slice(None), later], lanes.count, node.type)

    return Code(run)


@instruction("OpGroupNonUniformRotateKHR")
def rotate(node: Node) -> Code:
    _operands(node, 1, 1)
    for operand in node.inputs[3:]:
        typed(node, operand.type, Int)

    def run(
        lanes: Lanes, _: Value, value: Value, delta: MaskedInteger, *cluster: MaskedInteger
    ) -> Value:
        size = cluster_size(lanes, node, *cluster) if cluster else lanes.batch.grid.sub_group_size
        steps = as_index(plain(agreed(lanes, Scope.SUBGROUP, node, delta, "a delta")) & size - 1)
        own = layout_of(lanes).ids
        return _fetch(lanes, node, value, own & -size | own + steps & size - 1)

    return Code(run)


@instruction("OpGroupNonUniformBroadcast")
def non_uniform_broadcast(node: Node) -> Code:
    _operands(node, 1, 1)

    def run(lanes: Lanes, _: Value, value: Value, id: MaskedInteger) -> Value:
        source = agreed(lanes, Scope.SUBGROUP, node, id, "an id")
        return _fetch(lanes, node, value, as_index(source))

    return Code(run)


@instruction("OpGroupNonUniformBroadcastFirst")
def broadcast_first(node: Node) -> Code:
    scope_of(node)
    node.require(inputs(node, 2)[1].type == node.type)
    return Code(lambda lanes, _, value: moved(value, layout_of(lanes).leaders))


@instruction("OpGroupBroadcast")
def broadcast(node: Node) -> Code:
    scope, (_, source, id) = scope_of(node), inputs(node, 3)
    component(node, id.type, Int)
    node.require(source.type == node.type and types.count_of(id.type) <= 3)

    def run(lanes: Lanes, _: Value, value: Value, id: MaskedInteger | Integers) -> Value:
        layout = layout_of(lanes, scope)
        parts = [as_index(agreed(lanes, scope, node, part, "an id")) for part in leaves(id)]
        if len(parts) == 1:  # compilers also pass a linear id, whatever the dimensions
            extents = layout.sizes[None]
        else:
            extents = lanes.batch.shape.sizes.take(lanes.groups(Scope.WORKGROUP)[0], 1)
        linear, outside = np.zeros(1, np.int64), np.zeros(1, bool)
        for part, extent in reversed(list(zip(parts, extents, strict=False))):
            linear, outside = linear * extent + part, outside | (part >= extent)
        misuse(lanes, scope, node, outside, "the id of a work-item that the group does not have")
        return moved(value, layout.find(linear)[0])

    return Code(run)
