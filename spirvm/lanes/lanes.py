"""Some lanes of a batch: what an instruction runs on."""

from collections.abc import Callable
from itertools import count
from typing import TypeVar

import numpy as np

from spirvm.diagnostics import Place, Step, WorkItem
from spirvm.diagnostics.events import Cause, Fault, Scope
from spirvm.ir.ssa import Node
from spirvm.lanes.grid import Batch
from spirvm.lanes.launch import Abandoned, Launch
from spirvm.lanes.linear import Array, Base, Memo, pick
from spirvm.lanes.packing import Selection, selection_of, take
from spirvm.lanes.values import Alike, Flags, Form, Masked, Origin, Undefined, ndarray

_T = TypeVar("_T")
_serials = count()
_MOST_ANCESTORS = 8


class Lanes:
    """`index` holds the lanes' ascending positions in their batch."""

    __slots__ = (
        "allocations",
        "ancestors",
        "bases",
        "batch",
        "count",
        "everyone",
        "index",
        "launch",
        "memo",
        "serial",
    )

    def __init__(self, launch: Launch, batch: Batch, index: Array, everyone: "Lanes | None" = None):
        self.launch, self.batch, self.index, self.count = launch, batch, index, len(index)
        self.everyone = everyone  # the whole batch; None if that is what this is
        self.allocations = launch.memory.allocations
        self.bases: dict[int, Base] = {}
        self.memo: Memo = {}
        self.serial = next(_serials)
        self.ancestors: tuple[int, ...] = ()  # the serials of the last few lanes it was cut from

    def at(self, index: Array) -> "Lanes":
        """Other lanes of the same batch."""
        everyone = self.everyone or self
        if len(index) == everyone.count:
            return everyone
        return Lanes(self.launch, self.batch, index, everyone)

    def subset(self, positions: Array) -> "Lanes":
        """The lanes at some ascending positions among these."""
        if len(positions) == self.count:
            return self
        part = self.at(positions if self.everyone is None else pick(self.index, positions))
        part.memo[self.serial] = selection_of(positions)
        part.ancestors = (self.serial, *self.ancestors[:_MOST_ANCESTORS])
        return part

    def within(self, outer: "Lanes") -> Selection:
        """These lanes' positions among others that include them."""
        found: Selection | None = self.memo.get(outer.serial)
        if found is None:
            if outer.everyone is None:
                positions = self.index
            elif self.count * 16 < outer.count:
                positions = outer.index.searchsorted(self.index)
            else:
                positions = pick(outer.once(_positions), self.index)
            found = self.memo[outer.serial] = selection_of(positions)
        return found

    def known_within(self, outer: "Lanes") -> bool:
        """Whether it is plain that other lanes include these."""
        return outer.everyone is None or outer.serial in self.ancestors

    def take(self, value: Alike, outer: "Lanes") -> Alike:
        """These lanes' part of a value that spans others."""
        if outer is self:
            return value
        return take(value, self.within(outer), self.bases)  # type: ignore[return-value]

    def once(self, compute: Callable[["Lanes"], _T]) -> _T:
        """A function of these lanes, remembered."""
        found: _T | None = self.memo.get(compute)
        if found is None:
            found = self.memo[compute] = compute(self)
        return found

    def of_batch(self, per_lane: Array) -> Array:
        return per_lane if self.everyone is None else pick(per_lane, self.index)

    @property
    def items(self) -> Array:
        """The launch-wide work-item numbers."""
        return self.of_batch(self.batch.items)

    @property
    def order(self) -> Array | None:
        """These lanes' positions in the order they take turns, or None if that is ascending."""
        return None if self.batch.rank is None else self.once(_order)

    def groups(self, scope: int) -> tuple[Array, Array]:
        """Each lane's work-group or sub-group within the batch, and the size of every one."""
        return self.once(_sub_groups if scope == Scope.SUBGROUP else _work_groups)

    def complete(self, scope: int) -> Array | bool:
        """Which lanes have their whole work-group or sub-group here, or True if all do."""
        if self.everyone is None:
            return True
        found: Array | bool | None = self.memo.get(("complete", scope))
        if found is None:
            numbers, sizes = self.groups(scope)
            flags = (np.bincount(numbers, minlength=len(sizes)) == sizes).take(numbers)
            found = self.memo["complete", scope] = bool(flags.all()) or flags
        return found

    def work_item(self, position: int) -> WorkItem:
        return self.batch.grid.work_item(self.batch.items.item(self.index.item(position)))

    def first(self, faulty: Flags) -> tuple[int, int]:
        """The position of the first of some lanes, and their number. A scalar means all."""
        if type(faulty) is not ndarray or len(faulty) != self.count:
            return 0, self.count
        return int((faulty != 0).argmax()), int(np.count_nonzero(faulty))

    def fault(
        self,
        cause: Cause,
        node: Node,
        faulty: Flags = True,
        action: str = "at",
        place: Place | None = None,
        others: tuple[Step, ...] = (),
        **facts: object,
    ) -> None:
        """Tell the observers that the `faulty` lanes, of which there is at least one, did wrong."""
        if self.launch.speculating:
            raise Abandoned
        if "on_fault" in self.launch.listeners:
            position, number = self.first(faulty)
            steps = (Step(action, node.site, self.work_item(position)), *others)
            self.launch.notify("on_fault", Fault(cause, steps, number, place, facts))

    def decide(
        self, value: Masked[Form], node: Node, use: str, faulty: Flags | None = None
    ) -> Form:
        """A leaf that is about to matter, as `use` says: reported if undefined, and unwrapped."""
        if type(value) is not Undefined:
            return value
        faulty = value.mask if faulty is None else faulty
        steps, locate = [], None
        origin: Origin | None = value.origin
        while origin is not None:
            steps.append(Step("origin", origin.node.site, None, origin.why))
            locate, origin = origin.place or locate, origin.earlier
        place = locate(self.index.item(self.first(faulty)[0])) if locate else None
        self.fault(value.origin.cause, node, faulty, "use", place, tuple(steps), use=use)
        return value.value


def _positions(lanes: Lanes) -> Array:
    positions = np.empty(lanes.batch.count, np.intp)
    positions[lanes.index] = lanes.batch.shape.lane.values[: lanes.count]
    return positions


def _order(lanes: Lanes) -> Array:
    assert lanes.batch.rank is not None
    return lanes.of_batch(lanes.batch.rank).argsort()


def _work_groups(lanes: Lanes) -> tuple[Array, Array]:
    return lanes.of_batch(lanes.batch.shape.group.values), lanes.batch.shape.group_sizes


def _sub_groups(lanes: Lanes) -> tuple[Array, Array]:
    return lanes.of_batch(lanes.batch.shape.sub_group), lanes.batch.shape.sub_group_sizes
