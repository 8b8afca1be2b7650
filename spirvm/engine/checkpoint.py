"""Keeps what an interpreted launch overwrites, so that it can begin again in native code."""

import mmap

import numpy as np

from spirvm.engine.interpreter.run import Run
from spirvm.lanes.events import Access, Observer
from spirvm.memory.allocation import Allocation
from spirvm.memory.copying import read_rows, write_rows
from spirvm.memory.storage import Bytes, Storage

_FREE_BYTES, _BYTES_AN_ITEM = 4 << 20, 256  # that are copied whole, before the launch
# Observers hear of these only after they have written.
_HEARD_LATE = frozenset({"OpAtomicCompareExchange", "OpAtomicCompareExchangeWeak"})


def written(run: Run) -> list[Storage]:
    changing = (each for each in run.space.allocations if each.written and not each.read_only)
    return [*{each.storage: None for each in changing if len(each.storage.data)}]


def _fresh_pages(like: Bytes) -> Bytes:
    """Zeros that cost only where they are touched. NumPy would clear megabytes at once."""
    return np.frombuffer(mmap.mmap(-1, len(like), access=mmap.ACCESS_COPY), np.uint8)


class _Copy:
    """Of a whole storage, or of just the bytes that are written: others may be the host's."""

    def __init__(self, storage: Storage) -> None:
        self.storage, self.defined = storage, storage.defined
        self.planes = [storage.data] + ([] if self.defined is None else [self.defined])
        self.copies: list[Bytes] = []
        self.taken: Bytes | None = None  # 1 for each byte that the copies have, unless all

    def take_whole(self) -> None:
        self.copies = [plane.copy() for plane in self.planes]

    def take(self, access: Access) -> None:
        region, size = access.region, access.size
        if self.taken is None:
            self.taken, *self.copies = map(_fresh_pages, (self.storage.data, *self.planes))
        if (taken := read_rows(region, self.taken, size).view(bool)).all():
            return
        for plane, copy in zip(self.planes, self.copies, strict=True):
            rows = read_rows(region, plane, size)
            if taken.any():
                np.copyto(rows, read_rows(region, copy, size), where=taken)
            write_rows(region, copy, rows, size)
        write_rows(region, self.taken, 1, size)

    def put_back(self) -> None:
        for plane, copy in zip(self.planes, self.copies, strict=False):
            np.copyto(plane, copy, where=self.taken is None or self.taken.view(bool))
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
        self._written = written(run)
        # Beside a sub-buffer, the host may be writing to one that it has mapped.
        spanned = {
            x.storage for x in run.space.allocations if x.size == len(x.storage.data) and x.written
        }
        for storage in self._written:
            if storage in spanned and storage.address is None and len(storage.data) <= room:
                room -= len(storage.data)
                self._whole[storage] = _Copy(storage)
                self._whole[storage].take_whole()
        run.space.each_allocation(self._watch)

    def _watch(self, allocation: Allocation) -> None:
        storage = allocation.storage
        is_kept = not allocation.owned and len(storage.data) and storage not in self._whole
        # What an address leads to, where arguments share a storage, does not count as `written`.
        may_write = allocation.written or storage in self._written
        if not (is_kept and may_write) or allocation.read_only:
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
                try:
                    copy.take(access)
                except OSError:  # there is no room, and the interpreter needs none
                    self.drop()

    def restore(self) -> None:
        for copy in (*self._whole.values(), *self._watched.values()):
            copy.put_back()

    def drop(self) -> None:
        self._whole, self._watched, self.is_complete = {}, {}, False
