"""The vload and vstore instructions of OpenCL.std, and prefetch."""

from collections.abc import Callable
from typing import cast

from spirvm.binary.grammar import STD_SET
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Float, Int, Scalar, Type, count_of
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import MaskedPointer, Value
from spirvm.memory.access import Accessor
from spirvm.ops.arithmetic.rounding import rounding, rounding_mode
from spirvm.ops.code import Call, Code, instruction
from spirvm.ops.lanewise import leaf_call
from spirvm.ops.memory.pointers import tainted_by_inputs
from spirvm.ops.operands import component, inputs, typed

_HALF = Float(16)
_LOADS = ("vloadn", "vload_half", "vload_halfn", "vloada_halfn")
_HALF_STORES = ("vstore_half", "vstore_halfn", "vstorea_halfn")
_STORES = ("vstoren", *_HALF_STORES, *(f"{name}_r" for name in _HALF_STORES))


def _plan(
    node: Node, of: Type, offset: Node, pointer: Node, mode: str
) -> tuple[Accessor, Callable[..., MaskedPointer], Call]:
    """The accessor, the call that finds the address, and the one that converts the value."""
    scalar, count = component(node, of, Scalar), count_of(of)
    in_memory = _HALF if "half" in node.op else scalar
    whole = types.Vector(in_memory, count) if count > 1 else in_memory
    aligned = "a_half" in node.op
    stride = whole.size if aligned else in_memory.size * count
    width = typed(node, offset.type, Int)
    advance = tainted_by_inputs(
        lambda _, steps, start: start.advanced(steps, stride, width),
        typed(node, pointer.type, types.Pointer),
    )
    locate = cast("Callable[..., MaskedPointer]", advance)
    accessor = Accessor(node, whole, whole.size if aligned else in_memory.size)
    if in_memory == scalar:
        return accessor, locate, lambda _, value: value
    number = typed(node, scalar, Float)
    source, target = (_HALF, number) if "vload" in node.op else (number, _HALF)
    call = leaf_call(node, rounding(target, mode), [source], target)
    if count == 1:
        return accessor, locate, call
    return accessor, locate, lambda lanes, value: tuple([call(lanes, part) for part in value])


@instruction(*(f"{STD_SET}.{name}" for name in _LOADS))
def vector_load(node: Node) -> Code:
    offset, pointer = inputs(node, 2)
    node.require((node.operands[2:] or [1]) == [count_of(node.type)], "has the wrong count")
    accessor, locate, convert = _plan(node, node.type, offset, pointer, "RTE")

    def run(lanes: Lanes, offset: Value, pointer: Value) -> Value:
        return convert(lanes, accessor.load(lanes, locate(lanes, offset, pointer)))

    return Code(run)


@instruction(*(f"{STD_SET}.{name}" for name in _STORES))
def vector_store(node: Node) -> Code:
    data, offset, pointer = inputs(node, 3)
    mode = rounding_mode(node, node.operand(3, int)) if node.op.endswith("_r") else "RTE"
    accessor, locate, convert = _plan(node, data.type, offset, pointer, mode)

    def run(lanes: Lanes, data: Value, offset: Value, pointer: Value) -> None:
        accessor.store(lanes, locate(lanes, offset, pointer), convert(lanes, data))

    node.require(node.type is types.VOID)
    return Code(run)


@instruction(f"{STD_SET}.prefetch")
def prefetch(node: Node) -> Code:
    """A hint, with no effect on what a kernel computes."""
    node.require(node.type is types.VOID)
    return Code(lambda *_: None)
