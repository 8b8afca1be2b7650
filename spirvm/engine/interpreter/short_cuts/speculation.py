"""Lets a masked cohort run blocks that have no effect, on its own lanes and the others alike.

Packing a cohort costs as much as dozens of instructions, so a short branch is cheaper run by all
and blended, and a loop is cheaper packed now and then. If a block turns out to do anything that
an observer would hear of, it is abandoned and run again, packed.
"""

from collections import Counter

from spirvm.engine.interpreter.blocks import Blocks
from spirvm.engine.interpreter.cohort import Cohort
from spirvm.lanes.launch import Abandoned

# Costs are in passes over one lane.
_PACKING = 200_000  # whatever the number of lanes
_PACKING_A_LANE, _PACKING_A_VALUE = 12, 6
_FEW_LANES = 4  # which are cheaper as plain numbers
_MOST_ABANDONED = 4  # times in a batch, before a block is no longer tried


class Speculation:
    def __init__(self, blocks: Blocks) -> None:
        self.blocks = blocks
        self.abandoned: Counter[int] = Counter()

    def run(self, cohort: Cohort, position: int) -> int | None:
        """What the block's runner gives, or None if the cohort should be packed first."""
        blocks, lanes, count = self.blocks, cohort.lanes, cohort.count
        passes = blocks.passes[position]
        if passes is None or count <= _FEW_LANES or self.abandoned[position] >= _MOST_ABANDONED:
            return None
        cohort.waste += passes * (lanes.count - count)
        values = len(blocks.plan.state(position))
        if cohort.waste > _PACKING + count * (_PACKING_A_LANE + _PACKING_A_VALUE * values):
            return None
        lanes.launch.speculating = True
        try:
            return blocks.run(cohort, position)
        except Abandoned:
            self.abandoned[position] += 1
            return None
        finally:
            lanes.launch.speculating = False
