"""Memory that the host has handed to a command without waiting for it, and a copy of that memory.

A transfer has the host's side until the host knows that it has ended. An unmap has the mapped bytes
until it runs, and from then on `host_writes` watches them.
"""

import threading
from collections.abc import Sequence
from weakref import WeakKeyDictionary, ref

import numpy as np

from spirvm.diagnostics import Finding, Kind, Place, Step
from spirvm.memory.storage import address_of
from spirvm.runtime import constants as c
from spirvm.runtime.commands.command import Command, Use
from spirvm.runtime.commands.past import Past
from spirvm.runtime.commands.transfers import Box, Copy, HostStorage, Region, SharedUnmap, Unmap
from spirvm.runtime.hazards.findings import describe
from spirvm.runtime.hazards.footprint import first_run
from spirvm.runtime.hazards.host_memory import LARGEST, TOO_LARGE, copy_of
from spirvm.runtime.objects.event import Event

MOST_PENDING = 64 << 20  # bytes, of all loans together
_LEAST_CHARGE = 16 << 10  # for a loan, which bounds their number too
_TOO_MANY = (
    f"the host's stores are checked in only {MOST_PENDING >> 20} MiB, or"
    f" {MOST_PENDING // _LEAST_CHARGE:,}, of the transfers that it has not waited for"
)
# A device may take their bytes at once. Other commands leave them alone until they start.
_WRITES = (c.CL_COMMAND_WRITE_BUFFER, c.CL_COMMAND_WRITE_BUFFER_RECT, c.CL_COMMAND_WRITE_IMAGE)

Changes = list[tuple[Finding, str]]  # each with its command's title


class Loan:
    def __init__(self, command: Command, event: Event, region: Region, side: str) -> None:
        """`side` is "source", "destination" or "mapping"."""
        storage, box, _ = region
        self.data = storage.data[box.offset : box.offset + box.extent]
        self.rows = Region(storage, box._replace(offset=0))
        self.start = address_of(self.data)
        self.end, self.charge = self.start + box.extent, max(box.extent, _LEAST_CHARGE)
        self.event, self.title, self.user = ref(event), command.title, describe(command, event)
        self.side, self.is_taken_at_once = side, command.type in _WRITES
        self.number = 0  # the command's, once it has run
        self.before = copy_of(self.data)  # None while it may rightly change

    @property
    def has_failed(self) -> bool:
        return not self.number and ((event := self.event()) is None or event.status < 0)

    def change(self) -> Finding | None:
        if self.before is None or self.has_failed or (now := copy_of(self.data)) == self.before:
            return None
        run: tuple[int, int] | None = 0, len(self.data)
        if now is not None:
            differs = np.frombuffer(now, np.uint8) != np.frombuffer(self.before, np.uint8)
            changed = np.zeros(len(now), np.uint8)
            self.rows.view(changed)[...] = self.rows.view(differs)
            run = first_run(changed != 0)
        self.before = now
        if not run:
            return None
        verb = "frees" if now is None else "changes"
        if self.side == "mapping":
            what, action = "mapped memory after it has enqueued the unmap", "unmap"
            help = "finish with the pointer before the call that unmaps it"
        else:
            what = f"the {self.side} of a transfer before it knows that the transfer has ended"
            action = "read" if self.side == "source" else "write"
            help = "make the transfer blocking, or wait for its event before reusing the memory"
        place = Place("", f"the command's {self.side}", "host", len(self.data), *run)
        steps = (Step(action, detail=self.user),)
        return Finding(Kind.HOST_WRITE, "", f"the host {verb} {what}", steps, place, help=help)


def _changes(loans: Sequence[Loan]) -> Changes:
    return [(finding, loan.title) for loan in loans if (finding := loan.change())]


def _unmapped(command: Unmap | SharedUnmap, event: Event) -> Region | None:
    """What the host may write until this call, unless other mappings make that unclear."""
    storage, _, owner = command.region
    mappings = event.context.mapped.get(storage, ())
    if len(mappings) != 1 or not mappings[0].writes:
        return None
    if not owner:
        return Region(storage, Box(mappings[0].start, mappings[0].end - mappings[0].start))
    is_plain = owner.type == c.CL_MEM_OBJECT_BUFFER and not owner.flags & c.CL_MEM_USE_HOST_PTR
    return command.region if is_plain and len(owner.mappings) == 1 else None


class Loans:
    """One context's. The host's threads and the one that runs a command all come here."""

    def __init__(self) -> None:
        self.open: dict[Loan, None] = {}
        self.lock = threading.RLock()
        self._unstarted: WeakKeyDictionary[Event, list[Loan]] = WeakKeyDictionary()
        self._charged = 0

    def lend(self, command: Command, event: Event) -> None:
        """As the command is enqueued."""
        if isinstance(command, Copy):
            for region, side in ((command.source, "source"), (command.target, "destination")):
                if isinstance(region.storage, HostStorage):
                    if gap := self._add(command, event, region, side):
                        event.context.give_up(gap)
        elif isinstance(command, Unmap | SharedUnmap) and (mapping := _unmapped(command, event)):
            self._add(command, event, mapping, "mapping")

    def _add(self, command: Command, event: Event, region: Region, side: str) -> str | None:
        """Gives what is left unchecked, if anything."""
        if (size := region.box.extent) > LARGEST:
            return TOO_LARGE.format("a transfer")
        with self.lock:
            if self._charged + max(size, _LEAST_CHARGE) > MOST_PENDING:
                return _TOO_MANY
            if size:
                self.open[loan := Loan(command, event, region, side)] = None
                self._unstarted.setdefault(event, []).append(loan)
                self._charged += loan.charge
                event.context.watches_host = True
        return None

    def _close(self, loan: Loan) -> None:
        if self.open.pop(loan, loan) is None:
            self._charged -= loan.charge

    def settle(self, known: Past) -> Changes:
        """The host is about to know that these commands have ended."""
        with self.lock:
            due = [x for x in self.open if (known.has(x.number) if x.number else x.has_failed)]
            for loan in due:
                self._close(loan)
            return _changes(due)

    def forgive(self) -> None:
        """The host sets a user event, so what it has done may precede a command's start."""
        with self.lock:
            for loan in self.open:
                if not loan.number and not loan.is_taken_at_once:
                    loan.before = None

    def _under(self, writes: Sequence[Use]) -> list[Loan]:
        found = []
        for use in writes if self.open else ():
            start = address_of(use.storage.data) + use.start
            end = start + use.size
            found += [loan for loan in self.open if loan.start < end and start < loan.end]
        return found

    def before_run(self, event: Event, writes: Sequence[Use]) -> Changes:
        """Compares the command's own loans, and those that it will change."""
        with self.lock:
            written = self._under(writes)
            changes = _changes([*self._unstarted.get(event, ()), *written])
            for loan in written:
                loan.before = None
        return changes

    def after_run(self, event: Event, writes: Sequence[Use]) -> None:
        with self.lock:
            for loan in self._unstarted.pop(event, ()):
                loan.number = event.past.last
                if loan.side == "mapping":
                    self._close(loan)
                elif loan.side == "source" and loan.before is None:
                    loan.before = copy_of(loan.data)
            for loan in self._under(writes):
                loan.before = copy_of(loan.data)
