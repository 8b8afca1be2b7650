"""Finds the first of LLVM's passes after which a source fails, with `-opt-bisect-limit`."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import frontends
from spirvm.diagnostics import Error
from spirvm.verify.diff.comparison import Compared
from spirvm.verify.diff.sources import recipes
from spirvm.verify.diff.verdicts import Verdict

TRANSLATION = "the translation to SPIR-V"
_PASS = re.compile(r"(?m)^BISECT: running pass \((\d+)\) (.*?) on (.*)$")
_TRANSLATING = re.compile(r"(?i)ir ?translator|spir-?v|legaliz|instruction.?select")
_NEIGHBOURS = (0, 1, -1, 3, -3)  # are tried where a build cannot be judged
_LONGER = 50  # times the steps that a build with fewer passes may take


class Bisected(NamedTuple):
    name: str  # of a pass, or else TRANSLATION
    limit: int  # the least `-opt-bisect-limit` at which the source fails
    unit: str | None = None  # the function or loop that the pass ran on


def first_failing_pass(
    producer: frontends.Producer,
    settings: frontends.Settings,
    path: str,
    fails: Callable[[bytes], bool | None],
) -> Bisected | None:
    """`fails` gives None for a module that it cannot judge. None if the search had to give up."""
    passes: dict[int, Bisected] = {}

    def attempt(limit: int) -> bool | None:
        options = (*settings.options, "-mllvm", f"-opt-bisect-limit={limit}")
        try:
            built = frontends.compile_file(
                path, settings._replace(options=options), producer, False
            )
        except frontends.ToolFailed:
            return None
        for number, name, unit in _PASS.findall(built.log):
            passes[int(number)] = Bisected(name, int(number), unit)
        return fails(built.module)

    if (at_once := attempt(0)) or not attempt(-1):
        return Bisected(TRANSLATION, 0) if at_once else None
    good, bad = 0, max(passes, default=0)
    while bad - good > 1:
        limits = (n for step in _NEIGHBOURS if good < (n := (good + bad) // 2 + step) < bad)
        judged = next(((n, found) for n in limits if (found := attempt(n)) is not None), None)
        if not judged:
            return None
        good, bad = (good, judged[0]) if judged[1] else (judged[0], bad)
    if bad not in passes or (not good and at_once is None):
        return None
    return Bisected(TRANSLATION, bad) if _TRANSLATING.search(passes[bad].name) else passes[bad]


def suspect(failure: Compared) -> int | None:
    """The build to bisect. None where the source may be at fault, or a driver."""
    subjects = failure.comparison.subjects
    if failure.verdict is Verdict.DIFFER or failure.verdict is Verdict.UNDEFINED_IN_ONE:
        side = failure.faulty
        only_unoptimised = subjects[side].is_unoptimised and not subjects[side - 1].is_unoptimised
        excused = only_unoptimised and failure.verdict is Verdict.UNDEFINED_IN_ONE
        return side if len(subjects) == 2 and not excused else None
    return None


def bisect(path: str, options: Sequence[str], failure: Compared, side: int) -> Bisected | None:
    """A build fails if it gets the same verdict on the same launch."""
    comparison, budget = failure.comparison, _LONGER * failure.steps + 1000
    label = comparison.subjects[side].label

    def fails(code: bytes) -> bool | None:
        subjects = list(comparison.subjects)
        try:
            subjects[side] = subjects[side].with_code(code)
            verdict = comparison._replace(subjects=subjects, hasty=True).run(budget).verdict
        except Error:
            return None
        if failure.seen[side].findings:  # the other build has none
            return verdict is failure.verdict
        return {Verdict.AGREE: False, Verdict.DIFFER: True}.get(verdict)

    return first_failing_pass(*recipes(path, options)[label], path, fails)
