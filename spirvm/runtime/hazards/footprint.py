"""The bytes of one storage that a command read, or wrote."""

from typing import NamedTuple

import numpy as np

from spirvm.diagnostics import Place, Step
from spirvm.ir.ssa import Node
from spirvm.lanes.events import Access
from spirvm.memory.allocation import Allocation
from spirvm.memory.region import Region
from spirvm.memory.storage import Bytes
from spirvm.runtime.commands.command import Use

_MOST_SOURCES = 255


def first_run(flags: np.ndarray) -> tuple[int, int] | None:
    """The start and the length of the first run of flags that are set."""
    first = int(flags.argmax())
    if not flags[first]:
        return None
    return first, int(flags[first:].argmin()) or len(flags) - first


class Source(NamedTuple):
    """An instruction of a kernel, and the allocation that it used, from `start` in the storage."""

    step: Step
    place: Place
    start: int


class Footprint:
    """The bytes from `start` to `end`. Where there are `marks`, only those not marked 0.

    A kernel's marks count its `sources` from 1.
    """

    def __init__(self, start: int, end: int, writes: bool, atomic: bool = False) -> None:
        self.start, self.end, self.writes, self.atomic = start, end, writes, atomic
        self.marks: Bytes | None = None
        self.sources: list[Source] = []

    @property
    def mark_bytes(self) -> int:
        """The memory that its marks take."""
        return 0 if self.marks is None else len(self.marks) * self.marks.strides[0]

    def common(self, other: "Footprint") -> tuple[int, int] | None:
        """The start and the length of the first run of bytes that are in both."""
        start, end = max(self.start, other.start), min(self.end, other.end)
        if start >= end:
            return None
        masks = [
            each.marks[start - each.start : end - each.start] != 0
            for each in (self, other)
            if each.marks is not None and each.mark_bytes
        ]
        if not masks:
            return start, end - start
        run = first_run(masks[0] & masks[-1])
        return run and (start + run[0], run[1])

    def source_at(self, position: int) -> Source | None:
        if self.marks is None or not self.sources:
            return None
        mark = int(self.marks[position - self.start])
        return self.sources[mark - 1] if mark < _MOST_SOURCES else None


def footprint_of(use: Use) -> Footprint:
    footprint = Footprint(use.start, use.start + use.size, use.writes)
    if use.rows:
        footprint.marks = np.zeros(use.size, np.uint8)
        np.ndarray(use.rows[0], np.uint8, footprint.marks, 0, use.rows[1])[...] = 1
    return footprint


def extent_of(region: Region, size: int) -> tuple[int, int]:
    """Of an access, in its storage."""
    spread = region.spread
    if spread is None:
        return region.start, region.start + size
    if spread.step:
        first = region.start + spread.first
        return first, first + spread.step * (region.lanes.count - 1) + size
    if extent_of not in spread.memo:
        offsets = spread.elements(1)
        spread.memo[extent_of] = int(offsets.min()), int(offsets.max())
    low, high = spread.memo[extent_of]
    return region.start + low, region.start + high + size


class KernelFootprint(Footprint):
    """It grows with each access, until `close`."""

    marks: Bytes

    def __init__(self, size: int, writes: bool, atomic: bool) -> None:
        super().__init__(size, 0, writes, atomic)
        self.marks = np.zeros(size, np.uint8)
        self._numbers: dict[tuple[Node, Allocation], int] = {}

    def add(self, access: Access) -> None:
        region, size = access.region, access.size
        allocation = region.allocation
        mark = self._numbers.get((access.node, allocation))
        if mark is None:
            step = Step("write" if self.writes else "read", access.node.site)
            self.sources.append(Source(step, allocation.place(0, 0), allocation.start))
            mark = self._numbers[access.node, allocation] = min(len(self.sources), _MOST_SOURCES)
        start, end = extent_of(region, size)
        self.start, self.end = min(self.start, start), max(self.end, end)
        if region.spread is None or region.spread.step == size:
            self.marks[start:end] = mark
            return
        grain = region.grain | size | 8
        unit = grain & -grain
        words = self.marks[: len(self.marks) // unit * unit].view(f"u{unit}")
        positions = region.positions(unit)
        for word in range(size // unit):
            words[word:][positions] = int.from_bytes(bytes([mark] * unit))

    def close(self) -> "KernelFootprint":
        used = self.marks[self.start : self.end]
        if len(used) and used.min() == used.max():  # as when one instruction sweeps a range
            self.marks = np.broadcast_to(used[0], len(used))
        else:
            self.marks = used.copy() if 2 * len(used) < len(self.marks) else used
        self._numbers = {}
        return self
