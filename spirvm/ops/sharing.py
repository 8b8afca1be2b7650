"""Binds a whole program. Nodes of one form share the functions that a binder made for the first,
which take several times the memory of a node, and most of the time of binding it."""

from collections.abc import Hashable, Iterable

from spirvm.diagnostics.room import expect_instructions
from spirvm.ir.ssa import Node
from spirvm.ops.binding import bind
from spirvm.ops.code import Code
from spirvm.ops.lanewise import again

# Their binders make nothing of a constant operand's value.
_ANY_CONSTANT = ("OpIAdd", "OpISub", "OpIMul", "OpBitwise", "OpFAdd", "OpFSub", "OpFMul")


def _form(node: Node) -> Hashable:
    """All that a binder may go by, unless its code keeps the node. Equal types may differ in
    their pointees, so they count by identity."""
    form: list[Hashable] = [node.op, id(node.type), node.function and node.function.allowances]
    if node.decorations:
        form.append(tuple([(name, *values) for name, values in node.decorations.items()]))
    any_constant = node.op.startswith(_ANY_CONSTANT)
    for each in node.operands:
        if isinstance(each, Node):
            form.append((id(each.type), None if any_constant else each.literal))
        else:
            form.append(each if isinstance(each, int | str) else (id(each),))
    return tuple(form)


def bind_all(nodes: Iterable[Node]) -> dict[Node, Code]:
    """Raises Unsupported or InvalidModule."""
    codes: dict[Node, Code] = {}
    firsts: dict[Hashable, Code] = {}
    for node in nodes:
        expect_instructions(1)
        first = firsts.get(form := _form(node))
        if first is None:
            codes[node] = firsts[form] = bind(node)
        else:
            codes[node] = first if first.is_shared else again(first, node) or bind(node)
    return codes
