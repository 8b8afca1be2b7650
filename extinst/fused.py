"""fma, which rounds once in every width, and mad, which rounds twice."""

import numpy as np

from extinst.arrays import Array, as_double, pick
from extinst.errorfree import sum_to_odd, two_product, two_sum
from extinst.hardware_fma import hardware_fma
from extinst.signature import FLOAT_TERNARY
from extinst.table import UNBOUNDED, std

_SMALLEST_SAFE_PRODUCT = 2.0**-900  # the error term of anything larger cannot underflow
_ADDEND_DOMINATES = 60  # binades above the product from which it cannot move the addend
_ADDEND_IS_STICKY = -200  # binades below the product from which only the addend's sign counts


@std("mad", FLOAT_TERNARY, UNBOUNDED)
def mad(a: Array, b: Array, c: Array) -> Array:
    total: Array = a * b
    if len(total) < len(c):
        return total + c
    total += c
    return total


@std("fma", FLOAT_TERNARY)
def fma(a: Array, b: Array, c: Array) -> Array:
    if a.itemsize > 2 and (result := hardware_fma(a, b, c)) is not None:
        return result
    return emulated_fma(a, b, c)


def emulated_fma(a: Array, b: Array, c: Array) -> Array:
    """fma from ordinary operations on doubles."""
    if a.itemsize == 8:
        return _fma_double(a, b, c)
    product: Array = as_double(a) * b  # exact
    if a.itemsize == 4:
        return sum_to_odd(product, as_double(c)).astype(np.float32)
    # A sum of halves that a double cannot hold is too lopsided to be near a tie.
    total: Array = product + c
    return total.astype(np.float16)


def _head_and_tail(a: Array, b: Array, c: Array) -> tuple[Array, Array, Array]:
    """The product, and two doubles whose sum rounds as a*b + c does (Boldo and Melquiond)."""
    product, product_error = two_product(a, b)
    head, sum_error = two_sum(c, product)
    return product, head, sum_to_odd(sum_error, product_error)


def _fma_double(a: Array, b: Array, c: Array) -> Array:
    product, head, tail = _head_and_tail(a, b, c)
    result: Array = head - (0.0 - tail)  # unlike head + tail, keeps a head of -0
    underflows = (np.abs(product) < _SMALLEST_SAFE_PRODUCT) & (a != 0) & (b != 0)
    lanes = (underflows | ~np.isfinite(result)).nonzero()[0]
    if len(lanes):
        result[lanes] = _fma_double_scaled(pick(a, lanes), pick(b, lanes), pick(c, lanes))
    return result


def _fma_double_scaled(a: Array, b: Array, c: Array) -> Array:
    """fma at the ends of the range, computed on significands and scaled back."""
    (a_part, a_exponent), (b_part, b_exponent) = np.frexp(a), np.frexp(b)
    c_part, c_exponent = np.frexp(c)
    exponent = a_exponent + b_exponent
    gap = c_exponent - exponent
    addend = np.ldexp(c_part, np.clip(gap, _ADDEND_IS_STICKY, _ADDEND_DOMINATES))
    _, head, tail = _head_and_tail(a_part, b_part, addend)
    total, residue = two_sum(head, tail)
    result = np.ldexp(total, exponent)

    # Scaling to a subnormal rounds again: undo a tie that the residue shows was none.
    lost = total - np.ldexp(result, -exponent)
    tied = np.abs(lost) == np.ldexp(0.5, -1074 - exponent)
    misrounded = tied & (np.sign(lost) * np.sign(residue) > 0)
    result = np.copysign(result + misrounded * np.copysign(5e-324, lost), total)

    result = np.where(~np.isfinite(c) | ((gap > _ADDEND_DOMINATES) & (c != 0)), c + 0.0, result)
    ordinary = np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)
    return np.where(ordinary, result, a * b + c)
