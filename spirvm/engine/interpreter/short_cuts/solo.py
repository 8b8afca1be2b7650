"""Turns a whole loop into one Python function for a single lane, whose values are plain numbers.

NumPy costs as much for one lane as for a thousand, so a few lanes in a long loop run it in turn.
"""

from collections.abc import Iterator
from functools import partial

from spirvm.engine.interpreter.branching import LAPS, chooser
from spirvm.engine.interpreter.plan import Plan
from spirvm.engine.interpreter.short_cuts.source import (
    MOST_INLINED,
    Operand,
    Runner,
    Source,
    class_name,
)
from spirvm.ir import types
from spirvm.ir.ssa import Block, Edge, Node
from spirvm.ir.types import Space
from spirvm.lanes.packing import only_lane
from spirvm.ops import Code

_ACCESSES = ("OpLoad", "OpStore")
_STEPS = 20_000  # about so many instructions run between two looks at the clock
_MOST_LANES = 32
# Costs for one lane and for an array of a few, in plain Python operations.
_INLINE, _CALL, _BRANCH, _ACCESS = (1, 16), (50, 50), (1, 400), (8, 100)
_SHARED_STORE = (60, 150)  # which observers hear of for each lane on its own


def most_lanes(plan: Plan, loop: range) -> int:
    """Up to how many lanes are quicker through a loop one by one. 0 if they must stay together."""
    blocks = plan.blocks[loop.start : loop.stop]
    nodes = [node for block in blocks for node in block.nodes]
    codes = [*map(plan.code, nodes)]
    if len(nodes) + len(blocks) > MOST_INLINED:
        return 0
    if any(code.holds is not None or code.convergent or code.polls for code in codes):
        return 0
    costs, most = [_BRANCH] * sum(len(block.edges) > 1 for block in blocks), _MOST_LANES
    for node, code in zip(nodes, codes, strict=True):
        if code.cost is None and not _is_private(node):
            costs.append(_SHARED_STORE)
            most = most if node.op == "OpStore" else 1
        elif node.op in _ACCESSES:
            costs.append(_ACCESS)
        else:
            costs.append(_INLINE if (code.component or code).inline else _CALL)
    return max(1, min(most, sum(cost[1] for cost in costs) // (sum(cost[0] for cost in costs) + 8)))


def _is_private(node: Node) -> bool:
    of = node.inputs[0].type if node.inputs else None
    return isinstance(of, types.Pointer) and of.space is Space.PRIVATE


class _Loop(Source):
    def __init__(self, plan: Plan, loop: range, tracks_undefined: bool) -> None:
        super().__init__(plan, tracks_undefined)
        self.loop, self.blocks = loop, plan.blocks[loop.start : loop.stop]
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
        code = self.plan.code(node)
        if code.inline and not code.scalars:
            return code.inline.format(*map(self.name, node.inputs))
        if code.component:
            count, each = types.count_of(node.type), code.component
            return ", ".join(self.computed(each, self.operands(node, at)) for at in range(count))
        if code.inline:
            return self.computed(code, self.operands(node))
        general = self.call(code.call, node.inputs)
        # What has no effect makes plain numbers from plain numbers.
        return general if code.cost is not None and node.inputs else self.settled(node, general)

    def computed(self, code: Code, operands: list[Operand]) -> str:
        general = f"{self.bound(code.call)}(lanes, {', '.join(name for name, _ in operands)})"
        return self.guarded(code, operands, code.inline, general) if code.inline else general

    def is_uniform(self, name: str, wanted: str) -> bool:
        return not self.tracks_undefined or super().is_uniform(name, wanted)

    def access(self, node: Node, chain: Node) -> str:
        """A load or a store that does the work of the access chain before it."""
        function, rest = self.bound(self.plan.code(node).call), [*map(self.name, node.inputs[1:])]
        code = self.plan.code(chain)
        quick = ", ".join(["lanes", "{0}", *rest, f"{code.distance}"])
        plain = ", ".join(["lanes", self.call(code.call, chain.inputs), *rest])
        texts = f"{function}({quick})", f"{function}({plain})"
        return self.guarded(code, self.operands(chain), *texts)

    def statements(self, block: Block) -> Iterator[str]:
        plan = self.plan
        chains = {n for n in block.nodes if plan.code(n).distance and n not in plan.slots}
        chains -= {*block.exit_values()}
        for node in block.nodes:
            chains.difference_update(node.inputs[node.op in _ACCESSES :])
        for node in block.nodes:
            if node.op in _ACCESSES and node.inputs[0] in chains:
                yield f"{self.names[node]} = {self.access(node, node.inputs[0])}"
            elif node not in chains:
                yield f"{self.names[node]} = {self.expression(node)}"

    def follow(self, origin: int, edge: Edge) -> str:
        target, steps = self.plan.position[edge.target], []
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
            lines.append(f"way = {self.call(chooser(exit), exit.inputs)}")
            return lines + [f"if way == {index}: {way}" for index, way in enumerate(ways)]
        value, general = self.name(exit.operands[0]), self.call(chooser(exit), exit.inputs)
        test = f"{value} is True or {value} is not False and {general}"
        return [*lines, f"if {test}: {ways[0]}", f"else: {ways[1]}"]

    def write(self) -> None:
        plan, loop = self.plan, self.loop
        for slot in wanted_slots(plan, loop):
            node = plan.nodes[slot]
            self.lines.append(f"{self.define(node)} = {self.settled(node, f'slots[{slot}]')}")
        for node in self.own:
            self.define(node)
        self.lines += [f"at = {loop.start}", f"for lap in range({_STEPS // (len(self.own) + 1)}):"]
        for position, block in zip(loop, self.blocks, strict=True):
            self.lines.append(f" if at == {position}:")
            self.lines += [f"  {line}" for line in self.block(position, block)]
        self.lines.append(f"slots[{LAPS}] = lap")
        for stop in self.stops:
            changed = [s for s in plan.live(stop) if plan.nodes[s] in self.own] + [*plan.phis(stop)]
            copies = "".join(f"slots[{s}] = {self.names[plan.nodes[s]]}; " for s in changed)
            self.lines.append(f"if at == {stop}: {copies}return {stop}")


def wanted_slots(plan: Plan, loop: range) -> list[int]:
    """What a loop needs at its header."""
    read = {plan.slots[node] for position in loop for node in plan.reads[position]}
    return [
        slot for slot in plan.state(loop.start) if slot in read or plan.defined_at[slot] in loop
    ]


def build_loop(plan: Plan, loop: range, tracks_undefined: bool) -> Runner:
    """The function starts at the header. It gives the position that the lane has come to, and
    leaves its number of laps in the slot `LAPS`."""
    source = _Loop(plan, loop, tracks_undefined)
    source.write()
    return source.compiled(f"loop {loop.start}")
