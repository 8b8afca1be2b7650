"""The host's calls on images and samplers."""

import numpy as np
import pytest

from cts_subset.api.support import fails, flags
from cts_subset.harness import types as t
from cts_subset.images.support import (
    FLAT,
    GEOMETRIES,
    ZERO,
    contents,
    descriptor,
    every_point,
    format_of,
    image_module,
    image_of,
    random_texels,
    read,
)

each_geometry = pytest.mark.parametrize("geometry", GEOMETRIES.values(), ids=GEOMETRIES)
BYTES = ("RGBA", "UNSIGNED_INT8")


def create(device, geometry=FLAT, names="READ_WRITE", host=None, format=BYTES, **fields):
    desc, format = descriptor(device, geometry, **fields), format_of(device, *format)
    return device.cl.clCreateImage(device.context, flags(device, names), format, desc, host)


def inner(geometry):
    """An origin, a region and the same as an index: all but the first texel along each axis."""
    count = len(geometry.sizes)
    origin = (*[1] * count, 0, 0)[:3]
    region = tuple(size - at for size, at in zip(geometry.region, origin, strict=True))
    return origin, region, (slice(1, None),) * count


def roomy(geometry, like):
    """Host memory with a gap after each row and slice, the part that is `like`, and its pitches."""
    host = np.full([size + 2 for size in like.shape[:-1]] + [4], 0xEE, np.uint8)
    part = host[tuple(map(slice, like.shape))]
    if geometry.name == "1D_ARRAY":
        return host, part, (0, host.strides[0])
    return host, part, (*host.strides[-3::-1], 0, 0)[:2]


@each_geometry
def test_image_info(device, geometry):
    cl, image = device.cl, image_of(device, geometry, random_texels(geometry))
    names = "WIDTH HEIGHT DEPTH ARRAY_SIZE ELEMENT_SIZE ROW_PITCH SLICE_PITCH".split()
    got = [cl.clGetImageInfo(image, getattr(cl, f"CL_IMAGE_{name}")) for name in names]
    desc = descriptor(device, geometry)
    slice_pitch = {"1D_ARRAY": 28, "2D_ARRAY": 140, "3D": 140}.get(geometry.name, 0)
    assert got == [
        *(desc.get(f"image_{name.lower()}", 0) for name in names[:4]),
        4,
        28,
        slice_pitch,
    ]
    assert cl.clGetImageInfo(image, cl.CL_IMAGE_FORMAT) == format_of(device, *BYTES)
    assert cl.clGetMemObjectInfo(image, cl.CL_MEM_TYPE) == desc["image_type"]


@pytest.mark.parametrize("how", ["USE_HOST_PTR", "COPY_HOST_PTR"])
@pytest.mark.parametrize("name", ["1D_ARRAY", "2D", "2D_ARRAY", "3D"])
def test_creation_with_pitches(device, name, how):
    geometry = GEOMETRIES[name]
    texels = random_texels(geometry)
    host, part, (row, slice_pitch) = roomy(geometry, texels)
    part[...] = texels
    pitches = {"image_row_pitch": row or slice_pitch, "image_slice_pitch": slice_pitch}
    image = create(device, geometry, f"READ_ONLY {how}", host, **pitches)
    assert (contents(device, image, geometry, texels) == texels).all()
    assert (
        read(device, image, geometry, every_point(geometry), t.u32) == texels.reshape(-1, 4)
    ).all()


@each_geometry
def test_reads_and_writes_with_pitches(device, geometry):
    texels, (origin, region, index) = random_texels(geometry), inner(geometry)
    image = image_of(device, geometry, texels)
    host, part, pitches = roomy(geometry, texels[index])
    want, wanted_part, _ = roomy(geometry, texels[index])
    wanted_part[...] = texels[index]
    device.cl.clEnqueueReadImage(device.queue, image, True, origin, region, *pitches, host)
    assert (host == want).all()
    part ^= 0x5A
    device.cl.clEnqueueWriteImage(device.queue, image, True, origin, region, *pitches, host)
    texels[index] ^= 0x5A
    assert (contents(device, image, geometry, texels) == texels).all()


@each_geometry
def test_copies_through_an_image_and_a_buffer(device, geometry):
    cl, queue, (origin, region, index) = device.cl, device.queue, inner(geometry)
    texels, others = random_texels(geometry), random_texels(geometry, seed=1)
    source, target = (image_of(device, geometry, each) for each in (texels, others))
    corner = (slice(-1),) * len(index)
    cl.clEnqueueCopyImage(queue, source, target, origin, ZERO, region)
    others[corner] = texels[index]
    assert (contents(device, target, geometry, others) == others).all()
    buffer = device.buffer(flat := np.zeros(8 + texels[index].size, np.uint8))
    cl.clEnqueueCopyImageToBuffer(queue, source, buffer, origin, region, 8)
    assert device.read(buffer, flat).tobytes() == bytes(8) + texels[index].tobytes()
    cl.clEnqueueCopyBufferToImage(queue, buffer, target, 8, origin, region)
    others[index] = texels[index]
    assert (contents(device, target, geometry, others) == others).all()


def test_a_2d_image_is_copied_into_a_slice(device):
    solid = GEOMETRIES["3D"]
    texels, volume = random_texels(FLAT), random_texels(solid, seed=1)
    source, target = image_of(device, FLAT, texels), image_of(device, solid, volume)
    device.cl.clEnqueueCopyImage(device.queue, source, target, ZERO, (0, 0, 2), FLAT.region)
    volume[2] = texels
    assert (contents(device, target, solid, volume) == volume).all()


@each_geometry
def test_a_mapping_shows_and_changes_the_texels(device, geometry):
    cl, texels, (origin, region, index) = device.cl, random_texels(geometry), inner(geometry)
    image, both = image_of(device, geometry, texels), flags(device, "READ WRITE", "CL_MAP_")
    mapped, row, slice_pitch, _ = cl.clEnqueueMapImage(
        device.queue, image, True, both, origin, region
    )
    pitches = {1: (), 2: (slice_pitch or row,), 3: (slice_pitch, row)}[len(index)]
    view = np.ndarray(texels[index].shape, np.uint8, mapped, 0, (*pitches, 4, 1))
    assert (view == texels[index]).all()
    view[...] = texels[index] = 7
    cl.clEnqueueUnmapMemObject(device.queue, image, mapped)
    assert (contents(device, image, geometry, texels) == texels).all()


def test_only_mappings_that_share_a_texel_conflict(device):
    cl, image = device.cl, create(device)
    for x in (0, 3):
        cl.clEnqueueMapImage(device.queue, image, True, cl.CL_MAP_WRITE, (x, 0, 0), (3, 5, 1))
    with fails(device, "INVALID_OPERATION", "already mapped"):
        cl.clEnqueueMapImage(device.queue, image, True, cl.CL_MAP_WRITE, (5, 4, 0), (2, 1, 1))


def test_a_2d_image_shares_its_buffer(device):
    device.require("cl_khr_image2d_from_buffer")
    rows = np.random.default_rng(3).integers(0, 256, (5, 64, 4), np.uint8)
    buffer = device.buffer(rows)
    image = create(device, mem_object=buffer, image_row_pitch=256)
    assert (read(device, image, FLAT, every_point(FLAT), t.u32) == rows[:, :7].reshape(-1, 4)).all()
    device.cl.clEnqueueFillImage(device.queue, image, np.uint32([1, 2, 3, 4]), ZERO, FLAT.region)
    rows[:, :7] = 1, 2, 3, 4
    assert (device.read(buffer, np.empty_like(rows)) == rows).all()


def test_an_image_is_seen_through_another_order(device):
    device.require("cl_khr_image2d_from_buffer")
    linear = image_of(device, FLAT, np.full((5, 7, 4), 188, np.uint8), "RGBA", "UNORM_INT8")
    view = create(device, format=("sRGBA", "UNORM_INT8"), mem_object=linear)
    [got] = read(device, view, FLAT, every_point(FLAT)[:1])
    assert got.tolist() == pytest.approx(
        [((188 / 255 + 0.055) / 1.055) ** 2.4] * 3 + [188 / 255], 2e-3
    )
    with fails(device, "INVALID_IMAGE_FORMAT_DESCRIPTOR", "cannot be seen as"):
        create(device, format=("BGRA", "UNORM_INT8"), mem_object=linear)


def test_the_deprecated_calls(device):
    cl, format = device.cl, format_of(device, *BYTES)
    solid, copy = GEOMETRIES["3D"], cl.CL_MEM_COPY_HOST_PTR
    texels = random_texels(solid)
    image = cl.clCreateImage3D(device.context, copy, format, 7, 5, 3, 0, 0, texels)
    assert (contents(device, image, solid, texels) == texels).all()
    image = cl.clCreateImage2D(device.context, copy, format, 7, 3, 140, texels)
    assert (
        contents(device, image, FLAT._replace(sizes=(7, 3)), texels[:, 0].copy()) == texels[:, 0]
    ).all()
    with fails(device, "INVALID_IMAGE_SIZE", "depth of 2"):
        cl.clCreateImage3D(device.context, 0, format, 7, 5, 1, 0, 0, None)


HOST = np.zeros(4096, np.uint8)
COPIED = {"names": "COPY_HOST_PTR", "host": HOST}


@pytest.mark.parametrize(
    ("code", "says", "how"),
    [
        ("INVALID_IMAGE_SIZE", "from 1 up to", {"image_width": 0}),
        ("INVALID_IMAGE_SIZE", "from 1 up to", {"image_height": 1 << 40}),
        ("INVALID_IMAGE_DESCRIPTOR", "not a type of image", {"image_type": 1}),
        ("INVALID_IMAGE_DESCRIPTOR", "no host memory", {"image_row_pitch": 64}),
        ("INVALID_IMAGE_DESCRIPTOR", "whole texels", COPIED | {"image_row_pitch": 30}),
        (
            "INVALID_IMAGE_DESCRIPTOR",
            "whole rows",
            COPIED | {"geometry": GEOMETRIES["3D"], "image_slice_pitch": 112},
        ),
        ("INVALID_IMAGE_DESCRIPTOR", "needs a buffer", {"geometry": GEOMETRIES["1D_BUFFER"]}),
        (
            "INVALID_IMAGE_FORMAT_DESCRIPTOR",
            "wrong channel order",
            {"format": ("R", "UNORM_SHORT_565")},
        ),
        (
            "IMAGE_FORMAT_NOT_SUPPORTED",
            "cannot have",
            {"geometry": GEOMETRIES["3D"], "format": ("DEPTH", "FLOAT")},
        ),
        ("INVALID_HOST_PTR", "exactly when", {"names": "COPY_HOST_PTR"}),
        ("INVALID_VALUE", "exclude", {"names": "READ_ONLY WRITE_ONLY"}),
    ],
)
def test_bad_creation(device, code, says, how):
    with fails(device, code, says):
        create(device, **how)


@pytest.mark.parametrize(
    ("says", "origin", "region", "pitches"),
    [
        ("not inside", (1, 0, 0), (7, 1, 1), (0, 0)),
        ("not inside", (0, 0, 1), (1, 1, 1), (0, 0)),
        ("has a zero", ZERO, (1, 0, 1), (0, 0)),
        ("row pitch", ZERO, (7, 2, 1), (24, 0)),
        ("slice pitch of 0", ZERO, (7, 2, 1), (0, 512)),
    ],
)
def test_bad_transfers(device, says, origin, region, pitches):
    with fails(device, "INVALID_VALUE", says):
        device.cl.clEnqueueReadImage(
            device.queue, create(device), True, origin, region, *pitches, HOST.copy()
        )


def test_bad_copies(device):
    cl, image, other = device.cl, create(device), create(device, format=("RGBA", "UNORM_INT8"))
    with fails(device, "IMAGE_FORMAT_MISMATCH", "CL_UNORM_INT8"):
        cl.clEnqueueCopyImage(device.queue, image, other, ZERO, ZERO, (1, 1, 1))
    with fails(device, "INVALID_VALUE", "do not fit"):
        cl.clEnqueueCopyImageToBuffer(
            device.queue, image, device.buffer(HOST[:139]), ZERO, FLAT.region, 0
        )
    with fails(device, "MEM_COPY_OVERLAP"):
        cl.clEnqueueCopyImage(device.queue, image, image, ZERO, (1, 1, 0), (2, 2, 1))


@pytest.mark.parametrize(
    ("access", "names"), [("ReadOnly", "WRITE_ONLY"), ("WriteOnly", "READ_ONLY")]
)
def test_an_argument_must_allow_its_access(device, access, names):
    cl, (module, image_t) = device.cl, image_module(FLAT, access)
    module.kernel("k", image_t)
    kernel = cl.clCreateKernel(device.build(module), "k")
    with fails(device, "INVALID_ARG_VALUE", f"CL_MEM_{names}"):
        cl.clSetKernelArg(kernel, 0, create(device, names=names))


def test_samplers(device):
    cl = device.cl
    names = (
        cl.CL_SAMPLER_NORMALIZED_COORDS,
        cl.CL_SAMPLER_ADDRESSING_MODE,
        cl.CL_SAMPLER_FILTER_MODE,
    )
    given = [False, cl.CL_ADDRESS_CLAMP_TO_EDGE, cl.CL_FILTER_LINEAR]
    sampler = cl.clCreateSampler(device.context, *given)
    assert [cl.clGetSamplerInfo(sampler, name) for name in names] == given
    with fails(device, "INVALID_VALUE", "filter mode"):
        cl.clCreateSampler(device.context, True, cl.CL_ADDRESS_CLAMP, cl.CL_ADDRESS_CLAMP)


def test_a_samplers_defaults(device):
    cl = device.cl
    sampler = cl.clCreateSamplerWithProperties(device.context, None)
    names = (
        cl.CL_SAMPLER_NORMALIZED_COORDS,
        cl.CL_SAMPLER_ADDRESSING_MODE,
        cl.CL_SAMPLER_FILTER_MODE,
    )
    defaults = [True, cl.CL_ADDRESS_CLAMP, cl.CL_FILTER_NEAREST]
    assert [cl.clGetSamplerInfo(sampler, name) for name in names] == defaults
