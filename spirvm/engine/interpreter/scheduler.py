"""Runs one batch: takes the earliest cohort, runs it as far as it can go, and queues its lanes.

Most blocks simply run. A barrier and a loop's header have a gate, which sees the cohort first.
"""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import repeat

from spirvm.engine.interpreter.barriers import Barriers
from spirvm.engine.interpreter.blocks import Blocks
from spirvm.engine.interpreter.cohort import Cohort
from spirvm.engine.interpreter.exits import Exit
from spirvm.engine.interpreter.merging import meet
from spirvm.engine.interpreter.queues import RunQueues
from spirvm.engine.interpreter.short_cuts.speculation import speculate

# Gives None to let the cohort run the block. Otherwise it has dealt with the cohort itself.
Gate = Callable[[Cohort, int], Exit | None]


class Scheduler:
    def __init__(self, blocks: Blocks) -> None:
        self.blocks, self.plan, self.tuning = blocks, blocks.plan, blocks.tuning
        self.queues = queues = RunQueues(blocks)
        self.barriers = Barriers(blocks, queues)
        self.abandoned: dict[int, int] = {}  # how often speculation failed at each position
        self.gates: list[Gate | None] = [None] * len(blocks.runners)
        if headers := blocks.single_lane_loops:
            from spirvm.engine.interpreter.short_cuts.single_lane import SingleLanes

            self._put_gate(headers, SingleLanes(blocks, queues).gate)
        if polling := self.plan.program.polling_headers:
            from spirvm.engine.interpreter.short_cuts.contention import Contention
            from spirvm.engine.interpreter.spinning import Spinning

            spinning = Spinning(self.plan, queues)
            contends = self.tuning.short_cuts.contention
            self._put_gate(polling, (Contention(blocks, spinning) if contends else spinning).gate)
        self._put_gate(self.plan.program.barriers, self.barriers.gate)
        for loop in self.plan.program.barrier_loops:
            self.gates[loop.start] = partial(self._count, self.gates[loop.start])

    def _count(self, gate: Gate | None, cohort: Cohort, header: int) -> Exit | None:
        exit = gate(cohort, header) if gate else None
        if exit is None:
            self.barriers.iterations.start(cohort.lanes, header)
        return exit

    def _put_gate(self, positions: Iterable[int], gate: Gate) -> None:
        for position in positions:
            self.gates[position] = gate

    def run(self, cohort: Cohort) -> None:
        queues = self.queues
        queues.deal(cohort, 0)
        while True:
            if queues.current:
                position = min(queues.current)
                self.advance(meet(queues.current.pop(position), self.plan, position), position)
            elif queues.later:
                queues.current = queues.later.popleft()
            elif self.barriers.waiting:
                self.barriers.release_diverged()
            else:
                return

    def advance(self, cohort: Cohort, position: int) -> None:
        """Run a cohort until it splits, ends, must wait, or catches up with the next."""
        limit = min(self.queues.current, default=len(self.blocks.runners))
        exit: Exit = position
        if cohort.active is not None and self.tuning.short_cuts.speculation:
            exit = speculate(self.blocks, cohort, position, limit, self.abandoned)
        if type(exit) is int and exit < limit:
            cohort = cohort.packed(self.plan, exit)
            exit = self.run_blocks(cohort, exit, limit)
        self.queues.follow(cohort, exit)

    def run_blocks(self, cohort: Cohort, position: int, limit: int) -> Exit:
        """The hot loop, with `Blocks.run` written out."""
        gates, runners, reads = self.gates, self.blocks.runners, self.blocks.reads
        lanes, slots, parked, tuning = cohort.lanes, cohort.slots, cohort.parked, self.tuning
        quantum, quanta = tuning.quantum // (lanes.count + tuning.block_overhead) + 1, 0
        while quanta != tuning.patience or not self.queues.any_ready():
            lanes.launch.tick()
            for _ in repeat(None, quantum):
                gate = gates[position]
                if gate is None or (exit := gate(cohort, position)) is None:
                    if parked and not slots.keys() >= reads[position]:
                        cohort.fetch(reads[position])
                    exit = runners[position](lanes, slots)
                if type(exit) is not int or exit >= limit:
                    return exit
                position = exit
            quanta += 1
        return self.queues.give_way(cohort, position)
