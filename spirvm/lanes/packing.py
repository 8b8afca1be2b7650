"""Takes some lanes of a value, and puts values of different lanes together."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spirvm.ir import types
from spirvm.ir.types import Type
from spirvm.lanes.linear import Array, Base, Linear, pick
from spirvm.lanes.values import (
    Pointer,
    Undefined,
    Value,
    as_array,
    bare,
    element,
    from_array,
    mask_of,
    ndarray,
    plain,
    pointer_at,
    undefined,
    undefined_where,
)

# Positions among some lanes. A single lane is an int, and its values become uniform.
Selection = Array | slice | int
_FEW_LANES = 400  # below which np.where's mispredicted branches cost less than three passes


def selection_of(positions: Array) -> Selection:
    """The cheapest form of ascending positions."""
    first, count = positions.item(0), len(positions)
    if count == 1:
        return int(first)
    return slice(first, first + count) if positions.item(-1) - first + 1 == count else positions


def _base(base: Base, selection: Any, bases: dict[int, Base]) -> Base:
    found = bases.get(base.serial)
    if found is None:
        if len(bases) > 64:
            bases.clear()
        found = bases[base.serial] = base.subset(selection)
    return found


def take(value: Value, selection: Selection, bases: dict[int, Base]) -> Value:
    """`bases` remembers subsets, so that values which share a base go on sharing it."""
    kind = type(value)
    if kind is ndarray:
        if type(selection) is ndarray:
            return pick(value, selection)
        return element(value, selection) if type(selection) is int else value[selection]
    if kind is Linear:
        if type(selection) is int:
            lane = value.base.values.item(selection)
            return (lane * value.scale + value.constant) & value.of.mask
        base = _base(value.base, selection, bases)
        return Linear(base, value.scale, value.constant, value.low, value.high, value.of)
    if kind is Pointer and value.index is not None:
        allocation = take(value.allocation, selection, bases)
        if type(selection) is int:
            lane = value.index.values.item(selection)
            return Pointer(allocation, value.offset + lane * value.scale)
        return Pointer(allocation, value.offset, _base(value.index, selection, bases), value.scale)
    if kind is tuple:
        return tuple([take(member, selection, bases) for member in value])
    if kind is Undefined:
        mask = take(value.mask, selection, bases)
        return undefined(take(value.value, selection, bases), mask, value.origin)
    return value


def only_lane(value: Value, tracks_undefined: bool) -> Value:
    """A single lane's value in its uniform form."""
    if type(value) is tuple:
        return tuple([only_lane(member, tracks_undefined) for member in value])
    return take(value if tracks_undefined else bare(value), 0, {})


def _agree(parts: Sequence[Value]) -> bool:
    first = parts[0]
    kind = type(first)
    if kind is int or kind is bool:
        return all(type(part) is kind and part == first for part in parts)
    # Floats are compared by identity, as == takes -0 for +0.
    return isinstance(first, np.floating) and all(part is first for part in parts)


def _scatter(parts: Sequence[Value], places: Sequence[Selection], count: int, dtype: Any) -> Value:
    if _agree(parts):
        return parts[0]
    whole = np.empty(count, dtype)
    for part, place in zip(parts, places, strict=True):
        whole[place] = part[0] if type(place) is int and type(part) is ndarray else part
    return whole


def merge(parts: Sequence[Value], places: Sequence[Selection], count: int, of: Type) -> Value:
    """One value for `count` lanes, of which each part gives those at its place.

    The others may overwrite some of the first.
    """
    if isinstance(of, types.Composite):
        members = zip(zip(*parts, strict=True), types.members_of(of), strict=True)
        return tuple([merge(member, places, count, of) for member, of in members])
    assert isinstance(of, types.Leaf)
    for part in reversed(parts):
        if type(part) is Undefined:
            mask = _scatter([mask_of(each) for each in parts], places, count, of.raw)
            return undefined(merge([*map(bare, parts)], places, count, of), mask, part.origin)
    if type(parts[0]) is Pointer:
        allocations = _scatter([part.allocation for part in parts], places, count, np.intp)
        offsets = _scatter([part.offsets() for part in parts], places, count, np.int64)
        return pointer_at(allocations, offsets)
    return _scatter([*map(plain, parts)], places, count, of.dtype)


def blend(condition: Array, yes: Value, no: Value, dtype: np.dtype[np.generic]) -> Value:
    """Each lane's choice between two bare numbers."""
    if yes is no or (type(yes) is int and type(no) is int and yes == no):
        return yes
    a, b = as_array(yes, dtype), as_array(no, dtype)
    if len(condition) < _FEW_LANES:
        return from_array(np.where(condition, a, b))
    if dtype.kind == "f":
        raw = np.dtype(f"u{dtype.itemsize}")
        return blend(condition, a.view(raw), b.view(raw), raw).view(dtype)
    return (a ^ b) * condition ^ b


def _select_leaf(condition: Array, yes: Value, no: Value, of: types.Leaf) -> Value:
    if type(yes) is Undefined or type(no) is Undefined:
        from_yes = type(no) is not Undefined or (condition & (mask_of(yes) != 0)).any()
        origin = (yes if from_yes else no).origin
        value = _select_leaf(condition, bare(yes), bare(no), of)
        return undefined(value, blend(condition, mask_of(yes), mask_of(no), of.raw), origin)
    if type(yes) is not Pointer:
        return blend(condition, yes, no, of.dtype)
    allocation = blend(condition, yes.allocation, no.allocation, np.dtype(np.intp))
    return pointer_at(allocation, blend(condition, yes.offsets(), no.offsets(), np.dtype(np.int64)))


def select(condition: Value, yes: Value, no: Value, of: Type) -> Value:
    if type(condition) is bool:
        return yes if condition else no
    if isinstance(of, types.Composite):
        members = zip(yes, no, types.members_of(of), strict=True)
        return tuple([select(condition, *member) for member in members])
    assert isinstance(of, types.Leaf)
    if type(condition) is ndarray:
        return _select_leaf(condition, yes, no, of)
    chosen = select(condition.value, yes, no, of)
    return undefined_where(chosen, condition.mask != 0, of, condition.origin)


def same(a: Value, b: Value) -> bool:
    """Whether two values of the same lanes are surely equal."""
    if a is b:
        return True
    if type(a) is tuple:
        return all(map(same, a, b))
    a, b = plain(a), plain(b)
    if type(a) is Pointer:
        return same(a.allocation, b.allocation) and same(a.offsets(), b.offsets())
    return bool(np.all((a == b) | ((a != a) & (b != b))))
