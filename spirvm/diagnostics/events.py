"""What the engine tells its observers: one event an instruction, for all its lanes.

Nodes, lanes and regions are the engine's own objects, which this package cannot name.
"""

from collections.abc import Callable, Iterable, Mapping
from enum import Enum, IntEnum, IntFlag, auto
from typing import Any, NamedTuple

from spirvm.diagnostics.findings import Finding, Place, Step


class Scope(IntEnum):
    CROSS_DEVICE = 0
    DEVICE = 1
    WORKGROUP = 2
    SUBGROUP = 3
    INVOCATION = 4


class Semantics(IntFlag):
    ACQUIRE = 0x2
    RELEASE = 0x4
    ACQUIRE_RELEASE = 0x8
    SEQUENTIALLY_CONSISTENT = 0x10
    SUBGROUP_MEMORY = 0x80
    WORKGROUP_MEMORY = 0x100
    CROSS_WORKGROUP_MEMORY = 0x200
    IMAGE_MEMORY = 0x800


class Ordering(NamedTuple):
    """A memory scope and the bits of `Semantics`."""

    scope: int
    semantics: int


class Cause(Enum):
    """Something that the engine must notice anyway, to go on safely."""

    OUTSIDE_ALLOCATION = auto()
    WILD_POINTER = auto()
    NULL_POINTER = auto()
    INDEX_PAST_VECTOR = auto()
    MISALIGNED = auto()
    READ_ONLY = auto()
    OUT_OF_SCOPE = auto()
    FREED = auto()
    UNDEFINED_USE = auto()
    ZERO_DIVISOR = auto()
    QUOTIENT_OVERFLOW = auto()
    SIGNED_WRAP = auto()
    UNSIGNED_WRAP = auto()
    FALSE_ASSUMPTION = auto()
    UNREACHABLE = auto()
    PRINTF_FORMAT = auto()
    WORK_GROUP_DIVERGED = auto()
    WORK_GROUP_OPERAND = auto()  # differs within the group, or is out of range
    SUB_GROUP_DIVERGED = auto()
    SUB_GROUP_OPERAND = auto()
    COPY_NOT_AWAITED = auto()
    OUTSIDE_IMAGE = auto()
    IMAGE_FORMAT = auto()
    IMAGE_SAMPLER = auto()
    IMAGE_COORDINATE = auto()
    IMAGE_HANDLE = auto()
    IMAGE_BLOCK = auto()
    PIPE_HANDLE = auto()
    PIPE_PACKET = auto()
    PIPE_BOTH_ENDS = auto()
    PIPE_RESERVATION = auto()
    PIPE_CROWDED = auto()
    PIPE_UNCOMMITTED = auto()
    ENQUEUE_OPERAND = auto()


class Fault(NamedTuple):
    """`steps` starts with the instruction and its first faulty work-item."""

    cause: Cause
    steps: tuple[Step, ...]
    occurrences: int
    place: Place | None
    facts: Mapping[str, Any]  # for the message


class Access(NamedTuple):
    """`size` bytes a lane, inside one watched allocation, just before they move."""

    action: str  # "read", "write", or "update" for an atomic that does both
    node: Any
    region: Any  # a spirvm.memory.region.Region: the allocation, the lanes and their offsets
    size: int
    value: Any = None  # what a plain store writes
    atomic: Ordering | None = None
    copy: Any = None  # the event handle, a lane, of the async copy that makes the access
    written: Callable[[], Any] | None = None  # gives a plain write's bytes: a row a lane, or one


class Barrier(NamedTuple):
    """Whole groups of the `execution` scope, unless they diverged. INVOCATION is a fence."""

    node: Any
    lanes: Any
    execution: int
    ordering: Ordering


class CopiesDone(NamedTuple):
    """Whole work-groups have waited for the async copies of an event handle."""

    node: Any
    lanes: Any
    copy: Any


Findings = Iterable[Finding] | None


class Observer:
    """Watches one launch. It never changes a value and never prints."""

    def __init__(self, launch: Any) -> None:
        self.launch = launch

    def on_batch(self, batch: Any) -> Findings:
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

    def on_end(self, _: None) -> Findings:
        return None
