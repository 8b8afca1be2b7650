"""Runs a command under the checks of the host's use of memory, each loaded once it can apply."""

from typing import TYPE_CHECKING, Any

from spirvm.diagnostics import Kind
from spirvm.runtime.commands.command import Command

if TYPE_CHECKING:
    from spirvm.runtime.objects.event import Event


def perform(command: Command, event: "Event", in_order: bool = True) -> None:
    """`event.past` is what precedes the command, and afterwards holds the command too."""
    context, queue = event.context, event.queue
    assert queue
    scheduler = context.scheduler
    scheduler.count += 1
    event.past = event.past.then(scheduler.count)
    checks = () if queue.quiet else queue.options.checks
    watching: list[Any] = []
    if context.mapped and Kind.MAPPED_BUFFER in checks:
        from spirvm.runtime.hazards import mapped

        watching += mapped.check(command, event)
    if context.svm.in_use and checks:
        from spirvm.runtime.hazards import shared_misuse

        watching += shared_misuse.check(command, event)
    alone = in_order and queue.in_order and len(context.queues) < 2
    if alone or Kind.UNORDERED_COMMANDS not in checks:
        command.run_observed(event, watching)
        return
    from spirvm.runtime.hazards.unordered import Entry

    entry = Entry(command, event)
    command.run_observed(event, [*watching, entry.observer])
    entry.compare()
