import numpy as np

from cts_subset.api.support import affine_kernel, affine_module, fails, flags, words
from cts_subset.harness import Module
from cts_subset.harness import types as t


def test_an_immutable_buffer_is_only_read(device):
    device.require("cl_ext_immutable_memory_objects")
    cl, queue, start = device.cl, device.queue, np.uint32([1, 2])
    fixed = cl.clCreateBuffer(
        device.context, flags(device, "IMMUTABLE_EXT COPY_HOST_PTR"), 8, start
    )
    part = cl.clCreateSubBuffer(fixed, 0, cl.CL_BUFFER_CREATE_TYPE_REGION, (0, 8))
    for buffer in (fixed, part):
        for function, *arguments in (
            (cl.clEnqueueWriteBuffer, buffer, True, 0, start),
            (cl.clEnqueueFillBuffer, buffer, b"x", 0, 8),
            (cl.clEnqueueCopyBuffer, device.buffer(start), buffer, 0, 0, 8),
            (cl.clEnqueueMapBuffer, buffer, True, cl.CL_MAP_WRITE, 0, 8),
        ):
            with fails(device, "INVALID_OPERATION", "immutable"):
                function(queue, *arguments)
        assert words(device, buffer, 2) == [1, 2]
    for names, host in (("IMMUTABLE_EXT", None), ("IMMUTABLE_EXT READ_WRITE COPY_HOST_PTR", start)):
        with fails(device, "INVALID_VALUE"):
            cl.clCreateBuffer(device.context, flags(device, names), 8, host)


def addressed(device, values):
    device.require("cl_ext_buffer_device_address")
    cl, given = device.cl, {device.cl.CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT: 1}
    copied = cl.CL_MEM_COPY_HOST_PTR
    buffer = cl.clCreateBufferWithProperties(device.context, given, copied, values.nbytes, values)
    [address] = cl.clGetMemObjectInfo(buffer, cl.CL_MEM_DEVICE_ADDRESS_EXT)
    return buffer, address


def test_a_device_address_is_an_argument(device):
    cl, (buffer, address) = device.cl, addressed(device, np.uint32([1, 2]))
    kernel = affine_kernel(device, device.build(affine_module()), None, 10, 0)
    cl.clSetKernelArgDevicePointerEXT(kernel, 0, address + 4)
    cl.clEnqueueNDRangeKernel(device.queue, kernel, None, (1,), None)
    assert words(device, buffer, 2) == [1, 20]
    assert not cl.clGetMemObjectInfo(buffer, cl.CL_MEM_USES_SVM_POINTER)
    with fails(device, "INVALID_ARG_INDEX"):
        cl.clSetKernelArgDevicePointerEXT(kernel, 1, address)
    with fails(device, "INVALID_OPERATION"):
        cl.clGetMemObjectInfo(device.buffer(np.uint32([0])), cl.CL_MEM_DEVICE_ADDRESS_EXT)


def test_a_launch_keeps_the_buffer_behind_a_stored_address(device):
    cl, module, (buffer, address) = device.cl, Module(), addressed(device, np.uint32([1, 2]))
    k = module.kernel("follow", t.global_(t.global_(t.u32)), t.global_(t.u32))
    k.store(k.parameters[1], k.load(k.load(k.parameters[0], 0), 1))
    table, out = device.buffer(np.uint64([address])), device.buffer(np.uint32([0]))
    kernel = cl.clCreateKernel(device.build(module), "follow")
    cl.clSetKernelArg(kernel, 0, table)
    cl.clSetKernelArg(kernel, 1, out)
    cl.clSetKernelExecInfo(kernel, cl.CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT, [address])
    gate = cl.clCreateUserEvent(device.context)
    cl.clEnqueueNDRangeKernel(device.queue, kernel, None, (1,), None, [gate])
    cl.clReleaseMemObject(buffer)
    cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
    assert words(device, out, 1) == [2]
