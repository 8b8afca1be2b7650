import numpy as np
import pytest

from cts_subset.api.support import (
    affine_kernel,
    affine_module,
    fails,
    flags,
    new_context,
    new_queue,
    words,
)

OUT_OF_ORDER = "OUT_OF_ORDER_EXEC_MODE_ENABLE"


@pytest.fixture(scope="module")
def program(device):
    device.require("cl_khr_command_buffer")
    return device.build(affine_module())


def record_launch(device, commands, kernel, items, wait=None):
    launch = device.cl.clCommandNDRangeKernelKHR
    return launch(commands, None, None, kernel, None, (items,), None, wait)[0]


def submit(device, commands, queues=None):
    event = device.cl.clEnqueueCommandBufferKHR(queues, commands)
    device.cl.clWaitForEvents([event])
    return event


def test_nothing_runs_until_it_is_enqueued_and_then_each_time(device, program):
    cl, data = device.cl, device.buffer(np.uint32([1, 2]))
    commands = cl.clCreateCommandBufferKHR([device.queue])
    kernel = affine_kernel(device, program, data, 2, 0)
    record_launch(device, commands, kernel, 2)
    cl.clSetKernelArg(kernel, 2, np.uint32(1))  # for the second command only
    record_launch(device, commands, kernel, 1)
    cl.clReleaseKernel(kernel)
    cl.clFinalizeCommandBufferKHR(commands)
    assert words(device, data, 2) == [1, 2]
    event = submit(device, commands)
    assert words(device, data, 2) == [5, 4]
    assert cl.clGetEventInfo(event, cl.CL_EVENT_COMMAND_TYPE) == cl.CL_COMMAND_COMMAND_BUFFER_KHR
    other = new_queue(device)
    assert cl.clGetEventInfo(submit(device, commands, [other]), cl.CL_EVENT_COMMAND_QUEUE) is other
    assert words(device, data, 2) == [21, 8]


def test_sync_points_and_barriers_order_an_out_of_order_recording(device, program):
    cl, queue = device.cl, new_queue(device, OUT_OF_ORDER)
    a, b, out = (device.buffer(np.zeros(4, np.uint32)) for _ in range(3))
    commands = cl.clCreateCommandBufferKHR([queue])
    filled = cl.clCommandFillBufferKHR(commands, None, None, a, np.uint32(3), 0, 16)
    cl.clCommandFillBufferKHR(commands, None, None, b, np.uint32(4), 0, 16)
    record_launch(device, commands, affine_kernel(device, program, a, 10, 0), 4, [filled])
    cl.clCommandBarrierWithWaitListKHR(commands, None, None)
    cl.clCommandCopyBufferKHR(commands, None, None, a, out, 0, 0, 4)
    rows = (0, 0, 0), (4, 0, 0), (4, 2, 1), 4, 0, 8, 0
    cl.clCommandCopyBufferRectKHR(commands, None, None, b, out, *rows)
    cl.clFinalizeCommandBufferKHR(commands)
    submit(device, commands)
    assert words(device, out, 4) == [30, 4, 0, 4]


def test_svm_commands(device, program):
    cl, kind = device.cl, flags(device, "READ_WRITE SVM_FINE_GRAIN_BUFFER")
    first, second = (cl.clSVMAlloc(device.context, kind, 4) for _ in range(2))
    commands = cl.clCreateCommandBufferKHR([device.queue])
    cl.clCommandSVMMemFillKHR(commands, None, None, first, bytes([7, 8]), 4)
    cl.clCommandSVMMemcpyKHR(commands, None, None, second, first, 4)
    cl.clFinalizeCommandBufferKHR(commands)
    submit(device, commands)
    assert second.tolist() == [7, 8, 7, 8]


def test_image_commands(device, program):
    cl, origin = device.cl, (0, 0, 0)
    shape = {"image_type": cl.CL_MEM_OBJECT_IMAGE2D, "image_width": 2, "image_height": 1}
    format = cl.CL_RGBA, cl.CL_UNSIGNED_INT8
    first, second = (cl.clCreateImage(device.context, 0, format, shape) for _ in range(2))
    data, commands = device.buffer(np.uint32([9, 0])), cl.clCreateCommandBufferKHR([device.queue])
    head = commands, None, None
    cl.clCommandFillImageKHR(*head, first, np.uint32([1, 2, 3, 4]), origin, (2, 1, 1))
    cl.clCommandCopyBufferToImageKHR(*head, data, first, 0, (1, 0, 0), (1, 1, 1))
    cl.clCommandCopyImageKHR(*head, first, second, origin, origin, (2, 1, 1))
    cl.clCommandCopyImageToBufferKHR(*head, second, data, origin, (2, 1, 1), 0)
    cl.clFinalizeCommandBufferKHR(commands)
    submit(device, commands)
    assert words(device, data, 2) == [0x04030201, 9]


def test_it_outlives_its_release_and_keeps_the_buffers_of_its_transfers(device, program):
    cl, gate = device.cl, device.cl.clCreateUserEvent(device.context)
    source, target = device.buffer(np.uint32([5])), device.buffer(np.uint32([0]))
    commands, gone = cl.clCreateCommandBufferKHR([device.queue]), []
    cl.clCommandCopyBufferKHR(commands, None, None, source, target, 0, 0, 4)
    cl.clSetMemObjectDestructorCallback(source, gone.append)
    cl.clReleaseMemObject(source)
    cl.clFinalizeCommandBufferKHR(commands)
    cl.clEnqueueCommandBufferKHR(None, commands, [gate])
    cl.clReleaseCommandBufferKHR(commands)
    assert not gone
    cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
    assert words(device, target, 1) == [5]
    assert gone


def test_queries(device, program):
    cl, given = device.cl, [device.cl.CL_COMMAND_BUFFER_FLAGS_KHR, 0]
    commands = cl.clCreateCommandBufferKHR([device.queue], given)

    def ask(name):
        return cl.clGetCommandBufferInfoKHR(commands, getattr(cl, f"CL_COMMAND_BUFFER_{name}_KHR"))

    cl.clRetainCommandBufferKHR(commands)
    assert (ask("QUEUES"), ask("NUM_QUEUES"), ask("CONTEXT")) == ([device.queue], 1, device.context)
    assert (ask("REFERENCE_COUNT"), ask("PROPERTIES_ARRAY")) == (2, [*given, 0])
    assert ask("STATE") == cl.CL_COMMAND_BUFFER_STATE_RECORDING_KHR
    cl.clFinalizeCommandBufferKHR(commands)
    assert ask("STATE") == cl.CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR


def test_errors(device, program):
    cl, queue, data = device.cl, device.queue, device.buffer(np.zeros(2, np.uint32))
    for arguments in ([[]], [[queue, queue]], [[queue], {cl.CL_COMMAND_BUFFER_FLAGS_KHR: 1 << 9}]):
        with fails(device, "INVALID_VALUE"):
            cl.clCreateCommandBufferKHR(*arguments)
    commands, barrier = cl.clCreateCommandBufferKHR([queue]), cl.clCommandBarrierWithWaitListKHR
    with fails(device, "INVALID_COMMAND_QUEUE"):
        barrier(commands, queue, None)
    with fails(device, "INVALID_VALUE"):
        barrier(commands, None, {1: 1})
    with fails(device, "INVALID_SYNC_POINT_WAIT_LIST_KHR"):
        barrier(commands, None, None, wait=[barrier(commands, None, None) + 1])
    with fails(device, "INVALID_VALUE", "do not fit"):
        cl.clCommandFillBufferKHR(commands, None, None, data, b"x", 0, 9)
    with fails(device, "INVALID_CONTEXT"):
        foreign = cl.clCreateBuffer(new_context(device), 0, 8)
        cl.clCommandCopyBufferKHR(commands, None, None, data, foreign, 0, 0, 8)
    with fails(device, "INVALID_KERNEL_ARGS"):
        record_launch(device, commands, cl.clCreateKernel(program, "affine"), 1)
    with fails(device, "INVALID_OPERATION", "not finalized"):
        submit(device, commands)
    cl.clFinalizeCommandBufferKHR(commands)
    with fails(device, "INVALID_OPERATION"):
        cl.clFinalizeCommandBufferKHR(commands)
    with fails(device, "INVALID_OPERATION"):
        barrier(commands, None, None)
    with fails(device, "INVALID_CONTEXT"):
        submit(device, commands, [new_queue(device, context=new_context(device))])
    cl.clReleaseCommandBufferKHR(commands)
    with fails(device, "INVALID_COMMAND_BUFFER_KHR"):
        submit(device, commands)
