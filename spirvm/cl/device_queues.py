"""Making queues on the device, and what they and the device say of them."""

from spirvm.cl import info
from spirvm.cl.info import fixed
from spirvm.cl.kinds import invalid
from spirvm.cl.registry import entry
from spirvm.runtime import constants as c
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects import device_queues as runtime
from spirvm.runtime.objects.base import Properties
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.device import Device
from spirvm.runtime.objects.device_queues import DeviceQueue
from spirvm.runtime.objects.queue import Queue


def make(context: Context, device: Device, given: dict[int, int], properties: Properties) -> Queue:
    flags, size = given[c.CL_QUEUE_PROPERTIES], given.get(c.CL_QUEUE_SIZE, runtime.PREFERRED_SIZE)
    if not isinstance(size, int) or not 0 <= size <= runtime.LARGEST_SIZE:
        raise invalid(f"CL_QUEUE_SIZE is at most {runtime.LARGEST_SIZE} bytes")
    is_default = flags & c.CL_QUEUE_ON_DEVICE_DEFAULT
    with context.scheduler.lock:
        queue: Queue | None = context.default_queues.get(device)
        if queue and is_default:
            queue.retain()
            return queue
        # Khronos's tests make that many beside the default one.
        others = [each for each in context.device_queues if each is not queue]
        if not is_default and sum(each.device is device for each in others) >= runtime.MOST_QUEUES:
            raise CLError(
                c.CL_OUT_OF_RESOURCES, f"a context has at most {runtime.MOST_QUEUES} on a device"
            )
        queue = DeviceQueue(context, device, flags, properties, size or runtime.PREFERRED_SIZE)
        if is_default:
            context.default_queues[device] = queue
    return queue


@entry(Context, Device, DeviceQueue)
def clSetDefaultDeviceCommandQueue(context: Context, device: Device, queue: DeviceQueue) -> None:
    context.require_device(device)
    if queue.context is not context or queue.device is not device:
        raise CLError(c.CL_INVALID_COMMAND_QUEUE, "the queue is of another context or device")
    context.default_queues[device] = queue


_PROPERTIES = c.CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | c.CL_QUEUE_PROFILING_ENABLE
_CAPABILITIES = c.CL_DEVICE_QUEUE_SUPPORTED | c.CL_DEVICE_QUEUE_REPLACEABLE_DEFAULT
DEVICE_INFO: info.InfoTable = {
    c.CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES: fixed(info.BITFIELD, _CAPABILITIES),
    c.CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES: fixed(info.BITFIELD, _PROPERTIES),
    c.CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE: fixed(info.UINT, runtime.PREFERRED_SIZE),
    c.CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE: fixed(info.UINT, runtime.LARGEST_SIZE),
    c.CL_DEVICE_MAX_ON_DEVICE_QUEUES: fixed(info.UINT, runtime.MOST_QUEUES),
    c.CL_DEVICE_MAX_ON_DEVICE_EVENTS: fixed(info.UINT, runtime.MOST_EVENTS),
}
