"""Values in every form, each beside the Python integers that it stands for."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from spirvm.diagnostics import DEFAULT_CHECKS
from spirvm.engine.request import Options
from spirvm.ir.ssa import Node
from spirvm.ir.types import VOID, Int
from spirvm.lanes.grid import Batch, Grid
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.launch import Launch
from spirvm.lanes.linear import Base, Linear, linear
from spirvm.lanes.values import Origin, Undefined, undefined
from spirvm.memory.space import AddressSpace

PROPERTY = settings(max_examples=80, deadline=None, derandomize=True, database=None)
NODE = Node("OpNop", VOID)
ORIGIN = Origin(NODE, "is for a test")
INTS = st.sampled_from([Int(bits) for bits in (1, 7, 8, 16, 24, 32, 33, 64)])


def signed(number, bits):
    return number - (1 << bits) * (number >> bits - 1)


def lists(elements, count):
    return st.lists(elements, min_size=count, max_size=count)


def subsets(count):
    """Ascending positions, at least one."""
    return st.sets(st.integers(0, count - 1), min_size=1).map(sorted)


def base_of(numbers):
    counts = numbers == [*range(numbers[0], numbers[0] + len(numbers))]
    return Base(np.array(numbers, np.int64), min(numbers), max(numbers), counts)


@st.composite
def integers(draw, of, count, forms=("uniform", "array", "linear")):
    """A bare integer, and its unsigned number in each lane."""
    form = draw(st.sampled_from(forms))
    any_number = st.integers(0, of.mask) | st.sampled_from([0, of.sign - 1, of.sign, of.mask])
    if form == "uniform":
        number = draw(any_number)
        return number, [number] * count
    if form == "array":
        numbers = draw(lists(any_number, count))
        return np.array(numbers, of.dtype), numbers
    steps = draw(st.just([*range(count)]) | lists(st.integers(-4, 9), count))
    scale = draw(st.integers(-5, 5))
    constant = draw(st.integers(-9, 9) | any_number.map(lambda n: signed(n, of.bits)))
    numbers = [(step * scale + constant) & of.mask for step in steps]
    value = linear(base_of(steps), scale, constant, of)
    return np.array(numbers, of.dtype) if value is None else value, numbers


@st.composite
def masked_integers(draw, of, count):
    """An integer that may be undefined, and each lane's number and mask."""
    value, numbers = draw(integers(of, count))
    no_mask = st.just((0, [0] * count))
    mask, masks = draw(no_mask | integers(of, count, ("uniform", "array")))
    return undefined(value, mask, ORIGIN), list(zip(numbers, masks, strict=True))


def spelled(value, count):
    """A bare number as a list, with an entry for each lane."""
    return np.broadcast_to(value.array() if type(value) is Linear else value, count).tolist()


def with_masks(value, count):
    value, mask = (value.value, value.mask) if type(value) is Undefined else (value, 0)
    return list(zip(spelled(value, count), spelled(mask, count), strict=True))


def all_lanes(count, group_size=None, sub_group_size=4, bits=64):
    """A launch of one batch, with the default checks and no observer."""
    grid = Grid([count], [group_size or count], [0], sub_group_size)
    launch = Launch("k", grid, AddressSpace(bits), Options(checks=DEFAULT_CHECKS))
    batch = Batch(grid, 0, grid.group_count, None)
    return Lanes(launch, batch, batch.shape.lane.values)
