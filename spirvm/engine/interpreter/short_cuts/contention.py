"""Serves a crowd at a lock or a compare-exchange loop one lane at a time.

In lock step one of N lanes gets through on each lap, so the crowd costs N laps of N lanes. Alone,
each lane needs a lap or two. The schedule is as legal either way, so a wrong guess costs only time.
"""

from collections.abc import Callable

import numpy as np

from spirvm.engine.interpreter.blocks import Blocks
from spirvm.engine.interpreter.cohort import Cohort

_LAPS = 2  # in which a lane that has the loop to itself should leave it
_STEPS = 256  # blocks that a lane may run alone, in the loop or in a critical section


class Turnstile:
    """`arrive(cohort, next)` takes back lanes, with what their last block returned."""

    def __init__(self, blocks: Blocks, header: int, arrive: Callable[[Cohort, int], None]) -> None:
        plan = blocks.plan
        self.blocks, self.plan, self.header, self.arrive = blocks, plan, header, arrive
        self.loop = plan.loop_of[header] or range(0)
        self.live = plan.state(header)

    @property
    def applies(self) -> bool:
        """Not if it matters which lanes go round together."""
        nodes = (node for at in self.loop for node in self.plan.blocks[at].nodes)
        return not any(code.convergent or code.holds for code in map(self.plan.code, nodes))

    def attempt(self, lane: Cohort, position: int) -> int:
        """Run a lane until it leaves the loop, or has had its chance."""
        laps = 0
        for _ in range(_STEPS):
            position = self.blocks.run(lane, position)
            laps += position == self.header
            if position not in self.loop or laps == _LAPS:
                break
        return position

    def release(self, holder: Cohort, position: int) -> int:
        """Run a lane that may hold a lock until it changes memory with an atomic."""
        launch, plan = holder.lanes.launch, self.plan
        changes = launch.changes
        for _ in range(0 if plan.convergent else _STEPS):
            if position >= self.blocks.count or position in plan.holds or launch.changes != changes:
                break
            position = self.blocks.run(holder, position)
        return position

    def serve(self, crowd: Cohort, tick: Callable[[], None]) -> int:
        """Let lanes through until one is stuck. Gives how many got through."""
        lanes = crowd.lanes
        launch, turns = lanes.launch, np.arange(lanes.count) if lanes.order is None else lanes.order
        holder, held_at, served = None, 0, 0
        while served < lanes.count:
            tick()
            lane = crowd.part(turns[served : served + 1], self.live)
            position = self.attempt(lane, self.header)
            for _ in range(_STEPS):
                if holder is None or position not in self.loop:
                    break
                changes, held_at = launch.changes, self.release(holder, held_at)
                if launch.changes == changes:
                    break
                position = self.attempt(lane, position)
            if holder:
                self.arrive(holder, held_at)
            holder, held_at, served = lane, position, served + 1
            if position in self.loop:
                break
        assert holder
        self.arrive(holder, held_at)
        if served < lanes.count:
            self.arrive(crowd.part(np.sort(turns[served:]), self.live), self.header)
        return served - (held_at in self.loop)
