"""Records all that some work-groups do, so that a value can be followed back to its sources."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np

from spirvm.diagnostics.events import Fault
from spirvm.host.launch import LaunchSpec
from spirvm.ir import types
from spirvm.ir.analysis.accesses import moves
from spirvm.ir.ssa import Block, Node
from spirvm.lanes.events import Access, Observer
from spirvm.lanes.grid import Grid
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.launch import Launch
from spirvm.lanes.linear import Array
from spirvm.lanes.values import Value
from spirvm.memory.allocation import Allocation
from spirvm.ops.code import Call
from spirvm.verify.inspect.lane_values import position_in
from spirvm.verify.subject import Meter, Subject, TooLong

Key = tuple[Node, int, int, int | None]  # of a step: its node, time, work-item and component
_MOST_STEPS = 500_000
_MOST_LANE_VALUES = 30_000_000


class Touch(NamedTuple):
    writes: bool
    allocation: Allocation
    items: Array
    positions: Array  # in the allocation's storage
    size: int


class Event:
    """One execution of a node, by the recorded lanes that ran it together."""

    __slots__ = ("block", "inputs", "items", "lanes", "node", "result", "time", "touches")

    def __init__(self, node: Node, lanes: Lanes, inputs: Sequence[Value], time: int) -> None:
        self.node, self.lanes, self.inputs, self.time = node, lanes, inputs, time
        self.items: Array = lanes.once(_items)
        self.result: Value = None
        self.block: Block | None = None  # of a phi or an exit
        self.touches: tuple[Touch, ...] = ()

    def position(self, item: int) -> int | None:
        return position_in(self.items, item)

    def includes(self, item: int) -> bool:
        return self.position(item) is not None

    def step(self, item: int) -> "Step":
        return Step(self.node, self, item, self.result)


def _items(lanes: Lanes) -> Array:
    return lanes.items


class Step(NamedTuple):
    """One work-item's part in an event, or its use of a constant or a parameter."""

    node: Node
    event: Event  # of the user, if the node is not computed
    item: int
    value: Value  # across the event's lanes
    part: int | None = None  # the component that matters, of a vector

    @property
    def computed(self) -> bool:
        return self.event.node is self.node

    @property
    def time(self) -> int:
        return self.event.time if self.computed else -1

    @property
    def position(self) -> int:
        """Among the event's lanes."""
        return self.event.position(self.item) or 0

    @property
    def key(self) -> Key:
        return self.node, self.time, self.item, self.part

    def read(self) -> tuple[Allocation, int] | None:
        """Where the bytes that it read start, in their allocation's storage."""
        for touch in self.event.touches if self.computed else ():
            if not touch.writes and len(hits := np.flatnonzero(touch.items == self.item)):
                return touch.allocation, int(touch.positions[hits[0]])
        return None


class _Listener(Observer):
    def __init__(self, launch: Launch, history: "History") -> None:
        super().__init__(launch)
        self.history = history
        history.grid, history.allocations = launch.grid, launch.memory.allocations
        for allocation in launch.memory.allocations:
            allocation.watched = True

    def on_access(self, access: Access) -> None:
        history, region = self.history, access.region
        if (event := history.current) is None:
            return
        items = region.lanes.items
        ours = history.records(items)
        for writes in {"read": [False], "write": [True]}.get(access.action, [False, True]):
            touch = Touch(
                writes, region.allocation, items[ours], region.positions()[ours], access.size
            )
            event.touches += (touch,)
            if writes:
                history.writes[region.allocation].append((event, touch))

    def on_fault(self, fault: Fault) -> None:
        if self.history.events and (site := fault.steps[0].site):
            event = self.history.current or self.history.events[-1]
            self.history.faults[site.position].append(event)


class History(Meter):
    """`complete` is False if the launch was too long to keep."""

    def __init__(self, subject: Subject, launch: LaunchSpec, *groups: int) -> None:
        super().__init__()
        self.groups = groups
        self._chosen = np.zeros(max(groups) + 2, bool)  # the last stands for all beyond
        self._chosen[list(groups)] = True
        self.current: Event | None = None
        self.grid: Grid  # once the launch has begun
        self.allocations: list[Allocation] = []
        self.events: list[Event] = []
        self.of_node: dict[Node, list[Event]] = defaultdict(list)
        self.exits: list[Event] = []
        self.writes: dict[Allocation, list[tuple[Event, Touch]]] = defaultdict(list)
        self.faults: dict[int, list[Event]] = defaultdict(list)
        self._size, self.complete = 0, False
        with suppress(TooLong):
            subject.perform(launch, self, [lambda running: _Listener(running, self)])
            self.complete = True
        self.plan = subject.executable.plan(launch.kernel)

    def records(self, items: Array) -> Array:
        return self._chosen.take(items // self.grid.group_size, mode="clip")

    def _ours(self, lanes: Lanes) -> Lanes | Literal[False]:
        positions = np.flatnonzero(self.records(lanes.items))
        return lanes.subset(positions) if len(positions) else False

    def _record(self, node: Node, lanes: Lanes, values: Sequence[Value]) -> Event | None:
        if not (ours := lanes.once(self._ours)):
            return None
        self._size += ours.count
        if len(self.events) > _MOST_STEPS or self._size > _MOST_LANE_VALUES:
            raise TooLong("the launch is too long to record")
        event = Event(node, ours, [ours.take(value, lanes) for value in values], len(self.events))
        self.events.append(event)
        self.of_node[node].append(event)
        return event

    def on_entry(self, block: Block) -> Callable[..., None]:
        def enter(lanes: Lanes, *values: Value) -> None:
            for phi, value in zip(block.phis, values, strict=True):
                if event := self._record(phi, lanes, [value]):
                    event.result, event.block = event.inputs[0], block

        return enter

    def on_exit(self, block: Block) -> Callable[..., None]:
        def leave(lanes: Lanes, *values: Value) -> None:
            if event := self._record(block.exit, lanes, values):
                event.block = block
                self.exits.append(event)

        return leave

    def wrap(self, node: Node, call: Call) -> Call:
        def run(lanes: Lanes, *values: Value) -> Value:
            event = self.current = self._record(node, lanes, values)
            result = call(lanes, *values)
            if event:
                event.result, self.current = event.lanes.take(result, lanes), None
            return result

        return run

    @staticmethod
    def _before(events: list[Event], time: int, item: int) -> Iterator[Event]:
        end = bisect_left(events, time, key=lambda event: event.time)
        ran = (events[at] for at in reversed(range(end)))
        return (event for event in ran if event.includes(item))

    def _use(self, node: Node, user: Event, item: int, value: Value, time: int) -> Step:
        if event := next(self._before(self.of_node.get(node, []), time, item), None):
            return event.step(item)
        return Step(node, user, item, value)

    def operands(self, step: Step) -> list[Step]:
        """Of a phi, the one that it took."""
        node, event, item = step[:3]
        if not step.computed:
            known = node.inputs if node.function is None else []
            return [Step(each, event, item, self.plan.globals.value(each)) for each in known]
        if node.op != "OpPhi":
            pairs = zip(node.inputs, event.inputs, strict=True)
            return [self._use(each, event, item, value, event.time) for each, value in pairs]
        exit = next(self._before(self.exits, event.time, item))
        assert exit.block and event.block
        edge = next(edge for edge in exit.block.edges if edge.target is event.block)
        taken = edge.arguments[event.block.phis.index(node)]
        return [self._use(taken, event, item, event.result, exit.time)]

    def conditions(self, item: int, time: int) -> Iterator[Step]:
        """What decided a work-item's branches until then, the last first."""
        return self._conditions(self._before(self.exits, time, item), item)

    def next_condition(self, item: int, time: int) -> Step | None:
        later = (e for e in self.exits if e.time > time and e.includes(item))
        return next(self._conditions(later, item), None)

    def _conditions(self, exits: Iterator[Event], item: int) -> Iterator[Step]:
        for exit in exits:
            if exit.block and len(exit.block.edges) > 1:
                yield self.operands(exit.step(item))[0]

    def last_write(
        self, allocation: Allocation, position: int, time: int
    ) -> tuple[Step, int] | None:
        """What last wrote a byte before then, and which of its bytes that was."""
        writes = self.writes.get(allocation, [])
        for at in reversed(range(bisect_left(writes, time, key=lambda pair: pair[0].time))):
            event, touch = writes[at]
            hits = np.flatnonzero(
                (touch.positions <= position) & (position < touch.positions + touch.size)
            )
            if len(hits):
                step = event.step(int(touch.items[hits[-1]]))
                return step, position - int(touch.positions[hits[-1]])
        return None

    def writer(self, allocation: Allocation, position: int, time: int) -> Step | None:
        """The store that gave a byte its value before then, or else its part of an initialiser."""
        if write := self.last_write(allocation, position, time):
            step, inside = write
            move = next((move for move in moves(step.node) if move.writes), None)
            stored = move and move.type
            part = inside // stored.element.size if isinstance(stored, types.Vector) else None
            step = step._replace(part=part)
            return (self.source(step, inside) if move and not stored else None) or step
        return self._initial(allocation, position, self.events[min(time, len(self.events) - 1)])

    def _initial(self, allocation: Allocation, position: int, user: Event) -> Step | None:
        number, globals = self.allocations.index(allocation), self.plan.globals
        variable = next((v for v, n in globals.numbers.items() if n == number), None)
        node = variable and not allocation.owned and globals.module.initializer(variable)
        while node and node.op == "OpConstantComposite" and isinstance(node.type, types.Composite):
            at = bisect_left(range(node.type.count), position + 1, key=node.type.offset) - 1
            node, position = node.operand(at, Node), position - node.type.offset(at)
        if not node or node.type.depth:
            return None
        return Step(node, user, int(user.items[0]), globals.value(node))

    def source(self, step: Step, inside: int = 0) -> Step | None:
        """What wrote the bytes that a step read."""
        if not (read := step.read()):
            return None
        found = self.writer(read[0], read[1] + inside, step.event.time)
        return found if not found or found.computed else found._replace(item=step.item)

    def last_store(self, argument: int, offset: int) -> Step | None:
        for allocation in self.allocations:
            if allocation.argument == argument and self.writes[allocation]:
                return self.writer(allocation, allocation.start + offset, len(self.events))
        return None

    def inputs(self, step: Step) -> list[Step]:
        """The steps that a step's value comes from, each with the component that matters."""
        node, part, operands = step.node, step.part, self.operands(step)
        literals = [each for each in node.operands if isinstance(each, int)]
        if node.op == "OpCompositeExtract" and isinstance(operands[0].node.type, types.Vector):
            return [operands[0]._replace(part=literals[0])]
        if part is not None and node.op == "OpCompositeInsert":
            return [operands[0] if literals[0] == part else operands[1]._replace(part=part)]
        if part is not None and node.op in (
            "OpVectorShuffle",
            "OpCompositeConstruct",
            "OpConstantComposite",
        ):
            components = [
                each._replace(part=at if isinstance(each.node.type, types.Vector) else None)
                for each in operands
                for at in range(types.count_of(each.node.type))
            ]
            return components[literals[part] if literals else part :][:1]
        move = next(moves(node), None)
        stored = move.value if move else None
        count = types.count_of((stored or node).type)
        whole = node.op.endswith(("cross", "normalize", "shuffle", "shuffle2"))
        if part is not None and not whole:
            alike = [types.count_of(s.node.type) == count or node.op == "Resize" for s in operands]
            operands = [
                s._replace(part=part) if same and part < types.count_of(s.node.type) else s
                for s, same in zip(operands, alike, strict=True)
            ]
        operands.sort(key=lambda each: each.node is not stored)
        unit = types.scalar_of(move.type).size if move and move.type else 0
        source = self.source(step, (part or 0) * unit)
        return [source, *operands] if source else operands
