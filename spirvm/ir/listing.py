"""A body as text, for people who work on spirvm."""

from spirvm.diagnostics.text import printable
from spirvm.ir.analysis.flow import reachable
from spirvm.ir.ssa import Body, Edge, Function, Node, Variable
from spirvm.ir.types import VOID


class _Names:
    """A value is named by its id. Copies of one instruction are %7, %7.1, %7.2..."""

    def __init__(self) -> None:
        self._names: dict[Node, str] = {}
        self._copies: dict[int, int] = {}

    def of(self, operand: object) -> str:
        if isinstance(operand, Function):
            return f"@{printable(operand.name)}"
        if not isinstance(operand, Node):
            return printable(str(operand))
        if operand.literal is not None:
            return f"{operand.type}({operand.literal:#x})"
        if operand not in self._names:
            copy = self._copies[operand.id] = self._copies.get(operand.id, -1) + 1
            self._names[operand] = f"%{operand.id}" + f".{copy}" * bool(copy)
        return self._names[operand]

    def typed(self, node: Node) -> str:
        return f"{self.of(node)}: {printable(str(node.type))}"

    def instruction(self, node: Node) -> str:
        words = [] if node.type is VOID else [self.typed(node), "="]
        words += node.op, *map(self.of, node.operands)
        return " ".join(words + [f"[{node.mark.name.lower()}]"] if node.mark else words)


def listing(body: Body) -> str:
    names, blocks = _Names(), reachable(body.blocks[0])
    if set(blocks) == set(body.blocks):
        blocks = body.blocks
    places = {block: at for at, block in enumerate(blocks)}

    def jump(edge: Edge) -> str:
        return f"b{places[edge.target]}({', '.join(map(names.of, edge.arguments))})"

    lines = [f"parameter {names.typed(parameter)}" for parameter in body.parameters]
    used = dict.fromkeys(each for b in blocks for node in b.all_nodes() for each in node.inputs)
    for node in dict.fromkeys((*body.variables, *used)):
        if isinstance(node, Variable):
            lines.append(f"variable {names.typed(node)} {printable(node.name)}".rstrip())
        elif node.function is None and node.literal is None:
            lines.append(f"constant {names.instruction(node)}")
    for block in blocks:
        lines.append(f"b{places[block]}({', '.join(map(names.typed, block.phis))}):")
        lines += (f"  {names.instruction(node)}" for node in block.nodes)
        lines.append("  " + " ".join([names.instruction(block.exit), *map(jump, block.edges)]))
    return "\n".join(lines)
