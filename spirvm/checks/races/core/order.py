"""Happens-before for one launch: barriers first, and then releases and acquires."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from spirvm.checks.races import tuning
from spirvm.checks.races.core.clocks import Clocks
from spirvm.diagnostics.events import Scope, Semantics
from spirvm.ir.ssa import Node
from spirvm.lanes.events import Access, Barrier
from spirvm.lanes.grid import Batch
from spirvm.lanes.launch import Launch
from spirvm.lanes.linear import Array

if TYPE_CHECKING:
    from spirvm.checks.races.core.releases import Releases

LOCAL, GLOBAL = int(Semantics.WORKGROUP_MEMORY), int(Semantics.CROSS_WORKGROUP_MEMORY)
IMAGE = int(Semantics.IMAGE_MEMORY)
_ALL = LOCAL | GLOBAL | IMAGE
_SEQUENTIAL = int(Semantics.SEQUENTIALLY_CONSISTENT)
_ACQUIRING = int(Semantics.ACQUIRE | Semantics.ACQUIRE_RELEASE) | _SEQUENTIAL
_RELEASING = int(Semantics.RELEASE | Semantics.ACQUIRE_RELEASE) | _SEQUENTIAL


def _may_release(node: Node) -> bool:
    if node.op == "OpControlBarrier":
        execution, scope = (each.literal for each in node.inputs[:2])
        return (
            scope is None or execution is None or scope < execution or execution == Scope.INVOCATION
        )
    if node.op != "OpMemoryBarrier" and not node.op.startswith("OpAtomic"):
        return False
    semantics = node.inputs[1 if node.op == "OpMemoryBarrier" else 2].literal
    return semantics is None or semantics & _RELEASING != 0


class Order:
    def __init__(self, launch: Launch) -> None:
        self.launch, self.grid, self.time = launch, launch.grid, 0
        self.has_atomics = launch.program and launch.program.polls  # or fences order nothing
        self.memories = [LOCAL, GLOBAL]
        if any(allocation.image for allocation in launch.memory.allocations):
            self.memories.append(IMAGE)
        self.clocks: dict[int, Clocks] = {}  # by memory; replaced whole, never changed
        self.releases: Releases | None = None  # from the first release on
        # For reports: some barriers, each with its time and the memories that it did not order.
        self.recent: dict[object, tuple[Barrier, int, int]] = {}

    @cached_property
    def may_release(self) -> bool:
        program = self.launch.program
        return bool(program and program.polls and any(map(_may_release, program.effects)))

    def give_up(self, what: str) -> None:
        self.launch.give_up(f"the race detector {what}")

    def begin(self, batch: Batch) -> None:
        self.clocks, self.recent = dict.fromkeys(self.memories, Clocks.of(batch)), {}

    def barrier(self, barrier: Barrier) -> tuple[int, int]:
        """Gives the memories that it ordered for every group of the batch, and in what scope."""
        _, lanes, execution, (scope, semantics) = barrier
        memories = semantics & _ALL
        if execution == Scope.INVOCATION:
            every = memories and semantics & _SEQUENTIAL
            self._fence(barrier, semantics, _ALL if every else memories)
            return 0, execution
        if scope < execution:  # only then do its fences reach further than it does itself
            self._fence(barrier, Semantics.ACQUIRE, memories)
        self.time += 1
        reach, self.clocks = max(scope, execution), dict(self.clocks)
        for memory, clocks in self.clocks.items():
            if memory & memories and reach < Scope.INVOCATION:
                self.clocks[memory] = clocks.passed(lanes, reach, self.time)
        key = barrier.node, lanes.count
        self.recent.pop(key, None)
        self.recent[key] = barrier, self.time, _ALL if reach > execution else ~memories
        if len(self.recent) > tuning.RECENT_BARRIERS:
            del self.recent[next(iter(self.recent))]
        if scope < execution:
            self._fence(barrier, Semantics.RELEASE, memories)
        return memories if reach < Scope.INVOCATION and lanes.everyone is None else 0, reach

    def idle_barrier(self, memory: int, earlier: int, time: int, later: int) -> Node | None:
        """A barrier that two work-items passed after a time, without ordering this memory."""
        pair = np.array([earlier]), np.array([time]), np.array([later])
        for barrier, when, idle in reversed(self.recent.values()):
            if when > time and memory & idle:
                node, lanes, execution, _ = barrier
                if Clocks.of(lanes.batch).passed(lanes, execution, when).separate(*pair)[0]:
                    return node
        return None

    def _fence(self, fence: Barrier, semantics: int, memories: int) -> None:
        if self.has_atomics and memories:
            self.time += 1
            items = fence.lanes.items
            self._note("fence", fence.ordering.scope, semantics, memories, items, 0 * items)

    def atomic(self, access: Access, memory: int, base: int) -> None:
        """Note an atomic at the present time. `base` tells memories apart."""
        assert access.atomic is not None
        scope, semantics = access.atomic
        if self.releases or semantics & _RELEASING:
            lanes = access.region.lanes
            items, addresses = lanes.items, access.region.positions() + base
            if (turns := lanes.order) is not None:
                items, addresses = items[turns], addresses[turns]
            memories = _ALL if semantics & _SEQUENTIAL else memory | semantics & _ALL
            self._note(access.action, scope, semantics, memories, items, addresses)

    def _note(
        self, action: str, scope: int, semantics: int, memories: int, items: Array, at: Array
    ) -> None:
        from spirvm.checks.races.core import releases as events

        effects = events.READS * (action in ("read", "update"))
        effects |= events.WRITES * (action in ("write", "update"))
        if scope < Scope.INVOCATION:
            effects |= events.ACQUIRES * bool(semantics & _ACQUIRING and action != "write")
            effects |= events.RELEASES * bool(semantics & _RELEASING and action != "read")
        if self.releases is None and effects & events.RELEASES:
            self.releases = events.Releases(self.grid, self.give_up)
        if self.releases and effects:
            scope = min(max(scope, Scope.DEVICE), Scope.INVOCATION)
            memories |= IMAGE if memories & GLOBAL else 0
            self.releases.add(
                events.SyncEvent(self.time, effects, scope, memories, items, at, self.clocks)
            )
