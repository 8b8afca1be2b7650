"""cl_intel_global_variable_access, by which SYCL reaches a device_global."""

import numpy as np
import pytest

from spirvm import cl
from tests.support import assemble, compile_cl

SOURCE = """global int table[4] = {1, 2, 3, 4};
constant int fixed = 9;
kernel void twice() { table[get_global_id(0)] *= 2 + fixed - 9; }"""

NAMED = """OpCapability Addresses OpCapability Kernel OpCapability GlobalVariableHostAccessINTEL
OpExtension "SPV_INTEL_global_variable_host_access"
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k" %v
{mode}
OpDecorate %v HostAccessINTEL {access} "known"
%void = OpTypeVoid %int = OpTypeInt 32 0 %pointer = OpTypePointer CrossWorkgroup %int
%signature = OpTypeFunction %void %seven = OpConstant %int 7
%v = OpVariable %pointer CrossWorkgroup
%k = OpFunction %void None %signature %start = OpLabel OpStore %v %seven OpReturn OpFunctionEnd"""


def built(module):
    [device] = cl.clGetDeviceIDs(None)
    context = cl.clCreateContext(None, [device])
    program = cl.clCreateProgramWithIL(context, module)
    cl.clBuildProgram(program)
    return cl.clCreateCommandQueueWithProperties(context, device), program


def read(queue, program, name, count, offset=0):
    values = np.full(count, -1, np.int32)
    cl.clEnqueueReadGlobalVariableINTEL(queue, program, name, True, values.nbytes, offset, values)
    return values.tolist()


def write(queue, program, name, values, offset=0):
    values = np.int32(values)
    cl.clEnqueueWriteGlobalVariableINTEL(queue, program, name, True, values.nbytes, offset, values)


def code_of(call, *arguments):
    with pytest.raises(cl.CLError) as raised:
        call(*arguments)
    return raised.value.code


def test_the_host_and_kernels_see_one_variable():
    queue, program = built(compile_cl(SOURCE))
    assert read(queue, program, "table", 4) == [1, 2, 3, 4]
    write(queue, program, "table", [10, 20], offset=4)
    cl.clEnqueueNDRangeKernel(queue, cl.clCreateKernel(program, "twice"), None, [4])
    assert read(queue, program, "table", 3, offset=4) == [20, 40, 8]


def test_refusals():
    both = built(compile_cl(SOURCE))
    assert code_of(read, *both, "missing", 1) == cl.CL_INVALID_ARG_VALUE
    assert code_of(read, *both, "table", 4, 1) == cl.CL_INVALID_VALUE
    assert code_of(write, *both, "fixed", [1]) == cl.CL_INVALID_OPERATION
    assert code_of(read, built(compile_cl(SOURCE))[0], both[1], "table", 1) == cl.CL_INVALID_CONTEXT
    assert read(*both, "fixed", 1) == [9]


def test_a_decoration_names_the_variable_and_limits_the_host():
    readable = built(assemble(NAMED.format(mode="", access="ReadINTEL")))
    assert read(*readable, "known", 1) == [0]
    assert code_of(write, *readable, "known", [1]) == cl.CL_INVALID_OPERATION
    writable = built(assemble(NAMED.format(mode="", access="WriteINTEL")))
    write(*writable, "known", [1])
    assert code_of(read, *writable, "known", 1) == cl.CL_INVALID_OPERATION


def test_constructors_run_before_the_host_looks():
    mode = "OpExecutionMode %k Initializer"
    assert read(*built(assemble(NAMED.format(mode=mode, access="ReadINTEL"))), "known", 1) == [7]
