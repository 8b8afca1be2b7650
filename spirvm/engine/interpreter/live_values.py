"""The values that the running block holds, read from Python's own stack.

So a launch keeps nothing for the sake of its findings. Only the values that the program still needs
are given, which are the same whichever way the block is being run.
"""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple

from spirvm.engine.interpreter import stepper
from spirvm.engine.interpreter.cohort import Cohort
from spirvm.engine.interpreter.plan import Plan
from spirvm.engine.interpreter.short_cuts.source import Layout
from spirvm.ir.analysis.liveness import is_constant
from spirvm.ir.ssa import Block, Node
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import Value


class Live(NamedTuple):
    lanes: Lanes
    values: dict[Node, Value]  # across those lanes


def _needed(plan: Plan, block: Block, node: Node) -> Iterator[Node]:
    """What has a value just before a node runs, and is used by it or after it."""
    later = [] if node is block.exit else block.nodes[block.nodes.index(node) :]
    needed = {*block.exit_values(), *(operand for each in later for operand in each.inputs)}
    for edge in block.edges:
        needed.update(plan.nodes[slot] for slot in plan.live[plan.program.position[edge.target]])
    for each in needed.difference(later):
        # A single lane's loop folds an access chain into its load or store.
        is_folded = each in plan.codes and plan.codes[each].distance and each not in plan.slots
        if not is_constant(each) and not is_folded:
            yield each


def _frames() -> Iterator[FrameType]:
    frame = sys._getframe(1).f_back
    while frame:
        yield frame
        frame = frame.f_back


def _held(plan: Plan, frame: FrameType, node: Node) -> tuple[Block, dict[Node, Value]] | None:
    """The block that a frame runs, and what is in its variables, if it has come to that node."""
    local, layout = frame.f_locals, frame.f_globals.get("layout")
    if not isinstance(layout, Layout):
        block = local["block"]
        is_there = node is block.exit or (node in block.nodes and local["operands"] == node.inputs)
        return (block, local["values"]) if is_there else None
    if layout.position is None:
        block, names = plan.program.blocks[local["at"]], layout.names
        is_there = node is block.exit or node in block.nodes
    else:  # names are used again, but a value that has a slot is also in it
        block = plan.program.blocks[layout.position]
        names = {each: name for each, name in layout.names.items() if each not in plan.slots}
        is_there = node is layout.nodes.get(frame.f_lineno, block.exit)
    return (
        (block, {n: local[name] for n, name in names.items() if name in local})
        if is_there
        else None
    )


def live_at(plan: Plan, node: Node) -> Live | None:
    """None unless this thread is in the middle of running that node."""
    frames = _frames()
    for frame in frames:
        is_stepper = frame.f_globals is vars(stepper) and frame.f_code.co_name == "run"
        if is_stepper or isinstance(frame.f_globals.get("layout"), Layout):
            break
    else:
        return None
    slots, caller = frame.f_locals["slots"], (v for f in frames for v in f.f_locals.values())
    cohort = next((each for each in caller if type(each) is Cohort and each.slots is slots), None)
    if not cohort or not (found := _held(plan, frame, node)):
        return None
    (block, held), values = found, {}
    for each in _needed(plan, block, node):
        if each in held:
            values[each] = held[each]
        elif (slot := plan.slots.get(each, -1)) in slots:
            values[each] = slots[slot]
        elif slot in cohort.parked:
            values[each] = cohort.lanes.take(*cohort.parked[slot])
    return Live(cohort.lanes, values)
