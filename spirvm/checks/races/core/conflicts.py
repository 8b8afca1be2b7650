"""The check of an access against the earlier ones to its memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spirvm.checks.races import tuning
from spirvm.checks.races.core.clocks import shared_scope
from spirvm.checks.races.core.copies import PendingCopies
from spirvm.checks.races.core.footprint import (
    COPIES,
    PLAIN,
    PLAIN_WRITE,
    SCOPE,
    WRITES,
    Footprint,
    may_conflict,
)
from spirvm.checks.races.core.history import History
from spirvm.checks.races.core.order import LOCAL, Order
from spirvm.checks.races.core.shadow import Shadow, Stamps
from spirvm.diagnostics import Kind, Place
from spirvm.diagnostics.events import Scope
from spirvm.ir.ssa import Node
from spirvm.lanes.events import Access
from spirvm.lanes.linear import Array, pick


class Side(NamedTuple):
    node: Node
    flags: int
    item: int

    @property
    def action(self) -> str:
        return "write" if self.flags & WRITES else "read"

    @property
    def atomic(self) -> bool:
        return self.flags & SCOPE != PLAIN


class Race(NamedTuple):
    later: Side
    earlier: Side
    place: Place
    memory: int
    occurrences: int
    same_value: bool = False
    since: int | None = None  # the time of the earlier access, if a barrier could have ordered it


class Verdict(NamedTuple):
    races: list[Race]
    cells: Array
    items: Array
    ordered: bool  # the access came after all that it conflicts with, and alone


def _place(access: Access, lane: int, distance: int, length: int) -> Place:
    return access.region.allocation.place(access.region.offset(lane) + distance, length)


class Conflicts:
    """`at`, throughout, is positions among an access's cells, each with an earlier stamp."""

    def __init__(self, order: Order, stamps: Stamps, memory: int, size: int) -> None:
        self.order, self.stamps, self.memory, self.grid = order, stamps, memory, order.grid
        self.shadow = Shadow(stamps, size, dense=memory == LOCAL)
        self.history = History(stamps) if order.may_release else None
        self.copies = PendingCopies(order.grid, size)

    def forget(self) -> None:
        """Every access so far is before all that can follow."""
        self.shadow.forget(self.order.time)
        if self.history:
            self.history.logs.clear()

    def with_copies(self, access: Access, footprint: Footprint) -> Iterator[Race]:
        for copy, lanes, item, distance in self.copies.crossed_by(footprint):
            lane = int(lanes[0])
            later = Side(footprint.node, footprint.flags, int(footprint.items[lane]))
            place = _place(access, lane, distance, min(access.size - distance, copy.size))
            yield Race(later, Side(copy.node, copy.flags, item), place, self.memory, len(lanes))

    def check(self, access: Access, footprint: Footprint) -> list[Race]:
        """Check an access that is about to happen, and record it."""
        races = list(self.with_copies(access, footprint))
        verdict = self.judge(access, footprint)
        self.record(footprint, verdict.cells, verdict.items, verdict.ordered)
        if access.copy is not None:
            self.copies.start(footprint, access.copy)
        return races + verdict.races

    def record(self, footprint: Footprint, cells: Array, items: Array, ordered: bool) -> None:
        self.shadow.record(footprint, cells, items, ordered)
        if self.history and not (ordered and footprint.flags == PLAIN_WRITE):
            self.history.add(footprint)

    def judge(self, access: Access, footprint: Footprint) -> Verdict:
        shadow, flags = self.shadow, footprint.flags
        cells, items = shadow.cells(footprint)
        # A copy is the whole group's doing, so it does not even follow its own lane's accesses.
        owners = np.full(len(items), -1) if flags & COPIES and self.grid.group_size > 1 else items
        at, stamps = self._unseparated(flags, items, *shadow.witnesses(flags, cells, owners))
        if len(at) and self.order.releases:
            at, stamps = self._unreleased(footprint, cells, items, owners, at, stamps)
        rivals = np.full(len(at), -1)  # the position within this access, if that is the other side
        if may_conflict(flags, flags) and len(footprint.numbers) > 1:
            losers, winners = shadow.collisions(flags, cells)
            if len(losers):
                apart = shared_scope(self.grid, items[losers], items[winners]) < flags & SCOPE
                mine = self.stamps.of(footprint, items[winners[apart]])
                at, stamps = np.concatenate([at, losers[apart]]), np.concatenate([stamps, mine])
                rivals = np.concatenate([rivals, winners[apart]])
        races = list(self._races(access, footprint, at, stamps, rivals)) if len(at) else []
        return Verdict(races, cells, items, not len(at))

    def _unseparated(
        self, flags: int, items: Array, at: Array, stamps: Array
    ) -> tuple[Array, Array]:
        """Less those that a barrier, the scope of two atomics or a wait for a copy makes safe."""
        if not len(at):
            return at, stamps
        clocks = self.order.clocks[self.memory]
        left = ~clocks.separate(*self.stamps.parts(stamps), pick(items, at))
        if not np.count_nonzero(left):
            return at[:0], stamps[:0]
        at, stamps = at[left], stamps[left]
        kinds = self.stamps.kinds(stamps)
        # Within its own work-group, `PendingCopies` answers for a copy.
        safe = np.where(kinds & COPIES, Scope.WORKGROUP, np.maximum(kinds & SCOPE, flags & SCOPE))
        if safe.min() == PLAIN:
            return at, stamps
        shared = shared_scope(self.grid, stamps >> self.stamps.shift, items[at])
        left = (shared < safe) | (safe == PLAIN)
        return at[left], stamps[left]

    def _released(self, items: Array, at: Array, stamps: Array) -> Array:
        releases, (earlier, times) = self.order.releases, self.stamps.parts(stamps)
        assert releases
        clocks, now = self.order.clocks[self.memory], self.order.time
        ordered = releases.order(earlier, times, items[at], self.memory, clocks, now)
        # Any work-item that waited for a copy may have released it, and not only its own.
        doubtful = ~ordered & (self.stamps.kinds(stamps) & COPIES != 0) & releases.follow(times)
        if doubtful.any():
            self.order.give_up("cannot tell whether a release orders an async copy")
        return ordered | doubtful

    def _unreleased(
        self,
        footprint: Footprint,
        cells: Array,
        items: Array,
        owners: Array,
        at: Array,
        stamps: Array,
    ) -> tuple[Array, Array]:
        """Less those that a release orders, but with the accesses that those stood for."""
        released = self._released(items, at, stamps)
        kinds = self.stamps.kinds(stamps)
        unit = self.shadow.unit
        found = [(at[~released], stamps[~released])]
        for kind in np.unique(kinds[released]).tolist():
            asked = at[released & (kinds == kind)]
            asked = asked[self.shadow.may_omit(kind, cells[asked])]
            if not len(asked) or not len(asked := np.setdiff1d(asked, found[0][0])):
                continue
            assert self.history
            lanes, parts = np.divmod(asked, footprint.size // unit)
            since = self.shadow.last_written(cells[asked]) * (kind != PLAIN_WRITE)
            places = footprint.positions()[lanes] + parts * unit
            which, omitted, complete = self.history.find(kind, places, since)
            if not complete:
                self.order.give_up(
                    "could not compare an access with every earlier one to its bytes"
                )
            foreign = omitted >> self.stamps.shift != owners[asked[which]]
            more, omitted = asked[which][foreign], omitted[foreign]
            more, omitted = self._unseparated(footprint.flags, items, more, omitted)
            left = ~self._released(items, more, omitted)
            found.append((more[left], omitted[left]))
        at, stamps = map(np.concatenate, zip(*found, strict=True))
        return at, stamps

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

    def _reportable(self, instructions: list[int]) -> list[int]:
        """A few, or n lines that all race would make n * n reports."""
        if len(instructions) <= (most := tuning.REPORTS_AN_ACCESS):
            return instructions
        lines: dict[object, int] = {}  # unrolled copies share a finding, so one is enough
        for each in instructions:
            lines.setdefault(self.stamps.origin(each), each)
        if len(lines) > most:
            self.order.give_up(f"reports an access against at most {most} lines that it races with")
        return [*lines.values()][:most]

    def _races(
        self, access: Access, footprint: Footprint, at: Array, stamps: Array, rivals: Array
    ) -> Iterator[Race]:
        """One for each earlier instruction."""
        table, unit = self.stamps, self.shadow.unit
        each = access.size // unit
        kinds, same = table.kinds(stamps), np.zeros(len(at), bool)
        if footprint.flags & ~COPIES == PLAIN_WRITE and access.written:
            same = self._same_values(access, footprint, at, rivals)
            same &= kinds & ~COPIES == PLAIN_WRITE
        strict = Kind.SAME_VALUE_RACE in self.order.launch.checks
        if not strict and same.all():
            return
        instructions = table.instructions(stamps)
        wanted = np.unique(instructions[~same]).tolist()
        wanted += np.setdiff1d(instructions, wanted).tolist() if strict else []
        for instruction in self._reportable(wanted):
            chosen = instructions == instruction
            if not (same_value := bool(same[chosen].all())):
                chosen &= ~same
            first = int(chosen.nonzero()[0][at[chosen].argmin()])
            lane, stamp = int(at[first]) // each, int(stamps[first])
            later = Side(footprint.node, footprint.flags, int(footprint.items[lane]))
            earlier = Side(table.nodes[instruction], int(kinds[first]), stamp >> table.shift)
            common = at[(stamps == stamp) & (at // each == lane)] % each
            place = _place(access, lane, int(common.min()) * unit, (int(np.ptp(common)) + 1) * unit)
            count = int(np.count_nonzero(np.bincount(at[chosen] // each)))
            time = stamp & table.time_mask
            yield Race(later, earlier, place, self.memory, count, same_value, time)
