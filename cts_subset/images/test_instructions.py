"""Reads and writes in each geometry, queries, and Intel's block instructions."""

import numpy as np
import pytest

from cts_subset.harness import types as t
from cts_subset.harness.builder import IMAGE_MEMORY
from cts_subset.images.support import (
    FLAT,
    GEOMETRIES,
    SAMPLER,
    contents,
    every_point,
    image_module,
    image_of,
    random_texels,
    read,
    write,
)

each_geometry = pytest.mark.parametrize("geometry", GEOMETRIES.values(), ids=GEOMETRIES)


@each_geometry
def test_each_texel_is_read_and_written_in_its_place(device, geometry):
    device.require(*["cl_khr_3d_image_writes"] * (geometry.name == "3D"))
    texels, points = random_texels(geometry), every_point(geometry)
    image = image_of(device, geometry, texels)
    got = read(device, image, geometry, points, t.u32)
    assert (got == texels.reshape(-1, 4)).all()
    write(device, image, geometry, points[::2].copy(), 255 - got[::2], t.u32)
    texels.reshape(-1, 4)[::2] ^= 255
    assert (contents(device, image, geometry, texels) == texels).all()


@each_geometry
def test_queries(device, geometry):
    module, image_t = image_module(geometry, "ReadOnly")
    sizes_t = t.u32.times(len(geometry.sizes))
    k = module.kernel("ask", image_t, t.global_(t.u32))
    image, out = k.parameters
    if geometry.dim == "Buffer":
        sizes = k.op("ImageQuerySize", sizes_t, image)
    else:
        sizes = k.op("ImageQuerySizeLod", sizes_t, image, k.const(t.u32, 0))
    answers = [k.op("ImageQueryOrder", t.u32, image), k.op("ImageQueryFormat", t.u32, image)]
    for at in range(len(geometry.sizes)):
        answers.append(sizes if sizes_t == t.u32 else k.op("CompositeExtract", t.u32, sizes, at))
    for at, answer in enumerate(answers):
        k.store(out, at, answer)
    image = image_of(device, geometry, random_texels(geometry), "BGRA", "UNORM_INT8")
    device.run(module, "ask", image, got := np.zeros(len(answers), np.uint32))
    assert got.tolist() == [6, 2, *geometry.sizes]  # SPIR-V's BGRA and UnormInt8


def test_a_read_write_image_is_shared_across_a_barrier(device):
    module, image_t = image_module(FLAT, "ReadWrite")
    k = module.kernel("mirror", image_t)
    [image], x, y = k.parameters, k.global_id(0), k.global_id(1)
    there = k.op("CompositeConstruct", t.u32.times(2), k.const(t.u32, 6) - x, y)
    texel = k.op("ImageRead", t.f32.times(4), image, there)
    k.barrier(memory=IMAGE_MEMORY)
    k.do("ImageWrite", image, k.op("CompositeConstruct", t.u32.times(2), x, y), texel)
    texels = random_texels(FLAT, "RGBA", "FLOAT")
    image = image_of(device, FLAT, texels, "RGBA", "FLOAT")
    device.run(module, "mirror", image, global_size=FLAT.sizes, local_size=(7, 1))
    assert (contents(device, image, FLAT, texels) == texels[:, ::-1]).all()


def test_the_image_of_a_sampled_image_can_be_fetched_from(device):
    device.skip_unless(False, "OpImageFetch, which OpenCL's compilers never emit")
    module, image_t = image_module(FLAT, "ReadOnly")
    k = module.kernel("fetch", image_t, t.global_(t.u32.times(4)))
    image, out = k.parameters
    sampler = module.declare("ConstantSampler", SAMPLER, "Repeat", 1, "Linear")
    both = k.op("SampledImage", t.Opaque("TypeSampledImage", image_t), image, sampler)
    at = k.const(t.u32.times(2), [3, 2])
    k.store(out, 0, k.op("ImageFetch", t.u32.times(4), k.op("Image", image_t, both), at))
    texels = random_texels(FLAT)
    device.run(module, "fetch", image_of(device, FLAT, texels), got := np.zeros(4, np.uint32))
    assert (got == texels[2, 3]).all()


def block_kernel(access, corner):
    module, image_t = image_module(FLAT, access)
    module.capabilities |= {"SubgroupImageBlockIOINTEL", "SubgroupDispatch"}
    k = module.kernel("block", image_t, t.global_(t.u32.times(2)))
    k.mode("SubgroupSize", 8)
    return module, k, k.const(t.i32.times(2), corner)


WIDE = FLAT._replace(sizes=(12, 5))


@pytest.mark.parametrize("corner", [(8, 1), (3, 0), (-8, -1), (32, 4)])
def test_a_block_read_takes_bytes_and_clamps(device, corner):
    module, k, at = block_kernel("ReadOnly", corner)
    block = k.op("SubgroupImageBlockReadINTEL", t.u32.times(2), k.parameters[0], at)
    k.store(k.parameters[1], k.global_id(), block)
    texels, got = random_texels(WIDE), np.zeros((8, 2), np.uint32)
    device.run(module, "block", image_of(device, WIDE, texels), got, global_size=8, local_size=8)
    x, y = corner
    rows = np.pad(texels, [(8, 8), (8, 8), (0, 0)], "edge").reshape(21, -1)
    assert (got.T == rows[8 + y : 10 + y, 32 + x : 64 + x].copy().view(np.uint32)).all()


@pytest.mark.parametrize("corner", [(8, 1), (-8, -1), (32, 4)])
def test_a_block_write_drops_what_is_outside(device, corner):
    module, k, at = block_kernel("WriteOnly", corner)
    k.do(
        "SubgroupImageBlockWriteINTEL", k.parameters[0], at, k.load(k.parameters[1], k.global_id())
    )
    texels, data = random_texels(WIDE), np.arange(1, 17, dtype=np.uint32).reshape(8, 2) * 0x1010103
    image = image_of(device, WIDE, texels)
    device.run(module, "block", image, data, global_size=8, local_size=8)
    x, y = corner[0] // 4, corner[1]
    want = np.pad(texels.view(np.uint32)[..., 0], 8)
    want[8 + y : 10 + y, 8 + x : 16 + x] = data.T
    assert (contents(device, image, WIDE, texels).view(np.uint32)[..., 0] == want[8:-8, 8:-8]).all()
