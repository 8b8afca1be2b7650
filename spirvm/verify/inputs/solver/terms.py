"""The values of a recorded launch, as terms over its inputs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np
import z3

from spirvm.ir import types
from spirvm.ir.analysis.accesses import CASTS, moves, short_name
from spirvm.ir.ssa import Node
from spirvm.lanes.values import MaskedLeaf, Pointer, leaves, plain
from spirvm.memory.allocation import Allocation
from spirvm.verify.inputs.recipes import Cell, Layout
from spirvm.verify.inputs.solver import operations
from spirvm.verify.inputs.solver.operations import Expression, from_bits, to_bits
from spirvm.verify.inputs.usage import IDS, WORK_ITEM
from spirvm.verify.inspect.history import History, Step

_DEEPEST = 100  # steps back; beyond them a value is taken as it was
_MOST_TERMS = 4000
_MOST_LEAVES = 64
_LARGEST_CIRCUIT = 100
_ACCESSES = ("OpLoad", "OpStore", "vloadn", "vstoren")


class Term(NamedTuple):
    """Of a pointer, the expression says that it points where it did."""

    expression: Expression
    cells: frozenset[Cell]  # those that it depends on
    circuit: int = 0  # a bit for each unit of cost, so that a shared part counts once


Leaves = Sequence[Term | None]  # None for a leaf that depends on no cell


def joined(expression: Expression, parts: Sequence[Term]) -> Term:
    cells = frozenset[Cell]().union(*(part.cells for part in parts))
    return Term(expression, cells, reduce(or_, (part.circuit for part in parts), 0))


class Cells:
    """The numbers that may be changed, which every module's terms share."""

    def __init__(self, layouts: Mapping[int, Layout]) -> None:
        self.layouts, self.context = layouts, z3.Context()
        self._symbols: dict[Cell, Term] = {}
        self._units = 0

    def __getitem__(self, cell: Cell) -> Term:
        """Its bits. The cells of WORK_ITEM are a global id, less the offset."""
        if cell not in self._symbols:
            index, at = cell
            size = 8 if index == WORK_ITEM else self.layouts[index].dtype(at).itemsize
            symbol = z3.BitVec(f"{index}.{at}", 8 * size, self.context)
            self._symbols[cell] = Term(symbol, frozenset([cell]))
        return self._symbols[cell]

    def circuit(self, cost: int) -> int:
        """So many bits that no term has yet."""
        self._units += cost
        return (1 << cost) - 1 << self._units - cost

    def number(self, bits: int, size: int) -> Term:
        return Term(z3.BitVecVal(bits, 8 * size, self.context), frozenset())


class _Byte(NamedTuple):
    whole: Term  # bits
    at: int


def _assembled(parts: Sequence[_Byte]) -> Term:
    whole = parts[0].whole
    in_order = all(part.whole is whole and part.at == at for at, part in enumerate(parts))
    if in_order and whole.expression.size() == 8 * len(parts):
        return whole
    pieces = [z3.Extract(8 * at + 7, 8 * at, term.expression) for term, at in reversed(parts)]
    bits = z3.simplify(z3.Concat(pieces)) if len(pieces) > 1 else pieces[0]
    return joined(bits, [part.whole for part in parts])


def raw_bits(leaf: MaskedLeaf, of: types.Leaf, position: int) -> int:
    if isinstance(value := plain(leaf), Pointer):
        return 0
    number = value[position % len(value)] if isinstance(value, np.ndarray) else value
    return int(np.array(number, of.dtype).view(of.raw))


class Terms:
    """With `free_ids`, the ids of a work-item are unknowns too."""

    def __init__(
        self,
        history: History,
        cells: Cells,
        sources: Mapping[Node, set[int]],
        free_ids: bool = False,
    ) -> None:
        self.history, self.cells, self.sources = history, cells, sources
        self.open = {*cells.layouts, *[WORK_ITEM] * free_ids}
        # By work-item: what keeps its addresses as they were, and its arithmetic defined.
        self.guards: dict[int, list[Term]] = defaultdict(list)
        self.cut_short = False
        self._known: dict[tuple[Node, int, int], Leaves] = {}
        self._bits: dict[tuple[Node, int, int, int], Term] = {}
        self._parameters = {n: at for at, n in enumerate(history.plan.program.body.parameters)}
        self._depth = 0

    def may_vary(self, node: Node) -> bool:
        return not self.open.isdisjoint(self.sources.get(node, ()))

    def of(self, step: Step) -> Leaves:
        key, count = step.key[:3], step.node.type.leaves
        if not self.may_vary(step.node) or count > _MOST_LEAVES:
            return [None] * count
        if key not in self._known:
            if self._depth > _DEEPEST or len(self._known) > _MOST_TERMS:
                self.cut_short = True
                return [None] * count
            self._depth += 1
            try:
                self._known[key] = self._make(step) or [None] * count
            except z3.Z3Exception:  # an ill-typed instruction that spirvm tolerates
                self._known[key], self.cut_short = [None] * count, True
            self._depth -= 1
        return self._known[key]

    def as_it_was(self, step: Step, at: int = 0) -> Term:
        of = [leaf for _, leaf in types.leaves_of(step.node.type)][at]
        bits = raw_bits([*leaves(step.value)][at], of, step.position)
        return Term(from_bits(self.cells.number(bits, of.size).expression, of), frozenset())

    def leaf(self, step: Step, at: int = 0) -> Term:
        """A scalar goes with every component."""
        at %= step.node.type.leaves
        return self.of(step)[at] or self.as_it_was(step, at)

    def _make(self, step: Step) -> Leaves | None:
        node, name = step.node, short_name(step.node)
        if not step.computed:
            index = self._parameters.get(node, WORK_ITEM)
            if index not in self.cells.layouts or isinstance(node.type, types.Pointer):
                return None
            kinds = enumerate(leaf for _, leaf in types.leaves_of(node.type))
            return [self._typed(self.cells[index, at], of) for at, of in kinds]
        if name == "BuiltIn":
            return self._ids(node) if node.operands[0] in IDS else None
        operands = self.history.operands(step)
        if name == "OpPhi":
            return self.of(operands[0])
        if name in _ACCESSES:
            return self._load(step, operands)
        if isinstance(node.type, types.Pointer):
            return [self._address(operands)]
        if name in CASTS and name != "OpCopyObject":
            return self._cast(operands[0], node.type)
        if name in ("OpAny", "OpAll") and types.scalar_of(operands[0].node.type) is types.BOOL:
            parts = [self.leaf(operands[0], at) for at in range(operands[0].node.type.leaves)]
            join = z3.Or if name == "OpAny" else z3.And
            return [joined(join([part.expression for part in parts]), parts)]
        if operations.is_known(node):
            return [self._computed(step, operands, at) for at in range(node.type.leaves)]
        return self._rearranged(node, operands)

    def _ids(self, node: Node) -> Leaves:
        grid, found = self.history.grid, []
        for at, (_, of) in enumerate(types.leaves_of(node.type)):
            place, cells, _ = self.cells[WORK_ITEM, at]
            size = grid.local_size[at]
            ids = (place + grid.global_offset[at], z3.URem(place, size), z3.UDiv(place, size))
            found.append(Term(from_bits(ids[IDS.index(node.operand(0, str))], of), cells))
        return found

    def _computed(self, step: Step, operands: Sequence[Step], at: int) -> Term | None:
        if not any(self.of(each)[at % each.node.type.leaves] for each in operands):
            return None
        parts = [self.leaf(each, at) for each in operands]
        expressions = [part.expression for part in parts]
        if (needed := operations.precondition(step.node, expressions)) is not None:
            self.guards[step.item].append(joined(needed, parts))
        term = joined(operations.apply(step.node, expressions), parts)
        circuit = term.circuit | self.cells.circuit(operations.cost(step.node, expressions))
        if circuit.bit_count() > _LARGEST_CIRCUIT:
            self.cut_short = True
            return None
        return term._replace(circuit=circuit)

    def _rearranged(self, node: Node, operands: Sequence[Step]) -> Leaves | None:
        if not node.op.startswith(("OpComposite", "OpVectorShuffle", "Resize")):
            return None
        parts = [leaf for each in operands for leaf in self.of(each)]
        if node.op == "OpVectorShuffle":
            return [parts[at] if at < len(parts) else None for at in node.words()]
        if node.op in ("OpCompositeConstruct", "Resize"):
            return [*parts, None][: node.type.leaves]
        of, start = operands[-1].node.type, 0
        for index in node.words():
            assert isinstance(of, types.Composite)
            start, of = start + sum(of.member(at).leaves for at in range(index)), of.member(index)
        if node.op == "OpCompositeExtract":
            return parts[start : start + of.leaves]
        member, whole = parts[: of.leaves], parts[of.leaves :]
        return [*whole[:start], *member, *whole[start + of.leaves :]]

    def _address(self, operands: Sequence[Step]) -> Term | None:
        parts = []
        for each in operands:
            if each.node.type.leaves == 1 and (term := self.of(each)[0]):
                if not isinstance(each.node.type, types.Pointer):
                    term = joined(term.expression == self.as_it_was(each).expression, [term])
                parts.append(term)
        return joined(z3.And([part.expression for part in parts]), parts) if parts else None

    @staticmethod
    def _typed(bits: Term, of: types.Leaf) -> Term | None:
        usable = bits.cells and isinstance(of, types.Scalar)
        return joined(from_bits(bits.expression, of), [bits]) if usable else None

    def _byte_of(self, step: Step, offset: int) -> _Byte | None:
        """Of a value as it is in memory."""
        for at, (start, of) in enumerate(types.leaves_of(step.node.type)):
            if start <= offset < start + of.size and isinstance(of, types.Scalar):
                if (key := (*step.key[:3], at)) not in self._bits:
                    term = self.leaf(step, at)
                    self._bits[key] = joined(to_bits(term.expression, of), [term])
                return _Byte(self._bits[key], offset - start)
        return None

    def _cast(self, source: Step, to: types.Type) -> Leaves | None:
        if not any(self.of(source)):
            return None
        found = []
        for start, of in types.leaves_of(to):
            parts = [b for at in range(of.size) if (b := self._byte_of(source, start + at))]
            found.append(self._typed(_assembled(parts), of) if len(parts) == of.size else None)
        return found

    def _byte_at(self, allocation: Allocation, position: int, time: int) -> _Byte | None:
        while write := self.history.last_write(allocation, position, time):
            step, inside = write
            if short_name(step.node) in _ACCESSES:
                stored = next(moves(step.node)).value
                value = next(each for each in self.history.operands(step) if each.node is stored)
                return (
                    self._byte_of(value, inside) if value.node.type.leaves <= _MOST_LEAVES else None
                )
            if not step.node.op.startswith("OpCopyMemory") or not (read := step.read()):
                return None
            allocation, position, time = read[0], read[1] + inside, step.event.time
        if (index := allocation.argument) is None or index not in self.cells.layouts:
            return None
        offset = (
            position % allocation.stride if allocation.stride else position
        ) - allocation.start
        place = self.cells.layouts[index].find(offset)
        return place and _Byte(self.cells[index, place[0]], place[1])

    def _load(self, step: Step, operands: Sequence[Step]) -> Leaves | None:
        if not (read := step.read()):
            return None
        if guard := self._address(operands):
            self.guards[step.item].append(guard)
        (allocation, position), found = read, list[Term | None]()
        for (start, of), leaf in zip(
            types.leaves_of(step.node.type), leaves(step.value), strict=True
        ):
            places = range(position + start, position + start + of.size)
            parts = [self._byte_at(allocation, at, step.event.time) for at in places]
            if not any(part and part.whole.cells for part in parts):
                found.append(None)
                continue
            was = (
                None
                if all(parts)
                else self.cells.number(raw_bits(leaf, of, step.position), of.size)
            )
            filled = [part or _Byte(was, at) for at, part in enumerate(parts) if was]
            found.append(self._typed(_assembled(filled or [*filter(None, parts)]), of))
        return found
