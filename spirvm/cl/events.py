"""User events, markers, barriers, callbacks and profiling."""

from collections.abc import Callable
from functools import partial

from spirvm.cl import info
from spirvm.cl.info import INFO, Answer, InfoTable, Query, answer
from spirvm.cl.kinds import CALLBACK, INT, UINT, WAIT, Wait, handles, invalid
from spirvm.cl.registry import counted, entry
from spirvm.cl.results import CREATED, EVENT, ResultKind
from spirvm.runtime import constants as c
from spirvm.runtime.commands.command import Command
from spirvm.runtime.errors import CLError
from spirvm.runtime.hazards.api_misuse import in_callback
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.event import Event
from spirvm.runtime.objects.queue import Queue

clRetainEvent, clReleaseEvent = counted("Event", Event)


@entry(Context, returns=CREATED)
def clCreateUserEvent(context: Context) -> Event:
    context.unset_events.add(event := Event(context))
    return event


@entry(Event, INT)
def clSetUserEventStatus(event: Event, status: int) -> None:
    if event.type != c.CL_COMMAND_USER:
        raise CLError(c.CL_INVALID_EVENT, "the event is not a user event")
    if status > c.CL_COMPLETE:
        raise invalid(f"the status {status} is neither CL_COMPLETE nor negative")
    event.context.unset_events.discard(event)
    if not event.context.scheduler.signal(event, status):
        raise CLError(c.CL_INVALID_OPERATION, "the event's status has already been set")


@entry(Event, INT, CALLBACK)
def clSetEventCallback(event: Event, status: int, notify: Callable[[Event, int], object]) -> None:
    if status not in (c.CL_SUBMITTED, c.CL_RUNNING, c.CL_COMPLETE):
        raise invalid(f"the status {status} is not CL_SUBMITTED, CL_RUNNING or CL_COMPLETE")
    call = partial(in_callback, event.context, "an event's callback", notify, event)
    event.context.scheduler.add_callback(event, status, call)


def _status(event: Event) -> int:
    """Hosts order their commands by polling this, although OpenCL 3.1.1 does not promise it."""
    if (status := event.status) <= c.CL_COMPLETE:
        event.context.scheduler.learn(event.past)
    else:
        event.context.scheduler.make_progress()
    return status


EVENT_INFO: InfoTable = {
    c.CL_EVENT_COMMAND_QUEUE: Query(info.HANDLE, lambda event: event.queue),
    c.CL_EVENT_CONTEXT: info.CONTEXT,
    c.CL_EVENT_COMMAND_TYPE: Query(info.UINT, lambda event: event.type),
    c.CL_EVENT_COMMAND_EXECUTION_STATUS: Query(info.INT, _status),
    c.CL_EVENT_REFERENCE_COUNT: info.REFERENCES,
}


@entry(Event, UINT, returns=INFO)
def clGetEventInfo(event: Event, name: int) -> Answer:
    return answer(EVENT_INFO, name, event)


def _time_of(status: int, without_children: bool = False) -> Query:
    def get(event: Event) -> int:
        if not event.queue or not event.queue.flags & c.CL_QUEUE_PROFILING_ENABLE:
            raise CLError(
                c.CL_PROFILING_INFO_NOT_AVAILABLE,
                "the event is not from a queue with CL_QUEUE_PROFILING_ENABLE",
            )
        if _status(event) != c.CL_COMPLETE:
            raise CLError(c.CL_PROFILING_INFO_NOT_AVAILABLE, "the command is not complete")
        return (without_children and event.kernel_ended) or event.times[status]

    return Query(info.ULONG, get)


PROFILING_INFO: InfoTable = {
    c.CL_PROFILING_COMMAND_QUEUED: _time_of(c.CL_QUEUED),
    c.CL_PROFILING_COMMAND_SUBMIT: _time_of(c.CL_SUBMITTED),
    c.CL_PROFILING_COMMAND_START: _time_of(c.CL_RUNNING),
    c.CL_PROFILING_COMMAND_END: _time_of(c.CL_COMPLETE, without_children=True),
    c.CL_PROFILING_COMMAND_COMPLETE: _time_of(c.CL_COMPLETE),
}


@entry(Event, UINT, returns=INFO)
def clGetEventProfilingInfo(event: Event, name: int) -> Answer:
    return answer(PROFILING_INFO, name, event)


@entry(Queue, WAIT, returns=EVENT)
def clEnqueueMarkerWithWaitList(queue: Queue, wait: Wait = None) -> Event:
    return queue.enqueue(Command(c.CL_COMMAND_MARKER), wait)


@entry(Queue, WAIT, returns=EVENT)
def clEnqueueBarrierWithWaitList(queue: Queue, wait: Wait = None) -> Event:
    return queue.enqueue(Command(c.CL_COMMAND_BARRIER), wait)


def _write_marker(event: Event, address: int) -> int:
    if not address:
        raise invalid("there is nowhere to put the marker's event")
    return EVENT.write(event, address)


@entry(Queue, returns=ResultKind(1, _write_marker))
def clEnqueueMarker(queue: Queue) -> Event:
    return queue.enqueue(Command(c.CL_COMMAND_MARKER))


@entry(Queue)
def clEnqueueBarrier(queue: Queue) -> None:
    queue.enqueue(Command(c.CL_COMMAND_BARRIER))


@entry(Queue, handles(Event, least=1))
def clEnqueueWaitForEvents(queue: Queue, events: list[Event]) -> None:
    queue.enqueue(Command(c.CL_COMMAND_BARRIER), events)
