from typing import TYPE_CHECKING

from spirvm.checks.races import tuning
from spirvm.checks.races.core.footprint import PLAIN, PLAIN_WRITE, Footprint
from spirvm.checks.races.core.order import LOCAL
from spirvm.checks.races.detector import Detector, Watched
from spirvm.checks.races.filters import Filter, broadcast
from spirvm.checks.races.filters.deferral import Backlog, record_deferred
from spirvm.diagnostics.events import Scope
from spirvm.lanes.events import Access, Barrier, Findings
from spirvm.lanes.grid import Batch
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.launch import Launch

if TYPE_CHECKING:  # few kernels need these, so they are imported late
    from spirvm.checks.races.core.conflicts import Conflicts
    from spirvm.checks.races.filters.coalescing import Coalescer
    from spirvm.checks.races.filters.scalar import ScalarCheck


class FastDetector(Detector):
    """Lets the speed filters take what they can, before the core. A run is the plain accesses
    that one work-item makes in a row, with nothing else between."""

    def __init__(self, launch: Launch, filters: Filter) -> None:
        super().__init__(launch, filters)
        self.filters = filters
        self.coalesces, self.broadcasts = Filter.COALESCING in filters, Filter.BROADCAST in filters
        self.backlogs: dict[Watched, Backlog] = {}
        self.scalars: dict[Watched, ScalarCheck] = {}
        self.coalescers: dict[Watched, Coalescer] = {}
        self.runner: Lanes | None = None  # the work-item of the present run
        self.run_length = 0
        self.repeats = launch.repeats  # the run's accesses that the shadow has found harmless

    def on_batch(self, batch: Batch) -> None:
        self._end_run()
        if len(self.launch.listeners["on_access"]) > 1:  # the others want every access
            self.repeats = set()
        super().on_batch(batch)
        for watched in [*self.backlogs]:
            if watched.memory == LOCAL:
                del self.backlogs[watched]
                self.scalars.pop(watched, None)
            else:
                self.backlogs[watched].end_batch()

    def _new_backlog(self, watched: Watched) -> Backlog:
        backlog = self.backlogs[watched] = Backlog()
        if Filter.DEFERRAL not in self.filters:
            backlog.stop()
        return backlog

    def check(self, watched: Watched, access: Access, flags: int) -> Findings:
        order, lanes = self.order, access.region.lanes
        backlog = self.backlogs.get(watched) or self._new_backlog(watched)
        if lanes is not self.runner or (flags != PLAIN and flags != PLAIN_WRITE):
            if self.coalescers or self.repeats:
                self._end_run()
            self.runner, self.run_length = lanes if lanes.count == 1 else None, 0
        elif backlog.covers_all:
            if self._coalesced(watched, access):
                return None
        elif not (backlog.kept or backlog.fresh) and self._passes_scalar(watched, access, flags):
            return None
        order.time += 1
        if access.atomic is not None:
            order.atomic(access, watched.memory, watched.base)
        clocks, conflicts = order.clocks[watched.memory], watched.conflicts
        if not access.size or backlog.accepts(order.time, flags, access, clocks):
            if backlog.is_full:
                self._flush(watched)
            if conflicts is None or not conflicts.copies.pending:
                return None
            footprint = Footprint.of(order.time, flags, access, clocks)
            return self.findings([*conflicts.with_copies(access, footprint)])
        if not (conflicts := self._flush(watched)):
            return None
        if (scalar := self.scalars.get(watched)) and scalar.passes(access, flags):
            return None
        footprint = Footprint.of(order.time, flags, access, clocks)
        if self.broadcasts and broadcast.passes(conflicts, access, footprint):
            return None
        return self.findings(conflicts.check(access, footprint))

    def _flush(self, watched: Watched) -> "Conflicts | None":
        """The core, with the deferred accesses recorded."""
        is_new, backlog = watched.conflicts is None, self.backlogs[watched]
        conflicts = self.conflicts_of(watched)
        if conflicts and is_new and Filter.SCALAR in self.filters:
            from spirvm.checks.races.filters.scalar import ScalarCheck

            self.scalars[watched] = ScalarCheck(conflicts)
        if (backlog.kept or backlog.fresh) and (deferred := backlog.drain()) and conflicts:
            record_deferred(conflicts, deferred)
        return conflicts

    def _passes_scalar(self, watched: Watched, access: Access, flags: int) -> bool:
        region, node = access.region, access.node
        key = region.lanes, region.allocation, region.start, node
        if key in self.repeats and not region.spread:
            return True
        self.order.time += 1
        if not ((scalar := self.scalars.get(watched)) and scalar.passes(access, flags)):
            return False
        if len(self.repeats) == tuning.SCALAR_REPEATS:
            self.repeats.clear()
        if node.op in ("OpLoad", "OpStore"):  # whose size and action never change
            self.repeats.add(key)
        return True

    def _coalesced(self, watched: Watched, access: Access) -> bool:
        self.run_length += 1
        if self.run_length < tuning.COALESCE_AFTER or access.region.spread:
            return False
        if not self.run_length % tuning.COALESCE_UP_TO:
            self._defer_run()
        if watched not in self.coalescers:
            if self.has_copies or not self.coalesces:
                return False
            from spirvm.checks.races.filters.coalescing import Coalescer

            lanes, stride = access.region.lanes, access.region.allocation.stride
            self.coalescers[watched] = Coalescer(self.backlogs[watched], lanes, stride)
        return self.coalescers[watched].accepts(access)

    def _defer_run(self) -> None:
        for watched, coalescer in self.coalescers.items():
            coalescer.defer(self.order, watched.memory)
            if coalescer.backlog.is_full:
                self._flush(watched)

    def _end_run(self) -> None:
        self._defer_run()
        self.coalescers, self.runner = {}, None
        self.repeats.clear()

    def on_barrier(self, barrier: Barrier) -> None:
        self._end_run()
        memories, scope = self.order.barrier(barrier)
        one_group = self.launch.grid.group_count == 1
        for watched, backlog in self.backlogs.items():
            if not (watched.memory & memories and (backlog.classes or watched.conflicts)):
                continue
            if scope == Scope.WORKGROUP and (one_group or watched.memory == LOCAL):
                self._new_backlog(watched)
                if watched.conflicts:
                    watched.conflicts.forget()
            elif watched.conflicts and backlog.covers_all and Filter.GROUP_RANGES in self.filters:
                backlog.pass_barrier(barrier.lanes, scope)
                # Once it is full, it would give up the patterns of an unfinished interval.
                if backlog.is_half_full:
                    self._flush(watched)
