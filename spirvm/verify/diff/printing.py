"""Compares what printf wrote."""

import re
from collections import Counter
from collections.abc import Sequence

# As printf writes one, with its padding. What else a line says counts even if its floats move.
_FLOAT = re.compile(
    rb"(?i)(?<! ) *[-+]?(0x[\da-f.]{1,40}p[-+]\d+|(?<!\d)\d+\.\d+(e[-+]\d+)?|inf|nan) *"
)


def lines_of(printed: bytes) -> Counter[bytes]:
    """Work-items print in no particular order, and a NaN has no particular sign."""
    return Counter(re.sub(rb"(?i)[-+ ]*nan", b"nan", printed).splitlines())


class Printing:
    """What two modules printed, and what their reruns did."""

    def __init__(self, printed: Sequence[bytes], without_floats: bool) -> None:
        self.without_floats = without_floats
        self.bases = [*map(self._lines, printed)]
        self.steady = [lines.copy() for lines in self.bases]
        self.possible = [lines.copy() for lines in self.bases]

    def _lines(self, printed: bytes) -> Counter[bytes]:
        return lines_of(_FLOAT.sub(b" _", printed) if self.without_floats else printed)

    def add(self, side: int, rerun: bytes) -> None:
        lines = self._lines(rerun)
        self.steady[side] &= lines
        self.possible[side] |= lines

    def unexplained(self) -> tuple[bytes | None, bytes | None] | None:
        """What each always prints and the other never, beyond what the other's reruns vary."""
        firsts = []
        for side in (0, 1):
            own = self.steady[side] - self.possible[1 - side]
            varied = self.bases[1 - side] - self.steady[1 - side]
            firsts.append(next(iter(own)) if own.total() > varied.total() else None)
        return None if firsts == [None, None] else (firsts[0], firsts[1])
