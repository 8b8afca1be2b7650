"""The integer instructions, on arrays and on ints, against unbounded arithmetic."""

import itertools
import random

import numpy as np
import pytest

from extinst import STD
from extinst.integer import multiply_wide
from extinst.scalar import INTEGER

# Each takes the width and the operands' values. Results of the _sat forms are then clamped.
EITHER_SIGN = {
    "abs": lambda _, x: abs(x),
    "abs_diff": lambda _, x, y: abs(x - y),
    "add_sat": lambda _, x, y: x + y,
    "sub_sat": lambda _, x, y: x - y,
    "mad_sat": lambda _, x, y, z: x * y + z,
    "hadd": lambda _, x, y: (x + y) // 2,
    "rhadd": lambda _, x, y: (x + y + 1) // 2,
    "max": lambda _, x, y: max(x, y),
    "min": lambda _, x, y: min(x, y),
    "clamp": lambda _, x, low, high: min(max(x, low), high),
    "mul_hi": lambda bits, x, y: x * y // 2**bits,
    "mad_hi": lambda bits, x, y, z: x * y // 2**bits + z,
    "mul24": lambda _, x, y: x * y,
    "mad24": lambda _, x, y, z: x * y + z,
}
MEANINGS = {f"{sign}_{name}": f for name, f in EITHER_SIGN.items() for sign in "su"} | {
    "clz": lambda bits, x: f"{x:0{bits}b}1".index("1"),
    "ctz": lambda bits, x: f"1{x:0{bits}b}"[::-1].index("1"),
    "popcount": lambda _, x: f"{x:b}".count("1"),
    "rotate": lambda bits, x, n: int((f"{x:0{bits}b}" * 2)[n % bits :][:bits], 2),
}


def rows(bits, arity):
    top, rng = 2 ** (bits - 1), random.Random(bits)
    edges = [0, 1, 2, bits, 2 ** (bits // 2), top - 1, top, top + 1, 2 * top - 2, 2 * top - 1]
    if arity == 1:
        edges += [2**k - less for k in range(bits) for less in (0, 1)]

    def draw():
        return (rng.getrandbits(bits) >> rng.randrange(bits)) * rng.choice([1, -1]) % 2**bits

    drawn = [tuple(draw() for _ in range(arity)) for _ in range(300)]
    return [*itertools.product(edges, repeat=arity), *drawn]


def columns(table, bits):
    return [np.array(column, f"u{bits // 8}") for column in zip(*table, strict=True)]


def signed(x, bits):
    return x - 2**bits if x >= 2 ** (bits - 1) else x


def expected(name, bits, row):
    is_signed = name.startswith("s_")
    value = MEANINGS[name](bits, *(signed(x, bits) if is_signed else x for x in row))
    if name.endswith("_sat"):
        low = -(2 ** (bits - 1)) if is_signed else 0
        value = min(max(value, low), low + 2**bits - 1)
    return value % 2**bits


@pytest.mark.parametrize("name", sorted(MEANINGS.keys() | INTEGER.keys()))
def test_integer_instruction(name):
    for bits in [32] if name.endswith("24") else [8, 16, 32, 64]:
        table = rows(bits, STD[name].signature.arity)
        wanted = [expected(name, bits, row) for row in table]
        assert STD[name].compute(*columns(table, bits)).tolist() == wanted, bits
        if name in INTEGER:
            assert list(itertools.starmap(INTEGER[name](bits), table)) == wanted, bits


@pytest.mark.parametrize("bits", [8, 16, 32])
@pytest.mark.parametrize("name", ["s_upsample", "u_upsample"])
def test_upsample(name, bits):
    table = rows(bits, 2)
    assert STD[name].compute(*columns(table, bits)).tolist() == [h * 2**bits + x for h, x in table]


@pytest.mark.parametrize("bits", [8, 16, 32, 64])
def test_multiply_wide(bits):
    table = rows(bits, 2)
    for is_signed, read in ((False, int), (True, lambda x: signed(x, bits))):
        low, high = multiply_wide(*columns(table, bits), is_signed)
        assert list(zip(high.tolist(), low.tolist(), strict=True)) == [
            divmod(read(x) * read(y) % 4**bits, 2**bits) for x, y in table
        ]
