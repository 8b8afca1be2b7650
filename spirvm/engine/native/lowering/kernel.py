"""Lowers a whole Program: its arguments, its blocks in order, and its loops."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import count

from extinst import STD
from spirvm.binary.grammar import STD_SET
from spirvm.engine.interpreter.plan import Plan
from spirvm.engine.native.graph.building import Graph
from spirvm.engine.native.graph.ops import Block, Loop, Op, Variable
from spirvm.engine.native.graph.ufuncs import Untraceable, resized, type_of
from spirvm.engine.native.lowering import arithmetic, composites, groups, guards, memory, pointers
from spirvm.engine.native.lowering.context import Context, Leaf, Value, leaf_types
from spirvm.engine.native.variant import Variant
from spirvm.engine.native.verdicts import Declined, Doubt
from spirvm.ir import ssa, types
from spirvm.ir.ssa import Node

_LOWER = arithmetic.LOWER | composites.LOWER | groups.LOWER | memory.LOWER | pointers.LOWER
_LOWER |= guards.LOWER


def _instruction(context: Context, node: Node) -> Value | None:
    name, code = node.op.removeprefix(f"{STD_SET}."), context.plan.codes[node]
    if isinstance(node.type, types.CooperativeMatrix):
        raise Declined("uses cooperative matrices")
    if lower := _LOWER.get(node.op):
        return lower(context, node)
    if name.startswith(("vload", "vstore")):
        return memory.vector_access(context, node)
    for operand in node.inputs:
        leaf_types(operand.type)
    try:
        if rule := (code.component or code).rule:
            return arithmetic.by_rule(context, node, rule)
        if name in STD:
            return arithmetic.standard(context, node)
    except (Untraceable, TypeError, AttributeError) as error:
        raise Declined(f"uses {node.op}, whose definition cannot be traced: {error}") from None
    raise Declined(f"uses {node.op}")


class _Lowering(Context):
    def __init__(self, plan: Plan, variant: Variant, graph: Graph) -> None:
        super().__init__(plan, variant, graph)
        self.program = program = plan.program
        self.starts: dict[int, Block] = defaultdict(Block)  # by position; the last ends the kernel
        self.latches = {loop.start: Block() for loop in program.loops}
        self.counters = {start: Variable(self.graph.const("i64", 0)) for start in self.latches}
        self.incoming: dict[Node, list[list[Variable]]] = {}  # for each phi, leaf and field

    def arguments(self) -> None:
        graph, numbers, given = self.graph, count(), iter(self.variant.pointers)

        def leaf(of: types.Leaf) -> Leaf:
            word = graph.slot("argument", next(numbers))
            if isinstance(of, types.Pointer):
                number, at_start = next(given)
                return self.defined(
                    graph.const("i64", 0) if at_start else word, graph.const("i32", number)
                )
            bits = resized(graph, word, type_of(of.raw))
            return pointers.from_raw(self, bits, graph.const(bits.type, 0), of)

        for parameter in self.program.body.parameters:
            self.values[parameter] = [*map(leaf, leaf_types(parameter.type))]

    def variables(self, phi: Node) -> list[list[Variable]]:
        if phi not in self.incoming:
            zeros = map(self.zero, leaf_types(phi.type))
            self.incoming[phi] = [[Variable(op) for op in leaf if op] for leaf in zeros]
        return self.incoming[phi]

    def target(self, origin: int, edge: ssa.Edge) -> Block:
        position, graph = self.program.position[edge.target], self.graph
        for phi, argument in zip(edge.target.phis, edge.arguments, strict=True):
            for variables, leaf in zip(self.variables(phi), self[argument], strict=True):
                for variable, op in zip(variables, filter(None, leaf), strict=True):
                    graph.set(variable, op)
        if position <= origin:
            return self.latches[position]
        loop = self.program.loop_of[position]
        if loop and position == loop.start:
            graph.set(self.counters[position], graph.const("i64", 0))
            loop = self.outer[position]
        if loop and origin not in loop:
            raise Declined("jumps into the middle of a loop")
        return self.starts[position]

    def choices(self, exit: Node, edges: int) -> Iterator[Op]:
        """For each edge but the first, whether it is taken."""
        graph, value = self.graph, self.decided(exit.inputs[0])
        if exit.op == "OpBranchConditional":
            yield value
            return
        cases = exit.operands[1]
        assert isinstance(cases, dict)
        literals = defaultdict(list)
        for literal, edge in cases.items():
            literals[edge].append(graph.const(value.type, literal))
        for edge in range(1, edges):
            yield self.any_of(graph.make("icmp eq", "i1", value, x) for x in literals[edge])

    def exit(self, position: int, block: ssa.Block) -> None:
        graph = self.graph
        if block.exit.op == "OpUnreachable":
            graph.doubt(graph.true, Doubt.ARITHMETIC)
        targets = [self.target(position, edge) for edge in block.edges]
        targets = targets or [self.starts[len(self.program.blocks)]]
        if block.exit.op == "OpSwitch":  # whose default comes first
            targets.append(targets.pop(0))
        if len(targets) == 1:
            graph.block.lead_to(*targets)
            return
        for condition, target in zip(self.choices(block.exit, len(targets)), targets, strict=False):
            otherwise = targets[-1] if target is targets[-2] else Block()
            graph.block.condition = condition
            graph.block.lead_to(target, otherwise)
            if otherwise is not targets[-1]:
                graph.begin(otherwise, graph.block.loop)

    def run(self) -> Graph:
        graph, program, loop = self.graph, self.program, None
        self.outer: dict[int, range | None] = {}
        around: list[range] = []
        for each in sorted(program.loops, key=lambda each: each.start):
            around = [other for other in around if each.start in other]
            self.outer[each.start] = around[-1] if around else None
            around.append(each)
        ending = defaultdict(list)
        for each in program.loops:
            ending[each.stop - 1].append(each.start)
        graph.begin(Block(), None)
        self.arguments()
        graph.block.lead_to(self.starts[0])
        for position, block in enumerate(program.blocks):
            if position in self.latches:
                loop = Loop(len(graph.blocks), loop)
                self.iterations.append(self.counters[position])
            graph.begin(self.starts[position], loop)
            for phi in block.phis:
                self.values[phi] = [Leaf(*map(graph.get, leaf)) for leaf in self.variables(phi)]
            for node in block.nodes:
                self.values[node] = _instruction(self, node) or ()
            self.exit(position, block)
            for header in ending[position]:
                assert loop
                graph.begin(self.latches[header], loop)
                counter = self.iterations.pop()
                graph.set(
                    counter, graph.make("add", "i64", graph.get(counter), graph.const("i64", 1))
                )
                graph.block.lead_to(self.starts[header])
                loop.stop, loop = len(graph.blocks), loop.parent
        if self.starts[len(program.blocks)].predecessors:
            graph.begin(self.starts[len(program.blocks)], None)
        return graph


def lower(plan: Plan, variant: Variant, tick: Callable[[], None]) -> Graph:
    """Raises Declined."""
    return _Lowering(plan, variant, Graph(tick)).run()
