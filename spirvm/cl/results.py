"""The kinds of result: how what an entry point returns reaches a C caller."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from spirvm.cl import native
from spirvm.cl.kinds import UINT_MASK, invalid
from spirvm.memory.storage import Bytes, address_of
from spirvm.runtime.objects.base import Object


class Style(IntEnum):
    """How a C function tells of failure. The shim knows these values too."""

    STATUS = 0  # it returns the code
    ERRCODE = 1  # it returns null, and stores the code through its last argument
    NULL = 2  # it returns null, or nothing


class ResultKind(NamedTuple):
    """`write` gets the value and C's last `words` arguments, and returns what C returns."""

    words: int
    write: Callable[..., int]
    style: Style = Style.STATUS
    to_python: Callable[[Any], Any] | None = None


def _write_event(event: Object, address: int) -> int:
    if address:
        native.put_word(address, native.handle_of(event))
    else:
        event.release()
    return 0


def _write_mapped(value: tuple[Bytes, Object], event: int, errcode: int) -> int:
    _write_event(value[1], event)
    return address_of(value[0])


STATUS = ResultKind(0, lambda value: 0)
VOID = ResultKind(0, lambda value: 0, Style.NULL)
EVENT = ResultKind(1, _write_event)
CREATED = ResultKind(1, lambda value, errcode: native.handle_of(value), Style.ERRCODE)
MAPPED = ResultKind(2, _write_mapped, Style.ERRCODE)  # an array and an event
ALLOCATED = ResultKind(0, address_of, Style.NULL)


def _write_found(values: Sequence[Object], room: int, address: int, count: int) -> int:
    room &= UINT_MASK
    if (address and not room) or not (address or count):
        raise invalid("there is nowhere to put the answer")
    native.put_bytes(address, native.pack_words([native.handle_of(v) for v in values[:room]]))
    native.put_int(count, len(values))
    return 0


def _write_made(values: Sequence[Object], room: int, address: int, count: int) -> int:
    room &= UINT_MASK
    if address and room >= len(values):
        native.put_bytes(address, native.pack_words([native.handle_of(v) for v in values]))
    else:
        for value in values:
            value.release()
        if address:
            raise invalid(f"there is room for {room} objects, and there are {len(values)}")
    native.put_int(count, len(values))
    return 0


FOUND = ResultKind(3, _write_found)  # a list of objects that exist, of which C may take a few
MADE = ResultKind(3, _write_made)  # a list of new objects, of which C takes all or none


def _write_words(values: int | Sequence[int], *addresses: int) -> int:
    if not all(addresses):
        raise invalid("there is nowhere to put the answer")
    listed = [values] if isinstance(values, int) else values
    if len(addresses) == 1:
        native.put_bytes(addresses[0], native.pack_words(listed))
    else:
        for address, value in zip(addresses, listed, strict=True):
            native.put_word(address, value)
    return 0


WORDS = ResultKind(1, _write_words)  # one 64-bit number or several, through one pointer
TWO_WORDS = ResultKind(2, _write_words)
