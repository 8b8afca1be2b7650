"""Accesses whose shape alone shows that they race with nothing, put aside without a shadow.

Reads go with reads and atomics with atomics; so do ranges that do not meet, and lanes that each
keep to their own bytes. Most kernels never do anything else, and so never get a shadow.
"""

import numpy as np

from spirvm.checks.races.clocks import Clocks
from spirvm.checks.races.footprint import (
    COPIES,
    EVERYWHERE,
    REACH,
    WRITES,
    Footprint,
    lowest_bit,
)
from spirvm.diagnostics.events import Access
from spirvm.lanes.lanes import Lanes
from spirvm.memory.region import Region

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
_ALONE = 1 << 62


class _Pattern:
    """Some lanes and their spread. A window, `[start, end, class]`, is from a lane's place."""

    __slots__ = ("_extent", "region", "windows")

    def __init__(self, region: Region) -> None:
        self.region = region
        self.windows: list[list[int]] = []
        self._extent: tuple[int, int] | None = None

    def extent(self) -> tuple[int, int]:
        """The least and the greatest place, within a work-group's copy if there are several."""
        if self._extent is None:
            allocation, spread = self.region.allocation, self.region.spread
            stride = allocation.stride
            owners = allocation.owners(self.region.lanes) if stride else 0
            shift = owners * stride if isinstance(owners, int) else 0
            low = high = 0
            if spread is not None and spread.step and not stride:
                low, high = spread.first, spread.first + spread.step * (self.region.lanes.count - 1)
            elif spread is not None:
                if "extent" not in spread.memo:
                    unit = lowest_bit(spread.grain | 4)
                    places = spread.elements(unit)
                    if not isinstance(owners, int):
                        places = places - owners.values * (stride // unit)
                    spread.memo["extent"] = int(places.min()) * unit, int(places.max()) * unit
                low, high = spread.memo["extent"]
            self._extent = low - shift, high - shift
        return self._extent

    def gap(self) -> int:
        """The least distance between two lanes' places."""
        spread = self.region.spread
        if self.region.lanes.count == 1:
            return _ALONE
        if spread is None or spread.step:
            return spread.step if spread else 0
        if "gap" not in spread.memo:
            unit = lowest_bit(spread.grain | 4)
            places = spread.elements(unit)
            least = (places[1:] - places[:-1]).min()
            if least < 0:
                places = np.sort(places)
                least = (places[1:] - places[:-1]).min()
            spread.memo["gap"] = int(least) * unit
        gap: int = spread.memo["gap"]
        return gap

    def add(self, start: int, end: int, kind: int) -> bool:
        """Says whether that took a new window."""
        alone = self.region.lanes.count == 1
        for window in self.windows[-4:]:
            if window[2] == kind and (alone or (start <= window[1] and window[0] <= end)):
                window[:2] = min(start, window[0]), max(end, window[1])
                return False
        self.windows.append([start, end, kind])
        return True


class Backlog:
    """`patterns` and `hulls` cover every access that a new one might race with, kept or not."""

    def __init__(self) -> None:
        self.classes = 0
        self.fresh: list[tuple[int, int, Access, Clocks]] = []  # in no pattern yet
        self.fresh_lanes = 0
        self.kept: dict[object, Footprint] = {}  # oldest first
        self.kept_lanes = 0
        self.patterns: dict[tuple[object, Lanes], _Pattern] = {}
        self.windows = 0
        self.hulls: dict[int, tuple[int, int]] = {}  # by class
        self.refusals = 0

    def accepts(self, time: int, manner: int, access: Access, clocks: Clocks) -> bool:
        """Keep an access if it is plainly harmless. If not, the caller must check and record it."""
        if self.refusals >= _MOST_REFUSALS:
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

    def _pattern(self, region: Region) -> _Pattern:
        key = region.spread, region.lanes
        pattern = self.patterns.get(key)
        if pattern is None:
            pattern = self.patterns[key] = _Pattern(region)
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
        width = access.size if kind == _WRITE else 0  # that each lane must have to itself
        for other, (low, high) in self.hulls.items():
            if other & rivals and low < own.extent()[1] + end and own.extent()[0] + start < high:
                return False
        for pattern in self.patterns.values():
            for low, high, other in pattern.windows:
                if not other & rivals:
                    continue
                if pattern is not own or (low, high) != (start, end):
                    (first, last), (own_first, own_last) = pattern.extent(), own.extent()
                    if first + low >= own_last + end or own_first + start >= last + high:
                        continue
                    if pattern is not own:
                        return False
                width = max(width, max(end, high) - min(start, low))
        return not width or width <= own.gap()

    def fold(self) -> None:
        """Let go of the patterns, and remember only the range that each class has touched."""
        self._digest()
        for pattern in self.patterns.values():
            for start, end, kind in pattern.windows:
                first, last = pattern.extent()
                low, high = self.hulls.get(kind, (_ALONE, 0))
                self.hulls[kind] = min(low, first + start), max(high, last + end)
        self.patterns, self.windows = {}, 0

    def drain(self) -> list[Footprint]:
        """Hand over the accesses that were kept, oldest first."""
        self._digest()
        if self.is_full or len(self.patterns) > _MOST_WINDOWS:
            self.fold()
        footprints, self.kept, self.kept_lanes = list(self.kept.values()), {}, 0
        return footprints
