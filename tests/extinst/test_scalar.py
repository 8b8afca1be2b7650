import itertools

import numpy as np
import pytest

from extinst import STD
from extinst.scalar import FLOAT


def samples(dtype, arity):
    info, rng = np.finfo(dtype), np.random.default_rng(5)
    edges = [0, 1, 1 + info.eps, info.eps / 2, info.smallest_subnormal, info.max, np.inf, np.nan]
    edges = np.array(edges, dtype)
    yield from itertools.product([*edges, *-edges], repeat=arity)
    yield from rng.normal(size=(500, arity)).astype(dtype)
    # Products that lie halfway between two floats, and addends too small for a double to see.
    odd = (2 * rng.integers(2**11, 2**12, (500, 2)) + 1).astype(dtype)
    for a, b in odd:
        yield (a, b, dtype(rng.choice([-1, 1]) * 2.0**-60))[:arity]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("name", FLOAT)
def test_a_short_cut_declines_or_gives_the_bits_of_the_full_function(name, dtype):
    rows = np.array([*samples(dtype, STD[name].signature.arity)], dtype)
    with np.errstate(all="ignore"):
        wanted = STD[name].compute(*np.ascontiguousarray(rows.T))
        got = [FLOAT[name](*row) for row in rows]
    answered = [at for at, value in enumerate(got) if value is not None]
    assert [got[at].tobytes() for at in answered] == [wanted[at].tobytes() for at in answered]
    assert len(answered) > 200 or (name == "fma" and dtype is not np.float32)
