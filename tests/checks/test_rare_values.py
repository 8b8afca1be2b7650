"""Undefined values and operands that few kernels meet, each beside its innocent twin."""

import numpy as np
import pytest

import spirvm
from tests.support import Out, assemble, run

NAN, INF = float("nan"), float("inf")


def kinds(source, *arguments, **settings):
    return [finding.kind for finding in run(source, *arguments, **settings).findings]


# A body, a value of n that it can take, and one that it cannot.
KERNELS = {
    "a_fourth_component": ("int3 v = n; int2 high = v.hi; out[i] = n ? high.y : high.x;", 0, 1),
    "a_fourth_of_a_cast": ("int4 v = as_int4((int3)n); out[i] = n ? v.w : v.z;", 0, 1),
    "a_bit_beyond_a_ballot": ("out[i] = sub_group_ballot_bit_extract((uint4)1, n);", 3, 4),
    "a_broadcast_from_nobody": ("if (i) out[i] = sub_group_non_uniform_broadcast(i, n);", 1, 0),
    "a_rotation_from_nobody": ("if (i & 1) out[i] = sub_group_rotate(i, n);", 2, 1),
    "a_minimum_of_nans": ("out[i] = sub_group_non_uniform_reduce_min(i < n ? NAN : 1.0f);", 3, 4),
}
SOURCE = "".join(
    f"kernel void {name}(global int *out, int n) {{ int i = get_global_id(0); {case[0]} }}\n"
    for name, case in KERNELS.items()
)


@pytest.mark.parametrize("name", KERNELS)
def test_a_value_that_nothing_defines(name):
    values = map(np.int32, KERNELS[name][1:])
    settings = {"kernel": name, "items": 4, "sub_group_size": 4}
    found = [kinds(SOURCE, Out(np.int32, 4), n, **settings) for n in values]
    assert found == [[], ["uninitialized"]]


@pytest.mark.parametrize(("x", "y"), [(0, 0), (-2, 0.5), (-1, 2**25)])
def test_a_power_that_unsafe_math_leaves_undefined(x, y):
    source = "kernel void k(global float *out, float x, float y) { *out = pow(x, y); }"

    def found(x, y, *options):
        arguments = Out(np.float32, 1), np.float32(x), np.float32(y)
        return kinds(source, *arguments, options=options, checks="non-portable")

    assert found(x, y, "-cl-unsafe-math-optimizations") == ["non-portable"]
    assert found(x, y) == found(x, 3, "-cl-unsafe-math-optimizations") == []


@pytest.mark.parametrize("texel", [NAN, INF])
def test_a_linear_filter_over_a_texel_that_is_not_finite(texel, producer):
    source = """kernel void k(global float *out, read_only image2d_t image, float x) {
        const sampler_t linear = CLK_FILTER_LINEAR | CLK_ADDRESS_CLAMP_TO_EDGE;
        *out = read_imagef(image, linear, (float2)(x, 0.5f)).x;
    }"""

    def found(x, checks):
        arguments = Out(np.float32, 1), np.float32([[1, 2, texel]]), np.float32(x)
        return kinds(source, *arguments, producer=producer, checks=checks)

    assert found(2, "non-portable") == ["non-portable"]
    assert found(1, "non-portable") == found(2, "all") == []


MODULE = """OpCapability Addresses OpCapability Kernel OpCapability Int8 OpCapability Int64
OpCapability Pipes OpCapability DotProduct OpCapability DotProductInput4x8BitPacked
OpCapability ShaderClockKHR OpCapability UniformDecoration
OpExtension "SPV_KHR_integer_dot_product" OpExtension "SPV_KHR_shader_clock"
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k" %ids
OpDecorate %ids BuiltIn LocalInvocationId
{decoration}
%void = OpTypeVoid %char = OpTypeInt 8 0 %int = OpTypeInt 32 0 %long = OpTypeInt 64 0
%int2 = OpTypeVector %int 2 %long3 = OpTypeVector %long 3 %pipe = OpTypePipe ReadOnly
%pointer = OpTypePointer CrossWorkgroup %int %input = OpTypePointer Input %long3
%ids = OpVariable %input Input %none = OpConstantNull %pipe %zero = OpConstant %char 0
%naught = OpConstant %int 0 %2 = OpConstant %int 2 %4 = OpConstant %int 4 %8 = OpConstant %int 8
%signature = OpTypeFunction %void %pointer %int
%k = OpFunction %void None %signature
%out = OpFunctionParameter %pointer %n = OpFunctionParameter %int
%start = OpLabel %id3 = OpLoad %long3 %ids %id = OpCompositeExtract %long %id3 0
%i = OpUConvert %int %id %mine = OpPtrAccessChain %pointer %out %id
{body}
OpStore %mine %r OpReturn OpFunctionEnd"""


def module(body, decoration=""):
    return assemble(MODULE.format(body=body, decoration=decoration), "spv1.6")


def test_a_dot_product_that_overflows_before_its_last_addition():
    dot = "%dot = OpUDotAccSat %char %n %n %zero PackedVectorFormat4x8Bit %r = OpUConvert %int %dot"
    found = [kinds(module(dot), Out(np.int32, 1), np.int32(n)) for n in (15, 16)]
    assert found == [[], ["uninitialized"]]


def test_a_component_that_a_shuffle_leaves_out():
    body = """%pair = OpCompositeConstruct %int2 %n %n
    %some = OpVectorShuffle %int2 %pair %pair 0 0xFFFFFFFF
    %r = OpVectorExtractDynamic %int %some %n"""
    found = [kinds(module(body), Out(np.int32, 1), np.int32(n)) for n in (0, 1)]
    assert found == [[], ["uninitialized"]]


@pytest.mark.parametrize(
    ("body", "good", "bad"),
    [
        ("%now = OpReadClockKHR %long {} %r = OpUConvert %int %now", "%2", "%naught"),
        ("%r = OpGetNumPipePackets %int %none %4 {}", "%4", "%8"),
    ],
    ids=["clock_scope", "packet_alignment"],
)
def test_a_constant_operand_that_is_undefined_is_refused(body, good, bad):
    assert "k" in spirvm.load(module(body.format(good))).kernels
    with pytest.raises(spirvm.Error, match="scope|alignment"):
        spirvm.load(module(body.format(bad)))


@pytest.mark.parametrize(
    ("load", "good", "bad"),
    [("vload2(0, (global float *)", 4, 2), ("vload_half2(0, (global half *)", 2, 1)]
    + [("vloada_half2(0, (global half *)", 4, 2)],
)
def test_a_vector_access_that_is_not_aligned(load, good, bad):
    source = f"""kernel void k(global char *bytes, int n) {{
        *(global float2 *)bytes = {load}(bytes + n));
    }}"""
    found = [kinds(source, Out(np.int8, 16), np.int32(n)) for n in (good, bad)]
    assert found == [[], ["misaligned"]]


def test_a_broadcast_from_several():
    source = """kernel void k(global int *out, int n) {
        int i = get_global_id(0);
        out[i] = sub_group_non_uniform_broadcast(i, i & n);
    }"""
    found = [kinds(source, Out(np.int32, 4), np.int32(n), items=4) for n in (0, 1)]
    assert found == [[], ["sub-group-misuse"]]


def test_a_layer_outside_an_array_of_images(producer):
    source = """kernel void k(global float *out, read_only image1d_array_t image, int n) {
        *out = read_imagef(image, (int2)(0, n)).x;
    }"""
    given = Out(np.float32, 1), np.ones((2, 4), np.float32)
    found = [kinds(source, *given, np.int32(n), producer=producer) for n in (1, 2)]
    assert found == [[], ["out-of-bounds"]]


def test_a_reservation_that_a_group_does_not_agree_on():
    source = """kernel void k(write_only pipe int p, int n) {
        int i = get_local_id(0);
        reserve_id_t id = work_group_reserve_write_pipe(p, 2 + (i & n));
        write_pipe(p, id, i, &i);
        work_group_commit_write_pipe(p, id);
    }"""
    found = [kinds(source, np.zeros(8, np.int32), np.int32(n), items=2) for n in (0, 1)]
    assert found == [[], ["barrier-divergence"]]


def test_an_event_that_is_captured_twice():
    source = """kernel void k(global ulong *out, int n) {
        clk_event_t done;
        enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), 0, NULL, &done, ^{ out[4] = 1; });
        for (int k = 0; k < n; k++)
            capture_event_profiling_info(done, CLK_PROFILING_COMMAND_EXEC_TIME, out + 2 * k);
        release_event(done);
    }"""
    found = [kinds(source, Out(np.uint64, 5), np.int32(n)) for n in (1, 2)]
    assert found == [[], ["enqueue-misuse"]]


@pytest.mark.parametrize(
    ("decoration", "agreeing"), [("OpDecorate %r Uniform", 4), ("OpDecorateId %r UniformId %2", 8)]
)
def test_a_value_that_is_declared_uniform(decoration, agreeing):
    def found(n):
        code = module("%r = OpUDiv %int %i %n", decoration)
        return kinds(code, Out(np.int32, 8), np.int32(n), items=8, sub_group_size=4)

    assert (found(agreeing), found(agreeing // 2)) == ([], ["broken-assumption"])


# The kind, and a body that is at fault if n is 1, and not if it is 0.
POINTERS = {
    "an_address_of_another_space": (
        "pointer-misuse",
        "local int near; *(global int *)(n ? (size_t)&near : (size_t)out) = 1;",
    ),
    "generic_pointers_of_two_spaces": (
        "non-portable",
        "local int near; int *p = out, *q = n ? (int *)&near : p + 1; *out = p == q || !q;",
    ),
    "a_flag_that_was_added_to": (
        "uninitialized",
        "out[1] += 2 * n; *out = atomic_flag_test_and_set((global atomic_flag *)out + 1);",
    ),
}


@pytest.mark.parametrize("engine", ["reference", "auto", "native"])
@pytest.mark.parametrize("name", POINTERS)
def test_a_pointer_or_a_flag_that_is_taken_for_another(name, engine):
    kind, body = POINTERS[name]
    source = f"kernel void k(global int *out, int n) {{ {body} }}"
    settings = {"checks": "all,non-portable", "engine": engine}
    found = [kinds(source, Out(np.int32, 2), np.int32(n), **settings) for n in (0, 1)]
    assert found == [[], [kind]]


def test_one_kernel_writes_an_image_and_reads_its_buffer(producer):
    source = """kernel void k(write_only image1d_buffer_t image, global float *all, int n) {
        write_imagef(image, 1, 1);
        barrier(CLK_GLOBAL_MEM_FENCE | CLK_IMAGE_MEM_FENCE);
        all[3] = all[n];
    }"""
    texels = np.zeros(4, np.float32)
    found = [kinds(source, texels, texels, np.int32(n), producer=producer) for n in (0, 1)]
    assert found == [[], ["image-misuse"]]
