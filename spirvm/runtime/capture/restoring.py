"""Puts a snapshot in the place of the host that it was taken from."""

from spirvm.diagnostics import Unsupported
from spirvm.memory.kept_addresses import KeptAddresses
from spirvm.memory.storage import Window
from spirvm.runtime import constants as c
from spirvm.runtime.capture.snapshot import Snapshot
from spirvm.runtime.objects.device import Device, Platform
from spirvm.runtime.objects.device_queues import DeviceQueue
from spirvm.runtime.objects.program import Program
from spirvm.runtime.objects.queue import Queue
from spirvm.runtime.objects.svm import SharedAllocation, SharedMemory


class _Restored(SharedMemory):
    """Each allocation has the address that it had in the host, wherever its bytes now are."""

    def __init__(self, platform: Platform, snapshot: Snapshot) -> None:
        super().__init__(platform)
        for window in snapshot.shared:
            flags = c.CL_MEM_READ_ONLY if window.read_only else 0
            flags |= c.CL_MEM_WRITE_ONLY if window.write_only else 0
            self._allocations[window.storage.address or 0] = SharedAllocation(window.storage, flags)
        self._addresses, self._absent = sorted(self._allocations), snapshot.absent
        self.in_use = bool(snapshot.shared)

    def resolve(self, address: int, anywhere: bool = False) -> Window | None:
        if any(start <= address < start + size for start, size in self._absent):
            raise Unsupported(
                f"the launch now reaches the shared memory at {address:#x}, which it did not reach"
                " when it was captured, and which was too large to be kept as well"
            )
        return super().resolve(address)


def restore(program: Program, snapshot: Snapshot, queue: Queue) -> None:
    """For a program in a context of its own. The queue moves to a device like the host's."""
    context, executable = program.context, program.require_executable()
    executable.restore(snapshot.variables, snapshot.constructed)
    context.svm = _Restored(context.platform, snapshot)
    device = Device(context.platform, queue.device)
    device.settings = device.settings._replace(**snapshot.limits)  # type: ignore[arg-type]
    context.default_queues.clear()
    if snapshot.queue_size:
        flags = c.CL_QUEUE_ON_DEVICE | c.CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
        context.default_queues[device] = DeviceQueue(
            context, device, flags, [], snapshot.queue_size
        )
    kept = KeptAddresses()
    kept.keep(dict(snapshot.kept), snapshot.kept_end)
    queue.device = device
    queue.options = queue.options._replace(kept_addresses={executable.module.address_bits: kept})
