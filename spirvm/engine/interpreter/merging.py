"""How cohorts that meet at a position become one."""

from collections.abc import Iterable, Sequence

import numpy as np

from spirvm.engine.interpreter.cohort import Cohort, Source
from spirvm.engine.interpreter.plan import Plan
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.packing import merge, select


def _compare(
    cohorts: Sequence[Cohort], plan: Plan, position: int
) -> tuple[dict[int, Source], list[int]]:
    """The sources that all share, and the slots that differ."""
    first, *others = cohorts
    shared, differing = {}, [*plan.phis[position]]
    for slot in plan.live[position]:
        value, lanes = source = first.source(slot)
        for other in others:
            other_value, other_lanes = other.source(slot)
            if other_value is not value or other_lanes is not lanes:
                differing.append(slot)
                break
        else:
            shared[slot] = source
    return shared, differing


def gather(waiting: list[Cohort], cohort: Cohort, plan: Plan, position: int) -> None:
    """Add a cohort to those that wait at a position, of which only the last may be masked."""
    last = waiting[-1] if waiting else None
    if last is None or last.active is None:
        waiting.append(cohort)
    elif cohort.active is None:
        waiting.insert(-1, cohort)
    elif cohort.lanes is last.lanes:
        for slot in _compare((last, cohort), plan, position)[1]:
            of = plan.nodes[slot].type
            last.slots[slot] = select(cohort.active, cohort.value(slot), last.value(slot), of)
        last.keep(last.active | cohort.active, last.count + cohort.count)
        last.waste = max(last.waste, cohort.waste)
    else:
        waiting[-1:] = last.packed(plan, position), cohort


def _fill(masked: Cohort, others: Sequence[Cohort], plan: Plan, position: int) -> Cohort:
    """Put cohorts back into a masked one that still spans their lanes."""
    assert masked.active is not None
    lanes, cohorts = masked.lanes, (masked, *others)
    places = [slice(None), *(other.lanes.within(lanes) for other in others)]
    for slot in _compare(cohorts, plan, position)[1]:
        parts = [cohort.value(slot) for cohort in cohorts]
        masked.slots[slot] = merge(parts, places, lanes.count, plan.nodes[slot].type)
    count, active = sum(cohort.count for cohort in cohorts), masked.active
    if count < lanes.count:
        active = active.copy()
        for place in places[1:]:
            active[place] = True
    masked.keep(active, count)
    return masked


def _united(cohorts: Sequence[Cohort], shared: Iterable[Source]) -> Lanes:
    first = cohorts[0].lanes
    count = sum(cohort.count for cohort in cohorts)
    if first.everyone and count == first.everyone.count:
        return first.everyone
    for _, lanes in shared:  # lanes that parted and have all met again
        if lanes.count == count:
            return lanes
    index = np.concatenate([cohort.lanes.index for cohort in cohorts])
    index.sort(kind="stable")
    return first.at(index)


def meet(cohorts: Sequence[Cohort], plan: Plan, position: int) -> Cohort:
    """One cohort, which may be masked, from those that `gather` has put together."""
    *others, last = cohorts
    if not others:
        return last
    if last.active is not None and all(other.lanes.known_within(last.lanes) for other in others):
        return _fill(last, others, plan, position)
    cohorts = [*others, last.packed(plan, position)]
    parked, differing = _compare(cohorts, plan, position)
    lanes = _united(cohorts, parked.values())
    slots = {slot: value for slot, (value, spanned) in parked.items() if spanned is lanes}
    if differing:
        places = [cohort.lanes.within(lanes) for cohort in cohorts]
        for slot in differing:
            parts = [cohort.value(slot) for cohort in cohorts]
            slots[slot] = merge(parts, places, lanes.count, plan.nodes[slot].type)
    return Cohort(lanes, slots, parked)


def unite(cohorts: Sequence[Cohort], plan: Plan, position: int) -> Cohort:
    """As `meet`, with no mask."""
    return meet(cohorts, plan, position).packed(plan, position)
