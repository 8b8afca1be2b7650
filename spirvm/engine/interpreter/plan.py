"""A program made ready for the interpreter: code for its nodes, and slots for its values."""

from copy import copy
from functools import cached_property

from spirvm.diagnostics import limits
from spirvm.engine.globals import Globals
from spirvm.ir.analysis.liveness import ByPosition
from spirvm.ir.program import Program
from spirvm.ir.ssa import Node, Variable
from spirvm.ir.types import Space
from spirvm.lanes.values import Pointer, Value
from spirvm.ops.sharing import bind_all


class Plan:
    """Only the values that cross from one block to another have a slot."""

    def __init__(self, program: Program, globals: Globals) -> None:
        """Raises Unsupported or InvalidModule."""
        self.program, self.globals = program, globals
        self._lay_out_variables()  # whose limits may spare the rest
        self.codes = bind_all(program.effects)
        liveness = program.liveness
        self.slots, self.nodes = liveness.numbers, liveness.values
        self.reads, self.defined_at = liveness.reads, liveness.defined_at
        # By position, the slots that hold something on entry: the block's phis, the rest, and all.
        self.phis, self.live = liveness.phis, liveness.live
        self.state = ByPosition(lambda at: liveness.live[at] + liveness.phis[at])
        for node in program.constants:
            globals.value(node)

    def _lay_out_variables(self) -> None:
        self.variables = self.program.variables
        first = len(self.globals.numbers) + 1
        self.numbers = {variable: first + at for at, variable in enumerate(self.variables)}
        addresses = copy(self.globals.addresses)
        self.module_variables = self.globals.reach(self.program.constants)
        everything = (*self.variables, *self.module_variables)
        self.private_bytes = sum(v.held.size for v in everything if v.space is Space.PRIVATE)
        self.local_bytes = sum(v.held.size for v in everything if v.space is Space.LOCAL)
        limits.PRIVATE_BYTES.check(self.private_bytes)
        self.addresses = [addresses.take(variable.held.size) for variable in self.variables]

    @cached_property
    def flushing(self) -> "Plan":
        """The same, for a device without denormal floats."""
        from spirvm.ops.arithmetic.denormals import flushing  # rare

        plan = copy(self)
        plan.codes = {node: flushing(node, code) for node, code in self.codes.items()}
        return plan

    def constant(self, node: Node, tracks_undefined: bool) -> Value:
        if isinstance(node, Variable) and node in self.numbers:
            return Pointer(self.numbers[node], 0)
        return self.globals.value(node, tracks_undefined)

    def last_uses(self, position: int) -> dict[Node, Node]:
        """For each value that a block uses, the last of its nodes to do so."""
        block = self.program.blocks[position]
        last = {operand: node for node in block.nodes for operand in node.inputs}
        return last | dict.fromkeys(block.exit_values(), block.exit)

    @cached_property
    def _counted_headers(self) -> set[int]:
        return {loop.start for loop in self.program.barrier_loops}

    def cost(self, position: int) -> int | None:
        """The cost of a block that has no effect but its values. None for any other."""
        program = self.program
        block = program.blocks[position]
        if position in program.polling_headers or not block.edges:
            return None
        if position in self._counted_headers:  # it has a gate
            return None
        if not all(program.effects[node].pure for node in block.nodes):
            return None
        return 2 + sum(self.codes[node].cost * node.type.leaves for node in block.nodes)

    def needs_lock_step(self, loop: range) -> bool:
        """Whether it matters which lanes go round a loop together."""
        program = self.program
        effects = (program.effects[node] for at in loop for node in program.blocks[at].nodes)
        return any(each.convergent or each.barrier is not None for each in effects)

    @cached_property
    def value_bytes(self) -> int:
        """A bound on the memory that one lane's values take."""
        widest = max(node.type.leaves for node in self.program.body.nodes())
        return 8 * (sum(node.type.leaves for node in self.nodes) + 8 * widest)
