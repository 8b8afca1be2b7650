"""Notices that the host has stored to USM. On a CPU, libraries do so even to device allocations.

Such memory starts as one repeated byte. If a byte that no command has written is found changed,
the host has been there, and the whole allocation counts as written. A kernel that stores undefined
bytes, such as padding, may look the same. Judging each byte alone would raise a false alarm
wherever the host happened to store that very value.
"""

from collections.abc import Callable

from spirvm.memory.storage import Bytes, Storage

POISON = 0xBE
SMALLEST_FOR_HOST = 4  # all of a smaller allocation is too easily set to the poison by chance
_CHUNK = 1 << 20
# A large allocation that stays partly unwritten would be searched before every command.
_FEWEST_SEARCHES, _MOST_BYTES = 16, 4 << 30
_GIVEN_UP = "unwritten bytes are not followed in a large USM allocation that is used often"


def host_has_written(storage: Storage) -> bool:
    data, defined = storage.data, storage.defined
    assert defined is not None
    chunks = (slice(at, at + _CHUNK) for at in range(0, len(data), _CHUNK))
    return any(((data[chunk] != POISON) & (defined[chunk] == 0)).any() for chunk in chunks)


def poisoned(data: Bytes) -> Storage:
    data[:] = POISON
    storage = Storage(data, written=False)
    storage.searches = 0
    return storage


def look_at(storage: Storage, give_up: Callable[[str], None]) -> None:
    """Before a command uses it."""
    if (searches := storage.searches) is None or storage.defined is None:
        return
    storage.searches = searches + 1
    if searches >= _FEWEST_SEARCHES and searches * len(storage.data) > _MOST_BYTES:
        give_up(_GIVEN_UP)
    elif not host_has_written(storage):
        return
    storage.mark_written()
