import numpy as np
import pytest

from cts_subset.api.support import affine_kernel, affine_module, fails, new_context
from cts_subset.harness import Module
from cts_subset.harness import types as t

TYPES = pytest.mark.parametrize("type", ["HOST", "DEVICE", "SHARED"])


@pytest.fixture(autouse=True)
def _required(device):
    device.require("cl_intel_unified_shared_memory")


def allocate(device, type, size, alignment=0, properties=None):
    function = getattr(device.cl, f"cl{type.title()}MemAllocINTEL")
    owner = [] if type == "HOST" else [device.id]
    return function(device.context, *owner, properties, size, alignment)


def words(device, memory):
    out = np.empty(len(memory) // 4, np.uint32)
    device.cl.clEnqueueMemcpyINTEL(device.queue, True, out, memory, len(memory))
    return out.tolist()


def ask(device, pointer, name):
    query = getattr(device.cl, f"CL_MEM_ALLOC_{name}_INTEL")
    return device.cl.clGetMemAllocInfoINTEL(device.context, pointer, query)


@TYPES
def test_copy_fill_hints_and_a_launch_into_the_middle(device, type):
    cl, queue, memory = device.cl, device.queue, allocate(device, type, 16)
    cl.clEnqueueMemcpyINTEL(queue, False, memory, np.uint32([1, 2]), 8)
    cl.clEnqueueMemFillINTEL(queue, memory[8:], np.uint32(3), 4)
    cl.clEnqueueMemsetINTEL(queue, memory[12:], 0x101, 4)
    cl.clEnqueueMigrateMemINTEL(queue, memory, 16, cl.CL_MIGRATE_MEM_OBJECT_HOST)
    cl.clEnqueueMemAdviseINTEL(queue, memory, 16, 0)
    kernel = affine_kernel(device, device.build(affine_module()), None, 10, 0)
    cl.clSetKernelArgMemPointerINTEL(kernel, 0, memory[4:])
    cl.clEnqueueNDRangeKernel(queue, kernel, None, (2,), None)
    assert words(device, memory) == [1, 20, 30, 0x01010101]
    cl.clMemFreeINTEL(device.context, memory)


@TYPES
@pytest.mark.parametrize("setter", ["clSetKernelExecInfo", "clSetKernelExecInfoCODEPLAY"])
@pytest.mark.parametrize("listed", [True, False])
def test_a_kernel_follows_a_declared_pointer(device, type, setter, listed):
    cl, module = device.cl, Module()
    k = module.kernel("follow", t.global_(t.global_(t.u32)))
    k.store(k.load(k.parameters[0], 0), k.load(k.load(k.parameters[0], 0)) + 1)
    table, values = allocate(device, "HOST", 8), allocate(device, type, 8)
    table.view(np.uint64)[0] = values.ctypes.data + 4
    cl.clEnqueueMemFillINTEL(device.queue, values, np.uint32(5), 8)
    kernel = cl.clCreateKernel(device.build(module), "follow")
    cl.clSetKernelArgMemPointerINTEL(kernel, 0, table)
    name, value = ("USM_PTRS", [values]) if listed else (f"INDIRECT_{type}_ACCESS", True)
    getattr(cl, setter)(kernel, getattr(cl, f"CL_KERNEL_EXEC_INFO_{name}_INTEL"), value)
    cl.clEnqueueNDRangeKernel(device.queue, kernel, None, (1,), None)
    assert words(device, values) == [5, 6]


@TYPES
def test_queries(device, type):
    cl, names = device.cl, ("TYPE", "BASE_PTR", "SIZE", "DEVICE", "FLAGS")
    combined = cl.CL_MEM_ALLOC_WRITE_COMBINED_INTEL
    memory = allocate(device, type, 10, 0, {cl.CL_MEM_ALLOC_FLAGS_INTEL: combined})
    address, owner = memory.ctypes.data, None if type == "HOST" else device.id
    known = [getattr(cl, f"CL_MEM_TYPE_{type}_INTEL"), address, 10, owner, combined]
    unknown = [cl.CL_MEM_TYPE_UNKNOWN_INTEL, 0, 0, None, 0]
    assert address % 128 == 0
    assert [ask(device, address + 9, name) for name in names] == known
    assert [ask(device, address + 10, name) for name in names] == unknown
    cl.clMemFreeINTEL(device.context, memory)
    assert [ask(device, address, name) for name in names] == unknown


def test_a_blocking_free_waits_for_the_commands_that_use_it(device):
    cl, memory, out = device.cl, allocate(device, "DEVICE", 4), np.zeros(1, np.uint32)
    cl.clEnqueueMemFillINTEL(device.queue, memory, np.uint32(7), 4)
    cl.clEnqueueMemcpyINTEL(device.queue, False, out, memory, 4)
    cl.clMemBlockingFreeINTEL(device.context, memory)
    assert out[0] == 7


def test_any_pointer_is_an_argument_that_need_not_be_followed(device):
    cl, module = device.cl, Module()
    module.kernel("ignore", t.global_(t.u32))
    kernel = cl.clCreateKernel(device.build(module), "ignore")
    for address in (None, 0x10, 0xDEAD0000, 2**64 - 4):
        cl.clSetKernelArgMemPointerINTEL(kernel, 0, address)
        event = cl.clEnqueueNDRangeKernel(device.queue, kernel, None, (1,), None)
        cl.clWaitForEvents([event])
        assert cl.clGetEventInfo(event, cl.CL_EVENT_COMMAND_EXECUTION_STATUS) == cl.CL_COMPLETE


def test_errors(device):
    cl, queue, memory = device.cl, device.queue, allocate(device, "SHARED", 16)
    on_host = {cl.CL_MEM_ALLOC_FLAGS_INTEL: cl.CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL}
    allocate(device, "SHARED", 4, 0, on_host)
    for error, *arguments in (
        ("INVALID_BUFFER_SIZE", 0),
        ("INVALID_BUFFER_SIZE", 1 << 60),
        ("INVALID_VALUE", 4, 3),
        ("INVALID_VALUE", 4, 256),
        ("INVALID_PROPERTY", 4, 0, on_host),
        ("INVALID_PROPERTY", 4, 0, {1: 1}),
    ):
        with fails(device, error):
            allocate(device, "DEVICE", *arguments)
    with fails(device, "MEM_COPY_OVERLAP"):
        cl.clEnqueueMemcpyINTEL(queue, True, memory[4:], memory, 8)
    for function, *arguments in (
        (cl.clEnqueueMemcpyINTEL, queue, True, None, memory, 8),
        (cl.clEnqueueMemFillINTEL, queue, memory, bytes(3), 6),
        (cl.clEnqueueMemFillINTEL, queue, memory, bytes(4), 20),
        (cl.clEnqueueMigrateMemINTEL, queue, memory, 16, 1 << 8),
        (cl.clEnqueueMemAdviseINTEL, queue, memory, 16, 1),
        (cl.clGetMemAllocInfoINTEL, device.context, memory, 0x7777),
        (cl.clMemFreeINTEL, device.context, memory[1:]),
        (cl.clMemFreeINTEL, new_context(device), memory),
        (cl.clMemFreeINTEL, device.context, cl.clSVMAlloc(device.context, 0, 4)),
    ):
        with fails(device, "INVALID_VALUE"):
            function(*arguments)
    cl.clMemFreeINTEL(device.context, None)
    cl.clMemFreeINTEL(device.context, memory)
    with fails(device, "INVALID_VALUE"):
        cl.clMemBlockingFreeINTEL(device.context, memory)
    # A device may report those frees too.
    device.findings[:] = [each for each in device.findings if "invalid-free" not in each]
