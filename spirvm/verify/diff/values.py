"""A step's value across its lanes, in a form that compares between modules."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from spirvm.ir import types
from spirvm.ir.analysis.accesses import moves
from spirvm.lanes.linear import Array
from spirvm.lanes.values import MaskedLeaf, Pointer, Value, as_lanes, leaves, plain
from spirvm.verify.inspect.history import Step


def value_of(step: Step) -> tuple[Value, types.Type]:
    """For a store, what it stores. Only the component that matters."""
    value, of = step.value, step.node.type
    if step.computed and of is types.VOID:
        stored = next((move.value for move in moves(step.node) if move.value), None)
        if stored is None:
            return None, of
        value, of = step.event.inputs[step.node.inputs.index(stored)], stored.type
    if step.part is not None and isinstance(of, types.Vector) and step.part < of.count:
        return [*leaves(value)][step.part], of.element
    return value, of


class Column(NamedTuple):
    """One leaf across a step's lanes."""

    kind: str  # "b", "i", "f" or "p"
    bits: int
    values: Array


def _column(leaf: MaskedLeaf, of: types.Leaf, step: Step) -> Column:
    leaf, lanes = plain(leaf), step.event.lanes
    if isinstance(leaf, Pointer):
        # Variables have other numbers in another module, but the same sizes.
        names = [a.size if a.argument is None else -1 - a.argument for a in lanes.allocations]
        places = (np.array(names)[leaf.allocation] << 36) + leaf.offsets()
        return Column("p", 64, np.broadcast_to(places, lanes.count).astype(np.uint64))
    values = as_lanes(leaf, of.dtype, lanes.count)
    if isinstance(of, types.Float):
        return Column("f", of.bits, values.astype(float))
    return Column("b" if of is types.BOOL else "i", of.bits, values.astype(np.uint64))


def columns_of(step: Step) -> list[Column]:
    value, of = value_of(step)
    if value is None:
        return []
    pairs = zip(leaves(value), types.leaves_of(of), strict=True)
    return [_column(leaf, leaf_type, step) for leaf, (_, leaf_type) in islice(pairs, 16)]


def is_commonplace(column: Column) -> bool:
    """Whether another module may well have had it by chance."""
    first = column.values[0]
    return column.kind in "bi" and first < 256 and bool((column.values == first).all())
