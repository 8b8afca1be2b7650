"""cl_intel_unified_shared_memory: host, device and shared allocations."""

from collections.abc import Callable
from typing import Any

from spirvm.cl import info, kinds
from spirvm.cl.info import INFO, Answer, InfoTable, Query, answer, fixed
from spirvm.cl.kinds import (
    BOOL,
    FLAGS,
    INT,
    POINTER,
    PROPERTIES,
    SIZE,
    UINT,
    WAIT,
    HostPointer,
    Wait,
    handle,
    invalid,
    optional,
)
from spirvm.cl.pointers import shared_region
from spirvm.cl.registry import entry
from spirvm.cl.results import EVENT, ResultKind, Style
from spirvm.cl.svm import followed, free_shared, pointer_argument, pointer_copy, pointer_fill
from spirvm.cl.transfers import PATTERN, check_migration_flags
from spirvm.memory.storage import ALIGNMENT, Bytes, Storage, address_of
from spirvm.runtime import constants as c
from spirvm.runtime.commands.command import Command
from spirvm.runtime.commands.past import Past
from spirvm.runtime.commands.tasks import Task
from spirvm.runtime.commands.transfers import Box
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.base import Properties
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.device import Device
from spirvm.runtime.objects.event import Event
from spirvm.runtime.objects.kernel import Kernel
from spirvm.runtime.objects.queue import Queue
from spirvm.runtime.objects.svm import SharedAllocation

_HOST, _DEVICE, _SHARED = _TYPES = (
    c.CL_MEM_TYPE_HOST_INTEL,
    c.CL_MEM_TYPE_DEVICE_INTEL,
    c.CL_MEM_TYPE_SHARED_INTEL,
)
_PLACEMENTS = (
    c.CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | c.CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL
)
_ALLOCATED = ResultKind(1, lambda data, errcode: address_of(data), Style.ERRCODE)


def _allocate(
    type: int,
    context: Context,
    device: Device | None,
    given: Properties | None,
    size: int,
    alignment: int,
) -> Bytes:
    if device:
        context.require_device(device)
    known = (c.CL_MEM_ALLOC_FLAGS_INTEL,)
    flags = kinds.property_map(given, known, c.CL_INVALID_PROPERTY).get(known[0], 0)
    allowed = c.CL_MEM_ALLOC_WRITE_COMBINED_INTEL | _PLACEMENTS * (type == _SHARED)
    if not isinstance(flags, int) or flags & ~allowed or flags & _PLACEMENTS == _PLACEMENTS:
        raise CLError(c.CL_INVALID_PROPERTY, "the flags do not suit this type of allocation")
    if alignment.bit_count() > 1 or alignment > ALIGNMENT:
        raise invalid(f"the alignment {alignment} is not a power of two up to {ALIGNMENT}")
    context.platform.require_size(size)
    try:
        return followed(context, context.svm.allocate(size, flags, alignment, type, device))
    except CLError as error:
        raise CLError(c.CL_OUT_OF_RESOURCES, error.reason) from None


@entry(Context, PROPERTIES, SIZE, UINT, returns=_ALLOCATED)
def clHostMemAllocINTEL(
    context: Context, properties: Properties | None, size: int, alignment: int = 0
) -> Bytes:
    return _allocate(_HOST, context, None, properties, size, alignment)


@entry(Context, Device, PROPERTIES, SIZE, UINT, returns=_ALLOCATED)
def clDeviceMemAllocINTEL(
    context: Context, device: Device, properties: Properties | None, size: int, alignment: int = 0
) -> Bytes:
    return _allocate(_DEVICE, context, device, properties, size, alignment)


@entry(Context, optional(handle(Device)), PROPERTIES, SIZE, UINT, returns=_ALLOCATED)
def clSharedMemAllocINTEL(
    context: Context,
    device: Device | None,
    properties: Properties | None,
    size: int,
    alignment: int = 0,
) -> Bytes:
    return _allocate(_SHARED, context, device, properties, size, alignment)


def _find(context: Context, pointer: HostPointer | None) -> SharedAllocation | None:
    found = context.svm.find(pointer.address) if pointer else None
    if not pointer or not found or found.type not in _TYPES or found.storage.freed:
        return None
    storage = found.storage
    return found if pointer.address - (storage.address or 0) < len(storage.data) else None


def _free(context: Context, pointer: HostPointer | None, blocking: bool) -> None:
    if not pointer:
        return
    scheduler = context.scheduler
    if blocking and (found := _find(context, pointer)):
        scheduler.wait(_possible_users(context, found.storage))
    # The commands that a blocking free has waited for need not be known to the host.
    past = Past(scheduler.count) if blocking else scheduler.known
    if not free_shared(context, pointer.address, _TYPES, past):
        raise invalid("the pointer is not the start of a live USM allocation of this context")


def _possible_users(context: Context, storage: Storage) -> list[Task]:
    with context.scheduler.lock:
        return [
            task
            for task in context.scheduler.unfinished
            if isinstance(task.queue, Queue) and task.queue.commands[task].may_use(storage)
        ]


@entry(Context, POINTER)
def clMemFreeINTEL(context: Context, pointer: HostPointer | None) -> None:
    _free(context, pointer, blocking=False)


@entry(Context, POINTER)
def clMemBlockingFreeINTEL(context: Context, pointer: HostPointer | None) -> None:
    _free(context, pointer, blocking=True)


def _row(pack: info.Packer, get: Callable[[SharedAllocation], Any], unknown: Any) -> Query:
    return Query(pack, lambda _, found: get(found) if found else unknown)


ALLOCATION_INFO: InfoTable = {
    c.CL_MEM_ALLOC_TYPE_INTEL: _row(info.UINT, lambda a: a.type, c.CL_MEM_TYPE_UNKNOWN_INTEL),
    c.CL_MEM_ALLOC_BASE_PTR_INTEL: _row(info.SIZE, lambda a: a.storage.address, 0),
    c.CL_MEM_ALLOC_SIZE_INTEL: _row(info.SIZE, lambda a: len(a.storage.data), 0),
    c.CL_MEM_ALLOC_DEVICE_INTEL: _row(info.HANDLE, lambda a: a.device, None),
    c.CL_MEM_ALLOC_FLAGS_INTEL: _row(info.BITFIELD, lambda a: a.flags, 0),
}


@entry(Context, POINTER, UINT, returns=INFO)
def clGetMemAllocInfoINTEL(context: Context, pointer: HostPointer | None, name: int) -> Answer:
    return answer(ALLOCATION_INFO, name, context, _find(context, pointer))


@entry(Kernel, UINT, POINTER)
def clSetKernelArgMemPointerINTEL(kernel: Kernel, index: int, pointer: HostPointer | None) -> None:
    kernel.arguments[index] = pointer_argument(kernel, index, pointer)


@entry(Queue, POINTER, PATTERN, SIZE, WAIT, returns=EVENT)
def clEnqueueMemFillINTEL(
    queue: Queue, pointer: HostPointer | None, pattern: bytes, size: int, wait: Wait = None
) -> Event:
    command = pointer_fill(c.CL_COMMAND_MEMFILL_INTEL, queue.context, pointer, pattern, size)
    return queue.enqueue(command, wait)


@entry(Queue, POINTER, INT, SIZE, WAIT, returns=EVENT)
def clEnqueueMemsetINTEL(
    queue: Queue, pointer: HostPointer | None, value: int, size: int, wait: Wait = None
) -> Event:
    pattern = bytes([value & 0xFF])
    command = pointer_fill(c.CL_COMMAND_MEMFILL_INTEL, queue.context, pointer, pattern, size)
    return queue.enqueue(command, wait)


@entry(Queue, BOOL, POINTER, POINTER, SIZE, WAIT, returns=EVENT)
def clEnqueueMemcpyINTEL(
    queue: Queue,
    blocking: bool,
    dst: HostPointer | None,
    src: HostPointer | None,
    size: int,
    wait: Wait = None,
) -> Event:
    command = pointer_copy(c.CL_COMMAND_MEMCPY_INTEL, queue.context, dst, src, size)
    return queue.enqueue(command, wait, blocking)


@entry(Queue, POINTER, SIZE, FLAGS, WAIT, returns=EVENT)
def clEnqueueMigrateMemINTEL(
    queue: Queue, pointer: HostPointer | None, size: int, flags: int = 0, wait: Wait = None
) -> Event:
    check_migration_flags(flags)
    shared_region(queue.context, pointer, Box(0, size))
    return queue.enqueue(Command(c.CL_COMMAND_MIGRATEMEM_INTEL), wait)


@entry(Queue, POINTER, SIZE, UINT, WAIT, returns=EVENT)
def clEnqueueMemAdviseINTEL(
    queue: Queue, pointer: HostPointer | None, size: int, advice: int = 0, wait: Wait = None
) -> Event:
    if advice:
        raise invalid(f"the extension defines no advice, so {advice:#x} is none")
    shared_region(queue.context, pointer, Box(0, size))
    return queue.enqueue(Command(c.CL_COMMAND_MEMADVISE_INTEL), wait)


# A kernel's atomics are not the host's, so nothing is offered for concurrent use.
_ACCESS = fixed(
    info.BITFIELD,
    c.CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL | c.CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL,
)
DEVICE_INFO: info.InfoTable = {
    c.CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL: _ACCESS,
    c.CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL: _ACCESS,
    c.CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL: _ACCESS,
    c.CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL: _ACCESS,
    c.CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL: fixed(info.BITFIELD, 0),
}
