"""Finds the host's stores to memory that is the runtime's, by comparing that memory with a copy.

The runtime has coarse-grained SVM except where that is mapped for writing. A buffer that the host
has mapped is watched likewise, from a map or an unmap until the next command that uses it. `loans`
has the memory of commands that the host has not waited for.

It misses the host's loads, a store of the value that was there, a store while a command is
writing the same memory, and a store to a buffer's CL_MEM_USE_HOST_PTR memory.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from weakref import WeakKeyDictionary, ref

import numpy as np

from spirvm.diagnostics import Finding, Kind, Step
from spirvm.lanes.events import Observer
from spirvm.lanes.launch import Launch
from spirvm.lanes.screens import Screened
from spirvm.memory.storage import Storage
from spirvm.runtime import constants as c
from spirvm.runtime.commands.command import Command, MakeObserver
from spirvm.runtime.commands.transfers import Copy, HostStorage, Map, SharedUnmap, Unmap, is_coarse
from spirvm.runtime.hazards.findings import describe, place_of, tell, tell_of_command
from spirvm.runtime.hazards.footprint import first_run
from spirvm.runtime.hazards.host_memory import LARGEST, TOO_LARGE
from spirvm.runtime.hazards.loans import MOST_PENDING, Loans
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.event import Event
from spirvm.runtime.objects.memory import MemObject

_MOST_BUFFERS = 32  # that are watched at once


class _Reached(Observer):
    """A kernel may follow a pointer to SVM that is none of its arguments."""

    def __init__(self, visit: "_Visit", launch: Launch) -> None:
        super().__init__(launch)
        launch.memory.each_allocation(lambda allocation: visit.meet(allocation.storage, True))


class _Visit:
    """The watched storages that one command uses."""

    def __init__(self, watch: "HostWrites", command: Command, event: Event) -> None:
        self.watch, self.command, self.event = watch, command, event
        self.written: dict[Storage, bool] = {}

    def meet(self, storage: Storage, writes: bool) -> None:
        if storage in self.written:
            self.written[storage] |= writes
        elif before := self.watch.copy_of(storage, self.event.context):
            self.written[storage] = writes
            self._compare(storage, before)

    def _compare(self, storage: Storage, before: bytearray) -> None:
        event = self.event
        if before == storage.data.data:
            return
        changed = np.frombuffer(before, np.uint8) != storage.data
        mappings = event.context.mapped.get(storage, ())
        for mapped in mappings:
            changed[mapped.start : mapped.end] &= not mapped.writes
        self.written[storage] = True
        if run := first_run(changed):
            state = "not mapped"
            if any(mapped.start <= run[0] < mapped.end for mapped in mappings):
                state = "mapped only for reading"
            what = "a buffer" if storage.address is None else "coarse-grained SVM"
            finding = Finding(
                Kind.HOST_WRITE,
                "",
                f"the host has changed {what} that was {state}",
                (Step("next", detail=describe(self.command, event)),),
                place_of(storage, *run),
                help="store to it only between a map for writing and its unmap",
            )
            tell_of_command(event, finding, self.command.title)


class HostWrites:
    """One context's copies, which only the thread that runs a command uses, and its loans."""

    def __init__(self, context: Context) -> None:
        self._context = ref(context)  # which dies with its last reference
        self.shared: WeakKeyDictionary[Storage, bytearray] = WeakKeyDictionary()
        self.buffers: WeakKeyDictionary[Storage, bytearray] = WeakKeyDictionary()
        self.loans = Loans()

    def settle(self) -> None:
        if self.loans.open and (context := self._context()):
            for finding, cause in self.loans.settle(context.scheduler.known):
                tell(context, finding, cause)

    def copy_of(self, storage: Storage, context: Context) -> bytearray | None:
        """A buffer's copy serves once."""
        if storage.address is None:
            return self.buffers.pop(storage, None)
        if storage.freed:
            self.shared.pop(storage, None)
        elif storage not in self.shared and is_coarse(context, storage):
            if len(storage.data) > LARGEST:
                context.give_up(TOO_LARGE.format("coarse-grained SVM"))
            else:
                self.shared[storage] = bytearray(len(storage.data))  # as it was allocated
        return self.shared.get(storage)

    @contextmanager
    def during(self, command: Command, event: Event) -> Iterator[list[MakeObserver]]:
        """Compares what a command uses before it runs, and copies what it wrote afterwards."""
        context, visit, uses = event.context, _Visit(self, command, event), list(command.uses())
        writes = [use for use in uses if use.writes]
        try:
            for finding, cause in self.loans.before_run(event, writes):
                tell_of_command(event, finding, cause)
            for use in uses:
                visit.meet(use.storage, use.writes)
            if isinstance(command, Unmap | SharedUnmap):
                visit.meet(command.region.storage, True)
            if isinstance(command, Copy) and isinstance(command.target.storage, HostStorage):
                for storage in list(self.buffers):  # a mapped pointer may be the destination
                    if np.may_share_memory(storage.data, command.target.storage.data):
                        visit.meet(storage, True)
            make = partial(_Reached, visit)
            follows = command.is_kernel and context.has_coarse_svm
            yield [Screened(make, lambda launch: bool(make(launch)))] if follows else []
        finally:
            self.loans.after_run(event, writes)
            for storage, written in visit.written.items():
                if written and storage in self.shared:
                    self.shared[storage][:] = storage.data.data
            if isinstance(command, Map | Unmap) and command.region.owner:
                self._watch_buffer(command.region.owner)
            with self.loans.lock:
                context.watches_host = bool(self.loans.open or self.buffers)

    def _watch_buffer(self, memory: MemObject) -> None:
        storage = memory.storage
        mappings = memory.context.mapped.get(storage, ())
        is_hosts = memory.flags & c.CL_MEM_USE_HOST_PTR or any(each.writes for each in mappings)
        if not is_hosts and storage.address is None and len(storage.data) <= LARGEST:
            self.buffers[storage] = bytearray(storage.data.data)
            while len(self.buffers) > _MOST_BUFFERS or self._buffer_bytes() > MOST_PENDING:
                self.buffers.pop(next(iter(self.buffers)), None)

    def _buffer_bytes(self) -> int:
        return sum(map(len, self.buffers.values()))


_watches: WeakKeyDictionary[Context, HostWrites] = WeakKeyDictionary()


def watch_of(context: Context) -> HostWrites:
    with context.scheduler.lock:
        if context not in _watches:
            watch = _watches[context] = HostWrites(context)
            context.scheduler.on_learn = watch.settle
            context.scheduler.on_signal = watch.loans.forgive
        return _watches[context]
