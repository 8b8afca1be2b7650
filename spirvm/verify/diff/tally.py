"""Adds up the rounds of one comparison, with all that they left uncompared."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from spirvm.diagnostics.text import plural
from spirvm.host.saved import Saved
from spirvm.verify.diff.comparison import Compared, Comparison
from spirvm.verify.diff.judge import Uncompared, may_drop_saturation
from spirvm.verify.diff.verdicts import Data, Verdict, blank
from spirvm.verify.inputs.search import Generated, Generator, spell_inputs
from spirvm.verify.inspect.coverage import labels, unreached
from spirvm.verify.subject import Subject

Round = tuple[Compared, Generated | None]


class Report(NamedTuple):
    data: Data
    failure: Compared | None = None
    stopped: Saved | None = None  # the launch that reached a limit


def _never_ran(subject: Subject, kernel: str, entered: set[int]) -> Data:
    missed = [
        {"label": block.id, "function": block.function.source_name, "lines": block.lines}
        for block in unreached(subject.module, kernel, entered)
    ]
    return {"blocks": len(labels(subject.module, kernel)), "missed": missed}


def _excused(outcome: Compared, generated: Generated | None) -> Iterator[bool]:
    """For each finding, whether generated inputs may have caused it."""
    for side, seen in enumerate(outcome.seen):
        yield from (bool(generated and generated.excuses(side, each)) for each in seen.findings)


def _unknown(comparison: Comparison, data: Data) -> Iterator[str]:
    """What an agreement does not cover."""
    subjects, kernel = comparison.subjects, comparison.launch.kernel
    if missed := sum(len(each["missed"]) for each in data["never_ran"]):
        yield f"{plural(missed, 'block')} never ran"
    if data["undefined_rounds"]:
        yield f"{plural(data['undefined_rounds'], 'round')} not compared (undefined behaviour)"
    if data["avoided"]:
        yield f"the inputs were narrowed to avoid {', '.join(data['avoided'])}"
    if any(subject.writes_variables(kernel) for subject in subjects):
        yield "what is left in program-scope variables is not compared"
    if may_drop_saturation(subjects[::-1], kernel) and not may_drop_saturation(subjects, kernel):
        yield "only B saturates a conversion, which is a difference if B stands for the source"


def tally(
    comparison: Comparison, rounds: Iterable[Round], generator: Generator | None = None
) -> Report:
    """A round that is undefined in both modules says nothing, so any other outweighs it."""
    subjects, kernel = comparison.subjects, comparison.launch.kernel
    data = blank([subject.label for subject in subjects], kernel, Verdict.AGREE)
    data["modules"] += [] if comparison.device is None else [comparison.device]
    entered: list[set[int]] = [set() for _ in subjects]
    uncompared: Counter[Uncompared] = Counter()
    notes: list[str] = []
    undefined = failure = None
    for outcome, generated in rounds:
        notes += outcome.incomplete()
        if outcome.verdict in (Verdict.UNDEFINED_IN_BOTH, Verdict.UNDEFINED):
            undefined = undefined or (outcome, generated)
            data["undefined_rounds"] += 1
            hopeful = data["undefined_rounds"] < 2 and any(_excused(outcome, generated))
            if not data["rounds"] and not hopeful:
                break
            continue
        data["rounds"] += 1
        data["excused"] += outcome.judgement.excused
        uncompared.update(outcome.judgement.uncompared)
        if generated:
            data["avoided"] = sorted({*data["avoided"], *map(str, generated.avoided)})
        if outcome.device_name:
            data["modules"][1] = outcome.device_name
        for blocks, seen in zip(entered, outcome.seen, strict=True):
            blocks |= seen.entered
        if outcome.verdict is not Verdict.AGREE:
            failure = outcome, generated
            break
    data["uncompared"] = uncompared.total()
    if not (failure := failure or (None if data["rounds"] else undefined)):
        pairs = zip(subjects, entered, strict=True)
        data["never_ran"] = [_never_ran(subject, kernel, blocks) for subject, blocks in pairs]
        skipped = [f"{plural(n, 'element')} not compared ({why})" for why, n in uncompared.items()]
        if generator:
            data["avoided"] = sorted({*data["avoided"], *map(str, generator.avoided)})
            data["solver"] = generator.aimed and generator.aimed._asdict()
        data["incomplete"] = [*skipped, *dict.fromkeys(notes), *_unknown(comparison, data)]
        if generator and generator.avoided_long:
            data["incomplete"].append("inputs on which a module ran too long were avoided")
        return Report(data)
    outcome, generated = failure
    data |= outcome.evidence() | {"verdict": str(outcome.verdict)}
    data["incomplete"] = [*dict.fromkeys([*notes, *data["incomplete"]])]
    if generated:
        data["made_up_fault"] = failure is undefined and all(_excused(outcome, generated))
        data["inputs"] = spell_inputs(generated, subjects[0].module.kernels[kernel].parameters)
    return Report(data, outcome)
