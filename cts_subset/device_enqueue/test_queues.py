"""Queues on the device, as the host sees them."""

from cts_subset.api.support import fails, new_queue

ON_DEVICE = "ON_DEVICE OUT_OF_ORDER_EXEC_MODE_ENABLE"


def test_the_least_that_a_device_offers(device, queue):
    cl = device.cl
    assert device.info("DEVICE_ENQUEUE_CAPABILITIES") & cl.CL_DEVICE_QUEUE_SUPPORTED
    assert device.info("QUEUE_ON_DEVICE_PROPERTIES") & cl.CL_QUEUE_PROFILING_ENABLE
    assert device.info("QUEUE_ON_DEVICE_MAX_SIZE") >= 256 << 10
    assert device.info("MAX_ON_DEVICE_EVENTS") >= 1024
    preferred = device.info("QUEUE_ON_DEVICE_PREFERRED_SIZE")
    assert cl.clGetCommandQueueInfo(queue, cl.CL_QUEUE_SIZE) == preferred >= 16 << 10


def test_there_is_one_default_queue(device, queue):
    cl = device.cl
    assert new_queue(device, f"{ON_DEVICE} ON_DEVICE_DEFAULT") == queue
    assert cl.clGetCommandQueueInfo(queue, cl.CL_QUEUE_REFERENCE_COUNT) == 2
    cl.clReleaseCommandQueue(queue)


def test_a_released_queue_makes_room_for_another(device, queue):
    for _ in range(2):
        more = [new_queue(device, ON_DEVICE) for _ in range(device.info("MAX_ON_DEVICE_QUEUES"))]
        with fails(device, "OUT_OF_RESOURCES"):
            new_queue(device, ON_DEVICE)
        for each in more:
            device.cl.clReleaseCommandQueue(each)


def test_refusals(device, queue):
    cl = device.cl
    with fails(device, "INVALID_COMMAND_QUEUE"):
        cl.clEnqueueMarkerWithWaitList(queue)
    with fails(device, "INVALID_COMMAND_QUEUE"):
        cl.clSetDefaultDeviceCommandQueue(device.context, device.id, device.queue)
    on_device = cl.CL_QUEUE_ON_DEVICE | cl.CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
    too_large = device.info("QUEUE_ON_DEVICE_MAX_SIZE") + 1
    properties = {cl.CL_QUEUE_PROPERTIES: on_device, cl.CL_QUEUE_SIZE: too_large}
    with fails(device, "INVALID_VALUE"):
        cl.clCreateCommandQueueWithProperties(device.context, device.id, properties)
