"""A seeded slice of tools/ulp_sweep.py, and the instructions that it cannot measure in ulps."""

import math
import os
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from extinst import STD, geometric
from tools import ulp_sweep
from tools.ulp_oracle import REFERENCES, mp

WIDTHS = [16, 32, 64]
DTYPES = [np.float16, np.float32, np.float64]


def spelled(values):
    """Floats as text that tells the zeros apart and makes all NaNs alike."""
    return [float(value).hex() for value in values]


@pytest.mark.parametrize("name", sorted(REFERENCES))
def test_within_the_bound_and_exact_in_the_special_cases(name):
    for bits in WIDTHS:
        worst = ulp_sweep.measure(name, bits, 300, seed=1)
        assert math.isfinite(worst.ulps), (bits, worst)
        assert worst.ulps <= STD[name].ulp.of(bits), (bits, worst)


@pytest.mark.parametrize("name", ["length", "distance", "normalize"])
@pytest.mark.parametrize("components", [1, 2, 3])
def test_short_vectors_are_within_their_tighter_bounds(name, components):
    for bits in WIDTHS:
        worst = ulp_sweep.measure(name, bits, 50, components=components)
        assert worst.ulps <= STD[name].ulp.of(bits, components), (bits, worst)


def test_the_bounds_hold_without_numpys_simd_libraries():
    names = ["cbrt", "cos", "exp", "exp2", "fma", "fmax", "log1p", "log10", "pow", "sin", "tanh"]
    features = " ".join(np.show_config("dicts")["SIMD Extensions"].get("found", []))
    check = (
        "from tools.ulp_sweep import STD, measure\n"
        f"print([n for n in {names} for b in (32, 64) if measure(n, b, 200)[0] > STD[n].ulp.of(b)])"
    )
    done = subprocess.run(
        [sys.executable, "-c", check],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"NPY_DISABLE_CPU_FEATURES": features},
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    )
    assert done.stdout == "[]\n"


@pytest.mark.parametrize(
    ("got", "expected", "ulps"),
    [
        (1.5 + 3 * 2**-23, mp.mpf(1.5), 3),
        (1 - 2**-24, mp.mpf(1), 1),
        (2**-149, mp.mpf(2) ** -150, 0.5),
        (math.inf, mp.mpf(2) ** 130, 0),
        (-0.0, 0.0, math.inf),
        (-0.0, mp.mpf(2) ** -200, math.inf),
        (math.nan, mp.mpf(1), math.inf),
        (1.0, math.nan, math.inf),
        (3, 4, math.inf),
    ],
)
def test_the_sweep_sees_errors(got, expected, ulps):
    assert ulp_sweep.error(got, expected, 32, exact=False) == ulps


@pytest.mark.parametrize("dtype", DTYPES)
def test_results_that_people_expect_to_be_exact_are(dtype):
    info = np.finfo(dtype)
    exponents = np.arange(info.minexp - info.nmant, info.maxexp).astype(dtype)
    powers = np.array([math.ldexp(1, int(n)) for n in exponents], dtype)
    assert STD["exp2"].compute(exponents).tolist() == powers.tolist()
    assert STD["log2"].compute(powers).tolist() == exponents.tolist()
    n = np.arange(1, 13).astype(dtype)
    assert STD["pow"].compute(n, np.array([3], dtype)).tolist() == (n * n * n).tolist()
    assert STD["cbrt"].compute(n * n * n).tolist() == n.tolist()
    assert STD["tgamma"].compute(n[:7]).tolist() == [1, 1, 2, 6, 24, 120, 720]
    assert STD["log10"].compute(np.array([1, 10, 100, 1000], dtype)).tolist() == [0, 1, 2, 3]


def test_erf_of_a_float_never_exceeds_one():
    x = np.linspace(3, 5, 100_000, dtype=np.float32)
    assert STD["erf"].compute(x).max() == 1


def test_lgamma_is_accurate_although_it_has_no_bound():
    x = ulp_sweep.floats(64, 400, np.random.default_rng(2))
    for value, got in zip(x.tolist(), STD["lgamma"].compute(x).tolist(), strict=True):
        expected = REFERENCES["lgamma"](value)
        if not isinstance(expected, float):
            floor = 8 if value < 0 else 0  # the reflection cancels near the negative roots
            assert abs(got - expected) <= 2**-48 * max(abs(expected), floor), value


@pytest.mark.parametrize("dtype", DTYPES)
def test_fract(dtype):
    tiny, below_one = np.finfo(dtype).smallest_subnormal, 1 - np.finfo(dtype).epsneg
    x = np.array([0, -0.0, np.inf, -np.inf, np.nan, 2.25, -2.25, -3, -tiny, tiny], dtype)
    part, whole = STD["fract"].compute(x)
    assert spelled(part) == spelled([0, -0.0, 0, -0.0, np.nan, 0.25, 0.75, 0, below_one, tiny])
    assert spelled(whole) == spelled([0, -0.0, np.inf, -np.inf, np.nan, 2, -3, -3, -1, 0])


@pytest.mark.parametrize("dtype", DTYPES)
def test_nextafter(dtype):
    info = np.finfo(dtype)
    tiny = info.smallest_subnormal
    x, y, expected = np.array(
        [
            (0, -0.0, -0.0), (-0.0, 0, 0), (-0.0, 1, tiny), (0, -1, -tiny), (-tiny, 1, -0.0),
            (1, 2, 1 + info.eps), (1, 0, 1 - info.epsneg), (info.max, np.inf, np.inf),
            (-np.inf, 0, -info.max), (np.nan, 1, np.nan), (1, np.nan, np.nan),
        ],
        dtype,
    ).T  # fmt: skip
    assert spelled(STD["nextafter"].compute(x, y)) == spelled(expected)


@pytest.mark.parametrize(("size", "quiet"), [(2, 0x7E00), (4, 0x7FC << 20), (8, 0x7FF8 << 48)])
def test_nan_is_quiet_and_carries_its_code(size, quiet):
    result = STD["nan"].compute(np.array([0, 5, 256**size - 1], f"u{size}"))
    assert result.dtype == f"f{size}"
    assert result.view(f"u{size}").tolist() == [quiet, quiet | 5, 256**size // 2 - 1]


@pytest.mark.parametrize("dtype", DTYPES)
def test_instructions_with_an_absolute_bound(dtype):
    values = np.random.default_rng(3).uniform(-1, 1, (8, 40)).astype(dtype)
    p, q = tuple(values[:4]), tuple(values[4:])
    epsilon = float(np.finfo(dtype).eps)
    cross, dot = STD["cross"].compute(p, q), geometric.dot(p, q)
    mix = STD["mix"].compute(p[0], p[1], abs(p[2]))
    smooth = STD["smoothstep"].compute(-abs(p[0]), abs(p[1]), p[2])
    assert spelled(cross[3]) == spelled([0] * 40)
    for lane, column in enumerate(values.T.tolist()):
        a, b = [Fraction(x) for x in column[:4]], [Fraction(x) for x in column[4:]]
        t = min(max((a[2] + abs(a[0])) / (abs(a[1]) + abs(a[0])), 0), 1)
        for got, expected, bound in [
            (cross[0], a[1] * b[2] - a[2] * b[1], 3),
            (cross[1], a[2] * b[0] - a[0] * b[2], 3),
            (cross[2], a[0] * b[1] - a[1] * b[0], 3),
            (dot, sum(x * y for x, y in zip(a, b, strict=True)), 7),
            (mix, a[0] + (a[1] - a[0]) * abs(a[2]), 2),
            (smooth, t * t * (3 - 2 * t), 4),
        ]:
            assert abs(Fraction(float(got[lane])) - expected) <= bound * epsilon


def test_relaxed_forms_mean_what_the_precise_ones_mean():
    x, y = np.array([[0.3, 7, 3], [1.5, 3, -2]], np.float32)
    for name, function in STD.items():
        prefix, _, precise = name.partition("_")
        if prefix in ("half", "native", "fast") and precise not in ("divide", "recip"):
            assert function.compute is STD[precise].compute
    for prefix in ("half_", "native_"):
        assert STD[prefix + "divide"].compute(x, y).tolist() == (x / y).tolist()
        assert STD[prefix + "recip"].compute(y).tolist() == (np.float32(1) / y).tolist()
    assert STD["fmax_common"].compute(x, y).tolist() == [1.5, 7, 3]
    assert STD["fmin_common"].compute(y, x).tolist() == [x[0], 3, -2]
