"""Reads and writes a C caller's memory, and gives objects the addresses that C knows them by."""

import ctypes
import struct
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from spirvm.memory.storage import Bytes
from spirvm.runtime.objects.base import Object

WORD = 8
_CHUNK = 1024
# The loader reads through any handle, so a dead one is never unmapped. It is reused only after
# this many others have died, and until then it gets its error code.
_RESTING = 1 << 14

dispatch_table = 0  # its address, which is the first word behind every handle
OBJECTS: dict[int, Object] = {}
_chunks: "list[ctypes.Array[ctypes.c_uint64]]" = []
_fresh: list[int] = []
_dead: deque[int] = deque()
_lock = threading.RLock()

_VIEW = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_int)
_WRITEABLE = 0x200
# All addresses from 1 up. Slicing it takes a tenth of the time of a call through ctypes.
_MEMORY: memoryview = _VIEW(("PyMemoryView_FromMemory", ctypes.pythonapi))(
    1, sys.maxsize, _WRITEABLE
)
_unpack_word, _pack_word = struct.Struct("Q").unpack_from, struct.Struct("Q").pack_into
_WORD_MASK = (1 << 64) - 1


def _bury(address: int) -> None:
    del OBJECTS[address]
    _dead.append(address)


def handle_of(value: Object | None) -> int:
    if value is None:
        return 0
    with _lock:
        if value.handle or not (life := value.life):
            return value.handle
        if len(_dead) > _RESTING:
            _fresh.append(_dead.popleft())
        elif not _fresh:
            _chunks.append((ctypes.c_uint64 * _CHUNK)(*[dispatch_table] * _CHUNK))
            start = ctypes.addressof(_chunks[-1])
            _fresh.extend(range(start, start + _CHUNK * WORD, WORD))
        value.handle = address = _fresh.pop()
        OBJECTS[address] = value
        life.finalizers.insert(0, partial(_bury, address))
    return address


def word_at(address: int) -> int:
    word: int = _unpack_word(_MEMORY, address - 1)[0]
    return word


def words_at(address: int, count: int) -> list[int]:
    if count == 1:
        return [*_unpack_word(_MEMORY, address - 1)]
    return memory_at(address, count * WORD).cast("Q").tolist() if count else []


def bytes_at(address: int, size: int) -> bytes:
    return bytes(memory_at(address, size))


def text_at(address: int, size: int = 0) -> str:
    """A size of 0 means that the text ends at a null character."""
    data = bytes_at(address, size) if size else ctypes.string_at(address)
    return data.decode(errors="surrogateescape")


def memory_at(address: int, size: int) -> memoryview:
    """A writeable memoryview."""
    if size >> 62:
        raise MemoryError
    return _MEMORY[address - 1 : address - 1 + size] if size else _MEMORY[:0]


def array_at(address: int, size: int) -> Bytes:
    return np.frombuffer(memory_at(address, size), np.uint8)


def put_word(address: int, value: int) -> None:
    """As with the other `put`s, a null address means that the caller does not want the value."""
    if address:
        _pack_word(_MEMORY, address - 1, value & _WORD_MASK)


def put_int(address: int, value: int) -> None:
    if address:
        ctypes.c_int32.from_address(address).value = value


def put_bytes(address: int, data: bytes) -> None:
    if address:
        ctypes.memmove(address, data, len(data))


def pack_words(values: Sequence[int]) -> bytes:
    return np.array([value % (1 << 64) for value in values], np.uint64).tobytes()


@cache
def lasting_string(text: str) -> "ctypes.Array[ctypes.c_char]":
    """A C string that is never freed."""
    return ctypes.create_string_buffer(text.encode())


def callback_at(address: int, user_data: int) -> Callable[..., None]:
    """A C function that returns nothing, and takes `user_data` after the given arguments."""

    def call(*arguments: object) -> None:
        words = [handle_of(a) if isinstance(a, Object) else a for a in (*arguments, user_data)]
        ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(words))(address)(*words)

    return call
