"""The cohorts that are ready to run.

Those that may merge share a run queue, where the earliest position comes first, so that lanes which
parted meet again. A cohort yields by starting a queue of its own, and a seed deals sub-groups into
several. Queues take turns, and their cohorts meet only at barriers and collectives.
"""

from collections import deque

import numpy as np

from spirvm.diagnostics.events import Cause, Scope
from spirvm.engine.interpreter.blocks import Blocks
from spirvm.engine.interpreter.branching import takers
from spirvm.engine.interpreter.cohort import Cohort
from spirvm.engine.interpreter.exits import End, Exit, Queued, Split
from spirvm.engine.interpreter.merging import gather, unite

RunQueue = dict[int, list[Cohort]]  # by position


class RunQueues:
    def __init__(self, blocks: Blocks) -> None:
        self.plan, self.tuning, self.bare_returns = blocks.plan, blocks.tuning, blocks.bare_returns
        self.current: RunQueue = {}
        self.later: deque[RunQueue] = deque()

    def any_ready(self) -> bool:
        return bool(self.current or self.later)

    def add(self, cohort: Cohort, position: int, queue: RunQueue | None = None) -> None:
        waiting = (self.current if queue is None else queue).setdefault(position, [])
        gather(waiting, cohort, self.plan, position)

    def deal(self, cohort: Cohort, position: int) -> None:
        """Let lanes go on together, or with a seed, a few sub-groups at a time."""
        lanes, count = cohort.lanes, self.tuning.seeded_queues
        if lanes.batch.rank is None:
            self.add(cohort, position)
            return
        numbers, sizes = lanes.groups(Scope.SUBGROUP)
        turns = (lanes.launch.random().permutation(len(sizes)) % count).take(numbers)
        for turn in range(count):
            if part := cohort.where(turns == turn, self.plan.state[position]):
                self.later.append({position: [part]})

    def follow(self, cohort: Cohort, exit: Exit) -> None:
        """Send a cohort's lanes where its last block says."""
        match exit:
            case int():
                self.add(cohort, exit)
            case Split():
                self._split(cohort, exit)
            case End() if exit.terminator.op == "OpUnreachable":
                cohort.lanes.fault(Cause.UNREACHABLE, exit.terminator)

    def _split(self, cohort: Cohort, split: Split) -> None:
        plan, (position, ways, arguments) = self.plan, split
        edges, lazy = plan.program.blocks[position].edges, self.tuning.short_cuts.lazy_splits
        for index, chosen, count in takers(ways, len(edges), cohort, self.tuning.few_cases):
            target = plan.program.position[edges[index].target]
            if count and target not in self.bare_returns:
                part = cohort.follow(plan, position, target, arguments[index])
                part.keep(chosen, count)
                self.add(part if lazy else part.packed(plan, target), target)

    def give_way(self, cohort: Cohort, position: int, alone: bool = False) -> Queued:
        """Let the others run. Where it matters which lanes run together, the rest of the cohort's
        sub-groups wait with it, unless it must wait `alone`."""
        queue: RunQueue = {position: [cohort]}
        if self.plan.program.convergent and not alone:
            numbers, sizes = cohort.lanes.groups(Scope.SUBGROUP)
            waits = np.zeros(len(sizes), bool)
            waits[numbers] = True
            others, self.current = self.current, {}
            for at, cohorts in others.items():
                other = unite(cohorts, self.plan, at)
                mates = waits.take(other.lanes.groups(Scope.SUBGROUP)[0])
                for chosen, into in ((mates, queue), (~mates, self.current)):
                    if part := other.where(chosen, self.plan.state[at]):
                        self.add(part, at, into)
        self.later.append(queue)
        return Queued()
