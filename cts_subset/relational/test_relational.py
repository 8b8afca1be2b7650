"""Comparisons, classification, logic and selection."""

import math
import operator
from dataclasses import replace

import pytest

from cts_subset.harness import types as t
from cts_subset.harness.elementwise import Case, check, core, std
from cts_subset.harness.types import boolean

ORDERINGS = {
    "LessThan": operator.lt,
    "LessThanEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEqual": operator.ge,
}
EQUALITIES = {"Equal": operator.eq, "NotEqual": operator.ne}


def predicate(opcode, type, arity, oracle):
    return Case(opcode, core(opcode), boolean, (type,) * arity, oracle)


def choice(type):
    operands = (boolean, type, type)
    return Case("Select", core("Select"), type, operands, lambda c, a, b: a if c else b)


def unordered(a, b):
    return math.isnan(a) or math.isnan(b)


@pytest.mark.parametrize("width", [8, 16, 32, 64, 4, 33])
def test_integer_comparisons(device, thorough, width):
    s, u = t.Int(width, True), t.Int(width)
    cases = [
        predicate(prefix + name, type, 2, oracle)
        for prefix, type, table in (("S", s, ORDERINGS), ("U", u, ORDERINGS), ("I", u, EQUALITIES))
        for name, oracle in table.items()
    ]
    check(device, [*cases, choice(u)], thorough)


@pytest.mark.parametrize("type", t.FLOATS, ids=repr)
def test_float_comparisons(device, thorough, type):
    cases = [
        predicate(
            prefix + name,
            type,
            2,
            lambda a, b, f=compare, on_nan=on_nan: on_nan if unordered(a, b) else f(a, b),
        )
        for prefix, on_nan in (("FOrd", False), ("FUnord", True))
        for name, compare in (ORDERINGS | EQUALITIES).items()
    ]
    cases += [
        predicate("LessOrGreater", type, 2, lambda a, b: a < b or a > b),
        predicate("Ordered", type, 2, lambda a, b: not unordered(a, b)),
        predicate("Unordered", type, 2, unordered),
        predicate("IsNan", type, 1, math.isnan),
        predicate("IsInf", type, 1, math.isinf),
        predicate("IsFinite", type, 1, math.isfinite),
        predicate("IsNormal", type, 1, lambda x: type.min_normal <= abs(x) <= type.max),
        predicate("SignBitSet", type, 1, lambda x: math.copysign(1, x) < 0),
    ]
    check(device, [*cases, choice(type)], thorough)


def test_logic(device, thorough):
    cases = [
        predicate("LogicalAnd", boolean, 2, operator.and_),
        predicate("LogicalOr", boolean, 2, operator.or_),
        predicate("LogicalEqual", boolean, 2, operator.eq),
        predicate("LogicalNotEqual", boolean, 2, operator.ne),
        predicate("LogicalNot", boolean, 1, operator.not_),
        choice(boolean),
    ]
    for n in t.WIDTHS[1:]:
        rows = [([(i == j) ^ flip for j in range(n)],) for i in range(n + 1) for flip in (0, 1)]
        for opcode, oracle in (("Any", any), ("All", all)):
            vector = (boolean.times(n),)
            cases.append(
                Case(opcode, core(opcode), boolean, vector, oracle, None, rows, None, (1,))
            )
    check(device, cases, thorough)


def test_one_condition_selects_a_whole_vector(device, thorough):
    cases = [replace(choice(type), widths=(1,)) for type in (t.u8.times(3), t.f32.times(8))]
    check(device, cases, thorough)


@pytest.mark.parametrize("width", [8, 16, 32, 64])
def test_select_and_bitselect(device, thorough, width):
    mask, u = t.Int(width, True), t.Int(width)
    floats = [type for type in t.FLOATS if type.width == width]

    def bitselect(a, b, c):
        return a & ~c | b & c

    def through(type):
        def emit(k, result, *operands):
            vector = type.times(getattr(result, "count", 1))
            values = [k.op("Bitcast", vector, operand) for operand in operands]
            return k.op("Bitcast", result, k.ext("bitselect", vector, *values))

        return emit

    cases = [Case("bitselect", std("bitselect"), u, (u,) * 3, bitselect)]
    for type in floats:
        needs = type.capabilities
        cases.append(
            Case(f"{type} bitselect", through(type), u, (u,) * 3, bitselect, capabilities=needs)
        )
    for type in (u, *floats):
        # A scalar asks whether the mask is zero, and a vector looks at its top bit.
        for widths, oracle in (
            ((1,), lambda a, b, c: b if c else a),
            (t.WIDTHS[1:], lambda a, b, c: b if c < 0 else a),
        ):
            operands = (type, type, mask)
            cases.append(Case("select", std("select"), type, operands, oracle, widths=widths))
    check(device, cases, thorough)
