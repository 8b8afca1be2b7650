"""The test that a smaller source must pass: its builds still fail as the first source's did."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from frontends.scratch import scratch_folder
from spirvm.diagnostics import Cancelled, Error, InvalidModule
from spirvm.verify.diff.comparison import Compared
from spirvm.verify.diff.sources import Entry, builds
from spirvm.verify.diff.verdicts import Refusal, Verdict
from spirvm.verify.reduce.source import SourceReducer
from spirvm.verify.subject import Subject

_TESTS = 2000  # for each unit of effort
# Undefined or doubtful C that leaves no sign in a module.
_STRICT = tuple(
    f"-Werror={name}"
    for name in (
        "return-type unsequenced uninitialized implicit-int int-conversion"
        " incompatible-pointer-types array-bounds"
    ).split()
)


class _Spent(Exception):
    pass


def _gist(reason: str) -> str:
    return re.sub(r"%\w+|\d+", "", reason)


def refusal(entry: Entry, kernel: str | None) -> Refusal | None:
    """Why a build gave nothing that is valid."""
    try:
        if not entry.refusal:
            subject = Subject(entry.label, entry.code)
            if kernel in subject.module.kernels and (error := subject.executable.refusal(kernel)):
                raise error
    except Error as error:
        verdict = (
            Verdict.INVALID_MODULE if isinstance(error, InvalidModule) else Verdict.UNSUPPORTED
        )
        return Refusal(verdict, f"{entry.label}: {error}")
    return entry.refusal


class SourceFailure:
    """`failure` is a comparison, or a build's label and the kernel, if it has no valid module.

    The most trusted build is the reference. It must have no finding that it did not have at
    first, which keeps undefined behaviour out.
    """

    def __init__(
        self,
        path: str,
        options: Sequence[str],
        failure: Compared | tuple[str, str | None],
        poll: Callable[[str], None],
        effort: int,
    ) -> None:
        self.path, self.poll, self.most_tests = path, poll, effort * _TESTS
        self.options = [*options, "-iquote", os.path.dirname(os.path.abspath(path))]
        with open(path, errors="surrogateescape") as file:
            self.original = file.read()
        self.best = failure if isinstance(failure, Compared) else None
        self.complete, self.reducer = False, SourceReducer(self.original, self._holds)
        entries = {entry.label: entry for entry in builds(path, options)}
        self.reference = next(iter(entries))
        if isinstance(failure, Compared):
            self.labels = [subject.label for subject in failure.comparison.subjects]
            self.kernel: str | None = failure.comparison.launch.kernel
        else:
            self.labels, self.kernel = [failure[0]], failure[1]
        self.refusal = refusal(entries[self.labels[0]], self.kernel)
        if not builds(path, [*options, *_STRICT], [self.reference])[0].refusal:
            self.options += _STRICT

    def _build(self, path: str, label: str) -> Entry:
        return builds(path, self.options, [label])[0]

    def _same_comparison(self, before: Compared, path: str) -> bool:
        comparison, subjects = before.comparison, {}
        budget = 4 * before.steps + 1000
        for label in dict.fromkeys([self.reference, *self.labels]):
            if (entry := self._build(path, label)).refusal:
                return False
            subjects[label] = subject = Subject(label, entry.code, comparison.launch.spec_constants)
            if self.kernel not in subject.module.kernels:
                return False
            if label not in self.labels and subject.watch(comparison.launch, 100 * budget).findings:
                return False
        after = comparison._replace(subjects=[subjects[each] for each in self.labels]).run(budget)
        marks = [
            (each.verdict, bool(each.failure), [{f.kind for f in s.findings} for s in each.seen])
            for each in (before, after)
        ]
        if marks[0] == marks[1]:
            self.best = after
        return marks[0] == marks[1]

    def _same_refusal(self, before: Refusal, path: str) -> bool:
        after = refusal(self._build(path, self.labels[0]), self.kernel)
        if not after or (after.verdict, _gist(after.reason)) != (
            before.verdict,
            _gist(before.reason),
        ):
            return False
        return self.reference in self.labels or not self._build(path, self.reference).refusal

    def _holds(self, source: str) -> bool:
        if self.reducer.tests > self.most_tests:
            raise _Spent
        lines = self.reducer.best.count("\n")
        self.poll(f"{lines:,} lines after {self.reducer.tests:,} tests")
        with scratch_folder() as folder:
            path = folder / os.path.basename(self.path)
            path.write_text(source, errors="surrogateescape")
            try:
                if self.best:
                    return self._same_comparison(self.best, str(path))
                return self.refusal is not None and self._same_refusal(self.refusal, str(path))
            except Cancelled:
                raise
            except Error:
                return False

    def run(self) -> None:
        with suppress(_Spent):
            self.reducer.run()
            self.complete = True
