"""Undefined uses of the API, each beside its innocent twin."""

import numpy as np
import pytest

from spirvm import cl
from tests.runtime.test_host_mistakes import Host

MISUSE = ["api-misuse"]
both = pytest.mark.parametrize("faulty", [True, False])
CALLS = {
    "finish": lambda host: cl.clFinish(host.b),
    "blocking read": lambda host: host.read(host.b, blocking=True),
    "queue": lambda host: host.queue(),
    "context": lambda host: cl.clCreateContext(None, [host.device]),
    "innocent": lambda host: host.fill(host.b),
}


@pytest.fixture
def host():
    return Host()


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("of", ["event", "destructor"])
def test_a_callback_blocks_or_creates(host, of, call):
    if of == "event":
        cl.clWaitForEvents(event := cl.clEnqueueMarkerWithWaitList(host.a))
        cl.clSetEventCallback(event, cl.CL_COMPLETE, lambda *_: CALLS[call](host))
    else:
        cl.clSetMemObjectDestructorCallback(buffer := host.buffer(), lambda _: CALLS[call](host))
        cl.clReleaseMemObject(buffer)
    assert host.kinds() == MISUSE * (call != "innocent")


@both
def test_two_buffers_over_the_same_host_memory(host, faulty):
    memory = np.zeros(64, np.uint8)
    parts = memory[:32], memory[32 - faulty :]
    x, y = (cl.clCreateBuffer(host.context, cl.CL_MEM_USE_HOST_PTR, 32, part) for part in parts)
    cl.clEnqueueCopyBuffer(host.a, x, y, 0, 0, 16)
    assert host.kinds() == []
    kernel = host.kernel("both", x)
    cl.clSetKernelArg(kernel, 3, y)
    cl.clEnqueueNDRangeKernel(host.a, kernel, None, 1)
    assert host.kinds() == MISUSE * faulty


@both
def test_a_release_while_a_user_event_is_unset(faulty):
    host = Host(checks="all,non-portable")
    gate = cl.clCreateUserEvent(host.context)
    cl.clEnqueueMarkerWithWaitList(host.a, gate)
    host.fill(host.a)
    cl.clReleaseMemObject(host.x if faulty else host.buffer())
    cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
    assert host.kinds() == ["non-portable"] * faulty


def test_one_release_too_many_is_an_error(host):
    cl.clReleaseMemObject(host.x)
    with pytest.raises(cl.CLError, match="CL_INVALID_MEM_OBJECT"):
        cl.clReleaseMemObject(host.x)


def test_svm_of_another_context_cannot_be_mapped(host):
    shared = cl.clSVMAlloc(Host().context, 0, 16)
    with pytest.raises(cl.CLError, match="CL_INVALID_VALUE"):
        cl.clEnqueueSVMMap(host.a, True, cl.CL_MAP_READ, shared, 16)


@both
def test_a_transfer_with_the_buffers_own_host_memory_while_it_is_mapped(host, faulty):
    memory = np.zeros(16, np.uint8)
    buffer = cl.clCreateBuffer(host.context, cl.CL_MEM_USE_HOST_PTR, 16, memory)
    view, _ = cl.clEnqueueMapBuffer(host.a, buffer, True, cl.CL_MAP_READ, 0, 16)
    if not faulty:
        cl.clEnqueueUnmapMemObject(host.a, buffer, view)
    cl.clEnqueueWriteBuffer(host.a, buffer, True, 0, memory)
    assert host.kinds() == ["mapped-buffer"] * faulty
