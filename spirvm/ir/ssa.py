"""Typed SSA: nodes, blocks and functions. Phis are block parameters, fed by edges."""

import builtins
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias, TypeVar

from spirvm.diagnostics import InvalidModule, Site, Unsupported
from spirvm.diagnostics.text import quoted
from spirvm.ir import types
from spirvm.ir.producers.table import KERNEL_BODY_PREFIX, Allowance, Mark
from spirvm.ir.types import Space, Type

Decorations = Mapping[str, Sequence[int | str]]
# Labels are operands only while a function is decoded. A mapping is an OpSwitch's cases.
Operand: TypeAlias = "Node | int | str | Type | Function | Block | Mapping[int, int]"
NO_DECORATIONS: Decorations = {}
_T = TypeVar("_T")


class Line(NamedTuple):
    file: str
    line: int
    column: int
    text: str | None


class DebugScope(NamedTuple):
    """Where debug records put an instruction, which may be in a function that was inlined."""

    function: str  # its symbol, or else its name
    ids: tuple[int, ...]  # the records of the lexical blocks, innermost first, and the function
    inlined_at: "InlinedAt | None"


class InlinedAt(NamedTuple):
    """A call that the compiler inlined."""

    id: int
    line: Line | None
    scope: DebugScope  # the caller's


class Node:
    """An instruction, and the value that it yields.

    `op` is an opcode's name, or "OpenCL.std.NAME". An operand is a Node, or else a literal, a
    type or a function. Ops that the decoder makes up (BuiltIn, Unwritten...) lack the "Op".
    """

    __slots__ = (
        "call",
        "decorations",
        "function",
        "id",
        "index",
        "line",
        "mark",
        "name",
        "op",
        "operands",
        "original",
        "scope",
        "type",
    )

    def __init__(self, op: str, type: Type, operands: Sequence[Operand] = (), id: int = 0) -> None:
        self.op, self.type, self.operands, self.id = op, type, list(operands), id
        self.decorations = NO_DECORATIONS
        self.mark: Mark | None = None
        self.name = ""
        self.index = 0  # among the module's instructions
        self.line: Line | None = None
        self.scope: DebugScope | None = None
        self.function: Function | None = None  # None for constants and module variables
        self.original = self  # differs in the copies that inlining makes
        self.call: Call | None = None  # the call that such a copy was made for

    @property
    def inputs(self) -> list["Node"]:
        return [operand for operand in self.operands if isinstance(operand, Node)]

    def operand(self, position: int, kind: "builtins.type[_T]") -> _T:
        """Raises InvalidModule unless there is one of that kind."""
        if position < len(self.operands) and isinstance(found := self.operands[position], kind):
            return found
        raise self.invalid("has operands of the wrong kinds")

    def words(self, start: int = 0) -> list[int]:
        """The literal operands from a position on."""
        return [operand for operand in self.operands[start:] if isinstance(operand, int)]

    def decoration(self, name: str) -> int | None:
        """The number that a decoration carries."""
        return next((v for v in self.decorations.get(name, ()) if isinstance(v, int)), None)

    @property
    def cases(self) -> Mapping[int, int]:
        """Of an OpSwitch, the index of each literal's edge."""
        return self.operand(1, dict)

    @property
    def literal(self) -> int | None:
        """The bits of a scalar constant."""
        if self.op == "OpConstant":
            return self.operand(0, int)
        return 0 if self.op == "OpConstantNull" and isinstance(self.type, types.Scalar) else None

    def is_allowed(self, allowance: Allowance) -> bool:
        return self.function is not None and allowance in self.function.allowances

    def beside(self, op: str, type: Type, operands: Sequence[Operand] = ()) -> "Node":
        """A new node at this one's position."""
        node = Node(op, type, operands, self.id)
        node.name, node.index, node.line = self.name, self.index, self.line
        node.function, node.call, node.scope = self.function, self.call, self.scope
        return node

    def guard(self, op: str, operands: Sequence[Operand]) -> "Node":
        """A check of this node, whose findings name it."""
        node = self.beside(op, types.VOID, operands)
        node.original = self.original
        return node

    def __str__(self) -> str:
        if self.id and self.type is not types.VOID:
            return f"%{self.id} = {self.op}"
        return " ".join([self.op, *(f"%{node.id}" for node in self.inputs[:1])])

    @property
    def site(self) -> Site:
        site, *callers = (activation.site for activation in self.stack())
        return site._replace(callers=tuple(callers)) if callers else site

    def stack(self) -> list["Activation"]:
        """The source's functions that are running here, the innermost first.

        The wrappers that compilers put around a kernel have its name, and are left out.
        """
        stack, call = [*self.activations()], self.call
        while call:
            stack += call.activations
            call = call.node.call
        names = [each.site.function for each in stack]
        return [each for at, each in enumerate(stack) if not at or names[at] != names[at - 1]]

    def activations(self) -> Iterator["Activation"]:
        """Those within the node's own function, where the compiler may have inlined others."""
        line, scope, instruction = self.line, self.scope, str(self.original)
        while True:
            inlined_at = scope and scope.inlined_at
            symbol = scope.function if scope and inlined_at else ""
            name = symbol.removeprefix(KERNEL_BODY_PREFIX)
            name = name or (self.function.source_name if self.function else "")
            site = Site(name, instruction, self.id or None, self.index, *line or ())
            if not line and self.is_allowed(Allowance.UNROLLED_LOOPS):
                stored = self.original.inputs[1:] if self.op == "OpStore" else []
                site = site._replace(shape=" ".join(each.op for each in (self, *stored)))
            yield Activation(site, self, scope)
            if not inlined_at:
                return
            line, scope = inlined_at.line, inlined_at.scope

    def _where(self) -> str:
        return f"{self} in {quoted(self.function.name)}" if self.function else str(self)

    def invalid(self, why: str) -> InvalidModule:
        return InvalidModule(f"{self._where()} {why}")

    def unsupported(self, why: str = "is not supported") -> Unsupported:
        return Unsupported(f"{self._where()} {why}")

    def require(self, holds: object, why: str = "has operands of the wrong types") -> None:
        if not holds:
            raise self.invalid(why)


class Activation(NamedTuple):
    """One of the source's functions, as far as it has got."""

    site: Site  # with no callers
    node: Node  # the instruction, or the call that leads to it
    scope: DebugScope | None


class Call:
    """A call that spirvm inlined, which the copies made for it share."""

    def __init__(self, node: Node, callee: "Function") -> None:
        self.callee, self.arguments = callee, node.inputs
        self.node = node.beside(node.op, node.type)  # whose `call` is the next one out
        self.node.original = node.original

    @cached_property
    def activations(self) -> tuple[Activation, ...]:
        return tuple(self.node.activations())


class Variable(Node):
    """An OpVariable. `Module.initializer` has the initialiser of one of the module's."""

    __slots__ = ("held", "space")

    def __init__(self, type: types.Pointer, id: int = 0) -> None:
        super().__init__("OpVariable", type, (), id)
        self.space: Space = type.space
        self.held: Type = type.pointee

    @property
    def is_constant(self) -> bool:
        return self.space is Space.CONSTANT or "Constant" in self.decorations

    @property
    def lasts(self) -> bool:
        """Whether it outlives a launch."""
        return self.space in (Space.GLOBAL, Space.CONSTANT)

    @classmethod
    def like(cls, node: Node, type: types.Pointer) -> "Variable":
        variable = cls(type, node.id)
        variable.name, variable.index, variable.line = node.name, node.index, node.line
        variable.function, variable.call, variable.scope = node.function, node.call, node.scope
        return variable


class Edge:
    __slots__ = ("arguments", "target")

    def __init__(self, target: "Block", arguments: Sequence[Node] = ()) -> None:
        self.target, self.arguments = target, list(arguments)


class Block:
    """`exit` picks among `edges`, no two of which share a target.

    OpBranchConditional has the true edge first. OpSwitch has the default edge first, and the
    operands (selector, {literal: index of its edge}).
    """

    __slots__ = ("edges", "exit", "labels", "nodes", "phis")

    def __init__(self, exit: Node, labels: Sequence[int] = ()) -> None:
        self.labels = list(labels)  # the OpLabels that start within it
        self.phis: list[Node] = []
        self.nodes: list[Node] = []
        self.exit = exit
        self.edges: list[Edge] = []

    def jump(self, target: "Block", arguments: Sequence[Node] = ()) -> None:
        self.exit = self.exit.beside("OpBranch", types.VOID)
        self.edges = [Edge(target, arguments)]

    def exit_values(self) -> list[Node]:
        """What the exit and its edges use."""
        return [*self.exit.inputs, *(value for edge in self.edges for value in edge.arguments)]

    def all_nodes(self) -> Iterator[Node]:
        yield from self.phis
        yield from self.nodes
        yield self.exit


class Assignment(NamedTuple):
    """A promoted variable takes a value."""

    variable: Variable
    block: Block
    position: int  # among the module's instructions, or 0 for the start of the block
    value: Node


class Body:
    """Blocks, the entry first, and the private variables that they use."""

    def __init__(self, parameters: list[Node]) -> None:
        self.parameters = parameters
        self.variables: list[Variable] = []
        self.blocks: list[Block] = []
        # What is needed to find a source variable, once passes have been over the body.
        self.decoded: dict[int, Node] = {}  # by id
        self.replaced: dict[Node, Node] = {}
        self.promoted: dict[Node, Variable] = {}  # by each pointer to one
        self.assignments: list[Assignment] = []

    def nodes(self) -> Iterator[Node]:
        for block in self.blocks:
            yield from block.all_nodes()

    def final(self, node: Node) -> Node:
        """What stands for a node after every substitution so far."""
        start = node
        for _ in range(len(self.replaced) + 1):
            if node not in self.replaced:
                return node
            node = self.replaced[node]
        raise start.invalid("is defined in terms of itself")

    def substitute(self, replaced: Mapping[Node, Node]) -> None:
        """Make every use of a key a use of its value. Replacements may chain."""
        self.replaced.update(replaced)
        for block in self.blocks:
            for node in (*block.nodes, block.exit):
                for position, operand in enumerate(node.operands):
                    if isinstance(operand, Node) and operand in replaced:
                        node.operands[position] = self.final(operand)
            for edge in block.edges:
                edge.arguments = [self.final(a) if a in replaced else a for a in edge.arguments]


class Function:
    """A declaration. `Module.body` decodes the instructions in `span` on demand."""

    def __init__(self, id: int, name: str, type: types.Function, span: range, defined: bool):
        self.id, self.name, self.type, self.span, self.defined = id, name, type, span, defined
        self.allowances: frozenset[Allowance] = frozenset()  # known once its body is decoded

    @property
    def source_name(self) -> str:
        return self.name.removeprefix(KERNEL_BODY_PREFIX)
