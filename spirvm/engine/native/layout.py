"""Where all that a launch's threads use lies, as the words of their slots."""

import ctypes
from collections.abc import Hashable
from itertools import pairwise
from typing import NamedTuple

from spirvm.engine.interpreter.run import Run
from spirvm.engine.native import numpy_loops
from spirvm.engine.native.compiling import Compiled
from spirvm.engine.native.describing import Description
from spirvm.engine.native.llvm.kernel import Control, row_words
from spirvm.engine.native.llvm.saving import table_bytes
from spirvm.engine.native.memory.shadows import TICKET_BYTES
from spirvm.engine.native.scratch import SCRATCH, Room
from spirvm.engine.native.variant import Loop, Slot
from spirvm.engine.native.verdicts import Declined
from spirvm.ir.types import Space
from spirvm.memory.storage import Bytes, address_of

_TASKS_A_THREAD = 8
_FOREVER = (1 << 63) - 1
# In looks at the stop word: what the launch's own thread may take, and one work-item that polls.
_REFILLS_HERE, _PATIENCE = 256, 1 << 15
_WAITER_PATIENCE = 1 << 9  # where the loop is on atomic or volatile memory


class Extent(NamedTuple):
    """Allocations that overlap, from the first one's start. Its chunks are saved as one."""

    size: int
    table: int  # an offset in `control`
    copy: int  # an offset in the plain arena
    changed: int | None  # likewise, for shared memory


class Layout:
    """`control` has the words that threads share, each task's ranges, and the chunks' tables.

    Between launches, only the description's `hosts` and `arguments` may change.
    """

    def __init__(
        self, run: Run, description: Description, compiled: Compiled, threads: int
    ) -> None:
        self.run, self.allocations, self.compiled = run, run.space.allocations, compiled
        self.variant, self.grid, self.arguments, self.hosts, self.leaders = description
        grid, written = self.grid, compiled.written
        self.task_groups = -(-grid.group_count // (threads * _TASKS_A_THREAD if threads > 1 else 1))
        if written.ranges and grid.groups[0] < grid.group_count:  # whole rows overlap less
            self.task_groups += -self.task_groups % grid.groups[0]
        self.tasks = -(-grid.group_count // self.task_groups)
        self.threads = min(threads, self.tasks)
        self._named = [slot for slot in written.slots if isinstance(slot, Slot)]
        self._plain, self._shadows = Room(), Room()
        self._shared = {  # by slot, an offset in the plain arena
            slot: self._plain.take(self._merged_bytes(slot.number))
            for slot in self._called("merged")
        }
        self._zeros = self._plain.size * (self.threads > 1)
        self._lay_out_extents()
        self._lay_out_a_thread()
        self._in_shadows = {
            slot: self._shadows.take(self._cells(slot.number) * TICKET_BYTES)
            for slot in self._called("writers", "readers")
            if slot not in self._own
        }
        self.has_shadows = bool(self._in_shadows)
        self._make_slots()

    def _called(self, *names: str) -> list[Slot]:
        return [slot for slot in self._named if slot.name in names]

    def _extent_bytes(self, leader: int) -> int:
        ends = (
            at + self.allocations[number].size
            for number, at in self.hosts.items()
            if leader in (number, self.leaders[number])
        )
        return max(ends) - self.hosts[leader]

    def _cells(self, leader: int) -> int:
        size = self._extent_bytes(leader) if leader in self.hosts else self.allocations[leader].size
        return -(-size // self.compiled.cells[leader])

    def _mark_bytes(self, leader: int) -> int:
        """Whole words, and one more for a word that starts at the last byte."""
        return self._cells(leader) // 64 * 8 + 16

    def _merged_bytes(self, leader: int) -> int:
        return self._mark_bytes(leader) * (self.threads > 1)

    def _lay_out_extents(self) -> None:
        end = 8 * (len(Control) + row_words(len(self.compiled.written.ranges)) * self.tasks)
        self.extents: dict[int, Extent] = {}  # by leader
        for number in self.compiled.stored:
            if (leader := self.leaders[number]) not in self.extents:
                size, memory = self._extent_bytes(leader), self.variant.memories[number]
                copy = self._plain.take(size * (1 + memory.masked))
                changed = self._plain.take(size) if memory.shared else None
                self.extents[leader] = Extent(size, end, copy, changed)
                end += table_bytes(size)
        self.control = (ctypes.c_int64 * -(-end // 8))()
        self.control_bytes = memoryview(self.control).cast("B")
        self._no_control = bytes(len(self.control_bytes))

    def _lay_out_a_thread(self) -> None:
        """First what is cleared for each work-group, and then what is cleared once."""
        room, self._own = Room(), {Slot("local"): 0}  # by slot, an offset in a thread's own memory

        def is_local(slot: Slot) -> bool:
            return self.allocations[slot.number].space is Space.LOCAL

        for slot in filter(is_local, self._called("data", "defined")):
            self._own[slot] = room.take(self.allocations[slot.number].size)
        self._local_bytes = self._own[Slot("thread")] = room.size
        for slot in filter(is_local, self._called("writers", "readers")):
            self._own[slot] = room.take(self._cells(slot.number) * TICKET_BYTES)
        for slot in self._called("marks"):
            self._own[slot] = room.take(self._mark_bytes(slot.number))
        for slot in self._called("given", "scanned"):
            self._own[slot] = room.take(8 * self.grid.group_size)
        self._thread_bytes, written = room.size - self._local_bytes, self.compiled.written
        frames = -(-self.grid.group_size // self.compiled.lanes) if written.waits else 1
        self._own[Slot("frames")] = room.take(frames * written.frame_bytes)
        self._starts = [self._plain.take(room.size) for _ in range(self.threads)]

    def mask(self, number: int) -> Bytes:
        """From the allocation's start."""
        allocation = self.allocations[number]
        return allocation.storage.mask()[allocation.start :]

    def before(self, number: int) -> int:
        """The bytes of its extent that precede an allocation."""
        return self.hosts[number] - self.hosts[self.leaders[number]]

    def _fixed_word(self, slot: Hashable) -> int:
        if not isinstance(slot, Slot):
            assert isinstance(slot, tuple) and isinstance(slot[0], Loop)
            return int(numpy_loops.find(slot[0]).words[slot[1]])
        name, number, size = slot
        grid, control = self.grid, ctypes.addressof(self.control)
        match name:
            case "size":
                return self.allocations[number].size
            case "end":
                return max(self.allocations[number].size + 1 - size, 0)
            case "groups" | "local_size" | "global_size" | "global_offset":
                return int(getattr(grid, name)[number])
            case "address":
                self.run.space.expose()
                return self.allocations[number].address
            case "shift":
                shift = self.hosts[number] - self.hosts[self.variant.memories[number].leader]
                if shift % self.compiled.cells.get(self.variant.memories[number].leader, 1):
                    raise Declined("has buffers that overlap by part of an element")
                return shift
            case "before":
                return self.before(number)
            case "extent":
                return self.extents[self.leaders[number]].size
            case "table":
                return control + self.extents[self.leaders[number]].table
            case "merged_bytes":
                return self._merged_bytes(number)
        return {
            "control": control,
            "ranges": control + 8 * len(Control),
            "task_groups": self.task_groups,
            "group_count": grid.group_count,
            "patience": _WAITER_PATIENCE if self.run.plan.program.polling_headers else _PATIENCE,
            "dimensions": grid.dimensions,
            "sub_group_size": grid.sub_group_size,
            "local_bytes": self._local_bytes,
            "thread_bytes": self._thread_bytes,
            "frame_bytes": self.compiled.written.frame_bytes,
            "refills": _FOREVER,
            "first_ticket": 0,
        }[name]

    def _make_slots(self) -> None:
        slots = self.compiled.written.slots
        for copy in self._called("copy"):
            self._shared[copy] = self.extents[self.leaders[copy.number]].copy
        for changed in self._called("changed"):
            start = self.extents[self.leaders[changed.number]].changed
            assert start is not None
            self._shared[changed] = start + self.before(changed.number)
        changing: dict[str, list[tuple[int, int]]] = {"data": [], "defined": [], "argument": []}
        words = [0] * len(slots)
        for at, slot in enumerate(slots):
            if slot in self._own or slot in self._shared or slot in self._in_shadows:
                continue
            if isinstance(slot, Slot) and slot.name in changing:
                changing[slot.name].append((at, slot.number))
            else:
                words[at] = self._fixed_word(slot)
        self._data, self._masks, self._given = changing.values()
        self._refills, self._ticket = map(slots.index, (Slot("refills"), Slot("first_ticket")))
        self._slots = [(ctypes.c_uint64 * len(words))(*words) for _ in range(self.threads)]
        self.addresses = [*map(ctypes.addressof, self._slots)]  # of each thread's slots
        self._arenas = (-1, -1)

    def _move_to(self, plain: int, shadows: int) -> None:
        self._arenas = plain, shadows
        for words, start in zip(self._slots, self._starts, strict=True):
            places = (
                (self._own, plain + start),
                (self._shared, plain),
                (self._in_shadows, shadows),
            )
            for at, slot in enumerate(self.compiled.written.slots):
                for offsets, base in places:
                    if isinstance(slot, Slot) and slot in offsets:
                        words[at] = base + offsets[slot]

    def fill(self, here: bool) -> None:
        """Readies the slots for a launch. With `here`, the first thread's time is limited."""
        arenas = (
            SCRATCH.plain.reserve(self._plain.size),
            SCRATCH.shadows.reserve(self._shadows.size),
        )
        if arenas != self._arenas:
            self._move_to(*arenas)
        if self._zeros:
            ctypes.memset(arenas[0], 0, self._zeros)
        self.control_bytes[:] = self._no_control
        hosts, arguments = self.hosts, self.arguments
        for words in self._slots:
            words[self._ticket] = SCRATCH.first_ticket
            for at, number in self._data:
                words[at] = hosts.get(number, 0)
            for at, number in self._given:
                words[at] = arguments[number]
            for at, number in self._masks:
                words[at] = address_of(self.mask(number))
        self._slots[0][self._refills] = _REFILLS_HERE if here else _FOREVER

    def ranges(self, key: int) -> list[tuple[int, int]]:
        """What each task has touched of a memory, in ascending order."""
        ranges = self.compiled.written.ranges
        first, step = len(Control) + 2 * ranges.index(key), row_words(len(ranges))
        stop = first + step * self.tasks
        pairs = zip(
            self.control[first:stop:step], self.control[first + 1 : stop : step], strict=True
        )
        return sorted([each for each in pairs if each[0] < each[1]])

    def tasks_overlap(self, leader: int) -> bool:
        return any(low < high for (_, high), (low, _) in pairwise(self.ranges(leader)))
