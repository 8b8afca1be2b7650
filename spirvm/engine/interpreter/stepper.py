"""Runs a block as a list of calls: the plain way, with no short cuts and no text to compile."""

from spirvm.engine.interpreter.branching import chooser
from spirvm.engine.interpreter.exits import End, Exit, Slots, Split
from spirvm.engine.interpreter.plan import Plan
from spirvm.engine.interpreter.tuning import Tuning
from spirvm.engine.probe import Probe
from spirvm.ir.analysis.liveness import is_constant
from spirvm.ir.program import operands_of
from spirvm.ir.ssa import Node
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import Value, ndarray
from spirvm.ops.code import Call

# A call, its operands, the node that it gives, that node's slot, and the values that then die.
_Step = tuple[Call, list[Node], Node | None, int | None, tuple[Node, ...]]


def _steps(plan: Plan, position: int, quick: bool, probe: Probe | None) -> list[_Step]:
    block, last_use = plan.program.blocks[position], plan.last_uses(position)
    steps: list[_Step] = []
    if probe and (hook := probe.on_entry(block)):
        steps.append((hook, block.phis, None, None, ()))
    for node in block.nodes:
        code, inputs, slot = plan.codes[node], node.inputs, plan.slots.get(node)
        call = code.call if quick else code.plain or code.call
        if probe:
            call = call if code.event_only else probe.wrap(node, call)
        elif quick and node not in last_use and slot is None:
            call = code.unused or call
        dead = tuple([each for each in dict.fromkeys(inputs) if last_use[each] is node])
        result = node if node in last_use else None
        steps.append((call, inputs, result, slot, dead))
    if probe and (hook := probe.on_exit(block)):
        steps.append((hook, block.exit.inputs, None, None, ()))
    return steps


class Stepper:
    """A large kernel has many, and slots take a fraction of the memory of a closure."""

    __slots__ = ("block", "choose", "constants", "plan", "position", "reads", "steps")

    def __init__(
        self, plan: Plan, position: int, tracks_undefined: bool, tuning: Tuning, probe: Probe | None
    ) -> None:
        self.plan, self.position = plan, position
        self.block = block = plan.program.blocks[position]
        self.steps = _steps(plan, position, tuning.short_cuts.quick_instructions, probe)
        self.constants: dict[Node | None, Value] = {
            node: plan.constant(node, tracks_undefined)
            for node in filter(is_constant, operands_of(block))
        }
        reads = (*plan.reads[position], *(block.phis if probe else ()))
        self.reads = tuple([(node, plan.slots[node]) for node in reads])
        self.choose = chooser(block.exit, tuning.few_cases) if len(block.edges) > 1 else None

    def run(self, lanes: Lanes, slots: Slots) -> Exit:
        block, choose, values = self.block, self.choose, self.constants.copy()
        for node, read in self.reads:
            values[node] = slots[read]
        value_of = values.__getitem__
        for call, operands, result, slot, dead in self.steps:
            values[result] = call(lanes, *map(value_of, operands))
            if slot is not None:
                slots[slot] = values[result]
            for node in dead:
                del values[node]
        if not block.edges:
            return End(block.exit)
        way = choose(lanes, values[block.exit.operand(0, Node)]) if choose else 0
        if type(way) is ndarray:
            return Split(self.position, way, [[*map(value_of, e.arguments)] for e in block.edges])
        edge, plan = block.edges[not way if type(way) is bool else way], self.plan
        target = plan.program.position[edge.target]
        slots.update(zip(plan.phis[target], map(value_of, edge.arguments), strict=True))
        return target
