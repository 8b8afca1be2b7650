"""Async copies that their work-group has not yet waited for."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spirvm.checks.races.core.footprint import WRITES, Footprint
from spirvm.lanes.grid import Grid
from spirvm.lanes.linear import Array


class _Copy(NamedTuple):
    """The lanes that share a copy's work, by work-group and then by position."""

    copy: Footprint
    keys: Array
    items: Array
    handles: Array


class PendingCopies:
    """Only a copy's own work-group is checked here. The shadow sees to the others."""

    def __init__(self, grid: Grid, size: int) -> None:
        self.grid, self.size = grid, size
        self.pending: list[_Copy] = []

    def _keys(self, footprint: Footprint) -> Array:
        groups = footprint.items // self.grid.group_size - footprint.clocks.first_group
        return groups * self.size + footprint.positions()

    def start(self, copy: Footprint, handle: Array | int) -> None:
        keys = self._keys(copy)
        order = keys.argsort(kind="stable")
        handles = np.full(len(keys), handle, np.int64)
        self.pending.append(_Copy(copy, keys[order], copy.items[order], handles[order]))

    def finish(self, items: Array, handle: Array | int) -> None:
        """These work-items' groups have waited for a handle: one, or one each."""
        if not self.pending:
            return
        clocks = self.pending[0].copy.clocks
        awaited = np.zeros(clocks.groups, np.int64)
        awaited[items // self.grid.group_size - clocks.first_group] = handle
        before, self.pending = self.pending, []
        for copy, keys, workers, handles in before:
            if (left := awaited[keys // self.size] != handles).any():
                self.pending.append(_Copy(copy, keys[left], workers[left], handles[left]))

    def crossed_by(self, access: Footprint) -> Iterator[tuple[Footprint, Array, int, int]]:
        """Each copy in conflict, the access's lanes that touch it, and the first one's work-item
        in the copy and distance from the access's start to the first common byte."""
        keys = None
        for each in self.pending:
            if (each.copy.flags | access.flags) & WRITES:
                keys = self._keys(access) if keys is None else keys
                at = each.keys.searchsorted(keys + access.size) - 1
                lanes = ((at >= 0) & (each.keys[at] + each.copy.size > keys)).nonzero()[0]
                if len(lanes):
                    first = at[lanes[0]]
                    distance = max(0, int(each.keys[first] - keys[lanes[0]]))
                    yield each.copy, lanes, int(each.items[first]), distance
