"""The device under test, reached through the OpenCL API alone."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pytest

import frontends
from cts_subset.harness.builder import Module
from cts_subset.harness.features import ANNOUNCED_BY, REQUIRED

Size = int | tuple[int, ...]


@dataclass(frozen=True)
class Local:
    """A local-memory argument."""

    size: int


class Device:
    """A device with a context and an in-order queue.

    `cl` is `spirvm.cl`, or PyOpenCL in its shape. `findings` holds what the context's callback
    received, and a test that leaves anything there fails.
    """

    def __init__(self, name: str | None, on_module: Callable[[str], None]) -> None:
        self.is_spirvm = name is None
        api = "spirvm.cl" if name is None else "cts_subset.harness.pyopencl_api"
        self.cl: Any = importlib.import_module(api)
        self.platform, self.id = self._find(name or "")
        self.findings: list[str] = []
        self.context = self.cl.clCreateContext(None, [self.id], self._notify)
        self.queue = self.cl.clCreateCommandQueueWithProperties(self.context, self.id, None)
        self._on_module = on_module

    def _find(self, wanted: str) -> tuple[Any, Any]:
        cl, seen = self.cl, []
        for platform in cl.clGetPlatformIDs():
            platform_name = cl.clGetPlatformInfo(platform, cl.CL_PLATFORM_NAME)
            for device in cl.clGetDeviceIDs(platform, cl.CL_DEVICE_TYPE_ALL):
                seen.append(f"{platform_name}: {cl.clGetDeviceInfo(device, cl.CL_DEVICE_NAME)}")
                if wanted.lower() in seen[-1].lower():
                    return platform, device
        pytest.exit(f"no device matches {wanted!r}; there are: {seen}", pytest.ExitCode.USAGE_ERROR)

    def _notify(self, message: object, *_: object) -> None:
        self.findings.append(str(message))

    def info(self, name: str) -> Any:
        """A device query, named without its `CL_DEVICE_`."""
        return self.cl.clGetDeviceInfo(self.id, getattr(self.cl, f"CL_DEVICE_{name}"))

    @cached_property
    def _features(self) -> set[str]:
        features = set(self.info("EXTENSIONS").split())
        if self.info("VERSION") >= "OpenCL 3":
            features.update(feature.name for feature in self.info("OPENCL_C_FEATURES"))
        return features

    def supports(self, *names: str) -> bool:
        """Whether these capabilities, extensions or features are there. spirvm must have all."""
        return self.is_spirvm or all(
            name in REQUIRED or ANNOUNCED_BY.get(name, name) in self._features for name in names
        )

    def require(self, *names: str) -> None:
        for name in names:
            self.skip_unless(self.supports(name), name)

    def skip_unless(self, present: object, feature: str) -> None:
        """Skip a test of something optional that another device lacks. Never skips on spirvm."""
        if not present and not self.is_spirvm:
            pytest.skip(f"the device lacks {feature}")

    def assemble(self, module: Module | str) -> bytes:
        """Every module must pass through here, or its instructions do not count as tested."""
        if isinstance(module, str):
            text, version = module, "1.4"
        else:
            text, version = module.text(), module.version
            self.require(*sorted(module.capabilities | module.extensions))
            self.skip_unless(f"SPIR-V_{version}" in self.info("IL_VERSION"), f"SPIR-V {version}")
            bits = module.size_t.width
            self.skip_unless(self.info("ADDRESS_BITS") == bits, f"{bits}-bit addresses")
        self._on_module(text)
        return frontends.assemble(text, target_env=f"spv{version}")

    def build(
        self, module: Module | str, options: str = "", spec: Mapping[int, Any] | None = None
    ) -> Any:
        """A built program, with the specialisation constants in `spec` set to NumPy scalars."""
        program = self.cl.clCreateProgramWithIL(self.context, self.assemble(module))
        for spec_id, value in (spec or {}).items():
            self.cl.clSetProgramSpecializationConstant(program, spec_id, value.tobytes())
        self.cl.clBuildProgram(program, None, options)
        return program

    def buffer(self, array: np.ndarray[Any, Any]) -> Any:
        """A buffer that starts as a copy of the array."""
        flags = self.cl.CL_MEM_READ_WRITE | self.cl.CL_MEM_COPY_HOST_PTR
        return self.cl.clCreateBuffer(self.context, flags, array.nbytes, _bytes_of(array))

    def read(self, buffer: Any, into: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        self.cl.clEnqueueReadBuffer(self.queue, buffer, True, 0, _bytes_of(into))
        return into

    def run(
        self,
        program: Any,
        name: str,
        *arguments: Any,
        global_size: Size = 1,
        local_size: Size | None = None,
        global_offset: Size | None = None,
    ) -> None:
        """Run a kernel of a module or of a built program, and wait for it.

        An array is a buffer, changed in place. A NumPy scalar or bytes are a value, `Local` is
        local memory and None a null pointer. Anything else is passed on as an OpenCL object.
        """
        cl = self.cl
        if isinstance(program, Module | str):
            program = self.build(program)
        kernel = cl.clCreateKernel(program, name)
        buffers = []
        for index, argument in enumerate(arguments):
            if isinstance(argument, Local):
                cl.clSetKernelArg(kernel, index, argument.size)
            elif isinstance(argument, np.ndarray):
                buffers.append((self.buffer(argument), argument))
                cl.clSetKernelArg(kernel, index, buffers[-1][0])
            else:
                cl.clSetKernelArg(kernel, index, argument)
        sizes = [
            (s,) if isinstance(s, int) else s for s in (global_offset, global_size, local_size)
        ]
        event = cl.clEnqueueNDRangeKernel(self.queue, kernel, *sizes)
        cl.clWaitForEvents([event])
        cl.clReleaseEvent(event)
        for buffer, array in buffers:
            self.read(buffer, array)
            cl.clReleaseMemObject(buffer)
        cl.clReleaseKernel(kernel)


def _bytes_of(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    assert array.flags.c_contiguous, "a buffer must be a contiguous array"
    return array.reshape(-1).view(np.uint8)
