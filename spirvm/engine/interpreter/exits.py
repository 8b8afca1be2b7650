"""What comes of running a block."""

from collections.abc import Callable
from typing import NamedTuple

from spirvm.ir.ssa import Node
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array
from spirvm.lanes.values import Value


class Split(NamedTuple):
    """The lanes ran the block at `position`, and disagree on where to go."""

    position: int
    ways: Array  # a condition or an edge's index for each lane
    arguments: list[list[Value]]  # for the phis at the end of each edge


class End(NamedTuple):
    """The lanes ran a block that has no successor."""

    terminator: Node


class Queued:
    """The lanes have been put in a run queue, or left at a barrier."""


# An int is the position that all the lanes go to, with its phis already in their slots.
Exit = int | Split | End | Queued
Slots = dict[int, Value]
Runner = Callable[[Lanes, Slots], Exit]
