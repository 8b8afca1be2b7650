"""For each cell of a memory and each kind of access, two that were made.

The two are the lowest and the highest work-item whose access no barrier has settled. Groups are
ranges of work-items, so whatever is unordered with any such access is unordered with one of them.
"""

import numpy as np

from spirvm.checks.races import tuning
from spirvm.checks.races.core.clocks import Clocks
from spirvm.checks.races.core.footprint import COPIES, PLAIN_WRITE, Footprint, may_conflict
from spirvm.checks.races.core.pages import HashedPages, Pages
from spirvm.ir.ssa import Node
from spirvm.lanes.grid import Grid
from spirvm.lanes.linear import Array, pick

_WIDEST_CELL = 16
_FLAG_BITS = 5


class Stamps:
    """A stamp is a work-item's number over a time, in 63 bits. 0 is no access."""

    def __init__(self, grid: Grid) -> None:
        self.shift = 63 - (grid.group_count * grid.group_size).bit_length()
        self.time_mask = (1 << self.shift) - 1
        self.item_mask = (1 << 63) - 1 - self.time_mask
        self.nodes: list[Node] = []
        self._numbers: dict[Node, int] = {}
        self._origins: dict[int, object] = {}
        self._by_time = np.zeros(1024, np.int32)  # an instruction's number over its flags

    def note(self, time: int, node: Node, flags: int) -> None:
        if node not in self._numbers:
            self._numbers[node] = len(self.nodes)
            self.nodes.append(node)
        if time >= len(self._by_time):
            self._by_time.resize(2 * time, refcheck=False)
        self._by_time[time] = self._numbers[node] << _FLAG_BITS | flags

    def of(self, footprint: Footprint, items: Array) -> Array:
        self.note(footprint.time, footprint.node, footprint.flags)
        return items << self.shift | footprint.time

    def kinds(self, stamps: Array) -> Array:
        return self._by_time.take(stamps & self.time_mask) & (1 << _FLAG_BITS) - 1

    def parts(self, stamps: Array) -> tuple[Array, Array]:
        """The work-items, and the times."""
        return stamps >> self.shift, stamps & self.time_mask

    def instructions(self, stamps: Array) -> Array:
        """Positions in `nodes`."""
        return self._by_time.take(stamps & self.time_mask) >> _FLAG_BITS

    def origin(self, instruction: int) -> object:
        if instruction not in self._origins:
            self._origins[instruction] = self.nodes[instruction].site.origin
        return self._origins[instruction]

    def flipped(self, stamps: Array) -> Array:
        """Reverses the order of work-items, so that a maximum finds the lowest. Its own inverse."""
        return np.where(stamps, stamps ^ self.item_mask, 0)


class Shadow:
    """Cells are as wide as every access so far allows. A plane has a stamp for each cell.

    A pair of planes is the highest work-item, and then the lowest, flipped. The second is absent
    for as long as it would say the same as the first.
    """

    def __init__(self, stamps: Stamps, size: int, dense: bool) -> None:
        self.stamps, self.unit = stamps, _WIDEST_CELL
        self.planes: dict[int, list[Array]] = {}  # a pair for each kind, by its flags
        self.oldest = 0  # no stamp is from before this time
        self.size = size if size > tuning.UNPAGED_BYTES and not dense else 0  # if it is to be paged
        self.pages: Pages | None = None
        self.room = 0 if self.size else size + -size % _WIDEST_CELL  # in bytes of memory

    def forget(self, now: int) -> None:
        """Every access so far is before all that can follow."""
        self.planes, self.oldest = {}, now

    def cells(self, footprint: Footprint) -> tuple[Array, Array]:
        """The cells of each lane in turn, and the work-item for each."""
        if (grain := footprint.grain) < self.unit:
            for pair in self.planes.values():
                pair[:] = [plane.repeat(self.unit // grain) for plane in pair]
            self.unit = grain
        cells, items = footprint.positions(self.unit), footprint.items
        if (each := footprint.size // self.unit) > 1:
            cells, items = (cells[:, None] + np.arange(each)).ravel(), items.repeat(each)
        if self.size and self.pages is None:
            self.pages = self._pages_for(footprint, cells)
        elif isinstance(self.pages, HashedPages) and self.pages.has_filled(
            tuning.PAGE_BYTES, tuning.SPARSE_RATIO
        ):
            self._widen_pages(self.pages)
        return (cells if self.pages is None else self._paged(self.pages, cells)), items

    def run_of(self, start: int, size: int) -> range | None:
        """The cells of a few bytes, if they exist already and lie side by side."""
        unit, pages = self.unit, self.pages
        if (start | size) & unit - 1:
            return None
        if self.size:
            if pages is None:
                return None
            page, start = divmod(start, pages.page)
            if start + size > pages.page or not (slot := pages.slot(page)):
                return None
            start += slot * pages.page
        return range(start // unit, (start + size) // unit)

    def _pages_for(self, first: Footprint, cells: Array) -> Pages:
        """A buffer of which the launch seems to touch a little here and there gets tiny pages."""
        covered = len(np.unique(cells * self.unit // tuning.PAGE_BYTES)) * tuning.PAGE_BYTES
        scattered = (
            len(cells) >= tuning.SPARSE_SAMPLE
            and covered > tuning.SPARSE_RATIO * len(cells) * self.unit
        )
        if (
            scattered
            and self.size > tuning.SPARSE_RATIO * first.size * first.clocks.grid.item_count
        ):
            return HashedPages(self.size, self.unit)
        return Pages(self.size, tuning.PAGE_BYTES)

    def _widen_pages(self, tiny: HashedPages) -> None:
        """The launch has filled the gaps after all, and a table is quicker than a hash."""
        each, before = tiny.page // self.unit, self.planes
        cells = (tiny.pages()[:, None] * each + np.arange(each)).ravel()
        self.pages, self.room, self.planes = Pages(self.size, tuning.PAGE_BYTES), 0, {}
        moved = self._paged(self.pages, cells)
        for kind, old in before.items():
            new = self.planes[kind] = []
            while old:
                new.append(np.zeros(self.room // self.unit, np.int64))
                new[-1][moved] = old.pop(0)[each : each + len(cells)]

    def _paged(self, table: Pages, cells: Array) -> Array:
        bits = (table.page // self.unit).bit_length() - 1
        pages = cells >> bits
        moved: Array = cells + ((table.slots(pages) - pages) << bits)
        if (used := table.count * table.page) > self.room:
            self.room = max(used, self.room + self.room // 8)
            self.room += -self.room % _WIDEST_CELL
            for pair in self.planes.values():
                for plane in pair:
                    plane.resize(self.room // self.unit, refcheck=False)
        return moved

    def _pair(self, kind: int) -> list[Array]:
        if kind not in self.planes:
            self.planes[kind] = [np.zeros(self.room // self.unit, np.int64)]
        return self.planes[kind]

    def witnesses(self, flags: int, cells: Array, items: Array) -> tuple[Array, Array]:
        """Other work-items' accesses to some cells that may conflict: positions, and stamps."""
        positions, found, shift = [], [], self.stamps.shift
        own = items << shift
        for kind, pair in self.planes.items():
            flips = (0, self.stamps.item_mask) if may_conflict(kind, flags) else ()
            for plane, flip in zip(pair, flips, strict=False):
                stamps = pick(plane, cells)
                if np.count_nonzero(stamps):
                    foreign = (stamps ^ (own ^ flip if flip else own)) >> shift
                    if len(at := np.logical_and(foreign, stamps).nonzero()[0]):
                        positions.append(at)
                        found.append(pick(stamps, at) ^ flip)
        if not positions:
            return cells[:0], cells[:0]
        return np.concatenate(positions), np.concatenate(found)

    def may_omit(self, kind: int, cells: Array) -> Array:
        """For which cells another work-item lies between the two that are kept."""
        highest, *others = (plane.take(cells) for plane in self.planes[kind])
        lowest = self.stamps.flipped(others[0]) if others else highest
        return (highest >> self.stamps.shift) - (lowest >> self.stamps.shift) > 1

    def last_written(self, cells: Array) -> Array:
        """The time of a plain write to each cell, or 0."""
        if PLAIN_WRITE not in self.planes:
            return np.zeros_like(cells)
        return pick(self.planes[PLAIN_WRITE][0], cells) & self.stamps.time_mask

    def collisions(self, kind: int, cells: Array) -> tuple[Array, Array]:
        """The positions whose cell occurs at another position too, and such another for each."""
        scratch, positions = self._pair(kind)[0], np.arange(len(cells))
        saved = pick(scratch, cells)
        scratch[cells[::-1]] = positions[::-1]
        winners = pick(scratch, cells)
        scratch[cells] = saved
        losers = (winners != positions).nonzero()[0]
        return losers, winners.take(losers)

    def record(self, footprint: Footprint, cells: Array, items: Array, ordered: bool) -> None:
        """A plain write that is `ordered` after all other accesses stands for them from now on."""
        stamps, flags = self.stamps.of(footprint, items), footprint.flags
        if not ordered or flags & ~COPIES != PLAIN_WRITE:
            self._merge(flags, cells, stamps, footprint.clocks)
            return
        own = self._pair(flags)
        for pair in self.planes.values():
            for plane, flip in zip(pair, (0, self.stamps.item_mask), strict=False):
                plane[cells] = 0 if pair is not own else stamps ^ flip if flip else stamps

    def _merge(self, kind: int, cells: Array, stamps: Array, clocks: Clocks) -> None:
        is_new, pair = kind not in self.planes, self._pair(kind)
        settles = not is_new and clocks.latest > self.oldest
        if len(pair) < 2:
            pair.append(np.zeros_like(pair[0]) if is_new else self.stamps.flipped(pair[0]))
        for plane, flip in zip(pair, (0, self.stamps.item_mask), strict=True):
            if settles and np.count_nonzero(old := pick(plane, cells)):
                done = clocks.separate(*self.stamps.parts(old ^ flip), stamps >> self.stamps.shift)
                plane[cells[done]] = 0
            np.maximum.at(plane, cells, stamps ^ flip)
