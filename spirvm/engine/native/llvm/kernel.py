"""Writes the function that a thread runs: tasks, their work-groups, and the vectors of each.

A work-group runs from barrier to barrier, one vector of work-items after another.
"""

from collections.abc import Hashable
from enum import IntEnum
from typing import NamedTuple

from spirvm.engine.native.graph.building import Graph
from spirvm.engine.native.graph.ops import Barrier, Scan
from spirvm.engine.native.graph.shapes import Shapes
from spirvm.engine.native.llvm.flow import END, Flow, fuel_of
from spirvm.engine.native.llvm.screens import HIGHEST, LOWEST, merge_marks
from spirvm.engine.native.llvm.text import Text, suffix
from spirvm.engine.native.llvm.values import Values
from spirvm.engine.native.memory.accesses import Marked
from spirvm.engine.native.variant import Slot
from spirvm.engine.native.verdicts import Doubt

LAST_TICKET = (1 << 31) - (1 << 20)
_FUEL = 1 << 14  # between two looks at the word that says to stop
_BYTES_A_FUEL = 4096  # of private memory, which is cleared
_BARRIERS_A_REFILL = 1 << 10  # as `patience` counts them
_FRAME_ALIGNMENT = 64


class Control(IntEnum):
    """The words that all threads share."""

    STOP = 0
    NEXT_TASK = 1
    FINISHED_GROUPS = 2
    LAST_TICKET = 3


class Written(NamedTuple):
    text: str
    slots: tuple[Hashable, ...]
    frame_bytes: int  # for each vector that waits at a barrier, or else for one
    waits: bool
    ranges: tuple[int, ...]  # the memories whose range each task notes


def row_words(ranges: int) -> int:
    """Of one task's ranges, each a low and a high word. Rows share no cache line."""
    return 2 * ranges + 16


class _Kernel:
    def __init__(
        self, graph: Graph, shapes: Shapes, private_bytes: int, has_local: bool, polls: bool
    ) -> None:
        self.text = text = Text()
        self.graph, self.shapes, self.has_local, self.polls = graph, shapes, has_local, polls
        self.private_bytes = private_bytes * shapes.lanes
        self.barriers = {b.position: b.barrier for b in graph.blocks if b.barrier}
        details = [op.detail for op in graph.ops() if op.name in ("claim", "touch")]
        self.ranges = tuple(dict.fromkeys(each[0] for each in details if isinstance(each, tuple)))
        self.shadows = {str(op.detail).split("_")[0] for op in graph.ops() if op.name == "ticket"}
        self.ids = {"next": text.variable("i32"), "spare": text.variable("i64")}
        for space in ("global", "local"):
            self.ids |= {f"{space}_{name}": text.variable("i32") for name in ("interval", "group")}
        self.fuel = text.variable("i64")
        # How often the fuel has run out: in all, and since these work-items last started.
        self.refills, self.stalls = text.variable("i64"), text.variable("i64")
        self.control = text.slot(Slot("control"), "ptr")
        self.flow = Flow(graph, shapes, text, self.ids, self.tick)

    def slot(self, name: str, number: int = 0, type: str = "i64") -> str:
        return self.text.slot(Slot(name, number), type)

    def shared(self, name: str, word: Control, value: str | int) -> str:
        place = self.text.at(self.control, 8 * word)
        return self.text.let(f"atomicrmw {name} ptr {place}, i64 {value} monotonic")

    def tick(self, fuel: str | int) -> None:
        text, empty, done = self.text, self.text.name(), self.text.name()
        text.store("i64", left := text.word("sub", text.load("i64", self.fuel), fuel), self.fuel)
        text.branch(text.word("icmp sle", left, 0), empty, done, rarely=True)
        text.label(empty)
        text.store("i64", str(_FUEL), self.fuel)
        text.doubt(
            text.word("icmp ne", text.let(f"load volatile i64, ptr {self.control}"), 0),
            Doubt.STOPPED,
        )
        limits = [
            (self.refills, "refills", Doubt.STOPPED),
            (self.stalls, "patience", Doubt.WAITING),
        ]
        for counter, limit, why in limits[: 1 + self.polls]:
            text.store("i64", count := text.word("add", text.load("i64", counter), 1), counter)
            text.doubt(text.word("icmp ugt", count, self.slot(limit)), why)
        text.enter(done)

    def next_interval(self, space: str) -> None:
        if space in self.shadows:
            text, variable = self.text, self.ids[f"{space}_interval"]
            count = text.let(f"trunc i64 {text.word('add', self.ids['items0'], 1)} to i32")
            ticket = text.let(f"add i32 {text.load('i32', variable)}, {count}")
            text.doubt(text.let(f"icmp ugt i32 {ticket}, {LAST_TICKET}"), Doubt.TICKETS)
            text.store("i32", ticket, variable)

    def write(self) -> Written:
        text, ids = self.text, self.ids
        text.store("i64", str(_FUEL), self.fuel)
        text.store("i64", "0", ids["spare"])
        text.store("i64", "0", self.refills)
        text.store("i32", "1", ids["local_interval"])
        first = text.let(f"trunc i64 {text.word('add', self.slot('first_ticket'), 1)} to i32")
        text.store("i32", first, ids["global_interval"])
        text.clear(self.slot("thread", 0, "ptr"), self.slot("thread_bytes"))
        text.enter("task")
        task, each = self.shared("add", Control.NEXT_TASK, 1), self.slot("task_groups")
        start = text.word("mul", task, each)
        stop = text.word("llvm.smin", text.word("add", start, each), self.slot("group_count"))
        text.branch(text.word("icmp sge", start, stop), "done")
        row = text.word("mul", task, 8 * row_words(len(self.ranges)))
        row = text.at(self.slot("ranges", 0, "ptr"), row)
        for at, leader in enumerate(self.ranges):
            for word, (name, idle) in enumerate((("low", HIGHEST), ("high", LOWEST)), 2 * at):
                ids[f"{name}{leader}"] = text.at(row, 8 * word)
                text.store("i64", str(idle), ids[f"{name}{leader}"])
        with text.repeat(start, stop) as group:
            self.work_group(group)
        self.shared("add", Control.FINISHED_GROUPS, text.word("sub", stop, start))
        text.jump("task")
        text.label("done")
        marks = (op.detail for op in self.graph.ops() if isinstance(op.detail, Marked))
        for leader in sorted({each.leader for each in marks}):
            merge_marks(text, leader)
        last = text.let(f"zext i32 {text.load('i32', ids['global_interval'])} to i64")
        self.shared("umax", Control.LAST_TICKET, last)
        text.do("ret i32 0")
        size = self.private_bytes + self.flow.saved_bytes
        size += -size % _FRAME_ALIGNMENT
        return Written(
            text.module(self.control), (*text.slots,), size, bool(self.barriers), self.ranges
        )

    def work_group(self, number: str) -> None:
        text, ids, items = self.text, self.ids, "1"
        for d in range(3):
            count, size = self.slot("groups", d), self.slot("local_size", d)
            ids[f"group{d}"] = text.word("urem", number, count) if d < 2 else number
            number = text.word("udiv", number, count)
            left = text.word(
                "sub", self.slot("global_size", d), text.word("mul", ids[f"group{d}"], size)
            )
            ids[f"size{d}"] = text.word("llvm.umin", size, left)
            items = text.word("mul", items, ids[f"size{d}"])
        ids["items0"] = items
        if self.has_local:
            text.clear(self.slot("local", 0, "ptr"), self.slot("local_bytes"))
        text.store("i32", text.load("i32", ids["global_interval"]), ids["global_group"])
        resume, reached = text.variable("i32"), text.variable("i32")
        text.store("i32", str(END), resume)
        text.store("i64", "0", passed := text.variable("i64"))
        text.enter("interval")
        if self.polls and self.barriers:  # the group as a whole may be waiting for another
            text.store("i64", turns := text.word("add", text.load("i64", passed), 1), passed)
            most = text.word("mul", self.slot("patience"), _BARRIERS_A_REFILL)
            text.doubt(text.word("icmp ugt", turns, most), Doubt.WAITING)
        self.vectors(text.load("i32", resume), reached)
        text.store("i32", position := text.load("i32", reached), resume)
        self.switch(position, "left", "passed")
        for at, barrier in self.barriers.items():
            text.label(f"passed{at}")
            self.pass_barrier(barrier)
            text.jump("interval")
        text.label("left")
        for space in ("global", "local"):
            self.next_interval(space)
        each = fuel_of(self.graph.blocks) + self.private_bytes // _BYTES_A_FUEL
        self.tick(text.word("mul", text.word("udiv", items, self.shapes.lanes), each))

    def switch(self, position: str, otherwise: str, prefix: str) -> None:
        cases = " ".join(f"i32 {at}, label %{prefix}{at}" for at in self.barriers)
        self.text.do(f"switch i32 {position}, label %{otherwise} [{cases}]")

    def vectors(self, resume: str, reached: str) -> None:
        text, ids, lanes = self.text, self.ids, self.shapes.lanes
        linear, frame = text.variable("i64"), text.variable("ptr")
        text.store("i64", "0", linear)
        text.store("ptr", self.slot("frames", 0, "ptr"), frame)
        with (
            text.repeat(0, ids["size2"]) as ids["local2"],
            text.repeat(0, ids["size1"]) as ids["local1"],
            text.repeat(0, ids["size0"], lanes) as ids["local0"],
        ):
            ids["linear0"], ids["frame"] = text.load("i64", linear), text.load("ptr", frame)
            text.store("i64", "0", self.stalls)
            self.flow.reset()
            self.switch(resume, "begin", "resume")
            text.label("begin")
            if self.private_bytes:
                text.clear(ids["frame"], self.private_bytes)
            text.jump("together0")
            self.flow.write(self.private_bytes)
            text.label("paused")
            position = text.load("i32", ids["next"])
            if self.barriers:
                is_first = text.word("icmp eq", ids["linear0"], 0)
                wanted = text.select(is_first, "i32", position, text.load("i32", reached))
                text.doubt(text.let(f"icmp ne i32 {position}, {wanted}"), Doubt.DIVERGENCE)
                text.store("ptr", text.at(ids["frame"], self.slot("frame_bytes")), frame)
            text.store("i32", position, reached)
            text.store("i64", text.word("add", ids["linear0"], lanes), linear)

    def pass_barrier(self, barrier: Barrier) -> None:
        for space in ("global", "local"):
            if barrier.orders(space):
                self.next_interval(space)
        for scan in barrier.scans:
            self.scan(scan)

    def scan(self, scan: Scan) -> None:
        text, type, items = self.text, scan.type, self.ids["items0"]
        given, scanned = (self.slot(name, scan.area, "ptr") for name in ("given", "scanned"))
        width = Values(text, self.shapes, {}, self.ids, None).held(scan.width)
        size, total = self.graph.const(type, 0).bits // 8, text.variable(type)
        with text.repeat(0, items, width) as start:
            with text.repeat(
                start, text.word("llvm.smin", text.word("add", start, width), items)
            ) as index:
                offset = text.word("mul", index, size)
                value, name = text.load(type, text.at(given, offset)), scan.combine
                if name:
                    before = text.load(type, total)
                    if name.startswith("llvm."):
                        both = text.call(
                            type, f"{name}.{suffix(type)}", (type, before), (type, value)
                        )
                    else:
                        both = text.let(f"{name} {type} {before}, {value}")
                    value = text.select(text.word("icmp eq", index, start), type, value, both)
                    text.store(type, value, total)
                text.store(type, value, text.at(scanned, offset))


def write(
    graph: Graph, shapes: Shapes, private_bytes: int, has_local: bool, polls: bool
) -> Written:
    """`private_bytes` are one work-item's, in all planes."""
    return _Kernel(graph, shapes, private_bytes, has_local, polls).write()
