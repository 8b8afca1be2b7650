"""Binds the OpenCL.std instructions that compute, whose meanings are in `extinst`."""

from collections.abc import Callable, Iterable
from typing import cast

import numpy as np

from extinst import STD, Form, Function
from extinst.scalar import FLOAT, INTEGER
from spirvm.binary.grammar import STD_SET
from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Float, Int, Scalar, Type, count_of, scalar_of
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array
from spirvm.lanes.packing import select
from spirvm.lanes.values import (
    MaskedInteger,
    MaskedNumber,
    MaskedPointer,
    Number,
    Numbers,
    Undefined,
    Value,
    as_array,
    bare,
    from_array,
    leaves,
    mask_of,
    undefined,
    undefined_where,
)
from spirvm.memory.access import Accessor
from spirvm.ops.code import Code, Hazard, Rule, instruction
from spirvm.ops.lanewise import lanewise, leaf_call, over_components
from spirvm.ops.operands import alike, component, inputs, typed

# LLVM has intrinsics for these, which producers turn into OpenCL.std at any width.
_COUNTING = ("clz", "ctz", "popcount")
_ANY_WIDTH = {*_COUNTING} | {
    f"{sign}_{name}" for sign in "su" for name in ("abs", "min", "max", "add_sat", "sub_sat")
}


def _described(node: Node, of: Type) -> tuple[str, int, int]:
    scalar = component(node, of, Scalar)
    return "f" if isinstance(scalar, Float) else "i", scalar.bits, count_of(of)


def _bitselect_masks(values: list[Array], masks: list[Array]) -> Array:
    picks = values[2].view(masks[2].dtype)
    return masks[2] | (masks[0] & ~picks) | (masks[1] & picks)


def _elementwise(node: Node, function: Function) -> Code:
    rule = Rule(function.compute, flat=True)
    of = scalar_of(node.type)
    if function.name == "bitselect":
        rule = rule._replace(masks=_bitselect_masks)
    if function.undefined:
        test, why = function.undefined, "has operands for which its result is undefined"
        hazard = Hazard(Kind.UNINITIALIZED, Cause.UNDEFINED_USE, lambda _, *x: test(*x), why)
        rule = rule._replace(hazards=[hazard])
    elif function.name in INTEGER and isinstance(of, Int):
        rule = rule._replace(scalar=INTEGER[function.name](of.bits))
    elif function.name in FLOAT:
        rule = rule._replace(scalar=FLOAT[function.name])
    return lanewise(node, rule)._replace(cost=8 if isinstance(of, Float) else 2)


def _at_odd_width(node: Node, function: Function, of: Int) -> Code:
    """Operands move to the top of their dtype, where its order and its limits are theirs."""
    alike(node, function.signature.arity, Int)
    spare, counts = 8 * of.size - of.bits, function.name in _COUNTING

    def compute(*operands: Array) -> Array:
        result: Array = function.compute(*(x << spare for x in operands))
        if function.name == "ctz":
            return result - spare
        return np.minimum(result, of.bits) if counts else result >> spare

    return lanewise(node, Rule(compute, flat=True))


def _tainted(value: MaskedNumber, of: Scalar, operands: Iterable[MaskedNumber]) -> MaskedNumber:
    for operand in operands:
        if type(operand) is Undefined:
            value = undefined_where(value, operand.mask != 0, of, operand.origin)
    return value


def _storing(node: Node, function: Function) -> Code:
    *operands, _ = node.inputs
    of, count = component(node, node.type, Float), count_of(node.type)
    stored: Scalar = of if function.name in ("fract", "modf", "sincos") else Int(32)
    whole = types.Vector(stored, count) if count > 1 else stored
    accessor = Accessor(node, whole, whole.alignment)
    node.require(all(operand.type == node.type for operand in operands))

    def one(*values: MaskedNumber) -> tuple[MaskedNumber, MaskedNumber]:
        first, second = function.compute(*(as_array(bare(value), of.dtype) for value in values))
        return _tainted(from_array(first), of, values), _tainted(from_array(second), stored, values)

    def run(lanes: Lanes, *values: Value) -> Value:
        numbers, pointer = cast("tuple[Numbers, ...]", values[:-1]), values[-1]
        result, second = zip(*map(one, *map(leaves, numbers)), strict=True)
        accessor.store(lanes, cast("MaskedPointer", pointer), second if count > 1 else second[0])
        return result if count > 1 else result[0]

    return Code(run)


def _select(node: Node) -> Code:
    """Vectors test the top bit and scalars any, and true picks the second operand."""
    of, flags = scalar_of(node.type), component(node, node.inputs[2].type, Int)
    least = flags.sign if count_of(node.type) > 1 else 1
    test = leaf_call(node, Rule(lambda c: c >= least, f"{{0}} >= {least}"), [flags], types.BOOL)
    call = over_components(
        lambda lanes, a, b, c: select(cast("MaskedInteger", test(lanes, c)), b, a, of), node
    )
    return Code(call, cost=4)


def _on_vectors(node: Node, function: Function) -> Code:
    of = component(node, node.type, Scalar)
    scalars = [component(node, operand.type, Scalar) for operand in node.inputs]
    shuffles = function.name.startswith("shuffle")

    def arrays(
        value: Numbers, dtype: np.dtype, part: Callable[[MaskedNumber], Number]
    ) -> tuple[Array, ...]:
        return tuple(as_array(part(leaf), dtype) for leaf in leaves(value))

    def run(_: Lanes, *values: Numbers) -> Value:
        operands = [arrays(v, s.dtype, bare) for v, s in zip(values, scalars, strict=True)]
        results: list[MaskedNumber] = [*map(from_array, function.compute(*operands))]
        masked = [leaf for leaf in leaves(values) if type(leaf) is Undefined]
        if masked and shuffles:  # masks move as the components do
            sources = [arrays(value, of.raw, mask_of) for value in values[:-1]]
            moved = zip(
                results, function.compute(*sources, operands[-1]), leaves(values[-1]), strict=True
            )
            origin = masked[0].origin
            results = [_tainted(undefined(bare(r), mask, origin), of, [i]) for r, mask, i in moved]
        elif masked:
            used = (
                [leaf for v in values for leaf in [*leaves(v)][:3]]
                if function.name == "cross"
                else masked
            )
            results = [_tainted(result, of, used) for result in results]
        return tuple(results) if count_of(node.type) > 1 else results[0]

    return Code(run, cost=16)


@instruction(*(f"{STD_SET}.{name}" for name in STD))
def std(node: Node) -> Code:
    function = STD[node.op.removeprefix(f"{STD_SET}.")]
    operands = [operand.type for operand in inputs(node, function.signature.arity)]
    if isinstance(odd := scalar_of(node.type), Int) and odd.odd and function.name in _ANY_WIDTH:
        return _at_odd_width(node, function, odd)
    described: list[tuple[str, int, int] | None] = [None] * len(operands)
    for position, of in enumerate(operands):
        if function.form is Form.STORES and position == len(operands) - 1:
            typed(node, of, types.Pointer)
        else:
            described[position] = _described(node, of)
    if not function.signature.accepts(_described(node, node.type), described):
        raise node.invalid(f"cannot make {node.type} from {', '.join(map(str, operands))}")
    if function.form is Form.ELEMENTWISE:
        return _elementwise(node, function)
    if function.form is Form.STORES:
        return _storing(node, function)
    return _select(node) if function.name == "select" else _on_vectors(node, function)
