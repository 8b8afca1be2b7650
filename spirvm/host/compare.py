"""Compares two buffers, element by element."""

from typing import NamedTuple

import numpy as np

from spirvm.host.errors import BadInput
from spirvm.host.signatures import Array, dtype_name

# By an element's bytes: room for a fused multiply-add or another order of summing, and no more.
DEFAULT_RTOL = {2: 2e-3, 4: 1e-5, 8: 1e-12}


class Tolerance(NamedTuple):
    """For floats only: |got - wanted| <= atol + rtol * |wanted|."""

    rtol: float | None = None  # None is DEFAULT_RTOL
    atol: float = 0.0


class Comparison(NamedTuple):
    size: int
    differing: int  # beyond the tolerance
    inexact: int  # those, and the ones within it
    first: int | None  # the flat index of the first that is differing


def changed(before: Array, after: Array) -> Array:
    """For each element, whether any of its bits differ."""
    size = before.dtype.itemsize
    word = np.dtype(f"u{next(n for n in (8, 4, 2, 1) if size % n == 0)}")
    unequal = before.reshape(-1).view(word) != after.reshape(-1).view(word)
    return unequal if size == word.itemsize else unequal.reshape(-1, size // word.itemsize).any(1)


def check_comparable(got: Array, wanted: Array) -> None:
    if got.size != wanted.size:
        raise BadInput(f"the buffer has {got.size} elements, but {wanted.size} are expected")
    if "V" in (got.dtype.kind, wanted.dtype.kind) and got.dtype != wanted.dtype:
        names = dtype_name(got.dtype), dtype_name(wanted.dtype)
        raise BadInput("the buffer holds {}, but {} is expected".format(*names))


def _verdicts(got: Array, wanted: Array, tolerance: Tolerance) -> tuple[Array, Array]:
    """For each element of two flat arrays: whether they are equal, and whether they are close."""
    if got.dtype.names:
        equal, close = np.ones((2, len(got)), bool)
        for name in got.dtype.names:
            pair = _verdicts(got[name].ravel(), wanted[name].ravel(), tolerance)
            equal &= pair[0].reshape(len(got), -1).all(1)
            close &= pair[1].reshape(len(got), -1).all(1)
        return equal, close
    if got.dtype.kind not in "fc":
        if wanted.dtype.kind == "f":  # NumPy would round a long to a double first
            got, wanted = got.astype(object), wanted.astype(object)
        return got == wanted, got == wanted
    rtol = tolerance.rtol
    if rtol is None:
        rtol = DEFAULT_RTOL.get(np.finfo(got.dtype).bits // 8, 0.0)
    wide = np.result_type(got, wanted, np.float64)
    rounded = (
        wanted.astype(got.dtype) if np.can_cast(wanted.dtype, got.dtype, "same_kind") else wanted
    )
    equal = (got == rounded) | (np.isnan(got) & np.isnan(rounded))
    return equal, equal | np.isclose(got.astype(wide), wanted.astype(wide), rtol, tolerance.atol)


def compare(got: Array, wanted: Array, tolerance: Tolerance) -> Comparison:
    """By value: shapes are ignored, every NaN equals every other, and -0 equals +0."""
    check_comparable(got, wanted)
    if not got.size:
        return Comparison(0, 0, 0, None)
    with np.errstate(all="ignore"):
        equal, close = _verdicts(got.ravel(), wanted.ravel(), tolerance)
    first = None if close.all() else int(close.argmin())
    return Comparison(got.size, int((~close).sum()), int((~equal).sum()), first)


def element_data(element: object) -> object:
    """An element for JSON, which has no NaN, infinity, complex number or struct."""
    if isinstance(element, np.integer | np.bool_):
        return element.item()
    if isinstance(element, np.floating) and np.isfinite(float(element)):
        return float(str(element))
    return str(element)
