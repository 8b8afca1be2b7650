"""Lets a masked cohort run blocks that have no effect, on its own lanes and the others alike.

Packing a cohort costs as much as dozens of instructions, so a short branch is cheaper run by all
and blended, and a loop is cheaper packed now and then. If a block turns out to do anything that
an observer would hear of, it is abandoned and run again, packed.
"""

from spirvm.engine.interpreter.blocks import Blocks
from spirvm.engine.interpreter.cohort import Cohort
from spirvm.engine.interpreter.exits import Exit
from spirvm.lanes.launch import Abandoned


def speculate(
    blocks: Blocks, cohort: Cohort, position: int, limit: int, abandoned: dict[int, int]
) -> Exit:
    """Run blocks before `limit` while that is cheaper than packing. Says where the lanes are.

    `abandoned` counts the failures at each position.
    """
    tuning, lanes, count = blocks.tuning, cohort.lanes, cohort.count
    exit: Exit = position
    while type(exit) is int and exit < limit and count > tuning.few_lanes:
        position, cost = exit, blocks.costs[exit]
        if cost is None or abandoned.get(position, 0) >= tuning.most_abandoned:
            break
        cohort.waste += cost * (lanes.count - count)
        values = tuning.packing_cost_a_value * len(blocks.plan.state[position])
        if cohort.waste > tuning.packing_cost + count * (tuning.packing_cost_a_lane + values):
            break
        lanes.launch.tick()
        lanes.launch.speculating = True
        try:
            exit = blocks.run(cohort, position)
        except Abandoned:
            abandoned[position] = abandoned.get(position, 0) + 1
            break
        finally:
            lanes.launch.speculating = False
    return exit
