"""Taking, merging and selecting lanes do what the same would do to lists."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spirvm.ir import types
from spirvm.lanes.packing import merge, same, select, selection_of, take
from spirvm.lanes.values import Undefined, from_bits, pointer_at
from tests.lanes.support import (
    INTS,
    ORIGIN,
    PROPERTY,
    all_lanes,
    lists,
    masked_integers,
    spelled,
    subsets,
    with_masks,
)

COUNT = 6
POINTER = types.Pointer(types.Space.GLOBAL, types.Int(8), 64)
TARGETS = lists(st.tuples(st.integers(0, 2), st.integers(-9, 9)), COUNT)
FLAGS = lists(st.booleans(), COUNT)


def pointer_to(targets):
    return pointer_at(*map(np.array, zip(*targets, strict=True)))


def targets_of(pointer, count=COUNT):
    return [
        *zip(spelled(pointer.allocation, count), spelled(pointer.offsets(), count), strict=True)
    ]


def chosen(flags, yes, no):
    return [a if flag else b for flag, a, b in zip(flags, yes, no, strict=True)]


@PROPERTY
@given(INTS, TARGETS, subsets(COUNT), st.data())
def test_taking_lanes_of_a_composite(of, targets, positions, data):
    value, lanes = data.draw(masked_integers(of, COUNT))
    number, pointer = take((value, pointer_to(targets)), selection_of(np.array(positions)), {})
    assert with_masks(number, len(positions)) == [lanes[at] for at in positions]
    assert (type(number) is Undefined) == any(lanes[at][1] for at in positions)
    assert targets_of(pointer, len(positions)) == [targets[at] for at in positions]


@PROPERTY
@given(INTS, TARGETS, TARGETS, subsets(COUNT), st.data())
def test_merging_overwrites_the_lanes_of_a_part(of, old_targets, new_targets, positions, data):
    (old, olds), (new, news) = (data.draw(masked_integers(of, COUNT)) for _ in range(2))
    place, flags = selection_of(np.array(positions)), [at in positions for at in range(COUNT)]
    parts = [(old, pointer_to(old_targets)), take((new, pointer_to(new_targets)), place, {})]
    number, pointer = merge(parts, [slice(None), place], COUNT, types.Struct([of, POINTER]))
    assert with_masks(number, COUNT) == chosen(flags, news, olds)
    assert targets_of(pointer) == chosen(flags, new_targets, old_targets)


@PROPERTY
@given(INTS, TARGETS, TARGETS, FLAGS, st.data())
def test_selecting_carries_masks_and_allocations(of, yes_targets, no_targets, flags, data):
    (yes, yeses), (no, noes) = (data.draw(masked_integers(of, COUNT)) for _ in range(2))
    sides = (yes, pointer_to(yes_targets)), (no, pointer_to(no_targets))
    number, pointer = select(np.array(flags), *sides, types.Struct([of, POINTER]))
    assert with_masks(number, COUNT) == chosen(flags, yeses, noes)
    assert targets_of(pointer) == chosen(flags, yes_targets, no_targets)


def test_an_undefined_condition_spoils_its_own_lanes_only():
    condition = Undefined(np.array([True, False, True]), np.array([0, 1, 0], np.uint8), ORIGIN)
    assert with_masks(select(condition, 5, 6, types.Int(8)), 3) == [(5, 0), (6, 255), (5, 0)]


@pytest.mark.parametrize("count", [4, 1000])
def test_floats_keep_their_bits(count):
    of, signalling, minus_zero = types.Float(32), 0x7F80_0001, 0x8000_0000
    odd = np.arange(count) % 2 == 1
    picked = select(odd, from_bits(signalling, of), from_bits(minus_zero, of), of)
    assert picked.view(np.uint32).tolist() == [minus_zero, signalling] * (count // 2)
    zeros = merge([from_bits(0, of), from_bits(minus_zero, of)], [slice(None), 1], 2, of)
    assert zeros.view(np.uint32).tolist() == [0, minus_zero]


def test_sameness_ignores_the_form():
    assert same((3, np.float32("nan")), (np.array([3, 3]), np.full(2, np.nan, np.float32)))
    assert not same((3,), (np.array([3, 4]),))
    assert not same(pointer_at(1, 0), pointer_at(2, 0))


@PROPERTY
@given(INTS, subsets(20), st.data())
def test_lanes_find_their_part_of_any_lanes_that_include_them(of, outer_positions, data):
    everyone = all_lanes(20)
    outer = everyone.subset(np.array(outer_positions))
    positions = data.draw(subsets(outer.count))
    index = np.array([outer_positions[at] for at in positions])
    value, lanes = data.draw(masked_integers(of, outer.count))
    for inner in (outer.subset(np.array(positions)), everyone.at(index)):
        assert inner.index.tolist() == index.tolist()
        assert with_masks(inner.take(value, outer), inner.count) == [lanes[at] for at in positions]
