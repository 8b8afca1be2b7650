"""The shadow's check of one lane's access, on Python numbers instead of arrays.

It leaves the shadow just as `Conflicts` would, and hands it whatever is not plainly harmless.
"""

from spirvm.checks.races.core.copies import PendingCopies
from spirvm.checks.races.core.footprint import COPIES, DEVICE, PLAIN, SCOPE, WRITES
from spirvm.checks.races.core.order import Order
from spirvm.checks.races.core.shadow import Shadow
from spirvm.lanes.events import Access

_PLAIN_WRITE = WRITES | PLAIN


class ScalarCheck:
    def __init__(self, order: Order, shadow: Shadow, copies: PendingCopies, memory: int) -> None:
        self.order, self.shadow, self.copies, self.memory = order, shadow, copies, memory
        self.book = shadow.stamps
        self.lanes: object = None  # of the latest access
        self.item = self.own = 0  # their work-item, and its stamp at time 0
        self.handed: object = None  # the latest pair of accesses that a lock was seen to order

    def passes(self, access: Access, flags: int) -> bool:
        """Record an access if it follows all that it conflicts with. If not, change nothing."""
        shadow, book, region, time = self.shadow, self.book, access.region, self.order.time
        writers, readers, mask = shadow.writers, shadow.readers, book.time_mask
        if region.lanes.count > 1 or region.spread or flags & COPIES or self.copies.pending:
            return False
        cells = shadow.run_of(region.start, access.size)
        mine = writers if flags & WRITES else readers
        if not cells or time > mask or len(mine) < (1 if flags == _PLAIN_WRITE else 2):
            return False
        if region.lanes is not self.lanes:
            self.lanes, self.item = region.lanes, region.lanes.items.item(0)
            self.own = self.item << book.shift
        own, flip = self.own, book.item_mask
        for pair in (writers,) if flags == PLAIN else (writers, readers):
            flipped = 0
            for plane in pair:
                for cell in cells:
                    old = plane.item(cell)
                    if old and old ^ flipped ^ own > mask and self._races(old ^ flipped, flags):
                        return False
                flipped = flip
        updates = mine is writers and flags != _PLAIN_WRITE
        if updates and any(book.flags(writers[0].item(at)) & SCOPE == PLAIN for at in cells):
            return False  # that write has to be moved
        book.note(time, access.node, flags)
        stamp = own | time
        for cell in cells:
            new = stamp
            if flags == _PLAIN_WRITE:
                for plane in writers:
                    plane[cell], new = new, stamp ^ flip
                for plane in readers:
                    plane[cell] = 0
            else:
                for plane in mine:
                    old = plane.item(cell)
                    if old < new or self._is_settled(old ^ new ^ stamp):
                        plane[cell] = new
                    new = stamp ^ flip
        return True

    def _is_settled(self, stamp: int) -> bool:
        clocks, book = self.order.clocks[self.memory], self.book
        return clocks.separate_one(stamp >> book.shift, stamp & book.time_mask, self.item)

    def _races(self, stamp: int, flags: int) -> bool:
        """Whether another work-item's access may race with this one."""
        if self._is_settled(stamp):
            return False
        book, releases = self.book, self.order.releases
        other = book.flags(stamp)
        if not (other | flags) & WRITES or other & SCOPE == flags & SCOPE == DEVICE:
            return False
        pair = stamp >> book.shift, stamp & book.time_mask, self.item
        if releases and pair != self.handed and releases.handed_over(*pair, self.memory):
            self.handed = pair
        return pair != self.handed
