"""The order that barriers give. Time is the number of an event within its launch."""

from typing import NamedTuple

import numpy as np

from spirvm.diagnostics.events import Scope
from spirvm.lanes.grid import Batch, Grid
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array


def instances(grid: Grid, items: Array, scope: int) -> Array:
    """The launch-wide number of each work-item's device, work-group, sub-group or self."""
    if scope == Scope.INVOCATION:
        return items
    if scope < Scope.WORKGROUP:
        return np.zeros_like(items)
    groups = items // grid.group_size
    if scope == Scope.WORKGROUP:
        return groups
    within = (items - groups * grid.group_size) // grid.sub_group_size
    return groups * _per_group(grid, scope) + within


def _per_group(grid: Grid, scope: int) -> int:
    return 1 if scope == Scope.WORKGROUP else -(-grid.group_size // grid.sub_group_size)


def _time_of(times: Array | int, place: int) -> int:
    return times if isinstance(times, int) else int(times.item(place))


def shared_scope(grid: Grid, these: Array, those: Array) -> Array:
    """The narrowest scope that holds both work-items of each pair."""
    shared = np.full(len(these), Scope.DEVICE, np.int8)
    for scope in (Scope.WORKGROUP, Scope.SUBGROUP, Scope.INVOCATION):
        shared += instances(grid, these, scope) == instances(grid, those, scope)
    return shared


class Clocks(NamedTuple):
    """When a batch's groups last passed a barrier for one memory: one time, or one a group."""

    grid: Grid
    first_group: int
    groups: int
    work_groups: Array | int = 0
    sub_groups: Array | int = 0
    latest: int = 0

    @classmethod
    def of(cls, batch: Batch) -> "Clocks":
        return cls(batch.grid, batch.first_group, batch.groups)

    def _places(self, items: Array, scope: int) -> Array:
        return instances(self.grid, items, scope) - self.first_group * _per_group(self.grid, scope)

    def passed(self, lanes: Lanes, scope: int, time: int) -> "Clocks":
        """The clocks after these lanes' groups have passed a barrier."""
        whole = scope == Scope.WORKGROUP
        times: Array | int = time
        if lanes.everyone is not None:
            count = self.groups * _per_group(self.grid, scope)
            times = np.full(count, self.work_groups if whole else self.sub_groups)
            times[self._places(lanes.items, scope)] = time
        grid, first, groups, work_groups, sub_groups, _ = self
        if whole:
            return Clocks(grid, first, groups, times, sub_groups, time)
        return Clocks(grid, first, groups, work_groups, times, time)

    def last(self, items: Array, scope: int) -> Array | int:
        """The time of each work-item's latest barrier of a scope."""
        times = self.work_groups if scope == Scope.WORKGROUP else self.sub_groups
        return times if isinstance(times, int) else times.take(self._places(items, scope))

    def separate(self, earlier: Array, times: Array, later: Array) -> Array:
        """For which pairs a barrier of both has come since the earlier work-item's time."""
        ordered = np.zeros(len(later), bool)
        for scope in (Scope.WORKGROUP, Scope.SUBGROUP) if self.latest else ():
            last = self.last(later, scope)
            if (type(last) is not int or last) and np.count_nonzero(since := times < last):
                mates = instances(self.grid, earlier, scope) == instances(self.grid, later, scope)
                ordered |= since & mates
        return ordered

    def separate_one(self, earlier: int, time: int, later: int) -> bool:
        """The same for one pair."""
        if time >= self.latest:
            return False
        grid = self.grid
        (group, mine), (other, theirs) = (divmod(x, grid.group_size) for x in (later, earlier))
        if group != other:
            return False
        group -= self.first_group
        if time < _time_of(self.work_groups, group):
            return True
        mine, theirs = mine // grid.sub_group_size, theirs // grid.sub_group_size
        place = group * _per_group(grid, Scope.SUBGROUP) + mine
        return mine == theirs and time < _time_of(self.sub_groups, place)
