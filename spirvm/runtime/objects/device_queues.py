"""Queues on the device, and the events of their commands."""

import time
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from spirvm.ir.interface import Passing
from spirvm.memory.storage import Window
from spirvm.runtime import constants as c
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.base import Properties
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.device import Device
from spirvm.runtime.objects.queue import Queue

if TYPE_CHECKING:  # a query of the device loads no instruction
    from spirvm.ops.enqueue.instructions import Request

PREFERRED_SIZE, LARGEST_SIZE = 4 << 20, 16 << 20
MOST_QUEUES, MOST_EVENTS = 8, 1 << 16


class DeviceQueue(Queue):
    """`size` bytes hold the commands that have not started."""

    passed_as = (Passing.QUEUE,)

    def __init__(
        self, context: Context, device: Device, flags: int, properties: Properties, size: int
    ) -> None:
        super().__init__(context, device, flags, properties)
        self.size = size
        queues, defaults = context.device_queues, context.default_queues

        def forget() -> None:
            queues.remove(self)
            if defaults.get(device) is self:
                del defaults[device]

        queues.append(self)
        self.on_death(forget)

    def enqueue(self, *_: object, **__: object) -> NoReturn:
        raise CLError(c.CL_INVALID_COMMAND_QUEUE, "only kernels can use a queue on the device")

    finish = enqueue


class DeviceEvent:
    """A kernel, a marker or a user event. It is over once it and all its children have ended."""

    def __init__(
        self, request: "Request | None" = None, parent: "DeviceEvent | None" = None
    ) -> None:
        self.request, self.parent = request, parent
        self.is_kernel = bool(request and request.function)
        self.depth: int = parent.depth + 1 if parent else 0
        self.id = self.references = 0
        self.status = c.CL_COMPLETE  # or the error that it will end with
        self.unfinished = 1  # itself and its children
        self.blockers = 0
        self.dependents: list[DeviceEvent] = []
        self.captures: list[Window] = []
        self.started = self.ended = self.completed = 0

    def capture(self, into: Window) -> str | None:
        """Gives what is wrong, if anything."""
        if not self.is_kernel:
            return "an event that is not a kernel's"
        self.captures.append(into)
        if not self.unfinished:
            self._write_times()
        return "an event whose times are already captured" if len(self.captures) > 1 else None

    def complete(self) -> None:
        self.completed = time.monotonic_ns() if self.started else 0
        self._write_times()

    def _write_times(self) -> None:
        for window in self.captures:
            times = np.array([self.ended - self.started, self.completed - self.started], "<u8")
            window.storage.data[window.start : window.start + 16] = times.view(np.uint8)
            window.storage.mark_written(window.start, 16)
