"""An NDRange, and the batches of whole work-groups that it is run in."""

from collections.abc import Sequence
from functools import cached_property
from math import prod

import numpy as np

from spirvm.diagnostics import WorkItem
from spirvm.diagnostics.findings import Triple
from spirvm.lanes.linear import Array, Base


def _triple(values: Sequence[int], filler: int) -> Triple:
    x, y, z = (*map(int, values), filler, filler, filler)[:3]
    return x, y, z


def _coordinates(linear: int, sizes: Sequence[int]) -> Triple:
    return linear % sizes[0], linear // sizes[0] % sizes[1], linear // (sizes[0] * sizes[1])


class Grid:
    """A work-item's number is `group * group_size + local linear id`, across the whole launch."""

    def __init__(
        self,
        global_size: Sequence[int],
        local_size: Sequence[int],
        global_offset: Sequence[int],
        sub_group_size: int,
    ) -> None:
        self.dimensions = len(global_size)
        self.global_size = _triple(global_size, 1)
        self.local_size = _triple(local_size, 1)
        self.global_offset = _triple(global_offset, 0)
        self.sub_group_size = sub_group_size
        pairs = list(zip(self.global_size, self.local_size, strict=True))
        self.groups = _triple([-(-whole // part) for whole, part in pairs], 1)
        self.uniform = all(whole % part == 0 for whole, part in pairs)
        self.group_size = prod(self.local_size)
        self.group_count = prod(self.groups)
        self.item_count = prod(self.global_size)

    def work_item(self, number: int) -> WorkItem:
        group_number, local_number = divmod(number, self.group_size)
        group = _coordinates(group_number, self.groups)
        corner = [g * size for g, size in zip(group, self.local_size, strict=True)]
        sizes = [min(self.local_size[d], self.global_size[d] - corner[d]) for d in range(3)]
        local = _coordinates(local_number, sizes)
        place = [corner[d] + local[d] + self.global_offset[d] for d in range(3)]
        return WorkItem(_triple(place, 0), local, group)


def _base(values: Array, high: int) -> Base:
    return Base(values, 0, high)


class Shape:
    """Where each lane sits within its batch. Batches of equal work-groups share one.

    Groups and sub-groups are numbered from 0 within the batch, and their lanes are consecutive.
    """

    def __init__(self, grid: Grid, sizes: Array) -> None:
        self.grid = grid
        self.sizes = sizes  # of each group: a row a dimension
        self.group_sizes: Array = sizes[0] * sizes[1] * sizes[2]
        self.groups = len(self.group_sizes)
        self.count = int(self.group_sizes.sum())
        self.lane = Base(np.arange(self.count), 0, self.count - 1, True)

    def each_lane(self, of_groups: Array) -> Array:
        return of_groups.repeat(self.group_sizes)

    @cached_property
    def group(self) -> Base:
        return _base(self.each_lane(np.arange(self.groups)), self.groups - 1)

    @cached_property
    def local_number(self) -> Base:
        if self.groups == 1:
            return self.lane
        starts = self.group_sizes.cumsum() - self.group_sizes
        return _base(self.lane.values - self.each_lane(starts), self.grid.group_size - 1)

    @cached_property
    def local_id(self) -> tuple[Base | int, ...]:
        ids: list[Base | int] = []
        rest = self.local_number.values
        for dimension, size in enumerate(self.grid.local_size):
            if size == 1:
                ids.append(0)
            elif size == self.grid.group_size:
                ids.append(self.local_number)
            else:
                extent = size if self.grid.uniform else self.each_lane(self.sizes[dimension])
                above = rest // extent
                ids.append(_base(rest - above * extent, size - 1))
                rest = above
        return tuple(ids)

    @cached_property
    def sub_group_id(self) -> Base:
        size = self.grid.sub_group_size
        return _base(self.local_number.values // size, (self.grid.group_size - 1) // size)

    @cached_property
    def sub_group_local_id(self) -> Base:
        size = self.grid.sub_group_size
        return _base(self.local_number.values & size - 1, size - 1)

    @cached_property
    def sub_group(self) -> Array:
        numbers: Array = (self.sub_group_local_id.values == 0).cumsum() - 1
        return numbers

    @cached_property
    def sub_group_sizes(self) -> Array:
        return np.bincount(self.sub_group)


class Batch:
    """Consecutive work-groups that run together."""

    def __init__(self, grid: Grid, first_group: int, groups: int, previous: "Batch | None") -> None:
        self.grid, self.first_group, self.groups = grid, first_group, groups
        self.shape: Shape
        if grid.uniform and previous and previous.groups == groups:
            self.shape = previous.shape
        else:
            sizes = np.array(grid.local_size).reshape(3, 1).repeat(groups, 1)
            if not grid.uniform:
                whole = np.array(grid.global_size).reshape(3, 1)
                sizes = np.minimum(sizes, whole - self.group_id * sizes)
            self.shape = Shape(grid, sizes)
        self.count = self.shape.count
        self.rank: Array | None = None  # each lane's turn, where a seed permutes the order

    @cached_property
    def group_id(self) -> Array:
        """Of each group: a row a dimension."""
        numbers = np.arange(self.first_group, self.first_group + self.groups)
        x, y, _ = self.grid.groups
        return np.array([numbers % x, numbers // x % y, numbers // (x * y)])

    @cached_property
    def items(self) -> Array:
        """Each lane's work-item number."""
        size, shape = self.grid.group_size, self.shape
        if self.grid.uniform:
            return shape.lane.values + self.first_group * size
        numbers: Array = (shape.group.values + self.first_group) * size + shape.local_number.values
        return numbers
