"""The circular functions and their inverses, in radians and in half-turns."""

from collections.abc import Callable

import numpy as np

from extinst.arrays import Array, in_float, through_double
from extinst.signature import FLOAT_BINARY, FLOAT_UNARY, UNARY_STORING_FLOAT
from extinst.table import Form, Ulp, std

sin = std("sin", FLOAT_UNARY, Ulp(2, 4, 4))(in_float(np.sin))
cos = std("cos", FLOAT_UNARY, Ulp(2, 4, 4))(in_float(np.cos))
std("tan", FLOAT_UNARY, Ulp(2.5, 5, 5))(through_double(np.tan))
std("asin", FLOAT_UNARY, Ulp(2, 4, 4))(through_double(np.arcsin))
std("acos", FLOAT_UNARY, Ulp(2, 4, 4))(through_double(np.arccos))
std("atan", FLOAT_UNARY, Ulp(2, 5, 5))(through_double(np.arctan))
std("atan2", FLOAT_BINARY, Ulp(2, 6, 6))(through_double(np.arctan2))


@std("sincos", UNARY_STORING_FLOAT, Ulp(2, 4, 4), Form.STORES)
def sincos(x: Array) -> tuple[Array, Array]:
    return sin(x), cos(x)


def _within_a_turn(x: Array) -> Array:
    """x modulo 2, exactly, in [-1, 1]."""
    reduced: Array = x - 2 * np.rint(x * 0.5)
    return reduced


@std("sinpi", FLOAT_UNARY, Ulp(2, 4, 4))
@through_double
def sinpi(x: Array) -> Array:
    angle = _within_a_turn(x)
    size = np.abs(angle)
    sine = np.sin(np.pi * np.minimum(size, 1 - size))
    result: Array = np.copysign(sine, np.where(sine == 0, x, angle))
    return result


@std("cospi", FLOAT_UNARY, Ulp(2, 4, 4))
@through_double
def cospi(x: Array) -> Array:
    cosine: Array = np.sin(np.pi * (0.5 - np.abs(_within_a_turn(x))))
    return cosine


@std("tanpi", FLOAT_UNARY, Ulp(2, 6, 6))
@through_double
def tanpi(x: Array) -> Array:
    tangent: Array = sinpi(x) / cospi(x)  # their signed zeros give the prescribed signs
    return tangent


def _in_half_turns(inverse: np.ufunc) -> Callable[..., Array]:
    return through_double(lambda *operands: inverse(*operands) / np.pi)


std("asinpi", FLOAT_UNARY, Ulp(2, 5, 5))(_in_half_turns(np.arcsin))
std("acospi", FLOAT_UNARY, Ulp(2, 5, 5))(_in_half_turns(np.arccos))
std("atanpi", FLOAT_UNARY, Ulp(2, 5, 5))(_in_half_turns(np.arctan))
std("atan2pi", FLOAT_BINARY, Ulp(2, 6, 6))(_in_half_turns(np.arctan2))
