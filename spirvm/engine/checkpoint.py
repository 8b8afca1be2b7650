"""Keeps what an interpreted launch overwrites, so that it can begin again in native code."""

import numpy as np

from spirvm.engine.interpreter.run import Run
from spirvm.lanes.events import Access, Observer
from spirvm.memory.allocation import Allocation
from spirvm.memory.storage import Bytes, Storage

_FREE_BYTES, _BYTES_AN_ITEM = 4 << 20, 256  # that are copied whole, before the launch
_CHUNK = 1 << 16
# Observers hear of these only after they have written.
_HEARD_LATE = frozenset({"OpAtomicCompareExchange", "OpAtomicCompareExchangeWeak"})


def written(run: Run) -> list[Storage]:
    changing = (each for each in run.space.allocations if each.written and not each.read_only)
    return [*{each.storage: None for each in changing if len(each.storage.data)}]


class _Copy:
    """Of some chunks of a storage. Only from `low` to `high` is put back: the rest may be the
    host's to change."""

    def __init__(self, storage: Storage) -> None:
        self.storage, self.defined = storage, storage.defined
        self.planes = [storage.data] + ([] if self.defined is None else [self.defined])
        self.chunks: dict[int, list[Bytes]] = {}  # by start
        self.low, self.high = len(storage.data), 0

    def take_whole(self) -> None:
        self.chunks[0] = [plane.copy() for plane in self.planes]
        self.low, self.high = 0, len(self.storage.data)

    def take(self, access: Access) -> None:
        starts = access.region.positions()
        self.low = min(self.low, starts.min().item())
        self.high = max(self.high, starts.max().item() + access.size)
        for first in np.unique(starts // _CHUNK * _CHUNK).tolist():
            for at in range(first, first + _CHUNK + access.size - 1, _CHUNK):
                if at not in self.chunks:
                    self.chunks[at] = [plane[at : at + _CHUNK].copy() for plane in self.planes]

    def put_back(self) -> None:
        for at, copies in self.chunks.items():
            part = slice(max(self.low - at, 0), max(self.high - at, 0))
            for plane, copy in zip(self.planes, copies, strict=True):
                plane[at : at + len(copy)][part] = copy[part]
        self.storage.defined = self.defined


class Checkpoint(Observer):
    """Small buffers are copied at once. Large and shared ones are copied as they are written, if
    the kernel has a loop: without one, the launch's size tells whether it will be long."""

    def __init__(self, run: Run) -> None:
        super().__init__(run.launch)
        program, room = run.plan.program, _FREE_BYTES + _BYTES_AN_ITEM * run.grid.item_count
        self._can_watch = bool(program.loops) and _HEARD_LATE.isdisjoint(program.instructions)
        self._whole: dict[Storage, _Copy] = {}
        self._watched: dict[Storage, _Copy] = {}
        self.is_complete = True
        for storage in written(run):
            if storage.address is None and len(storage.data) <= room:
                room -= len(storage.data)
                self._whole[storage] = _Copy(storage)
                self._whole[storage].take_whole()
        run.space.each_allocation(self._watch)

    def _watch(self, allocation: Allocation) -> None:
        storage = allocation.storage
        is_kept = not allocation.owned and len(storage.data) and storage not in self._whole
        if not is_kept or allocation.read_only or not allocation.written:
            return
        if not (self._can_watch and self.is_complete):
            self.is_complete = False
            return
        if not self._watched:
            self.launch.observe(self)
        self._watched.setdefault(storage, _Copy(storage))
        allocation.watched = True

    def on_access(self, access: Access) -> None:
        if access.action != "read" and access.size:
            if copy := self._watched.get(access.region.allocation.storage):
                copy.take(access)

    def restore(self) -> None:
        for copy in (*self._whole.values(), *self._watched.values()):
            copy.put_back()

    def drop(self) -> None:
        self._whole, self._watched, self.is_complete = {}, {}, False
