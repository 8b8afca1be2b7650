"""Integer quotients and remainders, at any width."""

from collections.abc import Callable

import numpy as np

from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause
from spirvm.ir.ssa import Node
from spirvm.ir.types import Int
from spirvm.lanes.linear import Array, highest
from spirvm.lanes.values import as_signed
from spirvm.ops.arithmetic.integer import wrapped
from spirvm.ops.arithmetic.masks import of_division
from spirvm.ops.code import Code, Hazard, Rule, instruction
from spirvm.ops.lanewise import lanewise
from spirvm.ops.operands import alike, inputs


def _division(
    node: Node, of: Int, compute: Callable[..., Array], symbol: str, signed: bool
) -> Code:
    """Dividing by zero gives 0, and leaves the dividend as the remainder."""
    divisor = inputs(node, 2)[1].literal
    hazards = []
    if not divisor:
        hazards.append(Hazard(Kind.DIVISION_BY_ZERO, Cause.ZERO_DIVISOR, lambda _, a, b: b == 0))
    if signed and divisor in (None, of.mask):

        def overflows(_: Array, a: Array, b: Array) -> Array | None:
            return (a == of.sign) & (b == of.mask) if highest(b) == of.mask else None

        hazards.append(Hazard(Kind.SIGNED_OVERFLOW, Cause.QUOTIENT_OVERFLOW, overflows))
    guard = f"{{0}} < {of.sign} and 0 < {{1}} < {of.sign}" if signed else "{1}"
    rule = Rule(wrapped(compute, of), f"{{0}} {symbol} {{1}}", guard, hazards=hazards)
    masks = of_division(of, signed, remainder=symbol == "%")
    return lanewise(node, rule._replace(masks=masks, divides=True))


def _signed_quotient(a: Array, b: Array, of: Int) -> Array:
    a, b = as_signed(a, of), as_signed(b, of)
    negative = ((a ^ b) >> 8 * of.size - 1).view(of.dtype)
    quotient: Array = np.abs(a).view(of.dtype) // np.abs(b).view(of.dtype)
    return (quotient ^ negative) - negative


@instruction("OpUDiv", "OpUMod", cost=10)
def unsigned_division(node: Node) -> Code:
    of = alike(node, 2, Int)
    if node.op == "OpUDiv":
        return _division(node, of, np.floor_divide, "//", False)
    return _division(node, of, lambda a, b: a - a // b * b, "%", False)


@instruction("OpSDiv", "OpSRem", "OpSMod", cost=10)
def signed_division(node: Node) -> Code:
    of = alike(node, 2, Int)

    def remainder(a: Array, b: Array) -> Array:
        return a - _signed_quotient(a, b, of) * b

    def modulo(a: Array, b: Array) -> Array:
        rest = remainder(a, b) & of.mask
        return rest + b * ((rest != 0) & ((rest ^ b) >= of.sign))

    if node.op == "OpSDiv":
        return _division(node, of, lambda a, b: _signed_quotient(a, b, of), "//", True)
    return _division(node, of, remainder if node.op == "OpSRem" else modulo, "%", True)
