"""ND-range descriptors, and what a kernel may ask about a block."""

from collections.abc import Callable

import numpy as np

from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Int
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array
from spirvm.lanes.values import MaskedInteger, Value, from_array, leaves
from spirvm.ops.code import Code, instruction
from spirvm.ops.enqueue.instructions import integers_of, invoked, services
from spirvm.ops.groups.layout import as_index
from spirvm.ops.operands import component, inputs, typed


@instruction("OpBuildNDRange")
def build_ndrange(node: Node) -> Code:
    """An ndrange_t is the number of dimensions, then the offset, the global and the local size."""
    members = typed(node, node.type, types.Struct).members
    node.require(len(members) == 4 and members[1] == members[2] == members[3])
    triple, given = typed(node, members[1], types.Array), inputs(node, 3)[0].type
    node.require(isinstance(members[0], Int) and triple.count == 3 and given.leaves <= 3)
    size_type = typed(node, triple.element, Int)
    node.require(all(each.type == given for each in node.inputs))
    node.require(given in (size_type, types.Array(size_type, given.leaves)))

    def run(_: Lanes, size: Value, local: Value, offset: Value) -> Value:
        return given.leaves, *((*leaves(each), 0, 0)[:3] for each in (offset, size, local))

    return Code(run)


# From the largest work-group and the sub-group size.
_FIXED: dict[str, Callable[[int, int], int]] = {
    "OpGetKernelWorkGroupSize": lambda largest, _: largest,
    "OpGetKernelPreferredWorkGroupSizeMultiple": min,
    "OpGetKernelMaxNumSubgroups": lambda largest, width: -(-largest // width),
    "OpGetKernelNDrangeMaxSubGroupSize": lambda _, width: width,
}


def _sizes(lanes: Lanes) -> tuple[int, int]:
    return services(lanes).largest_group, lanes.launch.options.sub_group_size


@instruction(*_FIXED)
def fixed_query(node: Node) -> Code:
    invoked(node, int("NDrange" in node.op))
    of, compute = typed(node, node.type, Int), _FIXED[node.op]
    return Code(lambda lanes, *_: compute(*_sizes(lanes)) & of.mask)


@instruction("OpGetKernelNDrangeSubGroupCount")
def sub_group_count(node: Node) -> Code:
    """Of each work-group."""
    invoked(node, 1)
    of, read = typed(node, node.type, Int), integers_of(node, inputs(node, 1)[0], 10)

    def run(lanes: Lanes, ndrange: Value, *_: Value) -> Value:
        distinct, places = np.unique(read(lanes, ndrange), axis=1, return_inverse=True)
        items = [*map(services(lanes).group_size, distinct.T.tolist())]
        counts: Array = -(-np.array(items) // _sizes(lanes)[1])
        return from_array(counts.astype(of.dtype)[places.ravel()])

    return Code(run)


@instruction("OpGetKernelLocalSizeForSubgroupCount")
def local_size_for(node: Node) -> Code:
    """A size in one dimension, or 0 if no work-group has that many sub-groups."""
    invoked(node, 1)
    of = component(node, node.type, Int)
    typed(node, inputs(node, 1)[0].type, Int)

    def run(lanes: Lanes, count: MaskedInteger, *_: Value) -> Value:
        largest, width = _sizes(lanes)
        items = as_index(lanes.decide(count, node, "as a count")) * width
        items = np.where(items <= largest, items, 0).astype(of.dtype)
        rest = [from_array(np.minimum(items, 1))] * (types.count_of(node.type) - 1)
        return (from_array(items), *rest) if rest else from_array(items)

    return Code(run)
