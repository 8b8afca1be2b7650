"""Floating-point arithmetic, and the functions whose result is exact or correctly rounded."""

import math
import operator
from fractions import Fraction
from math import copysign, inf, isfinite, isinf, isnan, nan

import pytest

from cts_subset.harness import types as t
from cts_subset.harness.answers import Answer, OneOf, nearest, rounded, within
from cts_subset.harness.elementwise import Case, check, core, std, std_with_output
from cts_subset.harness.inputs import draw, narrow
from cts_subset.math import oracles

ANY_ZERO = OneOf(0.0, -0.0)


def arithmetic(type):
    def divide(a, b):
        return within({t.f16: 1, t.f32: 2.5, t.f64: 0}[type], oracles.divide(a, b))

    def modulo(a, b):
        return Fraction(a) % Fraction(b) or ANY_ZERO

    def unfused(k, type, a, b, c):
        return k.op("FAdd", type, k.op("FMul", type, a, b), c)

    def two_roundings(a, b, c):
        return oracles.add(nearest(type, oracles.multiply(a, b)), c)

    def mad(a, b, c):
        return OneOf(oracles.fma(a, b, c), two_roundings(a, b, c))

    def finite(a, b):
        return b != 0 and isfinite(a) and isfinite(b)

    two, three, ties = (type, type), (type,) * 3, list(near_ties(type))
    yield Case("FNegate", core("FNegate"), type, (type,), operator.neg)
    yield Case("FAdd", core("FAdd"), type, two, oracles.add)
    yield Case("FSub", core("FSub"), type, two, lambda a, b: oracles.add(a, -b))
    yield Case("FMul", core("FMul"), type, two, oracles.multiply)
    yield Case("FDiv", core("FDiv"), type, two, divide)
    yield Case("FRem", core("FRem"), type, two, oracles.fmod, lambda a, b: b != 0)
    yield Case("FMod", core("FMod"), type, two, modulo, finite)
    yield Case("FMul then FAdd", unfused, type, three, two_roundings, extra=ties)
    yield Case("fma", std("fma"), type, three, oracles.fma, extra=ties)
    yield Case("mad", std("mad"), type, three, mad, extra=ties)


def near_ties(type):
    """Operands for which rounding twice, even through a wider type, differs from rounding once."""
    step, root = type.epsilon, 2.0 ** -(type.precision // 2)
    for sign in (1, -1):
        yield 1 + step, 1 - step, -1.0
        yield 1 + step, sign * (1 - step), sign * (2 / step + 2)
        yield 1 + root, 1 + step / root / 2, sign * type.min_denormal
        yield 1.5, 1 + step, sign * type.min_normal
        yield 1.5, 1 + 3 * step, sign * type.min_normal
        yield type.min_denormal, 0.5, sign * type.min_denormal
        yield type.min_normal * (1 + step), step / 2 * (1 - step), sign * 3 * type.min_denormal
        yield type.max, 2.0, sign * type.max
        yield type.max, 2.0, sign * inf


def to_whole(function):
    return lambda x: copysign(function(Fraction(x)), x) if isfinite(x) else x


def extreme(choose, key=lambda x: x):
    def oracle(a, b):
        if isnan(a) or isnan(b):
            return b if isnan(a) else a
        return OneOf(a, b) if a == b else choose(a, b, key=lambda x: (key(x), x))

    return oracle


def without_rounding(type):
    def nextafter(x, y):
        if isnan(x) or isnan(y) or x == y:
            return nan if isnan(x) else y
        if isinf(x):
            return copysign(type.max, x)
        nudged = Fraction(x) + Fraction(type.min_denormal) / (2 if y > x else -2)
        return rounded(type, nudged, "RTP" if y > x else "RTN")

    def logb(x):
        return -inf if x == 0 else float(math.frexp(x)[1] - 1) if isfinite(x) else abs(x)

    def ilogb(x):
        if x == 0 or isnan(x):
            return OneOf(t.i32.min, t.i32.max if x else -t.i32.max)
        return t.i32.max if isinf(x) else int(logb(x))

    def ldexp(x, n):
        return Fraction(x) * Fraction(2) ** max(-2500, min(2500, n)) if x and isfinite(x) else x

    for name, arity, oracle in (
        ("ceil", 1, to_whole(math.ceil)),
        ("floor", 1, to_whole(math.floor)),
        ("trunc", 1, to_whole(math.trunc)),
        ("rint", 1, to_whole(round)),
        ("round", 1, to_whole(lambda x: math.floor(abs(x) + Fraction(1, 2)))),
        ("fabs", 1, abs),
        ("logb", 1, logb),
        ("copysign", 2, copysign),
        ("fdim", 2, lambda a, b: 0.0 if a <= b else oracles.add(a, -b)),
        ("fmax", 2, extreme(max)),
        ("fmin", 2, extreme(min)),
        ("maxmag", 2, extreme(max, abs)),
        ("minmag", 2, extreme(min, abs)),
        ("fmod", 2, oracles.fmod),
        ("remainder", 2, oracles.remainder),
        ("nextafter", 2, nextafter),
    ):
        yield Case(name, std(name), type, (type,) * arity, oracle)
    yield Case("ilogb", std("ilogb"), t.i32, (type,), ilogb)
    yield Case("nan", std("nan"), type, (t.Int(type.width),), lambda code: nan)
    lowest = type.min_exponent - type.precision
    extra = [(x, lowest + n) for x in (1.0, 1.5, -1.25, 3.0) for n in (-1, 0, 1, 2)]
    extra += [(type.min_denormal, type.max_exponent - lowest - 1), (type.max, lowest)]
    yield Case("ldexp", std("ldexp"), type, (type, t.i32), ldexp, extra=extra)


class Quotient(Answer):
    """What remquo stores: the sign and the low seven bits count."""

    def __init__(self, exact):
        self.exact = exact

    def accepts(self, type, got):
        return abs(got) % 128 == abs(self.exact) % 128 and got * self.exact >= 0

    def __repr__(self):
        return f"the sign and the low bits of {self.exact}"


def two_results(type):
    def fract(x):
        if x == 0 or not isfinite(x):
            return (x if isnan(x) else copysign(0, x)), x
        whole = math.floor(x)
        return min(rounded(type, Fraction(x) - whole), 1 - type.epsilon / 2), float(whole)

    def remquo(x, y):
        rest = oracles.remainder(x, y)
        if isnan(rest):
            return rest, 0
        return rest, Quotient(0 if isinf(y) else round(Fraction(x) / Fraction(y)))

    for name, second, arity, oracle in (
        ("fract", type, 1, fract),
        ("modf", type, 1, math.modf),
        ("frexp", t.i32, 1, math.frexp),
        ("remquo", t.i32, 2, remquo),
    ):
        yield Case(name, std_with_output(name), (type, second), (type,) * arity, oracle)


def cancellations(type):
    def row(rng):
        a, b = draw(type, rng), draw(type, rng)
        return a, b, narrow(type, -a * b)

    yield Case("fma", std("fma"), type, (type,) * 3, oracles.fma, draw=row)


def scaling(type):
    for width in t.WIDTHS[1:]:
        yield Case(
            "VectorTimesScalar",
            core("VectorTimesScalar"),
            type.times(width),
            (type.times(width), type),
            lambda vector, scale: [oracles.multiply(x, scale) for x in vector],
            widths=(1,),
        )


@pytest.mark.parametrize("type", t.FLOATS, ids=repr)
class TestExact:
    def test_arithmetic(self, device, thorough, type):
        check(device, [*arithmetic(type), *cancellations(type), *scaling(type)], thorough)

    def test_one_result(self, device, thorough, type):
        check(device, without_rounding(type), thorough)

    def test_two_results(self, device, thorough, type):
        check(device, two_results(type), thorough)
