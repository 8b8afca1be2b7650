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
from spirvm.engine.native.memory.accesses import Access, Action, Marked, moved
from spirvm.engine.native.memory.shadows import Screen, Shadow
from spirvm.engine.native.variant import Slot, Variant
from spirvm.engine.native.verdicts import Declined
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


def _loop_of(op: Op) -> Loop | None:
    return op.block.loop if op.block else None


def _cell(uses: Sequence[_Use]) -> int:
    """The most bytes that none of the accesses divides."""
    starts = (max(access.alignment, 1 << zero_bits(op.args[1])) for op, access, _ in uses)
    return gcd(_WIDEST_CELL, *starts, *(use.access.size for use in uses))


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
        same_value = self._stores_one_value(uses)
        if not local and not same_value and self._mark(leader, uses):
            return
        if not local:
            self.exclusive.add(leader)
        self.cells[leader] = cell = _cell(uses)
        if any(use.access.size > cell * _MOST_CELLS for use in uses):
            raise Declined("moves a large value to or from memory that work-items share")
        for part in parts:
            reads = any(use.access.action is Action.READ for use in part)
            for op, _, _ in part:
                readers = reads or (op in self._screens and self._screens[op].readers)
                apart = self.shapes.lanes == 1 or bool(self.shapes.stride(op.args[1]))
                self._screens[op] = Screen(cell, readers, same_value, apart)
        self.polls |= any(
            access.action is not Action.WRITE and op.block and op.block.loop
            for op, access, _ in uses
        )

    def _stores_one_value(self, uses: Sequence[_Use]) -> bool:
        writes = [use for use in uses if use.access.action is not Action.READ]
        bases = {Slot("data", use.number) for use in writes}
        stores = [
            op for op in self.graph.ops() if op.name == "store" and op.args[0].detail in bases
        ]
        values = {op.args[3] for op in stores}
        if Kind.SAME_VALUE_RACE in self.variant.checks or len(values) != 1:
            return False
        [value] = values
        whole = Access(Action.WRITE, value.bits // 8, value.bits // 8)
        return (
            value.literal is not None
            and len(bases) == 1
            and all(use.access == whole for use in writes)
        )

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
        if not isinstance(op.detail, Access):
            return None
        (number, offset, here), screen = op.args, self._screens.get(op)
        memory, writes = (
            self.variant.memories[number.literal or 0],
            op.detail.action is not Action.READ,
        )
        if memory.shifted:
            offset = graph.make("add", "i64", offset, graph.slot("shift", number.literal or 0))
        local = memory.space is Space.LOCAL
        # A rollback must keep to the range, where the rest may be the host's.
        if (screen and not local) or (
            memory.shared and writes and memory.leader not in self.exclusive
        ):
            graph.make("touch", "void", offset, here, detail=(memory.leader, op.detail.size))
        if op in self._marks:
            graph.make("mark", "void", offset, here, detail=self._marks[op])
        if screen:
            shadow = Shadow(graph, "local" if local else "global", memory.leader, here)
            shadow.access(offset, op.detail, screen)
        return graph.true
