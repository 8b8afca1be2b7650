"""Runs a module's Initializer and Finalizer entry points, which belong to no queue."""

from collections.abc import Callable
from functools import partial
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


def _run_and_tell(
    run: Callable[[Options], Outcome], what: str, name: str, context: Context, origin: int
) -> None:
    options = context.platform.settings.options
    try:
        with DefaultFloatMode():
            outcome = run(options._replace(observers=checkers(options.checks)))
    except Error as error:
        outcome = kept(error)
        context.say(f"spirvm: a {what} failed: {error}")
    Teller(context, name, origin, options).finish(outcome)


def finalize_and_tell(executable: "Executable", context: Context, origin: int) -> None:
    """For a program that is released or rebuilt, where there is nobody to raise to."""
    run = partial(executable.finalize, earlier=Outcome([], [], b""))
    _run_and_tell(run, "finalizer", executable.module.destructors[0].name, context, origin)


def construct_and_tell(executable: "Executable", context: Context, origin: int) -> None:
    """For a host that uses a program's variables before any of its kernels."""
    if constructors := executable.module.constructors:
        _run_and_tell(executable.construct, "constructor", constructors[0].name, context, origin)
