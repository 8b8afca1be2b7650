"""Splits the bytes in which two results differ into elements, by what was stored there."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from spirvm.host.signatures import Array, Dtype
from spirvm.ir import types
from spirvm.ir.analysis.accesses import moves
from spirvm.lanes.events import Access, Observer
from spirvm.lanes.launch import Launch
from spirvm.verify.subject import bytes_of

Leaves = Iterable[tuple[int, int, bool]]  # each scalar's offset and size, and if it is a float
_FLOAT, _ALONE, _PLACE = 0x80, 8, 7  # in a code: see `_code`; alone is not as part of a composite
WINDOW = 1 << 16  # bytes that are worked on at a time


def _code(size: int, is_float: bool, place: int) -> int:
    """One byte says which byte of what scalar another is. 0 is unknown."""
    return size.bit_length() << 4 | _FLOAT * is_float | place


def _codes(leaves: Leaves, size: int) -> Array:
    codes = np.zeros(size, np.uint8)
    for at, width, is_float in leaves:
        for place in range(min(width, size - at)):
            codes[at + place] = _code(width, is_float, place)
    return codes


def _type_codes(of: types.Type, size: int) -> Array:
    leaves = types.leaves_of(of)
    return _codes(((at, leaf.size, isinstance(leaf, types.Float)) for at, leaf in leaves), size)


def _dtype_leaves(dtype: Dtype, start: int = 0) -> Leaves:
    if dtype.fields:
        for of, at, *_ in dtype.fields.values():
            yield from _dtype_leaves(of, start + at)
    elif dtype.subdtype or dtype.kind == "c":
        inner = dtype.subdtype[0] if dtype.subdtype else np.dtype(f"f{dtype.itemsize // 2}")
        for at in range(0, dtype.itemsize, inner.itemsize):
            yield from _dtype_leaves(inner, start + at)
    elif dtype.kind in "iuf" and dtype.itemsize <= 8:
        yield start, dtype.itemsize, dtype.kind == "f"


class Written:
    """For each byte of a buffer. Writers are kept only for one window, from `start`."""

    def __init__(self, size: int, start: int) -> None:
        self.codes, self.undefined = np.zeros(size, np.uint8), np.zeros(size, bool)
        self.start = start
        self.items = np.full(min(size - start, WINDOW), -1)  # the work-item that wrote it last


class Writers(Observer):
    def __init__(self, launch: Launch, written: Mapping[int, Written]) -> None:
        super().__init__(launch)
        buffers = {a.argument: a for a in reversed(launch.memory.allocations) if not a.owned}
        self.written = {buffers[at]: each for at, each in written.items() if at in buffers}
        for allocation in self.written:
            allocation.watched = True

    def on_access(self, access: Access) -> None:
        region = access.region
        if access.action == "read" or not (written := self.written.get(region.allocation)):
            return
        where = (region.positions() - region.allocation.start)[:, None] + np.arange(access.size)
        of = next((move.type for move in moves(access.node) if move.writes), None)
        written.codes[where] = _type_codes(of, access.size) | _ALONE * (not of.depth) if of else 0
        where, items = np.broadcast_arrays(where - written.start, region.lanes.items[:, None])
        inside = (where >= 0) & (where < len(written.items))
        written.items[where[inside]] = items[inside]

    def on_end(self, _: None) -> None:
        for each, written in self.written.items():
            if (defined := each.storage.defined) is not None:
                written.undefined[defined[each.start : each.start + each.size] != 0xFF] = True


def padding(array: Array, layouts: Sequence[types.Type]) -> Array:
    """The bytes that belong to no member of the structs or 3-vectors that a buffer holds."""
    # Layouts of one size may disagree, and then a member of any of them counts.
    small = [of for of in layouts if of.leaves <= 4096]
    if not (size := max((of.size for of in small), default=0)):
        return np.zeros(array.nbytes, bool)
    gaps = np.logical_and.reduce([_type_codes(of, size) == 0 for of in {*small} if of.size == size])
    return np.tile(gaps, -(-array.nbytes // size))[: array.nbytes]


def stored_alone(written: Written, at: Array, gaps: Array) -> Array:
    """Whether each byte is of a scalar that was stored by itself, wholly in supposed padding."""
    codes = written.codes[at].astype(int)
    first = at - (codes & _PLACE)
    last = first + (1 << (codes >> 4 & 7) >> 1) - 1
    alone: Array = (codes & _ALONE > 0) & gaps[first] & gaps[last]
    return alone


def unequal_bytes(a: Array, b: Array) -> Iterator[Array]:
    """Their offsets, a window at a time."""
    a, b = bytes_of(a), bytes_of(b)
    for start in range(0, len(a), WINDOW):
        if len(at := np.flatnonzero(a[start : start + WINDOW] != b[start : start + WINDOW])):
            yield at + start


class Elements(NamedTuple):
    """Scalars of one width and kind in one buffer."""

    argument: int
    dtype: Dtype
    starts: Array | range  # in bytes

    def bits(self, array: Array) -> Array:
        size, data = self.dtype.itemsize, bytes_of(array)
        at_any_byte = np.ndarray(len(data) - size + 1, f"u{size}", data.data, strides=(1,))
        at = self.starts
        bits: Array = at_any_byte[slice(at.start, at.stop, size) if isinstance(at, range) else at]
        return bits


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
        starts = np.unique(np.minimum(at[chosen] - (codes[chosen] & _PLACE), array.nbytes - width))
        letter = "f" if kind & 8 else "u" if array.dtype.kind == "u" else "i"
        run = range(starts[0], starts[-1] + 1, width)  # which takes no memory
        kept = (
            run
            if np.array_equal(starts, np.arange(run.start, run.stop, width))
            else starts.astype(np.min_scalar_type(array.nbytes))
        )
        found.append(Elements(argument, np.dtype(f"{letter}{width}"), kept))
    return found
