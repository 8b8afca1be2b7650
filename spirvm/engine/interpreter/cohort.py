"""A cohort is the lanes at one position, with their live values. This is how it splits."""

from collections.abc import Iterable, Sequence

from spirvm.engine.interpreter.plan import Plan
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array
from spirvm.lanes.values import Value

# A value, and the lanes that it spans.
Source = tuple[Value, Lanes]
_ABSENT: Value = (None,)  # told by its identity, as no composite has such a member


class Cohort:
    """A split copies nothing: it leaves values `parked` on the wider lanes that made them.

    One is narrowed into `slots` when a block first reads it. If it was only read, a merge finds
    the same source on every side and has nothing to copy either.

    Just after a branch a cohort is masked: it still spans the lanes from before, of which only
    those in `active` are its own. Instructions know no masks, so it is packed before any has an
    effect.
    """

    __slots__ = ("active", "count", "fetched", "lanes", "left", "parked", "slots", "waste")

    def __init__(self, lanes: Lanes, slots: dict[int, Value], parked: dict[int, Source]) -> None:
        self.lanes, self.slots, self.parked = lanes, slots, parked
        self.fetched: dict[int, Value] = {}
        self.active: Array | None = None
        self.count = lanes.count  # of its own lanes
        self.waste = 0  # the work done for lanes that are not its own
        self.left: int | None = None  # the start of the loop that it has just left

    def fetch(self, wanted: Iterable[int]) -> None:
        """Narrow the parked values among these slots."""
        slots = self.slots
        for slot in wanted:
            if slot not in slots:
                slots[slot] = self.fetched[slot] = self.lanes.take(*self.parked[slot])

    def source(self, slot: int) -> Source:
        value = self.slots.get(slot, _ABSENT)
        if value is _ABSENT or value is self.fetched.get(slot, _ABSENT):
            return self.parked[slot]
        return value, self.lanes

    def value(self, slot: int) -> Value:
        self.fetch((slot,))
        return self.slots[slot]

    def keep(self, active: Array, count: int) -> None:
        self.active, self.count = None if count == self.lanes.count else active, count

    def part(self, positions: Array, live: Iterable[int]) -> "Cohort":
        """Some of the lanes, with these slots parked."""
        source = self.source
        return Cohort(self.lanes.subset(positions), {}, {slot: source(slot) for slot in live})

    def where(self, chosen: Array, live: Iterable[int]) -> "Cohort | None":
        """The lanes that a mask picks, if there are any."""
        positions = chosen.nonzero()[0]
        if len(positions) == self.lanes.count:
            return self
        return self.part(positions, live) if len(positions) else None

    def follow(self, plan: Plan, origin: int, target: int, arguments: Sequence[Value]) -> "Cohort":
        """A cohort on the same lanes, as it would be after one edge of a branch."""
        slots, fetched, live = self.slots, self.fetched, plan.live[target]
        after = Cohort(self.lanes, {s: slots[s] for s in live if s in slots}, self.parked)
        after.slots.update(zip(plan.phis[target], arguments, strict=True))
        if fetched:
            after.fetched = {slot: fetched[slot] for slot in live if slot in fetched}
        loop = plan.program.loop_of[origin]
        after.waste, after.left = self.waste, loop.start if loop and target not in loop else None
        return after

    def packed(self, plan: Plan, position: int) -> "Cohort":
        """The same cohort, with no mask."""
        if self.active is None:
            return self
        part = self.part(self.active.nonzero()[0], plan.state[position])
        phis = plan.phis[position]
        floor = len(plan.program.blocks) if self.left is None else self.left
        # Parking what a loop made would keep every iteration's arrays alive.
        for slot in [s for s in part.parked if plan.defined_at[s] >= floor or s in phis]:
            part.slots[slot] = part.lanes.take(*part.parked.pop(slot))
        if self.left is not None:
            part.lanes.bases.clear()
        return part
