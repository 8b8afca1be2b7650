"""Marks the calls by which C's `assert` fails."""

from spirvm.ir import types
from spirvm.ir.ssa import Body, Function, Node

# Where each takes the expression, the file and the line.
_HANDLERS = {
    "__assert_fail": (0, 1, 2),
    "__devicelib_assert_fail": (0, 1, 2),
    "_ZSt21__glibcxx_assert_failPKciS0_S0_": (3, 0, 1),
}
_KINDS = (types.Pointer, types.Pointer, types.Int)


def _failure(call: Node, callee: Function) -> Node | None:
    positions, arguments = _HANDLERS.get(callee.name), call.inputs
    if not positions or len(arguments) <= max(positions) or call.type is not types.VOID:
        return None
    operands = [arguments[position] for position in positions]
    if not all(isinstance(each.type, kind) for each, kind in zip(operands, _KINDS, strict=True)):
        return None
    return call.beside("AssertionFailed", types.VOID, operands)


def mark_assertions(body: Body) -> None:
    """A handler that the module defines still runs, since its host may look for what it writes."""
    for block in body.blocks:
        nodes, block.nodes = block.nodes, []
        for node in nodes:
            callee = node.operands[0] if node.op == "OpFunctionCall" else None
            if isinstance(callee, Function) and (failure := _failure(node, callee)):
                if not (node.function and node.function.name in _HANDLERS):
                    block.nodes.append(failure)
                if not callee.defined:
                    continue
            block.nodes.append(node)
