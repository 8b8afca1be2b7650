"""Whether numbers that differ between two modules are within what their reruns moved them by.

Every rule here reads the same with the two modules exchanged.
"""

from collections.abc import Callable, Sequence

import numpy as np

from spirvm.host.signatures import Array, Dtype

# Reruns only sample what several tolerances can add up to, so their reach is multiplied.
_FLOAT_SLACK, _INTEGER_SLACK, _UNSTABLE_SLACK = 2, 4, 32
_UNSTABLE = 0.01  # of its own size: a number that moves further has no digit to trust
_GROSS = 1000


class Suspects:
    """Numbers of one type. `bases` gives each module's bits, which are not kept, to save memory."""

    def __init__(self, dtype: Dtype, bases: Callable[[], Sequence[Array]]) -> None:
        self.dtype, self.bases = dtype, bases
        a, b = bases()
        self.reach: Array = np.zeros(len(a), np.float64 if dtype.itemsize == 8 else np.float32)
        self.met = self._same(a, b)  # one module gave just what the other did
        self.unexplained = ~self.met
        # Moved by more than one amount; by much of itself; to or from an infinity or a NaN.
        self._several, self._unstable, self._escaped = np.zeros((3, len(a)), bool)

    def _sizes(self, bits: Array) -> Array:
        sizes: Array = np.abs(bits.view(self.dtype).astype(float))
        return sizes

    def _same(self, a: Array, b: Array) -> Array:
        same: Array = (a == b) | (np.isnan(a.view(self.dtype)) & np.isnan(b.view(self.dtype)))
        return same

    def _distance(self, a: Array, b: Array) -> Array:
        """NaN unless both are finite."""
        if self.dtype.kind != "f":
            return np.minimum(a - b, b - a).astype(self.reach.dtype)
        x, y = (each.view(self.dtype).astype(float) for each in (a, b))
        apart = np.minimum(np.abs(x - y), np.finfo(self.reach.dtype).max)
        return np.where(np.isfinite(x) & np.isfinite(y), apart, np.nan).astype(self.reach.dtype)

    def add(self, side: int, rerun: Array) -> None:
        bases = self.bases()
        own, other = bases[side], bases[1 - side]
        moved = self._distance(rerun, own)
        self.met |= self._same(rerun, other)
        self._several |= (moved > 0) & (self.reach > 0) & (moved != self.reach)
        self.reach = np.fmax(self.reach, moved)
        slack: Array | int = _INTEGER_SLACK
        if self.dtype.kind == "f":
            self._unstable |= moved > _UNSTABLE * self._sizes(own)
            slack = np.where(self._unstable, _UNSTABLE_SLACK, _FLOAT_SLACK)
            # No distance leads to or from what is not finite: the rerun must be like the other.
            new, theirs = self._sizes(rerun), self._sizes(other)
            near = self._distance(rerun, other) <= _UNSTABLE_SLACK * new
            alike = np.where(np.isfinite(new), near, ~np.isfinite(theirs))
            self._escaped |= np.isnan(moved) & ~self._same(rerun, own) & alike
            # A huge unstable number is a quotient whose divisor may as well cancel to zero.
            huge = self._sizes(own) ** 2 * np.finfo(self.dtype).eps > 1
            self._escaped |= self._unstable & huge & np.isinf(theirs)
        allowed = self.reach * np.where(self._several, slack, 1)
        within = (self._distance(own, other) <= allowed) & (self.reach > 0)
        self.unexplained = ~(self.met | within | self._escaped)

    def moved_apart(self) -> Array:
        """Those that differ and that a rerun moved."""
        moved: Array = (self.reach > 0) & ~self._same(*self.bases())
        return moved

    def loose(self) -> Array:
        """Those that are excused only because they may be nearly anything."""
        size = np.fmax(*map(self._sizes, self.bases()))
        wide = self.reach > np.fmax(_UNSTABLE * size, self.dtype.kind != "f")
        loose: Array = (wide | self._escaped) & ~self.met & ~self.unexplained
        return loose

    def is_gross(self) -> bool:
        """Whether some float is off by far more than rounding and reruns account for."""
        if self.dtype.kind != "f":
            return False
        a, b = self.bases()
        rounding = np.fmin(self._sizes(a), self._sizes(b)) * np.finfo(self.dtype).eps
        near = self._distance(a, b) <= _GROSS * np.fmax(self.reach, rounding)
        return bool((self.unexplained & ~near).any())
