"""The core integer instructions, on ordinary and odd widths."""

import operator
from functools import cache

import pytest

from cts_subset.harness import types as t
from cts_subset.harness.elementwise import Case, check, core, decorated
from cts_subset.harness.inputs import corners

WIDTHS = (8, 16, 32, 64, 4, 24, 33, 63)


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@cache
def struct_of(*members):
    return t.Struct(*members)


def pair(opcode):
    def emit(k, types, a, b):
        both = k.op(opcode, struct_of(*types), a, b)
        return [k.op("CompositeExtract", type, both, i) for i, type in enumerate(types)]

    return emit


def arithmetic(s, u):
    def divisible(a, b):
        return b != 0 and (a, b) != (s.min, -1)

    for opcode, type, oracle, defined in (
        ("IAdd", u, operator.add, None),
        ("ISub", u, operator.sub, None),
        ("IMul", u, operator.mul, None),
        ("UDiv", u, operator.floordiv, divisible),
        ("UMod", u, operator.mod, divisible),
        ("SDiv", s, quotient, divisible),
        ("SRem", s, lambda a, b: a - b * quotient(a, b), divisible),
        ("SMod", s, operator.mod, divisible),
        ("BitwiseAnd", u, operator.and_, None),
        ("BitwiseOr", u, operator.or_, None),
        ("BitwiseXor", u, operator.xor, None),
    ):
        yield Case(opcode, core(opcode), type, (type, type), oracle, defined)
    yield Case("SNegate", core("SNegate"), s, (s,), operator.neg)
    yield Case("Not", core("Not"), u, (u,), operator.invert)


def shifts(s, u, count=None):
    for opcode, type, oracle in (
        ("ShiftLeftLogical", u, operator.lshift),
        ("ShiftRightLogical", u, operator.rshift),
        ("ShiftRightArithmetic", s, operator.rshift),
    ):
        yield Case(
            opcode,
            core(opcode),
            type,
            (type, count or u),
            oracle,
            defined=lambda a, n: n < u.width,
            extra=[(a, n) for a in corners(type) for n in range(0, u.width, 3)],
        )


def without_wrap(s, u):
    for type, decoration in ((s, "NoSignedWrap"), (u, "NoUnsignedWrap")):
        for opcode, oracle in (
            ("IAdd", operator.add),
            ("ISub", operator.sub),
            ("IMul", operator.mul),
            ("ShiftLeftLogical", lambda a, n: a << n if 0 <= n < u.width else 1 << 99),
        ):

            def fits(a, b, type=type, oracle=oracle):
                return type.min <= oracle(a, b) <= type.max

            emit = decorated(opcode, decoration)
            yield Case(f"{opcode} {decoration}", emit, type, (type, type), oracle, fits)
    emit = decorated("SNegate", "NoSignedWrap")
    yield Case("SNegate NoSignedWrap", emit, s, (s,), operator.neg, lambda a: a != s.min)


def extended(s, u):
    for opcode, type, oracle in (
        ("IAddCarry", u, lambda a, b: (a + b, a + b > u.max)),
        ("ISubBorrow", u, lambda a, b: (a - b, a < b)),
        ("UMulExtended", u, lambda a, b: (a * b, a * b >> u.width)),
        ("SMulExtended", s, lambda a, b: (a * b, a * b >> u.width)),
    ):
        yield Case(opcode, pair(opcode), (type, type), (type, type), oracle)


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("family", [arithmetic, shifts])
def test_instructions(device, thorough, family, width):
    check(device, family(t.Int(width, True), t.Int(width)), thorough)


@pytest.mark.parametrize("width", [8, 32, 64, 33])
def test_no_wrap_decorations(device, thorough, width):
    check(device, without_wrap(t.Int(width, True), t.Int(width)), thorough)


@pytest.mark.parametrize("width", [8, 16, 32, 64, 33])
def test_carries_and_wide_products(device, thorough, width):
    check(device, extended(t.Int(width, True), t.Int(width)), thorough)


def test_a_shift_count_of_another_width(device, thorough):
    cases = [*shifts(t.i8, t.u8, t.u64), *shifts(t.i32, t.u32, t.u64), *shifts(t.i64, t.u64, t.u8)]
    check(device, cases, thorough)
