"""The kinds of parameter: how each is read from C's arguments, and checked as a Python value."""

import operator
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from spirvm.cl import native
from spirvm.memory.storage import Bytes, address_of
from spirvm.runtime import constants as c
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.base import Object, Properties
from spirvm.runtime.objects.event import Event

UINT_MASK = 0xFFFF_FFFF


class ParameterKind(NamedTuple):
    """Both functions return the value that the entry point takes, or raise CLError.

    `read` gets `words` of C's arguments, each as 64 bits. Those of a narrower type have garbage
    in their upper bits.
    """

    words: int
    read: Callable[..., Any]
    check: Callable[[Any], Any]
    values: int = 1  # if more, `read` returns a list, for this and the next kinds, of 0 words


def invalid(reason: str) -> CLError:
    return CLError(c.CL_INVALID_VALUE, reason)


def describe(value: object) -> str:
    return "null" if value is None else f"of type {getattr(value, 'noun', type(value).__name__)}"


def _same(value: object) -> object:
    return value


def optional(kind: ParameterKind) -> ParameterKind:
    """Null, or None in Python, is passed on as None."""
    return ParameterKind(
        kind.words,
        lambda *words: kind.read(*words) if any(words) else None,
        lambda value: None if value is None else kind.check(value),
    )


# Numbers


def _integer(lowest: int, highest: int) -> Callable[[Any], int]:
    def check(value: Any) -> int:
        try:
            number = operator.index(value)
        except TypeError:
            raise invalid(f"the value is {describe(value)}, not an integer") from None
        if not lowest <= number <= highest:
            raise invalid(f"{number} is not between {lowest} and {highest}")
        return number

    return check


UINT = ParameterKind(1, UINT_MASK.__and__, _integer(0, UINT_MASK))
INT = ParameterKind(
    1, lambda w: ((w & UINT_MASK) ^ 1 << 31) - (1 << 31), _integer(-(1 << 31), 2**31 - 1)
)
SIZE = FLAGS = ParameterKind(1, _same, _integer(0, 2**64 - 1))
BOOL = ParameterKind(
    1,
    lambda word: bool(word & UINT_MASK),
    lambda value: bool(value if isinstance(value, np.bool_) else UINT.check(value)),
)


def sequence(value: Any) -> list[Any]:
    try:
        return list(value)
    except TypeError:
        raise invalid(f"the value is {describe(value)}, not a sequence") from None


def check_sizes(value: Any) -> tuple[int, ...]:
    many = isinstance(value, list | tuple) or np.ndim(value)
    return tuple(map(SIZE.check, value if many else (value,)))


def optional_sizes(value: object) -> tuple[int, ...] | None:
    return None if value is None else check_sizes(value)


def sizes(count: int) -> ParameterKind:
    """A pointer to a fixed number of size_t."""

    def read(address: int) -> tuple[int, ...]:
        if not address:
            raise invalid("an origin or a region is null")
        return tuple(native.words_at(address, count))

    def check(value: object) -> tuple[int, ...]:
        if len(values := check_sizes(value)) != count:
            raise invalid(f"{count} numbers are needed, not {len(values)}")
        return values

    return ParameterKind(1, read, check)


TRIPLE = sizes(3)
Triple = tuple[int, int, int]

# Objects


def _handle(type: type[Object], code: int | None = None) -> ParameterKind:
    def check(value: object) -> Object:
        if not isinstance(value, type):
            raise CLError(code or type.invalid, f"the {type.noun} is {describe(value)}")
        if not (value.references or value.life):
            raise CLError(code or type.invalid, f"the {type.noun} has been released")
        return value

    def read(address: int) -> Object:
        value = native.OBJECTS.get(address)
        if isinstance(value, type) and value.references:
            return value
        if value is None and address:
            raise CLError(code or type.invalid, f"the {type.noun} was released, or never existed")
        return check(value)

    return ParameterKind(1, read, check)


handle: Callable[..., ParameterKind] = cache(_handle)


def counted_words(count: int, address: int, code: int = c.CL_INVALID_VALUE) -> list[int]:
    count &= UINT_MASK
    if bool(count) != bool(address):
        raise CLError(code, f"a list of {count} entries is {'not ' * (not count)}null")
    return native.words_at(address, count)


def handles(type: type[Object], code: int | None = None, least: int = 0) -> ParameterKind:
    """A count and an array. `code` replaces the errors for both a bad list and a bad entry."""
    one = handle(type, code)

    def enough(values: list[Object]) -> list[Object]:
        if len(values) < least:
            raise invalid(f"the list has no {type.noun}")
        return values

    def read(count: int, address: int) -> list[Object]:
        if not (count or address or least):
            return []
        words = counted_words(count, address, code or c.CL_INVALID_VALUE)
        return enough([one.read(word) for word in words])

    def check(values: object) -> list[Object]:
        values = [values] if isinstance(values, Object) else values
        return enough([] if values is None else [one.check(value) for value in sequence(values)])

    return ParameterKind(2, read, check)


WAIT = handles(Event, c.CL_INVALID_EVENT_WAIT_LIST)
Wait = list[Event] | None

# Text and memory


def _read_text(address: int) -> str:
    if not address:
        raise invalid("a string is null")
    return native.text_at(address)


def _check_text(value: object) -> str:
    if not isinstance(value, str):
        raise invalid(f"the value is {describe(value)}, not a string")
    return value


TEXT = ParameterKind(1, _read_text, _check_text)
OPTIONS = ParameterKind(
    1, lambda a: native.text_at(a) if a else "", lambda v: "" if v is None else _check_text(v)
)


def as_bytes(value: Any) -> Bytes:
    """The very memory of an array, or of anything else that has a buffer."""
    try:
        if isinstance(value, np.ndarray):
            if not value.flags.c_contiguous or value.dtype.hasobject:
                raise invalid("the array is not contiguous, or holds Python objects")
            return np.asarray(value).reshape(-1).view(np.uint8)
        return np.frombuffer(value, np.uint8)
    except (TypeError, ValueError, BufferError):
        raise invalid(f"the value is {describe(value)}, not contiguous memory") from None


def _read_host(size: int, address: int) -> Bytes:
    if not address:
        raise invalid("the host pointer is null")
    return native.array_at(address, min(size, 1 << 61))  # so large a size fails a range check


def _read_data(address: int, size: int) -> bytes:
    if not address:
        raise invalid("the data is null")
    return native.bytes_at(address, size)


def _check_data(value: object) -> bytes:
    return value if type(value) is bytes else as_bytes(value).tobytes()


HOST = ParameterKind(2, _read_host, as_bytes)  # a size and a pointer, used when the command runs
DATA = ParameterKind(2, _read_data, _check_data)  # a pointer and a size, copied at once
SIZED_DATA = ParameterKind(2, lambda size, address: _read_data(address, size), _check_data)


class HostPointer(NamedTuple):
    """Host memory whose size the other arguments give. Null is None instead."""

    address: int
    array: Bytes | None = None  # where Python gave one, and so knows its size
    trusted: bool = False  # from C, where any address may be memory


def _check_pointer(value: object) -> HostPointer | None:
    if value is None:
        return None
    if isinstance(value, int | np.int64 | np.uint64):  # such as an entry of a table of addresses
        return HostPointer(SIZE.check(value)) if value else None
    array = as_bytes(value)
    return HostPointer(address_of(array), array)


POINTER = ParameterKind(1, lambda a: HostPointer(a, trusted=True) if a else None, _check_pointer)

# Property lists


def _read_properties(address: int) -> list[int] | None:
    if not address:
        return None
    values: list[int] = []
    while native.word_at(address + len(values) * native.WORD):
        values += native.words_at(address + len(values) * native.WORD, 2)
    return values


def _check_properties(value: object) -> Properties | None:
    if value is None:
        return None
    values = [x for pair in value.items() for x in pair] if isinstance(value, Mapping) else value
    values = sequence(values)
    if len(values) % 2 and values.pop() != 0:
        raise invalid("a property has no value")
    return [item if isinstance(item, Object) else SIZE.check(item) for item in values]


# Names and values, without the last 0.
PROPERTIES = ParameterKind(1, _read_properties, _check_properties)


def property_map(
    properties: Properties | None, known: tuple[int, ...], code: int
) -> dict[int, Any]:
    found: dict[int, Any] = {}
    flat = properties or []
    for name, value in zip(flat[::2], flat[1::2], strict=True):
        if name not in known or name in found:
            problem = "is given twice" if name in found else "is not supported"
            raise CLError(
                code, f"the property {name if isinstance(name, Object) else hex(name)} {problem}"
            )
        found[name] = value
    return found


def terminated(properties: Properties | None) -> Properties:
    """What the query for an object's properties answers."""
    return [] if properties is None else [*properties, 0]


# Callbacks


def _read_callback(address: int, user_data: int) -> Callable[..., None]:
    if not address:
        raise invalid("the callback is null" + ", but its user data is not" * bool(user_data))
    return native.callback_at(address, user_data)


def _check_callback(value: object) -> object:
    if not callable(value):
        raise invalid(f"the callback is {describe(value)}")
    return value


CALLBACK = ParameterKind(2, _read_callback, _check_callback)
NOTIFY = optional(CALLBACK)
