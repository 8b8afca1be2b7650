"""From one coordinate to the texels that a sampler picks, by the specification's formulas."""

from typing import NamedTuple

import numpy as np

from spirvm.lanes.linear import Array
from spirvm.memory.images import Addressing, Sampling


class Tap(NamedTuple):
    """Positions that are all inside the image. `outside` marks the lanes that were not."""

    at: Array
    outside: Array | None = None


class Axis(NamedTuple):
    """One tap, or two and the weight of the second."""

    taps: tuple[Tap, ...]
    weight: Array | None = None


def either(a: Array | None, b: Array | None) -> Array | None:
    return b if a is None else a if b is None else a | b


def _tap(whole: Array, size: int, mode: Addressing) -> Tap:
    """`whole` holds whole numbers, as floats of any magnitude or as integers."""
    if np.minimum.reduce(whole) >= 0 and np.maximum.reduce(whole) < size:
        return Tap(whole.astype(np.intp))
    if mode is Addressing.REPEAT:
        return Tap(whole.astype(np.intp) % size)
    inside = whole.clip(0, size - 1)
    bordered = mode is Addressing.CLAMP or mode is Addressing.NONE
    return Tap(inside.astype(np.intp), inside != whole if bordered else None)


def exact(coordinate: Array, size: int, mode: Addressing = Addressing.NONE) -> Axis:
    """For a signed integer coordinate."""
    return Axis((_tap(coordinate, size, mode),))


def layer(coordinate: Array, count: int) -> Axis:
    whole = np.rint(coordinate) if coordinate.dtype.kind == "f" else coordinate
    return exact(whole, count, Addressing.CLAMP_TO_EDGE)


def sampled(s: Array, size: int, sampling: Sampling) -> Axis:
    """For a finite float32 coordinate."""
    mode = sampling.addressing
    if mode is Addressing.REPEAT:
        s = s - np.floor(s)
    elif mode is Addressing.MIRRORED_REPEAT:
        s = np.abs(s - 2 * np.rint(0.5 * s))
    elif sampling.normalized:
        s = s.clip(-4, 4)  # as far outside as matters, and the product stays finite
    u = s * np.float32(size) if sampling.normalized else s
    if not sampling.linear:
        return Axis((_tap(np.floor(u), size, mode),))
    u = u - 0.5
    first = np.floor(u)
    weight = u - first
    # A texel with no weight is not read, so it may be outside the image or unwritten.
    second = np.ceil(u)
    return Axis((_tap(first, size, mode), _tap(second, size, mode)), weight)
