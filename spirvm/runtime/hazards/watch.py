"""Runs a command under the checks of the host's use of memory, each loaded once it can apply."""

from contextlib import suppress

from spirvm.diagnostics import Error, Kind
from spirvm.runtime.commands.command import Command, MakeObserver
from spirvm.runtime.commands.past import MEMORY
from spirvm.runtime.hazards.unseen_writes import look_at
from spirvm.runtime.objects.event import Event


def lend(command: Command, event: Event) -> None:
    """The host enqueues a command that takes memory from it, and does not wait for it."""
    if event.queue and not event.queue.quiet and Kind.HOST_WRITE in event.queue.options.checks:
        from spirvm.runtime.hazards.host_writes import watch_of

        watch_of(event.context).loans.lend(command, event)


def perform(command: Command, event: Event, in_order: bool = True) -> None:
    """`event.past` is what precedes the command, and afterwards holds the command too."""
    context, queue = event.context, event.queue
    assert queue
    scheduler = context.scheduler
    scheduler.count += 1
    checks = () if queue.quiet else queue.options.checks
    if event.past.forgets_at(scheduler.count) and Kind.UNORDERED_COMMANDS in checks:
        context.give_up(f"unordered commands more than {MEMORY:,} apart are not compared")
    event.past = event.past.then(scheduler.count)
    watching: list[MakeObserver] = []
    if context.mapped and Kind.MAPPED_BUFFER in checks:
        from spirvm.runtime.hazards import mapped

        watching += mapped.check(command, event)
    if context.svm.all_in_use:
        for storage in {use.storage for use in command.uses()}:
            look_at(storage, context.give_up)
    if context.svm.all_in_use and checks:
        from spirvm.runtime.hazards import shared_misuse

        watching += shared_misuse.check(command, event)
    if context.discarded and Kind.UNINITIALIZED in checks:
        from spirvm.runtime.hazards import discarded

        discarded.check(command, event)
    if context.uses_host_memory and Kind.API_MISUSE in checks:
        from spirvm.runtime.hazards.api_misuse import check_host_memory

        check_host_memory(command, event)
    alone = in_order and queue.in_order and len(context.queues) < 2
    run = (
        type(command).run_observed
        if alone or Kind.UNORDERED_COMMANDS not in checks
        else _run_recorded
    )
    # A transfer that is enqueued while this runs may borrow the very memory that it writes.
    may_watch = context.watches_host or context.uses_host_memory or context.has_coarse_svm
    if (may_watch or command.maps) and Kind.HOST_WRITE in checks:
        from spirvm.runtime.hazards.host_writes import watch_of

        with watch_of(context).during(command, event) as observers:
            run(command, event, watching + observers)
    else:
        run(command, event, watching)


def _run_recorded(command: Command, event: Event, watching: list[MakeObserver]) -> None:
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
