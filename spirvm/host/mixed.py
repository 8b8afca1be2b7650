"""The `mixed:` form of buffer: seeded values with edge cases among them.

An element depends on the seed and its own index alone, so a longer buffer starts like a shorter.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from spirvm.diagnostics.text import quoted
from spirvm.host.errors import BadInput
from spirvm.host.numbers import Number, parse_numbers
from spirvm.host.signatures import Array, Dtype

Bounds = tuple[Number, Number]
_CHUNK = 1 << 16  # elements at a time, since each takes 70 bytes of temporaries
_TIES = (0.5, 1.5, 2.5, 127.5, 255.5, 2049.0, 65520.0, 2.0**24 + 2, 2.0**31, 2.0**32, 2.0**63)


def _pick(choices: Array, bits: Array) -> Array:
    picked: Array = choices[bits % np.uint64(len(choices))]
    return picked


def _integers(dtype: Dtype, bits: Array, bounds: Bounds | None, extra: Sequence[Number]) -> Array:
    kinds, draws = bits
    limits = np.iinfo(dtype)
    low, high = (
        (math.ceil(bounds[0]), math.floor(bounds[1])) if bounds else (limits.min, limits.max)
    )
    low, high = (min(max(end, limits.min), limits.max) for end in (low, high))
    if low > high:
        raise BadInput("the range holds no integer")

    def within(numbers: Iterable[int]) -> Array:
        return np.array([n % (1 << 64) for n in (low, *numbers) if low <= n <= high], np.uint64)

    powers = [1 << n for n in (7, 8, 15, 16, 24, 31, 32, 53, 63)]
    edges = [0, 1, -1, high, high - 1, low + 1] * 3
    edges += [sign * power + step for power in powers for sign in (1, -1) for step in (-1, 0, 1)]
    values = draws if high - low + 1 == 1 << 64 else draws % np.uint64(high - low + 1)
    values = values + np.uint64(low % (1 << 64))
    kind = kinds % np.uint64(16)
    if high - low > 64:
        values = np.where(kind < 4, _pick(within(range(-16, 17)), draws), values)
        values = np.where(kind > 11, _pick(within(edges), draws), values)
    if not bounds:  # every magnitude is as likely as every other
        shifts = (kinds >> np.uint64(8)) % np.uint64(limits.bits)
        shorter = (draws.astype(dtype) >> shifts.astype(dtype)).astype(np.uint64)
        values = np.where((kind > 3) & (kind < 8), shorter, values)
    if wanted := [int(n) + step for n in extra if math.isfinite(n) for step in (0, 0, -1, 1)]:
        values = np.where(kind // 2 == 4, _pick(within(wanted), draws), values)
    return values.astype(dtype)


def _floats(dtype: Dtype, bits: Array, bounds: Bounds | None, extra: Sequence[Number]) -> Array:
    kinds, draws = bits
    limits = np.finfo(dtype)
    low, high = bounds or (-4, 4)
    unit = np.ldexp((draws >> np.uint64(11)).astype(float), -53)
    values = low * (1 - unit) + high * unit
    kind = kinds % np.uint64(16)
    values = np.where(kind == 0, np.clip(np.round(values), low, high), values)
    if not bounds:
        reach = min(limits.maxexp - 4, 40)
        exponents = ((kinds >> np.uint64(8)) % np.uint64(2 * reach)).astype(int) - reach
        values = np.where((kind > 0) & (kind < 5), np.ldexp(values, exponents), values)
        tiny = limits.smallest_normal
        edges = [0, tiny * 0.75, 1, 1 + limits.eps, 1 - limits.epsneg, limits.max, tiny]
        edges = [*map(float, edges), float(limits.smallest_subnormal), math.inf, *_TIES]
        signed = np.array([*edges, *(-edge for edge in edges), math.nan, math.nan])
        values = np.where(kind > 12, _pick(signed, draws), values)
    if wanted := [float(n) for n in extra if not bounds or low <= n <= high]:
        values = np.where(kind == 8, _pick(np.array(wanted), draws), values)
    return values.astype(dtype)


def mixed(
    dtypes: Sequence[Dtype],
    count: int,
    seed: int,
    bounds: Bounds | None = None,
    extra: Sequence[Number] = (),
) -> Array:
    """Several `dtypes` make packed records. `extra` values are mixed in if within `bounds`."""
    generator = np.random.PCG64(seed)
    records = np.empty(count, [(f"f{at}", dtype) for at, dtype in enumerate(dtypes)])
    for start in range(0, count or 1, _CHUNK):
        part = records[start : start + _CHUNK]
        bits = generator.random_raw((len(part), len(dtypes), 2))
        for at, dtype in enumerate(dtypes):
            make = _floats if dtype.kind == "f" else _integers
            with np.errstate(all="ignore"):
                part[f"f{at}"] = make(dtype, bits[:, at].T, bounds, extra)
    return records if len(dtypes) > 1 else records.view(dtypes[0])


def parse_bounds(text: str) -> Bounds:
    ends = parse_numbers(text.replace("..", ",", 1))
    if len(ends) != 2 or not -1e300 < ends[0] <= ends[1] < 1e300:
        raise BadInput(f"{quoted(text)} is not a finite range, such as 0..63")
    return ends[0], ends[1]
