"""Turns accesses into bounds tests, and into loads and stores at their places in real memory.

`load` and `store` take a base, an offset and the lanes that do it. Private variables lie in a
frame for each vector of work-items, their lanes interleaved, so that one index is one vector.
"""

from collections import defaultdict
from collections.abc import Iterator
from math import gcd

from spirvm.diagnostics import Kind
from spirvm.engine.native.graph.building import Graph
from spirvm.engine.native.graph.folding import displaced
from spirvm.engine.native.graph.ops import Op, Variable
from spirvm.engine.native.graph.ufuncs import inverted, is_nonzero
from spirvm.engine.native.memory.accesses import (
    ON_MEMORY,
    Access,
    Action,
    Plane,
    Saved,
    candidates,
    joined,
    moved,
    piece,
)
from spirvm.engine.native.memory.resolving import Allocations
from spirvm.engine.native.variant import Slot
from spirvm.engine.native.verdicts import Declined, Doubt
from spirvm.ir.types import Space


class Placer:
    """An `access` stays for the race screen, with one allocation and the lanes that use it."""

    def __init__(self, graph: Graph, allocations: Allocations) -> None:
        self.graph, self.allocations, self.memories = graph, allocations, allocations.memories
        checks = allocations.variant.checks
        self.masks, self.scopes = Kind.UNINITIALIZED in checks, Kind.USE_AFTER_SCOPE in checks
        self.writable = {memory.leader for memory in self.memories if not memory.read_only}
        self.units: dict[int, int] = defaultdict(lambda: 8)  # the bytes that stay together
        for op in graph.ops():
            if op.name in ("read", "write", "atomic"):
                size = (op.args[2] if op.name == "write" else op).bits // 8
                root, distance = displaced(op.args[1])
                for number in filter(allocations.is_private, candidates(op.args[0]) or ()):
                    self.units[number] = gcd(self.units[number], size, root.literal or distance)
        for op in graph.ops():  # it is an access's alignment that is tested, not each member's
            if isinstance(op.detail, Access):
                for number in self.units.keys() & (candidates(op.args[0]) or ()):
                    self.units[number] = gcd(self.units[number], displaced(op.args[1])[1])
        self.starts: dict[int, int] = {}
        self.private_bytes = 0  # a work-item's, in each plane
        for number in self.units:
            self.starts[number] = self.private_bytes
            self.private_bytes += self._room(number)
        self.alive: dict[int, Variable] = defaultdict(lambda: Variable(graph.true))
        graph.rewrite(self._place)

    def _room(self, number: int) -> int:
        size = self.allocations.held[number].size
        return size + -size % 8

    def _each(self, number: Op) -> Iterator[tuple[int, Op]]:
        """Each allocation, and whether a lane's pointer is in it."""
        graph, numbers = self.graph, [each for each in candidates(number) or () if each]
        for each in numbers:
            here = graph.make("icmp eq", "i1", number, graph.const("i32", each))
            yield each, here if len(numbers) > 1 else graph.true

    def _places(self, number: int, offset: Op, plane: Plane, bits: int) -> list[tuple[Op, Op, int]]:
        """The base, offset and width of each part."""
        graph, make = self.graph, self.graph.make
        if not self.allocations.is_private(number):
            return [(graph.slot(plane.value, number, "ptr"), offset, bits)]
        unit, lanes = self.units[number], graph.floating("lanes", "i64")
        own = make("mul", "i64", graph.floating("lane", "i64"), graph.const("i64", unit))
        start = self.starts[number] + self.private_bytes * (plane is Plane.MASK)
        rows = (moved(graph, offset, start + at) for at in range(0, bits // 8, unit))
        offsets = [make("add", "i64", make("mul", "i64", row, lanes), own) for row in rows]
        return [(graph.floating("frame", "ptr"), each, 8 * unit) for each in offsets]

    def _end(self, number: int, size: int) -> Op:
        """The lowest offset at which so many bytes do not fit."""
        if (whole := self.allocations.attribute(self.graph, number, "size").literal) is None:
            return self.graph.floating("slot", "i64", Slot("end", number, size))
        return self.graph.const("i64", max(whole + 1 - size, 0))

    def _screen(self, op: Op, access: Access) -> None:
        graph, (number, offset), variant = self.graph, op.args, self.allocations.variant
        graph.doubt(graph.make("icmp eq", "i1", number, graph.const("i32", 0)), Doubt.BOUNDS)
        for each, here in self._each(number):
            memory, alignment = self.memories[each], access.alignment
            private = memory.space is Space.PRIVATE
            if (memory.read_only and access.action is not Action.READ) or (
                private and access.atomic
            ):
                graph.doubt(here, Doubt.BOUNDS)
            graph.make("within", "void", offset, self._end(each, access.size), here)
            if private:
                alignment = (
                    max(alignment, self.units.get(each, 1)) if offset.literal is None else alignment
                )
                dead = inverted(graph, graph.get(self.alive[each]))
                graph.doubt(graph.make("and", "i1", here, dead), Doubt.BOUNDS)
            low = graph.make("and", "i64", offset, graph.const("i64", alignment - 1))
            graph.doubt(graph.make("and", "i1", here, is_nonzero(graph, low)), Doubt.BOUNDS)
            if any(each in pair for pair in variant.apart):
                graph.make("touch", "void", offset, here, detail=(variant.span(each), access.size))
            lasts = not private and memory.space is not Space.LOCAL
            if lasts and access.action is not Action.READ and not memory.read_only:
                detail = Saved(each, access.size, memory.masked, memory.shared)
                graph.make("save", "void", offset, here, detail=detail)
            if not private and memory.leader in self.writable:
                graph.make("access", "void", graph.const("i32", each), offset, here, detail=access)

    def _read(self, op: Op, plane: Plane) -> Op:
        graph, (number, offset) = self.graph, op.args
        result = None
        for each, here in self._each(number):
            value = graph.const(op.type, 0)
            if plane is Plane.BITS or self.memories[each].masked:
                places = self._places(each, offset, plane, op.bits)
                value = joined(graph, [graph.make("load", f"i{n}", *at, here) for *at, n in places])
                value = inverted(graph, value) if plane is Plane.MASK else value
            result = graph.make("select", op.type, here, value, result) if result else value
        return result or graph.const(op.type, 0)

    def _store(self, number: int, offset: Op, here: Op, plane: Plane, value: Op) -> None:
        for at, (base, place, bits) in enumerate(self._places(number, offset, plane, value.bits)):
            part = piece(self.graph, value, at * bits, bits)
            self.graph.make("store", "void", base, place, here, part)

    def _note_change(self, number: int, offset: Op, here: Op, type: str) -> None:
        """A rollback must leave alone the bytes between, which may be the host's."""
        graph, memory = self.graph, self.memories[number]
        if memory.shared and not memory.read_only:
            changed = graph.slot("changed", number, "ptr")
            graph.make("store", "void", changed, offset, here, graph.const(type, -1))

    def _write(self, op: Op) -> None:
        graph, (number, offset, bits, mask) = self.graph, op.args
        for each, here in self._each(number):
            memory = self.memories[each]
            undefined = graph.make("and", "i1", here, is_nonzero(graph, mask))
            if memory.space is Space.GLOBAL and not op.detail:
                graph.doubt(undefined, Doubt.UNDEFINED)
            elif not memory.masked:
                graph.doubt(undefined, Doubt.PADDING)
            self._note_change(each, offset, here, bits.type)
            self._store(each, offset, here, Plane.BITS, bits)
            if memory.masked:
                self._store(each, offset, here, Plane.MASK, inverted(graph, mask))

    def _update(self, op: Op) -> Op:
        graph, (number, offset, *values) = self.graph, op.args
        result = None
        for each, here in self._each(number):
            if not self.allocations.is_private(each):
                self._note_change(each, offset, here, op.type)
                place = graph.slot(Plane.BITS.value, each, "ptr"), offset, here
                old = graph.make("update", op.type, *place, *values, detail=op.detail)
                result = graph.make("select", op.type, here, old, result) if result else old
        return result or graph.const(op.type, 0)

    def _lifetime(self, op: Op) -> None:
        graph, (number, offset) = self.graph, (arg.literal for arg in op.args)
        if number is None or offset is None:
            raise Declined("marks the lifetime of a variable that is not known")
        if offset == 0 and self.scopes:
            graph.set(self.alive[number], graph.const("i1", bool(op.detail)))
        if offset == 0 and op.detail and self.masks and number in self.starts:
            start, unit = self.starts[number] + self.private_bytes, self.units[number]
            graph.make("fill", "void", detail=(start, self._room(number), unit))

    def _place(self, op: Op) -> Op | None:
        if op.name not in ON_MEMORY:
            return None
        if isinstance(op.detail, Plane):
            return self._read(op, op.detail)
        if op.name == "atomic":
            return self._update(op)
        if isinstance(op.detail, Access):
            self._screen(op, op.detail)
        elif op.name == "write":
            self._write(op)
        else:
            self._lifetime(op)
        return self.graph.true
