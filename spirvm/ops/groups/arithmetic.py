"""Reductions, scans and votes over work-groups, sub-groups and clusters.

Floats are combined one by one in the order of their ids. A seed permutes a reduction's order.
"""

from collections.abc import Callable
from math import inf, nan
from typing import NamedTuple, cast

import numpy as np

from spirvm.binary.grammar import enum_name
from spirvm.diagnostics import Kind
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Bool, Float, Int, Scalar
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array
from spirvm.lanes.values import (
    MaskedInteger,
    MaskedNumber,
    Number,
    Numbers,
    Origin,
    Undefined,
    Value,
    as_lanes,
    as_signed,
    bare,
    from_array,
    leaves,
    undefined,
    undefined_where,
)
from spirvm.ops.code import Code, instruction
from spirvm.ops.groups.layout import Layout, layout_of, misuse, scope_of
from spirvm.ops.operands import component, inputs, typed

OPERATIONS = ("Reduce", "InclusiveScan", "ExclusiveScan")


class Operator(NamedTuple):
    kind: type[Scalar]
    combine: np.ufunc
    identity: float | Callable[[Int], int]
    neutral: float | None = None  # stands for an absent lane, where the identity would show


_OPERATORS = {
    "IAdd": Operator(Int, np.add, lambda of: 0),
    "IMul": Operator(Int, np.multiply, lambda of: 1),
    "SMin": Operator(Int, np.minimum, lambda of: of.sign - 1),
    "SMax": Operator(Int, np.maximum, lambda of: -of.sign),
    "UMin": Operator(Int, np.minimum, lambda of: of.mask),
    "UMax": Operator(Int, np.maximum, lambda of: 0),
    "BitwiseAnd": Operator(Int, np.bitwise_and, lambda of: of.mask),
    "BitwiseOr": Operator(Int, np.bitwise_or, lambda of: 0),
    "BitwiseXor": Operator(Int, np.bitwise_xor, lambda of: 0),
    "FAdd": Operator(Float, np.add, 0.0, -0.0),
    "FMul": Operator(Float, np.multiply, 1.0),
    "FMin": Operator(Float, np.fmin, inf, nan),
    "FMax": Operator(Float, np.fmax, -inf, nan),
    "LogicalAnd": Operator(Bool, np.bitwise_and, True),
    "LogicalOr": Operator(Bool, np.bitwise_or, False),
    "LogicalXor": Operator(Bool, np.bitwise_xor, False),
}
NAMES = {
    f"OpGroup{name}{'' if name.endswith(('Add', 'Min', 'Max')) else 'KHR'}": name
    for name in _OPERATORS
} | {f"OpGroupNonUniform{name}": name for name in _OPERATORS}


def _fold(
    layout: Layout,
    values: Array,
    combine: np.ufunc,
    neutral: float,
    operation: str,
    cluster: int,
    random: "np.random.Generator | None" = None,
) -> Array:
    table = layout.table(values, neutral)
    if operation == "InclusiveScan":
        return layout.of_table(combine.accumulate(table, 1, table.dtype))
    if operation == "ExclusiveScan":
        result = np.full_like(table, neutral)
        combine.accumulate(table[:, :-1], 1, table.dtype, result[:, 1:])
        return layout.of_table(result)
    table = table.reshape(-1, cluster)
    if table.dtype.kind == "f":  # `reduce` would pick an order, and a precision, of its own
        table = table if random is None else table[:, random.permutation(cluster)]
        totals = combine.accumulate(table, 1)[:, -1]
    else:
        totals = combine.reduce(table, 1, table.dtype)
    return totals if len(totals) == 1 else layout.of_table(totals.repeat(cluster))


class Fold:
    """One operator and one operation, on a scalar type."""

    def __init__(self, name: str, of: Scalar, operation: str, scope: int) -> None:
        self.of_nans: Origin | None = None  # where a result that is NaN is undefined
        self.name, self.of, self.operation, self.scope = name, of, operation, scope
        _, self.combine, identity, neutral = _OPERATORS[name]
        self.identity = identity(cast("Int", of)) if callable(identity) else identity
        self.neutral = self.identity if neutral is None else neutral

    def __call__(self, lanes: Lanes, value: Numbers, cluster: int = 0) -> Value:
        if isinstance(value, tuple):
            return tuple([self(lanes, member, cluster) for member in value])
        layout, of = layout_of(lanes, self.scope), self.of
        cluster = min(cluster or layout.width, layout.width)
        values = as_lanes(bare(value), of.dtype, lanes.count)
        if isinstance(of, Int) and self.name in ("SMin", "SMax"):
            values = as_signed(values, of)
        elif self.name in ("FMin", "FMax"):  # C's fmin does not pass over a signalling NaN
            values = np.where(values == values, values, of.dtype.type(nan))
        random = lanes.launch.random() if lanes.launch.options.seed else None
        result = _fold(layout, values, self.combine, self.neutral, self.operation, cluster, random)
        if self.operation == "ExclusiveScan":
            result[layout.firsts] = self.identity
        result = result.view(of.dtype)
        total: MaskedNumber = from_array(
            result & of.mask if isinstance(of, Int) and of.odd else result
        )
        if type(value) is Undefined:
            total = undefined(bare(total), self._mask(layout, values, value, cluster), value.origin)
        if self.of_nans and Kind.UNINITIALIZED in lanes.launch.checks:
            total = undefined_where(total, np.isnan(result), of, self.of_nans)
        return total

    def _mask(self, layout: Layout, values: Array, value: Undefined[Number], cluster: int) -> Array:
        def anywhere(bits: Array) -> Array:
            return _fold(layout, bits, np.bitwise_or, 0, self.operation, cluster)

        masks = as_lanes(value.mask, self.of.raw, layout.count)
        if self.name.endswith(("And", "Or")):  # one defined 0, or 1, settles a bit
            settling = values.view(self.of.raw) ^ self.of.raw.type(self.identity)
            return anywhere(masks) & ~anywhere(settling & ~masks)
        if self.name.endswith("Xor"):
            return anywhere(masks)
        tainted: Array = anywhere(masks != 0).astype(self.of.raw) * self.of.mask
        return tainted


def operation_of(node: Node, allowed: tuple[str, ...] = OPERATIONS) -> str:
    operation = enum_name("GroupOperation", node.operand(1, int))
    if operation not in allowed:
        raise node.unsupported(f"has the group operation {operation}")
    return operation


def cluster_size(lanes: Lanes, node: Node, size: MaskedInteger) -> int:
    """A valid size. A bad one is reported, and the whole sub-group takes its place."""
    scope, most = scope_of(node), lanes.batch.grid.sub_group_size
    size = lanes.decide(size, node, "as a cluster size")
    if type(size) is not int:  # it must be a constant, which only an optimiser may have seen
        sizes = as_lanes(size, np.dtype(np.uint64), lanes.count)
        size = int(sizes[0])
        misuse(lanes, scope, node, sizes != size, "a cluster size that is not a constant")
    if 0 < size <= most and size & size - 1 == 0:
        return int(size)
    what = f"a cluster size of {size}, not a power of two up to the sub-group size of {most}"
    misuse(lanes, scope, node, True, what)
    return most


@instruction(*NAMES)
def arithmetic(node: Node) -> Code:
    name, scope = NAMES[node.op], scope_of(node)
    operation = operation_of(node, OPERATIONS + ("ClusteredReduce",) * ("NonUniform" in node.op))
    _, *operands = node.inputs
    node.require(operands and operands[0].type == node.type)
    fold = Fold(name, component(node, node.type, _OPERATORS[name].kind), operation, scope)
    if node.op in ("OpGroupNonUniformFMin", "OpGroupNonUniformFMax"):
        fold.of_nans = Origin(node, "has only NaNs to choose from")
    if operation != "ClusteredReduce":
        return Code(lambda lanes, _, value, *unused: fold(lanes, value))
    node.require(len(operands) == 2, "has no cluster size")
    typed(node, operands[1].type, Int)
    return Code(lambda lanes, _, value, size: fold(lanes, value, cluster_size(lanes, node, size)))


@instruction("OpGroupAll", "OpGroupAny", "OpGroupNonUniformAll", "OpGroupNonUniformAny")
def vote(node: Node) -> Code:
    node.require(inputs(node, 2)[1].type is node.type is types.BOOL)
    name = "LogicalAnd" if node.op.endswith("All") else "LogicalOr"
    fold = Fold(name, types.BOOL, "Reduce", scope_of(node))
    return Code(lambda lanes, _, predicate: fold(lanes, predicate))


@instruction("OpGroupNonUniformAllEqual")
def all_equal(node: Node) -> Code:
    node.require(node.type is types.BOOL)
    of = component(node, inputs(node, 2)[1].type, Scalar)
    fold = Fold("LogicalAnd", types.BOOL, "Reduce", scope_of(node))

    def run(lanes: Lanes, _: Value, value: Numbers) -> Value:
        leaders = layout_of(lanes).leaders
        alike = np.ones(lanes.count, bool)
        for leaf in leaves(value):
            values = as_lanes(bare(leaf), of.dtype, lanes.count)
            alike &= values == values.take(leaders)
        equal: MaskedInteger = alike
        for leaf in leaves(value):
            if type(leaf) is Undefined:
                unknown = as_lanes(leaf.mask, of.raw, lanes.count) != 0
                equal = undefined_where(equal, unknown | unknown[leaders], types.BOOL, leaf.origin)
        return fold(lanes, equal)

    return Code(run)
