"""Math instructions that allow no error: rounding, remainders, exponents, extremes."""

from collections.abc import Callable

import numpy as np

from extinst import signature
from extinst.arrays import (
    FLOAT,
    Array,
    as_double,
    as_signed,
    as_unsigned,
    has_nan,
    spread,
    through_double,
)
from extinst.signature import FLOAT_BINARY, FLOAT_UNARY
from extinst.table import Form, std

# The values of FP_ILOGB0 and FP_ILOGBNAN that clang compiles into kernels.
_ILOGB_ZERO = np.int32(-(2**31))
_ILOGB_NAN = np.int32(2**31 - 1)
_QUOTIENT_MODULUS = 128  # remquo keeps seven bits
_QUIET_NAN = {2: 0x7E00, 4: 0x7FC0_0000, 8: 0x7FF8_0000_0000_0000}

std("ceil", FLOAT_UNARY)(np.ceil)
std("floor", FLOAT_UNARY)(np.floor)
std("trunc", FLOAT_UNARY)(np.trunc)
std("rint", FLOAT_UNARY)(np.rint)
std("fabs", FLOAT_UNARY)(np.absolute)
std("copysign", FLOAT_BINARY)(np.copysign)
std("fmod", FLOAT_BINARY)(through_double(np.fmod))


@std("round", FLOAT_UNARY)
def round_half_away(x: Array) -> Array:
    whole = np.trunc(x)
    carry = (np.abs(x - whole) >= 0.5).astype(x.dtype)
    result: Array = np.copysign(np.abs(whole) + carry, x)
    return result


def _extreme(choose: np.ufunc, other: np.ufunc, beats: np.ufunc) -> Callable[..., Array]:
    """y where it beats x or only x is NaN, else x.

    NumPy's own choice between two zeros, and its fmax of a signalling NaN, vary by lane.
    """

    def compute(x: Array, y: Array) -> Array:
        if len(y) == 1 and (limit := y.item()) == limit and not has_nan(x):
            if limit == 0:
                return _blend(x, y, beats(y, x))
            plain: Array = choose(x, spread(y, x))
            return plain
        result: Array = choose(x, y)
        if np.count_nonzero(beats(result, other(x, y))) == len(result):
            return result
        return _blend(x, y, beats(y, x) | (np.isnan(x) > np.isnan(y)))

    return compute


def _blend(x: Array, y: Array, takes_y: Array) -> Array:
    """np.where without a branch in each lane."""
    x_bits = as_unsigned(x)
    bits: Array = x_bits ^ as_unsigned(y)
    bits *= takes_y
    bits ^= x_bits
    return bits.view(x.dtype)


fmax = std("fmax", FLOAT_BINARY)(_extreme(np.maximum, np.minimum, np.greater))
fmin = std("fmin", FLOAT_BINARY)(_extreme(np.minimum, np.maximum, np.less))


@std("maxmag", FLOAT_BINARY)
def maxmag(x: Array, y: Array) -> Array:
    x_size, y_size = np.abs(x), np.abs(y)
    return np.where(x_size > y_size, x, np.where(y_size > x_size, y, fmax(x, y)))


@std("minmag", FLOAT_BINARY)
def minmag(x: Array, y: Array) -> Array:
    x_size, y_size = np.abs(x), np.abs(y)
    return np.where(x_size < y_size, x, np.where(y_size < x_size, y, fmin(x, y)))


@std("fdim", FLOAT_BINARY)
def fdim(x: Array, y: Array) -> Array:
    return np.where(x <= y, 0, x - y)


@std("nextafter", FLOAT_BINARY)
def nextafter(x: Array, y: Array) -> Array:
    # NumPy's half loop keeps the zero of x.
    return np.where(x == y, y, np.nextafter(x, y))


@std("nan", signature.FLOAT_OF_CODE)
def nan(code: Array) -> Array:
    """A positive quiet NaN whose payload is the low bits of the code."""
    size = code.itemsize
    bits: Array = code & (2 ** (8 * size - 1) - 1) | _QUIET_NAN[size]
    return bits.view(FLOAT[size])


@std("fract", signature.UNARY_STORING_FLOAT, form=Form.STORES)
def fract(x: Array) -> tuple[Array, Array]:
    whole = np.floor(x)
    part = np.minimum(x - whole, 1 - np.finfo(x.dtype).epsneg)
    return np.where(np.isinf(x) | (x == 0), np.copysign(0, x), part), whole


@std("modf", signature.UNARY_STORING_FLOAT, form=Form.STORES)
def modf(x: Array) -> tuple[Array, Array]:
    whole = np.trunc(x)
    return np.copysign(np.where(np.isinf(x), 0, x - whole), x), whole


@std("frexp", signature.UNARY_STORING_INT, form=Form.STORES)
def frexp(x: Array) -> tuple[Array, Array]:
    significand, exponent = np.frexp(x)
    return significand, as_unsigned(np.where(np.isfinite(x), exponent, 0))


@std("ldexp", signature.FLOAT_AND_INT)
def ldexp(x: Array, k: Array) -> Array:
    scaled: Array = np.ldexp(x, as_signed(k))
    return scaled


@std("ilogb", signature.INT_OF_FLOAT)
def ilogb(x: Array) -> Array:
    exponent = np.where(np.isfinite(x), np.frexp(x)[1] - 1, _ILOGB_NAN)
    return as_unsigned(np.where(x == 0, _ILOGB_ZERO, exponent))


@std("logb", FLOAT_UNARY)
def logb(x: Array) -> Array:
    exponent = (np.frexp(x)[1] - 1).astype(x.dtype)
    return np.where(x == 0, -np.inf, np.where(np.isfinite(x), exponent, x * x))


@std("remquo", signature.BINARY_STORING_INT, form=Form.STORES)
def remquo(x: Array, y: Array) -> tuple[Array, Array]:
    divisor = np.abs(as_double(y))
    # If the modulus overflows, the dividend was already below it.
    dividend = np.fmod(np.abs(as_double(x)), divisor * _QUOTIENT_MODULUS)
    rest = np.fmod(dividend, divisor)
    quotient = np.where(np.isnan(rest), 0, np.rint((dividend - rest) / divisor)).astype(np.int32)
    to_next = divisor - rest
    rounds_up = (rest > to_next) | ((rest == to_next) & (quotient & 1 == 1))
    rest = np.where(rounds_up, -to_next, rest).astype(x.dtype)
    quotient = (quotient + rounds_up) % _QUOTIENT_MODULUS
    quotient = np.where(np.signbit(x) != np.signbit(y), -quotient, quotient)
    return np.where(np.signbit(x), -rest, rest), as_unsigned(quotient)


@std("remainder", FLOAT_BINARY)
def remainder(x: Array, y: Array) -> Array:
    return remquo(x, y)[0]
