"""Gives each page of a memory a slot when it is first touched. Slot 0 is no page's."""

import numpy as np

from spirvm.checks.races import tuning
from spirvm.lanes.linear import Array

_MIXER = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio


class Pages:
    """Through a table with an entry for every page."""

    def __init__(self, size: int, page: int) -> None:
        self.page, self.count = page, 1
        self.table = np.zeros(size // page + 1, np.int32)

    def _find(self, pages: Array) -> Array:
        return self.table.take(pages)

    def _add(self, fresh: Array) -> None:
        self.table[fresh] = np.arange(len(fresh)) + self.count

    def slot(self, page: int) -> int:
        """One page's, or 0."""
        return int(self.table.item(page))

    def slots(self, pages: Array) -> Array:
        found = self._find(pages)
        if np.count_nonzero(found) == len(found):
            return found
        fresh = pages[found == 0]
        fresh = np.unique(fresh[np.diff(fresh, prepend=-1) != 0])
        self._add(fresh)
        self.count += len(fresh)
        return self._find(pages)


class HashedPages(Pages):
    """Through a hash table, so that a page can be as small as an element."""

    def __init__(self, size: int, page: int) -> None:
        super().__init__(0, page)
        self.keys = np.zeros(1, np.min_scalar_type(size // page))  # each slot's page
        self.next_look = 0  # the count at which `has_filled` looks again

    def pages(self) -> Array:
        """Those of slot 1 and on."""
        return self.keys[1 : self.count].astype(np.int64)

    def has_filled(self, page: int, waste: int) -> bool:
        """Whether pages of another size would cover at most `waste` times as many bytes."""
        if self.count < self.next_look:
            return False
        self.next_look = 2 * self.count
        covered = len(np.unique(self.pages() // (page // self.page))) * page
        return covered <= waste * self.count * self.page

    def slot(self, page: int) -> int:
        table = self.table
        at = (page * _MIXER % (1 << 64) >> 32) * len(table) >> 32
        while (slot := table.item(at % len(table))) and self.keys.item(slot) != page:
            at += 1
        return int(slot)

    def _buckets(self, pages: Array) -> Array:
        mixed = pages.astype(np.uint64) * np.uint64(_MIXER) >> 32
        return (mixed * len(self.table) >> 32).view(np.int64)

    def _find(self, pages: Array) -> Array:
        found = np.zeros(len(pages), np.int64)
        asking = np.arange(len(pages))
        at = self._buckets(pages)
        while len(asking):
            found[asking] = slots = self.table.take(at, mode="wrap")
            taken = (slots != 0) & (self.keys.take(slots) != pages.take(asking))
            asking, at = asking[taken], at[taken] + 1
        return found

    def _add(self, fresh: Array) -> None:
        first, end = self.count, self.count + len(fresh)
        if end > len(self.keys):
            self.keys.resize(end + end // 8, refcheck=False)
        self.keys[first:end] = fresh
        if 3 * end > 2 * len(self.table):
            self.table, first = np.zeros(5 * end // 2, np.int32), 1
        for start in range(first, end, tuning.HASH_CHUNK):
            self._insert(np.arange(start, min(start + tuning.HASH_CHUNK, end)))

    def _insert(self, slots: Array) -> None:
        table, at = self.table, self._buckets(self.keys.take(slots))
        while len(slots):
            free = table.take(at) == 0
            table[at[free]] = slots[free]
            left = table.take(at) != slots
            slots, at = slots[left], (at[left] + 1) % len(table)
