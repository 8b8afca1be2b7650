"""Exponentials, logarithms, powers, roots and the hyperbolic functions."""

import numpy as np

from extinst.arrays import (
    Array,
    as_double,
    as_signed,
    contiguous,
    has_nan,
    in_float,
    through_double,
)
from extinst.errorfree import two_product
from extinst.signature import FLOAT_AND_INT, FLOAT_BINARY, FLOAT_UNARY
from extinst.table import Ulp, std

_EXP_LOG_ULP = Ulp(2, 3, 3)
_POWER_ULP = Ulp(4, 16, 16)
_ONE = np.array(1, np.float32)  # quicker as an operand than a Python number

std("sqrt", FLOAT_UNARY, Ulp(1.5, 3, 0))(np.sqrt)
std("exp2", FLOAT_UNARY, _EXP_LOG_ULP)(through_double(np.exp2))
std("expm1", FLOAT_UNARY, _EXP_LOG_ULP)(through_double(np.expm1))
std("log", FLOAT_UNARY, _EXP_LOG_ULP)(through_double(np.log))
std("log2", FLOAT_UNARY, _EXP_LOG_ULP)(through_double(np.log2))
std("log10", FLOAT_UNARY, _EXP_LOG_ULP)(through_double(np.log10))
std("log1p", FLOAT_UNARY, Ulp(2, 2, 2))(through_double(np.log1p))
std("sinh", FLOAT_UNARY, Ulp(2, 4, 4))(through_double(np.sinh))
std("cosh", FLOAT_UNARY, Ulp(2, 4, 4))(through_double(np.cosh))
std("tanh", FLOAT_UNARY, Ulp(2, 5, 5))(in_float(np.tanh))
std("asinh", FLOAT_UNARY, Ulp(2, 4, 4))(through_double(np.arcsinh))
std("acosh", FLOAT_UNARY, Ulp(2, 4, 4))(through_double(np.arccosh))
std("atanh", FLOAT_UNARY, Ulp(2, 5, 5))(through_double(np.arctanh))
std("exp", FLOAT_UNARY, _EXP_LOG_ULP)(in_float(np.exp))


@std("exp10", FLOAT_UNARY, _EXP_LOG_ULP)
@through_double
def exp10(x: Array) -> Array:
    power: Array = np.float_power(10.0, x)
    return power


@std("hypot", FLOAT_BINARY, Ulp(2, 4, 4))
@through_double
def hypot(x: Array, y: Array) -> Array:
    result: Array = np.hypot(x, y)
    if has_nan(result):  # C libraries make an exception of signalling NaNs
        result[np.isinf(x) | np.isinf(y)] = np.inf
    return result


@std("rsqrt", FLOAT_UNARY, Ulp(1, 2, 2))
def rsqrt(x: Array) -> Array:
    if x.itemsize == 2:
        return rsqrt(as_double(x)).astype(x.dtype)
    root: Array = np.sqrt(x)
    np.divide(_ONE, root, root)
    return root


@std("cbrt", FLOAT_UNARY, Ulp(2, 2, 2))
def cbrt(x: Array) -> Array:
    root: Array = np.cbrt(as_double(x))
    if x.itemsize < 8:
        return root.astype(x.dtype)
    # C libraries miss the bound for doubles, so take a Newton step.
    step = (root - x / (root * root)) / 3
    return np.where(np.isfinite(step), root - step, root)


@std("pow", FLOAT_BINARY, _POWER_ULP)
def power(x: Array, y: Array) -> Array:
    # Given a uniform exponent such as 0.5, np.power substitutes another function with
    # other special cases. np.float_power never does, but works in double only.
    result: Array
    if x.itemsize != 4:
        result = np.float_power(x, y).astype(x.dtype, copy=False)
    elif len(y) > 1:
        result = np.power(contiguous(x), contiguous(y))
    else:
        result = np.power(contiguous(x), y.repeat(max(len(x), 2)))[: len(x)]
    if has_nan(result):  # C libraries make an exception of signalling NaNs
        result[(x == 1) | (y == 0)] = 1
    return result


@std("powr", FLOAT_BINARY, _POWER_ULP)
def powr(x: Array, y: Array) -> Array:
    if x.min(initial=1) > 0 and not has_nan(x * y * 0):  # all are finite
        return power(x, y)
    invalid = (
        ~(x >= 0) | np.isnan(y) | ((y == 0) & ((x == 0) | np.isinf(x))) | ((x == 1) & np.isinf(y))
    )
    return np.where(invalid, np.nan, power(np.abs(x), y))


@std("pown", FLOAT_AND_INT, _POWER_ULP)
def pown(x: Array, n: Array) -> Array:
    return power(as_double(x), as_double(as_signed(n))).astype(x.dtype, copy=False)


@std("rootn", FLOAT_AND_INT, _POWER_ULP)
def rootn(x: Array, n: Array) -> Array:
    size, degree = np.abs(as_double(x)), as_double(as_signed(n))
    exponent = 1 / degree
    root = np.float_power(size, exponent)
    if x.itemsize == 8:
        # The rounding of 1/n is magnified by log(x): put it back, to first order.
        product, error = two_product(exponent, degree)
        correction = root * (((1 - product) - error) * exponent * np.log(size))
        root = np.where(np.isfinite(correction), root + correction, root)
    odd = n & 1 == 1
    root = np.where(odd, np.copysign(root, x), root)
    return np.where((n == 0) | ((x < 0) & ~odd), np.nan, root).astype(x.dtype, copy=False)
