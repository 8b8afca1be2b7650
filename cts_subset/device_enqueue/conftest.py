import pytest

from cts_subset.api.support import new_queue


@pytest.fixture
def queue(device):
    """The default queue on the device."""
    device.require("DeviceEnqueue")
    made = new_queue(device, "ON_DEVICE ON_DEVICE_DEFAULT OUT_OF_ORDER_EXEC_MODE_ENABLE")
    yield made
    device.cl.clReleaseCommandQueue(made)


@pytest.fixture
def small_queue(device, queue):
    cl = device.cl
    on_device = cl.CL_QUEUE_ON_DEVICE | cl.CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
    properties = {cl.CL_QUEUE_PROPERTIES: on_device, cl.CL_QUEUE_SIZE: 1024}
    made = cl.clCreateCommandQueueWithProperties(device.context, device.id, properties)
    yield made
    cl.clReleaseCommandQueue(made)
