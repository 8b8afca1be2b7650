"""All that a launch finds in place, besides its module, its sizes and its options."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from spirvm.memory.storage import Bytes, Storage, Window, aligned_zeros

# The device's settings that decide whether a launch is accepted.
LIMITS = ("work_group_size", "local_memory", "constant_memory")
_PAGE = 4096  # a window keeps its place in one, and so its alignment


def copy_of(storage: Storage, start: int = 0, end: int | None = None, origin: int = 0) -> Storage:
    """The bytes from `start` to `end`, in a storage that begins at `origin`."""
    end = len(storage.data) if end is None else end

    def part(data: Bytes) -> Bytes:
        copy = aligned_zeros(end - origin)
        copy[start - origin :] = data[start:end]
        return copy

    twin = Storage(part(storage.data), address=storage.address)
    twin.defined = None if storage.defined is None else part(storage.defined)
    twin.freed = storage.freed
    return twin


def window_bytes(window: Window) -> Bytes:
    return window.storage.data[window.start : window.start + window.size]


class Snapshot(NamedTuple):
    windows: tuple[Window | None, ...]  # by argument; those that overlap share a storage
    shared: tuple[Window, ...]  # whole SVM and USM allocations, which an address may lead to
    absent: tuple[tuple[int, int], ...]  # the addresses and sizes of those that were left out
    kept: Mapping[Storage, int]  # the addresses that earlier launches saw, and may have stored
    kept_end: int
    variables: Mapping[int, Storage]  # of the program's scope, by id
    constructed: int  # how many of the module's constructors have run
    limits: Mapping[str, int]
    queue_size: int  # of the default queue on the device; 0 without one

    def copy(self) -> "Snapshot":
        """Of a buffer, only what the arguments span. Variables are never changed in place."""
        given = [window for window in self.windows if window]
        copies, origins = {}, {}
        for storage in dict.fromkeys(each.storage for each in (*given, *self.shared)):
            start, end = 0, len(storage.data)
            if storage.address is None:
                start = min(each.start for each in given if each.storage is storage)
                end = max(each.start + each.size for each in given if each.storage is storage)
            origins[storage] = start - start % _PAGE
            copies[storage] = copy_of(storage, start, end, origins[storage])

        def moved(window: Window) -> Window:
            start = window.start - origins[window.storage]
            return window._replace(storage=copies[window.storage], start=start)

        return self._replace(
            windows=tuple(window and moved(window) for window in self.windows),
            shared=tuple(map(moved, self.shared)),
            kept={copies[s]: at + origins[s] for s, at in self.kept.items() if s in copies},
        )

    def holding(self, arguments: Sequence[object]) -> "Snapshot":
        """A copy with these arrays in its windows, which `reduce` may have made shorter."""
        windows = tuple(
            window._replace(size=array.nbytes) if window and isinstance(array, np.ndarray) else None
            for window, array in zip(self.windows, arguments, strict=True)
        )
        copy = self._replace(windows=windows).copy()
        for window, array in zip(copy.windows, arguments, strict=True):
            if window and isinstance(array, np.ndarray):
                window_bytes(window)[:] = array.reshape(-1).view(np.uint8)
        return copy
