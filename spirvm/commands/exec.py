"""`spirvm exec`: run an OpenCL program with spirvm as its only platform."""

import errno
import os
import signal
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from frontends.scratch import scratch_folder
from spirvm.commands.made_by import made_by_option
from spirvm.commands.output import remark
from spirvm.commands.report_files import ReportFiles, report_options
from spirvm.commands.settings import Rules, setting_option, suppressions_option, together
from spirvm.commands.summary import Summary
from spirvm.diagnostics.library_faults import DEFAULT_RULES
from spirvm.diagnostics.suppressions import read_suppressions
from spirvm.diagnostics.system import require_posix
from spirvm.diagnostics.text import quoted
from spirvm.host.files import replacing
from spirvm.icd import vendors
from spirvm.icd.listener import Listener
from spirvm.runtime.settings import (
    GRAPH_VARIABLE,
    LOG_VARIABLE,
    SETTINGS,
    STATISTICS_VARIABLE,
    SUPPRESSIONS_VARIABLE,
    TALLY_VARIABLE,
    read_settings,
)

_CANNOT_RUN, _NOT_FOUND, _SIGNALLED = 126, 127, 128  # as in a shell
_PASSED_ON = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")


def _users_environment() -> dict[str, str]:
    """In the C locale Python sets LC_CTYPE for itself, which must not reach the command."""
    environment = dict(os.environ)
    with suppress(OSError):
        given = Path("/proc/self/environ").read_bytes().split(b"\0")
        environment.pop("LC_CTYPE", None)
        for name, _, value in (os.fsdecode(each).partition("=") for each in given):
            if name == "LC_CTYPE":
                environment[name] = value
    return environment


def _in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def _run(words: tuple[str, ...], environment: dict[str, str]) -> int:
    try:
        child = subprocess.Popen(words, env=environment, close_fds=False)
    except OSError as error:
        remark(f"spirvm: cannot run {quoted(words[0])}: {error.strerror}")
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_RUN

    def pass_on(number: int, frame: object) -> None:
        # A terminal sends its own signals to the command as well.
        if number not in (signal.SIGINT, signal.SIGQUIT) or not _in_foreground():
            child.send_signal(number)

    numbers = [getattr(signal, name) for name in _PASSED_ON]
    before = [signal.signal(number, pass_on) for number in numbers]
    try:
        status = child.wait()
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
    return status if status >= 0 else _SIGNALLED - status


def _start_log(path: str) -> str:
    """The command's processes append to it as they go, so that it survives their crash."""
    if path == "-":
        return path
    with open(path, "wb"):
        return os.path.abspath(path)


_DEFAULTS = "\n\n".join(
    ["The default suppressions:", *(f"{rule}  # {why}" for rule, why in DEFAULT_RULES.items())]
)


def _start_captures(folder: str) -> str:
    """A folder that cannot be written is refused before the command runs."""
    os.makedirs(folder, exist_ok=True)
    if not os.access(folder, os.W_OK | os.X_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), folder)
    return folder


@click.command("exec", epilog=_DEFAULTS, context_settings={"allow_interspersed_args": False})
@together(*(setting_option(setting, multiple=True) for setting in SETTINGS))
@suppressions_option
@report_options
@made_by_option
@click.option("--log", metavar="FILE", help="Write a line for each OpenCL call; - is stderr.")
@click.option("--graph", metavar="FILE", help="Write the commands and their order as Graphviz DOT.")
@click.option("--statistics", is_flag=True, help="Show each kernel's launches, time and engine.")
@click.argument("words", metavar="[--] COMMAND...", nargs=-1, required=True)
def command(
    words: tuple[str, ...],
    log: str | None,
    graph: str | None,
    statistics: bool,
    suppressions: Rules | None,
    report_path: str | None,
    rules_path: str | None,
    **given: str | None,
) -> None:
    """Run an OpenCL program with spirvm as its only platform.

    Findings go to stderr, once for each cause. The exit status is the command's, except that 0
    becomes 3 if it or a child process had a finding.

    Each option but --statistics and those that write a file is also an environment variable:
    --local-memory is SPIRVM_LOCAL_MEMORY.
    """
    require_posix("the OpenCL driver")
    if graph == "-" or (graph and log and os.path.realpath(graph) == os.path.realpath(log)):
        raise click.UsageError("--graph needs a file of its own")
    environment = _users_environment()
    for setting in SETTINGS:
        if (text := given[setting.name]) is not None:
            try:
                setting.parse(text)
            except ValueError as error:
                raise click.BadParameter(str(error), param_hint=f"'{setting.flag}'") from None
            environment[setting.variable] = text
    paths = environment.pop(SUPPRESSIONS_VARIABLE, "").split(os.pathsep)
    try:
        settings = read_settings(environment)
        if suppressions is None:
            suppressions = read_suppressions(filter(None, paths))
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    reports = ReportFiles(report_path, rules_path)
    reports.check(paths, (log, graph))
    if settings.capture:
        environment["SPIRVM_CAPTURE"] = _start_captures(settings.capture)
    rules = (
        dict.fromkeys(sorted(settings.options.allow - DEFAULT_RULES.keys()), "--allow")
        | suppressions
    )
    with scratch_folder() as folder, ExitStack() as files:
        # Opened now, so that a bad path is refused before the command runs.
        drawing = files.enter_context(replacing(graph)) if graph else None
        pieces = folder / "graph"
        if drawing:
            pieces.touch()
            environment[GRAPH_VARIABLE] = str(pieces)
        if statistics:
            environment[STATISTICS_VARIABLE] = "1"
        if log:
            environment[LOG_VARIABLE] = _start_log(log)
        if suppressions:
            # A copy, since the command may change its folder, and a pipe can be read only once.
            copy = folder / "suppressions"
            copy.write_text("\n".join(map(str, suppressions)), "utf-8", "surrogateescape")
            environment[SUPPRESSIONS_VARIABLE] = str(copy)
        vendors.register(folder, link=True)
        environment.pop("OCL_ICD_FILENAMES", None)
        environment["OCL_ICD_VENDORS"] = str(folder)
        # DPC++ hides the platforms that it does not know, and prefers its other back ends.
        environment.setdefault("SYCL_DEVICE_ALLOWLIST", "BackendName:opencl")
        if settings.source:  # PyOpenCL's cache of binaries would outlive a change of compiler
            environment.setdefault("PYOPENCL_NO_CACHE", "1")
        with Listener(folder / "tally") as heard:
            status = _run(words, environment | {TALLY_VARIABLE: str(heard.path)})
        summary = Summary(heard, rules, settings, status)
        try:
            reports.write(summary.results(), summary.data())
        finally:
            summary.show(statistics)
        if drawing:
            drawing.write(b"digraph commands {\n  node [shape=box];\n%s}\n" % pieces.read_bytes())
    raise click.exceptions.Exit(summary.status)
