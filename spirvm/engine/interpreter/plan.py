"""A kernel made ready to run: one graph, whose blocks have positions and whose values slots."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property

from spirvm.diagnostics import limits
from spirvm.engine.globals import Globals
from spirvm.ir import types
from spirvm.ir.analysis.flow import live_in, schedule
from spirvm.ir.interface import Kernel
from spirvm.ir.passes.inline import flatten, reached
from spirvm.ir.ssa import Block, Body, Node, Variable
from spirvm.ir.types import Space
from spirvm.lanes.values import Pointer, Value
from spirvm.ops import Code, bind


class Plan:
    """Only the values that cross from one block to another have a slot."""

    def __init__(self, kernel: Kernel, globals: Globals, codes: dict[Node, Code]) -> None:
        self.kernel, self.globals, self._codes = kernel, globals, codes
        module = globals.module
        entry = module.function(kernel.function)
        reached(module, entry)
        self.body = body = flatten(module, entry)
        self._isolate_holds(body)
        self.blocks, self.loops = schedule(body.blocks[0])
        body.blocks = self.blocks
        self.position = {block: at for at, block in enumerate(self.blocks)}
        self._lay_out_variables()
        self._assign_slots()
        # The innermost loop around each position.
        self.loop_of: list[range | None] = [None] * len(self.blocks)
        for loop in reversed(self.loops):
            self.loop_of[loop.start : loop.stop] = [loop] * len(loop)
        self.holds: dict[int, int] = {}  # the scope that each holding block waits for
        # The loops in which a lane may wait for another, each with the outermost loop around it.
        self.polling_headers: dict[int, range] = {}
        self.convergent = self.polls = False
        self.instructions = frozenset(node.op for block in self.blocks for node in block.nodes)
        polling: set[int] = set()
        for at, block in enumerate(self.blocks):
            for code in map(self.code, block.nodes):
                self.convergent |= code.convergent
                self.polls |= code.polls
                if code.holds is not None:
                    self.holds[at] = code.holds
                if code.polls and (around := self.loop_of[at]):
                    polling.add(around.start)
        for loop in self.loops:  # the inner ones come first
            headers = polling.intersection(loop) if polling else ()
            if headers and self._branches_on_memory(loop):
                self.polling_headers.update(dict.fromkeys(headers, loop))

    def code(self, node: Node) -> Code:
        """Raises Unsupported or InvalidModule. Inlined copies share their original's code."""
        original = node.original
        if original not in self._codes:
            self._codes[original] = bind(original)
        return self._codes[original]

    def _branches_on_memory(self, loop: range) -> bool:
        """If not, the loop ends whatever other lanes do."""
        blocks = self.blocks[loop.start : loop.stop]
        sources = {node: node.inputs for block in blocks for node in block.nodes}
        reads = {node for node in sources if node.op == "OpLoad" or self.code(node).cost is None}
        for edge in (edge for block in blocks for edge in block.edges):
            for phi, argument in zip(edge.target.phis, edge.arguments, strict=True):
                sources.setdefault(phi, []).append(argument)
        work = [operand for block in blocks for operand in block.exit.inputs]
        for node in work:
            work += sources.pop(node, ())
        return not reads.isdisjoint(work)

    def _isolate_holds(self, body: Body) -> None:
        """Give each barrier and collective a block to itself, where lanes can wait."""
        for block in body.blocks:
            nodes, block.nodes = block.nodes, []
            for node in nodes:
                holds = self.code(node).holds is not None
                block = self._continuation(block) if holds else block
                block.nodes.append(node)
                block = self._continuation(block) if holds else block

    @staticmethod
    def _continuation(block: Block) -> Block:
        after = Block(block.exit)
        after.edges = block.edges
        block.jump(after)
        return after

    def uses(self, block: Block) -> Iterator[Node]:
        for node in block.nodes:
            yield from node.inputs
        yield from block.exit_values()

    def _lay_out_variables(self) -> None:
        used = {node for block in self.blocks for node in self.uses(block)}
        self.variables = [variable for variable in self.body.variables if variable in used]
        first = len(self.globals.numbers) + 1
        self.numbers = {variable: first + at for at, variable in enumerate(self.variables)}
        addresses = copy(self.globals.addresses)
        self.module_variables = self.globals.reach(n for n in used if n.function is None)
        everything = (*self.variables, *self.module_variables)
        self.private_bytes = sum(v.held.size for v in everything if v.space is Space.PRIVATE)
        self.local_bytes = sum(v.held.size for v in everything if v.space is Space.LOCAL)
        limits.PRIVATE_BYTES.check(self.private_bytes)
        self.addresses = [addresses.take(variable.held.size) for variable in self.variables]

    def is_constant(self, node: Node) -> bool:
        return node.function is None or isinstance(node, Variable)

    def constant(self, node: Node, tracks_undefined: bool) -> Value:
        if isinstance(node, Variable) and node in self.numbers:
            return Pointer(self.numbers[node], 0)
        return self.globals.value(node, tracks_undefined)

    def last_uses(self, position: int) -> dict[Node, Node]:
        """For each value that a block uses, the last of its nodes to do so."""
        block = self.blocks[position]
        last = {operand: node for node in block.nodes for operand in node.inputs}
        return last | dict.fromkeys(block.exit_values(), block.exit)

    def _assign_slots(self) -> None:
        self.slots = {parameter: slot for slot, parameter in enumerate(self.body.parameters)}
        self.reads: list[list[Node]] = []  # what each block takes from slots
        for block in self.blocks:
            self.slots.update((phi, len(self.slots)) for phi in block.phis if phi not in self.slots)
            made: set[Node] = set()
            reads: dict[Node, None] = {}
            last = block.exit_values()
            for node, inputs in (*((n, n.inputs) for n in block.nodes), (block.exit, last)):
                for operand in inputs:
                    if operand not in made and not self.is_constant(operand):
                        reads[operand] = None
                        self.slots.setdefault(operand, len(self.slots))
                made.add(node)
            self.reads.append(list(reads))
        self.nodes = list(self.slots)  # by slot
        self._phis = [tuple([self.slots[phi] for phi in block.phis]) for block in self.blocks]
        self.defined_at = [-1] * len(self.slots)
        used, defined = [], []
        for at, block in enumerate(self.blocks):
            own = [self.slots[node] for node in (*block.phis, *block.nodes) if node in self.slots]
            for slot in own:
                self.defined_at[slot] = at
            defined.append(frozenset(own))
            used.append(
                frozenset([self.slots[node] for node in self.reads[at]]) - {*self._phis[at]}
            )
        successors = [[self.position[edge.target] for edge in b.edges] for b in self.blocks]
        self._live = [tuple(sorted(slots)) for slots in live_in(successors, used, defined)]
        for slot in self._live[0]:
            if slot >= len(self.body.parameters):
                raise self.nodes[slot].invalid("is used where it may not have been defined")

    def live(self, position: int) -> tuple[int, ...]:
        """The slots that hold something on entry to a block, but for its phis."""
        return self._live[position]

    def phis(self, position: int) -> tuple[int, ...]:
        return self._phis[position]

    def state(self, position: int) -> tuple[int, ...]:
        """All the slots that hold something on entry to a block."""
        return self.live(position) + self._phis[position]

    def passes(self, position: int) -> int | None:
        """The cost of a block that has no effect but its values. None for any other."""
        block, total = self.blocks[position], 2
        if position in self.polling_headers or not block.edges:
            return None
        for node in block.nodes:
            if (passes := self.code(node).cost) is None:
                return None
            total += passes * node.type.leaves
        return total

    @cached_property
    def value_bytes(self) -> int:
        """A bound on the memory that one lane's values take."""
        widest = max(node.type.leaves for node in self.body.nodes())
        return 8 * (sum(node.type.leaves for node in self.nodes) + 8 * widest)

    @cached_property
    def written(self) -> frozenset[Node]:
        """The pointers that the kernel may write through, or let out of its sight."""
        sources: dict[Node, list[Node]] = {}
        work: list[Node] = []
        for block in self.blocks:
            for edge in block.edges:
                for phi, argument in zip(edge.target.phis, edge.arguments, strict=True):
                    sources.setdefault(phi, []).append(argument)
            for node in block.nodes:
                code, inputs = self.code(node), node.inputs
                if code.derives and isinstance(node.type, types.Pointer):
                    sources[node] = inputs
                else:
                    work += inputs if code.writes is None else [inputs[at] for at in code.writes]
        written = set(work)
        while work:
            fresh = set(sources.get(work.pop(), ())) - written
            written |= fresh
            work += fresh
        return frozenset(written)
