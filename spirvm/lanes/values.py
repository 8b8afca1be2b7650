"""The forms that a value takes across lanes.

When all lanes agree it is a Python int or bool, or a NumPy float. Otherwise it is a 1-D array of
its type's dtype, or a `Linear`. A composite is a tuple, a pointer a `Pointer`, and an opaque
object an integer handle. Any leaf may be wrapped in `Undefined`. Values are never changed in place.

The form follows from the SPIR-V type, which mypy cannot see. So a binder checks its operands' types
once, and its call then names the narrowest form here that fits each.
"""

from collections.abc import Callable, Iterator
from typing import Generic, NamedTuple, TypeAlias, TypeVar, final, overload

import numpy as np

from spirvm.diagnostics import Place
from spirvm.diagnostics.events import Cause
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Leaf, Type
from spirvm.lanes.linear import Array, Base, Integer, Ints, Linear, combine, wrap64

ndarray = np.ndarray
Flags = bool | np.bool | Ints  # picks the lanes where it is not zero
Plain = Ints | np.floating
Number = Plain | Linear


@final
class Pointer:
    """`offset + index * scale` bytes into an allocation, which is named by its number.

    Number 0 is no allocation: its offsets are plain addresses. Where lanes differ in allocation,
    `allocation` is an array and `index` is never None.
    """

    __slots__ = ("allocation", "index", "offset", "scale")

    def __init__(self, allocation: Ints, offset: int, index: Base | None = None, scale: int = 0):
        self.allocation, self.offset, self.index, self.scale = allocation, offset, index, scale

    def moved(self, distance: int) -> "Pointer":
        return Pointer(self.allocation, self.offset + distance, self.index, self.scale)

    def advanced(self, steps: Integer, stride: int, of: types.Int) -> "Pointer":
        """This pointer plus a signed number of strides."""
        offset = self.offset
        if type(steps) is Linear:
            index, scale = steps.base, steps.scale * stride
            offset += steps.constant * stride
        elif isinstance(steps, int):
            offset += ((steps ^ of.sign) - of.sign) * stride
            return Pointer(self.allocation, offset, self.index, self.scale)
        else:
            wide = as_signed(steps, of).astype(np.int64, copy=False)
            index, scale = Base(wide, -of.sign, of.sign - 1), stride
        if self.index is not None:
            index, scale = combine(self.index, self.scale, index, scale)
        return Pointer(self.allocation, offset, index, scale)

    def offsets(self) -> Ints:
        """Bytes into the allocation: an int, or an int64 a lane."""
        if self.index is None:
            return wrap64(self.offset)
        scaled = self.index.times(self.scale)
        return scaled + wrap64(self.offset) if self.offset else scaled


NULL = Pointer(0, 0)
Bare = Number | Pointer
Form = TypeVar("Form", Integer, Number, Pointer, Bare)
_Held = TypeVar("_Held", bound=Bare, covariant=True)


def pointer_at(allocation: Ints, offsets: Ints) -> Pointer:
    if type(allocation) is ndarray:
        if type(offsets) is int:
            offsets = np.full(len(allocation), offsets)
        if (allocation == allocation[0]).all():
            allocation = int(allocation[0])
    if isinstance(offsets, int):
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


@final
class Undefined(Generic[_Held]):
    """A leaf with a mask of its undefined bits: an int, or an array of the type's `raw` dtype."""

    __slots__ = ("mask", "origin", "value")

    def __init__(self, value: _Held, mask: Ints, origin: Origin) -> None:
        self.value, self.mask, self.origin = value, mask, origin


Masked: TypeAlias = Undefined[_Held] | _Held
MaskedInteger: TypeAlias = Masked[Integer]
MaskedNumber: TypeAlias = Masked[Number]
MaskedPointer: TypeAlias = Masked[Pointer]
MaskedLeaf: TypeAlias = Masked[Bare]
Integers: TypeAlias = tuple[MaskedInteger, ...]
Vector: TypeAlias = tuple[MaskedNumber, ...]
Numbers: TypeAlias = MaskedNumber | Vector
Composite: TypeAlias = tuple["Value", ...]
Value: TypeAlias = MaskedLeaf | Composite | None  # None where an instruction has no result
# For a function that gives a value of the SPIR-V type that it was given.
Alike = TypeVar(
    "Alike",
    Integer,
    MaskedInteger,
    MaskedNumber,
    Pointer,
    MaskedPointer,
    MaskedLeaf,
    Composite,
    Value,
)


def undefined(value: Form, mask: Ints, origin: Origin) -> Masked[Form]:
    """The value, wrapped only if the mask has a bit."""
    if type(mask) is ndarray and len(mask) == 1:
        mask = int(mask[0])
    has_bits = mask.any() if type(mask) is ndarray else mask
    return Undefined(value, mask, origin) if has_bits else value


def undefined_where(value: Masked[Form], lanes: Flags, of: Leaf, origin: Origin) -> Masked[Form]:
    """The value, wholly undefined in some more lanes: a bool, or one a lane."""
    mask = lanes.astype(of.raw) * of.mask if type(lanes) is ndarray else of.mask * bool(lanes)
    if type(value) is Undefined:
        return undefined(value.value, value.mask | mask, value.origin)
    return undefined(value, mask, origin)


def bare(value: Masked[Form]) -> Form:
    """A leaf without its mask."""
    return value.value if type(value) is Undefined else value


def mask_of(value: MaskedLeaf) -> Ints:
    return value.mask if type(value) is Undefined else 0


@overload
def plain(value: MaskedInteger) -> Ints: ...
@overload
def plain(value: MaskedNumber) -> Plain: ...
@overload
def plain(value: MaskedLeaf) -> Plain | Pointer: ...
def plain(value: MaskedLeaf) -> Plain | Pointer:
    """A leaf as a scalar, an array or a Pointer."""
    if type(value) is Undefined:
        value = value.value
    return value.array() if type(value) is Linear else value


def scalar_class(of: Leaf) -> type:
    """The class of a uniform value."""
    return of.dtype.type if isinstance(of, types.Float) else bool if of is types.BOOL else int


def is_uniform(value: Bare) -> bool:
    """Whether a bare leaf is held once for all lanes."""
    if type(value) is Pointer:
        return value.index is None
    return type(value) is not ndarray and type(value) is not Linear


def as_array(value: Number, dtype: np.dtype) -> Array:
    """A bare number as an array, of length 1 if it is uniform."""
    if type(value) is ndarray:
        return value
    return value.array() if type(value) is Linear else np.array([value], dtype)


def as_lanes(value: Number, dtype: np.dtype, count: int) -> Array:
    """A bare number as an array with an element for each lane."""
    array = as_array(value, dtype)
    return array if len(array) == count else array.repeat(count)


def element(array: Array, index: int) -> int | np.floating:
    """One element as a uniform value. Floats stay NumPy's, which keeps every NaN's bits."""
    return array[index] if array.dtype.kind == "f" else array.item(index)


def from_array(array: Array) -> Plain:
    return element(array, 0) if len(array) == 1 else array


def from_integers(array: Array) -> Ints:
    return array.item(0) if len(array) == 1 else array


def as_signed(array: Array, of: types.Int) -> Array:
    if of.odd:
        array = (array ^ of.sign) - np.array(of.sign, of.dtype)
    return array.view(of.signed)


def from_bits(bits: int, of: Leaf) -> Bare:
    if isinstance(of, types.Pointer):
        return Pointer(0, wrap64(bits))
    if isinstance(of, types.Float):
        return of.raw.type(bits).view(of.dtype)
    return bool(bits) if of is types.BOOL else bits


@overload
def leaves(value: MaskedInteger | Integers) -> Iterator[MaskedInteger]: ...
@overload
def leaves(value: Numbers | tuple[Numbers, ...]) -> Iterator[MaskedNumber]: ...
@overload
def leaves(value: Value) -> Iterator[MaskedLeaf]: ...
def leaves(value: Value) -> Iterator[MaskedLeaf]:
    if isinstance(value, tuple):
        for member in value:
            yield from leaves(member)
    elif value is not None:
        yield value


def bare_numbers(value: Value) -> list[Number]:
    """The components of a scalar or a vector, without their masks."""
    return [part for leaf in leaves(value) if type(part := bare(leaf)) is not Pointer]


def assemble(of: Type, parts: Iterator[Value]) -> Value:
    """The inverse of `leaves`."""
    if isinstance(of, types.Composite):
        return tuple([assemble(member, parts) for member in types.members_of(of)])
    return next(parts)


def zero(of: Type) -> Value:
    return assemble(of, (from_bits(0, leaf) for _, leaf in types.leaves_of(of)))


def wholly_undefined(value: Value, of: Type, origin: Origin) -> Value:
    pairs = zip(leaves(value), types.leaves_of(of), strict=True)
    return assemble(of, (Undefined(bare(part), leaf.mask, origin) for part, (_, leaf) in pairs))
