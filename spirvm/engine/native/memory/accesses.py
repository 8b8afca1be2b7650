"""The details of operations on memory.

`access` announces one, to be screened. Then `read`, `write` and `atomic` move its leaves. The
first two arguments of each are an allocation's number and an offset.
"""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from spirvm.engine.native.graph.building import Graph
from spirvm.engine.native.graph.ops import Op
from spirvm.engine.native.graph.simplifying import choices_of
from spirvm.engine.native.graph.ufuncs import resized

ON_MEMORY = frozenset("access read write atomic lifetime".split())


class Plane(Enum):
    BITS = "data"
    MASK = "defined"  # as in a Storage; `read` and `write` deal in its inverse


class Action(Enum):
    READ = "read"
    WRITE = "write"
    UPDATE = "update"


class Atomic:
    """One site, by LLVM's name for its update."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.locked = False  # whether another thread may update the same bytes


class Access(NamedTuple):
    action: Action
    size: int
    alignment: int
    atomic: Atomic | None = None
    plain: bool = True  # False for an atomic store, and if it spans padding


class Saved(NamedTuple):
    """Of `save`, which comes before each write to memory that outlives the launch."""

    number: int
    size: int
    masked: bool
    shared: bool


class Marked(NamedTuple):
    """Of `mark`, which sets a bit for each cell of an access."""

    leader: int
    cell: int  # in bytes
    cells: int


def moved(graph: Graph, offset: Op, distance: int) -> Op:
    return graph.make("add", "i64", offset, graph.const("i64", distance))


def piece(graph: Graph, whole: Op, start: int, bits: int) -> Op:
    """Some of an integer's bits."""
    shifted = graph.make("lshr", whole.type, whole, graph.const(whole.type, start))
    return resized(graph, shifted, f"i{bits}")


def joined(graph: Graph, parts: Sequence[Op]) -> Op:
    """The first is the lowest."""
    type, start = f"i{sum(part.bits for part in parts)}", 0
    whole = graph.const(type, 0)
    for part in parts:
        shifted = graph.make("shl", type, resized(graph, part, type), graph.const(type, start))
        whole, start = graph.make("or", type, whole, shifted), start + part.bits
    return whole


def regrouped(graph: Graph, parts: Sequence[Op], bits: int) -> list[Op]:
    """The same bits, in integers of another width."""
    width = parts[0].bits
    if width >= bits:
        return [piece(graph, part, at, bits) for part in parts for at in range(0, width, bits)]
    each = bits // width
    return [joined(graph, parts[at : at + each]) for at in range(0, len(parts), each)]


def candidates(number: Op) -> list[int] | None:
    """The allocations that a pointer may be in, or None if one is still to be located."""
    found = [choice.literal for choice in choices_of(number)]
    known = [each for each in found if each is not None]
    return sorted(known) if len(known) == len(found) else None
