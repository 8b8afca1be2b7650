"""The integer instructions. Values are unsigned arrays; the s_ forms read them as signed."""

from collections.abc import Callable
from functools import cache

import numpy as np

from extinst.arrays import SIGNED, UNSIGNED, Array, as_signed, as_unsigned, spread
from extinst.common import ORDERED_LIMITS, limits_disordered
from extinst.signature import (
    INT32_BINARY,
    INT32_TERNARY,
    INT_BINARY,
    INT_TERNARY,
    INT_UNARY,
    UPSAMPLE,
    Signature,
)
from extinst.table import std

_LOW_WORD = 0xFFFF_FFFF


def _width(x: Array) -> int:
    return 8 * x.itemsize


def _sign_mask(x: Array) -> Array:
    """All ones where the top bit is set, else zero."""
    return as_unsigned(as_signed(x) >> (_width(x) - 1))


def _signed_limit(x: Array) -> Array:
    """The end of the signed range on the side of x."""
    return _sign_mask(x) ^ ((1 << _width(x) - 1) - 1)


def _on_signed(function: Callable[..., Array]) -> Callable[..., Array]:
    """Apply a function of two operands to their signed views."""

    def compute(x: Array, y: Array) -> Array:
        signed = SIGNED[x.itemsize]
        return function(x.view(signed), y.view(signed)).view(x.dtype)

    return compute


def _either_sign(
    name: str, signature: Signature
) -> Callable[[Callable[..., Array]], Callable[..., Array]]:
    """Declare u_name and s_name from one definition that follows its operands' dtype."""

    def declare(function: Callable[..., Array]) -> Callable[..., Array]:
        std("s_" + name, signature)(_on_signed(function))
        return std("u_" + name, signature)(function)

    return declare


u_max = _either_sign("max", INT_BINARY)(lambda x, y: np.maximum(x, spread(y, x)))
u_min = _either_sign("min", INT_BINARY)(lambda x, y: np.minimum(x, spread(y, x)))
_either_sign("abs_diff", INT_BINARY)(lambda x, y: np.maximum(x, y) - np.minimum(x, y))
_either_sign("hadd", INT_BINARY)(lambda x, y: (x & y) + ((x ^ y) >> 1))
_either_sign("rhadd", INT_BINARY)(lambda x, y: (x | y) - ((x ^ y) >> 1))
std("u_abs", INT_UNARY)(lambda x: x)


@std("s_abs", INT_UNARY)
def s_abs(x: Array) -> Array:
    size: Array = np.abs(x.view(SIGNED[x.itemsize]))  # the most negative value wraps to its size
    return size.view(x.dtype)


@std("u_clamp", INT_TERNARY, undefined=limits_disordered, domain=ORDERED_LIMITS)
def u_clamp(x: Array, low: Array, high: Array) -> Array:
    return u_min(u_max(x, low), high)


def _signed_limits_disordered(*operands: Array) -> Array:
    return limits_disordered(*map(as_signed, operands))


@std("s_clamp", INT_TERNARY, undefined=_signed_limits_disordered, domain=ORDERED_LIMITS)
def s_clamp(x: Array, low: Array, high: Array) -> Array:
    signed = SIGNED[x.itemsize]
    return u_clamp(x.view(signed), low.view(signed), high.view(signed)).view(x.dtype)


@std("u_add_sat", INT_BINARY)
def u_add_sat(x: Array, y: Array) -> Array:
    total: Array = x + np.minimum(y, ~x)
    return total


@std("u_sub_sat", INT_BINARY)
def u_sub_sat(x: Array, y: Array) -> Array:
    difference: Array = x - np.minimum(x, y)
    return difference


@std("s_add_sat", INT_BINARY)
def s_add_sat(x: Array, y: Array) -> Array:
    total = x + y
    return np.where(as_signed((x ^ total) & (y ^ total)) < 0, _signed_limit(x), total)


@std("s_sub_sat", INT_BINARY)
def s_sub_sat(x: Array, y: Array) -> Array:
    difference = x - y
    return np.where(as_signed((x ^ y) & (x ^ difference)) < 0, _signed_limit(x), difference)


@std("popcount", INT_UNARY)
def popcount(x: Array) -> Array:
    count: Array = np.bitwise_count(x)
    return count.astype(x.dtype, copy=False)


@std("clz", INT_UNARY)
def clz(x: Array) -> Array:
    if x.itemsize < 8:
        # A double holds x + 1/2 exactly, and its exponent is one less than the bit length.
        exponent = as_unsigned(x + np.float64(0.5)) >> 52
        return (_width(x) + 1022 - exponent).astype(x.dtype)
    smeared = x | (x >> 1)
    for shift in (2, 4, 8, 16, 32):
        smeared |= smeared >> shift
    return popcount(~smeared)


@std("ctz", INT_UNARY)
def ctz(x: Array) -> Array:
    return popcount(~x & (x - 1))


@std("rotate", INT_BINARY)
def rotate(x: Array, count: Array) -> Array:
    width = 8 * x.itemsize
    if len(count) == 1:
        left, right = _rotation(count.item() % width, x.itemsize)
    else:
        left = count & (width - 1)
        right = width - left
    rotated: Array = x << left
    rotated |= x >> right  # NumPy defines a shift by the whole width as 0
    return rotated


@cache
def _rotation(left: int, size: int) -> tuple[Array, Array]:
    return np.array(left, UNSIGNED[size]), np.array(8 * size - left, UNSIGNED[size])


@std("u_upsample", UPSAMPLE)
@std("s_upsample", UPSAMPLE)
def upsample(high: Array, low: Array) -> Array:
    joined: Array = (high.astype(UNSIGNED[2 * high.itemsize]) << _width(high)) | low
    return joined


def _high_half(a: Array, b: Array, wide: np.dtype[np.generic]) -> Array:
    product: Array = np.multiply(a, b, dtype=wide)
    product >>= _width(a)
    return product.astype(UNSIGNED[a.itemsize])


@std("u_mul_hi", INT_BINARY)
def u_mul_hi(a: Array, b: Array) -> Array:
    size = a.itemsize
    if size < 8:
        return _high_half(a, b, UNSIGNED[2 * size])
    a_low, a_high, b_low, b_high = a & _LOW_WORD, a >> 32, b & _LOW_WORD, b >> 32
    first = a_high * b_low + ((a_low * b_low) >> 32)
    second = a_low * b_high + (first & _LOW_WORD)
    high: Array = a_high * b_high + (first >> 32) + (second >> 32)
    return high


@std("s_mul_hi", INT_BINARY)
def s_mul_hi(a: Array, b: Array) -> Array:
    size = a.itemsize
    if size < 8:
        return _high_half(as_signed(a), as_signed(b), SIGNED[2 * size])
    high: Array = u_mul_hi(a, b) - (_sign_mask(a) & b) - (_sign_mask(b) & a)
    return high


def multiply_wide(a: Array, b: Array, signed: bool) -> tuple[Array, Array]:
    """The low and the high half of the full product."""
    return a * b, s_mul_hi(a, b) if signed else u_mul_hi(a, b)


std("u_mad_hi", INT_TERNARY)(lambda a, b, c: u_mul_hi(a, b) + c)
std("s_mad_hi", INT_TERNARY)(lambda a, b, c: s_mul_hi(a, b) + c)


@std("u_mad_sat", INT_TERNARY)
def u_mad_sat(a: Array, b: Array, c: Array) -> Array:
    low, high = multiply_wide(a, b, signed=False)
    return np.where(high != 0, 2 ** _width(a) - 1, u_add_sat(low, c))


@std("s_mad_sat", INT_TERNARY)
def s_mad_sat(a: Array, b: Array, c: Array) -> Array:
    low, high = multiply_wide(a, b, signed=True)
    total = low + c
    high = high + _sign_mask(c) + (total < low)
    return np.where(high == _sign_mask(total), total, _signed_limit(high))


# Beyond 24 bits the result is the implementation's choice: ours uses all 32.
for _sign in "su":
    std(_sign + "_mul24", INT32_BINARY)(np.multiply)
    std(_sign + "_mad24", INT32_TERNARY)(lambda a, b, c: a * b + c)
