import numpy as np
import pytest

from cts_subset.api.support import affine_kernel, affine_module, fails, flags, words
from cts_subset.harness import Module
from cts_subset.harness import types as t


def allocate(device, size, names="", alignment=0):
    return device.cl.clSVMAlloc(
        device.context, flags(device, f"READ_WRITE {names}"), size, alignment
    )


def run(device, kernel, items):
    event = device.cl.clEnqueueNDRangeKernel(device.queue, kernel, None, (items,), None)
    device.cl.clWaitForEvents([event])


def test_a_coarse_grained_buffer_is_mapped_around_a_launch(device):
    cl, queue, memory = device.cl, device.queue, allocate(device, 16).view(np.uint32)
    cl.clEnqueueSVMMap(queue, True, cl.CL_MAP_WRITE, memory, 16)
    memory[:] = [1, 2, 3, 4]
    cl.clEnqueueSVMUnmap(queue, memory)
    kernel = affine_kernel(device, device.build(affine_module()), None, 10, 0)
    cl.clSetKernelArgSVMPointer(kernel, 0, memory[1:])
    run(device, kernel, 2)
    cl.clEnqueueSVMMap(queue, True, cl.CL_MAP_READ, memory, 16)
    assert memory.tolist() == [1, 20, 30, 4]
    cl.clEnqueueSVMUnmap(queue, memory)


def test_a_kernel_follows_and_stores_the_hosts_pointers(device):
    cl, module, pointer = device.cl, Module(), t.global_(t.u32)
    k = module.kernel("follow", t.global_(pointer))
    target = k.load(k.parameters[0], 0)
    k.store(target, k.load(target) + 1)
    k.store(k.parameters[0], 1, k.at(target, 1))
    table = allocate(device, 16, "SVM_FINE_GRAIN_BUFFER").view(np.uint64)
    values = allocate(device, 16, "SVM_FINE_GRAIN_BUFFER").view(np.uint32)
    values[:], table[:] = [5, 6, 7, 8], [values.ctypes.data + 8, 0]
    kernel = cl.clCreateKernel(device.build(module), "follow")
    cl.clSetKernelArgSVMPointer(kernel, 0, table)
    cl.clSetKernelExecInfo(kernel, cl.CL_KERNEL_EXEC_INFO_SVM_PTRS, [values])
    run(device, kernel, 1)
    assert values.tolist() == [5, 6, 8, 8]
    assert table[1] == values.ctypes.data + 12


def test_copy_fill_and_migrate(device):
    cl, queue = device.cl, device.queue
    first, second, out = allocate(device, 8), allocate(device, 8), np.zeros(8, np.uint8)
    cl.clEnqueueSVMMemcpy(queue, False, first, bytes(range(8)), 8)
    cl.clEnqueueSVMMemFill(queue, first[2:], bytes([20, 21]), 4)
    cl.clEnqueueSVMMigrateMem(queue, [first, second], [8, 0], 0)
    cl.clEnqueueSVMMemcpy(queue, False, second, first, 8)
    cl.clEnqueueSVMMemcpy(queue, True, out, second, 8)
    assert out.tolist() == [0, 1, 20, 21, 20, 21, 6, 7]


def test_a_buffer_may_use_shared_memory(device):
    cl, memory = device.cl, allocate(device, 16, "SVM_FINE_GRAIN_BUFFER").view(np.uint32)
    memory[:] = [1, 2, 3, 4]
    buffer = cl.clCreateBuffer(device.context, cl.CL_MEM_USE_HOST_PTR, 16, memory)
    assert cl.clGetMemObjectInfo(buffer, cl.CL_MEM_USES_SVM_POINTER)
    device.run(affine_module(), "affine", buffer, np.uint32(2), np.uint32(0), global_size=4)
    assert memory.tolist() == words(device, buffer, 4) == [2, 4, 6, 8]
    with fails(device, "INVALID_BUFFER_SIZE"):
        cl.clCreateBuffer(device.context, cl.CL_MEM_USE_HOST_PTR, 17, memory.ctypes.data)


@pytest.mark.parametrize("alignment", [0, 1, 128, 4096])
def test_alignment(device, alignment):
    assert allocate(device, 1, alignment=alignment).ctypes.data % (alignment or 128) == 0


def test_an_enqueued_free_calls_the_hosts_function(device):
    cl, memory, freed = device.cl, allocate(device, 4), []
    event = cl.clEnqueueSVMFree(device.queue, [memory], lambda *given: freed.append(given))
    cl.clWaitForEvents([event])
    assert freed == [(device.queue, [memory.ctypes.data])]
    assert cl.clGetEventInfo(event, cl.CL_EVENT_COMMAND_TYPE) == cl.CL_COMMAND_SVM_FREE
    cl.clSVMFree(device.context, memory)


def test_errors(device):
    cl, queue, memory = device.cl, device.queue, allocate(device, 16)
    for arguments in ((0,), (4, "READ_ONLY"), (4, "SVM_ATOMICS"), (4, "", 3), (1 << 60,)):
        with pytest.raises(cl.CLError):
            allocate(device, *arguments)
    with fails(device, "MEM_COPY_OVERLAP"):
        cl.clEnqueueSVMMemcpy(queue, True, memory[4:], memory, 8)
    with fails(device, "INVALID_VALUE"):
        cl.clEnqueueSVMMemcpy(queue, True, None, memory, 8)
    with fails(device, "INVALID_VALUE"):
        cl.clEnqueueSVMMemFill(queue, memory[2:], bytes(4), 4)
    with fails(device, "INVALID_VALUE"):
        cl.clEnqueueSVMMap(queue, True, cl.CL_MAP_READ, memory, 0)
    with fails(device, "INVALID_VALUE"):
        cl.clEnqueueSVMMigrateMem(queue, [memory], [17], 0)
    kernel = cl.clCreateKernel(device.build(affine_module()), "affine")
    with fails(device, "INVALID_ARG_INDEX"):
        cl.clSetKernelArgSVMPointer(kernel, 3, memory)
    with fails(device, "INVALID_VALUE"):
        cl.clSetKernelExecInfo(kernel, 0x7777, bytes(4))
    if not device.info("SVM_CAPABILITIES") & cl.CL_DEVICE_SVM_FINE_GRAIN_SYSTEM:
        with fails(device, "INVALID_OPERATION"):
            cl.clSetKernelExecInfo(kernel, cl.CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM, True)


def test_a_pointer_passes_between_neighbouring_sub_buffers(device):
    cl, module = device.cl, Module()
    k = module.kernel("past", t.global_(t.u32), t.global_(t.u32))
    k.store(k.parameters[0], 33, k.load(k.parameters[1], 0))
    memory = allocate(device, 256, "SVM_FINE_GRAIN_BUFFER").view(np.uint32)
    memory[:] = range(64)
    whole = cl.clCreateBuffer(device.context, cl.CL_MEM_USE_HOST_PTR, 256, memory)
    kind = cl.CL_BUFFER_CREATE_TYPE_REGION
    device.run(module, "past", *(cl.clCreateSubBuffer(whole, 0, kind, (n, 128)) for n in (0, 128)))
    assert memory[33] == 32
