from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING

from spirvm.checks.races.core.footprint import DEVICE, Footprint, flags_of
from spirvm.checks.races.core.order import GLOBAL, IMAGE, LOCAL, Order
from spirvm.checks.races.filters import Filter
from spirvm.diagnostics import Finding
from spirvm.ir.ssa import Node
from spirvm.ir.types import Space
from spirvm.lanes.events import Access, Barrier, CopiesDone, Findings, Observer
from spirvm.lanes.grid import Batch
from spirvm.lanes.launch import Launch
from spirvm.memory.allocation import Allocation
from spirvm.memory.storage import Storage

if TYPE_CHECKING:  # few kernels need these, so they are imported late
    from spirvm.checks.races.core.conflicts import Conflicts, Race
    from spirvm.checks.races.core.shadow import Stamps
    from spirvm.checks.races.reports import Reports

_ADDRESS_BITS = 38


class Watched:
    """One buffer for a launch, or one local allocation for a batch."""

    def __init__(self, allocation: Allocation, number: int) -> None:
        memory = LOCAL if allocation.space is Space.LOCAL else GLOBAL
        self.memory = IMAGE if allocation.image else memory
        self.size, self.base = len(allocation.storage.data), number << _ADDRESS_BITS
        self.conflicts: Conflicts | None = None


class Detector(Observer):
    """Finds two accesses to one byte of local, global or image memory that nothing orders.

    One of them writes, and they are not both atomics within each other's scope. Every access
    goes to the exact core.
    """

    def __init__(self, launch: Launch, filters: Filter) -> None:
        super().__init__(launch)
        self.order = Order(launch)
        self.watched: dict[Storage, Watched] = {}
        self.allocations: set[Allocation] = set()  # other observers may watch more
        self.numbers = count(1)
        self.exchange_nodes: frozenset[Node] = frozenset()
        instructions = launch.program.instructions if launch.program else frozenset()
        if "OpAtomicCompareExchange" in instructions and Filter.EXCHANGE_READS in filters:
            from spirvm.checks.races.filters.exchange_reads import ExchangeReads

            self.exchange_reads = ExchangeReads(self.order)
            self.exchange_nodes = self.exchange_reads.nodes
        grid, allocations = launch.grid, launch.memory.allocations
        self.has_copies = "OpGroupAsyncCopy" in instructions
        if grid.item_count > 1 or self.has_copies:
            buffers = [each for each in allocations if each.space is Space.GLOBAL]
            written = {each.storage for each in buffers if each.written and not each.read_only}
            for each in allocations:
                if each.space is Space.LOCAL:
                    if grid.group_size > 1 or self.has_copies:
                        self._adopt(each)
                elif each.storage in written:
                    self._adopt(each)
            self._also_on_add, launch.memory.on_add = launch.memory.on_add, self._on_add

    def _adopt(self, allocation: Allocation) -> None:
        allocation.watched = True
        self.allocations.add(allocation)

    def _on_add(self, allocation: Allocation) -> None:
        if self._also_on_add:
            self._also_on_add(allocation)
        if not allocation.read_only:
            self._adopt(allocation)

    @cached_property
    def stamps(self) -> "Stamps":
        from spirvm.checks.races.core.shadow import Stamps

        return Stamps(self.launch.grid)

    @cached_property
    def reports(self) -> "Reports":
        from spirvm.checks.races.reports import Reports

        return Reports(self.order)

    def conflicts_of(self, watched: Watched) -> "Conflicts | None":
        """None once the time no longer fits in a stamp."""
        if self.order.time > self.stamps.time_mask:
            self.order.give_up("stopped, since the launch has too many work-items and accesses")
            return None
        if watched.conflicts is None:
            from spirvm.checks.races.core.conflicts import Conflicts

            watched.conflicts = Conflicts(self.order, self.stamps, watched.memory, watched.size)
        return watched.conflicts

    def findings(self, races: "list[Race]") -> Findings:
        return [*map(self.reports.finding, races)] if races else None

    def on_batch(self, batch: Batch) -> None:
        self.order.begin(batch)
        self.watched = {key: each for key, each in self.watched.items() if each.memory != LOCAL}
        for watched in self.watched.values():
            if watched.conflicts:
                watched.conflicts.copies.pending.clear()
        if self.exchange_nodes:
            self.exchange_reads.begin(batch)

    def on_access(self, access: Access) -> Findings:
        allocation = access.region.allocation
        watched = self.watched.get(allocation.storage)
        if watched is None:
            if allocation not in self.allocations:
                return None
            watched = self.watched[allocation.storage] = Watched(allocation, next(self.numbers))
        if access.node not in self.exchange_nodes:
            return self.check(watched, access, flags_of(access))
        if access.atomic is None:
            self.exchange_reads.note(access, watched.base)
            return self.check(watched, access, DEVICE)
        found: list[Finding] = []
        for read in self.exchange_reads.made_elsewhere(access, watched.base):
            its_own = self.watched[read.region.allocation.storage]
            found += self.check(its_own, read, flags_of(read)) or ()
        return [*found, *(self.check(watched, access, flags_of(access)) or ())]

    def check(self, watched: Watched, access: Access, flags: int) -> Findings:
        order = self.order
        order.time += 1
        if access.atomic is not None:
            order.atomic(access, watched.memory, watched.base)
        if not access.size or not (conflicts := self.conflicts_of(watched)):
            return None
        footprint = Footprint.of(order.time, flags, access, order.clocks[watched.memory])
        return self.findings(conflicts.check(access, footprint))

    def on_barrier(self, barrier: Barrier) -> None:
        self.order.barrier(barrier)

    def on_copies_done(self, done: CopiesDone) -> None:
        for watched in self.watched.values():
            if watched.conflicts:
                watched.conflicts.copies.finish(done.lanes.items, done.copy)
