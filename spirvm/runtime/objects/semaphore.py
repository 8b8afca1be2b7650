"""Binary semaphores. Waits and signals pair up in the order in which they are enqueued."""

from collections import deque
from collections.abc import Sequence

from spirvm.diagnostics import Finding, Kind, Step
from spirvm.runtime import constants as c
from spirvm.runtime.commands.command import Command
from spirvm.runtime.hazards.findings import describe, tell_of_command
from spirvm.runtime.objects.base import Properties
from spirvm.runtime.objects.context import Context, Member
from spirvm.runtime.objects.device import Device
from spirvm.runtime.objects.event import Event
from spirvm.runtime.objects.queue import Queue

_GATE = Command(c.CL_COMMAND_MARKER)  # stands for a signal that has yet to be enqueued


class Semaphore(Member):
    noun = "semaphore"
    invalid = c.CL_INVALID_SEMAPHORE_KHR

    def __init__(self, context: Context, device: Device, properties: Properties) -> None:
        super().__init__(context)
        self.device, self.properties = device, properties
        self.signaled = False
        self.signals: deque[Event] = deque()  # that no wait has claimed
        self.gates: deque[Event] = deque()  # of the waits that came before their signals


class _Change(Command):
    objects: Sequence[Semaphore]

    def run(self, event: Event) -> None:
        signals = self.type == c.CL_COMMAND_SEMAPHORE_SIGNAL_KHR
        twice = signals and any(semaphore.signaled for semaphore in self.objects)
        for semaphore in self.objects:
            semaphore.signaled = signals
        if twice:
            message = "a semaphore is signaled twice, with no wait in between"
            steps = (Step("signal", detail=describe(self, event)),)
            help = "make the second signal follow the wait for the first"
            tell_of_command(event, Finding(Kind.UNORDERED_COMMANDS, "", message, steps, help=help))


def enqueue_signal(queue: Queue, semaphores: list[Semaphore], wait: Sequence[Event]) -> Event:
    scheduler = queue.context.scheduler
    with scheduler.lock:
        event = queue.enqueue(_Change(c.CL_COMMAND_SEMAPHORE_SIGNAL_KHR, semaphores), wait)
        for semaphore in semaphores:
            if semaphore.gates:
                gate = semaphore.gates.popleft()
                if watch := queue.context.platform.watch_command:
                    watch(gate, _GATE, [event])
                scheduler.submit(gate, [event])
            else:
                semaphore.signals.append(event)
    return event


def enqueue_wait(queue: Queue, semaphores: list[Semaphore], wait: Sequence[Event]) -> Event:
    queue.require_peers([*semaphores, *wait])
    before = list(wait)
    with queue.context.scheduler.lock:
        for semaphore in semaphores:
            if semaphore.signals:
                before.append(semaphore.signals.popleft())
            else:
                before.append(queue.event_for(_GATE))
                semaphore.gates.append(before[-1])
        return queue.enqueue(_Change(c.CL_COMMAND_SEMAPHORE_WAIT_KHR, semaphores), before)
