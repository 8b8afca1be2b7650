import threading

import numpy as np
import pytest

from cts_subset.api.support import (
    affine_kernel,
    affine_module,
    eventually,
    fails,
    new_context,
    new_queue,
    words,
)

OUT_OF_ORDER = "OUT_OF_ORDER_EXEC_MODE_ENABLE"
ORDERS = pytest.mark.parametrize("order", ["", OUT_OF_ORDER], ids=["in-order", "out-of-order"])


def status(device, event):
    return device.cl.clGetEventInfo(event, device.cl.CL_EVENT_COMMAND_EXECUTION_STATUS)


class Digits:
    """Each launch appends a digit to a number, which so records their order."""

    def __init__(self, device):
        self.device, self.program = device, device.build(affine_module())
        self.buffer = device.buffer(np.zeros(1, np.uint32))

    def append(self, queue, digit, wait=None):
        kernel = affine_kernel(self.device, self.program, self.buffer, 10, digit)
        return self.device.cl.clEnqueueNDRangeKernel(queue, kernel, None, (1,), None, wait)

    @property
    def value(self):
        return words(self.device, self.buffer, 1)[0]


@pytest.fixture
def digits(device):
    return Digits(device)


@pytest.fixture
def gate(device):
    return device.cl.clCreateUserEvent(device.context)


def test_an_in_order_queue_holds_everything_behind_a_waiting_command(device, digits, gate):
    cl, queue = device.cl, new_queue(device)
    events = [digits.append(queue, 1, [gate]), digits.append(queue, 2), digits.append(queue, 3)]
    assert digits.value == 0
    assert all(status(device, event) >= cl.CL_SUBMITTED for event in events)
    cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
    cl.clFinish(queue)
    assert digits.value == 123


def test_an_out_of_order_queue_follows_only_wait_lists(device, digits, gate):
    cl, queue = device.cl, new_queue(device, OUT_OF_ORDER)
    digits.append(queue, 3, [digits.append(queue, 2, [gate])])
    cl.clWaitForEvents([digits.append(queue, 1)])
    cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
    cl.clFinish(queue)
    assert digits.value == 123


def test_a_barrier_holds_later_commands_and_a_marker_does_not(device, digits, gate):
    cl, queue = device.cl, new_queue(device, OUT_OF_ORDER)
    digits.append(queue, 2, [gate])
    marker = cl.clEnqueueMarkerWithWaitList(queue)
    cl.clWaitForEvents([digits.append(queue, 1)])
    cl.clEnqueueBarrierWithWaitList(queue)
    last = digits.append(queue, 3)
    assert digits.value == 1
    assert status(device, marker) > cl.CL_COMPLETE
    cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
    cl.clWaitForEvents([marker, last])
    assert digits.value == 123


def test_a_wait_list_crosses_queues(device, digits, gate):
    first, second = new_queue(device), new_queue(device)
    last = digits.append(second, 2, [digits.append(first, 1, [gate])])
    device.cl.clFlush(first)
    device.cl.clSetUserEventStatus(gate, device.cl.CL_COMPLETE)
    device.cl.clWaitForEvents([last])
    assert digits.value == 12


def test_a_flushed_command_runs_with_nobody_waiting(device, digits):
    queue = new_queue(device)
    event = digits.append(queue, 7)
    device.cl.clFlush(queue)
    assert eventually(lambda: status(device, event) == device.cl.CL_COMPLETE)
    assert digits.value == 7


@ORDERS
def test_failure_passes_along_dependencies(device, digits, gate, order):
    cl, queue, heard = device.cl, new_queue(device, order), []
    first = digits.append(queue, 1, [gate])
    second = digits.append(queue, 2, [first])
    cl.clSetEventCallback(second, cl.CL_COMPLETE, lambda _, code: heard.append(code))
    cl.clSetUserEventStatus(gate, -100)
    with fails(device, "EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST"):
        cl.clWaitForEvents([second])
    with fails(device, "EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST"):
        cl.clEnqueueReadBuffer(queue, digits.buffer, True, 0, np.empty(1, np.uint32), [first])
    assert status(device, gate) == -100 and status(device, first) < 0
    assert eventually(lambda: heard) == [status(device, second)]
    assert digits.value == 0


def test_a_long_chain_fails_as_a_whole(device, gate):
    cl, queue, last = device.cl, new_queue(device, OUT_OF_ORDER), gate
    for _ in range(3000):
        last = cl.clEnqueueMarkerWithWaitList(queue, [last])
    cl.clSetUserEventStatus(gate, -1)
    assert eventually(lambda: status(device, last) < 0)


def test_each_callback_is_called_once_with_its_own_status(device, digits, gate):
    cl, heard = device.cl, []
    event = digits.append(new_queue(device), 1, [gate])
    triggers = [cl.CL_COMPLETE, cl.CL_RUNNING, cl.CL_SUBMITTED]
    for trigger in triggers:
        cl.clSetEventCallback(event, trigger, lambda _, code: heard.append(code))
    assert cl.CL_COMPLETE not in heard
    cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
    cl.clWaitForEvents([event])
    cl.clSetEventCallback(event, cl.CL_RUNNING, lambda _, code: heard.append(code))
    assert eventually(lambda: sorted(heard) == sorted([*triggers, cl.CL_RUNNING]))
    with fails(device, "INVALID_VALUE"):
        cl.clSetEventCallback(event, cl.CL_QUEUED, print)


def test_a_callback_may_let_other_commands_go(device, digits, gate):
    cl = device.cl
    last = digits.append(new_queue(device), 2, [gate])
    first = digits.append(device.queue, 1)
    cl.clSetEventCallback(first, cl.CL_COMPLETE, lambda *_: cl.clSetUserEventStatus(gate, 0))
    cl.clFlush(device.queue)
    cl.clWaitForEvents([last])
    assert digits.value == 12


def test_user_event_rules(device, gate):
    cl = device.cl
    assert status(device, gate) == cl.CL_SUBMITTED
    assert cl.clGetEventInfo(gate, cl.CL_EVENT_COMMAND_TYPE) == cl.CL_COMMAND_USER
    assert cl.clGetEventInfo(gate, cl.CL_EVENT_COMMAND_QUEUE) is None
    with fails(device, "INVALID_VALUE"):
        cl.clSetUserEventStatus(gate, cl.CL_RUNNING)
    cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
    with fails(device, "INVALID_OPERATION"):
        cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
    with fails(device, "INVALID_EVENT"):
        cl.clSetUserEventStatus(cl.clEnqueueMarkerWithWaitList(device.queue), cl.CL_COMPLETE)


def test_wait_list_errors(device, gate):
    cl = device.cl
    foreign = cl.clCreateUserEvent(new_context(device))
    with fails(device, "INVALID_CONTEXT"):
        cl.clEnqueueMarkerWithWaitList(device.queue, [foreign])
    with fails(device, "INVALID_CONTEXT"):
        cl.clWaitForEvents([gate, foreign])
    with fails(device, "INVALID_EVENT_WAIT_LIST"):
        cl.clEnqueueMarkerWithWaitList(device.queue, [None])
    with fails(device, "INVALID_EVENT"):
        cl.clWaitForEvents([None])
    with fails(device, "INVALID_VALUE"):
        cl.clWaitForEvents([])


def test_profiling(device, digits, gate):
    cl, queue = device.cl, new_queue(device, "PROFILING_ENABLE")
    stages = ("QUEUED", "SUBMIT", "START", "END", "COMPLETE")
    names = [getattr(cl, f"CL_PROFILING_COMMAND_{stage}") for stage in stages]
    event = digits.append(queue, 1, [gate])
    with fails(device, "PROFILING_INFO_NOT_AVAILABLE"):
        cl.clGetEventProfilingInfo(event, names[0])
    cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
    unprofiled = digits.append(device.queue, 2, [event])
    cl.clWaitForEvents([unprofiled])
    times = [cl.clGetEventProfilingInfo(event, name) for name in names]
    assert times == sorted(times) and times[2] < times[3]
    with fails(device, "PROFILING_INFO_NOT_AVAILABLE"):
        cl.clGetEventProfilingInfo(unprofiled, names[0])


def test_objects_live_while_a_command_needs_them(device, gate):
    cl, queue, died = device.cl, new_queue(device), []
    buffer, out = device.buffer(np.array([4], np.uint32)), np.zeros(1, np.uint32)
    cl.clSetMemObjectDestructorCallback(buffer, lambda _: died.append(out[0]))
    event = cl.clEnqueueReadBuffer(queue, buffer, False, 0, out, [gate])
    cl.clReleaseMemObject(buffer)
    cl.clReleaseCommandQueue(queue)
    assert died == []
    cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
    cl.clWaitForEvents([event])
    assert eventually(lambda: died) == [4]


def test_threads_share_a_queue(device):
    cl, program = device.cl, device.build(affine_module())
    buffer = device.buffer(np.zeros(1, np.uint32))

    def count():
        kernel = affine_kernel(device, program, buffer, 1, 1)
        for round in range(60):
            event = cl.clEnqueueNDRangeKernel(device.queue, kernel, None, (1,), None)
            if round % 3 == 0:
                cl.clWaitForEvents([event])

    threads = [threading.Thread(target=count) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert words(device, buffer, 1) == [240]
