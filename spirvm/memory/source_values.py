"""A source variable as one work-item has it: its bits, its parts, and its text.

Looking changes nothing: no observer hears of it, and no address is given out.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from spirvm.diagnostics.text import printable
from spirvm.ir import types
from spirvm.ir.decode.debug_frames import SourceVariable
from spirvm.ir.decode.debug_locations import Piece
from spirvm.ir.decode.debug_types import Category, InferredType, Member, SourceType, array_of
from spirvm.ir.ssa import Node
from spirvm.ir.types import Space, Type
from spirvm.lanes.grid import Batch
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.launch import Launch
from spirvm.lanes.packing import take
from spirvm.lanes.values import Origin, Pointer, Undefined, Value, leaves, plain
from spirvm.memory.allocation import Allocation

OPTIMISED_OUT, UNDEFINED = "<optimised out>", "<undefined>"
SEQUENCES = (Category.ARRAY, Category.VECTOR)
_FLOATS = {16: np.float16, 32: np.float32, 64: np.float64}
_NEAR = 1 << 15  # bytes from an allocation, within which an address still belongs to it
_DEEPEST = 12
_MOST_BITS = 1 << 27  # that are read at once


class Unreadable(Exception):
    """Says why some bits cannot be had."""


class Address(NamedTuple):
    allocation: int  # its number. With 0, `offset` is a plain address
    offset: int


class Contents(NamedTuple):
    """Each integer is little-endian."""

    bits: int = 0
    undefined: int = 0
    missing: int = 0  # the bits that nothing holds
    origin: Origin | None = None  # of the undefined bits, unless they are in memory
    pointers: Mapping[int, Address] = {}  # by bit, where more is known than an address

    def part(self, start: int, width: int) -> "Contents":
        mask = (1 << min(width, _MOST_BITS)) - 1
        bits, undefined, missing = (each >> start & mask for each in self[:3])
        pointers = {at - start: to for at, to in self.pointers.items() if 0 <= at - start < width}
        return Contents(bits, undefined, missing, self.origin, pointers)

    def with_part(self, start: int, width: int, part: "Contents") -> "Contents":
        part, kept = part.part(0, width), ~((1 << width) - 1 << start)
        bits, undefined, missing = (
            whole & kept | new << start for whole, new in zip(self[:3], part[:3], strict=True)
        )
        pointers = {**self.pointers, **{at + start: to for at, to in part.pointers.items()}}
        return Contents(bits, undefined, missing, self.origin or part.origin, pointers)


NOWHERE = Contents(missing=-1)


class Datum(NamedTuple):
    """A typed object, `start` bits into some memory or into some contents."""

    type: SourceType
    home: Address | Contents
    start: int = 0
    field_bits: int | None = None  # of a bit field
    holder: Node | None = None  # the variable whose value the contents are

    @property
    def width(self) -> int:
        return self.field_bits or self.type.bits or 0

    @property
    def length(self) -> int:
        return self.type.counts[0] or 0 if self.type.category in SEQUENCES else 0

    def member(self, member: Member) -> "Datum":
        narrower = member.bits if member.bits < (member.type.bits or 0) else None
        start = self.start + member.offset
        return self._replace(type=member.type, start=start, field_bits=narrower)

    def element(self, index: int) -> "Datum":
        of, (_, *inner) = self.type.element, self.type.counts
        of = array_of(of, *inner) if inner else of
        return self._replace(type=of, start=self.start + index * (of.bits or 0))

    def parts(self) -> Iterator[tuple[str, "Datum"]]:
        """Members by name, or elements as "[0]"."""
        for member in self.type.members:
            yield member.name or f"<{member.type.name}>", self.member(member)
        for index in range(self.length):
            yield f"[{index}]", self.element(index)


def typed(datum: Datum, of: SourceType) -> Datum:
    """Debug records call an image or a sampler a pointer, which its handle is not."""
    is_handle = isinstance(datum.home, Contents) and datum.type.category is Category.UNKNOWN
    return datum if is_handle else datum._replace(type=of)


def one_lane(value: Value, position: int) -> Value:
    """The part of a value that belongs to the lane at a position among those that it spans."""
    if type(value) is tuple:
        return tuple(one_lane(member, position) for member in value)
    return take(value, 0 if isinstance(value, np.ndarray) and len(value) == 1 else position, {})


def signed(bits: int, width: int) -> int:
    return bits - (bits >> width - 1 << width) if width else 0


def as_float(bits: int, width: int) -> np.floating:
    if width not in _FLOATS:
        raise Unreadable(f"no float has {width} bits")
    number: np.floating = np.frombuffer(bits.to_bytes(width // 8, "little"), _FLOATS[width])[0]
    return number


def short_name(allocation: Allocation) -> str:
    name = allocation.name.removesuffix(".addr").rpartition(".")[2]
    return printable(name if name.isidentifier() else f"({allocation.label.partition(' of ')[0]})")


class ItemView:
    """What the work-item in one lane of the running batch sees.

    `value_of` gives a node's value for that lane alone, or None if it is not known.
    """

    def __init__(
        self, launch: Launch, batch: Batch, lane: int, value_of: Callable[[Node], Value]
    ) -> None:
        self.launch, self.batch, self.lane, self.value_of = launch, batch, lane, value_of
        self.allocations, self.address_bits = launch.memory.allocations, launch.memory.bits

    def variable(self, variable: SourceVariable) -> Datum:
        whole = NOWHERE
        for piece in variable.pieces:
            try:
                found = self.held_by(piece, variable.type)
                if piece.bits is None:
                    return found
                if piece.offset + piece.bits <= _MOST_BITS:
                    part = self.contents(found._replace(field_bits=piece.bits))
                    whole = whole.with_part(piece.offset, piece.bits, part)
            except Unreadable:
                continue
        return Datum(variable.type, whole)

    def held_by(self, piece: Piece, of: SourceType) -> Datum:
        return typed(self.loaded(self.result(piece.node), piece.loads), of)

    def loaded(self, datum: Datum, loads: int) -> Datum:
        for _ in range(loads):
            address = self.target(datum._replace(field_bits=self.address_bits))
            if address.allocation and not self.allocations[address.allocation].size:
                raise Unreadable("the kernel never uses it")
            datum = Datum(datum.type, address)
        return datum

    def result(self, node: Node) -> Datum:
        return Datum(InferredType(node.type), self.contents_of(self.value_of(node), node.type))

    def contents_of(self, value: Value, of: Type) -> Contents:
        """`value` is one lane's."""
        if value is None:
            return NOWHERE
        bits = undefined = 0
        origin, pointers = None, {}
        for leaf, (at, kind) in zip(leaves(value), types.leaves_of(of), strict=False):
            if type(leaf) is Undefined:
                undefined |= int(leaf.mask) << 8 * at
                origin = origin or leaf.origin
            if isinstance(bare := plain(leaf), Pointer):
                to = pointers[8 * at] = Address(int(bare.allocation), int(bare.offsets()))
                bits |= self.number(to) << 8 * at
            else:
                bits |= int(np.array(bare, kind.dtype).view(kind.raw)) << 8 * at
        return Contents(bits, undefined, -1 << 8 * of.size, origin, pointers)

    def number(self, address: Address) -> int:
        start = self.allocations[address.allocation].address
        return (start + address.offset) % (1 << self.address_bits)

    def address(self, number: int) -> Address:
        def distance(at: int) -> int:
            each = self.allocations[at]
            return max(each.address - number, number - each.address - each.size + 1, 0)

        nearest = min(range(1, len(self.allocations)), key=distance, default=0)
        if not nearest or distance(nearest) > _NEAR:
            return Address(0, number)
        return Address(nearest, number - self.allocations[nearest].address)

    def target(self, pointer: Datum) -> Address:
        contents = self.known(pointer)
        return contents.pointers.get(0) or self.address(contents.bits)

    def position(self, address: Address) -> int:
        """In the allocation's storage, which holds a copy for each owner."""
        allocation, owner = self.allocations[address.allocation], self.lane
        if allocation.space is Space.LOCAL:
            owner = self.batch.shape.group.values.item(self.lane)
        return allocation.start + owner * allocation.stride + address.offset

    def contents(self, datum: Datum) -> Contents:
        """Raises Unreadable for memory that the kernel could not read either."""
        if isinstance(datum.home, Contents):
            return datum.home.part(datum.start, datum.width)
        first, shift = divmod(datum.start, 8)
        address = datum.home._replace(offset=datum.home.offset + first)
        allocation, size = self.allocations[address.allocation], -(-(shift + datum.width) // 8)
        if not address.allocation:
            raise Unreadable(f"there is no memory at {self.number(address):#x}")
        if not 0 <= address.offset <= allocation.size - size:
            label = printable(allocation.label)
            raise Unreadable(f"out of bounds: offset {address.offset} of {label}")
        if allocation.storage.freed or (allocation.dead is not None and allocation.dead[self.lane]):
            raise Unreadable("freed" if allocation.storage.freed else "out of scope")
        span = slice(at := self.position(address), at + min(size, _MOST_BITS // 8))
        data, defined = allocation.storage.data, allocation.storage.defined
        undefined = 0 if defined is None else int.from_bytes((~defined[span]).tobytes(), "little")
        bits = int.from_bytes(data[span].tobytes(), "little")
        return Contents(bits, undefined).part(shift, datum.width)

    def known(self, datum: Datum) -> Contents:
        """Raises Unreadable unless every bit has a value."""
        contents = self.contents(datum)
        if contents.missing or contents.undefined:
            raise Unreadable(f"a value is {'optimised out' if contents.missing else 'undefined'}")
        return contents

    def text(self, datum: Datum, most: int = 8, form: str = "") -> str:
        """With at most so many numbers. `form` is a letter of gdb's: x, t, o, d, u, f or c."""
        return _Speller(self, most, form).spell(datum, 0)


class _Speller:
    def __init__(self, view: ItemView, most: int, form: str) -> None:
        self.view, self.left, self.form = view, most, form

    def spell(self, datum: Datum, depth: int) -> str:
        if isinstance(datum.home, Contents) and datum.home.missing == -1:
            return OPTIMISED_OUT
        if datum.type.category in (*SEQUENCES, Category.STRUCT):
            return self._composite(datum, depth)
        self.left -= 1
        if not 0 < datum.width <= 128:
            return f"<{printable(datum.type.name)}>"
        try:
            return self._scalar(datum)
        except Unreadable as why:
            return f"<{why}>"

    def _composite(self, datum: Datum, depth: int) -> str:
        if self._is_undefined(datum):
            self.left -= 1
            return UNDEFINED
        texts = []
        for name, part in datum.parts():
            if self.left <= 0 or depth > _DEEPEST:
                texts.append("...")
                break
            text = self.spell(part, depth + 1)
            texts.append(text if datum.length else f"{printable(name)} = {text}")
        self.left -= texts in ([], ["..."])
        return "{" + ", ".join(texts) + "}"

    def _is_undefined(self, datum: Datum) -> bool:
        try:
            return 0 < self.view.contents(datum).undefined.bit_count() == datum.width
        except Unreadable:
            return False

    def _scalar(self, datum: Datum) -> str:
        contents, width, of = self.view.contents(datum), datum.width, datum.type
        bits, is_bool = contents.bits, of.category is Category.BOOL
        if contents.missing:
            return OPTIMISED_OUT
        if contents.undefined:
            if contents.undefined == (1 << width) - 1 or is_bool:
                return UNDEFINED
            return _with_gaps(contents, width, self.form == "t")
        match self.form:
            case "x" | "o":
                return format(bits, f"#{self.form}")
            case "t":
                return f"{bits:0{width}b}"
            case "d" | "u" if of.category is not Category.FLOAT:
                return str(signed(bits, width) if self.form == "d" else bits)
            case "c":
                return ascii(chr(bits & 0xFF))
        if of.category is Category.FLOAT or self.form == "f":
            return str(as_float(bits, width)).removesuffix(".0")
        match of.category:
            case Category.BOOL if bits < 2:
                return "true" if bits else "false"
            case Category.SIGNED:
                return str(signed(bits, width))
            case Category.SIGNLESS if bits >> width - 1:
                return f"{signed(bits, width)} (or {bits})"
            case Category.ENUM:
                mask = (1 << width) - 1
                names = (name for name, value in of.enumerators.items() if value & mask == bits)
                unsigned = of.element.category is Category.UNSIGNED
                return printable(next(names, str(bits if unsigned else signed(bits, width))))
            case Category.POINTER if of.element.category is not Category.UNKNOWN or bits >> 16:
                return self._pointer(datum)
            case Category.POINTER | Category.UNKNOWN:
                return f"<{printable(of.name)} {bits}>" if bits else "null"
        return str(bits)

    def _pointer(self, datum: Datum) -> str:
        address = self.view.target(datum)
        if not address.allocation:
            return f"{self.view.number(address):#x}" if address.offset else "null"
        allocation = self.view.allocations[address.allocation]
        name, size = short_name(allocation), (datum.type.element.bits or 0) // 8
        if allocation.argument is None and not address.offset and size in (0, allocation.size):
            return f"&{name}"
        if size and not address.offset % size:
            return f"&{name}[{address.offset // size}]"
        return f"(char*){name} {'-+'[address.offset >= 0]} {abs(address.offset)}"


def _with_gaps(contents: Contents, width: int, binary: bool) -> str:
    """A digit with an undefined bit is a question mark. Hexadecimal is used if it loses nothing."""
    nibbles = (contents.undefined >> at & 15 for at in range(0, width, 4))
    step = 1 if binary or any(nibble not in (0, 15) for nibble in nibbles) else 4
    digits = (contents.part(at, step) for at in reversed(range(0, width, step)))
    prefix = "0x" if step == 4 else "0b"
    return prefix + "".join("?" if each.undefined else f"{each.bits:x}" for each in digits)


def variable_text(
    variable: SourceVariable, lanes: Lanes, position: int, value_of: Callable[[Node], Value]
) -> str | None:
    """For the lane at a position among `lanes`, or None if any of it is optimised out.

    `value_of` gives a node's value across all the lanes, and raises KeyError if it lacks it.
    """

    def own(node: Node) -> Value:
        try:
            return one_lane(value_of(node), position)
        except KeyError:
            return None

    view = ItemView(lanes.launch, lanes.batch, lanes.index.item(position), own)
    text = view.text(view.variable(variable))
    return None if OPTIMISED_OUT in text else text
