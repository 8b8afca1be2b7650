"""Runs a block as a list of calls: the plain way, with no short cuts and no text to compile."""

from collections.abc import Callable
from typing import Any

from spirvm.engine.interpreter.branching import BRANCH, chooser
from spirvm.engine.interpreter.plan import Plan
from spirvm.engine.interpreter.short_cuts.source import Runner
from spirvm.engine.probe import Probe
from spirvm.ir.ssa import Node
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import Value, ndarray

# A call, its operands, the node that it gives, that node's slot, and the values that then die.
_Step = tuple[Callable[..., Value], list[Node], Node | None, int | None, list[Node]]


def _steps(plan: Plan, position: int, probe: Probe | None) -> list[_Step]:
    block, last_use = plan.blocks[position], plan.last_uses(position)
    steps: list[_Step] = []
    if probe and (hook := probe.on_entry(block)):
        steps.append((hook, block.phis, None, None, []))
    for node in block.nodes:
        code, inputs, slot = plan.code(node), node.inputs, plan.slots.get(node)
        call = code.call if node in last_use or slot is not None else code.unused or code.call
        dead = [operand for operand in dict.fromkeys(inputs) if last_use[operand] is node]
        result = node if node in last_use else None
        call = probe.wrap(node, code.call) if probe and node.op != "Witness" else call
        steps.append((call, inputs, result, slot, dead))
    if probe and (hook := probe.on_exit(block)):
        steps.append((hook, block.exit.inputs, None, None, []))
    return steps


def stepper(plan: Plan, position: int, tracks_undefined: bool, probe: Probe | None) -> Runner:
    block, steps = plan.blocks[position], _steps(plan, position, probe)
    used = filter(plan.is_constant, plan.uses(block))
    constants: dict[Any, Value] = {node: plan.constant(node, tracks_undefined) for node in used}
    reads = [*plan.reads[position], *(block.phis if probe else ())]
    choose = chooser(block.exit) if len(block.edges) > 1 else None

    def run(lanes: Lanes, slots: dict[int, Value]) -> int:
        values = constants.copy()
        for node in reads:  # all first: if one is missing, nothing has happened yet
            values[node] = slots[plan.slots[node]]
        value_of = values.__getitem__
        for call, operands, result, slot, dead in steps:
            values[result] = call(lanes, *map(value_of, operands))
            if slot is not None:
                slots[slot] = values[result]
            for node in dead:
                del values[node]
        way = choose(lanes, values[block.exit.operands[0]]) if choose else 0
        if type(way) is ndarray:
            slots[BRANCH] = way, [[*map(value_of, edge.arguments)] for edge in block.edges]
        elif block.edges:
            edge = block.edges[not way if type(way) is bool else way]
            target = plan.position[edge.target]
            slots.update(zip(plan.phis(target), map(value_of, edge.arguments), strict=True))
            return target
        return len(plan.blocks) + position

    return run
