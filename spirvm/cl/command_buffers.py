"""cl_khr_command_buffer: making, recording and enqueuing command buffers."""

from typing import Any, NamedTuple

from spirvm.cl import image_transfers, info, kinds, native, svm, transfers
from spirvm.cl.events import clEnqueueBarrierWithWaitList
from spirvm.cl.info import INFO, Answer, InfoTable, Query, answer, fixed
from spirvm.cl.kernels import NDRANGE
from spirvm.cl.kinds import BOOL, PROPERTIES, UINT, WAIT, ParameterKind, Wait, handles, invalid
from spirvm.cl.queues import ON_HOST
from spirvm.cl.registry import Function, counted, entry, entry_of
from spirvm.cl.results import CREATED, EVENT
from spirvm.runtime import constants as c
from spirvm.runtime.commands.command_buffer import (
    CommandBuffer,
    Dispatch,
    MutableCommand,
    Replay,
    snapshot,
)
from spirvm.runtime.commands.launch import bound_arguments
from spirvm.runtime.commands.sizes import Sizes
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.base import Properties
from spirvm.runtime.objects.event import Event
from spirvm.runtime.objects.kernel import Kernel
from spirvm.runtime.objects.queue import Queue

MUTABLE_FIELDS = (
    c.CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR
    | c.CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR
    | c.CL_MUTABLE_DISPATCH_LOCAL_SIZE_KHR
    | c.CL_MUTABLE_DISPATCH_ARGUMENTS_KHR
    | c.CL_MUTABLE_DISPATCH_EXEC_INFO_KHR
)
_ASSERTS = c.CL_MUTABLE_DISPATCH_ASSERT_NO_ADDITIONAL_WORK_GROUPS_KHR
_FLAGS = c.CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR | c.CL_COMMAND_BUFFER_MUTABLE_KHR
_CAPABILITIES = (
    c.CL_COMMAND_BUFFER_CAPABILITY_KERNEL_PRINTF_KHR
    | c.CL_COMMAND_BUFFER_CAPABILITY_DEVICE_SIDE_ENQUEUE_KHR
    | c.CL_COMMAND_BUFFER_CAPABILITY_SIMULTANEOUS_USE_KHR
)


def _bitfields(properties: Properties | None, known: dict[int, int]) -> dict[int, int]:
    """`known` has the bits that each property may have."""
    given = kinds.property_map(properties, tuple(known), c.CL_INVALID_VALUE)
    for name, value in given.items():
        if not isinstance(value, int) or value & ~known[name]:
            raise invalid(f"the property {name:#x} has a bit that is not supported")
    return given


def _only(queues: list[Queue]) -> Queue:
    if len(queues) != 1:
        raise invalid(f"a command buffer has one queue, not {len(queues)}")
    if queues[0].flags & c.CL_QUEUE_ON_DEVICE:
        raise CLError(c.CL_INCOMPATIBLE_COMMAND_QUEUE_KHR, "the queue is on the device")
    return queues[0]


def _read_queues(count: int, address: int) -> list[object]:
    if (count := count & kinds.UINT_MASK) > 1:  # before C's array is read past its end
        raise invalid(f"a command buffer has one queue, not {count}")
    queues: list[object] = handles(Queue).read(count, address)
    return queues


_QUEUES = handles(Queue)._replace(read=_read_queues)


@entry(_QUEUES, PROPERTIES, returns=CREATED)
def clCreateCommandBufferKHR(
    queues: list[Queue], properties: Properties | None = None
) -> CommandBuffer:
    flags, asserts = c.CL_COMMAND_BUFFER_FLAGS_KHR, c.CL_COMMAND_BUFFER_MUTABLE_DISPATCH_ASSERTS_KHR
    given = _bitfields(properties, {flags: _FLAGS, asserts: _ASSERTS})
    listed = kinds.terminated(properties)
    return CommandBuffer(_only(queues), given.get(flags, 0), given.get(asserts, 0), listed)


clRetainCommandBufferKHR, clReleaseCommandBufferKHR = counted("CommandBufferKHR", CommandBuffer)


@entry(CommandBuffer)
def clFinalizeCommandBufferKHR(command_buffer: CommandBuffer) -> None:
    with command_buffer.context.scheduler.lock:
        command_buffer.require_recording()
        command_buffer.finalized = True


@entry(_QUEUES, CommandBuffer, WAIT, returns=EVENT)
def clEnqueueCommandBufferKHR(
    queues: list[Queue], command_buffer: CommandBuffer, wait: Wait = None
) -> Event:
    queue = _only(queues or [command_buffer.queue])
    if command_buffer.state != c.CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR:
        problem = "lacks a kernel's argument" if command_buffer.finalized else "is not finalized"
        raise CLError(c.CL_INVALID_OPERATION, f"the command buffer {problem}")
    queue.require_peers([command_buffer])
    if queue.device is not command_buffer.queue.device:
        raise CLError(c.CL_INVALID_DEVICE, "the command buffer was recorded for another device")
    return queue.enqueue(Replay(command_buffer), wait)


class _Points(NamedTuple):
    """The sync points to wait for, and where C wants the new one and the mutable handle."""

    wait: tuple[int, ...] = ()
    sync_point: int = 0
    mutable_handle: int = 0


def _read_points(count: int, address: int, sync_point: int, mutable_handle: int) -> _Points:
    if bool(count := count & kinds.UINT_MASK) != bool(address):
        raise CLError(c.CL_INVALID_SYNC_POINT_WAIT_LIST_KHR, "the count and the list disagree")
    wait = native.memory_at(address, 4 * count).cast("I") if count else ()
    return _Points(tuple(wait), sync_point, mutable_handle)


def _check_points(value: object) -> _Points:
    return _Points(() if value is None else tuple(map(UINT.check, kinds.sequence(value))))


def _no_queue(value: object) -> None:
    if value:
        raise CLError(c.CL_INVALID_COMMAND_QUEUE, "a recorded command's queue must be null")


_POINTS = ParameterKind(4, _read_points, _check_points)
_NO_POINTS = _Points()
_HEAD = (CommandBuffer, ParameterKind(1, _no_queue, _no_queue), PROPERTIES)


def _recording(name: str, enqueuing: Function) -> Function:
    """The function that records what another enqueues, with the same arguments."""
    twin = entry_of(enqueuing)
    blocks = BOOL in twin.kinds
    own = slice(1 + blocks, -1)

    def record(
        command_buffer: CommandBuffer,
        queue: None,
        properties: Properties | None,
        *rest: Any,
        wait: _Points = _NO_POINTS,
        **named: Any,
    ) -> int:
        if len(rest) > len(twin.kinds[own]):
            rest, wait = rest[:-1], rest[-1]
        command_buffer.require_recording()
        _bitfields(properties, {})
        if wait.mutable_handle:
            raise invalid("only a kernel has a mutable handle")
        head = (command_buffer, *[False] * blocks)
        point: int = twin.function(*head, *rest, **named, wait=wait.wait)
        native.put_int(wait.sync_point, point)
        return point

    record.__name__ = record.__qualname__ = name
    names = ("command_buffer", "queue", "properties", *twin.names[own], "wait")
    return entry(*_HEAD, *twin.kinds[own], _POINTS, names=names)(record)


clCommandBarrierWithWaitListKHR = _recording(
    "clCommandBarrierWithWaitListKHR", clEnqueueBarrierWithWaitList
)
clCommandCopyBufferKHR = _recording("clCommandCopyBufferKHR", transfers.clEnqueueCopyBuffer)
clCommandCopyBufferRectKHR = _recording(
    "clCommandCopyBufferRectKHR", transfers.clEnqueueCopyBufferRect
)
clCommandFillBufferKHR = _recording("clCommandFillBufferKHR", transfers.clEnqueueFillBuffer)
clCommandCopyBufferToImageKHR = _recording(
    "clCommandCopyBufferToImageKHR", image_transfers.clEnqueueCopyBufferToImage
)
clCommandCopyImageKHR = _recording("clCommandCopyImageKHR", image_transfers.clEnqueueCopyImage)
clCommandCopyImageToBufferKHR = _recording(
    "clCommandCopyImageToBufferKHR", image_transfers.clEnqueueCopyImageToBuffer
)
clCommandFillImageKHR = _recording("clCommandFillImageKHR", image_transfers.clEnqueueFillImage)
clCommandSVMMemcpyKHR = _recording("clCommandSVMMemcpyKHR", svm.clEnqueueSVMMemcpy)
clCommandSVMMemFillKHR = _recording("clCommandSVMMemFillKHR", svm.clEnqueueSVMMemFill)


@entry(*_HEAD, Kernel, *NDRANGE, _POINTS)
def clCommandNDRangeKernelKHR(
    command_buffer: CommandBuffer,
    queue: None,
    properties: Properties | None,
    kernel: Kernel,
    global_offset: Sizes | None,
    global_size: Sizes,
    local_size: Sizes | None = None,
    wait: _Points = _NO_POINTS,
) -> tuple[int, MutableCommand]:
    """The sync point and the mutable handle."""
    buffer = command_buffer
    buffer.require_recording()
    updatable = c.CL_MUTABLE_DISPATCH_UPDATABLE_FIELDS_KHR
    asserts = c.CL_MUTABLE_DISPATCH_ASSERTS_KHR
    given = _bitfields(properties, {updatable: MUTABLE_FIELDS, asserts: _ASSERTS})
    fields = given.get(updatable, MUTABLE_FIELDS)
    if local_size is None and given.get(asserts, 0) | buffer.asserts:
        raise invalid("ASSERT_NO_ADDITIONAL_WORK_GROUPS needs a local size")
    mutable = buffer.flags & c.CL_COMMAND_BUFFER_MUTABLE_KHR
    if all(kernel.arguments) or not (mutable and fields & c.CL_MUTABLE_DISPATCH_ARGUMENTS_KHR):
        bound_arguments(buffer.queue, kernel)
    dispatch = Dispatch(buffer.queue, snapshot(kernel), global_offset, global_size, local_size)
    point = buffer.enqueue(dispatch, wait.wait)
    command = MutableCommand(buffer, kernel, point - 1, fields, given.get(asserts, 0))
    command.properties = kinds.terminated(properties)
    native.put_int(wait.sync_point, point)
    if wait.mutable_handle:
        native.put_word(wait.mutable_handle, native.handle_of(command))
    return point, command


COMMAND_BUFFER_INFO: InfoTable = {
    c.CL_COMMAND_BUFFER_QUEUES_KHR: Query(info.HANDLES, lambda buffer: [buffer.queue]),
    c.CL_COMMAND_BUFFER_NUM_QUEUES_KHR: fixed(info.UINT, 1),
    c.CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR: info.REFERENCES,
    c.CL_COMMAND_BUFFER_STATE_KHR: Query(info.UINT, lambda buffer: buffer.state),
    c.CL_COMMAND_BUFFER_PROPERTIES_ARRAY_KHR: Query(info.PROPERTIES, lambda b: list(b.properties)),
    c.CL_COMMAND_BUFFER_CONTEXT_KHR: info.CONTEXT,
}


@entry(CommandBuffer, UINT, returns=INFO)
def clGetCommandBufferInfoKHR(command_buffer: CommandBuffer, name: int) -> Answer:
    return answer(COMMAND_BUFFER_INFO, name, command_buffer)


DEVICE_INFO: info.InfoTable = {
    c.CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR: fixed(info.BITFIELD, _CAPABILITIES),
    c.CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR: fixed(info.BITFIELD, 0),
    c.CL_DEVICE_COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR: fixed(info.BITFIELD, ON_HOST),
}
