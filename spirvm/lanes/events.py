"""What the engine tells its observers: one event an instruction, for all its lanes."""

from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from spirvm.diagnostics import Finding
from spirvm.diagnostics.events import Fault, Ordering
from spirvm.ir.ssa import Node
from spirvm.lanes.grid import Batch
from spirvm.lanes.linear import Array, Ints
from spirvm.lanes.values import Value

if TYPE_CHECKING:  # a launch holds its observers, whose events lead back to it
    from spirvm.lanes.lanes import Lanes
    from spirvm.lanes.launch import Launch
    from spirvm.memory.region import Region


class Wait(IntEnum):
    """What of its parent a child waits for: the CLK_ENQUEUE_FLAGS_ values."""

    NONE = 0
    KERNEL = 1
    WORK_GROUP = 2


class Access(NamedTuple):
    """`size` bytes a lane, inside one watched allocation, just before they move."""

    action: str  # "read", "write", or "update" for an atomic that does both
    node: Node
    region: "Region"  # the allocation, the lanes and their offsets
    size: int
    value: Value = None  # what a plain store writes
    atomic: Ordering | None = None
    copy: Ints | None = None  # the event handle, a lane, of the async copy that makes the access
    written: Callable[[], Array] | None = None  # a plain write's bytes: a row a lane, or one


class Barrier(NamedTuple):
    """Whole groups of the `execution` scope, unless they diverged. INVOCATION is a fence."""

    node: Node
    lanes: "Lanes"
    execution: int
    ordering: Ordering


class CopiesDone(NamedTuple):
    """Whole work-groups have waited for the async copies of an event handle."""

    node: Node
    lanes: "Lanes"
    copy: Ints


class Entry(NamedTuple):
    """Lanes start a call that has a `restrict` parameter."""

    node: Node
    lanes: "Lanes"


Findings = Iterable[Finding] | None


class Observer:
    """Watches one launch. It never changes a value and never prints."""

    def __init__(self, launch: "Launch") -> None:
        self.launch = launch

    def on_batch(self, batch: Batch) -> Findings:
        """A batch is about to start, with fresh local and private memory."""
        return None

    def on_fault(self, fault: Fault) -> Findings:
        return None

    def on_access(self, access: Access) -> Findings:
        """Called only for allocations that some observer has marked `watched`."""
        return None

    def on_barrier(self, barrier: Barrier) -> Findings:
        return None

    def on_copies_done(self, done: CopiesDone) -> Findings:
        return None

    def on_entry(self, entry: Entry) -> Findings:
        return None

    def on_end(self, _: None) -> Findings:
        return None
