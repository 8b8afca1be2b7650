"""Which commands are certain to have ended before some point, on any device.

A context numbers its commands as it runs them, so all that precede one have lower numbers.
"""

from typing import NamedTuple

MEMORY = 4096  # a command this many numbers back counts as ended
WITHIN_MEMORY = (1 << MEMORY) - 1


class Past(NamedTuple):
    """The commands up to `last`, less the gaps: bit k stands for number `last - k`."""

    last: int = 0
    gaps: int = 0

    def has(self, number: int) -> bool:
        return number <= self.last and not self.gaps >> self.last - number & 1

    def _gaps_from(self, number: int) -> int:
        return (self.gaps + 1 << min(number - self.last, MEMORY)) - 1

    def join(self, other: "Past") -> "Past":
        late, early = (self, other) if self.last >= other.last else (other, self)
        return Past(late.last, late.gaps & early._gaps_from(late.last)) if late.gaps else late

    def forgets_at(self, number: int) -> bool:
        """Whether `then` would take for ended a command that is not known to be."""
        distance = number - self.last
        return self.gaps.bit_length() + distance > MEMORY

    def then(self, number: int) -> "Past":
        """With a command that has just been given its number."""
        return Past(number, self._gaps_from(number) - 1 & WITHIN_MEMORY)


NOTHING = Past()
