"""`spirvm hunt`"""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field

import click

from frontends.programs import which
from spirvm.commands import output
from spirvm.commands.comparing import compile_option, compile_words, device_option
from spirvm.commands.corpus import checked_limits, results_of
from spirvm.commands.corpus_options import CorpusFlags, corpus_options
from spirvm.commands.status import Status
from spirvm.diagnostics.text import printable
from spirvm.host import files
from spirvm.host.errors import BadInput
from spirvm.verify.corpus.jobs import Job, Result
from spirvm.verify.corpus.junit import junit
from spirvm.verify.corpus.results import STATUSES
from spirvm.verify.corpus.sweep import groups
from spirvm.verify.hunt import csmith
from spirvm.verify.hunt.builds import MODULE, SOURCE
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


def _save(fault: Fault, folder: str, source: str, report: str) -> None:
    stem = fault.name
    if not fault.known:
        words = "-".join(re.findall(r"[a-z]{2,}", stem.lower()))[:60].rstrip("-")
        stem = f"{words}-{hashlib.sha256(stem.encode()).hexdigest()[:6]}"
    stem = os.path.join(folder, "known" if fault.known else "new", stem)
    os.makedirs(os.path.dirname(stem), exist_ok=True)
    fault.source, fault.report = f"{stem}.cl", f"{stem}.md"
    for path, text in ((fault.source, source), (fault.report, output.harmless(report))):
        with files.replacing(path) as file:
            file.write(text.encode())


def _faults(
    grouped: dict[str, list[Sighting]], reduced: dict[str, Result], folder: str
) -> list[Fault]:
    """Groups that reduce to one known fault, or to one source, are merged."""
    faults: dict[object, Fault] = {}
    for group, members in grouped.items():
        first = members[0]
        made = reduced.get(group, {}).get("report")
        known = made["known"] if made else first.known
        name = known or first._replace(known=None).group
        key = known or (name if not made else (first.outcome, first.producer, made["source"]))
        fault = faults.setdefault(key, Fault(name, bool(known), first.outcome))
        fault.programs = sorted({*fault.programs, *(each.program for each in members)})
        if made and not fault.complete:
            _save(fault, folder, made["source"], made["report"])
            fault.complete = made["complete"]
    return sorted(
        faults.values(), key=lambda each: (not each.known, -len(each.programs), each.name)
    )


def _lines(
    faults: Sequence[Fault], errors: Sequence[Result], tried: Sequence[Result]
) -> Iterator[str]:
    for fault in faults:
        word, count = (
            "known" if fault.known else "NEW",
            output.plural(len(fault.programs), "program"),
        )
        yield f"{word} ({count}): {printable(fault.name, 1000)}"
        if fault.report and not fault.known:
            yield f"  {fault.report}" + ", which may shrink further" * (not fault.complete)
    for group in groups(errors):
        names = group["names"]
        said = printable(f"such as {names[0]}): {group['summary']}", 1000)
        yield f"unfinished ({len(names):,}, {said}"
    new, resumed = sum(not fault.known for fault in faults), sum(r["resumed"] for r in tried)
    failing = len({program for fault in faults for program in fault.programs})
    earlier = f" ({resumed:,} from an earlier run)" * bool(resumed)
    yield (
        f"{output.plural(len(tried), 'program')}{earlier}, of which {failing:,} failed:"
        f" {output.plural(new, 'new group')}, {output.plural(len(faults) - new, 'known fault')}"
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

    def run(requests: dict[str, object], noun: str) -> list[Result]:
        jobs = [
            Job(_SERVER, noun, name, (), None, limits, (), (hunt, request, stamps))
            for name, request in requests.items()
        ]
        return results_of(jobs, flags.results, flags, noun) if jobs else []

    tried = run({f"program {index}": index for index in range(count)}, "programs")
    grouped: dict[str, list[Sighting]] = {}
    for result in tried:
        for failure in (result["report"] or {}).get("failures", ()):
            grouped.setdefault(Sighting(**failure).group, []).append(Sighting(**failure))
    # Csmith's programs are the longest to reduce.
    picks = {
        group: min(each, key=lambda s: hunt.is_by_csmith(s.program))
        for group, each in grouped.items()
    }
    wanted = {"all": (False, True), "new": (False,), "none": ()}[chosen]
    reduced = run(
        {g: each for g, each in picks.items() if bool(each.known) in wanted}, "reductions"
    )
    faults = _faults(grouped, {result["name"]: result for result in reduced}, folder)

    errors = [result for result in (*tried, *reduced) if not result["report"]]
    statuses = [Status.FINE if fault.known else Status.RESULTS_DIFFER for fault in faults]
    status = Status(min([0, *statuses, *(e["exit_status"] for e in errors)], key=STATUSES.index))
    if flags.junit:
        with files.replacing(flags.junit) as file:
            file.write(junit("spirvm.hunt", tried))
    if as_json:
        head = {"status": status.word, "exit_status": int(status), "programs": count}
        output.emit_json(head | {"faults": [*map(asdict, faults)], "unfinished": errors})
    else:
        output.say("\n".join(_lines(faults, errors, tried)))
    raise click.exceptions.Exit(status)
