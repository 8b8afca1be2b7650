"""`spirvm hunt`"""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field

import click

from frontends.programs import which
from spirvm.commands import output
from spirvm.commands.comparing import compile_option, compile_words, device_option
from spirvm.commands.corpus import checked_limits, results_of, resumed_text
from spirvm.commands.corpus_options import CorpusFlags, corpus_options
from spirvm.diagnostics.status import Status
from spirvm.diagnostics.text import plural, printable
from spirvm.host import files
from spirvm.host.errors import BadInput
from spirvm.verify.corpus.jobs import Job, Result
from spirvm.verify.corpus.junit import junit
from spirvm.verify.corpus.results import STATUSES
from spirvm.verify.corpus.sweep import groups
from spirvm.verify.hunt import csmith
from spirvm.verify.hunt.builds import MODULE, SOURCE
from spirvm.verify.hunt.reproducer import Reproducer
from spirvm.verify.hunt.search import Hunt, Sighting, require_working

_SERVER = "spirvm.commands.hunt_tasks"


@dataclass
class Fault:
    name: str
    known: bool
    outcome: str
    programs: list[int] = field(default_factory=list)
    source: str | None = None  # the reproducer's path
    report: str | None = None
    complete: bool = False  # whether its reduction is


def _stamps(commands: Sequence[str]) -> tuple[int, ...]:
    """A rebuilt compiler may answer differently, so each file that a command names counts."""
    paths = [which(word) or word for word in compile_words(commands, "--compiler")]
    return tuple(os.stat(path).st_mtime_ns for path in paths if os.path.isfile(path))


def _save(folder: str, sighting: Sighting, made: Reproducer) -> str:
    """Gives the path without its suffix. A new fault is named by what it reduced to."""
    words = re.findall(
        r"[a-z]{2,}", f"{sighting.outcome} {sighting.producer} {sighting.symptom}".lower()
    )
    digest = hashlib.sha256(made.source.encode()).hexdigest()[:6]
    name = made.known or f"{'-'.join(words[:8])}-{digest}"
    stem = os.path.join(folder, "known" if made.known else "new", name)
    os.makedirs(os.path.dirname(stem), exist_ok=True)
    for suffix, text in ((".cl", made.source), (".md", output.harmless(made.report))):
        with files.replacing(stem + suffix) as file:
            file.write(text.encode())
    return stem


def _faults(
    grouped: dict[str, list[Sighting]], reduced: dict[str, Reproducer], folder: str
) -> list[Fault]:
    """Groups that reduce to one known fault, or to one source, are merged."""
    faults: dict[str, Fault] = {}
    longest_first = sorted(reduced, key=lambda group: -len(reduced[group].source))
    for group in [*(group for group in grouped if group not in reduced), *longest_first]:
        first, made = grouped[group][0], reduced.get(group)
        known, stem = (made or first).known, made and _save(folder, first, made)
        name = known or first._replace(known=None).group
        fault = faults.setdefault(known or stem or name, Fault(name, bool(known), first.outcome))
        fault.programs = sorted({*fault.programs, *(each.program for each in grouped[group])})
        if made:
            fault.source, fault.report, fault.complete = f"{stem}.cl", f"{stem}.md", made.complete
    return sorted(
        faults.values(), key=lambda each: (not each.known, -len(each.programs), each.name)
    )


def _lines(
    faults: Sequence[Fault], errors: Sequence[Result], tried: Sequence[Result]
) -> Iterator[str]:
    for fault in faults:
        word, count = "known" if fault.known else "NEW", plural(len(fault.programs), "program")
        yield f"{word} ({count}): {printable(fault.name, 1000)}"
        if fault.report and not fault.known:
            yield f"  {fault.report}" + ", which may shrink further" * (not fault.complete)
    for group in groups(errors):
        names = group["names"]
        said = printable(f"such as {names[0]}): {group['summary']}", 1000)
        yield f"unfinished ({len(names):,}, {said}"
    new = sum(not fault.known for fault in faults)
    failing = len({program for fault in faults for program in fault.programs})
    yield (
        f"{plural(len(tried), 'program')}{resumed_text(tried)}, of which {failing:,} failed:"
        f" {plural(new, 'new group')}, {plural(len(faults) - new, 'known fault')}"
    )


def _check_commands(commands: Sequence[str], compile_options: Sequence[str]) -> None:
    if commands and compile_options:
        raise click.UsageError("--cc is for the installed compilers: put the options in --compiler")
    for each in commands:
        compile_words([each], "--compiler")
        if SOURCE not in each or MODULE not in each:
            raise BadInput(f"--compiler needs both {SOURCE} and {MODULE}: {printable(each, 200)}")


@click.command("hunt")
@click.option(
    "--count",
    type=click.IntRange(1, 10**7),
    default=100,
    show_default=True,
    metavar="N",
    help="How many programs.",
)
@click.option("--seed", type=click.IntRange(0), default=0, metavar="S", help="Which programs.")
@click.option(
    "-o",
    "--output",
    "folder",
    default="found",
    show_default=True,
    metavar="FOLDER",
    help="Where reproducers, reports and results go.",
)
@compile_option
@click.option(
    "--compiler",
    "commands",
    multiple=True,
    metavar="COMMAND",
    help=f"Build with this shell command, which turns {SOURCE} into {MODULE}, and not with the"
    " installed compilers. May be repeated.",
)
@device_option
@click.option(
    "--reduce",
    "chosen",
    type=click.Choice(["all", "new", "none"]),
    default="all",
    show_default=True,
    help="Which faults get a reproducer.",
)
@corpus_options
@output.json_option
def command(
    count: int,
    seed: int,
    folder: str,
    compile_options: Sequence[str],
    commands: tuple[str, ...],
    device: str | None,
    chosen: str,
    as_json: bool,
    **given: object,
) -> None:
    """Generate programs, build each in every way, and hold the builds to an oracle.

    Failures are grouped, and one of each group is reduced and saved with a report. The same
    command goes on where it was stopped. The exit status is 1 if a fault is new.
    """
    flags = CorpusFlags.take(given)
    _check_commands(commands, compile_options)
    hunt = Hunt(seed, compile_words(compile_options), commands, device, csmith.is_installed())
    if flags.scheduler is None:
        require_working(hunt)
    os.makedirs(folder, exist_ok=True)
    flags = flags._replace(results=flags.results or os.path.join(folder, "results.jsonl"))
    limits, stamps = checked_limits(flags, []), _stamps(commands)

    grouped: dict[str, list[Sighting]] = {}
    reproducers: dict[str, Reproducer] = {}

    def keep(result: Result) -> None:
        """At once, so that a hunt that is stopped has something to show."""
        if (group := result["name"]) in grouped and result["report"]:
            reproducers[group] = Reproducer(**result["report"])
            _save(folder, grouped[group][0], reproducers[group])

    def run(requests: Mapping[str, int | Sighting], noun: str) -> list[Result]:
        jobs = [
            Job(_SERVER, noun, name, (), None, limits, (), (hunt, request, stamps))
            for name, request in requests.items()
        ]
        return results_of(jobs, flags.results, flags, noun, keep) if jobs else []

    tried = run({f"program {index}": index for index in range(count)}, "programs")
    found = [Sighting(**each) for r in tried if r["report"] for each in r["report"]["failures"]]
    for each in sorted(found, key=lambda each: hunt.is_by_csmith(each.program)):  # slow to reduce
        grouped.setdefault(each.group, []).append(each)
    firsts = sorted((members[0] for members in grouped.values()), key=lambda each: bool(each.known))
    wanted = [each for each in firsts if chosen == "all" or (chosen == "new" and not each.known)]
    reduced = run({each.group: each for each in wanted}, "reductions")
    faults = _faults(grouped, reproducers, folder)

    errors = [result for result in (*tried, *reduced) if not result["report"]]
    statuses = [Status.FINE if fault.known else Status.RESULTS_DIFFER for fault in faults]
    status = Status(min([0, *statuses, *(e["exit_status"] for e in errors)], key=STATUSES.index))
    if flags.junit:
        with files.replacing(flags.junit) as file:
            file.write(junit("spirvm.hunt", tried))
    if as_json:
        head = {**status.data, "programs": count}
        output.emit_json(head | {"faults": [*map(asdict, faults)], "unfinished": errors})
    else:
        output.say("\n".join(_lines(faults, errors, tried)))
    raise click.exceptions.Exit(status)
