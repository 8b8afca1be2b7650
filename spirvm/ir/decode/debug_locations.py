"""Where one function keeps each source variable, at each of its instructions."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from spirvm.diagnostics import Error
from spirvm.ir.analysis.flow import incoming
from spirvm.ir.decode.debug_records import Cursor, Record
from spirvm.ir.module import Module
from spirvm.ir.ssa import Block, Function, Node, Variable

_ADDRESS_SPACE = ["Constu", "Swap", "Xderef"]  # how clang says which one a variable is in


class Piece(NamedTuple):
    """What holds a variable, or some of its bits."""

    node: Node
    loads: int  # 0 if the node's value is it, 1 if the node points to it, 2 if to its address
    offset: int = 0  # in the variable, in bits
    bits: int | None = None  # None for the whole


class _Change(NamedTuple):
    """From `position` on, some bits are in `piece`, or nowhere."""

    position: int
    offset: int
    bits: int | None
    piece: Piece | None

    def overlaps(self, offset: int, bits: int | None) -> bool:
        if bits is None or self.bits is None:
            return True
        return self.offset < offset + bits and offset < self.offset + self.bits


_Changes = Mapping[Block, list[_Change]]


def module_value(module: Module, id: int) -> Node | None:
    """The constant or the module variable that a debug record names, if it is one."""
    with suppress(Error):
        op = module.declared.definition(id).op
        if op.startswith(("OpConstant", "OpSpecConstant")):
            return module.constant(id)
    return next((variable for variable in module.variables if variable.id == id), None)


def _expression(expression: Record) -> tuple[int | None, int, int | None]:
    """Its number of loads, or None if it computes; and the offset and bits of its fragment."""
    steps = [expression.records[id] for id in expression.words("Operands")]
    names = [step.enumerant("OpCode", "DebugOperation") for step in steps]
    offset, bits = 0, None
    if names[-1:] == ["Fragment"]:
        start, bits, *_ = (*steps[-1].numbers("Operands"), None, None)
        if start is None or not bits:
            return None, 0, None
        offset = start
        names.pop()
    if names[:3] == _ADDRESS_SPACE:
        del names[:3]
    loads = names.count("Deref")
    return loads if loads + names.count("StackValue") == len(names) else None, offset, bits


class Locations:
    """The nodes are those of the function's own body, before it is inlined."""

    def __init__(self, module: Module, function: Function) -> None:
        self._module, self._body = module, module.body(function)
        self._into = incoming(self._body.blocks)
        self._starts: list[int] = []  # the position of each label
        self._blocks: list[Block | None] = []  # None for one that cannot run
        # By the ids of a DebugLocalVariable and of a DebugInlinedAt.
        self._described: dict[tuple[int, int], dict[Block, list[_Change]]] = defaultdict(dict)
        self._assigned: dict[Variable, dict[Block, list[_Change]]] = defaultdict(dict)
        self._read(function)
        for variable, block, at, value in sorted(self._body.assignments, key=lambda a: a.position):
            change = _Change(at, 0, None, Piece(self._body.final(value), 0))
            self._assigned[variable].setdefault(block, []).append(change)

    def _read(self, function: Function) -> None:
        declared = self._module.declared
        by_label = {label: block for block in self._body.blocks for label in block.labels}
        cursor, block = Cursor(declared.debug), None
        for position in function.span:
            instruction = declared.instructions[position]
            if instruction.op == "OpLabel":
                cursor.end_block()
                self._starts.append(position)
                self._blocks.append(block := by_label.get(instruction.result_id))
            elif instruction.op in Cursor.OPS and cursor.follow(instruction) and block:
                record = Record(declared.debug, instruction)
                if record.name in ("DebugDeclare", "DebugValue"):
                    inlined_at = cursor.scope and cursor.scope.inlined_at
                    variable = record["LocalVariable"]
                    key = variable.id, inlined_at.id if inlined_at else 0
                    if variable.name == "DebugInlinedVariable":
                        key = variable.word("Variable"), variable.word("Inlined")
                    change = self._change(record, position)
                    self._described[key].setdefault(block, []).append(change)

    def _change(self, record: Record, position: int) -> _Change:
        declares = record.name == "DebugDeclare"
        id = record.word("Variable" if declares else "Value")
        node = self._body.decoded.get(id) or module_value(self._module, id)
        loads, offset, bits = _expression(record["Expression"])
        if not node or loads is None or node.op == "OpUndef" or record.words("Indexes"):
            return _Change(position, offset, bits, None)
        if node.function and node.index > position and not isinstance(node, Variable):
            return _Change(position, offset, bits, None)  # it has yet to run
        piece = Piece(self._body.final(node), loads + declares, offset, bits)
        return _Change(position, offset, bits, piece)

    def _reaching(self, changes: _Changes, at: int, offset: int, bits: int | None) -> Piece | None:
        """The piece that holds exactly those bits on every path to a position, if one does."""
        label = bisect_right(self._starts, at) - 1
        if label < 0 or (start := self._blocks[label]) is None:
            return None
        here = changes.get(start, [])
        work = [(start, here[: bisect_left(here, at, key=lambda change: change.position)])]
        seen: set[Block] = set()
        found: set[Piece | None] = set()
        for block, earlier in work:  # which grows as we go
            if last := next((c for c in reversed(earlier) if c.overlaps(offset, bits)), None):
                found.add(last.piece if (last.offset, last.bits) == (offset, bits) else None)
            elif not self._into[block]:
                return None
            else:
                fresh = {source for source, _ in self._into[block]} - seen
                seen |= fresh
                work += ((source, changes.get(source, [])) for source in fresh)
        return found.pop() if len(found) == 1 else None

    def pieces(self, variable: int, inlined_at: int, position: int) -> Iterator[Piece]:
        """What holds a variable just before the instruction at `position` runs."""
        changes = self._described.get((variable, inlined_at), {})
        parts = {(change.offset, change.bits) for each in changes.values() for change in each}
        for offset, bits in sorted(parts, key=lambda part: part[0]):
            piece = self._reaching(changes, position, offset, bits)
            if piece:
                yield from self.after_promotion(piece, position)

    def after_promotion(self, piece: Piece, position: int) -> Iterator[Piece]:
        """The piece itself, unless it is in a variable that has become a value."""
        if promoted := self._body.promoted.get(piece.node):
            value = self._reaching(self._assigned[promoted], position, 0, None)
            if value and piece.loads:
                yield piece._replace(node=value.node, loads=piece.loads - 1)
        else:
            yield piece
