"""Finds the allocations that pointers lead to, and turns private variables into values.

The two help each other: once a variable that holds a pointer is a value, the pointer is known.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from enum import IntEnum
from itertools import pairwise

from spirvm.diagnostics import Kind
from spirvm.engine.interpreter.plan import Plan
from spirvm.engine.native.graph.building import Graph
from spirvm.engine.native.graph.folding import displaced
from spirvm.engine.native.graph.ops import Op, Variable
from spirvm.engine.native.graph.simplifying import choices_of, simplify
from spirvm.engine.native.graph.ufuncs import inverted
from spirvm.engine.native.memory.accesses import (
    ON_MEMORY,
    Access,
    Action,
    Plane,
    candidates,
    joined,
    moved,
    piece,
)
from spirvm.engine.native.variant import Slot, Variant
from spirvm.engine.native.verdicts import Declined, Doubt
from spirvm.ir import types
from spirvm.ir.types import Space

_MOST_COPIED = 4096  # bytes
_MOST_CANDIDATES = 8
_MOST_CELLS = 256  # of one variable that becomes values


class _Guess(IntEnum):
    """Where an address may lead, when nothing more is certain. A wrong guess is a doubt."""

    NONE = 0
    BY_FLOW = 1  # to the allocations whose addresses flow into it, through memory too
    ANY = 2  # to any whose address is taken


class Allocations:
    """What is known of them before the launch."""

    def __init__(self, plan: Plan, variant: Variant) -> None:
        self.variant, self.memories = variant, variant.memories
        variables = {**plan.globals.numbers, **plan.numbers}
        self.held = {number: variable.held for variable, number in variables.items()}
        named = {plan.globals.numbers[each] for each in plan.module_variables}
        unused = {*plan.globals.numbers.values()} - named
        given = (
            *(x.number for x in variant.pointers),
            *(x[2] for x in variant.captured),
            *variant.followed,
        )
        if not unused.isdisjoint(given):  # it may have no memory
            raise Declined("is given the address of a variable that it does not name")
        self.contents = {
            number: allocation.storage.data
            for number, allocation in enumerate(plan.globals.address_space(()).allocations)
            if allocation.space is Space.CONSTANT and allocation.size
        }

    def is_private(self, number: int | None) -> bool:
        return number is not None and self.memories[number].space is Space.PRIVATE

    def attribute(self, graph: Graph, number: int, name: str) -> Op:
        if name == "space":
            return graph.const("i64", self.memories[number].space)
        if number == 0:
            return graph.const("i64", 0)
        if name == "size" and number in self.held:
            return graph.const("i64", self.held[number].size)
        return graph.slot(name, number)


def _exposed(op: Op) -> int | None:
    """The allocation whose address an op is."""
    is_address = isinstance(op.detail, Slot) and op.detail.name == "address"
    return op.detail.number if is_address and isinstance(op.detail, Slot) else None


class _Resolver:
    def __init__(self, graph: Graph, allocations: Allocations) -> None:
        self.graph, self.allocations, self.changed = graph, allocations, False
        variant = allocations.variant
        self.masks = Kind.UNINITIALIZED in variant.checks
        self.scopes = Kind.USE_AFTER_SCOPE in variant.checks
        self.captured = {(number, at): target for number, at, target in variant.captured}
        self.guess = _Guess.NONE
        self.stored: dict[int | None, list[tuple[Op, ...]]] = {}  # offsets and words, by allocation

    def source(self, op: Op) -> int | None:
        """The allocation of an address that needs no search."""
        if op.name == "read":
            return (
                self.captured.get((op.args[0].literal or 0, op.args[1].literal or 0))
                if (op.args[1].literal is not None and op.bits == 64 and op.detail is Plane.BITS)
                else None
            )
        return _exposed(op)

    def exposed(self) -> set[int]:
        """The allocations whose addresses are taken, or may be once a pointer is located."""
        found = {*self.captured.values()}
        for op in self.graph.ops():
            found.update(filter(None, map(_exposed, op.args)))
            if op.name == "attribute" and op.detail == "address":
                found.update(filter(None, (each.literal for each in choices_of(op.args[0]))))
        return found

    def survey(self) -> None:
        variant = self.allocations.variant
        # The host knows the addresses of shared memory, and may have stored them.
        shared = {each.number for each in variant.pointers if variant.memories[each.number].shared}
        self.all_exposed, self.stored = (
            self.exposed() | shared | {*variant.followed},
            defaultdict(list),
        )
        for op in self.graph.ops():
            if op.name == "write" and op.args[2].bits == 64:
                self.stored[op.args[0].literal].append(op.args[1:3])

    def written_to(self, read: Op) -> list[Op]:
        """What a read may give, as far as the writes with a known target show."""
        number, offset = (arg.final().literal for arg in read.args)
        return [
            value
            for at, value in (self.stored[number] if number and read.bits == 64 else ())
            if offset is None or at.literal in (None, offset)
        ]

    def sources(self, address: Op) -> set[int]:
        work, seen, found = [address], {address}, set()
        for op in work:
            if (number := self.source(op)) is not None:
                found.add(number)
            elif op.name not in ("atomic", "locate"):
                args = self.written_to(op) if op.name == "read" else op.args
                fresh = [arg for arg in map(Op.final, args) if arg not in seen]
                seen.update(fresh)
                work += fresh
        return found

    def locate(self, address: Op) -> Op | None:
        """`offset` then tests that the address lies in the allocation that this gives."""
        graph, root = self.graph, displaced(address)[0]
        if address.literal is not None:
            return graph.const("i32", 0)
        for term in (root, *root.args * (root.name == "add")):
            if (number := self.source(term)) is not None:
                return graph.const("i32", number)
        if self.guess is _Guess.NONE:
            return None
        if not (found := self.sources(address)) and self.guess is _Guess.BY_FLOW:
            return None
        numbers = sorted((found or self.all_exposed) - {0})
        if len(found) == len(numbers) == 1 and self.allocations.is_private(numbers[0]):
            return graph.const("i32", numbers[0])
        if len(numbers) > _MOST_CANDIDATES:
            raise Declined("follows a pointer that may lead to too many allocations")
        result = graph.const("i32", 0)
        for number in numbers:
            start, size = (
                self.allocations.attribute(graph, number, x) for x in ("address", "size")
            )
            inside = graph.make("icmp ule", "i1", graph.make("sub", "i64", address, start), size)
            result = graph.make("select", "i32", inside, graph.const("i32", number), result)
        return result

    def attribute(self, number: Op, name: str) -> Op | None:
        graph, result = self.graph, None
        for each in candidates(number) or ():
            value = self.allocations.attribute(graph, each, name)
            here = graph.make("icmp eq", "i1", number, graph.const("i32", each))
            result = graph.make("select", "i64", here, value, result) if result else value
        return result

    def offset(self, address: Op, number: Op) -> Op | None:
        graph = self.graph
        start, size = self.attribute(number, "address"), self.attribute(number, "size")
        if not start or not size:
            return None
        offset = graph.make("sub", "i64", address, start)
        return graph.unless(offset, graph.make("icmp ult", "i1", size, offset), Doubt.BOUNDS)

    def cuts(self, sides: list[tuple[Op, Op]], size: int) -> Iterator[tuple[int, int]]:
        """Where a copy's pieces start, and their sizes. A variable's members stay whole."""
        cuts, widest = {0, size}, 4
        for number, offset in sides:
            held = self.allocations.held.get(number.literal or 0)
            if held and self.allocations.is_private(number.literal) and held.size <= _MOST_COPIED:
                start, widest = offset.literal or 0, 8
                for at, leaf in types.leaves_of(held):
                    cuts.update(x for x in (at - start, at - start + leaf.size) if 0 < x < size)
        for start, end in pairwise(sorted(cuts)):
            while start < end:
                length = next(
                    n for n in (8, 4, 2, 1) if n <= min(widest, end - start) and not start % n
                )
                yield start, length
                start += length

    def copy(self, op: Op) -> Op | None:
        graph, (target, to, source, start, amount) = self.graph, op.args
        if candidates(target) is None or candidates(source) is None or amount.literal is None:
            return None
        if amount.literal > _MOST_COPIED:
            raise Declined(f"copies more than {_MOST_COPIED} bytes at once")
        assert isinstance(op.detail, tuple)
        size, pieces = amount.literal, []
        if size:
            graph.make(
                "access", "void", source, start, detail=Access(Action.READ, size, op.detail[1])
            )
            graph.make(
                "access", "void", target, to, detail=Access(Action.WRITE, size, op.detail[0])
            )
        for at, length in self.cuts([(target, to), (source, start)], size):
            place, type = (source, moved(graph, start, at)), f"i{8 * length}"
            bits, mask = graph.make("read", type, *place, detail=Plane.BITS), graph.const(type, 0)
            if self.masks:
                mask = graph.make("read", type, *place, detail=Plane.MASK)
            pieces.append((moved(graph, to, at), bits, mask))
        for at, each in enumerate(pieces):
            graph.make("write", "void", target, *each, detail=at > 0)
        return graph.true

    def constant(self, op: Op) -> Op | None:
        number, offset = (arg.literal for arg in op.args)
        if op.detail is Plane.MASK:
            numbers = candidates(op.args[0])
            clean = numbers and not any(self.allocations.memories[n].masked for n in numbers)
            return self.graph.const(op.type, 0) if clean else None
        if number is None or offset is None or number not in self.allocations.contents:
            return None
        data = self.allocations.contents[number][offset : offset + op.bits // 8]
        return self.graph.const(op.type, int.from_bytes(data.tobytes(), "little"))

    def resolve(self, op: Op) -> Op | None:
        result = None
        if op.name == "locate":
            result = self.locate(*op.args)
        elif op.name == "offset":
            result = self.offset(*op.args)
        elif op.name == "attribute":
            result = self.attribute(op.args[0], str(op.detail))
        elif op.name == "copy":
            result = self.copy(op)
        elif op.name == "read":
            result = self.constant(op)
        self.changed |= result is not None
        return result

    def promotable(self) -> dict[int, list[int]]:
        """The variables that are only used at constant offsets, each with the cuts in it."""
        cuts: dict[int, set[int]] = defaultdict(set)
        barred: set[int] = set()
        unlocated = False
        for op in self.graph.ops():
            if op.name not in ON_MEMORY and op.name != "copy":
                continue
            for number, offset in (op.args[:2], *[op.args[2:4]] * (op.name == "copy")):
                if number.literal is None:
                    choices = [each.literal for each in choices_of(number)]
                    barred.update(filter(None, choices))
                    unlocated |= None in choices
                elif offset.literal is None or op.name in ("copy", "atomic"):
                    barred.add(number.literal)
                elif self.allocations.is_private(number.literal):
                    own = cuts[number.literal]
                    size = (
                        (op.args[2] if op.name == "write" else op).bits // 8
                        if op.name in ("read", "write")
                        else 0
                    )
                    size = op.detail.size if isinstance(op.detail, Access) else size
                    if offset.literal + size > self.allocations.held[number.literal].size:
                        barred.add(number.literal)
                    elif op.name in ("read", "write"):
                        own.update((offset.literal, offset.literal + size))
        barred |= self.exposed() if unlocated else set()
        return {n: sorted(c) for n, c in cuts.items() if n not in barred and len(c) <= _MOST_CELLS}

    def run(self) -> None:
        graph = self.graph
        simplify(graph)
        while True:
            self.changed = False
            if self.guess is not _Guess.NONE:
                self.survey()
            graph.rewrite(self.resolve)
            simplify(graph)
            if cuts := self.promotable():
                graph.rewrite(_Promoter(self, cuts).change)
                simplify(graph)
            if self.changed or cuts:
                self.guess = _Guess.NONE
            elif self.guess is _Guess.ANY or all(op.name != "locate" for op in graph.ops()):
                break
            else:
                self.guess = _Guess(self.guess + 1)
        for op in graph.ops():
            if op.name in ("copy", "locate", "offset", "attribute"):
                raise Declined("copies an amount, or follows a pointer, that is not known")


class _Promoter:
    """Each cell between two cuts becomes two variables: its bits, and its mask."""

    def __init__(self, resolver: _Resolver, cuts: Mapping[int, list[int]]) -> None:
        self.graph, self.resolver, self.cuts = resolver.graph, resolver, cuts
        self.cells: dict[int, dict[int, tuple[Variable, Variable]]] = {}
        self.alive = {number: Variable(self.graph.true) for number in cuts}
        for number, own in cuts.items():
            self.cells[number] = {
                start: self._cell(f"i{8 * (end - start)}")
                for start, end in pairwise(own)
                if end - start <= 8
            }

    def _cell(self, type: str) -> tuple[Variable, Variable]:
        const = self.graph.const
        return Variable(const(type, 0)), Variable(const(type, -self.resolver.masks))

    def _within(
        self, number: int, start: int, bits: int
    ) -> Iterator[tuple[int, Variable, Variable]]:
        at = 0
        while at < bits:
            cell = self.cells[number][start + at // 8]
            yield at, *cell
            at += cell[0].initial.bits

    def change(self, op: Op) -> Op | None:
        if op.name not in ON_MEMORY or (number := op.args[0].literal or 0) not in self.cuts:
            return None
        graph, start = self.graph, op.args[1].literal or 0
        if op.name == "read":
            cells = self._within(number, start, op.bits)
            return joined(
                graph,
                [graph.get(mask if op.detail is Plane.MASK else bits) for _, bits, mask in cells],
            )
        if op.name == "write":
            for at, *variables in self._within(number, start, op.args[2].bits):
                for variable, whole in zip(variables, op.args[2:], strict=True):
                    graph.set(variable, piece(graph, whole, at, variable.initial.bits))
        elif isinstance(op.detail, Access):
            graph.doubt(inverted(graph, graph.get(self.alive[number])), Doubt.BOUNDS)
            graph.doubt(graph.const("i1", start % op.detail.alignment != 0), Doubt.BOUNDS)
        elif start == 0:
            if self.resolver.scopes:
                graph.set(self.alive[number], graph.const("i1", bool(op.detail)))
            for _, mask in self.cells[number].values() if op.detail else ():
                graph.set(mask, mask.initial)
        return graph.true


def resolve(graph: Graph, allocations: Allocations) -> None:
    """Afterwards every pointer has its `candidates`. Raises Declined."""
    _Resolver(graph, allocations).run()
