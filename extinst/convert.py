"""Conversions between number types, each rounded once in the mode asked for.

Integers are unsigned arrays. A signed source is read at the width of its dtype, so one of
an odd width must be sign-extended first.
"""

from typing import TYPE_CHECKING

import numpy as np

from extinst.arrays import SIGNED, UNSIGNED, Array, as_double, as_signed, as_unsigned
from extinst.errorfree import sum_to_odd, two_sum

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_TO_INTEGRAL: dict[str, np.ufunc] = {
    "RTE": np.rint,
    "RTZ": np.trunc,
    "RTP": np.ceil,
    "RTN": np.floor,
}


def _redirect(nearest: Array, too_low: Array, too_high: Array, mode: str) -> Array:
    """Turn results rounded to nearest into those of a directed mode, in place."""
    negative = np.signbit(nearest)
    bits = as_unsigned(nearest)  # counting up moves away from zero
    if mode == "RTZ":
        bits -= (too_low & negative) | (too_high & ~negative)
    elif mode == "RTP":
        bits += too_low & ~negative
        bits -= too_low & negative
    elif mode == "RTN":
        bits += too_high & negative
        bits -= too_high & ~negative
    else:
        raise ValueError(f"unknown rounding mode {mode!r}")
    return nearest


def float_to_float(x: Array, dtype: "DTypeLike", mode: str) -> Array:
    nearest = x.astype(dtype, copy=False)
    if mode == "RTE" or nearest.itemsize >= x.itemsize:
        return nearest
    back = nearest.astype(x.dtype)
    return _redirect(nearest, back < x, back > x, mode)


def int_to_float(x: Array, signed: bool, dtype: "DTypeLike", mode: str) -> Array:
    value = as_signed(x) if signed else x
    if mode == "RTE":
        return value.astype(dtype)
    if x.itemsize < 8:
        return float_to_float(as_double(value), dtype, mode)
    high, low = as_double(value >> 32) * 2.0**32, as_double(x & 0xFFFF_FFFF)
    if np.dtype(dtype).itemsize < 8:
        return float_to_float(sum_to_odd(high, low), dtype, mode)
    nearest, error = two_sum(high, low)
    return _redirect(nearest, error > 0, error < 0, mode)


def _size_for(bits: int) -> int:
    if not 1 <= bits <= 64:
        raise ValueError(f"an integer has 1 to 64 bits, not {bits}")
    return 1 if bits <= 8 else 2 if bits <= 16 else 4 if bits <= 32 else 8


def _range(bits: int, signed: bool) -> tuple[int, int]:
    """The least integer of a type, and the one after its greatest."""
    return (-(1 << bits - 1), 1 << bits - 1) if signed else (0, 1 << bits)


def _zero_extend(value: Array, bits: int) -> Array:
    result = as_unsigned(value)
    return result if bits == 8 * result.itemsize else result & ((1 << bits) - 1)


def float_to_int(x: Array, bits: int, signed: bool, mode: str) -> Array:
    """Round to an integer, saturating; NaN becomes 0."""
    dtype: np.dtype = (SIGNED if signed else UNSIGNED)[_size_for(bits)]
    low, end = _range(bits, signed)
    if x.itemsize == 2:
        x = x.astype(np.float32)  # which holds every limit exactly
    if mode != "RTZ":  # the cast itself truncates
        x = _TO_INTEGRAL[mode](x)
    if float(x.min(initial=0)) >= low and float(x.max(initial=0)) < end:
        return _zero_extend(x.astype(dtype), bits)
    below, above = x < float(low), x >= float(end)
    value = np.where(below | above | np.isnan(x), 0, x).astype(dtype)
    value[below] = low
    value[above] = end - 1
    return _zero_extend(value, bits)


def misses_int(x: Array, bits: int, signed: bool, mode: str) -> Array:
    """Where `float_to_int` has to saturate."""
    low, end = _range(bits, signed)
    whole = _TO_INTEGRAL[mode](as_double(x))
    fits: Array = (whole >= float(low)) & (whole < float(end))
    return ~fits


def saturate_int(x: Array, from_signed: bool, bits: int, to_signed: bool) -> Array:
    """Clamp integers to the range of another integer type."""
    dtype = UNSIGNED[_size_for(bits)]
    source_low, source_end = _range(8 * x.itemsize, from_signed)
    low, end = _range(bits, to_signed)
    value = as_signed(x) if from_signed else x
    if low > source_low:
        value = np.maximum(value, low)
    if end < source_end:
        value = np.minimum(value, end - 1)
    return _zero_extend(value.astype(dtype), bits)
