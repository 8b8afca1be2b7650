"""Variable-length arrays. Each length has an allocation of its own, so bounds stay exact."""

import numpy as np

from spirvm.diagnostics import limits
from spirvm.diagnostics.text import quoted
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Int, Space, Type
from spirvm.lanes.grid import Batch
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.launch import Launch
from spirvm.lanes.linear import Array
from spirvm.lanes.values import (
    MaskedInteger,
    MaskedPointer,
    Value,
    from_integers,
    plain,
    pointer_at,
)
from spirvm.memory.allocation import Allocation
from spirvm.memory.space import Addresses
from spirvm.ops.code import Code, instruction
from spirvm.ops.operands import inputs, typed


class _Array(Allocation):
    """It has copies for a range of lanes only, and is out of scope for those that lack one."""

    __slots__ = ("lanes", "number")

    def __init__(self, node: Node, size: int, lanes: range) -> None:
        name = quoted(node.name) if node.name else f"%{node.id}"
        super().__init__(Space.PRIVATE, node.name, f"array {name}", size)
        self.lanes, self.number = lanes, 0

    def begin_batch(self, launch: Launch, batch: Batch) -> None:
        self._renew(launch, len(self.lanes))
        self.start = -self.lanes.start * self.stride
        self.dead = np.ones(batch.count, bool)

    def forget(self, owners: Array | slice) -> None:
        super().forget(owners if isinstance(owners, slice) else owners - self.lanes.start)


class _Stack:
    """A launch's arrays. A work-item's depth is the number that it has alive."""

    def __init__(self, launch: Launch) -> None:
        self.launch, self.bytes = launch, 0
        self.arrays: dict[tuple[int, Node, int], list[_Array]] = {}  # by depth, node and size
        self.alive: dict[_Array, int] = {}  # with their depths
        self._batch: Batch | None = None
        self._depths = np.zeros(0, np.int64)
        self.addresses = addresses = Addresses(launch.memory.bits, for_arguments=False)
        for each in launch.memory.allocations:
            if addresses.next <= each.address < addresses.end:
                addresses.next = each.address + addresses.room_for(each.size)

    def depths(self, batch: Batch) -> Array:
        if batch is not self._batch:
            self._batch, self._depths, self.alive = batch, np.zeros(batch.count, np.int64), {}
        return self._depths

    def _new(self, node: Node, size: int, lanes: range, batch: Batch) -> _Array:
        limits.PRIVATE_BYTES.check(size)
        self.bytes += size * len(lanes) + batch.count
        limits.ARRAY_BYTES.check(self.bytes)
        array = _Array(node, size, lanes)
        array.address = self.addresses.take(size)
        array.begin_batch(self.launch, batch)
        array.number = self.launch.memory.add(array)
        return array

    def push(self, node: Node, depth: int, size: int, index: Array, batch: Batch) -> int:
        """Gives the allocation's number."""
        first, last = index.item(0), index.item(-1)
        known = self.arrays.setdefault((depth, node, size), [])
        array = next((each for each in known if first in each.lanes and last in each.lanes), None)
        if array is None:  # lanes that come in ever other company share one for the whole batch
            lanes = range(batch.count) if len(known) > 2 else range(first, last + 1)
            known.append(array := self._new(node, size, lanes, batch))
        assert array.dead is not None
        array.dead[index], self.alive[array] = False, depth
        if self.launch.tracks_memory:
            array.forget(index)
        return array.number


def _private_pointer(node: Node, of: Type) -> None:
    node.require(typed(node, of, types.Pointer).space is Space.PRIVATE)


@instruction("OpVariableLengthArrayINTEL")
def allocate(node: Node) -> Code:
    _private_pointer(node, node.type)
    typed(node, inputs(node, 1)[0].type, Int)
    element = node.operand(1, Type).size

    def run(lanes: Lanes, length: MaskedInteger) -> Value:
        stack = lanes.launch.feature(_Stack)
        depths, numbers = stack.depths(lanes.batch), np.zeros(lanes.count, np.int64)
        lengths = plain(lanes.decide(length, node, "as the length of an array"))
        pairs = np.empty((lanes.count, 2), np.uint64)
        pairs[:, 0], pairs[:, 1] = depths[lanes.index], lengths
        kinds, kind_of = np.unique(pairs, axis=0, return_inverse=True)
        for kind, (depth, count) in enumerate(kinds.tolist()):
            here = kind_of.ravel() == kind
            numbers[here] = stack.push(node, depth, count * element, lanes.index[here], lanes.batch)
            lanes.launch.tick()
        depths[lanes.index] += 1
        return pointer_at(from_integers(numbers[:1] if len(kinds) == 1 else numbers), 0)

    return Code(run)


@instruction("OpSaveMemoryINTEL")
def save(node: Node) -> Code:
    """The pointer's address is the depth."""
    _private_pointer(node, node.type)

    def run(lanes: Lanes) -> Value:
        depths = lanes.launch.feature(_Stack).depths(lanes.batch)[lanes.index]
        return pointer_at(0, from_integers(depths))

    return Code(run)


@instruction("OpRestoreMemoryINTEL")
def restore(node: Node) -> Code:
    _private_pointer(node, inputs(node, 1)[0].type)

    def run(lanes: Lanes, saved: MaskedPointer) -> None:
        stack = lanes.launch.feature(_Stack)
        depths = stack.depths(lanes.batch)
        wanted = lanes.decide(saved, node, "to free arrays").offsets()
        depths[lanes.index] = kept = np.clip(wanted, 0, depths[lanes.index])
        for array, depth in list(stack.alive.items()):
            assert array.dead is not None
            array.dead[lanes.index[kept <= depth]] = True
            if array.dead.all():
                del stack.alive[array]

    return Code(run)
