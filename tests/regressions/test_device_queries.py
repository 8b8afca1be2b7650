import numpy as np

from spirvm import cl
from spirvm.binary.grammar import enum_values
from tests.support import Out

UNIFORM = """
OpCapability Addresses
OpCapability Kernel
OpCapability UniformDecoration
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k"
OpDecorate %sum Uniform
OpDecorateId %product UniformId %two
%void = OpTypeVoid
%uint = OpTypeInt 32 0
%two = OpConstant %uint 2
%pointer = OpTypePointer CrossWorkgroup %uint
%type = OpTypeFunction %void %pointer %uint
%k = OpFunction %void None %type
%out = OpFunctionParameter %pointer
%x = OpFunctionParameter %uint
%entry = OpLabel
%sum = OpIAdd %uint %x %two
%product = OpIMul %uint %sum %two
OpStore %out %product
OpReturn
OpFunctionEnd
"""


def device_info(name):
    [platform] = cl.clGetPlatformIDs()
    [device] = cl.clGetDeviceIDs(platform, cl.CL_DEVICE_TYPE_ALL)
    return cl.clGetDeviceInfo(device, name)


def test_spirv_1_6_brings_the_uniform_decorations(run, assemble):
    wanted = enum_values("Capability")["UniformDecoration"]
    assert wanted in device_info(cl.CL_DEVICE_SPIRV_CAPABILITIES)
    assert run(assemble(UNIFORM, "spv1.6"), Out(np.uint32, 1), 5).outputs[0] == 14


def test_double_has_the_directed_roundings_that_opencl_1_2_requires():
    wanted = cl.CL_FP_ROUND_TO_ZERO | cl.CL_FP_ROUND_TO_INF
    assert device_info(cl.CL_DEVICE_DOUBLE_FP_CONFIG) & wanted == wanted
