"""OpDot and OpenCL.std's geometric functions."""

from fractions import Fraction
from math import copysign, inf, isinf, isnan, nan

import pytest

from cts_subset.harness import types as t
from cts_subset.harness.answers import Near, OneOf, within
from cts_subset.harness.elementwise import Case, check, core, std
from cts_subset.harness.inputs import uniform
from cts_subset.math.oracles import mp, real


def bounds(type, n):
    """In ulps, for length, distance and normalize."""
    return {
        t.f16: (0.25 + n / 2, 2 * n, 1 + n),
        t.f32: (2.75 + n / 2, 2.5 + 2 * n, 2 + n),
        t.f64: (5.5 + n, 5.5 + 2 * n, 4.5 + n),
    }[type]


def norm(vector):
    return mp.sqrt(mp.fsum(vector, squared=True))


def length(vector):
    if any(map(isnan, vector)):
        return OneOf(nan, inf) if any(map(isinf, vector)) else nan
    return inf if any(map(isinf, vector)) else real(norm(vector))


def distance(p, q):
    differences = [mp.fsub(a, b, exact=True) for a, b in zip(p, q, strict=True)]
    if all(map(mp.isfinite, differences)):
        return real(norm(differences))
    return length([float(d) if not mp.isfinite(d) else 0 for d in differences])


def normalize(vector):
    if any(map(isnan, vector)):
        return [nan] * len(vector)
    if any(map(isinf, vector)):
        vector = [copysign(isinf(x), x) for x in vector]
    return [x and real(x / norm(vector)) for x in vector]


def moderate(type, n, arity):
    element = uniform(type, -8, 8)

    def vector(rng):
        return [element(rng) for _ in range(n)] if n > 1 else element(rng)

    return lambda rng: tuple(vector(rng) for _ in range(arity))


def lengths(type, n, fast):
    ulps = (8191.5 + n, 8191.5 + 2 * n, 8192 + n) if fast else bounds(type, n)
    vector = type.times(n)
    functions = (("length", 1, length), ("distance", 2, distance), ("normalize", 1, normalize))
    for (name, arity, function), bound in zip(functions, ulps, strict=True):

        def oracle(*row, function=function, bound=bound):
            want = function(*(row if n > 1 else ([x] for x in row)))
            if not isinstance(want, list):
                return within(bound, want)
            return [within(bound, x) for x in want] if n > 1 else within(bound, want[0])

        # Squares of these overflow or underflow, and the results do not.
        sizes = () if fast else (type.max / 4, type.min_normal, 3 * type.min_denormal, 0.0, -0.0)
        extra = [([x] * n, [0.0] * n)[:arity] for x in sizes] if n > 1 else []
        label = "fast_" * fast + name
        result = vector if name == "normalize" else type
        draw = moderate(type, n, arity) if fast else None
        yield Case(label, std(label), result, (vector,) * arity, oracle, None, extra, draw, (1,))


def products(type, n):
    def near(exact, roundings, p, q):
        epsilon = max(type.epsilon, t.f32.epsilon)
        return Near(exact, absolute=roundings * max(map(abs, p + q)) ** 2 * epsilon)

    def dot(p, q):
        exact = sum(Fraction(a) * Fraction(b) for a, b in zip(p, q, strict=True))
        return near(exact, 2 * n - 1, p, q)

    def cross(p, q):
        a, b = list(map(Fraction, p)), list(map(Fraction, q))
        parts = [near(a[i] * b[j] - a[j] * b[i], 3, p, q) for i, j in ((1, 2), (2, 0), (0, 1))]
        return [*parts, 0.0][:n]

    vector, rows = type.times(n), moderate(type, n, 2)
    yield Case("Dot", core("Dot"), type, (vector, vector), dot, draw=rows, widths=(1,))
    if n in (3, 4):
        yield Case("cross", std("cross"), vector, (vector, vector), cross, draw=rows, widths=(1,))


@pytest.mark.parametrize("type", t.FLOATS, ids=repr)
def test_lengths(device, thorough, type):
    check(device, [case for n in (1, 2, 3, 4) for case in lengths(type, n, False)], thorough)


def test_fast_lengths(device, thorough):
    check(device, [case for n in (1, 2, 3, 4) for case in lengths(t.f32, n, True)], thorough)


@pytest.mark.parametrize("type", t.FLOATS, ids=repr)
def test_products(device, thorough, type):
    check(device, [case for n in (2, 3, 4) for case in products(type, n)], thorough)
