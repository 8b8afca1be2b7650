"""Copies of untyped bytes. They carry undefined bits along, since those may be padding."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from spirvm.ir.ssa import Node
from spirvm.ir.types import Space
from spirvm.lanes.events import Access
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array, Ints
from spirvm.lanes.values import MaskedInteger, MaskedPointer, Origin, Undefined, ndarray, plain
from spirvm.memory.region import Region, find, regions
from spirvm.memory.storage import Bytes

_MOST_BYTES = 1 << 24  # held at once, between reading and writing


def _rows(region: Region, data: Bytes, size: int) -> tuple[Array, Array | slice]:
    """Rows of `size` bytes, each one element, and those among them that the lanes touch."""
    rows = np.ndarray(len(data) - size + 1, f"V{size}", data, 0, (1,))
    spread = region.spread
    if spread is None:
        return rows, slice(region.start, region.start + 1)
    if spread.step >= size:
        first = region.start + spread.first
        return rows, slice(first, first + spread.step * region.lanes.count, spread.step)
    return rows, region.positions()


def read_rows(region: Region, data: Bytes, size: int) -> Array:
    rows, chosen = _rows(region, data, size)
    found: Array = rows[chosen].copy() if type(chosen) is slice else rows[chosen]
    return found.view(np.uint8).reshape(-1, size)


def write_rows(region: Region, data: Bytes, new: Ints, size: int) -> None:
    """`new` is a row of bytes for each lane or for all, or one byte. The last lane wins."""
    (rows, chosen), order = _rows(region, data, size), region.lanes.order
    new = (new if type(new) is ndarray else np.full(size, new, np.uint8)).view(rows.dtype).ravel()
    if len(new) > 1 and region.spread is None:
        new = new[-1 if order is None else order[-1]]
    elif len(new) > 1 and order is not None and type(chosen) is not slice:
        chosen, new = chosen[order], new[order]
    rows[chosen] = new


def _pieces(lanes: Lanes, size: Ints) -> Iterator[tuple[Lanes, int]]:
    """Parts of the lanes that copy the same amount."""
    if type(size) is int and 0 < size * lanes.count <= _MOST_BYTES:
        yield lanes, size
        return
    for amount in [size] if isinstance(size, int) else np.unique(size).tolist():
        if amount:
            positions = np.broadcast_to(size == amount, lanes.count).nonzero()[0]
            step = max(1, _MOST_BYTES // amount) if amount < 1 << 32 else lanes.count
            for start in range(0, len(positions), step):
                yield lanes.subset(positions[start : start + step]), min(amount, 1 << 62)


def _copy_variables(source: Region, target: Region, size: int) -> bool:
    """Where adjacent lanes each copy one whole private variable to another, move all at once."""
    pieces = []
    for region in (source, target):
        held, spread = region.allocation, region.spread
        if held.space is not Space.PRIVATE or held.size != size or held.watched:
            return False
        if spread is None or not spread.step or held.storage.defined is not None:
            return False
        first = region.start + spread.first
        pieces.append(held.storage.data[first : first + spread.step * region.lanes.count])
    pieces[1][:] = pieces[0]
    return True


def copy_bytes(
    lanes: Lanes,
    node: Node,
    target: MaskedPointer,
    source: MaskedPointer,
    size: MaskedInteger,
    alignments: tuple[int, int] = (1, 1),
    copy: Ints | None = None,
    unit: int = 0,
) -> None:
    """Each lane copies `size` bytes. `copy` is the event handle if the copy is asynchronous.

    Each `unit` bytes are a value, which may not reach global memory wholly undefined.
    """
    for part, amount in _pieces(lanes, plain(lanes.decide(size, node, "as a size"))):
        if part is lanes and (origin := find(lanes, source, amount, alignments[1], False)):
            targets = regions(lanes, target, amount, alignments[0], node, "write")
            whole = len(targets) == 1 and targets[0].lanes is lanes
            if not (whole and _copy_variables(origin, targets[0], amount)):
                _move(node, origin, targets, amount, lanes, copy, unit)
            continue
        unread = np.ones(part.count, bool)
        sources: list[tuple[Lanes, Region | None]] = []
        for region in regions(part, part.take(source, lanes), amount, alignments[1], node, "read"):
            unread[region.lanes.within(part)] = False
            sources.append((region.lanes, region))
        if unread.any():
            sources.append((part.subset(unread.nonzero()[0]), None))
        for readers, origin in sources:
            pointer = readers.take(target, lanes)
            targets = regions(readers, pointer, amount, alignments[0], node, "write")
            _move(node, origin, targets, amount, lanes, copy, unit)


def _copied(source: Region | None, target: Region, size: int) -> Array:
    """The bytes that a copy is about to write."""
    if source is None:
        return np.zeros((1, size), np.uint8)
    rows = read_rows(source, source.allocation.storage.data, size)
    whole = len(rows) == 1 or target.lanes is source.lanes
    return rows if whole else rows[target.lanes.within(source.lanes)]


def _screened(lanes: Lanes, node: Node, defined: Array, unit: int, origin: Origin) -> Array:
    """Report the wholly undefined values. Said once, it need not be said again by readers."""
    whole = np.asarray(~defined.reshape(len(defined), -1, unit).any(2))
    if not whole.any():
        return defined
    lanes.decide(Undefined(0, np.asarray(whole.any(1)), origin), node, "in a copy to global memory")
    return np.where(whole.repeat(unit, 1), 0xFF, defined)


def _move(
    node: Node,
    source: Region | None,
    targets: list[Region],
    size: int,
    lanes: Lanes,
    copy: Ints | None,
    unit: int,
) -> None:
    launch = lanes.launch
    for action, region in [("read", source), *(("write", target) for target in targets)]:
        if region and region.allocation.watched:
            handle = None if copy is None else plain(region.lanes.take(copy, lanes))
            written = partial(_copied, source, region, size)
            event = Access(action, node, region, size, copy=handle, written=written)
            launch.notify("on_access", event)
    data: Ints = 0
    defined: Ints = 0xFF
    if source:
        storage = source.allocation.storage
        data = read_rows(source, storage.data, size)
        if storage.defined is not None and launch.tracks_memory:
            defined = read_rows(source, storage.defined, size)
            defined = 0xFF if defined.min() == 0xFF else defined
    for target in targets:
        allocation, storage = target.allocation, target.allocation.storage
        if source and type(defined) is ndarray:
            origin = source.allocation.origin or source.unwritten(
                node, "copies", [(0, size, defined.min(1) != 0xFF)]
            )
            allocation.origin = origin
            if unit and allocation.space is Space.GLOBAL and target.lanes is source.lanes:
                defined = _screened(source.lanes, node, defined, unit, origin)
            storage.mask()
        for into, rows in ((storage.data, data), (storage.defined, defined)):
            if (
                source
                and type(rows) is ndarray
                and len(rows) > 1
                and target.lanes is not source.lanes
            ):
                rows = rows[target.lanes.within(source.lanes)].reshape(-1, size)
            if into is not None:
                write_rows(target, into, rows, size)
        allocation.note_defined(size * target.lanes.count)
