"""What lanes see when they update memory one after another, worked out for all of them at once.

Everything here is on unsigned bits, and takes the lanes in the order of their turns.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from spirvm.lanes.linear import Array


def _stable_order(keys: Array) -> Array:
    """NumPy's stable sort is quick only on 16 bits, where it sorts by radix."""
    if keys.max() < 1 << 16:
        return keys.astype(np.uint16).argsort(kind="stable")
    bits = len(keys).bit_length()
    tagged = keys << bits | np.arange(len(keys))
    tagged.sort()
    order: Array = tagged & (1 << bits) - 1
    return order


class Queues:
    """Lanes sorted by the cell that they wait at. Within a queue they keep their turns.

    `index` is each lane's cell, or the one cell of them all. `turns` is as `Lanes.order`.
    """

    def __init__(self, index: Array | int, count: int, turns: Array | None, distinct: bool = False):
        self.count, self.order = count, turns
        self.starts: Array
        self.cells: Array
        if isinstance(index, int):
            self.starts, self.cells = np.zeros(1, np.intp), np.array([index])
        elif distinct:
            self.order, self.starts, self.cells = None, np.arange(count), index
        else:
            keys = index if turns is None else index.take(turns)
            order = _stable_order(keys - keys.min())
            self.order = order if turns is None else turns.take(order)
            keys = keys.take(order)
            self.starts = np.append(0, (keys[1:] != keys[:-1]).nonzero()[0] + 1)
            self.cells = keys.take(self.starts)

    @cached_property
    def ends(self) -> Array:
        return np.append(self.starts[1:], self.count)

    @cached_property
    def lengths(self) -> Array:
        return self.ends - self.starts

    def each(self, of_queues: Array) -> Array:
        """A queue's value for each of its lanes. A lone queue's is left to broadcasting."""
        return of_queues if len(of_queues) == 1 else of_queues.repeat(self.lengths)

    def sort(self, values: Array) -> Array:
        if len(values) != self.count:
            return values.repeat(self.count)
        return values if self.order is None else values.take(self.order)

    def unsort(self, values: Array) -> Array:
        if self.order is None:
            return values
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored

    def shift(self, initial: Array, after: Array) -> tuple[Array, Array]:
        """From what each lane leaves: what each lane finds, and what each cell ends as."""
        before = np.empty_like(after)
        before[1:] = after[:-1]
        before[self.starts] = initial
        return before, after.take(self.ends - 1)


# From each cell's value and the sorted operands, what each lane leaves in its cell.
Scan = Callable[..., Array]


def exchange(queues: Queues, initial: Array, operands: Array) -> Array:
    return operands


def invertible(combine: np.ufunc, undo: np.ufunc) -> Scan:
    """One scan runs over all the queues, and each then undoes those before it."""

    def scan(queues: Queues, initial: Array, operands: Array) -> Array:
        totals = combine.accumulate(operands, dtype=operands.dtype)
        earlier = undo(totals.take(queues.starts), operands.take(queues.starts))
        after: Array = combine(totals, queues.each(undo(initial, earlier)))
        return after

    return scan


def stepwise(combine: np.ufunc) -> Scan:
    """Strictly left to right, as float addition needs. Queues of like length share a matrix."""

    def scan(queues: Queues, initial: Array, operands: Array) -> Array:
        starts = queues.starts
        after = operands.copy()
        after[starts] = combine(initial, operands.take(starts))
        if len(starts) == 1:
            return combine.accumulate(after, dtype=after.dtype)
        lengths = queues.lengths
        classes = np.frexp(lengths - 1)[1]
        for size in np.bincount(classes)[1:].nonzero()[0].tolist():
            rows = (classes == size + 1).nonzero()[0]
            steps = np.arange(lengths.take(rows).max())
            places, inside = starts.take(rows)[:, None] + steps, steps < lengths.take(rows)[:, None]
            matrix = combine.accumulate(after.take(places, mode="clip"), 1, after.dtype)
            after[places[inside]] = matrix[inside]
        return after

    return scan


def viewed(scan: Scan, kind: str) -> Scan:
    """A scan of the bits as signed integers ("i") or as floats ("f")."""

    def run(queues: Queues, initial: Array, operands: Array) -> Array:
        dtype = f"{kind}{initial.itemsize}"
        return scan(queues, initial.view(dtype), operands.view(dtype)).view(initial.dtype)

    return run


def float_extreme(greatest: bool) -> Scan:
    """Ranks the bits so that -0 is below +0, and every number beats a NaN."""
    least = stepwise(np.minimum)

    def scan(queues: Queues, initial: Array, operands: Array) -> Array:
        raw, top = initial.dtype, 8 * initial.itemsize - 1
        sign = raw.type(1 << top)
        flip = sign if greatest else raw.type(0)
        origin = ~np.array(-np.inf, f"f{raw.itemsize}").view(raw)

        def rank(bits: Array) -> Array:
            bits = bits ^ flip
            ranks: Array = (bits ^ (-(bits >> top) | sign)) - origin
            return ranks

        ordered = least(queues, rank(initial), rank(operands)) + origin
        after: Array = ordered ^ (-(~ordered >> top) | sign) ^ flip
        return after

    return scan


def compare_exchange(queues: Queues, initial: Array, desired: Array, expected: Array) -> Array:
    """Mostly at most one lane of a queue changes its cell, and then nothing needs to be chased."""
    count, starts = queues.count, queues.starts
    places = np.arange(count)
    effective = desired != expected
    matching = np.append(((expected == queues.each(initial)) & effective).nonzero()[0], count)
    first = matching.take(matching.searchsorted(starts))
    first = np.where(first < queues.ends, first, count)
    changed = places >= queues.each(first)
    after = np.where(changed, queues.each(desired.take(first, mode="clip")), queues.each(initial))
    if not (changed & effective & (after == expected)).any():
        return after
    winners = _chains(queues, first, desired, expected)
    latest = np.maximum.accumulate(np.where(winners, places, 0))
    return np.where(changed, desired.take(latest), after)


def _chains(queues: Queues, first: Array, desired: Array, expected: Array) -> Array:
    """The lanes that succeed: after each, the next of its queue that expects what it wrote."""
    count = queues.count
    values, names = np.unique(np.append(expected, desired), return_inverse=True)
    queue = queues.each(np.arange(len(queues.starts))) * len(values)
    wants, leaves = queue + names[:count], queue + names[count:]
    order = wants.argsort(kind="stable")
    keys = wants.take(order) * count + order
    found = keys.searchsorted(leaves * count + np.arange(count), "right")
    heir = order.take(found, mode="clip")
    jump = np.append(np.where((found < count) & (wants.take(heir) == leaves), heir, count), count)
    winners = np.zeros(count + 1, bool)
    winners[first] = True
    for _ in range(count.bit_length()):
        winners[jump[winners]] = True
        jump = jump.take(jump)
    return winners[:count]
