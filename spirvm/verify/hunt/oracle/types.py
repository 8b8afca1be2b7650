"""OpenCL C's types, their layout, and conversions between numbers."""

import math
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction

# A number's components (a float as its bits), one address, or an aggregate's bytes.
Value = tuple[int, ...]
_FLOATS = {16: ("<e", 11, 15), 32: ("<f", 24, 127), 64: ("<d", 53, 1023)}  # digits, top exponent


class NoResult(Exception):
    """The program is wrong, undefined, too long, or beyond the oracle."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise NoResult(reason)


@dataclass(frozen=True)
class Number:
    """A scalar, or with a `count` above 1 a vector. A bool has one bit."""

    bits: int
    signed: bool = True
    floating: bool = False
    count: int = 1

    @property
    def size(self) -> int:
        return (self.bits + 7) // 8 * (4 if self.count == 3 else self.count)

    @property
    def alignment(self) -> int:
        return self.size

    @property
    def least(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def most(self) -> int:
        return self.least + (1 << self.bits) - 1

    def times(self, count: int) -> "Number":
        return replace(self, count=count)

    def wrap(self, number: int) -> int:
        return (number - self.least) % (1 << self.bits) + self.least

    def saturate(self, number: int) -> int:
        return min(max(number, self.least), self.most)

    def real(self, held: int) -> float:
        """What a component stands for. An integer stays exact."""
        if not self.floating:
            return held
        data = held.to_bytes(self.bits // 8, "little", signed=True)
        return float(struct.unpack(_FLOATS[self.bits][0], data)[0])

    def held(self, real: float, rounding: str = "rte") -> int:
        """The bits of a float, correctly rounded."""
        form, digits, top = _FLOATS[self.bits]
        if real and math.isfinite(real):
            exact = Fraction(real)
            exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
            unit = Fraction(2) ** (max(exponent, 1 - top) - digits + 1)
            size = abs(_ROUNDINGS[rounding](exact / unit)) * unit
            largest = ((1 << digits) - 1) << (top - digits + 1)
            outwards = rounding in ("rte", "rtp" if real > 0 else "rtn")
            limit = math.inf if outwards else float(largest)
            real = math.copysign(limit if size > largest else float(size), real)
        return int.from_bytes(struct.pack(form, real), "little", signed=True)

    def converted(self, held: int, source: "Number", rounding: str = "", sat: bool = False) -> int:
        real = source.real(held)
        if self.floating:
            return self.held(real, rounding or "rte")
        if self.bits == 1:
            return int(real != 0)
        if not source.floating:
            return self.saturate(held) if sat else self.wrap(held)
        if not math.isfinite(real):
            require(sat, "a float does not fit an integer")
            return 0 if math.isnan(real) else self.most if real > 0 else self.least
        whole = _ROUNDINGS[rounding or "rtz"](Fraction(real))
        require(sat or self.least <= whole <= self.most, "a float does not fit an integer")
        return self.saturate(whole)


_ROUNDINGS: dict[str, Callable[[Fraction], int]] = {
    "rte": round,
    "rtz": math.trunc,
    "rtp": math.ceil,
    "rtn": math.floor,
}


@dataclass(frozen=True)
class Pointer:
    target: "Type"
    size = alignment = 8


@dataclass(frozen=True)
class Array:
    element: "Type"
    count: int

    @property
    def size(self) -> int:
        return self.element.size * self.count

    @property
    def alignment(self) -> int:
        return self.element.alignment


@dataclass(eq=False)
class Record:
    """A struct or a union."""

    is_union: bool = False
    members: dict[str, tuple["Type", int]] = field(default_factory=dict)  # with their offsets
    size: int = 0
    alignment: int = 1

    def lay_out(self, members: list[tuple[str, "Type"]], packed: bool) -> None:
        require(members and not self.members, "an empty or repeated definition")
        for name, member in members:
            require(member.size, "a member of an incomplete type")
            alignment = 1 if packed else member.alignment
            offset = 0 if self.is_union else self.size + -self.size % alignment
            self.members[name] = member, offset
            self.size = max(self.size, offset + member.size)
            self.alignment = max(self.alignment, alignment)
        self.size += -self.size % self.alignment


Type = Number | Pointer | Array | Record
VOID = Record()
BOOL, INT, UINT, ULONG = Number(1, False), Number(32), Number(32, False), Number(64, False)
HALF, FLOAT, DOUBLE = (Number(bits, floating=True) for bits in _FLOATS)
_WIDTHS = {"char": 8, "short": 16, "int": 32, "long": 64}
_SCALARS = {
    **{name: Number(bits) for name, bits in _WIDTHS.items()},
    **{f"u{name}": Number(bits, False) for name, bits in _WIDTHS.items()},
    "half": HALF,
    "float": FLOAT,
    "double": DOUBLE,
}
COUNTS = (2, 3, 4, 8, 16)
NUMBERS = {
    **_SCALARS,
    **{f"{name}{n}": each.times(n) for name, each in _SCALARS.items() for n in COUNTS},
    **{f"atomic_{name}": _SCALARS[name] for name in ("int", "uint", "long", "ulong")},
    "bool": BOOL,
    "size_t": ULONG,
}


def parts(whole: Type) -> Iterator[tuple[Type, int]]:
    """What an initialiser lists, each with its offset."""
    if isinstance(whole, Array):
        yield from ((whole.element, n * whole.element.size) for n in range(whole.count))
    elif isinstance(whole, Record):
        yield from list(whole.members.values())[: 1 if whole.is_union else None]


def number(type: Type) -> Number:
    if not isinstance(type, Number):
        raise NoResult("a number is needed")
    return type


def target(type: Type) -> Type:
    if not isinstance(type, Pointer):
        raise NoResult("a pointer is needed")
    return type.target
