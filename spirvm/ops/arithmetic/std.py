"""Binds the OpenCL.std instructions that compute, whose meanings are in `extinst`."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import cast

import numpy as np

from extinst import STD, Form, Function
from extinst.scalar import FLOAT, INTEGER
from spirvm.binary.grammar import STD_SET
from spirvm.binary.tables import OPENCL_STD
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
    Origin,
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
from spirvm.ops.arithmetic import masks
from spirvm.ops.arithmetic.fast_math import broken_promise, promising, unsafe_power
from spirvm.ops.code import Code, Hazard, Rule, instruction
from spirvm.ops.lanewise import lanewise, leaf_call, over_components
from spirvm.ops.operands import alike, component, inputs, typed

# By the grammar, since to list `STD` would load all of it.
_COMPUTING = [
    name
    for name, *_ in OPENCL_STD.values()
    if not name.startswith(("vload", "vstore", "prefetch", "printf"))
]
# LLVM has intrinsics for these, which producers turn into OpenCL.std at any width.
_COUNTING = ("clz", "ctz", "popcount")
_OF_24_BITS = ("mul24", "mad24")
_ANY_WIDTH = {*_COUNTING} | {
    f"{sign}_{name}" for sign in "su" for name in ("abs", "min", "max", "add_sat", "sub_sat")
}


def _described(node: Node, of: Type) -> tuple[str, int, int]:
    scalar = component(node, of, Scalar)
    return "f" if isinstance(scalar, Float) else "i", scalar.bits, count_of(of)


def _masks(function: Function, of: Scalar) -> masks.Masks | None:
    """For the functions that an undefined bit need not make wholly undefined."""
    name, signed = function.name, function.name.startswith("s_")
    if name == "bitselect":
        return masks.of_bitselect
    if not isinstance(of, Int):
        return None
    if name in ("u_hadd", "u_rhadd", "u_mul_hi", "u_add_sat", "u_sub_sat") and not of.odd:
        return masks.of_monotonic(function.compute, falls=name == "u_sub_sat")
    match name.removeprefix("s_").removeprefix("u_"):
        case "abs":
            return masks.of_magnitude(of) if signed else masks.of_xor
        case "min" | "max" as which:
            return masks.of_extreme(np.minimum if which == "min" else np.maximum, of, signed)
        case "clamp":
            return masks.of_clamp(of, signed)
        case "clz" | "ctz":
            return masks.of_zero_count(of, leading=name == "clz")
        case "popcount":
            return masks.of_population(of)
        case "rotate":
            return masks.of_rotation(function.compute, of)
        case "upsample":
            return lambda _, given: function.compute(*given)
        case "mul24":
            return masks.of_product(of)
        case "mad24":
            return masks.of_product_and_sum(of)
    return None


def _outside_domain(function: Function) -> Hazard | None:
    if not (test := function.undefined):
        return None
    why = f"is defined only for {function.domain}"
    return Hazard(Kind.UNINITIALIZED, Cause.UNDEFINED_USE, lambda _, *x: test(*x), why)


def _integer_hazard(node: Node, function: Function, of: Int) -> Hazard | None:
    if function.name == "s_abs" and "NoSignedWrap" in node.decorations:
        why = "overflows, though marked NoSignedWrap"
        return Hazard(Kind.SIGNED_OVERFLOW, Cause.SIGNED_WRAP, lambda _, x: x == of.sign, why)
    if function.name.endswith(_OF_24_BITS):
        bias = 1 << 23 if function.name.startswith("s_") else 0

        def too_wide(_: Array, a: Array, b: Array, *rest: Array) -> Array:
            return (a + bias | b + bias) >= 1 << 24

        why = "has a factor of more than 24 bits"
        return Hazard(Kind.NON_PORTABLE, Cause.DEVICE_CHOICE, too_wide, why)
    return None


def _rule(node: Node, function: Function, compute: Callable[..., Array]) -> Rule:
    of = component(node, node.type, Scalar)
    hazard = _outside_domain(function) or unsafe_power(node)
    if isinstance(of, Int):
        hazard = hazard or _integer_hazard(node, function, of)
    return Rule(compute, masks=_masks(function, of), hazards=[hazard] if hazard else (), flat=True)


def _elementwise(node: Node, function: Function) -> Code:
    rule, of = _rule(node, function, function.compute), scalar_of(node.type)
    if function.name in INTEGER and isinstance(of, Int):
        rule = rule._replace(scalar=INTEGER[function.name](of.bits))
    elif function.name in FLOAT:
        rule = rule._replace(scalar=FLOAT[function.name])
    if function.name.endswith(_OF_24_BITS) and (scalar := rule.scalar):
        rule = rule._replace(scalar=lambda *x: scalar(*x) if x[0] | x[1] < 1 << 23 else None)
    elif rule.hazards:
        rule = rule._replace(scalar=None)
    return lanewise(node, promising(node, rule))._replace(cost=8 if isinstance(of, Float) else 2)


def _at_odd_width(node: Node, function: Function, of: Int) -> Code:
    """Operands move to the top of their dtype, where its order and its limits are theirs."""
    alike(node, function.signature.arity, Int)
    spare, counts = 8 * of.size - of.bits, function.name in _COUNTING

    def compute(*operands: Array) -> Array:
        result: Array = function.compute(*(x << spare for x in operands))
        if function.name == "ctz":
            return result - spare
        return np.minimum(result, of.bits) if counts else result >> spare

    return lanewise(node, _rule(node, function, compute))


def _tainted(value: MaskedNumber, of: Scalar, operands: Iterable[MaskedNumber]) -> MaskedNumber:
    for operand in operands:
        if type(operand) is Undefined:
            value = undefined_where(value, operand.mask != 0, of, operand.origin)
    return value


def _spoilt(
    lanes: Lanes, node: Node, hazard: Hazard, faulty: Array | None, results: list[MaskedNumber]
) -> list[MaskedNumber]:
    """The results, undefined in the lanes that meet a hazard."""
    if faulty is None or hazard.kind not in lanes.launch.checks or not faulty.any():
        return results
    of, origin = component(node, node.type, Scalar), Origin(node, hazard.why, hazard.cause)
    return [undefined_where(result, faulty, of, origin) for result in results]


def _storing(node: Node, function: Function) -> Code:
    *operands, _ = node.inputs
    of, count = component(node, node.type, Float), count_of(node.type)
    stored: Scalar = of if function.name in ("fract", "modf", "sincos") else Int(32)
    whole = types.Vector(stored, count) if count > 1 else stored
    accessor = Accessor(node, whole, whole.alignment)
    node.require(all(operand.type == node.type for operand in operands))

    promise = broken_promise(node)

    def one(lanes: Lanes, *values: MaskedNumber) -> tuple[MaskedNumber, MaskedNumber]:
        arrays = [as_array(bare(value), of.dtype) for value in values]
        first, second = function.compute(*arrays)
        result = _tainted(from_array(first), of, values)
        if promise:
            [result] = _spoilt(lanes, node, promise, promise.find(first, *arrays), [result])
        return result, _tainted(from_array(second), stored, values)

    def run(lanes: Lanes, *values: Value) -> Value:
        numbers, pointer = cast("tuple[Numbers, ...]", values[:-1]), values[-1]
        result, second = zip(*map(partial(one, lanes), *map(leaves, numbers)), strict=True)
        accessor.store(lanes, cast("MaskedPointer", pointer), second if count > 1 else second[0])
        return result if count > 1 else result[0]

    return Code(run)


def _select(node: Node) -> Code:
    """Vectors test the top bit and scalars any, and true picks the second operand."""
    of, flags = scalar_of(node.type), component(node, node.inputs[2].type, Int)
    least = flags.sign if count_of(node.type) > 1 else 1
    order = masks.of_ordering(np.greater_equal, flags, signed=False)
    bound, known = np.array([least], flags.dtype), np.zeros(1, flags.dtype)
    rule = Rule(lambda c: c >= least, f"{{0}} >= {least}")
    rule = rule._replace(masks=lambda values, given: order([*values, bound], [*given, known]))
    test = leaf_call(node, rule, [flags], types.BOOL)
    call = over_components(
        lambda lanes, a, b, c: select(cast("MaskedInteger", test(lanes, c)), b, a, of), node
    )
    return Code(call, cost=4)


def _on_vectors(node: Node, function: Function) -> Code:
    of = component(node, node.type, Scalar)
    scalars = [component(node, operand.type, Scalar) for operand in node.inputs]
    shuffles = function.name.startswith("shuffle")
    domain, promise = _outside_domain(function), None if shuffles else broken_promise(node)
    index_bits = sum(count_of(each.type) for each in node.inputs[:-1]) - 1
    used = 3 if function.name == "cross" else None

    def arrays(
        value: Numbers, dtype: np.dtype, part: Callable[[MaskedNumber], Number]
    ) -> tuple[Array, ...]:
        return tuple(as_array(part(leaf), dtype) for leaf in leaves(value))

    def shuffled(
        results: list[MaskedNumber], values: tuple[Numbers, ...], picks: tuple[Array, ...]
    ) -> Iterator[MaskedNumber]:
        """Masks move as the components do."""
        origin = next(leaf.origin for leaf in leaves(values) if type(leaf) is Undefined)
        moved = function.compute(*(arrays(value, of.raw, mask_of) for value in values[:-1]), picks)
        for result, mask, pick in zip(results, moved, leaves(values[-1]), strict=True):
            result = undefined(bare(result), mask, origin)
            if type(pick) is Undefined:
                result = undefined_where(result, pick.mask & index_bits != 0, of, pick.origin)
            yield result

    def run(lanes: Lanes, *values: Numbers) -> Value:
        operands = [arrays(v, s.dtype, bare) for v, s in zip(values, scalars, strict=True)]
        computed = function.compute(*operands)
        results: list[MaskedNumber] = [*map(from_array, computed)]
        if Undefined in map(type, leaves(values)):
            if shuffles:
                results = [*shuffled(results, values, operands[-1])]
            else:
                sources = [leaf for value in values for leaf in [*leaves(value)][:used]]
                results = [_tainted(result, of, sources) for result in results]
        if domain:
            results = _spoilt(lanes, node, domain, domain.find(None, *operands), results)
        if promise:
            faulty = promise.find(*computed, *(x for each in operands for x in each[:used]))
            results = _spoilt(lanes, node, promise, faulty, results)
        return tuple(results) if count_of(node.type) > 1 else results[0]

    return Code(run, cost=16)


@instruction(*(f"{STD_SET}.{name}" for name in _COMPUTING))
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
