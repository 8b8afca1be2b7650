"""Conversions between floats and bfloat16, which is held as its bits: a float's upper half."""

import numpy as np

from spirvm.ir.ssa import Node
from spirvm.ir.types import Float, Int
from spirvm.lanes.linear import Array
from spirvm.ops.arithmetic.conversion import converted_types
from spirvm.ops.arithmetic.rounding import rounding_mode
from spirvm.ops.code import Code, Rule, instruction
from spirvm.ops.lanewise import lanewise

_QUIET = 0x40
# What is added to a float's bits before their lower half is cut off.
_CARRIES = {
    "RTE": lambda bits: 0x7FFF + (bits >> 16 & 1),
    "RTZ": lambda bits: 0,
    "RTP": lambda bits: 0xFFFF * (bits >> 31 ^ 1),
    "RTN": lambda bits: 0xFFFF * (bits >> 31),
}


@instruction("OpConvertFToBF16INTEL")
def narrow(node: Node) -> Code:
    source, target = converted_types(node, Float, Int)
    node.require((source.bits, target.bits) == (32, 16))
    carry = _CARRIES[rounding_mode(node, node.decoration("FPRoundingMode") or 0)]

    def rounded(x: Array) -> Array:
        bits = x.view(np.uint32)
        return np.where(x != x, bits >> 16 | _QUIET, bits + carry(bits) >> 16).astype(np.uint16)

    return lanewise(node, Rule(rounded, flat=True))


@instruction("OpConvertBF16ToFINTEL")
def widen(node: Node) -> Code:
    source, target = converted_types(node, Int, Float)
    node.require((source.bits, target.bits) == (16, 32))
    return lanewise(node, Rule(lambda x: (x.astype(np.uint32) << 16).view(np.float32), flat=True))
