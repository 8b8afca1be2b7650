"""SPIR-V types, with the host layout that OpenCL gives each."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np


class Type:
    """A SPIR-V type. Those that can live in a buffer have a `dtype`, a `size` and an alignment."""

    def declaration(self) -> tuple[object, ...]:
        """The declaring opcode, without `Op`, and its operands."""
        raise NotImplementedError

    @property
    def capabilities(self) -> tuple[str, ...]:
        return ()

    @property
    def dtype(self) -> np.dtype[Any]:
        raise TypeError(f"{self} has no host layout")

    @property
    def size(self) -> int:
        return self.dtype.itemsize

    @property
    def alignment(self) -> int:
        return self.size

    @property
    def scalar(self) -> Type:
        return self

    def times(self, count: int) -> Type:
        """The vector of `count` of these, or the type itself for 1."""
        return self if count == 1 else Vector(self, count)


class Opaque(Type):
    """Any other type, by its declaration: `Opaque("TypePipe", "ReadOnly")`."""

    def __init__(self, *declaration: object) -> None:
        self._declaration = declaration

    def declaration(self) -> tuple[object, ...]:
        return self._declaration

    def __repr__(self) -> str:
        return " ".join(map(str, self._declaration))


@dataclass(frozen=True, repr=False)
class Int(Type):
    """An integer. SPIR-V's have no sign: `signed` only says how the host reads the bits."""

    width: int
    signed: bool = False

    def declaration(self) -> tuple[object, ...]:
        return ("TypeInt", self.width, 0)

    @property
    def capabilities(self) -> tuple[str, ...]:
        if self.width == 32:
            return ()
        if self.width in (8, 16, 64):
            return (f"Int{self.width}",)
        return ("ArbitraryPrecisionIntegersINTEL",)

    @property
    def container(self) -> Int:
        """The narrowest ordinary integer that holds this one."""
        return Int(next(w for w in (8, 16, 32, 64) if w >= self.width), self.signed)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"{'i' if self.signed else 'u'}{self.container.width // 8}")

    @property
    def min(self) -> int:
        return -(1 << self.width - 1) if self.signed else 0

    @property
    def max(self) -> int:
        return self.min + (1 << self.width) - 1

    @property
    def unsigned(self) -> Int:
        return Int(self.width)

    def wrap(self, value: int) -> int:
        return (value - self.min) % (1 << self.width) + self.min

    def clamp(self, value: int) -> int:
        return max(self.min, min(self.max, value))

    def __repr__(self) -> str:
        return f"{'i' if self.signed else 'u'}{self.width}"


@dataclass(frozen=True, repr=False)
class Float(Type):
    width: int
    precision: int  # significant bits, the hidden one included
    max_exponent: int

    def declaration(self) -> tuple[object, ...]:
        return ("TypeFloat", self.width)

    @property
    def capabilities(self) -> tuple[str, ...]:
        return () if self.width == 32 else (f"Float{self.width}",)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"f{self.width // 8}")

    @property
    def min_exponent(self) -> int:
        return 1 - self.max_exponent

    @property
    def epsilon(self) -> float:
        return 2.0 ** (1 - self.precision)

    @property
    def max(self) -> float:
        return (2 - self.epsilon) * 2.0**self.max_exponent

    @property
    def min_normal(self) -> float:
        return 2.0**self.min_exponent

    @property
    def min_denormal(self) -> float:
        return self.min_normal * self.epsilon

    def __repr__(self) -> str:
        return f"f{self.width}"


class _StoredHalf(Float):
    @property
    def capabilities(self) -> tuple[str, ...]:
        return ("Float16Buffer",)


@dataclass(frozen=True, repr=False)
class Vector(Type):
    element: Type
    count: int

    def declaration(self) -> tuple[object, ...]:
        return ("TypeVector", self.element, self.count)

    @property
    def capabilities(self) -> tuple[str, ...]:
        return ("Vector16",) if self.count > 4 else ()

    @property
    def dtype(self) -> np.dtype[Any]:
        """A sub-array, in which a 3-vector takes the room of four."""
        return np.dtype((self.element.dtype, (4 if self.count == 3 else self.count,)))

    @property
    def scalar(self) -> Type:
        return self.element

    def __repr__(self) -> str:
        return f"{self.element}x{self.count}"


@dataclass(frozen=True)
class Array(Type):
    element: Type
    count: int

    def declaration(self) -> tuple[object, ...]:
        return ("TypeArray", self.element, Constant(u32, self.count))

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype((self.element.dtype, (self.count,)))

    @property
    def alignment(self) -> int:
        return self.element.alignment


class Struct(Type):
    """A structure, whose host fields are f0, f1... Each instance is a type of its own."""

    def __init__(self, *members: Type, packed: bool = False) -> None:
        self.members = members
        self.packed = packed

    def declaration(self) -> tuple[object, ...]:
        return ("TypeStruct", *self.members)

    @property
    def alignment(self) -> int:
        return 1 if self.packed else max(member.alignment for member in self.members)

    @property
    def dtype(self) -> np.dtype[Any]:
        offsets, end = [], 0
        for member in self.members:
            end += 0 if self.packed else -end % member.alignment
            offsets.append(end)
            end += member.size
        return np.dtype(
            {
                "names": [f"f{index}" for index in range(len(offsets))],
                "formats": [member.dtype for member in self.members],
                "offsets": offsets,
                "itemsize": end + -end % self.alignment,
            }
        )


@dataclass(frozen=True)
class Pointer(Type):
    storage: str
    pointee: Type

    def declaration(self) -> tuple[object, ...]:
        return ("TypePointer", self.storage, self.pointee)

    @property
    def capabilities(self) -> tuple[str, ...]:
        return ("GenericPointer",) if self.storage == "Generic" else ()


@dataclass(frozen=True)
class Constant:
    """An operand that stands for a constant, in whichever module it is used."""

    type: Type
    value: Any


def global_(pointee: Type) -> Pointer:
    return Pointer("CrossWorkgroup", pointee)


def local(pointee: Type) -> Pointer:
    return Pointer("Workgroup", pointee)


def private(pointee: Type) -> Pointer:
    return Pointer("Function", pointee)


def constant(pointee: Type) -> Pointer:
    return Pointer("UniformConstant", pointee)


def generic(pointee: Type) -> Pointer:
    return Pointer("Generic", pointee)


void = Opaque("TypeVoid")
boolean = Opaque("TypeBool")
event = Opaque("TypeEvent")
UNSIGNED = u8, u16, u32, u64 = Int(8), Int(16), Int(32), Int(64)
SIGNED = i8, i16, i32, i64 = Int(8, True), Int(16, True), Int(32, True), Int(64, True)
FLOATS = f16, f32, f64 = Float(16, 11, 15), Float(32, 24, 127), Float(64, 53, 1023)
stored_half = _StoredHalf(16, 11, 15)  # only ever pointed to, which every device allows
WIDTHS = (1, 2, 3, 4, 8, 16)
