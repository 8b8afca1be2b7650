"""SPIR-V types, with OpenCL's layout. Types compare by structure; a struct, by identity."""

from collections.abc import Iterator, Sequence
from enum import IntEnum

import numpy as np


class Space(IntEnum):
    """The storage classes of kernels, with their SPIR-V values."""

    CONSTANT = 0
    INPUT = 1
    LOCAL = 4
    GLOBAL = 5
    PRIVATE = 7
    GENERIC = 8

    def __str__(self) -> str:
        return self.name.lower()


class Type:
    size = 0
    alignment = 1
    leaves = 1  # how many scalars, pointers and objects a value of the type holds
    depth = 0  # of nesting, not counting pointers
    key: object = None

    def __eq__(self, other: object) -> bool:
        return self is other or (type(other) is type(self) and self.key == other.key)

    def __hash__(self) -> int:
        return hash((type(self), self.size))

    def __repr__(self) -> str:
        return str(self)


class Void(Type):
    leaves = 0

    def __str__(self) -> str:
        return "void"


class Leaf(Type):
    """A type with no members. `raw` holds its bits in memory, and `dtype` a value of it."""

    def __init__(self, bits: int, kind: str = "u") -> None:
        self.key = self.bits = bits
        self.size = self.alignment = max(8, 1 << (bits - 1).bit_length()) // 8
        self.mask = (1 << bits) - 1
        self.raw: np.dtype = np.dtype(f"u{self.size}")
        self.dtype: np.dtype = np.dtype(f"{kind}{self.size}")


class Scalar(Leaf):
    pass


class Bool(Scalar):
    def __init__(self) -> None:
        super().__init__(1, "b")

    def __str__(self) -> str:
        return "bool"


class Int(Scalar):
    """Values are held unsigned, and odd widths zero-extended."""

    def __init__(self, bits: int) -> None:
        super().__init__(bits)
        self.signed = np.dtype(f"i{self.size}")
        self.sign = 1 << bits - 1
        self.odd = bits != 8 * self.size

    def __str__(self) -> str:
        return {8: "char", 16: "short", 32: "int", 64: "long"}.get(self.bits, f"i{self.bits}")


class BFloat16(Int):
    """It is held as its bits, and only converted: see `ir/decode/lowering.py`."""

    def __init__(self) -> None:
        super().__init__(16)

    def __str__(self) -> str:
        return "bfloat16"


class Float(Scalar):
    def __init__(self, bits: int) -> None:
        super().__init__(bits, "f")

    def __str__(self) -> str:
        return {16: "half", 32: "float", 64: "double"}[self.bits]


class Composite(Type):
    count: int

    def member(self, index: int) -> Type:
        raise NotImplementedError

    def offset(self, index: int) -> int:
        raise NotImplementedError


class Repeated(Composite):
    def __init__(self, element: Type, count: int) -> None:
        self.element, self.count = element, count
        self.key = (element, count)
        self.size = element.size * count
        self.alignment = element.alignment
        self.leaves = max(element.leaves, 1) * count
        self.depth = element.depth + 1

    def member(self, index: int) -> Type:
        return self.element

    def offset(self, index: int) -> int:
        return index * self.element.size


class Vector(Repeated):
    """One of pointers holds their addresses, and `pointer` is their type."""

    element: Scalar

    def __init__(self, element: Type, count: int) -> None:
        self.pointer = element if isinstance(element, Pointer) else None
        super().__init__(self.pointer.address if self.pointer else element, count)
        self.size = self.alignment = element.size << (count - 1).bit_length()

    def __str__(self) -> str:
        return f"{self.element}{self.count}"


class Array(Repeated):
    def __str__(self) -> str:
        return f"{self.element}[{self.count}]"


class CooperativeMatrix(Repeated):
    """A work-item's part of it, with room for the whole: a group may have just one work-item."""

    element: Scalar

    def __init__(self, element: Type, scope: int, rows: int, columns: int, use: int) -> None:
        super().__init__(element, rows * columns)
        self.scope, self.rows, self.columns = scope, rows, columns
        self.shape = (scope, rows, columns, use)
        self.key = (element, self.shape)

    def __str__(self) -> str:
        return f"{self.rows} x {self.columns} matrix of {self.element}"


class Struct(Composite):
    def __init__(self, members: Sequence[Type], packed: bool = False, name: str = "") -> None:
        self.members, self.packed, self.name = tuple(members), packed, name
        self.key = id(self)
        self.count = len(members)
        self.offsets: list[int] = []
        end = 0
        for member in members:
            alignment = 1 if packed else member.alignment
            self.alignment = max(self.alignment, alignment)
            self.offsets.append(end + -end % alignment)
            end = self.offsets[-1] + member.size
        self.size = end + -end % self.alignment
        self.leaves = sum(max(member.leaves, 1) for member in members)
        self.depth = 1 + max((member.depth for member in members), default=0)

    def member(self, index: int) -> Type:
        return self.members[index]

    def offset(self, index: int) -> int:
        return self.offsets[index]

    def __str__(self) -> str:
        return f"struct {self.name.removeprefix('struct.')}".rstrip()


class Pointer(Leaf):
    """Pointee types are the compiler's guesses, so they take no part in equality."""

    def __init__(self, space: Space, pointee: Type, address_bits: int) -> None:
        super().__init__(address_bits)
        self.key = self.space = space
        self.pointee = pointee  # set again when a forward pointer is completed
        self.address = Int(address_bits)

    def __str__(self) -> str:
        inner = "void*" if isinstance(self.pointee, Pointer) else str(self.pointee)
        return f"{self.space} {inner}*"


class Opaque(Leaf):
    """An object that kernels only pass around, as an integer handle of a pointer's size.

    `name` is the opcode without "OpType": Image, Sampler, SampledImage, Event, DeviceEvent,
    ReserveId, Queue, Pipe, Opaque... `operands` are the declaration's, with types resolved.
    """

    def __init__(self, name: str, operands: tuple[Type | int, ...], address_bits: int) -> None:
        super().__init__(address_bits)
        self.name, self.operands = name, operands
        self.words = tuple(each for each in operands if isinstance(each, int))
        self.key = (name, operands)

    def __str__(self) -> str:
        return self.name.lower()


class Function(Type):
    def __init__(self, result: Type, parameters: Sequence[Type]) -> None:
        self.result, self.parameters = result, tuple(parameters)
        self.key = id(self)

    def __str__(self) -> str:
        return "function"


VOID = Void()
BOOL = Bool()
UNTYPED = Int(8)  # what an untyped pointer points to


def is_untyped(of: Type) -> bool:
    return isinstance(of, Pointer) and of.pointee is UNTYPED


def scalar_of(of: Type) -> Type:
    """A vector's component type, or the type itself."""
    return of.element if isinstance(of, Vector) else of


def count_of(of: Type) -> int:
    return of.count if isinstance(of, Vector) else 1


def members_of(of: Composite) -> Iterator[Type]:
    return map(of.member, range(of.count))


def leaves_of(of: Type, offset: int = 0) -> Iterator[tuple[int, Leaf]]:
    """Each leaf in order, with its offset in bytes."""
    if isinstance(of, Leaf):
        yield offset, of
    elif isinstance(of, Composite):
        for index, member in enumerate(members_of(of)):
            yield from leaves_of(member, offset + of.offset(index))
