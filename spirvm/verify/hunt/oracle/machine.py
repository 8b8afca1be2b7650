"""Memory, which knows what is unwritten, gone or raced for, and the work-items that use it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum

from spirvm.verify.hunt.oracle.types import (
    ULONG,
    Array,
    NoResult,
    Number,
    Record,
    Type,
    Value,
    require,
)

UNWRITTEN = -1
_OFFSET_BITS = 32  # an address is a block's number above an offset


class Space(IntEnum):
    """The shared ones have the values of their fence flags."""

    PRIVATE = 0
    LOCAL = 1
    GLOBAL = 2
    CONSTANT = 4


@dataclass
class Block:
    cells: list[int]
    space: Space
    # By offset: the work-item, its barriers so far, whether it wrote, and whether atomically.
    accesses: dict[int, set[tuple["WorkItem", int, bool, bool]]] = field(default_factory=dict)


class Memory:
    def __init__(self, most_steps: int) -> None:
        self.blocks = [Block([], Space.CONSTANT)]  # for the null pointer
        self.steps_left = most_steps
        self.had_atomics = False

    def allocate(self, cells: list[int], space: Space = Space.PRIVATE) -> int:
        self.blocks.append(Block(cells, space))
        return len(self.blocks) - 1 << _OFFSET_BITS

    def find(self, address: int, size: int = 0) -> tuple[Block, int]:
        index, offset = divmod(address, 1 << _OFFSET_BITS)
        if not 0 < index < len(self.blocks) or offset + size > len(self.blocks[index].cells):
            raise NoResult("an address is out of bounds")
        return self.blocks[index], offset

    def require_related(self, first: int, second: int) -> None:
        require(self.find(first)[0] is self.find(second)[0], "addresses of two objects")


def encode(type: Type, value: Value) -> list[int]:
    if isinstance(type, Array | Record):
        return list(value)
    each = type if isinstance(type, Number) else ULONG
    width = (each.bits + 7) // 8
    data = b"".join(part.to_bytes(width, "little", signed=each.signed) for part in value)
    return [*data, *[UNWRITTEN] * (type.size - len(data))]


def decode(type: Type, cells: list[int]) -> Value:
    if isinstance(type, Array | Record):
        return tuple(cells)
    each = type if isinstance(type, Number) else ULONG
    width = (each.bits + 7) // 8
    try:
        data = bytes(cells[: width * each.count])
    except ValueError:
        raise NoResult("a read of unwritten memory") from None
    require(each.bits > 1 or data[0] < 2, "a bool that is neither true nor false")
    starts = range(0, len(data), width)
    return tuple(
        int.from_bytes(data[at : at + width], "little", signed=each.signed) for at in starts
    )


@dataclass(eq=False)
class WorkItem:
    memory: Memory
    id: int
    global_size: int
    local_size: int
    sub_group_size: int
    shared: dict[int, int]  # the addresses of variables that are not private, by their numbers
    barriers: dict[Space, int] = field(default_factory=lambda: dict.fromkeys(Space, 0))
    answers: dict[object, Value] = field(default_factory=dict)  # of this statement's collectives

    @property
    def group(self) -> int:
        return self.id // self.local_size

    @property
    def local_id(self) -> int:
        return self.id % self.local_size

    def _touch(self, address: int, size: int, writes: bool, atomic: bool) -> tuple[Block, int]:
        block, offset = self.memory.find(address, size)
        if block.space is Space.CONSTANT:
            require(not writes, "a write to constant memory")
        elif block.space is not Space.PRIVATE:
            now = self.barriers[block.space]
            for at in range(offset, offset + size):
                earlier = block.accesses.setdefault(at, set())
                for other, then, wrote, atomically in earlier:
                    if other is not self and (wrote or writes) and not (atomic and atomically):
                        require(other.group == self.group and then < now, "a data race")
                earlier.add((self, now, writes, atomic))
        return block, offset

    def load(self, type: Type, address: int, atomic: bool = False) -> Value:
        size = type.size
        block, offset = self._touch(address, size, False, atomic)
        return decode(type, block.cells[offset : offset + size])

    def store(self, type: Type, address: int, value: Value, atomic: bool = False) -> None:
        size = type.size
        block, offset = self._touch(address, size, True, atomic)
        block.cells[offset : offset + size] = encode(type, value)


@dataclass
class Frame:
    item: WorkItem
    variables: list[int]  # addresses
    at: int = 0
    result: Value | None = None


# It gives the label to go to, if not to the next one.
Statement = Callable[[Frame], object]


@dataclass
class Function:
    result: Type
    parameters: list[Type]
    variables: list[Type] = field(default_factory=list)  # the parameters first
    statements: list[Statement] = field(default_factory=list)
    labels: dict[object, int] = field(default_factory=dict)

    def enter(self, item: WorkItem, arguments: list[Value]) -> Frame:
        require(self.statements, "a call of a function with no body")
        frame = Frame(item, [item.memory.allocate([UNWRITTEN] * v.size) for v in self.variables])
        for type, address, value in zip(self.parameters, frame.variables, arguments, strict=False):
            item.store(type, address, value)
        return frame

    def resume(self, frame: Frame) -> None:
        memory = frame.item.memory
        while frame.at < len(self.statements):
            memory.steps_left -= 1
            require(memory.steps_left > 0, "it runs too long")
            label = self.statements[frame.at](frame)
            frame.item.answers.clear()
            frame.at = frame.at + 1 if label is None else self.labels[label]
        for address in frame.variables:
            memory.find(address)[0].cells.clear()


@dataclass
class Meeting(Exception):
    """A work-item must wait for its group. Its statement is run again once it has the answer."""

    site: object
    of_sub_group: bool
    arguments: list[Value]
    answer: Callable[[list[list[Value]], int], Value]  # from everyone's arguments, and one's place
    fences: int = 0
