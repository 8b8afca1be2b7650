"""Moves texels between an image and lanes: filtering, events for observers and undefined bits.

An array here has an element a lane, or just one if the lanes agree.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.lanes.events import Access
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array, Base
from spirvm.lanes.values import (
    MaskedNumber,
    Origin,
    Pointer,
    Undefined,
    as_array,
    bare,
    from_array,
    from_integers,
    undefined_where,
)
from spirvm.memory.access import Accessor
from spirvm.memory.region import regions
from spirvm.memory.storage import Bytes
from spirvm.ops.images.addressing import Axis, Tap, either


class Texels:
    """One instruction's way into one image, for some lanes."""

    def __init__(self, lanes: Lanes, node: Node, number: int) -> None:
        self.lanes, self.node, self.number = lanes, node, number
        self.allocation = lanes.allocations[number]
        assert self.allocation.image is not None
        self.layout = self.allocation.image
        self.format = self.layout.format
        self._unwritten: Array | None = None  # a row a word of the texels read so far

    def _along(self, axes: Sequence[Axis]) -> list[Axis]:
        """With positions counted in texels from the start of the image."""
        steps = [pitch // self.format.size for pitch in self.layout.pitches]
        return [
            axis._replace(taps=tuple(Tap(at * step, outside) for at, outside in axis.taps))
            if step > 1
            else axis
            for axis, step in zip(axes, steps, strict=True)
        ]

    def inside(self, tap: Tap, unit: int) -> tuple[Lanes, Pointer] | None:
        """The lanes that are not outside, and where they point, at `unit` bytes a position."""
        lanes, at = self.lanes, tap.at
        if tap.outside is not None:
            if tap.outside.all():
                return None
            if len(tap.outside) > 1:
                positions = (~tap.outside).nonzero()[0]
                lanes, at = lanes.subset(positions), at.take(positions) if len(at) > 1 else at
        if len(at) == 1:
            return lanes, Pointer(self.number, at.item(0) * unit)
        return lanes, Pointer(self.number, 0, Base(at, 0, self.allocation.size // unit - 1), unit)

    def _rows(self, data: Bytes, dtype: np.dtype | str, tap: Tap) -> Array:
        start = self.allocation.start
        texels = data[start : start + self.layout.size].view(dtype).reshape(-1, self.format.words)
        return texels.take(tap.at, axis=0)

    def _fetch(self, tap: Tap) -> Array:
        """Every border colour is what a texel of zeros gives."""
        storage, size, dtype = self.allocation.storage, self.format.size, self.format.type.dtype
        if self.allocation.watched and (found := self.inside(tap, size)):
            for region in regions(*found, size, 1, self.node, "read"):
                self.lanes.launch.notify("on_access", Access("read", self.node, region, size))
        texels = self._rows(storage.data, dtype, tap)
        outside = None if tap.outside is None else np.broadcast_to(tap.outside, len(texels))
        if outside is not None:
            texels[outside.nonzero()[0]] = 0
        if storage.defined is not None and self.lanes.launch.tracks_memory:
            unwritten = (self._rows(storage.defined, f"i{dtype.itemsize}", tap) != -1).T
            unwritten = unwritten if outside is None else unwritten & ~outside
            self._unwritten = either(self._unwritten, unwritten)
        return self.format.decode(texels)

    def _filter(self, axes: Sequence[Axis], base: Tap | None) -> Array:
        *inner, (taps, weight) = axes
        if base is not None:
            taps = tuple(Tap(t.at + base.at, either(t.outside, base.outside)) for t in taps)
        first, *others = (self._filter(inner, tap) if inner else self._fetch(tap) for tap in taps)
        if weight is None:
            return first
        second = others[0]
        if self.format.type.dtype.kind == "f":  # the difference could overflow or cancel
            second = second.astype(np.float64, copy=False)
        second -= first
        second *= weight
        second += first
        return second

    def read(self, axes: Sequence[Axis], of: types.Scalar) -> list[MaskedNumber]:
        """R, G, B and A."""
        channels = self._filter(self._along(axes), None)
        if self.format.scale != 1:
            channels /= self.format.scale
        channels = channels.astype(of.dtype, copy=False)
        stored = self.format.order.stored
        values: dict[str, MaskedNumber] = {
            letter: from_array(row) for letter, row in zip(stored, channels, strict=True)
        }
        if self._unwritten is not None and self._unwritten.any():
            why = f"reads texels of {self.allocation.label} that were given no value"
            origin = Origin(self.node, why, earlier=self.allocation.origin)
            rows = np.broadcast_to(self._unwritten, channels.shape)
            for letter, row in zip(stored, rows, strict=True):
                values[letter] = undefined_where(values[letter], from_integers(row), of, origin)
        filters = any(axis.weight is not None for axis in axes)
        if filters and Kind.NON_PORTABLE in self.lanes.launch.checks:
            origin = Origin(self.node, "filters an infinity or a NaN", Cause.DEVICE_CHOICE)
            for letter, row in zip(stored, channels, strict=True):
                values[letter] = undefined_where(values[letter], ~np.isfinite(row), of, origin)
        values |= {str(n): from_array(np.array([n], of.dtype)) for n in (0, 1)}
        return [values[letter] for letter in self.format.order.colour]

    def write(self, axes: Sequence[Axis], colour: Sequence[MaskedNumber], of: types.Scalar) -> None:
        """Lanes that are outside the image write nothing."""
        taps = [axis.taps[0] for axis in self._along(axes)]
        tap = reduce(lambda a, b: Tap(a.at + b.at, either(a.outside, b.outside)), taps)
        if not (found := self.inside(tap, self.format.size)):
            return
        wide = np.float32 if isinstance(of, types.Float) else np.uint32
        arrays = [as_array(bare(part), of.dtype).astype(wide, copy=False) for part in colour]
        words: list[MaskedNumber] = [*map(from_array, self.format.encode(arrays))]
        word = types.Int(8 * self.format.type.dtype.itemsize)
        for channel, letter in enumerate(self.format.order.stored):
            if type(part := colour["RGBA".index(letter)]) is Undefined:
                at = channel % len(words)
                words[at] = undefined_where(words[at], part.mask != 0, word, part.origin)
        lanes, pointer = found
        texel: types.Type = types.Vector(word, len(words)) if len(words) > 1 else word
        value = tuple(words) if len(words) > 1 else words[0]
        Accessor(self.node, texel, 1).store(lanes, pointer, lanes.take(value, self.lanes))
