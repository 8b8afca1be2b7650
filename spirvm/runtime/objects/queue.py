"""Command queues on the host."""

from collections.abc import Sequence
from functools import partial

from spirvm.runtime import constants as c
from spirvm.runtime.call_sites import call_site, current_test
from spirvm.runtime.commands.command import Command
from spirvm.runtime.commands.tasks import Backlog, Task
from spirvm.runtime.errors import CLError
from spirvm.runtime.hazards.watch import lend, perform
from spirvm.runtime.objects.base import Properties
from spirvm.runtime.objects.context import Context, Member
from spirvm.runtime.objects.device import Device
from spirvm.runtime.objects.event import Event

GATHERS = (c.CL_COMMAND_MARKER, c.CL_COMMAND_BARRIER)  # with no wait list, they wait for all


def _failure(code: int, event: Task, what: str) -> CLError:
    cause = f": {event.error or type(event.error).__name__}" if event.error else ""
    error = CLError(code, f"{what} failed with status {event.status}{cause}")
    error.__cause__ = event.error
    return error


def wait_for(events: Sequence[Event]) -> None:
    events[0].context.scheduler.wait(events)
    failed = [event for event in events if event.status < 0]
    for event in failed:
        if event.queue and event.queue.failed and event.queue.failed.error is event.error:
            event.queue.failed = None
    if failed:
        raise _failure(c.CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, failed[0], "an event")


class Queue(Member, Backlog):
    noun = "command queue"
    invalid = c.CL_INVALID_COMMAND_QUEUE

    size = 0  # in bytes, of a queue on the device

    def __init__(
        self, context: Context, device: Device, flags: int, properties: Properties | None = None
    ) -> None:
        super().__init__(context, device)
        self.device, self.flags, self.properties = device, flags, list(properties or ())
        self.options = device.settings.options._replace(kept_addresses=context.kept_addresses)
        self.commands: dict[Task, Command] = {}  # of the events that have not ended
        self.number = next(context.queue_numbers)
        if not flags & c.CL_QUEUE_ON_DEVICE:
            context.queues.add(self.number)
            self.on_death(partial(context.queues.discard, self.number))

    def event_for(self, command: Command) -> Event:
        event = Event(self.context, self, command.type)
        event.held = [member.life for member in (*command.objects, self)]
        self.commands[event] = command
        return event

    def perform(self, task: Task) -> None:
        assert isinstance(task, Event)
        perform(self.commands[task], task)

    def retire(self, task: Task) -> None:
        self.commands.pop(task, None)
        super().retire(task)

    def enqueue(
        self, command: Command, wait: Sequence[Event] | None = None, blocking: bool = False
    ) -> Event:
        wait = wait or ()
        self.require_peers(command.objects)
        if wait:
            self.require_peers(wait)
        event = self.event_for(command)
        if self.options.checks and not self.quiet:
            event.enqueued, event.test = call_site(), current_test()
        try:
            if command.borrows and not blocking:
                lend(command, event)
            self._submit(event, command, wait)
            if blocking:
                wait_for([event])
        except BaseException:
            self.context.scheduler.withdraw(event)
            raise
        if blocking:
            self._own_up()
        return event

    def _submit(self, event: Event, command: Command, wait: Sequence[Event]) -> None:
        scheduler = self.context.scheduler
        with scheduler.lock:
            if watch := self.context.platform.watch_command:
                watch(event, command, wait)
            before: list[Task] = list(wait)
            event.past = scheduler.known.join(self.fenced)
            if command.type in GATHERS and not wait and not self.in_order:
                before += self.pending
                event.past = event.past.join(self.ended)
            elif self.fences:
                before.append(next(reversed(self.fences)))
            self.pending[event] = None
            if self.in_order or command.type == c.CL_COMMAND_BARRIER:
                self.fences[event] = None
            scheduler.submit(event, before)

    def finish(self) -> None:
        with self.context.scheduler.lock:
            pending = list(self.pending)
        self.context.scheduler.wait(pending)
        self.context.scheduler.learn(self.ended)
        self._own_up()

    def _own_up(self) -> None:
        """A host that looks at no event must not take a failed launch's buffers for results."""
        if failed := self.failed:
            self.failed = None
            raise _failure(c.CL_OUT_OF_RESOURCES, failed, "an earlier command")
