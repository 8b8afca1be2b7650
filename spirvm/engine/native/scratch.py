"""Memory that launches use in turn, since fresh pages cost more than a small kernel."""

from spirvm.engine.native.llvm.kernel import LAST_TICKET
from spirvm.engine.native.verdicts import Declined
from spirvm.memory.storage import address_of, aligned_zeros

_MOST_KEPT = 256 << 20  # bytes in each arena
_APART = 256 + 64  # so that arrays of one size do not all fall in the same cache sets


class Room:
    """Gives out offsets."""

    size = 0

    def take(self, size: int) -> int:
        start = self.size
        self.size += size + -size % 64 + _APART
        return start


class Arena:
    """What it holds is zero, or as an earlier launch left it."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.bytes, self.size, self.address = aligned_zeros(0), 0, 0

    def reserve(self, size: int) -> int:
        """Gives its address. Raises Declined."""
        if size > self.size:
            self.forget()
            try:
                self.bytes = aligned_zeros(max(size, min(4 * size, _MOST_KEPT)))
            except MemoryError:
                raise Declined("needs more memory to roll back than there is") from None
            self.size, self.address = len(self.bytes), address_of(self.bytes)
        return self.address


class Scratch:
    def __init__(self) -> None:
        self.plain = Arena()
        self.shadows = Arena()  # in which every ticket is below `first_ticket`
        self.first_ticket = 1

    def release(self, last_ticket: int | None) -> None:
        """None if a thread stopped before it could tell its last."""
        if self.plain.size > _MOST_KEPT:
            self.plain.forget()
        if last_ticket is None or last_ticket > LAST_TICKET // 2 or self.shadows.size > _MOST_KEPT:
            self.shadows.forget()
            self.first_ticket = 1
        elif last_ticket >= self.first_ticket:
            self.first_ticket = last_ticket + 1


SCRATCH = Scratch()
