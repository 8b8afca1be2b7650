"""Says what two racing accesses were and what to try, once for each cause."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from spirvm.checks.races.core.clocks import shared_scope
from spirvm.checks.races.core.conflicts import Race
from spirvm.checks.races.core.footprint import COPIES, WRITES
from spirvm.checks.races.core.order import GLOBAL, IMAGE, LOCAL, Order
from spirvm.diagnostics import Finding, Kind, Step
from spirvm.diagnostics.events import Scope
from spirvm.ir.analysis.partial_stores import INSERTS
from spirvm.ir.producers.table import Allowance, Mark
from spirvm.ir.ssa import Node

_NAMES = {LOCAL: "local", GLOBAL: "global", IMAGE: "image"}


def _wording(race: Race, shared: int, barrier: Node | None) -> tuple[str, str]:
    """How the message ends, and the help."""
    later, earlier = race.later, race.earlier
    flag = f"CLK_{_NAMES[race.memory].upper()}_MEM_FENCE"
    if race.same_value:
        return "with the same value", "let one work-item write it, or use an atomic store"
    if later.atomic and earlier.atomic:
        return (
            "with atomics whose memory scope does not hold both",
            "give both atomics a wider memory scope",
        )
    ending = "with nothing to order them" if shared == Scope.DEVICE else "with no barrier between"
    if _is_update(later.node, earlier.node) and not barrier:
        return ending, "update it with an atomic such as atomic_add, or give each its own bytes"
    plain = earlier if later.atomic else later
    atomic = "atomic_xchg" if plain.flags & WRITES else "atomic_or(p, 0)"
    mixed = f"make the {plain.action} atomic too, as with {atomic}"
    if shared == Scope.DEVICE:
        advice = (
            "give each its own bytes, use atomics, or release and acquire at memory_scope_device"
        )
        if later.atomic or earlier.atomic:
            advice = f"{mixed}, or move it to another launch"
        return ending, f"no barrier orders two work-groups: {advice}"
    if earlier.flags & COPIES:
        return "before waiting for it", "call wait_group_events for the copy first"
    if barrier:
        return (
            "across a barrier that does not order that memory",
            f"give the barrier {flag}, and a memory scope that holds both work-items",
        )
    if later.flags & earlier.flags & WRITES and later.node is earlier.node:
        advice = "give each work-item its own bytes, let only one write, or use an atomic"
    elif later.action == earlier.action:
        advice = f"call barrier({flag}) between the two writes"
    else:
        advice = f"call barrier({flag}) between the {earlier.action} and the {later.action}"
    if later.atomic or earlier.atomic:
        advice += f", or {mixed}"
    return ending, advice


def _is_update(store: Node, load: Node) -> bool:
    """Whether they are the two halves of a `+=`, between which no barrier can go."""
    if (store.op, load.op) != ("OpStore", "OpLoad"):
        return False
    pointer, value = store.inputs[:2]
    return pointer is load.inputs[0] and load in value.inputs


def _sets_a_component(store: Node) -> bool:
    if store.op != "OpStore" or not (value := store.inputs[1]).op.startswith(INSERTS):
        return False
    return any(old.op == "OpLoad" and old.inputs[0] is store.inputs[0] for old in value.inputs)


def _may_be_weakened(node: Node) -> bool:
    """Its loads swap order and scope, and its updates default to relaxed and the work-group."""
    if not (node.op.startswith("OpAtomic") and node.is_allowed(Allowance.WEAKENED_ATOMICS)):
        return False
    return node.op == "OpAtomicLoad" or node.inputs[1].literal == Scope.WORKGROUP


class Reports:
    def __init__(self, order: Order) -> None:
        assert order.launch.program
        self.order, self.launch, self.program = order, order.launch, order.launch.program
        self.firsts: dict[object, Finding] = {}

    def finding(self, race: Race) -> Finding:
        sides = [(side.node.site, side.flags & WRITES) for side in (race.later, race.earlier)]
        # With no lines to tell unrolled reads from different ones, the writes are the cause.
        has_lines = all(site.line for site, _ in sides)
        origins = frozenset(site.origin for site, writes in sides if has_lines or writes)
        cause = race.same_value, race.place.label, origins
        if cause not in self.firsts:
            self.firsts[cause] = self._describe(race)
        return self.firsts[cause]._replace(occurrences=race.occurrences)

    @cached_property
    def _has_mem_fence(self) -> bool:
        fences = (node for node in self.program.effects if node.op == "OpMemoryBarrier")
        return any(fence.inputs[0].literal == Scope.WORKGROUP for fence in fences)

    @cached_property
    def _has_weakened_atomic(self) -> bool:
        return any(map(self.program.uses.users, filter(_may_be_weakened, self.program.effects)))

    def _doubts(self, race: Race, shared: int) -> Iterator[str]:
        """Why source that looks right may have this race."""
        nodes = race.later.node, race.earlier.node
        if any(map(_sets_a_component, nodes)):
            yield "a store to a component rewrites the whole vector: use a pointer to the scalar"
        if any(node.mark is Mark.PERHAPS_HOISTED for node in nodes):
            yield "the optimiser may have hoisted the read out of its condition: check at -O0"
        if shared == Scope.DEVICE and self._has_mem_fence:
            yield "mem_fence orders only a work-group: use atomic_work_item_fence for the device"
        if race.later.atomic == race.earlier.atomic and self._has_weakened_atomic:
            yield "LLVM's back end weakens some C11 atomics: check with the translator"

    def _describe(self, race: Race) -> Finding:
        later, earlier, grid = race.later, race.earlier, self.launch.grid
        shared = shared_scope(grid, np.array([later.item]), np.array([earlier.item])).item()
        barrier = None  # one between the two, which does not order this memory
        if race.since is not None:
            barrier = self.order.idle_barrier(race.memory, earlier.item, race.since, later.item)
        ending, advice = _wording(race, shared, barrier)
        advice = "; ".join([advice, *self._doubts(race, shared)])
        other = "another work-group" if shared == Scope.DEVICE else "another work-item"
        if earlier.flags & COPIES and shared != Scope.DEVICE:
            other = "an async copy"
        elif later.flags & COPIES and shared != Scope.DEVICE:
            other = "a work-item"
        how = " in an async copy" if later.flags & COPIES else ""
        also = "also " if later.action == earlier.action else ""
        message = (
            f"{later.action}s {_NAMES[race.memory]} memory{how}"
            f" that {other} {also}{earlier.action}s, {ending}"
        )
        steps = [Step(s.action, s.node.site, grid.work_item(s.item)) for s in (later, earlier)]
        if barrier:
            steps.insert(1, Step("barrier", barrier.site))
        kind = Kind.SAME_VALUE_RACE if race.same_value else Kind.DATA_RACE
        return Finding(kind, self.launch.kernel, message, tuple(steps), race.place, help=advice)
