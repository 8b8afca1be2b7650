"""Finds uses of the API that its specification leaves undefined, and that have no error code.

It misses buffers over the same host memory that different commands use.
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations

from spirvm.diagnostics import Finding, Kind, Step
from spirvm.diagnostics.collector import collector_paused
from spirvm.ir.analysis.uses import closure
from spirvm.memory.storage import address_of
from spirvm.runtime import constants as c
from spirvm.runtime import threads
from spirvm.runtime.commands.command import Command
from spirvm.runtime.commands.tasks import Task
from spirvm.runtime.hazards.findings import describe, place_of, tell, tell_of_command
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.event import Event
from spirvm.runtime.objects.memory import MemObject


def _tell_of_call(context: Context, callback: str, what: str) -> None:
    help = "signal another thread from the callback, and make the call there"
    tell(context, Finding(Kind.API_MISUSE, "", f"{callback} {what}", help=help))


def in_callback(
    context: Context, name: str, callback: Callable[..., object], *arguments: object
) -> None:
    """Calls a callback that must neither block nor create a context or a queue."""
    outer = threads.current.on_slow_call
    threads.current.on_slow_call = partial(_tell_of_call, context, name)
    try:
        with collector_paused():  # a finalizer that waits is no part of the callback
            callback(*arguments)
    finally:
        threads.current.on_slow_call = outer


def check_host_memory(command: Command, event: Event) -> None:
    """Two objects over the same host memory may each have a copy of their own on a device."""
    storages = {
        each.storage
        for each in command.objects
        if isinstance(each, MemObject) and each.flags & c.CL_MEM_USE_HOST_PTR
    }
    if len(storages) < 2:
        return
    spans = [
        (address_of(use.storage.data) + use.start, use)
        for use in command.uses()
        if use.storage in storages
    ]
    for (start, one), (other_start, other) in combinations(sorted(spans, key=lambda s: s[0]), 2):
        length = min(start + one.size - other_start, other.size)
        if length > 0 and one.storage is not other.storage and (one.writes or other.writes):
            finding = Finding(
                Kind.API_MISUSE,
                "",
                "a command uses two objects over the same host memory, and may write one",
                (Step("use", detail=describe(command, event)),),
                place_of(other.storage, other.start, length),
                help="create one buffer with CL_MEM_USE_HOST_PTR, and pass it or its sub-buffers",
            )
            tell_of_command(event, finding, command.title)


def check_release(memory: MemObject) -> None:
    """A device may block in the release. Most do not, so this is a matter of portability."""
    with memory.context.scheduler.lock:
        unset: list[Task] = list(memory.context.unset_events)
        users = [
            f"a command on queue {task.queue.number}"
            for task in closure(unset, lambda task: task.dependents)
            if task.queue and memory.life in task.held
        ]
    if users:
        message = f"the host releases a {memory.noun} whose command waits for an unset user event"
        steps, help = (Step("use", detail=users[0]),), "set the event's status before the release"
        tell(memory.context, Finding(Kind.NON_PORTABLE, "", message, steps, help=help))
