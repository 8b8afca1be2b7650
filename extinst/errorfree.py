"""Sums and products of doubles together with their rounding errors."""

import numpy as np

from extinst.arrays import Array

_SPLITTER = 2.0**27 + 1


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum, and exactly what rounding lost (Knuth)."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _split(x: Array) -> tuple[Array, Array]:
    scaled = x * _SPLITTER
    high = scaled - (scaled - x)
    return high, x - high


def two_product(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded product and its error (Dekker). Exact barring overflow and underflow."""
    product = a * b
    a_high, a_low = _split(a)
    b_high, b_low = _split(b)
    error = a_high * b_high - product
    error += a_high * b_low
    error += a_low * b_high
    error += a_low * b_low
    return product, error


def sum_to_odd(a: Array, b: Array) -> Array:
    """The sum rounded to odd: narrowing it later, in any mode, acts as a single rounding."""
    total, error = two_sum(a, b)
    inexact = np.abs(error) > 0  # false for the NaN that an infinite total leaves
    bits = total.view(np.uint64)
    bits -= inexact & (np.signbit(error) != np.signbit(total))
    bits |= inexact
    return total
