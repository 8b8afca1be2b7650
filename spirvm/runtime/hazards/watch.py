"""Runs a command under the checks of the host's use of memory, each loaded once it can apply."""

from contextlib import suppress

from spirvm.diagnostics import Error, Kind
from spirvm.runtime.commands.command import Command, MakeObserver
from spirvm.runtime.commands.past import MEMORY
from spirvm.runtime.objects.event import Event


def perform(command: Command, event: Event, in_order: bool = True) -> None:
    """`event.past` is what precedes the command, and afterwards holds the command too."""
    context, queue = event.context, event.queue
    assert queue
    scheduler = context.scheduler
    scheduler.count += 1
    checks = () if queue.quiet else queue.options.checks
    if Kind.UNORDERED_COMMANDS in checks and event.past.forgets_at(scheduler.count):
        context.give_up(f"unordered commands more than {MEMORY:,} apart are not compared")
    event.past = event.past.then(scheduler.count)
    watching: list[MakeObserver] = []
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
    from spirvm.runtime.hazards.unordered import Recording

    recording = Recording(command, event)
    try:
        command.run_observed(event, [*watching, recording.observer])
    except BaseException:
        if command.is_kernel:  # what it touched before it stopped still counts
            with suppress(Error):
                recording.compare()
        raise
    recording.compare()
