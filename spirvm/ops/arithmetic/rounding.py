"""Conversions to, from and between floats, in each rounding mode."""

from extinst.convert import float_to_float, float_to_int, int_to_float, misses_int
from spirvm.binary.grammar import enum_name
from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause
from spirvm.ir.ssa import Node
from spirvm.ir.types import Float, Int
from spirvm.lanes.linear import Array
from spirvm.ops.arithmetic.conversion import converted_types, extended
from spirvm.ops.code import Code, Hazard, Rule, instruction
from spirvm.ops.lanewise import lanewise

_MODES = ("RTE", "RTZ", "RTP", "RTN")


def rounding_mode(node: Node, number: int) -> str:
    mode = enum_name("FPRoundingMode", number)
    node.require(mode in _MODES, "has an unknown rounding mode")
    return mode


def _mode(node: Node, default: str) -> str:
    decoration = node.decoration("FPRoundingMode")
    return default if decoration is None else rounding_mode(node, decoration)


@instruction("OpConvertFToU", "OpConvertFToS")
def float_to_integer(node: Node) -> Code:
    """Out of range, OpenCL leaves the result to the device: it saturates, decorated or not."""
    _, target = converted_types(node, Float, Int)
    signed, mode = node.op == "OpConvertFToS", _mode(node, "RTZ")
    rule = Rule(lambda x: float_to_int(x, target.bits, signed, mode))
    if "SaturatedConversion" not in node.decorations:

        def misses(_: Array, x: Array) -> Array:
            return misses_int(x, target.bits, signed, mode)

        why = "converts a NaN, or a number that its integer type cannot hold"
        rule = rule._replace(hazards=[Hazard(Kind.NON_PORTABLE, Cause.DEVICE_CHOICE, misses, why)])
    if mode == "RTZ":
        low, end = (-target.sign, target.sign) if signed else (0, target.mask + 1)
        guard = f"{low} <= float({{0}}) < {end}"
        rule = rule._replace(inline=f"int({{0}}) & {target.mask}", guard=guard)
    return lanewise(node, rule)


@instruction("OpConvertUToF", "OpConvertSToF")
def integer_to_float(node: Node) -> Code:
    source, target = converted_types(node, Int, Float)
    signed, mode = node.op == "OpConvertSToF", _mode(node, "RTE")
    rule = Rule(lambda x: int_to_float(extended(x, source, signed), signed, target.dtype, mode))
    if mode == "RTE":  # a double holds these exactly, so they are rounded once
        most, make = min(source.sign, 1 << 53), target.dtype.type
        rule = rule._replace(scalar=lambda x: make(float(x)) if x < most else None)
    return lanewise(node, rule)


def rounding(target: Float, mode: str) -> Rule:
    return Rule(lambda x: float_to_float(x, target.dtype, mode))


@instruction("OpFConvert")
def between_floats(node: Node) -> Code:
    _, target = converted_types(node, Float, Float)
    return lanewise(node, rounding(target, _mode(node, "RTE")))
