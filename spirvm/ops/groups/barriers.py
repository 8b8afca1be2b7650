"""Barriers and fences. The scheduler does the waiting; these only tell the observers."""

import numpy as np

from spirvm.diagnostics.events import Ordering, Scope, Semantics
from spirvm.ir.ssa import Node
from spirvm.ir.types import Int
from spirvm.lanes.events import Barrier
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import MaskedInteger, ndarray, plain
from spirvm.ops.code import Code, instruction
from spirvm.ops.groups.layout import agreed, scope_of
from spirvm.ops.operands import inputs, typed

_LOCAL = int(Semantics.WORKGROUP_MEMORY)


def ordering_of(scope: MaskedInteger, semantics: MaskedInteger) -> Ordering:
    """Where lanes differ, the widest scope and all the bits: that can hide a race, not make one."""
    scope, semantics = plain(scope), plain(semantics)
    if type(semantics) is ndarray:
        semantics = np.bitwise_or.reduce(semantics)
    return Ordering(int(scope.min() if type(scope) is ndarray else scope), int(semantics))


def announce(
    lanes: Lanes, node: Node, execution: int, scope: MaskedInteger, semantics: MaskedInteger
) -> None:
    if "on_barrier" in lanes.launch.listeners:
        event = Barrier(node, lanes, execution, ordering_of(scope, semantics))
        lanes.launch.notify("on_barrier", event)


@instruction("OpControlBarrier")
def control_barrier(node: Node) -> Code:
    for operand in inputs(node, 3):
        typed(node, operand.type, Int)
    execution = scope_of(node)
    if execution == Scope.SUBGROUP:  # whose operands OpenCL C lets differ
        return Code(lambda lanes, _, *ordering: announce(lanes, node, execution, *ordering))

    def run(lanes: Lanes, _: int, scope: MaskedInteger, semantics: MaskedInteger) -> None:
        if type(scope) is not int or type(semantics) is not int:
            agreed(lanes, execution, node, scope, "a memory scope")
            agreed(lanes, execution, node, semantics, "a set of fence flags")
            scope, semantics = ordering_of(scope, semantics)
        # OpenCL C ignores the scope of a local fence here, and SPIR-V does not. Neither is accused.
        if scope > execution and semantics & _LOCAL:
            announce(lanes, node, execution, int(execution), _LOCAL)
        announce(lanes, node, execution, scope, semantics)

    return Code(run)


@instruction("OpMemoryBarrier")
def memory_barrier(node: Node) -> Code:
    for operand in inputs(node, 2):
        typed(node, operand.type, Int)
    return Code(lambda lanes, *ordering: announce(lanes, node, Scope.INVOCATION, *ordering))
