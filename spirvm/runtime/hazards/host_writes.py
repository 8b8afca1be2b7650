"""Finds the host's stores to memory that is the runtime's, by comparing that memory with a copy.

The runtime has the host's side of a non-blocking transfer until the host knows that the transfer
has ended. It has coarse-grained SVM except where that is mapped for writing. A buffer that the
host has mapped is watched likewise, from a map or an unmap until the next command that uses it.

It misses the host's loads, a store of the value that was there, a store while a command is
writing the same memory, and a store to a buffer's CL_MEM_USE_HOST_PTR memory.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from weakref import WeakKeyDictionary, ref

import numpy as np

from spirvm.diagnostics import Finding, Kind, Place, Step
from spirvm.lanes.events import Observer
from spirvm.lanes.launch import Launch
from spirvm.lanes.screens import Screened
from spirvm.memory.storage import Bytes, Storage
from spirvm.runtime import constants as c
from spirvm.runtime.commands.command import Command, MakeObserver, Use
from spirvm.runtime.commands.transfers import Copy, Map, Region, SharedUnmap, Unmap, is_coarse
from spirvm.runtime.hazards.findings import (
    describe,
    each_allocation,
    place_of,
    tell,
    tell_of_command,
)
from spirvm.runtime.hazards.host_memory import copy_of
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.event import Event
from spirvm.runtime.objects.svm import address_of

LARGEST = 16 << 20  # of an allocation or a transfer that is watched
MOST_PENDING = 64 << 20  # bytes, of all transfers that are watched at once
_LEAST_CHARGE = 16 << 10  # for a transfer, which bounds their number too
_TOO_LARGE = f"the host's stores are not checked in {{}} of more than {LARGEST >> 20} MiB"
_TOO_MANY = (
    f"the host's stores are checked in only {MOST_PENDING >> 20} MiB, or"
    f" {MOST_PENDING // _LEAST_CHARGE:,}, of the transfers that it has not waited for"
)
# A device may take their bytes at once. Other transfers leave them alone until they start.
_WRITES = (c.CL_COMMAND_WRITE_BUFFER, c.CL_COMMAND_WRITE_BUFFER_RECT, c.CL_COMMAND_WRITE_IMAGE)


def _first_run(changed: np.ndarray[tuple[int, ...], np.dtype[np.bool_]]) -> tuple[int, int] | None:
    first = int(changed.argmax())
    if not changed[first]:
        return None
    return first, int(changed[first:].argmin()) or len(changed) - first


def _bytes(data: bytearray) -> Bytes:
    return np.frombuffer(data, np.uint8)


class _Loan:
    """The host's side of a non-blocking transfer."""

    def __init__(self, command: Copy, event: Event, region: Region) -> None:
        storage, box, _ = region
        self.data = storage.data[box.offset : box.offset + box.extent]
        self.rows = region._replace(box=box._replace(offset=0))
        self.start = address_of(self.data)
        self.end, self.charge = self.start + box.extent, max(box.extent, _LEAST_CHARGE)
        self.event, self.title, self.user = ref(event), command.title, describe(command, event)
        self.is_source, self.is_write = region is command.source, command.type in _WRITES
        self.number = 0  # the command's, once it has run
        self.before = copy_of(self.data)  # None while a command may change it

    @property
    def has_failed(self) -> bool:
        return not self.number and ((event := self.event()) is None or event.status < 0)

    def change(self) -> Finding | None:
        if self.before is None or self.has_failed or (now := copy_of(self.data)) == self.before:
            return None
        run: tuple[int, int] | None = 0, len(self.data)
        if now is not None:
            changed = np.zeros(len(now), np.uint8)
            self.rows.view(changed)[...] = self.rows.view(_bytes(now) != _bytes(self.before))
            run = _first_run(changed != 0)
        self.before = now
        if not run:
            return None
        side, action = ("source", "read") if self.is_source else ("destination", "write")
        verb = "frees" if now is None else "changes"
        return Finding(
            Kind.HOST_WRITE,
            "",
            f"the host {verb} the {side} of a transfer before it knows that the transfer has ended",
            (Step(action, detail=self.user),),
            Place("", f"the transfer's {side}", "host", len(self.data), *run),
            help="make the transfer blocking, or wait for its event before reusing the memory",
        )


class _Reached(Observer):
    """A kernel may follow a pointer to SVM that is none of its arguments."""

    def __init__(self, visit: "_Visit", launch: Launch) -> None:
        super().__init__(launch)
        each_allocation(launch, lambda allocation: visit.meet(allocation.storage, True))


class _Visit:
    """The watched storages that one command uses."""

    def __init__(self, watch: "HostWrites", command: Command, event: Event) -> None:
        self.watch, self.command, self.event = watch, command, event
        self.written: dict[Storage, bool] = {}

    def meet(self, storage: Storage, writes: bool) -> None:
        if storage not in self.written and self.watch.watches(storage, self.event.context):
            self.written[storage] = writes
            self._compare(storage)
        elif writes and storage in self.written:
            self.written[storage] = True

    def _compare(self, storage: Storage) -> None:
        before, event = self.watch.copies[storage], self.event
        if before == storage.data.data:
            return
        changed = _bytes(before) != storage.data
        mappings = event.context.mapped.get(storage, ())
        for mapped in mappings:
            changed[mapped.start : mapped.end] &= not mapped.writes
        self.written[storage] = True
        if run := _first_run(changed):
            state = "not mapped"
            if any(mapped.start <= run[0] < mapped.end for mapped in mappings):
                state = "mapped only for reading"
            what = "a buffer" if storage.address is None else "coarse-grained SVM"
            finding = Finding(
                Kind.HOST_WRITE,
                "",
                f"the host has changed {what} that was {state}",
                (Step("next", detail=describe(self.command, event)),),
                place_of(Use(storage, *run, False, True), *run),
                help="store to it only between a map for writing and its unmap",
            )
            tell_of_command(event, finding, self.command.title)


class HostWrites:
    """One context's copies. The host's threads and the one that runs a command all come here."""

    def __init__(self, context: Context) -> None:
        self._context = ref(context)  # which dies with its last reference
        self.copies: WeakKeyDictionary[Storage, bytearray] = WeakKeyDictionary()
        self.loans: dict[_Loan, None] = {}
        self._unstarted: WeakKeyDictionary[Event, list[_Loan]] = WeakKeyDictionary()
        self._charged = 0
        self._lock = threading.RLock()

    def lend(self, command: Command, event: Event) -> None:
        """As a non-blocking transfer is enqueued."""
        assert isinstance(command, Copy)
        for region in (command.source, command.target):
            size = region.box.extent
            if region.owner or region.storage.address is not None or not size:
                continue
            if size > LARGEST:
                event.context.give_up(_TOO_LARGE.format("a transfer"))
            elif self._charged + max(size, _LEAST_CHARGE) > MOST_PENDING:
                event.context.give_up(_TOO_MANY)
            else:
                with self._lock:
                    self.loans[loan := _Loan(command, event, region)] = None
                    self._unstarted.setdefault(event, []).append(loan)
                    self._charged += loan.charge
                    event.context.watches_host = True

    def settle(self) -> None:
        """The host is about to know that some commands have ended."""
        if not self.loans or not (context := self._context()):
            return
        findings = []
        with self._lock:
            known = context.scheduler.known
            for loan in list(self.loans):
                if known.has(loan.number) if loan.number else loan.has_failed:
                    findings.append((loan.change(), loan.title))
                    del self.loans[loan]
                    self._charged -= loan.charge
        for finding, cause in findings:
            if finding:
                tell(context, finding, cause)

    def forgive(self) -> None:
        """The host sets a user event, so what it has done may precede a transfer's start."""
        with self._lock:
            for loan in self.loans:
                if not loan.number and not loan.is_write:
                    loan.before = None

    def watches(self, storage: Storage, context: Context) -> bool:
        if storage.freed:
            self.copies.pop(storage, None)
        elif storage not in self.copies and is_coarse(context, storage):
            if len(storage.data) > LARGEST:
                context.give_up(_TOO_LARGE.format("coarse-grained SVM"))
            else:
                self.copies[storage] = bytearray(len(storage.data))  # as it was allocated
        return storage in self.copies

    def _loans_under(self, uses: list[Use]) -> list[_Loan]:
        found = []
        for use in uses if self.loans else ():
            start = address_of(use.storage.data) + use.start
            end = start + use.size
            found += [loan for loan in self.loans if loan.start < end and start < loan.end]
        return found

    @contextmanager
    def during(self, command: Command, event: Event) -> Iterator[list[MakeObserver]]:
        """Compares what a command uses before it runs, and copies what it wrote afterwards."""
        context, visit, uses = event.context, _Visit(self, command, event), list(command.uses())
        writes = [use for use in uses if use.writes]
        with self._lock:
            own = self._unstarted.pop(event, [])
            findings = [(each.change(), each.title) for each in own + self._loans_under(writes)]
            for loan in self._loans_under(writes):
                loan.before = None
        try:
            for finding, cause in findings:
                if finding:
                    tell_of_command(event, finding, cause)
            for use in uses:
                visit.meet(use.storage, use.writes)
            if isinstance(command, Unmap | SharedUnmap):
                visit.meet(command.region.storage, True)
            if isinstance(command, Copy) and not command.target.owner:
                for storage in self._mapped_under(command.target):
                    visit.meet(storage, True)
            make = partial(_Reached, visit)
            follows = command.is_kernel and context.has_coarse_svm
            yield [Screened(make, lambda launch: bool(make(launch)))] if follows else []
        finally:
            self._after(visit, own, writes)
            with self._lock:
                context.watches_host = bool(self.loans or self.copies)

    def _mapped_under(self, target: Region) -> list[Storage]:
        """A mapped pointer may be a transfer's destination."""
        data = target.storage.data
        buffers = [storage for storage in self.copies if storage.address is None]
        return [storage for storage in buffers if np.may_share_memory(storage.data, data)]

    def _after(self, visit: _Visit, own: list[_Loan], writes: list[Use]) -> None:
        command = visit.command
        with self._lock:
            for loan in own + self._loans_under(writes):
                if loan.before is None or loan not in own or not loan.is_source:
                    loan.before = copy_of(loan.data)
            for loan in own:
                loan.number = visit.event.past.last
        for storage, written in visit.written.items():
            if storage.address is None:
                del self.copies[storage]
            elif written and storage in self.copies:
                self.copies[storage][:] = storage.data.data
        if isinstance(command, Map | Unmap) and (owner := command.region.owner):
            storage = owner.storage
            mapped = visit.event.context.mapped.get(storage, ())
            hosts = owner.flags & c.CL_MEM_USE_HOST_PTR or any(each.writes for each in mapped)
            if not hosts and storage.address is None and len(storage.data) <= LARGEST:
                self.copies[storage] = bytearray(storage.data.data)


_watches: WeakKeyDictionary[Context, HostWrites] = WeakKeyDictionary()


def watch_of(context: Context) -> HostWrites:
    with context.scheduler.lock:
        if context not in _watches:
            watch = _watches[context] = HostWrites(context)
            context.scheduler.on_learn, context.scheduler.on_signal = watch.settle, watch.forgive
        return _watches[context]
