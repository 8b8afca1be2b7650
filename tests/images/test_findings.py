"""Each misuse of an image, beside its innocent twin."""

import numpy as np
import pytest

import spirvm
from spirvm import cl
from tests.support import Out, compile_cl, run

F32 = np.arange(32, dtype=np.float32).reshape(2, 4, 4)
READ = """kernel void k(read_only image2d_t in, sampler_t s, global float4 *out) {
    int x = get_global_id(0);
    out[x] = convert_float4(READ);
}"""


def reading(call, sampler="none", image=F32, **launch):
    return run(READ, image, sampler, Out("f4", (4, 4)), items=4, defines={"READ": call}, **launch)


def said(result):
    return [(finding.kind, finding.message) for finding in result.findings]


@pytest.mark.parametrize("sampler", ["", "s,"])
def test_a_read_outside_gives_the_border_and_says_where(sampler):
    result = reading(f"read_imagef(in,{sampler}(int2)(x+1,1))")
    assert said(result) == [("out-of-bounds", "reads at (4, 1), outside a 2D image of 4 x 2")]
    [finding] = result.findings
    assert (finding.lines, finding.steps[0].work_item.global_id) == ((3,), (3, 0, 0))
    assert result.outputs[0].tolist() == [*F32[1, 1:].tolist(), [0] * 4]


def test_a_linear_filter_may_touch_the_edge_but_not_weigh_what_is_past_it():
    assert not reading("read_imagef(in,s,(float2)(x+0.5f,1.5f))", "none,linear").findings
    result = reading("read_imagef(in,s,(float2)(x+0.75f,1.5f))", "none,linear")
    assert [(f.kind, f.occurrences) for f in result.findings] == [("out-of-bounds", 1)]


@pytest.mark.parametrize(
    ("call", "sampler", "dtype", "words"),
    [
        ("read_imagef(in,s,(int2)x)", "linear", "f4", "integer coordinates"),
        ("read_imagef(in,s,(int2)x)", "normalized,repeat", "f4", "integer coordinates"),
        ("read_imagef(in,s,(float2)x)", "repeat", "f4", "repeating sampler"),
        ("read_imagei(in,s,(float2)x)", "linear", "i4", "linear filter"),
        ("read_imagef(in,s,(float2)(1.0f/x,0))", "clamp", "f4", "(inf, 0.0), which is not finite"),
        ("read_imagef(in,s,(int2)x)", "clamp", "i4", "CL_RGBA, CL_SIGNED_INT32 as float data"),
        ("read_imagei(in,s,(int2)x)", "clamp", "f4", "CL_FLOAT as signed integer data"),
        ("read_imageui(in,s,(int2)x)", "clamp", "i1", "CL_SIGNED_INT8 as unsigned integer data"),
    ],
)
def test_a_read_that_the_specification_rules_out(call, sampler, dtype, words):
    [(kind, message)] = said(reading(call, sampler, F32.astype(dtype)))
    assert kind == "image-misuse" and words in message


@pytest.mark.parametrize("sampler", ["clamp", "clamp-to-edge", "repeat", "mirrored-repeat"])
def test_huge_coordinates_are_fine(sampler):
    call = "read_imagef(in,s,(float2)(x*1e38f,-x*1e30f))"
    result = reading(call, f"{sampler},normalized,linear", np.full_like(F32, 3))
    assert not result.findings
    assert result.outputs[0][1:].tolist() == [[0 if sampler == "clamp" else 3] * 4] * 3


WRITE = """kernel void k(read_write image2d_t image) {
    int x = get_global_id(0);
    float4 colour;
    colour.xy = x + 1;
    BODY;
}"""


def writing(body, channels=2, **launch):
    return run(WRITE, Out("f4", (2, 4, channels)), items=4, defines={"BODY": body}, **launch)


@pytest.mark.parametrize("checks", ["all", "none"])
def test_a_write_outside_is_dropped_and_never_wraps_to_the_next_row(checks):
    result = writing("write_imagef(image,(int2)(x+2,0),colour)", checks=checks)
    expected = [("out-of-bounds", "writes at (4, 0), outside a 2D image of 4 x 2")]
    assert said(result) == expected * (checks == "all")
    assert result.outputs[0][..., 0].tolist() == [[0, 0, 1, 2], [0] * 4]


def test_only_the_stored_components_need_a_value():
    body = "write_imagef(image,(int2)(x,0),colour.SOME)"
    assert not writing(body.replace("SOME", "xyzw")).findings
    assert [f.kind for f in writing(body.replace("SOME", "zwxy")).findings] == ["uninitialized"]


def test_an_undefined_coordinate():
    result = writing("write_imagef(image,(int2)(x,(int)colour.z),colour)")
    assert said(result) == [("uninitialized", "uses an undefined value as an image coordinate")]


@pytest.mark.parametrize(
    ("sync", "races"),
    [("", 1), ("barrier(CLK_LOCAL_MEM_FENCE)", 1), ("barrier(CLK_IMAGE_MEM_FENCE)", 0)],
)
def test_a_neighbours_texel_needs_an_image_barrier(sync, races):
    write = "write_imagef(image,(int2)(x,0),colour)"
    copy = "write_imagef(image,(int2)(x,1),read_imagef(image,(int2)(3-x,0)))"
    result = writing(f"{write};{sync};{copy}")
    assert [f.kind for f in result.findings] == ["data-race"] * races
    assert result.outputs[0][1, :, 0].tolist() == [4, 3, 2, 1]


FENCE = "atomic_work_item_fence(CLK_IMAGE_MEM_FENCE,memory_order_acq_rel,memory_scope_work_item)"


@pytest.mark.parametrize(("sync", "found"), [("", [4]), (f"if(x){FENCE}", [1]), (FENCE, [])])
def test_a_work_items_own_texel_needs_a_fence(sync, found, producer):
    write = "write_imagef(image,(int2)(x,0),colour)"
    copy = "write_imagef(image,(int2)(x,1),read_imagef(image,(int2)(x,0)))"
    result = writing(f"{write};{sync};{copy}", producer=producer)
    assert [(f.kind, f.occurrences) for f in result.findings] == [
        ("image-misuse", n) for n in found
    ]


def test_two_writers_of_one_texel_race():
    result = writing("write_imagef(image,(int2)(x/2,0),colour)")
    assert [f.kind for f in result.findings] == ["data-race"]


@pytest.mark.parametrize("same", [False, True])
def test_one_array_as_both_source_and_target_races(same):
    source = """kernel void k(read_only image1d_t in, write_only image1d_t out) {
        const sampler_t s = CLK_ADDRESS_CLAMP | CLK_FILTER_LINEAR;
        write_imagef(out, (int)get_global_id(0), read_imagef(in, s, (float)get_global_id(0)));
    }"""
    x = np.arange(4, dtype=np.float32)
    result = run(source, x, x if same else x.copy(), items=4)
    assert {f.kind for f in result.findings} == ({"data-race", "image-misuse"} if same else set())


@pytest.mark.parametrize(("width", "found"), [(4, 0), (3, 1)])
def test_texels_that_nobody_wrote(width, found):
    [device], messages = cl.clGetDeviceIDs(cl.clGetPlatformIDs()[0], cl.CL_DEVICE_TYPE_ALL), []
    context = cl.clCreateContext(None, [device], messages.append)
    queue = cl.clCreateCommandQueueWithProperties(context, device)
    module = compile_cl(READ, defines={"READ": "read_imagef(in,s,(float2)(x+0.5f,1))"})
    program = cl.clCreateProgramWithIL(context, module)
    cl.clBuildProgram(program)
    kernel = cl.clCreateKernel(program, "k")
    image = cl.clCreateImage2D(context, 0, (cl.CL_RGBA, cl.CL_UNORM_INT8), 4, 2)
    cl.clEnqueueFillImage(queue, image, (1, 0, 0, 1), (0, 0, 0), (width, 2, 1))
    sampler = cl.clCreateSampler(context, False, cl.CL_ADDRESS_CLAMP, cl.CL_FILTER_LINEAR)
    for index, value in enumerate((image, sampler, cl.clCreateBuffer(context, 0, 64))):
        cl.clSetKernelArg(kernel, index, value)
    cl.clEnqueueNDRangeKernel(queue, kernel, None, 4)
    cl.clFinish(queue)
    assert len(messages) == found
    assert all("texels of argument 0 'in' that were given no value" in m for m in messages)


@pytest.mark.parametrize(
    ("dtype", "x", "kinds"),
    [("u1", 0, []), ("u1", 2, ["image-misuse"]), ("f4", 0, ["image-misuse"] * 2)],
)
def test_the_rules_of_block_writes(dtype, x, kinds):
    source = """__attribute__((intel_reqd_sub_group_size(8)))
    kernel void k(read_write image2d_t image, int x) {
        uint below = intel_sub_group_block_read(image, (int2)(0, 1));
        intel_sub_group_block_write(image, (int2)(x, 0), below + 7);
    }"""
    result = run(source, Out(dtype, (2, 16, 4)), x, items=8)
    assert [f.kind for f in result.findings] == kinds
    assert result.outputs[0].tobytes()[x : x + 32] == np.full(8, 7, np.uint32).tobytes()


FORGED = """
OpCapability Addresses
OpCapability Kernel
OpCapability ImageBasic
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k"
%void = OpTypeVoid
%int = OpTypeInt 32 0
%int2 = OpTypeVector %int 2
%image = OpTypeImage %void 2D 0 0 {ms} 0 Unknown ReadOnly
%level = OpConstant %int {level}
%nothing = OpConstantNull %image
%type = OpTypeFunction %void
%k = OpFunction %void None %type
%entry = OpLabel
%size = OpImageQuerySizeLod %int2 %nothing %level
OpReturn
OpFunctionEnd
"""


def test_a_null_image_is_reported_and_what_is_missing_is_refused_by_name():
    result = run(FORGED.format(ms=0, level=0))
    assert said(result) == [("image-misuse", "uses a value that is no 2D image as one")]
    with pytest.raises(spirvm.Unsupported, match="mipmaps"):
        run(FORGED.format(ms=0, level=1))
    with pytest.raises(spirvm.Unsupported, match="multisampled"):
        run(FORGED.format(ms=1, level=0))
