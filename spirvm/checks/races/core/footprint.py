"""An access in the form that the detector keeps: who touched which bytes, when and how."""

from typing import NamedTuple

import numpy as np

from spirvm.checks.races.core.clocks import Clocks
from spirvm.diagnostics.events import Scope
from spirvm.ir.ssa import Node
from spirvm.ir.types import Space
from spirvm.lanes.events import Access
from spirvm.lanes.linear import Array
from spirvm.memory.region import Spread

# An access's flags are these, over the scope within which it is atomic. Equal flags are one kind.
SCOPE, WRITES, COPIES = 7, 8, 16
PLAIN = int(Scope.INVOCATION)
DEVICE = int(Scope.DEVICE)
PLAIN_WRITE = PLAIN | WRITES


def flags_of(access: Access) -> int:
    writes = 0 if access.action == "read" else WRITES
    if access.atomic is None:
        return writes | PLAIN | (0 if access.copy is None else COPIES)
    scope = min(max(access.atomic.scope, DEVICE), PLAIN)
    if scope == Scope.WORKGROUP:
        # Compilers give OpenCL 1.x atomics this scope, though they are atomic across the device.
        legacy = access.node.op not in ("OpAtomicLoad", "OpAtomicStore", "OpAtomicFlagClear")
        if legacy or access.region.allocation.space is Space.LOCAL:
            scope = DEVICE
    return writes | scope


def may_conflict(these: int, those: int) -> bool:
    """Whether one of two kinds of access writes, and they are not both atomic for everyone."""
    return (these | those) & WRITES != 0 and (these | those) & SCOPE != DEVICE


def lowest_bit(number: int) -> int:
    return number & -number


class Footprint(NamedTuple):
    """It shares its arrays with the engine, and holds neither lanes nor values."""

    time: int
    node: Node
    flags: int
    start: int
    spread: Spread | None
    size: int
    numbers: Array  # of the work-items, less `first`
    first: int
    clocks: Clocks

    @classmethod
    def of(cls, time: int, flags: int, access: Access, clocks: Clocks) -> "Footprint":
        region, grid = access.region, clocks.grid
        if grid.uniform:
            who = region.lanes.index, clocks.first_group * grid.group_size
        else:
            who = region.lanes.items, 0
        start, spread = region.start, region.spread
        return cls(time, access.node, flags, start, spread, access.size, *who, clocks)

    @property
    def items(self) -> Array:
        return self.numbers + self.first

    @property
    def grain(self) -> int:
        """The greatest power of two that divides every lane's first byte and the size."""
        return lowest_bit(self.start | self.size | (self.spread.grain if self.spread else 0))

    def positions(self, unit: int = 1) -> Array:
        if self.spread is None:
            return np.full(len(self.numbers), self.start // unit)
        return self.spread.elements(unit) + self.start // unit
