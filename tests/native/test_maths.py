"""Traced definitions give the interpreter's bits. Each kernel tries many functions at once."""

import numpy as np
import pytest

from spirvm.host.mixed import mixed
from tests.support import Out, run

UNARY = """acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi degrees
erfc exp exp2 exp10 expm1 fabs floor log log2 log10 log1p logb radians rint round rsqrt sign
sin sinh sqrt tan tanh trunc""".split()
BINARY = """atan2 atan2pi copysign fdim fmax fmin fmod hypot maxmag minmag nextafter pow powr
remainder step""".split()
FLOAT = [
    *(f"{name}(x)" for name in UNARY),
    *(f"{name}(x, y)" for name in BINARY),
    *"x + y; x - y; x * y; x / y; -x; x < y; x != y; isnan(x); isinf(x); isnormal(x)".split(";"),
    *"fma(x, y, z); mad(x, y, z); clamp(x, y, y); pown(x, n); ldexp(x, n)".split(";"),
    *"ilogb(x); fract(x, &t) + t; modf(x, &t) + t; frexp(x, &m) + m; sincos(x, &t) + t".split(";"),
    *"length(V); distance(V, V.zxy); cross(V, V.zxy).x; dot(V, V.yzx)".split(";"),
    *(f"convert_{to}_sat_{mode}(x)" for to in ("char", "ulong") for mode in ("rte", "rtz", "rtn")),
    # These look at the sign of a NaN on their way, which is a doubt.
    *(f"{name}(FINITE)" for name in "erf sinpi tanpi lgamma tgamma convert_half_rtp".split()),
    *"rootn(FINITE, n); normalize((T3)(FINITE, 1, n)).y; convert_half(x)".split(";"),
    "convert_float_rtz(as_long((double)FINITE))",
]
PAIRS = "abs_diff add_sat sub_sat hadd rhadd max min mul_hi rotate".split()
INTEGER = [
    *(f"{name}(x, y)" for name in PAIRS),
    *"abs(x); clz(x); ctz(x); popcount(x); mad_hi(x, y, z); mad_sat(x, y, z)".split(";"),
    *"x / y; x % y; x << y; x >> y; x * y; x < y; bitselect(x, y, z); select(x, y, z)".split(";"),
    *"convert_uchar_sat(x); as_int(convert_float(x)); as_int(convert_float_rtp(x))".split(";"),
]
KERNEL = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define FINITE (isfinite(x) ? x : (T)1)
#define V (T3)(x, y, z)
kernel void k(global T *out, global const T *in) {
    size_t i = get_global_id(0), size = get_global_size(0);
    T x = in[i], y = in[i + size], z = in[i + 2 * size], t, r;
    int n = i %% 9 - 4, m;
    %s
}"""
ITEMS = 256


def results(expressions, name, dtype, store):
    lines = (f"r = {each}; out[i + {at} * size] = {store};" for at, each in enumerate(expressions))
    values, out = (
        mixed([np.dtype(dtype)], 3 * ITEMS, 1).view(dtype),
        Out(dtype, ITEMS * len(expressions)),
    )
    defines = {"T": name, "T3": f"{name}3"}
    run(KERNEL % "\n".join(lines), out, values, items=ITEMS, defines=defines, checks="none")


@pytest.mark.parametrize(("name", "dtype"), [("half", "f2"), ("float", "f4"), ("double", "f8")])
def test_floats(name, dtype, both):
    results(FLOAT, name, dtype, "isnan(r) ? (T)77 : r")
    assert both == [None]


@pytest.mark.parametrize(("name", "dtype"), [("char", "i1"), ("uint", "u4"), ("long", "i8")])
def test_integers(name, dtype, both):
    results(INTEGER, name, dtype, "r")
    assert both == [None]


@pytest.mark.parametrize(
    ("result", "finishes"), [("x", True), ("fmax(x, 1)", True), ("x + 1", False)]
)
def test_a_nan_may_be_moved_but_one_that_was_computed_is_the_interpreters(result, finishes, both):
    source = f"kernel void k(global float *p) {{ float x = p[0]; p[1] = {result}; }}"
    run(source, np.array([0x7FC0_1234, 0], "u4").view("f4"))
    assert (both == [None]) == finishes
