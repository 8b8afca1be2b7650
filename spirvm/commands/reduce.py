"""`spirvm reduce`"""

import math
import os
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from spirvm.commands import output
from spirvm.commands.comparing import (
    compile_option,
    device_option,
    rounds_option,
    settings_of,
    split,
)
from spirvm.commands.describing import describe
from spirvm.commands.modules import shell_word
from spirvm.commands.options import (
    ARGUMENT_HELP,
    LaunchCommand,
    LaunchFlags,
    check_launch_file,
    launch_options,
)
from spirvm.commands.status import classify
from spirvm.diagnostics import Cancelled, Error, InvalidModule, LimitReached, Unsupported
from spirvm.diagnostics.status import Status
from spirvm.diagnostics.text import printable
from spirvm.host import files, saved
from spirvm.host.arguments import ArgumentReader
from spirvm.host.errors import BadInput, about
from spirvm.host.files import is_source
from spirvm.host.launch import SAVED_SUFFIX
from spirvm.verify.diff.comparison import Compared, Comparison
from spirvm.verify.diff.rounds import (
    Settings,
    comparisons,
    gravest,
    saved_comparison,
)
from spirvm.verify.diff.tally import tally
from spirvm.verify.diff.text import render_comparison
from spirvm.verify.diff.verdicts import Verdict
from spirvm.verify.reduce.search import Reducer
from spirvm.verify.reduce.source_failure import SourceFailure
from spirvm.verify.subject import Subject

_ERRORS: dict[Verdict, type[Error]] = {
    Verdict.INVALID_MODULE: InvalidModule,
    Verdict.COMPILER_CRASHED: InvalidModule,
    Verdict.LIMIT_REACHED: LimitReached,
}
_OF_BUILDS = (Verdict.INVALID_MODULE, Verdict.COMPILER_CRASHED, Verdict.BUILD_REFUSED)


def _failure(
    first: str, second: str | None, flags: LaunchFlags, settings: Settings
) -> Compared | tuple[str, str | None]:
    """For a build of a source that has no valid module, its label and the kernel."""
    failure: Compared | None
    if first.lower().endswith(SAVED_SUFFIX):
        failure = saved_comparison(first, settings).run()
    elif second or settings.device is not None or is_source(first):
        found = list(comparisons(first, second, settings))
        data, failure, _ = gravest([each for each in found if each.failure] or found)
        if not failure and data["reason"]:
            labels = [label for label in data["modules"] if data["reason"].startswith(f"{label}: ")]
            if labels and data["verdict"] in _OF_BUILDS and is_source(first):
                return labels[0], data["kernel"]
            raise _ERRORS.get(data["verdict"], Unsupported)(data["reason"])
    else:
        launch, program, *_ = describe(first, settings.arguments, flags, ArgumentReader())
        launch = launch.packed(program.kernels[launch.kernel])._replace(options=settings.options())
        subject = Subject(first, launch.module, launch.spec_constants, launch.made_by)
        failure = Comparison([subject], launch).run()
    if not failure or failure.verdict is Verdict.AGREE:
        raise BadInput("there is nothing to reduce: no difference, and no undefined behaviour")
    if failure.verdict in (Verdict.UNDEFINED_IN_BOTH, Verdict.UNDEFINED):  # one module shows it
        return Comparison(failure.comparison.subjects[:1], failure.comparison.launch).run()
    return failure


def _measure(outcome: Compared) -> dict[str, Any]:
    subjects, launch = outcome.comparison[:2]
    return {
        "instructions": [len(subject.module.binary.instructions) for subject in subjects],
        "work_items": math.prod(launch.global_size),
        "buffer_bytes": sum(getattr(argument, "nbytes", 0) for argument in launch.arguments),
    }


def _change_text(before: dict[str, Any], after: dict[str, Any]) -> str:
    def numbers(sizes: int | list[int]) -> str:
        return " and ".join(f"{size:,}" for size in (sizes if isinstance(sizes, list) else [sizes]))

    nouns = {
        "instructions": "instructions",
        "work_items": "work-items",
        "buffer_bytes": "bytes of buffers",
    }
    return "\n".join(
        f"{noun}: {numbers(before[key])} -> {numbers(after[key])}" for key, noun in nouns.items()
    )


def _write(best: Compared, target: str, paths: Sequence[str]) -> None:
    saved.write(target, best.saved())
    for path, subject in zip(paths, best.comparison.subjects, strict=True):
        with files.replacing(path) as file:
            file.write(subject.code)


def _show_progress(reducer: Reducer) -> None:
    sizes = " and ".join(f"{size:,}" for size in reducer.sizes)
    output.overwrite(f"{sizes} instructions after {reducer.tests:,} tests")


def _reduce_source(source: SourceFailure, path: str) -> Status:
    try:
        source.run()
    except (KeyboardInterrupt, Cancelled) as error:
        return classify(error)[0]
    finally:
        with files.replacing(path) as file:
            file.write(source.reducer.best.encode(errors="surrogateescape"))
        output.overwrite("")
    return Status.FINE


def _source_data(source: SourceFailure, path: str) -> dict[str, Any]:
    lines = [len(text.splitlines()) for text in (source.original, source.reducer.best)]
    return {
        "path": path,
        "lines": lines,
        "tests": source.reducer.tests,
        "complete": source.complete,
    }


def _source_text(data: dict[str, Any]) -> str:
    before, after = data["lines"]
    more = ", and may shrink further" * (not data["complete"])
    return f"lines of source: {before:,} -> {after:,}, in {printable(data['path'], 1000)}{more}"


def _end_with_source(data: dict[str, Any], reason: str, status: Status, as_json: bool) -> NoReturn:
    if as_json:
        outcome = {"complete": data["complete"], "source": data, "reason": reason}
        output.emit_json(status.data | outcome)
    else:
        output.say(f"{printable(reason, 1000)}\n{_source_text(data)}")
    raise click.exceptions.Exit(status)


@click.command("reduce", cls=LaunchCommand, epilog=ARGUMENT_HELP)
@click.argument("first", metavar="A")
@click.argument("rest", nargs=-1, metavar="[B] [ARG]...")
@launch_options
@rounds_option
@device_option
@compile_option
@click.option(
    "-o",
    "--output",
    "target",
    default=f"reduced{SAVED_SUFFIX}",
    show_default=True,
    metavar=f"FILE{SAVED_SUFFIX}",
    help="The saved launch to write. Its modules and source are written beside it.",
)
@click.option(
    "--effort",
    type=click.IntRange(1),
    default=1,
    help="Do up to this many times the usual work on a kernel with long loops.",
)
@output.json_option
def command(
    first: str,
    rest: Sequence[str],
    rounds: int,
    device: str | None,
    compile_options: Sequence[str],
    target: str,
    effort: int,
    as_json: bool,
    **flags: Any,
) -> None:
    """Shrink what `diff` fails on, a saved launch, or one module with undefined behaviour.

    A source is shrunk first, and then its modules. If it is interrupted, it writes the smallest
    that it has found.
    """
    second, arguments = split(first, rest, device)
    given = LaunchFlags(**flags)
    settings = settings_of(given, arguments, rounds, device, compile_options)
    inputs = [first, second or first]
    check_launch_file(target, inputs)
    failure = _failure(first, second, given, settings)
    stem, status, shrunk = os.path.splitext(target)[0], Status.FINE, None
    sides = len(failure.comparison.subjects) if isinstance(failure, Compared) else 0
    paths = [stem + ending for ending in ([], [".spv"], [".a.spv", ".b.spv"])[sides]]
    sources = [stem + os.path.splitext(first)[1]] * is_source(first)
    if sources and os.path.exists(sources[0]) and os.path.samefile(sources[0], first):
        sources = [".reduced".join(os.path.splitext(sources[0]))]
    for path in (*paths, *sources):
        with about(printable(path)):
            files.check_destination(path, inputs)

    start = failure
    if sources:
        source = SourceFailure(first, settings.compile_options, failure, output.overwrite, effort)
        status = _reduce_source(source, sources[0])
        start, shrunk = source.best or start, _source_data(source, sources[0])
        if source.refusal:
            _end_with_source(shrunk, source.refusal.reason, status, as_json)
    if not isinstance(failure, Compared) or not isinstance(start, Compared):
        raise BadInput("there is nothing to reduce: the build did not fail again")

    reducer = Reducer(start, _show_progress, effort)
    try:
        if status is Status.FINE:
            reducer.run()
        _write(reducer.best, target, paths)
    except BaseException as error:  # which may have come in the middle of writing
        _write(reducer.best, target, paths)
        if not isinstance(error, KeyboardInterrupt | Cancelled):
            raise
        status = classify(error)[0]
        reducer.confirm()  # only now, since a kill may follow
        _write(reducer.best, target, paths)
    finally:
        output.overwrite("")

    described = tally(reducer.best.comparison, [(reducer.best, None)]).data
    described["modules"][: len(paths)] = paths
    sizes = {"before": _measure(failure), "after": _measure(reducer.best)}
    if as_json:
        data = {"tests": reducer.tests, "saved_launch": target, "modules": paths, "source": shrunk}
        data["complete"] = reducer.complete and status is Status.FINE
        output.emit_json(status.data | sizes | data | {"comparison": described})
    else:
        output.say(f"{render_comparison(described)}\n{_change_text(**sizes)}")
        if shrunk:
            output.say(_source_text(shrunk))
        if status is not Status.FINE:
            output.say("it was interrupted, and may shrink further")
        elif reducer.complete and not reducer.listings:
            output.say("the modules are as they were: even tidying them loses the failure")
        elif not reducer.complete:
            output.say(f"it may shrink further with --effort {4 * effort}")
        if reducer.sliced_only and not sources:
            output.say(
                "the modules compute the result in unlike ways, so all that it depends on was kept."
                " For a smaller case, reduce their source: spirvm reduce SOURCE.cl"
            )
        again = "diff" if len(described["modules"]) == 2 else "run"
        output.say(f"to see it again: spirvm {again} {shell_word(target)}")
    raise click.exceptions.Exit(status)
