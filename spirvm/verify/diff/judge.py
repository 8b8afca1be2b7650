"""Decides whether two results differ by more than their modules allow.

No fixed tolerance is used. Each module is rerun as another correct device might run it, and an
element may differ by as much as those reruns were seen to move it.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import partial
from typing import NamedTuple

import numpy as np

from spirvm.diagnostics import DEFAULT_CHECKS
from spirvm.host.launch import LaunchSpec, Performed
from spirvm.host.signatures import Array
from spirvm.ir.types import Type, scalar_of
from spirvm.verify.diff.elements import (
    WINDOW,
    Elements,
    Writers,
    Written,
    elements,
    padding,
    stored_alone,
    unequal_bytes,
)
from spirvm.verify.diff.printing import Lines, Printing, lines_of
from spirvm.verify.diff.suspects import Suspects
from spirvm.verify.diff.tolerance import Perturbed, Tolerances, Unsaturated, saturates, shows_order
from spirvm.verify.inputs.usage import Usage
from spirvm.verify.subject import Meter, Seen, Subject, TooLong, bytes_of

_MOST_RERUNS = 32  # of each module
_RERUN_STEPS = 500_000  # past these, reruns go on only while they explain something
_LONGER = 32  # a rerun may take so many times the steps, since a seed parts the sub-groups
# If so many reruns in a row explain none of so many elements, no more will explain them all.
_PATIENCE, _MANY = 4, 16
_CUT_SHORT = "a rerun was too long, so what the modules allow is not fully known"


class Uncompared(StrEnum):
    """Why elements that differ were held to nothing."""

    LOOSE = "free to take almost any value"
    UNDEFINED = "left undefined by a module"
    PADDING = "stored in padding by one module"
    PRINTED = "printed differently from run to run"


class Outputs(NamedTuple):
    buffers: Mapping[int, Array]  # by argument: images and pipes too
    printed: bytes

    @classmethod
    def of(cls, arguments: Sequence[object], printed: bytes) -> "Outputs":
        return cls({at: a for at, a in enumerate(arguments) if isinstance(a, np.ndarray)}, printed)


def outputs_of(seen: Seen | Performed) -> Outputs:
    performed = seen.performed if isinstance(seen, Seen) else seen
    return Outputs.of(performed.arguments, performed.outcome.printed)


class Element(NamedTuple):
    argument: int
    offset: int  # in bytes
    values: Array  # one for each module
    items: tuple[int, ...]  # for each module, the work-item that wrote it last, or -1
    reach: float  # how far reruns moved it


class Judgement(NamedTuple):
    differing: int = 0  # elements
    first: Element | None = None
    excused: int = 0  # elements that differ legally
    lines: Lines | None = None
    uncompared: Mapping[Uncompared, int] = {}
    incomplete: tuple[str, ...] = ()

    @property
    def differs(self) -> bool:
        return bool(self.first or self.lines)


def _unequal(a: Outputs, b: Outputs) -> dict[int, int]:
    """The buffers that differ, each with its first byte that does."""
    firsts = {i: next(unequal_bytes(a.buffers[i], b.buffers[i]), None) for i in a.buffers}
    return {index: int(at[0]) for index, at in firsts.items() if at is not None}


def identical(a: Outputs, b: Outputs) -> bool:
    return lines_of(a.printed) == lines_of(b.printed) and not _unequal(a, b)


def _contents(array: Array, ignored: Array) -> bytes:
    """A digest of what a buffer holds, in any order."""
    unit = next(n for n in (8, 4, 2, 1) if array.dtype.alignment % n == 0)
    values = np.where(ignored, 0, bytes_of(array)).view(f"u{unit}")
    values.sort()
    return hashlib.sha256(values.data).digest()


def _bases(where: Elements, results: Sequence[Outputs]) -> list[Array]:
    return [where.bits(result.buffers[where.argument]) for result in results]


class _Differences:
    """All in which two results differ, and how much of it reruns have explained."""

    def __init__(
        self,
        subjects: Sequence[Subject],
        launch: LaunchSpec,
        results: Sequence[Outputs],
        ordered: bool,
    ) -> None:
        self.subjects, self.launch, self.results = subjects, launch, results
        self.printing = Printing([result.printed for result in results])
        self.suspects: list[tuple[Elements, Suspects]] = []
        self.ignored: dict[int, Array] = {}
        self.uncompared: Counter[Uncompared] = Counter()
        # While the order of atomics is the only tolerance, it must show in both modules or neither.
        self.only_order = len(subjects) == 2
        self.moved: dict[int, set[int]] = defaultdict(set)  # by buffer: the sides whose reruns do
        self.starts = {at: byte - byte % WINDOW for at, byte in _unequal(*results).items()}
        stores = self._stores(self.starts)
        self.writers = {index: [each.items for each in stores[index]] for index in stores}
        uses = Usage([subject.analysed(launch.kernel) for subject in subjects]).uses
        for index in self.starts:
            self._sort_bytes(index, stores.pop(index), uses[index].layouts)
        # Another order of atomics cannot explain buffers whose contents differ as sets.
        self.unlike: dict[int, list[bytes]] = {}
        self.permuted: set[int] = set()
        for index, ignored in self.ignored.items() if ordered else ():
            a, b = (_contents(result.buffers[index], ignored) for result in results)
            if a == b:
                self.permuted.add(index)
            elif results[0].buffers[index].dtype.kind != "V":
                self.unlike[index] = [a, b]

    def _stores(self, starts: Mapping[int, int]) -> dict[int, list[Written]]:
        """For some buffers, what each module wrote."""
        stores: dict[int, list[Written]] = {index: [] for index in starts}
        for subject in self.subjects if starts else ():
            written = {i: Written(self.results[0].buffers[i].nbytes, starts[i]) for i in starts}
            subject.perform(self.launch, Meter(), [partial(Writers, written=written)])
            for index, each in written.items():
                stores[index].append(each)
        return stores

    def _sort_bytes(self, index: int, stores: list[Written], layouts: Sequence[Type]) -> None:
        """Makes suspects of the bytes that differ, but for those that mean nothing."""
        a, b = (result.buffers[index] for result in self.results)
        gaps = padding(a, layouts)
        # What an unoptimised module defines, its source defines.
        pairs = zip(stores, reversed(self.subjects), strict=True)
        free = [each.undefined for each, other in pairs if not other.is_unoptimised]
        ignored = self.ignored[index] = np.zeros(a.nbytes, bool)  # takes memory only if written
        np.copyto(ignored, stores[0].undefined, where=stores[-1].undefined)
        for mask in (gaps, *free):
            ignored[mask] = True
        for at in unequal_bytes(a, b):
            defined = ~(stores[0].undefined[at] | stores[-1].undefined[at])
            first, last = (stored_alone(stores[side], at, gaps) & defined for side in (0, -1))
            ignored[at[first & last]] = False  # the layout was a guess, and the stores refute it
            skipped = {
                Uncompared.UNDEFINED: ignored[at] & ~gaps[at],
                Uncompared.PADDING: first ^ last,
            }
            for why, chosen in skipped.items():
                found = elements(index, a, at[chosen], stores)
                self.uncompared[why] += sum(len(each.starts) for each in found)
            for where in elements(index, a, at[~ignored[at]], stores):
                self.suspects.append(
                    (where, Suspects(where.dtype, partial(_bases, where, self.results)))
                )

    def add(self, side: int, rerun: Outputs) -> None:
        self.printing.add(side, rerun.printed)
        for index, ignored in self.ignored.items():
            changed = unequal_bytes(rerun.buffers[index], self.results[side].buffers[index])
            if not all(ignored[at].all() for at in changed):
                self.moved[index].add(side)
        for where, suspects in self.suspects:
            suspects.add(side, where.bits(rerun.buffers[where.argument]))
        for index, contents in list(self.unlike.items()):
            if _contents(rerun.buffers[index], self.ignored[index]) != contents[side]:
                del self.unlike[index]

    def _unexplained(self, where: Elements, suspects: Suspects) -> Array:
        index = where.argument
        if index in self.unlike or (self.only_order and len(self.moved[index]) < 2):
            return suspects.unexplained | suspects.moved_apart()
        return suspects.unexplained

    def count(self) -> int:
        return sum(int(self._unexplained(*each).sum()) for each in self.suspects)

    def remain(self) -> bool:
        return any(self._unexplained(*e).any() for e in self.suspects) or bool(
            self.printing.unexplained()
        )

    def _first(self) -> Element | None:
        firsts = [
            (where.argument, int(where.starts[at := int(chosen.argmax())]), at, suspects)
            for where, suspects in self.suspects
            if (chosen := self._unexplained(where, suspects)).any()
        ]
        if not firsts:
            return None
        index, offset, at, suspects = min(firsts, key=lambda each: each[:2])
        values = np.array([bits[at] for bits in suspects.bases()]).view(suspects.dtype)
        writers, inside = self.writers[index], offset - self.starts[index]
        if not 0 <= inside < WINDOW:
            writers, inside = [each.items for each in self._stores({index: offset})[index]], 0
        items = tuple(int(each[inside : inside + values.itemsize].max()) for each in writers)
        return Element(index, offset, values, items, float(suspects.reach[at]))

    def judgement(self, incomplete: Sequence[str]) -> Judgement:
        differing, total = self.count(), sum(len(where.starts) for where, _ in self.suspects)
        loose = sum(
            int((suspects.loose() & ~self._unexplained(where, suspects)).sum())
            for where, suspects in self.suspects
            if where.argument not in self.permuted
        )
        lines = self.printing.unexplained()
        printed = 0 if lines else self.printing.uncompared()
        uncompared = self.uncompared + Counter(
            {Uncompared.LOOSE: loose, Uncompared.PRINTED: printed}
        )
        return Judgement(
            differing, self._first(), total - differing, lines, uncompared, tuple(incomplete)
        )


def _reference(subjects: Sequence[Subject]) -> int:
    """The side that is nearer to the source."""
    return int([subject.is_unoptimised for subject in subjects] == [False, True])


def may_drop_saturation(subjects: Sequence[Subject], kernel: str) -> bool:
    """If so, even identical results need `judge`."""

    def conversions(side: int, saturated: bool) -> set[tuple[str, int]]:
        nodes = subjects[side].analysed(kernel).body.nodes()
        return {(n.op, scalar_of(n.type).size) for n in nodes if saturates(n) is saturated}

    if len(subjects) < 2:
        return False
    first = _reference(subjects)
    always = conversions(first, True) - conversions(first, False)
    return bool(always & conversions(1 - first, False))


def _rerun(subject: Subject, launch: LaunchSpec, probe: Perturbed, seed: int) -> Outputs | None:
    try:
        return outputs_of(subject.perform(launch, probe, checks=frozenset(), seed=seed))
    except TooLong:
        return None


@np.errstate(all="ignore")
def judge(
    subjects: Sequence[Subject],
    launch: LaunchSpec,
    results: Sequence[Outputs],
    tolerances: Tolerances,
    steps: int,
    hasty: bool = False,
) -> Judgement:
    """With one subject, the second result is that module's on another device.

    `steps` is the length of the longer launch. If `hasty`, a gross difference gets few reruns.
    """
    reference, results, budget = _reference(subjects), list(results), _LONGER * steps + 1000
    options, incomplete = launch.options, []
    if may_drop_saturation(subjects, launch.kernel):
        other = 1 - reference
        wrapping = Unsaturated(subjects[other], launch.kernel, 0, Tolerances(), budget)
        if rerun := _rerun(subjects[other], launch, wrapping, options.seed):
            results[other] = rerun
        else:
            incomplete.append(_CUT_SHORT)
    if identical(*results):
        return Judgement(incomplete=tuple(incomplete))
    # Where findings are let pass, a race may be deliberate, and then any schedule is legal.
    races = bool(options.allow) or not options.checks >= DEFAULT_CHECKS
    ordered = [races or shows_order(subject, launch.kernel) for subject in subjects]
    differences = _Differences(subjects, launch, results, any(ordered))
    bound, counts, spent, cut_short = set(range(len(subjects))), [], 0, False
    for trial in range(_MOST_RERUNS):
        if not bound or not differences.remain():
            break
        counts.append(differences.count())
        stuck = trial > _PATIENCE and counts[-1] == counts[-_PATIENCE]
        if stuck and (counts[-1] >= _MANY or spent > _RERUN_STEPS):
            cut_short |= counts[-1] < _MANY
            break
        if hasty and trial and any(each.is_gross() for _, each in differences.suspects):
            break
        for side in sorted(bound):  # both, so that it is no matter which is first
            # A compiler may not make a conversion overflow where the source's does not.
            own = tolerances._replace(out_of_range=side == reference)
            probe = Perturbed(subjects[side], launch.kernel, trial, own, budget)
            seed = (options.seed + trial * ordered[side]) % (1 << 64)
            if rerun := _rerun(subjects[side], launch, probe, seed):
                differences.add(side, rerun)
            cut_short |= not rerun
            del rerun  # before the next takes as much memory
            spent += probe.steps
            differences.only_order &= not probe.free and not races
            if not probe.free and not ordered[side]:
                bound.remove(side)
    return differences.judgement(incomplete + [_CUT_SHORT] * (cut_short and differences.remain()))
