"""Integer arithmetic that gives both halves of its result."""

from collections.abc import Callable

import numpy as np

from extinst import STD
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Int
from spirvm.lanes.linear import Array
from spirvm.lanes.values import as_signed
from spirvm.ops.arithmetic import masks
from spirvm.ops.arithmetic.integer import signed_text, wrapped
from spirvm.ops.code import Code, Rule, instruction
from spirvm.ops.lanewise import lanewise
from spirvm.ops.operands import component, inputs, typed

_MASKS = {"+": masks.of_sum, "-": masks.of_difference, "*": masks.of_product}


def _halves(node: Node, low: np.ufunc, symbol: str, high: Callable[[Int], Rule]) -> Code:
    a, b = inputs(node, 2)
    members = typed(node, node.type, types.Struct).members
    node.require(members == (a.type, b.type) and a.type == b.type)
    of, half = component(node, a.type, Int), node.beside(node.op, a.type, (a, b))
    lower = Rule(wrapped(low, of), f"({{0}} {symbol} {{1}}) & {of.mask}", masks=_MASKS[symbol](of))
    upper = high(of)
    if node.op != "OpSMulExtended":
        upper = upper._replace(masks=masks.of_monotonic(upper.compute, falls=symbol == "-"))
    first, second = lanewise(half, lower).call, lanewise(half, upper).call
    return Code(lambda lanes, a, b: (first(lanes, a, b), second(lanes, a, b)))


@instruction("OpIAddCarry")
def add_with_carry(node: Node) -> Code:
    def carry(of: Int) -> Rule:
        return Rule(lambda a, b: (a > b ^ of.mask).astype(of.dtype), f"{{0}} + {{1}} >> {of.bits}")

    return _halves(node, np.add, "+", carry)


@instruction("OpISubBorrow")
def subtract_with_borrow(node: Node) -> Code:
    def borrow(of: Int) -> Rule:
        return Rule(lambda a, b: (a < b).astype(of.dtype), "int({0} < {1})")

    return _halves(node, np.subtract, "-", borrow)


@instruction("OpUMulExtended", "OpSMulExtended")
def multiply_extended(node: Node) -> Code:
    signed = node.op == "OpSMulExtended"
    mul_hi = STD["s_mul_hi" if signed else "u_mul_hi"].compute

    def high(of: Int) -> Rule:
        def odd(a: Array, b: Array) -> Array:
            """With one factor at the top of its dtype, the high half is at the bottom."""
            b = as_signed(b, of).view(of.dtype) if signed else b
            return mul_hi(a << 8 * of.size - of.bits, b) & of.mask

        a, b = (signed_text(n, of) if signed else f"{{{n}}}" for n in range(2))
        return Rule(odd if of.odd else mul_hi, f"{a} * {b} >> {of.bits} & {of.mask}", flat=True)

    return _halves(node, np.multiply, "*", high)
