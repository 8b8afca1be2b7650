"""The error function and the gamma function."""

import math

import numpy as np

from extinst import coefficients
from extinst.arrays import Array, as_double, as_unsigned, polynomial, through_double
from extinst.errorfree import two_product
from extinst.signature import FLOAT_UNARY, UNARY_STORING_INT
from extinst.table import UNBOUNDED, Form, Ulp, std
from extinst.trigonometric import sinpi

_ULP = Ulp(4, 16, 16)
_GAMMA_OUT_OF_RANGE = 200.0  # gamma overflows above this, and underflows below its negative
_ROOT_TWO_PI = math.sqrt(math.tau)


def _float_constants(*values: float) -> list[Array]:
    """NumPy takes arrays of no dimensions in half the time that it takes Python numbers."""
    return [np.array(value, np.float32) for value in values]


_ERF_NUMERATOR = _float_constants(*coefficients.ERF_FLOAT_NUMERATOR)
_ERF_DENOMINATOR = _float_constants(*coefficients.ERF_FLOAT_DENOMINATOR)
_ERF_DOMAIN = _float_constants(-coefficients.ERF_FLOAT_END, coefficients.ERF_FLOAT_END)
_ERF_RANGE = _float_constants(-1, 1)


def _erf_float(x: Array) -> Array:
    """One rational function for the whole line, in float throughout."""
    x = x.clip(*_ERF_DOMAIN)
    square = x * x
    result = polynomial(square, _ERF_NUMERATOR)
    result /= polynomial(square, _ERF_DENOMINATOR)
    result *= x
    return result.clip(*_ERF_RANGE, out=result)


def _erf_near_zero(x: Array) -> Array:
    return x * polynomial(x * x, coefficients.ERF_NEAR_ZERO)


def _erfc_tail(x: Array) -> Array:
    """erfc of a positive x: a smooth factor times exp(-x*x), whose square is kept exact."""
    x = np.minimum(x, coefficients.ERFC_END)
    centre = coefficients.ERFC_CENTRE
    factor = polynomial((x - centre) / (x + centre), coefficients.ERFC_TAIL) / (1 + 2 * x)
    square, error = two_product(x, x)
    tail: Array = (factor - factor * error) * np.exp(-square)
    return tail


@std("erf", FLOAT_UNARY, _ULP)
def erf(x: Array) -> Array:
    if x.itemsize == 4:
        return _erf_float(x)
    wide = as_double(x)
    result = _erf_near_zero(wide)
    lanes = (np.abs(wide) > coefficients.ERF_NEAR_ZERO_END).nonzero()[0]
    if len(lanes):
        far = wide[lanes]
        result[lanes] = np.copysign(1 - _erfc_tail(np.abs(far)), far)
    return result.astype(x.dtype, copy=False)


@std("erfc", FLOAT_UNARY, _ULP)
@through_double
def erfc(x: Array) -> Array:
    size = np.abs(x)
    tail = _erfc_tail(size)
    return np.where(size < 0.5, 1 - _erf_near_zero(x), np.where(x < 0, 2 - tail, tail))


def _reduce_gamma(x: Array) -> tuple[Array, Array]:
    """(product, excess) with gamma(x) = product / (1 + excess), from 0.5 to Stirling's range.

    Nearer to zero the product is 1 and the quotient is gamma(x + 1).
    """
    whole = np.rint(x)
    part = x - whole
    product = np.ones_like(x)
    for k in range(1, int(coefficients.STIRLING_START)):
        product *= np.where(k < whole, part + k, 1)
    return product, part * polynomial(part, coefficients.RECIPROCAL_GAMMA)


def _stirling_series(x: Array) -> Array:
    return polynomial(1 / (x * x), coefficients.STIRLING) / x


def _is_pole(x: Array) -> Array:
    """Zero, the negative integers and -inf."""
    pole: Array = (x <= 0) & (x == np.floor(x))
    return pole


@std("tgamma", FLOAT_UNARY, _ULP)
@through_double
def tgamma(x: Array) -> Array:
    size = np.minimum(np.abs(x), _GAMMA_OUT_OF_RANGE)
    near_zero, small = size <= 0.5, size < coefficients.STIRLING_START
    product, excess = _reduce_gamma(np.where(near_zero, x, size))

    # gamma(size) = first * second, kept apart because a reflection may be in range when it is not.
    root = np.float_power(size, size * 0.5 - 0.25)
    rest = root * np.exp(-size) * (_ROOT_TWO_PI * np.exp(_stirling_series(size)))
    first, second = (
        np.where(small, product / (1 + excess), rest),
        np.where(small, 1, root),
    )

    reflected = np.where(_is_pole(x), np.nan, np.pi / (size * sinpi(x) * first) / second)
    return np.where(near_zero, first / x, np.where(x < 0, reflected, first * second))


@std("lgamma", FLOAT_UNARY, UNBOUNDED)
@through_double
def lgamma(x: Array) -> Array:
    size = np.abs(x)
    near_zero = size <= 0.5
    product, excess = _reduce_gamma(np.where(near_zero, x, size))
    log_size = np.log(size)
    small = np.where(near_zero, -log_size, np.log(product)) - np.log1p(excess)
    large = (size - 0.5) * (log_size - 1) + (math.log(_ROOT_TWO_PI) - 0.5 + _stirling_series(size))
    result = np.where(size < coefficients.STIRLING_START, small, large)
    reflected = np.log(np.pi / np.abs(x * sinpi(x))) - result
    return np.where(_is_pole(x) | np.isinf(x), np.inf, np.where(x < -0.5, reflected, result))


@std("lgamma_r", UNARY_STORING_INT, UNBOUNDED, Form.STORES)
def lgamma_r(x: Array) -> tuple[Array, Array]:
    negative = (x < 0) & (np.fmod(np.floor(x), 2) != 0)
    sign = np.where(_is_pole(x) | np.isnan(x), 0, np.where(negative, -1, 1))
    return lgamma(x), as_unsigned(sign.astype(np.int32))
