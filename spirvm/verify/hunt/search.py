"""Tries one program with every build, and names the group of each failure."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from random import Random
from typing import NamedTuple

import frontends
from spirvm.diagnostics import LimitReached
from spirvm.diagnostics.text import printable
from spirvm.host.errors import BadInput
from spirvm.verify.diff.device import extensions_of
from spirvm.verify.diff.verdicts import Refusal
from spirvm.verify.hunt import builds, csmith, generator, templates
from spirvm.verify.hunt.builds import Build
from spirvm.verify.hunt.generator import Generated
from spirvm.verify.hunt.known import recognise
from spirvm.verify.hunt.oracle import NoResult, evaluate
from spirvm.verify.hunt.trial import BEFORE_ANY_LAUNCH, ON_DEVICE, Failure, Outcome, Trial

CSMITH = "csmith"
_CSMITH_SHARE = 10  # one program in so many
_ATTEMPTS = 50
_NEED_A_FRAGMENT = (Outcome.UNDEFINED, Outcome.ENDLESS)  # their symptoms say too little


class Hunt(NamedTuple):
    seed: int = 0
    compile_options: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    device: str | None = None
    with_csmith: bool = False

    def is_by_csmith(self, index: int) -> bool:
        return self.with_csmith and index % _CSMITH_SHARE == _CSMITH_SHARE - 1

    def builds(self) -> list[Build]:
        return builds.spelled(self.commands) or builds.installed(self.compile_options)


class Sighting(NamedTuple):
    """A failure of one build of one program, as plain data."""

    program: int
    build: str
    producer: str
    outcome: str
    symptom: str
    fragment: int | None  # the one that fails, where that was found
    fragment_name: str
    known: str | None

    @property
    def group(self) -> str:
        said = " ".join(
            filter(None, (self.symptom, self.fragment_name and f"({self.fragment_name})"))
        )
        return self.known or f"{self.outcome}, {self.producer}: {said}"


@cache
def _beyond(device: str | None) -> list[str]:
    """Patterns of the source that the device need not accept."""
    if device is None:
        return []
    offered = extensions_of(device)
    return [pattern for name, pattern in templates.EXTENSIONS.items() if name not in offered]


def program(hunt: Hunt, index: int) -> tuple[Trial, Generated | None]:
    """The first for this index that suits the device, and to which the oracle gives a result."""
    random = Random(f"{hunt.seed}/{index}")
    for _ in range(_ATTEMPTS):
        generated = None if hunt.is_by_csmith(index) else generator.generate(random)
        source = generated.source() if generated else csmith.generate(random)
        inputs = generator.inputs(random)
        if any(re.search(pattern, source) for pattern in _beyond(hunt.device)):
            continue
        with suppress(NoResult):
            return Trial(source, inputs, evaluate(source, inputs), hunt.device), generated
    raise LimitReached(f"none of {_ATTEMPTS} programs in a row could be used")


def require_working(hunt: Hunt) -> None:
    """A mistyped command or device would otherwise fail every program, and look like a fault."""
    source = f"{generator.SIGNATURE} {{}}\n"
    inputs = generator.inputs(Random(0))
    trial = Trial(source, inputs, evaluate(source, inputs), hunt.device)
    for build in hunt.builds() if hunt.commands else hunt.builds()[:1]:
        for failure in trial.failures(build.compile(source)):
            if failure.outcome in (Outcome.BUILD_REFUSED, Outcome.DEVICE_FAILED):
                raise BadInput(
                    f"{build.label} fails on an empty kernel: {printable(failure.text, 1000)}"
                )


def listing(built: bytes | Refusal) -> str:
    with suppress(frontends.ToolFailed):
        if isinstance(built, bytes):
            return frontends.disassemble(built)
    return ""


def recurrence(trial: Trial, build: Build, outcome: str, symptom: str) -> Failure | None:
    """The build's failure of this kind, if it has one."""
    built = build.compile(trial.source)
    if isinstance(built, bytes) and outcome in BEFORE_ANY_LAUNCH:
        return None
    if outcome not in ON_DEVICE:
        trial = trial._replace(device=None)
    for failure in trial.failures(built):
        if (failure.outcome, failure.symptom) == (outcome, symptom):
            return failure
    return None


def variant(trial: Trial, source: str) -> Trial | None:
    try:
        return trial._replace(source=source, expected=evaluate(source, trial.inputs))
    except NoResult:
        return None


def _fragment(
    trial: Trial, generated: Generated, build: Build, failure: Failure, module: str
) -> int | None:
    """A wrong result names its fragment. For undefined behaviour each is tried alone."""
    pairs = enumerate(zip(failure.expected, failure.actual, strict=True))
    if wrong := [at % generator.RESULTS for at, (right, given) in pairs if right != given]:
        return min(wrong)
    if failure.outcome not in _NEED_A_FRAGMENT or recognise(failure, build.producer, "", module):
        return None
    sources = {index: generated.source(index) for index in range(len(generated.fragments))}

    def unlikelihood(index: int) -> tuple[bool, bool]:
        is_known = recognise(failure, build.producer, sources[index], module)
        return not is_known, index < failure.finished

    for index in sorted(sources, key=unlikelihood):
        alone = variant(trial, sources[index])
        if alone and recurrence(alone, build, failure.outcome, failure.symptom):
            return index
    return None


def sightings(hunt: Hunt, index: int) -> Iterator[Sighting]:
    """Levels of one producer that fail alike count once."""
    trial, generated = program(hunt, index)
    seen: set[object] = set()
    for build in hunt.builds():
        if (built := build.compile(trial.source)) in seen:
            continue
        seen.add(built)
        for failure in trial.failures(built):
            if (key := (build.producer, *failure[:2], failure.actual)) in seen:
                continue
            seen.add(key)
            module = listing(built)
            fragment = generated and _fragment(trial, generated, build, failure, module)
            source, name = trial.source, "" if generated or failure.symptom else CSMITH
            if generated and isinstance(fragment, int):
                source, name = generated.source(fragment), generated.fragments[fragment].name
            known = recognise(failure, build.producer, source, module)
            place = fragment if isinstance(fragment, int) else None
            yield Sighting(index, build.label, build.producer, *failure[:2], place, name, known)
