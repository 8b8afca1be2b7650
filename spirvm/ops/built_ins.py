"""The built-in variables: ids and sizes. Each is worked out once a batch."""

from collections.abc import Callable

import numpy as np

from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Int
from spirvm.lanes.grid import Batch
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array, Base, Integer, Ints, linear
from spirvm.lanes.values import Value, assemble, leaves, plain
from spirvm.ops.code import Code, instruction
from spirvm.ops.operands import component

# An int, or a base plus a constant.
Term = int | tuple[Base, int]


def _term(base: Base | int, constant: int = 0) -> Term:
    return base + constant if isinstance(base, int) else (base, constant)


def _by_group(batch: Batch, values: Array) -> Term:
    low, high = int(values.min()), int(values.max())
    return low if low == high else (Base(batch.shape.each_lane(values), low, high), 0)


def _group_id(batch: Batch, dimension: int) -> Term:
    groups = batch.grid.groups[dimension]
    if groups == 1:
        return 0
    if groups == batch.grid.group_count:
        return batch.shape.group, batch.first_group
    return _by_group(batch, batch.group_id[dimension])


def _position(batch: Batch, dimension: int, offset: int) -> Term:
    grid, shape = batch.grid, batch.shape
    size, whole = grid.local_size[dimension], grid.global_size[dimension]
    if whole == 1:
        return offset
    if whole == grid.item_count and size == grid.group_size:
        return shape.lane, batch.first_group * size + offset
    corners = batch.group_id[dimension] * size
    low, high = int(corners.min()), int(corners.max())
    local = shape.local_id[dimension]
    if low == high:
        return _term(local, low + offset)
    values = shape.each_lane(corners) + (local if isinstance(local, int) else local.values)
    return Base(values, low, min(high + size, whole) - 1), offset


def _global_linear_id(batch: Batch) -> Term:
    grid = batch.grid
    if grid.global_size[0] == grid.item_count:
        return _position(batch, 0, 0)
    total: Ints = 0
    for dimension in (2, 1, 0):
        term = _position(batch, dimension, 0)
        position = term if isinstance(term, int) else term[0].values + term[1]
        total = total * grid.global_size[dimension] + position
    return total if isinstance(total, int) else (Base(total, 0, grid.item_count - 1), 0)


def _sub_group_size(batch: Batch) -> Term:
    sizes = batch.shape.sub_group_sizes
    low, high = int(sizes.min()), int(sizes.max())
    return low if low == high else (Base(sizes.repeat(sizes), low, high), 0)


def _sub_group_mask(relation: Callable[[int, int], int]) -> Callable[[Batch, int], Term]:
    """`relation` gives the bits for a lane's own bit and all those of a full sub-group."""

    def word(batch: Batch, index: int) -> Term:
        size, places = batch.grid.sub_group_size, batch.shape.sub_group_local_id.values
        masks = (relation(1 << own, (1 << size) - 1) for own in range(size))
        words = np.array([mask >> 32 * index & 0xFFFF_FFFF for mask in masks])
        return Base(words[places], 0, 0xFFFF_FFFF), 0

    return word


_SCALARS: dict[str, Callable[[Batch], Term]] = {
    "WorkDim": lambda batch: batch.grid.dimensions,
    "GlobalLinearId": _global_linear_id,
    "LocalInvocationIndex": lambda batch: (batch.shape.local_number, 0),
    "SubgroupSize": _sub_group_size,
    "SubgroupMaxSize": lambda batch: batch.grid.sub_group_size,
    "NumSubgroups": lambda b: _by_group(b, -(-b.shape.group_sizes // b.grid.sub_group_size)),
    "NumEnqueuedSubgroups": lambda batch: -(-batch.grid.group_size // batch.grid.sub_group_size),
    "SubgroupId": lambda batch: (batch.shape.sub_group_id, 0),
    "SubgroupLocalInvocationId": lambda batch: (batch.shape.sub_group_local_id, 0),
}
_TRIPLES: dict[str, Callable[[Batch, int], Term]] = {
    "GlobalInvocationId": lambda batch, d: _position(batch, d, batch.grid.global_offset[d]),
    "LocalInvocationId": lambda batch, d: _term(batch.shape.local_id[d]),
    "WorkgroupId": _group_id,
    "NumWorkgroups": lambda batch, d: batch.grid.groups[d],
    "GlobalSize": lambda batch, d: batch.grid.global_size[d],
    "GlobalOffset": lambda batch, d: batch.grid.global_offset[d],
    "EnqueuedWorkgroupSize": lambda batch, d: batch.grid.local_size[d],
    "WorkgroupSize": lambda batch, d: (
        batch.grid.local_size[d] if batch.grid.uniform else _by_group(batch, batch.shape.sizes[d])
    ),
}
_MASKS = {
    "SubgroupEqMask": _sub_group_mask(lambda own, every: own),
    "SubgroupGeMask": _sub_group_mask(lambda own, every: every & -own),
    "SubgroupGtMask": _sub_group_mask(lambda own, every: every & -2 * own),
    "SubgroupLeMask": _sub_group_mask(lambda own, every: 2 * own - 1),
    "SubgroupLtMask": _sub_group_mask(lambda own, every: own - 1),
}


def _value(term: Term, of: Int) -> Integer:
    if isinstance(term, int):
        return term & of.mask
    base, constant = term
    value = linear(base, 1, constant, of)
    return (base.narrowed(of.dtype) + (constant & of.mask)) & of.mask if value is None else value


@instruction("BuiltIn", cost=0)
def built_in(node: Node) -> Code:
    name, of = node.operand(0, str), component(node, node.type, Int)
    count = types.count_of(node.type)
    if name not in _SCALARS | _TRIPLES | _MASKS:
        raise node.unsupported(f"reads the built-in {name}, which is not supported")
    wanted = 1 if name in _SCALARS else 3 if name in _TRIPLES else 4
    node.require(count == wanted, f"reads {name} as a {node.type}")
    key = (name, of.bits)

    def run(lanes: Lanes) -> Value:
        value: Value = lanes.memo.get(key)
        if value is None:
            if lanes.everyone is not None:
                value = lanes.take(run(lanes.everyone), lanes.everyone)
            elif count == 1:
                value = _value(_SCALARS[name](lanes.batch), of)
            else:
                term = _TRIPLES.get(name) or _MASKS[name]
                value = tuple([_value(term(lanes.batch, index), of) for index in range(count)])
            lanes.memo[key] = value
        return value

    def as_arrays(lanes: Lanes) -> Value:
        return assemble(node.type, map(plain, leaves(run(lanes))))

    return Code(run, plain=as_arrays)
