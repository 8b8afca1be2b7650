"""Making images, and asking about them and their formats."""

import struct
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from spirvm.cl import info, kinds, native
from spirvm.cl.buffers import initial_bytes
from spirvm.cl.info import INFO, Answer, InfoTable, Query, answer, fixed
from spirvm.cl.kinds import (
    FLAGS,
    POINTER,
    PROPERTIES,
    SIZE,
    UINT,
    HostPointer,
    ParameterKind,
    invalid,
)
from spirvm.cl.registry import entry
from spirvm.cl.results import CREATED, ResultKind
from spirvm.memory import images
from spirvm.memory.image_formats import CHANNEL_TYPES, CL_CHANNEL_TYPES, FORMATS, Format
from spirvm.memory.images import Geometry, Layout
from spirvm.runtime import constants as c
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects import images as runtime
from spirvm.runtime.objects.base import Properties
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.images import IMAGE_TYPES, Image
from spirvm.runtime.objects.memory import Buffer, MemObject, check_flags, inherit_flags
from spirvm.runtime.objects.needs import MOST_READ_IMAGES, MOST_SAMPLERS, MOST_WRITTEN_IMAGES

Numbers = tuple[int, int]  # a cl_image_format
_FORMAT = struct.Struct("=II")
_DESCRIPTOR = struct.Struct("@I6NIIP")
_PARENT = kinds.optional(kinds.handle(MemObject, c.CL_INVALID_IMAGE_DESCRIPTOR))
# Pairs of channel orders through which one image may be seen.
_VIEWS = ({"sRGBA", "RGBA"}, {"sBGRA", "BGRA"}, {"DEPTH", "R"})


class Descriptor(NamedTuple):
    """A cl_image_desc. Python gives a mapping with these keys."""

    image_type: int = 0
    image_width: int = 0
    image_height: int = 0
    image_depth: int = 0
    image_array_size: int = 0
    image_row_pitch: int = 0
    image_slice_pitch: int = 0
    num_mip_levels: int = 0
    num_samples: int = 0
    mem_object: MemObject | None = None


def _bad_descriptor(reason: str) -> CLError:
    return CLError(c.CL_INVALID_IMAGE_DESCRIPTOR, reason)


def _read_descriptor(address: int) -> Descriptor:
    if not address:
        raise _bad_descriptor("the image descriptor is null")
    *numbers, parent = _DESCRIPTOR.unpack(native.bytes_at(address, _DESCRIPTOR.size))
    return Descriptor._make([*numbers, _PARENT.read(parent)])


def _check_descriptor(value: object) -> Descriptor:
    if not isinstance(value, Mapping) or value.keys() - Descriptor._fields:
        raise _bad_descriptor(f"it is a mapping with keys among {', '.join(Descriptor._fields)}")
    *numbers, parent = Descriptor(**value)
    return Descriptor._make([*map(SIZE.check, numbers), _PARENT.check(parent)])


def _check_format(value: object) -> Numbers:
    if not isinstance(value, Sequence) or len(value) != 2:
        raise CLError(
            c.CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "a format is a channel order and a channel type"
        )
    return UINT.check(value[0]), UINT.check(value[1])


DESCRIPTOR = ParameterKind(1, _read_descriptor, _check_descriptor)
FORMAT = ParameterKind(
    1, lambda at: _check_format(at and _FORMAT.unpack(native.bytes_at(at, 8))), _check_format
)


def _format(numbers: Numbers, geometry: Geometry) -> Format:
    if (format := FORMATS.get(numbers)) and runtime.has_format(geometry, format):
        return format
    order, number = numbers
    of = next((t for t in CHANNEL_TYPES.values() if CL_CHANNEL_TYPES + t.number == number), None)
    if not c.CL_R <= order <= c.CL_ABGR or of is None:
        problem = "is not a channel order and a channel type"
    elif of.fields and (order != c.CL_RGBx or len(of.fields) != 3) and not format:
        problem = f"has the wrong channel order for CL_{of.name}"
    else:
        raise CLError(
            c.CL_IMAGE_FORMAT_NOT_SUPPORTED,
            f"a {geometry.name} cannot have the channel order {order:#x} with CL_{of.name}",
        )
    raise CLError(c.CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, f"({order:#x}, {number:#x}) {problem}")


def _layout(geometry: Geometry, format: Format, given: Descriptor, code: int) -> Layout:
    """`code` is the error for a bad pitch, which the deprecated calls have their own of."""
    sizes = (given.image_width, given.image_height, given.image_depth)[: geometry.axes]
    sizes += (given.image_array_size,) * geometry.arrayed
    runtime.check_sizes(geometry, sizes)
    width = given.image_width * format.size
    row = given.image_row_pitch or width
    if row < width or row % format.size:
        raise CLError(code, f"the row pitch {row} is not {given.image_width} or more whole texels")
    pitches = (format.size, row)[: geometry.axes]
    if len(pitches) < len(sizes):
        least = row * (given.image_height if geometry.axes > 1 else 1)
        pitch = given.image_slice_pitch or least
        if pitch < least or pitch % row:
            raise CLError(code, f"the slice pitch {pitch} is not {least // row} or more whole rows")
        pitches += (pitch,)
    return Layout(geometry, format, sizes, pitches)


def _check_parent(context: Context, layout: Layout, parent: MemObject) -> None:
    geometry = layout.geometry
    if parent.context is not context:
        raise _bad_descriptor("the mem_object belongs to another context")
    if isinstance(parent, Buffer) and geometry in (images.IMAGE_1D_BUFFER, images.IMAGE_2D):
        if layout.size > parent.size:
            raise CLError(
                c.CL_INVALID_IMAGE_SIZE,
                f"the image needs {layout.size} bytes, and the buffer has {parent.size}",
            )
        if parent.host_address % layout.format.size and geometry is images.IMAGE_2D:
            raise CLError(
                c.CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
                "the buffer's host memory is not aligned to a texel",
            )
    elif isinstance(parent, Image) and geometry is parent.layout.geometry is images.IMAGE_2D:
        (order, of), (their_order, theirs) = layout.format, parent.layout.format
        if of != theirs or (order != their_order and {order.name, their_order.name} not in _VIEWS):
            raise CLError(
                c.CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
                f"an image of {parent.layout.format} cannot be seen as {layout.format}",
            )
        if layout[2:] != parent.layout[2:]:
            raise _bad_descriptor("the sizes or the row pitch differ from the other image's")
    else:
        raise _bad_descriptor(f"a {geometry.name} cannot be made from this {parent.noun}")


def _create(
    context: Context,
    flags: int,
    numbers: Numbers,
    given: Descriptor,
    host: HostPointer | None,
    bad_pitch: int = c.CL_INVALID_IMAGE_DESCRIPTOR,
) -> Image:
    parent = given.mem_object
    # The specification has this flag only for the query of formats, but hosts pass it here too.
    check_flags(flags & ~c.CL_MEM_KERNEL_READ_AND_WRITE)
    if given.image_type not in IMAGE_TYPES:
        raise _bad_descriptor(f"{given.image_type:#x} is not a type of image")
    if given.num_mip_levels or given.num_samples:
        raise _bad_descriptor("mipmaps and multisampling are not supported")
    geometry = IMAGE_TYPES[given.image_type].geometry
    if isinstance(parent, Image) and not given.image_row_pitch:
        given = given._replace(image_row_pitch=parent.row_pitch)
    layout = _layout(geometry, _format(numbers, geometry), given, bad_pitch)
    if parent:
        _check_parent(context, layout, parent)
        initial_bytes(context, 0, 0, host)
        if parent.flags & ~flags & c.CL_MEM_IMMUTABLE_EXT:
            raise invalid(f"the {parent.noun} is immutable, so the flags need CL_MEM_IMMUTABLE_EXT")
        flags = inherit_flags(flags & ~c.CL_MEM_KERNEL_READ_AND_WRITE, parent.flags)
        return Image(context, flags, layout, parent=parent)
    if geometry is images.IMAGE_1D_BUFFER:
        raise _bad_descriptor("a 1D image buffer needs a buffer as its mem_object")
    if layout.size > (largest := context.platform.largest_allocation):
        raise CLError(
            c.CL_MEM_OBJECT_ALLOCATION_FAILURE,
            f"the image needs {layout.size} bytes, and the largest allocation is {largest}"
            " (a quarter of SPIRVM_GLOBAL_MEMORY)",
        )
    if host and host.array is not None and len(host.array) < layout.size:
        raise CLError(
            c.CL_INVALID_HOST_PTR,
            f"the image needs {layout.size} bytes, and the host has {len(host.array)}",
        )
    data = initial_bytes(context, flags, layout.size, host)
    if data is None and (given.image_row_pitch or given.image_slice_pitch):
        raise CLError(bad_pitch, "the pitches must be 0 when there is no host memory")
    return Image(context, flags or c.CL_MEM_READ_WRITE, layout, data, None, given.image_row_pitch)


@entry(Context, FLAGS, FORMAT, DESCRIPTOR, POINTER, returns=CREATED)
def clCreateImage(
    context: Context, flags: int, format: Numbers, desc: Descriptor, host: HostPointer | None = None
) -> Image:
    return _create(context, flags, format, desc, host)


@entry(Context, PROPERTIES, FLAGS, FORMAT, DESCRIPTOR, POINTER, returns=CREATED)
def clCreateImageWithProperties(
    context: Context,
    properties: Properties | None,
    flags: int,
    format: Numbers,
    desc: Descriptor,
    host: HostPointer | None = None,
) -> Image:
    kinds.property_map(properties, (), c.CL_INVALID_PROPERTY)
    image = _create(context, flags, format, desc, host)
    image.properties = kinds.terminated(properties)
    return image


@entry(Context, FLAGS, FORMAT, SIZE, SIZE, SIZE, POINTER, returns=CREATED)
def clCreateImage2D(
    context: Context,
    flags: int,
    format: Numbers,
    width: int,
    height: int,
    row_pitch: int = 0,
    host: HostPointer | None = None,
) -> Image:
    desc = Descriptor(c.CL_MEM_OBJECT_IMAGE2D, width, height, image_row_pitch=row_pitch)
    return _create(context, flags, format, desc, host, c.CL_INVALID_IMAGE_SIZE)


@entry(Context, FLAGS, FORMAT, SIZE, SIZE, SIZE, SIZE, SIZE, POINTER, returns=CREATED)
def clCreateImage3D(
    context: Context,
    flags: int,
    format: Numbers,
    width: int,
    height: int,
    depth: int,
    row_pitch: int = 0,
    slice_pitch: int = 0,
    host: HostPointer | None = None,
) -> Image:
    if depth < 2:
        raise CLError(c.CL_INVALID_IMAGE_SIZE, "this call needs a depth of 2 or more")
    desc = Descriptor(c.CL_MEM_OBJECT_IMAGE3D, width, height, depth, 0, row_pitch, slice_pitch)
    return _create(context, flags, format, desc, host, c.CL_INVALID_IMAGE_SIZE)


def _write_formats(formats: list[Numbers], room: int, address: int, count: int) -> int:
    room &= kinds.UINT_MASK
    if address and not room:
        raise invalid("there is a list for the formats, with no room in it")
    native.put_bytes(address, b"".join(_FORMAT.pack(*each) for each in formats[:room]))
    native.put_int(count, len(formats))
    return 0


@entry(Context, FLAGS, UINT, returns=ResultKind(3, _write_formats))
def clGetSupportedImageFormats(context: Context, flags: int, image_type: int) -> list[Numbers]:
    check_flags(flags & ~c.CL_MEM_KERNEL_READ_AND_WRITE)
    if image_type not in IMAGE_TYPES:
        raise invalid(f"{image_type:#x} is not a type of image")
    geometry = IMAGE_TYPES[image_type].geometry
    return [numbers for numbers, format in FORMATS.items() if runtime.has_format(geometry, format)]


def _size(pick: Callable[[Geometry], int | None]) -> Query:
    """One of an image's sizes, or 0 if its geometry has no such."""
    return Query(
        info.SIZE, lambda i: 0 if (at := pick(i.layout.geometry)) is None else i.layout.sizes[at]
    )


IMAGE_INFO: InfoTable = {
    c.CL_IMAGE_FORMAT: Query(lambda pair: _FORMAT.pack(*pair), lambda i: i.layout.format.numbers),
    c.CL_IMAGE_ELEMENT_SIZE: Query(info.SIZE, lambda image: image.layout.format.size),
    c.CL_IMAGE_ROW_PITCH: Query(info.SIZE, lambda image: image.row_pitch),
    c.CL_IMAGE_SLICE_PITCH: Query(info.SIZE, lambda image: image.slice_pitch),
    c.CL_IMAGE_WIDTH: _size(lambda _: 0),
    c.CL_IMAGE_HEIGHT: _size(lambda geometry: 1 if geometry.axes > 1 else None),
    c.CL_IMAGE_DEPTH: _size(lambda geometry: 2 if geometry.axes > 2 else None),
    c.CL_IMAGE_ARRAY_SIZE: _size(lambda geometry: -1 if geometry.arrayed else None),
    c.CL_IMAGE_BUFFER: Query(
        info.HANDLE, lambda image: image.parent if isinstance(image.parent, Buffer) else None
    ),
    c.CL_IMAGE_NUM_MIP_LEVELS: fixed(info.UINT, 0),
    c.CL_IMAGE_NUM_SAMPLES: fixed(info.UINT, 0),
}


@entry(Image, UINT, returns=INFO)
def clGetImageInfo(image: Image, name: int) -> Answer:
    return answer(IMAGE_INFO, name, image)


DEVICE_INFO: info.InfoTable = {
    c.CL_DEVICE_IMAGE_SUPPORT: fixed(info.BOOL, True),
    c.CL_DEVICE_MAX_READ_IMAGE_ARGS: fixed(info.UINT, MOST_READ_IMAGES),
    c.CL_DEVICE_MAX_WRITE_IMAGE_ARGS: fixed(info.UINT, MOST_WRITTEN_IMAGES),
    c.CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS: fixed(info.UINT, MOST_WRITTEN_IMAGES),
    c.CL_DEVICE_MAX_SAMPLERS: fixed(info.UINT, MOST_SAMPLERS),
    c.CL_DEVICE_IMAGE_PITCH_ALIGNMENT: fixed(info.UINT, 1),
    c.CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT: fixed(info.UINT, 1),
    c.CL_DEVICE_IMAGE2D_MAX_WIDTH: fixed(info.SIZE, runtime.MAX_2D),
    c.CL_DEVICE_IMAGE2D_MAX_HEIGHT: fixed(info.SIZE, runtime.MAX_2D),
    c.CL_DEVICE_IMAGE3D_MAX_WIDTH: fixed(info.SIZE, runtime.MAX_3D),
    c.CL_DEVICE_IMAGE3D_MAX_HEIGHT: fixed(info.SIZE, runtime.MAX_3D),
    c.CL_DEVICE_IMAGE3D_MAX_DEPTH: fixed(info.SIZE, runtime.MAX_3D),
    c.CL_DEVICE_IMAGE_MAX_BUFFER_SIZE: fixed(info.SIZE, runtime.MAX_BUFFER),
    c.CL_DEVICE_IMAGE_MAX_ARRAY_SIZE: fixed(info.SIZE, runtime.MAX_LAYERS),
}
