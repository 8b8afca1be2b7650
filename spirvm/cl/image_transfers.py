"""Reading, writing, copying, filling and mapping images."""

from typing import Any, NamedTuple

import numpy as np

from spirvm.cl import native
from spirvm.cl.kinds import (
    BOOL,
    FLAGS,
    POINTER,
    SIZE,
    TRIPLE,
    WAIT,
    HostPointer,
    ParameterKind,
    Triple,
    Wait,
    invalid,
)
from spirvm.cl.pointers import host_region
from spirvm.cl.registry import entry
from spirvm.cl.results import EVENT, MAPPED, ResultKind, Style
from spirvm.memory.image_formats import Format
from spirvm.memory.images import IMAGE_1D_BUFFER
from spirvm.memory.storage import Bytes, address_of
from spirvm.runtime import constants as c
from spirvm.runtime.commands.transfers import Copy, Fill, Map, Region, region_of
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.event import Event
from spirvm.runtime.objects.images import Image
from spirvm.runtime.objects.memory import MAP_WRITES, Buffer, Mapping
from spirvm.runtime.objects.queue import Queue

_HOST_SIDE = (Queue, Image, BOOL, TRIPLE, TRIPLE, SIZE, SIZE, POINTER, WAIT)


@entry(*_HOST_SIDE, returns=EVENT)
def clEnqueueReadImage(
    queue: Queue,
    image: Image,
    blocking: bool,
    origin: Triple,
    region: Triple,
    row_pitch: int,
    slice_pitch: int,
    host: HostPointer | None,
    wait: Wait = None,
) -> Event:
    source, box = image.region(origin, region), image.host_box(region, row_pitch, slice_pitch)
    image.require_host_access(reads=True)
    target = host_region(queue.context, host, box, writes=True)
    return queue.enqueue(Copy(c.CL_COMMAND_READ_IMAGE, source, target), wait, blocking)


@entry(*_HOST_SIDE, returns=EVENT)
def clEnqueueWriteImage(
    queue: Queue,
    image: Image,
    blocking: bool,
    origin: Triple,
    region: Triple,
    row_pitch: int,
    slice_pitch: int,
    host: HostPointer | None,
    wait: Wait = None,
) -> Event:
    target = image.region(origin, region)
    box = image.host_box(region, row_pitch, slice_pitch)
    image.require_host_access(writes=True)
    source = host_region(queue.context, host, box, writes=False)
    return queue.enqueue(Copy(c.CL_COMMAND_WRITE_IMAGE, source, target), wait, blocking)


def _in_buffer(buffer: Buffer, offset: int, image: Image, region: Triple) -> Region:
    if image.parent is buffer and image.layout.geometry is IMAGE_1D_BUFFER:
        raise CLError(c.CL_INVALID_MEM_OBJECT, "the image was made from this very buffer")
    return region_of(buffer, image.host_box(region)._replace(offset=offset))


@entry(Queue, Image, Image, TRIPLE, TRIPLE, TRIPLE, WAIT, returns=EVENT)
def clEnqueueCopyImage(
    queue: Queue,
    src: Image,
    dst: Image,
    src_origin: Triple,
    dst_origin: Triple,
    region: Triple,
    wait: Wait = None,
) -> Event:
    if src.layout.format != dst.layout.format:
        raise CLError(
            c.CL_IMAGE_FORMAT_MISMATCH,
            f"the source is {src.layout.format}, and the destination is {dst.layout.format}",
        )
    source, target = src.region(src_origin, region), dst.region(dst_origin, region)
    return queue.enqueue(Copy(c.CL_COMMAND_COPY_IMAGE, source, target).refuse_overlap(), wait)


@entry(Queue, Image, Buffer, TRIPLE, TRIPLE, SIZE, WAIT, returns=EVENT)
def clEnqueueCopyImageToBuffer(
    queue: Queue,
    src: Image,
    dst: Buffer,
    src_origin: Triple,
    region: Triple,
    dst_offset: int,
    wait: Wait = None,
) -> Event:
    source, target = src.region(src_origin, region), _in_buffer(dst, dst_offset, src, region)
    return queue.enqueue(Copy(c.CL_COMMAND_COPY_IMAGE_TO_BUFFER, source, target), wait)


@entry(Queue, Buffer, Image, SIZE, TRIPLE, TRIPLE, WAIT, returns=EVENT)
def clEnqueueCopyBufferToImage(
    queue: Queue,
    src: Buffer,
    dst: Image,
    src_offset: int,
    dst_origin: Triple,
    region: Triple,
    wait: Wait = None,
) -> Event:
    target, source = dst.region(dst_origin, region), _in_buffer(src, src_offset, dst, region)
    return queue.enqueue(Copy(c.CL_COMMAND_COPY_BUFFER_TO_IMAGE, source, target), wait)


# Only the image's format says what a colour is made of, so it is read later.
COLOUR = ParameterKind(1, POINTER.read, lambda value: value)


def _colour(value: Any, format: Format) -> np.ndarray:
    count = 1 if format.order.name == "DEPTH" else 4
    dtype = np.dtype({"f": "f4", "i": "i4", "ui": "u4"}[format.type.kind])
    if isinstance(value, HostPointer):
        return np.frombuffer(native.bytes_at(value.address, 4 * count), dtype)
    try:
        given = np.array(value, ndmin=1)
        if given.shape == (count,) and given.dtype.kind in "iuf":
            if (colour := given.astype(dtype)).dtype.kind == "f" or (colour == given).all():
                return colour
    except ValueError:
        pass
    raise invalid(f"a colour for {format} is {count} of {dtype}")


@entry(Queue, Image, COLOUR, TRIPLE, TRIPLE, WAIT, returns=EVENT)
def clEnqueueFillImage(
    queue: Queue,
    image: Image,
    fill_color: object,
    origin: Triple,
    region: Triple,
    wait: Wait = None,
) -> Event:
    format = image.layout.format
    with np.errstate(all="ignore"):
        words = format.encode(list(_colour(fill_color, format)[:, None]))
    texel = b"".join(word.tobytes() for word in words)
    return queue.enqueue(
        Fill(c.CL_COMMAND_FILL_IMAGE, image.region(origin, region), texel, 0), wait
    )


class _Pitches(NamedTuple):
    """Where C wants a mapping's pitches."""

    row: int
    slice: int


def _read_map_tail(row: int, slice: int, count: int, events: int) -> list[object]:
    return [WAIT.read(count, events), _Pitches(row, slice)]


# C's two outputs come before its wait list, and Python has them as results.
_MAP_TAIL = ParameterKind(4, _read_map_tail, WAIT.check, values=2)
_MAPPED = ResultKind(2, lambda made, *at: MAPPED.write((made[0], made[3]), *at), Style.ERRCODE)


def _texel_box(image: Image, offset: int, extent: int) -> list[range]:
    """The coordinates that a region spans, from its first byte and its last."""
    ends, spans = (offset, offset + extent - 1), []
    for pitch in reversed(image.layout.pitches):
        (first, offset), (last, end) = (divmod(at, pitch) for at in ends)
        ends = (offset, end)
        spans.append(range(first, last + 1))
    return spans


@entry(Queue, Image, BOOL, FLAGS, TRIPLE, TRIPLE, _MAP_TAIL, returns=_MAPPED)
def clEnqueueMapImage(
    queue: Queue,
    image: Image,
    blocking: bool,
    flags: int,
    origin: Triple,
    region: Triple,
    wait: Wait = None,
    _pitches: _Pitches | None = None,
) -> tuple[Bytes, int, int, Event]:
    """The bytes from the region's first to its last, the row and slice pitches, and the event."""
    command = Map(c.CL_COMMAND_MAP_IMAGE, image.region(origin, region), flags)
    if _pitches and not (_pitches.row and (_pitches.slice or not image.slice_pitch)):
        raise invalid("there is nowhere to put a pitch of the mapping")
    offset, size = command.region.box.offset - image.start, command.region.box.extent
    mine = _texel_box(image, offset, size)
    for other in list(image.mappings):
        pairs = zip(mine, _texel_box(image, other.offset, other.size), strict=True)
        if flags & MAP_WRITES and other.flags & MAP_WRITES:
            if all(a.start < b.stop and b.start < a.stop for a, b in pairs):
                raise CLError(
                    c.CL_INVALID_OPERATION, "part of the region is already mapped for writing"
                )
    event = queue.enqueue(command, wait, blocking)
    view = image.data[offset : offset + size]
    image.mappings.append(Mapping(address_of(view), offset, size, command.flags))
    if _pitches:
        native.put_word(_pitches.row, image.row_pitch)
        native.put_word(_pitches.slice, image.slice_pitch)
    return view, image.row_pitch, image.slice_pitch, event
