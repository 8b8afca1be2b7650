"""Finds races between the kernels that descend from one launch, through device-side enqueue.

They run one after another, and each is compared with the earlier ones that nothing orders before
it. A user event counts as set at the end of the kernel that sets it, which can hide a race.
"""

from array import array
from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from spirvm.checks.races import tuning
from spirvm.checks.spans import END, ITEM, SOURCE, START, TIME, Overlap, Sources, Spans, overlap
from spirvm.diagnostics import Finding, Kind
from spirvm.diagnostics.events import Scope, Semantics
from spirvm.ir.types import Space
from spirvm.lanes.events import Access, Barrier, Observer, Wait
from spirvm.lanes.grid import Batch
from spirvm.lanes.launch import Launch
from spirvm.lanes.linear import Array
from spirvm.memory.allocation import Allocation
from spirvm.memory.storage import Storage

_ORDERING = int(
    Semantics.ACQUIRE
    | Semantics.RELEASE
    | Semantics.ACQUIRE_RELEASE
    | Semantics.SEQUENTIALLY_CONSISTENT
)
_SHARED = int(Semantics.CROSS_WORKGROUP_MEMORY | Semantics.IMAGE_MEMORY)


class _Enqueue(NamedTuple):
    """A point in a kernel, which the child that was enqueued there comes after."""

    kernel: int
    item: int
    time: int
    group_time: int  # up to which the rest of the work-group comes before it too


class Past(NamedTuple):
    """What precedes a command: a bit for each kernel that wholly does, and parts of others."""

    ended: int = 0
    enqueues: frozenset[_Enqueue] = frozenset()

    def union(self, other: "Past") -> "Past":
        ended, both = self.ended | other.ended, self.enqueues | other.enqueues
        return Past(ended, frozenset(each for each in both if not ended >> each.kernel & 1))


class _Mode(NamedTuple):
    writes: bool
    atomic: bool
    same: bool = False  # it wrote what was there already


class _Record:
    def __init__(self, number: int, past: Past, group_size: int) -> None:
        self.number, self.past, self.group_size = number, past, group_size
        self.sources = Sources()
        self.logs: dict[Storage, dict[_Mode, Spans]] = {}
        self.size = self.widest = 0
        self.is_whole = True  # False once some of its accesses are forgotten
        self.has_atomics = self.has_order = False

    @property
    def synchronises(self) -> bool:
        return self.has_atomics and self.has_order

    def unordered(self, table: Array, start: int, end: int, points: list[_Enqueue]) -> Array:
        """The part of one of its tables that is near some bytes, and before none of the points."""
        first, last = table[START].searchsorted([start - self.widest, end])
        table = table[:, first:last]
        for _, item, time, group_time in points:
            is_mate = table[ITEM] // self.group_size == item // self.group_size
            before = (table[ITEM] == item) & (table[TIME] <= time)
            table = table[:, ~(before | is_mate & (table[TIME] <= group_time))]
        return table


class _Recorder(Observer):
    def __init__(self, launch: Launch, family: "FamilyRaces", record: _Record) -> None:
        super().__init__(launch)
        self.family, self.record, self.time = family, record, 0
        self.allocations: set[Allocation] = set()
        nodes = launch.program.effects if launch.program else ()
        flags = {node.inputs[1].literal for node in nodes if node.op == "OpEnqueueKernel"}
        self.keeps_all = bool(flags - {Wait.KERNEL})  # as who made an access, and when, may matter
        launch.memory.each_allocation(self._watch)

    def _watch(self, allocation: Allocation) -> None:
        if allocation.space is Space.GLOBAL and not allocation.read_only:
            allocation.watched = True
            self.allocations.add(allocation)

    def on_batch(self, batch: Batch) -> None:
        self.items, self.barriers = batch.items, np.zeros(batch.count, np.int64)

    def on_barrier(self, barrier: Barrier) -> None:
        scope, semantics = barrier.ordering
        self.record.has_order |= scope < barrier.execution
        if barrier.execution != Scope.INVOCATION and semantics & _SHARED:
            self.barriers[barrier.lanes.index] = self.time

    def on_access(self, access: Access) -> None:
        region, record, size = access.region, self.record, access.size
        if region.allocation not in self.allocations or not size:
            return
        if access.atomic:
            record.has_atomics = True
            record.has_order |= bool(access.atomic.semantics & _ORDERING)
        self.time += 1
        storage, starts, items = region.allocation.storage, region.positions(), region.lanes.items
        mode = _Mode(access.action != "read", access.atomic is not None)
        parts: dict[_Mode, Array | slice] = {mode: slice(None)}
        if record.number and mode.writes and access.written:
            same = (storage.data[starts[:, None] + np.arange(size)] == access.written()).all(1)
            parts = {mode: ~same, mode._replace(same=True): same}
        log, source = record.logs.setdefault(storage, {}), record.sources.number(access)
        for mode, chosen in parts.items():
            if len(own := starts[chosen]):
                spans = log[mode] = log.get(mode) or Spans(self.keeps_all)
                spans.add(own, size, items[chosen], source, self.time)
                if spans.keeps_all and len(spans) > tuning.FAMILY_SPANS:
                    spans.keeps_all = record.is_whole = False
        record.widest = max(record.widest, size)

    def on_end(self, _: None) -> Iterator[Finding]:
        return self.family.close(self.launch, self.record)


class FamilyRaces:
    def __init__(self) -> None:
        self.starting = Past()  # of the kernel that is launched next
        self._records: list[_Record] = []
        self._kept: deque[_Record] = deque()
        self._size = self._comparisons = 0
        # Each kernel that touched a storage: its number, its first byte and its end.
        self._extents: dict[Storage, array[int]] = defaultdict(lambda: array("q"))

    def observer(self, launch: Launch) -> Observer:
        if launch.program and launch.program.kernel in launch.program.module.constructors:
            return Observer(launch)
        self._records.append(_Record(len(self._records), self.starting, launch.grid.group_size))
        self._recorder = _Recorder(launch, self, self._records[-1])
        return self._recorder

    def so_far(self) -> Past:
        """The latest kernel, and all before it."""
        if not self._records:
            return Past()
        return self._records[-1].past.union(Past(1 << len(self._records) - 1))

    def before_child(self, item: int, wait: int) -> Past:
        """For a child that a work-item of the running kernel enqueues now."""
        if wait not in (Wait.NONE, Wait.WORK_GROUP) or not self._records:
            return self.so_far()
        recorder, record = self._recorder, self._records[-1]
        recorder.launch.repeats.clear()
        barrier = recorder.barriers.item(recorder.items.searchsorted(item))
        group_time = barrier if wait == Wait.NONE else 1 << 62
        point = _Enqueue(record.number, item, recorder.time, group_time)
        enqueues = [each for each in record.past.enqueues if self._records[each.kernel].logs]
        return Past(record.past.ended, frozenset([point, *enqueues]))

    def close(self, launch: Launch, record: _Record) -> Iterator[Finding]:
        count = record.number
        unordered = ~record.past.ended & (1 << count) - 1
        bits = np.frombuffer(unordered.to_bytes(count // 8 + 1, "little"), np.uint8)
        for storage, log in record.logs.items():
            tables = [spans.table() for spans in log.values()]
            start = min(table[START].item(0) for table in tables)
            end = max(table[END].max().item() for table in tables)
            if unordered:
                numbers, starts, ends = np.array(self._extents[storage], np.int64).reshape(-1, 3).T
                near = numbers[(starts < end) & (ends > start)]
                for number in near[bits[near // 8] >> near % 8 & 1 == 1].tolist():
                    if not self._may_compare(launch, self._records[number]):
                        break
                    yield from _races(launch, storage, self._records[number], record, start, end)
            self._extents[storage].extend((count, start, end))
            record.size += sum(map(len, log.values()))
        self._kept.append(record)
        self._size += record.size
        while self._size > tuning.FAMILY_SPANS and len(self._kept) > 1:
            oldest = self._kept.popleft()
            self._size -= oldest.size
            oldest.logs, oldest.is_whole = {storage: {} for storage in oldest.logs}, False

    def _may_compare(self, launch: Launch, earlier: _Record) -> bool:
        self._comparisons += 1
        if self._comparisons > tuning.FAMILY_COMPARISONS or not earlier.is_whole:
            launch.give_up(
                "the race detector did not compare all the kernels enqueued on the device"
            )
        return self._comparisons <= tuning.FAMILY_COMPARISONS


def _races(
    launch: Launch, storage: Storage, earlier: _Record, later: _Record, start: int, end: int
) -> Iterator[Finding]:
    points = [each for each in later.past.enqueues if each.kernel == earlier.number]
    for (a, theirs), (b, mine) in product(
        earlier.logs[storage].items(), later.logs[storage].items()
    ):
        kind = Kind.SAME_VALUE_RACE if b.same and a.writes else Kind.DATA_RACE
        if not (a.writes or b.writes) or (a.atomic and b.atomic) or kind not in launch.checks:
            continue
        if found := overlap(earlier.unordered(theirs.table(), start, end, points), mine.table()):
            is_early = any(found.first[TIME] <= each.time for each in points)
            if earlier.synchronises and (later.synchronises or is_early):
                launch.give_up(
                    "the race detector takes atomics to order the kernels enqueued on the device"
                )
            else:
                yield _finding(launch, kind, earlier, later, found, bool(points))


def _finding(
    launch: Launch, kind: Kind, earlier: _Record, later: _Record, found: Overlap, descends: bool
) -> Finding:
    mine, theirs = later.sources[found.second[SOURCE]], earlier.sources[found.first[SOURCE]]
    who = "a kernel that it descends from" if descends else "another kernel enqueued on the device"
    advice = "put the event of one in the wait list of the other"
    return Finding(
        kind,
        launch.kernel,
        f"{mine.action}s global memory that {who} {theirs.action}s, with nothing to order them",
        (mine.step(found.second[ITEM]), theirs.step(found.first[ITEM])),
        mine.place_of(found.start, found.length),
        found.number,
        "enqueue it with CLK_ENQUEUE_FLAGS_WAIT_KERNEL" if descends else advice,
    )
