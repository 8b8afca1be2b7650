"""Notices that the host has stored to device USM, as libraries do on a device that is a CPU.

Such memory starts as one repeated byte. If a byte that no command has written is found changed,
the host has been there, and the whole allocation counts as written. A kernel that stores undefined
bytes, such as padding, may look the same.
"""

from collections.abc import Callable

from spirvm.memory.storage import Storage

POISON = 0xBE
_CHUNK = 1 << 20
# A large allocation that stays partly unwritten would be searched before every command.
_FEWEST_SEARCHES, _MOST_BYTES = 16, 4 << 30
_GIVEN_UP = "unwritten bytes are not followed in a large device allocation that is used often"


def host_has_written(storage: Storage) -> bool:
    data, defined = storage.data, storage.defined
    assert defined is not None
    chunks = (slice(at, at + _CHUNK) for at in range(0, len(data), _CHUNK))
    return any(((data[chunk] != POISON) & (defined[chunk] == 0)).any() for chunk in chunks)


class Poisoned:
    """A context's device allocations that may still have unwritten bytes."""

    def __init__(self) -> None:
        self.searches: dict[Storage, int] = {}

    def add(self, storage: Storage) -> None:
        storage.data[:] = POISON
        self.searches[storage] = 0

    def look_at(self, storage: Storage, give_up: Callable[[str], None]) -> None:
        """Before a command uses it."""
        if (searches := self.searches.get(storage)) is None or storage.defined is None:
            return
        self.searches[storage] = searches + 1
        if searches >= _FEWEST_SEARCHES and searches * len(storage.data) > _MOST_BYTES:
            give_up(_GIVEN_UP)
        elif not host_has_written(storage):
            return
        storage.mark_written()
