"""Gives a launch its memory, and turns the host's arguments into values."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from spirvm.engine.globals import allocation_for
from spirvm.engine.interpreter.plan import Plan
from spirvm.engine.request import Options
from spirvm.ir import types
from spirvm.ir.interface import Parameter
from spirvm.ir.ssa import Node
from spirvm.ir.types import Space
from spirvm.lanes.launch import Launch
from spirvm.lanes.values import NULL, Pointer, Value, assemble, from_bits
from spirvm.memory.allocation import Allocation
from spirvm.memory.kept_addresses import KeptAddresses
from spirvm.memory.space import Addresses, AddressSpace, Resolve
from spirvm.memory.storage import LocalSize, Storage, Window

# The host's values, or what makes those of a block that a kernel enqueued.
Given = Sequence[object] | Callable[[Plan, Launch], list[Value]]
_SPARE = 1 << 24  # bytes of addresses for local memory, structs and the launch's children


def address_space(plan: Plan, resolve: Resolve | None) -> AddressSpace:
    space = plan.globals.address_space(plan.module_variables, resolve)
    for variable, address in zip(plan.variables, plan.addresses, strict=True):
        space.add(allocation_for(variable, address))
    return space


class Arguments:
    """Arguments that share a storage have addresses that agree, so pointers compare rightly."""

    def __init__(self, plan: Plan, launch: Launch) -> None:
        self.plan, self.launch, self.space = plan, launch, launch.memory
        assert isinstance(options := launch.options, Options)
        kept = options.kept_addresses
        self.kept = kept[self.space.bits] if kept is not None else KeptAddresses()
        self.addresses = Addresses(self.space.bits, for_arguments=True)
        self.starts: dict[Storage, int] = {}

    def values(self, arguments: Given) -> list[Value]:
        if callable(arguments):
            return arguments(self.plan, self.launch)
        if self.kept.end:
            self._make_room(arguments)
        return self.from_host(arguments)

    def _make_room(self, arguments: Sequence[object]) -> None:
        room_for = self.addresses.room_for
        storages = {each.storage for each in arguments if isinstance(each, Window)}
        needed = sum(room_for(len(s.data)) for s in storages if self.kept.find(s) is None)
        if self.kept.end + needed + _SPARE + 2 * len(arguments) * room_for(0) > self.addresses.end:
            self.kept.clear()
            self.launch.give_up(
                "addresses ran out and are used again, so a pointer that an earlier launch stored"
                " may lead into another buffer"
            )

    def from_host(self, arguments: Sequence[object]) -> list[Value]:
        self.addresses.next = max(self.addresses.next, self.kept.end)
        self.windows = [each for each in arguments if isinstance(each, Window)]
        self.fresh: dict[Storage, int] = {}
        program = self.plan.program
        triples = zip(program.kernel.parameters, program.body.parameters, arguments, strict=True)
        values = [self._value(*triple) for triple in triples]
        if self.fresh:
            self.space.on_first_address = partial(self.kept.keep, self.fresh, self.addresses.next)
        return values

    def _start_of(self, storage: Storage) -> int:
        if storage.address is not None and self.space.bits == 64:
            return storage.address
        start = self.kept.find(storage)
        if start is None or start in self.starts.values():  # two buffers may use one host array
            start = self.fresh[storage] = self.addresses.take(len(storage.data))
        return start

    def _value(self, parameter: Parameter, node: Node, argument: object) -> Value:
        of = node.type
        if not isinstance(of, types.Pointer):
            if isinstance(argument, bytes):
                return self._unpack(argument, of)
            if isinstance(argument, int):  # a sampler
                return argument
            if isinstance(argument, Window):  # an image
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
            allocation.written |= self.plan.program.writes_any_buffer
            return self._buffer(allocation.attach(argument), argument)
        if isinstance(argument, LocalSize):
            allocation.size = argument.size
        else:
            assert isinstance(argument, bytes)
            struct = np.frombuffer(argument, np.uint8)
            if allocation.written:
                allocation.size, allocation.initial = len(struct), struct
            else:  # one that the kernel only copies needs no copy for each lane
                allocation.space = Space.CONSTANT
                allocation.attach(Window(Storage(struct), 0, len(struct)))
        allocation.address = self.addresses.take(allocation.size)
        return Pointer(self.space.add(allocation), 0)

    def _buffer(self, allocation: Allocation, window: Window) -> Pointer:
        storage = window.storage
        allocation.read_only |= allocation.space is Space.CONSTANT
        first = storage not in self.starts
        if first:
            self.starts[storage] = self._start_of(storage)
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
        hull.write_only = all(window.write_only for window in windows)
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
