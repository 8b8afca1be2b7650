"""The host's floating-point mode changes no result, and is left as it was."""

import ctypes
import platform
from contextlib import contextmanager

import numpy as np
import pytest

import spirvm
from spirvm import cl
from tests.support import assemble, compile_cl, spirvm_command

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="sets bits of MXCSR")

# Each flips bits of MXCSR, which is the last word of a fenv_t.
MODES = {"ftz": 0x8000, "daz": 0x40, "down": 0x2000, "up": 0x4000, "zero": 0x6000, "traps": 0x680}
FLAGS = 0x3F
SOURCE = """kernel void k(global float *x, float tiny, float tenth) {
    x[0] *= 0.25f, x[1] *= 4, x[2] /= 3, x[3] /= 25, x[4] /= x[5], x[5] = tiny, x[6] = tenth;
}"""
GIVEN = [0x01000000, 0x00000001, 0x3F800000, 0x3F800000, 0x3F800000, 0, 0]
WANTED = [0x00400000, 0x00000004, 0x3EAAAAAB, 0x3D23D70A, 0x7F800000, 0x00000200, 0x3DCCCCCD]
TINY = 2.0**-140


@pytest.fixture(params=MODES)
def hosts_mode(request):
    @contextmanager
    def mode():
        libm, (before, after) = ctypes.CDLL(None), ((ctypes.c_uint32 * 8)() for _ in "ba")
        libm.fegetenv(before)
        changed = (before[7] ^ MODES[request.param]) & ~FLAGS
        libm.fesetenv((ctypes.c_uint32 * 8)(*before[:7], changed))
        try:
            yield
        finally:
            libm.fegetenv(after)
            libm.fesetenv(before)
        assert after[7] & ~FLAGS == changed

    return mode


def test_the_short_form(hosts_mode):
    module, x = compile_cl(SOURCE), np.uint32(GIVEN)
    with hosts_mode():
        spirvm.load(module).run("k", x, TINY, 0.1, global_size=1)
    assert x.tolist() == WANTED


@pytest.mark.parametrize("in_worker", [False, True])
def test_the_opencl_api(hosts_mode, in_worker):
    module, x = compile_cl(SOURCE), np.uint32(GIVEN)
    values = np.float32(TINY), np.float32(0.1)
    with hosts_mode():
        [device] = cl.clGetDeviceIDs(None)
        context = cl.clCreateContext(None, [device])
        cl.clBuildProgram(program := cl.clCreateProgramWithIL(context, module))
        kernel = cl.clCreateKernel(program, "k")
        buffer = cl.clCreateBuffer(context, cl.CL_MEM_USE_HOST_PTR, x.nbytes, x)
        for index, value in enumerate([buffer, *values]):
            cl.clSetKernelArg(kernel, index, value)
        queue = cl.clCreateCommandQueueWithProperties(context, device)
        event = cl.clEnqueueTask(queue, kernel)
        while in_worker and cl.clGetEventInfo(event, cl.CL_EVENT_COMMAND_EXECUTION_STATUS) > 0:
            pass
        cl.clFinish(queue)
    assert x.tolist() == WANTED


def test_the_command_line(hosts_mode, tmp_path):
    (module := tmp_path / "k.spv").write_bytes(compile_cl(SOURCE))
    given, out = "u32:" + ",".join(map(str, GIVEN)), tmp_path / "x.npy"
    with hosts_mode():
        spirvm_command("run", module, "--global", 1, given, "0x1p-140", 0.1, "--save", f"0={out}")
    assert np.load(out).tolist() == WANTED


def test_constants_that_a_build_packs_and_folds(hosts_mode):
    module = assemble("""OpCapability Addresses
        OpCapability Kernel
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %k "k"
        OpDecorate %given SpecId 0
        %void = OpTypeVoid
        %float = OpTypeFloat 32
        %given = OpSpecConstant %float 1
        %three = OpConstant %float 3
        %third = OpSpecConstantOp %float FDiv %given %three
        %pointer = OpTypePointer CrossWorkgroup %float
        %signature = OpTypeFunction %void %pointer
        %k = OpFunction %void None %signature
        %out = OpFunctionParameter %pointer
        %entry = OpLabel
        OpStore %out %third
        OpReturn
        OpFunctionEnd""")
    out = np.zeros(1, "u4")
    with hosts_mode():
        program = spirvm.load(module, spec_constants={0: TINY})
    program.run("k", out, global_size=1)
    assert out[0] == 171  # 512 of the least denormal, over 3
