"""Building, specialising, linking and saving programs."""

import numpy as np
import pytest

from cts_subset.api.support import affine_module, fails, new_context
from cts_subset.harness import Module
from cts_subset.harness import types as t


def unbuilt(device, module=None, context=None):
    il = device.assemble(module or affine_module())
    return device.cl.clCreateProgramWithIL(context or device.context, il)


def compiled(device, module):
    program = unbuilt(device, module)
    device.cl.clCompileProgram(program)
    return program


def build_info(device, program, name):
    return device.cl.clGetProgramBuildInfo(program, device.id, getattr(device.cl, f"CL_{name}"))


def caller():
    module = Module()
    triple = module.function(t.u32, t.u32)
    module.link(triple, "triple", "Import")
    k = module.kernel("call", t.global_(t.u32))
    k.store(k.parameters[0], k.call(triple, k.load(k.parameters[0])))
    return module


def callee():
    module = Module()
    triple = module.function(t.u32, t.u32)
    module.link(triple, "triple", "Export")
    triple.do("ReturnValue", triple.parameters[0] * 3)
    return module


def result_of(device, program, name, *arguments):
    data = np.array([5], np.uint32)
    device.run(program, name, data, *arguments)
    return data[0]


def test_a_build_and_its_queries(device):
    cl, program, told = device.cl, unbuilt(device), []
    assert build_info(device, program, "PROGRAM_BUILD_STATUS") == cl.CL_BUILD_NONE
    with fails(device, "INVALID_PROGRAM_EXECUTABLE"):
        cl.clCreateKernel(program, "affine")
    with fails(device, "INVALID_PROGRAM_EXECUTABLE"):
        cl.clGetProgramInfo(program, cl.CL_PROGRAM_NUM_KERNELS)
    options = "-D A=1 -I . -cl-std=CL3.0 -cl-mad-enable"
    cl.clBuildProgram(program, [device.id], options, told.append)
    assert told == [program]
    assert build_info(device, program, "PROGRAM_BUILD_STATUS") == cl.CL_BUILD_SUCCESS
    assert build_info(device, program, "PROGRAM_BUILD_OPTIONS") == options
    assert build_info(device, program, "PROGRAM_BUILD_LOG") == ""
    assert cl.clGetProgramInfo(program, cl.CL_PROGRAM_KERNEL_NAMES) == "affine"
    assert cl.clGetProgramInfo(program, cl.CL_PROGRAM_IL) == device.assemble(affine_module())


@pytest.mark.parametrize("cut", [0, 3, 20, 64])
def test_malformed_il_is_an_invalid_value(device, cut):
    with fails(device, "INVALID_VALUE"):
        device.cl.clCreateProgramWithIL(device.context, device.assemble(affine_module())[:cut])


@pytest.mark.parametrize("options", ["-no-such-option", "-cl-std=CL9", "-D", "'"])
def test_bad_options_have_a_code_for_each_step(device, options):
    cl, program = device.cl, unbuilt(device)
    with fails(device, "INVALID_BUILD_OPTIONS"):
        cl.clBuildProgram(program, None, options)
    with fails(device, "INVALID_COMPILER_OPTIONS"):
        cl.clCompileProgram(program, None, options)
    cl.clCompileProgram(program)
    with fails(device, "INVALID_LINKER_OPTIONS"):
        cl.clLinkProgram(device.context, None, options, [program])


def test_a_program_with_kernels_cannot_be_built_again(device):
    cl, program = device.cl, device.build(affine_module())
    kernel = cl.clCreateKernel(program, "affine")
    with fails(device, "INVALID_OPERATION"):
        cl.clBuildProgram(program)
    cl.clReleaseKernel(kernel)
    cl.clBuildProgram(program)
    assert result_of(device, program, "affine", np.uint32(2), np.uint32(1)) == 11


def test_specialisation_constants_apply_at_the_next_build(device):
    cl, module = device.cl, Module()
    constant = module.declare("SpecConstant", t.u32, 7)
    module.decorate(constant, "SpecId", 42)
    k = module.kernel("get", t.global_(t.u32))
    k.store(k.parameters[0], constant)
    program = device.build(module)
    cl.clSetProgramSpecializationConstant(program, 42, np.uint32(9).tobytes())
    assert result_of(device, program, "get") == 7
    cl.clBuildProgram(program)
    assert result_of(device, program, "get") == 9
    with fails(device, "INVALID_SPEC_ID"):
        cl.clSetProgramSpecializationConstant(program, 43, bytes(4))
    with fails(device, "INVALID_VALUE"):
        cl.clSetProgramSpecializationConstant(program, 42, bytes(8))


def test_linking_through_a_library_that_was_saved(device):
    cl = device.cl
    library = cl.clLinkProgram(
        device.context, None, "-create-library", [compiled(device, callee())]
    )
    binaries = cl.clGetProgramInfo(library, cl.CL_PROGRAM_BINARIES)
    library = cl.clCreateProgramWithBinary(device.context, [device.id], binaries)
    assert build_info(device, library, "PROGRAM_BINARY_TYPE") == cl.CL_PROGRAM_BINARY_TYPE_LIBRARY
    linked = cl.clLinkProgram(device.context, None, "", [compiled(device, caller()), library])
    assert result_of(device, linked, "call") == 15
    with fails(device, "INVALID_OPERATION"):
        cl.clBuildProgram(linked)


def test_link_errors(device):
    cl, context = device.cl, device.context
    with fails(device, "LINK_PROGRAM_FAILURE", "triple"):
        cl.clLinkProgram(context, None, "", [compiled(device, caller())])
    with fails(device, "LINK_PROGRAM_FAILURE", "triple"):
        cl.clLinkProgram(
            context, None, "", [compiled(device, callee()), compiled(device, callee())]
        )
    with fails(device, "INVALID_OPERATION"):
        cl.clLinkProgram(context, None, "", [unbuilt(device)])
    with fails(device, "INVALID_VALUE"):
        cl.clLinkProgram(context, None, "", [])
    with fails(device, "INVALID_CONTEXT"):
        cl.clLinkProgram(new_context(device), None, "", [compiled(device, callee())])


def test_a_failed_build_leaves_a_log(device):
    program = unbuilt(device, caller())
    with fails(device, "BUILD_PROGRAM_FAILURE"):
        device.cl.clBuildProgram(program)
    assert build_info(device, program, "PROGRAM_BUILD_STATUS") == device.cl.CL_BUILD_ERROR
    assert "triple" in build_info(device, program, "PROGRAM_BUILD_LOG")


def test_a_binary_runs_like_its_program(device):
    cl, built = device.cl, device.build(affine_module())
    [binary] = cl.clGetProgramInfo(built, cl.CL_PROGRAM_BINARIES)
    assert cl.clGetProgramInfo(built, cl.CL_PROGRAM_BINARY_SIZES) == [len(binary)]
    program = cl.clCreateProgramWithBinary(device.context, [device.id], [binary])
    cl.clBuildProgram(program)
    assert result_of(device, program, "affine", np.uint32(3), np.uint32(2)) == 17
    with fails(device, "INVALID_BINARY"):
        cl.clCreateProgramWithBinary(device.context, [device.id], [b"not a binary"])
    with fails(device, "INVALID_VALUE"):
        cl.clCreateProgramWithBinary(device.context, [device.id], [b""])
