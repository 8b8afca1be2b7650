"""The command line. Each command is a module here that exports `command`."""

import gc
import signal
import sys
import time
from contextlib import suppress
from importlib import import_module

import click

from spirvm import __version__
from spirvm.commands.output import WANTS_JSON, remark
from spirvm.commands.status import (
    Terminated,
    classify,
    report_failure,
    salvaged_data,
    salvaged_text,
)
from spirvm.commands.streams import Streams
from spirvm.diagnostics.status import Status

# The summaries are here so that `spirvm --help` imports no command.
COMMANDS = {
    "run": "Run a kernel.",
    "check": "Validate modules, and say what spirvm cannot run.",
    "diff": "Run two modules on the same inputs, and say whether they agree.",
    "reduce": "Shrink a failing launch and its modules.",
    "debug": "Step through a kernel, forwards and backwards, and look at its variables.",
    "hunt": "Generate programs, and find those that a compiler gets wrong.",
    "trace": "Show one work-item's instructions and values.",
    "profile": "Count a launch's instructions and memory traffic, and show its coverage.",
    "info": "Show a module's kernels and requirements.",
    "cc": "Compile OpenCL C to SPIR-V with an installed clang.",
    "exec": "Run an OpenCL program with spirvm as its only platform.",
    "icd": "Register spirvm beside the other OpenCL platforms, or remove it.",
}
_GRACE_SECONDS = 2.0


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return import_module(f"spirvm.commands.{cmd_name}").command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (click.exceptions.Exit, click.exceptions.NoArgsIsHelpError):
            raise
        except (Exception, KeyboardInterrupt) as error:
            status, _ = classify(error)
            with suppress(KeyboardInterrupt):  # a second one, to which click would give status 1
                as_json = ctx.meta.get(WANTS_JSON)
                if not as_json and (findings := salvaged_text(error)):
                    remark(findings)
                report_failure(error, status, salvaged_data(error) if as_json else None)
            ctx.exit(status)


@click.group("spirvm", cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="spirvm %(version)s")
def cli() -> None:
    """An OpenCL 3.1 device that runs SPIR-V on NumPy and reports undefined behaviour.

    Exit status: 0 fine, 1 results differ, 2 usage, 3 undefined behaviour, 4 invalid module,
    5 unsupported, 6 limit reached, 70 a bug in spirvm, 130 interrupted, 143 terminated.
    """


def _end_in_good_order() -> None:
    """SIGTERM and SIGHUP raise Terminated. `timeout` sends its signal twice, which counts once."""
    quiet_until = 0.0

    def terminate(number: int, frame: object) -> None:
        nonlocal quiet_until
        if time.monotonic() >= quiet_until:
            quiet_until = time.monotonic() + _GRACE_SECONDS
            raise Terminated

    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, terminate)


def main() -> None:
    # Imports make many objects and little garbage, and so does a launch.
    gc.set_threshold(200_000)
    streams = Streams()
    _end_in_good_order()
    try:
        cli(prog_name="spirvm")
    except SystemExit as ending:
        if streams.lost_output() and not ending.code:
            sys.exit(Status.LIMIT_REACHED)
        raise
    finally:
        gc.freeze()  # spares the interpreter a last collection on its way out
