"""Runs a block as a list of calls: the plain way, with no short cuts and no text to compile."""

from spirvm.engine.interpreter.branching import chooser
from spirvm.engine.interpreter.exits import End, Exit, Runner, Slots, Split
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
_Step = tuple[Call, list[Node], Node | None, int | None, list[Node]]


def _steps(plan: Plan, position: int, quick: bool, probe: Probe | None) -> list[_Step]:
    block, last_use = plan.program.blocks[position], plan.last_uses(position)
    steps: list[_Step] = []
    if probe and (hook := probe.on_entry(block)):
        steps.append((hook, block.phis, None, None, []))
    for node in block.nodes:
        code, inputs, slot = plan.codes[node], node.inputs, plan.slots.get(node)
        call = code.call if quick else code.plain or code.call
        if probe:
            call = call if code.event_only else probe.wrap(node, call)
        elif quick and node not in last_use and slot is None:
            call = code.unused or call
        dead = [operand for operand in dict.fromkeys(inputs) if last_use[operand] is node]
        result = node if node in last_use else None
        steps.append((call, inputs, result, slot, dead))
    if probe and (hook := probe.on_exit(block)):
        steps.append((hook, block.exit.inputs, None, None, []))
    return steps


def stepper(
    plan: Plan, position: int, tracks_undefined: bool, tuning: Tuning, probe: Probe | None
) -> Runner:
    block = plan.program.blocks[position]
    steps = _steps(plan, position, tuning.short_cuts.quick_instructions, probe)
    used = filter(is_constant, operands_of(block))
    constants: dict[Node | None, Value] = {n: plan.constant(n, tracks_undefined) for n in used}
    reads = [(n, plan.slots[n]) for n in (*plan.reads[position], *(block.phis if probe else ()))]
    choose = chooser(block.exit, tuning.few_cases) if len(block.edges) > 1 else None
    end = End(block.exit)

    def run(lanes: Lanes, slots: Slots) -> Exit:
        values = constants.copy()
        for node, read in reads:
            values[node] = slots[read]
        value_of = values.__getitem__
        for call, operands, result, slot, dead in steps:
            values[result] = call(lanes, *map(value_of, operands))
            if slot is not None:
                slots[slot] = values[result]
            for node in dead:
                del values[node]
        if not block.edges:
            return end
        way = choose(lanes, values[block.exit.operand(0, Node)]) if choose else 0
        if type(way) is ndarray:
            return Split(position, way, [[*map(value_of, e.arguments)] for e in block.edges])
        edge = block.edges[not way if type(way) is bool else way]
        target = plan.program.position[edge.target]
        slots.update(zip(plan.phis[target], map(value_of, edge.arguments), strict=True))
        return target

    return run
