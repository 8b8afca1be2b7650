from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING

from spirvm.checks.races import tuning
from spirvm.checks.races.core.footprint import DEVICE, Footprint, flags_of
from spirvm.checks.races.core.order import GLOBAL, IMAGE, LOCAL, Order
from spirvm.checks.races.filters.deferral import Backlog
from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Scope
from spirvm.ir.types import Space
from spirvm.lanes.events import Access, Barrier, CopiesDone, Findings, Observer
from spirvm.lanes.grid import Batch
from spirvm.lanes.launch import Launch
from spirvm.memory.allocation import Allocation
from spirvm.memory.storage import Storage

if TYPE_CHECKING:  # few kernels need these, so they are imported late
    from spirvm.checks.races.core.conflicts import Conflicts
    from spirvm.checks.races.core.shadow import Stamps
    from spirvm.checks.races.filters.coalescing import Coalescer
    from spirvm.checks.races.reports import Reports

_ADDRESS_BITS = 38


class _Watch:
    """One buffer for a launch, or one local allocation for a batch."""

    def __init__(self, memory: int, size: int, number: int) -> None:
        self.memory, self.size, self.base = memory, size, number << _ADDRESS_BITS
        self.backlog = Backlog()
        self.conflicts: Conflicts | None = None


class Races(Observer):
    """Finds two accesses to one byte of local or global memory that nothing orders.

    One of them writes, and they are not both atomics within each other's scope. It can miss:

    - races on paths, or in orders of atomics, that this run did not take;
    - further pairs of instructions on a byte that has already shown a race;
    - an access that is not among the two reads and two writes kept of a byte. That matters only
      if releases order those, or if they mix plain accesses, copies and atomics or their scopes;
    - read-modify-writes of work-group scope in different work-groups: OpenCL 1.x atomics are so;
    - a plain read of a word just before a loop of `atomic_cmpxchg` on it, which counts as atomic;
    - a race with an access from before the last million lanes of atomics and fences, or behind a
      web of releases too large to search;
    - a fence paired through an atomic in the other memory, a release sequence that a plain store
      broke or its own work-item resumed, and a copy that any work-item's release followed;
    - races on pipes and private memory, with the host, and between launches.
    """

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        self.order = Order(launch)
        self.watches: dict[Storage, _Watch] = {}
        self.allocations: set[Allocation] = set()  # other observers may watch more
        self.numbers = count(1)
        self.alone: object = None  # the lanes of the latest accesses, if they are one work-item
        self.run = 0  # how many it has made
        self.repeats = launch.repeats  # those of them that the shadow has found harmless
        self.coalescers: dict[_Watch, Coalescer] = {}
        self.exchange_reads: frozenset[object] = frozenset()
        if "OpAtomicCompareExchange" in launch.instructions:
            from spirvm.checks.races.filters.exchange_reads import exchange_reads

            self.exchange_reads = exchange_reads(launch.body)
        grid, allocations = launch.grid, launch.memory.allocations
        copies = "OpGroupAsyncCopy" in launch.instructions
        if grid.item_count > 1 or copies:
            buffers = [each for each in allocations if each.space is Space.GLOBAL]
            written = {each.storage for each in buffers if each.written and not each.read_only}
            for each in allocations:
                if each.space is Space.LOCAL:
                    if grid.group_size > 1 or copies:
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

        return Reports(self.launch)

    def _settled(self, watch: _Watch) -> "Conflicts":
        """The shadow, brought up to date."""
        if watch.conflicts is None:
            from spirvm.checks.races.core.conflicts import Conflicts

            strict = Kind.SAME_VALUE_RACE in self.launch.checks
            watch.conflicts = Conflicts(self.order, self.stamps, watch.memory, watch.size, strict)
        watch.conflicts.record(watch.backlog.drain())
        return watch.conflicts

    def on_batch(self, batch: Batch) -> None:
        self._end_run()
        if len(self.launch.listeners["on_access"]) > 1:  # the others want every access
            self.repeats = set()
        self.order.begin(batch)
        self.watches = {key: each for key, each in self.watches.items() if each.memory != LOCAL}
        for watch in self.watches.values():
            watch.backlog.end_batch()
            if watch.conflicts:
                watch.conflicts.copies.pending.clear()

    def on_access(self, access: Access) -> Findings:
        allocation, order = access.region.allocation, self.order
        watch = self.watches.get(allocation.storage)
        if watch is None:
            if allocation not in self.allocations:
                return None
            memory = LOCAL if allocation.space is Space.LOCAL else GLOBAL
            memory = IMAGE if allocation.image else memory
            watch = _Watch(memory, len(allocation.storage.data), next(self.numbers))
            self.watches[allocation.storage] = watch
        lanes = access.region.lanes
        if lanes is not self.alone or access.atomic is not None or access.copy is not None:
            if self.coalescers or self.repeats:
                self._end_run()
            self.alone, self.run = lanes if lanes.count == 1 else None, 0
        elif watch.backlog.covers_all:
            if self._coalesced(watch, access):
                return None
        elif self._passes_alone(watch, access):
            return None
        order.time += 1
        if access.atomic is not None:
            order.atomic(access, watch.memory, watch.base)
        flags = DEVICE if access.node in self.exchange_reads else flags_of(access)
        backlog = watch.backlog
        harmless = not access.size or backlog.accepts(
            order.time, flags, access, order.clocks[watch.memory]
        )
        if harmless and watch.conflicts is None and not backlog.is_full:
            return None
        return self._examine(watch, access, flags, harmless)

    def _passes_alone(self, watch: _Watch, access: Access) -> bool:
        """The same as `_coalesced`, for a memory whose accesses all go to the shadow."""
        region, node = access.region, access.node
        key = region.lanes, region.allocation, region.start, node
        if key in self.repeats and not region.spread:
            return True
        conflicts, backlog = watch.conflicts, watch.backlog
        if conflicts is None or backlog.kept or node in self.exchange_reads:
            return False
        self.order.time += 1
        if not conflicts.scalar.passes(access, flags_of(access)):
            return False
        if len(self.repeats) == tuning.SCALAR_REPEATS:
            self.repeats.clear()
        if node.op in ("OpLoad", "OpStore"):  # whose size and action never change
            self.repeats.add(key)
        return True

    def _coalesced(self, watch: _Watch, access: Access) -> bool:
        """Whether another plain access of the same scalar lane needs no more."""
        self.run += 1
        if (
            self.run < tuning.COALESCE_AFTER
            or access.region.spread
            or access.node in self.exchange_reads
        ):
            return False
        if not self.run % tuning.COALESCE_UP_TO:
            self._hand_over()
        if watch not in self.coalescers:
            if "OpGroupAsyncCopy" in self.launch.instructions:
                return False
            from spirvm.checks.races.filters.coalescing import Coalescer

            region = access.region
            self.coalescers[watch] = Coalescer(
                watch.backlog, region.lanes, region.allocation.stride
            )
        return self.coalescers[watch].accepts(access)

    def _hand_over(self) -> None:
        for watch, coalescer in self.coalescers.items():
            coalescer.hand_over(self.order, watch.memory)
            if watch.backlog.is_full and self.order.time <= self.stamps.time_mask:
                self._settled(watch)

    def _end_run(self) -> None:
        self._hand_over()
        self.coalescers, self.alone = {}, None
        self.repeats.clear()

    def _examine(self, watch: _Watch, access: Access, flags: int, harmless: bool) -> Findings:
        time, conflicts = self.order.time, watch.conflicts
        if time > self.stamps.time_mask:  # billions of work-items and of instructions
            watch.backlog = Backlog()
            return None
        backlog = watch.backlog
        if conflicts is None or (backlog.is_full if harmless else backlog.kept or backlog.fresh):
            conflicts = self._settled(watch)
        flying = conflicts.copies.pending
        if not flying if harmless else conflicts.scalar.passes(access, flags):
            return None
        footprint = Footprint.of(time, flags, access, self.order.clocks[watch.memory])
        races = list(conflicts.with_copies(access, footprint)) if flying else []
        races += [] if harmless else conflicts.check(access, footprint)
        return [*map(self.reports.finding, races)] if races else None

    def on_barrier(self, barrier: Barrier) -> None:
        self._end_run()
        memories, scope = self.order.barrier(barrier)
        one_group = self.launch.grid.group_count == 1
        for watch in self.watches.values():
            backlog = watch.backlog
            if not (watch.memory & memories and backlog.classes):
                continue
            if scope == Scope.WORKGROUP and (one_group or watch.memory == LOCAL):
                watch.backlog = Backlog()
                if watch.conflicts:
                    watch.conflicts.shadow.forget(self.order.time)
            elif watch.conflicts and backlog.covers_all:
                backlog.pass_barrier(barrier.lanes, scope)
                # Once it is full, it would give up the patterns of an unfinished interval.
                if backlog.is_half_full and self.order.time <= self.stamps.time_mask:
                    self._settled(watch)

    def on_copies_done(self, done: CopiesDone) -> None:
        for watch in self.watches.values():
            if watch.conflicts:
                watch.conflicts.copies.finish(done.lanes.items, done.copy)
