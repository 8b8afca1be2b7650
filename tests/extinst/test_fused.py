"""fma by the processor and by emulation, against exact fractions."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from extinst import STD
from extinst.fused import emulated_fma
from tools import ulp_sweep
from tools.ulp_oracle import REFERENCES

fma = STD["fma"].compute


def hard_operands(bits, count, seed=0):
    """Sums a hair's breadth from a tie, at every scale down to the subnormal."""
    dtype, random = np.dtype(f"f{bits // 8}"), np.random.default_rng(seed)
    info = np.finfo(dtype)
    step = random.integers(0, 8, count) * float(info.eps)
    scale = random.integers(info.minexp - 2, info.maxexp, count)
    scale[::3] = info.minexp
    c = np.ldexp(random.uniform(-2, 2, count), scale)
    half_ulp = scale - info.nmant - 1
    a = np.ldexp((1 + step) * random.choice([-3, -1, 1, 3], count), half_ulp // 2)
    b = np.ldexp(1 - step, half_ulp - half_ulp // 2)
    return [x.astype(dtype) for x in (a, b, c)]


@pytest.mark.parametrize("bits", [16, 32, 64])
@pytest.mark.parametrize("compute", [fma, emulated_fma], ids=["fma", "emulated"])
def test_fma_rounds_once(compute, bits):
    both = zip(
        hard_operands(bits, 800), ulp_sweep.operands_for("fma", bits, 400, 2, 1), strict=True
    )
    a, b, c = map(np.concatenate, both)
    for *operands, got in zip(*(x.tolist() for x in (a, b, c, compute(a, b, c))), strict=True):
        assert ulp_sweep.error(got, REFERENCES["fma"](*operands), bits, exact=True) == 0, operands


@pytest.mark.parametrize("bits", [32, 64])
def test_both_ways_agree_at_every_length_from_several_threads(bits):
    def agree(count):
        with np.errstate(all="ignore"):
            a, b, c = hard_operands(bits, count, seed=count)
            return all(
                fma(*operands).tobytes() == emulated_fma(*operands).tobytes()
                for operands in ((a, b, c), (a[:1], b, c), (a[:1], b[:1], c))
            )

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(agree, [*range(1, 70), 8191, 8192, 8193, 16385, 20000]))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_mad_rounds_the_product_and_fma_does_not(dtype):
    epsilon = float(np.finfo(dtype).eps)
    operands = [np.array([x], dtype) for x in (1 + epsilon, 1 - epsilon, -1)]
    assert STD["mad"].compute(*operands).tolist() == [0]
    assert fma(*operands).tolist() == [-epsilon * epsilon]
