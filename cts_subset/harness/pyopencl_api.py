"""PyOpenCL in the shape of `spirvm.cl`. A test that needs a call that is not here is skipped."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pyopencl
import pytest

from cts_subset.harness import pyopencl_images

CLError = pyopencl.Error

# Where PyOpenCL keeps the constants of each prefix.
_NAMESPACES = {
    "CL_DEVICE_TYPE_": ("device_type",),
    "CL_DEVICE_": ("device_info",),
    "CL_PLATFORM_": ("platform_info",),
    "CL_CONTEXT_": ("context_info",),
    "CL_MEM_OBJECT_": ("mem_object_type",),
    "CL_IMAGE_": ("image_info",),
    "CL_SAMPLER_": ("sampler_info",),
    "CL_ADDRESS_": ("addressing_mode",),
    "CL_FILTER_": ("filter_mode",),
    "CL_MEM_": ("mem_flags", "mem_info"),
    "CL_PROGRAM_BUILD_": ("program_build_info",),
    "CL_PROGRAM_": ("program_info",),
    "CL_KERNEL_": ("kernel_info", "kernel_work_group_info"),
    "CL_EVENT_": ("event_info",),
    "CL_": ("status_code", "command_execution_status", "channel_order", "channel_type"),
}


def __getattr__(name: str) -> Any:
    if name.startswith("cl") and hasattr(pyopencl_images, name):
        return getattr(pyopencl_images, name)
    for prefix, namespaces in _NAMESPACES.items():
        for namespace in namespaces if name.startswith(prefix) else ():
            value = getattr(getattr(pyopencl, namespace), name.removeprefix(prefix), None)
            if value is not None:
                return value
    if name.startswith(("cl", "CL_")):
        pytest.skip(f"the PyOpenCL adaptor has no {name}")
    raise AttributeError(name)


def _get_info(handle: Any, name: int) -> Any:
    return handle.get_info(name)


clGetPlatformInfo = clGetDeviceInfo = clGetContextInfo = clGetMemObjectInfo = _get_info
clGetProgramInfo = clGetKernelInfo = clGetEventInfo = _get_info


def clGetPlatformIDs() -> Any:
    return pyopencl.get_platforms()


def clGetDeviceIDs(platform: Any, device_type: int) -> Any:
    return platform.get_devices(device_type)


def clCreateContext(properties: Any, devices: Any, notify: Any = None) -> Any:
    return pyopencl.Context(devices, properties)


def clCreateCommandQueueWithProperties(context: Any, device: Any, properties: Any = None) -> Any:
    if properties:
        pytest.skip("the PyOpenCL adaptor takes no queue properties")
    return pyopencl.CommandQueue(context, device)


def clCreateBuffer(context: Any, flags: int, size: int, host: Any = None) -> Any:
    return pyopencl.Buffer(context, flags, size, host)


def clEnqueueReadBuffer(queue: Any, buffer: Any, blocking: bool, offset: int, into: Any) -> Any:
    return pyopencl.enqueue_copy(queue, into, buffer, src_offset=offset, is_blocking=blocking)


def clEnqueueWriteBuffer(queue: Any, buffer: Any, blocking: bool, offset: int, data: Any) -> Any:
    return pyopencl.enqueue_copy(queue, buffer, data, dst_offset=offset, is_blocking=blocking)


def clCreateProgramWithIL(context: Any, il: bytes) -> Any:
    return pyopencl.Program(context, il)._get_prg()


def clSetProgramSpecializationConstant(program: Any, spec_id: int, value: Any) -> None:
    program.set_specialization_constant(spec_id, value)


def clBuildProgram(program: Any, devices: Any = None, options: str = "") -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pyopencl.CompilerWarning)
        program.build(options.encode(), devices)


def clCompileProgram(program: Any, devices: Any = None, options: str = "") -> None:
    program.compile(options.encode(), devices, [])


def clLinkProgram(context: Any, devices: Any, options: str, programs: Any) -> Any:
    return pyopencl._cl._Program.link(context, programs, options.encode(), devices)


def clCreateKernel(program: Any, name: str) -> Any:
    return pyopencl.Kernel(program, name)


def clSetKernelArg(kernel: Any, index: int, value: Any) -> None:
    if isinstance(value, int):
        value = pyopencl.LocalMemory(value)
    elif isinstance(value, np.generic | np.ndarray):
        value = value.tobytes()
    kernel.set_arg(index, value)


def clEnqueueNDRangeKernel(
    queue: Any, kernel: Any, offset: Any, global_size: Any, local_size: Any, wait_for: Any = None
) -> Any:
    return pyopencl.enqueue_nd_range_kernel(
        queue, kernel, global_size, local_size, offset, wait_for
    )


def clWaitForEvents(events: Any) -> None:
    pyopencl.wait_for_events(events)


def clFlush(queue: Any) -> None:
    queue.flush()


def clFinish(queue: Any) -> None:
    queue.finish()


def _release(handle: Any) -> None:
    """PyOpenCL releases an object when it is collected."""


clReleaseMemObject = clReleaseKernel = clReleaseProgram = clReleaseEvent = _release
