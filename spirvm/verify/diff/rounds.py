"""Compares modules over several rounds of inputs. Every result is plain data."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from spirvm.diagnostics import InvalidModule, LimitReached, Unsupported
from spirvm.diagnostics.text import printable, quoted
from spirvm.engine.request import Engine, Options
from spirvm.host import saved
from spirvm.host.arguments import ArgumentReader
from spirvm.host.errors import BadInput
from spirvm.host.launch import SAVED_SUFFIX, Launch
from spirvm.host.program import make_options
from spirvm.host.signatures import BUFFERS, find_kernel, spell
from spirvm.ir.interface import Kernel, Passing
from spirvm.verify.diff.comparison import Compared, Comparison, Verdict
from spirvm.verify.diff.judge import identical, may_drop_saturation, outputs_of
from spirvm.verify.diff.sources import SOURCE_SUFFIXES, Entry, builds, is_relaxed, read_entry
from spirvm.verify.diff.tolerance import Tolerances
from spirvm.verify.inputs.search import Generated, Generator, Given, spell_inputs
from spirvm.verify.inspect.coverage import labels
from spirvm.verify.subject import SpecConstants, Subject

Data = dict[str, Any]
DEFAULT_TIMEOUT = 60.0
_LONG = 10_000  # steps, past which a launch that is undefined in both stops at its first finding
_STATUSES = {
    Verdict.AGREE: ("fine", 0),
    Verdict.DIFFER: ("results-differ", 1),
    Verdict.UNDEFINED_IN_BOTH: ("undefined-behavior", 3),
    Verdict.UNDEFINED_IN_ONE: ("undefined-behavior", 3),
    Verdict.UNSUPPORTED: ("unsupported", 5),
}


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
    spec_constants: SpecConstants = ()
    engine: Engine = Engine.AUTO

    def options(self) -> Options:
        timeout = DEFAULT_TIMEOUT if self.timeout is None else self.timeout
        allow = ",".join(self.allow)
        return make_options(
            checks=self.checks,
            allow=allow,
            sub_group_size=self.sub_group_size,
            seed=self.seed,
            timeout=timeout,
            engine=self.engine,
        )


class Report(NamedTuple):
    data: Data
    failure: Compared | None = None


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
        raise BadInput(f"the kernels take other arguments: {' and '.join(map(spell, kernels))}")


def _never_ran(subject: Subject, kernel: str, entered: set[int]) -> Data:
    blocks = labels(subject.module, kernel)
    missed = [
        {"label": block.id, "function": block.function.source_name, "lines": block.lines}
        for block in blocks
        if block.id not in entered and block.code[-1][0] != "OpUnreachable"
    ]
    return {"blocks": len(blocks), "missed": missed}


def _blank(labels: Sequence[str], kernel: str | None, verdict: Verdict) -> Data:
    return {
        "kernel": kernel,
        "modules": list(labels),
        "verdict": str(verdict),
        "rounds": 0,
        "undefined_rounds": 0,
        "excused": 0,
        "inputs": None,
        "made_up_fault": False,
        "avoided": [],
        "never_ran": [],
        "difference": None,
        "printed": None,
        "findings": [],
        "fault_trail": None,
        "optimised_away": False,
        "reason": None,
    }


def _unsupported(labels: Sequence[str], kernel: str | None, reason: str) -> Report:
    return Report(_blank(labels, kernel, Verdict.UNSUPPORTED) | {"reason": reason})


def _generated_rounds(
    comparison: Comparison, generator: Generator, rounds: int
) -> Iterator[tuple[Compared, Generated | None]]:
    by_sight = comparison.device is None and not may_drop_saturation(
        comparison.subjects, generator.kernel.name
    )
    for generated in generator.rounds(rounds):
        comparison = comparison._replace(launch=generated.launch.packed(generator.kernel))
        if generated.seen and all(each.findings and each.steps > _LONG for each in generated.seen):
            options = comparison.launch.options._replace(fail_fast=True)
            comparison = comparison._replace(launch=comparison.launch._replace(options=options))
        seen = generated.seen if by_sight else None
        if seen and not any(s.findings for s in seen) and identical(*map(outputs_of, seen)):
            yield Compared(comparison, Verdict.AGREE, seen), generated
        else:
            yield comparison.run(), generated


def _excused(outcome: Compared, generated: Generated | None) -> Iterator[bool]:
    """For each finding, whether generated inputs may have caused it."""
    for side, seen in enumerate(outcome.seen):
        yield from (
            generated is not None and generated.excuses(side, each) for each in seen.findings
        )


def _tally(comparison: Comparison, rounds: Iterator[tuple[Compared, Generated | None]]) -> Report:
    """A round that is undefined in both modules says nothing, so any other outweighs it."""
    subjects, kernel = comparison.subjects, comparison.launch.kernel
    data = _blank([subject.label for subject in subjects], kernel, Verdict.AGREE)
    entered: list[set[int]] = [set() for _ in subjects]
    undefined = failure = None
    for outcome, generated in rounds:
        if outcome.verdict is Verdict.UNDEFINED_IN_BOTH:
            undefined = undefined or (outcome, generated)
            data["undefined_rounds"] += 1
            hopeful = data["undefined_rounds"] < 2 and any(_excused(outcome, generated))
            if not data["rounds"] and not hopeful:
                break
            continue
        data["rounds"] += 1
        data["excused"] += outcome.judgement.excused
        data["avoided"] = sorted(
            {*data["avoided"], *map(str, generated.avoided if generated else ())}
        )
        if outcome.device_name:
            data["modules"][1:] = [outcome.device_name]
        for blocks, seen in zip(entered, outcome.seen, strict=True):
            blocks |= seen.entered
        if outcome.verdict is not Verdict.AGREE:
            failure = outcome, generated
            break
    if comparison.device is not None and len(data["modules"]) == 1:
        data["modules"].append(comparison.device)
    if not (failure := failure or (None if data["rounds"] else undefined)):
        pairs = zip(subjects, entered, strict=True)
        data["never_ran"] = [_never_ran(subject, kernel, blocks) for subject, blocks in pairs]
        return Report(data)
    outcome, generated = failure
    data |= outcome.evidence() | {"verdict": str(outcome.verdict)}
    if generated:
        both = outcome.verdict is Verdict.UNDEFINED_IN_BOTH
        data["made_up_fault"] = both and all(_excused(outcome, generated))
        data["inputs"] = spell_inputs(generated, subjects[0].module.kernels[kernel].parameters)
    return Report(data, outcome)


def _compare(subjects: Sequence[Subject], name: str, settings: Settings) -> Report:
    names = [subject.label for subject in subjects]
    for subject in subjects:
        if refusal := subject.executable.refusal(name):
            if not isinstance(refusal, Unsupported):
                raise type(refusal)(f"{printable(subject.label)}: {refusal}")
            return _unsupported(names, name, f"{subject.label}: {refusal}")
    kernels = [subject.module.kernels[name] for subject in subjects]
    _check_alike(kernels)
    arguments = ArgumentReader().some_arguments(kernels[0], settings.arguments)
    sizes = (settings.global_size, settings.local_size, settings.global_offset)
    tolerances = Tolerances(is_relaxed(settings.compile_options))
    comparison = Comparison(subjects, Launch(b"", name, (), ()), settings.device, tolerances)
    try:
        generator = Generator(
            subjects, name, Given(arguments, *sizes), settings.options(), settings.seed
        )
        return _tally(comparison, _generated_rounds(comparison, generator, settings.rounds))
    except Unsupported as error:
        return _unsupported(names, name, str(error))


def _subject(entry: Entry, constants: SpecConstants) -> Subject | str:
    """Or why it is not supported."""
    try:
        return entry.problem or Subject(entry.label, entry.code, constants)
    except Unsupported as error:
        return f"{entry.label}: {error}"
    except (InvalidModule, LimitReached) as error:
        raise type(error)(f"{printable(entry.label)}: {error}") from None


def _comparisons(groups: Sequence[Sequence[Entry]], settings: Settings) -> Iterator[Report]:
    entries = {entry for group in groups for entry in group}
    built = {entry: _subject(entry, settings.spec_constants) for entry in entries}
    for group in groups:
        names = [entry.label for entry in group]
        subjects = [each for entry in group if isinstance(each := built[entry], Subject)]
        if reasons := [each for entry in group if isinstance(each := built[entry], str)]:
            yield _unsupported(names, settings.kernel, reasons[0])
            continue
        kernels = subjects[0].module.kernels
        if settings.kernel or settings.arguments or not kernels:
            chosen = [find_kernel(kernels, settings.kernel).name]
        else:
            chosen = list(kernels | subjects[-1].module.kernels)
        lacking = {n: s.label for n in chosen for s in subjects if n not in s.module.kernels}
        if len(lacking) == len(chosen):
            name, label = next(iter(lacking.items()))
            raise BadInput(f"no kernel is in both modules: {printable(label)} lacks {quoted(name)}")
        for name in chosen:
            if name in lacking:
                yield _unsupported(names, name, f"{lacking[name]} has no such kernel")
            else:
                yield _compare(subjects, name, settings)


def saved_comparison(path: str, settings: Settings) -> Comparison:
    stored = saved.read(path)
    launch, name = stored.launch, os.path.basename(path)
    codes = [launch.module]
    if stored.reference:
        codes.insert(0 if stored.reference_first else 1, stored.reference)
    entries = [
        Entry(f"{letter} of {name}" if codes[1:] else name, code)
        for letter, code in zip("AB", codes, strict=False)
    ]
    subjects = [_subject(entry, launch.spec_constants) for entry in entries]
    if reasons := [each for each in subjects if isinstance(each, str)]:
        raise Unsupported(reasons[0])
    options = launch.options._replace(
        timeout=settings.timeout or launch.options.timeout, engine=settings.engine
    )
    chosen = [each for each in subjects if isinstance(each, Subject)]
    device = None if stored.reference else settings.device or stored.device
    return Comparison(chosen, launch._replace(options=options), device, Tolerances(stored.relaxed))


def describe_outcome(outcome: Compared) -> Data:
    return _tally(outcome.comparison, iter([(outcome, None)])).data


def comparisons(first: str, second: str | None, settings: Settings) -> Iterator[Report]:
    """One for each kernel and each pair of modules."""
    if first.lower().endswith(SAVED_SUFFIX):
        comparison = saved_comparison(first, settings)
        if len(comparison.subjects) == 1 and comparison.device is None:
            raise BadInput(f"{printable(first)} holds one module: compare it with a --device")
        return iter([_tally(comparison, iter([(comparison.run(), None)]))])
    groups: list[Sequence[Entry]]
    if first.lower().endswith(SOURCE_SUFFIXES):
        reference, *others = entries = builds(first, settings.compile_options)
        groups = [(reference, other) for other in others]
    else:
        entries = [read_entry(path) for path in (first, second) if path is not None]
        groups = [entries]
    if settings.device is not None:
        if second is not None:
            raise BadInput("the device takes the place of the second module: give one or the other")
        groups = [[entry] for entry in entries]
    elif len(entries) == 1:
        raise BadInput("give a second module, or a --device, to compare with")
    return _comparisons(groups, settings)


def _summary(data: Data) -> str:
    verdict = data["verdict"].replace("-", " ")
    slices = data["difference"]["trails"] if data["difference"] else [data["fault_trail"]]
    ops = [step["op"] for sliced in slices if sliced for step in sliced["steps"] if step["guilty"]]
    kinds = sorted({finding["kind"] for findings in data["findings"] for finding in findings})
    details = [*kinds, *["at " + " against ".join(dict.fromkeys(ops))] * bool(ops)]
    if reason := data["reason"]:
        for label in data["modules"]:
            reason = reason.removeprefix(f"{label}: ")
        details = [
            " ".join(word for word in reason.partition("\n")[0].split() if word[0] not in "%='")
        ]
    return ": ".join([verdict, *[", ".join(details)] * bool(details)])


def gravest(found: Sequence[Report]) -> Report:
    return max(found, key=lambda each: list(Verdict).index(each.data["verdict"]))


def report(found: Sequence[Report]) -> Data:
    data = gravest(found).data
    status, exit_status = _STATUSES[Verdict(data["verdict"])]
    return {
        "status": status,
        "exit_status": exit_status,
        "verdict": data["verdict"],
        "summary": _summary(data),
        "comparisons": [each.data for each in found],
    }


def diff_files(first: str, second: str | None = None, settings: Settings = Settings()) -> Data:  # noqa: B008
    """Two modules, or one source. Prints nothing and writes nothing."""
    return report(list(comparisons(first, second, settings)))
