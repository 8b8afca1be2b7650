"""A plan's blocks as functions, each built when lanes first reach it."""

from functools import partial

from spirvm.engine.builder import build
from spirvm.engine.plan import Plan
from spirvm.engine.probe import Probe
from spirvm.engine.source import Runner
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import Value


class Blocks:
    """`runners[position]` gives the next position, or else calls on the scheduler.

    It gives `count + position` if the block ran but its lanes part or end there, and
    `2 * count + position` if the scheduler must look first, and then call `body(position)`.
    """

    def __init__(self, plan: Plan, tracks_undefined: bool, probe: Probe | None) -> None:
        """With a probe, every block is run once each time, by exactly the lanes that reach it."""
        self.plan, self.count = plan, len(plan.blocks)
        self._options = tracks_undefined, probe
        self._bodies: dict[int, Runner] = {}
        self.runners: list[Runner] = [partial(self._first_run, at) for at in range(self.count)]
        self.reads = [
            [plan.slots[node] for node in (*reads, *(block.phis if probe else ()))]
            for reads, block in zip(plan.reads, plan.blocks, strict=True)
        ]
        self.passes = [None if probe else plan.passes(at) for at in range(self.count)]
        self._loops: dict[int, tuple[Runner, list[int]]] = {}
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

    def solo(self, header: int) -> tuple[Runner, list[int]]:
        """A loop's function for one lane, and the slots that it reads."""
        from spirvm.engine.solo import build_loop, wanted_slots

        if header not in self._loops:
            loop = self.plan.loop_of[header]
            assert loop
            runner = build_loop(self.plan, loop, self._options[0])
            self._loops[header] = runner, wanted_slots(self.plan, loop)
        return self._loops[header]

    def _most_solo(self, position: int) -> int:
        loop = self.plan.loop_of[position]
        if not loop or loop.start != position or self._options[1]:
            return 0
        from spirvm.engine.solo import most_lanes

        return most_lanes(self.plan, loop)

    def _first_run(self, position: int, lanes: Lanes, slots: dict[int, Value]) -> int:
        body, ask = self.body(position), 2 * self.count + position
        scope = self.plan.holds.get(position)

        def hold(lanes: Lanes, slots: dict[int, Value]) -> int:
            assert scope is not None
            ready = lanes.complete(scope) is True and lanes.batch.rank is None
            return body(lanes, slots) if ready else ask

        def poll(lanes: Lanes, slots: dict[int, Value]) -> int:
            return body(lanes, slots) if lanes.everyone is None else ask

        def repeat(lanes: Lanes, slots: dict[int, Value]) -> int:
            return body(lanes, slots) if lanes.count > most else ask

        most = self._most_solo(position)
        if scope is not None:
            self.runners[position] = hold
        elif position in self.plan.polling_headers:
            self.runners[position] = poll
        else:
            self.runners[position] = repeat if most else body
        return self.runners[position](lanes, slots)
