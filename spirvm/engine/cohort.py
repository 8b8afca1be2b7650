"""A cohort is the lanes at one position, with their live values. Cohorts split and merge."""

from collections.abc import Iterable, Sequence

import numpy as np

from spirvm.engine.plan import Plan
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array
from spirvm.lanes.packing import merge
from spirvm.lanes.values import Value

# A value, and the lanes that it spans.
Source = tuple[Value, Lanes]
_ABSENT = object()


class Cohort:
    """A split copies nothing: it leaves values `parked` on the wider lanes that made them.

    One is narrowed into `slots` when a block first reads it. If it was only read, a merge finds
    the same source on every side and has nothing to copy either.
    """

    __slots__ = ("fetched", "lanes", "parked", "slots")

    def __init__(self, lanes: Lanes, slots: dict[int, Value], parked: dict[int, Source]) -> None:
        self.lanes, self.slots, self.parked = lanes, slots, parked
        self.fetched: dict[int, Value] = {}

    def fetch(self, wanted: Iterable[int]) -> bool:
        """Narrow the parked values among these slots. Says whether there was one."""
        missing = [slot for slot in wanted if slot not in self.slots]
        for slot in missing:
            self.slots[slot] = self.fetched[slot] = self.lanes.take(*self.parked[slot])
        return bool(missing)

    def source(self, slot: int) -> Source:
        value = self.slots.get(slot, _ABSENT)
        if value is _ABSENT or value is self.fetched.get(slot, _ABSENT):
            return self.parked[slot]
        return value, self.lanes

    def value(self, slot: int) -> Value:
        self.fetch((slot,))
        return self.slots[slot]

    def part(self, positions: Array, live: Iterable[int]) -> "Cohort":
        """Some of the lanes, with these slots parked."""
        source = self.source
        return Cohort(self.lanes.subset(positions), {}, {slot: source(slot) for slot in live})

    def follow(
        self, plan: Plan, origin: int, target: int, positions: Array, arguments: Sequence[Value]
    ) -> "Cohort":
        """The lanes that take one edge of a branch."""
        part = self.part(positions, plan.live(target))
        lanes, outer = part.lanes, self.lanes
        for slot, argument in zip(plan.phis(target), arguments, strict=True):
            part.slots[slot] = lanes.take(argument, outer)
        loop = plan.loop_of[origin]
        if loop and target not in loop:  # parking would keep every iteration's arrays alive
            for slot in [slot for slot in part.parked if plan.defined_at[slot] >= loop.start]:
                part.slots[slot] = lanes.take(*part.parked.pop(slot))
            lanes.bases.clear()
        return part


def _united(cohorts: Sequence[Cohort], shared: Iterable[Source]) -> Lanes:
    first = cohorts[0].lanes
    count = sum(cohort.lanes.count for cohort in cohorts)
    if first.everyone and count == first.everyone.count:
        return first.everyone
    for _, lanes in shared:  # lanes that parted and have all met again
        if lanes.count == count:
            return lanes
    index = np.concatenate([cohort.lanes.index for cohort in cohorts])
    index.sort(kind="stable")
    return first.at(index)


def unite(cohorts: Sequence[Cohort], plan: Plan, position: int) -> Cohort:
    first, *others = cohorts
    if not others:
        return first
    parked: dict[int, Source] = {}
    differing = plan.phis(position)
    for slot in plan.live(position):
        value, lanes = source = first.source(slot)
        for other in others:
            other_value, other_lanes = other.source(slot)
            if other_value is not value or other_lanes is not lanes:
                differing.append(slot)
                break
        else:
            parked[slot] = source
    lanes = _united(cohorts, parked.values())
    slots = {slot: value for slot, (value, spanned) in parked.items() if spanned is lanes}
    if differing:
        places = [cohort.lanes.within(lanes) for cohort in cohorts]
        for slot in differing:
            parts = [cohort.value(slot) for cohort in cohorts]
            slots[slot] = merge(parts, places, lanes.count, plan.nodes[slot].type)
    return Cohort(lanes, slots, parked)
