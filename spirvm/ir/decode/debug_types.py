"""Types as the source wrote them, from debug records, or as near as SPIR-V's types can say."""

import re
from enum import Enum, auto
from functools import cached_property
from math import prod
from typing import NamedTuple

from spirvm.ir import types
from spirvm.ir.decode.debug_records import MOST_NESTED, Record


class Category(Enum):
    UNKNOWN = auto()  # void, an opaque type, or a bad record
    BOOL = auto()
    SIGNED = auto()
    UNSIGNED = auto()
    SIGNLESS = auto()  # an integer of SPIR-V's
    FLOAT = auto()
    ENUM = auto()
    POINTER = auto()  # a reference too
    VECTOR = auto()
    ARRAY = auto()
    STRUCT = auto()  # a class or a union too: its members' offsets say the rest


_ENCODINGS = {
    "Boolean": Category.BOOL,
    "Signed": Category.SIGNED,
    "SignedChar": Category.SIGNED,
    "Unsigned": Category.UNSIGNED,
    "UnsignedChar": Category.UNSIGNED,
    "Float": Category.FLOAT,
}
_CATEGORIES = {
    "DebugTypeEnum": Category.ENUM,
    "DebugTypePointer": Category.POINTER,
    "DebugTypeVector": Category.VECTOR,
    "DebugTypeArray": Category.ARRAY,
    "DebugTypeComposite": Category.STRUCT,
}
# The records that only rename or qualify a type, and the operand that names it.
_WRAPPERS = {
    "DebugTypedef": "BaseType",
    "DebugTypeQualifier": "BaseType",
    "DebugTypeTemplate": "Target",
}
_STATIC_MEMBER = 1 << 9
_INFERRED = (
    (types.Bool, Category.BOOL),
    (types.Int, Category.SIGNLESS),
    (types.Float, Category.FLOAT),
    (types.Pointer, Category.POINTER),
    (types.Vector, Category.VECTOR),
    (types.Repeated, Category.ARRAY),
    (types.Struct, Category.STRUCT),
)
_INTEGERS = {"char": 8, "short": 16, "int": 32, "long": 64}
_SCALARS = {
    "bool": (Category.BOOL, 8),
    "half": (Category.FLOAT, 16),
    "float": (Category.FLOAT, 32),
    "double": (Category.FLOAT, 64),
    **{name: (Category.SIGNED, bits) for name, bits in _INTEGERS.items()},
    **{f"u{name}": (Category.UNSIGNED, bits) for name, bits in _INTEGERS.items()},
}


class Member(NamedTuple):
    name: str  # empty for a base class
    type: "SourceType"
    offset: int  # in bits
    bits: int  # fewer than its type's, for a bit field


def _counts(record: Record) -> tuple[int | None, ...]:
    if record.name == "DebugTypeVector":
        return (record.number("ComponentCount"),)
    records, counts = record.records, []
    for id in record.words("ComponentCounts"):
        if (bound := records[id]).name == "DebugTypeSubrange":
            counts.append(bound.number("Count"))
        elif bound.name != "DebugInfoNone":  # the translator appends one for each lower bound
            counts.append(records.constant(id))
    return tuple(counts) or (None,)


class SourceType:
    """A type may contain itself, through a pointer or a bad record, so whatever walks through
    elements and members must limit its depth."""

    def __init__(self, name: str, category: Category, bits: int | None) -> None:
        self.name, self.category, self.bits = name, category, bits

    def __repr__(self) -> str:
        return f"<SourceType {self.name}>"

    @cached_property
    def name(self) -> str:
        return "void"

    @cached_property
    def bits(self) -> int | None:
        """The room that it takes in memory."""
        return None

    @cached_property
    def element(self) -> "SourceType":
        """What a pointer points to, an array or a vector holds, or an enumeration is stored as."""
        return self

    @cached_property
    def counts(self) -> tuple[int | None, ...]:
        """A vector's length, or an array's in each dimension. None is not a constant."""
        return ()

    @cached_property
    def members(self) -> tuple[Member, ...]:
        """Those that take room in an object."""
        return ()

    @cached_property
    def enumerators(self) -> dict[str, int]:
        """Each value is given as its bits."""
        return {}


def pointer_to(element: SourceType, address_bits: int) -> SourceType:
    pointer = SourceType(f"{element.name}*", Category.POINTER, address_bits)
    pointer.element = element
    return pointer


def array_of(element: SourceType, *counts: int | None) -> SourceType:
    base, bracket, inner = element.name.partition("[")
    name = base + "".join(f"[{count or ''}]" for count in counts) + bracket + inner
    bits = (element.bits or 0) * prod(count or 0 for count in counts)
    array = SourceType(name, Category.ARRAY, bits or None)
    array.element, array.counts = element, counts
    return array


def vector_of(element: SourceType, count: int) -> SourceType:
    bits = (element.bits or 0) * (4 if count == 3 else count)
    vector = SourceType(f"{element.name}{count}", Category.VECTOR, bits)
    vector.element, vector.counts = element, (count,)
    return vector


def built_in_type(name: str, address_bits: int) -> SourceType | None:
    """OpenCL C's scalar or vector of that name, or a pointer to one."""
    match = re.fullmatch(r"([a-z_]+)(2|3|4|8|16)?(\*{0,8})", name)
    scalars = _SCALARS | {"size_t": (Category.UNSIGNED, address_bits)}
    if not match or match[1] not in scalars:
        return None
    of = SourceType(match[1], *scalars[match[1]])
    of = vector_of(of, int(match[2])) if match[2] else of
    for _ in match[3]:
        of = pointer_to(of, address_bits)
    return of


class InferredType(SourceType):
    """One of SPIR-V's, which knows neither an integer's sign nor a member's name."""

    def __init__(self, of: types.Type) -> None:
        self._of, self.name, self.bits = of, str(of), 8 * of.size or None
        found = (category for kind, category in _INFERRED if isinstance(of, kind))
        self.category = next(found, Category.UNKNOWN)
        if isinstance(of, types.Repeated):
            self.counts = (of.count,)

    @cached_property
    def element(self) -> SourceType:
        if isinstance(self._of, types.Pointer):
            return InferredType(self._of.pointee)
        return InferredType(self._of.element) if isinstance(self._of, types.Repeated) else self

    @cached_property
    def members(self) -> tuple[Member, ...]:
        if not isinstance(of := self._of, types.Struct):
            return ()
        return tuple(
            Member(f"_{at}", InferredType(member), 8 * of.offset(at), 8 * member.size)
            for at, member in enumerate(of.members)
        )


class RecordedType(SourceType):
    """Decoded a step at a time."""

    def __init__(self, record: Record, address_bits: int) -> None:
        self._written, self._address_bits = record, address_bits
        for _ in range(MOST_NESTED):
            if record.name not in _WRAPPERS:
                break
            record = record[_WRAPPERS[record.name]]
        self._record = record
        encoding = record.enumerant("Encoding", "DebugBaseTypeAttributeEncoding")
        self.category = _ENCODINGS.get(encoding) or _CATEGORIES.get(record.name, Category.UNKNOWN)

    @cached_property
    def name(self) -> str:
        """In C's order, but for pointers to arrays: `const float4*`, `int[2][3]`."""
        record, before, after = self._written, "", ""
        for _ in range(MOST_NESTED):
            if record.name == "DebugTypeQualifier":
                word = record.enumerant("TypeQualifier", "DebugTypeQualifier")
                word = word.removesuffix("Type").lower()
                if record["BaseType"].name == "DebugTypePointer":
                    after = f" {word}{after}"
                else:
                    before += f"{word} "
            elif record.name == "DebugTypePointer":
                after = f"*{after}"
            elif record.name in ("DebugTypeArray", "DebugTypeVector"):
                shape = "[{}]" if record.name == "DebugTypeArray" else "{}"
                after = "".join(shape.format(count or "") for count in _counts(record)) + after
            elif record.name != "DebugTypeTemplate":
                break
            record = record[_WRAPPERS.get(record.name, "BaseType")]
        unnamed = "struct {...}" if record.name == "DebugTypeComposite" else "void"
        return before + (record.string("Name") or unnamed) + after

    @cached_property
    def element(self) -> "RecordedType":
        operand = "UnderlyingType" if self.category is Category.ENUM else "BaseType"
        return RecordedType(self._record[operand], self._address_bits)

    @cached_property
    def counts(self) -> tuple[int | None, ...]:
        return _counts(self._record) if self.category in (Category.ARRAY, Category.VECTOR) else ()

    @cached_property
    def bits(self) -> int | None:
        of, total = self, 1
        for _ in range(MOST_NESTED):
            if not of.counts:
                each = (
                    of._address_bits
                    if of.category is Category.POINTER
                    else of._record.number("Size")
                )
                return each and total * each or None
            padded = (4,) if (of.category, of.counts) == (Category.VECTOR, (3,)) else of.counts
            total *= prod(count or 0 for count in padded[:MOST_NESTED])
            of = of.element
        return None

    @cached_property
    def members(self) -> tuple[Member, ...]:
        found = []
        for id in self._record.words("Members"):
            record = self._record.records[id]
            operand = {"DebugTypeMember": "Type", "DebugTypeInheritance": "Parent"}.get(record.name)
            offset = record.number("Offset")
            if (
                operand
                and offset is not None
                and not (record.number("Flags") or 0) & _STATIC_MEMBER
            ):
                of = RecordedType(record[operand], self._address_bits)
                bits = record.number("Size") or of.bits or 0
                found.append(Member(record.string("Name"), of, offset, bits))
        return tuple(found)

    @cached_property
    def enumerators(self) -> dict[str, int]:
        records, words = self._record.records, self._record.words("Pairs")
        pairs = zip(map(records.constant, words[::2]), words[1::2], strict=False)
        return {records.strings.get(name, ""): value for value, name in pairs if value is not None}
