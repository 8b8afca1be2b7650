"""Symbolic integers and pointers agree with Python's integers, or else decline."""

import operator
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spirvm.ir.types import Int
from spirvm.lanes.linear import INT64_MAX, INT64_MIN, Base, Linear, add, combine, linear, multiply
from spirvm.lanes.values import Pointer, as_signed
from tests.lanes.support import INTS, PROPERTY, base_of, integers, lists, signed, spelled

COUNT = 5
LONGS = lists(st.integers(INT64_MIN, INT64_MAX) | st.integers(-64, 64), COUNT)


@pytest.mark.parametrize(
    ("symbolic", "exact"),
    [(add, operator.add), (partial(add, sign=-1), operator.sub), (multiply, operator.mul)],
)
@PROPERTY
@given(of=INTS, data=st.data())
def test_a_result_is_exact_and_within_its_bounds(symbolic, exact, of, data):
    operands = data.draw(integers(of, COUNT, ["linear"])), data.draw(integers(of, COUNT))
    (a, xs), (b, ys) = data.draw(st.permutations(operands))
    result = symbolic(a, b, of)
    if result is not None:
        wanted = [
            exact(signed(x, of.bits), signed(y, of.bits)) for x, y in zip(xs, ys, strict=True)
        ]
        assert [signed(number, of.bits) for number in spelled(result, COUNT)] == wanted
        assert type(result) is int or result.low <= min(wanted) <= max(wanted) <= result.high


def test_index_arithmetic_stays_symbolic_until_it_could_wrap():
    of = Int(8)
    ids = linear(base_of([0, 1, 2, 3]), 1, 0, of)
    index = add(multiply(ids, 40, of), 7, of)
    assert type(index) is Linear and spelled(index, 4) == [7, 47, 87, 127]
    assert add(index, 1, of) is None
    assert add(ids, ids, of, -1) == 0


@PROPERTY
@given(LONGS, LONGS, lists(st.integers(-9, 9) | st.integers(INT64_MIN, INT64_MAX), 2))
def test_two_bases_combine_modulo_2_to_the_64(xs, ys, scales):
    total, scale = combine(base_of(xs), scales[0], base_of(ys), scales[1])
    for found, x, y in zip(total.values.tolist(), xs, ys, strict=True):
        assert (found * scale - x * scales[0] - y * scales[1]) % 2**64 == 0
        assert total.low <= found <= total.high


@PROPERTY
@given(LONGS)
def test_bounds_hold_at_each_tightening_and_end_exact(numbers):
    base = Base(np.array(numbers))
    while base.tighten():
        assert base.low <= min(numbers) and max(numbers) <= base.high
    assert (base.low, base.high) == (min(numbers), max(numbers))


@PROPERTY
@given(lists(st.integers(-999, 999), COUNT), st.integers(0, 7))
def test_factoring_finds_a_common_power_of_two(numbers, shift):
    numbers = [number << shift for number in numbers]
    smaller, factor = base_of(numbers).factored()
    assert factor >= 1 << shift
    assert [each * factor for each in smaller.values.tolist()] == numbers


@PROPERTY
@given(INTS, st.data())
def test_any_width_reads_as_signed(of, data):
    array, numbers = data.draw(integers(of, COUNT, ["array"]))
    assert as_signed(array, of).tolist() == [signed(number, of.bits) for number in numbers]


@PROPERTY
@given(st.lists(st.tuples(INTS, st.integers(0, 64)), max_size=3), st.data())
def test_a_pointer_advances_by_signed_strides(chain, data):
    pointer, offsets = Pointer(1, 12), [12] * COUNT
    for of, stride in chain:
        steps, numbers = data.draw(integers(of, COUNT))
        pointer = pointer.advanced(steps, stride, of)
        offsets = [at + signed(n, of.bits) * stride for at, n in zip(offsets, numbers, strict=True)]
    assert spelled(pointer.offsets(), COUNT) == [signed(at % 2**64, 64) for at in offsets]
