import numpy as np
import pytest

from cts_subset.api.support import fails, new_context, new_queue


@pytest.fixture
def semaphore(device):
    cl = device.cl
    device.require("cl_khr_semaphore")
    given = {cl.CL_SEMAPHORE_TYPE_KHR: cl.CL_SEMAPHORE_TYPE_BINARY_KHR}
    return cl.clCreateSemaphoreWithPropertiesKHR(device.context, given)


@pytest.mark.parametrize("wait_first", [False, True])
def test_it_orders_two_queues_again_and_again(device, semaphore, wait_first):
    cl, first, second = device.cl, new_queue(device), new_queue(device)
    data, out = device.buffer(np.uint32([0])), np.zeros(1, np.uint32)
    for value in np.uint32([1, 2]):
        gate = cl.clCreateUserEvent(device.context)
        steps = [
            (cl.clEnqueueFillBuffer, first, data, value, 0, 4, [gate]),
            (cl.clEnqueueSignalSemaphoresKHR, first, [semaphore]),
            (cl.clEnqueueWaitSemaphoresKHR, second, [semaphore]),
            (cl.clEnqueueReadBuffer, second, data, False, 0, out),
        ]
        for function, *arguments in steps[2:] + steps[:2] if wait_first else steps:
            function(*arguments)
        cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
        cl.clFinish(second)
        assert out[0] == value


def test_queries(device, semaphore):
    cl = device.cl

    def ask(name):
        return cl.clGetSemaphoreInfoKHR(semaphore, getattr(cl, f"CL_SEMAPHORE_{name}_KHR"))

    assert (ask("CONTEXT"), ask("DEVICE_HANDLE_LIST")) == (device.context, [device.id])
    assert ask("PROPERTIES") == [cl.CL_SEMAPHORE_TYPE_KHR, ask("TYPE"), 0]
    payloads = [ask("PAYLOAD")]
    for enqueue in (cl.clEnqueueSignalSemaphoresKHR, cl.clEnqueueWaitSemaphoresKHR):
        cl.clWaitForEvents([enqueue(device.queue, [semaphore])])
        payloads.append(ask("PAYLOAD"))
    assert payloads == [0, 1, 0]


def test_errors(device, semaphore):
    cl, failed = device.cl, device.cl.clCreateUserEvent(device.context)
    cl.clSetUserEventStatus(failed, -1)
    with fails(device, "INVALID_VALUE"):
        cl.clCreateSemaphoreWithPropertiesKHR(device.context, None)
    with fails(device, "INVALID_PROPERTY"):
        cl.clCreateSemaphoreWithPropertiesKHR(device.context, {cl.CL_SEMAPHORE_TYPE_KHR: 9})
    for error, *arguments in (
        ("INVALID_VALUE", device.queue, []),
        ("INVALID_SEMAPHORE_KHR", device.queue, [None]),
        ("INVALID_CONTEXT", new_queue(device, context=new_context(device)), [semaphore]),
        ("EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST", device.queue, [semaphore], [failed]),
    ):
        with fails(device, error):
            cl.clEnqueueWaitSemaphoresKHR(*arguments)
