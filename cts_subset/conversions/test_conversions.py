"""Conversions between all types, in every rounding mode, with and without saturation."""

import itertools
import struct
from fractions import Fraction
from math import isfinite, isnan

import pytest

from cts_subset.harness import types as t
from cts_subset.harness.answers import ROUNDING_MODES, round_integer, rounded
from cts_subset.harness.elementwise import Case, check, core, decorated
from cts_subset.harness.inputs import around_ties, neighbours

INTEGERS = (*t.SIGNED, *t.UNSIGNED)
ODD = (t.Int(4), t.Int(4, True), t.Int(33), t.Int(33, True))
SATURATED = "SaturatedConversion"


def conversion(opcode, source, result, oracle, mode=None, saturated=False, **more):
    decorations = [f"FPRoundingMode {mode}"] * bool(mode) + [SATURATED] * saturated
    label = " ".join([opcode, *decorations, f"to {result} from"])
    return Case(label, decorated(opcode, *decorations), result, (source,), oracle, **more)


def between_integers(source, results):
    opcode = "SConvert" if source.signed else "UConvert"
    for result in results:
        if result.signed != source.signed:
            crossing = "SatConvertSToU" if source.signed else "SatConvertUToS"
            yield conversion(crossing, source, result, result.clamp)
        elif result.width != source.width:
            yield conversion(opcode, source, result, result.wrap)
            yield conversion(opcode, source, result, result.clamp, saturated=True)


def to_integer(source, result, modes):
    opcode = "ConvertFToS" if result.signed else "ConvertFToU"
    limits = (result.min - 0.5, result.min, result.max, result.max + 0.5, result.max + 1)
    extra = [(x,) for limit in limits for x in neighbours(source, limit)]
    for mode in modes:

        def whole(x, mode=mode):
            return round_integer(Fraction(x), mode or "RTZ")

        def fits(x, whole=whole):
            return isfinite(x) and result.min <= whole(x) <= result.max

        def clamped(x, whole=whole):
            return 0 if isnan(x) else result.clamp(whole(x) if isfinite(x) else x)

        yield conversion(opcode, source, result, whole, mode, defined=fits, extra=extra)
        yield conversion(opcode, source, result, clamped, mode, True, extra=extra)


def from_integer(source, result, modes):
    opcode = "ConvertSToF" if source.signed else "ConvertUToF"
    # Ties, and their neighbours, which a detour through a wider float turns into ties.
    ties = [
        (source.wrap(sign * ((1 << top) + (odd << top - result.precision) + nudge)),)
        for top in (result.precision, 15, source.width - 2, source.width - 1)
        if top >= result.precision
        for sign in (1, -1)
        for odd in (1, 3)
        for nudge in (-1, 0, 1)
    ]
    extra = [*ties, *((source.clamp(n),) for n in (65504, 65519, 65520, -65520))]
    for mode in modes:

        def oracle(n, mode=mode):
            return rounded(result, n, mode or "RTE")

        yield conversion(opcode, source, result, oracle, mode, extra=extra)


def modes_for(number, thorough):
    """The default mode, and the others in turn."""
    return (None, *(ROUNDING_MODES if thorough else ROUNDING_MODES[number % 2 :: 2]))


@pytest.mark.parametrize("sources", [t.SIGNED, t.UNSIGNED], ids=["signed", "unsigned"])
def test_integer_to_integer(device, thorough, sources):
    cases = [case for source in sources for case in between_integers(source, INTEGERS)]
    check(device, cases, thorough)


def test_odd_widths(device, thorough):
    cases = []
    for odd in ODD:
        others = [t.Int(width, odd.signed) for width in (8, 32, 64)]
        cases += between_integers(odd, [*others, *ODD])
        cases += [case for other in others for case in between_integers(other, [odd])]
        cases += [*to_integer(t.f32, odd, [None]), *from_integer(odd, t.f32, [None, "RTZ"])]
    check(device, cases, thorough)


@pytest.mark.parametrize("type", t.FLOATS, ids=repr)
@pytest.mark.parametrize("direction", ["to_integer", "from_integer"])
def test_floats_and_integers(device, thorough, type, direction):
    cases = []
    for number, integer in enumerate(INTEGERS):
        modes = modes_for(number + integer.signed + t.FLOATS.index(type), thorough)
        if direction == "to_integer":
            cases += to_integer(type, integer, modes)
        else:
            cases += from_integer(
                integer, type, modes if integer.width < 32 else modes_for(0, True)
            )
    check(device, cases, thorough)


def test_float_to_float(device, thorough):
    cases = []
    for source, result in itertools.permutations(t.FLOATS, 2):
        narrows = result.width < source.width
        extra = [(x,) for x in around_ties(source, result)] if narrows else []
        for mode in (None, *ROUNDING_MODES) if narrows else (None, "RTZ"):

            def oracle(x, mode=mode, result=result):
                return rounded(result, Fraction(x), mode or "RTE") if x and isfinite(x) else x

            cases.append(conversion("FConvert", source, result, oracle, mode, extra=extra))
    check(device, cases, thorough)


def test_bitcast(device, thorough):
    def layout(type):
        letter = type.scalar.dtype.char.replace("L", "Q")
        return struct.Struct(f"<{getattr(type, 'count', 1)}{letter}")

    def case(source, result):
        def oracle(value):
            data = layout(source).pack(*(value if isinstance(value, list) else [value]))
            values = layout(result).unpack(data)
            return list(values) if len(values) > 1 else values[0]

        label = f"Bitcast to {result} from"
        return Case(label, core("Bitcast"), result, (source,), oracle, widths=(1,))

    pairs = [
        *((type, t.Int(type.width)) for type in t.FLOATS),
        (t.u8.times(2), t.u16),
        (t.u8.times(4), t.f32),
        (t.u8.times(16), t.u64.times(2)),
        (t.u16.times(4), t.u32.times(2)),
        (t.f16.times(2), t.u32),
        (t.u32.times(2), t.f64),
        (t.f32.times(3), t.u32.times(3)),
        (t.u64.times(4), t.u16.times(16)),
    ]
    check(device, [case(*way) for pair in pairs for way in (pair, pair[::-1])], thorough)
