"""Addresses lead back to their allocations, and storages remember which bytes were written."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spirvm.diagnostics import LimitReached
from spirvm.lanes.values import pointer_at
from spirvm.memory.space import Addresses
from spirvm.memory.storage import Storage
from tests.lanes.support import PROPERTY, spelled
from tests.memory.support import Machine

BITS = st.sampled_from([32, 64])


@PROPERTY
@given(BITS, st.lists(st.tuples(st.integers(1, 3), st.integers(-999, 999)), min_size=1, max_size=4))
def test_a_pointer_survives_being_an_integer_even_after_an_overrun(bits, targets):
    machine, count = Machine(len(targets), bits=bits), len(targets)
    for size in (1, 40, 7):
        machine.buffer(bytes(size))
    numbers, offsets = map(list, zip(*targets, strict=True))
    lanes = (
        pointer_at(*targets[0]) if count == 1 else pointer_at(np.array(numbers), np.array(offsets))
    )
    address = machine.memory.to_address(lanes)
    assert spelled(address, count) == [
        machine.memory.allocations[n].address + at for n, at in targets
    ]
    back = machine.memory.to_pointer(address)
    assert (spelled(back.allocation, count), spelled(back.offsets(), count)) == (numbers, offsets)


@PROPERTY
@given(BITS, st.integers(0, 2**64 - 1), st.booleans())
def test_any_integer_survives_being_a_pointer(bits, number, varies):
    machine, number = Machine(2, bits=bits), number % 2**bits
    machine.buffer(bytes(8))
    address = np.array([number, 0], f"u{bits // 8}") if varies else number
    back = machine.memory.to_address(machine.memory.to_pointer(address))
    assert spelled(back, 2) == [number, 0 if varies else number]


def test_a_full_address_space_is_refused():
    addresses = Addresses(32, True)
    assert addresses.take(1 << 31) + (1 << 31) < addresses.take(1)
    with pytest.raises(LimitReached, match="address space"):
        addresses.take(1 << 31)


@PROPERTY
@given(st.lists(st.tuples(st.booleans(), st.booleans(), *[st.integers(0, 8)] * 3), max_size=6))
def test_written_bytes_are_tracked_through_marks_and_copies(steps):
    storages = [Storage(np.zeros(8, np.uint8), written) for written in (False, True)]
    models = [[False] * 8, [True] * 8]
    for copies, to, at, start, size in steps:
        size = min(size, 8 - at, 8 - start)
        if copies:
            storages[to].copy_from(at, storages[not to], start, size)
        else:
            storages[to].mark_written(at, size)
        models[to][at : at + size] = (
            models[not to][start : start + size] if copies else [True] * size
        )
    found = [[True] * 8 if each.defined is None else list(each.defined == 255) for each in storages]
    assert found == models
