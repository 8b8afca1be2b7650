"""What a host does with unified shared memory, rightly and wrongly."""

import subprocess
import sys
import time

import numpy as np
import pytest

from spirvm import cl
from spirvm.runtime.hazards import unseen_writes
from tests.runtime.test_host_mistakes import Host
from tests.support import compile_cl

SOURCE = """kernel void copy(global int *from, global int *to) { *to = *from; }
kernel void follow(global ulong *from, global int *to) { *to = *(global int *)*from; }
kernel void ignore(global int *from, global int *to) { *to = 1; }"""


class UsmHost(Host):
    def __init__(self, **settings):
        super().__init__(**settings)
        self.program = cl.clCreateProgramWithIL(self.context, compile_cl(SOURCE))
        cl.clBuildProgram(self.program)
        self.out = cl.clHostMemAllocINTEL(self.context, None, 4)

    def on_device(self, size=8):
        return cl.clDeviceMemAllocINTEL(self.context, self.device, None, size)

    def on_host(self, size=8):
        return cl.clHostMemAllocINTEL(self.context, None, size)

    def shared(self):
        return cl.clSharedMemAllocINTEL(self.context, self.device, None, 8)

    def enqueue(self, name, address):
        if name == "follow":
            holder = cl.clHostMemAllocINTEL(self.context, None, 8)
            holder.view(np.uint64)[0], address = address, holder
        kernel = cl.clCreateKernel(self.program, name)
        for kind in ("DEVICE", "HOST", "SHARED"):
            access = getattr(cl, f"CL_KERNEL_EXEC_INFO_INDIRECT_{kind}_ACCESS_INTEL")
            cl.clSetKernelExecInfo(kernel, access, True)
        cl.clSetKernelArgMemPointerINTEL(kernel, 0, address)
        cl.clSetKernelArgMemPointerINTEL(kernel, 1, self.out)
        cl.clEnqueueNDRangeKernel(self.a, kernel, None, [1])

    def read(self, name, memory):
        self.enqueue(name, memory.ctypes.data)
        cl.clFinish(self.a)
        return self.out.view(np.int32)[0]


@pytest.mark.parametrize("kernel", ["copy", "follow"])
@pytest.mark.parametrize("value", [0, 7, 0xBE])
def test_a_hosts_store_to_device_memory_counts(kernel, value):
    host = UsmHost(seed="1")
    memory = host.on_device()
    memory.view(np.int32)[0] = value
    assert (host.read(kernel, memory), host.kinds()) == (value, [])


@pytest.mark.parametrize("kernel", ["copy", "follow"])
@pytest.mark.parametrize("device_type", ["cpu", "gpu"])
def test_device_memory_that_nobody_wrote_is_still_found(kernel, device_type):
    host = UsmHost(device_type=device_type)
    memory = host.on_device()
    cl.clEnqueueMemsetINTEL(host.a, memory[4:], 1, 4)
    host.read(kernel, memory)
    assert host.kinds() == ["uninitialized"]


@pytest.mark.parametrize(
    "kernel, device_type, kind", [("copy", "cpu", "shared"), ("follow", "gpu", "host")]
)
@pytest.mark.parametrize("value", [None, 0, 0xBE])
def test_memory_of_the_hosts_is_unwritten_until_it_stores(kernel, device_type, kind, value):
    host = UsmHost(device_type=device_type)
    memory = host.on_host() if kind == "host" else host.shared()
    if value is not None:
        memory.view(np.int32)[0] = value
    host.read(kernel, memory)
    assert host.kinds() == (["uninitialized"] if value is None else [])


def test_the_host_may_store_what_a_command_left_unwritten():
    host = UsmHost()
    memory = host.shared()
    cl.clEnqueueMemcpyINTEL(host.a, True, memory, host.on_device(), 8)
    memory.view(np.int32)[0] = 5
    assert (host.read("copy", memory), host.kinds()) == (5, [])


def test_a_hosts_single_byte_may_have_any_value():
    host = UsmHost()
    source, target = host.on_host(1), host.on_device()
    source[0] = unseen_writes.POISON
    cl.clEnqueueMemsetINTEL(host.a, target, 0, 8)
    cl.clEnqueueMemcpyINTEL(host.a, True, target, source, 1)
    assert (host.read("copy", target), host.kinds()) == (unseen_writes.POISON, [])


@pytest.mark.parametrize("written", [False, True])
def test_a_copy_between_device_allocations_keeps_what_is_unwritten(written):
    host = UsmHost()
    first, second = host.on_device(), host.on_device()
    if written:
        first[:] = 0
    cl.clEnqueueMemcpyINTEL(host.a, True, second, first, 8)
    host.read("copy", second)
    assert host.kinds() == ([] if written else ["uninitialized"])


def test_giving_up_the_search_for_a_hosts_stores_is_said(monkeypatch):
    monkeypatch.setattr(unseen_writes, "_MOST_BYTES", 1)
    host = UsmHost()
    memory = host.on_device()
    for _ in range(17):
        assert host.heard == []
        cl.clEnqueueMemsetINTEL(host.a, memory, 0, 1)
        cl.clFinish(host.a)
    assert ["unwritten bytes are not followed" in text for text in host.heard] == [True]


@pytest.mark.parametrize("kernel", ["copy", "follow", "ignore"])
def test_a_pointer_from_another_context_is_named_where_it_is_used(kernel):
    host, other = UsmHost(), UsmHost()
    other.out[:] = 0
    host.read(kernel, other.out)
    assert host.kinds() == ([] if kernel == "ignore" else ["wrong-context"])


@pytest.mark.parametrize("kernel", ["copy", "follow"])
def test_a_pointer_to_the_hosts_own_memory_is_named(kernel):
    host, memory = UsmHost(), np.zeros(4, np.int32)
    host.read(kernel, memory)
    assert host.kinds() == ["out-of-bounds"]
    assert f"{memory.ctypes.data:#x}, which is in no allocation" in host.heard[0]


def test_a_transfer_may_use_another_contexts_host_memory():
    host, other = UsmHost(), UsmHost()
    target = host.on_device()
    other.out.view(np.int32)[0] = 6
    cl.clEnqueueMemcpyINTEL(host.a, True, target, other.out, 4)
    assert (host.read("copy", target), host.kinds()) == (6, [])


@pytest.mark.parametrize(
    "pointer, words",
    [
        (lambda host, other: np.zeros(4, np.uint8), "in no allocation"),
        (lambda host, other: host.out[1:], "into the middle"),
        (lambda host, other: other.out, "of another context"),
        (lambda host, other: cl.clSVMAlloc(host.context, 0, 4), "another kind's function"),
    ],
)
def test_a_bad_free_says_what_is_wrong(pointer, words):
    host, other = UsmHost(), UsmHost()
    with pytest.raises(cl.CLError):
        cl.clMemBlockingFreeINTEL(host.context, pointer(host, other))
    assert host.kinds() == ["invalid-free"] and words in host.heard[0]
    cl.clMemFreeINTEL(host.context, host.out)
    cl.clMemFreeINTEL(host.context, None)
    assert len(host.heard) == 1


def test_a_released_queues_kernel_runs_before_the_host_can_exit():
    host = UsmHost()
    host.enqueue("copy", None)
    cl.clReleaseCommandQueue(host.a)
    assert [text[:19] for text in host.heard] == ["error[null-pointer]"]


def test_a_released_queue_that_waits_for_the_host_does_not_hold_it_up():
    host = UsmHost()
    gate = cl.clCreateUserEvent(host.context)
    filled = cl.clEnqueueMemsetINTEL(host.a, host.out, 0, 4, [gate])
    started = time.monotonic()
    cl.clReleaseCommandQueue(host.a)
    assert time.monotonic() - started < 4
    cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
    cl.clWaitForEvents([filled])


LEAKS = """import os
from spirvm import cl
context = cl.clCreateContext(None, cl.clGetDeviceIDs(None))
cl.clMemFreeINTEL(context, cl.clHostMemAllocINTEL(context, None, 8))
lost = [cl.clSVMAlloc(context, 0, 12) for _ in range(3)]
os._exit(0)"""


@pytest.mark.parametrize("checks, leaks", [("all", 0), ("all,leak", 1)])
def test_exec_names_on_request_what_was_never_freed(checks, leaks):
    command = ["-m", "spirvm", "exec", "--checks", checks, sys.executable, "-c", LEAKS]
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("error[leak]")) == (3 * leaks, leaks)
    assert done.stderr.count("12 bytes), created at <string>:5") == leaks
