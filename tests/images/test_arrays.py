"""Arrays and files as images, with kernels from each producer."""

import numpy as np
import pytest
from PIL import Image

import spirvm
from cts_subset.harness import types as t
from cts_subset.images.support import GEOMETRIES, SAMPLER, image_module
from spirvm import cl
from tests.support import ROOT, Out, run, spirvm_command

EVERYTHING = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
constant sampler_t wrap = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
float4 through(read_only image2d_t image, sampler_t sampler, float2 at) {
    return read_imagef(image, sampler, at);
}
kernel void k(read_only image2d_t unorm, read_only image2d_t bytes, read_only image2d_t halves,
              read_only image2d_array_depth_t depths, read_only image1d_buffer_t line,
              sampler_t edge, write_only image3d_t out, global int *asked) {
    int x = get_global_id(0);
    float4 colour;
    if (x == 0) colour = through(unorm, wrap, (float2)(1, 0.25f));
    if (x == 1) colour = convert_float4(read_imageui(bytes, edge, (int2)(9, -9)));
    if (x == 2) colour = convert_float4(read_imageh(halves, (int2)(1, 1)));
    if (x == 3) colour = read_imagef(depths, edge, (float4)(0.5f, 1.5f, 2, 0));
    if (x == 4) colour = convert_float4(read_imagei(line, x));
    write_imagef(out, (int4)(x, 0, 1, 0), colour);
    if (x) return;
    vstore4(get_image_dim(out), 0, asked);
    asked[4] = get_image_array_size(depths);
    asked[5] = get_image_width(line);
    asked[6] = get_image_channel_order(halves);
    asked[7] = get_image_channel_data_type(unorm);
}"""


def test_what_compilers_emit(producer, level):
    texels = np.arange(16, dtype=np.uint8).reshape(2, 2, 4) * 17
    depths = np.arange(12, dtype=np.float32).reshape(3, 2, 2)
    images = texels, texels, texels[..., :2].copy(), depths, -np.arange(6, dtype=np.int16)
    outs = Out("f4", (2, 1, 5, 4)), Out("i4", 8)
    result = run(EVERYTHING, *images, "nearest", *outs, items=5, producer=producer, level=level)
    assert not result.findings
    expected = [
        (texels[0, 0] / 255 + texels[0, 1] / 255) / 2,
        texels[0, 1],
        np.float16([*texels[1, 1, :2] / 255, 0, 1]),
        [depths[2, 1, 0]] * 4,
        [-4, 0, 0, 1],
    ]
    np.testing.assert_allclose(result.outputs[0][1, 0], expected, rtol=2**-23)
    # LLVM's back end forgets to add OpenCL's offset to SPIR-V's number of the channel type.
    unorm = cl.CL_UNORM_INT8 - cl.CL_SNORM_INT8 * (producer == "backend")
    assert result.outputs[1].tolist() == [5, 1, 2, 0, 3, 6, cl.CL_RG, unorm]


@pytest.mark.parametrize(("standard", "bits"), [("CL1.2", 32), ("CL2.0", 64)])
def test_other_languages_and_address_widths(standard, bits, producer):
    source = (ROOT / "examples" / "blur.cl").read_text()
    settings = {"standard": standard, "address_bits": bits, "producer": producer}
    result = run(source, np.float32([[0, 4, 0]]), "linear", Out("f4", (1, 3)), items=3, **settings)
    assert (result.findings, result.outputs[0].tolist()) == ([], [[1, 2, 1]])


def test_a_sampler_that_names_no_filter_is_nearest(producer):
    source = """kernel void k(read_only image1d_t a, read_only image1d_t b, global float *out) {
        const sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE, border = CLK_ADDRESS_CLAMP;
        int x = get_global_id(0);
        out[x] = (x & 1 ? read_imagef(a, edge, x) : read_imagef(b, border, x)).x;
    }"""
    result = run(
        source, np.float32([1, 2]), np.float32([3, 4, 5]), Out("f4", 6), items=6, producer=producer
    )
    assert (result.findings, result.outputs[0].tolist()) == ([], [3, 2, 5, 2, 0, 2])


def test_lanes_may_differ_in_image_and_sampler():
    module, image_t = image_module(GEOMETRIES["1D"], "ReadOnly")
    k = module.kernel("k", image_t, image_t, SAMPLER, SAMPLER, t.global_(t.f32.times(4)))
    a, b, edge, border, out = k.parameters
    x = k.global_id()
    image, sampler = k.select(image_t, (x & 1).ne(0), a, b), k.select(SAMPLER, x < 4, edge, border)
    both = k.op("SampledImage", t.Opaque("TypeSampledImage", image_t), image, sampler)
    k.store(
        out, x, k.op("ImageSampleExplicitLod", t.f32.times(4), both, x, "Lod", k.const(t.f32, 0))
    )
    images = np.float32([1, 2]), np.float32([3, 4, 5, 6, 7])
    result = run(module.text(), *images, "clamp-to-edge", "clamp", Out("f4", (7, 4)), items=7)
    assert (result.findings, result.outputs[0][:, 0].tolist()) == ([], [3, 2, 5, 2, 7, 0, 0])


BLUR = ROOT / "examples" / "blur.spv"


@pytest.mark.parametrize(
    ("image", "sampler", "words"),
    [
        (np.zeros((2, 2, 3), "u1"), "linear", r"shape \(height, width\), with a last axis"),
        (np.zeros(4, "u1"), "linear", r"not \(4,\)"),
        (np.zeros((2, 2)), "linear", "cannot hold f64"),
        (np.zeros((0, 2), "u1"), "linear", "at least one texel"),
        (np.zeros((1, 20000), "u1"), "linear", "up to 16384 x 16384"),
        (None, "linear", "is an image"),
        (np.zeros((2, 2), "u1"), "cubic", "'cubic' is not a word for a sampler"),
        (np.zeros((2, 2), "u1"), "linear,nearest", "contradicts"),
        (np.zeros((2, 2), "u1"), 18, "is a sampler"),
    ],
)
def test_a_bad_argument_is_refused(image, sampler, words):
    with pytest.raises(spirvm.Error, match=words):
        spirvm.load(BLUR).run("blur", image, sampler, np.zeros((2, 2), "u1"), global_size=(2, 2))


def blur(*words):
    return spirvm_command("run", BLUR, "--global", "6,5", *words)


def test_a_png_goes_in_and_comes_out(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 16, (5, 6, 3), np.uint8) * 16
    Image.fromarray(pixels).save(tmp_path / "in.png")
    out = tmp_path / "out.png"
    done = blur(tmp_path / "in.png", "linear", "zeros:u8:5x6x4", "--save", f"out={out}")
    assert done.exit_code == 0, done.output
    padded = np.pad(pixels // 16, [(1, 1), (1, 1), (0, 0)], "edge")
    weights = np.ndenumerate(np.outer([1, 2, 1], [1, 2, 1]))
    expected = sum(weight * padded[y : y + 5, x : x + 6] for (y, x), weight in weights)
    got = np.array(Image.open(out))
    assert (got[..., :3] == expected).all() and (got[..., 3] == 255).all()
    same = blur(tmp_path / "in.png", "linear", "zeros:u8:5x6x4", "--expect", f"out={out}")
    assert same.exit_code == 0, same.output


def test_sixteen_bit_grey_keeps_its_bits(tmp_path):
    Image.fromarray(np.full((5, 6), 0x1234, np.uint16)).save(tmp_path / "in.png")
    blur(tmp_path / "in.png", "linear", "zeros:u16:5x6", "--save", f"2={tmp_path}/out.png")
    assert (np.array(Image.open(tmp_path / "out.png")) == 0x1234).all()


@pytest.mark.parametrize(("keep", "words"), [(4, "not a PNG"), (12, "damaged"), (60, "damaged")])
def test_a_damaged_png_is_a_usage_error(tmp_path, keep, words):
    path = tmp_path / "in.png"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (5, 6, 4), np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[:keep])
    done = blur(path, "linear", "zeros:u8:5x6")
    assert done.exit_code == 2 and words in done.stderr


def test_floats_are_not_saved_as_a_png(tmp_path):
    done = blur("zeros:u8:5x6", "linear", "zeros:f32:5x6", "--save", f"2={tmp_path}/out.png")
    assert done.exit_code == 2 and "use .npy" in done.stderr
    assert not list(tmp_path.iterdir())
