"""What spirvm does where OpenCL leaves it free."""

import gc
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest

from spirvm import LimitReached, cl
from spirvm.runtime.objects.build_options import compile_options
from spirvm.runtime.objects.device import Platform
from spirvm.runtime.settings import read_settings
from tests.support import compile_cl

SOURCE = """
kernel void branch(global const int *x, global int *y) { if (x[get_global_id(0)]) *y = 1; }
kernel void spin(global volatile int *x, global int *y) { for (uint i = 1; *x == 0; i++) *y = i; }
kernel void look_up(constant int *x, global int *y) { *y = *x; }
"""


class Host:
    def __init__(self, **settings):
        variables = {f"SPIRVM_{name.upper()}": value for name, value in settings.items()}
        [self.device] = cl.clGetDeviceIDs(Platform(read_settings(variables)))
        self.heard = []
        self.context = cl.clCreateContext(None, [self.device], self.heard.append)
        self.queue = cl.clCreateCommandQueueWithProperties(self.context, self.device)
        self.program = cl.clCreateProgramWithIL(self.context, compile_cl(SOURCE))
        cl.clBuildProgram(self.program)

    def buffer(self, size, written=False):
        flags, host = (cl.CL_MEM_COPY_HOST_PTR, bytes(size)) if written else (0, None)
        return cl.clCreateBuffer(self.context, flags, size, host)

    def launch(self, name, x, offset=0):
        kernel = cl.clCreateKernel(self.program, name)
        setter = cl.clSetKernelArgSVMPointer if isinstance(x, np.ndarray) else cl.clSetKernelArg
        setter(kernel, 0, x)
        cl.clSetKernelArg(kernel, 1, y := self.buffer(4))
        self.y = y
        return cl.clEnqueueNDRangeKernel(self.queue, kernel, (offset,), 1, None)

    def kinds(self, x, index=0):
        cl.clWaitForEvents([event := self.launch("branch", x, index)])
        return [str(finding.kind) for finding in event.outcome.findings]


def code_of(function, *arguments):
    with pytest.raises(cl.CLError) as caught:
        function(*arguments)
    return caught.value.name


def write(host, buffer):
    cl.clEnqueueWriteBuffer(host.queue, buffer, True, 4, bytes(4))


def fill(host, buffer):
    cl.clEnqueueFillBuffer(host.queue, buffer, b"\0", 4, 4)


def map_for_writing(host, buffer):
    mapped, _ = cl.clEnqueueMapBuffer(host.queue, buffer, True, cl.CL_MAP_WRITE, 4, 4)
    cl.clEnqueueUnmapMemObject(host.queue, buffer, mapped)


def write_rows(host, buffer):
    rectangle = ((4, 0, 0), (0, 0, 0), (4, 2, 1), 8, 0, 0, 0)
    cl.clEnqueueWriteBufferRect(host.queue, buffer, True, *rectangle, bytes(8))


def copy_half_written(host, buffer):
    write(host, other := host.buffer(16))
    cl.clEnqueueFillBuffer(host.queue, buffer, b"\0", 0, 16)
    cl.clEnqueueCopyBuffer(host.queue, other, buffer, 0, 0, 16)


@pytest.mark.parametrize("way", [write, fill, map_for_writing, write_rows, copy_half_written])
def test_only_the_bytes_that_the_host_wrote_have_values(way):
    host = Host()
    way(host, buffer := host.buffer(16))
    assert [host.kinds(buffer, i) for i in range(3)] == [["uninitialized"], [], ["uninitialized"]]


def test_a_cause_is_reported_once_to_the_callback_and_to_stderr(capsys):
    host = Host()
    for index in (1, 2):
        assert host.kinds(host.buffer(4, written=True), index) == ["out-of-bounds"]
    assert len(host.heard) == 1 and capsys.readouterr().err == host.heard[0] + "\n"


def test_a_quiet_queue_says_nothing(capsys):
    host = Host()
    host.queue.quiet = True
    assert host.kinds(host.buffer(4, written=True), 1) == ["out-of-bounds"]
    assert (host.heard, capsys.readouterr().err) == ([], "")


def test_shared_memory_counts_as_written_until_it_is_freed():
    host = Host()
    memory = cl.clSVMAlloc(host.context, 0, 4)
    assert host.kinds(memory) == []
    cl.clSVMFree(host.context, memory)
    assert host.kinds(memory) == ["use-after-free"]
    assert code_of(cl.clSVMFree, host.context, memory) == "CL_INVALID_VALUE"


def test_a_failed_launch_is_an_error_of_the_next_wait_even_with_no_event():
    host = Host(timeout="0.05")
    event = host.launch("spin", host.buffer(4, written=True))
    while event.status > 0:
        threading.Event().wait(0.005)
    read = (cl.clEnqueueReadBuffer, host.queue, host.y, True, 0, bytearray(4))
    assert code_of(*read) == "CL_OUT_OF_RESOURCES"
    assert isinstance(event.error, LimitReached) and len(host.heard) == 1
    cl.clFinish(host.queue)


def test_the_limits_of_a_small_device():
    host = Host(global_memory="1K", constant_memory="16")
    first = host.buffer(800)
    assert code_of(host.buffer, 800) == "CL_MEM_OBJECT_ALLOCATION_FAILURE"
    assert code_of(host.buffer, 1025) == "CL_INVALID_BUFFER_SIZE"
    cl.clReleaseMemObject(first)
    for _ in range(3):
        host.buffer(800)  # dropping it is enough
    assert code_of(host.launch, "look_up", host.buffer(17)) == "CL_OUT_OF_RESOURCES"


def test_finished_work_is_freed_without_the_collector():
    host = Host()
    gc.disable()
    try:
        buffer = host.buffer(4, written=True)
        event = host.launch("branch", buffer)
        cl.clFinish(host.queue)
        remains = weakref.ref(buffer)
        del buffer
        assert (remains(), event.status) == (None, cl.CL_COMPLETE)
    finally:
        gc.enable()


def test_a_callback_that_needs_the_waiters_lock_does_not_deadlock():
    host, lock, done = Host(), threading.Lock(), threading.Event()
    gate = cl.clCreateUserEvent(host.context)
    marker = cl.clEnqueueMarkerWithWaitList(host.queue, [gate])
    cl.clSetEventCallback(marker, cl.CL_COMPLETE, lambda *_: lock.acquire() and done.set())
    with lock:
        cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
        cl.clFinish(host.queue)
    assert done.wait(20)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (r"-DA='1' -D B='\n'", ["-DA='1'", r"-DB='\n'"]),
        ('-I "a b" -DC="1 + 2"\n-w', ["-Ia b", "-DC=1 + 2", "-w"]),
        (r'-DS=\"text\" -DT="\"a b\""', ['-DS="text"', '-DT="a b"']),
        ("-cl-no-signed-zeroes", ["-cl-no-signed-zeros"]),
    ],
)
def test_build_options_are_not_a_shells_words(text, words):
    assert compile_options(text, cl.CL_INVALID_BUILD_OPTIONS) == words


@pytest.mark.parametrize(("options", "says"), [("-typo", "'-typo'"), ('-I "a', "quote")])
def test_a_bad_build_option_is_in_the_log(options, says):
    host = Host()
    assert code_of(cl.clBuildProgram, host.program, None, options) == "CL_INVALID_BUILD_OPTIONS"
    assert says in cl.clGetProgramBuildInfo(host.program, host.device, cl.CL_PROGRAM_BUILD_LOG)


def test_a_binary_of_version_1_still_runs():
    host, binary = Host(), Path(__file__).with_name("program-1.bin").read_bytes()
    host.program = cl.clCreateProgramWithBinary(host.context, [host.device], [binary])
    cl.clBuildProgram(host.program)
    host.launch("look_up", cl.clCreateBuffer(host.context, cl.CL_MEM_COPY_HOST_PTR, 4, b"four"))
    cl.clEnqueueReadBuffer(host.queue, host.y, True, 0, out := bytearray(4))
    assert out == b"four"


@pytest.mark.parametrize(("at", "says"), [(8, "version"), (12, "damaged"), (-1, "damaged")])
def test_a_changed_binary_is_refused(at, says):
    host = Host()
    binary = bytearray(cl.clGetProgramInfo(host.program, cl.CL_PROGRAM_BINARIES)[0])
    binary[at] ^= 0x40
    with pytest.raises(cl.CLError, match=f"CL_INVALID_BINARY.*{says}"):
        cl.clCreateProgramWithBinary(host.context, [host.device], [binary])


@pytest.mark.parametrize("checks", ["all", "none"])
@pytest.mark.parametrize("source", [cl.CL_MEM_COPY_HOST_PTR, cl.CL_MEM_USE_HOST_PTR])
def test_a_store_to_a_read_only_buffer_is_reported_or_made_but_spares_the_host(source, checks):
    host, y = Host(checks=checks), np.zeros(1, np.int32)
    x = cl.clCreateBuffer(host.context, cl.CL_MEM_COPY_HOST_PTR, 4, np.int32([7]))
    out = cl.clCreateBuffer(host.context, cl.CL_MEM_READ_ONLY | source, 4, y)
    kernel = cl.clCreateKernel(host.program, "look_up")
    for index, buffer in enumerate((x, out)):
        cl.clSetKernelArg(kernel, index, buffer)
    cl.clEnqueueNDRangeKernel(host.queue, kernel, None, 1, None)
    cl.clEnqueueReadBuffer(host.queue, out, True, 0, y)
    assert ("read-only-write" in "".join(host.heard)) == (checks == "all")
    assert y[0] == (7 if (source, checks) == (cl.CL_MEM_COPY_HOST_PTR, "none") else 0)
