"""A plan's blocks as functions. Each is stepped through at first, and compiled once it is hot."""

from types import MethodType

from spirvm.diagnostics.room import expect_instructions
from spirvm.engine.interpreter.cohort import Cohort
from spirvm.engine.interpreter.exits import Exit, Runner, Slots
from spirvm.engine.interpreter.plan import Plan
from spirvm.engine.interpreter.stepper import Stepper
from spirvm.engine.interpreter.tuning import Tuning
from spirvm.engine.probe import Probe
from spirvm.lanes.lanes import Lanes


class Blocks:
    """What launches of one kernel share. `runners[at]` needs the slots `reads[at]` filled."""

    def __init__(
        self, plan: Plan, tracks_undefined: bool, tuning: Tuning, probe: Probe | None = None
    ) -> None:
        short_cuts = tuning.short_cuts.under_probe() if probe else tuning.short_cuts
        self.plan, self.tuning = plan, tuning._replace(short_cuts=short_cuts)
        self._tracks_undefined, self._probe = tracks_undefined, probe
        blocks, first_run = plan.program.blocks, self._first_run
        expect_instructions(len(blocks))
        self.runners: list[Runner] = [MethodType(first_run, at) for at in range(len(blocks))]
        self.reads = [
            frozenset([plan.slots[node] for node in (*reads, *(block.phis if probe else ()))])
            for reads, block in zip(plan.reads, blocks, strict=True)
        ]
        self.costs = [*map(plan.cost, range(len(blocks)))] if short_cuts.speculation else []
        self.single_lane_loops = {}
        if short_cuts.single_lane_loops and (loops := plan.program.loops):
            # The builders are loaded when they are needed, which a small launch spares.
            from spirvm.engine.interpreter.short_cuts.loop_builder import SingleLaneLoop

            single = (SingleLaneLoop(plan, loop, tracks_undefined, tuning) for loop in loops)
            self.single_lane_loops = {each.loop.start: each for each in single if each.most_lanes}
        self.bare_returns = {
            at
            for at, block in enumerate(blocks if short_cuts.lazy_splits and not probe else ())
            if not block.nodes and block.exit.op == "OpReturn"
        }

    def run(self, cohort: Cohort, position: int) -> Exit:
        cohort.fetch(self.reads[position])
        return self.runners[position](cohort.lanes, cohort.slots)

    def _first_run(self, position: int, lanes: Lanes, slots: Slots) -> Exit:
        expect_instructions(len(self.plan.program.blocks[position].nodes) + 2)
        self.runners[position] = self._cold(position)
        return self.runners[position](lanes, slots)

    def _cold(self, position: int) -> Runner:
        plan, tuning = self.plan, self.tuning
        stepper = Stepper(plan, position, self._tracks_undefined, tuning, self._probe)
        too_long = len(plan.program.blocks[position].nodes) > tuning.most_generated
        if too_long or not tuning.short_cuts.generated_blocks:
            return stepper.run
        return _Cold(self, stepper).run

    def generate(self, position: int) -> None:
        from spirvm.engine.interpreter.short_cuts.block_builder import build_block

        self.runners[position] = build_block(
            self.plan, position, self._tracks_undefined, self.tuning
        )


class _Cold:
    """Counts a block's runs."""

    __slots__ = ("blocks", "runs", "stepper")

    def __init__(self, blocks: Blocks, stepper: Stepper) -> None:
        self.blocks, self.stepper, self.runs = blocks, stepper, 0

    def run(self, lanes: Lanes, slots: Slots) -> Exit:
        self.runs += 1
        if self.runs > self.blocks.tuning.cold_runs:
            self.blocks.generate(self.stepper.position)
        return self.stepper.run(lanes, slots)
