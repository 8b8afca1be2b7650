"""Typed loads and stores, which carry undefined bits to and from memory."""

from collections.abc import Sequence
from functools import cached_property, partial, reduce
from operator import and_, or_
from typing import cast

import numpy as np

from spirvm.diagnostics.events import Cause
from spirvm.ir import types
from spirvm.ir.analysis.padding import stores_a_number, stores_a_result
from spirvm.ir.producers.table import Mark
from spirvm.ir.ssa import Node
from spirvm.ir.types import Leaf, Space, Type
from spirvm.lanes.events import Access
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array, Ints, Linear
from spirvm.lanes.packing import merge
from spirvm.lanes.values import (
    Bare,
    Flags,
    MaskedInteger,
    MaskedLeaf,
    MaskedPointer,
    Origin,
    Plain,
    Pointer,
    Undefined,
    Value,
    as_array,
    assemble,
    bare,
    from_array,
    from_integers,
    is_uniform,
    leaves,
    mask_of,
    ndarray,
    plain,
    undefined,
    zero,
)
from spirvm.memory.region import Gap, Region, find, screened
from spirvm.memory.storage import Bytes

_BYTE = np.dtype(np.uint8)
_KEPT_IN_SCRATCH = (Cause.UNDEFINED_USE, Cause.FAST_MATH)  # in private and local memory


def is_stored_as_is(of: Type) -> bool:
    return isinstance(of, types.Float | types.Opaque) or (isinstance(of, types.Int) and not of.odd)


def _extent(of: Leaf) -> int:
    """The bytes that an access touches. As in LLVM, an i24 has room for four and touches three."""
    return -(-of.bits // 8)


def _read_bits(region: Region, of: Leaf, at: int, mask: Bytes | None = None) -> Ints:
    if _extent(of) == of.size:
        return region.read(of.raw, at, mask)  # type: ignore[return-value]  # `raw` is no float
    parts = (as_array(region.read(_BYTE, at + n, mask), _BYTE) for n in range(_extent(of)))
    return from_integers(reduce(or_, (x.astype(of.raw) << 8 * n for n, x in enumerate(parts))))


def _write_bits(region: Region, of: Leaf, bits: Plain, at: int, mask: Bytes | None = None) -> None:
    if _extent(of) == of.size:
        region.write(of.raw, bits, at, mask)
        return
    for n in range(_extent(of)):
        byte = (as_array(bits, of.raw) >> 8 * n).astype(_BYTE)
        region.write(_BYTE, from_array(byte), at + n, mask)


def _from_memory(lanes: Lanes, bits: Ints, of: Leaf) -> Bare:
    if isinstance(of, types.Pointer):
        return lanes.launch.memory.to_pointer(bits)
    return bits != 0 if of is types.BOOL else bits & of.mask


def _to_memory(lanes: Lanes, value: Plain | Pointer, of: Leaf) -> Plain:
    if type(value) is Pointer:
        return lanes.launch.memory.to_address(value)
    return value.view(np.uint8) if type(value) is ndarray and of is types.BOOL else value


def gather(lanes: Lanes, parts: Sequence[tuple[Lanes, Value]], of: Type) -> Value:
    """One value from those of some parts of the lanes. The lanes left over get zero."""
    if len(parts) == 1 and parts[0][0] is lanes:
        return parts[0][1]
    if not parts:
        return zero(of)
    places = [slice(None), *(part.within(lanes) for part, _ in parts)]
    return merge([zero(of), *(value for _, value in parts)], places, lanes.count, of)


class Accessor:
    """Moves values of one type for one instruction. A bad load gives 0; a bad store is dropped."""

    def __init__(self, node: Node, of: Type, alignment: int) -> None:
        self.node, self.of, self.alignment = node, of, alignment
        self.pieces = [(at, leaf, is_stored_as_is(leaf)) for at, leaf in types.leaves_of(of)]
        self.size = max((at + _extent(leaf) for at, leaf, _ in self.pieces), default=0)
        self.single = is_stored_as_is(of)
        self.heard = node.mark is not Mark.HOISTED  # or else where its value is used

    def load(self, lanes: Lanes, pointer: MaskedPointer) -> Value:
        if region := find(lanes, pointer, self.size, self.alignment, False):
            return self._load(region)
        return self.plain_load(lanes, pointer)

    def plain_load(self, lanes: Lanes, pointer: MaskedPointer) -> Value:
        found = screened(lanes, pointer, self.size, self.alignment, self.node, "read")
        return gather(lanes, [(region.lanes, self._load(region)) for region in found], self.of)

    def load_integer(self, lanes: Lanes, pointer: MaskedPointer) -> MaskedInteger:
        """For an accessor of an integer or a handle."""
        return cast("MaskedInteger", self.load(lanes, pointer))

    def _load(self, region: Region) -> Value:
        if region.allocation.watched:
            self.announce_load(region)
        return self.read(region)

    def announce_load(self, region: Region) -> None:
        if self.heard:
            region.lanes.launch.notify("on_access", Access("read", self.node, region, self.size))

    def announce_store(self, region: Region, value: Value) -> None:
        written = partial(self._bytes_of, region.lanes, value)
        event = Access("write", self.node, region, self.size, value, None, None, written)
        region.lanes.launch.notify("on_access", event)

    def read(self, region: Region) -> Value:
        """The value in a region, with no event."""
        defined = region.allocation.storage.defined
        if self.single and defined is None:
            return region.read(self.pieces[0][1].dtype)
        values: list[MaskedLeaf] = [
            region.read(leaf.dtype, at)
            if as_is
            else _from_memory(region.lanes, _read_bits(region, leaf, at), leaf)
            for at, leaf, as_is in self.pieces
        ]
        if defined is not None and region.lanes.launch.tracks_memory:
            gaps: list[Gap] = []
            origin = None
            for index, (at, leaf, _) in enumerate(self.pieces):
                bits = _read_bits(region, leaf, at, defined)
                if (bits if type(bits) is int else np.minimum.reduce(bits)) != leaf.mask:
                    origin = origin or self._origin(region, gaps)
                    gaps.append((at, leaf.size, mask := ~bits & leaf.mask))
                    values[index] = undefined(bare(values[index]), mask, origin)
        return tuple(values) if type(self.of) is types.Vector else assemble(self.of, iter(values))

    def _origin(self, region: Region, gaps: list[Gap]) -> Origin:
        origin = region.unwritten(self.node, "reads", gaps)
        if origin.earlier and origin.earlier.cause is Cause.FAST_MATH:
            return origin._replace(cause=Cause.FAST_MATH)
        return origin

    def store(self, lanes: Lanes, pointer: MaskedPointer, value: Value) -> None:
        if region := find(lanes, pointer, self.size, self.alignment, True):
            self._store(region, value)
        else:
            self.plain_store(lanes, pointer, value)

    def plain_store(self, lanes: Lanes, pointer: MaskedPointer, value: Value) -> None:
        for region in screened(lanes, pointer, self.size, self.alignment, self.node, "write"):
            self._store(region, region.lanes.take(value, lanes))

    def _store(self, region: Region, value: Value) -> None:
        if region.allocation.watched:
            self.announce_store(region, value)
        self.write(region, value)

    def _bytes_of(self, lanes: Lanes, value: Value) -> Array:
        """A row a lane, or one if the value is uniform, with zeros for padding."""
        parts = [*map(plain, leaves(value))]
        rows = np.zeros((1 if all(map(is_uniform, parts)) else lanes.count, self.size), np.uint8)
        for (at, leaf, as_is), part in zip(self.pieces, parts, strict=True):
            bits = _to_memory(lanes, part, leaf)
            array = np.array(bits, leaf.dtype if as_is else leaf.raw, ndmin=1)
            stored = array.view(np.uint8).reshape(-1, leaf.size)[:, : _extent(leaf)]
            rows[:, at : at + _extent(leaf)] = stored
        return rows

    def write(self, region: Region, value: Value) -> None:
        """Put a value in a region, with no event."""
        values = [*leaves(value)] if isinstance(value, tuple) or value is None else [value]
        if Undefined in map(type, values):
            values = self._screen(region, values)
        for (at, leaf, as_is), part in zip(self.pieces, values, strict=True):
            part = part.value if type(part) is Undefined else part
            part = part.array() if type(part) is Linear else part
            if as_is and type(part) is not Pointer:
                region.write(leaf.dtype, part, at)
            else:
                _write_bits(region, leaf, _to_memory(region.lanes, part, leaf), at)
        allocation = region.allocation
        if (defined := allocation.storage.defined) is not None:
            for (at, leaf, _), part in zip(self.pieces, values, strict=True):
                _write_bits(region, leaf, mask_of(part) ^ (1 << 8 * leaf.size) - 1, at, defined)
            allocation.note_defined(self.size * region.lanes.count)

    @cached_property
    def _stores_a_number(self) -> bool:
        return stores_a_number(self.node)

    @cached_property
    def _stores_a_result(self) -> bool:
        return stores_a_result(self.node)

    def _meaningless(self, values: list[MaskedLeaf]) -> Flags:
        """The lanes in which a store puts undefined bits where no padding can be."""
        if self.node.mark is Mark.PIECE:
            return False
        if self._stores_a_result:  # many kernels use three components of four
            used = values[:3] if len(values) == 4 else values
            return reduce(or_, (mask_of(value) != 0 for value in used))
        if self._stores_a_number:
            return reduce(and_, (mask_of(value) != 0 for value in values))
        pairs = zip(values, self.pieces, strict=True)
        return reduce(and_, (mask_of(value) == leaf.mask for value, (_, leaf, _) in pairs))

    def _screen(self, region: Region, values: list[MaskedLeaf]) -> list[MaskedLeaf]:
        """Report the undefined values that a store makes matter. Others keep their masks."""
        lanes, allocation = region.lanes, region.allocation
        # Storing poison is no fault, where an overflow was one in the source.
        is_scratch = lanes.launch.tracks_memory and allocation.space is not Space.GLOBAL
        quiet = _KEPT_IN_SCRATCH if is_scratch else (Cause.UNDEFINED_USE,)
        values = [
            lanes.decide(value, self.node, "as the value of a store")
            if type(value) is Undefined and value.origin.cause not in quiet
            else value
            for value in values
        ]
        first = next((value for value in values if type(value) is Undefined), None)
        if first is None or not lanes.launch.tracks_memory:
            return [bare(value) for value in values]
        if allocation.space is Space.GLOBAL and np.any(faulty := self._meaningless(values)):
            culprit = next(value for value in values if np.any((mask_of(value) != 0) & faulty))
            lanes.decide(culprit, self.node, "as the value of a store to global memory", faulty)
            return [bare(value) for value in values]  # readers need not say it again
        # A 3-vector's padding would take the blame for every unwritten byte around it.
        if not (len(values) == 4 and first is values[3] and first.origin.place is None):
            allocation.origin = first.origin._replace(earlier=None)
        allocation.storage.mask()
        return values
