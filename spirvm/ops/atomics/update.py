"""Applies an atomic read-modify-write to one region of memory."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spirvm.ir.ssa import Node
from spirvm.ir.types import Leaf, Space
from spirvm.lanes.linear import Array, Ints
from spirvm.lanes.values import (
    MaskedNumber,
    Number,
    Plain,
    Undefined,
    as_array,
    from_array,
    undefined,
)
from spirvm.memory.allocation import view_as
from spirvm.memory.region import Region
from spirvm.memory.storage import Bytes
from spirvm.ops.atomics.serial import Queues, Scan, stepwise

_CLEARING = stepwise(np.bitwise_and)


class Update(NamedTuple):
    """`scan` is the meaning. `combine` and `scalar` are short cuts, which must agree with it."""

    scan: Scan
    scalar: Callable[..., int] | None = None  # of the old value and the operands, not yet wrapped
    combine: np.ufunc | None = None  # for when nobody wants the old values
    kind: str = "u"  # of the dtype that `combine` and `scalar` work on
    keeps: Callable[[Array], Array] | None = None  # the old bits that outlast an operand


def _cells(region: Region, data: Bytes, dtype: np.dtype) -> tuple[Array, Ints]:
    """Bytes as elements, and each lane's index among them, or the one index of all."""
    unit = dtype.itemsize
    if region.grain & unit - 1:
        cells, unit = np.ndarray(len(data) - unit + 1, dtype, data, 0, (1,)), 1
    elif data is region.allocation.storage.data:
        cells = region.allocation.view(dtype)
    else:
        cells = view_as(data, dtype)
    return cells, region.start // unit if region.spread is None else region.positions(unit)


class Updater:
    """One instruction's updates. Operands are bare, and span the region's lanes."""

    def __init__(self, node: Node, of: Leaf, update: Update) -> None:
        self.node, self.of, self.update = node, of, update
        self.dtype = np.dtype(f"{update.kind}{of.size}")

    def fetch(self, region: Region, *operands: Number) -> MaskedNumber:
        """Gives the value that each lane found."""
        lanes, storage, of = region.lanes, region.allocation.storage, self.of
        cells, index = _cells(region, storage.data, of.raw)
        if lanes.count == 1 and self.update.scalar and storage.defined is None:
            if all(type(operand) is int for operand in operands) and type(index) is int:
                old = cells.item(index)
                new = self.update.scalar(old, *operands) & of.mask
                if new != old:
                    cells[index] = new
                    lanes.launch.changes += 1
                return old
        distinct = region.spread is not None and region.spread.step > 0
        queues = Queues(index, lanes.count, lanes.order, distinct)
        arrays = [queues.sort(as_array(operand, of.dtype).view(of.raw)) for operand in operands]
        initial = cells[queues.cells]
        before, final = queues.shift(initial, self.update.scan(queues, initial, *arrays))
        if (final != initial).any():
            cells[queues.cells] = final
            lanes.launch.changes += 1
        found = from_array(queues.unsort(before).view(of.dtype))
        return found if storage.defined is None else self._masked(region, queues, found, arrays[0])

    def apply(self, region: Region, *operands: Number) -> None:
        """The same effect on memory as `fetch`."""
        lanes, storage, combine = region.lanes, region.allocation.storage, self.update.combine
        ordered = self.dtype.kind == "f"
        if (
            combine is None
            or lanes.count == 1
            or storage.defined is not None
            or (ordered and (lanes.order is not None or region.spread is None))
        ):
            self.fetch(region, *operands)
            return
        cells, index = _cells(region, storage.data, self.dtype)
        values = as_array(operands[0], self.of.dtype).view(self.dtype)
        if type(index) is int:
            old = cells[index]
            cells[index] = combine.reduce(
                np.broadcast_to(values, lanes.count), dtype=self.dtype, initial=old
            )
            changed = cells[index] != old
        elif combine is np.add or combine is np.subtract:
            combine.at(cells, index, values if len(values) > 1 else values[0])
            changed = values.any()
        else:
            old = cells[index]
            combine.at(cells, index, values if len(values) > 1 else values[0])
            changed = (cells[index] != old).any()
        lanes.launch.changes += bool(changed)

    def _masked(
        self, region: Region, queues: Queues, found: Plain, operands: Array
    ) -> MaskedNumber:
        """Undefined bits stay in a cell until an operand overrides them."""
        lanes, allocation, keeps = region.lanes, region.allocation, self.update.keeps
        assert allocation.storage.defined is not None
        defined, _ = _cells(region, allocation.storage.defined, self.of.raw)
        initial = ~defined[queues.cells]
        if not initial.any():
            return found
        if keeps:
            after = _CLEARING(queues, initial, keeps(operands))
        else:
            whole = (initial != 0).astype(self.of.raw) * self.of.mask
            after = np.broadcast_to(queues.each(whole), queues.count)
        before, final = queues.shift(initial, after)
        mask = queues.unsort(before)
        value = undefined(
            found, mask, region.unwritten(self.node, "reads", [(0, self.of.size, mask)])
        )
        if not lanes.launch.tracks_memory:
            value, final = found, final & 0
        elif not keeps and allocation.space is Space.GLOBAL and type(value) is Undefined:
            # The host may read the result, and no check would see that.
            value = lanes.decide(value, self.node, "in an atomic update of global memory")
            final = final & 0
        defined[queues.cells] = ~final
        allocation.note_defined(self.of.size * len(final))
        return value
