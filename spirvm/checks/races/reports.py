"""Says what two racing accesses were and what to try, once for each cause."""

from typing import NamedTuple

import numpy as np

from spirvm.checks.races.clocks import shared_scope
from spirvm.checks.races.footprint import COPIES, PLAIN, REACH, WRITES
from spirvm.checks.races.order import GLOBAL, IMAGE, LOCAL
from spirvm.diagnostics import Finding, Kind, Place, Step
from spirvm.diagnostics.events import Scope
from spirvm.ir.ssa import Node
from spirvm.lanes.launch import Launch

_NAMES = {LOCAL: "local", GLOBAL: "global", IMAGE: "image"}


class Side(NamedTuple):
    node: Node
    manner: int
    item: int

    @property
    def action(self) -> str:
        return "write" if self.manner & WRITES else "read"

    @property
    def atomic(self) -> bool:
        return self.manner & REACH != PLAIN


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
    if later.atomic != earlier.atomic and "CompareExchange" in later.node.op + earlier.node.op:
        return (
            "with nothing to order them",
            "use atomics for every access to it: even the first read of a compare-exchange loop",
        )
    if shared == Scope.DEVICE:
        return (
            "with nothing to order them",
            "no barrier orders two work-groups: give each its own bytes, use atomics,"
            " or release and acquire at memory_scope_device",
        )
    if earlier.manner & COPIES:
        return "before waiting for it", "call wait_group_events for the copy first"
    if race.barrier:
        return (
            "across a barrier that does not order that memory",
            f"give the barrier {flag}, and a memory scope that holds both work-items",
        )
    if later.manner & earlier.manner & WRITES and later.node is earlier.node:
        advice = "give each work-item its own bytes, let only one write, or use an atomic"
    elif later.action == earlier.action:
        advice = f"call barrier({flag}) between the two writes"
    else:
        advice = f"call barrier({flag}) between the {earlier.action} and the {later.action}"
    return "with no barrier between", advice


class Reports:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.firsts: dict[object, Finding] = {}

    def finding(self, race: Race) -> Finding:
        sides = [race.later, race.earlier]
        if not all(side.node.site.line for side in sides):
            # With no lines to tell unrolled reads from different ones, the writes are the cause.
            sides = [side for side in sides if side.manner & WRITES]
        cause = race.same_value, race.place.label, frozenset(s.node.site.origin for s in sides)
        if cause not in self.firsts:
            self.firsts[cause] = self._describe(race)
        return self.firsts[cause]._replace(occurrences=race.occurrences)

    def _describe(self, race: Race) -> Finding:
        later, earlier, grid = race.later, race.earlier, self.launch.grid
        shared = shared_scope(grid, np.array([later.item]), np.array([earlier.item])).item()
        ending, advice = _wording(race, shared)
        other = "another work-group" if shared == Scope.DEVICE else "another work-item"
        if earlier.manner & COPIES and shared != Scope.DEVICE:
            other = "an async copy"
        elif later.manner & COPIES and shared != Scope.DEVICE:
            other = "a work-item"
        how = " in an async copy" if later.manner & COPIES else ""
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
