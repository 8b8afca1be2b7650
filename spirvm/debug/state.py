"""What the work-items of the running batch hold, and where each of them is."""

from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from spirvm.debug.registers import Register
from spirvm.debug.source_program import Move, Point, SourceProgram
from spirvm.debug.stops import Item
from spirvm.diagnostics import Error
from spirvm.ir.decode.debug_locations import Piece
from spirvm.ir.decode.debug_types import InferredType, SourceType
from spirvm.ir.ssa import Node, Variable
from spirvm.ir.types import Type
from spirvm.lanes.grid import Batch
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.launch import Launch
from spirvm.lanes.values import Value
from spirvm.memory.source_values import Address, Contents, Datum, ItemView, typed
from spirvm.verify.inspect.lane_values import position_in


class Progress(StrEnum):
    NOT_STARTED = "has not started"
    RUNNING = "is running"
    WAITING = "is waiting for its group"
    FINISHED = "has finished"


class Place(NamedTuple):
    point: Point
    progress: Progress


class State:
    """Of one launch. Each batch starts with nothing in it."""

    def __init__(
        self, program: SourceProgram, launch: Launch, serial: int, arguments: Sequence[Value]
    ) -> None:
        self.program, self.launch, self.serial = program, launch, serial
        self.fixed = dict(zip(program.program.body.parameters, arguments, strict=True))
        self.batch: Batch | None = None
        self.done: list[range] = []  # the work-groups of earlier batches
        self.values: dict[Node, Register[Value]] = defaultdict(Register)
        self.stored_as: dict[Node, Type] = {}  # for each promoted variable, and each load of one
        self.places: Register[Place] = Register()

    def begin(self, batch: Batch) -> None:
        if last := self.batch:
            self.done.append(range(last.first_group, last.first_group + last.groups))
        self.batch, self.places = batch, Register()
        self.values.clear()

    def lane(self, item: Item | None) -> int | None:
        """None unless the work-item is in the running batch."""
        if not item or not self.batch or item.launch != self.serial:
            return None
        return position_in(self.batch.items, item.number)

    def is_among(self, lanes: Lanes, item: Item | None) -> bool:
        return (lane := self.lane(item)) is not None and position_in(lanes.index, lane) is not None

    def item(self, lane: int) -> Item:
        assert self.batch
        return Item(self.serial, self.batch.items.item(lane))

    def place(self, item: Item | None) -> Place | None:
        return None if (lane := self.lane(item)) is None else self.places.get(lane)

    def progress(self, item: Item) -> Progress:
        if place := self.place(item):
            return place.progress
        group = item.number // self.launch.grid.group_size
        is_done = item.launch == self.serial and any(group in groups for groups in self.done)
        return Progress.FINISHED if is_done or item.launch < self.serial else Progress.NOT_STARTED

    def constant(self, node: Node) -> Value:
        """None for a node that is computed, or that has no value in this launch."""
        if node in self.program.promoted:
            return None
        if node not in self.fixed and (node.function is None or isinstance(node, Variable)):
            real = self.program.real_variables.get(node, node)
            try:
                self.fixed[node] = self.program.plan.constant(real, self.launch.tracks_undefined)
            except Error:
                self.fixed[node] = None
        return self.fixed.get(node)

    def carry_out(self, move: Move, lanes: Lanes) -> None:
        register, source = self.values[move.target], move.source
        if source:
            self.stored_as[move.target] = self.stored_as.get(source, source.type)
        if source is None or source not in self.values:
            register.set(lanes, self.constant(source) if source else None)
            return
        for part, value in [*self.values[source].parts(lanes)]:
            register.set(part, value)


class View(ItemView):
    """It notes what it has looked at, so that a condition need not be tried for every lane."""

    def __init__(self, state: State, lane: int) -> None:
        assert state.batch
        super().__init__(state.launch, state.batch, lane, self._value)
        self.state = state
        self.read: list[Register[Value]] = []
        self.is_personal = False  # whether it has used its own memory or its ids

    def _value(self, node: Node) -> Value:
        if (register := self.state.values.get(node)) is None:
            return self.state.constant(node)
        self.read.append(register)
        return register.get(self.lane)

    def position(self, address: Address) -> int:
        self.is_personal |= self.allocations[address.allocation].owned
        return super().position(address)

    def held_by(self, piece: Piece, of: SourceType) -> Datum:
        if piece.node not in self.state.program.promoted or not piece.loads:
            return super().held_by(piece, of)
        return typed(self.loaded(self.promoted(piece.node), piece.loads - 1), of)

    def result(self, node: Node) -> Datum:
        if node in self.state.program.promoted:
            return self.promoted(node)
        of = node.original.type  # a load that the debugger carries out has none of its own
        value = self._value(node)
        return Datum(InferredType(of), self.contents_of(value, self.state.stored_as.get(node, of)))

    def promoted(self, variable: Node) -> Datum:
        assert isinstance(variable, Variable)
        contents = Contents(undefined=(1 << 8 * variable.held.size) - 1)
        if (value := self._value(variable)) is not None:
            contents = self.contents_of(value, self.state.stored_as[variable])
        return Datum(InferredType(variable.held), contents, holder=variable)

    def now(self, datum: Datum) -> Contents:
        """What an object holds that was looked up earlier."""
        if datum.holder:
            datum = datum._replace(home=self.promoted(datum.holder).home)
        return self.contents(datum)

    def stands_for(self, lanes: Lanes) -> bool:
        """Whether other lanes would have seen the same."""
        return not self.is_personal and all(each.is_same_for(lanes) for each in self.read)
