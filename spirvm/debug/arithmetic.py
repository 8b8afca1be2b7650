"""C's numbers and their operators, for expressions. An overflow wraps."""

import math
import operator
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spirvm.debug.errors import Refused
from spirvm.diagnostics.text import printable, quoted
from spirvm.ir.decode.debug_types import Category, SourceType, built_in_type
from spirvm.memory.source_values import Contents, Datum, as_float, signed

INTEGERS = (Category.BOOL, Category.SIGNED, Category.UNSIGNED, Category.SIGNLESS, Category.ENUM)
COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt},
    **{"<=": operator.le, ">": operator.gt, ">=": operator.ge},
}
_OPERATORS: dict[str, Callable[..., int | float]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv},
    **{"&": operator.and_, "|": operator.or_, "^": operator.xor},
    **{"<<": operator.lshift, ">>": operator.rshift},
}
_INTEGER = re.compile(r"(0x[0-9a-f]{1,16}|0b[01]{1,64}|0[0-7]{0,22}|[1-9][0-9]{0,19})(u?l?|lu)")
_FLOAT = re.compile(r"((?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=e))(?:e[-+]?[0-9]+)?)([fh]?)")


def named(name: str, address_bits: int = 64) -> SourceType:
    of = built_in_type(name, address_bits)
    assert of
    return of


BOOL, INT, UINT, LONG, ULONG = map(named, ("bool", "int", "uint", "long", "ulong"))


def _is_unsigned(of: SourceType) -> bool:
    category = of.element.category if of.category is Category.ENUM else of.category
    return category in (Category.UNSIGNED, Category.BOOL)


class Number(NamedTuple):
    value: int | float
    type: SourceType

    @classmethod
    def of(cls, datum: Datum, bits: int) -> "Number":
        if datum.type.category is Category.FLOAT:
            return cls(float(as_float(bits, datum.width)), datum.type)
        if datum.type.category not in INTEGERS or not 0 < datum.width <= 64:
            raise Refused(f"a value of type {printable(datum.type.name)} is not a number")
        return cls(bits if _is_unsigned(datum.type) else signed(bits, datum.width), datum.type)

    @property
    def is_float(self) -> bool:
        return self.type.category is Category.FLOAT

    def converted(self, to: SourceType) -> "Number":
        return Number.of(datum := Number(self.value, to).datum(), _bits(datum))

    def datum(self) -> Datum:
        width, value = self.type.bits or 0, self.value
        if self.is_float:
            with np.errstate(all="ignore"):
                bits = int.from_bytes(np.array(value).astype(f"f{width // 8}").tobytes(), "little")
        elif self.type.category is Category.BOOL:
            bits = int(value != 0)
        elif math.isfinite(value):
            bits = int(value) % (1 << width)
        else:
            raise Refused(f"{value} has no value as an integer")
        return Datum(self.type, Contents(bits))


def _bits(datum: Datum) -> int:
    assert isinstance(datum.home, Contents)
    return datum.home.bits


def literal(text: str) -> Number:
    if text in ("true", "false", "NULL"):
        return Number(int(text == "true"), INT if text == "NULL" else BOOL)
    if text.startswith("'"):
        return Number(ord(text[1]), INT)
    if match := _FLOAT.fullmatch(text.lower()):
        of = named({"f": "float", "h": "half", "": "double"}[match[2]])
        return Number(float(match[1]), of).converted(of)
    if match := _INTEGER.fullmatch(text.lower()):
        digits, suffix = match.groups()
        value = int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)
        for of in (INT, UINT, LONG, ULONG)[2 * ("l" in suffix) :]:
            is_unsigned = _is_unsigned(of)
            fits = value < 1 << (of.bits or 0) - (not is_unsigned)
            skipped = of is UINT and digits[0] != "0" if "u" not in suffix else not is_unsigned
            if fits and not skipped:
                return Number(value, of)
    raise Refused(f"{quoted(text)} is not a number that fits a type of OpenCL C")


def _promoted(of: SourceType) -> SourceType:
    if of.category is Category.FLOAT:
        return of
    if (of.bits or 0) < 32:
        return INT
    return (INT, UINT, LONG, ULONG)[2 * ((of.bits or 0) > 32) + _is_unsigned(of)]


def _common(a: SourceType, b: SourceType) -> SourceType:
    def rank(of: SourceType) -> tuple[bool, int, bool]:
        return of.category is Category.FLOAT, of.bits or 0, _is_unsigned(of)

    return max(_promoted(a), _promoted(b), key=rank)


def unary(op: str, number: Number) -> Number:
    of, value = _promoted(number.type), number.value
    if op != "~":
        return Number(-value if op == "-" else value, of).converted(of)
    if isinstance(value, float):
        raise Refused("'~' needs an integer")
    return Number(~value, of).converted(of)


def binary(op: str, left: Number, right: Number) -> Number:
    of = _promoted(left.type) if op in ("<<", ">>") else _common(left.type, right.type)
    a, b = left.converted(of).value, right.converted(of).value
    if op in COMPARISONS:
        return Number(COMPARISONS[op](a, b), BOOL)
    if left.is_float or right.is_float:
        if op not in "+-*/":
            raise Refused(f"'{op}' needs integers")
        with np.errstate(all="ignore"):
            return Number(float(_OPERATORS[op](np.float64(a), np.float64(b))), of).converted(of)
    if op in "/%":
        if not b:
            raise Refused("division by zero")
        quotient = abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)
        return Number(quotient if op == "/" else a - quotient * b, of).converted(of)
    if op in ("<<", ">>"):
        b %= of.bits or 1  # as in OpenCL C
    return Number(_OPERATORS[op](a, b), of).converted(of)
