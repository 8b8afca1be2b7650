import numpy as np
import pytest

from cts_subset.api.support import affine_kernel, affine_module, fails, flags, words


@pytest.fixture(scope="module")
def program(device):
    device.require("cl_khr_command_buffer_mutable_dispatch")
    return device.build(affine_module())


def recorded(device, kernel, properties=None, kind="MUTABLE_KHR"):
    """A finalized command buffer with a launch of two work-items, and that launch's handle."""
    cl = device.cl
    given = {cl.CL_COMMAND_BUFFER_FLAGS_KHR: flags(device, kind, "CL_COMMAND_BUFFER_")}
    commands = cl.clCreateCommandBufferKHR([device.queue], given)
    _, command = cl.clCommandNDRangeKernelKHR(commands, None, properties, kernel, None, (2,), (2,))
    cl.clFinalizeCommandBufferKHR(commands)
    return commands, command


def test_an_update_changes_later_submissions_only(device, program):
    cl, gate = device.cl, device.cl.clCreateUserEvent(device.context)
    first, second = device.buffer(np.ones(2, np.uint32)), device.buffer(np.ones(6, np.uint32))
    kernel = affine_kernel(device, program, first, 2, 0)
    commands, command = recorded(device, kernel)
    cl.clEnqueueCommandBufferKHR(None, commands, [gate])
    sizes = {"global_work_offset": (1,), "global_work_size": (4,), "local_work_size": (1,)}
    arguments = {"arg_list": {0: second, 2: np.uint32(5)}}
    cl.clUpdateMutableCommandsKHR(commands, [{"command": command, **c} for c in (sizes, arguments)])
    cl.clEnqueueCommandBufferKHR(None, commands)
    cl.clEnqueueNDRangeKernel(device.queue, kernel, None, (1,), None)  # with its own arguments
    cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
    assert (words(device, first, 2), words(device, second, 6)) == ([4, 2], [1, 7, 7, 7, 7, 1])
    for name, value in {
        "DISPATCH_GLOBAL_WORK_OFFSET": [1],
        "DISPATCH_GLOBAL_WORK_SIZE": [4],
        "DISPATCH_LOCAL_WORK_SIZE": [1],
        "DISPATCH_DIMENSIONS": 1,
        "DISPATCH_KERNEL": kernel,
        "COMMAND_COMMAND_BUFFER": commands,
        "COMMAND_COMMAND_QUEUE": device.queue,
        "COMMAND_COMMAND_TYPE": cl.CL_COMMAND_NDRANGE_KERNEL,
        "COMMAND_PROPERTIES_ARRAY": [],
    }.items():
        assert (
            cl.clGetMutableCommandInfoKHR(command, getattr(cl, f"CL_MUTABLE_{name}_KHR")) == value
        )


def test_arguments_may_come_after_finalizing(device, program):
    cl = device.cl
    memory = cl.clSVMAlloc(device.context, flags(device, "READ_WRITE SVM_FINE_GRAIN_BUFFER"), 8)
    memory.view(np.uint32)[:] = [1, 2]
    commands, command = recorded(device, cl.clCreateKernel(program, "affine"))
    update = {"command": command, "arg_list": {1: np.uint32(3), 2: np.uint32(1)}}
    cl.clUpdateMutableCommandsKHR(commands, [update])
    state = cl.clGetCommandBufferInfoKHR(commands, cl.CL_COMMAND_BUFFER_STATE_KHR)
    assert state == cl.CL_COMMAND_BUFFER_STATE_FINALIZED_KHR
    with fails(device, "INVALID_OPERATION", "argument"):
        cl.clEnqueueCommandBufferKHR(None, commands)
    cl.clUpdateMutableCommandsKHR(commands, [{"command": command, "arg_svm_list": {0: memory}}])
    cl.clWaitForEvents([cl.clEnqueueCommandBufferKHR(None, commands)])
    assert memory.view(np.uint32).tolist() == [4, 7]


def test_a_failed_update_changes_nothing(device, program):
    cl, data = device.cl, device.buffer(np.ones(2, np.uint32))
    kernel = affine_kernel(device, program, data, 2, 0)
    fields = flags(device, "ARGUMENTS_KHR GLOBAL_SIZE_KHR", "CL_MUTABLE_DISPATCH_")
    commands, command = recorded(
        device, kernel, {cl.CL_MUTABLE_DISPATCH_UPDATABLE_FIELDS_KHR: fields}
    )
    fixed, stranger = recorded(device, kernel, kind="")
    good = {"command": command, "arg_list": {1: np.uint32(9)}}
    for error, bad in (
        ("INVALID_OPERATION", {"local_work_size": (1,)}),
        ("INVALID_OPERATION", {"global_work_size": (2, 2)}),
        ("INVALID_OPERATION", {"global_work_size": (3,)}),
        ("INVALID_ARG_INDEX", {"arg_list": {3: np.uint32(0)}}),
        ("INVALID_ARG_SIZE", {"arg_list": {1: np.uint8(0)}}),
        ("INVALID_MUTABLE_COMMAND_KHR", {"command": stranger}),
    ):
        with fails(device, error):
            cl.clUpdateMutableCommandsKHR(commands, [good, {"command": command, **bad}])
    with fails(device, "INVALID_OPERATION", "MUTABLE"):
        cl.clUpdateMutableCommandsKHR(fixed, [{"command": stranger}])
    cl.clEnqueueCommandBufferKHR(None, commands)
    assert words(device, data, 2) == [2, 2]
