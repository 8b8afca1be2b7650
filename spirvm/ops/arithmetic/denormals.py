"""Arithmetic as on a device that takes a denormal `float` for zero, as operand and as result."""

from typing import cast

import numpy as np

from spirvm.binary.grammar import STD_SET
from spirvm.ir.ssa import Node
from spirvm.ir.types import Float, scalar_of
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import Bare, Undefined, Value, ndarray
from spirvm.ops.code import Code

_FLOAT = Float(32)
_LEAST_NORMAL = np.finfo(np.float32).smallest_normal
_COMPUTING = (
    *"OpFAdd OpFSub OpFMul OpFDiv OpFRem OpFMod OpVectorTimesScalar OpDot OpFConvert".split(),
    *"OpConvertFTo OpFOrd OpFUnord OpLessOrGreater".split(),
    f"{STD_SET}.",
)
# These only move bits, and OpenCL lets none of them flush.
_MOVING = tuple(
    f"{STD_SET}.{name}"
    for name in "vload vstore select bitselect shuffle fabs copysign nextafter printf".split()
)


def _flushed(value: Value) -> Value:
    """A zero keeps the sign."""
    if type(value) is tuple:
        return tuple(map(_flushed, value))
    if type(value) is Undefined:
        return Undefined(cast("Bare", _flushed(value.value)), value.mask, value.origin)
    if type(value) is np.float32:
        return value * np.float32(0) if abs(value) < _LEAST_NORMAL else value
    if type(value) is ndarray and value.dtype == _FLOAT.dtype:
        return np.where(np.abs(value) < _LEAST_NORMAL, value * 0, value)
    return value


def flushing(node: Node, code: Code) -> Code:
    if not node.op.startswith(_COMPUTING) or node.op.startswith(_MOVING):
        return code
    if all(scalar_of(each.type) != _FLOAT for each in (node, *node.inputs)):
        return code

    def run(lanes: Lanes, *values: Value) -> Value:
        return _flushed(code.call(lanes, *map(_flushed, values)))

    return Code(run, cost=code.cost + 8)
