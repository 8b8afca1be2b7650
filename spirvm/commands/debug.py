"""`spirvm debug`"""

import os
import sys
from collections.abc import Sequence
from typing import Any

import click

from spirvm.commands import output
from spirvm.commands.describing import Described, describe
from spirvm.commands.made_by import made_by
from spirvm.commands.options import ARGUMENT_HELP, LaunchCommand, LaunchFlags, launch_options
from spirvm.commands.status import classify
from spirvm.debug.commands import COMMANDS
from spirvm.debug.console import Console
from spirvm.debug.errors import Refused
from spirvm.debug.session import Session
from spirvm.debug.terminal import interact, run_script
from spirvm.diagnostics.names import kernel_name
from spirvm.diagnostics.status import Status
from spirvm.diagnostics.text import quoted
from spirvm.host.arguments import ArgumentReader
from spirvm.ir.producers.table import VARIABLE as MADE_BY


class _Debugging:
    """The one session of this command, once it is open."""

    def __init__(self) -> None:
        self.opened: tuple[Described, Session] | None = None

    def open(self, module: str | None, arguments: Sequence[str], **flags: Any) -> Session:
        if module is None:
            raise click.UsageError("give a module or a saved launch")
        reader = ArgumentReader()
        described = describe(module, arguments, LaunchFlags(**flags), reader)
        for note in reader.notes:
            output.warn(note)
        self.opened = described, Session(described.launch, described.program)
        return self.opened[1]

    def status(self, otherwise: Status = Status.FINE) -> Status:
        """That of `run`, as far as the launch has got."""
        if not self.opened:
            return otherwise
        described, session = self.opened
        met = [stop.finding for stop in session.findings.values() if stop.finding]
        if error := session.machine.error:
            otherwise, _ = classify(error)
        return described.sort([*met, *session.unmet]).status(otherwise)

    def close(self) -> None:
        if self.opened:
            self.opened[1].close()


def _serve(debugging: _Debugging, given: dict[str, Any]) -> None:
    from spirvm.debug.dap.adapter import Adapter
    from spirvm.debug.dap.wire import Wire

    whole = click.get_current_context()

    def open_session(words: Sequence[str], folder: str) -> Session:
        if "\0" in "".join([folder, *words]):
            raise Refused("a name or an argument holds a null character")
        try:
            os.chdir(folder or os.curdir)
            if not words:
                return debugging.open(**given)
            with command.make_context("debug", [*words], help_option_names=[]) as context:
                del context.params["dap"]
                session, override = debugging.open(**context.params), os.environ.get(MADE_BY)
            whole.with_resource(made_by(override))  # going back may build the module again
            return session
        except (click.ClickException, OSError, MemoryError) as error:
            raise Refused(classify(error)[1]) from None

    Adapter(Wire(0, sys.stdout.buffer), open_session, debugging.status).serve()


def _converse(session: Session) -> Status:
    console = Console(session, COMMANDS, output.say, output.emit_printed)
    if not (sys.stdin and sys.stdin.isatty()):
        return Status.FINE if run_script(console, output.remark) else Status.USAGE
    name = quoted(kernel_name(session.state.launch.kernel))
    output.say(f"Kernel {name} is ready. `run` starts it, and `help` lists the commands.")
    if not session.program.has_lines:
        output.say("The module has no line numbers, so a step is an instruction.")
    interact(console, output.remark)
    return Status.FINE


@click.command("debug", cls=LaunchCommand, epilog=ARGUMENT_HELP)
@click.argument("module", required=False)
@click.argument("arguments", nargs=-1, metavar="[ARG]...")
@click.option("--dap", is_flag=True, help="Speak the Debug Adapter Protocol on stdin and stdout.")
@launch_options
def command(dap: bool, **given: Any) -> None:
    """Debug a kernel of MODULE, or a saved launch, with gdb's commands.

    It stops at each finding, and can run backwards. Commands come from the terminal, or from a
    script on stdin. With --dap, the editor may name the module and its arguments.
    """
    debugging, status = _Debugging(), Status.FINE
    if dap:
        _serve(debugging, given)
    else:
        status = debugging.status(_converse(debugging.open(**given)))
    debugging.close()
    raise click.exceptions.Exit(status)
