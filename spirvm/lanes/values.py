"""The forms that a value takes across lanes.

When all lanes agree it is a Python int or bool, or a NumPy float. Otherwise it is a 1-D array of
its type's dtype, or a `Linear`. A composite is a tuple, a pointer a `Pointer`, and an opaque
object an integer handle. Any leaf may be wrapped in `Undefined`. Values are never changed in place.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from spirvm.diagnostics import Place
from spirvm.diagnostics.events import Cause
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Leaf, Type
from spirvm.lanes.linear import Array, Base, Linear, combine, wrap64

Value = Any
ndarray = np.ndarray


class Pointer:
    """`offset + index * scale` bytes into an allocation, which is named by its number.

    Number 0 is no allocation: its offsets are plain addresses. Where lanes differ in allocation,
    `allocation` is an array and `index` is never None.
    """

    __slots__ = ("allocation", "index", "offset", "scale")

    def __init__(self, allocation: Any, offset: int, index: Base | None = None, scale: int = 0):
        self.allocation, self.offset, self.index, self.scale = allocation, offset, index, scale

    def moved(self, distance: int) -> "Pointer":
        return Pointer(self.allocation, self.offset + distance, self.index, self.scale)

    def advanced(self, steps: Value, stride: int, of: types.Int) -> "Pointer":
        """This pointer plus a signed number of strides."""
        offset = self.offset
        if type(steps) is int:
            offset += ((steps ^ of.sign) - of.sign) * stride
            return Pointer(self.allocation, offset, self.index, self.scale)
        if type(steps) is Linear:
            index, scale = steps.base, steps.scale * stride
            offset += steps.constant * stride
        else:
            wide = as_signed(steps, of).astype(np.int64, copy=False)
            index, scale = Base(wide, -of.sign, of.sign - 1), stride
        if self.index is not None:
            index, scale = combine(self.index, self.scale, index, scale)
        return Pointer(self.allocation, offset, index, scale)

    def offsets(self) -> Any:
        """Bytes into the allocation: an int, or an int64 a lane."""
        if self.index is None:
            return wrap64(self.offset)
        scaled = self.index.times(self.scale)
        return scaled + wrap64(self.offset) if self.offset else scaled


NULL = Pointer(0, 0)


def pointer_at(allocation: Any, offsets: Any) -> Pointer:
    """From numbers and offsets, each an int or an array."""
    if type(allocation) is ndarray:
        if type(offsets) is int:
            offsets = np.full(len(allocation), offsets)
        if (allocation == allocation[0]).all():
            allocation = int(allocation[0])
    if type(offsets) is int:
        return Pointer(allocation, offsets)
    return Pointer(allocation, 0, Base(offsets), 1)


class Origin(NamedTuple):
    """Why a value is undefined. A cause other than UNDEFINED_USE is a broken promise: optimisers
    run such instructions speculatively, so it counts only if the result is then used."""

    node: Node
    why: str
    cause: Cause = Cause.UNDEFINED_USE
    earlier: "Origin | None" = None
    place: Callable[[int], Place] | None = None  # the unwritten bytes, best for a lane of the batch


class Undefined:
    """A leaf with a mask of its undefined bits: an int, or an array of the type's `raw` dtype."""

    __slots__ = ("mask", "origin", "value")

    def __init__(self, value: Value, mask: Any, origin: Origin) -> None:
        self.value, self.mask, self.origin = value, mask, origin


def undefined(value: Value, mask: Any, origin: Origin) -> Value:
    """The value, wrapped only if the mask has a bit."""
    if type(mask) is ndarray and len(mask) == 1:
        mask = int(mask[0])
    has_bits = mask.any() if type(mask) is ndarray else mask
    return Undefined(value, mask, origin) if has_bits else value


def undefined_where(value: Value, lanes: Any, of: Leaf, origin: Origin) -> Value:
    """The value, wholly undefined in some more lanes: a bool, or one a lane."""
    mask = lanes.astype(of.raw) * of.mask if type(lanes) is ndarray else of.mask * bool(lanes)
    if type(value) is Undefined:
        return undefined(value.value, value.mask | mask, value.origin)
    return undefined(value, mask, origin)


def bare(value: Value) -> Value:
    """A leaf without its mask."""
    return value.value if type(value) is Undefined else value


def mask_of(value: Value) -> Any:
    return value.mask if type(value) is Undefined else 0


def plain(value: Value) -> Value:
    """A leaf as a scalar, an array or a Pointer."""
    value = bare(value)
    return value.array() if type(value) is Linear else value


def scalar_class(of: Leaf) -> type:
    """The class of a uniform value."""
    return of.dtype.type if isinstance(of, types.Float) else bool if of is types.BOOL else int


def is_uniform(value: Value) -> bool:
    """Whether a bare leaf is held once for all lanes."""
    kind = type(value)
    return value.index is None if kind is Pointer else kind is not ndarray and kind is not Linear


def as_array(value: Value, dtype: np.dtype[Any]) -> Array:
    """A bare number as an array, of length 1 if it is uniform."""
    kind = type(value)
    array: Array
    array = (
        value if kind is ndarray else value.array() if kind is Linear else np.array([value], dtype)
    )
    return array


def as_lanes(value: Value, dtype: np.dtype[Any], count: int) -> Array:
    """A bare number as an array with an element for each lane."""
    array = as_array(value, dtype)
    return array if len(array) == count else array.repeat(count)


def element(array: Array, index: int) -> Value:
    """One element as a uniform value. Floats stay NumPy's, which keeps every NaN's bits."""
    return array[index] if array.dtype.kind == "f" else array.item(index)


def from_array(array: Array) -> Value:
    return element(array, 0) if len(array) == 1 else array


def as_signed(array: Array, of: types.Int) -> Array:
    if of.odd:
        array = (array ^ of.sign) - np.array(of.sign, of.dtype)
    return array.view(of.signed)


def from_bits(bits: int, of: Leaf) -> Value:
    if isinstance(of, types.Pointer):
        return Pointer(0, wrap64(bits))
    if isinstance(of, types.Float):
        return of.raw.type(bits).view(of.dtype)
    return bool(bits) if of is types.BOOL else bits


def leaves(value: Value) -> Iterator[Value]:
    if type(value) is tuple:
        for member in value:
            yield from leaves(member)
    else:
        yield value


def assemble(of: Type, parts: Iterator[Value]) -> Value:
    """The inverse of `leaves`."""
    if isinstance(of, types.Composite):
        return tuple([assemble(member, parts) for member in types.members_of(of)])
    return next(parts)


def zero(of: Type) -> Value:
    return assemble(of, (from_bits(0, leaf) for _, leaf in types.leaves_of(of)))


def wholly_undefined(value: Value, of: Type, origin: Origin) -> Value:
    pairs = zip(leaves(value), types.leaves_of(of), strict=True)
    return assemble(of, (Undefined(part, leaf.mask, origin) for part, (_, leaf) in pairs))
