"""The order that releases and acquires give.

Atomics and fences are only written down. When two accesses conflict and no barrier parts them, the
events become a graph of timelines: work-items, their groups, and each release sequence at each
scope. The accesses are ordered if a path leads from the one to the other.
"""

from collections import deque
from collections.abc import Callable, Mapping
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np

from spirvm.checks.races import tuning
from spirvm.checks.races.core.clocks import Clocks, instances
from spirvm.checks.races.core.paths import Graph, States
from spirvm.diagnostics.events import Scope
from spirvm.lanes.grid import Grid
from spirvm.lanes.linear import Array

READS, WRITES, ACQUIRES, RELEASES = 1, 2, 4, 8  # a fence neither reads nor writes
# Kinds of timeline. The first four are also one for each scope.
_OWN, _FENCED, _PENDING, _SEQUENCE, _CONTINUED = 0, 5, 10, 15, 20
_KINDS = 32
_TOO_LARGE = "took some accesses for ordered, since their releases were too many to search"
_TOO_OLD = "took some accesses for ordered, since it had forgotten the atomics between them"
_GROUPS = (Scope.SUBGROUP, Scope.WORKGROUP)


class SyncEvent(NamedTuple):
    time: int
    effects: int
    scope: int
    memories: int  # the `Semantics` bits of those that it orders
    items: Array  # in the order of their turns
    addresses: Array
    clocks: Mapping[int, Clocks]  # by memory

    def addresses_of(self, item: int) -> list[int]:
        if len(self.items) == 1:
            return [self.addresses.item(0)] if self.items.item(0) == item else []
        found: list[int] = self.addresses[self.items == item].tolist()
        return found


class _Timelines:
    """The graph of some events, for one memory. It has a row for each lane of each event."""

    def __init__(self, grid: Grid, events: list[SyncEvent], memory: int, now: int) -> None:
        self.grid, self.events, self.memory = grid, events, memory
        counts = [len(event.items) for event in events]
        facts = [
            (n.time, n.effects if n.memories & memory else n.effects & (READS | WRITES), n.scope)
            for n in events
        ]
        self.times, self.effects, self.scopes = np.array(facts).T.repeat(counts, 1)
        self.items = np.concatenate([event.items for event in events])
        self.addresses = np.concatenate([event.addresses for event in events])
        # Each row has two ticks: it reads and acquires, and then it releases and writes.
        self.ticks = self.times + 2 * np.arange(len(self.items))
        self.span = now + 2 * len(self.items) + 2
        self.barriers = {scope: self.tick(self._barrier_times(scope)) for scope in _GROUPS}
        self.edges: list[list[Array]] = [[self.items[:0]] * 4]
        self.sequences = self._sequences()
        for scope in np.unique(self.scopes[self.effects >= ACQUIRES]).tolist():
            self._releases(scope)
            self._acquires(scope)
        self.graph = Graph(self.span, *map(np.concatenate, zip(*self.edges, strict=True)))
        self.edges = []

    def tick(self, times: Array | int) -> Array:
        ticks: Array = times + 2 * self.times.searchsorted(times)
        return ticks

    def line(self, items: Array, scope: int, kind: int = _OWN) -> Array:
        return instances(self.grid, items, scope) * _KINDS + kind + scope

    def _barrier_times(self, scope: int) -> Array:
        lasts = ((n.items, n.clocks[self.memory].last(n.items, scope)) for n in self.events)
        return np.concatenate([np.full(len(items), last) for items, last in lasts])

    def _sequences(self) -> Array:
        """The number of each row's release sequence. Every store starts one."""
        order = self.addresses.argsort(kind="stable")
        stores = self.effects[order] & (READS | WRITES) == WRITES
        numbers = np.empty(len(order), np.int64)
        numbers[order] = (stores | (np.diff(self.addresses[order], prepend=-1) != 0)).cumsum()
        return numbers

    def _rows(self, wanted: int, among: int = 0, scope: int = Scope.INVOCATION) -> Array:
        return ((self.effects & (wanted | among) == wanted) & (self.scopes <= scope)).nonzero()[0]

    def _sequence(self, rows: Array, scope: int) -> Array:
        """A release reaches only those within its scope, so each instance has its own timeline."""
        room = self.grid.group_count * self.grid.group_size
        numbers = self.sequences[rows] * room + instances(self.grid, self.items[rows], scope)
        lines: Array = numbers * _KINDS + _SEQUENCE + scope
        return lines

    def _aside(self, rows: Array, kind: int) -> Array:
        return self.items[rows] * _KINDS + kind

    def _publish(self, rows: Array, targets: Array) -> None:
        """A work-item passes on what it knows, and what its groups knew at their last barrier."""
        items, ticks = self.items[rows], self.ticks[rows] + 1
        self.edges.append([self.line(items, Scope.INVOCATION), ticks, targets, ticks])
        for scope in _GROUPS:
            self.edges.append([self.line(items, scope), self.barriers[scope][rows], targets, ticks])

    def _learn(self, rows: Array, sources: Array) -> None:
        items, ticks = self.items[rows], self.ticks[rows]
        for scope in (Scope.INVOCATION, *_GROUPS):
            self.edges.append([sources, ticks, self.line(items, scope), ticks])

    def _releases(self, scope: int) -> None:
        heads = self._rows(RELEASES | WRITES, scope=scope)
        self._publish(heads, self._sequence(heads, scope))
        if len(fences := self._rows(RELEASES, READS | WRITES, scope)):
            self._publish(fences, self._aside(fences, _FENCED + scope))
            rows = self._rows(WRITES)
            ticks, fenced = self.ticks[rows] + 1, self._aside(rows, _FENCED + scope)
            self.edges.append([fenced, ticks, self._sequence(rows, scope), ticks])
        stores = self._rows(WRITES, READS)
        if len(heads) and len(stores := np.setdiff1d(stores, heads, assume_unique=True)):
            # A work-item's own later stores continue its release sequence.
            places = np.unique(self.addresses, return_inverse=True)[1]
            lines = (self.items * len(places) + places) * _KINDS + _CONTINUED + scope
            self._publish(heads, lines[heads])
            ticks = self.ticks[stores] + 1
            self.edges.append([lines[stores], ticks, self._sequence(stores, scope), ticks])

    def _acquires(self, scope: int) -> None:
        rows = self._rows(ACQUIRES | READS, scope=scope)
        self._learn(rows, self._sequence(rows, scope))
        if len(fences := self._rows(ACQUIRES, READS | WRITES, scope)):
            self._learn(fences, self._aside(fences, _PENDING + scope))
            rows = self._rows(READS)
            ticks, pending = self.ticks[rows], self._aside(rows, _PENDING + scope)
            self.edges.append([self._sequence(rows, scope), ticks, pending, ticks])

    def states(self, items: Array, ticks: list[Array | int]) -> States:
        """For each work-item its own timeline and its groups', at three times."""
        lines = [self.line(items, scope) for scope in (Scope.INVOCATION, *_GROUPS)]
        times = [np.minimum(np.full(len(items), each), self.span - 1) for each in ticks]
        return States(np.tile(np.arange(len(items)), 3), *map(np.concatenate, (lines, times)))


class Releases:
    """Where it has forgotten or runs out of effort, it takes accesses for ordered, and says so."""

    def __init__(self, grid: Grid, give_up: Callable[[str], None]) -> None:
        self.grid, self.give_up = grid, give_up
        self.searches_all = True  # until it has had to give up on a forgotten access
        self.events: deque[SyncEvent] = deque()
        self.lanes = 0
        self.horizon = 0  # the time of the last event that was dropped
        self.last_release = self.last_acquire = 0
        self.effort = tuning.SEARCH_EFFORT
        # For an access and its memory, the latest work-item that was seen to follow it, and when.
        self._relays: dict[tuple[int, int, int], tuple[int, int]] = {}
        self._built: dict[int, tuple[int, _Timelines]] = {}  # by memory, with the time it is from

    def add(self, event: SyncEvent) -> None:
        self.events.append(event)
        self.lanes += len(event.items) + tuning.SYNC_EVENT_COST
        self.effort += tuning.SEARCH_EFFORT_A_LANE * len(event.items)
        self.last_release = event.time if event.effects & RELEASES else self.last_release
        self.last_acquire = event.time if event.effects & ACQUIRES else self.last_acquire
        self._built.clear()
        while self.lanes > tuning.SYNC_LANES and len(self.events) > 1:
            dropped = self.events.popleft()
            self.lanes -= len(dropped.items) + tuning.SYNC_EVENT_COST
            self.horizon = max(self.horizon, dropped.time)

    def follow(self, times: Array) -> Array:
        """Which times both a release and an acquire have followed."""
        return times <= min(self.last_release, self.last_acquire)

    def order(
        self, earlier: Array, times: Array, later: Array, memory: int, clocks: Clocks, now: int
    ) -> Array:
        """For which pairs the earlier work-item's access happens before what the later does now."""
        if len(times) <= tuning.HANDOVER_PAIRS:
            pairs = zip(earlier.tolist(), times.tolist(), later.tolist(), strict=True)
            if all(self.handed_over(*pair, memory, now) for pair in pairs):
                return np.ones(len(times), bool)
        ordered = self.follow(times)
        asked = (ordered & (self.searches_all | (times > self.horizon))).nonzero()[0]
        if not len(asked):
            return ordered
        self.effort += tuning.SEARCH_EFFORT_A_QUERY
        earlier, times, later = earlier[asked], times[asked], later[asked]
        if not (lines := self._timelines(memory, int(times.min()), now)):
            self.horizon, self.searches_all = max(self.horizon, int(times.min())), False
            self.give_up(_TOO_LARGE)
            return ordered
        starts = lines.states(earlier, [lines.tick(times)] * 3)
        passed = [lines.tick(clocks.last(later, scope)) for scope in _GROUPS]
        ends = lines.states(later, [lines.span, *passed])
        found, left = lines.graph.connects(len(asked), starts, ends, self.effort)
        self.effort, forgotten = max(left, 0), ~found & (times <= self.horizon)
        if left < 0:
            self.give_up(_TOO_LARGE)
        if forgotten.any():
            self.searches_all = False
            self.give_up(_TOO_OLD)
        if left >= 0 and len(asked) <= tuning.HANDOVER_PAIRS:
            for at in found.nonzero()[0].tolist():
                self._relay(earlier.item(at), times.item(at), later.item(at), memory, now)
        ordered[asked] = found | forgotten
        return ordered

    def _relay(self, earlier: int, time: int, later: int, memory: int, now: int) -> None:
        if len(self._relays) == tuning.RELAYS:
            self._relays.clear()
        self._relays[earlier, time, memory] = later, now

    def handed_over(self, earlier: int, time: int, later: int, memory: int, now: int) -> bool:
        """Whether a lock has passed from the earlier work-item, or from one that followed it."""
        relay = self._relays.get((earlier, time, memory), (earlier, time))
        if relay[0] == later:
            return True
        if not self._acquired(*relay, later, memory):
            if relay[0] == earlier or not self._acquired(earlier, time, later, memory):
                return False
        self._relay(earlier, time, later, memory, now)
        return True

    def _acquired(self, earlier: int, time: int, later: int, memory: int) -> bool:
        """Whether the later work-item has just acquired the earlier's own release."""
        acquired: dict[int, int] = {}  # the scope, by address
        for event in islice(reversed(self.events), tuning.HANDOVER_EVENTS):
            if event.time < time:
                break
            effects = event.effects if event.memories & memory else 0
            stores = event.effects & (READS | WRITES) == WRITES
            if effects & RELEASES and effects & WRITES and (not stores or len(event.items) == 1):
                for address in event.addresses_of(earlier):
                    scope = max(event.scope, acquired.get(address, Scope.INVOCATION))
                    if scope == Scope.DEVICE or (
                        scope < Scope.INVOCATION
                        and not np.ptp(instances(self.grid, np.array([earlier, later]), scope))
                    ):
                        return True
            if stores:
                acquired.clear()
            elif effects & ACQUIRES and effects & READS:
                for address in event.addresses_of(later):
                    acquired[address] = event.scope
        return False

    def _timelines(self, memory: int, since: int, now: int) -> _Timelines | None:
        if memory in self._built and self._built[memory][0] <= since:
            return self._built[memory][1]
        events = list(takewhile(lambda event: event.time >= since, reversed(self.events)))[::-1]
        cost = sum(4 * (len(event.items) + tuning.SYNC_EVENT_COST) for event in events)
        if cost > self.effort:
            return None
        self.effort -= cost
        self._built[memory] = since, _Timelines(self.grid, events, memory, now)
        return self._built[memory][1]
