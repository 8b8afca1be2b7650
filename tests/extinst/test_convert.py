"""Conversions in every rounding mode, against exact fractions."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest

from extinst import convert
from tools.ulp_sweep import edges, floats, rounded

TO_INTEGRAL = {"RTE": round, "RTZ": math.trunc, "RTP": math.ceil, "RTN": math.floor}
INTEGER_WIDTHS = [1, 7, 8, 16, 24, 32, 33, 63, 64]

every_mode = pytest.mark.parametrize("mode", TO_INTEGRAL)


def clamp(value, bits, signed):
    low = -(2 ** (bits - 1)) if signed else 0
    return min(max(value, low), low + 2**bits - 1) % 2**bits


def integers(bits):
    """Powers of two, and the ties of each float format with their neighbours, of both signs."""
    rng = random.Random(bits)
    values = {65504, 65519, 65520, *(rng.getrandbits(bits) for _ in range(20))}
    for top in {*range(0, bits, 5), bits - 2, bits - 1}:
        ties = [odd << top - digits for digits in (11, 24, 53) if top >= digits for odd in (1, 3)]
        values |= {2**top + tie + nudge for tie in [0, *ties] for nudge in (-1, 0, 1)}
    return np.array(sorted({s * v % 2**bits for v in values for s in (1, -1)}), f"u{bits // 8}")


def values_of(x, signed):
    return (x.view(f"i{x.itemsize}") if signed else x).tolist()


@every_mode
@pytest.mark.parametrize(("source", "target"), [(64, 32), (64, 16), (32, 16), (16, 32), (32, 64)])
def test_float_to_float(source, target, mode):
    narrow, dtype = edges(min(source, target)), np.dtype(f"f{source // 8}")
    below = np.nextafter(narrow, narrow.dtype.type(0)).astype(dtype)
    half_step = (narrow - below) / 2
    ties = np.concatenate([narrow - half_step, narrow + half_step])[::3]
    nudged = [np.nextafter(ties, dtype.type(to)) for to in (-np.inf, np.inf)]
    others = [edges(source, few=True), floats(source, 100, np.random.default_rng(0))]
    x = np.concatenate([narrow.astype(dtype), ties, *nudged, *others])
    before = x.tobytes()
    got = convert.float_to_float(x, f"f{target // 8}", mode)
    assert (got.dtype, x.tobytes()) == (f"f{target // 8}", before)
    assert [value.hex() for value in got.tolist()] == [
        (rounded(Fraction(v), target, mode) if v and math.isfinite(v) else v).hex()
        for v in x.tolist()
    ]


@every_mode
@pytest.mark.parametrize("signed", [False, True])
def test_int_to_float(signed, mode):
    for source in (8, 16, 32, 64):
        x = integers(source)
        for target in (16, 32, 64):
            got = convert.int_to_float(x, signed, f"f{target // 8}", mode)
            assert got.dtype == f"f{target // 8}"
            assert [value.hex() for value in got.tolist()] == [
                rounded(Fraction(value), target, mode).hex() for value in values_of(x, signed)
            ], (source, target)


@every_mode
@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_float_to_int_saturates_and_sends_nan_to_zero(dtype, signed, mode):
    def expected(value, bits):
        if math.isnan(value):
            return 0
        return clamp(value if math.isinf(value) else TO_INTEGRAL[mode](value), bits, signed)

    for bits in INTEGER_WIDTHS:
        sizes = [2.0**k + d for k in (0, 1, bits - 1, bits) for d in (-1, -0.5, 0, 0.5)]
        x = np.array([*sizes, np.inf, np.nan], dtype)
        x = np.concatenate([x, np.nextafter(x, dtype(0)), np.nextafter(x, dtype(np.inf))])
        x = np.concatenate([x, -x])
        wanted = [expected(value, bits) for value in x.tolist()]
        assert convert.float_to_int(x, bits, signed, mode).tolist() == wanted, bits
        alone = [convert.float_to_int(lane, bits, signed, mode).item() for lane in x[:, None]]
        assert alone == wanted, bits  # operands that are all in range take another path


@pytest.mark.parametrize("from_signed", [False, True])
@pytest.mark.parametrize("to_signed", [False, True])
def test_saturate_int(from_signed, to_signed):
    for x in map(integers, (8, 16, 32, 64)):
        for bits in INTEGER_WIDTHS:
            assert convert.saturate_int(x, from_signed, bits, to_signed).tolist() == [
                clamp(value, bits, to_signed) for value in values_of(x, from_signed)
            ], (x.dtype, bits)
