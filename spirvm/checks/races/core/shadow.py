"""For each cell of a memory, two of its writers and two of its readers.

The two are the lowest and the highest work-item whose access no barrier has settled. Groups are
ranges of work-items, so whatever is unordered with any such access is unordered with one of them.
"""

import numpy as np

from spirvm.checks.races import tuning
from spirvm.checks.races.core.clocks import Clocks
from spirvm.checks.races.core.footprint import PLAIN, SCOPE, WRITES, Footprint
from spirvm.checks.races.core.pages import HashedPages, Pages
from spirvm.ir.ssa import Node
from spirvm.lanes.grid import Grid
from spirvm.lanes.linear import Array, pick

_WIDEST_CELL = 16
_MANNER_BITS = 5


class Stamps:
    """A stamp is a work-item's number over a time, in 63 bits. 0 is no access."""

    def __init__(self, grid: Grid) -> None:
        self.shift = 63 - (grid.group_count * grid.group_size).bit_length()
        self.time_mask = (1 << self.shift) - 1
        self.item_mask = (1 << 63) - 1 - self.time_mask
        self.nodes: list[Node] = []
        self._numbers: dict[Node, int] = {}
        self._effects = np.zeros(1024, np.int32)  # by time: an instruction's number over a flags

    def note(self, time: int, node: Node, flags: int) -> None:
        if node not in self._numbers:
            self._numbers[node] = len(self.nodes)
            self.nodes.append(node)
        if time >= len(self._effects):
            self._effects.resize(2 * time, refcheck=False)
        self._effects[time] = self._numbers[node] << _MANNER_BITS | flags

    def of(self, footprint: Footprint, items: Array) -> Array:
        self.note(footprint.time, footprint.node, footprint.flags)
        return items << self.shift | footprint.time

    def kinds(self, stamps: Array) -> Array:
        return self._effects.take(stamps & self.time_mask) & (1 << _MANNER_BITS) - 1

    def flags(self, stamp: int) -> int:
        return int(self._effects.item(stamp & self.time_mask)) & (1 << _MANNER_BITS) - 1

    def instructions(self, stamps: Array) -> Array:
        """Positions in `nodes`."""
        return self._effects.take(stamps & self.time_mask) >> _MANNER_BITS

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
        self.writers: list[Array] = []
        self.readers: list[Array] = []
        self.oldest = 0  # no stamp is from before this time
        self.size = size if size > tuning.UNPAGED_BYTES and not dense else 0  # if it is to be paged
        self.pages: Pages | None = None
        self.room = 0 if self.size else size + -size % _WIDEST_CELL  # in bytes of memory

    def forget(self, now: int) -> None:
        """Every access so far is before all that can follow."""
        self.writers, self.readers, self.oldest = [], [], now

    def cells(self, footprint: Footprint) -> tuple[Array, Array]:
        """The cells of each lane in turn, and the work-item for each."""
        if (grain := footprint.grain) < self.unit:
            for pair in (self.writers, self.readers):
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
        if (start | size) & unit - 1 or size > tuning.SCALAR_CELLS * unit:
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
        each, pairs = tiny.page // self.unit, (self.writers, self.readers)
        cells = (tiny.pages()[:, None] * each + np.arange(each)).ravel()
        self.pages, self.room, self.writers, self.readers = (
            Pages(self.size, tuning.PAGE_BYTES),
            0,
            [],
            [],
        )
        moved = self._paged(self.pages, cells)
        for old, new in zip(pairs, (self.writers, self.readers), strict=True):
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
            for plane in (*self.writers, *self.readers):
                plane.resize(self.room // self.unit, refcheck=False)
        return moved

    def _highest(self, pair: list[Array]) -> Array:
        if not pair:
            pair.append(np.zeros(self.room // self.unit, np.int64))
        return pair[0]

    def witnesses(self, cells: Array, items: Array, readers: bool) -> tuple[Array, Array]:
        """The stamps of other work-items on some cells: positions, and stamps."""
        positions, found = [], []
        book = self.stamps
        own = items << book.shift
        for pair in (self.writers, self.readers) if readers else (self.writers,):
            for plane, flip in zip(pair, (0, book.item_mask), strict=False):
                stamps = pick(plane, cells)
                if np.count_nonzero(stamps):
                    foreign = (stamps ^ (own ^ flip if flip else own)) >> book.shift
                    if len(at := np.logical_and(foreign, stamps).nonzero()[0]):
                        positions.append(at)
                        found.append(pick(stamps, at) ^ flip)
        if not positions:
            return cells[:0], cells[:0]
        return np.concatenate(positions), np.concatenate(found)

    def unwritten_since(self, time: int, cells: Array) -> Array:
        """Positions among some cells."""
        return (pick(self.writers[0], cells) & self.stamps.time_mask < time).nonzero()[0]

    def collisions(self, cells: Array) -> tuple[Array, Array]:
        """The positions whose cell occurs at another position too, and such another for each."""
        scratch, positions = self._highest(self.writers), np.arange(len(cells))
        saved = pick(scratch, cells)
        scratch[cells[::-1]] = positions[::-1]
        winners = pick(scratch, cells)
        scratch[cells] = saved
        losers = (winners != positions).nonzero()[0]
        return losers, winners.take(losers)

    def record(self, footprint: Footprint, cells: Array, items: Array, harmless: bool) -> None:
        """`harmless` says that the access came after all that it conflicts with, and alone."""
        stamps, flags = self.stamps.of(footprint, items), footprint.flags
        if not flags & WRITES:
            self._merge(self.readers, cells, stamps, footprint.clocks)
        elif harmless and flags & SCOPE == PLAIN:
            self._highest(self.writers)[cells] = stamps
            for plane in self.writers[1:]:
                plane[cells] = stamps ^ self.stamps.item_mask
            for plane in self.readers:
                plane[cells] = 0
        else:
            if flags & SCOPE != PLAIN and self.writers:
                self._spare_plain_write(cells)
            self._merge(self.writers, cells, stamps, footprint.clocks)

    def _spare_plain_write(self, cells: Array) -> None:
        """Later atomics can race with it, so it moves to the readers, whom they also check."""
        old = self.writers[0].take(cells)
        plain = (self.stamps.kinds(old) & SCOPE == PLAIN).nonzero()[0]
        if len(plain):
            cells = cells.take(plain)
            self._merge(self.readers, cells, old.take(plain), None)
            for plane in self.writers:
                plane[cells] = 0

    def _merge(self, pair: list[Array], cells: Array, stamps: Array, clocks: Clocks | None) -> None:
        book = self.stamps
        settles = bool(pair) and clocks is not None and clocks.latest > self.oldest
        if len(pair) < 2:
            pair.append(book.flipped(pair[0]) if pair else np.zeros_like(self._highest(pair)))
        for plane, flip in zip(pair, (0, book.item_mask), strict=True):
            if settles and clocks is not None and np.count_nonzero(old := pick(plane, cells)):
                old ^= flip
                done = clocks.separate(
                    old >> book.shift, old & book.time_mask, stamps >> book.shift
                )
                plane[cells[done]] = 0
            np.maximum.at(plane, cells, stamps ^ flip)
