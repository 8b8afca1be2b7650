"""Decides whether two results differ by more than their modules allow.

Nothing is compared with a tolerance. Each module is rerun with its liberties taken, and an
element may differ by as much as those reruns were seen to move it.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from spirvm.diagnostics import DEFAULT_CHECKS
from spirvm.host.launch import Launch
from spirvm.host.signatures import Array
from spirvm.ir.types import scalar_of
from spirvm.verify.diff.elements import Elements, Writers, Written, bytes_of, elements, padding
from spirvm.verify.diff.printing import Printing, lines_of
from spirvm.verify.diff.tolerance import Perturbed, Tolerances, Unsaturated, saturates, shows_order
from spirvm.verify.inputs.usage import Usage
from spirvm.verify.subject import Meter, Seen, Subject, TooLong

_MOST_RERUNS = 32  # of each module
_RERUN_STEPS = 500_000  # past these, reruns go on only while they explain something
_LONGER = 32  # a rerun may take so many times the steps, since a seed parts the sub-groups
_GROSS = 1000
# If so many reruns in a row explain none of so many elements, no more will explain them all.
_PATIENCE, _MANY = 4, 16
# Reruns only sample what several liberties can add up to, so their reach is multiplied.
_FLOAT_SLACK, _INTEGER_SLACK = 2, 4
_UNSTABLE = 0.01  # a float that moves by this much of itself says nothing


class Outputs(NamedTuple):
    arguments: Sequence[Any]
    printed: bytes


def outputs_of(seen: Seen) -> Outputs:
    return Outputs(seen.performed.arguments, seen.performed.outcome.printed)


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

    def __init__(self, where: Elements, results: Sequence[Outputs]) -> None:
        self.where, self.dtype = where, where.dtype
        self.bases = [where.bits(result.arguments) for result in results]
        a, b = self.bases
        self.apart, self.reach = _distance(a, b, self.dtype), np.zeros(len(a))
        self.met = np.zeros(len(a), bool)  # a rerun of one gave just what the other did
        self.several = self.met.copy()  # moved by more than one amount
        if self.dtype.kind == "f":
            self.met = np.isnan(a.view(self.dtype)) & np.isnan(b.view(self.dtype))

    def add(self, side: int, rerun: Outputs) -> None:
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


def _contents(array: Array, ignored: Array) -> bytes:
    """What a buffer holds, in any order."""
    unit = next(n for n in (8, 4, 2, 1) if array.dtype.alignment % n == 0)
    return np.sort(np.where(ignored, 0, bytes_of(array)).view(f"u{unit}")).tobytes()


def identical(a: Outputs, b: Outputs) -> bool:
    return lines_of(a.printed) == lines_of(b.printed) and all(
        np.array_equal(bytes_of(x), bytes_of(y))
        for x, y in zip(a.arguments, b.arguments, strict=True)
        if isinstance(x, np.ndarray)
    )


class _Case:
    def __init__(self, subjects: Sequence[Subject], launch: Launch, results: Sequence[Outputs]):
        self.results = results
        self.stores: list[dict[int, Written]] = []
        for subject in subjects:
            self.stores.append({})
            subject.perform(launch, Meter(), [lambda running: Writers(running, self.stores[-1])])
        uses = Usage([subject.plan(launch.kernel) for subject in subjects]).uses
        printed = [result.printed for result in results]
        self.printing = [Printing(printed, False), Printing(printed, True)]
        self.suspects: list[_Suspects] = []
        self.ignored: dict[int, Array] = {}
        # The buffers whose contents differ as sets. Another order of atomics cannot explain that.
        self.unlike: dict[int, list[bytes]] = {}
        # While the order of atomics is the only liberty, it must show in both modules or neither.
        self.only_order = len(subjects) == 2
        self.moved: dict[int, set[int]] = defaultdict(set)  # by buffer: the sides whose reruns do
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

    def add(self, side: int, rerun: Outputs) -> None:
        for printing in self.printing:
            printing.add(side, rerun.printed)
        for index, ignored in self.ignored.items():
            a, b = (bytes_of(each.arguments[index]) for each in (rerun, self.results[side]))
            if ((a != b) & ~ignored).any():
                self.moved[index].add(side)
        for each in self.suspects:
            each.add(side, rerun)
        for index, contents in list(self.unlike.items()):
            if _contents(rerun.arguments[index], self.ignored[index]) != contents[side]:
                del self.unlike[index]

    def unexplained(self, suspects: _Suspects) -> Array:
        argument = suspects.where.argument
        if argument in self.unlike or (self.only_order and len(self.moved[argument]) < 2):
            return suspects.unexplained | ((suspects.reach > 0) & (suspects.apart > 0))
        return suspects.unexplained

    def is_gross(self) -> bool:
        """Whether some float is off by far more than rounding and reruns account for."""
        for each in self.suspects:
            if each.dtype.kind == "f":
                size = np.abs(each.bases[0].view(each.dtype).astype(float))
                near = np.fmax(each.reach, size * np.finfo(each.dtype).eps)
                if (each.unexplained & (each.apart > _GROSS * near)).any():
                    return True
        return False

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
        lines = self.printing[0].unexplained() or self.printing[1].unexplained()
        return Judgement(differing, first, total - differing, lines)


def _reference(subjects: Sequence[Subject]) -> int:
    """The side that is nearer to the source."""
    return int([subject.is_unoptimised for subject in subjects] == [False, True])


def may_drop_saturation(subjects: Sequence[Subject], kernel: str) -> bool:
    """If so, even identical results need `judge`."""

    def conversions(side: int, saturated: bool) -> set[tuple[str, int]]:
        nodes = subjects[side].plan(kernel).body.nodes()
        return {(n.op, scalar_of(n.type).size) for n in nodes if saturates(n) is saturated}

    if len(subjects) < 2:
        return False
    first = _reference(subjects)
    always = conversions(first, True) - conversions(first, False)
    return bool(always & conversions(1 - first, False))


def _unsaturated(subject: Subject, launch: Launch, result: Outputs, budget: int) -> Outputs:
    probe = Unsaturated(subject, launch.kernel, 0, Tolerances(), budget)
    with suppress(TooLong):
        rerun = subject.perform(launch, probe, checks=frozenset())
        return Outputs(rerun.arguments, rerun.outcome.printed)
    return result


@np.errstate(all="ignore")
def judge(
    subjects: Sequence[Subject],
    launch: Launch,
    results: Sequence[Outputs],
    tolerances: Tolerances,
    steps: int,
    hasty: bool = False,
) -> Judgement:
    """With one subject, the second result is that module's on another device.

    `steps` is the length of the longer launch. If `hasty`, a gross difference gets few reruns.
    """
    reference, results, budget = _reference(subjects), list(results), _LONGER * steps + 1000
    if may_drop_saturation(subjects, launch.kernel):
        other = 1 - reference
        results[other] = _unsaturated(subjects[other], launch, results[other], budget)
    if identical(*results):
        return Judgement()
    options = launch.options
    # Where findings are let pass, a race may be deliberate, and then any schedule is legal.
    races = bool(options.allow) or not options.checks >= DEFAULT_CHECKS
    ordered = [races or shows_order(subject, launch.kernel) for subject in subjects]
    case = _Case(subjects, launch, results)
    case.suspect_contents()
    bound, counts, spent = set(range(len(subjects))), [], 0
    for trial in range(_MOST_RERUNS):
        counts.append(case.judgement().differing)
        stuck = trial > _PATIENCE and counts[-1] == counts[-_PATIENCE]
        if stuck and (counts[-1] >= _MANY or spent > _RERUN_STEPS):
            break
        if hasty and trial and case.is_gross():
            break
        for side in sorted(bound):
            if not (judgement := case.judgement()).differs:
                return judgement
            # A compiler may not make a conversion overflow where the source's does not.
            own = tolerances._replace(out_of_range=side == reference)
            probe = Perturbed(subjects[side], launch.kernel, trial, own, budget)
            seed = (options.seed + trial * ordered[side]) % (1 << 64)
            with suppress(TooLong):
                rerun = subjects[side].perform(launch, probe, checks=frozenset(), seed=seed)
                case.add(side, Outputs(rerun.arguments, rerun.outcome.printed))
            spent += probe.steps
            case.only_order &= not probe.free and not races
            if not probe.free and not ordered[side]:
                bound.remove(side)
    return case.judgement()
