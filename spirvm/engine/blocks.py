"""A plan's blocks as functions, each built when lanes first reach it."""

from functools import partial

from spirvm.engine.builder import Runner, build
from spirvm.engine.plan import Plan
from spirvm.engine.probe import Probe
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import Value


class Blocks:
    """`runners[position]` gives the next position, or else calls on the scheduler.

    It gives `count + position` if the block ran but its lanes part or end there, and
    `2 * count + position` if the scheduler must look first, and then call `body(position)`.
    """

    def __init__(self, plan: Plan, tracks_undefined: bool, probe: Probe | None) -> None:
        self.plan, self.count = plan, len(plan.blocks)
        self._options = tracks_undefined, probe
        self._bodies: dict[int, Runner] = {}
        self.runners: list[Runner] = [partial(self._first_run, at) for at in range(self.count)]
        self.reads = [
            [plan.slots[node] for node in (*reads, *(block.phis if probe else ()))]
            for reads, block in zip(plan.reads, plan.blocks, strict=True)
        ]
        # Lanes that go to one of these are simply done.
        self.endings = {
            at
            for at, block in enumerate(plan.blocks)
            if not block.nodes and block.exit.op == "OpReturn" and not probe
        }

    def body(self, position: int) -> Runner:
        if position not in self._bodies:
            self._bodies[position] = build(self.plan, position, *self._options)
        return self._bodies[position]

    def _first_run(self, position: int, lanes: Lanes, slots: dict[int, Value]) -> int:
        body, ask = self.body(position), 2 * self.count + position
        scope = self.plan.holds.get(position)

        def hold(lanes: Lanes, slots: dict[int, Value]) -> int:
            assert scope is not None
            ready = lanes.complete(scope) is True and lanes.batch.rank is None
            return body(lanes, slots) if ready else ask

        def poll(lanes: Lanes, slots: dict[int, Value]) -> int:
            return body(lanes, slots) if lanes.everyone is None else ask

        polls = position in self.plan.polling_headers
        self.runners[position] = hold if scope is not None else poll if polls else body
        return self.runners[position](lanes, slots)
