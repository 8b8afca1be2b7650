"""The exact check of an access against the shadow of its memory."""

from collections.abc import Iterator

import numpy as np

from spirvm.checks.races import tuning
from spirvm.checks.races.core.clocks import instances, shared_scope
from spirvm.checks.races.core.copies import PendingCopies
from spirvm.checks.races.core.footprint import COPIES, DEVICE, PLAIN, SCOPE, WRITES, Footprint
from spirvm.checks.races.core.order import LOCAL, Order
from spirvm.checks.races.core.shadow import Shadow, Stamps
from spirvm.checks.races.filters.scalar import ScalarCheck
from spirvm.checks.races.reports import Race, Side
from spirvm.diagnostics import Place
from spirvm.diagnostics.events import Scope
from spirvm.lanes.events import Access
from spirvm.lanes.linear import Array, pick

_PLAIN_WRITE = WRITES | PLAIN


def _ends(footprint: Footprint) -> Footprint:
    """Of lanes at one address, the two that the shadow would keep."""
    return footprint._replace(numbers=footprint.numbers[[0, -1]])


def _place(access: Access, lane: int, distance: int, length: int) -> Place:
    region = access.region
    place: Place = region.allocation.place(region.offset(lane) + distance, length)
    return place


class Conflicts:
    def __init__(self, order: Order, stamps: Stamps, memory: int, size: int, strict: bool) -> None:
        self.strict = strict  # whether writes of one value are wanted too
        self.order, self.stamps, self.memory, self.grid = order, stamps, memory, order.grid
        self.shadow = Shadow(stamps, size, dense=memory == LOCAL)
        self.copies = PendingCopies(order.grid, size)
        self.scalar = ScalarCheck(order, self.shadow, self.copies, memory)

    def record(self, footprints: list[Footprint]) -> None:
        """Accesses that are known to be harmless."""
        shadow, kinds = self.shadow, {footprint.flags for footprint in footprints}
        # A plain write erases the reads before it, so those need not be merged at all.
        if writes_first := kinds == {PLAIN, _PLAIN_WRITE}:
            footprints = sorted(footprints, key=lambda footprint: footprint.flags == PLAIN)
        for footprint in footprints:
            if footprint.spread is None and len(footprint.numbers) >= tuning.BROADCAST_LANES:
                footprint = _ends(footprint)
            cells, items = shadow.cells(footprint)
            if writes_first and footprint.flags == PLAIN:
                left = shadow.unwritten_since(footprint.time, cells)
                cells, items = cells.take(left), items.take(left)
            shadow.record(footprint, cells, items, harmless=True)

    def with_copies(self, access: Access, footprint: Footprint) -> Iterator[Race]:
        for copy, lanes, item, distance in self.copies.crossed_by(footprint):
            lane = int(lanes[0])
            later = Side(footprint.node, footprint.flags, int(footprint.items[lane]))
            place = _place(access, lane, distance, min(access.size - distance, copy.size))
            yield Race(later, Side(copy.node, copy.flags, item), place, self.memory, len(lanes))

    def check(self, access: Access, footprint: Footprint) -> list[Race]:
        """Check an access that is about to happen, and record it."""
        races = None
        if self._ends_stand_for_all(access, footprint):
            races = self._check(access, _ends(footprint), on_trial=True)
        return races if races is not None else self._check(access, footprint) or []

    def _ends_stand_for_all(self, access: Access, footprint: Footprint) -> bool:
        """Whether many lanes do just the same, and only barriers can order them."""
        if (
            footprint.spread
            or len(footprint.numbers) < tuning.BROADCAST_LANES
            or self.order.releases
        ):
            return False
        if footprint.flags == _PLAIN_WRITE:
            return access.written is not None and len(access.written()) == 1
        return not footprint.flags & COPIES

    def _check(
        self, access: Access, footprint: Footprint, on_trial: bool = False
    ) -> list[Race] | None:
        """On trial it gives None for any race, and records nothing: those need every lane."""
        shadow, flags = self.shadow, footprint.flags
        cells, items = shadow.cells(footprint)
        # A copy is the whole group's doing, so it does not even follow its own lane's accesses.
        is_foreign = flags & COPIES and self.grid.group_size > 1
        owners = np.full(len(items), -1) if is_foreign else items
        at, stamps = shadow.witnesses(cells, owners, readers=flags & ~COPIES != PLAIN)
        at, stamps = self._unordered(flags, items, at, stamps)
        rivals = np.full(len(at), -1)  # the position within this access, if that is the other side
        if flags & WRITES and flags & SCOPE != DEVICE and len(footprint.numbers) > 1:
            losers, winners = shadow.collisions(cells)
            if len(losers):
                reach = flags & SCOPE
                apart = shared_scope(self.grid, items[losers], items[winners]) < reach
                mine = self.stamps.of(footprint, items[winners[apart]])
                at, stamps = np.concatenate([at, losers[apart]]), np.concatenate([stamps, mine])
                rivals = np.concatenate([rivals, winners[apart]])
        races = list(self._races(access, footprint, at, stamps, rivals)) if len(at) else []
        if races and on_trial:
            return None
        shadow.record(footprint, cells, items, harmless=not len(at))
        if flags & COPIES:
            self.copies.start(footprint, access.copy)
        return races

    def _unordered(self, flags: int, items: Array, at: Array, stamps: Array) -> tuple[Array, Array]:
        """Those of some earlier accesses that conflict with this one and are not before it."""
        book, order = self.stamps, self.order
        if not len(at):
            return at, stamps
        clocks = order.clocks[self.memory]
        left = ~clocks.separate(stamps >> book.shift, stamps & book.time_mask, pick(items, at))
        if not np.count_nonzero(left):
            return at[:0], stamps[:0]
        at, stamps = at[left], stamps[left]
        earlier, later, kinds = stamps >> book.shift, items[at], book.kinds(stamps)
        left = (kinds | flags) & WRITES != 0
        if flags & SCOPE != PLAIN:
            reach = np.maximum(kinds & SCOPE, flags & SCOPE)
            left &= shared_scope(self.grid, earlier, later) < reach
        if (copied := kinds & COPIES != 0).any():
            groups = [instances(self.grid, each, Scope.WORKGROUP) for each in (earlier, later)]
            left &= ~copied | (groups[0] != groups[1])
            if order.releases:  # any work-item that waited for the copy may have published it
                left &= ~copied | (stamps & book.time_mask > order.releases.last_release)
        if left.any():
            times = stamps[left] & book.time_mask
            left[left] = ~order.synchronised(earlier[left], times, later[left], self.memory)
        return at[left], stamps[left]

    def _same_values(self, access: Access, footprint: Footprint, at: Array, rivals: Array) -> Array:
        """Which cells get the bytes that they already hold, or that the rival lane gives them."""
        assert access.written is not None
        unit = self.shadow.unit
        word, each = np.dtype(f"u{min(unit, 8)}"), access.size // unit
        rows = np.ascontiguousarray(access.written()).view(word)
        held = access.region.allocation.view(word)
        lanes = at // each
        cells = footprint.positions(unit).take(lanes) + (at - lanes * each)
        same, count = np.ones(len(at), bool), unit // word.itemsize
        for part in range(count):
            new = np.broadcast_to(rows[:, part::count], (len(footprint.numbers), each)).ravel()
            old = np.where(rivals < 0, held.take(cells * count + part), new.take(rivals))
            same &= new.take(at) == old
        return same

    def _races(
        self, access: Access, footprint: Footprint, at: Array, stamps: Array, rivals: Array
    ) -> Iterator[Race]:
        book, unit = self.stamps, self.shadow.unit
        each = access.size // unit
        kinds, same = book.kinds(stamps), np.zeros(len(at), bool)
        if footprint.flags & ~COPIES == _PLAIN_WRITE and access.written:
            same = (kinds & ~COPIES == _PLAIN_WRITE) & self._same_values(
                access, footprint, at, rivals
            )
            if not self.strict and same.all():
                return
        instructions = book.instructions(stamps)
        for instruction in np.unique(instructions).tolist():
            chosen = instructions == instruction
            if not (same_value := bool(same[chosen].all())):
                chosen &= ~same
            first = int(chosen.nonzero()[0][at[chosen].argmin()])
            lane = int(at[first]) // each
            stamp = int(stamps[first])
            later = Side(footprint.node, footprint.flags, int(footprint.items[lane]))
            earlier = Side(book.nodes[instruction], int(kinds[first]), stamp >> book.shift)
            common = at[(stamps == stamp) & (at // each == lane)] % each
            place = _place(access, lane, int(common.min()) * unit, (int(np.ptp(common)) + 1) * unit)
            time = stamp & book.time_mask
            barrier = self.order.idle_barrier(self.memory, earlier.item, time, later.item)
            count = int(np.count_nonzero(np.bincount(at[chosen] // each)))
            yield Race(later, earlier, place, self.memory, count, same_value, barrier)
