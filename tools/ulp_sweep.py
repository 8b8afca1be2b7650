"""Measure each floating-point instruction's worst error, and print it beside OpenCL's bound.

Usage: python -m tools.ulp_sweep [--seed N] [--floats N] [--doubles N] [NAME ...]
The exit status is 1 if a bound is exceeded or a special case is wrong.
"""

import argparse
import itertools
import math
import sys
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from extinst import STD, Form, signature
from extinst.arrays import FLOAT, UNSIGNED, Array
from tools.ulp_oracle import REFERENCES, mp

EVERY_HALF = 1 << 16
_FORMATS = {16: (11, -14, 16), 32: (24, -126, 128), 64: (53, -1022, 1024)}  # digits, exponents
_INT_EDGES = (0, 1, -1, 2, -2, 3, -3, 24, 127, -149, 1024, -1074, 2**24 + 1, 2**31 - 1, -(2**31))


class Worst(NamedTuple):
    ulps: float
    operands: tuple[Any, ...]


def rounded(value: Fraction, bits: int, mode: str = "RTE") -> float:
    """A rational number rounded once to a floating-point width."""
    digits, least, end = _FORMATS[bits]
    size, sign = abs(value), -1.0 if value < 0 else 1.0
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    last_place = max(exponent, least) - digits + 1
    units = size / Fraction(2) ** last_place
    outward = mode == ("RTN" if value < 0 else "RTP")
    count = round(units) if mode == "RTE" else math.ceil(units) if outward else math.floor(units)
    if count.bit_length() + last_place <= end:
        return sign * math.ldexp(count, last_place)
    return sign * (math.inf if outward or mode == "RTE" else float(np.finfo(FLOAT[bits // 8]).max))


def edges(bits: int, *, few: bool = False) -> Array:
    """Zeros, infinities, NaN, the ends of each range, and the numbers where functions turn."""
    dtype = FLOAT[bits // 8]
    info = np.finfo(dtype)
    sizes = np.array([0, np.inf, np.nan, 0.5, 1, 2, 3, info.smallest_subnormal, info.max], dtype)
    if not few:
        tiny, huge = float(info.smallest_subnormal), float(info.max)
        limits = [log(x) for log in (math.log, math.log2, math.log10) for x in (tiny, huge)]
        turns = [k * math.pi / 4 for k in range(1, 9)] + [k / 4 for k in range(1, 19)]
        others = [info.tiny, info.eps, 1 / info.eps, 2 / info.eps, 12, 28, 35.04, 171.62]
        sizes = np.concatenate([sizes, np.abs(np.array(limits + turns + others, dtype))])
        sizes = np.concatenate(
            [sizes, *(np.nextafter(sizes, dtype.type(to)) for to in (0, np.inf))]
        )
    return np.concatenate([sizes, -sizes])


def floats(bits: int, count: int, random: np.random.Generator) -> Array:
    """A shuffled mix of arbitrary bit patterns, everyday sizes, and neighbours of the edges."""
    dtype, unsigned = FLOAT[bits // 8], UNSIGNED[bits // 8]
    share = count // 5 + 1
    near = random.choice(edges(bits), share).view(unsigned)
    parts = [
        random.integers(0, 2**bits, share, unsigned).view(dtype),
        random.uniform(-1.1, 1.1, share),
        random.choice([-1, 1], share) * 2 ** random.uniform(-12, 10, share),
        random.uniform(-1, 1, share) * random.choice([6, 40, 190], share),
        (near + (random.normal(size=share) ** 5 * 9).astype(np.int64).astype(unsigned)).view(dtype),
    ]
    mixed = random.permutation(np.concatenate([part.astype(dtype) for part in parts]))[:count]
    return np.where(np.isnan(mixed), np.nan, mixed)  # C treats a signalling NaN differently


def operands_for(name: str, bits: int, count: int, seed: int, components: int) -> list[Array]:
    """One array for each operand, or for each of its components: the edges, then `count` more."""
    function, random = STD[name], np.random.default_rng([seed, bits, *name.encode()])
    arity = function.signature.arity - (function.form is Form.STORES)
    arity *= components if function.form is Form.VECTOR else 1
    if arity == 1 and bits == 16 and count >= EVERY_HALF:
        halves = np.arange(EVERY_HALF, dtype=np.uint16).view(np.float16)
        return [np.where(np.isnan(halves), np.nan, halves)]
    corners = [edges(bits, few=arity > 1)] * arity
    samples = [floats(bits, count, random) for _ in range(arity)]
    if function.signature is signature.FLOAT_AND_INT:
        corners[1] = np.array(_INT_EDGES, np.int32)
        samples[1] = (random.normal(size=count) ** 5 * 9).clip(-1e9, 1e9).astype(np.int32)
    elif name == "fma":  # cancel the product, so that its low half decides
        samples[2][::2] = -(samples[0] * samples[1])[::2]
    if function.form is Form.VECTOR:
        grid = [random.choice(corner, 300) for corner in corners]
    else:
        grid = [axis.ravel() for axis in np.meshgrid(*corners)]
    return [np.concatenate(pair) for pair in zip(grid, samples, strict=True)]


def error(got: float | int, expected: Any, bits: int, *, exact: bool) -> float:
    """The distance in ulps. It is infinite if a result that must be exact is not."""
    if isinstance(expected, int):
        return 0 if got == expected % 2**32 else math.inf
    if isinstance(expected, Fraction):
        expected = rounded(expected, bits)
    if exact or isinstance(expected, float):
        wanted = float(FLOAT[bits // 8].type(float(expected)))
        return 0 if float(got).hex() == wanted.hex() else math.inf
    digits, least, end = _FORMATS[bits]
    if math.isnan(got) or (math.copysign(1, got) < 0) != (expected < 0):
        return math.inf
    size = abs(expected)
    fraction, exponent = mp.frexp(size)
    if math.isinf(got) and exponent > end:
        return 0
    exponent -= 2 if fraction == 0.5 else 1  # at a power of two, an ulp is the smaller gap
    found = mp.ldexp(1, end) if math.isinf(got) else abs(got)
    return float(mp.ldexp(abs(size - found), digits - 1 - max(exponent, least)))


def _results(name: str, operands: Sequence[Array], components: int) -> Sequence[Array]:
    function = STD[name]
    operands = [x.view(np.uint32) if x.dtype == np.int32 else x for x in operands]
    if function.form is Form.VECTOR:
        starts = range(0, len(operands), components)
        results = function.compute(*(tuple(operands[at : at + components]) for at in starts))
    else:
        results = function.compute(*operands)
    return results if isinstance(results, tuple) else (results,)


@np.errstate(all="ignore")
def measure(name: str, bits: int, count: int, seed: int = 0, components: int = 4) -> Worst:
    """The worst error of an instruction over its edges and `count` further operands."""
    operands = operands_for(name, bits, count, seed, components)
    results = _results(name, operands, components)
    exact = STD[name].ulp.of(bits, components) == 0
    worst = Worst(0, ())
    for lane in zip(*(x.tolist() for x in itertools.chain(operands, results)), strict=True):
        given = lane[: len(operands)]
        expected = REFERENCES[name](*given)
        expected = expected if isinstance(expected, tuple) else (expected,)
        for got, value in zip(lane[len(operands) :], expected, strict=True):
            if (ulps := error(got, value, bits, exact=exact)) > worst.ulps:
                worst = Worst(ulps, given)
    return worst


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--floats", type=int, default=100_000)
    parser.add_argument("--doubles", type=int, default=10_000)
    options = parser.parse_args()
    if unknown := sorted(set(options.names) - set(REFERENCES)):
        parser.error(f"no reference for {', '.join(unknown)}")
    print("| Instruction | half | bound | float | bound | double | bound |\n|---|" + "--:|" * 6)
    failed = False
    for name in options.names or sorted(REFERENCES):
        cells: list[str] = []
        for bits, count in ((16, EVERY_HALF), (32, options.floats), (64, options.doubles)):
            worst, bound = measure(name, bits, count, options.seed), STD[name].ulp.of(bits)
            cells += f"{worst.ulps:.3g}", "none" if math.isinf(bound) else f"{bound:g}"
            if worst.ulps > bound or math.isinf(worst.ulps):
                failed = True
                print(f"{name}{worst.operands} in {bits} bits: {worst.ulps} ulps", file=sys.stderr)
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
