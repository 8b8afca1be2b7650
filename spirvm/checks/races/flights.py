"""Async copies that their work-group has not yet waited for."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from spirvm.checks.races.footprint import WRITES, Footprint
from spirvm.lanes.grid import Grid
from spirvm.lanes.linear import Array


class _Flight(NamedTuple):
    """The lanes that share a copy's work, by work-group and then by position."""

    copy: Footprint
    keys: Array
    items: Array
    handles: Array


class Flights:
    """Only a copy's own work-group is checked here. The shadow sees to the others."""

    def __init__(self, grid: Grid, size: int) -> None:
        self.grid, self.size = grid, size
        self.flights: list[_Flight] = []

    def _keys(self, footprint: Footprint) -> Array:
        groups = footprint.items // self.grid.group_size - footprint.clocks.first_group
        return groups * self.size + footprint.positions()

    def start(self, copy: Footprint, handle: Any) -> None:
        keys = self._keys(copy)
        order = keys.argsort(kind="stable")
        handles = np.full(len(keys), handle, np.int64)
        self.flights.append(_Flight(copy, keys[order], copy.items[order], handles[order]))

    def land(self, items: Array, handle: Any) -> None:
        """These work-items' groups have waited for a handle: one, or one each."""
        if not self.flights:
            return
        clocks = self.flights[0].copy.clocks
        awaited = np.zeros(clocks.groups, np.int64)
        awaited[items // self.grid.group_size - clocks.first_group] = handle
        flights, self.flights = self.flights, []
        for copy, keys, workers, handles in flights:
            if (left := awaited[keys // self.size] != handles).any():
                self.flights.append(_Flight(copy, keys[left], workers[left], handles[left]))

    def crossed_by(self, access: Footprint) -> Iterator[tuple[Footprint, Array, int, int]]:
        """Each copy in conflict, the access's lanes that touch it, and the first one's work-item
        in the copy and distance from the access's start to the first common byte."""
        keys = None
        for flight in self.flights:
            if (flight.copy.manner | access.manner) & WRITES:
                keys = self._keys(access) if keys is None else keys
                at = flight.keys.searchsorted(keys + access.size) - 1
                lanes = ((at >= 0) & (flight.keys[at] + flight.copy.size > keys)).nonzero()[0]
                if len(lanes):
                    first = at[lanes[0]]
                    distance = max(0, int(flight.keys[first] - keys[lanes[0]]))
                    yield flight.copy, lanes, int(flight.items[first]), distance
