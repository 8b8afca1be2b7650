"""The bytes behind a buffer, which outlive launches."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:  # only a program with images pays for their tables
    from spirvm.diagnostics.context import HostSite
    from spirvm.memory.images import Layout

Bytes = np.ndarray[tuple[int, ...], np.dtype[np.uint8]]
ALIGNMENT = 128


def address_of(data: Bytes) -> int:
    return int(data.__array_interface__["data"][0])


def aligned_zeros(size: int, alignment: int = ALIGNMENT) -> Bytes:
    """Zeroed bytes at an aligned host address. Untouched pages cost no memory."""
    room = np.zeros(size + alignment, np.uint8)
    start = -address_of(room) % alignment
    return room[start : start + size]


class Storage:
    """`data`, and which of its bits were ever given a value.

    `defined` has a 1 for each such bit, and is None in the usual case that all were.
    `address` is set for SVM and USM, whose pointers are the host's own.
    """

    created: "Callable[[], HostSite | None] | None" = None  # where the host made it
    label = "a shared allocation"  # for a report, if it has an address
    searches: int | None = None  # so far, for the host's unseen stores. None if it can make none

    def __init__(self, data: Bytes, written: bool = True, address: int | None = None) -> None:
        self.data = data
        self.defined: Bytes | None = None if written else aligned_zeros(len(data))
        self.address = address
        self.freed = False

    def mask(self) -> Bytes:
        """`defined`, which is made if need be, so that some bits may be cleared."""
        if self.defined is None:
            self.defined = np.full(len(self.data), 0xFF, np.uint8)
        return self.defined

    def mark_written(self, offset: int = 0, size: int | None = None) -> None:
        """Record that the host wrote these bytes, or may have."""
        if size is None:
            size = len(self.data) - offset
        if size == len(self.data):
            self.defined = None
        elif self.defined is not None:
            self.defined[offset : offset + size] = 0xFF

    def copy_from(self, offset: int, source: "Storage", source_offset: int, size: int) -> None:
        """Copy bytes together with their definedness."""
        here, there = slice(offset, offset + size), slice(source_offset, source_offset + size)
        self.data[here] = source.data[there]
        if source.defined is None:
            self.mark_written(offset, size)
            return
        self.mask()[here] = source.defined[there]


class Window(NamedTuple):
    """A pointer argument: the bytes that a kernel may reach, and where in them it points."""

    storage: Storage
    start: int
    size: int
    read_only: bool = False
    pointer: int = 0  # from `start`; an SVM pointer may point into the middle of its allocation
    image: "Layout | None" = None  # if the argument is an image
    write_only: bool = False


class LocalSize(NamedTuple):
    """A `local` pointer argument."""

    size: int
