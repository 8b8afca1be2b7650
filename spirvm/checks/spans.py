"""A log of the bytes that accesses touched, for checks that compare two sets of them afterwards."""

from typing import NamedTuple

import numpy as np

from spirvm.diagnostics import Place, Step
from spirvm.ir.ssa import Node
from spirvm.lanes.events import Access
from spirvm.lanes.grid import Grid
from spirvm.lanes.linear import Array

START, END, ITEM, SOURCE, TIME = range(5)  # the rows of a table, which has a column an access
_FIRST_TIDY = 1 << 18  # columns, counting each part that waits as `_PART` more
_PART = 16


class Source(NamedTuple):
    """An instruction, and the allocation that it used as that was then."""

    action: str
    node: Node
    grid: Grid
    place: Place
    start: int
    stride: int

    def step(self, item: int) -> Step:
        return Step(self.action, self.node.site, self.grid.work_item(item))

    def place_of(self, position: int, length: int) -> Place:
        offset = position - self.start
        return self.place._replace(offset=offset % (self.stride or offset + 1), length=length)


class Sources(list[Source]):
    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}

    def number(self, access: Access) -> int:
        allocation = access.region.allocation
        key = access.node, access.action, allocation, allocation.stride
        if key not in self._numbers:
            self._numbers[key] = len(self)
            where = allocation.place(0, 0), allocation.start, allocation.stride
            self.append(Source(access.action, access.node, access.region.lanes.batch.grid, *where))
        return self._numbers[key]


class Spans:
    """Unless it `keeps_all`, a span that earlier ones cover is dropped."""

    def __init__(self, keeps_all: bool = False) -> None:
        self.keeps_all = keeps_all
        self._table = np.empty((5, 0), np.int64)
        self._parts: list[Array] = []
        self._waiting = 0

    def __len__(self) -> int:
        return self._table.shape[1] + self._waiting

    def add(self, starts: Array, size: int, items: Array, source: int, time: int = 0) -> None:
        part = np.empty((5, len(starts)), np.int64)
        part[START], part[END], part[ITEM] = starts, starts + size, items
        part[SOURCE], part[TIME] = source, time
        self._parts.append(part)
        self._waiting += len(starts) + _PART
        if self._waiting > max(_FIRST_TIDY, self._table.shape[1]):
            self.table()

    def table(self) -> Array:
        """In the order of their starts."""
        if self._parts:
            table = np.concatenate([self._table, *self._parts], 1)
            order = table[START].argsort(kind="stable")
            if not self.keeps_all:
                ends = table[END][order]
                order = order[np.append(True, ends[1:] > np.maximum.accumulate(ends)[:-1])]
            self._table, self._parts, self._waiting = table[:, order], [], 0
        return self._table

    def keep(self, chosen: Array) -> None:
        self._table = self.table()[:, chosen]


class Overlap(NamedTuple):
    """A column of each table, and how many of the second's meet any of the first's."""

    first: list[int]
    second: list[int]
    number: int

    @property
    def start(self) -> int:
        return max(self.first[START], self.second[START])

    @property
    def length(self) -> int:
        return min(self.first[END], self.second[END]) - self.start


def overlap(first: Array, second: Array) -> Overlap | None:
    if not first.size or not second.size:
        return None
    reach = np.maximum.accumulate(first[END])
    earliest = reach.searchsorted(second[START], "right")  # to end after each one's start
    meets = earliest < first[START].searchsorted(second[END])
    if not meets.any():
        return None
    at = meets.argmax()
    return Overlap(first[:, earliest[at]].tolist(), second[:, at].tolist(), int(meets.sum()))
