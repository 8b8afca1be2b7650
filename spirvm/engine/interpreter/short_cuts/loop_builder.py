"""Turns a whole loop into one Python function for a single lane, on plain numbers."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

from spirvm.engine.interpreter.cohort import Cohort
from spirvm.engine.interpreter.exits import Slots
from spirvm.engine.interpreter.plan import Plan
from spirvm.engine.interpreter.short_cuts.source import Operand, Source, class_name
from spirvm.engine.interpreter.tuning import Tuning
from spirvm.ir import types
from spirvm.ir.ssa import Block, Edge, Node
from spirvm.ir.types import Space
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.packing import only_lane
from spirvm.ops import Code

_ACCESSES = ("OpLoad", "OpStore")


class Turn(NamedTuple):
    """Where a lane has come to, which is the header again if the loop is not over."""

    position: int
    iterations: int


class SingleLaneLoop:
    def __init__(self, plan: Plan, loop: range, tracks_undefined: bool, tuning: Tuning) -> None:
        self.plan, self.loop, self.tuning = plan, loop, tuning
        self.tracks_undefined, self.most_lanes = tracks_undefined, self._most_lanes()

    def _most_lanes(self) -> int:
        """Up to how many lanes are quicker one by one. 0 if they must stay together."""
        plan, tuning, effects = self.plan, self.tuning, self.plan.program.effects
        blocks = plan.program.blocks[self.loop.start : self.loop.stop]
        if sum(len(block.nodes) + 1 for block in blocks) > tuning.most_generated:
            return 0
        nodes = [node for block in blocks for node in block.nodes]
        if plan.needs_lock_step(self.loop) or any(effects[node].polls for node in nodes):
            return 0
        costs = [tuning.branch_cost for block in blocks if len(block.edges) > 1]
        most = tuning.most_single_lanes
        for node in nodes:
            if not effects[node].pure and not _is_private(node):
                costs.append(tuning.shared_store_cost)
                most = most if node.op == "OpStore" else 1
            elif node.op in _ACCESSES:
                costs.append(tuning.access_cost)
            else:
                inline = (plan.codes[node].component or plan.codes[node]).inline
                costs.append(tuning.inline_cost if inline else tuning.call_cost)
        alone, together = sum(cost[0] for cost in costs), sum(cost[1] for cost in costs)
        return max(1, min(most, together // (alone + tuning.iteration_cost)))

    @cached_property
    def _reads(self) -> list[int]:
        """The slots that the loop needs at its header."""
        plan, loop = self.plan, self.loop
        read = {plan.slots[node] for position in loop for node in plan.reads[position]}
        return [s for s in plan.state[loop.start] if s in read or plan.defined_at[s] in loop]

    @cached_property
    def _function(self) -> Callable[[Lanes, Slots], Turn]:
        source = _Loop(self.plan, self.loop, self.tracks_undefined, self.tuning)
        source.write(self._reads)
        return source.compiled(f"loop {self.loop.start}")

    def run(self, lane: Cohort) -> Turn:
        """Give a turn to a lane that is at the header."""
        lane.fetch(self._reads)
        return self._function(lane.lanes, lane.slots)


def _is_private(node: Node) -> bool:
    of = node.inputs[0].type if node.inputs else None
    return isinstance(of, types.Pointer) and of.space is Space.PRIVATE


class _Loop(Source[Turn]):
    def __init__(self, plan: Plan, loop: range, tracks_undefined: bool, tuning: Tuning) -> None:
        super().__init__(plan, tracks_undefined, tuning)
        self.loop, self.blocks = loop, plan.program.blocks[loop.start : loop.stop]
        self.own = dict.fromkeys(n for block in self.blocks for n in (*block.phis, *block.nodes))
        self.settle = self.bound(partial(only_lane, tracks_undefined=tracks_undefined))
        self.stops = {loop.start: None}  # the positions at which the function may return

    def define(self, node: Node) -> str:
        return self.names.setdefault(node, f"v{len(self.names)}")

    def settled(self, node: Node, text: str) -> str:
        if isinstance(node.type, types.Scalar):
            wanted = class_name(node.type)
            return f"(got if type(got := {text}) is {wanted} else {self.settle}(got))"
        return text if node.type is types.VOID else f"{self.settle}({text})"

    def expression(self, node: Node) -> str:
        code = self.plan.codes[node]
        if code.inline and not code.scalars:
            return code.inline.format(*map(self.name, node.inputs))
        if code.component:
            count, each = types.count_of(node.type), code.component
            return ", ".join(self.computed(each, self.operands(node, at)) for at in range(count))
        if code.inline:
            return self.computed(code, self.operands(node))
        general = self.call(code.call, node.inputs)
        # What has no effect makes plain numbers from plain numbers.
        pure = self.plan.program.effects[node].pure
        return general if pure and node.inputs else self.settled(node, general)

    def computed(self, code: Code, operands: list[Operand]) -> str:
        general = f"{self.bound(code.call)}(lanes, {', '.join(name for name, _ in operands)})"
        return self.guarded(code, operands, code.inline, general) if code.inline else general

    def is_uniform(self, name: str, wanted: str) -> bool:
        return not self.tracks_undefined or super().is_uniform(name, wanted)

    def access(self, node: Node, chain: Node) -> str:
        """A load or a store that does the work of the access chain before it."""
        function, rest = self.bound(self.plan.codes[node].call), [*map(self.name, node.inputs[1:])]
        code = self.plan.codes[chain]
        quick = ", ".join(["lanes", "{0}", *rest, f"{code.distance}"])
        plain = ", ".join(["lanes", self.call(code.call, chain.inputs), *rest])
        texts = f"{function}({quick})", f"{function}({plain})"
        return self.guarded(code, self.operands(chain), *texts)

    def statements(self, block: Block) -> Iterator[str]:
        plan = self.plan
        chains = {n for n in block.nodes if plan.codes[n].distance and n not in plan.slots}
        chains -= {*block.exit_values()}
        for node in block.nodes:
            chains.difference_update(node.inputs[node.op in _ACCESSES :])
        for node in block.nodes:
            if node.op in _ACCESSES and node.inputs[0] in chains:
                yield f"{self.names[node]} = {self.access(node, node.inputs[0])}"
            elif node not in chains:
                yield f"{self.names[node]} = {self.expression(node)}"

    def follow(self, origin: int, edge: Edge) -> str:
        target, steps = self.plan.program.position[edge.target], []
        if edge.arguments:
            phis, values = map(self.define, edge.target.phis), map(self.name, edge.arguments)
            steps.append(f"{', '.join(phis)} = {', '.join(values)}")
        steps.append(f"at = {target}")
        if target not in self.loop or target <= origin:
            self.stops[target] = None
            steps.append("continue" if target in self.loop else "break")
        return "; ".join(steps)

    def block(self, position: int, block: Block) -> list[str]:
        lines = [*self.statements(block)]
        exit, ways = block.exit, [self.follow(position, edge) for edge in block.edges]
        if exit.op == "OpBranch":
            return lines + ways
        if exit.op == "OpSwitch":
            lines.append(f"way = {self.choice(exit)}")
            return lines + [f"if way == {index}: {way}" for index, way in enumerate(ways)]
        value, general = self.name(exit.inputs[0]), self.choice(exit)
        test = f"{value} is True or {value} is not False and {general}"
        return [*lines, f"if {test}: {ways[0]}", f"else: {ways[1]}"]

    def write(self, reads: list[int]) -> None:
        plan, loop = self.plan, self.loop
        for slot in reads:
            node = plan.nodes[slot]
            self.lines.append(f"{self.define(node)} = {self.settled(node, f'slots[{slot}]')}")
        for node in self.own:
            self.define(node)
        iterations = self.tuning.turn_instructions // (len(self.own) + 1) or 1
        self.lines += [f"at = {loop.start}", f"for iteration in range({iterations}):"]
        for position, block in zip(loop, self.blocks, strict=True):
            self.lines.append(f" if at == {position}:")
            self.lines += [f"  {line}" for line in self.block(position, block)]
        self.lines.append(f"turn = {self.bound(Turn)}(at, iteration)")
        for stop in self.stops:
            changed = [s for s in plan.live[stop] if plan.nodes[s] in self.own] + [*plan.phis[stop]]
            copies = "".join(f"slots[{s}] = {self.names[plan.nodes[s]]}; " for s in changed)
            self.lines.append(f"if at == {stop}: {copies}return turn")
