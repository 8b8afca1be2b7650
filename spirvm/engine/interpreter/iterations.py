"""Counts each lane's iterations of the loops around barriers, which a group must agree on."""

import numpy as np

from spirvm.diagnostics import Step
from spirvm.diagnostics.events import Cause, Scope
from spirvm.ir.program import Program
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array, Ints


class Iterations:
    """A count is a plain number for as long as the whole batch goes round together."""

    def __init__(self, program: Program) -> None:
        self.program, loops = program, program.barrier_loops
        self.counts: dict[int, Ints] = {loop.start: 0 for loop in loops}  # by header
        self.inner = {loop.start: [at for at in loop[1:] if at in self.counts] for loop in loops}
        self.around: dict[int, list[int]] = {at: [] for at in program.barriers}
        for loop in loops:
            for at in self.around.keys() & loop:
                self.around[at].append(loop.start)
        self.apart = False  # whether any count is an array

    def _each(self, header: int, lanes: Lanes) -> Array:
        counts = self.counts[header]
        if isinstance(counts, int):
            counts = self.counts[header] = np.full(lanes.batch.count, counts)
            self.apart = True
        return counts

    def start(self, lanes: Lanes, header: int) -> None:
        """The lanes begin an iteration."""
        if lanes.everyone is None:
            self.counts[header] += 1
            for inner in self.inner[header]:
                self.counts[inner] = 0
        else:
            self._each(header, lanes)[lanes.index] += 1
            for inner in self.inner[header]:
                self._each(inner, lanes)[lanes.index] = 0

    def compare(self, lanes: Lanes, position: int) -> None:
        """Whole groups are about to pass a barrier."""
        scope = self.program.barriers[position]
        for header in self.around[position]:
            if isinstance(counts := self.counts[header], int):
                continue
            own, groups = lanes.of_batch(counts), lanes.groups(scope)[0]
            differs = (own[1:] != own[:-1]) & (groups[1:] == groups[:-1])
            if differs.any():
                at, node = int(differs.argmax()), self.program.blocks[position].nodes[0]
                faulty = np.zeros(lanes.count, bool)
                faulty[:-1] = differs
                other = Step("waits", node.site, lanes.work_item(at + 1))
                is_small = scope == Scope.SUBGROUP
                cause = Cause.SUB_GROUP_ITERATIONS if is_small else Cause.WORK_GROUP_ITERATIONS
                one, another = own[at : at + 2].tolist()
                lanes.fault(
                    cause, node, faulty, "waits", None, (other,), op=node.op, a=one, b=another
                )
                return
