"""Compares what printf wrote."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from spirvm.host.signatures import Array
from spirvm.verify.diff.suspects import Suspects

Lines = tuple[bytes | None, bytes | None]  # one that each module printed, and the other did not
# As printf writes one, with its padding.
_FLOAT = re.compile(
    rb"(?i)(?<! ) *([-+]?(?:0x[\da-f.]{1,40}p[-+]\d+|(?<!\d)\d+\.\d+(?:e[-+]\d+)?|inf|nan)) *"
)


def lines_of(printed: bytes) -> Counter[bytes]:
    """Work-items print in no particular order, and a NaN has no particular sign."""
    return Counter(re.sub(rb"[-+ ]*(nan|NAN)", rb"\1", printed).split(b"\n"))


def _without_floats(printed: bytes) -> bytes:
    return _FLOAT.sub(b" _", printed)


def _number(text: bytes) -> float:
    with suppress(ValueError, OverflowError):
        return float.fromhex(text.decode()) if b"x" in text.lower() else float(text)
    return np.nan


def _columns(printed: bytes) -> dict[tuple[bytes, int], list[tuple[float, bytes]]]:
    """The floats with their lines, by the rest of the line and their place in it.

    They are sorted: if each moves by some amount at most, so does the one of each rank.
    """
    columns = defaultdict(list)
    for line in printed.split(b"\n"):
        text = _without_floats(line)
        for place, number in enumerate(_FLOAT.findall(line)):
            columns[text, place].append((_number(number), line))
    return {
        key: [column[at] for at in np.argsort([number for number, _ in column], kind="stable")]
        for key, column in columns.items()
    }


class _Lines:
    """The lines that each module prints in every rerun, and in any."""

    def __init__(self, printed: Sequence[bytes]) -> None:
        self.bases = [*map(lines_of, printed)]
        self.steady = [lines.copy() for lines in self.bases]
        self.possible = [lines.copy() for lines in self.bases]

    def add(self, side: int, rerun: bytes) -> None:
        lines = lines_of(rerun)
        self.steady[side] &= lines
        self.possible[side] |= lines

    def unexplained(self) -> Lines | None:
        """What each always prints and the other never, beyond what the other's reruns vary."""
        firsts = []
        for side in (0, 1):
            own = self.steady[side] - self.possible[1 - side]
            varied = self.bases[1 - side] - self.steady[1 - side]
            firsts.append(next(iter(own)) if own.total() > varied.total() else None)
        return None if firsts == [None, None] else (firsts[0], firsts[1])

    def unmatched(self) -> int:
        return max((self.bases[side] - self.possible[1 - side]).total() for side in (0, 1))


class Printing:
    """Compares whole lines, then the text around their floats, then those floats as numbers."""

    def __init__(self, printed: Sequence[bytes]) -> None:
        self.whole, self.texts = _Lines(printed), _Lines([*map(_without_floats, printed)])
        a, b = self.columns = [*map(_columns, printed)]
        self.keys = sorted(key for key in a if len(a[key]) == len(b.get(key, ())))
        bases = [self._bits(side, self.columns[side]) for side in (0, 1)]
        self.floats = Suspects(np.dtype(float), lambda: bases)
        # Where a rerun prints more or fewer, no float can be paired with another.
        self.unpaired = np.zeros(len(bases[0]), bool)

    def _bits(
        self, side: int, columns: dict[tuple[bytes, int], list[tuple[float, bytes]]]
    ) -> Array:
        chosen = (columns.get(key) or self.columns[side][key] for key in self.keys)
        return np.array([number for each in chosen for number, _ in each], float).view(np.uint64)

    def add(self, side: int, rerun: bytes) -> None:
        self.whole.add(side, rerun)
        self.texts.add(side, _without_floats(rerun))
        bases = self.columns[side]
        paired = {k: new for k, new in _columns(rerun).items() if len(new) == len(bases.get(k, ()))}
        self.unpaired |= np.array([k not in paired for k in self.keys for _ in bases[k]], bool)
        self.floats.add(side, self._bits(side, paired))

    def unexplained(self) -> Lines | None:
        if lines := self.whole.unexplained() or self.texts.unexplained():
            return lines
        for at in np.flatnonzero(self.floats.unexplained & ~self.unpaired)[:1]:
            a, b = ([line for key in self.keys for _, line in each[key]] for each in self.columns)
            return a[at], b[at]
        return None

    def uncompared(self) -> int:
        """Lines and floats that differ, and that vary too much to be held against anything."""
        floats = self.floats.loose() | (self.floats.unexplained & self.unpaired)
        return self.texts.unmatched() + int(floats.sum())
