"""The functions that may err by some ulps, and the relaxed ones."""

import math

import pytest

from cts_subset.harness import types as t
from cts_subset.harness.answers import ANYTHING, Near, within
from cts_subset.harness.elementwise import Case, check, std, std_with_output
from cts_subset.harness.inputs import corners, uniform
from cts_subset.math import oracles

RELAXED = ("cos", "exp", "exp2", "exp10", "log", "log2", "log10", "rsqrt", "sin", "sqrt", "tan")
every_float = pytest.mark.parametrize("type", t.FLOATS, ids=repr)


def bounded(table, name, type):
    oracle, *bounds = table[name]
    return lambda *row: within(bounds[t.FLOATS.index(type)], oracle(*row))


@every_float
@pytest.mark.parametrize("initials", ["ac", "el", "rst"])
def test_one_operand(device, thorough, type, initials):
    cases = [
        Case(name, std(name), type, (type,), bounded(oracles.UNARY, name, type))
        for name in oracles.UNARY
        if name[0] in initials
    ]
    check(device, cases, thorough)


@every_float
def test_two_operands(device, thorough, type):
    cases = [
        Case(name, std(name), type, (type, type), bounded(oracles.BINARY, name, type))
        for name in oracles.BINARY
    ]
    extra = [(x, n) for x in (1.25, -0.875, 27.0, *corners(type)[:4]) for n in (-3, 3, 4, 31)]
    for name in oracles.WITH_INTEGER:
        oracle = bounded(oracles.WITH_INTEGER, name, type)
        cases.append(Case(name, std(name), type, (type, t.i32), oracle, extra=extra))
    check(device, cases, thorough)


@every_float
def test_sincos_and_lgamma(device, thorough, type):
    sin, cos = (bounded(oracles.UNARY, name, type) for name in ("sin", "cos"))

    def lgamma(x):
        # OpenCL sets no bound. This one only tells the function from another.
        want = oracles.lgamma(x)
        return want if isinstance(want, float) else Near(want, 64, 64 * type.epsilon)

    def lgamma_r(x):
        if not math.isfinite(x):
            return lgamma(x), ANYTHING
        if oracles.is_pole(x):
            return lgamma(x), 0
        return lgamma(x), -1 if x < 0 and math.floor(x) % 2 else 1

    cases = [
        Case(
            "sincos", std_with_output("sincos"), (type, type), (type,), lambda x: (sin(x), cos(x))
        ),
        Case("lgamma", std("lgamma"), type, (type,), lgamma),
        Case("lgamma_r", std_with_output("lgamma_r"), (type, t.i32), (type,), lgamma_r),
    ]
    check(device, cases, thorough)


@pytest.mark.parametrize("prefix", ["half_", "native_"])
def test_relaxed(device, thorough, prefix):
    # native_ has no bound, so it gets that of half_, on arguments where any device should meet it.
    argument = uniform(t.f32, 0.01, 1.5 if prefix == "native_" else 30)
    functions = [(name, 1, oracles.UNARY[name][0]) for name in RELAXED]
    functions += [("recip", 1, lambda x: oracles.divide(1.0, x)), ("divide", 2, oracles.divide)]
    functions += [("powr", 2, oracles.powr)]
    cases = [
        Case(
            prefix + name,
            std(prefix + name),
            t.f32,
            (t.f32,) * arity,
            lambda *row, oracle=oracle: within(8192, oracle(*row)),
            draw=lambda rng, arity=arity: tuple(argument(rng) for _ in range(arity)),
        )
        for name, arity, oracle in functions
    ]
    check(device, cases, thorough)
