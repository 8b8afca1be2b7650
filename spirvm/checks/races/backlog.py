"""Accesses whose shape alone shows that they race with nothing, put aside without a shadow.

Reads go with reads and atomics with atomics; so do ranges that do not meet, and lanes that each
keep to their own bytes. Most kernels never do anything else, and so never get a shadow.
"""

from typing import TYPE_CHECKING

from spirvm.checks.races.clocks import Clocks
from spirvm.checks.races.footprint import (
    COPIES,
    EVERYWHERE,
    REACH,
    WRITES,
    Footprint,
)
from spirvm.checks.races.patterns import Pattern, Ranges
from spirvm.lanes.events import Access
from spirvm.lanes.lanes import Lanes
from spirvm.memory.region import Region

if TYPE_CHECKING:
    from spirvm.checks.races.homes import Homes

_READ, _WRITE, _ATOMIC_READ, _ATOMIC_WRITE = 1, 2, 4, 8
_RIVALS = {
    _READ: _WRITE | _ATOMIC_WRITE,
    _WRITE: _READ | _WRITE | _ATOMIC_READ | _ATOMIC_WRITE,
    _ATOMIC_READ: _WRITE,
    _ATOMIC_WRITE: _READ | _WRITE,
}
_CLASSES = [  # by manner
    (_READ if manner & REACH != EVERYWHERE else _ATOMIC_READ) << bool(manner & WRITES)
    for manner in range(2 * COPIES)
]
_MOST_LANES = 1 << 20  # whose arrays are kept alive
_OVERHEAD = 64  # of one access, counted as lanes
_MOST_WINDOWS = 32
_MOST_REFUSALS = 8  # in a row, before it stops trying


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


class Backlog:
    """`patterns`, `homes` and `ranges` cover all that a new access might race with, kept or not."""

    def __init__(self) -> None:
        self.classes = 0
        self.fresh: list[tuple[int, int, Access, Clocks]] = []  # in no pattern yet
        self.fresh_lanes = 0
        self.kept: dict[object, Footprint] = {}  # oldest first
        self.kept_lanes = 0
        self.patterns: dict[tuple[object, Lanes], Pattern] = {}
        self.windows = 0
        self.ranges: dict[int, Ranges] = {}  # by class
        self.homes: dict[int, Homes] = {}  # by scope
        self.refusals = 0

    def accepts(self, time: int, manner: int, access: Access, clocks: Clocks) -> bool:
        """Keep an access if it is plainly harmless. If not, the caller must check and record it."""
        if not self.covers_all:
            return False
        kind = _CLASSES[manner]
        if kind == _WRITE or self.classes & _RIVALS[kind] or manner & COPIES:
            self._digest()
            if self.windows > _MOST_WINDOWS:
                self.fold()
            if manner & COPIES or not self._is_apart(access, kind):
                self.refusals += 1
                self.classes |= kind
                self._cover(access, kind)
                if manner & COPIES:  # it is not its lanes' own doing
                    self.fold()
                return False
            if access.region.lanes.count > 1:  # for one lane, the shadow would have been quicker
                self.refusals = 0
        self.classes |= kind
        self.fresh.append((time, manner, access, clocks))
        self.fresh_lanes += access.region.lanes.count + _OVERHEAD
        if self.fresh_lanes > 2 * _MOST_LANES:
            self._digest()
        return True

    @property
    def is_full(self) -> bool:
        return self.kept_lanes > _MOST_LANES

    @property
    def is_half_full(self) -> bool:
        return 2 * self.kept_lanes > _MOST_LANES

    @property
    def covers_all(self) -> bool:
        return self.refusals < _MOST_REFUSALS

    def give_up(self) -> None:
        self.refusals = _MOST_REFUSALS

    def pass_barrier(self, lanes: Lanes, scope: int) -> None:
        """Every group of the batch has. Move the patterns that fit to the groups' homes."""
        from spirvm.checks.races.homes import Homes

        self._digest()
        if scope not in self.homes:
            self.homes[scope] = Homes(scope, len(lanes.groups(scope)[1]))
        for key, pattern in [*self.patterns.items()]:
            if pattern.windows and self.homes[scope].absorb(pattern.region, *pattern.hull()):
                self.windows -= len(self.patterns.pop(key).windows)

    def end_batch(self) -> None:
        self.fold()
        for homes in self.homes.values():
            for kind in _RIVALS:
                if kind & homes.classes:
                    self.ranges.setdefault(kind, Ranges()).add(*homes.span)
        self.homes = {}

    def rivals_of(self, lanes: Lanes, stride: int) -> dict[str, Ranges]:
        """By action, the bytes on which one lane's plain access may race."""
        self._digest()
        spans = [
            (kind, *span)
            for kind, ranges in self.ranges.items()
            for span in zip(ranges.edges[::2], ranges.edges[1::2], strict=True)
        ]
        for pattern in self.patterns.values():
            if pattern.region.lanes is not lanes:
                spans += pattern.spans()
        for homes in self.homes.values():
            if homes.classes:
                spans.append((homes.classes, *((0, stride) if stride else homes.span)))
        rivals = {"read": Ranges(), "write": Ranges()}
        for kind, start, end in spans:
            rivals["write"].add(start, end)
            if kind & _RIVALS[_READ]:
                rivals["read"].add(start, end)
        return rivals

    def keep(self, footprint: Footprint, start: int, end: int) -> None:
        """Add accesses that are known to be harmless, and that lie within some bytes."""
        self._digest()
        kind = _CLASSES[footprint.manner]
        self.classes |= kind
        self.ranges.setdefault(kind, Ranges()).add(start, end)
        self.kept[footprint.time] = footprint
        self.kept_lanes += len(footprint.numbers) + _OVERHEAD

    def _pattern(self, region: Region) -> Pattern:
        key = region.spread, region.lanes
        pattern = self.patterns.get(key)
        if pattern is None:
            pattern = self.patterns[key] = Pattern(region)
            shared = region.lanes.everyone is None and (not region.spread or region.spread.step)
            self.kept_lanes += _OVERHEAD if shared else region.lanes.count + _OVERHEAD
        return pattern

    def _cover(self, access: Access, kind: int) -> None:
        start = access.region.start
        self.windows += self._pattern(access.region).add(start, start + access.size, kind)

    def _digest(self) -> None:
        kept = self.kept
        for time, manner, access, clocks in self.fresh:
            region = access.region
            self._cover(access, _CLASSES[manner])
            key = region.spread, region.lanes.serial, region.start, access.size, access.node, manner
            if kept.pop(key, None) is None:  # a repeat stands for the earlier one too
                self.kept_lanes += _OVERHEAD
            kept[key] = Footprint.of(time, manner, access, clocks)
        self.fresh, self.fresh_lanes = [], 0

    def _is_apart(self, access: Access, kind: int) -> bool:
        own, rivals = self._pattern(access.region), _RIVALS[kind]
        start = access.region.start
        end = start + access.size
        for other, ranges in self.ranges.items():
            if other & rivals and ranges.meets(own.extent()[0] + start, own.extent()[1] + end):
                return False
        for homes in self.homes.values():
            if homes.classes & rivals and not homes.are_spared_by(access.region, access.size):
                return False
        for pattern in self.patterns.values():
            for low, high, other in pattern.windows:
                if other & rivals and not _never_share(own, start, end, pattern, low, high):
                    return False
        return kind != _WRITE or access.size <= own.gap()

    def fold(self) -> None:
        """Let go of the patterns, and remember only the ranges that each class has touched."""
        self._digest()
        for pattern in self.patterns.values():
            for kind, start, end in pattern.spans():
                self.ranges.setdefault(kind, Ranges()).add(start, end)
        self.patterns, self.windows = {}, 0

    def drain(self) -> list[Footprint]:
        """Hand over the accesses that were kept, oldest first."""
        self._digest()
        if self.is_full or len(self.patterns) > _MOST_WINDOWS:
            self.fold()
        footprints, self.kept, self.kept_lanes = list(self.kept.values()), {}, 0
        return footprints
