import numpy as np
import pytest

from spirvm import cl

SOURCE = "kernel void k(global int *read, global int *written) { *written = *read; }"


def test_an_immutable_buffer_is_refused_only_where_it_would_be_written(compile_cl):
    [platform] = cl.clGetPlatformIDs()
    devices = cl.clGetDeviceIDs(platform, cl.CL_DEVICE_TYPE_ALL)
    context = cl.clCreateContext(None, devices)
    program = cl.clCreateProgramWithIL(context, compile_cl(SOURCE))
    cl.clBuildProgram(program, devices, "")
    kernel = cl.clCreateKernel(program, "k")
    flags = cl.CL_MEM_IMMUTABLE_EXT | cl.CL_MEM_COPY_HOST_PTR
    buffer = cl.clCreateBuffer(context, flags, 4, np.int32([1]))
    cl.clSetKernelArg(kernel, 0, buffer)
    with pytest.raises(cl.CLError, match="immutable") as raised:
        cl.clSetKernelArg(kernel, 1, buffer)
    assert raised.value.code == cl.CL_INVALID_ARG_VALUE
