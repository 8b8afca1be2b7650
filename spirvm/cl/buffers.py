"""Making buffers, and what all memory objects have in common."""

from collections.abc import Callable
from functools import partial
from weakref import ref

from spirvm.cl import info, kinds, native
from spirvm.cl.info import INFO, Answer, InfoTable, Query, answer
from spirvm.cl.kinds import CALLBACK, FLAGS, POINTER, PROPERTIES, SIZE, UINT, HostPointer, invalid
from spirvm.cl.registry import counted, entry
from spirvm.cl.results import CREATED
from spirvm.diagnostics import Kind
from spirvm.memory.storage import Bytes, address_of
from spirvm.runtime import constants as c
from spirvm.runtime.commands.past import Past
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.base import Properties
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.memory import Buffer, MemObject, check_flags
from spirvm.runtime.objects.svm import BUFFER, READ_ONLY, SharedAllocation


def initial_bytes(
    context: Context, flags: int, size: int, host: HostPointer | None
) -> Bytes | None:
    """The `host_ptr` of a new memory object."""
    if bool(flags & (c.CL_MEM_USE_HOST_PTR | c.CL_MEM_COPY_HOST_PTR)) != (host is not None):
        raise CLError(
            c.CL_INVALID_HOST_PTR,
            "host memory is given exactly when CL_MEM_USE_HOST_PTR or CL_MEM_COPY_HOST_PTR is",
        )
    if host is None:
        return None
    context.uses_host_memory |= bool(flags & c.CL_MEM_USE_HOST_PTR)
    if host.array is None:
        shared = context.svm.resolve(host.address)
        if not host.trusted and (not shared or shared.pointer == shared.size):
            raise CLError(c.CL_INVALID_HOST_PTR, f"{host.address:#x} is not in an SVM allocation")
        return native.array_at(host.address, size)
    if len(host.array) < size:
        raise CLError(
            c.CL_INVALID_BUFFER_SIZE,
            f"the size is {size}, and the host has {len(host.array)} bytes",
        )
    if flags & c.CL_MEM_USE_HOST_PTR and not host.array.flags.writeable:
        if not flags & READ_ONLY:
            raise CLError(c.CL_INVALID_HOST_PTR, "read-only host memory needs CL_MEM_READ_ONLY")
    return host.array[:size]


def _create(context: Context, flags: int, size: int, host: HostPointer | None) -> Buffer:
    check_flags(flags)
    context.platform.require_size(size)
    data = initial_bytes(context, flags, size, host)
    return Buffer(context, flags or c.CL_MEM_READ_WRITE, size, data)


@entry(Context, FLAGS, SIZE, POINTER, returns=CREATED)
def clCreateBuffer(
    context: Context, flags: int, size: int, host: HostPointer | None = None
) -> Buffer:
    return _create(context, flags, size, host)


@entry(Context, PROPERTIES, FLAGS, SIZE, POINTER, returns=CREATED)
def clCreateBufferWithProperties(
    context: Context,
    properties: Properties | None,
    flags: int,
    size: int,
    host: HostPointer | None = None,
) -> Buffer:
    known = (c.CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT,)
    given = kinds.property_map(properties, known, c.CL_INVALID_PROPERTY)
    if (addressed := given.get(c.CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT, 0)) not in (0, 1):
        raise CLError(c.CL_INVALID_PROPERTY, "CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT is true or false")
    buffer = _create(context, flags, size, host)
    if addressed and buffer.storage.address is None:
        context.svm.add(SharedAllocation(buffer.storage, flags, BUFFER, buffer=ref(buffer)))
        buffer.on_death(partial(context.svm.free, address_of(buffer.data)))
    buffer.properties = kinds.terminated(properties)
    return buffer


@entry(Buffer, FLAGS, UINT, kinds.sizes(2), returns=CREATED)
def clCreateSubBuffer(
    buffer: Buffer, flags: int, create_type: int, region: tuple[int, int]
) -> Buffer:
    if create_type != c.CL_BUFFER_CREATE_TYPE_REGION:
        raise invalid(f"{create_type:#x} is not CL_BUFFER_CREATE_TYPE_REGION")
    return buffer.sub_buffer(flags, *region)


clRetainMemObject, _ = counted("MemObject", MemObject)


@entry(MemObject)
def clReleaseMemObject(value: MemObject) -> None:
    context = value.context
    if Kind.NON_PORTABLE in context.platform.settings.options.checks and value.references == 1:
        from spirvm.runtime.hazards.api_misuse import check_release

        check_release(value)
    value.release()


@entry(MemObject, CALLBACK)
def clSetMemObjectDestructorCallback(
    memory: MemObject, notify: Callable[[MemObject], object]
) -> None:
    from spirvm.runtime.hazards.api_misuse import in_callback  # few hosts have callbacks

    scheduler = memory.context.scheduler
    memory.on_death(partial(in_callback, memory.context, "a destructor callback", notify, memory))
    # The callback tells the host that some commands have ended, and no record says which.
    memory.on_death(lambda: scheduler.learn(Past(scheduler.count)))


def _uses_svm(memory: MemObject) -> bool:
    found = memory.context.svm.find(memory.storage.address or 0)
    return found is not None and found.type != BUFFER


def _device_addresses(memory: MemObject) -> list[int]:
    asked = (memory.parent or memory).properties[:2] == [c.CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT, 1]
    if not asked or memory.storage.address is None:
        raise CLError(c.CL_INVALID_OPERATION, "CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT was not given")
    return [memory.storage.address + memory.start] * len(memory.context.devices)


MEM_INFO: InfoTable = {
    c.CL_MEM_TYPE: Query(info.UINT, lambda memory: memory.type),
    c.CL_MEM_FLAGS: Query(info.BITFIELD, lambda memory: memory.flags),
    c.CL_MEM_SIZE: Query(info.SIZE, lambda memory: memory.size),
    c.CL_MEM_HOST_PTR: Query(info.SIZE, lambda memory: memory.host_address),
    c.CL_MEM_MAP_COUNT: Query(info.UINT, lambda memory: len(memory.mappings)),
    c.CL_MEM_REFERENCE_COUNT: info.REFERENCES,
    c.CL_MEM_CONTEXT: info.CONTEXT,
    c.CL_MEM_ASSOCIATED_MEMOBJECT: Query(info.HANDLE, lambda memory: memory.parent),
    c.CL_MEM_OFFSET: Query(info.SIZE, lambda memory: memory.offset),
    c.CL_MEM_USES_SVM_POINTER: Query(info.BOOL, _uses_svm),
    c.CL_MEM_PROPERTIES: Query(info.PROPERTIES, lambda memory: list(memory.properties)),
    c.CL_MEM_DEVICE_ADDRESS_EXT: Query(info.SIZES, _device_addresses),
}


@entry(MemObject, UINT, returns=INFO)
def clGetMemObjectInfo(memory: MemObject, name: int) -> Answer:
    return answer(MEM_INFO, name, memory)
