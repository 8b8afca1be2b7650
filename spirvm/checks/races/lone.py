"""The shadow's check of one lane's plain access, on Python numbers instead of arrays.

It leaves the shadow just as `Conflicts` would, and hands it whatever is not plainly harmless.
"""

from spirvm.checks.races.flights import Flights
from spirvm.checks.races.footprint import PLAIN, WRITES
from spirvm.checks.races.order import Order
from spirvm.checks.races.shadow import Shadow
from spirvm.diagnostics.events import Access


class Lone:
    def __init__(self, order: Order, shadow: Shadow, flights: Flights, memory: int) -> None:
        self.flights = flights
        self.order, self.shadow, self.memory, self.book = order, shadow, memory, shadow.stamps
        self.lanes: object = None  # of the latest access
        self.item = self.own = 0  # their work-item, and its stamp at time 0

    def passes(self, access: Access, manner: int) -> bool:
        """Record an access if it follows all that it conflicts with. If not, change nothing."""
        shadow, book, region, time = self.shadow, self.book, access.region, self.order.time
        if region.lanes.count > 1 or region.spread or manner & ~WRITES != PLAIN:
            return False
        if self.flights.flights or time > book.time_mask:
            return False
        writers, readers, mask = shadow.writers, shadow.readers, book.time_mask
        cells, writes = shadow.run_of(region.start, access.size), manner & WRITES
        if not cells or not (writers if writes else len(readers) == 2):
            return False
        if region.lanes is not self.lanes:
            self.lanes, self.item = region.lanes, region.lanes.items.item(0)
            self.own = self.item << book.shift
        own, flip = self.own, book.item_mask
        for pair in (writers, readers) if writes else (writers,):
            flipped = 0
            for plane in pair:
                for cell in cells:
                    old = plane.item(cell)
                    if old and old ^ flipped ^ own > mask and not self._settled(old ^ flipped):
                        return False
                flipped = flip
        book.note(time, access.node, manner)
        stamp = own | time
        for cell in cells:
            new = stamp
            if writes:
                for plane in writers:
                    plane[cell], new = new, stamp ^ flip
                for plane in readers:
                    plane[cell] = 0
            else:
                for plane in readers:
                    old = plane.item(cell)
                    if old < new or self._settled(old ^ new ^ stamp):
                        plane[cell] = new
                    new = stamp ^ flip
        return True

    def _settled(self, stamp: int) -> bool:
        clocks, book = self.order.clocks[self.memory], self.book
        return clocks.separate_one(stamp >> book.shift, stamp & book.time_mask, self.item)
