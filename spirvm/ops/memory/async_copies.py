"""Asynchronous copies. The bytes move at once; observers hear when a group has waited for them."""

from collections.abc import Iterator

import numpy as np

from spirvm.diagnostics import Step
from spirvm.diagnostics.events import Cause, Fault
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Int, Space
from spirvm.lanes.events import CopiesDone, Observer
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.launch import Launch
from spirvm.lanes.linear import Array, Integer, Ints
from spirvm.lanes.values import (
    MaskedInteger,
    MaskedPointer,
    Pointer,
    Undefined,
    Value,
    as_array,
    from_integers,
    plain,
)
from spirvm.memory.access import Accessor
from spirvm.memory.copying import copy_bytes
from spirvm.ops.code import Code, instruction
from spirvm.ops.groups.layout import agreed, as_index, layout_of, scope_of
from spirvm.ops.operands import inputs, typed

_INDEX = Int(64)


class _Unawaited(Observer):
    """A launch's copies that their groups have yet to wait for."""

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        self.handles = 0  # handed out
        self.copies: dict[int, dict[Node, set[int]]] = {}  # by handle: each group's first work-item
        launch.observe(self)

    def _groups(self, lanes: Lanes, scope: int, event: Ints) -> Iterator[tuple[int, list[int]]]:
        firsts = layout_of(lanes, scope).firsts
        items, handles = lanes.items[firsts], np.broadcast_to(event, lanes.count)[firsts]
        return ((each, items[handles == each].tolist()) for each in np.unique(handles).tolist())

    def check(self, lanes: Lanes, scope: int, node: Node, event: Ints, what: str) -> None:
        """One of the group's copies must have the event, and not have been waited for."""
        for handle, items in self._groups(lanes, scope, event):
            pending = self.copies.get(handle, {}).values()
            stale = [item for item in items if not any(item in each for each in pending)]
            if stale and (handle or node.op == "OpGroupWaitEvents"):  # a copy may start from null
                leaders = lanes.items[layout_of(lanes, scope).leaders]
                lanes.fault(Cause.COPY_EVENT, node, np.isin(leaders, stale), what=what)

    def start(self, lanes: Lanes, scope: int, node: Node, earlier: Array) -> Ints:
        """The event of a new copy: an earlier one's, unless that is null."""
        self.handles += 1
        event = from_integers(np.where(earlier, earlier, self.handles))
        for handle, items in self._groups(lanes, scope, event):
            self.copies.setdefault(handle, {}).setdefault(node, set()).update(items)
        return event

    def wait(self, lanes: Lanes, scope: int, event: Ints) -> None:
        for handle, items in self._groups(lanes, scope, event):
            for groups in self.copies.get(handle, {}).values():
                groups.difference_update(items)
            if not any(self.copies.get(handle, {}).values()):
                self.copies.pop(handle, None)

    def on_end(self, _: None) -> None:
        for copies in self.copies.values():
            for node, groups in copies.items():
                if groups:
                    step = Step("copy", node.site, self.launch.grid.work_item(min(groups)))
                    fault = Fault(Cause.COPY_NOT_AWAITED, (step,), len(groups), None, {})
                    self.launch.notify("on_fault", fault)


def _bounded(lanes: Lanes, number: Integer, pointer: Pointer, size: int) -> Array:
    """A count of elements, cut to one more than fit: that is enough to show an overrun."""
    room = lanes.launch.memory.attribute(pointer, "size") // size + 1
    bounded: Array = np.minimum(as_index(number), room)
    return bounded


def _element_of(pointer: types.Pointer) -> types.Type:
    """LLVM's back end passes a pointer to an array for one to its first element."""
    element = pointer.pointee
    while isinstance(element, types.Array):
        element = element.element
    return element


@instruction("OpGroupAsyncCopy")
def async_copy(node: Node) -> Code:
    scope, (_, target, source, number, stride, event) = scope_of(node), inputs(node, 6)
    pointers = [typed(node, each.type, types.Pointer) for each in (target, source)]
    spaces = [pointer.space for pointer in pointers]
    node.require(Space.LOCAL in spaces, "copies neither to nor from local memory")
    node.require(isinstance(number.type, Int) and event.type == node.type)
    stride_type, event_type = typed(node, stride.type, Int), typed(node, node.type, types.Opaque)
    (element, other), inwards = map(_element_of, pointers), spaces[0] is Space.LOCAL
    size, alignments = element.size, (element.alignment, element.alignment)
    unit = size * isinstance(types.scalar_of(element), types.Float)  # integers may be padding
    node.require(size and size == other.size, "copies between different types")

    def run(
        lanes: Lanes,
        _: Value,
        target: MaskedPointer,
        source: MaskedPointer,
        number: MaskedInteger,
        stride: MaskedInteger,
        event: MaskedInteger,
    ) -> Value:
        target = agreed(lanes, scope, node, target, "a destination")
        source = agreed(lanes, scope, node, source, "a source")
        number = agreed(lanes, scope, node, number, "a count")
        stride = agreed(lanes, scope, node, stride, "a stride")
        unawaited, is_defined = lanes.launch.feature(_Unawaited), type(event) is not Undefined
        earlier = as_array(agreed(lanes, scope, node, event, "an event"), event_type.dtype)
        if is_defined and earlier.any():
            unawaited.check(lanes, scope, node, earlier, "adds an async copy to")
        event = unawaited.start(lanes, scope, node, earlier)
        layout = layout_of(lanes, scope)
        strides = as_array(stride, stride_type.dtype).astype(np.uint64)
        if not strides.all():
            lanes.fault(Cause.COPY_STRIDE, node, strides == 0)
        near, far = (target, source) if inwards else (source, target)
        numbers = _bounded(lanes, number, near, size)
        # The lanes share the work: a run each if it is contiguous, or else an element a round.
        length = np.where(strides == 1, np.maximum(-(-numbers // layout.sizes), 1), 1)
        first = layout.ids * length
        while len(busy := (first < numbers).nonzero()[0]):
            steps = first.astype(np.uint64)
            ends = [
                near.advanced(from_integers(steps), size, _INDEX),
                far.advanced(from_integers(steps * strides), size, _INDEX),
            ]
            amount = from_integers(np.minimum(length, numbers - first) * size)
            part = lanes.subset(busy)
            to, origin = (part.take(end, lanes) for end in (ends if inwards else ends[::-1]))
            copy = plain(part.take(event, lanes))
            copy_bytes(part, node, to, origin, part.take(amount, lanes), alignments, copy, unit)
            first = first + layout.sizes * length
        return event

    return Code(run)


@instruction("OpGroupWaitEvents")
def wait_events(node: Node) -> Code:
    scope, (_, number, events) = scope_of(node), inputs(node, 3)
    typed(node, number.type, Int)
    handle = types.Opaque("Event", (), typed(node, events.type, types.Pointer).bits)
    accessor = Accessor(node, handle, handle.size)

    def run(lanes: Lanes, _: Value, number: MaskedInteger, events: MaskedPointer) -> None:
        events = lanes.decide(events, node, "to form an address")
        numbers = _bounded(
            lanes, agreed(lanes, scope, node, number, "a count"), events, handle.size
        )
        unawaited, listed = lanes.launch.feature(_Unawaited), []
        for at in range(numbers.max()):
            part = lanes.subset(np.broadcast_to(at < numbers, lanes.count).nonzero()[0])
            event = accessor.load_integer(part, part.take(events, lanes).moved(at * handle.size))
            listed.append((part, plain(agreed(part, scope, node, event, "an event"))))
            if type(event) is not Undefined:
                unawaited.check(part, scope, node, listed[-1][1], "waits for")
        for part, event in listed:  # only now, since a list may hold one event twice
            unawaited.wait(part, scope, event)
            lanes.launch.notify("on_copies_done", CopiesDone(node, part, event))

    return Code(run)
