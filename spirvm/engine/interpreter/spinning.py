"""Tells lanes that wait in a loop for others from lanes that are working."""

from spirvm.engine.interpreter.cohort import Cohort
from spirvm.engine.interpreter.plan import Plan
from spirvm.lanes.packing import same
from spirvm.lanes.values import Value

_QUIET_LAPS = 256  # in which no lane leaves and no atomic changes memory
_BUSY_LAPS = 4096  # in which no lane leaves
_CROWD = 128  # lanes
_TRICKLES = 16  # laps on which hardly any of a crowd leave, and atomics change memory
# Turns of every wave with no change to memory, before lanes that wait on their sub-group go on.
# A wrong guess parts lanes that a ballot should see together, so the first one takes longest.
_FIRST_FRUITLESS, _MOST_FRUITLESS = 256, 64


class Spin:
    """Watches the header of one loop that polls memory."""

    def __init__(self, plan: Plan, header: int) -> None:
        nest = plan.polling_headers[header]  # an outer loop may be the one that makes progress
        self.slots = [slot for slot in plan.state(header) if plan.defined_at[slot] in nest]
        self.was_stuck = False
        self.lanes: object = None
        self.changes = self.quiet = self.laps = 0
        self.state: list[Value] = []
        self.repeats = False  # whether the last lap changed nothing at all
        self.crowd = self.trickles = self.trickled_at = 0
        self.patience = _TRICKLES
        self.yielded = False  # since lanes began to trickle out

    def is_contended(self, cohort: Cohort) -> bool:
        """Whether a crowd leaves so slowly that its lanes seem to be in each other's way."""
        count, resumed = cohort.lanes.count, self.lanes is None
        left, self.crowd = self.crowd - count, count
        if count < _CROWD or not (resumed or 0 <= left <= 2 + count // 1024):
            self.trickles, self.yielded = 0, False
            return False
        changes = cohort.lanes.launch.changes
        if not resumed and left > 0 and changes != self.trickled_at:
            self.trickles, self.trickled_at = self.trickles + 1, changes
        # Only after a yield has a lock's holder had the time to release it.
        return self.trickles >= self.patience and resumed == self.yielded

    def note_served(self, lanes: int) -> None:
        """After lanes have been let through one at a time: if that failed, try it less often."""
        self.patience = _TRICKLES if lanes >= _CROWD // 2 else 2 * self.patience
        self.trickles, self.yielded = 0, False

    def is_stuck(self, fruitless_turns: int) -> bool:
        """Whether lanes that yield seem to wait for others of their own sub-group."""
        most = _FIRST_FRUITLESS if not self.was_stuck else 0 if self.repeats else _MOST_FRUITLESS
        self.was_stuck |= fruitless_turns > most
        return fruitless_turns > most

    def should_yield(self, cohort: Cohort) -> bool:
        lanes, state = cohort.lanes, [cohort.value(slot) for slot in self.slots]
        changes = lanes.launch.changes
        stayed = lanes.index.tobytes() if lanes.count < 64 else (lanes.count, lanes.index.item(0))
        if stayed != self.lanes:
            self.laps = self.quiet = 0
        else:
            self.laps += 1
            self.quiet = self.quiet + 1 if changes == self.changes else 0
        self.repeats = self.quiet > 0 and all(map(same, state, self.state))
        self.lanes, self.changes, self.state = stayed, changes, state
        if self.repeats or self.quiet >= _QUIET_LAPS or self.laps >= _BUSY_LAPS:
            self.lanes, self.yielded = None, True
            return True
        return False
