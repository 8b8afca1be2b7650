"""Reading, writing, copying, filling, mapping and migrating buffers."""

from spirvm.cl.kinds import (
    BOOL,
    DATA,
    FLAGS,
    HOST,
    POINTER,
    SIZE,
    TRIPLE,
    WAIT,
    HostPointer,
    Triple,
    Wait,
    handles,
    invalid,
)
from spirvm.cl.pointers import host_region, whole_region
from spirvm.cl.registry import entry
from spirvm.cl.results import EVENT, MAPPED
from spirvm.memory.storage import Bytes, address_of
from spirvm.runtime import constants as c
from spirvm.runtime.commands.transfers import (
    Box,
    Copy,
    Fill,
    Map,
    Migrate,
    Unmap,
    box_of,
    region_of,
)
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.event import Event
from spirvm.runtime.objects.memory import MAP_WRITES, Buffer, Mapping, MemObject
from spirvm.runtime.objects.queue import Queue

_RECT = (TRIPLE, TRIPLE, TRIPLE, SIZE, SIZE, SIZE, SIZE)


@entry(Queue, Buffer, BOOL, SIZE, HOST, WAIT, returns=EVENT)
def clEnqueueReadBuffer(
    queue: Queue, buffer: Buffer, blocking: bool, offset: int, host: Bytes, wait: Wait = None
) -> Event:
    source = region_of(buffer, Box(offset, len(host)))
    buffer.require_host_access(reads=True)
    target = whole_region(queue.context, host, writes=True)
    return queue.enqueue(Copy(c.CL_COMMAND_READ_BUFFER, source, target), wait, blocking)


@entry(Queue, Buffer, BOOL, SIZE, HOST, WAIT, returns=EVENT)
def clEnqueueWriteBuffer(
    queue: Queue, buffer: Buffer, blocking: bool, offset: int, host: Bytes, wait: Wait = None
) -> Event:
    target = region_of(buffer, Box(offset, len(host)))
    buffer.require_host_access(writes=True)
    source = whole_region(queue.context, host, writes=False)
    return queue.enqueue(Copy(c.CL_COMMAND_WRITE_BUFFER, source, target), wait, blocking)


@entry(Queue, Buffer, BOOL, *_RECT, POINTER, WAIT, returns=EVENT)
def clEnqueueReadBufferRect(
    queue: Queue,
    buffer: Buffer,
    blocking: bool,
    buffer_origin: Triple,
    host_origin: Triple,
    region: Triple,
    buffer_row_pitch: int,
    buffer_slice_pitch: int,
    host_row_pitch: int,
    host_slice_pitch: int,
    host: HostPointer | None,
    wait: Wait = None,
) -> Event:
    inside = box_of(buffer_origin, region, buffer_row_pitch, buffer_slice_pitch, "buffer")
    outside = box_of(host_origin, region, host_row_pitch, host_slice_pitch, "host")
    source = region_of(buffer, inside)
    buffer.require_host_access(reads=True)
    target = host_region(queue.context, host, outside, writes=True)
    return queue.enqueue(Copy(c.CL_COMMAND_READ_BUFFER_RECT, source, target), wait, blocking)


@entry(Queue, Buffer, BOOL, *_RECT, POINTER, WAIT, returns=EVENT)
def clEnqueueWriteBufferRect(
    queue: Queue,
    buffer: Buffer,
    blocking: bool,
    buffer_origin: Triple,
    host_origin: Triple,
    region: Triple,
    buffer_row_pitch: int,
    buffer_slice_pitch: int,
    host_row_pitch: int,
    host_slice_pitch: int,
    host: HostPointer | None,
    wait: Wait = None,
) -> Event:
    inside = box_of(buffer_origin, region, buffer_row_pitch, buffer_slice_pitch, "buffer")
    outside = box_of(host_origin, region, host_row_pitch, host_slice_pitch, "host")
    target = region_of(buffer, inside)
    buffer.require_host_access(writes=True)
    source = host_region(queue.context, host, outside, writes=False)
    return queue.enqueue(Copy(c.CL_COMMAND_WRITE_BUFFER_RECT, source, target), wait, blocking)


def buffer_copy(type: int, source: Buffer, here: Box, target: Buffer, there: Box) -> Copy:
    if source is target and here[-2:] != there[-2:]:
        raise invalid("a copy within one buffer needs the same pitches on both sides")
    return Copy(type, region_of(source, here), region_of(target, there)).refuse_overlap()


@entry(Queue, Buffer, Buffer, SIZE, SIZE, SIZE, WAIT, returns=EVENT)
def clEnqueueCopyBuffer(
    queue: Queue,
    src: Buffer,
    dst: Buffer,
    src_offset: int,
    dst_offset: int,
    size: int,
    wait: Wait = None,
) -> Event:
    here, there = Box(src_offset, size), Box(dst_offset, size)
    return queue.enqueue(buffer_copy(c.CL_COMMAND_COPY_BUFFER, src, here, dst, there), wait)


@entry(Queue, Buffer, Buffer, *_RECT, WAIT, returns=EVENT)
def clEnqueueCopyBufferRect(
    queue: Queue,
    src: Buffer,
    dst: Buffer,
    src_origin: Triple,
    dst_origin: Triple,
    region: Triple,
    src_row_pitch: int,
    src_slice_pitch: int,
    dst_row_pitch: int,
    dst_slice_pitch: int,
    wait: Wait = None,
) -> Event:
    here = box_of(src_origin, region, src_row_pitch, src_slice_pitch, "source")
    there = box_of(dst_origin, region, dst_row_pitch, dst_slice_pitch, "destination")
    return queue.enqueue(buffer_copy(c.CL_COMMAND_COPY_BUFFER_RECT, src, here, dst, there), wait)


# One byte past the longest pattern is enough to refuse it, and a wrong size reads no further.
PATTERN = DATA._replace(read=lambda address, size: DATA.read(address, min(size, 129)))


@entry(Queue, Buffer, PATTERN, SIZE, SIZE, WAIT, returns=EVENT)
def clEnqueueFillBuffer(
    queue: Queue, buffer: Buffer, pattern: bytes, offset: int, size: int, wait: Wait = None
) -> Event:
    target = region_of(buffer, Box(offset, size))
    return queue.enqueue(Fill(c.CL_COMMAND_FILL_BUFFER, target, pattern, offset), wait)


@entry(Queue, Buffer, BOOL, FLAGS, SIZE, SIZE, WAIT, returns=MAPPED)
def clEnqueueMapBuffer(
    queue: Queue,
    buffer: Buffer,
    blocking: bool,
    flags: int,
    offset: int,
    size: int,
    wait: Wait = None,
) -> tuple[Bytes, Event]:
    if not size:
        raise invalid("the size is zero")
    command = Map(c.CL_COMMAND_MAP_BUFFER, region_of(buffer, Box(offset, size)), flags)
    if flags & MAP_WRITES and any(
        other.flags & MAP_WRITES and -size < offset - other.offset < other.size
        for other in list(buffer.mappings)
    ):
        raise CLError(c.CL_INVALID_OPERATION, "part of the region is already mapped for writing")
    event = queue.enqueue(command, wait, blocking)
    view = buffer.data[offset : offset + size]
    buffer.mappings.append(Mapping(address_of(view), offset, size, command.flags))
    return view, event


@entry(Queue, MemObject, POINTER, WAIT, returns=EVENT)
def clEnqueueUnmapMemObject(
    queue: Queue, memory: MemObject, mapped: HostPointer | None, wait: Wait = None
) -> Event:
    if memory.type == c.CL_MEM_OBJECT_PIPE:
        raise CLError(c.CL_INVALID_MEM_OBJECT, "a pipe cannot be mapped")
    queue.require_peers([memory])
    for mapping in list(memory.mappings):
        if mapped and mapping.address == mapped.address:
            event = queue.enqueue(Unmap(memory, mapping), wait)
            memory.mappings.remove(mapping)
            return event
    raise invalid(f"the pointer is not from a mapping of this {memory.noun}")


def check_migration_flags(flags: int) -> None:
    if flags & ~(c.CL_MIGRATE_MEM_OBJECT_HOST | c.CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED):
        raise invalid(f"{flags:#x} is not a valid set of migration flags")


@entry(Queue, handles(MemObject, least=1), FLAGS, WAIT, returns=EVENT)
def clEnqueueMigrateMemObjects(
    queue: Queue, objects: list[MemObject], flags: int = 0, wait: Wait = None
) -> Event:
    check_migration_flags(flags)
    # The host may refill its own memory unseen, and an immutable object never changes.
    kept = c.CL_MEM_USE_HOST_PTR | c.CL_MEM_IMMUTABLE_EXT
    regions = [
        region_of(each, Box(0, each.size))
        for each in objects
        if not (each.flags & kept or each.type == c.CL_MEM_OBJECT_PIPE)
    ]
    return queue.enqueue(Migrate(c.CL_COMMAND_MIGRATE_MEM_OBJECTS, objects, regions, flags), wait)
