"""Errors from the API specification's lists, each beside the call that is just allowed."""

from contextlib import nullcontext

import numpy as np
import pytest

from spirvm import cl
from tests.runtime.test_host_mistakes import Host
from tests.support import assemble, compile_cl

both = pytest.mark.parametrize("faulty", [True, False])
RGBA = (cl.CL_RGBA, cl.CL_FLOAT)
FLAT = {"image_type": cl.CL_MEM_OBJECT_IMAGE2D, "image_width": 4, "image_height": 4}
LIMITED = """OpCapability Addresses
OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k"
OpDecorate %global MaxByteOffset 256
OpDecorate %local MaxByteOffset 16
%void = OpTypeVoid
%int = OpTypeInt 32 0
%to_global = OpTypePointer CrossWorkgroup %int
%to_local = OpTypePointer Workgroup %int
%type = OpTypeFunction %void %to_global %to_local
%k = OpFunction %void None %type
%global = OpFunctionParameter %to_global
%local = OpFunctionParameter %to_local
%entry = OpLabel
OpReturn
OpFunctionEnd
"""


@pytest.fixture
def host():
    return Host()


def fails(name, faulty=True):
    return pytest.raises(cl.CLError, match=f"^{name}:") if faulty else nullcontext()


def kernel_of(host, module):
    program = cl.clCreateProgramWithIL(host.context, module)
    cl.clBuildProgram(program)
    return cl.clCreateKernel(program, "k")


def taking(host, parameters):
    return kernel_of(host, compile_cl(f"kernel void k({parameters}) {{}}"))


@pytest.mark.parametrize("type", ["image2d_t", "image3d_t", "image1d_t", "image2d_depth_t"])
def test_an_image_of_the_wrong_geometry_or_kind(host, type):
    kernel, image = taking(host, f"{type} x"), cl.clCreateImage(host.context, 0, RGBA, FLAT)
    with fails("CL_INVALID_MEM_OBJECT", type != "image2d_t"):
        cl.clSetKernelArg(kernel, 0, image)


@both
def test_an_argument_beyond_its_max_byte_offset(host, faulty):
    kernel = kernel_of(host, assemble(LIMITED))
    for index, value in enumerate([cl.clCreateBuffer(host.context, 0, 256 + faulty), 16 + faulty]):
        with fails("CL_MAX_SIZE_RESTRICTION_EXCEEDED", faulty):
            cl.clSetKernelArg(kernel, index, value)


@both
def test_an_image_of_an_immutable_buffer_says_that_it_is_immutable(host, faulty):
    flags = cl.CL_MEM_IMMUTABLE_EXT
    buffer = cl.clCreateBuffer(host.context, flags | cl.CL_MEM_COPY_HOST_PTR, 256, bytes(256))
    with fails("CL_INVALID_VALUE", faulty):
        cl.clCreateImage(host.context, 0 if faulty else flags, RGBA, FLAT | {"mem_object": buffer})


@both
def test_any_uniform_input_makes_a_linked_program_uniform(host, faulty):
    sources = {"kernel void k() {}": "", "int f() { return 1; }": "-cl-uniform-work-group-size"}
    inputs = [cl.clCreateProgramWithIL(host.context, compile_cl(source)) for source in sources]
    for program, options in zip(inputs, sources.values(), strict=True):
        cl.clCompileProgram(program, None, options * faulty)
    kernel = cl.clCreateKernel(cl.clLinkProgram(host.context, None, "", inputs), "k")
    with fails("CL_INVALID_WORK_GROUP_SIZE", faulty):
        cl.clEnqueueNDRangeKernel(host.a, kernel, None, 5, 2)


def launch_with(host, type, count, value):
    kernel = taking(host, ", ".join(f"{type} x{index}" for index in range(count)))
    for index in range(count):
        cl.clSetKernelArg(kernel, index, value)
    cl.clWaitForEvents(cl.clEnqueueNDRangeKernel(host.a, kernel, None, 1))


@both
def test_the_limits_on_a_kernels_parameters(host, faulty):
    image = cl.clCreateImage(host.context, 0, RGBA, FLAT)
    sampler = cl.clCreateSamplerWithProperties(host.context)
    for type, query, unit, value in (
        ("long16", cl.CL_DEVICE_MAX_PARAMETER_SIZE, 128, bytes(128)),
        ("char", cl.CL_DEVICE_MAX_PARAMETER_SIZE, 8, np.int8(0)),
        ("constant int *", cl.CL_DEVICE_MAX_CONSTANT_ARGS, 1, host.x),
        ("sampler_t", cl.CL_DEVICE_MAX_SAMPLERS, 1, sampler),
        ("write_only image2d_t", cl.CL_DEVICE_MAX_WRITE_IMAGE_ARGS, 1, image),
    ):
        with fails("CL_OUT_OF_RESOURCES", faulty):
            launch_with(host, type, cl.clGetDeviceInfo(host.device, query) // unit + faulty, value)


def test_the_limits_can_be_raised():
    host = Host(parameter_size="2K", constant_arguments="9")
    launch_with(host, "long16", 9, bytes(128))
    launch_with(host, "constant int *", 9, host.x)
    assert cl.clGetDeviceInfo(host.device, cl.CL_DEVICE_MAX_PARAMETER_SIZE) == 2048


@both
def test_a_work_group_larger_than_the_kernel_allows(host, faulty):
    source = "kernel void k() { volatile char a[1 << 22]; a[get_local_id(0)] = 1; }"
    kernel = kernel_of(host, compile_cl(source))
    most = cl.clGetKernelWorkGroupInfo(kernel, None, cl.CL_KERNEL_WORK_GROUP_SIZE)
    gate = cl.clCreateUserEvent(host.context)
    with fails("CL_INVALID_WORK_GROUP_SIZE", faulty):
        cl.clEnqueueNDRangeKernel(host.a, kernel, None, most + faulty, most + faulty, gate)
    cl.clSetUserEventStatus(gate, -1)


def test_objects_of_the_wrong_kind(host):
    with fails("CL_INVALID_MEM_OBJECT"):
        cl.clEnqueueUnmapMemObject(host.a, cl.clCreatePipe(host.context, 0, 4, 4), 8)
    flags = cl.CL_QUEUE_ON_DEVICE | cl.CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
    with fails("CL_INVALID_COMMAND_QUEUE"):
        cl.clFlush(host.queue({cl.CL_QUEUE_PROPERTIES: flags}))
