"""OpenCL 1.x has no atomic load, so a loop of `atomic_cmpxchg` starts from a plain read.

Such a read counts as atomic if `exchange_flow` shows that only the exchange heeds its value. Where
the two addresses are computed apart, they are compared as the kernel runs.
"""

from collections.abc import Iterator

import numpy as np

from spirvm.checks.races.core.order import Order
from spirvm.checks.races.filters.exchange_flow import tested_reads
from spirvm.ir.ssa import Node
from spirvm.lanes.events import Access
from spirvm.lanes.grid import Batch
from spirvm.lanes.linear import Array, Base
from spirvm.memory.allocation import Allocation
from spirvm.memory.region import Region, Spread


class ExchangeReads:
    def __init__(self, order: Order) -> None:
        assert order.launch.program
        self.order, self.exchanges = order, tested_reads(order.launch.program)
        self.nodes = frozenset(self.exchanges).union(*self.exchanges.values())
        self.sources: dict[tuple[Node, Allocation, int, int], int] = {}  # a read, by its number
        # For each exchange and lane, the address, source and time of a read that it is to test.
        self.untested: dict[Node, Array] = {}

    def begin(self, batch: Batch) -> None:
        exchanges = self.nodes.difference(self.exchanges)
        self.untested = {node: np.zeros((3, batch.count), np.int64) for node in exchanges}
        self.sources = {}

    def note(self, read: Access, base: int) -> None:
        region = read.region
        for exchange in self.exchanges[read.node]:
            key, lanes = (read.node, region.allocation, read.size, base), region.lanes.index
            addresses, sources, times = self.untested[exchange]
            addresses[lanes], times[lanes] = region.positions() + base, self.order.time
            sources[lanes] = self.sources.setdefault(key, len(self.sources))

    def made_elsewhere(self, exchange: Access, base: int) -> Iterator[Access]:
        """The reads that an exchange was to test, but whose address it does not have."""
        lanes, untested = exchange.region.lanes, self.untested[exchange.node]
        addresses = untested[0].take(lanes.index)
        if not np.count_nonzero(addresses):
            return
        untested[0][lanes.index] = 0
        wrong = (addresses != 0) & (addresses != exchange.region.positions() + base)
        if not np.count_nonzero(wrong):
            return
        _, sources, times = untested[:, lanes.index]
        if times[wrong].min() < max(clocks.latest for clocks in self.order.clocks.values()):
            self.order.give_up("took a read for atomic, whose exchange was at another address")
            return
        for (node, allocation, size, origin), number in self.sources.items():
            if len(at := (wrong & (sources == number)).nonzero()[0]):
                places = addresses[at] - origin
                low, high = int(places.min()), int(places.max())
                spread = Spread(*Base(places, low, high).factored()) if low < high else None
                some = lanes if len(at) == lanes.count else lanes.subset(at)
                yield Access(
                    "read", node, Region(allocation, some, 0 if spread else low, spread), size
                )
