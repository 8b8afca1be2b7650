"""Floating-point arithmetic, comparisons and classification. Nothing is ever fused."""

import operator
from collections.abc import Callable
from functools import reduce
from itertools import repeat

import numpy as np

from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Float
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array
from spirvm.lanes.values import Value, Vector
from spirvm.ops.arithmetic.fast_math import promising
from spirvm.ops.code import Code, Hazard, Rule, instruction
from spirvm.ops.lanewise import lanewise, leaf_call
from spirvm.ops.operands import alike, compared, inputs, typed

_BY_ZERO = Hazard(
    Kind.UNINITIALIZED, Cause.UNDEFINED_USE, lambda _, a, b: b == 0, "has a divisor of zero"
)
_ARITHMETIC = {
    "OpFAdd": Rule(np.add, "{0} + {1}"),
    "OpFSub": Rule(np.subtract, "{0} - {1}"),
    "OpFMul": Rule(np.multiply, "{0} * {1}"),
    "OpFDiv": Rule(np.divide, "{0} / {1}"),
    "OpFRem": Rule(np.fmod, hazards=[_BY_ZERO]),
    "OpFMod": Rule(np.mod, hazards=[_BY_ZERO]),
}


@instruction(*_ARITHMETIC)
def arithmetic(node: Node) -> Code:
    alike(node, 2, Float)
    return lanewise(node, promising(node, _ARITHMETIC[node.op]))


@instruction("OpFNegate")
def negate(node: Node) -> Code:
    alike(node, 1, Float)
    return lanewise(node, promising(node, Rule(np.negative, "-{0}")))


@instruction("OpVectorTimesScalar")
def times_scalar(node: Node) -> Code:
    of = alike(node, 1, Float)
    node.require(inputs(node, 2)[1].type == of)
    return lanewise(node, promising(node, _ARITHMETIC["OpFMul"]))


@instruction("OpDot", cost=8)
def dot(node: Node) -> Code:
    a, b = inputs(node, 2)
    of = typed(node, node.type, Float)
    node.require(a.type == b.type and typed(node, a.type, types.Vector).element == of)
    rules = (promising(node, _ARITHMETIC[op]) for op in ("OpFMul", "OpFAdd"))
    times, plus = (leaf_call(node, rule, [of, of], of) for rule in rules)

    def run(lanes: Lanes, a: Vector, b: Vector) -> Value:
        return reduce(lambda x, y: plus(lanes, x, y), map(times, repeat(lanes), a, b))

    return Code(run)


# The ordered comparisons, as {name: (function, expression)}. A NaN makes each false.
_ORDERED: dict[str, tuple[Callable[..., Array], str]] = {
    "Equal": (operator.eq, "{0} == {1}"),
    "NotEqual": (lambda a, b: (a < b) | (a > b), "{0} < {1} or {0} > {1}"),
    "LessThan": (operator.lt, "{0} < {1}"),
    "GreaterThan": (operator.gt, "{0} > {1}"),
    "LessThanEqual": (operator.le, "{0} <= {1}"),
    "GreaterThanEqual": (operator.ge, "{0} >= {1}"),
    "": (lambda a, b: (a == a) & (b == b), "{0} == {0} and {1} == {1}"),
}
_OPPOSITES = [
    ("Equal", "NotEqual"),
    ("LessThan", "GreaterThanEqual"),
    ("GreaterThan", "LessThanEqual"),
]


def _ordered(name: str) -> Rule:
    compare, text = _ORDERED[name]
    return Rule(compare, f"True if {text} else False")


def _not_ordered(name: str) -> Rule:
    compare, text = _ORDERED[name]
    return Rule(lambda a, b: ~compare(a, b), f"not ({text})")


_COMPARISONS = {
    **{f"OpFOrd{name}": _ordered(name) for name in _ORDERED if name},
    **{f"OpFUnord{a}": _not_ordered(b) for pair in _OPPOSITES for a, b in (pair, pair[::-1])},
    "OpLessOrGreater": _ordered("NotEqual"),
    "OpOrdered": _ordered(""),
    "OpUnordered": _not_ordered(""),
}


@instruction(*_COMPARISONS)
def comparison(node: Node) -> Code:
    compared(node, 2, Float)
    return lanewise(node, promising(node, _COMPARISONS[node.op]))


def _is_normal(x: Array) -> Array:
    normal: Array = np.isfinite(x) & (np.abs(x) >= np.finfo(x.dtype).smallest_normal)
    return normal


_CLASSES: dict[str, Callable[[Array], Array]] = {
    "OpIsNan": np.isnan,
    "OpIsInf": np.isinf,
    "OpIsFinite": np.isfinite,
    "OpIsNormal": _is_normal,
    "OpSignBitSet": np.signbit,
}


@instruction(*_CLASSES)
def classification(node: Node) -> Code:
    compared(node, 1, Float)
    return lanewise(node, Rule(_CLASSES[node.op]))
