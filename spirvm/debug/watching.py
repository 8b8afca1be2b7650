"""Notices the accesses that one instruction makes to what is watched."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from spirvm.debug.source_program import Point
from spirvm.debug.state import State, View
from spirvm.debug.stops import Touch, Watch
from spirvm.ir.ssa import Node
from spirvm.lanes.events import Access
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array
from spirvm.memory.source_values import Address, Contents, Unreadable, one_lane


def _view(state: State, watch: Watch) -> View | None:
    """None while what is watched does not exist."""
    home, lane = watch.datum.home, state.lane(watch.item)
    if lane is None and state.batch and watch.item.launch == state.serial:
        allocations = state.launch.memory.allocations
        if isinstance(home, Address) and home.allocation < len(allocations):
            lane = None if allocations[home.allocation].owned else 0
    return None if lane is None else View(state, lane)


def _contents(view: View, watch: Watch) -> Contents:
    with suppress(Unreadable):
        return view.now(watch.datum)
    return Contents(undefined=(1 << watch.datum.width) - 1)


class _Hits(NamedTuple):
    access: Access
    turns: Array  # positions among its lanes, in the order in which they go
    offsets: Array  # of each, from the first byte that is watched


def _attributed(state: State, touch: Touch, hits: Sequence[_Hits]) -> Touch:
    """To the work-item whose store won the first byte that has changed."""
    first = ((changed & -changed).bit_length() - 1) // 8 if (changed := touch.changed) else None
    for access, turns, offsets in reversed(hits):
        byte = max(int(offsets.min()), 0) if first is None else first
        covering = turns[(offsets <= byte) & (byte < offsets + access.size)]
        if access.action != "read" and len(covering):
            last = int(covering[-1])
            item = state.item(access.region.lanes.index.item(last))
            return touch._replace(item=item, writes=True, stored=one_lane(access.value, last))
    return touch


class Watcher:
    def __init__(self) -> None:
        self.watches: Sequence[Watch] = ()
        self.touches: dict[Watch, Touch] = {}
        self._hits: dict[Watch, list[_Hits]] = {}

    def mark(self, state: State) -> None:
        """Asks to hear of accesses. Any buffer may share the bytes of another."""
        allocations = state.launch.memory.allocations
        for watch in self.watches:
            home = watch.datum.home
            if isinstance(home, Address) and home.allocation < len(allocations):
                target = allocations[home.allocation]
                for each in allocations:
                    each.watched |= each is target or each.storage is target.storage

    def on_access(self, state: State, access: Access, time: int, point: Point) -> None:
        region, writes = access.region, access.action != "read"
        for watch in self.watches:
            datum, wanted = watch.datum, watch.writes and writes
            if not (wanted or watch.reads and access.action != "write"):
                continue
            if not isinstance(datum.home, Address) or not (view := _view(state, watch)):
                continue
            if datum.home.allocation >= len(view.allocations):
                continue
            if view.allocations[datum.home.allocation].storage is not region.allocation.storage:
                continue
            first = view.position(datum.home) + datum.start // 8
            end = view.position(datum.home) - (-(datum.start + datum.width) // 8)
            positions, lanes = region.positions(), region.lanes
            hits = (positions < end) & (positions + access.size > first)
            if watch.by:
                hits &= lanes.items == watch.by.number
            if hits.any():
                turns = np.arange(lanes.count) if lanes.order is None else lanes.order
                turns = turns[hits[turns]]
                found = _Hits(access, turns, positions[turns] - first)
                self._hits.setdefault(watch, []).append(found)
                if watch not in self.touches:
                    item, before = state.item(lanes.index.item(turns[0])), _contents(view, watch)
                    self.touches[watch] = Touch(time, item, point, writes, before)

    def on_store(self, state: State, variable: Node, lanes: Lanes, time: int, point: Point) -> None:
        for watch in self.watches:
            if watch.datum.holder is variable and (view := _view(state, watch)):
                if state.is_among(lanes, watch.item):
                    before = _contents(view, watch)
                    self.touches[watch] = Touch(time, watch.item, point, True, before)

    def take(self, state: State) -> dict[Watch, Touch]:
        """Once the instruction has run."""
        taken = {}
        for watch, touch in self.touches.items():
            if view := _view(state, watch):
                touch = touch._replace(after=_contents(view, watch))
                taken[watch] = _attributed(state, touch, self._hits.get(watch, ()))
        self.touches, self._hits = {}, {}
        return taken
