"""The faults that instructions notice, and the scopes and orderings of synchronisation."""

from collections.abc import Mapping
from enum import Enum, IntEnum, IntFlag, auto
from typing import NamedTuple

from spirvm.diagnostics.findings import Place, Step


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
    NULL_CALL = auto()
    WILD_CALL = auto()
    INDEX_PAST_VECTOR = auto()
    INDEX_PAST_ARRAY = auto()  # but inside the allocation
    MISALIGNED = auto()
    POINTER_MISALIGNED = auto()  # less aligned than its decoration says
    PAST_MAX_OFFSET = auto()
    READ_ONLY = auto()
    ACCESS_RULED_OUT = auto()  # by NoWrite or NoReadWrite
    WRONG_SPACE = auto()
    PRIVATE_ATOMIC = auto()
    UNRELATED_POINTERS = auto()
    OUT_OF_SCOPE = auto()
    FREED = auto()
    UNDEFINED_USE = auto()
    ZERO_DIVISOR = auto()
    QUOTIENT_OVERFLOW = auto()
    SIGNED_WRAP = auto()
    UNSIGNED_WRAP = auto()
    FAST_MATH = auto()
    DEVICE_CHOICE = auto()  # a result that OpenCL leaves to the device
    FALSE_ASSUMPTION = auto()
    NOT_UNIFORM = auto()
    FAILED_ASSERTION = auto()
    UNREACHABLE = auto()
    PRINTF_FORMAT = auto()
    PRINTF_LAX = auto()  # undefined, but with an evident meaning
    WORK_GROUP_DIVERGED = auto()
    WORK_GROUP_OPERAND = auto()  # differs within the group, or is out of range
    WORK_GROUP_ITERATIONS = auto()
    SUB_GROUP_ITERATIONS = auto()
    UNPAIRED_HALF = auto()  # of a split barrier
    SUB_GROUP_DIVERGED = auto()
    SUB_GROUP_OPERAND = auto()
    UNDERFENCED_REDUCTION = auto()
    COPY_NOT_AWAITED = auto()
    COPY_STRIDE = auto()
    COPY_EVENT = auto()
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
    facts: Mapping[str, object]  # for the message
