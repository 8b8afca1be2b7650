"""What the tests of the host API share."""

import time
from contextlib import contextmanager

import numpy as np
import pytest

from cts_subset.harness import Module
from cts_subset.harness import types as t


@contextmanager
def fails(device, name, says=""):
    """The block raises CL_<name>. On spirvm, the reason contains `says`."""
    with pytest.raises(device.cl.CLError) as caught:
        yield caught
    assert caught.value.code == getattr(device.cl, f"CL_{name}")
    assert not device.is_spirvm or says in caught.value.reason


def flags(device, names, prefix="CL_MEM_"):
    return sum(getattr(device.cl, prefix + name) for name in names.split())


def new_context(device):
    return device.cl.clCreateContext(None, [device.id])


def new_queue(device, properties="", context=None):
    cl = device.cl
    given = {cl.CL_QUEUE_PROPERTIES: flags(device, properties, "CL_QUEUE_")}
    return cl.clCreateCommandQueueWithProperties(context or device.context, device.id, given)


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.001)
    return condition()


def affine_module():
    """`affine(data, a, b)` sets data[i] = a * data[i] + b."""
    module = Module()
    k = module.kernel("affine", t.global_(t.u32), t.u32, t.u32)
    data, a, b = k.parameters
    i = k.global_id()
    k.store(data, i, k.load(data, i) * a + b)
    return module


def affine_kernel(device, program, buffer, a, b):
    kernel = device.cl.clCreateKernel(program, "affine")
    for index, value in enumerate((buffer, np.uint32(a), np.uint32(b))):
        device.cl.clSetKernelArg(kernel, index, value)
    return kernel


def words(device, buffer, count):
    return device.read(buffer, np.empty(count, np.uint32)).tolist()
