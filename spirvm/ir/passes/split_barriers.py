"""Spells out a split barrier in fences and atomics, so that it orders no more than it promises.

Arriving releases to a hidden local variable, and waiting acquires from it. What a work-item does
in between is thus unordered, as it would not be with a whole barrier at either end.
"""

from spirvm.diagnostics.events import Scope, Semantics
from spirvm.ir.decode.lowering import Lowering
from spirvm.ir.ssa import Body, Node, Variable
from spirvm.ir.types import VOID, Int

ARRIVE, WAIT = "OpControlBarrierArriveINTEL", "OpControlBarrierWaitINTEL"
_INT = Int(32)
_MEMORIES = Semantics.WORKGROUP_MEMORY | Semantics.CROSS_WORKGROUP_MEMORY | Semantics.IMAGE_MEMORY
_GROUP, _ALONE, _NONE, _RELAXED = (
    Node("OpConstant", _INT, [int(value)])
    for value in (Scope.WORKGROUP, Scope.INVOCATION, 0, _MEMORIES)
)


def _steps(node: Node, arrivals: Variable) -> list[Node]:
    to = Lowering(node)
    execution, *ordering = map(to.value, range(3))
    if execution.literal != Scope.WORKGROUP:
        raise node.unsupported("has an execution scope other than Workgroup")
    meeting = ("OpControlBarrier", VOID, _GROUP, _ALONE, _NONE)  # which orders no memory
    to.emit("BarrierHalf", VOID, node.op == ARRIVE)
    if node.op == ARRIVE:
        to.emit("OpMemoryBarrier", VOID, *ordering)
        to.emit("OpAtomicExchange", _INT, arrivals, _GROUP, _RELAXED, _NONE)
    else:
        to.emit(*meeting)
        to.emit("OpAtomicLoad", _INT, arrivals, _GROUP, _RELAXED)
        to.emit("OpMemoryBarrier", VOID, *ordering)
    to.emit(*meeting)  # the whole group must come here, before any of it arrives again
    for step in to.steps:
        step.original = node.original
    return to.steps


def expand_split_barriers(body: Body, arrivals: Variable) -> None:
    for block in body.blocks:
        nodes, block.nodes = block.nodes, []
        for node in nodes:
            block.nodes += _steps(node, arrivals) if node.op in (ARRIVE, WAIT) else [node]
