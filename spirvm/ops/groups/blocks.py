"""SPV_INTEL_subgroups' block reads and writes: lanes take consecutive elements, in rounds."""

from collections.abc import Callable

import numpy as np

from spirvm.diagnostics.events import Scope
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Int, Scalar, Type
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import MaskedPointer, Pointer, Value, assemble, from_integers, leaves
from spirvm.memory.access import Accessor
from spirvm.ops.code import Code, instruction
from spirvm.ops.groups.layout import agreed, layout_of, misuse
from spirvm.ops.operands import component, inputs, typed

_INDEX = Int(64)


def _plan(
    node: Node, of: Type, alignment: int
) -> tuple[Accessor, Callable[[Lanes, MaskedPointer], list[Pointer]]]:
    """The accessor of a component, and a function that gives each component's address."""
    scalar, scope = component(node, of, Scalar), Scope.SUBGROUP
    typed(node, inputs(node, 1)[0].type, types.Pointer)

    def locate(lanes: Lanes, block: MaskedPointer) -> list[Pointer]:
        layout, size = layout_of(lanes), lanes.batch.grid.sub_group_size
        block = agreed(lanes, scope, node, block, "a pointer")
        askew = lanes.launch.memory.to_address(block) % alignment != 0
        misuse(lanes, scope, node, askew, f"a block that is not aligned to {alignment} bytes")
        misuse(lanes, scope, node, layout.sizes < size, "a block in a partial sub-group")
        own = block.advanced(from_integers(layout.ids.astype(np.uint64)), scalar.size, _INDEX)
        return [own.moved(turn * size * scalar.size) for turn in range(types.count_of(of))]

    return Accessor(node, scalar, scalar.size), locate


@instruction("OpSubgroupBlockReadINTEL")
def block_read(node: Node) -> Code:
    accessor, locate = _plan(node, node.type, 4)

    def run(lanes: Lanes, block: MaskedPointer) -> Value:
        return assemble(node.type, (accessor.load(lanes, at) for at in locate(lanes, block)))

    return Code(run)


@instruction("OpSubgroupBlockWriteINTEL")
def block_write(node: Node) -> Code:
    accessor, locate = _plan(node, inputs(node, 2)[1].type, 16)

    def run(lanes: Lanes, block: MaskedPointer, data: Value) -> None:
        for at, part in zip(locate(lanes, block), leaves(data), strict=True):
            accessor.store(lanes, at, part)

    return Code(run)
