"""Accesses whose shape alone shows that they race with nothing, put aside without a shadow.

Reads go with reads and atomics with atomics; so do ranges that do not meet, and lanes that each
keep to their own bytes. Most kernels never do anything else, and so never get a shadow.
"""

from typing import TYPE_CHECKING

from spirvm.checks.races import tuning
from spirvm.checks.races.core.clocks import Clocks
from spirvm.checks.races.core.footprint import (
    COPIES,
    DEVICE,
    PLAIN,
    PLAIN_WRITE,
    SCOPE,
    WRITES,
    Footprint,
)
from spirvm.checks.races.filters.broadcast import ends_of
from spirvm.checks.races.filters.patterns import Pattern, Ranges
from spirvm.lanes.events import Access
from spirvm.lanes.lanes import Lanes
from spirvm.memory.region import Region

if TYPE_CHECKING:
    from spirvm.checks.races.core.conflicts import Conflicts
    from spirvm.checks.races.filters.group_ranges import GroupRanges

_READ, _WRITE, _ATOMIC_READ, _ATOMIC_WRITE = 1, 2, 4, 8
_CONFLICTING = {
    _READ: _WRITE | _ATOMIC_WRITE,
    _WRITE: _READ | _WRITE | _ATOMIC_READ | _ATOMIC_WRITE,
    _ATOMIC_READ: _WRITE,
    _ATOMIC_WRITE: _READ | _WRITE,
}
_CLASSES = [  # by flags
    (_READ if flags & SCOPE != DEVICE else _ATOMIC_READ) << bool(flags & WRITES)
    for flags in range(2 * COPIES)
]


def _never_share(own: Pattern, start: int, end: int, other: Pattern, low: int, high: int) -> bool:
    """Whether no byte is in one lane's window of one pattern and another lane's of the other."""
    if own is other and (low, high) == (start, end):
        return end - start <= own.gap()
    (first, last), (own_first, own_last) = other.extent(), own.extent()
    if first + low >= own_last + end or own_first + start >= last + high:
        return True
    if own.region.lanes.count > other.region.lanes.count:
        own, start, end, other, low, high = other, low, high, own, start, end
    shift = 0 if own is other else other.shift_of(own)
    return shift is not None and max(end + shift, high) - min(start + shift, low) <= other.gap()


def record_deferred(conflicts: "Conflicts", footprints: list[Footprint]) -> None:
    shadow = conflicts.shadow
    # A plain write erases the reads before it, so those need not be merged at all.
    if writes_first := {footprint.flags for footprint in footprints} == {PLAIN, PLAIN_WRITE}:
        footprints = sorted(footprints, key=lambda footprint: footprint.flags == PLAIN)
    for footprint in footprints:
        cells, items = shadow.cells(ends_of(footprint))
        if writes_first and footprint.flags == PLAIN:
            left = (shadow.last_written(cells) < footprint.time).nonzero()[0]
            cells, items = cells.take(left), items.take(left)
        conflicts.record(footprint, cells, items, ordered=True)


class Backlog:
    """Its patterns and ranges cover all that a new access might race with, kept or not."""

    def __init__(self) -> None:
        self.classes = 0
        self.fresh: list[tuple[int, int, Access, Clocks]] = []  # in no pattern yet
        self.fresh_lanes = 0
        self.kept: dict[object, Footprint] = {}  # oldest first
        self.kept_lanes = 0
        self.patterns: dict[tuple[object, Lanes], Pattern] = {}
        self.windows = 0
        self.ranges: dict[int, Ranges] = {}  # by class
        self.group_ranges: dict[int, GroupRanges] = {}  # by scope
        self.refusals = 0

    def accepts(self, time: int, flags: int, access: Access, clocks: Clocks) -> bool:
        """Keep an access if it is plainly harmless. If not, the caller must check and record it."""
        if not self.covers_all:
            return False
        kind = _CLASSES[flags]
        if kind == _WRITE or self.classes & _CONFLICTING[kind] or flags & COPIES:
            self._summarise()
            if self.windows > tuning.DEFERRED_WINDOWS:
                self.fold()
            if flags & COPIES or not self._is_apart(access, kind):
                self.refusals += 1
                self.classes |= kind
                self._cover(access, kind)
                if flags & COPIES:  # it is not its lanes' own doing
                    self.fold()
                return False
            if access.region.lanes.count > 1:  # for one lane, the shadow would have been quicker
                self.refusals = 0
        self.classes |= kind
        self.fresh.append((time, flags, access, clocks))
        self.fresh_lanes += access.region.lanes.count + tuning.DEFERRED_ACCESS_COST
        if self.fresh_lanes > 2 * tuning.DEFERRED_LANES:
            self._summarise()
        return True

    @property
    def is_full(self) -> bool:
        return self.kept_lanes > tuning.DEFERRED_LANES

    @property
    def is_half_full(self) -> bool:
        return 2 * self.kept_lanes > tuning.DEFERRED_LANES

    @property
    def covers_all(self) -> bool:
        return self.refusals < tuning.DEFERRAL_REFUSALS

    def stop(self) -> None:
        self.refusals = tuning.DEFERRAL_REFUSALS

    def pass_barrier(self, lanes: Lanes, scope: int) -> None:
        """Every group of the batch has. Move the patterns that fit to the groups' ranges."""
        from spirvm.checks.races.filters.group_ranges import GroupRanges

        self._summarise()
        if scope not in self.group_ranges:
            self.group_ranges[scope] = GroupRanges(scope, len(lanes.groups(scope)[1]))
        for key, pattern in [*self.patterns.items()]:
            if pattern.windows and self.group_ranges[scope].absorb(pattern.region, *pattern.hull()):
                self.windows -= len(self.patterns.pop(key).windows)

    def end_batch(self) -> None:
        self.fold()
        for group_ranges in self.group_ranges.values():
            for kind in _CONFLICTING:
                if kind & group_ranges.classes:
                    self.ranges.setdefault(kind, Ranges()).add(*group_ranges.span)
        self.group_ranges = {}

    def conflicting_ranges(self, lanes: Lanes, stride: int) -> dict[str, Ranges]:
        """By action, the bytes on which one lane's plain access may race."""
        self._summarise()
        spans = [
            (kind, *span)
            for kind, ranges in self.ranges.items()
            for span in zip(ranges.edges[::2], ranges.edges[1::2], strict=True)
        ]
        for pattern in self.patterns.values():
            if pattern.region.lanes is not lanes:
                spans += pattern.spans()
        for group_ranges in self.group_ranges.values():
            if group_ranges.classes:
                spans.append(
                    (group_ranges.classes, *((0, stride) if stride else group_ranges.span))
                )
        rivals = {"read": Ranges(), "write": Ranges()}
        for kind, start, end in spans:
            rivals["write"].add(start, end)
            if kind & _CONFLICTING[_READ]:
                rivals["read"].add(start, end)
        return rivals

    def keep(self, footprint: Footprint, start: int, end: int) -> None:
        """Add accesses that are known to be harmless, and that lie within some bytes."""
        self._summarise()
        kind = _CLASSES[footprint.flags]
        self.classes |= kind
        self.ranges.setdefault(kind, Ranges()).add(start, end)
        self.kept[footprint.time] = footprint
        self.kept_lanes += len(footprint.numbers) + tuning.DEFERRED_ACCESS_COST

    def _pattern(self, region: Region) -> Pattern:
        key = region.spread, region.lanes
        pattern = self.patterns.get(key)
        if pattern is None:
            pattern = self.patterns[key] = Pattern(region)
            shared = region.lanes.everyone is None and (not region.spread or region.spread.step)
            self.kept_lanes += (
                tuning.DEFERRED_ACCESS_COST
                if shared
                else region.lanes.count + tuning.DEFERRED_ACCESS_COST
            )
        return pattern

    def _cover(self, access: Access, kind: int) -> None:
        start = access.region.start
        self.windows += self._pattern(access.region).add(start, start + access.size, kind)

    def _summarise(self) -> None:
        kept = self.kept
        for time, flags, access, clocks in self.fresh:
            region = access.region
            self._cover(access, _CLASSES[flags])
            key = region.spread, region.lanes.serial, region.start, access.size, access.node, flags
            if kept.pop(key, None) is None:  # a repeat stands for the earlier one too
                self.kept_lanes += tuning.DEFERRED_ACCESS_COST
            kept[key] = Footprint.of(time, flags, access, clocks)
        self.fresh, self.fresh_lanes = [], 0

    def _is_apart(self, access: Access, kind: int) -> bool:
        own, rivals = self._pattern(access.region), _CONFLICTING[kind]
        start = access.region.start
        end = start + access.size
        for other, ranges in self.ranges.items():
            if other & rivals and ranges.meets(own.extent()[0] + start, own.extent()[1] + end):
                return False
        for group_ranges in self.group_ranges.values():
            if group_ranges.classes & rivals and not group_ranges.are_avoided_by(
                access.region, access.size
            ):
                return False
        for pattern in self.patterns.values():
            for low, high, other in pattern.windows:
                if other & rivals and not _never_share(own, start, end, pattern, low, high):
                    return False
        return kind != _WRITE or access.size <= own.gap()

    def fold(self) -> None:
        """Let go of the patterns, and remember only the ranges that each class has touched."""
        self._summarise()
        for pattern in self.patterns.values():
            for kind, start, end in pattern.spans():
                self.ranges.setdefault(kind, Ranges()).add(start, end)
        self.patterns, self.windows = {}, 0

    def drain(self) -> list[Footprint]:
        """Hand over the accesses that were kept, oldest first."""
        self._summarise()
        if self.is_full or len(self.patterns) > tuning.DEFERRED_WINDOWS:
            self.fold()
        footprints, self.kept, self.kept_lanes = list(self.kept.values()), {}, 0
        return footprints
