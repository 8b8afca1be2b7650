"""Where each group keeps to its own range of a memory, its barriers order all that it did there."""

import numpy as np

from spirvm.checks.races.core.footprint import lowest_bit
from spirvm.lanes.linear import Array, highest, lowest
from spirvm.memory.region import Region

_FAR = 1 << 62


def _bounds(region: Region, scope: int) -> tuple[Array, Array | int, Array | int]:
    """The groups that have lanes here, and each one's least and greatest place."""
    lanes, spread, key = region.lanes, region.spread, ("bounds", scope)
    if key not in lanes.memo:
        numbers = lanes.groups(scope)[0]
        firsts = np.diff(numbers, prepend=-1).nonzero()[0]
        lanes.memo[key] = numbers.take(firsts), firsts
    groups, firsts = lanes.memo[key]
    if spread is None:
        return groups, 0, 0
    if spread.memo.get(key, (None,))[0] != lanes.serial:
        unit = lowest_bit(spread.grain | 4)
        ends = (end.reduceat(spread.elements(unit), firsts) for end in (np.minimum, np.maximum))
        spread.memo[key] = lanes.serial, *(places * unit for places in ends)
    _, lows, highs = spread.memo[key]
    return groups, lows, highs


class GroupRanges:
    """For each work-group or sub-group of a batch, the range that it used before its last barrier.

    The ranges do not meet, and they ascend as the groups do.
    """

    def __init__(self, scope: int, groups: int) -> None:
        self.scope = scope
        self.classes = 0  # of the accesses in them
        self.starts, self.ends = np.full(groups, _FAR), np.full(groups, -_FAR)
        # Each group's room: from the end of all earlier ranges to the start of all later ones.
        self.floors, self.ceilings = self.ends.copy(), self.starts.copy()
        self.span = _FAR, -_FAR

    def absorb(self, region: Region, start: int, end: int, classes: int) -> bool:
        """Widen the ranges by a window from each lane's place, unless they would then meet."""
        groups, lows, highs = _bounds(region, self.scope)
        starts, ends = self.starts.copy(), self.ends.copy()
        starts[groups] = np.minimum(starts.take(groups), lows + start)
        ends[groups] = np.maximum(ends.take(groups), highs + end)
        floors = np.maximum.accumulate(ends)[:-1]
        if np.count_nonzero(floors > starts[1:]):
            return False
        self.starts, self.ends, self.span = starts, ends, (lowest(starts), highest(ends))
        self.floors[1:], self.ceilings[:-1] = floors, np.minimum.accumulate(starts[:0:-1])[::-1]
        self.classes |= classes
        return True

    def are_avoided_by(self, region: Region, size: int) -> bool:
        """Whether an access keeps out of other groups' ranges."""
        groups, lows, highs = _bounds(region, self.scope)
        starts, ends = lows + region.start, highs + (region.start + size)
        astray = (starts < self.floors.take(groups)) | (ends > self.ceilings.take(groups))
        return not np.count_nonzero(astray & (starts < self.span[1]) & (ends > self.span[0]))
