"""Command queues, and waiting for them."""

from spirvm.cl import info, kinds
from spirvm.cl.info import INFO, Answer, InfoTable, Query, answer
from spirvm.cl.kinds import FLAGS, PROPERTIES, UINT, handles, invalid
from spirvm.cl.registry import counted, entry
from spirvm.cl.results import CREATED
from spirvm.runtime import constants as c
from spirvm.runtime import threads
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.base import Properties
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.device import Device
from spirvm.runtime.objects.event import Event
from spirvm.runtime.objects.queue import Queue, wait_for

ON_HOST = c.CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | c.CL_QUEUE_PROFILING_ENABLE
_ON_DEVICE = c.CL_QUEUE_ON_DEVICE | c.CL_QUEUE_ON_DEVICE_DEFAULT
_HINTS = (c.CL_QUEUE_PRIORITY_KHR, c.CL_QUEUE_THROTTLE_KHR)
_HINT_LEVELS = (
    c.CL_QUEUE_PRIORITY_HIGH_KHR,
    c.CL_QUEUE_PRIORITY_MED_KHR,
    c.CL_QUEUE_PRIORITY_LOW_KHR,
)


@entry(
    Context, Device, PROPERTIES, returns=CREATED, aliases=("clCreateCommandQueueWithPropertiesKHR",)
)
def clCreateCommandQueueWithProperties(
    context: Context, device: Device, properties: Properties | None = None
) -> Queue:
    context.require_device(device)
    threads.slow_call("creates a queue")
    known = (c.CL_QUEUE_PROPERTIES, c.CL_QUEUE_SIZE, *_HINTS)
    given = kinds.property_map(properties, known, c.CL_INVALID_VALUE)
    flags = given.get(c.CL_QUEUE_PROPERTIES, 0)
    if not isinstance(flags, int) or flags & ~(ON_HOST | _ON_DEVICE):
        raise invalid("CL_QUEUE_PROPERTIES has an unknown bit")
    if any(given[hint] not in _HINT_LEVELS for hint in _HINTS if hint in given):
        raise invalid("a hint is high, medium or low")
    if not flags & c.CL_QUEUE_ON_DEVICE:
        if flags & _ON_DEVICE or c.CL_QUEUE_SIZE in given:
            raise invalid("CL_QUEUE_SIZE and CL_QUEUE_ON_DEVICE_DEFAULT need CL_QUEUE_ON_DEVICE")
        return Queue(context, device, flags, kinds.terminated(properties))
    if not flags & c.CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE:
        raise invalid("a queue on the device must be out of order")
    if any(hint in given for hint in _HINTS):
        raise CLError(c.CL_INVALID_QUEUE_PROPERTIES, "a queue on the device takes no hints")
    from spirvm.cl.device_queues import make  # few hosts use it

    return make(context, device, given, kinds.terminated(properties))


@entry(Context, Device, FLAGS, returns=CREATED)
def clCreateCommandQueue(context: Context, device: Device, properties: int = 0) -> Queue:
    context.require_device(device)
    threads.slow_call("creates a queue")
    if properties & ~ON_HOST:
        raise invalid(f"{properties & ~ON_HOST:#x} is not a property of a queue on the host")
    return Queue(context, device, properties)


clRetainCommandQueue, _ = counted("CommandQueue", Queue)


@entry(Queue)
def clReleaseCommandQueue(value: Queue) -> None:
    if value.references == 1:
        value.context.scheduler.linger(value)
    value.release()


def _size(queue: Queue) -> int:
    if not queue.flags & c.CL_QUEUE_ON_DEVICE:
        raise CLError(c.CL_INVALID_COMMAND_QUEUE, "only a queue on the device has a size")
    return queue.size


QUEUE_INFO: InfoTable = {
    c.CL_QUEUE_CONTEXT: info.CONTEXT,
    c.CL_QUEUE_DEVICE: Query(info.HANDLE, lambda queue: queue.device),
    c.CL_QUEUE_REFERENCE_COUNT: info.REFERENCES,
    c.CL_QUEUE_PROPERTIES: Query(info.BITFIELD, lambda queue: queue.flags),
    c.CL_QUEUE_PROPERTIES_ARRAY: Query(info.PROPERTIES, lambda queue: list(queue.properties)),
    c.CL_QUEUE_SIZE: Query(info.UINT, _size),
    c.CL_QUEUE_DEVICE_DEFAULT: Query(
        info.HANDLE, lambda queue: queue.context.default_queues.get(queue.device)
    ),
}


@entry(Queue, UINT, returns=INFO)
def clGetCommandQueueInfo(queue: Queue, name: int) -> Answer:
    return answer(QUEUE_INFO, name, queue)


@entry(Queue)
def clFlush(queue: Queue) -> None:
    """Commands are submitted as they are enqueued, so nothing is left to do."""
    if queue.flags & c.CL_QUEUE_ON_DEVICE:
        raise CLError(c.CL_INVALID_COMMAND_QUEUE, "only kernels can use a queue on the device")


@entry(Queue)
def clFinish(queue: Queue) -> None:
    queue.finish()


@entry(handles(Event, least=1))
def clWaitForEvents(events: list[Event]) -> None:
    events[0].require_peers(events)
    wait_for(events)
