"""Says what two racing accesses were and what to try, once for each cause."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spirvm.checks.races.core.clocks import shared_scope
from spirvm.checks.races.core.footprint import COPIES, PLAIN, SCOPE, WRITES
from spirvm.checks.races.core.order import GLOBAL, IMAGE, LOCAL
from spirvm.diagnostics import Finding, Kind, Place, Step
from spirvm.diagnostics.events import Scope
from spirvm.ir.producers.table import Allowance, Mark
from spirvm.ir.ssa import Body, Node
from spirvm.lanes.launch import Launch

_NAMES = {LOCAL: "local", GLOBAL: "global", IMAGE: "image"}
_INSERTS = ("OpCompositeInsert", "OpVectorInsertDynamic", "OpVectorShuffle")


class Side(NamedTuple):
    node: Node
    flags: int
    item: int

    @property
    def action(self) -> str:
        return "write" if self.flags & WRITES else "read"

    @property
    def atomic(self) -> bool:
        return self.flags & SCOPE != PLAIN


class Race(NamedTuple):
    later: Side
    earlier: Side
    place: Place
    memory: int
    occurrences: int
    same_value: bool = False
    barrier: Node | None = None  # one between the two, which does not order this memory


def _wording(race: Race, shared: int) -> tuple[str, str]:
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
    if _is_update(later.node, earlier.node) and not race.barrier:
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
    if race.barrier:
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
    if store.op != "OpStore" or not (value := store.inputs[1]).op.startswith(_INSERTS):
        return False
    return any(old.op == "OpLoad" and old.inputs[0] is store.inputs[0] for old in value.inputs)


def _doubts(race: Race, shared: int, body: Body) -> Iterator[str]:
    """Why source that looks right may have this race."""
    nodes = race.later.node, race.earlier.node
    if any(map(_sets_a_component, nodes)):
        yield "a store to a component rewrites the whole vector: use a pointer to the scalar"
    if any(node.mark is Mark.PERHAPS_HOISTED for node in nodes):
        yield "the optimiser may have hoisted the read out of its condition: check at -O0"
    for node in body.nodes() if shared == Scope.DEVICE else ():
        if node.op == "OpMemoryBarrier" and node.inputs[0].literal == Scope.WORKGROUP:
            yield "mem_fence orders only a work-group: use atomic_work_item_fence for the device"
            break
    if race.later.atomic == race.earlier.atomic and any(map(_may_be_weakened, _used(body))):
        yield "LLVM's back end weakens some C11 atomics: check with the translator"


def _used(body: Body) -> Iterator[Node]:
    for block in body.blocks:
        yield from block.exit_values()
        for node in block.nodes:
            yield from node.inputs


def _may_be_weakened(node: Node) -> bool:
    """Its loads swap order and scope, and its updates default to relaxed and the work-group."""
    if not (node.op.startswith("OpAtomic") and node.is_allowed(Allowance.WEAKENED_ATOMICS)):
        return False
    return node.op == "OpAtomicLoad" or node.inputs[1].literal == Scope.WORKGROUP


class Reports:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.firsts: dict[object, Finding] = {}

    def finding(self, race: Race) -> Finding:
        sides = [race.later, race.earlier]
        if not all(side.node.site.line for side in sides):
            # With no lines to tell unrolled reads from different ones, the writes are the cause.
            sides = [side for side in sides if side.flags & WRITES]
        cause = race.same_value, race.place.label, frozenset(s.node.site.origin for s in sides)
        if cause not in self.firsts:
            self.firsts[cause] = self._describe(race)
        return self.firsts[cause]._replace(occurrences=race.occurrences)

    def _describe(self, race: Race) -> Finding:
        later, earlier, grid = race.later, race.earlier, self.launch.grid
        shared = shared_scope(grid, np.array([later.item]), np.array([earlier.item])).item()
        ending, advice = _wording(race, shared)
        advice = "; ".join([advice, *_doubts(race, shared, self.launch.body)])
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
        if race.barrier:
            steps.insert(1, Step("barrier", race.barrier.site))
        kind = Kind.SAME_VALUE_RACE if race.same_value else Kind.DATA_RACE
        return Finding(kind, self.launch.kernel, message, tuple(steps), race.place, help=advice)
