"""The addresses that kernels have seen, and so may have stored for a later launch."""

import weakref

import numpy as np

from spirvm.memory.storage import Bytes, Storage, address_of

_Key = tuple[int, int, int]  # the id of the array that owns the bytes, their address and number


def _identify(storage: Storage) -> tuple[Bytes, _Key]:
    """By its bytes, since `Program.run` makes new buffers of the same arrays."""
    owner = data = storage.data
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    return owner, (id(owner), address_of(data), len(data))


class KeptAddresses:
    """A buffer keeps such an address while it lives, and no other buffer gets it afterwards.

    So a stored pointer leads to its own buffer, or to none. It is for one width of address.
    """

    def __init__(self) -> None:
        self.end = 0  # of all that are or were kept
        self._starts: dict[_Key, tuple[weakref.ref[Bytes], int]] = {}

    def find(self, storage: Storage) -> int | None:
        found = self._starts.get(_identify(storage)[1]) if self._starts else None
        return found[1] if found else None

    def keep(self, starts: dict[Storage, int], end: int) -> None:
        known, self.end = self._starts, end
        for storage, start in starts.items():
            owner, key = _identify(storage)

            def forget(_: object, key: _Key = key) -> None:
                known.pop(key, None)

            known.setdefault(key, (weakref.ref(owner, forget), start))

    def clear(self) -> None:
        self.end, self._starts = 0, {}
