"""Integers kept as `base * scale + constant`, so that index arithmetic costs no pass over lanes.

Bounds travel with them, which settles most range checks, overflow checks and comparisons.
"""

from itertools import count
from math import gcd
from typing import Any, TypeAlias, TypeVar, final  # noqa: TID251

import numpy as np

from spirvm.ir.types import Int

_T = TypeVar("_T")
Array: TypeAlias = np.ndarray
Ints = int | Array  # one for all lanes, or one a lane
Memo = dict[object, Any]  # a cache, in which each key implies the type of its entry
INT64_MIN, INT64_MAX = -(1 << 63), (1 << 63) - 1
_MEMO_SIZE = 12
_MEMO_DEPTH = 4  # sums of sums are remembered only so deep, or a loop would keep them all
_serials = count()


def wrap64(value: int) -> int:
    return (value - INT64_MIN) % (1 << 64) + INT64_MIN


def pick(values: Array, positions: Array) -> Array:
    """For positions that are known to be inside, where "wrap" is NumPy's quickest mode."""
    return values.take(positions, mode="wrap")


def highest(values: Array) -> int:
    """Quicker than `max`, which has a microsecond of overhead."""
    found: int = values.item(values.argmax())
    return found


def lowest(values: Array) -> int:
    found: int = values.item(values.argmin())
    return found


@final
class Base:
    """An int64 a lane, all within `low` and `high`, which may be loose.

    `counts` says that the values are exactly low, low + 1, ... high.
    """

    __slots__ = ("counts", "depth", "high", "looseness", "low", "memo", "serial", "values")

    def __init__(
        self, values: Array, low: int = INT64_MIN, high: int = INT64_MAX, counts: bool = False
    ) -> None:
        self.values, self.low, self.high, self.counts = values, low, high, counts
        self.looseness = 0 if counts else 2
        self.memo: Memo = {}
        self.serial, self.depth = next(_serials), 0

    def remember(self, key: object, value: _T) -> _T:
        if len(self.memo) >= _MEMO_SIZE:
            self.memo.clear()
        self.memo[key] = value
        return value

    def tighten(self) -> bool:
        """Improve the bounds by a pass over the lanes, or say that they are exact."""
        if self.looseness == 0:
            return False
        if self.looseness == 2:  # read as unsigned, one maximum also shows that none is negative
            high = highest(self.values.view(np.uint64))
            if high <= INT64_MAX:
                self.low, self.high, self.looseness = max(self.low, 0), high, 1
                return True
            self.high = highest(self.values)
        self.low, self.looseness = lowest(self.values), 0
        return True

    def subset(self, selection: Array | slice) -> "Base":
        if not isinstance(selection, slice):
            return Base(pick(self.values, selection), self.low, self.high)
        if self.counts:
            low = self.low + selection.start
            return Base(self.values[selection], low, self.low + selection.stop - 1, True)
        return Base(self.values[selection], self.low, self.high)

    def narrowed(self, dtype: np.dtype) -> Array:
        if dtype.itemsize == 8:
            return self.values.view(dtype)
        narrow: Array | None = self.memo.get(dtype)
        return self.remember(dtype, self.values.astype(dtype)) if narrow is None else narrow

    def factored(self) -> tuple["Base", int]:
        """The values over the greatest power of two that divides them all, and that power."""
        found: tuple[Base, int] | None = self.memo.get("factored")
        if found is None:
            bits = int(np.bitwise_or.reduce(self.values)) | 128
            shift = (bits & -bits).bit_length() - 1
            if shift == 0:
                return self, 1
            smaller = Base(self.values >> shift, self.low >> shift, self.high >> shift)
            found = self.remember("factored", (smaller, 1 << shift))
        return found

    def times(self, factor: int) -> Array:
        return self.values if factor == 1 else self.values * wrap64(factor)


def combine(a: Base, a_scale: int, b: Base, b_scale: int) -> tuple[Base, int]:
    """A base and a scale whose product is the sum of two such, modulo 2**64."""
    if a is b:
        return a, a_scale + b_scale
    if a.serial < b.serial:  # the younger keeps the memo, so it dies soonest
        a, a_scale, b, b_scale = b, b_scale, a, a_scale
    scale = gcd(a_scale, b_scale) or 1
    a_scale, b_scale = a_scale // scale, b_scale // scale
    key = (a_scale, b.serial, b_scale)
    total = a.memo.get(key)
    if total is None:
        a_ends, b_ends = (a.low * a_scale, a.high * a_scale), (b.low * b_scale, b.high * b_scale)
        low, high = min(a_ends) + min(b_ends), max(a_ends) + max(b_ends)
        if low < INT64_MIN or high > INT64_MAX:
            low, high = INT64_MIN, INT64_MAX
        total = Base(a.times(a_scale) + b.times(b_scale), low, high)
        total.depth = max(a.depth, b.depth) + 1
        if total.depth <= _MEMO_DEPTH:
            a.remember(key, total)
    return total, scale


@final
class Linear:
    """Exact in every lane, and from `low` to `high`, inside the signed range of its type."""

    __slots__ = ("_array", "base", "constant", "high", "low", "of", "scale")

    def __init__(self, base: Base, scale: int, constant: int, low: int, high: int, of: Int):
        self.base, self.scale, self.constant = base, scale, constant
        self.low, self.high, self.of = low, high, of
        self._array: Array | None = None

    def array(self) -> Array:
        if self._array is None:
            of = self.of
            array = self.base.narrowed(of.dtype)
            if self.scale != 1:
                array = array * (self.scale & of.mask)
            if self.constant:
                array = array + (self.constant & of.mask)
            self._array = array & of.mask if of.odd else array
        return self._array


Integer = Ints | Linear


def linear(base: Base, scale: int, constant: int, of: Int) -> Linear | int | None:
    """The value, or None if the bounds cannot show that it stays in the signed range."""
    low, high = base.low * scale + constant, base.high * scale + constant
    if scale < 0:
        low, high = high, low
    if low < -of.sign or high >= of.sign:
        return None
    return low & of.mask if low == high else Linear(base, scale, constant, low, high, of)


def add(a: Integer, b: Integer, of: Int, sign: int = 1) -> Linear | int | None:
    """a + sign * b, where at least one is Linear. Never wraps as a signed number."""
    if type(b) is int and type(a) is Linear:
        return linear(a.base, a.scale, a.constant + sign * ((b ^ of.sign) - of.sign), of)
    if type(a) is int and type(b) is Linear:
        return linear(b.base, sign * b.scale, sign * b.constant + (a ^ of.sign) - of.sign, of)
    if type(a) is not Linear or type(b) is not Linear:
        return None
    if max(-a.low, a.high) + max(-b.low, b.high) >= of.sign:
        return None
    base, scale = combine(a.base, a.scale, b.base, sign * b.scale)
    return linear(base, scale, a.constant + sign * b.constant, of)


def multiply(a: Integer, b: Integer, of: Int) -> Linear | int | None:
    if type(a) is int:
        a, b = b, a
    if type(b) is not int or type(a) is not Linear:
        return None
    factor = (b ^ of.sign) - of.sign
    return linear(a.base, a.scale * factor, a.constant * factor, of)
