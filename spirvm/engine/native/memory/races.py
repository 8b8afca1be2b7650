"""Screens for races, with or without the check: only a race could make the bytes differ.

Only work-group barriers count as order. Each memory gets the cheapest screen that suffices:

- none, if it is only read, or only updated by atomics whose order is the interpreter's or does
  not matter. For local memory that is decided between each two barriers;
- a `claim`, if each work-item uses one place, and those places ascend;
- a `mark`, if each work-item comes to each of its places once: a bit that must not be set yet;
- else a shadow of tickets.

Each thread has marks of its own, and no two may end with a bit in common. Threads share global
shadows without a lock. So with shadows and claims each task notes the range that it touched, and
the verdict only counts if those ranges do not overlap.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from math import gcd

from spirvm.diagnostics import Kind
from spirvm.engine.native.graph.building import Graph
from spirvm.engine.native.graph.folding import displaced
from spirvm.engine.native.graph.ops import Op
from spirvm.engine.native.graph.shapes import Shapes
from spirvm.engine.native.graph.ufuncs import inverted, is_nonzero
from spirvm.engine.native.memory.accesses import Access, Action, Marked, Plane, moved
from spirvm.engine.native.memory.shadows import Screen, Shadow
from spirvm.engine.native.memory.uses import (
    Use,
    by_place,
    cell_of,
    intervals,
    no_barrier_between,
    visits,
)
from spirvm.engine.native.variant import Slot, Variant
from spirvm.engine.native.verdicts import Declined, Doubt
from spirvm.ir.types import Space

MOST_MARKS = 56  # set at once: the bits that a word holds, from any bit of its first byte
_MOST_CELLS = 256  # of one access
_COMMUTING = {"add": "add", "sub": "add"} | {x: x for x in "umin umax min max and or xor".split()}


def _base(store: Op) -> Slot:
    assert isinstance(slot := store.args[0].detail, Slot)
    return slot


class Races:
    def __init__(self, graph: Graph, variant: Variant, shapes: Shapes, waits: bool) -> None:
        """`waits` is whether the interpreter may let work-items take turns at a loop."""
        self.graph, self.variant, self.shapes, self._waits = graph, variant, shapes, waits
        self.cells: dict[int, int] = {}  # by leader, for each memory with marks or a shadow
        self.exclusive: set[int] = set()  # the leaders in which tasks' ranges must not overlap
        self.in_order = False  # whether work-items must run in the interpreter's order
        self.polls = waits  # whether a loop reads what another work-item may write
        self._screens: dict[Op, Screen] = {}
        self._compared: dict[Op, bool] = {}  # stores, and whether their lanes are apart
        self._marks: dict[Op, Marked] = {}
        self._claims: dict[Op, list[tuple[int, int, int]]] = defaultdict(list)  # by root
        self._used = {arg for op in graph.ops() for arg in op.args}
        self._used.update(block.condition for block in graph.blocks if block.condition)
        self._wanted = {op.detail for op in self._used if op.name == "update"}
        uses = defaultdict(list)
        for op in graph.ops():
            if isinstance(op.detail, Access) and op.block and not variant.alone:
                number = op.args[0].literal or 0
                uses[variant.memories[number].leader].append(Use(op, op.detail, number, op.block))
        between = intervals(graph, "local") if uses else []
        for leader, own in uses.items():
            if variant.memories[leader].space is Space.LOCAL:
                parts = ([use for use in own if use.block in blocks] for blocks in between)
                self._shadow(leader, own, [x for x in parts if not self._is_harmless(x, True)])
            elif not all(self._is_harmless(each, False) for each in by_place(own)):
                self._choose(leader, own)
        graph.rewrite(self._change)

    def _is_harmless(self, uses: Sequence[Use], local: bool) -> bool:
        atomics = [use.access.atomic for use in uses if use.access.atomic]
        if len(atomics) < len(uses):
            return all(use.reads for use in uses)
        kinds = {
            (_COMMUTING.get(each.name), use.access.size)
            for each, use in zip(atomics, uses, strict=True)
        }
        if len(kinds) == 1 and kinds.pop()[0] and self._wanted.isdisjoint(atomics):
            for atomic in atomics:
                atomic.locked |= not local
            return True
        # The interpreter runs an instruction outside all loops once, in work-item order.
        # But where its lanes have two arguments for the same bytes, it takes those in turn.
        once = len(uses) <= 1 and not any(use.block.loop for use in uses)
        once &= not (self._waits and uses)
        self.in_order |= once and bool(uses) and not local
        return once

    def _choose(self, leader: int, uses: list[Use]) -> None:
        """For global memory."""
        if self._claim(leader, uses):
            self.exclusive.add(leader)
        elif self._expects_one_value(leader, uses) or not self._mark(leader, uses):
            self.exclusive.add(leader)
            self._shadow(leader, uses, [uses])

    def _may_share(self, uses: Sequence[Use]) -> bool:
        """Whether it is no finding if work-items write one value together."""
        return Kind.SAME_VALUE_RACE not in self.variant.checks and all(
            use.reads or (use.access.plain and not use.access.atomic) for use in uses
        )

    def _expects_one_value(self, leader: int, uses: Sequence[Use]) -> bool:
        """A constant alone is probably a flag, which many work-items set."""
        values = {op.args[3] for op in self._stores(leader) if _base(op).name == Plane.BITS.value}
        return len(values) == 1 and values.pop().literal is not None and self._may_share(uses)

    def _shadow(self, leader: int, uses: list[Use], parts: list[list[Use]]) -> None:
        """Only the uses in one part can race."""
        screened = {use for part in parts for use in part}
        if not (uses := [use for use in uses if use in screened]):
            return
        cell, stores, may_share = cell_of(uses), self._stores(leader), self._may_share(uses)
        rewriting = Doubt.REWRITES if may_share else Doubt.RACE
        compares = may_share and not self.variant.assumes_one_writer
        if compares := compares or self._expects_one_value(leader, uses):
            self._compared |= {op: self._are_apart(op, op.args[3].bits // 8) for op in stores}
            cell = gcd(cell, *(op.args[3].bits // 8 for op in stores))
        self.cells[leader] = cell
        if any(use.access.size > cell * _MOST_CELLS for use in uses):
            raise Declined("moves a large value to or from memory that work-items share")
        self.polls |= any(use.access.action is not Action.WRITE and use.block.loop for use in uses)
        # By use, whether it counts as a write. One ticket can stand for all of a visit.
        writes, why = {use: not use.reads for use in uses}, Doubt.RACE
        if self.variant.assumes_once and not compares:
            found = visits(uses, partial(no_barrier_between, self.graph))
            writes = {visit[0]: not all(use.reads for use in visit) for visit in found}
            if any(use.reads and counts for use, counts in writes.items()):
                why = rewriting = Doubt.TWICE
        for part in parts:
            reads = compares or not all(writes.get(use, True) for use in part)
            for use in filter(writes.__contains__, part):
                op, second = use.op, None if compares else rewriting
                readers = reads or (op in self._screens and self._screens[op].readers)
                apart = self._are_apart(op, cell)
                self._screens[op] = Screen(cell, writes[use], readers, why, second, apart)

    def _are_apart(self, op: Op, size: int) -> bool:
        """Whether the lanes of an access or a store are sure to be so many bytes apart."""
        return self.shapes.lanes == 1 or abs(self.shapes.stride(op.args[1]) or 0) >= size

    def _stores(self, leader: int) -> list[Op]:
        """Those to a memory's bytes, and to its mask."""
        numbers = [n for n, memory in enumerate(self.variant.memories) if memory.leader == leader]
        bases = {Slot(plane.value, number) for number in numbers for plane in Plane}
        return [op for op in self.graph.ops() if op.name == "store" and op.args[0].detail in bases]

    def _claim(self, leader: int, uses: Sequence[Use]) -> bool:
        """If all offsets are one value plus constants, and each work-item has one such value."""
        variant, places = self.variant, [displaced(use.op.args[1]) for use in uses]
        root = places[0][0]
        if not variant.assumes_ascending or any(other is not root for other, _ in places):
            return False
        if (
            not root.block
            or root.block.loop
            or root.name == "phi"
            or any(variant.memories[u.number].shifted for u in uses)
        ):
            return False
        low = min(at for _, at in places)
        high = max(at + use.access.size for (_, at), use in zip(places, uses, strict=True))
        if high - low >> 31 or (
            self.shapes.lanes > 1 and (self.shapes.stride(root) or 0) < high - low
        ):
            return False
        self._claims[root].append((leader, low, high - low))
        return True

    def _mark(self, leader: int, uses: Sequence[Use]) -> bool:
        """Marks are safe anywhere. This only says no where one would probably be met again."""
        found = visits(uses, lambda *_: True)
        marking = [visit[0] for visit in found]
        written, cell = {use.op.args for use in uses if not use.reads}, cell_of(marking)
        if (
            not self.variant.assumes_once
            or any(use.access.atomic or use.access.size > cell * MOST_MARKS for use in uses)
            or any(use.may_recur or use.op.args not in written for use in marking)
        ):
            return False
        self.cells[leader] = cell
        self._marks |= {use.op: Marked(leader, cell, use.access.size // cell) for use in marking}
        self.polls |= any(use.reads and use.may_recur for use in uses)
        return True

    def _change(self, op: Op) -> Op | None:
        graph = self.graph
        if op in self._claims:
            root = graph.remake(op)
            for leader, low, size in self._claims[op]:
                graph.make("claim", "void", moved(graph, root, low), detail=(leader, size))
            return root
        if op in self._compared:
            return self._compare(op)
        if not isinstance(op.detail, Access):
            return None
        number, here, screen = op.args[0].literal or 0, op.args[2], self._screens.get(op)
        memory, offset = self.variant.memories[number], self._from_leader(number, op.args[1])
        if screen and memory.space is not Space.LOCAL:
            graph.make("touch", "void", offset, here, detail=(memory.leader, op.detail.size))
        if op in self._marks:
            graph.make("mark", "void", offset, here, detail=self._marks[op])
        if screen:
            Shadow(graph, memory, here).access(offset, op.detail.size, screen)
        return graph.true

    def _from_leader(self, number: int, offset: Op) -> Op:
        if not self.variant.memories[number].shifted:
            return offset
        return self.graph.make("add", "i64", offset, self.graph.slot("shift", number))

    def _compare(self, store: Op) -> Op | None:
        graph, (name, number, _), (_, offset, here, value) = self.graph, _base(store), store.args
        if name == Plane.MASK.value:  # equal bytes are then equal in all
            undefined = is_nonzero(graph, inverted(graph, value))
            graph.doubt(graph.make("and", "i1", here, undefined), Doubt.RACE)
            return None
        memory, offset = self.variant.memories[number], self._from_leader(number, offset)
        shadow = Shadow(graph, memory, here)
        return shadow.compared(store, offset, self.cells[memory.leader], self._compared[store])
