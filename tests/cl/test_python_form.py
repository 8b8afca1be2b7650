"""`spirvm.cl` with values that C could not pass."""

import subprocess
import sys

import numpy as np
import pytest

import spirvm
from spirvm import cl
from spirvm.cl import registry
from spirvm.cl.devices import DEVICE_INFO
from tests.support import ROOT, compile_cl


@pytest.fixture
def queue():
    context = cl.clCreateContextFromType(None, cl.CL_DEVICE_TYPE_ALL)
    return cl.clCreateCommandQueue(context, context.devices[0])


@pytest.fixture
def buffer(queue):
    return cl.clCreateBuffer(queue.context, cl.CL_MEM_COPY_HOST_PTR, 16, bytes(range(16)))


def test_an_error_has_a_code_a_name_and_a_reason(queue):
    with pytest.raises(spirvm.Error, match="^CL_INVALID_VALUE: size: -1 is not") as caught:
        cl.clCreateBuffer(queue.context, 0, size=-1)
    assert caught.value.code == -30


@pytest.mark.parametrize(
    "host", [np.zeros(8, np.uint8)[::2], bytes(4), [0] * 4, None, np.array([None]), "text"]
)
def test_memory_that_cannot_be_written_in_place_is_refused(queue, buffer, host):
    with pytest.raises(cl.CLError, match="CL_INVALID_VALUE"):
        cl.clEnqueueReadBuffer(queue, buffer, True, 0, host)


def test_no_call_goes_past_the_hosts_memory(queue, buffer):
    zero = (0, 0, 0)
    with pytest.raises(cl.CLError, match="do not fit"):
        cl.clEnqueueReadBufferRect(
            queue, buffer, 1, zero, zero, (4, 2, 1), 0, 0, 8, 0, bytearray(11)
        )
    with pytest.raises(cl.CLError, match="CL_INVALID_BUFFER_SIZE"):
        cl.clCreateBuffer(queue.context, cl.CL_MEM_COPY_HOST_PTR, 5, bytes(4))
    with pytest.raises(cl.CLError, match="not in a shared allocation"):
        cl.clEnqueueSVMMemcpy(queue, True, bytearray(4), 4096, 4)
    with pytest.raises(cl.CLError, match="CL_INVALID_HOST_PTR"):
        cl.clCreateBuffer(queue.context, cl.CL_MEM_USE_HOST_PTR, 4, bytes(4))


@pytest.mark.parametrize(
    ("sizes", "says"),
    [
        ((1, None, (4,), None), "work_dim is left out"),
        ((1, (0,), (4,)), "work_dim is left out"),
        (((4,), None), "follows the offset"),
    ],
)
def test_sizes_out_of_place_do_not_make_an_empty_launch(queue, sizes, says):
    program = cl.clCreateProgramWithIL(queue.context, compile_cl("kernel void k() {}"))
    cl.clBuildProgram(program, queue.device)
    with pytest.raises(cl.CLError, match=says) as caught:
        cl.clEnqueueNDRangeKernel(queue, cl.clCreateKernel(program, "k"), *sizes)
    assert "kernel, global_offset, global_size, local_size, wait)" in caught.value.__notes__[0]


def test_a_table_of_addresses_gives_pointers(queue):
    shared, out = cl.clSVMAlloc(queue.context, 0, 8), bytearray(8)
    shared[:], table = 7, np.array([shared.ctypes.data], np.uint64)
    cl.clEnqueueSVMMemcpy(queue, True, out, table[0], 8)
    assert list(out) == [7] * 8
    with pytest.raises(cl.CLError, match="as a list"):
        cl.clEnqueueSVMFree(queue, shared)
    cl.clWaitForEvents(cl.clEnqueueSVMFree(queue, table))
    with pytest.raises(cl.CLError, match="freed"):
        cl.clEnqueueSVMMemcpy(queue, True, out, shared, 8)


def test_an_argument_that_only_c_has_is_answered_with_the_call(queue, buffer):
    with pytest.raises(TypeError, match=r"clEnqueueReadBuffer\(queue, buffer, blocking, offset, h"):
        cl.clEnqueueReadBuffer(queue, buffer, True, 0, 4, bytearray(4), None)


def test_a_recorded_command_takes_keywords(queue, buffer):
    commands, out = cl.clCreateCommandBufferKHR(queue), bytearray(3)
    cl.clCommandFillBufferKHR(commands, None, None, buffer, b"\7", size=1, offset=1)
    cl.clFinalizeCommandBufferKHR(commands)
    cl.clEnqueueCommandBufferKHR(None, commands)
    cl.clEnqueueReadBuffer(queue, buffer, True, 0, out)
    assert list(out) == [0, 7, 2]


@pytest.mark.parametrize("size", [24, spirvm.Local(24)])
def test_local_memory_is_given_as_its_size(queue, size):
    il = compile_cl("kernel void k(local int *x) {}")
    cl.clBuildProgram(program := cl.clCreateProgramWithIL(queue.context, il))
    cl.clSetKernelArg(kernel := cl.clCreateKernel(program, "k"), 0, size)
    assert cl.clGetKernelWorkGroupInfo(kernel, None, cl.CL_KERNEL_LOCAL_MEM_SIZE) == 24


def test_a_partition_may_be_a_dict(queue):
    parts = cl.clCreateSubDevices(queue.device, {cl.CL_DEVICE_PARTITION_BY_COUNTS: [1, 3]})
    assert [cl.clGetDeviceInfo(part, cl.CL_DEVICE_MAX_COMPUTE_UNITS) for part in parts] == [1, 3]


def test_a_kernel_that_requires_a_size_reports_no_larger_one(queue):
    source = "__attribute__((reqd_work_group_size(4, 2, 1))) kernel void k() {}"
    cl.clBuildProgram(program := cl.clCreateProgramWithIL(queue.context, compile_cl(source)))
    kernel = cl.clCreateKernel(program, "k")
    assert cl.clGetKernelWorkGroupInfo(kernel, None, cl.CL_KERNEL_WORK_GROUP_SIZE) == 8


def test_read_only_host_memory_is_never_written(queue):
    flags = cl.CL_MEM_USE_HOST_PTR | cl.CL_MEM_READ_ONLY
    buffer = cl.clCreateBuffer(queue.context, flags, 4, bytes(4))
    with pytest.raises(cl.CLError, match="read-only"):
        cl.clEnqueueFillBuffer(queue, buffer, b"1", 0, 4)
    with pytest.raises(cl.CLError, match="read-only"):
        cl.clEnqueueMapBuffer(queue, buffer, True, cl.CL_MAP_WRITE, 0, 4)


def test_host_memory_is_the_hosts_again_when_its_device_address_is_gone(queue, buffer):
    host, addressed = np.zeros(4, np.uint8), {cl.CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT: 1}
    create = cl.clCreateBufferWithProperties
    cl.clReleaseMemObject(create(queue.context, addressed, cl.CL_MEM_USE_HOST_PTR, 4, host))
    cl.clEnqueueReadBuffer(queue, buffer, True, 0, host)
    assert host.tolist() == [0, 1, 2, 3]


def test_a_released_object_gets_its_error(queue, buffer):
    cl.clReleaseMemObject(buffer)
    with pytest.raises(cl.CLError, match="CL_INVALID_MEM_OBJECT.*released"):
        cl.clEnqueueReadBuffer(queue, buffer, True, 0, bytearray(4))


@pytest.mark.parametrize(
    "junk", [None, "junk", -1, 1.5, [object()]], ids=lambda x: type(x).__name__
)
def test_junk_in_every_parameter_raises_only_cl_errors(junk):
    for entry in registry.entries().values():
        for kind in entry.kinds:
            try:
                kind.check(junk)
            except cl.CLError as error:
                assert error.code < 0 and error.reason


def test_every_device_query_has_an_answer_that_c_can_take(queue):
    for name, query in DEVICE_INFO.items():
        assert isinstance(query.pack(cl.clGetDeviceInfo(queue.device, name)), bytes)


def test_importing_loads_no_feature():
    script = "import sys; from spirvm import cl; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert not {"spirvm.cl.devices", "spirvm.ops", "spirvm.icd", "frontends"} & set(loaded)
