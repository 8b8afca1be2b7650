"""Finds bytes that are modified, and accessed both through a `restrict` parameter and otherwise.

A kernel's parameter promises that for the whole launch, and a function's for one work-item's call.
It misses a pointer that went through memory or an integer, `restrict` on a variable, which clang
drops, and a call that an optimiser inlined.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from spirvm.checks.spans import ITEM, SOURCE, START, Sources, Spans, overlap
from spirvm.diagnostics import Finding, Kind
from spirvm.diagnostics.text import quoted
from spirvm.ir.analysis.restrict import Restriction
from spirvm.lanes.events import Access, Entry, Observer
from spirvm.lanes.grid import Batch
from spirvm.lanes.launch import Launch
from spirvm.lanes.linear import Array
from spirvm.memory.allocation import Allocation
from spirvm.memory.storage import Storage

_HELP = "pass memory that does not overlap, or remove restrict"
_LOOK_EVERY = 1 << 20  # lanes of accesses


class _Promise:
    """One parameter's accesses. Each call has a copy of the storage's positions to itself."""

    kind, adjective, help = Kind.BROKEN_RESTRICT, "restrict", _HELP

    def __init__(self, launch: Launch, name: str) -> None:
        self.launch, self.name, self.sources = launch, name, Sources()
        # By whether they go through the parameter, and whether they write.
        self.logs: dict[Storage, dict[tuple[bool, bool], Spans]] = {}

    def add(self, access: Access, through: bool, calls: Array | int = 0) -> None:
        region = access.region
        storage = region.allocation.storage
        spans = self.logs.setdefault(storage, defaultdict(Spans))[through, access.action != "read"]
        starts = region.positions() + calls * len(storage.data)
        spans.add(starts, access.size, region.lanes.items, self.sources.number(access))

    def findings(self) -> Iterator[Finding]:
        for storage, log in self.logs.items():
            for own, other in ((True, True), (True, False), (False, True)):
                if found := overlap(log[True, own].table(), log[False, other].table()):
                    columns = found.second, found.first
                    steps = tuple(self.sources[c[SOURCE]].step(c[ITEM]) for c in columns)
                    source = self.sources[found.first[SOURCE]]
                    place = source.place_of(found.start % len(storage.data), found.length)
                    message = (
                        f"{steps[0].action}s through another pointer what it {steps[1].action}s"
                        f" through the {self.adjective} {self.name}"
                    )
                    details = steps, place, found.number, self.help
                    yield Finding(self.kind, self.launch.kernel, message, *details)
                    log.clear()


class _ImagePromise(_Promise):
    """An image makes the same promise about the buffer whose memory it has."""

    kind = Kind.IMAGE_MISUSE
    adjective = "image"
    help = "use the image and its buffer in two kernels"


class Arguments(Observer):
    def __init__(self, launch: Launch, rivals: dict[Allocation, list[Allocation]]) -> None:
        """`rivals` are the arguments that each restrict one, or each image, overlaps."""
        super().__init__(launch)
        self.promises = [
            (_ImagePromise if own.image else _Promise)(launch, own.label) for own in rivals
        ]
        self.parts: dict[Allocation, list[tuple[_Promise, bool]]] = defaultdict(list)
        for promise, (own, others) in zip(self.promises, rivals.items(), strict=True):
            for allocation in (own, *others):
                allocation.watched = True
                self.parts[allocation].append((promise, allocation is own))

    def on_access(self, access: Access) -> None:
        for promise, through in self.parts.get(access.region.allocation, ()):
            promise.add(access, through)

    def on_end(self, _: None) -> Iterator[Finding]:
        for promise in self.promises:
            yield from promise.findings()


class _Calls(_Promise):
    def __init__(self, launch: Launch, restriction: Restriction, lanes: int) -> None:
        name = restriction.entry.name
        super().__init__(launch, f"parameter {quoted(name)}" if name else "parameter")
        self.current = np.zeros(lanes, np.int64)  # each lane's call
        self.made = self.unseen = 0

    def forget_ended(self) -> None:
        self.unseen = 0
        for storage, log in self.logs.items():
            for spans in log.values():
                spans.keep(np.isin(spans.table()[START] // len(storage.data), self.current))


class Calls(Observer):
    def __init__(self, launch: Launch, restrictions: list[Restriction]) -> None:
        super().__init__(launch)
        self.restrictions = restrictions
        self.calls: dict[object, _Calls] = {}  # of this batch, by entry
        self.parts: dict[object, list[tuple[Restriction, bool]]] = defaultdict(list)
        for restriction in restrictions:
            for key, through in restriction.sides.items():
                self.parts[key].append((restriction, through))
        spaces = {space for each in restrictions for space in each.spaces}

        def watch(allocation: Allocation) -> None:
            allocation.watched |= allocation.space in spaces

        launch.memory.each_allocation(watch)

    def on_batch(self, batch: Batch) -> Iterator[Finding]:
        yield from self.on_end(None)
        self.calls = {r.entry: _Calls(self.launch, r, batch.count) for r in self.restrictions}

    def on_entry(self, entry: Entry) -> Iterator[Finding]:
        if calls := self.calls.get(entry.node):
            calls.current[entry.lanes.index] = calls.made + np.arange(1, entry.lanes.count + 1)
            calls.made += entry.lanes.count
            self.launch.repeats.clear()
            if calls.unseen > _LOOK_EVERY:
                yield from calls.findings()
                calls.forget_ended()

    def on_access(self, access: Access) -> None:
        region = access.region
        for restriction, through in self.parts.get((access.node, access.action != "read"), ()):
            if region.allocation.space in restriction.spaces:
                calls = self.calls[restriction.entry]
                calls.add(access, through, region.lanes.of_batch(calls.current))
                calls.unseen += region.lanes.count

    def on_end(self, _: None) -> Iterator[Finding]:
        for calls in self.calls.values():
            yield from calls.findings()
