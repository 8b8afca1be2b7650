"""A launch that reuses an earlier one's set-up is as right, and as well checked, as a first one."""

import weakref

import numpy as np
import pytest

import spirvm
from spirvm import cl
from spirvm.engine.choice import Choice
from tests.runtime.test_host_mistakes import Host
from tests.support import assemble, compile_cl

SOURCE = """kernel void k(global int *out, global const int *in, char scale, int2 add, int shift) {
    int i = get_global_id(0);
    out[i * 5 % 64 / shift] = in[i] * scale + add.y;
}"""
PLACES = np.arange(64) * 5 % 64


@pytest.fixture
def run(monkeypatch):
    """Its `set_ups` count the launches that were not repeats."""
    program, launch = spirvm.load(compile_cl(SOURCE)), Choice.set_up

    def run(out, given, scale=1, add=(0, 0), shift=1):
        program.run("k", out, given, scale, add, shift, global_size=64, engine="native")

    def counting(*given):
        run.set_ups += 1
        return launch(*given)

    monkeypatch.setattr(Choice, "set_up", counting)
    for _ in range(3):
        run.set_ups = 0
        run(np.zeros(64, "i4"), np.zeros(64, "i4"))
    assert run.set_ups == 0
    return run


def test_new_buffers_and_scalars_are_used_and_not_kept(run):
    for scale in (-3, 5, 127):
        out, given = np.zeros(64, "i4"), np.arange(64, dtype="i4") + scale
        run(out, given, scale)
        assert (out[PLACES] == given * scale).all()
    gone = weakref.ref(out)
    del out
    assert run.set_ups == 0 and gone() is None


def test_a_first_launch_keeps_no_buffer_either():
    program, out = spirvm.load(compile_cl(SOURCE)), np.zeros(64, "i4")
    program.run("k", out, np.zeros(64, "i4"), 1, (0, 0), 1, global_size=64, engine="native")
    gone = weakref.ref(out)
    del out
    assert gone() is None


HOLDER = """OpCapability Addresses
OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k"
%void = OpTypeVoid
%int = OpTypeInt 32 0
%pointer = OpTypePointer CrossWorkgroup %int
%holder = OpTypeStruct %pointer
%type = OpTypeFunction %void %pointer %holder
%k = OpFunction %void None %type
%out = OpFunctionParameter %pointer
%given = OpFunctionParameter %holder
%entry = OpLabel
%in = OpCompositeExtract %pointer %given 0
%value = OpLoad %int %in
OpStore %out %value
OpReturn
OpFunctionEnd"""


def test_a_pointer_in_a_struct_is_looked_up_for_each_launch():
    host = Host(engine="native", checks="use-after-free")
    cl.clBuildProgram(built := cl.clCreateProgramWithIL(host.context, assemble(HOLDER)))
    flags = cl.CL_MEM_READ_ONLY | cl.CL_MEM_SVM_FINE_GRAIN_BUFFER
    kernel, memory = cl.clCreateKernel(built, "k"), cl.clSVMAlloc(host.context, flags, 64, 0)
    cl.clSetKernelExecInfo(kernel, cl.CL_KERNEL_EXEC_INFO_SVM_PTRS, [memory])
    cl.clSetKernelArg(kernel, 0, host.x)
    cl.clSetKernelArg(kernel, 1, np.uint64(memory.ctypes.data))
    cl.clEnqueueNDRangeKernel(host.a, kernel, None, 1)
    assert host.kinds() == []
    cl.clSVMFree(host.context, memory)
    cl.clEnqueueNDRangeKernel(host.a, kernel, None, 1)
    assert host.kinds() == ["use-after-free"]


def test_another_vector_is_used(run):
    run(out := np.zeros(64, "i4"), np.zeros(64, "i4"), add=(1, 9))
    assert (out == 9).all()


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("out-of-bounds", lambda x: (x[:63], x[64:])),
        ("read-only-write", lambda x: (read_only(x[:64]), x[64:])),
        ("data-race", lambda x: (x[:64], x[:64])),
        ("data-race", lambda x: (x[:64], x[32:96])),
        ("data-race", lambda x: (x[:64], x[64:], 1, (0, 0), 2)),
        ("division-by-zero", lambda x: (x[:64], x[64:], 1, (0, 0), 0)),
    ],
)
def test_a_fault_after_clean_launches_is_found(run, kind, arguments):
    with pytest.raises(spirvm.UndefinedBehavior, match=kind):
        run(*arguments(np.arange(128, dtype="i4")))
