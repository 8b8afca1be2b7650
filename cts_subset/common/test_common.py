"""OpenCL.std's common functions."""

from fractions import Fraction
from math import copysign, isfinite, isnan

import pytest

from cts_subset.harness import types as t
from cts_subset.harness.answers import Near, OneOf
from cts_subset.harness.elementwise import Case, check, std
from cts_subset.harness.inputs import uniform
from cts_subset.math.oracles import mp, real


def either_zero(value):
    return value or OneOf(0.0, -0.0)


def finite(*row):
    return all(map(isfinite, row))


def exact_cases(type):
    def clamp(x, low, high):
        return either_zero(low if isnan(x) else min(max(x, low), high))

    for name, arity, oracle, defined in (
        ("fclamp", 3, clamp, lambda x, low, high: low <= high),
        ("fmax_common", 2, lambda a, b: either_zero(max(a, b)), finite),
        ("fmin_common", 2, lambda a, b: either_zero(min(a, b)), finite),
        ("step", 2, lambda edge, x: 0.0 if x < edge else 1.0, None),
        ("sign", 1, lambda x: 0.0 if isnan(x) else x and copysign(1, x), None),
    ):
        yield Case(name, std(name), type, (type,) * arity, oracle, defined)


def inexact_cases(type):
    def scaled(factor):
        return lambda x: Near(Fraction(x) * factor, 2) if x and isfinite(x) else x

    # Only float has bounds for these two. The others get what a few roundings can lose.
    def mix(*row):
        x, y, a = map(Fraction, row)
        return Near(x + (y - x) * a, absolute=1e-3 if type == t.f32 else 32 * type.epsilon)

    def smoothstep(*row):
        low, high, x = map(Fraction, row)
        part = Fraction(min(max((x - low) / (high - low), 0), 1))
        slack = 1e-5 if type == t.f32 else 16 * type.epsilon
        return Near(part * part * (3 - 2 * part), absolute=slack)

    def rows(*ranges):
        return lambda rng: tuple(uniform(type, *each)(rng) for each in ranges)

    yield Case("degrees", std("degrees"), type, (type,), scaled(real(180 / mp.pi)))
    yield Case("radians", std("radians"), type, (type,), scaled(real(mp.pi / 180)))
    three = (type,) * 3
    ends = [(1.0, 3.0, 0.0), (1.0, 3.0, 1.0)]
    yield Case("mix", std("mix"), type, three, mix, None, ends, rows((-4, 4), (-4, 4), (0, 1)))
    spans = rows((-4, 0), (0.5, 4), (-5, 5))
    yield Case("smoothstep", std("smoothstep"), type, three, smoothstep, None, ends, spans)


@pytest.mark.parametrize("type", t.FLOATS, ids=repr)
def test_common_functions(device, thorough, type):
    check(device, [*exact_cases(type), *inexact_cases(type)], thorough)
