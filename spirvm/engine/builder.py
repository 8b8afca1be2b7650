"""Turns a block into one Python function, `run(lanes, slots) -> next position`.

The text is made of numbers, our own names and the `inline` entries of `ops`. No string from a
module ever enters it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from spirvm.engine.branching import BRANCH, branch_on, switch_on
from spirvm.engine.plan import Plan
from spirvm.engine.probe import Probe
from spirvm.ir import types
from spirvm.ir.ssa import Edge, Node, Variable
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import Pointer, Value
from spirvm.ops.lanewise import scalar_class

Runner = Callable[[Lanes, dict[int, Value]], int]
_CLASSES = {cls.__name__: cls for cls in (Pointer, np.float16, np.float32, np.float64)}
_MOST_INLINED = 2000  # nodes in a block; past it, compiling the short cuts costs too much


def _class_name(of: types.Type) -> str:
    assert isinstance(of, types.Leaf)
    return "Pointer" if isinstance(of, types.Pointer) else scalar_class(of).__name__


class _Builder:
    def __init__(self, plan: Plan, position: int, tracks_undefined: bool, probe: Probe | None):
        self.plan, self.position, self.block = plan, position, plan.blocks[position]
        self.tracks_undefined, self.probe = tracks_undefined, probe
        self.scope: dict[str, Any] = dict(_CLASSES)
        self.lines: list[str] = []
        self.names: dict[Node, str] = {}
        self.classes: dict[Node, str] = {}  # of the constants
        self.free: list[str] = []
        self.repeats = plan.loop_of[position] is not None and len(self.block.nodes) < _MOST_INLINED

    def bound(self, value: Any) -> str:
        name = f"k{len(self.scope)}"
        self.scope[name] = value
        return name

    def name(self, node: Node) -> str:
        if node not in self.names:
            plan = self.plan
            if isinstance(node, Variable) and node in plan.numbers:
                value = Pointer(plan.numbers[node], 0)
            else:
                value = plan.globals.value(node, self.tracks_undefined)
            self.classes[node] = type(value).__name__
            self.names[node] = repr(value) if type(value) in (int, bool) else self.bound(value)
        return self.names[node]

    def define(self, node: Node) -> str:
        """Reusing names lets go of each array as soon as it is dead."""
        self.names[node] = self.free.pop() if self.free else f"v{len(self.lines)}"
        return self.names[node]

    def expression(self, node: Node, used: bool) -> str:
        code, inputs = self.plan.code(node), node.inputs
        names = [self.name(operand) for operand in inputs]
        if code.inline and not code.scalars and not self.probe:
            return code.inline.format(*names)
        plain = code.call if used else code.unused or code.call
        call = self.bound(self.probe.wrap(node, code.call) if self.probe else plain)
        general = f"{call}({', '.join(['lanes', *names])})"
        if not code.inline or not self.repeats or self.probe:
            return general
        guards: dict[str, None] = {}
        for operand, name in zip(inputs, names, strict=True):
            wanted = _class_name(operand.type)
            if self.classes.get(operand) != wanted:
                guards[f"type({name}) is {wanted}"] = None
        guard = " and ".join([*guards, *[(code.guard or "").format(*names)] * bool(code.guard)])
        return f"({code.inline.format(*names)}) if {guard or True} else {general}"

    def hook(self, function: Callable[..., None] | None, nodes: list[Node]) -> None:
        if function:
            self.lines.append(f"{self.bound(function)}(lanes, {', '.join(map(self.name, nodes))})")

    def body(self) -> None:
        plan, block = self.plan, self.block
        reads = dict.fromkeys([*plan.reads[self.position], *(block.phis if self.probe else ())])
        for node in reads:  # all at the top: if one is missing, nothing has happened yet
            self.lines.append(f"{self.define(node)} = slots[{plan.slots[node]}]")
        self.hook(self.probe.on_entry(block) if self.probe else None, block.phis)
        last_use = {operand: node for node in block.nodes for operand in node.inputs}
        for node in (*block.exit.inputs, *(a for edge in block.edges for a in edge.arguments)):
            last_use[node] = block.exit
        for node in block.nodes:
            expression = self.expression(node, node in last_use or node in plan.slots)
            for operand in dict.fromkeys(node.inputs):
                if last_use[operand] is node and not plan.is_constant(operand):
                    self.free.append(self.names[operand])
            targets = [self.define(node)] if node in last_use else []
            targets += [f"slots[{plan.slots[node]}]"] if node in plan.slots else []
            self.lines.append(" = ".join([*targets, expression]))
        self.hook(self.probe.on_exit(block) if self.probe else None, block.exit.inputs)

    def follow(self, edge: Edge) -> str:
        pairs = zip(edge.target.phis, edge.arguments, strict=True)
        copies = [f"slots[{self.plan.slots[phi]}] = {self.name(value)}; " for phi, value in pairs]
        return f"{''.join(copies)}return {self.plan.position[edge.target]}"

    def exit(self) -> None:
        """A result past the last position asks the scheduler to finish this block."""
        exit, edges = self.block.exit, self.block.edges
        if exit.op == "OpBranch":
            self.lines.append(self.follow(edges[0]))
            return
        if edges:
            chooser = branch_on(exit) if exit.op == "OpBranchConditional" else switch_on(exit)
            value = self.name(exit.operands[0])
            way = f"{self.bound(chooser)}(lanes, {value})"
            if exit.op == "OpBranchConditional":
                self.lines.append(f"way = {value} if type({value}) is bool else {way}")
                self.lines.append(f"if way is True: {self.follow(edges[0])}")
                self.lines.append(f"if way is False: {self.follow(edges[1])}")
            else:
                self.lines += [f"way = {way}", "if type(way) is int:"]
                self.lines += [f" if way == {n}: {self.follow(e)}" for n, e in enumerate(edges)]
            values = ("[" + ", ".join(map(self.name, edge.arguments)) + "]" for edge in edges)
            self.lines.append(f"slots[{BRANCH}] = way, [{', '.join(values)}]")
        self.lines.append(f"return {len(self.plan.blocks) + self.position}")


def build(plan: Plan, position: int, tracks_undefined: bool, probe: Probe | None) -> Runner:
    builder = _Builder(plan, position, tracks_undefined, probe)
    builder.body()
    builder.exit()
    source = "def run(lanes, slots):\n " + "\n ".join(builder.lines)
    exec(compile(source, f"<block {position}>", "exec"), builder.scope)
    runner: Runner = builder.scope["run"]
    return runner
