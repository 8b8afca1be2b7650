"""The common instructions: clamping, interpolation, steps and angles."""

import numpy as np

from extinst.arrays import Array, through_double
from extinst.exact import fmax, fmin
from extinst.signature import FLOAT_BINARY, FLOAT_TERNARY, FLOAT_UNARY
from extinst.table import UNBOUNDED, Ulp, std

ORDERED_LIMITS = "minval <= maxval"


def _not_finite(x: Array, y: Array) -> Array:
    finite: Array = np.isfinite(x) & np.isfinite(y)
    return ~finite


def _edges_disordered(edge0: Array, edge1: Array, x: Array) -> Array:
    disordered: Array = ~(edge0 < edge1) | np.isnan(x)
    return disordered


def _extrapolates(x: Array, y: Array, a: Array) -> Array:
    """OpenCL C and SYCL say so, where OpenCL.std is silent."""
    within: Array = (a >= 0) & (a <= 1)
    return ~within


def limits_disordered(x: Array, low: Array, high: Array) -> Array:
    """The lanes where a clamp is undefined."""
    return np.broadcast_arrays(low > high, x)[0]


std("fmax_common", FLOAT_BINARY, undefined=_not_finite, domain="finite operands")(fmax)
std("fmin_common", FLOAT_BINARY, undefined=_not_finite, domain="finite operands")(fmin)
std("degrees", FLOAT_UNARY, Ulp(2, 2, 2))(through_double(lambda x: x * (180 / np.pi)))
std("radians", FLOAT_UNARY, Ulp(2, 2, 2))(through_double(lambda x: x * (np.pi / 180)))


@std("fclamp", FLOAT_TERNARY, undefined=limits_disordered, domain=ORDERED_LIMITS)
def fclamp(x: Array, low: Array, high: Array) -> Array:
    return fmin(fmax(x, low), high)


# The bounds of these two are absolute, so there is none in ulps.
@std("mix", FLOAT_TERNARY, UNBOUNDED, undefined=_extrapolates, domain="0 <= a <= 1")
@through_double
def mix(x: Array, y: Array, a: Array) -> Array:
    blend: Array = x + (y - x) * a
    return blend


@std(
    "smoothstep",
    FLOAT_TERNARY,
    UNBOUNDED,
    undefined=_edges_disordered,
    domain="edge0 < edge1, and no NaN",
)
@through_double
def smoothstep(edge0: Array, edge1: Array, x: Array) -> Array:
    t = (x - edge0) / (edge1 - edge0)
    t = np.where(t > 0, np.minimum(t, 1), 0)
    curve: Array = t * t * (3 - 2 * t)
    return curve


@std("step", FLOAT_BINARY)
def step(edge: Array, x: Array) -> Array:
    return (~(x < edge)).astype(x.dtype)


@std("sign", FLOAT_UNARY)
def sign(x: Array) -> Array:
    return np.where(np.isnan(x), 0, np.copysign((x != 0).astype(x.dtype), x))
