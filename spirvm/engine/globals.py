"""A program's module-scope values: its constants, and the memory of its variables."""

from collections.abc import Container, Iterable

import numpy as np

from spirvm.diagnostics import InvalidModule, limits
from spirvm.diagnostics.text import quoted
from spirvm.engine.request import Options
from spirvm.ir import types
from spirvm.ir.analysis.effects import may_be_constant
from spirvm.ir.analysis.uses import closure
from spirvm.ir.module import Module
from spirvm.ir.ssa import Node, Variable
from spirvm.ir.types import Space
from spirvm.lanes.grid import Batch, Grid
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.launch import Launch
from spirvm.lanes.values import Pointer, Value
from spirvm.memory.access import Accessor
from spirvm.memory.allocation import Allocation
from spirvm.memory.region import Region
from spirvm.memory.space import Addresses, AddressSpace, Resolve
from spirvm.memory.storage import Storage, Window, aligned_zeros
from spirvm.ops import bind


def allocation_for(variable: Variable, address: int) -> Allocation:
    label = f"variable {quoted(variable.name)}" if variable.name else f"variable %{variable.id}"
    if not variable.name and variable.function:
        label += f" of {quoted(variable.function.source_name)}"
    allocation = Allocation(variable.space, variable.name, label, variable.held.size)
    allocation.address = address
    return allocation


def _is_undefined(node: Node) -> bool:
    """The translator spells out an undefined struct member by member."""
    if node.op == "OpConstantComposite":
        return all(map(_is_undefined, set(node.inputs)))
    return node.op == "OpUndef"


class Globals:
    """Module variables have the same numbers and addresses in every launch of every kernel."""

    def __init__(self, module: Module) -> None:
        self.module = module
        variables = [v for v in module.variables if v.space is not Space.INPUT]
        self.numbers = {variable: number for number, variable in enumerate(variables, 1)}
        self.addresses = Addresses(module.address_bits, for_arguments=False)
        self._addresses = [self.addresses.take(variable.held.size) for variable in variables]
        self._contents: dict[Variable, Storage] = {}
        self._values: dict[tuple[Node, bool], Value] = {}
        self._lanes: dict[bool, Lanes] = {}

    def address_space(
        self, used: Container[Variable], resolve: Resolve | None = None
    ) -> AddressSpace:
        """A launch's first allocations. Of those that a batch owns, only the `used` get memory."""
        space = AddressSpace(self.module.address_bits, resolve)
        for variable, address in zip(self.numbers, self._addresses, strict=True):
            allocation = allocation_for(variable, address)
            contents = self._contents.get(variable)
            if allocation.owned and variable in used:
                allocation.initial = contents.data if contents else None
            elif contents and not allocation.owned:
                read_only = variable.is_constant
                allocation.attach(Window(contents, 0, allocation.size, read_only))
                allocation.written = not read_only
            else:
                allocation.size, allocation.written = 0, False
            space.add(allocation)
        return space

    def _evaluator(self, tracks_undefined: bool) -> Lanes:
        """One lane of no launch, in which constants are worked out."""
        if tracks_undefined not in self._lanes:
            grid = Grid((1,), (1,), (0,), 1)
            launch = Launch("", grid, self.address_space(()), Options(checks=frozenset()))
            launch.tracks_undefined = tracks_undefined
            batch = Batch(grid, 0, 1, None)
            self._lanes[tracks_undefined] = Lanes(launch, batch, batch.shape.lane.values)
        return self._lanes[tracks_undefined]

    def value(self, node: Node, tracks_undefined: bool = False) -> Value:
        key = (node, tracks_undefined)
        if key not in self._values:
            if isinstance(node, Variable):
                if node not in self.numbers:
                    raise node.unsupported("is used in a constant, or is outside every function")
                self._values[key] = Pointer(self.numbers[node], 0)
            else:
                limits.VALUE_LEAVES.check(node.type.leaves)
                code = bind(node)
                node.require(may_be_constant(node.op), "is not a constant")
                inputs = [self.value(operand, tracks_undefined) for operand in node.inputs]
                with np.errstate(all="ignore"):
                    self._values[key] = code.call(self._evaluator(tracks_undefined), *inputs)
        return self._values[key]

    def reach(self, nodes: Iterable[Node]) -> set[Variable]:
        """The module variables that some constants lead to. Each is given its first contents."""

        def parts(node: Node) -> list[Node]:
            initializer = self.module.initializer(node) if isinstance(node, Variable) else None
            return [*node.inputs, initializer] if initializer else node.inputs

        variables = {node for node in closure(nodes, parts) if isinstance(node, Variable)}
        fresh = sorted(variables - self._contents.keys(), key=lambda variable: variable.index)
        held = (v for v in fresh if v.space is not Space.LOCAL or self._initializer(v))
        limits.PROGRAM_BYTES.check(sum(v.held.size for v in (*held, *self._contents)))
        for variable in fresh:
            self._initialise(variable)
        return variables

    def storage_of(self, variable: Variable) -> Storage:
        self.reach([variable])
        return self._contents[variable]

    def in_use(self) -> dict[int, Storage]:
        """By id: the variables that outlive a launch, and that some kernel has reached."""
        return {each.id: held for each, held in self._contents.items() if each.lasts}

    def _initializer(self, variable: Variable) -> Node | None:
        """LLVM gives every local variable an undefined one."""
        initializer = self.module.initializer(variable)
        return initializer if initializer and not _is_undefined(initializer) else None

    def _initialise(self, variable: Variable) -> None:
        if self.module.declared.is_import(variable.id):
            raise InvalidModule(f"variable {quoted(variable.name)} is imported but not linked")
        initializer = self._initializer(variable)
        if variable.space in (Space.LOCAL, Space.PRIVATE) and not initializer:
            return
        contents = Storage(aligned_zeros(variable.held.size))
        if initializer:
            variable.require(initializer.type.size <= variable.held.size, "overflows at its start")
            whole = Allocation(variable.space, "", "").attach(
                Window(contents, 0, len(contents.data))
            )
            self._write(whole, 0, initializer)
        self._contents[variable] = contents

    def _write(self, allocation: Allocation, offset: int, node: Node) -> None:
        """Large constants go to memory member by member, never becoming one value."""
        of, data = node.type, allocation.storage.data
        if node.op == "OpConstant":
            data.data[offset : offset + of.size] = node.operand(0, int).to_bytes(of.size, "little")
        elif node.op == "OpConstantComposite" and isinstance(of, types.Composite):
            bind(node)
            for index, member in enumerate(node.inputs):
                self._write(allocation, offset + of.offset(index), member)
        elif node.op not in ("OpConstantNull", "OpUndef"):
            region = Region(allocation, self._evaluator(False), offset, None)
            value = self.value(node)
            Accessor(node, of, 1).write(region, value)
