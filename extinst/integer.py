"""The integer instructions. Values are unsigned arrays; the s_ forms read them as signed."""

from collections.abc import Callable

import numpy as np

from extinst.arrays import SIGNED, UNSIGNED, Array, as_signed, as_unsigned
from extinst.common import limits_disordered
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
    return _sign_mask(x) ^ (2 ** (_width(x) - 1) - 1)


def _on_signed(function: Callable[..., Array]) -> Callable[..., Array]:
    def compute(*operands: Array) -> Array:
        unsigned = operands[0].dtype
        signed = SIGNED[unsigned.itemsize]
        return function(*[operand.view(signed) for operand in operands]).view(unsigned)

    return compute


def _either_sign(
    name: str, signature: Signature
) -> Callable[[Callable[..., Array]], Callable[..., Array]]:
    """Declare u_name and s_name from one definition that follows its operands' dtype."""

    def declare(function: Callable[..., Array]) -> Callable[..., Array]:
        std("s_" + name, signature)(_on_signed(function))
        return std("u_" + name, signature)(function)

    return declare


_either_sign("max", INT_BINARY)(np.maximum)
_either_sign("min", INT_BINARY)(np.minimum)
_either_sign("abs_diff", INT_BINARY)(lambda x, y: np.maximum(x, y) - np.minimum(x, y))
_either_sign("hadd", INT_BINARY)(lambda x, y: (x & y) + ((x ^ y) >> 1))
_either_sign("rhadd", INT_BINARY)(lambda x, y: (x | y) - ((x ^ y) >> 1))
std("u_abs", INT_UNARY)(lambda x: x)


@std("s_abs", INT_UNARY)
def s_abs(x: Array) -> Array:
    size: Array = np.abs(x.view(SIGNED[x.itemsize]))  # the most negative value wraps to its size
    return size.view(x.dtype)


@std("u_clamp", INT_TERNARY, undefined=limits_disordered)
def u_clamp(x: Array, low: Array, high: Array) -> Array:
    clamped: Array = np.minimum(np.maximum(x, low), high)
    return clamped


def _signed_limits_disordered(*operands: Array) -> Array:
    return limits_disordered(*map(as_signed, operands))


std("s_clamp", INT_TERNARY, undefined=_signed_limits_disordered)(_on_signed(u_clamp))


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
    smeared = x | (x >> 1)
    shift = 2
    while shift < _width(x):
        smeared |= smeared >> shift
        shift *= 2
    return popcount(~smeared)


@std("ctz", INT_UNARY)
def ctz(x: Array) -> Array:
    return popcount(~x & (x - 1))


@std("rotate", INT_BINARY)
def rotate(x: Array, count: Array) -> Array:
    width = 8 * x.itemsize
    left = int(count[0]) % width if len(count) == 1 else count & (width - 1)
    rotated: Array = x << left
    rotated |= x >> (width - left)  # NumPy defines a shift by the whole width as 0
    return rotated


@std("u_upsample", UPSAMPLE)
@std("s_upsample", UPSAMPLE)
def upsample(high: Array, low: Array) -> Array:
    joined: Array = (high.astype(UNSIGNED[2 * high.itemsize]) << _width(high)) | low
    return joined


@std("u_mul_hi", INT_BINARY)
def u_mul_hi(a: Array, b: Array) -> Array:
    size = a.itemsize
    high: Array
    if size < 8:
        high = np.multiply(a, b, dtype=UNSIGNED[2 * size])
        high >>= 8 * size
        return high.astype(a.dtype)
    a_low, a_high, b_low, b_high = a & _LOW_WORD, a >> 32, b & _LOW_WORD, b >> 32
    first = a_high * b_low + ((a_low * b_low) >> 32)
    second = a_low * b_high + (first & _LOW_WORD)
    high = a_high * b_high + (first >> 32) + (second >> 32)
    return high


@std("s_mul_hi", INT_BINARY)
def s_mul_hi(a: Array, b: Array) -> Array:
    size = a.itemsize
    high: Array
    if size < 8:
        high = np.multiply(as_signed(a), as_signed(b), dtype=SIGNED[2 * size])
        high >>= 8 * size
        return high.astype(a.dtype)
    high = u_mul_hi(a, b) - (_sign_mask(a) & b) - (_sign_mask(b) & a)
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
