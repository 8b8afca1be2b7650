"""Kernel arguments, kernel queries and the sizes of a launch."""

import numpy as np
import pytest

from cts_subset.api.support import (
    affine_kernel,
    affine_module,
    fails,
    new_context,
    new_queue,
    words,
)
from cts_subset.harness import Module
from cts_subset.harness import types as t


def sizes_kernel(device, *mode, options=""):
    """It stores its local size and its sub-group counts, and has an unused local argument."""
    module = Module("Groups", "SubgroupDispatch")
    k = module.kernel("sizes", t.global_(t.u32), t.local(t.u32))
    if mode:
        k.mode(*mode)
    with k.when(k.cast(t.u32, k.builtin("GlobalLinearId")).eq(0)):
        for index in range(3):
            k.store(k.parameters[0], index, k.cast(t.u32, k.builtin("WorkgroupSize", index)))
        k.store(k.parameters[0], 3, k.builtin("NumSubgroups"))
        k.store(k.parameters[0], 4, k.builtin("SubgroupMaxSize"))
    kernel = device.cl.clCreateKernel(device.build(module, options), "sizes")
    out = device.buffer(np.zeros(5, np.uint32))
    device.cl.clSetKernelArg(kernel, 0, out)
    device.cl.clSetKernelArg(kernel, 1, 16)
    return kernel, out


def launch(device, kernel, size, local=None, offset=None):
    return device.cl.clEnqueueNDRangeKernel(device.queue, kernel, offset, size, local)


def test_kernel_queries(device):
    cl, program = device.cl, device.build(affine_module())
    [kernel] = cl.clCreateKernelsInProgram(program)
    assert cl.clGetKernelInfo(kernel, cl.CL_KERNEL_FUNCTION_NAME) == "affine"
    assert cl.clGetKernelInfo(kernel, cl.CL_KERNEL_NUM_ARGS) == 3
    assert cl.clGetKernelInfo(kernel, cl.CL_KERNEL_PROGRAM) == program
    assert cl.clGetKernelInfo(kernel, cl.CL_KERNEL_ATTRIBUTES) == ""
    with fails(device, "KERNEL_ARG_INFO_NOT_AVAILABLE"):
        cl.clGetKernelArgInfo(kernel, 0, cl.CL_KERNEL_ARG_NAME)
    with fails(device, "INVALID_KERNEL_NAME", "'affine'"):
        cl.clCreateKernel(program, "other")


def test_argument_errors(device):
    cl, kernel = device.cl, device.cl.clCreateKernel(device.build(affine_module()), "affine")
    with fails(device, "INVALID_ARG_INDEX"):
        cl.clSetKernelArg(kernel, 3, np.uint32(0))
    with fails(device, "INVALID_ARG_SIZE", "argument 1"):
        cl.clSetKernelArg(kernel, 1, np.uint64(0))
    with fails(device, "INVALID_MEM_OBJECT"):
        cl.clSetKernelArg(kernel, 0, device.queue)
    with fails(device, "INVALID_CONTEXT"):
        cl.clSetKernelArg(kernel, 0, cl.clCreateBuffer(new_context(device), 0, 4))
    with fails(device, "INVALID_KERNEL_ARGS", "argument 0"):
        launch(device, kernel, (1,))


def test_a_launch_keeps_the_arguments_that_it_was_given(device):
    cl, buffer = device.cl, device.buffer(np.array([1], np.uint32))
    kernel = affine_kernel(device, device.build(affine_module()), buffer, 10, 1)
    gate = cl.clCreateUserEvent(device.context)
    cl.clEnqueueNDRangeKernel(device.queue, kernel, None, (1,), None, [gate])
    clone = cl.clCloneKernel(kernel)
    cl.clSetKernelArg(kernel, 2, np.uint32(2))
    cl.clEnqueueTask(device.queue, kernel)
    launch(device, clone, (1,))
    cl.clReleaseKernel(kernel)
    cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
    assert words(device, buffer, 1) == [1121]


def test_local_arguments_count_towards_local_memory(device):
    cl, (kernel, _) = device.cl, sizes_kernel(device)
    cl.clSetKernelArg(kernel, 1, 1000)
    assert cl.clGetKernelWorkGroupInfo(kernel, device.id, cl.CL_KERNEL_LOCAL_MEM_SIZE) >= 1000
    cl.clSetKernelArg(kernel, 1, device.info("LOCAL_MEM_SIZE") + 1)
    with fails(device, "OUT_OF_RESOURCES", "local memory"):
        launch(device, kernel, (1,))


def test_a_local_argument_may_be_empty(device):
    device.skip_unless(device.info("VERSION").startswith("OpenCL 3.1 "), "OpenCL 3.1")
    kernel, out = sizes_kernel(device)
    device.cl.clSetKernelArg(kernel, 1, 0)
    launch(device, kernel, (2,), (2,))
    assert words(device, out, 3) == [2, 1, 1]


@pytest.mark.parametrize("size", [(1,), (1000,), (13, 7), (8, 9, 10)])
def test_the_suggested_size_is_the_one_used(device, size):
    kernel, out = sizes_kernel(device)
    suggested = device.cl.clGetKernelSuggestedLocalWorkSize(device.queue, kernel, None, size)
    launch(device, kernel, size)
    assert words(device, out, len(size)) == list(suggested)


@pytest.mark.parametrize("local", [(1,), (33,), (10, 10)])
def test_sub_group_queries_match_the_kernel(device, local):
    cl, (kernel, out) = device.cl, sizes_kernel(device)

    def query(name, given):
        return cl.clGetKernelSubGroupInfo(
            kernel, device.id, getattr(cl, f"CL_KERNEL_{name}"), given
        )

    launch(device, kernel, local, local)
    count, widest = words(device, out, 5)[3:]
    assert query("SUB_GROUP_COUNT_FOR_NDRANGE", local) == count
    assert query("MAX_SUB_GROUP_SIZE_FOR_NDRANGE", local) == widest
    assert query("SUB_GROUP_COUNT_FOR_NDRANGE", query("LOCAL_SIZE_FOR_SUB_GROUP_COUNT", 3)) == 3
    with fails(device, "INVALID_VALUE"):
        query("SUB_GROUP_COUNT_FOR_NDRANGE", None)


def test_a_required_size_is_used_and_enforced(device):
    cl, (kernel, out) = device.cl, sizes_kernel(device, "LocalSize", 2, 3, 1)
    required = cl.clGetKernelWorkGroupInfo(kernel, device.id, cl.CL_KERNEL_COMPILE_WORK_GROUP_SIZE)
    launch(device, kernel, (4, 6))
    assert words(device, out, 3) == required == [2, 3, 1]
    with fails(device, "INVALID_WORK_GROUP_SIZE", "requires"):
        launch(device, kernel, (4, 6), (2, 2))


def test_sizes_that_break_a_rule(device):
    kernel, _ = sizes_kernel(device)
    most = device.info("MAX_WORK_GROUP_SIZE")
    with fails(device, "INVALID_WORK_GROUP_SIZE", "zero"):
        launch(device, kernel, (4,), (0,))
    with fails(device, "INVALID_WORK_GROUP_SIZE", f"allows {most}"):
        launch(device, kernel, (most, 2), (most, 2))
    with fails(device, "INVALID_WORK_ITEM_SIZE"):
        launch(device, kernel, (most + 1,), (most + 1,))
    with fails(device, "INVALID_WORK_DIMENSION"):
        launch(device, kernel, (1, 1, 1, 1))
    with fails(device, "INVALID_GLOBAL_OFFSET"):
        launch(device, kernel, (2,), None, (2**64 - 1,))
    with fails(device, "INVALID_GLOBAL_WORK_SIZE"):
        device.cl.clGetKernelSuggestedLocalWorkSize(device.queue, kernel, None, (0,))
    with fails(device, "INVALID_CONTEXT"):
        elsewhere = new_queue(device, context=new_context(device))
        device.cl.clEnqueueNDRangeKernel(elsewhere, kernel, None, (1,), None)


def test_work_groups_must_be_uniform_only_on_request(device):
    kernel, out = sizes_kernel(device)
    launch(device, kernel, (5,), (4,))
    assert words(device, out, 1) == [4]
    kernel, out = sizes_kernel(device, options="-cl-uniform-work-group-size")
    with fails(device, "INVALID_WORK_GROUP_SIZE", "does not divide"):
        launch(device, kernel, (5,), (4,))


def test_an_empty_range_completes_without_running(device):
    kernel, out = sizes_kernel(device)
    device.cl.clWaitForEvents([launch(device, kernel, (4, 0))])
    assert words(device, out, 1) == [0]
