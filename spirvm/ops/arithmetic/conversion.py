"""Conversions between integers, and OpBitcast."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Float, Int, Leaf, count_of
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array, Base, Integer, Linear, linear
from spirvm.lanes.values import (
    Bare,
    MaskedLeaf,
    MaskedNumber,
    Numbers,
    Undefined,
    Value,
    as_array,
    as_signed,
    bare,
    from_array,
    mask_of,
    undefined,
)
from spirvm.ops.arithmetic.integer import signed_text, wrapped
from spirvm.ops.code import IDENTITY, Code, Rule, instruction
from spirvm.ops.lanewise import lanewise
from spirvm.ops.operands import component, inputs

_S = TypeVar("_S", Int, Float)
_T = TypeVar("_T", Int, Float)


def converted_types(node: Node, source: type[_S], target: type[_T]) -> tuple[_S, _T]:
    operand = inputs(node, 1)[0].type
    node.require(count_of(operand) == count_of(node.type))
    return component(node, operand, source), component(node, node.type, target)


def extended(x: Array, of: Int, signed: bool) -> Array:
    """An odd width's value at its dtype's width, which is what `extinst` reads."""
    return as_signed(x, of).view(of.dtype) if signed and of.odd else x


def saturating(source: Int, from_signed: bool, target: Int, to_signed: bool) -> Rule:
    from extinst.convert import saturate_int  # rare, and extinst is slow to import

    return Rule(
        lambda x: saturate_int(
            extended(x, source, from_signed), from_signed, target.bits, to_signed
        )
    )


def resizing(source: Int, target: Int, signed: bool) -> Rule:
    """Extend or truncate."""
    extends = target.bits > source.bits
    cast = wrapped(lambda x: (as_signed(x, source) if signed else x).astype(target.dtype), target)
    low, high = (-source.sign, source.sign - 1) if signed else (0, source.mask)

    def to_index(x: Array) -> Linear:
        """What is widened to 64 bits is mostly an index, so keep the bounds that it has."""
        base = Base((as_signed(x, source) if signed else x).astype(np.int64), low, high)
        return Linear(base, 1, 0, low, high, target)

    def short_cut(x: Linear) -> Integer | None:
        if extends and not signed and x.low < 0:
            return None
        return linear(x.base, x.scale, x.constant, target)

    text = f"{signed_text(0, source) if signed and extends else '{0}'} & {target.mask}"
    return Rule(
        cast,
        "{0}" if extends and not signed else text,
        linear=short_cut,
        masks=lambda _, masks: cast(masks[0]),
        varying=to_index if extends and target.bits == 64 else None,
    )


@instruction("OpUConvert", "OpSConvert")
def integer_to_integer(node: Node) -> Code:
    source, target = converted_types(node, Int, Int)
    signed = node.op == "OpSConvert"
    if "SaturatedConversion" in node.decorations:
        return lanewise(node, saturating(source, signed, target, signed))
    return lanewise(node, resizing(source, target, signed))


@instruction("OpSatConvertSToU", "OpSatConvertUToS")
def change_of_sign(node: Node) -> Code:
    source, target = converted_types(node, Int, Int)
    from_signed = node.op == "OpSatConvertSToU"
    return lanewise(node, saturating(source, from_signed, target, not from_signed))


def _regroup(parts: list[Array], source: Leaf, target: Leaf) -> list[Array]:
    """The same bits, lowest first, in pieces of another width."""
    if source.bits >= target.bits:
        shifts = range(0, source.bits, target.bits)
        return [(x >> shift).astype(target.raw) & target.mask for x in parts for shift in shifts]
    each = target.bits // source.bits
    wholes = []
    for start in range(0, len(parts), each):
        whole = parts[start].astype(target.raw)
        for place in range(1, each):
            whole = whole | parts[start + place].astype(target.raw) << place * source.bits
        wholes.append(whole)
    return wholes


def _reinterpret(node: Node, source: Leaf, target: Leaf) -> Callable[..., Numbers]:
    node.require(max(source.bits, target.bits) % min(source.bits, target.bits) == 0)
    regroup: Callable[..., list[Array]] = (
        _regroup if source.bits != target.bits else lambda parts, *_: parts
    )
    is_vector = isinstance(node.type, types.Vector)

    def run(value: Numbers) -> Numbers:
        parts = value if isinstance(value, tuple) else (value,)
        bits = [as_array(bare(part), source.dtype).view(source.raw) for part in parts]
        results: list[MaskedNumber] = [
            from_array(x.view(target.dtype)) for x in regroup(bits, source, target)
        ]
        if first := next((part for part in parts if type(part) is Undefined), None):
            masks = regroup([as_array(mask_of(part), source.raw) for part in parts], source, target)
            results = [
                undefined(bare(x), m, first.origin) for x, m in zip(results, masks, strict=True)
            ]
        return tuple(results) if is_vector else results[0]

    return run


def keeping_mask(convert: Callable[..., Bare], value: Value) -> MaskedLeaf:
    """Convert a leaf to another of the same width."""
    if type(value) is Undefined:
        return Undefined(convert(value.value), value.mask, value.origin)
    return convert(value)


@instruction("OpBitcast")
def bitcast(node: Node) -> Code:
    operand = inputs(node, 1)[0].type
    source, target = component(node, operand, Leaf), component(node, node.type, Leaf)
    node.require(source.bits * count_of(operand) == target.bits * count_of(node.type))
    from_pointer, to_pointer = (isinstance(of, types.Pointer) for of in (source, target))
    if operand == node.type or (from_pointer and to_pointer):
        return IDENTITY
    reinterpret = _reinterpret(node, source, target)

    def run(lanes: Lanes, value: Value) -> Value:
        memory = lanes.launch.memory
        value = reinterpret(keeping_mask(memory.to_address, value) if from_pointer else value)
        return keeping_mask(memory.to_pointer, value) if to_pointer else value

    return Code(run)
