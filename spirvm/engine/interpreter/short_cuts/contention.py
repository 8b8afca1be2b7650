"""Serves the lanes that contend for a lock or a compare-exchange one at a time.

In lock step one of N lanes gets through in each iteration, which costs N iterations of N lanes.
Alone, each needs one or two. The schedule is as legal either way, so a wrong guess costs only time.
"""

import numpy as np

from spirvm.engine.interpreter.blocks import Blocks
from spirvm.engine.interpreter.cohort import Cohort
from spirvm.engine.interpreter.exits import Exit, Queued
from spirvm.engine.interpreter.spinning import PollingLoop, Spinning


class _ExitRate:
    """How quickly lanes leave one loop that polls memory."""

    def __init__(self, loop: PollingLoop) -> None:
        self.loop, self.tuning = loop, loop.tuning
        self.lanes = self.changes = 0
        self.slow_exits = self.yields = 0  # the loop's yields when these began
        self.patience = self.tuning.slow_exits

    def is_slow(self, cohort: Cohort) -> bool:
        """Whether many lanes leave so slowly that they seem to be in each other's way."""
        count, resumed, tuning = cohort.lanes.count, self.loop.lanes is None, self.tuning
        left, self.lanes = self.lanes - count, count
        slow = resumed or 0 <= left <= 2 + count // tuning.slow_exit_share
        if count < tuning.contending_lanes or not slow:
            self.slow_exits, self.yields = 0, self.loop.yields
            return False
        changes = cohort.lanes.launch.changes
        if not resumed and left > 0 and changes != self.changes:
            self.slow_exits, self.changes = self.slow_exits + 1, changes
        # Only after a yield has a lock's holder had the time to release it.
        return self.slow_exits >= self.patience and resumed == (self.loop.yields > self.yields)

    def note_served(self, lanes: int) -> None:
        """After lanes have been let through one at a time: if that failed, try it less often."""
        worked = lanes >= self.tuning.contending_lanes // 2
        self.patience = self.tuning.slow_exits if worked else 2 * self.patience
        self.slow_exits, self.yields = 0, self.loop.yields


def _is_in(loop: range, exit: Exit) -> bool:
    return type(exit) is int and exit in loop


class Contention:
    def __init__(self, blocks: Blocks, spinning: Spinning) -> None:
        self.blocks, self.plan, self.tuning = blocks, blocks.plan, blocks.tuning
        self.spinning = spinning
        self.rates = {header: _ExitRate(loop) for header, loop in spinning.loops.items()}

    def gate(self, cohort: Cohort, header: int) -> Queued | None:
        """Stands before the gate of `Spinning`."""
        plan, rate = self.plan, self.rates[header]
        if cohort.lanes.everyone is not None and rate.is_slow(cohort):
            loop = plan.program.loop_of[header] or range(0)
            if not plan.needs_lock_step(loop):
                rate.note_served(self._serve(cohort, loop))
                return Queued()
            rate.note_served(0)
        return self.spinning.gate(cohort, header)

    def _attempt(self, lane: Cohort, at: Exit, loop: range) -> Exit:
        """Run a lane until it leaves the loop, or has had its chance."""
        iterations = 0
        for _ in range(self.tuning.critical_blocks):
            if type(at) is not int or at not in loop or iterations == self.tuning.attempts:
                break
            at = self.blocks.run(lane, at)
            iterations += at == loop.start
        return at

    def _release(self, holder: Cohort, at: Exit) -> Exit:
        """Run a lane that may hold a lock until it changes memory with an atomic."""
        launch, plan = holder.lanes.launch, self.plan
        changes = launch.changes
        for _ in range(0 if plan.program.convergent else self.tuning.critical_blocks):
            if type(at) is not int or at in plan.program.barriers or launch.changes != changes:
                break
            at = self.blocks.run(holder, at)
        return at

    def _serve(self, cohort: Cohort, loop: range) -> int:
        """Let lanes through until one is stuck. Gives how many got through."""
        lanes, queues, state = cohort.lanes, self.spinning.queues, self.plan.state[loop.start]
        launch, turns = lanes.launch, np.arange(lanes.count) if lanes.order is None else lanes.order
        holder, served = None, 0
        held_at: Exit = loop.start
        while served < lanes.count:
            launch.tick()
            lane = cohort.part(turns[served : served + 1], state)
            at = self._attempt(lane, loop.start, loop)
            for _ in range(self.tuning.critical_blocks):
                if holder is None or not _is_in(loop, at):
                    break
                changes, held_at = launch.changes, self._release(holder, held_at)
                if launch.changes == changes:
                    break
                at = self._attempt(lane, at, loop)
            if holder:
                queues.follow(holder, held_at)
            holder, held_at, served = lane, at, served + 1
            if _is_in(loop, at):
                break
        assert holder
        queues.follow(holder, held_at)
        if served < lanes.count:
            queues.add(cohort.part(np.sort(turns[served:]), state), loop.start)
        return served - _is_in(loop, held_at)
