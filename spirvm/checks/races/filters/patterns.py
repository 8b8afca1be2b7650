"""Summaries of where accesses went, cheap enough to compare without looking at each lane."""

from bisect import bisect_left, bisect_right

import numpy as np

from spirvm.checks.races import tuning
from spirvm.checks.races.core.footprint import lowest_bit
from spirvm.memory.region import Region

_ALONE = 1 << 62


class Ranges:
    """A set of bytes. When it gets too ragged it grows to the one range around them all."""

    def __init__(self) -> None:
        self.edges: list[int] = []  # a start, an end, a start...

    def add(self, start: int, end: int) -> None:
        edges = self.edges
        first, last = bisect_left(edges, start), bisect_right(edges, end)
        edges[first:last] = [start] * (first % 2 == 0) + [end] * (last % 2 == 0)
        if len(edges) > tuning.RANGE_EDGES:
            del edges[1:-1]

    def meets(self, start: int, end: int) -> bool:
        first = bisect_right(self.edges, start)
        return first % 2 == 1 or first != bisect_left(self.edges, end)


class Pattern:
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

    def spans(self) -> list[tuple[int, int, int]]:
        """Each window's class, and the bytes from its least lane's to its greatest's."""
        first, last = self.extent() if self.windows else (0, 0)
        return [(kind, first + start, last + end) for start, end, kind in self.windows]

    def hull(self) -> tuple[int, int, int]:
        """One window around them all, with all their classes."""
        starts, ends, kinds = zip(*self.windows, strict=True)
        return min(starts), max(ends), sum({*kinds})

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

    def shift_of(self, inner: "Pattern") -> int | None:
        """If its lanes are among these, all at one distance from their places here: that."""
        spread, lanes, part = self.region.spread, self.region.lanes, inner.region.lanes
        if spread is None or part.count > lanes.count:
            return None
        at = part.index
        if lanes.everyone is not None:
            at = lanes.index.searchsorted(at)
            if (lanes.index.take(at, mode="clip") != part.index).any():
                return None
        other = inner.region.spread
        unit = lowest_bit(spread.grain | (other.grain if other else 0) | 4)
        shifts = (other.elements(unit) if other else 0) - spread.elements(unit).take(at)
        return int(shifts[0]) * unit if (shifts == shifts[0]).all() else None

    def add(self, start: int, end: int, kind: int) -> bool:
        """Says whether that took a new window."""
        alone = self.region.lanes.count == 1
        for window in self.windows[-4:]:
            if window[2] == kind and (alone or (start <= window[1] and window[0] <= end)):
                window[:2] = min(start, window[0]), max(end, window[1])
                return False
        self.windows.append([start, end, kind])
        return True
