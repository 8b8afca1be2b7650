"""Takes some lanes of a value, and puts values of different lanes together."""

from collections.abc import Sequence
from typing import TypeVar, cast

import numpy as np

from spirvm.ir import types
from spirvm.ir.types import Type
from spirvm.lanes.linear import Array, Base, Ints, Linear, pick
from spirvm.lanes.values import (
    Bare,
    Composite,
    MaskedInteger,
    MaskedLeaf,
    Number,
    Plain,
    Pointer,
    Undefined,
    Value,
    as_array,
    bare,
    element,
    mask_of,
    ndarray,
    plain,
    pointer_at,
    undefined,
    undefined_where,
)

# Positions among some lanes. A single lane is an int, and its values become uniform.
Selection = Array | slice | int
_Plain = TypeVar("_Plain", Ints, Plain)
_Number = TypeVar("_Number", Ints, Number)
_INDEX = np.dtype(np.int64)
_FEW_LANES = 400  # below which np.where's mispredicted branches cost less than three passes


def selection_of(positions: Array) -> Selection:
    """The cheapest form of ascending positions."""
    first, count = positions.item(0), len(positions)
    if count == 1:
        return int(first)
    return slice(first, first + count) if positions.item(-1) - first + 1 == count else positions


def _base(base: Base, selection: Array | slice, bases: dict[int, Base]) -> Base:
    found = bases.get(base.serial)
    if found is None:
        if len(bases) > 64:
            bases.clear()
        found = bases[base.serial] = base.subset(selection)
    return found


def take(value: Value, selection: Selection, bases: dict[int, Base]) -> Value:
    """`bases` remembers subsets, so that values which share a base go on sharing it."""
    if type(value) is ndarray:
        if type(selection) is ndarray:
            return pick(value, selection)
        return element(value, selection) if type(selection) is int else value[selection]
    if type(value) is Linear:
        if isinstance(selection, int):
            lane: int = value.base.values.item(selection)
            return (lane * value.scale + value.constant) & value.of.mask
        base = _base(value.base, selection, bases)
        return Linear(base, value.scale, value.constant, value.low, value.high, value.of)
    if type(value) is Pointer and value.index is not None:
        allocation = _take_integers(value.allocation, selection)
        if isinstance(selection, int):
            lane = value.index.values.item(selection)
            return Pointer(allocation, value.offset + lane * value.scale)
        return Pointer(allocation, value.offset, _base(value.index, selection, bases), value.scale)
    if type(value) is tuple:
        return tuple([take(member, selection, bases) for member in value])
    if type(value) is Undefined:
        part = cast("Bare", take(value.value, selection, bases))
        return undefined(part, _take_integers(value.mask, selection), value.origin)
    return value


def _take_integers(numbers: Ints, selection: Selection) -> Ints:
    if not isinstance(numbers, ndarray):
        return numbers
    if type(selection) is ndarray:
        return pick(numbers, selection)
    return numbers.item(selection) if type(selection) is int else numbers[selection]


def only_lane(value: Value, tracks_undefined: bool) -> Value:
    """A single lane's value in its uniform form."""
    if type(value) is tuple:
        return tuple([only_lane(member, tracks_undefined) for member in value])
    return take(value.value if type(value) is Undefined and not tracks_undefined else value, 0, {})


def _agree(parts: Sequence[Plain]) -> bool:
    first = parts[0]
    kind = type(first)
    if kind is int or kind is bool:
        return all(type(part) is kind and part == first for part in parts)
    # Floats are compared by identity, as == takes -0 for +0.
    return isinstance(first, np.floating) and all(part is first for part in parts)


def _scatter(
    parts: Sequence[_Plain], places: Sequence[Selection], count: int, dtype: np.dtype
) -> _Plain | Array:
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
        columns = zip(*cast("Sequence[Composite]", parts), strict=True)
        members = zip(columns, types.members_of(of), strict=True)
        return tuple([merge(member, places, count, of) for member, of in members])
    assert isinstance(of, types.Leaf)
    values, origin = [], None
    for part in parts:
        if type(part) is Undefined:
            origin, part = part.origin, part.value
        values.append(part.array() if type(part) is Linear else part)
    whole: Bare
    if type(values[0]) is Pointer:
        pointers = cast("list[Pointer]", values)
        allocations = _scatter([each.allocation for each in pointers], places, count, _INDEX)
        offsets = _scatter([each.offsets() for each in pointers], places, count, _INDEX)
        whole = pointer_at(allocations, offsets)
    else:
        whole = _scatter(cast("list[Plain]", values), places, count, of.dtype)
    if origin is None:
        return whole
    masks = [each.mask if type(each) is Undefined else 0 for each in parts]
    return undefined(whole, _scatter(masks, places, count, of.raw), origin)


def blend(condition: Array, yes: _Number, no: _Number, dtype: np.dtype) -> _Number:
    """Each lane's choice between two bare numbers."""
    if yes is no or (type(yes) is int and type(no) is int and yes == no):
        return yes
    a, b = as_array(yes, dtype), as_array(no, dtype)
    if len(condition) < _FEW_LANES:
        chosen = np.where(condition, a, b)
        return chosen if len(chosen) > 1 else element(chosen, 0)  # type: ignore[return-value]
    if dtype.kind != "f":
        return (a ^ b) * condition ^ b
    raw = np.dtype(f"u{dtype.itemsize}")
    a, b = a.view(raw), b.view(raw)
    return ((a ^ b) * condition ^ b).view(dtype)


def _select_bare(condition: Array, yes: Bare, no: Bare, of: types.Leaf) -> Bare:
    if type(yes) is not Pointer and type(no) is not Pointer:
        return blend(condition, yes, no, of.dtype)
    assert type(yes) is Pointer and type(no) is Pointer
    allocation = blend(condition, yes.allocation, no.allocation, _INDEX)
    return pointer_at(allocation, blend(condition, yes.offsets(), no.offsets(), _INDEX))


def select_leaf(
    condition: MaskedInteger, yes: MaskedLeaf, no: MaskedLeaf, of: types.Leaf
) -> MaskedLeaf:
    if type(condition) is Undefined:
        chosen = select_leaf(condition.value, yes, no, of)
        return undefined_where(chosen, condition.mask != 0, of, condition.origin)
    if type(condition) is not ndarray:
        return yes if condition else no
    if type(yes) is Undefined and (
        type(no) is not Undefined or (condition & (yes.mask != 0)).any()
    ):
        origin = yes.origin
    elif type(no) is Undefined:
        origin = no.origin
    else:
        return _select_bare(condition, yes, no, of)  # type: ignore[arg-type]  # neither has a mask
    value = _select_bare(condition, bare(yes), bare(no), of)
    return undefined(value, blend(condition, mask_of(yes), mask_of(no), of.raw), origin)


def select(condition: MaskedInteger, yes: Value, no: Value, of: Type) -> Value:
    if type(condition) is bool:
        return yes if condition else no
    if isinstance(of, types.Leaf):
        return select_leaf(condition, yes, no, of)  # type: ignore[arg-type]  # of a leaf's type
    assert isinstance(of, types.Composite) and type(yes) is tuple and type(no) is tuple
    members = zip(yes, no, types.members_of(of), strict=True)
    return tuple([select(condition, *member) for member in members])


def same(a: Value, b: Value) -> bool:
    """Whether two values of the same lanes are surely equal."""
    if a is b:
        return True
    if isinstance(a, tuple) and isinstance(b, tuple):
        return all(map(same, a, b))
    x, y = plain(cast("MaskedLeaf", a)), plain(cast("MaskedLeaf", b))
    if type(x) is Pointer and type(y) is Pointer:
        return same(x.allocation, y.allocation) and same(x.offsets(), y.offsets())
    return bool(np.all((x == y) | ((x != x) & (y != y))))
