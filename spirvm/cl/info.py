"""A query is a row: its C type, and a function that gives its value."""

import ctypes
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from spirvm.cl import native
from spirvm.cl.kinds import invalid
from spirvm.cl.results import ResultKind
from spirvm.runtime.objects.base import Object

Packer = Callable[[Any], bytes]


class Query(NamedTuple):
    pack: Packer
    get: Callable[..., Any]
    # Takes the value, the room and the address, for a query that treats them in a way of its own.
    write: Callable[[Any, int, int], int] | None = None


class NameVersion(NamedTuple):
    version: int
    name: str


InfoTable = dict[int, Query]
Answer = tuple[Query, Any]


def fixed(pack: Packer, value: object) -> Query:
    return Query(pack, lambda *_: list(value) if isinstance(value, list) else value)


def answer(table: InfoTable, name: int, subject: Object, *more: object) -> Answer:
    if name not in table:
        raise invalid(f"{name:#x} is not a query of a {subject.noun}")
    return table[name], table[name].get(subject, *more)


def _write(found: Answer, room: int, address: int, size_address: int) -> int:
    query, value = found
    if query.write:
        native.put_word(size_address, query.write(value, room, address))
        return 0
    data = query.pack(value)
    if address and room < len(data):
        raise invalid(f"the answer has {len(data)} bytes, and there is room for {room}")
    native.put_bytes(address, data)
    native.put_word(size_address, len(data))
    return 0


INFO = ResultKind(3, _write, to_python=lambda found: found[1])


def array_of(pack: Packer) -> Packer:
    return lambda values: b"".join(map(pack, values))


def version_number(version: Sequence[int]) -> int:
    major, minor, patch = version
    return major << 22 | minor << 12 | patch


def _string(text: str) -> bytes:
    return text.encode(errors="surrogateescape") + b"\0"


def _word(value: int | Object | None) -> bytes:
    return ULONG(value if isinstance(value, int) else native.handle_of(value))


UINT: Packer = struct.Struct("=I").pack
INT: Packer = struct.Struct("=i").pack
ULONG: Packer = struct.Struct("=Q").pack
BOOL = UINT
SIZE = BITFIELD = ULONG
BYTES: Packer = bytes
STRING: Packer = _string
HANDLE: Packer = _word
SIZES = array_of(SIZE)
HANDLES = PROPERTIES = array_of(_word)
STRINGS = array_of(lambda text: ULONG(ctypes.addressof(native.lasting_string(text))))
NAME_VERSIONS = array_of(lambda row: struct.pack("=I64s", row.version, row.name.encode()))

REFERENCES = Query(UINT, lambda subject: subject.references)
CONTEXT = Query(HANDLE, lambda member: member.context)
