"""Finding the platform and its device, and making contexts."""

from collections.abc import Callable
from functools import partial

from spirvm.cl import info, kinds, native
from spirvm.cl.info import INFO, Answer, InfoTable, Query, answer
from spirvm.cl.kinds import CALLBACK, FLAGS, PROPERTIES, UINT, handle, handles, optional
from spirvm.cl.registry import counted, entry
from spirvm.cl.results import CREATED, FOUND
from spirvm.runtime import constants as c
from spirvm.runtime import threads
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.base import Properties
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.device import Device, Platform, the_platform

Notify = Callable[[str], object] | None
PLATFORM = optional(handle(Platform))
_DEVICE_TYPES = c.CL_DEVICE_TYPE_CUSTOM * 2 - 1


def _read_notify(address: int, user_data: int) -> Notify:
    call = kinds.NOTIFY.read(address, user_data)
    return call and (lambda text: call(text.encode(errors="replace"), 0, 0))


_NOTIFY = kinds.NOTIFY._replace(read=_read_notify)


@entry(returns=FOUND, aliases=("clIcdGetPlatformIDsKHR",))
def clGetPlatformIDs() -> list[Platform]:
    return [the_platform()]


@entry(PLATFORM, FLAGS, returns=FOUND)
def clGetDeviceIDs(
    platform: Platform | None, device_type: int = c.CL_DEVICE_TYPE_ALL
) -> list[Device]:
    platform = platform or the_platform()
    if not device_type or (device_type & ~_DEVICE_TYPES and device_type != c.CL_DEVICE_TYPE_ALL):
        raise CLError(c.CL_INVALID_DEVICE_TYPE, f"{device_type:#x} is not a type of device")
    if not device_type & (platform.settings.device_type | c.CL_DEVICE_TYPE_DEFAULT):
        raise CLError(c.CL_DEVICE_NOT_FOUND, "the device is of another type (SPIRVM_DEVICE_TYPE)")
    return [platform.device]


def _create(devices: list[Device], properties: Properties | None, notify: Notify) -> Context:
    threads.slow_call("creates a context")
    return Context(devices, kinds.terminated(properties), notify)


def _platform_in(properties: Properties | None) -> Platform | None:
    known = (c.CL_CONTEXT_PLATFORM, c.CL_CONTEXT_INTEROP_USER_SYNC)
    given = kinds.property_map(properties, known, c.CL_INVALID_PROPERTY)
    if given.get(c.CL_CONTEXT_INTEROP_USER_SYNC, 0) not in (0, 1):
        raise CLError(c.CL_INVALID_PROPERTY, "CL_CONTEXT_INTEROP_USER_SYNC is true or false")
    if c.CL_CONTEXT_PLATFORM not in given:
        return None
    platform = given[c.CL_CONTEXT_PLATFORM]
    return handle(Platform).check(native.OBJECTS.get(platform, platform or None))


@entry(PROPERTIES, handles(Device, least=1), _NOTIFY, returns=CREATED)
def clCreateContext(
    properties: Properties | None, devices: list[Device], notify: Notify = None
) -> Context:
    _platform_in(properties)
    return _create(devices, properties, notify)


@entry(PROPERTIES, FLAGS, _NOTIFY, returns=CREATED)
def clCreateContextFromType(
    properties: Properties | None, device_type: int, notify: Notify = None
) -> Context:
    devices = clGetDeviceIDs(_platform_in(properties), device_type)
    return _create(devices, properties, notify)


clRetainContext, clReleaseContext = counted("Context", Context)

CONTEXT_INFO: InfoTable = {
    c.CL_CONTEXT_REFERENCE_COUNT: info.REFERENCES,
    c.CL_CONTEXT_NUM_DEVICES: Query(info.UINT, lambda context: len(context.devices)),
    c.CL_CONTEXT_DEVICES: Query(info.HANDLES, lambda context: list(context.devices)),
    c.CL_CONTEXT_PROPERTIES: Query(info.PROPERTIES, lambda context: list(context.properties)),
}


@entry(Context, UINT, returns=INFO)
def clGetContextInfo(context: Context, name: int) -> Answer:
    return answer(CONTEXT_INFO, name, context)


@entry(Context, CALLBACK)
def clSetContextDestructorCallback(context: Context, notify: Callable[[Context], object]) -> None:
    context.on_death(partial(notify, context))
