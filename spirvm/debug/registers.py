"""The last value that each lane of a batch was given."""

from collections.abc import Iterator
from typing import Generic, TypeVar, cast

import numpy as np

from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import Value
from spirvm.memory.source_values import one_lane
from spirvm.verify.inspect.lane_values import position_in

T = TypeVar("T")
_ENTRY_COST = 64  # in lanes


def _narrowed(value: T, lanes: Lanes, outer: Lanes) -> T:
    """What is not a form of value passes through, as a uniform one does."""
    return cast("T", lanes.take(cast("Value", value), outer))


class Register(Generic[T]):
    """It keeps the engine's own values, which never change, and copies nothing as a rule."""

    __slots__ = ("_entries", "_room")

    def __init__(self) -> None:
        self._entries: list[tuple[Lanes, T]] = []  # a later one hides an earlier one
        self._room = 0

    def set(self, lanes: Lanes, value: T) -> None:
        entries = self._entries
        if entries and entries[-1][0] is lanes:
            entries[-1] = lanes, value
        elif lanes.everyone is None:
            self._entries, self._room = [(lanes, value)], 2 * lanes.count + 8 * _ENTRY_COST
        else:
            entries.append((lanes, value))
            self._room -= lanes.count + _ENTRY_COST
            if self._room < 0:
                self._entries = [*self.parts(lanes.everyone)]
                self._room = 2 * lanes.batch.count + (8 + len(self._entries)) * _ENTRY_COST

    def parts(self, lanes: Lanes) -> Iterator[tuple[Lanes, T]]:
        """The values of some lanes, in parts that share none."""
        if not self._entries:
            return
        last, value = self._entries[-1]
        if last is lanes or lanes.known_within(last):
            yield lanes, _narrowed(value, lanes, last)
            return
        wanted, left = np.zeros(lanes.batch.count, bool), lanes.count
        wanted[lanes.index] = True
        for outer, value in reversed(self._entries):
            if len(positions := wanted[outer.index].nonzero()[0]):
                part = lanes if len(positions) == lanes.count else outer.subset(positions)
                yield part, _narrowed(value, part, outer)
                wanted[part.index] = False
                if not (left := left - part.count):
                    return

    def get(self, lane: int) -> T | None:
        for lanes, value in reversed(self._entries):
            if (position := position_in(lanes.index, lane)) is not None:
                return cast("T", one_lane(cast("Value", value), position))
        return None

    def is_same_for(self, lanes: Lanes) -> bool:
        """Whether it is plain that some lanes all have one value."""
        if not self._entries:
            return True
        last, value = self._entries[-1]
        covers = last is lanes or lanes.known_within(last)
        return covers and one_lane(cast("Value", value), 0) is value
