"""Images of every geometry, and kernels that read and write them at given coordinates."""

from functools import cache
from typing import NamedTuple

import numpy as np

from cts_subset.harness import Module
from cts_subset.harness import types as t
from cts_subset.images import reference


class Geometry(NamedTuple):
    name: str  # after CL_MEM_OBJECT_IMAGE
    dim: str
    sizes: tuple[int, ...]  # a size a coordinate
    arrayed: bool = False

    @property
    def region(self):
        return (*self.sizes, 1, 1)[:3]

    @property
    def components(self):
        """Of a coordinate in SPIR-V."""
        return (1, 2, 4)[len(self.sizes) - 1]


GEOMETRIES = {
    each.name: each
    for each in (
        Geometry("1D", "1D", (7,)),
        Geometry("1D_BUFFER", "Buffer", (7,)),
        Geometry("1D_ARRAY", "1D", (7, 3), True),
        Geometry("2D", "2D", (7, 5)),
        Geometry("2D_ARRAY", "2D", (7, 5, 3), True),
        Geometry("3D", "3D", (7, 5, 3)),
    )
}
FLAT = GEOMETRIES["2D"]
ZERO = (0, 0, 0)
SAMPLER = t.Opaque("TypeSampler")
_CAPABILITIES = {"1D": ("Sampled1D", "Image1D"), "Buffer": ("SampledBuffer", "ImageBuffer")}


def format_of(device, order, of):
    return getattr(device.cl, f"CL_{order}"), getattr(device.cl, f"CL_{of}")


def descriptor(device, geometry, **fields):
    names = ["width", "height", "depth"][: len(geometry.sizes)]
    names[-1] = "array_size" if geometry.arrayed else names[-1]
    sizes = {f"image_{name}": size for name, size in zip(names, geometry.sizes, strict=True)}
    return (
        {"image_type": getattr(device.cl, f"CL_MEM_OBJECT_IMAGE{geometry.name}")} | sizes | fields
    )


def random_texels(geometry, order="RGBA", of="UNSIGNED_INT8", seed=0):
    """Indexed by the coordinates in reverse, and then by channel."""
    count = 1 if of in reference.PACKED else len(reference.ORDERS[order][0])
    shape, dtype = (*geometry.sizes[::-1], count), np.dtype(reference.DTYPES[of])
    random = np.random.default_rng(seed)
    if dtype.kind == "f":
        return random.uniform(-4, 4, shape).astype(dtype)
    limits = np.iinfo(dtype)
    texels = random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    texels.reshape(-1, count)[1:3] = [[limits.min], [limits.max]]
    return texels


def image_of(device, geometry, texels, order="RGBA", of="UNSIGNED_INT8"):
    cl, format = device.cl, format_of(device, order, of)
    device.require("ImageBasic")
    desc = descriptor(device, geometry)
    known = cl.clGetSupportedImageFormats(device.context, cl.CL_MEM_READ_WRITE, desc["image_type"])
    device.skip_unless(format in known, f"CL_{order} with CL_{of}")
    if geometry.dim == "Buffer":
        desc["mem_object"] = device.buffer(texels)
        return cl.clCreateImage(device.context, cl.CL_MEM_READ_WRITE, format, desc)
    flags = cl.CL_MEM_READ_WRITE | cl.CL_MEM_COPY_HOST_PTR
    return cl.clCreateImage(device.context, flags, format, desc, texels)


def contents(device, image, geometry, like):
    found = np.zeros_like(like)
    device.cl.clEnqueueReadImage(device.queue, image, True, ZERO, geometry.region, 0, 0, found)
    return found


def colours_of(texels, order, of):
    return np.apply_along_axis(
        lambda x: np.array(reference.colour(x, order, of), float), -1, texels
    )


def padded(points, dtype):
    """As the kernels take coordinates. A fourth component must be ignored."""
    points = np.array(points, dtype, order="C")
    return np.pad(points, [(0, 0), (0, 1)], constant_values=99) if points.shape[1] == 3 else points


def every_point(geometry):
    return padded([at[::-1] for at in np.ndindex(geometry.sizes[::-1])], np.int32)


def image_module(geometry, access, depth=False):
    """A module, and an image type for it."""
    more = ("ImageReadWrite",) * (access == "ReadWrite") + _CAPABILITIES.get(geometry.dim, ())
    module = Module("ImageBasic", "LiteralSampler", *more)
    fields = (geometry.dim, int(depth), int(geometry.arrayed), 0, 0, "Unknown", access)
    return module, t.Opaque("TypeImage", t.void, *fields)


def texel_type(of):
    return t.i32 if of.startswith("SIGNED") else t.u32 if of.startswith("UNSIGNED") else t.f32


def _extension(scalar):
    return [] if isinstance(scalar, t.Float) else ["SignExtend" if scalar.signed else "ZeroExtend"]


@cache
def _reader(device, geometry, scalar, coordinate, sampler, depth):
    module, image_t = image_module(geometry, "ReadOnly", depth)
    points_t, texel = (
        t.global_(coordinate.times(geometry.components)),
        scalar.times(1 if depth else 4),
    )
    k = module.kernel("read", image_t, points_t, t.global_(texel))
    image, points, out = k.parameters
    i = k.global_id()
    if sampler is None:
        value = k.op("ImageRead", texel, image, k.load(points, i), *_extension(scalar))
    else:
        how = (
            module.declare("ConstantSampler", SAMPLER, *sampler)
            if sampler
            else k.parameter(SAMPLER)
        )
        both = k.op("SampledImage", t.Opaque("TypeSampledImage", image_t), image, how)
        lod = "|".join(["Lod", *_extension(scalar)]), k.const(t.f32, 0)
        value = k.op("ImageSampleExplicitLod", scalar.times(4), both, k.load(points, i), *lod)
        value = k.op("CompositeExtract", scalar, value, 0) if depth else value
    k.store(out, i, value)
    return device.build(module)


def read(device, image, geometry, points, scalar=t.f32, sampler=None, depth=False):
    """A colour a point. `sampler` is an object, or the operands of OpConstantSampler."""
    given = [] if sampler is None or isinstance(sampler, tuple) else [sampler]
    coordinate = t.f32 if points.dtype.kind == "f" else t.i32
    program = _reader(device, geometry, scalar, coordinate, () if given else sampler, depth)
    out = np.zeros((len(points), 1 if depth else 4), scalar.dtype)
    device.run(program, "read", image, points, out, *given, global_size=len(points))
    return out


@cache
def _writer(device, geometry, scalar, depth):
    module, image_t = image_module(geometry, "WriteOnly", depth)
    points_t = t.global_(t.i32.times(geometry.components))
    k = module.kernel("write", image_t, points_t, t.global_(scalar.times(1 if depth else 4)))
    image, points, colours = k.parameters
    i = k.global_id()
    k.do("ImageWrite", image, k.load(points, i), k.load(colours, i), *_extension(scalar))
    return device.build(module)


def write(device, image, geometry, points, colours, scalar=t.f32, depth=False):
    program = _writer(device, geometry, scalar, depth)
    device.run(program, "write", image, points, colours, global_size=len(points))
