"""Promotes private variables that are only loaded and stored whole to SSA values.

This is the one optimisation that spirvm makes. It removes loads and stores, and computes
nothing, so it cannot hide a compiler's bug.
"""

from spirvm.diagnostics.room import expect_instructions
from spirvm.ir import types
from spirvm.ir.analysis.accesses import LIFETIME
from spirvm.ir.analysis.flow import incoming
from spirvm.ir.ssa import Assignment, Block, Body, Edge, Node, Variable
from spirvm.ir.types import Type

_CHAINS = ("OpPtrAccessChain", "OpInBoundsPtrAccessChain")
_MOST_LEAVES = 16


def _is_alias(node: Node) -> bool:
    """Whether the node is its first operand's address under another pointer type."""
    if not isinstance(node.type, types.Pointer) or len(node.inputs) != len(node.operands):
        return False
    if node.op in _CHAINS:
        return all(index.literal == 0 for index in node.inputs[1:])
    return node.op in ("OpBitcast", "OpCopyObject", "OpPtrCastToGeneric")


def _accessed_as(node: Node, position: int) -> Type | None:
    """The type that a load or a store moves through the operand at `position`."""
    if position == 0 and node.op == "OpLoad":
        return node.type
    if position == 0 and node.op == "OpStore" and isinstance(node.operands[1], Node):
        return node.operands[1].type
    return None


def _interchangeable(a: Type, b: Type) -> bool:
    """Compilers move 3-vectors as 4-vectors."""
    return a == b or (
        isinstance(a, types.Vector)
        and isinstance(b, types.Vector)
        and (a.element, a.size) == (b.element, b.size)
    )


def _candidates(body: Body) -> tuple[dict[Node, Variable], dict[Variable, Type]]:
    """Each pointer to a promotable variable, and the type that each variable is kept in."""
    pointers: dict[Node, Variable] = {variable: variable for variable in body.variables}
    kept: dict[Variable, Type] = {}
    escaped: set[Variable] = set()
    for block in body.blocks:
        for node in (*block.nodes, block.exit):
            for position, operand in enumerate(node.operands):
                if not isinstance(operand, Node) or operand not in pointers:
                    continue
                variable = pointers[operand]
                if position == 0 and _is_alias(node):
                    pointers[node] = variable
                elif of := _accessed_as(node, position):
                    first = kept.setdefault(variable, of)
                    fits = of.size == variable.held.size and of.leaves <= _MOST_LEAVES
                    if not fits or not _interchangeable(first, of):
                        escaped.add(variable)
                    elif of.leaves > first.leaves:
                        kept[variable] = of
                elif node.op not in LIFETIME:
                    escaped.add(variable)
        for edge in block.edges:
            escaped.update(pointers[a] for a in edge.arguments if a in pointers)
    return {p: v for p, v in pointers.items() if v not in escaped}, kept


class _Promoter:
    """Braun and others' construction: look a value up through predecessors, on demand."""

    def __init__(self, body: Body, pointers: dict[Node, Variable], kept: dict[Variable, Type]):
        self.body, self.pointers, self.kept = body, pointers, kept
        self.into = incoming(body.blocks)
        self.at_start: dict[tuple[Block, Variable], Node] = {}
        self.at_end: dict[tuple[Block, Variable], Node] = {}
        self.unfed: list[tuple[Block, Variable, Node]] = []
        self.replaced: dict[Node, Node] = {}
        self.prologue: list[Node] = []

    def unwritten(self, variable: Variable) -> Node:
        return variable.beside("Unwritten", self.kept[variable])

    def value_at_start(self, block: Block, variable: Variable) -> Node:
        path = []
        while (value := self.at_start.get((block, variable))) is None:
            path.append(block)
            sources = self.into[block]
            if len(sources) == 1:
                block = sources[0][0]
                if value := self.at_end.get((block, variable)):
                    break
            elif sources:
                value = variable.beside("OpPhi", self.kept[variable])
                self.unfed.append((block, variable, value))
                break
            else:
                self.prologue.append(value := self.unwritten(variable))
                break
        expect_instructions(len(path))
        for block in path:
            self.at_start[block, variable] = value
        return value

    def rewrite(self, block: Block, exposed: list[tuple[Block, Variable, Node]]) -> None:
        nodes: list[Node] = []
        for node in block.nodes:
            first = node.operands[0] if node.operands else None
            variable = self.pointers.get(first) if isinstance(first, Node) else None
            if variable is None:
                nodes.append(node)
            elif variable not in self.kept or node in self.pointers:
                continue
            elif node.op == "OpLoad":
                of = self.kept[variable]
                value = self.at_end.get((block, variable))
                if value is None:
                    exposed.append((block, variable, value := node.beside("Pending", of)))
                if isinstance(of, types.Pointer):  # whose users go by the load's pointee type
                    node.op, node.operands = "OpBitcast", [value]
                    nodes.append(node)
                elif node.type == of:
                    self.replaced[node] = value
                else:
                    node.op, node.operands = "Resize", [value]
                    nodes.append(node)
            else:
                value = node.operand(1, Node) if node.op == "OpStore" else None
                if value is None:
                    nodes.append(value := self.unwritten(variable))
                elif value.type != self.kept[variable]:
                    nodes.append(value := node.beside("Resize", self.kept[variable], [value]))
                self.at_end[block, variable] = value
                self.body.assignments.append(Assignment(variable, block, node.index, value))
        block.nodes = nodes

    def final(self, node: Node) -> Node:
        path = []
        while node in self.replaced:
            path.append(node)
            node = self.replaced[node]
            if len(path) > len(self.replaced):
                raise node.invalid("is defined in terms of itself")
        for step in path:
            self.replaced[step] = node
        return node

    def run(self) -> None:
        exposed: list[tuple[Block, Variable, Node]] = []
        for block in self.body.blocks:
            self.rewrite(block, exposed)
        for block, variable, pending in exposed:
            self.replaced[pending] = self.value_at_start(block, variable)
        phis: dict[Node, tuple[Block, list[tuple[Edge, Node]]]] = {}
        for block, variable, phi in self.unfed:  # which grows as we go
            phis[phi] = (
                block,
                [
                    (
                        edge,
                        self.at_end.get((source, variable))
                        or self.value_at_start(source, variable),
                    )
                    for source, edge in self.into[block]
                ],
            )
        self.drop_trivial({phi: [value for _, value in fed] for phi, (_, fed) in phis.items()})
        self.body.assignments += (Assignment(v, block, 0, phi) for block, v, phi in self.unfed)
        for phi, (block, fed) in phis.items():
            if phi not in self.replaced:
                block.phis.append(phi)
                for edge, value in fed:
                    edge.arguments.append(value)
        self.body.blocks[0].nodes[:0] = self.prologue
        self.body.substitute({node: self.final(node) for node in list(self.replaced)})

    def drop_trivial(self, phis: dict[Node, list[Node]]) -> None:
        users: dict[Node, list[Node]] = {}
        for phi, values in phis.items():
            for value in values:
                users.setdefault(self.final(value), []).append(phi)
        work = list(phis)
        while work:
            phi = work.pop()
            if phi not in self.replaced:
                distinct = {self.final(value) for value in phis[phi]} - {phi}
                if len(distinct) == 1:
                    self.replaced[phi] = value = distinct.pop()
                    moved = [user for user in users.pop(phi, []) if user not in self.replaced]
                    work += moved
                    users.setdefault(value, []).extend(moved)


def promote(body: Body) -> None:
    pointers, kept = _candidates(body)
    if pointers:
        expect_instructions(len(pointers) + len(body.blocks))
        _Promoter(body, pointers, kept).run()
        body.promoted.update(pointers)
        body.variables = [variable for variable in body.variables if variable not in pointers]
