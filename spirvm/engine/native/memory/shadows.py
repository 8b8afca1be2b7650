"""The exact race screen: a ticket in a shadow for each cell of memory.

A ticket stands for one work-item between two barriers. Tickets ascend, so one comparison says
whether an earlier access is ordered before this one.

Work-items may write one value to a cell together. Where that is expected, each store is compared
with what the cell holds. One that changes what was written before also counts as a read, so that
no order of the writers can hide a second value.
"""

from typing import NamedTuple

from spirvm.engine.native.graph.building import Graph
from spirvm.engine.native.graph.ops import Op
from spirvm.engine.native.graph.symbols import Symbol
from spirvm.engine.native.memory.accesses import moved
from spirvm.engine.native.variant import Memory
from spirvm.engine.native.verdicts import Doubt
from spirvm.ir.types import Space

TICKET_BYTES = 4


class Screen(NamedTuple):
    cell: int  # the bytes that share a ticket
    writes: bool  # or counts as if it did
    readers: bool  # whether reads leave tickets too
    why: Doubt  # for a reader and a writer
    rewriting: Doubt | None  # for a second writer; None if stores are compared
    apart: bool  # whether the lanes are sure to have different cells


class Shadow:
    """For each cell, the tickets of its latest writer and of its readers."""

    def __init__(self, graph: Graph, memory: Memory, here: Op) -> None:
        self.graph, self.memory, self.here = graph, memory, here
        self.local = memory.space is Space.LOCAL
        space, planes = "local" if self.local else "global", ("writers", "readers")
        self.writers, self.readers = (graph.slot(x, memory.leader, "ptr") for x in planes)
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

    def _require_order(self, plane: Op, at: Op, why: Doubt = Doubt.RACE) -> None:
        self.graph.doubt(self._where(self._unordered(self._load(plane, at))), why)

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

    def _read(self, at: Op, screen: Screen) -> None:
        self._require_order(self.writers, at, screen.why)
        self._join(self.readers, at, screen.apart)

    def _write(self, at: Op, screen: Screen) -> None:
        if screen.readers:
            self._require_order(self.readers, at, screen.why)
        if screen.rewriting:
            self._require_order(self.writers, at, screen.rewriting)
            self._store(self.writers, at, self.own, self.here)
            if not screen.apart:
                lost = self._load(self.writers, at) != self.own
                self.graph.doubt(self._where(lost), screen.rewriting)

    def _tickets(self, offset: Op, size: int, cell: int) -> list[Op]:
        start = Symbol(self.graph, offset, "u8") * max(TICKET_BYTES // cell, 1)
        start >>= max(cell // TICKET_BYTES, 1).bit_length() - 1
        return [moved(self.graph, start.op, at * TICKET_BYTES) for at in range(size // cell)]

    def access(self, offset: Op, size: int, screen: Screen) -> None:
        for at in self._tickets(offset, size, screen.cell):
            (self._write if screen.writes else self._read)(at, screen)

    def compared(self, store: Op, offset: Op, cell: int, apart: bool) -> Op:
        """Makes a store again, with its screen. `offset` is from the leader's start."""
        graph, (*place, value), here = self.graph, store.args, self.here

        def differs() -> Op:
            held = graph.make("load", value.type, *place)
            return graph.make("and", "i1", here, graph.make("icmp ne", "i1", held, value))

        changing = Shadow(graph, self.memory, differs())
        for at in self._tickets(offset, value.bits // 8, cell):
            changing._require_order(self.writers, at)
            was_written = self._load(self.writers, at) >= (
                self.interval if self.local else self.foreign
            )
            rewriting = Shadow(graph, self.memory, changing._where(was_written))
            rewriting._join(self.readers, at, apart)
            self._join(self.writers, at, apart)
        made = graph.remake(store)
        if not apart:
            graph.doubt(differs(), Doubt.RACE)
        return made
