"""Runs a module's Finalizer entry points, which belong to no queue."""

from typing import TYPE_CHECKING

from spirvm.diagnostics import Error
from spirvm.engine.outcomes import kept
from spirvm.engine.request import Options, Outcome
from spirvm.runtime.commands.command import checkers
from spirvm.runtime.commands.telling import Teller
from spirvm.runtime.float_mode import DefaultFloatMode
from spirvm.runtime.objects.context import Context

if TYPE_CHECKING:  # a host that builds nothing loads no instruction
    from spirvm.engine.executable import Executable


def finalize(executable: "Executable", options: Options, earlier: Outcome) -> Outcome:
    """Adds the finalizers' outcome to that of the program's last launch."""
    watched = options._replace(observers=checkers(options.checks), probe=None)
    return executable.finalize(watched, earlier)


def finalize_and_tell(executable: "Executable", context: Context, origin: int) -> None:
    """For a program that is released or rebuilt, where there is nobody to raise to."""
    options, name = context.platform.settings.options, executable.module.destructors[0].name
    try:
        with DefaultFloatMode():
            outcome = finalize(executable, options, Outcome([], [], b""))
    except Error as error:
        outcome = kept(error)
        context.say(f"spirvm: a finalizer failed: {error}")
    Teller(context, name, origin, options).finish(outcome)
