"""Compares modules over several rounds of inputs. Every result is plain data."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spirvm.diagnostics import Error, InvalidModule, LimitReached, Unsupported
from spirvm.diagnostics.text import printable, quoted
from spirvm.engine.request import Denormals, Engine, NDRange, Options
from spirvm.host import saved
from spirvm.host.arguments import ArgumentReader
from spirvm.host.errors import BadInput
from spirvm.host.files import is_source
from spirvm.host.launch import SAVED_SUFFIX, Constants, LaunchSpec
from spirvm.host.program import make_options
from spirvm.host.signatures import BUFFERS, find_kernel, spell
from spirvm.ir.interface import Kernel, Passing
from spirvm.verify.diff.comparison import Compared, Comparison, Stopped
from spirvm.verify.diff.judge import identical, may_drop_saturation, outputs_of
from spirvm.verify.diff.sources import Entry, builds, is_relaxed, read_entry
from spirvm.verify.diff.tally import Report, Round, tally
from spirvm.verify.diff.tolerance import Tolerances
from spirvm.verify.diff.verdicts import Data, Refusal, Verdict, blank, gravity, report
from spirvm.verify.inputs.search import Generator, Given
from spirvm.verify.subject import Subject

DEFAULT_TIMEOUT = 60.0
_LONG = 10_000  # steps, past which a launch that is undefined in both stops at its first finding


class Settings(NamedTuple):
    kernel: str | None = None  # None for all
    rounds: int = 6
    seed: int = 0
    timeout: float | None = None  # seconds for each launch; None for DEFAULT_TIMEOUT
    checks: str = "all"
    allow: Sequence[str] = ()
    sub_group_size: int = 32
    device: str | None = None
    compile_options: Sequence[str] = ()
    arguments: Sequence[str] = ()  # as on the command line
    global_size: tuple[int, ...] | None = None
    local_size: tuple[int, ...] | None = None
    global_offset: tuple[int, ...] | None = None
    spec_constants: Constants = ()
    engine: Engine = Engine.AUTO
    denormals: Denormals = Denormals.KEEP
    given: tuple[str, ...] = ()  # the options that override a saved launch's

    def options(self) -> Options:
        timeout = DEFAULT_TIMEOUT if self.timeout is None else self.timeout
        return make_options(
            checks=self.checks,
            allow=self.allow,
            sub_group_size=self.sub_group_size,
            seed=self.seed,
            timeout=timeout,
            engine=self.engine,
            denormals=self.denormals,
        )


class _Unlike(BadInput):
    """Two kernels take other arguments."""


def _check_alike(kernels: Sequence[Kernel]) -> None:
    forms = [
        [
            Passing.GLOBAL
            if p.passing in BUFFERS
            else (p.passing, p.type.size * (p.passing is Passing.VALUE))
            for p in kernel.parameters
        ]
        for kernel in kernels
    ]
    if forms[0] != forms[-1]:
        raise _Unlike(f"the kernels take other arguments: {' and '.join(map(spell, kernels))}")


def _rounds(comparison: Comparison, generator: Generator, rounds: int) -> Iterator[Round]:
    subjects, kernel = comparison.subjects, generator.kernel
    by_sight = comparison.device is None and not may_drop_saturation(subjects, kernel.name)
    for generated in generator.rounds(rounds):
        comparison = comparison._replace(launch=generated.launch.packed(kernel))
        if generated.seen and all(each.findings and each.steps > _LONG for each in generated.seen):
            options = comparison.launch.options._replace(fail_fast=True)
            comparison = comparison._replace(launch=comparison.launch._replace(options=options))
        seen = generated.seen if by_sight else None
        if seen and not any(s.findings for s in seen) and identical(*map(outputs_of, seen)):
            yield Compared(comparison, Verdict.AGREE, seen), generated
        else:
            if generated.seen:
                generated.seen.clear()  # its buffers are as large as those to come
            yield comparison.run(), generated


def _compare(subjects: Sequence[Subject], name: str, settings: Settings) -> Report:
    kernels = [subject.module.kernels[name] for subject in subjects]
    _check_alike(kernels)
    arguments = ArgumentReader().arguments(kernels[0], settings.arguments)
    given = Given(arguments, settings.global_size, settings.local_size, settings.global_offset)
    tolerances = Tolerances(is_relaxed(settings.compile_options))
    comparison = Comparison(subjects, LaunchSpec(b"", name, (), ()), settings.device, tolerances)
    generator = Generator(subjects, name, given, settings.options(), settings.seed)
    return tally(comparison, _rounds(comparison, generator, settings.rounds), generator)


def _refusal(error: Error, label: str, of_source: bool) -> Refusal:
    """A bad build of a source gets a verdict. A bad file is the user's error, and is raised."""
    if isinstance(error, Unsupported):
        return Refusal(Verdict.UNSUPPORTED, f"{label}: {error}")
    if not of_source:
        raise type(error)(f"{printable(label)}: {error}") from None
    verdict = Verdict.LIMIT_REACHED if isinstance(error, LimitReached) else Verdict.INVALID_MODULE
    return Refusal(verdict, f"{label}: {error}")


def _subject(
    entry: Entry, constants: Constants, of_source: bool = False, made_by: str = ""
) -> Subject | Refusal:
    try:
        return entry.refusal or Subject(entry.label, entry.code, constants, made_by)
    except (InvalidModule, LimitReached, Unsupported) as error:
        return _refusal(error, entry.label, of_source)


def _for_kernel(built: Subject | Refusal, name: str, of_source: bool) -> Subject | Refusal:
    if isinstance(built, Refusal):
        return built
    if name not in built.module.kernels:
        return Refusal(Verdict.UNSUPPORTED, f"{built.label} has no such kernel")
    error = built.executable.refusal(name)
    return _refusal(error, built.label, of_source) if error else built


def _kernels(built: Sequence[Subject | Refusal], settings: Settings, of_source: bool) -> list[str]:
    subjects = [each for each in built if isinstance(each, Subject)]
    if not subjects or (len(subjects) < len(built) and not of_source):
        return []
    kernels = {name: each for subject in subjects for name, each in subject.module.kernels.items()}
    chosen = list(kernels)
    if settings.kernel or settings.arguments or not kernels:
        chosen = [find_kernel(kernels, settings.kernel).name]
    lacking = {n: s.label for n in chosen for s in subjects if n not in s.module.kernels}
    if len(lacking) == len(chosen) and not of_source:
        name, label = next(iter(lacking.items()))
        raise BadInput(f"no kernel is in both modules: {printable(label)} lacks {quoted(name)}")
    return chosen


def _report(
    labels: Sequence[str],
    group: Sequence[Subject | Refusal],
    name: str | None,
    settings: Settings,
    of_source: bool,
) -> Report:
    refusals, stopped = [each for each in group if isinstance(each, Refusal)], None
    try:
        if name is not None and not refusals:
            return _compare([each for each in group if isinstance(each, Subject)], name, settings)
    except Unsupported as error:
        refusals = [Refusal(Verdict.UNSUPPORTED, str(error))]
    except (LimitReached, InvalidModule, _Unlike) as error:
        if not of_source:
            raise
        refusals = [_refusal(error, "", True)._replace(reason=str(error))]
        stopped = error.saved if isinstance(error, Stopped) else None
    verdict, reason = max(refusals, key=lambda each: gravity(each.verdict))
    return Report(blank(labels, name, verdict) | {"reason": reason}, stopped=stopped)


def _reports(entries: Sequence[Entry], settings: Settings, of_source: bool) -> Iterator[Report]:
    """Each module against the device, or else against the first that can run the kernel."""
    built = [_subject(entry, settings.spec_constants, of_source) for entry in entries]
    names = _kernels(built, settings, of_source)
    tables = {name: [_for_kernel(each, name, of_source) for each in built] for name in names}
    for at, each in enumerate(built):
        whole = isinstance(each, Refusal) or not tables  # then one report says it all
        for name, table in [(settings.kernel, built)] if whole else [*tables.items()]:
            first = next((n for n, s in enumerate(table) if isinstance(s, Subject)), 0)
            if settings.device is not None or at != first:
                group = sorted({at, first}) if settings.device is None else [at]
                labels = [entries[n].label for n in group]
                yield _report(labels, [table[n] for n in group], name, settings, of_source)


def saved_comparison(path: str, settings: Settings) -> Comparison:
    if settings.kernel or settings.spec_constants:
        raise BadInput("a saved launch holds its own kernel and constants")
    stored = saved.read(path)
    launch, name = stored.launch, os.path.basename(path)
    codes = [launch.module]
    if stored.reference:
        codes.insert(0 if stored.reference_first else 1, stored.reference)
    entries = [
        Entry(f"{letter} of {name}" if codes[1:] else name, code)
        for letter, code in zip("AB", codes, strict=False)
    ]
    subjects = [_subject(entry, launch.spec_constants, made_by=launch.made_by) for entry in entries]
    if reasons := [each for each in subjects if isinstance(each, Refusal)]:
        raise Unsupported(reasons[0].reason)
    own, given = settings.options(), ("engine", *settings.given)
    options = launch.options._replace(**{name: getattr(own, name) for name in given})
    sizes = {name: size for name in NDRange._fields if (size := getattr(settings, name))}
    chosen = [each for each in subjects if isinstance(each, Subject)]
    device = None if stored.reference else settings.device or stored.device
    launch = launch._replace(options=options, **sizes)
    return Comparison(chosen, launch, device, Tolerances(stored.relaxed))


def comparisons(first: str, second: str | None, settings: Settings) -> Iterator[Report]:
    """One for each kernel and each pair of modules."""
    if first.lower().endswith(SAVED_SUFFIX):
        comparison = saved_comparison(first, settings)
        if len(comparison.subjects) == 1 and comparison.device is None:
            raise BadInput(f"{printable(first)} holds one module: compare it with a --device")
        return iter([tally(comparison, [(comparison.run(), None)])])
    if settings.device is not None and second is not None:
        raise BadInput("the device takes the place of the second module: give one or the other")
    if is_source(first):
        return _reports(builds(first, settings.compile_options), settings, of_source=True)
    entries = [read_entry(path) for path in (first, second) if path is not None]
    if len(entries) == 1 and settings.device is None:
        raise BadInput("give a second module, or a --device, to compare with")
    return _reports(entries, settings, of_source=False)


def gravest(found: Sequence[Report]) -> Report:
    return max(found, key=lambda each: gravity(each.data["verdict"]))


def diff_files(first: str, second: str | None = None, settings: Settings = Settings()) -> Data:  # noqa: B008
    """Two modules, or one source. Prints nothing and writes nothing."""
    return report([each.data for each in comparisons(first, second, settings)])
