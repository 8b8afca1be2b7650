"""The geometric instructions. A vector is a tuple of components."""

import math
from functools import reduce

import numpy as np

from extinst.arrays import Array, Vector, as_double
from extinst.signature import CROSS, DISTANCE, LENGTH, NORMALIZE
from extinst.table import UNBOUNDED, Form, Ulp, std


def dot(a: Vector, b: Vector) -> Array:
    """Rounded products, summed from the first component on, in the operands' precision."""
    total: Array = a[0] * b[0]
    for index in range(1, len(a)):
        total = total + a[index] * b[index]
    return total


def _fast(base: float, per_component: float) -> Ulp:
    return Ulp(math.inf, base, math.inf, (0, per_component, 0))


def _widen(p: Vector) -> Vector:
    return tuple(map(as_double, p))


def _rescale(p: Vector) -> tuple[Vector, Array]:
    """Doubles scaled exactly so that their squares stay in range, and the exponent taken out."""
    largest = reduce(np.maximum, map(np.abs, p))
    exponent = np.where(np.isfinite(largest), np.frexp(largest)[1], 0)
    return tuple(np.ldexp(component, -exponent) for component in p), exponent


def _norm(wide: Vector, dtype: np.dtype[np.generic]) -> Array:
    norm: Array
    if dtype.itemsize == 8:
        wide, exponent = _rescale(wide)
        norm = np.ldexp(np.sqrt(dot(wide, wide)), exponent)
    else:
        norm = np.sqrt(dot(wide, wide)).astype(dtype)
    return norm


def _squares_overflow(p: Vector) -> Array:
    wide = _widen(p)
    overflows: Array = dot(wide, wide) > float(np.finfo(np.float32).max)
    return overflows


@std("cross", CROSS, UNBOUNDED, Form.VECTOR)  # its bound is absolute, so there is none in ulps
def cross(p: Vector, q: Vector) -> Vector:
    dtype = p[0].dtype
    a, b = _widen(p[:3]), _widen(q[:3])
    normal = tuple((a[i] * b[j] - a[j] * b[i]).astype(dtype) for i, j in ((1, 2), (2, 0), (0, 1)))
    return normal if len(p) == 3 else (*normal, np.zeros_like(normal[0]))


@std("length", LENGTH, Ulp(0.25, 2.75, 5.5, (0.5, 0.5, 1)), Form.VECTOR)
@std("fast_length", LENGTH, _fast(8191.5, 1), Form.VECTOR)
def length(p: Vector) -> Vector:
    return (_norm(_widen(p), p[0].dtype),)


@std("distance", DISTANCE, Ulp(0, 2.5, 5.5, (2, 2, 2)), Form.VECTOR)
@std("fast_distance", DISTANCE, _fast(8191.5, 2), Form.VECTOR)
def distance(p: Vector, q: Vector) -> Vector:
    difference = tuple(np.subtract(a, b, dtype=np.float64) for a, b in zip(p, q, strict=True))
    return (_norm(difference, p[0].dtype),)


@std("normalize", NORMALIZE, Ulp(1, 2, 4.5, (1, 1, 1)), Form.VECTOR)
@std(
    "fast_normalize",
    NORMALIZE,
    _fast(8192, 1),
    Form.VECTOR,
    _squares_overflow,
    "a sum of squares up to FLT_MAX",
)
def normalize(p: Vector) -> Vector:
    dtype, wide = p[0].dtype, _widen(p)
    infinite = reduce(np.logical_or, map(np.isinf, p))
    if infinite.any():
        wide = tuple(
            np.where(infinite, np.where(np.isinf(x), np.copysign(1, x), 0 * x), x) for x in wide
        )
    if dtype.itemsize == 8:
        wide, _ = _rescale(wide)
    norm = np.sqrt(dot(wide, wide))
    norm[norm == 0] = 1
    return tuple((x / norm).astype(dtype, copy=False) for x in wide)
