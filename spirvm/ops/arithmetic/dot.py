"""Integer dot products, of vectors or of four bytes packed in an int."""

import numpy as np

from extinst import STD
from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Int
from spirvm.lanes.linear import Array
from spirvm.lanes.values import as_signed, leaves
from spirvm.ops.code import Code, Hazard, Rule, instruction
from spirvm.ops.lanewise import leaf_call
from spirvm.ops.operands import component, inputs, typed

_BYTE = Int(8)
_SIGNS = {"OpSDot": (True, True), "OpUDot": (False, False), "OpSUDot": (True, False)}


@instruction(*_SIGNS, *(f"{name}AccSat" for name in _SIGNS))
def dot(node: Node) -> Code:
    saturates = node.op.endswith("AccSat")
    signs = _SIGNS[node.op.removesuffix("AccSat")]
    a, b, *accumulator = inputs(node, 2 + saturates)
    result, given = typed(node, node.type, Int), component(node, a.type, Int)
    packed = not isinstance(a.type, types.Vector)
    of = _BYTE if packed else given
    node.require(a.type == b.type and all(each.type == result for each in accumulator))
    node.require(result.bits >= of.bits and (given.bits == 32 or not packed))
    if result.odd or (saturates and of.bits > 16):
        raise node.unsupported(f"is not supported for {a.type} and {result}")
    count = a.type.leaves

    def exact(*parts: Array) -> Array:
        """In 64 bits, which hold every product of 16 bits or fewer, and wrap as the result does."""
        if packed:
            parts = tuple((x >> at).astype(np.uint8) for x in parts[:2] for at in (0, 8, 16, 24))
        size = 4 if packed else count
        total: Array = np.zeros(1, np.int64)
        for pair in zip(parts[:size], parts[size : 2 * size], strict=True):
            x, y = (as_signed(x, of) if s else x for x, s in zip(pair, signs, strict=True))
            total = total + x.astype(np.int64) * y.astype(np.int64)
        return total

    rule = Rule(lambda *parts: exact(*parts).astype(result.dtype), flat=True)
    if saturates:
        add, plain = STD["s_add_sat" if signs[0] else "u_add_sat"].compute, rule.compute
        low, high = (-result.sign, result.sign - 1) if signs[0] else (0, result.mask)

        def overflows(_: Array, *parts: Array) -> Array:
            total = exact(*parts)
            return (total < low) | (total > high)

        why = "overflows before its last addition"
        rule = rule._replace(
            compute=lambda *parts: add(plain(*parts), parts[-1]),
            hazards=[Hazard(Kind.UNINITIALIZED, Cause.UNDEFINED_USE, overflows, why)],
        )
    call = leaf_call(node, rule, [given] * 2 * count + [result] * saturates, result)
    return Code(lambda lanes, *values: call(lanes, *leaves(values)))
