"""Barriers and fences. The scheduler does the waiting; these only tell the observers."""

import numpy as np

from spirvm.diagnostics.events import Ordering, Scope
from spirvm.ir.ssa import Node
from spirvm.ir.types import Int
from spirvm.lanes.events import Barrier
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import MaskedInteger, ndarray, plain
from spirvm.ops.code import Code, instruction
from spirvm.ops.operands import constant, inputs, typed


def execution_scope(node: Node, position: int = 0) -> Scope:
    scope = constant(node, position)
    if scope not in (Scope.WORKGROUP, Scope.SUBGROUP):
        raise node.invalid("has an execution scope other than Workgroup or Subgroup")
    return Scope(scope)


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
    scope = execution_scope(node)
    return Code(lambda lanes, _, *ordering: announce(lanes, node, scope, *ordering))


@instruction("OpMemoryBarrier")
def memory_barrier(node: Node) -> Code:
    for operand in inputs(node, 2):
        typed(node, operand.type, Int)
    return Code(lambda lanes, *ordering: announce(lanes, node, Scope.INVOCATION, *ordering))
