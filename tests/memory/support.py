"""A launch with memory and no kernel."""

import numpy as np

from spirvm.ir.types import Space
from spirvm.lanes.events import Observer
from spirvm.lanes.values import Pointer
from spirvm.memory.allocation import Allocation
from spirvm.memory.space import Addresses
from spirvm.memory.storage import Storage, Window
from tests.lanes.support import all_lanes, base_of

GUARD = 16  # bytes of a buffer's storage on either side of its window


class Machine(Observer):
    def __init__(self, count, **shape):
        self.lanes = all_lanes(count, **shape)
        super().__init__(self.lanes.launch)
        self.launch.observe(self)
        self.memory, self.faults = self.launch.memory, []
        self.addresses = Addresses(self.memory.bits, True)

    def on_fault(self, fault):
        self.faults.append((fault.cause, fault.occurrences))

    def add(self, allocation):
        allocation.address = self.addresses.take(allocation.size)
        allocation.begin_batch(self.launch, self.lanes.batch)
        return self.memory.add(allocation)

    def buffer(self, data, written=True, read_only=False):
        """Its number, and its storage."""
        storage = Storage(np.array([*bytes(GUARD), *data, *bytes(GUARD)], np.uint8), written)
        window = Window(storage, GUARD, len(data), read_only)
        return self.add(Allocation(Space.GLOBAL, "", "a buffer").attach(window)), storage


def guarded(data):
    return bytes(GUARD) + bytes(data) + bytes(GUARD)


def pointer(number, offsets):
    if len(set(offsets)) == 1:
        return Pointer(number, offsets[0])
    step = offsets[1] - offsets[0]
    if offsets == [offsets[0] + step * lane for lane in range(len(offsets))]:
        return Pointer(number, offsets[0], base_of([*range(len(offsets))]), step)
    return Pointer(number, 0, base_of(offsets), 1)
