"""All that generated code assumes about a launch. The rest reaches it in slots."""

from typing import NamedTuple

import numpy as np

from spirvm.diagnostics import Kind
from spirvm.ir.types import Space


class Memory(NamedTuple):
    """An allocation. Those that overlap share a `leader`, the one that starts first."""

    space: Space
    leader: int
    read_only: bool
    masked: bool  # whether it may hold undefined bits
    shared: bool  # with the host, which may be writing other parts of it
    shifted: bool  # whether it starts elsewhere than its leader


class PointerArgument(NamedTuple):
    number: int
    at_start: bool


class Variant(NamedTuple):
    checks: frozenset[Kind]
    memories: tuple[Memory, ...]  # by allocation number
    pointers: tuple[PointerArgument, ...]  # each that the arguments hold, in order
    captured: tuple[tuple[int, int, int], ...]  # a by-value struct, an offset, what is there
    followed: tuple[int, ...]  # shared allocations that pointers in memory may lead to
    apart: tuple[tuple[int, int], ...]  # overlapping allocations that it must not use as one
    lanes: int  # the most work-items that one vector may hold
    alone: bool  # whether the launch has one work-item
    assumes_no_wrap: bool  # see Doubt.WRAPS
    assumes_ascending: bool  # see Doubt.INTERLEAVED
    assumes_once: bool  # see Doubt.TWICE
    assumes_one_writer: bool  # see Doubt.REWRITES

    def span(self, number: int) -> int:
        """The key of the range that an allocation of `apart` is used in. Others are leaders."""
        return len(self.memories) + number


class Slot(NamedTuple):
    """A 64-bit word that the launch fills in."""

    name: str
    number: int = 0  # of an allocation, a dimension or an argument's leaf
    size: int = 0  # of an access


class Loop(NamedTuple):
    """One of NumPy's inner loops, by the ufunc's name and its operands' type codes."""

    ufunc: str
    codes: str

    @property
    def sizes(self) -> list[int]:
        return [np.dtype(code).itemsize for code in self.codes]
