"""How the lanes that run a group instruction fall into work-groups or sub-groups."""

from functools import cached_property

import numpy as np

from spirvm.diagnostics.events import Cause, Scope
from spirvm.ir.ssa import Node
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array, Ints, Linear
from spirvm.lanes.values import (
    Flags,
    Form,
    Masked,
    MaskedInteger,
    Pointer,
    Undefined,
    Value,
    is_uniform,
    ndarray,
    plain,
    pointer_at,
    undefined,
)
from spirvm.ops.operands import constant


class Layout:
    """A table with a row for each group that has a lane here, and a column for each id in it."""

    def __init__(self, lanes: Lanes, scope: int) -> None:
        self.count = lanes.count
        shape, grid = lanes.batch.shape, lanes.batch.grid
        numbers, sizes = lanes.groups(scope)
        if scope == Scope.SUBGROUP:
            ids = shape.sub_group_local_id
            self.width = min(grid.sub_group_size, 1 << (grid.group_size - 1).bit_length())
        else:
            ids, self.width = shape.local_number, grid.group_size
        self.ids = lanes.of_batch(ids.values)
        self.sizes: Array = sizes.take(numbers)  # of each lane's group, absent lanes included
        self.is_first = np.concatenate([[True], numbers[1:] != numbers[:-1]])
        self.firsts: Array = self.is_first.nonzero()[0]
        self.rows: Array = self.is_first.cumsum() - 1
        self.full = len(self.firsts) * self.width == self.count

    @cached_property
    def leaders(self) -> Array:
        """For each lane, the position of the first lane of its group."""
        return self.firsts.take(self.rows)

    @cached_property
    def _corners(self) -> Array:
        return self.rows * self.width

    @cached_property
    def _cells(self) -> Array:
        cells: Array = self._corners + self.ids
        return cells

    @cached_property
    def _positions(self) -> Array:
        return self.table(np.arange(self.count), -1).ravel()

    def table(self, values: Array, filler: float) -> Array:
        if self.full:
            return values.reshape(-1, self.width)
        table = np.full(len(self.firsts) * self.width, filler, values.dtype)
        table[self._cells] = values
        return table.reshape(-1, self.width)

    def of_table(self, table: Array) -> Array:
        """Each lane's own cell."""
        return table.ravel() if self.full else table.take(self._cells)

    def find(self, ids: Array) -> tuple[Array, Array]:
        """The position of the lane with an id in each lane's group, and where there is none.

        A lane that finds none gets its own position.
        """
        absent = (ids < 0) | (ids >= self.width)
        positions = self._corners + ids
        if not self.full:
            positions = self._positions.take(positions, mode="clip")
            absent = absent | (positions < 0)
        if absent.any():
            positions = np.where(absent, np.arange(self.count), positions)
        return positions, np.broadcast_to(absent, self.count)


def _sub_groups(lanes: Lanes) -> Layout:
    return Layout(lanes, Scope.SUBGROUP)


def _work_groups(lanes: Lanes) -> Layout:
    return Layout(lanes, Scope.WORKGROUP)


def layout_of(lanes: Lanes, scope: int = Scope.SUBGROUP) -> Layout:
    return lanes.once(_sub_groups if scope == Scope.SUBGROUP else _work_groups)


def scope_of(node: Node) -> Scope:
    scope = constant(node, 0)
    if scope not in (Scope.WORKGROUP, Scope.SUBGROUP):
        raise node.invalid("has an execution scope other than Workgroup or Subgroup")
    if "NonUniform" in node.op and scope != Scope.SUBGROUP:
        raise node.unsupported("has an execution scope other than Subgroup")
    return Scope(scope)


def moved(value: Value, positions: Array) -> Value:
    """For each lane, the value of the lane at a position, as undefined as it was there."""
    if isinstance(value, tuple):
        return tuple([moved(member, positions) for member in value])
    if type(value) is Undefined:
        mask = _moved_integers(value.mask, positions)
        return undefined(_moved_bare(value.value, positions), mask, value.origin)
    return None if value is None else _moved_bare(value, positions)


def _moved_integers(numbers: Ints, positions: Array) -> Ints:
    return numbers.take(positions, mode="clip") if type(numbers) is ndarray else numbers


def _moved_bare(value: Form, positions: Array) -> Form:
    if is_uniform(value):
        return value
    if type(value) is Pointer:
        parts = (_moved_integers(each, positions) for each in (value.allocation, value.offsets()))
        return pointer_at(*parts)
    array: Array = value.array() if type(value) is Linear else np.asarray(value)
    return array.take(positions, mode="clip")


def misuse(lanes: Lanes, scope: int, node: Node, faulty: Flags, what: str) -> None:
    """Report a bad operand, if any lane is `faulty`."""
    if faulty.any() if type(faulty) is ndarray else faulty:
        cause = Cause.SUB_GROUP_OPERAND if scope == Scope.SUBGROUP else Cause.WORK_GROUP_OPERAND
        lanes.fault(cause, node, faulty, what=what)


def agreed(lanes: Lanes, scope: int, node: Node, value: Masked[Form], name: str) -> Form:
    """An integer or a pointer that a group's lanes must agree on: that of the first of them."""
    value = lanes.decide(value, node, f"as {name}")
    if is_uniform(value):
        return value
    first = _moved_bare(value, layout_of(lanes, scope).leaders)
    if type(value) is Pointer and type(first) is Pointer:
        differs = (value.allocation != first.allocation) | (value.offsets() != first.offsets())
    else:
        differs = plain(value) != first
    misuse(lanes, scope, node, differs, f"{name} that differs between work-items")
    return first


def as_index(value: MaskedInteger, most: int = 1 << 40) -> Array:
    """An unsigned leaf as int64s that are safe to add up. One, if it is uniform."""
    if not isinstance(array := plain(value), ndarray):
        return np.array([min(array, most)])
    return (np.minimum(array, most) if array.itemsize == 8 else array).astype(np.int64)
