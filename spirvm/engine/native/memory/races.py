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
from math import gcd
from typing import NamedTuple

from spirvm.diagnostics import Kind
from spirvm.engine.native.graph.building import Graph
from spirvm.engine.native.graph.folding import displaced, zero_bits
from spirvm.engine.native.graph.ops import Block, Loop, Op
from spirvm.engine.native.graph.shapes import Shapes
from spirvm.engine.native.graph.ufuncs import inverted, is_nonzero
from spirvm.engine.native.memory.accesses import Access, Action, Marked, Plane, moved
from spirvm.engine.native.memory.shadows import Screen, Shadow
from spirvm.engine.native.variant import Slot, Variant
from spirvm.engine.native.verdicts import Declined, Doubt
from spirvm.ir.types import Space

MOST_MARKS = 56  # set at once: the bits that a word holds, from any bit of its first byte
_WIDEST_CELL, _MOST_CELLS = 16, 256  # of one access
_COMMUTING = {"add": "add", "sub": "add"} | {x: x for x in "umin umax min max and or xor".split()}


class _Use(NamedTuple):
    op: Op
    access: Access
    number: int


def _intervals(graph: Graph, memory: str) -> list[set[Block]]:
    """The blocks that can run between the start or a barrier, and the next barrier."""

    def ends(block: Block) -> bool:
        return block.barrier is not None and block.barrier.orders(memory)

    found = []
    for start in (graph.blocks[0], *(b.successors[0] for b in graph.blocks if ends(b))):
        work, reached = [start], {start}
        for block in work:
            fresh = [] if ends(block) else [b for b in block.successors if b not in reached]
            reached.update(fresh)
            work += fresh
        found.append(reached)
    return found


def _base(store: Op) -> Slot:
    assert isinstance(slot := store.args[0].detail, Slot)
    return slot


def _loop_of(op: Op) -> Loop | None:
    return op.block.loop if op.block else None


def _cell(uses: Sequence[_Use]) -> int:
    """The most bytes that none of the accesses divides."""
    starts = (max(access.alignment, 1 << zero_bits(op.args[1])) for op, access, _ in uses)
    return gcd(_WIDEST_CELL, *starts, *(use.access.size for use in uses))


def _by_place(uses: list[_Use]) -> list[list[_Use]]:
    """Apart, if they are at constant distances in one allocation, as a struct of counters is."""
    offsets = (displaced(use.op.args[1]) for use in uses)
    places = [(root, at) if root.literal is None else (None, root.literal) for root, at in offsets]
    roots = {(use.number, root) for use, (root, _) in zip(uses, places, strict=True)}
    if len(roots) > 1 or any(root and root.name != "slot" for _, root in roots):
        return [uses]
    parts: list[list[_Use]] = []
    end = 0
    for (_, at), use in sorted(zip(places, uses, strict=True), key=lambda pair: pair[0][1]):
        if not parts or at >= end:
            parts.append([])
            end = at
        parts[-1].append(use)
        end = max(end, at + use.access.size)
    return parts


def _covers(first: _Use, later: _Use) -> bool:
    """Whether a work-item that comes to one access has just made the other on the same bytes."""
    assert first.op.block and later.op.block
    is_before = later.op.block.dominators >> first.op.block.position & 1
    return bool(is_before) and later.access.size <= first.access.size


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
            if isinstance(op.detail, Access) and not variant.alone:
                number = op.args[0].literal or 0
                uses[variant.memories[number].leader].append(_Use(op, op.detail, number))
        intervals = _intervals(graph, "local") if uses else []
        for leader, own in uses.items():
            local = variant.memories[leader].space is Space.LOCAL
            parts = [[use for use in own if use.op.block in blocks] for blocks in intervals]
            if local or not all(self._is_harmless(each, local) for each in _by_place(own)):
                self._choose(leader, parts if local else [own], local)
        graph.rewrite(self._change)

    def _is_harmless(self, uses: Sequence[_Use], local: bool) -> bool:
        atomics = [use.access.atomic for use in uses if use.access.atomic]
        if len(atomics) < len(uses):
            return all(use.access.action is Action.READ for use in uses)
        kinds = {
            (_COMMUTING.get(each.name), use.access.size)
            for each, use in zip(atomics, uses, strict=True)
        }
        if len(kinds) == 1 and kinds.pop()[0] and self._wanted.isdisjoint(atomics):
            for atomic in atomics:
                atomic.locked |= not local
            return True
        # The interpreter runs an instruction outside all loops once, in work-item order.
        once = len({*atomics}) <= 1 and not any(use.op.block and use.op.block.loop for use in uses)
        once &= not (self._waits and uses)
        self.in_order |= once and bool(uses) and not local
        return once

    def _choose(self, leader: int, parts: list[list[_Use]], local: bool) -> None:
        parts = [uses for uses in parts if not self._is_harmless(uses, local)]
        uses = [*dict.fromkeys(use for part in parts for use in part)]
        if not uses:
            return
        if not local and self._claim(leader, uses):
            self.exclusive.add(leader)
            return
        stores = self._stores(leader)
        may_share = Kind.SAME_VALUE_RACE not in self.variant.checks and all(
            access.action is Action.READ or (access.plain and not access.atomic)
            for _, access, _ in uses
        )
        # A flag, which many work-items are likely to set.
        values = {op.args[3] for op in stores if _base(op).name == Plane.BITS.value}
        is_flag = len(values) == 1 and values.pop().literal is not None
        if not local and not (may_share and is_flag) and self._mark(leader, uses):
            return
        if not local:
            self.exclusive.add(leader)
        cell, rewriting = _cell(uses), Doubt.REWRITES if may_share else Doubt.RACE
        if compares := may_share and (is_flag or not self.variant.assumes_one_writer):
            self._compared |= {op: self._are_apart(op, op.args[3].bits // 8) for op in stores}
            cell = gcd(cell, *(op.args[3].bits // 8 for op in stores))
        self.cells[leader] = cell
        if any(use.access.size > cell * _MOST_CELLS for use in uses):
            raise Declined("moves a large value to or from memory that work-items share")
        for part in parts:
            reads = compares or any(use.access.action is Action.READ for use in part)
            for op, _, _ in part:
                readers = reads or (op in self._screens and self._screens[op].readers)
                why = None if compares else rewriting
                self._screens[op] = Screen(cell, readers, why, self._are_apart(op, cell))
        self.polls |= any(
            access.action is not Action.WRITE and op.block and op.block.loop
            for op, access, _ in uses
        )

    def _are_apart(self, op: Op, size: int) -> bool:
        """Whether the lanes of an access or a store are sure to be so many bytes apart."""
        return self.shapes.lanes == 1 or abs(self.shapes.stride(op.args[1]) or 0) >= size

    def _stores(self, leader: int) -> list[Op]:
        """Those to a memory's bytes, and to its mask."""
        numbers = [n for n, memory in enumerate(self.variant.memories) if memory.leader == leader]
        bases = {Slot(plane.value, number) for number in numbers for plane in Plane}
        return [op for op in self.graph.ops() if op.name == "store" and op.args[0].detail in bases]

    def _claim(self, leader: int, uses: Sequence[_Use]) -> bool:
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

    def _mark(self, leader: int, uses: Sequence[_Use]) -> bool:
        """Marks are safe anywhere. This only says no where one would probably be met again."""
        places: dict[tuple[Op, ...], list[_Use]] = defaultdict(list)
        firsts: dict[tuple[Op, ...], list[_Use]] = defaultdict(list)
        for use in uses:
            places[use.op.args].append(use)
            if not any(_covers(first, use) for first in firsts[use.op.args]):
                firsts[use.op.args].append(use)
        marking = [use for own in firsts.values() for use in own]
        cell = _cell(marking)
        if (
            not self.variant.assumes_once
            or any(use.access.atomic or use.access.size > cell * MOST_MARKS for use in uses)
            or any(all(use.access.action is Action.READ for use in own) for own in places.values())
            or any(_loop_of(use.op) is not _loop_of(use.op.args[1]) for use in marking)
        ):
            return False
        self.cells[leader] = cell
        self._marks |= {use.op: Marked(leader, cell, use.access.size // cell) for use in marking}
        self.polls |= any(
            access.action is Action.READ and _loop_of(op) is not _loop_of(op.args[1])
            for op, access, _ in uses
        )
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
        is_local, writes = memory.space is Space.LOCAL, op.detail.action is not Action.READ
        # A rollback must keep to the range, where the rest may be the host's.
        if (screen and not is_local) or (
            memory.shared and writes and memory.leader not in self.exclusive
        ):
            graph.make("touch", "void", offset, here, detail=(memory.leader, op.detail.size))
        if op in self._marks:
            graph.make("mark", "void", offset, here, detail=self._marks[op])
        if screen:
            Shadow(graph, memory, here).access(offset, op.detail, screen)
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
