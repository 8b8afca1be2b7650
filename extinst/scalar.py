"""The common instructions on plain numbers, for operands that all lanes agree on.

Each gives the bits that `STD[name].compute` gives, without NumPy's cost for a call.
`INTEGER[name](bits)` works on unsigned ints. `FLOAT[name]` works on NumPy's floats of any width,
and gives None where a NaN, a zero's sign or a tie needs the full implementation.
"""

from collections.abc import Callable
from math import isfinite
from typing import TypeAlias

import numpy as np

Scalar: TypeAlias = Callable[..., int]


def _instructions(bits: int) -> dict[str, Scalar]:
    # x ^ top orders signed values as unsigned ones, and (x ^ top) - top is the signed value.
    mask, top = (1 << bits) - 1, 1 << bits - 1

    def s_max(x: int, y: int) -> int:
        return x if x ^ top > y ^ top else y

    def s_min(x: int, y: int) -> int:
        return x if x ^ top < y ^ top else y

    def s_mul_hi(x: int, y: int) -> int:
        return ((x ^ top) - top) * ((y ^ top) - top) >> bits & mask

    def saturate(biased: int) -> int:
        return (0 if biased < 0 else mask if biased > mask else biased) ^ top

    def rotate(x: int, count: int) -> int:
        count %= bits
        return (x << count | x >> bits - count) & mask

    def mul24(x: int, y: int) -> int:
        return x * y & mask

    def mad24(x: int, y: int, z: int) -> int:
        return x * y + z & mask

    return {
        "u_max": lambda x, y: x if x > y else y,
        "u_min": lambda x, y: x if x < y else y,
        "s_max": s_max,
        "s_min": s_min,
        "u_clamp": lambda x, low, high: min(max(x, low), high),
        "s_clamp": lambda x, low, high: s_min(s_max(x, low), high),
        "u_abs": lambda x: x,
        "s_abs": lambda x: -x & mask if x & top else x,
        "u_abs_diff": lambda x, y: abs(x - y),
        "s_abs_diff": lambda x, y: abs((x ^ top) - (y ^ top)),
        "u_mul_hi": lambda x, y: x * y >> bits,
        "s_mul_hi": s_mul_hi,
        "u_mad_hi": lambda x, y, z: (x * y >> bits) + z & mask,
        "s_mad_hi": lambda x, y, z: s_mul_hi(x, y) + z & mask,
        "u_mul24": mul24,
        "s_mul24": mul24,
        "u_mad24": mad24,
        "s_mad24": mad24,
        "u_add_sat": lambda x, y: min(x + y, mask),
        "s_add_sat": lambda x, y: saturate((x ^ top) + (y ^ top) - top),
        "u_sub_sat": lambda x, y: x - y if x > y else 0,
        "s_sub_sat": lambda x, y: saturate((x ^ top) - (y ^ top) + top),
        "u_hadd": lambda x, y: x + y >> 1,
        "s_hadd": lambda x, y: ((x ^ top) + (y ^ top) >> 1) ^ top,
        "u_rhadd": lambda x, y: x + y + 1 >> 1,
        "s_rhadd": lambda x, y: ((x ^ top) + (y ^ top) + 1 >> 1) ^ top,
        "rotate": rotate,
        "clz": lambda x: bits - x.bit_length(),
        "ctz": lambda x: (x & -x).bit_length() - 1 if x else bits,
        "popcount": int.bit_count,
    }


def _at_any_width(name: str) -> Callable[[int], Scalar]:
    return lambda bits: _instructions(bits)[name]


INTEGER: dict[str, Callable[[int], Scalar]] = {
    name: _at_any_width(name) for name in _instructions(32)
}


def _fma(a: np.floating, b: np.floating, c: np.floating) -> np.floating | None:
    if type(a) is not np.float32:
        return None
    product, addend = float(a) * float(b), float(c)  # exact
    total = product + addend
    result = np.float32(total)
    rounded = float(result)
    if not isfinite(rounded):
        return None
    if total - product == addend and total - addend == product:  # the sum was exact too
        return result
    other = 2 * total - rounded  # a float, if the rounded sum lies halfway between two
    return None if other != rounded and float(np.float32(other)) == other else result


def _mad(a: np.floating, b: np.floating, c: np.floating) -> np.floating | None:
    result = a * b + c
    return result if result == result else None


FLOAT: dict[str, Callable[..., np.floating | None]] = {
    "fma": _fma,
    "mad": _mad,
    "fabs": lambda x: abs(x) if x == x else None,
    "sqrt": lambda x: np.sqrt(x) if x > 0 else None,
    "fmax": lambda x, y: x if x > y else y if y > x else None,
    "fmin": lambda x, y: x if x < y else y if y < x else None,
}
