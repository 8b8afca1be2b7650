"""A pointer that one launch stores leads a later one to the same buffer, or to a finding."""

import numpy as np
import pytest

import spirvm
from spirvm import cl
from spirvm.host.launch import LaunchSpec, perform
from tests.support import compile_cl

SOURCE = """
kernel void note(global int *data, global ulong *address) { *address = (size_t)data; }
kernel void follow(global int *out, global ulong *address, global int *data) {
    out[0] = ((global int *)(size_t)*address)[1];
}
kernel void idle(global int *a) { *a = 1; }
"""


@pytest.fixture(params=[32, 64])
def module(request):
    return compile_cl(SOURCE, address_bits=request.param)


def noted(program, data, **options):
    program.run("note", data, address := np.zeros(1, "u8"), global_size=1, **options)
    return address


def test_it_leads_to_its_buffer_in_any_place(module):
    program, data, out = spirvm.load(module), np.int32([7, 8]), np.int32([0, 55])
    program.run("follow", out, noted(program, data), data, global_size=1)
    assert out.tolist() == [8, 55]


@pytest.mark.parametrize("dropped", [False, True])
def test_it_leads_nowhere_without_its_buffer(module, dropped):
    program, data = spirvm.load(module), np.int32([7, 8])
    address = noted(program, data)
    if dropped:
        del data
    with pytest.raises(spirvm.UndefinedBehavior, match="in no allocation"):
        program.run("follow", np.int32([0, 55]), address, np.int32([7, 8]), global_size=1)


def test_between_programs_of_a_context(module):
    [device] = cl.clGetDeviceIDs(None)
    context = cl.clCreateContext(None, [device])
    queue = cl.clCreateCommandQueueWithProperties(context, device)
    arrays = np.int32([7, 8]), np.int32([0, 55]), np.uint64([0])
    data, out, address = (cl.clCreateBuffer(context, cl.CL_MEM_COPY_HOST_PTR, 8, a) for a in arrays)
    for name, *arguments in ("note", data, address), ("follow", out, address, data):
        cl.clBuildProgram(program := cl.clCreateProgramWithIL(context, module))
        kernel = cl.clCreateKernel(program, name)
        for index, argument in enumerate(arguments):
            cl.clSetKernelArg(kernel, index, argument)
        cl.clEnqueueTask(queue, kernel)
    cl.clEnqueueReadBuffer(queue, out, True, 0, arrays[1])
    assert arrays[1].tolist() == [8, 55]


def test_addresses_repeat(module):
    first, second, data = spirvm.load(module), spirvm.load(module), np.int32([7, 8])
    second.run("idle", np.int32([0]), global_size=1)
    launch = LaunchSpec(module, "note", (data, np.zeros(1, "u8")), (1,))
    seen = [noted(first, data), noted(first, data), noted(second, np.int32([1, 2]))]
    seen += [perform(launch, first).arguments[1] for _ in range(2)]
    assert len({int(each[0]) for each in seen}) == 1


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_running_out_of_addresses_is_told(engine):
    program = spirvm.load(compile_cl(SOURCE, address_bits=32))
    with pytest.warns(UserWarning, match="addresses ran out"):
        for _ in range(15):  # of 256 MiB, which nothing touches
            noted(program, np.zeros(1 << 26, "i4"), engine=engine)
