"""Gives a kernel that was enqueued on the device its memory and its arguments."""

from collections.abc import Sequence
from typing import NamedTuple

from spirvm.engine.arguments import Arguments
from spirvm.engine.interpreter.plan import Plan
from spirvm.ir.types import Space
from spirvm.lanes.launch import Launch
from spirvm.lanes.values import Pointer, Value
from spirvm.memory.allocation import Allocation
from spirvm.memory.storage import Storage, Window

_GENERATION = 1 << 57  # between the private addresses of a child and those of its parent
_GENERATIONS = 32


class Inheritance(NamedTuple):
    """What the host's kernel had. A block may have captured any of its addresses and handles."""

    plan: Plan
    arguments: Sequence[object]
    handles: list[object]

    def values(
        self, block: Storage, local_sizes: Sequence[int], depth: int, plan: Plan, launch: Launch
    ) -> list[Value]:
        space = launch.memory
        if space.bits == 64:  # so that a captured private pointer leads to no variable
            space.relocate(set(plan.numbers.values()), (depth % _GENERATIONS + 1) * _GENERATION)
        first, arguments = len(space.allocations), Arguments(self.plan, launch)
        arguments.from_host(self.arguments)
        launch.handles = self.handles
        for allocation in space.allocations[first:]:
            if allocation.owned:
                allocation.size, allocation.initial = 0, None
        captured = Allocation(Space.GLOBAL, "", "the block's captured variables")
        captured.attach(Window(block, 0, len(block.data), read_only=True)).written = False
        own = [captured]
        for index, size in enumerate(local_sizes):
            own.append(Allocation(Space.LOCAL, "", f"the block's local argument {index}", size))
        for allocation in own:
            allocation.address = arguments.addresses.take(allocation.size)
        return [Pointer(space.add(allocation), 0) for allocation in own]
