"""Runs `check` or `diff` over a corpus, and reports on it."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

import frontends
import spirvm
from frontends import cache
from frontends.programs import which
from spirvm.commands import output
from spirvm.commands.corpus_options import DEFAULT_MEMORY, DEFAULT_SECONDS, CorpusFlags
from spirvm.diagnostics.status import Status
from spirvm.diagnostics.system import cores, require_posix
from spirvm.diagnostics.text import plural, printable
from spirvm.host import files
from spirvm.host.errors import BadInput, about
from spirvm.verify.corpus import pools
from spirvm.verify.corpus.jobs import Job, Limits, Result, find
from spirvm.verify.corpus.junit import junit
from spirvm.verify.corpus.results import STATUSES, journal
from spirvm.verify.corpus.sweep import groups, sweep

if TYPE_CHECKING:
    from spirvm.verify.diff.rounds import Settings

Inputs = dict[str, tuple[str, ...]]  # by name: the paths that one job is given
_SERVER = "spirvm.commands.corpus_tasks"
_PACKAGES = ("spirvm", "extinst", "frontends")
_NAMES_SHOWN = 5


def each_file(paths: Sequence[str], suffixes: tuple[str, ...]) -> Inputs:
    found: list[str] = []
    for path in paths:
        os.stat(path)
        if not os.path.isdir(path):
            found.append(path)
        elif inside := [os.path.join(path, name) for name in find(path, suffixes)]:
            found += inside
        else:
            raise BadInput(f"{printable(path)} holds no file that ends in {', '.join(suffixes)}")
    return {path: (path,) for path in found}


def each_pair(first: str, second: str, suffixes: tuple[str, ...]) -> Inputs:
    """By relative path. A file that one folder lacks fails its own job."""
    names = sorted({*find(first, suffixes), *find(second, suffixes)})
    if not names:
        raise BadInput(f"neither folder holds a file that ends in {', '.join(suffixes)}")
    return {name: (os.path.join(first, name), os.path.join(second, name)) for name in names}


def _tools() -> list[object]:
    """A rebuilt compiler, validator or spirvm may answer differently."""
    paths = [which("spirv-val"), which("spirv-as")]
    paths += [path for p in frontends.installed_producers() for path in (p.clang, p.translator)]
    root = Path(spirvm.__file__).parents[1]
    ours = [path for name in _PACKAGES for path in (root / name).rglob("*.py")]
    newest = max((path.stat().st_mtime_ns for path in ours), default=0)
    return [newest, *((s.st_size, s.st_mtime_ns) for s in map(os.stat, filter(None, paths)))]


def _unfinished(task: str, given: Sequence[str], settings: object) -> str | None:
    """Where a run with no `--results` keeps them until it is complete."""
    if folder := cache.default_folder():
        with suppress(OSError):
            (folder / "corpora").mkdir(parents=True, exist_ok=True)
            key = cache.key_of(task, settings, *map(os.path.abspath, given))
            if os.access(folder / "corpora", os.W_OK):
                return str(folder / "corpora" / f"{key[:32]}.jsonl")
    return None


def results_of(
    jobs: Sequence[Job],
    path: str | None,
    flags: CorpusFlags,
    noun: str = "modules",
    on_result: Callable[[Result], object] = lambda _: None,
) -> list[Result]:
    require_posix("a run over several modules")
    where = pools.local(min(flags.jobs or cores(), len(jobs)))
    if flags.scheduler is not None:
        where = pools.cluster(flags.scheduler, output.remark)
    found: dict[str, Result] = {}
    with (
        where as pool,
        journal(path, bool(flags.results)) as kept,
        output.progress(noun) as show,
    ):

        def tick() -> None:
            if show:
                show(len(found), len(jobs))

        for result in sweep(jobs, pool, kept, [flags.scheduler, *_tools()], tick):
            word = Status(result["exit_status"]).word
            found[result["name"]] = {"name": result["name"], **result, "status": word}
            on_result(result)
            tick()
    return [found[job.name] for job in jobs]


def _is_incomplete(result: Result) -> bool:
    report = result.get("report")
    return isinstance(report, dict) and bool(report.get("incomplete"))


def _names(names: Sequence[str]) -> Iterator[str]:
    yield from (f"  {printable(name, 1000)}" for name in names[:_NAMES_SHOWN])
    if len(names) > _NAMES_SHOWN:
        yield f"  and {len(names) - _NAMES_SHOWN:,} more"


def resumed_text(results: Sequence[Result]) -> str:
    resumed = sum(result["resumed"] for result in results)
    return f" ({resumed:,} from an earlier run)" * bool(resumed)


def _lines(data: dict[str, Any]) -> Iterator[str]:
    for group in data["groups"]:
        names = group["names"]
        yield f"{group['status']} ({len(names):,}): {printable(group['summary'], 1000)}"
        yield from _names(names)
    if incomplete := data["incomplete"]:
        yield f"incomplete ({len(incomplete):,}): something was left unchecked, as each report says"
        yield from _names(incomplete)
    counts = ", ".join(f"{count:,} {word}" for word, count in data["counts"].items())
    counts += f"; {len(incomplete):,} incomplete" * bool(incomplete)
    yield f"{plural(len(data['results']), 'module')}: {counts}{resumed_text(data['results'])}"


def checked_limits(flags: CorpusFlags, paths: list[str]) -> Limits:
    """Refuses flags that conflict, or that would write over one of the `paths`."""
    if flags.jobs and flags.scheduler is not None:
        raise click.UsageError("--jobs is for this machine: a cluster runs one job a thread")
    for option, path in (("--results", flags.results), ("--junit", flags.junit)):
        if path is not None:
            with about(f"{option} {printable(path)}"):
                files.check_destination(path, paths)
    if (
        flags.results
        and flags.junit
        and Path(flags.results).resolve() == Path(flags.junit).resolve()
    ):
        raise click.UsageError("--results and --junit name the same file")
    return Limits(flags.time_limit or DEFAULT_SECONDS, flags.memory_limit or DEFAULT_MEMORY)


def run_corpus(
    task: str,
    given: Sequence[str],
    inputs: Inputs,
    settings: "Settings | None",
    flags: CorpusFlags,
    as_json: bool,
    include_folders: tuple[str, ...] = (),
) -> NoReturn:
    limits = checked_limits(flags, [path for each in inputs.values() for path in each])
    jobs = [Job(_SERVER, task, *each, settings, limits, include_folders) for each in inputs.items()]
    kept_in = flags.results or _unfinished(task, given, settings)
    results = results_of(jobs, kept_in, flags)

    counts = Counter(result["exit_status"] for result in results)
    status = Status(min(counts, key=STATUSES.index))
    data = {
        **status.data,
        "counts": {Status(code).word: counts[code] for code in sorted(counts)},
        "groups": [{"status": Status(g["exit_status"]).word, **g} for g in groups(results)],
        "incomplete": [result["name"] for result in results if _is_incomplete(result)],
        "results": results,
    }
    if not as_json:
        output.say("\n".join(_lines(data)))
    if flags.junit:
        with files.replacing(flags.junit) as file:
            file.write(junit(f"spirvm.{task}", results))
    if as_json:
        output.emit_json(data)
    if kept_in and not flags.results:
        Path(kept_in).unlink(missing_ok=True)
    raise click.exceptions.Exit(status)
