"""cl_khr_semaphore: binary semaphores."""

from spirvm.cl import info, kinds, native
from spirvm.cl.info import INFO, Answer, InfoTable, Query, answer, fixed
from spirvm.cl.kinds import UINT, WAIT, ParameterKind, Wait, handle, handles, invalid
from spirvm.cl.registry import counted, entry
from spirvm.cl.results import CREATED, EVENT
from spirvm.runtime import constants as c
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.base import Properties
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.device import Device
from spirvm.runtime.objects.event import Event
from spirvm.runtime.objects.queue import Queue
from spirvm.runtime.objects.semaphore import Semaphore, enqueue_signal, enqueue_wait

_DEVICES = c.CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR
_BINARY = c.CL_SEMAPHORE_TYPE_BINARY_KHR


def _read_properties(address: int) -> Properties:
    """As names and values. The value of a list of devices is its one device."""
    values: Properties = []
    while address and (name := native.word_at(address)):
        value = native.word_at(address + native.WORD)
        address += 2 * native.WORD
        if name == _DEVICES:
            if not value or native.word_at(address):
                raise CLError(c.CL_INVALID_DEVICE, "a semaphore is for exactly one device")
            value, address = handle(Device).read(value), address + native.WORD
        values += name, value
    return values


@entry(Context, kinds.PROPERTIES._replace(read=_read_properties), returns=CREATED)
def clCreateSemaphoreWithPropertiesKHR(
    context: Context, properties: Properties | None
) -> Semaphore:
    known = (c.CL_SEMAPHORE_TYPE_KHR, _DEVICES)
    given = kinds.property_map(properties, known, c.CL_INVALID_PROPERTY)
    if c.CL_SEMAPHORE_TYPE_KHR not in given:
        raise invalid("CL_SEMAPHORE_TYPE_KHR is missing")
    if given[c.CL_SEMAPHORE_TYPE_KHR] != _BINARY:
        raise CLError(c.CL_INVALID_PROPERTY, "the type is not CL_SEMAPHORE_TYPE_BINARY_KHR")
    if _DEVICES not in given and len(context.devices) > 1:
        raise CLError(c.CL_INVALID_PROPERTY, "the context has several devices, so name one")
    device = handle(Device).check(given.get(_DEVICES, context.devices[0]))
    if device not in context.devices:
        raise CLError(c.CL_INVALID_DEVICE, "the device is not one of the context's")
    listed = [x for pair in given.items() for x in (*pair, 0)[: 2 + (pair[0] == _DEVICES)]]
    return Semaphore(context, device, [*listed, 0])


clRetainSemaphoreKHR, clReleaseSemaphoreKHR = counted("SemaphoreKHR", Semaphore)

# C's list of payloads follows the semaphores, and a binary one has no use for it.
_LIST = handles(Semaphore, least=1)
_SEMAPHORES = ParameterKind(3, lambda count, address, _: _LIST.read(count, address), _LIST.check)


def _check(queue: Queue, semaphores: list[Semaphore], wait: Wait) -> None:
    queue.require_peers(semaphores)
    if any(semaphore.device is not queue.device for semaphore in semaphores):
        raise CLError(c.CL_INVALID_COMMAND_QUEUE, "the semaphore is for another device")
    if any(event.status < 0 for event in wait or ()):
        raise CLError(c.CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "an event has failed")


@entry(Queue, _SEMAPHORES, WAIT, returns=EVENT)
def clEnqueueWaitSemaphoresKHR(
    queue: Queue, semaphores: list[Semaphore], wait: Wait = None
) -> Event:
    _check(queue, semaphores, wait)
    return enqueue_wait(queue, semaphores, wait or ())


@entry(Queue, _SEMAPHORES, WAIT, returns=EVENT)
def clEnqueueSignalSemaphoresKHR(
    queue: Queue, semaphores: list[Semaphore], wait: Wait = None
) -> Event:
    _check(queue, semaphores, wait)
    return enqueue_signal(queue, semaphores, wait or ())


SEMAPHORE_INFO: InfoTable = {
    c.CL_SEMAPHORE_CONTEXT_KHR: info.CONTEXT,
    c.CL_SEMAPHORE_REFERENCE_COUNT_KHR: info.REFERENCES,
    c.CL_SEMAPHORE_PROPERTIES_KHR: Query(info.PROPERTIES, lambda s: list(s.properties)),
    c.CL_SEMAPHORE_TYPE_KHR: fixed(info.UINT, _BINARY),
    c.CL_SEMAPHORE_PAYLOAD_KHR: Query(info.ULONG, lambda s: int(s.signaled)),
    _DEVICES: Query(info.HANDLES, lambda s: [s.device]),
}


@entry(Semaphore, UINT, returns=INFO)
def clGetSemaphoreInfoKHR(semaphore: Semaphore, name: int) -> Answer:
    return answer(SEMAPHORE_INFO, name, semaphore)


_TYPES = fixed(info.array_of(info.UINT), [_BINARY])
PLATFORM_INFO: info.InfoTable = {c.CL_PLATFORM_SEMAPHORE_TYPES_KHR: _TYPES}
DEVICE_INFO: info.InfoTable = {c.CL_DEVICE_SEMAPHORE_TYPES_KHR: _TYPES}
