"""Where one work-item makes a long run of plain accesses, they are gathered and kept as a few."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from spirvm.checks.races.backlog import Backlog
from spirvm.checks.races.footprint import PLAIN, WRITES, Footprint
from spirvm.checks.races.order import Order
from spirvm.ir.ssa import Node
from spirvm.lanes.events import Access
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Base
from spirvm.memory.region import Spread

_MOST_MISSES = 128  # after which the shadow is quicker for one lane than the backlog


class Stretch:
    """One lane's accesses to one memory, while nothing else happens."""

    def __init__(self, backlog: Backlog, lanes: Lanes, stride: int) -> None:
        self.backlog, self.lanes, self.stride = backlog, lanes, stride
        self.rivals = backlog.rivals_of(lanes, stride)
        self.starts: dict[tuple[Node, str, int], list[int]] = defaultdict(list)
        self.misses = 0

    def accepts(self, access: Access) -> bool:
        """Keep an access if it stays clear of what others have touched."""
        start, size, action = access.region.start, access.size, access.action
        at = start % self.stride if self.stride else start
        if self.rivals[action].meets(at, at + size):
            self.misses += 1
            if self.misses == _MOST_MISSES:
                self.backlog.give_up()
            return False
        self.starts[access.node, action, size].append(start)
        return True

    def hand_over(self, order: Order, memory: int) -> None:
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
            manner = PLAIN if action == "read" else PLAIN | WRITES
            where, who = (0 if spread else low, spread, size), (np.zeros_like(places), item)
            yield Footprint(order.time, node, manner, *where, *who, clocks), low, high
