"""Keeps lanes at a barrier or a collective until their whole group has arrived."""

from spirvm.diagnostics import Step
from spirvm.diagnostics.events import Cause, Scope
from spirvm.engine.interpreter.blocks import Blocks
from spirvm.engine.interpreter.cohort import Cohort
from spirvm.engine.interpreter.exits import Queued
from spirvm.engine.interpreter.iterations import Iterations
from spirvm.engine.interpreter.merging import unite
from spirvm.engine.interpreter.queues import RunQueues


class Barriers:
    def __init__(self, blocks: Blocks, queues: RunQueues) -> None:
        self.blocks, self.plan, self.queues = blocks, blocks.plan, queues
        self.scopes = self.plan.program.barriers
        self.waiting: dict[int, Cohort] = {}  # by position
        self.diverged = False
        self.iterations = Iterations(self.plan.program)

    def gate(self, cohort: Cohort, position: int) -> Queued | None:
        """Let the groups that are all here pass. The rest wait."""
        lanes, scope = cohort.lanes, self.scopes[position]
        if lanes.batch.rank is None and (lanes.everyone is None or lanes.complete(scope) is True):
            self._compare(cohort, position)
            return None
        if earlier := self.waiting.pop(position, None):
            cohort = unite([earlier, cohort], self.plan, position)
        complete, state = cohort.lanes.complete(scope), self.plan.state[position]
        if isinstance(complete, bool):
            self._compare(cohort, position)
            self._pass(cohort, position)
            return Queued()
        if waiting := cohort.where(~complete, state):
            self.waiting[position] = waiting
        if passing := cohort.where(complete, state):
            self._compare(passing, position)
            self._pass(passing, position)
        return Queued()

    def _compare(self, cohort: Cohort, position: int) -> None:
        """A group that has diverged is bound to be out of step."""
        if self.iterations.apart and not self.diverged:
            self.iterations.compare(cohort.lanes, position)

    def _pass(self, cohort: Cohort, position: int) -> None:
        following = self.blocks.run(cohort, position)
        assert isinstance(following, int)  # a barrier's block has one successor
        self.queues.deal(cohort, following)

    def release_diverged(self) -> None:
        """Nothing can run, so some group will never be complete. Report it, and go on."""
        position = min(self.waiting, key=lambda at: (self.scopes[at] != Scope.SUBGROUP, at))
        cohort, self.diverged = self.waiting.pop(position), True
        lanes, scope = cohort.lanes, self.scopes[position]
        numbers, sizes = lanes.groups(scope)
        mates = (lanes.everyone or lanes).groups(scope)[0] == numbers[0]
        mates[lanes.index] = False
        absent = int(mates.argmax())
        item = (lanes.everyone or lanes).work_item(absent)
        other = Step("absent", None, item, "has left the kernel")
        for at, waiting in self.waiting.items():
            if absent in waiting.lanes.index:
                other = Step("absent", self.plan.program.blocks[at].nodes[0].site, item)
        size = int(sizes[numbers[0]])
        cause = Cause.SUB_GROUP_DIVERGED if scope == Scope.SUBGROUP else Cause.WORK_GROUP_DIVERGED
        node = self.plan.program.blocks[position].nodes[0]
        arrived = size - int(mates.sum())
        lanes.fault(
            cause, node, True, "waits", None, (other,), arrived=arrived, size=size, op=node.op
        )
        self._pass(cohort, position)
