"""Array types, and the few helpers that every family of instructions needs."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray
Vector: TypeAlias = tuple[Array, ...]

# Keyed by size in bytes.
UNSIGNED: dict[int, np.dtype] = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
SIGNED: dict[int, np.dtype] = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}
FLOAT: dict[int, np.dtype] = {size: np.dtype(f"f{size}") for size in (2, 4, 8)}

_DOUBLE = FLOAT[8]
_WORTH_SPREADING = 2048  # lanes


def as_unsigned(x: Array) -> Array:
    return x.view(UNSIGNED[x.itemsize])


def as_signed(x: Array) -> Array:
    return x.view(SIGNED[x.itemsize])


def contiguous(x: Array) -> Array:
    """NumPy may take a function from another library for other strides."""
    return x.astype(x.dtype, order="C", copy=False)


def as_double(x: Array) -> Array:
    return x.astype(_DOUBLE, order="C", copy=False)


def pick(x: Array, lanes: Array) -> Array:
    """The given lanes of an operand; a uniform one stays uniform."""
    return x if len(x) == 1 else x[lanes]


def spread(x: Array, like: Array) -> Array:
    """A uniform operand repeated for many lanes: NumPy's maximum is slow to broadcast one."""
    if len(x) != 1 or len(like) < _WORTH_SPREADING:
        return x
    lanes = np.empty_like(like)
    lanes[...] = x
    return lanes


def has_nan(x: Array) -> bool:
    # argmax stops at a NaN, needs no temporary, and is quicker to call than a reduction.
    return len(x) > 0 and math.isnan(x.item(x.argmax()))


def through_double(function: Callable[..., Array]) -> Callable[..., Array]:
    """Extend a function on doubles to half and float, whose results it narrows once."""

    def compute(*operands: Array) -> Array:
        return function(*map(as_double, operands)).astype(operands[0].dtype, copy=False)

    def compute_in_place(x: Array) -> Array:
        if x.itemsize == 8:
            return function(contiguous(x))
        wide = x.astype(_DOUBLE)
        return function(wide, wide).astype(x.dtype)

    return compute_in_place if isinstance(function, np.ufunc) and function.nin == 1 else compute


def in_float(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Like `through_double`, for a function that is accurate enough on floats as they are."""

    def compute(x: Array) -> Array:
        if x.itemsize == 2:
            return function(x.astype(np.float64)).astype(np.float16)
        return function(contiguous(x))

    return compute


def polynomial(x: Array, coefficients: Sequence[float] | Sequence[Array]) -> Array:
    """Horner's rule in the precision of x, highest power first, with a single temporary."""
    total: Array = x * coefficients[0]
    total += coefficients[1]
    for coefficient in coefficients[2:]:
        total *= x
        total += coefficient
    return total
