"""Halves as a storage format, which every device has: vload_half and vstore_half."""

import math
from fractions import Fraction

import numpy as np
import pytest

from cts_subset.harness import Expectations, Module
from cts_subset.harness import types as t
from cts_subset.harness.answers import ROUNDING_MODES, rounded
from cts_subset.harness.elementwise import Case, check
from cts_subset.harness.inputs import around_ties
from cts_subset.harness.types import f32, stored_half


def test_loading_every_half(device):
    module = Module()
    k = module.kernel("load", t.global_(stored_half), t.global_(f32))
    index = k.builtin("GlobalInvocationId", 0)
    k.store(k.parameters[1], index, k.ext("vload_half", f32, index, k.parameters[0]))
    bits, got = np.arange(1 << 16), np.zeros(1 << 16, np.float32)
    device.run(module, "load", bits.astype(np.uint16), got, global_size=1 << 16)
    exponent, fraction = bits >> 10 & 31, bits & 1023
    want = np.ldexp(fraction + 1024.0 * (exponent > 0), np.maximum(exponent, 1) - 25)
    want[exponent == 31] = np.where(fraction, np.nan, np.inf)[exponent == 31]
    np.testing.assert_array_equal(np.abs(got), want)
    np.testing.assert_array_equal(np.signbit(got)[want == want], bits[want == want] >> 15)


def round_trip(name, mode):
    def emit(k, type, value):
        count = getattr(type, "count", 1)
        memory = k.view(stored_half, k.variable(t.u16.times(count)))
        place = (k.const(k.module.size_t, 0), memory)
        n = "n" * (count > 1)
        k.ext(name + n + "_r" * bool(mode), t.void, value, *place, *[mode] * bool(mode))
        return k.ext("vload_half" + n, type, *place, *[count] * (count > 1))

    return emit


@pytest.mark.parametrize("type", [f32, t.f64], ids=repr)
def test_rounding_when_storing(device, thorough, type):
    cases, extra = [], [(x,) for x in around_ties(type, t.f16)]
    for mode in (None, *ROUNDING_MODES):

        def oracle(x, mode=mode):
            return rounded(t.f16, Fraction(x), mode or "RTE") if x and math.isfinite(x) else x

        for name, widths in (("vstore_half", t.WIDTHS), ("vstorea_half", t.WIDTHS[1:])):
            emit, label = round_trip(name, mode), f"{name} {mode}"
            cases.append(Case(label, emit, f32, (type,), oracle, extra=extra, widths=widths))
    check(device, cases, thorough)


@pytest.mark.parametrize("aligned", ["", "a"], ids=["packed", "aligned"])
def test_layout(device, aligned):
    e = Expectations()
    k, copies = e.k, []
    offset = k.cast(e.module.size_t, e.id)
    for count in t.WIDTHS[bool(aligned) :]:
        step, n = 4 if aligned and count == 3 else count, "n" * (count > 1)
        source = (np.arange(e.items * step) / 4).astype(np.float16).reshape(-1, step)
        target, rows = np.full_like(source, -1), source[:, :count].tolist()
        operands = (offset, e.buffer(stored_half, source), *[count] * (count > 1))
        value = k.ext(f"vload{aligned}_half{n}", f32.times(count), *operands)
        e.expect(f"{count} halves", value, lambda i, r=rows, n=n: r[i] if n else r[i][0])
        k.ext(f"vstore{aligned}_half{n}", t.void, value, offset, e.buffer(stored_half, target))
        copies.append((target[:, :count], rows))
    e.check(device)
    for target, want in copies:
        assert target.tolist() == want
