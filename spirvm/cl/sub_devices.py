"""Sub-devices: partitions of the device's nominal compute units."""

from collections.abc import Mapping

from spirvm.cl import info, kinds, native
from spirvm.cl.info import Query, fixed
from spirvm.cl.registry import counted, entry
from spirvm.cl.results import MADE
from spirvm.runtime import constants as c
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.device import Device

_PARTITIONS = [c.CL_DEVICE_PARTITION_EQUALLY, c.CL_DEVICE_PARTITION_BY_COUNTS]


def _read_partition(address: int) -> list[int]:
    values: list[int] = []
    while address and (word := native.word_at(address + len(values) * native.WORD)):
        values.append(word)
    return values


def _check_partition(value: object) -> list[int]:
    if isinstance(value, Mapping):
        value = [
            x for scheme, counts in value.items() for x in (scheme, *kinds.check_sizes(counts))
        ]
    values = [kinds.INT.check(item) for item in kinds.sequence(value)]
    return values[: values.index(0)] if 0 in values else values


@entry(Device, kinds.ParameterKind(1, _read_partition, _check_partition), returns=MADE)
def clCreateSubDevices(device: Device, properties: list[int]) -> list[Device]:
    scheme, *counts = properties or [0]
    equally = scheme == c.CL_DEVICE_PARTITION_EQUALLY
    units = device.compute_units
    if scheme not in _PARTITIONS or units == 1 or (equally and len(counts) != 1):
        raise kinds.invalid("the device cannot be partitioned in this way")
    if not counts or min(counts) < 0 or sum(counts) > units:
        raise CLError(
            c.CL_INVALID_DEVICE_PARTITION_COUNT, f"the device has {units} compute units to share"
        )
    if equally and counts[0] == units:
        raise CLError(c.CL_DEVICE_PARTITION_FAILED, "one part would be the whole device")
    partition = [*properties, 0] if equally else [*properties, 0, 0]
    if equally:
        counts *= units // counts[0]
    return [Device(device.platform, device, count, partition) for count in counts]


clRetainDevice, clReleaseDevice = counted("Device", Device)

DEVICE_INFO: info.InfoTable = {
    c.CL_DEVICE_PARENT_DEVICE: Query(info.HANDLE, lambda d: d.parent),
    c.CL_DEVICE_PARTITION_MAX_SUB_DEVICES: Query(
        info.UINT, lambda d: d.compute_units * (d.compute_units > 1)
    ),
    c.CL_DEVICE_PARTITION_PROPERTIES: Query(
        info.PROPERTIES, lambda d: list(_PARTITIONS) if d.compute_units > 1 else [0]
    ),
    c.CL_DEVICE_PARTITION_AFFINITY_DOMAIN: fixed(info.BITFIELD, 0),
    c.CL_DEVICE_PARTITION_TYPE: Query(info.PROPERTIES, lambda d: list(d.partition)),
}
