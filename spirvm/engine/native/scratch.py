"""Memory that launches use in turn, since fresh pages cost more than a small kernel."""

from spirvm.engine.native.llvm.kernel import LAST_TICKET
from spirvm.memory.storage import Bytes, aligned_zeros

_MOST_KEPT = 256 << 20  # bytes in each arena
_APART = 256 + 64  # so that arrays of one size do not all fall in the same cache sets


class Arena:
    """What it gives is zero, or as an earlier launch left it."""

    def __init__(self) -> None:
        self._room, self._used = aligned_zeros(0), 0
        self._address = 0
        self._others: list[Bytes] = []

    def take(self, size: int) -> tuple[Bytes, int]:
        """Some bytes, and their address."""
        start = self._used
        self._used += size + -size % 64 + _APART
        if len(self._room) < self._used <= _MOST_KEPT:  # at once, so that its pages are used again
            self._others.append(self._room)
            self._room = aligned_zeros(min(4 * self._used, _MOST_KEPT))
            self._address = self._room.ctypes.data
        if self._used <= len(self._room):
            return self._room[start : start + size], self._address + start
        self._others.append(fresh := aligned_zeros(size + 1))
        return fresh[:size], fresh.ctypes.data

    def release(self) -> None:
        self._used, self._others = 0, []


class Scratch:
    def __init__(self) -> None:
        self.plain = Arena()
        self.shadows = Arena()  # in which every ticket is below `first_ticket`
        self.first_ticket = 1

    def release(self, last_ticket: int | None) -> None:
        """None if a thread stopped before it could tell its last."""
        self.plain.release()
        self.shadows.release()
        if last_ticket is None or last_ticket > LAST_TICKET // 2:
            self.shadows, self.first_ticket = Arena(), 1
        else:
            self.first_ticket = max(self.first_ticket, last_ticket + 1)
