"""One work-item's SSA values: those that are still held, and those that follow from them.

Where a node dominates the present one, none of its operands has run again since it did. So running
a pure node once more, on their present values, gives the value that it had.
"""

from collections.abc import Mapping
from contextlib import suppress
from copy import copy

import numpy as np

from spirvm.engine.interpreter.plan import Plan
from spirvm.ir.analysis.liveness import is_constant
from spirvm.ir.ssa import Node, Variable
from spirvm.lanes.grid import Batch
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.launch import Abandoned, Launch, never_stop
from spirvm.lanes.values import Pointer, Value
from spirvm.memory.source_values import one_lane

_DEEPEST = 100


def _abandon(_: object) -> None:
    raise Abandoned


def _unobserved(launch: Launch) -> Launch:
    """On the same memory. A fault ends what is being run, and nothing else is told or kept."""
    twin = copy(launch)
    twin.listeners, twin.tick = {"on_fault": [_abandon]}, never_stop
    twin.repeats, twin.incomplete, twin._features = set(), {}, {}
    return twin


class ItemValues:
    def __init__(
        self, plan: Plan, launch: Launch, batch: Batch, lane: int, held: Mapping[Node, Value]
    ) -> None:
        """`held` has that lane's values."""
        self.plan, self.launch, self.known = plan, launch, dict(held)
        everyone = Lanes(_unobserved(launch), batch, batch.shape.lane.values)
        self.lanes = everyone.at(np.array([lane]))

    def value_of(self, node: Node, depth: int = 0) -> Value:
        """None if it cannot be known."""
        if node not in self.known and depth < _DEEPEST:
            self.known[node] = None
            with suppress(Abandoned):
                self.known[node] = self._computed(node, depth)
        return self.known.get(node)

    def _computed(self, node: Node, depth: int) -> Value:
        plan, launch = self.plan, self.launch
        if is_constant(node):
            if isinstance(node, Variable) and node.function and node not in plan.numbers:
                return None
            return plan.constant(node, launch.tracks_undefined)
        effects = plan.program.effects.get(node)
        if not effects or not effects.pure or (node.op == "Unwritten" and not launch.tracks_memory):
            return None
        operands = [self.value_of(operand, depth + 1) for operand in node.inputs]
        if any(each is None for each in operands):
            return None
        if effects.loads and not self._never_changes(operands[0]):
            return None
        code = plan.codes[node]
        return one_lane((code.plain or code.call)(self.lanes, *operands), 0)

    def _never_changes(self, pointer: Value) -> bool:
        if type(pointer) is not Pointer or not pointer.allocation:
            return False
        allocations = self.launch.memory.allocations
        read = allocations[int(pointer.allocation)]
        written = (each.storage.data for each in allocations if each.written)
        return not (
            read.owned
            or read.written
            or any(np.may_share_memory(read.storage.data, data) for data in written)
        )
