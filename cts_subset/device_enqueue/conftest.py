import pytest

from cts_subset.api.support import new_queue


@pytest.fixture
def queue(device):
    """The default queue on the device."""
    device.require("DeviceEnqueue")
    made = new_queue(device, "ON_DEVICE ON_DEVICE_DEFAULT OUT_OF_ORDER_EXEC_MODE_ENABLE")
    yield made
    device.cl.clReleaseCommandQueue(made)
