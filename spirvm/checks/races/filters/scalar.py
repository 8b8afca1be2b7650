"""The core's check of one lane's access, on Python numbers instead of arrays.

It leaves the shadow just as `Conflicts` would, and hands it whatever is not plainly harmless.
"""

from spirvm.checks.races import tuning
from spirvm.checks.races.core.conflicts import Conflicts
from spirvm.checks.races.core.footprint import COPIES, PLAIN_WRITE, may_conflict
from spirvm.lanes.events import Access
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array


class ScalarCheck:
    def __init__(self, conflicts: Conflicts) -> None:
        self.order, self.memory, self.stamps = conflicts.order, conflicts.memory, conflicts.stamps
        self.shadow, self.history = conflicts.shadow, conflicts.history
        self.copies = conflicts.copies
        self.lanes: Lanes | None = None  # of the latest access
        self.item = self.own = 0  # their work-item, and its stamp at time 0

    def passes(self, access: Access, flags: int) -> bool:
        """Record an access if it follows all that it conflicts with. If not, change nothing."""
        stamps, region, time = self.stamps, access.region, self.order.time
        planes, mask = self.shadow.planes, stamps.time_mask
        if region.lanes.count > 1 or region.spread or flags & COPIES or self.copies.pending:
            return False
        cells, mine = self.shadow.run_of(region.start, access.size), planes.get(flags, ())
        if not cells or len(cells) > tuning.SCALAR_CELLS or time > mask:
            return False
        if len(mine) < (1 if flags == PLAIN_WRITE else 2):
            return False
        if region.lanes is not self.lanes:
            self.lanes, self.item = region.lanes, region.lanes.items.item(0)
            self.own = self.item << stamps.shift
        own, flip = self.own, stamps.item_mask
        for kind, pair in planes.items():
            if may_conflict(kind, flags):
                flipped = 0
                for plane in pair:
                    for cell in cells:
                        old = plane.item(cell)
                        if old and old ^ flipped ^ own > mask:
                            if not self._follows(old ^ flipped, pair, cell):
                                return False
                    flipped = flip
        stamps.note(time, access.node, flags)
        stamp = own | time
        for cell in cells:
            new = stamp
            if flags == PLAIN_WRITE:
                for pair in planes.values():
                    for plane in pair:
                        if pair is mine:
                            plane[cell], new = new, stamp ^ flip
                        else:
                            plane[cell] = 0
            else:
                for plane in mine:
                    old = plane.item(cell)
                    if old < new or self._is_separated(old ^ new ^ stamp):
                        plane[cell] = new
                    new = stamp ^ flip
        if self.history and flags != PLAIN_WRITE:
            self.history.add_one(flags, region.start, access.size, stamp)
        return True

    def _is_separated(self, stamp: int) -> bool:
        clocks, stamps = self.order.clocks[self.memory], self.stamps
        return clocks.separate_one(stamp >> stamps.shift, stamp & stamps.time_mask, self.item)

    def _follows(self, stamp: int, pair: list[Array], cell: int) -> bool:
        """Whether this access plainly comes after another work-item's, and all it stands for."""
        if self._is_separated(stamp):
            return True
        stamps, releases = self.stamps, self.order.releases
        if len(pair) > 1 and pair[0].item(cell) ^ pair[1].item(cell) != stamps.item_mask:
            return False
        both = stamp >> stamps.shift, stamp & stamps.time_mask, self.item
        return releases is not None and releases.handed_over(*both, self.memory, self.order.time)
