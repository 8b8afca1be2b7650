"""Reduces one failure, and writes the report of it."""

import re
import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from frontends.scratch import scratch_folder
from spirvm import __version__
from spirvm.diagnostics import LimitReached
from spirvm.verify.diff.passes import TRANSLATION, first_failing_pass
from spirvm.verify.hunt.builds import Build
from spirvm.verify.hunt.generator import RESULTS, WORDS
from spirvm.verify.hunt.known import recognise
from spirvm.verify.hunt.oracle import Inputs
from spirvm.verify.hunt.search import Hunt, Sighting, listing, program, recurrence, variant
from spirvm.verify.hunt.trial import BEFORE_ANY_LAUNCH, ON_DEVICE, Failure, Outcome, Trial
from spirvm.verify.reduce.source import MOST_LINES, SourceReducer

_COMPILES_IF_NEW, _COMPILES_IF_KNOWN = 600, 60  # and more while the source is too long
_WIDTH = 60  # characters, on average over the lines of a short source
_OF_RUNS = (Outcome.DIFFER, Outcome.UNDEFINED, Outcome.ENDLESS)
_TITLES = {
    Outcome.DIFFER: "a wrong result",
    Outcome.UNDEFINED: "undefined behaviour that the source does not have",
    Outcome.ENDLESS: "a kernel that does not end",
    Outcome.COMPILER_CRASHED: "the compiler crashes",
    Outcome.INVALID_MODULE: "an invalid module",
    Outcome.BUILD_REFUSED: "a valid source is refused",
    Outcome.UNSUPPORTED: "a module that spirvm cannot run",
    Outcome.INTERNAL_ERROR: "a bug in spirvm",
    Outcome.DEVICE_DIFFERS: "a wrong result on the device",
    Outcome.DEVICE_FAILED: "the device fails on a valid module",
}


class Reproducer(NamedTuple):
    source: str
    report: str
    known: str | None
    complete: bool


class _Search:
    """`whole` has every work-item, so that what is left stays a sound kernel for many."""

    def __init__(self, whole: Trial, build: Build, sighting: Sighting, seconds: float) -> None:
        self.whole, self.best, self.build, self.sighting = whole, whole, build, sighting
        self.deadline, self.compiles = time.monotonic() + seconds, 0
        self.failure: Failure | None = None

    @property
    def is_short(self) -> bool:
        """Blocks may share a line, so the count of lines alone says too little."""
        source = self.best.source
        return source.count("\n") <= MOST_LINES and len(source) <= MOST_LINES * _WIDTH

    def holds(self, source: str, inputs: Inputs | None = None) -> bool:
        trial = variant(self.best._replace(inputs=inputs or self.best.inputs), source)
        if not trial:
            return False
        self.compiles += 1
        failure = recurrence(trial, self.build, self.sighting.outcome, self.sighting.symptom)
        if not failure or (trial.inputs != self.whole.inputs and not variant(self.whole, source)):
            return False
        self.best, self.failure = trial, failure
        return True

    def shrink(self) -> bool:
        """Whether it came to an end within its budget."""
        most = _COMPILES_IF_KNOWN if self.sighting.known else _COMPILES_IF_NEW

        def holds(source: str) -> bool:
            if (self.compiles >= most and self.is_short) or time.monotonic() > self.deadline:
                raise TimeoutError
            return self.holds(source)

        with suppress(TimeoutError):
            SourceReducer(self.best.source, holds).run()
            return self.is_short
        return False

    def narrow(self) -> None:
        """To one work-item, if its inputs are enough."""
        assert self.failure
        inputs, item = self.best.inputs, (self.failure.first_wrong or 0) // RESULTS
        words = inputs.words[WORDS * item : WORDS * (item + 1)]
        if inputs.global_size > 1:
            self.holds(self.best.source, Inputs(words, RESULTS, 1, 1, inputs.sub_group_size))


def _numbers(values: Sequence[int]) -> str:
    return ",".join(str(value) if value < 1 << 16 else hex(value) for value in values)


def _fenced(text: str, language: str = "") -> str:
    """No text can end the block, so what a compiler or a module says is never read as Markdown."""
    fence = max(["``", *re.findall("`+", text)], key=len) + "`"
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _commands(trial: Trial, build: Build, failure: Failure) -> Iterator[str]:
    yield build.command("k.cl", "k.spv")
    if failure.outcome in BEFORE_ANY_LAUNCH:
        return
    if failure.outcome is Outcome.INVALID_MODULE:
        yield "spirv-val k.spv && spirvm check k.spv"
        return
    words, outputs, whole, group, sub_group = trial.inputs
    launch = f"k.spv --global {whole} --local {group} --sub-group-size {sub_group}"
    launch += f" u64:{_numbers(words)} zeros:u64:{outputs}"
    if failure.outcome in ON_DEVICE:
        yield f"spirvm diff {launch} --device {shlex.quote(trial.device or '')}"
    else:
        limit = " --timeout 10" * (failure.outcome is Outcome.ENDLESS)
        yield f"spirvm run {launch}{limit} --expect 1=u64:{_numbers(trial.expected.out)}"


def _first_pass(trial: Trial, build: Build, failure: Failure) -> Iterator[str]:
    if not build.recipe or failure.outcome not in _OF_RUNS:
        return

    def fails(module: bytes) -> bool | None:
        found = [each[:2] for each in trial._replace(device=None).failures(module)]
        if failure[:2] in found:
            return True
        return False if all(outcome is Outcome.INVALID_MODULE for outcome, _ in found) else None

    with scratch_folder() as folder:
        (path := folder / "k.cl").write_text(trial.source)
        bisected = first_failing_pass(*build.recipe, str(path), fails)
    if not bisected:
        yield "The search for the first pass that breaks it gave up."
    elif bisected.name == TRANSLATION:
        yield f"No optimisation breaks it, which points to {TRANSLATION}."
    else:
        yield "It first fails after this pass, whose code may be right and be translated wrongly:"
        yield _fenced(f"{bisected.name} (-mllvm -opt-bisect-limit={bisected.limit})")


def _report(trial: Trial, build: Build, failure: Failure, others: dict[str, str]) -> Iterator[str]:
    yield f"# {build.label}: {_TITLES[failure.outcome]}"
    yield from ("`k.cl`:", _fenced(trial.source, "c"))
    yield _fenced("\n".join(_commands(trial, build, failure)), "sh")
    if (wrong := failure.first_wrong) is None:
        yield _fenced(failure.text)
    else:
        yield f"The result first differs at `out[{wrong}]`."
        yield _fenced(
            f"in:       {_numbers(trial.inputs.words)}\n"
            f"expected: {_numbers(failure.expected)}\n"
            f"actual:   {_numbers(failure.actual)} (on {failure.text})"
        )
    yield from _first_pass(trial, build, failure)
    rows = [f"| {label} | {outcomes or 'right'} |" for label, outcomes in others.items()]
    yield "\n".join(["| Build | Outcome |", "|---|---|", *rows])
    if len(others) > 1 and len(set(others.values())) == 1:
        yield "Every build fails alike, so suspect the front end, spirvm or the oracle."
    yield _fenced("\n".join([*build.versions(), f"spirvm {__version__}"]))


def reproduce(hunt: Hunt, sighting: Sighting, seconds: float) -> Reproducer:
    whole, generated = program(hunt, sighting.program)
    builds = {each.label: each for each in hunt.builds()}
    build = builds[sighting.build]
    search = _Search(whole, build, sighting, seconds)
    starts = [*map(generated.source, range(len(generated.fragments)))] if generated else []
    first = sighting.fragment or 0
    if not any(map(search.holds, [*starts[first:], *starts[:first], whole.source])):
        raise LimitReached("the failure did not happen again")
    search.narrow()
    complete = search.shrink()
    search.narrow()
    trial, failure = search.best, search.failure
    assert failure
    modules = {label: each.compile(trial.source) for label, each in builds.items()}
    outcomes = {m: ", ".join(f.outcome for f in trial.failures(m)) for m in set(modules.values())}
    others = {label: outcomes[module] for label, module in modules.items()}
    known = recognise(failure, build.producer, trial.source, listing(modules[build.label]))
    report = "\n\n".join(_report(trial, build, failure, others)) + "\n"
    return Reproducer(trial.source, report, known, complete)
