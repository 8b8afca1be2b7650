"""Screens for races, with or without the check: only a race could make the bytes differ.

Only work-group barriers count as order. Each memory gets the cheapest screen that suffices:

- none, if it is only read, or only updated by atomics whose order is the interpreter's or does
  not matter. For local memory that is decided between each two barriers;
- a `claim`, if each work-item uses one place, and those places ascend;
- else a shadow of tickets. A ticket stands for one work-item between two barriers, and tickets
  ascend, so one comparison says whether an earlier access is ordered before this one.

Threads share global shadows without a lock. So each task notes the range that it touched, and
their verdict only counts if those ranges do not overlap.
"""

from collections import defaultdict
from collections.abc import Sequence
from math import gcd
from typing import NamedTuple

from spirvm.diagnostics import Kind
from spirvm.engine.native.graph.building import Graph
from spirvm.engine.native.graph.folding import displaced, zero_bits
from spirvm.engine.native.graph.ops import Block, Op
from spirvm.engine.native.graph.shapes import Shapes
from spirvm.engine.native.graph.symbols import Symbol
from spirvm.engine.native.memory.accesses import Access, Action, moved
from spirvm.engine.native.variant import Slot, Variant
from spirvm.engine.native.verdicts import Declined, Doubt
from spirvm.ir.types import Space

TICKET_BYTES = 4
_WIDEST_CELL, _MOST_CELLS = 16, 256  # of one access
_COMMUTING = {"add": "add", "sub": "add"} | {x: x for x in "umin umax min max and or xor".split()}


class _Use(NamedTuple):
    op: Op
    access: Access
    number: int


class _Screen(NamedTuple):
    cell: int  # the bytes that share a ticket
    readers: bool  # whether reads leave tickets too
    same_value: bool  # whether every write stores one and the same constant
    apart: bool  # whether the lanes are sure to have different cells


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


class Races:
    def __init__(self, graph: Graph, variant: Variant, shapes: Shapes, waits: bool) -> None:
        """`waits` is whether the interpreter may let work-items take turns at a loop."""
        self.graph, self.variant, self.shapes, self._waits = graph, variant, shapes, waits
        self.cells: dict[int, int] = {}  # by leader, for each memory that has a shadow
        self.exclusive: set[int] = set()  # the leaders in which tasks' ranges must not overlap
        self.in_order = False  # whether work-items must run in the interpreter's order
        self.polls = waits  # whether a loop reads what another work-item may write
        self._screens: dict[Op, _Screen] = {}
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
        if uses and not local:
            self.exclusive.add(leader)
        if not uses or (not local and self._claim(leader, uses)):
            return
        cell = _WIDEST_CELL
        for op, access, _ in uses:
            cell = gcd(cell, access.size, max(access.alignment, 1 << zero_bits(op.args[1])))
        if any(use.access.size > cell * _MOST_CELLS for use in uses):
            raise Declined("moves a large value to or from memory that work-items share")
        self.cells[leader], same_value = cell, self._stores_one_value(uses)
        for part in parts:
            reads = any(use.access.action is Action.READ for use in part)
            for op, _, _ in part:
                readers = reads or (op in self._screens and self._screens[op].readers)
                apart = self.shapes.lanes == 1 or bool(self.shapes.stride(op.args[1]))
                self._screens[op] = _Screen(cell, readers, same_value, apart)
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
        if screen:
            shadow = _Shadow(graph, "local" if local else "global", memory.leader, here)
            self._shadow(shadow, offset, op.detail, screen)
        return graph.true

    def _shadow(self, shadow: "_Shadow", offset: Op, access: Access, screen: _Screen) -> None:
        graph = self.graph
        start = Symbol(graph, offset, "u8") * max(TICKET_BYTES // screen.cell, 1)
        start >>= max(screen.cell // TICKET_BYTES, 1).bit_length() - 1
        for cell in range(access.size // screen.cell):
            at = moved(graph, start.op, cell * TICKET_BYTES)
            if access.action is Action.READ:
                shadow.read(at, screen)
            else:
                shadow.write(at, screen)


class _Shadow:
    """For each cell, the tickets of its latest writer and of its readers."""

    def __init__(self, graph: Graph, space: str, leader: int, here: Op) -> None:
        self.graph, self.here, self.local = graph, here, space == "local"
        self.writers, self.readers = (graph.slot(x, leader, "ptr") for x in ("writers", "readers"))
        # The first of an interval is no work-item's, so it stands for several of them.
        self.interval, self.group = (self._ticket(f"{space}_{x}") for x in ("interval", "group"))
        self.foreign = self._symbol(graph.make("trunc", "i32", graph.slot("first_ticket")))
        first, lane = graph.floating("id", "i64", "linear0"), graph.floating("lane", "i64")
        own = graph.make("trunc", "i32", graph.make("add", "i64", first, lane))
        self.own = self.interval + 1 + self._symbol(own)

    def _symbol(self, op: Op) -> Symbol:
        return Symbol(self.graph, op, "i4")

    def _ticket(self, name: str) -> Symbol:
        return self._symbol(self.graph.make("ticket", "i32", detail=name))

    def _load(self, plane: Op, at: Op) -> Symbol:
        return self._symbol(self.graph.make("load", "i32", plane, at, self.here))

    def _store(self, plane: Op, at: Op, ticket: Symbol, lanes: Op) -> None:
        self.graph.make("store", "void", plane, at, lanes, ticket.op)

    def _where(self, condition: Symbol) -> Op:
        return self.graph.make("and", "i1", self.here, condition.op)

    def _unordered(self, ticket: Symbol) -> Symbol:
        """A ticket below the launch's first is left over from an earlier launch."""
        other: Symbol = ticket >= self.interval
        if not self.local:
            other = other | (ticket >= self.foreign) & (ticket < self.group)
        unordered: Symbol = other & (ticket != self.own)
        return unordered

    def _require_order(self, plane: Op, at: Op) -> None:
        self.graph.doubt(self._where(self._unordered(self._load(plane, at))), Doubt.RACE)

    def _join(self, plane: Op, at: Op, apart: bool) -> None:
        """Add this work-item to those that a cell's ticket stands for."""
        old = self._load(plane, at)
        several = (
            self.interval
            if self.local
            else old.where(old >= self.interval, self.interval, self.foreign)
        )
        new = old.where(self._unordered(old), several, self.own)
        self._store(plane, at, new, self.here)
        if not apart:
            self._store(plane, at, self.interval, self._where(self._load(plane, at) != new))

    def read(self, at: Op, screen: _Screen) -> None:
        self._require_order(self.writers, at)
        self._join(self.readers, at, screen.apart)

    def write(self, at: Op, screen: _Screen) -> None:
        if screen.readers:
            self._require_order(self.readers, at)
        if screen.same_value:
            self._join(self.writers, at, screen.apart)
            return
        self._require_order(self.writers, at)
        self._store(self.writers, at, self.own, self.here)
        if not screen.apart:
            self.graph.doubt(self._where(self._load(self.writers, at) != self.own), Doubt.RACE)
