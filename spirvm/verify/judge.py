"""Decides whether two results differ by more than their modules allow.

Nothing is compared with a tolerance. Each module is rerun with its liberties taken, and an
element may differ by as much as those reruns were seen to move it.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from spirvm.diagnostics import DEFAULT_CHECKS
from spirvm.host.launch import Launch
from spirvm.host.signatures import Array
from spirvm.verify.elements import Elements, Writers, Written, bytes_of, elements, padding
from spirvm.verify.freedom import Liberties, Perturbed
from spirvm.verify.subject import Meter, Seen, Subject, TooLong
from spirvm.verify.usage import Usage

MOST_RERUNS = 32  # of each module
# If so many reruns in a row explain none of so many elements, no more will explain them all.
_PATIENCE, _MANY = 4, 16
# Reruns only sample what several liberties can add up to, so their reach is multiplied.
_FLOAT_SLACK, _INTEGER_SLACK = 2, 4
_UNSTABLE = 0.01  # a float that moves by this much of itself says nothing


class Result(NamedTuple):
    arguments: Sequence[Any]
    printed: bytes


def result_of(seen: Seen) -> Result:
    return Result(seen.performed.arguments, seen.performed.outcome.printed)


class Element(NamedTuple):
    argument: int
    offset: int  # in bytes
    values: tuple[Any, Any]  # NumPy scalars
    items: tuple[int, ...]  # for each module, the work-item that wrote it last, or -1
    reach: float  # how far reruns moved it


class Judgement(NamedTuple):
    differing: int = 0  # elements
    first: Element | None = None
    excused: int = 0  # elements that differ legally
    lines: tuple[bytes | None, bytes | None] | None = None  # printed by each, and not by the other

    @property
    def differs(self) -> bool:
        return bool(self.first or self.lines)


def _distance(a: Array, b: Array, dtype: np.dtype[Any]) -> Array:
    """Between two arrays of bits."""
    if dtype.kind != "f":
        return np.minimum(a - b, b - a).astype(float)
    x, y = a.view(dtype).astype(float), b.view(dtype).astype(float)
    same = (x == y) | (np.isnan(x) & np.isnan(y))
    return np.where(same, 0, np.nan_to_num(np.abs(x - y), nan=np.inf, posinf=np.inf))


class _Suspects:
    """Elements that differ, and how far reruns have moved each."""

    def __init__(self, where: Elements, results: Sequence[Result]) -> None:
        self.where, self.dtype = where, where.dtype
        self.bases = [where.bits(result.arguments) for result in results]
        a, b = self.bases
        self.apart, self.reach = _distance(a, b, self.dtype), np.zeros(len(a))
        self.met = np.zeros(len(a), bool)  # a rerun of one gave just what the other did
        self.several = self.met.copy()  # moved by more than one amount
        if self.dtype.kind == "f":
            self.met = np.isnan(a.view(self.dtype)) & np.isnan(b.view(self.dtype))

    def add(self, side: int, rerun: Result) -> None:
        bits = self.where.bits(rerun.arguments)
        moved = _distance(bits, self.bases[side], self.dtype)
        self.met |= bits == self.bases[1 - side]
        self.several |= (moved > 0) & (self.reach > 0) & (moved != self.reach)
        self.reach = np.maximum(self.reach, moved)

    @property
    def unexplained(self) -> Array:
        if self.dtype.kind != "f":
            allowed = self.reach * np.where(self.several, _INTEGER_SLACK, 1)
        else:
            size = np.abs(self.bases[0].view(self.dtype).astype(float))
            slack = np.where(self.reach > size * _UNSTABLE, np.inf, _FLOAT_SLACK)
            allowed = self.reach * np.where(self.several, slack, 1)
        unexplained: Array = ~(self.met | ((self.apart <= allowed) & (self.reach > 0)))
        return unexplained


def _lines(printed: bytes) -> Counter[bytes]:
    """Work-items print in no particular order, and a NaN has no particular sign."""
    return Counter(re.sub(rb"(?i)[-+ ]*nan", b"nan", printed).splitlines())


class _Printing:
    def __init__(self, results: Sequence[Result]) -> None:
        self.bases = [_lines(result.printed) for result in results]
        self.steady = [lines.copy() for lines in self.bases]
        self.possible = [lines.copy() for lines in self.bases]

    def add(self, side: int, rerun: Result) -> None:
        lines = _lines(rerun.printed)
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


def _contents(array: Array, ignored: Array) -> bytes:
    """What a buffer holds, in any order."""
    unit = next(n for n in (8, 4, 2, 1) if array.dtype.alignment % n == 0)
    return np.sort(np.where(ignored, 0, bytes_of(array)).view(f"u{unit}")).tobytes()


def identical(a: Result, b: Result) -> bool:
    return _lines(a.printed) == _lines(b.printed) and all(
        np.array_equal(bytes_of(x), bytes_of(y))
        for x, y in zip(a.arguments, b.arguments, strict=True)
        if isinstance(x, np.ndarray)
    )


class _Case:
    def __init__(self, subjects: Sequence[Subject], launch: Launch, results: Sequence[Result]):
        self.results, self.steps = results, 0
        self.stores: list[dict[int, Written]] = []
        for subject in subjects:
            self.stores.append({})
            meter = Meter()
            subject.perform(launch, meter, [lambda running: Writers(running, self.stores[-1])])
            self.steps = max(self.steps, meter.steps)
        uses = Usage([subject.plan(launch.kernel) for subject in subjects]).uses
        self.printing = _Printing(results)
        self.suspects: list[_Suspects] = []
        self.ignored: dict[int, Array] = {}
        # The buffers whose contents differ as sets. Another order of atomics cannot explain that.
        self.unlike: dict[int, list[bytes]] = {}
        for index in sorted(self.stores[0]):
            a, b = (result.arguments[index] for result in results)
            if not isinstance(a, np.ndarray) or not (unequal := bytes_of(a) != bytes_of(b)).any():
                continue
            stores = [each[index] for each in self.stores]
            ignored = padding(a, uses[index].layouts) | stores[0].undefined | stores[-1].undefined
            found = elements(index, a, np.flatnonzero(unequal & ~ignored), stores)
            self.suspects += [_Suspects(where, results) for where in found]
            self.ignored[index] = ignored

    def suspect_contents(self) -> None:
        for index, ignored in self.ignored.items():
            contents = [_contents(result.arguments[index], ignored) for result in self.results]
            if contents[0] != contents[1] and self.results[0].arguments[index].dtype.kind != "V":
                self.unlike[index] = contents

    def add(self, side: int, rerun: Result) -> None:
        self.printing.add(side, rerun)
        for each in self.suspects:
            each.add(side, rerun)
        for index, contents in list(self.unlike.items()):
            if _contents(rerun.arguments[index], self.ignored[index]) != contents[side]:
                del self.unlike[index]

    def unexplained(self, suspects: _Suspects) -> Array:
        if suspects.where.argument in self.unlike:
            return suspects.unexplained | ((suspects.reach > 0) & (suspects.apart > 0))
        return suspects.unexplained

    def judgement(self) -> Judgement:
        firsts, differing, total = [], 0, 0
        for suspects in self.suspects:
            chosen, (argument, dtype, starts) = self.unexplained(suspects), suspects.where
            differing, total = differing + int(chosen.sum()), total + len(chosen)
            if chosen.any():
                at = int(chosen.argmax())
                a, b = (bits.view(dtype)[at] for bits in suspects.bases)
                where = slice(offset := int(starts[at]), offset + dtype.itemsize)
                items = tuple(int(each[argument].items[where].max()) for each in self.stores)
                firsts.append(Element(argument, offset, (a, b), items, float(suspects.reach[at])))
        first = min(firsts, key=lambda element: element[:2], default=None)
        return Judgement(differing, first, total - differing, self.printing.unexplained())


def judge(
    subjects: Sequence[Subject], launch: Launch, results: Sequence[Result], liberties: Liberties
) -> Judgement:
    """With one subject, the second result is that module's on another device."""
    if identical(*results):
        return Judgement()
    options = launch.options
    # Where findings are let pass, a race may be deliberate, and then any schedule is legal.
    schedules = bool(options.allow) or not options.checks >= DEFAULT_CHECKS
    with np.errstate(all="ignore"):
        case = _Case(subjects, launch, results)
        case.suspect_contents()
        bound = set(range(len(subjects)))
        counts: list[int] = []
        for trial in range(MOST_RERUNS):
            counts.append(case.judgement().differing)
            if trial > _PATIENCE and counts[-1] == counts[-_PATIENCE] >= _MANY:
                break
            for side in sorted(bound):
                if not (judgement := case.judgement()).differs:
                    return judgement
                subject, budget = subjects[side], 4 * case.steps + 1000
                probe = Perturbed(subject, launch.kernel, trial, liberties, budget)
                seed = (options.seed + trial) % (1 << 64)
                try:
                    rerun = subject.perform(launch, probe, checks=frozenset(), seed=seed)
                except TooLong:
                    continue
                case.add(side, Result(rerun.arguments, rerun.outcome.printed))
                if not probe.free and not schedules:
                    bound.remove(side)
        return case.judgement()
