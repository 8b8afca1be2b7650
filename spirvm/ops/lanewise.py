"""Builds the code of an instruction that treats each lane and each component on its own.

A `Rule` gives the plain meaning on arrays. Its other fields are short cuts, which must agree.
"""

from collections.abc import Sequence
from functools import cache, reduce
from itertools import repeat
from types import MethodType
from typing import cast

import numpy as np

from spirvm.diagnostics.events import Cause
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Leaf
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array, Linear
from spirvm.lanes.values import (
    MaskedNumber,
    Origin,
    Undefined,
    as_array,
    bare,
    element,
    from_array,
    mask_of,
    ndarray,
    scalar_class,
    undefined,
    undefined_where,
)
from spirvm.ops.code import Call, Code, Hazard, NumberCall, Rule, ShortCut
from spirvm.ops.operands import component

_NOTHING_YET = (None, np.zeros(0))


class _Own:
    """What a call has of its own node. The functions that take it serve all nodes of one form."""

    __slots__ = ("last", "node")

    def __init__(self, node: Node) -> None:
        self.node = node
        # A uniform second operand as an array, since it is mostly a constant.
        self.last: tuple[MaskedNumber | None, Array] = _NOTHING_YET


@cache
def _compiled(inline: str, guard: str | None, arity: int) -> ShortCut:
    names = "abcd"[:arity]
    body = f"({inline}) if ({guard or True}) else None".format(*names)
    function: ShortCut = eval(f"lambda {', '.join(names)}: {body}")  # our own text
    return function


def _any_undefined(masks: list[Array], result: Leaf) -> Array:
    tainted: Array = reduce(np.logical_or, masks) != 0
    return tainted.astype(result.raw) * result.mask


def _general(rule: Rule, operands: Sequence[Leaf], result: Leaf) -> NumberCall:
    dtypes = [of.dtype for of in operands]
    compares = result is types.BOOL and operands[0] is not types.BOOL

    def run(own: _Own, lanes: Lanes, *values: MaskedNumber) -> MaskedNumber:
        if not rule.hazards and Undefined not in map(type, values):
            plains = map(as_array, values, dtypes)  # type: ignore[arg-type]  # none has a mask
            return from_array(rule.compute(*plains))
        origins = [value.origin for value in values if type(value) is Undefined]
        numbers = [value.value if type(value) is Undefined else value for value in values]
        arrays = [*map(as_array, numbers, dtypes)]
        computed = rule.compute(*arrays)
        value: MaskedNumber = from_array(computed)
        if origins:
            masks = [as_array(mask_of(v), of.raw) for v, of in zip(values, operands, strict=True)]
            # No value of `x + 1` is above INT_MAX, but its overflow must still be heard of.
            poisoned = compares and any(each.cause is not Cause.UNDEFINED_USE for each in origins)
            exact = None if poisoned else rule.masks
            mask = exact(arrays, masks) if exact else _any_undefined(masks, result)
            value = undefined(bare(value), mask, origins[0])
            if rule.divides and (zero := (masks[1] != 0) & (arrays[1] & ~masks[1] == 0)).any():
                lanes.decide(values[1], own.node, "as a divisor", zero)
        for hazard in rule.hazards:
            if hazard.kind not in lanes.launch.checks:
                continue
            faulty = hazard.find(computed, *arrays)
            if faulty is not None and origins:  # garbage in an operand is no fault of this node
                faulty = faulty & (_any_undefined(masks, result) == 0)
            if faulty is None or not faulty.any():
                continue
            if hazard.why:
                origin = Origin(own.node, hazard.why, hazard.cause)
                value = undefined_where(value, faulty, result, origin)
            else:
                lanes.fault(hazard.cause, own.node, faulty)
        return value

    return run


def _meets(hazards: Sequence[Hazard], lanes: Lanes, *arrays: Array) -> bool:
    """Of a result and its operands."""
    for kind, _, find, _, is_absent in hazards:
        if kind in lanes.launch.checks and not (is_absent and is_absent(*arrays)):
            faulty = find(*arrays)
            if faulty is not None and np.count_nonzero(faulty):
                return True
    return False


def _unary(rule: Rule, general: NumberCall, scalar: ShortCut | None, uniform: type) -> NumberCall:
    compute, linear, hazards = rule.varying or rule.compute, rule.linear, rule.hazards

    def run(own: _Own, lanes: Lanes, a: MaskedNumber) -> MaskedNumber:
        result = None
        if type(a) is ndarray:
            result = compute(a)
            if not (hazards and _meets(hazards, lanes, cast("Array", result), a)):
                return result
            result = None
        elif type(a) is Linear:
            result = linear(a) if linear else None
        elif type(a) is uniform and scalar:
            result = scalar(a)
        return general(own, lanes, a) if result is None else result

    return run


def _binary(
    rule: Rule, general: NumberCall, scalar: ShortCut | None, operands: Sequence[Leaf]
) -> NumberCall:
    compute, linear, hazards, ndmin = rule.compute, rule.linear, rule.hazards, int(rule.flat)
    a_dtype, b_dtype = (of.dtype for of in operands)
    a_uniform, b_uniform = map(scalar_class, operands)

    def run(own: _Own, lanes: Lanes, a: MaskedNumber, b: MaskedNumber) -> MaskedNumber:
        a_kind, b_kind, x, y = type(a), type(b), a, b
        if a_kind is not ndarray or b_kind is not ndarray:
            if a_kind is a_uniform and b_kind is b_uniform:
                result = scalar(a, b) if scalar else None
                return general(own, lanes, a, b) if result is None else result
            if a_kind is Undefined or b_kind is Undefined:
                return general(own, lanes, a, b)
            if a_kind is Linear or b_kind is Linear:
                if linear and (result := linear(a, b)) is not None:
                    return result
                x = a.array() if type(a) is Linear else a
                y = b.array() if type(b) is Linear else b
            if a_kind is a_uniform:
                x = np.array(a, a_dtype, ndmin=ndmin)
            elif b_kind is b_uniform:
                seen, y = own.last
                if seen is not b:
                    own.last = b, (y := np.array(b, b_dtype, ndmin=ndmin))
        computed = compute(x, y)
        if hazards and _meets(hazards, lanes, computed, x, y):  # type: ignore[arg-type]
            return general(own, lanes, a, b)
        return computed

    return run


def _ternary(
    rule: Rule, general: NumberCall, scalar: ShortCut | None, operands: Sequence[Leaf]
) -> NumberCall:
    compute, hazards, uniform = rule.compute, rule.hazards, scalar_class(operands[0])
    a_dtype, b_dtype, c_dtype = (of.dtype for of in operands)

    def run(
        own: _Own, lanes: Lanes, a: MaskedNumber, b: MaskedNumber, c: MaskedNumber
    ) -> MaskedNumber:
        if scalar and uniform is type(a) is type(b) is type(c):
            if (result := scalar(a, b, c)) is not None:
                return result
        if type(a) is Undefined or type(b) is Undefined or type(c) is Undefined:
            return general(own, lanes, a, b, c)
        x = a if type(a) is ndarray else as_array(a, a_dtype)
        y = b if type(b) is ndarray else as_array(b, b_dtype)
        z = c if type(c) is ndarray else as_array(c, c_dtype)
        computed = compute(x, y, z)
        if hazards and _meets(hazards, lanes, computed, x, y, z):
            return general(own, lanes, a, b, c)
        return element(computed, 0) if len(computed) == 1 else computed

    return run


def _quick(rule: Rule, general: NumberCall, operands: Sequence[Leaf]) -> NumberCall:
    scalar = _compiled(rule.inline, rule.guard, len(operands)) if rule.inline else rule.scalar
    if len(operands) == 1:
        return _unary(rule, general, scalar, scalar_class(operands[0]))
    if len(operands) == 2:
        return _binary(rule, general, scalar, operands)
    if len(operands) == 3:
        return _ternary(rule, general, scalar, operands)
    return general


def leaf_call(node: Node, rule: Rule, operands: Sequence[Leaf], result: Leaf) -> NumberCall:
    """The rule as a function of lanes and one component of each operand."""
    return MethodType(_quick(rule, _general(rule, operands, result), operands), _Own(node))


def over_components(call: Call, node: Node) -> Call:
    """Apply a call to each component of a vector result. Scalar inputs are repeated."""
    if not isinstance(node.type, types.Vector):
        return call
    if all(isinstance(operand.type, types.Vector) for operand in node.inputs):
        return lambda lanes, *values: tuple(map(call, repeat(lanes), *values))
    count = node.type.count
    return lambda lanes, *values: tuple(
        map(call, repeat(lanes), *[v if type(v) is tuple else repeat(v, count) for v in values])
    )


def for_components(code: Code, node: Node) -> Code:
    """A node's code, given that of one component."""
    if not isinstance(node.type, types.Vector):
        return code
    plain = code.plain and over_components(code.plain, node)
    return Code(over_components(code.call, node), cost=code.cost, component=code, plain=plain)


def lanewise(node: Node, rule: Rule) -> Code:
    """The caller has checked that the inputs and the result are scalars or matching vectors."""
    *scalars, result = (component(node, each.type, Leaf) for each in (*node.inputs, node))
    general = _general(rule, scalars, result)
    return _code(node, rule, _quick(rule, general, scalars), general, 1)


def _code(node: Node, rule: Rule, quick: NumberCall, general: NumberCall, cost: int) -> Code:
    own = _Own(node)
    call, plain = MethodType(quick, own), MethodType(general, own)
    return for_components(
        Code(call, rule.inline, True, rule.guard, cost, plain=plain, rule=rule), node
    )


def again(code: Code, node: Node) -> Code | None:
    """If `lanewise` made a code, the same for another node of the same form."""
    leaf = code.component or code
    if leaf.rule and isinstance(leaf.call, MethodType) and isinstance(leaf.plain, MethodType):
        made = _code(node, leaf.rule, leaf.call.__func__, leaf.plain.__func__, leaf.cost)
        return made if made.cost == code.cost else made._replace(cost=code.cost)
    return None
