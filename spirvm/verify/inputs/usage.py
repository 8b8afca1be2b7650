"""Works out from a kernel's instructions what each parameter is for.

Pointee types are the compiler's guesses, so element types come from the loads and stores.
"""

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import gcd
from typing import Any, NamedTuple, TypeVar

from spirvm.ir import types
from spirvm.ir.analysis.accesses import Move, address_steps, is_atomic, moves, short_name
from spirvm.ir.program import Program
from spirvm.ir.ssa import Node, Variable
from spirvm.ir.types import Space, Type

_T = TypeVar("_T")
IDS = ("GlobalInvocationId", "LocalInvocationId", "WorkgroupId")
_CASTS = ("OpBitcast", "OpCopyObject", "OpSConvert", "OpUConvert", "Resize")
# Their result is small however large their first operand is.
_NARROWING = ("OpBitwiseAnd", "OpUMod", "OpShiftRightLogical", "u_min", "s_clamp", "u_clamp")
_SIGNED = ("OpSConvert", "OpSDiv", "OpSRem", "OpSLess", "OpSGreater", "OpConvertSToF", "s_")
_UNSIGNED = ("OpUConvert", "OpUDiv", "OpUMod", "OpULess", "OpUGreater", "OpConvertUToF", "u_")
_COMPARISONS = ("Equal", "Than")
# From a result and a constant operand to another operand that may give that result.
_UNDO: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(("OpIAdd", "OpFAdd"), operator.sub),
    **dict.fromkeys(("OpISub", "OpFSub"), operator.add),
    **dict.fromkeys(("OpUDiv", "OpSDiv"), operator.mul),
    **dict.fromkeys(("OpBitwiseAnd", "OpBitwiseOr", "OpUMod", "OpSRem"), lambda n, _: n),
    **dict.fromkeys(("OpShiftRightLogical", "OpShiftRightArithmetic"), lambda n, by: n << by % 64),
    "OpBitwiseXor": operator.xor,
}
_MOST_LEAVES = 256
WORK_ITEM = -1  # among the sources of a value, stands for the built-in ids and sizes


@dataclass
class Use:
    """What a kernel does with one parameter, or with the data behind it."""

    fields: dict[int, Counter[types.Leaf]] = field(default_factory=lambda: defaultdict(Counter))
    stride: int = 0  # bytes between elements; 0 if every offset is a constant
    layouts: list[Type] = field(default_factory=list)  # the composites that it is said to hold
    read: bool = False
    index: bool = False  # it goes into an address
    index_limit: int | None = None  # the length of the shortest table that it indexes
    size: bool = False  # it ends a loop, or is compared with an id
    signs: int = 0  # signed uses less unsigned ones
    constants: set[int | float] = field(default_factory=set)  # that it is compared with


class Place(NamedTuple):
    """`offset` bytes into a parameter or a variable, plus any multiple of `stride`."""

    root: Node
    offset: int
    stride: int


def _spread(edges: dict[Node, list[Node]], found: dict[Node, set[_T]]) -> dict[Node, set[_T]]:
    """Gives every node all that reaches it along the edges."""
    found = defaultdict(set, {node: set(facts) for node, facts in found.items()})
    work = list(found)
    while work:
        node = work.pop()
        for user in edges.get(node, ()):
            if not found[node] <= found[user]:
                found[user] |= found[node]
                work.append(user)
    return found


def _uncast(node: Node) -> Node:
    while node.op in _CASTS:
        node = node.inputs[0]
    return node


def _number(node: Node) -> int | float | None:
    if (bits := node.literal) is None:
        return None
    if isinstance(of := node.type, types.Float):
        return float(of.raw.type(bits).view(of.dtype))
    return (bits ^ of.sign) - of.sign if isinstance(of, types.Int) else None


def _risky_operands(node: Node) -> list[Node]:
    """Those whose values can make the instruction fault."""
    if node.op in ("OpSDiv", "OpUDiv", "OpSRem", "OpSMod", "OpUMod"):
        return node.inputs[1:]
    if node.op.startswith("OpGroup") and not any(moves(node)):
        return node.inputs[2:]  # after the scope and the value, which work-item is meant
    written = [move.value for move in moves(node)]
    if written and is_atomic(node):
        return node.inputs[:1]
    return [operand for operand in node.inputs if operand not in written]


class _Flow:
    """Where one kernel's pointers point, and which parameters each value comes from."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.numbers = {node: index for index, node in enumerate(program.body.parameters)}
        self.nodes = list(program.body.nodes())
        self.feeds = program.uses.sources
        self._places: dict[Node, dict[Node, Place]] = defaultdict(dict)
        self._held: dict[Node, list[Node]] = defaultdict(list)  # the pointers stored in a variable
        self.moves = [(node, move) for node in self.nodes for move in moves(node)]
        while self._follow_pointers():
            pass

    def places(self, pointer: Node) -> Iterable[Place]:
        if pointer in self.numbers or isinstance(pointer, Variable):
            return [Place(pointer, 0, 0)]
        return list(self._places[pointer].values())

    def _follow_pointers(self) -> bool:
        changed = False
        for _, move in self.moves:
            if move.value is not None and isinstance(move.value.type, types.Pointer):
                for place in self.places(move.pointer):
                    if move.value not in self._held[place.root]:
                        self._held[place.root].append(move.value)
                        changed = True
        for node in self.nodes:
            if not isinstance(node.type, types.Pointer):
                continue
            feeds, (distance, stride) = self.feeds(node), address_steps(node)
            if node.op == "OpLoad":
                feeds = [p for place in self.places(feeds[0]) for p in self._held[place.root]]
            known = self._places[node]
            for root, offset, step in [place for feed in feeds for place in self.places(feed)]:
                old = known.get(root) or Place(root, offset + distance, 0)
                merged = gcd(old.stride, step, stride, offset + distance - old.offset)
                changed |= root not in known or merged != old.stride
                known[root] = old._replace(stride=merged)
        return changed

    def sources(self, passes: Callable[[Node], bool], addresses: bool) -> dict[Node, set[int]]:
        """With `addresses`, a loaded value also comes from what its address comes from."""
        edges: dict[Node, list[Node]] = defaultdict(list)
        found = {
            node: {index}
            for node, index in self.numbers.items()
            if not isinstance(node.type, types.Pointer)
        }
        reading = {node for node, move in self.moves if move.reads}
        for node in self.nodes:
            if node.op == "BuiltIn":
                found[node] = {WORK_ITEM}
            elif passes(node) and (addresses or node not in reading):
                for feed in self.feeds(node):
                    edges[feed].append(node)
        cells: dict[Node, Node] = defaultdict(lambda: Node("Contents", types.VOID))
        for node, move in self.moves:
            for root, _, _ in self.places(move.pointer):
                if move.reads:
                    edges[cells[root]].append(node)
                    if root in self.numbers:
                        found[cells[root]] = {self.numbers[root]}
                if move.writes:
                    edges[move.value or node].append(cells[root])
        return _spread(edges, found)


class Usage:
    """Of one kernel in one or more modules, which must agree on its parameters."""

    def __init__(self, programs: Sequence[Program]) -> None:
        self.uses = [Use() for _ in programs[0].kernel.parameters]
        self.dimensions = 0  # 0 if no work-item can tell itself from another
        self.tiles: list[tuple[int, ...]] = []  # the shapes of local arrays
        self.finite = False  # whether it promises that there are no NaNs or infinities
        # For each module, by an instruction's position: the parameters that can make it fault.
        self.depends: list[dict[int, set[int]]] = []
        self.sources: list[dict[Node, set[int]]] = []  # and by value: those that it comes from
        for program in programs:
            flow = _Flow(program)
            self._layout(flow)
            self._roles(flow)
            self._shape(flow)

    def _of(self, indexes: Iterable[int]) -> Iterator[Use]:
        return (self.uses[index] for index in indexes if index != WORK_ITEM)

    def _layout(self, flow: _Flow) -> None:
        floats = {
            node.inputs[0]
            for node in flow.nodes
            if node.op == "OpBitcast" and isinstance(types.scalar_of(node.type), types.Float)
        }
        for node, move in flow.moves:
            for root, offset, stride in flow.places(move.pointer):
                if root in flow.numbers:
                    self._note(self.uses[flow.numbers[root]], move, offset, stride, node in floats)
        for node in flow.nodes:
            if node.op.startswith("OpCopyMemory"):
                self._copied(flow, *node.inputs[:2])
                self._copied(flow, *node.inputs[1::-1])
        for node in (*flow.numbers, *flow.nodes):
            if isinstance(node.type, types.Pointer):
                held = node.type.pointee
                for root, offset, stride in flow.places(node) if held.depth and held.size else ():
                    if root in flow.numbers and not offset % held.size and not stride % held.size:
                        self.uses[flow.numbers[root]].layouts.append(held)

    def _copied(self, flow: _Flow, pointer: Node, other: Node) -> None:
        """Bytes that are copied to or from a whole variable have its type."""
        for (root, offset, stride), (variable, *rest) in product(
            *map(flow.places, (pointer, other))
        ):
            if root in flow.numbers and isinstance(variable, Variable) and not any(rest):
                use, held = self.uses[flow.numbers[root]], variable.held
                if held.size and held.leaves <= _MOST_LEAVES and not stride % held.size:
                    self._note(use, Move(pointer, held, False, False), offset, stride, False)
                    use.layouts += [held] * (offset % held.size == 0)

    @staticmethod
    def _note(use: Use, move: Move, offset: int, stride: int, as_float: bool) -> None:
        use.read |= move.reads
        use.stride = gcd(use.stride, stride, move.stride)
        for at, leaf in types.leaves_of(move.type) if move.type else ():
            leaf = types.Float(leaf.bits) if as_float and leaf.bits in (16, 32, 64) else leaf
            use.fields[offset + at][leaf] += 1

    def _roles(self, flow: _Flow) -> None:
        def keeps_size(node: Node) -> bool:
            return node.type is not types.BOOL and short_name(node) not in _NARROWING

        direct = flow.sources(keeps_size, addresses=False)
        copies = flow.sources(lambda n: n.op in (*_CASTS, "OpCompositeExtract"), addresses=False)
        any_way = flow.sources(lambda _: True, addresses=True)
        depends: dict[int, set[int]] = defaultdict(set)
        self.depends.append(depends)
        self.sources.append(any_way)
        tests = [test for block in flow.program.blocks for test in block.exit.inputs]
        for node in flow.nodes:
            name, inputs = short_name(node), node.inputs
            risky = tests if name in ("OpUnreachable", "AssertionFailed") else _risky_operands(node)
            depends[node.index].update(*(any_way[operand] - {WORK_ITEM} for operand in risky))
            self.finite |= bool((node.decoration("FPFastMathMode") or 0) & 0b10011)
            signed = name.startswith(_SIGNED) or "NoSignedWrap" in node.decorations
            for use in self._of(index for operand in inputs for index in copies[operand]):
                use.signs += signed - name.startswith(_UNSIGNED)
            if name.endswith("AccessChain"):
                self._indexes(flow, node, direct)
            elif name.startswith(("vload", "vstore")):
                for use in self._of(direct[inputs[-2]]):
                    use.index = True
            elif "Pipe" in name and not name.startswith("OpGet"):
                self._packets(flow, node, copies)
            elif name == "OpGroupAsyncCopy":
                for use in self._of(direct[inputs[3]]):
                    use.size = True
            elif name == "OpSwitch":
                self._wanted(copies, inputs[0], node.cases)
            elif name.endswith(_COMPARISONS) and len(inputs) == 2:
                for this, other in (inputs, inputs[::-1]):
                    if (number := _number(other)) is not None:
                        self._wanted(copies, this, [number])
                    elif WORK_ITEM in direct[other] or _uncast(other).op == "OpPhi":
                        for use in self._of(direct[this]):
                            use.size = True
        program = flow.program
        for at, block in enumerate(program.blocks):
            loop = program.loop_of[at]
            if loop and any(program.position[edge.target] not in loop for edge in block.edges):
                tested = [operand for test in block.exit.inputs for operand in test.inputs]
                for use in self._of(index for operand in tested for index in direct[operand]):
                    use.size = True

    def _packets(self, flow: _Flow, node: Node, copies: dict[Node, set[int]]) -> None:
        """A pipe's stride is its packet's size, and its fields are those of a packet's variable."""
        size = node.inputs[-2].literal or 0
        pipe = next(each for each in node.inputs if isinstance(each.type, types.Opaque))
        for use in self._of(copies[pipe]):
            use.read, use.stride = "Read" in node.op, size
            for variable, _, _ in flow.places(node.inputs[-3]):
                if isinstance(variable, Variable) and variable.held.size == size:
                    self._note(use, Move(pipe, variable.held, False, False), 0, 0, False)

    def _wanted(self, copies: dict[Node, set[int]], node: Node, numbers: Iterable[float]) -> None:
        """Notes the data that would give a value these numbers, by undoing simple steps."""
        while not copies[node] and (node := _uncast(node)).op in _UNDO:
            a, b = node.inputs
            if a.literal is not None and not node.op.startswith(("OpShift", "OpISub", "OpFSub")):
                a, b = b, a
            if (constant := _number(b)) is None:
                return
            node, undo = a, _UNDO[node.op]
            numbers = [undo(n, constant) for n in numbers if type(n) is type(constant)]
        for use in self._of(copies[node]):
            use.constants.update(numbers)

    def _indexes(self, flow: _Flow, chain: Node, direct: dict[Node, set[int]]) -> None:
        base, *indexes = chain.inputs
        stride = address_steps(chain)[1]
        tables = [place.root for place in flow.places(base)]
        sizes = [table.held.size for table in tables if isinstance(table, Variable)]
        for use in self._of(source for index in indexes for source in direct[index]):
            use.index = True
            for size in sizes if stride else ():
                length = max(size // stride, 1)
                use.index_limit = min(use.index_limit or length, length)

    def _shape(self, flow: _Flow) -> None:
        for node in flow.nodes:
            name = node.op
            if name == "BuiltIn" or name.startswith(("OpAtomic", "OpGroup", "OpControlBarrier")):
                self.dimensions = max(self.dimensions, 1)
            for operand in node.inputs:
                if operand.op == "BuiltIn" and operand.operands[0] in IDS:
                    last = sum(node.words()[-1:]) if name.startswith("OpCompositeExtract") else 2
                    if name == "OpVectorExtractDynamic" and node.inputs[1].literal is not None:
                        last = node.inputs[1].literal
                    self.dimensions = max(self.dimensions, min(last, 2) + 1)
        variables = (each for each in flow.program.constants if isinstance(each, Variable))
        for variable in sorted(variables, key=lambda each: each.index):
            shape: list[int] = []
            of = variable.held
            while variable.space is Space.LOCAL and isinstance(of, types.Array):
                shape, of = [of.count, *shape], of.element
            if shape:
                self.tiles.append(tuple(shape))
