"""A plan's blocks as functions. Each is stepped through at first, and compiled once it is hot."""

from functools import partial
from itertools import count

from spirvm.engine.interpreter.cohort import Cohort
from spirvm.engine.interpreter.plan import Plan
from spirvm.engine.interpreter.short_cuts.source import MOST_INLINED, Runner
from spirvm.engine.interpreter.stepper import stepper
from spirvm.engine.probe import Probe
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import Value

_COLD_RUNS = 24  # compiling a block costs about as much as it saves in so many runs


class Blocks:
    """`runners[position]` gives the next position, or else calls on the scheduler.

    It gives `count + position` if the block ran but its lanes part or end there, and
    `2 * count + position` if the scheduler must look first, and then call `run`.
    A probe turns off every short cut, so that it sees each lane run each instruction once.
    """

    def __init__(self, plan: Plan, tracks_undefined: bool, probe: Probe | None) -> None:
        self.plan, self.count = plan, len(plan.blocks)
        self._tracks_undefined, self._probe = tracks_undefined, probe
        self._bodies: dict[int, Runner] = {}
        self._loops: dict[int, tuple[Runner, list[int]]] = {}
        self.runners: list[Runner] = [partial(self._first_run, at) for at in range(self.count)]
        self.reads = [
            [plan.slots[node] for node in (*reads, *(block.phis if probe else ()))]
            for reads, block in zip(plan.reads, plan.blocks, strict=True)
        ]
        self.passes = [None if probe else plan.passes(at) for at in range(self.count)]
        # Lanes that go to one of these are simply done.
        self.endings = {
            at
            for at, block in enumerate(plan.blocks)
            if not block.nodes and block.exit.op == "OpReturn" and not probe
        }

    def body(self, position: int) -> Runner:
        if position not in self._bodies:
            self._bodies[position] = self._cold(position)
        return self._bodies[position]

    def run(self, cohort: Cohort, position: int) -> int:
        """Run one block for a cohort, with no test of whether the scheduler must look first."""
        cohort.fetch(self.reads[position])
        return self.body(position)(cohort.lanes, cohort.slots)

    def solo(self, header: int) -> tuple[Runner, list[int]]:
        """A loop's function for one lane, and the slots that it reads."""
        if header not in self._loops:
            from spirvm.engine.interpreter.short_cuts.solo import build_loop, wanted_slots

            loop = self.plan.loop_of[header]
            assert loop
            runner = build_loop(self.plan, loop, self._tracks_undefined)
            self._loops[header] = runner, wanted_slots(self.plan, loop)
        return self._loops[header]

    def _cold(self, position: int) -> Runner:
        step, runs = stepper(self.plan, position, self._tracks_undefined, self._probe), count()
        if self._probe or len(self.plan.blocks[position].nodes) > MOST_INLINED:
            return step

        def run(lanes: Lanes, slots: dict[int, Value]) -> int:
            if next(runs) == _COLD_RUNS:
                from spirvm.engine.interpreter.short_cuts.builder import build

                self._bodies[position] = build(self.plan, position, self._tracks_undefined)
                self.runners[position] = self._asking(position)
            return step(lanes, slots)

        return run

    def _first_run(self, position: int, lanes: Lanes, slots: dict[int, Value]) -> int:
        self.runners[position] = self._asking(position)
        return self.runners[position](lanes, slots)

    def _asking(self, position: int) -> Runner:
        """A block's body, behind a test of whether the scheduler must look first."""
        plan, body, ask = self.plan, self.body(position), 2 * self.count + position
        loop = plan.loop_of[position]
        if (scope := plan.holds.get(position)) is not None:

            def hold(lanes: Lanes, slots: dict[int, Value]) -> int:
                ready = lanes.complete(scope) is True and lanes.batch.rank is None
                return body(lanes, slots) if ready else ask

            return hold
        if position in plan.polling_headers:
            return lambda lanes, slots: body(lanes, slots) if lanes.everyone is None else ask
        if loop and loop.start == position and not self._probe:
            from spirvm.engine.interpreter.short_cuts.solo import most_lanes

            most = most_lanes(plan, loop)
            return lambda lanes, slots: body(lanes, slots) if lanes.count > most else ask
        return body
