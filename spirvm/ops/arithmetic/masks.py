"""Which bits of an integer result depend on the undefined bits of its operands.

Each function takes the operands' values and their masks. None calls a bit defined that is not.
They are exact, but for those that say "at most".
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from spirvm.ir.types import BOOL, Int
from spirvm.lanes.linear import Array

Masks = Callable[[list[Array], list[Array]], Array]


def _ends(value: Array, mask: Array) -> tuple[Array, Array]:
    """The least and the greatest that an unsigned value may be."""
    return value & ~mask, value | mask


def _smeared(bits: Array) -> Array:
    """Ones from the highest set bit down."""
    for step in range(bits.itemsize.bit_length() + 2):
        bits = bits | bits >> (1 << step)
    return bits


def _lowest(bits: Array) -> Array:
    lowest: Array = bits & np.negative(bits)
    return lowest


def _is_power_of_two(value: Array, mask: Array) -> Array:
    """Or zero, and defined."""
    single: Array = (mask == 0) & (_lowest(value) == value)
    return single


def of_and(values: list[Array], masks: list[Array]) -> Array:
    (a, b), (a_mask, b_mask) = values, masks
    return (a_mask & b_mask) | (a_mask & b) | (b_mask & a)


def of_or(values: list[Array], masks: list[Array]) -> Array:
    return of_and([~values[0], ~values[1]], masks)


def of_xor(_: list[Array], masks: list[Array]) -> Array:
    return masks[0] | masks[-1]


def of_bitselect(values: list[Array], masks: list[Array]) -> Array:
    a, b, picks = (value.view(masks[0].dtype) for value in values)
    either = masks[0] | masks[1] | (a ^ b)
    mask: Array = (masks[2] & either) | (masks[0] & ~picks) | (masks[1] & picks)
    return mask


def of_sum(of: Int) -> Masks:
    """A carry is in doubt where the least and the greatest sum differ in it."""

    def find(values: list[Array], masks: list[Array]) -> Array:
        (a_low, a_high), (b_low, b_high) = map(_ends, values, masks)
        return (masks[0] | masks[1] | (a_low + b_low) ^ (a_high + b_high)) & of.mask

    return find


def of_difference(of: Int) -> Masks:
    """Or of a negation."""

    def find(values: list[Array], masks: list[Array]) -> Array:
        zeros = [np.zeros(1, of.dtype)] * (2 - len(values))
        (a_low, a_high), (b_low, b_high) = map(_ends, zeros + values, zeros + masks)
        return (masks[0] | masks[-1] | (a_low - b_high) ^ (a_high - b_low)) & of.mask

    return find


def of_product(of: Int) -> Masks:
    """At most; exact for a factor that is zero or a power of two."""

    def find(values: list[Array], masks: list[Array]) -> Array:
        (a, b), (a_mask, b_mask) = values, masks
        (a_low, a_high), (b_low, b_high) = map(_ends, values, masks)
        first = _lowest(a_mask) * _lowest(b_high) | _lowest(b_mask) * _lowest(a_high)
        mask = first | np.negative(first)
        fits = a_high <= of.mask // np.maximum(b_high, 1)
        if fits.any():
            mask = np.where(fits, mask & _smeared(a_low * b_low ^ a_high * b_high), mask)
        mask = np.where(_is_power_of_two(b, b_mask), a_mask * b, mask)
        return np.where(_is_power_of_two(a, a_mask), b_mask * a, mask) & of.mask

    return find


def of_product_and_sum(of: Int) -> Masks:
    """At most."""

    def find(values: list[Array], masks: list[Array]) -> Array:
        product = of_product(of)(values[:2], masks[:2])
        return of_sum(of)([values[0] * values[1], values[2]], [product, masks[2]])

    return find


def of_division(of: Int, signed: bool, remainder: bool) -> Masks:
    """At most; exact for a power of two, and a dividend that cannot be negative."""

    def find(values: list[Array], masks: list[Array]) -> Array:
        (a, b), (a_mask, b_mask) = values, masks
        low, high = _ends(a, a_mask)
        by = np.maximum(b, 1)
        if remainder:
            loose = np.where(low // by == high // by, low % by ^ high % by, by - 1)
            mask = np.where(_lowest(by) == by, a_mask & by - 1, _smeared(loose))
        else:
            mask = np.where(_lowest(by) == by, a_mask // by, _smeared(low // by ^ high // by))
        known = (b_mask == 0) & (b != 0) & ((high | b < of.sign) if signed else True)
        return np.where(known | (a_mask | b_mask == 0), mask, of.mask)

    return find


def of_monotonic(compute: Callable[[Array, Array], Array], falls: bool = False) -> Masks:
    """At most, for what grows with both unsigned operands, or `falls` with the second."""

    def find(values: list[Array], masks: list[Array]) -> Array:
        a_ends, b_ends = map(_ends, values, masks)
        least, most = map(compute, a_ends, b_ends[::-1] if falls else b_ends)
        return _smeared(least ^ most)

    return find


def _biased(values: list[Array], of: Int, signed: bool) -> list[Array]:
    """Signed values in the order of unsigned ones."""
    return [value ^ of.sign for value in values] if signed else values


def of_ordering(compare: Callable[..., Array], of: Int, signed: bool) -> Masks:
    def find(values: list[Array], masks: list[Array]) -> Array:
        (a_low, a_high), (b_low, b_high) = map(_ends, _biased(values, of, signed), masks)
        unsettled: Array = compare(a_low, b_high) != compare(a_high, b_low)
        return unsettled.view(BOOL.raw)

    return find


def of_equality(values: list[Array], masks: list[Array]) -> Array:
    """One defined bit that differs settles it."""
    either = masks[0] | masks[1]
    unsettled: Array = (either != 0) & ((values[0] ^ values[1]) & ~either == 0)
    return unsettled.view(BOOL.raw)


def of_extreme(choose: np.ufunc, of: Int, signed: bool) -> Masks:
    """Of np.minimum or np.maximum. At most; exact where the operands' order is settled."""

    def find(values: list[Array], masks: list[Array]) -> Array:
        a, b = values = _biased(values, of, signed)
        (a_low, a_high), (b_low, b_high) = map(_ends, values, masks)
        mask = (masks[0] | masks[1] | a ^ b) & of_monotonic(choose)(values, masks)
        lesser, greater = masks if choose is np.minimum else masks[::-1]
        return np.where(a_high <= b_low, lesser, np.where(b_high <= a_low, greater, mask))

    return find


def of_clamp(of: Int, signed: bool) -> Masks:
    """At most."""

    def find(values: list[Array], masks: list[Array]) -> Array:
        x, low, high = _biased(values, of, signed)
        raised = of_extreme(np.maximum, of, False)([x, low], masks[:2])
        return of_extreme(np.minimum, of, False)([np.maximum(x, low), high], [raised, masks[2]])

    return find


def of_magnitude(of: Int) -> Masks:
    def find(values: list[Array], masks: list[Array]) -> Array:
        rest, negative = masks[0] & of.sign - 1, values[0] | of.sign
        negated = of_difference(of)([negative], [rest])
        either = rest | negated | (negative ^ of.sign ^ np.negative(negative)) & of.mask
        settled = np.where(values[0] >= of.sign, negated, rest)
        return np.where(masks[0] >= of.sign, either, settled)

    return find


def of_population(result: Int) -> Masks:
    def find(values: list[Array], masks: list[Array]) -> Array:
        least, most = map(np.bitwise_count, _ends(values[0], masks[0]))
        return _smeared(least ^ most).astype(result.dtype)

    return find


@cache
def _positions_by_count_bit(bits: int, leading: bool) -> list[int]:
    """For each bit of a count of zeros, the positions of the first one that set it."""
    counts = range(bits)[::-1] if leading else range(bits)
    return [
        sum(1 << position for position, count in enumerate(counts) if count >> bit & 1)
        for bit in range(bits.bit_length())
    ]


def of_zero_count(of: Int, leading: bool) -> Masks:
    """The first one is the first defined one, or any undefined bit before that."""

    def find(values: list[Array], masks: list[Array]) -> Array:
        low, high = _ends(values[0], masks[0])
        firsts = high & (~(_smeared(low) >> 1) if leading else low ^ low - 1)
        mask = np.zeros_like(firsts)
        for bit, positions in enumerate(_positions_by_count_bit(of.bits, leading)):
            may_be = [firsts & (of.mask ^ positions) != 0, firsts & positions != 0]
            may_be[of.bits >> bit & 1] |= low == 0  # with no one at all, the count is the width
            mask |= (may_be[0] & may_be[1]).astype(of.dtype) << bit
        return mask

    return find


def of_rotation(rotate: Callable[[Array, Array], Array], of: Int) -> Masks:
    """At most; exact where the bits of the count that matter are defined."""
    return lambda values, masks: np.where(
        masks[1] & of.bits - 1 != 0, of.mask, rotate(*np.broadcast_arrays(masks[0], values[1]))
    )
