import struct

import numpy as np
import pytest

from spirvm.host.compare import Tolerance, changed, compare
from spirvm.host.errors import BadInput
from spirvm.host.numbers import as_array, parse_number
from spirvm.host.values import pack
from spirvm.ir.types import Float, Int, Struct, Vector

PAIR = Struct([Int(8), Float(64)])


@pytest.mark.parametrize(
    ("value", "of", "wanted"),
    [
        (-1, Int(32), struct.pack("i", -1)),
        (2**64 - 1, Int(64), struct.pack("Q", 2**64 - 1)),
        (np.int64(5), Int(8), b"\5"),
        (3, Float(16), struct.pack("e", 3)),
        (float("-inf"), Float(32), struct.pack("f", float("-inf"))),
        (np.uint32(0x7F800001).view(np.float32), Float(32), struct.pack("I", 0x7F800001)),
        ((1, 2, 3), Vector(Int(16), 3), struct.pack("4h", 1, 2, 3, 0)),
        ((7, 0.5), PAIR, struct.pack("bd", 7, 0.5)),
    ],
)
def test_a_value_has_opencls_layout(value, of, wanted):
    assert pack(value, of) == wanted


@pytest.mark.parametrize(
    ("value", "of"),
    [
        (2**32, Int(32)),
        (-129, Int(8)),
        (1.0, Int(32)),
        (1e39, Float(32)),
        (10**400, Float(64)),
        ("1", Float(32)),
        (None, Int(64)),
        (np.zeros(1, np.int32), Int(32)),
        (1, Vector(Int(32), 2)),
        ((1, 2, 3), Vector(Int(32), 4)),
        (np.zeros((), "i1,f8")[()], PAIR),
    ],
    ids=range(11),
)
def test_a_value_that_does_not_fit_is_refused(value, of):
    with pytest.raises(BadInput):
        pack(value, of)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [("010", 10), ("-0x1f", -31), ("2.5f", 2.5), ("0x1.8p1f", 3.0), ("-0", -0.0), ("-inf", -np.inf)]
    + [(text, None) for text in ("", "1_0", "1e999", "0x", "ff")],
)
def test_numbers_are_read_as_c_writes_them(text, wanted):
    assert repr(parse_number(text)) == repr(wanted)


def test_a_float_may_round_but_not_overflow():
    assert as_array([65519], np.dtype("f2")).tolist() == [65504]
    with pytest.raises(BadInput):
        as_array([65520], np.dtype("f2"))


def test_floats_are_compared_with_a_tolerance_and_integers_exactly():
    got, wanted = (
        np.float32([1, np.nan, np.inf, 0.1, 0]),
        np.array([1 + 1e-6, np.nan, np.inf, 0.1, 1e-9]),
    )
    assert compare(got, wanted, Tolerance()) == (5, 1, 2, 4)
    assert compare(got, wanted, Tolerance(atol=1e-8)).differing == 0
    assert compare(got, wanted, Tolerance(rtol=0)).first == 0
    for other in (np.uint64([2**62]), np.float64([2**62])):
        assert compare(np.int64([2**62 + 1]), other, Tolerance(1, 9)).differing == 1


def test_a_change_is_a_change_of_bits():
    assert changed(np.float32([0, np.nan]), np.float32([-0.0, np.nan])).tolist() == [True, False]
