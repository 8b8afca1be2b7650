"""Loads, stores and copies do to memory what the lanes would do to a bytearray, in turn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spirvm.diagnostics.events import Cause
from spirvm.ir import types
from spirvm.ir.types import Int, Space
from spirvm.lanes.values import NULL, Pointer, bare, pointer_at
from spirvm.memory.access import Accessor
from spirvm.memory.allocation import Allocation
from spirvm.memory.copying import copy_bytes
from spirvm.memory.uniform import quick_load, quick_store
from tests.lanes.support import (
    INTS,
    NODE,
    PROPERTY,
    integers,
    lists,
    masked_integers,
    spelled,
    with_masks,
)
from tests.memory.support import GUARD, Machine, guarded, pointer

COUNT, SIZE = 4, 48
CONTENTS = bytes(range(101, 101 + SIZE))
INT = Int(32)


@st.composite
def offsets(draw, unit=1):
    """Uniform, strided or scattered, and now and then outside."""
    one = st.integers(-1, SIZE // unit) | st.sampled_from([0, 1, 2, 2**32, -(2**40)])
    strided = st.builds(
        lambda at, step: [at + step * n for n in range(COUNT)], one, st.integers(-2, 3)
    )
    return [each * unit for each in draw(strided | lists(one, COUNT))]


def fits(at, size):
    return 0 <= at <= SIZE - size


def outside(places, size):
    count = sum(not fits(at, size) for at in places)
    return [(Cause.OUTSIDE_ALLOCATION, count)] * bool(count)


@PROPERTY
@given(INTS, st.data())
def test_a_load_reads_little_endian_and_gives_zero_outside(of, data):
    machine, size = Machine(COUNT), -(-of.bits // 8)
    places = data.draw(offsets() | offsets(of.size))
    number, _ = machine.buffer(CONTENTS)
    value = Accessor(NODE, of, 1).load(machine.lanes, pointer(number, places))
    assert spelled(value, COUNT) == [
        int.from_bytes(CONTENTS[at : at + size], "little") & of.mask if fits(at, size) else 0
        for at in places
    ]
    assert machine.faults == outside(places, size)


@PROPERTY
@given(INTS, st.data())
def test_a_store_stays_inside_and_the_last_lane_wins(of, data):
    machine, size, model = Machine(COUNT), -(-of.bits // 8), bytearray(CONTENTS)
    places, (value, numbers) = data.draw(offsets(of.size)), data.draw(integers(of, COUNT))
    skew, turns = data.draw(st.integers(0, 1)), data.draw(st.none() | st.permutations(range(COUNT)))
    places = [at + skew for at in places]
    if turns:
        machine.lanes.batch.rank = np.argsort(turns)
    number, storage = machine.buffer(CONTENTS)
    Accessor(NODE, of, 1).store(machine.lanes, pointer(number, places), value)
    for lane in turns or range(COUNT):
        if fits(at := places[lane], size):
            model[at : at + size] = numbers[lane].to_bytes(size, "little")
    assert storage.data.tobytes() == guarded(model)
    assert machine.faults == outside(places, size)


@PROPERTY
@given(offsets(), offsets(6), st.integers(1, 6), st.binary(min_size=SIZE, max_size=SIZE))
def test_a_copy_moves_bytes_and_their_definedness(sources, targets, size, defined):
    machine, model, masks = Machine(COUNT), bytearray(SIZE), bytearray(b"\xff" * SIZE)
    sources = [at % (SIZE - size) for at in sources]
    (source, old), (target, new) = machine.buffer(CONTENTS, False), machine.buffer(model)
    old.defined[GUARD:-GUARD] = [*defined]
    copy_bytes(machine.lanes, NODE, pointer(target, targets), pointer(source, sources), size)
    for start, at in zip(sources, targets, strict=True):
        if fits(at, size):
            model[at : at + size] = CONTENTS[start : start + size]
            masks[at : at + size] = defined[start : start + size]
    assert new.data.tobytes() == guarded(model)
    assert (b"\xff" * SIZE if new.defined is None else bytes(new.defined[GUARD:-GUARD])) == masks
    assert machine.faults == outside(targets, size)


@PROPERTY
@given(INTS, st.booleans(), st.data())
def test_each_lane_gets_its_own_private_value_and_mask_back(of, quick, data):
    machine, accessor = Machine(COUNT), Accessor(NODE, of, of.size)
    load, store = (
        (quick_load(accessor), quick_store(accessor)) if quick else (accessor.load, accessor.store)
    )
    variable = Pointer(machine.add(Allocation(Space.PRIVATE, "x", "x", of.size)), 0)
    assert with_masks(load(machine.lanes, variable), COUNT) == [(0, of.mask)] * COUNT
    for _ in range(3):
        value, lanes = data.draw(masked_integers(of, COUNT))
        store(machine.lanes, variable, value)
        assert with_masks(load(machine.lanes, variable), COUNT) == lanes
    assert machine.faults == []


def test_each_work_group_has_its_own_local_memory():
    machine, accessor = Machine(6, group_size=2), Accessor(NODE, INT, 4)
    tile = machine.add(Allocation(Space.LOCAL, "tile", "tile", 8))
    accessor.store(machine.lanes, pointer(tile, [0, 4] * 3), np.arange(6, dtype=np.uint32))
    assert spelled(bare(accessor.load(machine.lanes, pointer(tile, [4, 0] * 3))), 6) == [
        1,
        0,
        3,
        2,
        5,
        4,
    ]


def test_a_struct_is_stored_with_its_padding_untouched():
    machine, of = Machine(1), types.Struct([Int(8), types.Vector(Int(16), 3), types.BOOL])
    number, storage = machine.buffer(b"." * of.size)
    accessor, value = Accessor(NODE, of, 8), (0x41, (0x4342, 0x4544, 0x4746), True)
    accessor.store(machine.lanes, Pointer(number, 0), value)
    assert storage.data.tobytes() == guarded(b"A.......BCDEFG..\x01.......")
    assert accessor.load(machine.lanes, Pointer(number, 0)) == value


def test_lanes_may_point_into_different_allocations():
    machine = Machine(3)
    numbers = [machine.buffer(b"ab")[0], 0, machine.buffer(b"cd")[0]]
    value = Accessor(NODE, Int(8), 1).load(machine.lanes, pointer_at(np.array(numbers), 1))
    assert bytes(value) == b"b\0d"
    assert machine.faults == [(Cause.NULL_POINTER, 1)]


@pytest.mark.parametrize(
    "cause",
    [Cause.NULL_POINTER, Cause.WILD_POINTER, Cause.READ_ONLY, Cause.FREED, Cause.MISALIGNED],
)
def test_a_bad_store_is_dropped_unless_it_is_only_misaligned(cause):
    machine = Machine(2)
    number, storage = machine.buffer(b"......", read_only=cause is Cause.READ_ONLY)
    storage.freed = cause is Cause.FREED
    wild = {Cause.NULL_POINTER: NULL, Cause.WILD_POINTER: Pointer(0, 1 << 30)}
    Accessor(NODE, INT, 4).store(machine.lanes, wild.get(cause, Pointer(number, 1)), 0x41414141)
    assert machine.faults == [(cause, 2)]
    assert storage.data.tobytes() == guarded(b".AAAA." if cause is Cause.MISALIGNED else b"......")
