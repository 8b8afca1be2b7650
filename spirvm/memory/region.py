"""Turns a pointer into the bytes that each lane may touch, and reports the lanes that may not."""

from functools import partial

import numpy as np

from spirvm.diagnostics import Place
from spirvm.diagnostics.events import Cause
from spirvm.ir.ssa import Node
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array, Base, Memo, wrap64
from spirvm.lanes.values import Flags, MaskedPointer, Origin, Plain, Pointer, element, ndarray
from spirvm.memory.allocation import Allocation, view_as
from spirvm.memory.space import NULL_PAGE
from spirvm.memory.storage import Bytes

Gap = tuple[int, int, Flags]  # a distance, a length, and the lanes that lack those bytes
_GIVE_NO_VALUE = ("OpUndef", "OpVectorShuffle")


class Spread:
    """How lanes' offsets differ: `index * scale + owner * stride` bytes. It outlives one access."""

    __slots__ = ("_elements", "_terms", "first", "grain", "memo", "negative", "step")

    def __init__(self, index: Base, scale: int, owners: Base | None = None, stride: int = 0):
        self._terms = [(index.values, scale)] + ([(owners.values, stride)] if owners else [])
        self._elements: dict[int, Array] = {}
        self.grain = scale | stride  # its lowest bit divides every offset
        self.negative = index.low < 0 or scale < 0
        self.first = index.low * scale + (owners.low * stride if owners else 0)
        regular = index.counts and (owners is None or owners.counts) and scale + stride > 0
        self.step = scale + stride if regular else 0  # between lanes, from `first`
        self.memo: Memo = {}  # for observers

    def elements(self, unit: int) -> Array:
        """The offsets in units of so many bytes, which must divide them."""
        found = self._elements.get(unit)
        if found is None:
            for values, scale in self._terms:
                term = values if scale == unit else values * wrap64(scale // unit)
                found = term if found is None else found + term
            assert found is not None
            self._elements[unit] = found
        return found


class Region:
    """Some lanes' bytes in one storage: at `start`, plus the spread unless they all agree."""

    __slots__ = ("allocation", "grain", "lanes", "spread", "start")

    def __init__(self, allocation: Allocation, lanes: Lanes, start: int, spread: Spread | None):
        self.allocation, self.lanes, self.start, self.spread = allocation, lanes, start, spread
        self.grain = start if spread is None else start | spread.grain

    def positions(self, unit: int = 1) -> Array:
        """Each lane's position in the storage, in units that must divide it."""
        if self.spread is None:
            return np.full(self.lanes.count, self.start // unit)
        return self.spread.elements(unit) + self.start // unit

    def offset(self, position: int) -> int:
        """One lane's offset within its copy of the allocation."""
        at: int = self.positions().item(position) - self.allocation.start
        return at % self.allocation.stride if self.allocation.stride else at

    def unwritten(self, node: Node, verb: str, gaps: list[Gap]) -> Origin:
        """The origin of what is read here."""
        label, stored = self.allocation.label, self.allocation.origin
        why = f"{verb} bytes of {label} that were given no value"
        if stored and stored.place is None and stored.node.op not in _GIVE_NO_VALUE:
            # An undefined result was stored, but the mask cannot tell it from unwritten bytes.
            why = f"{verb} it from {label}, or else bytes that were given no value"
        return Origin(node, why, earlier=stored, place=partial(self._gap, gaps))

    def _gap(self, gaps: list[Gap], lane: int) -> Place:
        """One of a lane's own, or else the first."""
        flags = np.array([np.broadcast_to(mask != 0, self.lanes.count) for _, _, mask in gaps])
        if (own := flags & (self.lanes.index == lane)).any():
            flags = own
        gap, position = divmod(int(flags.argmax()), self.lanes.count)
        at, length, _ = gaps[gap]
        return self.allocation.place(self.offset(position) + at, length)

    def _bytes(self, at: int, size: int) -> Array:
        return (self.positions() + at)[:, None] + np.arange(size)

    def read(self, dtype: np.dtype, at: int = 0, mask: Bytes | None = None) -> Plain:
        """The element `at` bytes further on, in the storage or else in its `mask`."""
        unit, spread = dtype.itemsize, self.spread
        start = self.start + at
        if (self.grain | at) & unit - 1:
            data = self.allocation.storage.data if mask is None else mask
            if spread is None:
                return element(data[start : start + unit].view(dtype), 0)
            return data[self._bytes(at, unit)].view(dtype).ravel()
        view = self.allocation.view(dtype) if mask is None else view_as(mask, dtype)
        if spread is None:
            return element(view, start // unit)
        if spread.step:
            first = (start + spread.first) // unit
            return view[first :: spread.step // unit][: self.lanes.count].copy()
        if start < 0 or spread.negative:
            return view.take(spread.elements(unit) + start // unit)
        return view[start // unit :].take(spread.elements(unit))

    def write(self, dtype: np.dtype, value: Plain, at: int = 0, mask: Bytes | None = None) -> None:
        """Where lanes collide, the last in their order wins."""
        unit, spread = dtype.itemsize, self.spread
        view = self.allocation.view(dtype) if mask is None else view_as(mask, dtype)
        start = self.start + at
        order = self.lanes.order if type(value) is ndarray and len(value) > 1 else None
        if spread is None and type(value) is ndarray:
            value = value[-1 if order is None else order[-1]]
        if (self.grain | at) & unit - 1:
            data = self.allocation.storage.data if mask is None else mask
            rows = np.array(value, dtype, ndmin=1).view(np.uint8).reshape(-1, unit)
            if spread is None:
                data[start : start + unit] = rows[0]
            else:
                turns = slice(None) if order is None else order
                data[self._bytes(at, unit)[turns]] = rows[turns]
        elif spread is None:
            view[start // unit] = value
        elif spread.step:
            first = (start + spread.first) // unit
            view[first :: spread.step // unit][: self.lanes.count] = value
        elif order is not None and type(value) is ndarray:
            view[spread.elements(unit)[order] + start // unit] = value[order]
        elif start < 0 or spread.negative:
            view[spread.elements(unit) + start // unit] = value
        else:
            view[start // unit :][spread.elements(unit)] = value


def _region(
    allocation: Allocation, lanes: Lanes, start: int, index: Base | None, scale: int
) -> Region:
    """For offsets that are known to be inside."""
    start += allocation.start
    stride = allocation.stride
    owners, copies = None, allocation.owners(lanes) if stride else 0
    if type(copies) is not Base:
        start += copies * stride
        stride = 0
    elif index is None:
        index, scale, stride = copies, stride, 0
    else:
        owners = copies
    if index is None:
        return Region(allocation, lanes, start, None)
    key = (Spread, scale, stride, allocation.space)
    spread = index.memo.get(key) or index.remember(key, Spread(index, scale, owners, stride))
    return Region(allocation, lanes, start, spread)


def find(
    lanes: Lanes, pointer: MaskedPointer, size: int, alignment: int, writes: bool
) -> Region | None:
    """The usual case, where bounds alone show that every lane is fine. Otherwise None."""
    if type(pointer) is not Pointer or type(pointer.allocation) is not int:
        return None
    allocation = lanes.allocations[pointer.allocation]
    offset, index, scale = pointer.offset, pointer.index, pointer.scale
    last = allocation.size - size
    if (writes and allocation.read_only) or allocation.storage.freed or offset & alignment - 1:
        return None
    if allocation.dead is not None and allocation.dead.take(lanes.index).any():
        return None
    if index is None:
        return _region(allocation, lanes, offset, None, 0) if 0 <= offset <= last else None
    if scale & alignment - 1:
        index, factor = index.factored()
        scale *= factor
        if scale & alignment - 1:
            return None
    while True:
        low, high = offset + index.low * scale, offset + index.high * scale
        if 0 <= low <= last and 0 <= high <= last:
            break
        if not index.tighten():
            return None
    if low == high:
        return _region(allocation, lanes, low, None, 0)
    return _region(allocation, lanes, offset, index, scale)


def regions(
    lanes: Lanes, pointer: MaskedPointer, size: int, alignment: int, node: Node, action: str
) -> list[Region]:
    """The regions of the lanes whose access may go ahead. `action` is read, write or update."""
    if region := find(lanes, pointer, size, alignment, action != "read"):
        return [region]
    return screened(lanes, pointer, size, alignment, node, action)


def screened(
    lanes: Lanes, pointer: MaskedPointer, size: int, alignment: int, node: Node, action: str
) -> list[Region]:
    """As `regions`, by a look at every lane's address."""
    pointer = lanes.decide(pointer, node, "to form an address")
    offsets = np.broadcast_to(np.asarray(pointer.offsets(), np.int64), lanes.count)
    numbers = pointer.allocation
    found = []
    for number in [numbers] if type(numbers) is int else np.unique(numbers).tolist():
        chosen = np.broadcast_to(numbers == number, lanes.count)
        allocation = lanes.allocations[number]
        good = _screen(lanes, chosen, allocation, offsets, size, alignment, node, action)
        if len(positions := good.nonzero()[0]):
            part = lanes.subset(positions)
            if part.count == 1:
                found.append(_region(allocation, part, offsets.item(positions[0]), None, 0))
            else:
                index, scale = Base(offsets.take(positions), 0, allocation.size).factored()
                found.append(_region(allocation, part, 0, index, scale))
    return found


def _screen(
    lanes: Lanes,
    good: Array,
    allocation: Allocation,
    offsets: Array,
    size: int,
    alignment: int,
    node: Node,
    action: str,
) -> Array:
    """Report the faults among some lanes of one allocation. Gives those that may go ahead."""

    def report(cause: Cause, where: Array | bool) -> Array:
        faulty = good & where
        if faulty.any():
            offset = offsets.item(faulty.argmax())
            place = allocation.place(offset, size) if allocation.address else None
            address = (allocation.address + offset) % (1 << lanes.launch.memory.bits)
            lanes.fault(
                cause, node, faulty, action, place, size=size, alignment=alignment, address=address
            )
        remaining: Array = good ^ faulty
        return remaining

    if not allocation.address:
        good = report(Cause.NULL_POINTER, (offsets > -NULL_PAGE) & (offsets < NULL_PAGE))
        return report(Cause.WILD_POINTER, True)
    if allocation.storage.address and not allocation.size:  # an argument in the host's own memory
        return report(Cause.WILD_POINTER, True)
    if allocation.storage.freed:
        return report(Cause.FREED, True)
    good = report(Cause.OUTSIDE_ALLOCATION, (offsets < 0) | (offsets > allocation.size - size))
    if allocation.dead is not None:
        good = report(Cause.OUT_OF_SCOPE, allocation.dead.take(lanes.index))
    if allocation.read_only and action != "read":
        return report(Cause.READ_ONLY, True)
    report(Cause.MISALIGNED, offsets & alignment - 1 != 0)  # the access is safe, so it goes ahead
    return good
