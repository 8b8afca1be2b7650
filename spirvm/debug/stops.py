"""Where a launch stops and why, and what decides that."""

from enum import Enum, auto
from typing import NamedTuple

from spirvm.debug.source_program import Point
from spirvm.diagnostics import Finding
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import Value
from spirvm.memory.source_values import Contents, Datum


class Item(NamedTuple):
    """A work-item."""

    launch: int  # 0, or counts the launches that the kernel enqueued
    number: int  # as `Grid` has it


class Reason(Enum):
    START = auto()
    STEP = auto()
    BREAKPOINT = auto()
    WATCHPOINT = auto()
    FINDING = auto()
    ITEM_FINISHED = auto()
    INTERRUPTED = auto()
    END = auto()


class Watch:
    """Some bytes, or a variable that has no address, as one work-item sees them."""

    def __init__(self, datum: Datum, item: Item, reads: bool = False, writes: bool = True) -> None:
        self.datum, self.item, self.reads, self.writes = datum, item, reads, writes
        self.by: Item | None = None  # the only work-item whose accesses count


class Touch(NamedTuple):
    """An access to what is watched."""

    time: int  # just before it
    item: Item
    point: Point
    writes: bool
    before: Contents
    stored: Value = None  # by that work-item, if it was a plain store
    after: Contents = Contents()

    @property
    def changed(self) -> int:
        """The bits that have another value, or have become defined or undefined."""
        return self.before.bits ^ self.after.bits | self.before.undefined ^ self.after.undefined


class Stop(NamedTuple):
    time: int  # counts the launch's events, which are the same in every replay
    reason: Reason
    item: Item | None = None
    number: int = 0  # of the breakpoint
    finding: Finding | None = None
    touch: Touch | None = None
    note: str = ""
    frame: int = 0  # to select, counted from the innermost


class Goal:
    """Hears of each event, and gives a Stop to pause the launch there."""

    def before(self, point: Point, lanes: Lanes) -> Stop | None:
        return None

    def after(self, touches: dict[Watch, Touch]) -> Stop | None:
        """An instruction has accessed something that is watched."""
        return None

    def found(self, stop: Stop) -> Stop | None:
        return None

    def finished(self, lanes: Lanes) -> Stop | None:
        return None
