"""Evaluates the integer constants that types and execution modes depend on."""

import operator
from collections.abc import Callable

from spirvm.ir import types
from spirvm.ir.ssa import Node

_FOLDS: dict[str, Callable[..., int]] = {
    "OpIAdd": operator.add,
    "OpISub": operator.sub,
    "OpIMul": operator.mul,
    "OpUDiv": operator.floordiv,
    "OpUMod": operator.mod,
    "OpBitwiseAnd": operator.and_,
    "OpBitwiseOr": operator.or_,
    "OpShiftLeftLogical": lambda base, shift: base << min(shift, 64),
    "OpShiftRightLogical": operator.rshift,
    "OpUConvert": operator.pos,
    "OpSelect": lambda condition, yes, no: yes if condition else no,
}


def fold_integer(node: Node, known: dict[Node, int] | None = None) -> int:
    known = {} if known is None else known
    if not isinstance(node.type, types.Int | types.Bool):
        raise node.invalid("is used as an integer constant")
    if node.literal is not None:
        return node.literal
    if node.op not in _FOLDS:
        raise node.unsupported("is not supported in an array's length or an execution mode")
    if node not in known:
        operands = [fold_integer(operand, known) for operand in node.inputs]
        try:
            known[node] = _FOLDS[node.op](*operands) & (1 << node.type.bits) - 1
        except (ZeroDivisionError, TypeError):
            raise node.invalid("cannot be evaluated") from None
    return known[node]
