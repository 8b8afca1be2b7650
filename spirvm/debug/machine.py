"""One run of the launch, on a thread of its own, which only moves while its caller waits."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from spirvm.debug.source_program import Point, SourceProgram
from spirvm.debug.state import Place, Progress, State
from spirvm.debug.stops import Goal, Item, Reason, Stop, Touch, Watch
from spirvm.debug.watching import Watcher
from spirvm.diagnostics import Cancelled, Error, Finding
from spirvm.diagnostics.events import Fault
from spirvm.diagnostics.policy import is_allowed
from spirvm.engine.outcomes import kept
from spirvm.engine.probe import Planned, Probe
from spirvm.engine.request import Outcome
from spirvm.host.launch import LaunchSpec, perform
from spirvm.host.program import Program
from spirvm.ir.ssa import Block, Node
from spirvm.lanes.events import Access, Barrier, CopiesDone, Observer
from spirvm.lanes.grid import Batch
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.launch import Launch
from spirvm.lanes.values import Value
from spirvm.ops.code import Call
from spirvm.runtime.float_mode import DefaultFloatMode
from spirvm.verify.inspect.trace import item_number

_POLL_SECONDS = 0.05


class _Listener(Observer):
    """It comes after the checkers, so a finding stops its instruction before any effect."""

    def __init__(self, launch: Launch, machine: "Machine") -> None:
        super().__init__(launch)
        self.machine = machine
        self.state = machine.state if machine.state and machine.state.launch is launch else None

    def _look(self) -> None:
        if self.state:  # or else it is an initializer
            self.machine.look_for_findings()

    def on_batch(self, batch: Batch) -> None:
        if self.state:
            self.machine.begin(batch)

    def on_access(self, access: Access) -> None:
        machine = self.machine
        if self.state and machine.point and machine.watcher.watches:
            machine.watcher.on_access(self.state, access, machine.began, machine.point)
        self._look()

    def on_fault(self, fault: Fault) -> None:
        self._look()

    def on_barrier(self, barrier: Barrier) -> None:
        self._look()

    def on_copies_done(self, done: CopiesDone) -> None:
        self._look()

    def on_end(self, _: None) -> None:
        self._look()


class Machine(Probe):
    def __init__(
        self, launch: LaunchSpec, program: Program, source_of: Callable[[Planned], SourceProgram]
    ) -> None:
        self._source_of = source_of
        self.state: State | None = None
        self.time = 0
        self.point: Point | None = None  # the last to be reached,
        self.lanes: Lanes | None = None  # by these lanes,
        self.began = 0  # at this time
        self.watcher = Watcher()
        self.touches: dict[Watch, Touch] = {}  # by the last instruction that has run
        self.printed = bytearray()  # in the order of execution; the session empties it
        self.outcome: Outcome | None = None  # once the launch has ended
        self.error: BaseException | None = None  # that ended it
        self.is_interrupted = False
        self._goal, self._until = Goal(), -1
        self._stop = Stop(0, Reason.START)
        self._findings = self._prints = self._allocations = 0  # how many are known
        self._unprobed: set[Point] = set()  # in the block that is being prepared
        self._is_discarded = False
        self._resumed, self._paused = threading.Semaphore(0), threading.Semaphore(0)
        observers = (*launch.options.observers, lambda running: _Listener(running, self))
        options = launch.options._replace(probe=self, observers=observers)
        arguments = (launch._replace(options=options), program)
        self._thread = threading.Thread(target=self._perform, args=arguments, daemon=True)
        self._thread.start()

    # The caller's side.

    def advance(
        self, goal: Goal, watches: Sequence[Watch], idle: Callable[[], None], until: int = -1
    ) -> Stop:
        """Until the goal or the time `until` is reached. `idle` is called while it waits."""
        if self.outcome or self.time == until:
            return self._stop
        self._goal, self._until, self.is_interrupted = goal, until, False
        self.watcher.watches = watches
        if self.state:
            self.watcher.mark(self.state)
        self._resumed.release()
        while not self._paused.acquire(timeout=_POLL_SECONDS):
            idle()
        if self.error and not isinstance(self.error, Error):
            raise self.error
        return self._stop

    def discard(self) -> None:
        self._is_discarded = self.is_interrupted = True
        self._resumed.release()
        self._thread.join()

    # The launch's side.

    def _perform(self, launch: LaunchSpec, program: Program) -> None:
        self._resumed.acquire()
        if self._is_discarded:
            return
        try:
            with DefaultFloatMode():
                self.outcome = perform(launch, program).outcome
        except BaseException as error:
            self.error, self.outcome = error, kept(error)
        self.time += 1
        self._stop, self.lanes = Stop(self.time, Reason.END), None
        self._paused.release()

    def _pause(self, stop: Stop) -> None:
        if not self._is_discarded:
            self._stop = stop
            self._paused.release()
            self._resumed.acquire()
        if self._is_discarded:
            raise Cancelled("the debugger has dropped this run")

    def _is_due(self) -> bool:
        """Counts an event. Gives False if that was the time to stop at."""
        self.time += 1
        if self.time != self._until:
            return True
        self._pause(Stop(self.time, Reason.STEP))
        return False

    def on_launch(self, plan: Planned, launch: Launch, arguments: Sequence[Value]) -> None:
        serial = self.state.serial + 1 if self.state else 0
        self._plan, source = plan, self._source_of(plan)
        self.state = State(source, launch, serial, arguments)
        self._blocks, self._points = source.pair(plan.program)
        self._findings = 0

    def begin(self, batch: Batch) -> None:
        assert self.state
        self.state.begin(batch)
        self._prints = self._allocations = 0

    def look_for_findings(self) -> None:
        assert self.state
        launch = self.state.launch
        while len(launch.findings) > self._findings:
            finding = [*launch.findings.values()][self._findings]
            self._findings += 1
            if not is_allowed(finding, launch.options.allow) and self._is_due():
                stop = Stop(self.time, Reason.FINDING, self._culprit(finding), finding=finding)
                if wanted := self._goal.found(stop):
                    self._pause(wanted)

    def _culprit(self, finding: Finding) -> Item | None:
        assert self.state
        for step in finding.steps:
            if step.work_item:
                with suppress(Error):
                    number = item_number(self.state.launch.grid, step.work_item.global_id)
                    return Item(self.state.serial, number)
        return None

    def _arrive(self, state: State, point: Point, lanes: Lanes) -> None:
        state.places.set(lanes, Place(point, Progress.RUNNING))
        self.point, self.lanes, self.began = point, lanes, self.time + 1
        if len(lanes.allocations) != self._allocations:  # shared memory joins as it is reached
            self._allocations = len(lanes.allocations)
            self.watcher.mark(state)
        if not self._is_due():
            return
        if stop := self._goal.before(point, lanes):
            self._pause(stop)
        elif self.is_interrupted and not point.is_hidden:
            self._pause(Stop(self.time, Reason.INTERRUPTED))

    def _leave(self, state: State) -> None:
        launch = state.launch
        if len(launch.findings) > self._findings:
            self.look_for_findings()
        if len(launch.printing) > self._prints:
            self.printed += b"".join(text for _, text in launch.printing[self._prints :])
            self._prints = len(launch.printing)
        self.touches = touches = self.watcher.take(state) if self.watcher.touches else {}
        if self._is_due() and touches and (stop := self._goal.after(touches)):
            self._pause(stop)

    def _carry_out(self, state: State, points: Sequence[Point], lanes: Lanes) -> None:
        for point in points:
            self._arrive(state, point, lanes)
            if move := point.move:
                if move.source and self.watcher.watches:
                    self.watcher.on_store(state, move.target, lanes, self.time, point)
                state.carry_out(move, lanes)
            self._leave(state)

    def _restored_before(self, state: State, block: Block, end: int) -> list[Point]:
        """Those since the last instruction that the probe is asked about."""
        found: list[Point] = []
        for point in reversed(state.program.points[block][:end]):
            if state.program.is_restored(point.node):
                found.append(point)
            elif point not in self._unprobed:
                break
        return found[::-1]

    def on_entry(self, block: Block) -> Callable[..., None] | None:
        state, ours = self.state, self._blocks[block]
        assert state
        self._unprobed = {self._points[n] for n in block.nodes if self._plan.codes[n].event_only}
        first = next(iter(state.program.points[ours]), None)

        def enter(lanes: Lanes, *values: Value) -> None:
            for phi, value in zip(ours.phis, values, strict=True):
                state.values[phi].set(lanes, value)
            if first:
                state.places.set(lanes, Place(first, Progress.RUNNING))

        return enter

    def wrap(self, node: Node, call: Call) -> Call:
        state, point = self.state, self._points[node]
        assert state
        earlier = self._restored_before(state, point.block, point.at)

        def run(lanes: Lanes, *operands: Value) -> Value:
            self._carry_out(state, earlier, lanes)
            self._arrive(state, point, lanes)
            if (result := call(lanes, *operands)) is not None:
                state.values[point.node].set(lanes, result)
            self._leave(state)
            return result

        return run

    def on_exit(self, block: Block) -> Callable[..., None]:
        state, ours = self.state, self._blocks[block]
        assert state
        points, program = state.program.points, state.program.program
        earlier = self._restored_before(state, ours, len(ours.nodes))
        branch = points[ours][len(ours.nodes) :]
        targets = [edge.target for edge in ours.edges]
        barrier = [
            points[each][0] for each in targets if program.position[each] in program.barriers
        ]

        def leave(lanes: Lanes, *_: Value) -> None:
            self._carry_out(state, earlier, lanes)
            for point in branch:
                self._arrive(state, point, lanes)
            if barrier:
                state.places.set(lanes, Place(barrier[0], Progress.WAITING))
            elif not targets:
                last = next((each for each in points[ours][::-1] if not each.is_hidden), None)
                state.places.set(lanes, Place(last or points[ours][-1], Progress.FINISHED))
                if self._is_due() and (stop := self._goal.finished(lanes)):
                    self._pause(stop)

        return leave
