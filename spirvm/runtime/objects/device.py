"""The platform, its one device, and that device's partitions."""

import gc
import os
import threading
from collections.abc import Callable, Sequence

from spirvm.runtime import constants as c
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.base import Object
from spirvm.runtime.settings import Settings, read_settings

# Hosts size their grids by this, and a narrow grid is slow. One batch holds as many largest groups.
COMPUTE_UNITS = 32


class Platform(Object):
    noun = "platform"
    invalid = c.CL_INVALID_PLATFORM

    # Told of each event, its command and its wait list under the scheduler's lock.
    watch_command: Callable[..., None] | None = None

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.device = Device(self)
        self.largest_allocation = min(
            settings.global_memory, max(settings.global_memory // 4, 32 << 20)
        )
        self._allocated = 0
        self._lock = threading.RLock()

    def require_size(self, size: int) -> None:
        if not 0 < size <= self.largest_allocation:
            raise CLError(
                c.CL_INVALID_BUFFER_SIZE,
                f"the size {size} is not between 1 and {self.largest_allocation}, the largest"
                " allocation (see SPIRVM_GLOBAL_MEMORY)",
            )

    def reserve(self, size: int) -> None:
        """Count an allocation against global memory, until `give_back`."""
        room = self.settings.global_memory
        if self._allocated + size > room:
            gc.collect()
        with self._lock:
            if self._allocated + size > room:
                raise CLError(
                    c.CL_MEM_OBJECT_ALLOCATION_FAILURE,
                    f"{size} bytes do not fit: {self._allocated} of the device's {room} are in use"
                    " (SPIRVM_GLOBAL_MEMORY)",
                )
            self._allocated += size

    def give_back(self, size: int) -> None:
        with self._lock:
            self._allocated -= size


class Device(Object):
    noun = "device"
    invalid = c.CL_INVALID_DEVICE

    def __init__(
        self,
        platform: Platform,
        parent: "Device | None" = None,
        compute_units: int = COMPUTE_UNITS,
        partition: Sequence[int] = (),
    ) -> None:
        super().__init__(parent)
        self.platform, self.settings = platform, platform.settings
        self.parent, self.compute_units, self.partition = parent, compute_units, list(partition)

    def retain(self) -> None:
        if self.parent:
            super().retain()

    def release(self) -> None:
        if self.parent:
            super().release()

    def is_within(self, devices: Sequence["Device"]) -> bool:
        return self in devices or (self.parent is not None and self.parent.is_within(devices))


_the: dict[str, Platform] = {}


def the_platform() -> Platform:
    """The environment is read once, at the first call that succeeds."""
    if not _the:
        try:
            _the.setdefault("platform", Platform(read_settings(os.environ)))
        except ValueError as error:
            raise CLError(c.CL_INVALID_VALUE, str(error)) from None
    return _the["platform"]
