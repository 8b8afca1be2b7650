"""Expectations, assumptions and the kernel clock."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from spirvm.diagnostics.events import Cause, Scope
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Int
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.launch import Launch
from spirvm.lanes.values import (
    MaskedInteger,
    Pointer,
    Value,
    as_lanes,
    bare,
    leaves,
    mask_of,
    plain,
)
from spirvm.ops.code import Code, instruction
from spirvm.ops.groups.layout import layout_of
from spirvm.ops.operands import alike, inputs, typed

_WORD = Int(32)


@instruction("OpExpectKHR")
def expect(node: Node) -> Code:
    alike(node, 2, types.Scalar)
    return Code(lambda _, value, expected: value, "{0}")


@instruction("OpAssumeTrueKHR")
def assume(node: Node) -> Code:
    node.require(inputs(node, 1)[0].type is types.BOOL)

    def run(lanes: Lanes, condition: MaskedInteger) -> None:
        false = np.logical_not(plain(lanes.decide(condition, node, "as an assumption")))
        if false.any():
            lanes.fault(Cause.FALSE_ASSUMPTION, node, false)

    return Code(run)


@instruction("AssumeUniform")
def assume_uniform(node: Node) -> Code:
    scope, kinds = node.operand(1, int), [of for _, of in types.leaves_of(node.inputs[0].type)]
    group = "sub-group" if scope == Scope.SUBGROUP else "work-group"

    def run(lanes: Lanes, value: Value) -> None:
        leaders, differs = layout_of(lanes, scope).leaders, np.zeros(lanes.count, bool)
        for leaf, of in zip(leaves(value), kinds, strict=True):
            number = bare(leaf)
            number = lanes.launch.memory.to_address(number) if type(number) is Pointer else number
            bits = as_lanes(number, of.dtype, lanes.count).view(of.raw)
            unknown = as_lanes(mask_of(leaf), of.raw, lanes.count)
            differs |= (bits ^ bits[leaders]) & ~(unknown | unknown[leaders]) != 0
        if differs.any():
            lanes.fault(Cause.NOT_UNIFORM, node, differs, group=group)

    return Code(run)


def _clock(_: Launch) -> Iterator[int]:
    return count(1)


@instruction("OpReadClockKHR")
def read_clock(node: Node) -> Code:
    """The clock ticks once whenever lanes read it, so that runs repeat."""
    typed(node, inputs(node, 1)[0].type, Int)
    if node.inputs[0].literal not in (None, Scope.DEVICE, Scope.WORKGROUP, Scope.SUBGROUP):
        raise node.unsupported("reads the clock of a scope that OpenCL has none for")
    split = node.type == types.Vector(_WORD, 2)
    node.require(split or node.type == Int(64), "gives neither a long nor two ints")

    def run(lanes: Lanes, _: Value) -> Value:
        now = next(lanes.launch.feature(_clock))
        return (now & _WORD.mask, now >> 32) if split else now

    return Code(run)
