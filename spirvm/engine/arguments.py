"""Gives a launch its memory, and turns the host's arguments into values."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from spirvm.engine.globals import allocation_for
from spirvm.engine.interpreter.plan import Plan
from spirvm.ir import types
from spirvm.ir.interface import Parameter, Passing
from spirvm.ir.ssa import Node
from spirvm.ir.types import Space
from spirvm.lanes.launch import Launch
from spirvm.lanes.values import NULL, Pointer, Value, assemble, from_bits
from spirvm.memory.allocation import Allocation
from spirvm.memory.space import Addresses, AddressSpace
from spirvm.memory.storage import LocalSize, Storage, Window


def address_space(plan: Plan, resolve: Any) -> AddressSpace:
    space = plan.globals.address_space(plan.module_variables, resolve)
    for variable, address in zip(plan.variables, plan.addresses, strict=True):
        space.add(allocation_for(variable, address))
    return space


class Arguments:
    """Arguments that share a storage have addresses that agree, so pointers compare rightly."""

    def __init__(self, plan: Plan, launch: Launch) -> None:
        self.plan, self.launch = plan, launch
        self.space: AddressSpace = launch.memory
        self.addresses = Addresses(self.space.bits, for_arguments=True)
        self.starts: dict[Storage, int] = {}

    def values(self, arguments: Sequence[Any] | Callable[..., list[Value]]) -> list[Value]:
        if callable(arguments):  # a block that a kernel enqueued
            return arguments(self.plan, self.launch)
        self.windows = [each for each in arguments if isinstance(each, Window)]
        program = self.plan.program
        triples = zip(program.kernel.parameters, program.body.parameters, arguments, strict=True)
        return [self._value(*triple) for triple in triples]

    def _value(self, parameter: Parameter, node: Node, argument: Any) -> Value:
        of = node.type
        if not isinstance(of, types.Pointer):
            if parameter.passing is Passing.VALUE:
                return self._unpack(argument, of)
            if parameter.passing is Passing.SAMPLER:
                return argument
            if parameter.passing is Passing.IMAGE:
                texels = Allocation(Space.GLOBAL, parameter.name, parameter.label).attach(argument)
                texels.argument, texels.written = parameter.index_, not argument.read_only
                argument = self._buffer(texels, argument)
            return 0 if argument is None else self.launch.handle(argument)
        if argument is None:
            return NULL
        allocation = Allocation(of.space, parameter.name, parameter.label)
        allocation.argument = parameter.index_
        allocation.written = node in self.plan.program.written
        if isinstance(argument, Window):
            return self._buffer(allocation.attach(argument), argument)
        if isinstance(argument, LocalSize):
            allocation.size = argument.size
        elif allocation.written:
            allocation.size, allocation.initial = len(argument), np.frombuffer(argument, np.uint8)
        else:  # a struct that the kernel only copies needs no copy for each lane
            allocation.space = Space.CONSTANT
            allocation.attach(Window(Storage(np.frombuffer(argument, np.uint8)), 0, len(argument)))
        allocation.address = self.addresses.take(allocation.size)
        return Pointer(self.space.add(allocation), 0)

    def _buffer(self, allocation: Allocation, window: Window) -> Pointer:
        storage = window.storage
        allocation.read_only |= allocation.space is Space.CONSTANT
        first = storage not in self.starts
        if first:
            is_host = storage.address is not None and self.space.bits == 64
            start = storage.address if is_host else self.addresses.take(len(storage.data))
            assert start is not None
            self.starts[storage] = start
        allocation.address = self.starts[storage] + window.start
        sharing = [other for other in self.windows if other.storage is storage]
        if first and len(sharing) > 1:
            self._add_hull(allocation, sharing)
        return Pointer(self.space.add(allocation, mapped=len(sharing) == 1), window.pointer)

    def _add_hull(self, first: Allocation, windows: list[Window]) -> None:
        """An address cannot say which argument it came from, so it may reach them all."""
        start = min(window.start for window in windows)
        size = max(window.start + window.size for window in windows) - start
        read_only = all(window.read_only for window in windows)
        hull = Allocation(Space.GLOBAL, first.name, first.label)
        hull.attach(Window(first.storage, start, size, read_only))
        hull.argument, hull.written = first.argument, False
        hull.address = self.starts[first.storage] + start
        self.space.add(hull)

    def _unpack(self, data: bytes, of: types.Type) -> Value:
        def leaf(at: int, of: types.Leaf) -> Value:
            bits = int.from_bytes(data[at : at + of.size], "little")
            if isinstance(of, types.Pointer):
                return self.space.to_pointer(bits)
            return from_bits(int(bits != 0) if of is types.BOOL else bits & of.mask, of)

        return assemble(of, (leaf(*piece) for piece in types.leaves_of(of)))
