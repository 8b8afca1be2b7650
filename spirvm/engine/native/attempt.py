"""One native run of a launch. Unless it ends clean, memory is put back as it was."""

import ctypes
from collections.abc import Hashable
from itertools import pairwise

import numpy as np

from spirvm.engine.interpreter.run import Run
from spirvm.engine.native import numpy_loops, workers
from spirvm.engine.native.compiling import Compiled
from spirvm.engine.native.describing import Description
from spirvm.engine.native.llvm.kernel import Control, row_words
from spirvm.engine.native.memory.races import TICKET_BYTES
from spirvm.engine.native.scratch import Scratch
from spirvm.engine.native.variant import Loop, Slot
from spirvm.engine.native.verdicts import Declined, Doubt
from spirvm.ir.types import Space
from spirvm.memory.storage import Bytes

_TASKS_A_THREAD = 8
_FOREVER = (1 << 63) - 1
# In looks at the stop word: what the launch's own thread may take, and one work-item that polls.
_REFILLS_HERE, _PATIENCE = 256, 1 << 15
_WAITER_PATIENCE = 1 << 9  # where the loop is on atomic or volatile memory
_CHANGING = ("data", "argument", "first_ticket", "writers", "readers")  # slots, between repeats
_DOUBTS = list(Doubt)
_scratch = Scratch()


class Attempt:
    """The caller holds `workers.lock()`."""

    def __init__(
        self, run: Run, description: Description, compiled: Compiled, threads: int
    ) -> None:
        self.run, self.compiled, self.allocations = run, compiled, run.space.allocations
        self.variant, self.grid, self.arguments, self.hosts = description
        grid, ranges = self.grid, compiled.written.ranges
        self.task_groups = -(-grid.group_count // (threads * _TASKS_A_THREAD if threads > 1 else 1))
        if ranges and grid.groups[0] < grid.group_count:  # whole rows are likelier not to overlap
            self.task_groups += -self.task_groups % grid.groups[0]
        self.tasks = -(-grid.group_count // self.task_groups)
        self.wanted_threads, self.threads = threads, min(threads, self.tasks)
        self.control = (ctypes.c_int64 * (len(Control) + row_words(len(ranges)) * self.tasks))()
        self.seconds = 0.0  # of all threads together
        self._local: dict[Hashable, int] = {}  # by slot, the offset in a thread's own memory
        self._local_bytes = self._cleared_bytes = 0
        self._slots: list[ctypes.Array[ctypes.c_uint64]] = []  # each thread's
        # For a later launch: see `Repeats`. The buffers are allocations, with their arguments.
        self.outline: Hashable = None
        self.buffers: list[tuple[int, int]] = []

    def on_threads(self, threads: int) -> "Attempt":
        description = Description(self.variant, self.grid, self.arguments, self.hosts)
        return Attempt(self.run, description, self.compiled, threads)

    def _extent(self, leader: int) -> int:
        """The bytes of an allocation and of those that overlap it."""
        if leader not in self.hosts:
            return self.allocations[leader].size
        ends = (
            at + self.allocations[n].size
            for n, at in self.hosts.items()
            if self.variant.memories[n].leader == leader
        )
        return max(ends) - self.hosts[leader]

    def _shadow_bytes(self, leader: int) -> int:
        return -(-self._extent(leader) // self.compiled.cells[leader]) * TICKET_BYTES

    def _lay_out_local_memory(self) -> None:
        """What each work-group starts with zeros in comes first."""
        slots = [slot for slot in self.compiled.written.slots if isinstance(slot, Slot)]
        for names in (("data", "defined"), ("writers", "readers", "given", "scanned")):
            self._cleared_bytes = self._local_bytes
            for slot in (slot for slot in slots if slot.name in names):
                if slot.name in ("given", "scanned"):
                    size = 8 * self.grid.group_size
                elif self.allocations[slot.number].space is not Space.LOCAL:
                    continue
                elif slot.name in ("data", "defined"):
                    size = self.allocations[slot.number].size
                else:
                    size = self._shadow_bytes(slot.number)
                self._local[slot] = self._local_bytes
                self._local_bytes += size + -size % 64

    def _mask(self, number: int) -> Bytes:
        storage = self.allocations[number].storage
        if storage.defined is None:
            storage.defined = np.full(len(storage.data), 0xFF, np.uint8)
        return storage.defined

    def _word(self, slot: Hashable) -> int:
        """For a slot that is the same in every thread."""
        if not isinstance(slot, Slot):
            assert isinstance(slot, tuple) and isinstance(slot[0], Loop)
            return int(numpy_loops.find(slot[0]).words[slot[1]])
        name, number = slot
        match name:
            case "data":
                return self.hosts.get(number, 0)
            case "argument":
                return self.arguments[number]
            case "first_ticket":
                return _scratch.first_ticket
            case "size":
                return self.allocations[number].size
            case "groups" | "local_size" | "global_size" | "global_offset":
                return int(getattr(self.grid, name)[number])
            case "defined":
                return self._mask(number).ctypes.data + self.allocations[number].start
            case "address":
                self.run.space.expose()
                return self.allocations[number].address
            case "writers" | "readers":
                return _scratch.shadows.take(self._shadow_bytes(number))[1]
            case "shift":
                leader = self.variant.memories[number].leader
                if (shift := self.hosts[number] - self.hosts[leader]) % self.compiled.cells.get(
                    leader, 1
                ):
                    raise Declined("has buffers that overlap by part of an element")
                return shift
        return self._common[name]

    def _prepare_slots(self) -> None:
        """Fills in those that every launch of this outline shares."""
        grid, written, control = self.grid, self.compiled.written, ctypes.addressof(self.control)
        self._lay_out_local_memory()
        self._common = {
            "control": control,
            "ranges": control + 8 * len(Control),
            "task_groups": self.task_groups,
            "group_count": grid.group_count,
            "patience": _WAITER_PATIENCE if self.run.plan.program.polling_headers else _PATIENCE,
            "dimensions": grid.dimensions,
            "sub_group_size": grid.sub_group_size,
            "local_bytes": self._cleared_bytes,
            "frame_bytes": written.frame_bytes,
            "refills": _FOREVER,
        }
        own = {**self._local, Slot("local"): 0, Slot("frames"): self._local_bytes}
        self._own = [(at, own[slot]) for at, slot in enumerate(written.slots) if slot in own]
        self._changing, words = [], [0] * len(written.slots)
        for at, slot in enumerate(written.slots):
            if slot in own:
                continue
            if isinstance(slot, Slot) and slot.name in _CHANGING:
                self._changing.append((at, slot))
            else:
                words[at] = self._word(slot)
        self._refills = written.slots.index(Slot("refills"))
        frames = -(-grid.group_size // self.compiled.lanes) if written.waits else 1
        self._own_bytes = self._local_bytes + frames * written.frame_bytes
        self._slots = [(ctypes.c_uint64 * len(words))(*words) for _ in range(self.threads)]

    def _jobs(self, here: bool) -> list[workers.Job]:
        if self._slots:
            ctypes.memset(self.control, 0, ctypes.sizeof(self.control))
        else:
            self._prepare_slots()
        jobs, words = [], [(at, self._word(slot)) for at, slot in self._changing]
        self._slots[0][self._refills] = _REFILLS_HERE if here else _FOREVER
        for slots in self._slots:
            room, address = _scratch.plain.take(self._own_bytes)
            if self._local_bytes > self._cleared_bytes:
                room[self._cleared_bytes : self._local_bytes] = 0
            for at, word in words:
                slots[at] = word
            for at, offset in self._own:
                slots[at] = address + offset
            jobs.append(
                workers.Job(self.compiled.function.run, ctypes.addressof(slots), self._stop)
            )
        return jobs

    def _stop(self) -> None:
        self.control[Control.STOP] = 1

    def _tick(self) -> None:
        groups = self.control[Control.FINISHED_GROUPS]
        self.run.finished = self.grid.item_count * groups // self.grid.group_count
        self.run.tick()

    def _ranges(self, leader: int) -> list[tuple[int, int]]:
        """What each task has touched of a memory, in ascending order."""
        ranges = self.compiled.written.ranges
        first, step = len(Control) + 2 * ranges.index(leader), row_words(len(ranges))
        pairs = zip(self.control[first::step], self.control[first + 1 :: step], strict=True)
        return sorted(each for each in pairs if each[0] < each[1])

    def _overlap(self) -> bool:
        leaders = self.compiled.exclusive.intersection(self.compiled.written.ranges)
        pairs = (pair for leader in leaders for pair in pairwise(self._ranges(leader)))
        return self.tasks > 1 and any(low < high for (_, high), (low, _) in pairs)

    def _span(self, number: int) -> range:
        """The host's addresses between which an allocation was used."""
        key, host = self.variant.span(number), self.hosts[number]
        ranges = self._ranges(key) if key in self.compiled.written.ranges else []
        return range(host + ranges[0][0], host + max(x for _, x in ranges)) if ranges else range(0)

    def _aliased(self) -> bool:
        pairs = (each for each in self.variant.apart if self.compiled.stored.intersection(each))
        spans = (map(self._span, pair) for pair in pairs)
        return any(a.start < b.stop and b.start < a.stop for a, b in spans)

    def _back_up(self) -> list[tuple[int, Bytes, Bytes]]:
        """Each plane that may change, with its allocation's number and a copy."""
        saved = []
        for number in self.compiled.stored & self.hosts.keys():
            each = self.allocations[number]
            for plane in () if each.read_only else (each.storage.data, each.storage.defined):
                if plane is not None:
                    own, (copy, _) = (
                        plane[each.start : each.start + each.size],
                        _scratch.plain.take(each.size),
                    )
                    copy[:] = own
                    saved.append((number, own, copy))
        return saved

    def _roll_back(self, saved: list[tuple[int, Bytes, Bytes]]) -> None:
        for number, own, copy in saved:
            leader = self.variant.memories[number].leader
            shift = self.hosts[number] - self.hosts[leader]
            ranges = (
                self._ranges(leader)
                if leader in self.compiled.written.ranges
                else [(shift, shift + len(own))]
            )
            for low, high in ranges:
                part = slice(max(low - shift, 0), max(high - shift, 0))
                own[part] = copy[part]

    def _settle_masks(self) -> None:
        """As the interpreter leaves them."""
        for number in self.hosts:
            each = self.allocations[number]
            if each.storage.defined is not None and each.written:
                if (
                    not self.run.launch.tracks_memory
                    or each.storage.defined.min(initial=0xFF) == 0xFF
                ):
                    each.storage.defined = None

    def finish(self, here: bool) -> Doubt | None:
        """With `here`, this thread takes part, and gives up if that takes long."""
        saved, last_ticket = [], 0 if not self.compiled.cells else None
        try:
            jobs = self._jobs(here)
            saved = self._back_up()
            workers.run(jobs, here, self._tick)
            self.seconds = sum(job.seconds for job in jobs)
            if doubts := [_DOUBTS[job.code - 1] for job in jobs if job.code]:
                return next((each for each in doubts if each is not Doubt.STOPPED), doubts[0])
            last_ticket = self.control[Control.LAST_TICKET]
            if self._aliased():
                return Doubt.ALIASED
            if self._overlap():
                return Doubt.SHARED
            saved = []
            self._settle_masks()
            return None
        finally:
            self._roll_back(saved)
            _scratch.release(last_ticket)
