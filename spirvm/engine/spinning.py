"""Tells lanes that wait in a loop for others from lanes that are working."""

from spirvm.engine.cohort import Cohort
from spirvm.lanes.packing import same
from spirvm.lanes.values import Value

_QUIET_LAPS = 256  # in which no lane leaves and no atomic changes memory
_BUSY_LAPS = 4096  # in which no lane leaves


class Spin:
    """Watches the header of one loop that polls memory."""

    def __init__(self) -> None:
        self.lanes: object = None
        self.changes = self.quiet = self.laps = 0
        self.state: list[Value] = []
        self.repeats = False  # whether the last lap changed nothing at all

    def should_yield(self, cohort: Cohort, phis: list[int]) -> bool:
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
            self.lanes = None
            return True
        return False
