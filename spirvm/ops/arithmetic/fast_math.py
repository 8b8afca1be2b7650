"""The promises of FPFastMathMode. A result is poison where one of them is broken."""

from collections.abc import Callable
from functools import reduce
from math import isfinite
from operator import or_

import numpy as np

from spirvm.binary.grammar import STD_SET, enum_values
from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause
from spirvm.ir.producers.table import Allowance
from spirvm.ir.ssa import Node
from spirvm.ir.types import Float, scalar_of
from spirvm.lanes.linear import Array
from spirvm.lanes.values import Number
from spirvm.ops.code import Hazard, Rule

_FLAGS = enum_values("FPFastMathMode")
_NOT_NAN, _NOT_INF = _FLAGS["NotNaN"], _FLAGS["NotInf"]
_FINITE = _NOT_NAN | _NOT_INF
# By promise: what breaks it, an expression that is true of a scalar that keeps it, and the words.
_PROMISES: dict[int, tuple[Callable[[Array], Array], str, str]] = {
    _NOT_NAN: (np.isnan, "{} <= 1e999", "a NaN, though marked NotNaN"),
    _NOT_INF: (np.isinf, "abs({}) != 1e999", "an infinity, though marked NotInf"),
    _FINITE: (
        lambda x: ~np.isfinite(x),
        "-1e999 < {} < 1e999",
        "a NaN or an infinity, though marked NotNaN and NotInf",
    ),
}
# Their result is finite only if their operands are.
_PROPAGATING = frozenset(
    f"OpFAdd OpFSub OpFMul OpFNegate {STD_SET}.fma {STD_SET}.mad {STD_SET}.sqrt".split()
)
_POWERS = tuple(f"{STD_SET}.{name}" for name in ("pow", "pown", "powr"))


def _promised(node: Node) -> int:
    flags = node.decoration("FPFastMathMode") or 0
    implied = flags & _FLAGS["Fast"] and not node.is_allowed(Allowance.FAST_FOR_REASSOC)
    return _FINITE if implied else flags & _FINITE


def _shows_in_result(node: Node) -> bool:
    return node.op in _PROPAGATING and _promised(node) == _FINITE


def broken_promise(node: Node) -> Hazard | None:
    """Its `find` takes any arrays, and looks at those of floats."""
    if not (promised := _promised(node)):
        return None
    breaks, _, words = _PROMISES[promised]
    looked_at = 1 if _shows_in_result(node) else None

    def find(*arrays: Array) -> Array | None:
        found = [breaks(x) for x in arrays[:looked_at] if x.dtype.kind == "f"]
        return reduce(or_, found) if found else None

    def is_absent(*arrays: Array) -> bool:
        """One pass each: a sum of squares is finite only if every term is."""
        for x in arrays[:looked_at]:
            if x.dtype.kind == "f" and not isfinite(x.dot(x)):
                return False
        return True

    return Hazard(Kind.FAST_MATH, Cause.FAST_MATH, find, f"takes or gives {words}", is_absent)


def unsafe_power(node: Node) -> Hazard | None:
    """Of the options, only -cl-unsafe-math-optimizations allows reciprocals."""
    if (
        node.op not in _POWERS
        or not (node.decoration("FPFastMathMode") or 0) & _FLAGS["AllowRecip"]
    ):
        return None

    def find(_: Array, x: Array, y: Array) -> Array:
        found: Array = (x == 0) & (y == 0)
        if node.op.endswith("pow"):
            return found | (x < 0) & ((y != np.trunc(y)) | (np.abs(y) > 2.0**24))
        return found | (x < 0) if node.op.endswith("powr") else found

    why = "has operands that -cl-unsafe-math-optimizations leaves undefined"
    return Hazard(Kind.NON_PORTABLE, Cause.DEVICE_CHOICE, find, why)


def promising(node: Node, rule: Rule) -> Rule:
    """The rule, with what the node's decoration promises."""
    if not (hazard := broken_promise(node)):
        return rule
    rule, keeps = rule._replace(hazards=[*rule.hazards, hazard]), _PROMISES[_promised(node)][1]
    if rule.inline:
        texts = [] if _shows_in_result(node) else [f"{{{n}}}" for n in range(len(node.inputs))]
        texts += [f"({rule.inline})"] * isinstance(scalar_of(node.type), Float)
        return rule._replace(guard=" and ".join(map(keeps.format, texts)))
    if not (scalar := rule.scalar):
        return rule

    def while_finite(*operands: Number) -> Number | None:
        result = scalar(*operands)
        floats = (x for x in (result, *operands) if isinstance(x, np.floating))
        return result if all(-np.inf < x < np.inf for x in floats) else None

    return rule._replace(scalar=while_finite)
