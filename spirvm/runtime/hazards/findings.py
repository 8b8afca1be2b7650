"""What the findings about a host's commands have in common."""

from spirvm.diagnostics import Error, Finding, Place
from spirvm.diagnostics.policy import is_allowed
from spirvm.memory.storage import Storage
from spirvm.runtime.commands.command import Command
from spirvm.runtime.objects.context import Context, in_test
from spirvm.runtime.objects.event import Event


def describe(command: Command, event: Event) -> str:
    assert event.queue
    return f"{command.title} on queue {event.queue.number}"


def place_of(storage: Storage, start: int, length: int) -> Place:
    label = "a buffer" if storage.address is None else storage.label
    return Place("", label, "global", len(storage.data), start, length)


def tell(
    context: Context, finding: Finding, cause: object = None, event: Event | None = None
) -> bool:
    """Report it, unless the user does not want it. `cause` keeps apart findings with no site."""
    options = context.platform.settings.options
    if finding.kind not in options.checks:
        return False
    if is_allowed(finding, options.allow):
        context.note_allowed([finding], options.allow)
        return False
    context.report(finding, (finding.message, cause), event.with_context if event else in_test)
    return True


def tell_of_command(event: Event, finding: Finding, cause: object = None) -> None:
    context = event.context
    if tell(context, finding, cause, event) and context.platform.settings.options.fail_fast:
        raise Error("a command was stopped at its first finding")
