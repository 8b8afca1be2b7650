"""Bit counts, bit reversal and bit fields, at any width."""

from collections.abc import Callable

import numpy as np

from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause
from spirvm.ir.ssa import Node
from spirvm.ir.types import Int, count_of
from spirvm.lanes.linear import Array
from spirvm.ops.arithmetic.masks import of_population
from spirvm.ops.code import Code, Hazard, Rule, instruction
from spirvm.ops.lanewise import lanewise
from spirvm.ops.operands import alike, component, inputs, typed

_REVERSED = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")


@instruction("OpBitCount")
def bit_count(node: Node) -> Code:
    base, of = inputs(node, 1)[0].type, component(node, node.type, Int)
    node.require(
        component(node, base, Int).bits <= of.mask and count_of(base) == count_of(node.type)
    )
    rule = Rule(lambda x: np.bitwise_count(x).astype(of.dtype), "({0}).bit_count()")
    return lanewise(node, rule._replace(masks=of_population(of)))


@instruction("OpBitReverse")
def bit_reverse(node: Node) -> Code:
    of = alike(node, 1, Int)

    def reverse(x: Array) -> Array:
        whole: Array = _REVERSED.take(x.byteswap().view(np.uint8)).view(of.dtype)
        return whole >> 8 * of.size - of.bits

    return lanewise(node, Rule(reverse, masks=lambda _, masks: reverse(masks[0]), flat=True))


def _field(node: Node, values: int, move: Callable[..., Array]) -> Code:
    """`move(*values, offset, ones)` has as many low bits set in `ones` as the field is wide."""
    of = alike(node, values, Int)
    for operand in inputs(node, values + 2)[values:]:
        typed(node, operand.type, Int)

    def clipped(x: Array) -> Array:
        return np.minimum(x, np.uint64(of.bits + 1)).astype(of.dtype)

    def compute(*operands: Array) -> Array:
        *bases, offset, count = operands
        ones = ~(~of.dtype.type(0) << clipped(count))  # NumPy shifts everything out past the width
        return move(*bases, clipped(offset), ones) & of.mask

    def masks(operands: list[Array], masks: list[Array]) -> Array:
        """Undefined bits move with the field, unless its place is undefined too."""
        lost = (masks[-1] != 0) | (masks[-2] != 0)
        return np.where(lost, of.dtype.type(of.mask), compute(*masks[:-2], *operands[-2:]))

    def outside(_: Array, *operands: Array) -> Array:
        return clipped(operands[-1]) + clipped(operands[-2]) > of.bits

    why = "has a field that does not fit its type"
    hazard = Hazard(Kind.UNINITIALIZED, Cause.UNDEFINED_USE, outside, why)
    return lanewise(node, Rule(compute, masks=masks, hazards=[hazard], flat=True))


@instruction("OpBitFieldInsert")
def insert(node: Node) -> Code:
    return _field(node, 2, lambda base, new, at, ones: base & ~(ones << at) | (new & ones) << at)


@instruction("OpBitFieldUExtract")
def extract(node: Node) -> Code:
    return _field(node, 1, lambda base, at, ones: base >> at & ones)


@instruction("OpBitFieldSExtract")
def extract_signed(node: Node) -> Code:
    def move(base: Array, at: Array, ones: Array) -> Array:
        sign = ones ^ ones >> 1
        extended: Array = (base >> at & ones ^ sign) - sign
        return extended

    return _field(node, 1, move)
