"""Lets a few lanes run a long loop in turn, since NumPy costs as much for one as for a thousand."""

import numpy as np

from spirvm.engine.interpreter.blocks import Blocks
from spirvm.engine.interpreter.cohort import Cohort
from spirvm.engine.interpreter.exits import Exit, Queued
from spirvm.engine.interpreter.queues import RunQueues


class SingleLanes:
    def __init__(self, blocks: Blocks, queues: RunQueues) -> None:
        self.loops, self.queues = blocks.single_lane_loops, queues
        self.iterations: dict[int, int] = {}  # by header

    def gate(self, cohort: Cohort, header: int) -> Exit | None:
        loop, lanes, queues = self.loops[header], cohort.lanes, self.queues
        if lanes.count > loop.most_lanes:
            return None
        tuning, others = queues.tuning, queues.any_ready()
        iterations = self.iterations[header] = self.iterations.get(header, 0) + 1
        if lanes.count == 1 and not others and iterations >= tuning.long_loop:
            lanes.launch.tick()
            return loop.run(cohort).position
        if iterations % tuning.long_loop:
            return None
        if others and iterations % (tuning.long_loop * tuning.most_turns) == 0:
            return queues.give_way(cohort, header)
        made = 0
        for lane in range(lanes.count) if lanes.order is None else lanes.order.tolist():
            lanes.launch.tick()
            part = cohort.part(np.array([lane]), queues.plan.state[header])
            turn = loop.run(part)
            made += turn.iterations
            queues.add(part, turn.position)
        if made >= tuning.fruitful_turn * lanes.count:
            self.iterations[header] += tuning.long_loop - 1
        return Queued()
