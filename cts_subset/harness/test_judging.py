"""The harness itself: it must refuse what is wrong."""

import math
import operator
from fractions import Fraction

import pytest

from cts_subset.harness import Expectations
from cts_subset.harness.answers import Near, agrees, rounded
from cts_subset.harness.elementwise import Case, check, core
from cts_subset.harness.types import f16, f32, u32


@pytest.mark.parametrize(
    ("answer", "right", "wrong"),
    [
        (0.0, 0.0, -0.0),
        (math.nan, -math.nan, math.inf),
        (Fraction(2049), 2048.0, 2050.0),
        (Near(Fraction(1), 2), 1 + 2 * f16.epsilon, 1 + 3 * f16.epsilon),
        (Near(Fraction(0), 1), f16.min_denormal, 2 * f16.min_denormal),
        (Near(Fraction(60000), 2), 60032.0, math.inf),
        (Near(Fraction(10**9), 2), math.inf, math.nan),
    ],
)
def test_answers(answer, right, wrong):
    assert agrees(f16, answer, right)
    assert not agrees(f16, answer, wrong)


def test_rounding_modes():
    modes = ("RTE", "RTZ", "RTP", "RTN")
    assert [rounded(f16, -2051, mode) for mode in modes] == [-2052, -2050, -2050, -2052]
    assert [rounded(f16, 65520, mode) for mode in modes] == [math.inf, 65504, math.inf, 65504]


def test_a_wrong_instruction_fails_on_every_shape_of_operand(device):
    with pytest.raises(pytest.fail.Exception) as failure:
        check(device, [Case("wrong", core("BitwiseOr"), u32, (u32, u32), operator.sub)], False)
    for shape in ("per-lane and per-lane", "constant", "argument and argument", "from the id"):
        assert shape in str(failure.value)


def test_one_wrong_work_item_fails_an_expectation(device):
    e = Expectations()
    e.expect("half", e.k.const(f32, 0.5), lambda i: 0.25 if i == 33 else 0.5)
    with pytest.raises(pytest.fail.Exception, match="1 wrong, as work-item 33"):
        e.check(device)
