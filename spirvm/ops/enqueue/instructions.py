"""Device-side enqueue. `Options.services()` is the runtime's side: runtime/commands/children.py.

Each call makes a command or changes an event, so lanes take their turns one by one.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeVar, cast

import numpy as np

from spirvm.diagnostics import Step
from spirvm.diagnostics.events import Cause
from spirvm.ir import types
from spirvm.ir.ssa import Function, Node
from spirvm.ir.types import Int, Leaf, Space
from spirvm.lanes.events import Access, Wait
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array
from spirvm.lanes.values import (
    Integers,
    MaskedInteger,
    MaskedPointer,
    Value,
    as_lanes,
    from_array,
    leaves,
)
from spirvm.memory.access import Accessor
from spirvm.memory.region import regions
from spirvm.memory.storage import Storage, Window
from spirvm.ops.code import Code, instruction
from spirvm.ops.operands import constant, inputs, opaque, typed

_EXEC_TIME = 1
_WORD = np.dtype(np.uint64)


class Request(NamedTuple):
    """One work-item's command. A marker has no `function`."""

    queue: int
    wait: list[int] | None  # None if the count and the list do not agree
    wants_event: bool
    step: Callable[[], Step]
    item: int
    function: Function | None = None
    ndrange: Sequence[int] = ()  # the members of an ndrange_t
    block: Storage | None = None
    local_sizes: Sequence[int] = ()
    flags: int = Wait.NONE


class Event(Protocol):
    def capture(self, into: Window) -> str | None: ...


_E = TypeVar("_E", bound=Event)
_Apply = Callable[[Event, int], str | None]  # from an event and a lane's position, a complaint


class Services(Protocol[_E]):
    """The runtime's side."""

    largest_group: int
    events: dict[int, _E]  # those that the kernels hold, by id

    def default_queue(self) -> int: ...
    def user_event(self) -> int: ...
    def count(self, event: _E, change: int) -> None: ...
    def set_status(self, event: _E, status: int) -> str | None: ...
    def group_size(self, members: Sequence[int]) -> int: ...
    def enqueue(self, request: Request) -> tuple[int, int]: ...


def services(lanes: Lanes) -> Services[Event]:
    make = lanes.launch.options.services
    assert make
    return cast("Services[Event]", make(lanes.launch))


def _turns(lanes: Lanes) -> Sequence[int]:
    return range(lanes.count) if lanes.order is None else lanes.order.tolist()


def _each(lanes: Lanes, node: Node, value: MaskedInteger, use: str) -> list[int]:
    numbers: list[int] = as_lanes(lanes.decide(value, node, use), _WORD, lanes.count).tolist()
    return numbers


def _is_set(lanes: Lanes, node: Node, pointer: MaskedPointer) -> Array:
    address = lanes.launch.memory.to_address(lanes.decide(pointer, node, "to form an address"))
    is_set: Array = as_lanes(address, _WORD, lanes.count) != 0
    return is_set


def _misuse(lanes: Lanes, node: Node, faulty: Array, what: str) -> None:
    if faulty.any():
        lanes.fault(Cause.ENQUEUE_OPERAND, node, faulty, op=node.op, what=what)


def integers_of(node: Node, operand: Node, count: int) -> Callable[[Lanes, Value], Array]:
    """Reads an operand of `count` integers, a row each. The translator gives a pointer to it."""
    of = operand.type.pointee if isinstance(operand.type, types.Pointer) else operand.type
    node.require(of.leaves == count and all(isinstance(x, Int) for _, x in types.leaves_of(of)))
    accessor = Accessor(node, of, of.alignment)

    def read(lanes: Lanes, value: Value) -> Array:
        if of is not operand.type:
            value = accessor.load(lanes, cast("MaskedPointer", value))
        parts = [lanes.decide(part, node, "as a size") for part in leaves(cast("Integers", value))]
        return np.array([as_lanes(part, _WORD, lanes.count) for part in parts], _WORD)

    return read


def invoked(node: Node, position: int) -> Function:
    function = node.operands[position] if position < len(node.operands) else None
    if not isinstance(function, Function) or not function.defined:
        raise node.invalid("invokes what is not a function of the module")
    spaces = [typed(node, each, types.Pointer).space for each in function.type.parameters]
    takes_a_block = spaces and set(spaces[1:]) <= {Space.LOCAL}
    node.require(takes_a_block and function.type.result is types.VOID, "invokes what is no block")
    return function


def _windows(
    lanes: Lanes, node: Node, pointer: MaskedPointer, size: int, action: str
) -> dict[int, Window]:
    """The bytes that each lane points to, by its position, but for those that are at fault."""
    found = {}
    for region in regions(lanes, pointer, size, 8 if action == "write" else 1, node, action):
        if region.allocation.watched and action == "read":
            lanes.launch.notify("on_access", Access(action, node, region, size))
        positions = lanes.index.searchsorted(region.lanes.index).tolist()
        for position, start in zip(positions, region.positions().tolist(), strict=True):
            found[position] = Window(region.allocation.storage, start, size)
    return found


def _copy(window: Window | None, size: int) -> Storage:
    copy = Storage(np.zeros(size, np.uint8))
    if window:
        copy.copy_from(0, window.storage, window.start, size)
    return copy


def _submitter(node: Node, queue: Node, count: Node, *lists: Node) -> Callable[..., Value]:
    """What a kernel and a marker share: the queue, the wait list, the event and the status."""
    of = typed(node, node.type, Int)
    handle = types.Opaque("DeviceEvent", (), opaque(node, queue.type, "Queue").bits)
    typed(node, count.type, Int)
    for pointer in lists:
        typed(node, pointer.type, types.Pointer)
    accessor = Accessor(node, handle, handle.size)

    def wait_lists(
        lanes: Lanes, count: MaskedInteger, events: MaskedPointer
    ) -> list[list[int] | None]:
        events = lanes.decide(events, node, "to form an address")
        counts = as_lanes(lanes.decide(count, node, "as a count"), _WORD, lanes.count)
        agree = _is_set(lanes, node, events) == (counts != 0)
        # One more than fit is enough to show an overrun.
        room = lanes.launch.memory.attribute(events, "size") // handle.size + 1
        counts = np.minimum(counts.astype(np.int64), room) * agree
        found: list[list[int]] = [[] for _ in range(lanes.count)]
        for at in range(counts.max()):
            part = lanes.subset(positions := (at < counts).nonzero()[0])
            loaded = accessor.load_integer(part, part.take(events, lanes).moved(at * handle.size))
            for position, id in zip(
                positions, _each(part, node, loaded, "as an event"), strict=True
            ):
                found[position].append(id)
        return [ids if fine else None for ids, fine in zip(found, agree, strict=True)]

    def submit(
        lanes: Lanes,
        more: Callable[[Request, int], Request],
        queue: MaskedInteger,
        count: MaskedInteger,
        events: MaskedPointer,
        result: MaskedPointer,
    ) -> Value:
        family, queues = services(lanes), _each(lanes, node, queue, "as a queue")
        waits, wanted = wait_lists(lanes, count, events), _is_set(lanes, node, result)
        statuses, made = np.zeros(lanes.count, of.signed), np.zeros(lanes.count, handle.dtype)
        site, grid, items = node.site, lanes.batch.grid, lanes.items.tolist()
        for at in _turns(lanes):

            def step(item: int = items[at]) -> Step:
                return Step("enqueue", site, grid.work_item(item))

            request = more(Request(queues[at], waits[at], wanted[at], step, items[at]), at)
            statuses[at], made[at] = family.enqueue(request)
        if made.any():
            part = lanes.subset(made.nonzero()[0])
            accessor.store(part, part.take(result, lanes), from_array(made[made != 0]))
        return from_array(statuses.view(of.dtype))

    return submit


@instruction("OpEnqueueMarker")
def enqueue_marker(node: Node) -> Code:
    submit = _submitter(node, *inputs(node, 4))
    return Code(lambda lanes, *operands: submit(lanes, lambda request, _: request, *operands))


@instruction("OpEnqueueKernel")
def enqueue_kernel(node: Node) -> Code:
    function = invoked(node, 6)
    node.require(len(node.inputs) == 8 + len(function.type.parameters), "has the wrong arguments")
    queue, flags, ndrange, count, events, result, block, size, _, *local_sizes = node.inputs
    submit = _submitter(node, queue, count, events, result)
    typed(node, flags.type, Int), typed(node, block.type, types.Pointer)
    block_size = constant(node.beside(node.op, node.type, [size]), 0)
    read_range = integers_of(node, ndrange, 10)
    readers = [integers_of(node, each, 1) for each in local_sizes]

    def run(lanes: Lanes, *values: Value) -> Value:
        queue, flags, ndrange, count, events, result, block, _, _, *sizes = values
        flags, block = cast("tuple[MaskedInteger, MaskedPointer]", (flags, block))
        waits = _each(lanes, node, flags, "as flags")
        unknown = ~np.isin(waits, [*Wait])
        _misuse(lanes, node, unknown, "flags that are no CLK_ENQUEUE_FLAGS_ value")
        ranges = read_range(lanes, ndrange).T.tolist()
        rows = [read(lanes, each)[0].tolist() for read, each in zip(readers, sizes, strict=True)]
        blocks = _windows(lanes, node, block, block_size, "read") if block_size else {}

        def more(request: Request, at: int) -> Request:
            captured = _copy(blocks.get(at), block_size if at in blocks else 0)
            local = [row[at] for row in rows]
            return Request(*request[:5], function, ranges[at], captured, local, waits[at])

        return submit(lanes, more, queue, count, events, result)

    return Code(run)


@instruction("OpGetDefaultQueue")
def default_queue(node: Node) -> Code:
    opaque(node, node.type, "Queue")
    return Code(lambda lanes: services(lanes).default_queue())


@instruction("OpCreateUserEvent")
def create_user_event(node: Node) -> Code:
    of = opaque(node, node.type, "DeviceEvent")

    def run(lanes: Lanes) -> Value:
        family, made = services(lanes), np.empty(lanes.count, of.dtype)
        for at in _turns(lanes):
            made[at] = family.user_event() or of.mask  # CLK_NULL_EVENT is all ones
        return from_array(made)

    return Code(run)


def _events(lanes: Lanes, node: Node, event: MaskedInteger) -> list[Event | None]:
    """Each lane's event, or None if it is not valid."""
    return [*map(services(lanes).events.get, _each(lanes, node, event, "as an event"))]


@instruction("OpIsValidEvent")
def is_valid_event(node: Node) -> Code:
    opaque(node, inputs(node, 1)[0].type, "DeviceEvent")
    node.require(node.type is types.BOOL)
    return Code(lambda lanes, e: from_array(np.array([*map(bool, _events(lanes, node, e))])))


def _on_events(node: Node, kinds: Sequence[type[Leaf]], act: Callable[..., _Apply]) -> Code:
    """`act(lanes, *operands)` gives a function of an event and a position: a complaint or None."""
    event, *others = inputs(node, 1 + len(kinds))
    opaque(node, event.type, "DeviceEvent")
    for operand, kind in zip(others, kinds, strict=True):
        typed(node, operand.type, kind)

    def run(lanes: Lanes, event: MaskedInteger, *operands: Value) -> None:
        events, ids = services(lanes).events, _each(lanes, node, event, "as an event")
        apply, complaints = act(lanes, *operands), np.full(lanes.count, None)
        for at in _turns(lanes):
            found = events.get(ids[at])
            complaints[at] = apply(found, at) if found else "an event that is released or not valid"
        for what in dict.fromkeys(filter(None, complaints)):
            _misuse(lanes, node, complaints == what, what)

    return Code(run)


@instruction("OpRetainEvent", "OpReleaseEvent")
def count_reference(node: Node) -> Code:
    change = 1 if node.op == "OpRetainEvent" else -1
    return _on_events(node, (), lambda lanes: lambda e, _: services(lanes).count(e, change))


@instruction("OpSetUserEventStatus")
def set_status(node: Node) -> Code:
    of = typed(node, inputs(node, 2)[1].type, Int)

    def act(lanes: Lanes, status: MaskedInteger) -> _Apply:
        statuses = [(s ^ of.sign) - of.sign for s in _each(lanes, node, status, "as a status")]
        return lambda event, at: services(lanes).set_status(event, statuses[at])

    return _on_events(node, (Int,), act)


@instruction("OpCaptureEventProfilingInfo")
def capture_profile(node: Node) -> Code:
    def act(lanes: Lanes, name: MaskedInteger, value: MaskedPointer) -> _Apply:
        names = _each(lanes, node, name, "as a name")
        windows = _windows(lanes, node, value, 16, "write")

        def apply(event: Event, at: int) -> str | None:
            if names[at] != _EXEC_TIME:
                return "a name other than CLK_PROFILING_COMMAND_EXEC_TIME"
            return event.capture(windows[at]) if at in windows else None

        return apply

    return _on_events(node, (Int, types.Pointer), act)
