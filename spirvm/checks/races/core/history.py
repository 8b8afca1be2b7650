"""Every access to a memory, for the cases in which the shadow's two of a kind are too few."""

from array import array
from bisect import bisect_left

import numpy as np

from spirvm.checks.races import tuning
from spirvm.checks.races.core.footprint import Footprint
from spirvm.checks.races.core.paths import runs
from spirvm.checks.races.core.shadow import Stamps
from spirvm.lanes.linear import Array


class _Log:
    """Accesses of one kind and size, oldest first."""

    def __init__(self) -> None:
        self.starts, self.stamps = array("q"), array("q")
        self.horizon = -1  # the time of the last that was dropped


class History:
    """The shadow keeps the lowest and the highest work-item. A barrier that orders those orders
    all between, but a release does not."""

    def __init__(self, stamps: Stamps) -> None:
        self.stamps = stamps
        self.logs: dict[tuple[int, int], _Log] = {}  # by flags and size

    def _log(self, flags: int, size: int) -> _Log:
        log = self.logs.get((flags, size)) or self.logs.setdefault((flags, size), _Log())
        if len(log.stamps) > tuning.HISTORY_LANES:
            half = len(log.stamps) // 2 + 1
            log.horizon = log.stamps[half - 1] & self.stamps.time_mask
            del log.starts[:half], log.stamps[:half]
        return log

    def add(self, footprint: Footprint) -> None:
        log = self._log(footprint.flags, footprint.size)
        log.starts.frombytes(footprint.positions().astype(np.int64).tobytes())
        log.stamps.frombytes(self.stamps.of(footprint, footprint.items).tobytes())

    def add_one(self, flags: int, start: int, size: int, stamp: int) -> None:
        log = self._log(flags, size)
        log.starts.append(start)
        log.stamps.append(stamp)

    def find(self, flags: int, places: Array, since: Array) -> tuple[Array, Array, bool]:
        """Each work-item's latest access of a kind to some bytes, each since its own time.

        Gives positions among `places`, stamps, and whether those are all.
        """
        order, oldest, mask = places.argsort(), int(since.min()), self.stamps.time_mask
        positions, found, complete = [places[:0]], [places[:0]], True
        for (kind, size), log in self.logs.items():
            if kind != flags:
                continue
            first = bisect_left(log.stamps, oldest, key=lambda stamp: stamp & mask)
            starts, stamps = (np.frombuffer(x[first:], np.int64) for x in (log.starts, log.stamps))
            lows, highs = (places[order].searchsorted(x) for x in (starts, starts + size))
            rows = self._latest(starts, stamps, (lows < highs).nonzero()[0])
            counts = highs[rows] - lows[rows]
            complete &= log.horizon < oldest and counts.sum() <= tuning.HISTORY_PAIRS
            if counts.sum() <= tuning.HISTORY_PAIRS:
                positions.append(order[runs(lows[rows], counts)])
                found.append(stamps[rows].repeat(counts))
        at, stamps = np.concatenate(positions), np.concatenate(found)
        recent = stamps & mask >= since[at]
        return at[recent], stamps[recent], bool(complete)

    def _latest(self, starts: Array, stamps: Array, rows: Array) -> Array:
        rows = rows[np.lexsort((stamps[rows], starts[rows]))]
        steps = (np.diff(x, append=-1) for x in (starts[rows], stamps[rows] >> self.stamps.shift))
        return rows[np.logical_or(*steps)]
