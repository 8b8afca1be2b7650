"""What each way of running stops for."""

from collections.abc import Callable
from typing import NamedTuple

from spirvm.debug.breakpoints import Breakpoint, Breakpoints
from spirvm.debug.machine import Machine
from spirvm.debug.source_program import Level, Point
from spirvm.debug.state import State
from spirvm.debug.stops import Goal, Item, Reason, Stop, Touch, Watch
from spirvm.lanes.lanes import Lanes

Path = tuple[Level, ...]


class Start(Goal):
    """The first instruction that a user can see."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine

    def before(self, point: Point, lanes: Lanes) -> Stop | None:
        return None if point.is_hidden else Stop(self.machine.time, Reason.START)


class Continue(Goal):
    """Breakpoints, watchpoints and findings."""

    def __init__(
        self, machine: Machine, breakpoints: Breakpoints, item: Item | None, at_findings: bool
    ) -> None:
        self.machine, self.breakpoints, self.item = machine, breakpoints, item
        self.at_findings = at_findings
        self.is_alone = False  # whether only this work-item stops at breakpoints
        self.counts = True  # whether a hit is counted, and may be ignored

    @property
    def state(self) -> State:
        assert self.machine.state
        return self.machine.state

    def _hit(self, breakpoint: Breakpoint) -> bool:
        if self.counts:
            breakpoint.hits += 1
            if breakpoint.ignored:
                breakpoint.ignored -= 1
                return False
        return True

    def before(self, point: Point, lanes: Lanes) -> Stop | None:
        for each, frame in self.breakpoints.at(point):
            if each.is_enabled:
                found = each.stops(self.state, point, frame, lanes, self.item, self.is_alone)
                if found and self._hit(each):
                    item, note = found
                    stop = Stop(self.machine.time, Reason.BREAKPOINT, item, each.number)
                    return stop._replace(note=note, frame=frame)
        return None

    def after(self, touches: dict[Watch, Touch]) -> Stop | None:
        for watch, each in self.breakpoints.watchpoints.items():
            if not each.is_enabled or not (touch := touches.get(watch)):
                continue
            if not watch.reads and touch.before[:2] == touch.after[:2]:
                continue
            if (lane := self.state.lane(touch.item)) is None or not (lanes := self.machine.lanes):
                continue
            found = each.stops(self.state, touch.point, 0, lanes, self.state.item(lane), True)
            if found and self._hit(each):
                time, (item, note) = self.machine.time, found
                return Stop(time, Reason.WATCHPOINT, item, each.number, touch=touch, note=note)
        return None

    def found(self, stop: Stop) -> Stop | None:
        return stop if self.at_findings else None


class Until(Goal):
    """Also stops when one work-item reaches a point that passes a test, or finishes."""

    def __init__(self, others: Continue, test: Callable[[Point], bool]) -> None:
        self.others, self.test, others.is_alone = others, test, True

    def before(self, point: Point, lanes: Lanes) -> Stop | None:
        others = self.others
        if point.is_hidden or not others.state.is_among(lanes, others.item):
            return None
        stop = others.before(point, lanes)
        if not stop and self.test(point):
            return Stop(others.machine.time, Reason.STEP, others.item)
        return stop

    def after(self, touches: dict[Watch, Touch]) -> Stop | None:
        return self.others.after(touches)

    def found(self, stop: Stop) -> Stop | None:
        return self.others.found(stop)

    def finished(self, lanes: Lanes) -> Stop | None:
        others = self.others
        if others.state.is_among(lanes, others.item):
            return Stop(others.machine.time, Reason.ITEM_FINISHED, others.item)
        return None


class Last(Goal):
    """Never stops, but remembers the last time that another goal would have."""

    def __init__(self, goal: Goal) -> None:
        self.goal = goal
        self.stop: Stop | None = None

    def before(self, point: Point, lanes: Lanes) -> None:
        self.stop = self.goal.before(point, lanes) or self.stop

    def after(self, touches: dict[Watch, Touch]) -> None:
        self.stop = self.goal.after(touches) or self.stop

    def found(self, stop: Stop) -> None:
        self.stop = self.goal.found(stop) or self.stop


class Visit(NamedTuple):
    time: int
    point: Point


class Visits(Goal):
    """The instructions of one work-item."""

    def __init__(self, machine: Machine, item: Item) -> None:
        self.machine, self.item = machine, item
        self.visits: list[Visit] = []

    def before(self, point: Point, lanes: Lanes) -> None:
        state = self.machine.state
        if not point.is_hidden and state and state.is_among(lanes, self.item):
            self.visits.append(Visit(self.machine.time, point))


class LastTouch(Goal):
    def __init__(self, watch: Watch, wanted: Callable[[Touch], bool]) -> None:
        self.watch, self.wanted = watch, wanted
        self.touch: Touch | None = None

    def after(self, touches: dict[Watch, Touch]) -> None:
        if (touch := touches.get(self.watch)) and self.wanted(touch):
            self.touch = touch


def is_within(path: Path, frames: Path) -> bool:
    """Whether a path is in a call that the last of some frames has made."""
    depth = len(frames)
    return len(path) > depth > 0 and path[depth - 1].frame == frames[-1].frame


def has_left(path: Path, frames: Path) -> bool:
    """Whether the last of some frames is no longer on a path."""
    return len(path) < len(frames) or path[len(frames) - 1].frame != frames[-1].frame
