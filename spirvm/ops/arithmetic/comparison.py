"""Integer comparisons, which the bounds of an index often settle for all lanes."""

import operator
from collections.abc import Callable

import numpy as np

from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Int, Opaque
from spirvm.lanes.linear import Array, Integer, Ints, Linear
from spirvm.lanes.values import as_signed
from spirvm.ops.arithmetic import masks
from spirvm.ops.code import Code, Rule, instruction
from spirvm.ops.lanewise import lanewise
from spirvm.ops.operands import compared, inputs

_ORDERS: dict[str, tuple[str, Callable[..., Array]]] = {
    "LessThan": ("<", operator.lt),
    "LessThanEqual": ("<=", operator.le),
    "GreaterThan": (">", operator.gt),
    "GreaterThanEqual": (">=", operator.ge),
}


def _ends(value: Integer, of: Int, signed: bool) -> tuple[int, int] | None:
    if type(value) is int:
        value = (value ^ of.sign) - of.sign if signed else value
        return value, value
    return (value.low, value.high) if type(value) is Linear and (signed or value.low >= 0) else None


@instruction(*(f"Op{sign}{order}" for sign in "SU" for order in _ORDERS))
def ordering(node: Node) -> Code:
    of, signed = compared(node, 2, Int), node.op[2] == "S"
    symbol, compare = _ORDERS[node.op[3:]]

    def short_cut(a: Integer, b: Integer) -> Ints | None:
        a_ends, b_ends = _ends(a, of, signed), _ends(b, of, signed)
        if a_ends and b_ends and compare(a_ends[0], b_ends[1]) == compare(a_ends[1], b_ends[0]):
            return compare(a_ends[0], b_ends[1])
        return None

    rule = Rule(compare, f"{{0}} {symbol} {{1}}")
    if signed:
        inline = f"{{0}} ^ {of.sign} {symbol} {{1}} ^ {of.sign}"
        rule = Rule(lambda a, b: compare(as_signed(a, of), as_signed(b, of)), inline)
    tainted = masks.of_ordering(compare, of, signed)
    return lanewise(node, rule._replace(linear=short_cut, masks=tainted))


@instruction("OpIEqual", "OpINotEqual")
def equality(node: Node) -> Code:
    # The translator also compares queues and events so.
    is_object, equal = isinstance(inputs(node, 1)[0].type, Opaque), node.op == "OpIEqual"
    if isinstance(node.inputs[0].type, types.Float):
        # LLVM's back end ends a compare-exchange of floats so, and means their bits.
        raw, test = compared(node, 2, types.Float).raw, np.equal if equal else np.not_equal
        return lanewise(node, Rule(lambda a, b: test(a.view(raw), b.view(raw))))
    of = Int(compared(node, 2, Opaque).bits) if is_object else compared(node, 2, Int)

    def short_cut(a: Integer, b: Integer) -> Ints | None:
        a_ends, b_ends = _ends(a, of, True), _ends(b, of, True)
        apart = a_ends and b_ends and (a_ends[1] < b_ends[0] or b_ends[1] < a_ends[0])
        return not equal if apart else None

    compare, symbol = (np.equal, "==") if equal else (np.not_equal, "!=")
    return lanewise(
        node, Rule(compare, f"{{0}} {symbol} {{1}}", linear=short_cut, masks=masks.of_equality)
    )
