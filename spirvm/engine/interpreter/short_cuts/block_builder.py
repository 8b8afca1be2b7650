"""Compiles a hot block to one Python function."""

from spirvm.engine.interpreter.exits import End, Exit, Runner, Split
from spirvm.engine.interpreter.plan import Plan
from spirvm.engine.interpreter.short_cuts.source import Layout, Source
from spirvm.engine.interpreter.tuning import Tuning
from spirvm.ir.analysis.liveness import is_constant
from spirvm.ir.ssa import Edge, Node


class _Builder(Source[Exit]):
    def __init__(self, plan: Plan, position: int, tracks_undefined: bool, tuning: Tuning) -> None:
        super().__init__(plan, tracks_undefined, tuning)
        self.position, self.block = position, plan.program.blocks[position]
        self.free: list[str] = []
        self.scope["layout"] = self.layout = Layout(self.names, position, {})

    def define(self, node: Node) -> str:
        """Reusing names lets go of each array as soon as it is dead."""
        self.names[node] = self.free.pop() if self.free else f"v{len(self.lines)}"
        return self.names[node]

    def expression(self, node: Node, used: bool) -> str:
        code = self.plan.codes[node]
        if code.inline and not code.scalars:
            return code.inline.format(*map(self.name, node.inputs))
        general = self.call(code.call if used else code.unused or code.call, node.inputs)
        if not code.inline:
            return general
        return self.guarded(code, self.operands(node), code.inline, general)

    def body(self) -> None:
        plan, block, last_use = self.plan, self.block, self.plan.last_uses(self.position)
        for node in plan.reads[self.position]:
            self.lines.append(f"{self.define(node)} = slots[{plan.slots[node]}]")
        for node in block.nodes:
            expression = self.expression(node, node in last_use or node in plan.slots)
            for operand in dict.fromkeys(node.inputs):
                if last_use[operand] is node and not is_constant(operand):
                    self.free.append(self.names[operand])
            targets = [self.define(node)] if node in last_use else []
            targets += [f"slots[{plan.slots[node]}]"] if node in plan.slots else []
            self.lines.append(" = ".join([*targets, expression]))
            self.layout.nodes[len(self.lines) + 1] = node  # after the line with `def`

    def follow(self, edge: Edge) -> str:
        pairs = zip(edge.target.phis, edge.arguments, strict=True)
        copies = [f"slots[{self.plan.slots[phi]}] = {self.name(value)}; " for phi, value in pairs]
        return f"{''.join(copies)}return {self.plan.program.position[edge.target]}"

    def exit(self) -> None:
        exit, edges = self.block.exit, self.block.edges
        if exit.op == "OpBranch":
            self.lines.append(self.follow(edges[0]))
        elif not edges:
            self.lines.append(f"return {self.bound(End(exit))}")
        else:
            value = self.name(exit.inputs[0])
            way = self.choice(exit)
            if exit.op == "OpBranchConditional":
                self.lines.append(f"way = {value} if type({value}) is bool else {way}")
                self.lines.append(f"if way is True: {self.follow(edges[0])}")
                self.lines.append(f"if way is False: {self.follow(edges[1])}")
            else:
                self.lines += [f"way = {way}", "if type(way) is int:"]
                self.lines += [f" if way == {n}: {self.follow(e)}" for n, e in enumerate(edges)]
            values = ("[" + ", ".join(map(self.name, edge.arguments)) + "]" for edge in edges)
            split = f"{self.bound(Split)}({self.position}, way, [{', '.join(values)}])"
            self.lines.append(f"return {split}")


def build_block(plan: Plan, position: int, tracks_undefined: bool, tuning: Tuning) -> Runner:
    builder = _Builder(plan, position, tracks_undefined, tuning)
    builder.body()
    builder.exit()
    return builder.compiled(f"block {position}")
