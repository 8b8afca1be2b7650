"""Tells lanes that wait in a loop for others from lanes that are working, and has them yield."""

from spirvm.engine.interpreter.cohort import Cohort
from spirvm.engine.interpreter.exits import Queued
from spirvm.engine.interpreter.plan import Plan
from spirvm.engine.interpreter.queues import RunQueues
from spirvm.engine.interpreter.tuning import Tuning
from spirvm.lanes.packing import same
from spirvm.lanes.values import Value


class PollingLoop:
    """What has been seen at the header of one loop that polls memory."""

    def __init__(self, plan: Plan, header: int, tuning: Tuning) -> None:
        nest = plan.program.polling_headers[header]  # an outer loop may make the progress
        self.slots = [slot for slot in plan.state[header] if plan.defined_at[slot] in nest]
        self.tuning = tuning
        self.lanes: object = None  # tells those of the last iteration apart; None after a yield
        self.state: list[Value] = []
        self.iterations = self.quiet = 0  # since a lane left, and since memory changed as well
        self.changes = self.yields = 0
        self.repeats = False  # whether the last iteration changed nothing at all
        self.was_stuck = False

    def should_yield(self, cohort: Cohort) -> bool:
        lanes, state = cohort.lanes, [cohort.value(slot) for slot in self.slots]
        changes, tuning = lanes.launch.changes, self.tuning
        stayed = lanes.index.tobytes() if lanes.count < 64 else (lanes.count, lanes.index.item(0))
        if stayed != self.lanes:
            self.iterations = self.quiet = 0
        else:
            self.iterations += 1
            self.quiet = self.quiet + 1 if changes == self.changes else 0
        self.repeats = self.quiet > 0 and all(map(same, state, self.state))
        self.lanes, self.changes, self.state = stayed, changes, state
        long = self.quiet >= tuning.quiet_iterations or self.iterations >= tuning.busy_iterations
        if self.repeats or long:
            self.lanes, self.yields = None, self.yields + 1
        return self.lanes is None

    def is_stuck(self, idle_rounds: int) -> bool:
        """Whether lanes that yield seem to wait for others of their own sub-group."""
        most = self.tuning.first_idle_rounds
        if self.was_stuck:
            most = 0 if self.repeats else self.tuning.idle_rounds
        self.was_stuck |= idle_rounds > most
        return idle_rounds > most


class Spinning:
    def __init__(self, plan: Plan, queues: RunQueues) -> None:
        self.queues = queues
        self.loops = {
            at: PollingLoop(plan, at, queues.tuning) for at in plan.program.polling_headers
        }
        self.idle_yields = self.changes = 0  # since an atomic last changed memory

    def gate(self, cohort: Cohort, header: int) -> Queued | None:
        if cohort.lanes.everyone is None:  # there is nobody to yield to
            return None
        loop, queues, changes = self.loops[header], self.queues, cohort.lanes.launch.changes
        if not loop.should_yield(cohort) or not queues.any_ready():
            return None
        self.idle_yields = self.idle_yields + 1 if changes == self.changes else 0
        self.changes = changes
        stuck = loop.is_stuck(self.idle_yields // (len(queues.later) + 1))
        return queues.give_way(cohort, header, alone=stuck)
