"""Tells lanes that wait in a loop for others from lanes that are working."""

from spirvm.engine.cohort import Cohort
from spirvm.lanes.packing import same
from spirvm.lanes.values import Value

_QUIET_LAPS = 256  # in which no lane leaves and no atomic changes memory
_BUSY_LAPS = 4096  # in which no lane leaves
_CROWD = 128  # lanes
_TRICKLES = 16  # laps on which hardly any of a crowd leave, and atomics change memory


class Spin:
    """Watches the header of one loop that polls memory."""

    def __init__(self) -> None:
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

    def should_yield(self, cohort: Cohort, phis: tuple[int, ...]) -> bool:
        lanes, state = cohort.lanes, [cohort.value(slot) for slot in phis]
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
