"""Where an image's texels lie, and what a sampler's bits mean."""

from enum import IntEnum
from typing import NamedTuple

from spirvm.ir.types import Opaque, Type
from spirvm.memory.image_formats import Format


class Geometry(NamedTuple):
    name: str
    dim: int  # SPIR-V's Dim
    axes: int  # the coordinates that a sampler filters along
    arrayed: bool

    @property
    def coordinates(self) -> int:
        return self.axes + self.arrayed


IMAGE_1D = Geometry("1D image", 0, 1, False)
IMAGE_1D_ARRAY = Geometry("1D image array", 0, 1, True)
IMAGE_1D_BUFFER = Geometry("1D image buffer", 5, 1, False)
IMAGE_2D = Geometry("2D image", 1, 2, False)
IMAGE_2D_ARRAY = Geometry("2D image array", 1, 2, True)
IMAGE_3D = Geometry("3D image", 2, 3, False)
_GEOMETRIES = {
    (each.dim, each.arrayed): each
    for each in (IMAGE_1D, IMAGE_1D_ARRAY, IMAGE_1D_BUFFER, IMAGE_2D, IMAGE_2D_ARRAY, IMAGE_3D)
}


class Declared(NamedTuple):
    """What an OpTypeImage says."""

    geometry: Geometry
    depth: bool
    readable: bool
    writeable: bool


def declared(of: Type) -> Declared | None:
    """None unless it is a type of image that spirvm has."""
    if not isinstance(of, Opaque) or of.name != "Image":
        return None
    dim, depth, arrayed, multisampled, _, _, access = (*of.words, 0)[:7]
    geometry = _GEOMETRIES.get((dim, bool(arrayed)))
    if geometry is None or multisampled:
        return None
    return Declared(geometry, depth == 1, access != 1, access != 0)


class Layout(NamedTuple):
    """`sizes` and `pitches` have an entry a coordinate, x first and an array's layer last."""

    geometry: Geometry
    format: Format
    sizes: tuple[int, ...]
    pitches: tuple[int, ...]  # in bytes, and multiples of the first, which is a texel's size
    read_write: bool = False  # of a kernel's argument: whether its parameter allows both

    @property
    def size(self) -> int:
        return self.sizes[-1] * self.pitches[-1]

    def __str__(self) -> str:
        return f"{self.geometry.name} of {' x '.join(map(str, self.sizes))}"


def tight(geometry: Geometry, format: Format, sizes: tuple[int, ...]) -> Layout:
    pitches = [format.size]
    for size in sizes[:-1]:
        pitches.append(pitches[-1] * size)
    return Layout(geometry, format, sizes, tuple(pitches))


class Addressing(IntEnum):
    """In the order of both SPIR-V and OpenCL."""

    NONE = 0
    CLAMP_TO_EDGE = 1
    CLAMP = 2
    REPEAT = 3
    MIRRORED_REPEAT = 4


class Sampling(NamedTuple):
    """In a kernel a sampler's value is its `bits`, which are those of OpenCL C's CLK_ macros."""

    addressing: Addressing = Addressing.NONE
    normalized: bool = False
    linear: bool = False

    @property
    def bits(self) -> int:
        return self.normalized | self.addressing << 1 | 0x10 << self.linear


SAMPLER_BITS = 6
SAMPLINGS = {
    each.bits: each
    for mode in Addressing
    for normalized in (False, True)
    for each in (Sampling(mode, normalized, False), Sampling(mode, normalized, True))
}
