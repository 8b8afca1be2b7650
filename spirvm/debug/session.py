"""One launch under the debugger: where it stands, and every way to move it.

Going back runs the launch again from its start, which gives the same events in the same order.
"""

import time
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

from spirvm.debug.breakpoints import Breakpoints
from spirvm.debug.errors import Refused
from spirvm.debug.goals import (
    Continue,
    Last,
    LastTouch,
    Path,
    Start,
    Until,
    Visit,
    Visits,
    has_left,
    is_within,
)
from spirvm.debug.machine import Machine
from spirvm.debug.scope import Scope
from spirvm.debug.source_program import Point, SourceProgram
from spirvm.debug.sources import Sources
from spirvm.debug.state import Progress, State
from spirvm.debug.stops import Goal, Item, Reason, Stop, Touch, Watch
from spirvm.diagnostics import Finding
from spirvm.engine.probe import Planned
from spirvm.host.launch import LaunchSpec
from spirvm.host.program import Program
from spirvm.ir.types import Space
from spirvm.lanes.grid import Grid
from spirvm.verify.inspect.trace import item_number

_MOST_VALUES = 1 << 27  # the instructions times the lanes whose last values a batch keeps


class Interrupted(Exception):
    """A replay was cut short, and the session now stands where that was."""


class Stride(NamedTuple):
    """How far a step goes."""

    over_calls: bool = False
    by_instruction: bool = False


class Session:
    def __init__(self, launch: LaunchSpec, program: Program) -> None:
        """`program` has been built and not used."""
        executable = program._executable
        if refusal := executable.refusal(launch.kernel):
            raise refusal
        self._programs: dict[int, SourceProgram] = {}
        self.program = self._source_of(executable.plan(launch.kernel))
        self.sources, self.breakpoints = Sources(self.program.module), Breakpoints()
        options, module = launch.options, executable.module
        lanes = _MOST_VALUES // sum(1 + p.node.type.leaves for p in self.program.all_points())
        tuning = options.tuning._replace(batch_lanes=min(lanes, options.tuning.batch_lanes))
        self._timeout = options.timeout
        options = options._replace(timeout=None, fail_fast=False, tuning=tuning)
        self._launch, self._built = launch._replace(options=options), program
        self._keeps_state = any(each.space is Space.GLOBAL for each in module.variables)
        self.machine = Machine(self._launch, program, self._source_of)
        self._visits: tuple[Item | None, int, list[Visit]] = (None, 0, [])  # up to a time
        self._grids: dict[int, Grid] = {}
        self.at_findings = True
        self.idle: Callable[[], None] = lambda: None  # called often while the launch runs
        self.printed = bytearray()  # what printf wrote, for a front end to take
        self.findings: dict[int, Stop] = {}  # those met so far, by time
        self.unmet: list[Finding] = []  # those of the launch's end that nothing stopped at
        self.stop, self.item, self.frame = Stop(0, Reason.START), Item(0, 0), 0
        self.stop = self._start = self._advance(Start(self.machine))
        if self.machine.error:
            raise self.machine.error
        if self.machine.outcome:
            raise Refused("the launch runs no instruction")

    def _source_of(self, plan: Planned) -> SourceProgram:
        function = plan.program.kernel.function
        if function not in self._programs:
            self._programs[function] = SourceProgram(plan)
        return self._programs[function]

    def close(self) -> None:
        self.machine.discard()

    # Where it stands.

    @property
    def state(self) -> State:
        assert self.machine.state
        return self.machine.state

    def grid(self, item: Item) -> Grid:
        return self._grids[item.launch]

    def name(self, item: Item) -> str:
        return "work-item ({},{},{})".format(*self.grid(item).work_item(item.number).global_id)

    def item_at(self, global_id: Sequence[int]) -> Item:
        return Item(self.state.serial, item_number(self.state.launch.grid, global_id))

    def point(self, item: Item | None = None) -> Point:
        item = item or self.item
        if not (place := self.state.place(item)):
            finished = self.state.progress(item) is Progress.FINISHED
            advice = "`reverse-step` goes back to it" if finished else "`step` runs up to it"
            raise Refused(f"{self.name(item)} {self.state.progress(item)}; {advice}")
        return place.point

    def scope(self, item: Item | None = None, frame: int | None = None) -> Scope:
        point, lane = self.point(item), self.state.lane(item or self.item)
        frame = self.frame if frame is None else frame
        if lane is None or not 0 <= frame < len(point.stack):
            raise Refused(f"there is no frame {frame}")
        return Scope(self.state, lane, point, frame)

    def choose(self, item: Item) -> None:
        place = self.state.place(item)
        self.item, self.frame = item, place.point.own_frame if place else 0

    def work_group(self, item: Item, sub_group: bool = False) -> list[Item]:
        """The work-items of its work-group or of its sub-group."""
        state, lane = self.state, self.scope(item, 0).view.lane
        assert state.batch
        numbers = state.batch.shape.sub_group if sub_group else state.batch.shape.group.values
        return [*map(state.item, (numbers == numbers[lane]).nonzero()[0].tolist())]

    # Moving.

    def interrupt(self) -> None:
        """Safe in a signal handler, and from `idle`."""
        self.machine.is_interrupted = True

    def _advance(self, goal: Goal, until: int = -1, watches: Sequence[Watch] = ()) -> Stop:
        machine, timeout = self.machine, self._timeout
        deadline = time.monotonic() + (timeout if timeout and until < 0 else float("inf"))

        def idle() -> None:
            if time.monotonic() > deadline:
                self.interrupt()
            self.idle()

        stop = machine.advance(goal, [*self.breakpoints.watchpoints, *watches], idle, until)
        if machine.state:
            self._grids[machine.state.serial] = machine.state.launch.grid
        if until < 0:
            self.printed += machine.printed
        machine.printed.clear()
        if stop.reason is Reason.INTERRUPTED and until >= 0:
            self._arrive(stop)
            raise Interrupted
        return stop

    def _rewind(self) -> Machine:
        self.machine.discard()
        if self._keeps_state:
            self._built = self._launch.build()
        self.machine = Machine(self._launch, self._built, self._source_of)
        return self.machine

    def _arrive(self, stop: Stop) -> Stop:
        machine, state = self.machine, self.state
        item = stop.item or self.item
        if not stop.item and stop.reason is not Reason.START:
            running = machine.lanes.index if machine.lanes else None
            if running is not None and state.lane(item) not in running:
                item = state.item(running.item(0))
            elif state.lane(item) is None and state.batch:
                item = state.item(0)
        self.stop, self.item, self.frame = stop._replace(item=item), item, stop.frame
        if (stop.finding or stop.touch) and (place := state.place(item)):
            self.frame = place.point.own_frame
        if stop.reason is Reason.FINDING:
            self.findings[stop.time] = stop
        if stop.reason is Reason.END and machine.outcome:
            met = {each.finding.cause for each in self.findings.values() if each.finding}
            self.unmet = [each for each in machine.outcome.findings if each.cause not in met]
        if (hit := self.breakpoints.by_number.get(stop.number)) and hit.is_temporary:
            self.breakpoints.remove(stop.number)
        return self.stop

    def _go_to(self, moment: int) -> None:
        if moment < self.machine.time:
            self._rewind()
        self._advance(Goal(), moment)

    def travel(self, stop: Stop) -> Stop:
        """To a stop of the past, or to one that has been seen before."""
        self._go_to(stop.time)
        return self._arrive(stop)

    def restart(self) -> Stop:
        """To just before the first instruction."""
        return self.travel(
            Stop(self._start.time, Reason.START, self.item if not self.item.launch else Item(0, 0))
        )

    def _continue(self) -> Continue:
        return Continue(self.machine, self.breakpoints, self.item, self.at_findings)

    def _forward(self, goal: Goal) -> Stop:
        machine = self.machine
        if machine.outcome:
            raise Refused(
                "the launch has ended; `run` starts it again, and `reverse-step` goes back"
            )
        # The launch waits at its first instruction, of which no goal has heard yet.
        if self.stop.reason is Reason.START and machine.point and machine.lanes:
            if stop := goal.before(machine.point, machine.lanes):
                return self._arrive(stop)
        return self._arrive(self._advance(goal))

    def resume(self) -> Stop:
        return self._forward(self._continue())

    def until(self, test: Callable[[Point], bool]) -> Stop:
        """Runs until the chosen work-item reaches such a point."""
        if self.state.progress(self.item) is Progress.FINISHED and not self.machine.outcome:
            raise Refused(f"{self.name(self.item)} has finished; choose another with `item`")
        return self._forward(Until(self._continue(), test))

    def frames(self) -> Path:
        """The path as far as the selected frame; empty for a work-item that is nowhere."""
        place = None if self.stop.reason is Reason.START else self.state.place(self.item)
        if not place or place.progress is Progress.FINISHED:
            return ()
        return place.point.path[: len(place.point.path) - self.frame]

    def _by_instruction(self, stride: Stride) -> bool:
        return stride.by_instruction or not self.state.program.has_lines

    def _view_of_paths(self, stride: Stride) -> Callable[[Point], Path]:
        """A step by lines sees no frame of a library, unless it starts in one."""
        if self.frames():
            is_inside = self.point().stack[self.frame].site.is_in_library
        else:
            is_inside = not any(point.own_path for point in self.state.program.all_points())
        return attrgetter("path" if is_inside or self._by_instruction(stride) else "own_path")

    def step(self, stride: Stride) -> Stop:
        if not stride.over_calls and self.frames():
            self.frame = min(self.frame, self.point().own_frame)
        start, path_of = self.frames(), self._view_of_paths(stride)

        def seen(point: Point) -> Path:
            # A call that the compiler inlined may be all that there is of the next line.
            path = path_of(point)
            return path[: len(start)] if stride.over_calls and is_within(path, start) else path

        def is_next(point: Point) -> bool:
            if self._by_instruction(stride):
                return not (stride.over_calls and is_within(point.path, start))
            return point.is_statement and seen(point) not in ((), start)

        if (stop := self.until(is_next)).reason is Reason.STEP:
            self.frame = len(self.point().path) - len(seen(self.point()))
        return stop

    def finish(self) -> Stop:
        start = self.frames()
        if len(start) < 2:
            raise Refused("`finish` needs a frame that has a caller")
        return self.until(lambda point: point.is_statement and has_left(point.path, start))

    # Going back.

    def reverse_continue(self) -> Stop:
        now = self.machine.time
        self._rewind()
        goal = self._continue()
        goal.counts = False
        self._advance(last := Last(goal), now)
        return self.travel(last.stop) if last.stop else self.restart()

    def _past(self) -> list[Visit]:
        """The chosen work-item's instructions before now."""
        (item, until, visits), now = self._visits, self.machine.time
        if item != self.item or until < now:
            goal = Visits(self._rewind(), self.item)
            self._advance(goal, now)
            self._visits = (item, until, visits) = self.item, now, goal.visits
        return [visit for visit in visits if visit.time < now]

    def _back_to(self, visit: Visit | None, frame: int = 0) -> Stop:
        if not visit:
            return self.restart()
        return self.travel(Stop(visit.time, Reason.STEP, self.item, frame=frame))

    def reverse_step(self, stride: Stride) -> Stop:
        """To the start of this line if that is past, and otherwise of the one before."""
        start = self.frames() if stride.over_calls else ()
        path_of = self._view_of_paths(stride)
        if self._by_instruction(stride):
            own = (each for each in reversed(self._past()) if not is_within(each.point.path, start))
            return self._back_to(next(own, None))
        visits = [each for each in self._past() if each.point.is_statement and path_of(each.point)]
        if not visits:
            return self.restart()
        line = path_of(visits[-1].point)[: len(start) or None]
        depth = len(line) if start else None
        while len(visits) > 1 and path_of(visits[-2].point)[:depth] == line:
            visits.pop()
        return self._back_to(visits[-1], len(visits[-1].point.path) - len(line))

    def reverse_finish(self) -> Stop:
        """To the call of the selected frame."""
        start = self.frames()
        if len(start) < 2:
            raise Refused("`reverse-finish` needs a frame that has a caller")
        outside = (each for each in reversed(self._past()) if has_left(each.point.path, start))
        return self._back_to(next(outside, None))

    def last_touch(
        self, watch: Watch, wanted: Callable[[Touch], bool], under_way: bool = False
    ) -> Touch | None:
        """The last such access so far, which may be one that a finding has caught `under_way`."""
        goal, now, machine = LastTouch(watch, wanted), self.machine.time, self._rewind()
        self._advance(goal, now, [watch])
        goal.after(machine.touches)  # it has not heard of the very moment
        if under_way:
            goal.after(machine.watcher.touches)
        return goal.touch
