"""Where one work-item makes a long run of plain accesses, they are gathered and kept as a few."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from spirvm.checks.races import tuning
from spirvm.checks.races.core.footprint import PLAIN, PLAIN_WRITE, Footprint
from spirvm.checks.races.core.order import Order
from spirvm.checks.races.filters.deferral import Backlog
from spirvm.ir.ssa import Node
from spirvm.lanes.events import Access
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Base
from spirvm.memory.region import Spread


class Coalescer:
    """One lane's accesses to one memory, while nothing else happens."""

    def __init__(self, backlog: Backlog, lanes: Lanes, stride: int) -> None:
        self.backlog, self.lanes, self.stride = backlog, lanes, stride
        self.rivals = backlog.conflicting_ranges(lanes, stride)
        self.starts: dict[tuple[Node, str, int], list[int]] = defaultdict(list)
        self.misses = 0

    def accepts(self, access: Access) -> bool:
        """Keep an access if it stays clear of what others have touched."""
        start, size, action = access.region.start, access.size, access.action
        at = start % self.stride if self.stride else start
        if self.rivals[action].meets(at, at + size):
            self.misses += 1
            if self.misses == tuning.COALESCING_MISSES:
                self.backlog.stop()
            return False
        self.starts[access.node, action, size].append(start)
        return True

    def defer(self, order: Order, memory: int) -> None:
        for footprint, low, high in self._footprints(order, memory):
            shift = low - low % self.stride if self.stride else 0
            self.backlog.keep(footprint, low - shift, high + footprint.size - shift)
        self.starts.clear()

    def _footprints(self, order: Order, memory: int) -> Iterator[tuple[Footprint, int, int]]:
        item, clocks = self.lanes.items.item(0), order.clocks[memory]
        for (node, action, size), starts in self.starts.items():
            order.time += 1
            places = np.unique(starts)
            low, high = places.item(0), places.item(-1)
            spread = Spread(*Base(places, low, high).factored()) if low < high else None
            flags = PLAIN if action == "read" else PLAIN_WRITE
            where, who = (0 if spread else low, spread, size), (np.zeros_like(places), item)
            yield Footprint(order.time, node, flags, *where, *who, clocks), low, high
