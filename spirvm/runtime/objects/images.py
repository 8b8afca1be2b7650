"""Image and sampler objects, and the rules for their sizes, regions and use as arguments."""

from collections.abc import Sequence
from typing import NamedTuple

from spirvm.ir.interface import Parameter, Passing
from spirvm.memory import images
from spirvm.memory.image_formats import Format
from spirvm.memory.images import Geometry, Layout, Sampling
from spirvm.memory.storage import Bytes, Window
from spirvm.runtime import constants as c
from spirvm.runtime.commands.transfers import Box, Region, region_of
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.base import Properties
from spirvm.runtime.objects.context import Context, Member
from spirvm.runtime.objects.memory import MemObject

MAX_2D, MAX_3D, MAX_LAYERS, MAX_BUFFER = 16384, 2048, 2048, 1 << 24


class ImageType(NamedTuple):
    geometry: Geometry
    largest: tuple[int, ...]


IMAGE_TYPES = {
    c.CL_MEM_OBJECT_IMAGE1D: ImageType(images.IMAGE_1D, (MAX_2D,)),
    c.CL_MEM_OBJECT_IMAGE1D_BUFFER: ImageType(images.IMAGE_1D_BUFFER, (MAX_BUFFER,)),
    c.CL_MEM_OBJECT_IMAGE1D_ARRAY: ImageType(images.IMAGE_1D_ARRAY, (MAX_2D, MAX_LAYERS)),
    c.CL_MEM_OBJECT_IMAGE2D: ImageType(images.IMAGE_2D, (MAX_2D, MAX_2D)),
    c.CL_MEM_OBJECT_IMAGE2D_ARRAY: ImageType(images.IMAGE_2D_ARRAY, (MAX_2D, MAX_2D, MAX_LAYERS)),
    c.CL_MEM_OBJECT_IMAGE3D: ImageType(images.IMAGE_3D, (MAX_3D,) * 3),
}
_TYPE_OF = {row.geometry: type for type, row in IMAGE_TYPES.items()}


def has_format(geometry: Geometry, format: Format) -> bool:
    return format.order.name != "DEPTH" or geometry.axes == 2


def check_sizes(geometry: Geometry, sizes: Sequence[int]) -> None:
    largest = IMAGE_TYPES[_TYPE_OF[geometry]].largest
    if not all(0 < size <= most for size, most in zip(sizes, largest, strict=True)):
        given, most = (" x ".join(map(str, each)) for each in (sizes, largest))
        raise CLError(
            c.CL_INVALID_IMAGE_SIZE, f"a {geometry.name} has sizes from 1 up to {most}, not {given}"
        )


class Image(MemObject):
    noun = "image"
    passed_as = (Passing.IMAGE,)

    def __init__(
        self,
        context: Context,
        flags: int,
        layout: Layout,
        host: Bytes | None = None,
        parent: MemObject | None = None,
        row_pitch: int = 0,
    ) -> None:
        """`row_pitch` is for a 1D image, whose layout has no use for it."""
        super().__init__(context, flags, layout.size, host, parent)
        self.layout, self.type = layout, _TYPE_OF[layout.geometry]
        geometry, pitches = layout.geometry, layout.pitches
        self.row_pitch = row_pitch or layout.sizes[0] * pitches[0]
        if geometry.axes > 1:
            self.row_pitch = pitches[1]
        self.slice_pitch = pitches[-1] if geometry.arrayed or geometry.axes == 3 else 0

    def as_argument(self, parameter: Parameter) -> Window:
        wanted, geometry = images.declared(parameter.type), self.layout.geometry
        code = c.CL_INVALID_ARG_VALUE
        if wanted is None:
            code = c.CL_INVALID_MEM_OBJECT
            problem = "the kernel wants an image that is multisampled, or of no OpenCL geometry"
        elif wanted.geometry != geometry:
            code = c.CL_INVALID_MEM_OBJECT
            problem = f"the kernel wants a {wanted.geometry.name}, not a {geometry.name}"
        elif wanted.depth and self.layout.format.order.name != "DEPTH":
            code = c.CL_INVALID_MEM_OBJECT
            problem = f"the kernel wants a depth image, not one of {self.layout.format}"
        elif not wanted.writeable and self.flags & c.CL_MEM_WRITE_ONLY:
            problem = "the parameter is read_only, and the image is CL_MEM_WRITE_ONLY"
        elif not wanted.readable and self.flags & c.CL_MEM_READ_ONLY:
            problem = "the parameter is write_only, and the image is CL_MEM_READ_ONLY"
        elif wanted.writeable and self.flags & c.CL_MEM_IMMUTABLE_EXT:
            problem = "the parameter can be written, and the image is CL_MEM_IMMUTABLE_EXT"
        else:
            read_only = not wanted.writeable or bool(self.flags & c.CL_MEM_READ_ONLY)
            layout = self.layout._replace(read_write=wanted.readable and wanted.writeable)
            write_only = bool(self.flags & c.CL_MEM_WRITE_ONLY)
            return Window(self.storage, self.start, self.size, read_only, 0, layout, write_only)
        raise CLError(code, problem)

    def region(self, origin: Sequence[int], region: Sequence[int]) -> Region:
        """From the `origin` and `region` of a transfer, which count texels."""
        sizes, pitches = (*self.layout.sizes, 1, 1)[:3], (*self.layout.pitches, 0, 0)[:3]
        if not all(region):
            raise CLError(c.CL_INVALID_VALUE, f"the region {tuple(region)} has a zero")
        if any(at + count > size for at, count, size in zip(origin, region, sizes, strict=True)):
            raise CLError(
                c.CL_INVALID_VALUE,
                f"the region {tuple(region)} at {tuple(origin)} is not inside a {self.layout}",
            )
        offset = sum(at * pitch for at, pitch in zip(origin, pitches, strict=True))
        return region_of(self, Box(offset, region[0] * pitches[0], *region[1:], *pitches[1:]))

    def host_box(self, region: Sequence[int], row_pitch: int = 0, slice_pitch: int = 0) -> Box:
        """The same region in the host's memory or a buffer, where a pitch of 0 means tight."""
        width, height, depth = region[0] * self.layout.format.size, region[1], region[2]
        row_pitch = row_pitch or width
        rows = height if self.layout.geometry.axes > 1 else 1
        if row_pitch < width:
            problem = f"the row pitch {row_pitch} is less than the region's {width} bytes"
        elif slice_pitch and not self.slice_pitch:
            problem = f"a {self.layout.geometry.name} takes a slice pitch of 0"
        elif 0 < slice_pitch < rows * row_pitch:
            problem = f"the slice pitch {slice_pitch} is less than {rows} rows of {row_pitch} bytes"
        else:
            slice_pitch = slice_pitch or rows * row_pitch
            if self.layout.geometry is images.IMAGE_1D_ARRAY:
                row_pitch = slice_pitch
            return Box(0, width, height, depth, row_pitch, slice_pitch)
        raise CLError(c.CL_INVALID_VALUE, problem)


class Sampler(Member):
    noun = "sampler"
    invalid = c.CL_INVALID_SAMPLER
    passed_as = (Passing.SAMPLER,)

    def __init__(self, context: Context, sampling: Sampling) -> None:
        super().__init__(context)
        self.sampling = sampling
        self.properties: Properties = []

    def as_argument(self, parameter: Parameter) -> int:
        return self.sampling.bits
