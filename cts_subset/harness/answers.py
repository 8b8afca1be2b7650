"""What an oracle may answer, and whether a device's result agrees with it.

An int or a bool is matched exactly (an int modulo the result's width). A float is matched with its
sign of zero, and any NaN matches a NaN. A `Fraction` must be correctly rounded. A list is a vector.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from cts_subset.harness.types import Float, Int, Type

ROUNDING_MODES = ("RTE", "RTZ", "RTP", "RTN")


def round_integer(value: Fraction, mode: str) -> int:
    rounders: dict[str, Any] = {
        "RTE": round,
        "RTZ": math.trunc,
        "RTP": math.ceil,
        "RTN": math.floor,
    }
    return int(rounders[mode](value))


def _ulp_exponent(type: Float, value: Fraction) -> int:
    top, bottom = abs(value.numerator), value.denominator
    exponent = top.bit_length() - bottom.bit_length()
    if (top < bottom << exponent) if exponent >= 0 else (top << -exponent < bottom):
        exponent -= 1
    exponent = max(exponent, type.min_exponent) if top else type.min_exponent
    return exponent - type.precision + 1


def _scaled(value: Fraction, exponent: int) -> Fraction:
    return value * (1 << exponent) if exponent >= 0 else value / (1 << -exponent)


def rounded(type: Float, value: Fraction | int, mode: str = "RTE") -> float:
    """The exact value rounded once, as a Python float, which holds every half and float."""
    exact, sign = Fraction(value), -1.0 if value < 0 else 1.0
    exponent = _ulp_exponent(type, exact)
    steps = abs(round_integer(_scaled(exact, -exponent), mode))
    if steps.bit_length() + exponent > type.max_exponent + 1:
        outward = mode in ("RTE", "RTN" if value < 0 else "RTP")
        return sign * (math.inf if outward else type.max)
    return sign * math.ldexp(steps, exponent)


def nearest(type: Float, answer: Fraction | float) -> float:
    """An oracle's answer as a value of the type. Only a `Fraction` needs rounding."""
    return rounded(type, answer) if isinstance(answer, Fraction) else answer


class Answer:
    def accepts(self, type: Any, got: Any) -> bool:
        raise NotImplementedError


class _Anything(Answer):
    def accepts(self, type: Type, got: Any) -> bool:
        return True


ANYTHING = _Anything()


@dataclass(frozen=True, repr=False)
class Near(Answer):
    """Within so many ulps of an exact value, or within an absolute tolerance."""

    exact: Fraction
    ulps: float = 0
    absolute: Fraction | float = 0

    def accepts(self, type: Float, got: float) -> bool:
        if math.isnan(got):
            return False
        limit = 1 << type.max_exponent + 1
        if math.isinf(got):  # stands for the first power of two that is out of range
            value = Fraction(limit if got > 0 else -limit)
        else:
            value = Fraction(got)
        exact = max(Fraction(-limit), min(Fraction(limit), self.exact))
        exponent = min(_ulp_exponent(type, exact), type.max_exponent - type.precision + 1)
        error = abs(value - exact)
        return error <= self.absolute or _scaled(error, -exponent) <= self.ulps

    def __repr__(self) -> str:
        shown = float(self.exact) if abs(self.exact) < 2**1023 else "a huge value"
        slack = f"{self.ulps} ulp" if self.ulps else "an absolute tolerance"
        return f"{shown} within {slack}"


def within(ulps: float, answer: Any) -> Any:
    """Give a `Fraction` an error bound. With a bound of 0 it must be correctly rounded."""
    return Near(answer, ulps) if ulps and isinstance(answer, Fraction) else answer


class OneOf(Answer):
    def __init__(self, *answers: object) -> None:
        self.answers = answers

    def accepts(self, type: Type, got: Any) -> bool:
        return any(agrees(type, answer, got) for answer in self.answers)

    def __repr__(self) -> str:
        return " or ".join(map(repr, self.answers))


def agrees(type: Type, answer: Any, got: Any) -> bool:
    if isinstance(answer, Answer):
        return answer.accepts(type, got)
    if isinstance(answer, list):
        return all(agrees(type.scalar, *pair) for pair in zip(answer, got, strict=True))
    if isinstance(type, Float):
        want = nearest(type, answer)
        if math.isnan(want):
            return math.isnan(got)
        return bool(got == want) and math.copysign(1, got) == math.copysign(1, want)
    if isinstance(type, Int):
        return bool(type.wrap(answer) == got)
    return bool(got == bool(answer))
