"""The exact race screen: a ticket in a shadow for each cell of memory.

A ticket stands for one work-item between two barriers. Tickets ascend, so one comparison says
whether an earlier access is ordered before this one.
"""

from typing import NamedTuple

from spirvm.engine.native.graph.building import Graph
from spirvm.engine.native.graph.ops import Op
from spirvm.engine.native.graph.symbols import Symbol
from spirvm.engine.native.memory.accesses import Access, Action, moved
from spirvm.engine.native.verdicts import Doubt

TICKET_BYTES = 4


class Screen(NamedTuple):
    cell: int  # the bytes that share a ticket
    readers: bool  # whether reads leave tickets too
    same_value: bool  # whether every write stores one and the same constant
    apart: bool  # whether the lanes are sure to have different cells


class Shadow:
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

    def _read(self, at: Op, screen: Screen) -> None:
        self._require_order(self.writers, at)
        self._join(self.readers, at, screen.apart)

    def _write(self, at: Op, screen: Screen) -> None:
        if screen.readers:
            self._require_order(self.readers, at)
        if screen.same_value:
            self._join(self.writers, at, screen.apart)
            return
        self._require_order(self.writers, at)
        self._store(self.writers, at, self.own, self.here)
        if not screen.apart:
            self.graph.doubt(self._where(self._load(self.writers, at) != self.own), Doubt.RACE)

    def access(self, offset: Op, access: Access, screen: Screen) -> None:
        start = Symbol(self.graph, offset, "u8") * max(TICKET_BYTES // screen.cell, 1)
        start >>= max(screen.cell // TICKET_BYTES, 1).bit_length() - 1
        for cell in range(access.size // screen.cell):
            at = moved(self.graph, start.op, cell * TICKET_BYTES)
            (self._read if access.action is Action.READ else self._write)(at, screen)
