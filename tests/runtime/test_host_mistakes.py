"""Each mistake of a host, beside its innocent twin."""

import random
import re
import threading
import time

import numpy as np
import pytest

from spirvm import cl
from spirvm.runtime.commands.past import MEMORY, Past
from spirvm.runtime.objects.device import Platform
from spirvm.runtime.settings import read_settings
from tests.support import compile_cl

SOURCE = """#define I (get_global_id(0) * step + start)
kernel void put(global int *x, int start, int step) { x[I] = 1; }
kernel void get(global const int *x, int start, int step) { if (x[I] == -1) printf("!"); }
kernel void count(global int *x, int start, int step) { atomic_inc(x + I); }
kernel void idle(global int *x, int start, int step) { if (start < 0) *x = 1; }
kernel void follow(global ulong *x, int start, int step) { ((global int *)*x)[I] = 1; }
kernel void both(global int *x, int start, int step, global int *y) { *y = *x; }
"""
UNORDERED, MAPPED, FREED = ["unordered-commands"], ["mapped-buffer"], ["use-after-free"]
OUT_OF_ORDER = {cl.CL_QUEUE_PROPERTIES: cl.CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE}


class Host:
    """`a` and `b` are queues in order, and `x` is a buffer of 64 ints."""

    def __init__(self, **settings):
        variables = {f"SPIRVM_{name.upper()}": value for name, value in settings.items()}
        [self.device] = cl.clGetDeviceIDs(Platform(read_settings(variables)))
        self.heard, self.queues = [], []
        self.context = cl.clCreateContext(None, [self.device], self.heard.append)
        self.a, self.b, self.x = self.queue(), self.queue(), self.buffer()
        self.program = cl.clCreateProgramWithIL(self.context, compile_cl(SOURCE))
        cl.clBuildProgram(self.program)

    def queue(self, properties=None):
        queue = cl.clCreateCommandQueueWithProperties(self.context, self.device, properties)
        self.queues.append(queue)
        return queue

    def buffer(self):
        return cl.clCreateBuffer(self.context, cl.CL_MEM_COPY_HOST_PTR, 256, bytes(256))

    def usm(self):
        return cl.clSharedMemAllocINTEL(self.context, None, None, 256)

    def kernel(self, name, x=None, start=0, step=1):
        kernel, x = cl.clCreateKernel(self.program, name), self.x if x is None else x
        is_pointer = isinstance(x, np.ndarray | int)
        (cl.clSetKernelArgMemPointerINTEL if is_pointer else cl.clSetKernelArg)(kernel, 0, x)
        cl.clSetKernelArg(kernel, 1, np.int32(start))
        cl.clSetKernelArg(kernel, 2, np.int32(step))
        return kernel

    def launch(self, queue, name, x=None, start=0, step=1, items=4, wait=None):
        kernel = self.kernel(name, x, start, step)
        return cl.clEnqueueNDRangeKernel(queue, kernel, None, items, None, wait)

    def fill(self, queue, offset=0, size=16, wait=None):
        return cl.clEnqueueFillBuffer(queue, self.x, b"\1", offset, size, wait)

    def read(self, queue, blocking=False, wait=None):
        return cl.clEnqueueReadBuffer(queue, self.x, blocking, 0, bytearray(16), wait)

    def kinds(self):
        for queue in self.queues:
            cl.clFinish(queue)
        return [re.match(r"error\[(.*?)\]", text)[1] for text in self.heard]


@pytest.fixture
def host():
    return Host()


def run_unseen(event):
    while event.status > 0:  # unlike a query, this tells the runtime nothing
        time.sleep(0.001)


def test_the_report_shows_both_commands_and_the_bytes(host):
    run_unseen(host.launch(host.a, "put", start=2))
    for _ in range(2):
        host.read(host.b)
    assert host.kinds() == UNORDERED
    lines = [" ".join(line.split()) for line in host.heard[0].splitlines()]
    assert re.fullmatch(r"write \S+:2 in 'put' OpStore %\d+ kernel 'put' on queue 1", lines[1])
    assert lines[2:4] == [
        "read READ_BUFFER on queue 2",
        "memory: 8 bytes at offset 8 of argument 0 'x' (global, 256 bytes)",
    ]


def by_callback(host, event):
    called = threading.Event()
    cl.clSetEventCallback(event, cl.CL_COMPLETE, lambda *_: called.set())
    called.wait()


def by_polling(host, event):
    while cl.clGetEventInfo(event, cl.CL_EVENT_COMMAND_EXECUTION_STATUS):
        pass


ORDERS = {
    "wait list": lambda host, event: cl.clEnqueueMarkerWithWaitList(host.b, [event]),
    "wait": lambda host, event: cl.clWaitForEvents([event]),
    "finish": lambda host, event: cl.clFinish(host.a),
    "blocking call": lambda host, event: host.read(host.a, blocking=True),
    "callback": by_callback,
    "polling": by_polling,
}


@pytest.mark.parametrize("order", [*ORDERS, "flush", "finish of the other"])
def test_what_orders_two_queues(host, order):
    event = host.fill(host.a)
    useless = {"flush": lambda *_: cl.clFlush(host.a)}.get(order, lambda *_: cl.clFinish(host.b))
    ORDERS.get(order, useless)(host, event)
    host.launch(host.b, "put")
    assert host.kinds() == ([] if order in ORDERS else UNORDERED)


@pytest.mark.parametrize(
    ("first", "second", "kinds"),
    [
        (("put", 0, 1), ("put", 4, 1), []),
        (("put", 0, 1), ("put", 3, 1), UNORDERED),
        (("put", 0, 2), ("get", 1, 2), []),
        (("put", 0, 2), ("get", 9, -1), UNORDERED),
        (("get", 0, 1), ("get", 0, 1), []),
        (("count", 0, 0), ("count", 0, 0), []),
        (("count", 0, 0), ("get", 0, 1), UNORDERED),
        (("idle", 0, 1), ("put", 0, 1), []),
    ],
)
def test_only_the_bytes_that_kernels_touch_count(host, first, second, kinds):
    for queue, (name, start, step) in ((host.a, first), (host.b, second)):
        host.launch(queue, name, None, start, step)
    assert host.kinds() == kinds


@pytest.mark.parametrize(("column", "kinds"), [(8, []), (7, UNORDERED)])
def test_rectangles_that_interleave(host, column, kinds):
    for queue, x in ((host.a, 0), (host.b, column)):
        rows = (x, 0, 0), (0, 0, 0), (8, 4, 1), 16, 0, 0, 0
        cl.clEnqueueWriteBufferRect(queue, host.x, False, *rows, bytes(32))
    assert host.kinds() == kinds


@pytest.mark.parametrize("seed", range(60))
def test_random_hosts_against_a_plain_model(seed):
    """The model keeps, for each event, the set of all that precede it."""
    host, choose = Host(), random.Random(seed)
    queues = [host.a, host.b, host.queue(OUT_OF_ORDER)]
    direct, known, gates, writers = {}, set(), [], []
    given, fence = {queue: [] for queue in queues}, {queue: [] for queue in queues}

    def before(events):
        found, work = set(), list(events)
        while work:
            if (event := work.pop()) not in found:
                found.add(event)
                work += direct[event]
        return found

    def open_gates():
        while gates:
            direct[gates[-1]] = set(known)
            cl.clSetUserEventStatus(gates.pop(), cl.CL_COMPLETE)

    for _ in range(14):
        queue, action = choose.choice(queues), choose.choice("ffmmbbgwwFF" if writers else "f")
        wait = choose.sample(list(direct), min(len(direct), choose.randrange(4)))
        if action == "g":
            gates.append(cl.clCreateUserEvent(host.context))
            direct[gates[-1]] = set()
        elif action in "wF":
            seen = given[queue] if action == "F" else wait
            if seen and not before(seen) & set(gates):
                cl.clFinish(queue) if action == "F" else cl.clWaitForEvents(seen)
                known |= set(seen)
            else:
                open_gates()
        else:
            if action == "f":
                writers.append(event := host.fill(queue, wait=wait))
            else:
                name = "Marker" if action == "m" else "Barrier"
                event = getattr(cl, f"clEnqueue{name}WithWaitList")(queue, wait)
            gathered = given[queue] if action != "f" and not wait else []
            direct[event] = {*wait, *known, *fence[queue], *gathered}
            given[queue].append(event)
            if action == "b" or queue is not queues[2]:
                fence[queue] = [event]
    open_gates()
    ordered = all(a in before([b]) or b in before([a]) for a in writers for b in writers)
    assert host.kinds() == ([] if ordered else UNORDERED)


@pytest.mark.parametrize(("element", "kinds"), [(0, UNORDERED), (1 << 20, [])])
def test_kernels_that_sweep_a_large_buffer_are_all_remembered(host, element, kinds):
    size = (4 << 20) + 16
    host.x = cl.clCreateBuffer(host.context, cl.CL_MEM_COPY_HOST_PTR, size, bytes(size))
    host.launch(host.a, "put", items=1)
    for _ in range(20):  # a mark for each byte would pass the cap
        last = host.launch(host.a, "put", start=1, items=(1 << 20) - 1)
    run_unseen(last)
    host.fill(host.b, 4 * element, 4)
    assert host.kinds() == kinds


def test_what_lies_far_back_counts_as_ended():
    past = Past().then(2)
    assert not past.has(1) and not past.then(MEMORY).has(1) and past.then(MEMORY + 1).has(1)


@pytest.mark.parametrize("settings", [{"checks": "none"}, {"allow": "unordered-commands:x"}])
def test_it_can_be_turned_off(settings):
    host = Host(**settings)
    host.fill(host.a)
    host.launch(host.b, "put")
    assert host.kinds() == []


@pytest.mark.parametrize("unmapped", [False, True])
@pytest.mark.parametrize(
    ("flags", "use", "kinds"),
    [
        (cl.CL_MAP_READ, "get", []),
        (cl.CL_MAP_READ, "put", MAPPED),
        (cl.CL_MAP_WRITE, "get", MAPPED),
        (cl.CL_MAP_WRITE, "idle", []),
        (cl.CL_MAP_READ, Host.read, []),
        (cl.CL_MAP_READ, Host.fill, MAPPED),
        (cl.CL_MAP_WRITE_INVALIDATE_REGION, Host.read, MAPPED),
    ],
)
def test_a_mapped_buffer(host, flags, use, kinds, unmapped):
    view, _ = cl.clEnqueueMapBuffer(host.a, host.x, False, flags, 128, 4)
    if unmapped:
        cl.clEnqueueUnmapMemObject(host.a, host.x, view)
    use(host, host.a) if callable(use) else host.launch(host.a, use)
    assert host.kinds() == ([] if unmapped else kinds)


def test_a_mapped_sub_buffer_leaves_its_sibling_free(host):
    kind = cl.CL_BUFFER_CREATE_TYPE_REGION
    low, high = (cl.clCreateSubBuffer(host.x, 0, kind, (start, 128)) for start in (0, 128))
    cl.clEnqueueMapBuffer(host.a, high, True, cl.CL_MAP_WRITE, 0, 4)
    host.launch(host.a, "put", low)
    assert host.kinds() == []
    host.launch(host.a, "put", start=30)
    assert host.kinds() == MAPPED
    assert "work-item (2,0,0)" in host.heard[0] and "offset 128 of argument 0" in host.heard[0]


@pytest.mark.parametrize(("flags", "kinds"), [(0, MAPPED), (cl.CL_MEM_SVM_FINE_GRAIN_BUFFER, [])])
def test_mapped_svm(host, flags, kinds):
    memory = cl.clSVMAlloc(host.context, flags, 256)
    cl.clEnqueueSVMMap(host.a, True, cl.CL_MAP_WRITE, memory, 16)
    host.launch(host.a, "put", memory, start=4)
    assert host.kinds() == []
    host.launch(host.a, "put", memory)
    cl.clEnqueueSVMUnmap(host.a, memory)
    host.launch(host.a, "get", memory)
    assert host.kinds() == kinds


def test_usm_bounds_and_pointers_to_nowhere(host):
    host.launch(host.a, "put", host.usm()[240:])
    assert host.kinds() == []
    host.launch(host.a, "put", host.usm()[244:])
    host.launch(host.a, "get", 0xDEAD0000)
    assert host.kinds() == ["out-of-bounds"] * 2


@pytest.mark.parametrize("allocate", [cl.clSharedMemAllocINTEL, cl.clDeviceMemAllocINTEL])
def test_usm_starts_unwritten(host, allocate):
    host.launch(host.a, "get", allocate(host.context, host.device, None, 16))
    assert host.kinds() == ["uninitialized"]


@pytest.mark.parametrize("user", ["kernel", "fill"])
@pytest.mark.parametrize("when", ["before it runs", "after it ran", "after a wait"])
def test_freeing_usm(host, user, when):
    memory, gate = host.usm(), cl.clCreateUserEvent(host.context)
    if user == "kernel":
        event = host.launch(host.a, "put", memory, wait=[gate])
    else:
        event = cl.clEnqueueMemFillINTEL(host.a, memory, b"x", 4, [gate])
    if when == "before it runs":
        cl.clMemFreeINTEL(host.context, memory)
    cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
    if when != "before it runs":
        run_unseen(event)
        if when == "after a wait":
            cl.clFinish(host.a)
        cl.clMemFreeINTEL(host.context, memory)
    assert host.kinds() == ([] if when == "after a wait" else FREED)


@pytest.mark.parametrize(("declared", "kinds"), [("SHARED", []), ("HOST", ["undeclared-pointer"])])
def test_following_a_pointer(host, declared, kinds):
    table, target = host.usm(), host.usm()
    table.view(np.uint64)[0] = target.ctypes.data
    kernel = host.kernel("follow", table)
    name = getattr(cl, f"CL_KERNEL_EXEC_INFO_INDIRECT_{declared}_ACCESS_INTEL")
    cl.clSetKernelExecInfoCODEPLAY(kernel, name, True)
    cl.clEnqueueNDRangeKernel(host.a, kernel, None, 1, None)
    assert (host.kinds(), target[0]) == (kinds, 1)


def command_buffer(queue, kernel, flags=0, properties=None):
    given = {cl.CL_COMMAND_BUFFER_FLAGS_KHR: flags | cl.CL_COMMAND_BUFFER_MUTABLE_KHR}
    commands = cl.clCreateCommandBufferKHR([queue], given)
    return commands, *cl.clCommandNDRangeKernelKHR(commands, None, properties, kernel, None, 4, 2)


@pytest.mark.parametrize("synchronised", [False, True])
def test_a_missing_sync_point(host, synchronised):
    commands, point, _ = command_buffer(host.queue(OUT_OF_ORDER), host.kernel("put"))
    cl.clCommandFillBufferKHR(commands, None, None, host.x, b"x", 0, 4, [point] * synchronised)
    cl.clFinalizeCommandBufferKHR(commands)
    done = cl.clEnqueueCommandBufferKHR([host.a], commands)
    host.read(host.b, wait=[done])
    assert host.kinds() == ([] if synchronised else UNORDERED)


@pytest.mark.parametrize("flags", [0, cl.CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR])
def test_simultaneous_use(host, flags):
    commands, *_ = command_buffer(host.a, host.kernel("get"), flags)
    cl.clFinalizeCommandBufferKHR(commands)
    for queues in ([host.a, host.a], [host.a, host.b]):
        assert host.kinds() == []
        for queue in queues:
            cl.clEnqueueCommandBufferKHR([queue], commands)
    assert host.kinds() == ([] if flags else UNORDERED)


@pytest.mark.parametrize("replaced", [False, True])
def test_a_recorded_argument_is_released(host, replaced):
    commands, _, command = command_buffer(host.a, host.kernel("put", doomed := host.buffer()))
    cl.clFinalizeCommandBufferKHR(commands)
    cl.clReleaseMemObject(doomed)
    for arguments in ({1: np.int32(1)}, {0: host.x} if replaced else {}):
        cl.clUpdateMutableCommandsKHR(commands, [{"command": command, "arg_list": arguments}])
    cl.clEnqueueCommandBufferKHR(None, commands)
    assert host.kinds() == ([] if replaced else FREED)


@pytest.mark.parametrize(("size", "kinds"), [(2, []), (6, ["broken-assumption"])])
def test_more_work_groups_than_were_asserted(host, size, kinds):
    promise = cl.CL_MUTABLE_DISPATCH_ASSERT_NO_ADDITIONAL_WORK_GROUPS_KHR
    properties = {cl.CL_MUTABLE_DISPATCH_ASSERTS_KHR: promise}
    commands, _, command = command_buffer(host.a, host.kernel("put"), 0, properties)
    cl.clFinalizeCommandBufferKHR(commands)
    cl.clUpdateMutableCommandsKHR(commands, [{"command": command, "global_work_size": size}])
    assert host.kinds() == kinds


@pytest.mark.parametrize("waited", [False, True])
def test_signaling_twice(host, waited):
    given = {cl.CL_SEMAPHORE_TYPE_KHR: cl.CL_SEMAPHORE_TYPE_BINARY_KHR}
    semaphores = [cl.clCreateSemaphoreWithPropertiesKHR(host.context, given)]
    for name in ("Signal", *["Wait"] * waited, "Signal"):
        getattr(cl, f"clEnqueue{name}SemaphoresKHR")(host.a, semaphores)
    assert host.kinds() == ([] if waited else UNORDERED)
