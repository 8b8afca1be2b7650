"""Allocations that the host and kernels know by the same address."""

import threading
from bisect import bisect_right, insort
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import ref

from spirvm.diagnostics import Kind
from spirvm.memory.storage import ALIGNMENT, Bytes, Storage, Window, address_of, aligned_zeros
from spirvm.runtime import constants as c
from spirvm.runtime.call_sites import call_site
from spirvm.runtime.hazards.unseen_writes import SMALLEST_FOR_HOST, poisoned
from spirvm.runtime.objects.device import Device, Platform

# Freed memory is kept for a while, so that its address is not reused and a late access is seen.
_QUARANTINE_BYTES = 64 << 20
_QUARANTINE_COUNT = 1024

READ_ONLY = c.CL_MEM_READ_ONLY | c.CL_MEM_IMMUTABLE_EXT  # either flag forbids a kernel to write


SVM, BUFFER = 0, 1  # the types of allocation besides USM's, which are CL_MEM_TYPE_..._INTEL
_LABELS = {
    BUFFER: "a buffer",
    c.CL_MEM_TYPE_HOST_INTEL: "a host allocation",
    c.CL_MEM_TYPE_DEVICE_INTEL: "a device allocation",
}


class SharedAllocation(NamedTuple):
    storage: Storage
    flags: int  # CL_MEM_..., or for USM CL_MEM_ALLOC_..._INTEL
    type: int = SVM
    device: Device | None = None
    buffer: Callable[[], Any] | None = None  # a weak reference, for the type BUFFER


def join_neighbours(values: list[object]) -> list[object]:
    """Sub-buffers of SVM share the host's addresses, so a pointer may pass from one to the next."""
    shared = [
        (value.start, index, value)
        for index, value in enumerate(values)
        if isinstance(value, Window) and value.storage.address is not None and not value.image
    ]
    runs: dict[tuple[Storage, bool], list[int]] = {}
    run_of = {}
    for start, index, window in sorted(shared):
        run = runs.get((window.storage, window.read_only))
        if not run or start > run[1]:
            run = runs[window.storage, window.read_only] = [start, start]
        run[1], run_of[index] = max(run[1], start + window.size), run
    joined = list(values)
    for start, index, window in shared:
        first, end = run_of[index]
        pointer = window.pointer + start - first
        joined[index] = window._replace(start=first, size=end - first, pointer=pointer)
    return joined


class SharedMemory:
    """One context's."""

    all_in_use: "dict[int, ref[SharedMemory]]" = {}  # by id, until their contexts end

    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._lock = threading.RLock()
        self._addresses: list[int] = []
        self._allocations: dict[int, SharedAllocation] = {}
        self._freed: deque[int] = deque()
        self._freed_bytes = 0
        self.in_use = False
        self.last_uses: dict[int, tuple[int, str]] = {}  # a command's number and description

    def allocate(
        self, size: int, flags: int, alignment: int, type: int = SVM, device: Device | None = None
    ) -> Bytes:
        data = aligned_zeros(size, max(alignment, ALIGNMENT))
        self._platform.reserve(size)
        self.add(SharedAllocation(self._new_storage(data, type), flags, type, device))
        return data

    def _new_storage(self, data: Bytes, type: int) -> Storage:
        settings, on_device = self._platform.settings, type == c.CL_MEM_TYPE_DEVICE_INTEL
        if on_device and settings.device_type != c.CL_DEVICE_TYPE_CPU:
            return Storage(data, written=False)  # out of the host's reach
        # The host may store to SVM while a kernel runs.
        is_followed = on_device or (type != SVM and len(data) >= SMALLEST_FOR_HOST)
        if is_followed and Kind.UNINITIALIZED in settings.options.checks:
            return poisoned(data)
        return Storage(data)

    def add(self, allocation: SharedAllocation) -> None:
        address = allocation.storage.address = address_of(allocation.storage.data)
        allocation.storage.created = call_site()
        allocation.storage.label = _LABELS.get(allocation.type, Storage.label)
        with self._lock:
            if address not in self._allocations:
                insort(self._addresses, address)
            self._allocations[address] = allocation
            self.in_use = True
            self.all_in_use[id(self)] = ref(self)

    def find(self, address: int) -> SharedAllocation | None:
        """The allocation, live or freed, that an address is in or just past the end of."""
        with self._lock:
            index = bisect_right(self._addresses, address)
            if not index:
                return None
            start = self._addresses[index - 1]
            found = self._allocations[start]
        return found if address - start <= len(found.storage.data) else None

    def find_anywhere(self, address: int) -> SharedAllocation | None:
        """As `find`, or else what another context has allocated there."""
        if found := self.find(address):
            return found
        others = (other() for other in list(self.all_in_use.values()))
        for found in (other.find(address) for other in others if other):
            if found and found.type != BUFFER:
                if address - (found.storage.address or 0) < len(found.storage.data):
                    return found
        return None

    def live(self) -> list[SharedAllocation]:
        with self._lock:
            return [each for each in self._allocations.values() if not each.storage.freed]

    def buffer_at(self, address: int) -> Any:
        """The live buffer that has this device address, or None."""
        found = self.find(address)
        buffer = found and found.buffer and found.buffer()
        return buffer if buffer and buffer.life else None

    def resolve(self, address: int, anywhere: bool = False) -> Window | None:
        if not (found := self.find_anywhere(address) if anywhere else self.find(address)):
            return None
        storage = found.storage
        flags = found.flags if found.type in (SVM, BUFFER) else 0
        read_only, write_only = bool(flags & READ_ONLY), bool(flags & c.CL_MEM_WRITE_ONLY)
        pointer = address - (storage.address or 0)
        return Window(storage, 0, len(storage.data), read_only, pointer, write_only=write_only)

    def windows(self) -> list[Window]:
        """Each allocation, live or freed, whole."""
        with self._lock:
            return [window for window in map(self.resolve, self._addresses) if window]

    def free(self, address: int) -> bool:
        """False if no live allocation starts there."""
        with self._lock:
            found = self._allocations.get(address)
            if not found or found.storage.freed:
                return False
            found.storage.freed = True
            self.last_uses.pop(address, None)
            if found.type != BUFFER:
                self._platform.give_back(len(found.storage.data))
            if found.type == BUFFER and found.flags & c.CL_MEM_USE_HOST_PTR:
                self._forget(address)  # the host goes on using this memory
                return True
            self._freed.append(address)
            self._freed_bytes += len(found.storage.data)
            while self._freed_bytes > _QUARANTINE_BYTES or len(self._freed) > _QUARANTINE_COUNT:
                self._freed_bytes -= self._forget(self._freed.popleft())
        return True

    def _forget(self, address: int) -> int:
        """Returns the allocation's size."""
        self._addresses.remove(address)
        return len(self._allocations.pop(address).storage.data)

    def close(self) -> None:
        self.all_in_use.pop(id(self), None)
        for address in list(self._addresses):
            self.free(address)
        self._addresses, self._allocations = [], {}
