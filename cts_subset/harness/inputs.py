"""Operands: each type's edges, and seeded random values."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from cts_subset.harness.types import Float, Int, Type, Vector

Row = tuple[Any, ...]


def narrow(type: Float, value: float) -> float:
    """A nearby value that the type holds."""
    with np.errstate(over="ignore"):
        return float(type.dtype.type(value))


def neighbours(type: Float, value: float) -> list[float]:
    centre, infinity = type.dtype.type(narrow(type, value)), type.dtype.type(math.inf)
    with np.errstate(over="ignore"):
        return [
            float(x)
            for x in (np.nextafter(centre, -infinity), centre, np.nextafter(centre, infinity))
        ]


def around_ties(wide: Float, type: Float) -> list[float]:
    """Values of `wide` at and beside the points where rounding to `type` changes its mind."""
    tiny, half = type.min_denormal, type.epsilon / 2
    centres = [0.5 * tiny, tiny, 1.5 * tiny, type.min_normal - tiny / 2, 1, 1 + half, 1 + 3 * half]
    centres += [2 - half, type.max, (2 - half) * 2.0**type.max_exponent]
    return [sign * x for centre in centres for x in neighbours(wide, centre) for sign in (1, -1)]


@cache
def corners(type: Type) -> list[Any]:
    """The few values whose every combination is tried."""
    if isinstance(type, Float):
        magnitudes = [0.0, math.inf, 1.0, type.min_denormal, type.max, 0.5, 3.0]
        return [math.nan, *magnitudes, *(-x for x in magnitudes)]
    if isinstance(type, Int):
        top = 1 << type.width - 1
        return list(dict.fromkeys(map(type.wrap, (0, -1, top, top - 1, 1, 2, -2, top + 1))))
    return [False, True]


@cache
def edges(type: Type) -> list[Any]:
    if isinstance(type, Float):
        whole = 1 / type.epsilon
        centres = [type.min_normal, 0.5, 1, 1.5, 2, 2.5, math.pi / 2, math.pi, whole, whole / 2]
        magnitudes = [x for centre in centres for x in neighbours(type, centre)]
        magnitudes += [0.25, 0.75, 3.5, 4.0, 10.0, 27.0, 100.0, type.epsilon, 2 * whole]
        return [*corners(type), *magnitudes, *(-x for x in magnitudes)]
    if isinstance(type, Int):
        powers = [1 << n for n in (3, 7, 8, 15, 16, 23, 24, 31, 32, 53) if n < type.width]
        near = [type.wrap(sign * p + d) for p in powers for d in (-1, 0, 1) for sign in (1, -1)]
        return [*corners(type), *near, *map(type.wrap, (type.width - 1, type.width, 3, 7))]
    return corners(type)


def draw(type: Type, rng: random.Random) -> Any:
    """A random value: an edge, a moderate one, or one from the whole range."""
    if isinstance(type, Vector):
        return [draw(type.element, rng) for _ in range(type.count)]
    kind = rng.random()
    if kind < 0.2 or not isinstance(type, Int | Float):
        return rng.choice(edges(type))
    if isinstance(type, Int):
        bits = type.width if kind < 0.6 else rng.randint(1, type.width)
        return type.wrap(rng.choice((1, -1)) * rng.getrandbits(bits))
    low, high = type.min_exponent - type.precision, type.max_exponent
    exponent = rng.randint(-3, 5) if kind < 0.75 else rng.randint(low, high)
    return narrow(type, math.ldexp(rng.uniform(-1, 1), exponent))


def ramp(
    type: Type, value: Any, count: int, rng: random.Random, *, small: bool, moving: bool
) -> list[Any]:
    """One operand for `count` work-items: an arithmetic progression, or one value throughout.

    Small integers are like those in index arithmetic. The others pass through `value`, so that a
    progression crosses an edge.
    """
    if not isinstance(type, Int):
        return [value] * count
    if not moving:
        return [type.wrap(rng.choice((1, 2, 3, 4, 5, 8))) if small else value] * count
    stride = rng.choice((1, 1, 1, 2, -1) if small else (1, 1, -1, 3, -4, type.max // 5))
    start = rng.choice((0, 0, 1, -5, count)) if small else value - stride * (count // 2)
    return [type.wrap(start + stride * index) for index in range(count)]


def uniform(type: Float, low: float, high: float) -> Callable[[random.Random], float]:
    return lambda rng: narrow(type, rng.uniform(low, high))


@cache
def standard_rows(types: tuple[Type, ...], count: int) -> list[Row]:
    """All edges of one operand, or corners crossed, and then `count` random rows."""
    rng = random.Random(repr(types))
    rows: Sequence[Row] = []
    if not any(isinstance(type, Vector) for type in types):
        pools = [(edges if len(types) == 1 else corners)(type) for type in types]
        rows = list(itertools.product(*pools))
        if len(rows) > 5 * count:
            rows = rng.sample(rows, 5 * count)
    return [*rows, *(tuple(draw(type, rng) for type in types) for _ in range(count))]
