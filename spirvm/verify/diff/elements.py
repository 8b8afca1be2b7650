"""Splits the bytes in which two results differ into elements, by what was stored there."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from spirvm.host.signatures import Array
from spirvm.ir import types
from spirvm.lanes.events import Access, Observer
from spirvm.verify.inspect.accesses import moves

_FLOAT = 0x80


def bytes_of(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


def _code(size: int, is_float: bool, place: int) -> int:
    """One byte says which byte of what scalar another is. 0 is unknown."""
    return size.bit_length() << 4 | _FLOAT * is_float | place


def _codes(leaves: Any, size: int) -> Array:
    codes = np.zeros(size, np.uint8)
    for at, width, is_float in leaves:
        for place in range(min(width, size - at)):
            codes[at + place] = _code(width, is_float, place)
    return codes


def _type_codes(of: types.Type, size: int) -> Array:
    leaves = types.leaves_of(of)
    return _codes(((at, leaf.size, isinstance(leaf, types.Float)) for at, leaf in leaves), size)


def _dtype_leaves(dtype: np.dtype[Any], start: int = 0) -> Any:
    if dtype.fields:
        for of, at, *_ in dtype.fields.values():
            yield from _dtype_leaves(of, start + at)
    elif dtype.subdtype or dtype.kind == "c":
        inner = dtype.subdtype[0] if dtype.subdtype else np.dtype(f"f{dtype.itemsize // 2}")
        for at in range(0, dtype.itemsize, inner.itemsize):
            yield from _dtype_leaves(inner, start + at)
    elif dtype.kind in "iuf" and dtype.itemsize <= 8:
        yield start, dtype.itemsize, dtype.kind == "f"


class Written(NamedTuple):
    """For each byte of a buffer."""

    codes: Array
    items: Array  # the number of the work-item that wrote it last, or -1
    undefined: Array


class Writers(Observer):
    def __init__(self, launch: Any, written: dict[int, Written]) -> None:
        super().__init__(launch)
        self.written = written
        self.buffers = {
            each.argument: each
            for each in reversed(launch.memory.allocations)
            if each.argument is not None and not each.owned
        }
        for argument, each in self.buffers.items():
            each.watched = True
            nothing = np.zeros(each.size, np.uint8)
            written[argument] = Written(nothing, np.full(each.size, -1), nothing.astype(bool))

    def on_access(self, access: Access) -> None:
        region = access.region
        allocation = region.allocation
        if access.action == "read" or allocation not in self.buffers.values():
            return
        assert allocation.argument is not None
        codes, items, _ = self.written[allocation.argument]
        where = (region.positions() - allocation.start)[:, None] + np.arange(access.size)
        of = next((move.type for move in moves(access.node) if move.writes), None)
        codes[where] = _type_codes(of, access.size) if of else 0
        items[where] = region.lanes.items[:, None]

    def on_end(self, _: None) -> None:
        for argument, each in self.buffers.items():
            if (defined := each.storage.defined) is not None:
                mask = defined[each.start : each.start + each.size]
                self.written[argument].undefined[:] = mask != 0xFF


def padding(array: Array, layouts: Sequence[types.Type]) -> Array:
    """The bytes that belong to no member of the structs or 3-vectors that a buffer holds."""
    gaps = np.zeros(array.nbytes, bool)
    if largest := max(
        (of for of in layouts if of.leaves <= 4096), key=lambda of: of.size, default=None
    ):
        gaps |= np.resize(_type_codes(largest, largest.size) == 0, array.nbytes)
    return gaps


class Elements(NamedTuple):
    """Scalars of one width and kind in one buffer."""

    argument: int
    dtype: np.dtype[Any]
    starts: Array  # in bytes

    def bits(self, arguments: Sequence[Any]) -> Array:
        size = self.dtype.itemsize
        rows = bytes_of(arguments[self.argument])[self.starts[:, None] + np.arange(size)]
        return rows.view(f"u{size}").ravel()


def elements(argument: int, array: Array, at: Array, stores: Sequence[Written]) -> list[Elements]:
    """Those that hold the bytes `at`. A byte is a float's if anything says so."""
    size = array.dtype.itemsize
    opinions = [each.codes[at] for each in stores]
    opinions.append(_codes(_dtype_leaves(array.dtype), size)[at % size])
    codes = np.full(len(at), _code(1, False, 0), np.uint8)
    # An optimiser may store several scalars as one wide integer, so the narrowest is believed.
    widths = np.full(len(at), 0xFF)
    for each in opinions:
        rank = np.where(each >= _FLOAT, 0, np.where(each == 0, 0xFF, each >> 4))
        if each is opinions[-1]:  # the host's dtype may be mere bytes
            rank = np.where((rank > 0) & (widths < 0xFF), 0xFF, rank)
        codes, widths = np.where(rank < widths, each, codes), np.minimum(rank, widths)
    found = []
    for kind in np.unique(codes >> 4).tolist():
        chosen, width = codes >> 4 == kind, 1 << (kind & 7) - 1
        starts = np.unique(np.minimum(at[chosen] - (codes[chosen] & 15), array.nbytes - width))
        letter = "f" if kind & 8 else "u" if array.dtype.kind == "u" else "i"
        found.append(Elements(argument, np.dtype(f"{letter}{width}"), starts))
    return found
