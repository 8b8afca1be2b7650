"""Short cuts for the loads and stores whose pointer is the same in every lane.

Each gives way to the `Accessor` unless it is plain that nothing is wrong.
They take a `distance` to add to the pointer, which saves a single lane from making a new one.
"""

from collections.abc import Callable
from functools import lru_cache
from types import MethodType

from spirvm.ir import types
from spirvm.ir.types import Space
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import MaskedPointer, Pointer, Value, ndarray, scalar_class
from spirvm.memory.access import Accessor, is_stored_as_is
from spirvm.memory.allocation import Allocation
from spirvm.memory.region import Region


def _is_column(held: Allocation, lanes: Lanes) -> bool:
    """Whether each of the allocation's copies has one lane here, and nobody watches."""
    whole = held.space is Space.PRIVATE and lanes.everyone is None
    return whole and held.stride > 0 and not held.watched


def _moved(pointer: MaskedPointer, distance: int) -> Pointer:
    assert type(pointer) is Pointer  # no other comes with a distance
    return pointer.moved(distance)


def quick_load(accessor: Accessor) -> Callable[..., Value]:
    return MethodType(_loading(accessor.of, accessor.size, accessor.alignment), accessor)


def quick_store(accessor: Accessor) -> Callable[..., None]:
    return MethodType(_storing(accessor.of, accessor.size, accessor.alignment), accessor)


@lru_cache
def _loading(of: types.Type, size: int, alignment: int) -> Callable[..., Value]:
    leaf = types.scalar_of(of)
    dtype = leaf.dtype if isinstance(leaf, types.Leaf) and is_stored_as_is(leaf) else None
    unit, count = leaf.size, types.count_of(of)
    misaligned, is_float = max(unit, alignment) - 1, isinstance(leaf, types.Float)

    def load(by: Accessor, lanes: Lanes, pointer: MaskedPointer, distance: int = 0) -> Value:
        if type(pointer) is Pointer and pointer.index is None:
            held, at = lanes.allocations[pointer.allocation], pointer.offset + distance
            view, defined = held.views.get(dtype), held.storage.defined
            if view is not None and held.direct and 0 <= at <= held.size - size:
                if at & misaligned:
                    pass
                elif not held.stride or lanes.count == 1:
                    if held.stride:
                        at += held.stride * held.owner(lanes)
                    if defined is None or not defined[at : at + size].tobytes().strip(b"\xff"):
                        if held.watched and (lanes, held, at, by.node) not in lanes.launch.repeats:
                            by.announce_load(Region(held, lanes, at, None))
                        if count == 1:
                            return view[at // unit] if is_float else view.item(at // unit)
                        parts = view[at // unit : at // unit + count]
                        return tuple(parts if is_float else parts.tolist())
                elif count == 1 and defined is None and _is_column(held, lanes):
                    return view[at // unit :: held.stride // unit].copy()
        return by.load(lanes, _moved(pointer, distance) if distance else pointer)

    return load


@lru_cache
def _storing(of: types.Type, size: int, alignment: int) -> Callable[..., None]:
    leaf = types.scalar_of(of)
    unit, count = leaf.size, types.count_of(of)
    dtype, uniform, misaligned = None, None, max(unit, alignment) - 1
    if isinstance(leaf, types.Leaf) and is_stored_as_is(leaf):
        dtype, uniform = leaf.dtype, scalar_class(leaf)

    def store(
        by: Accessor, lanes: Lanes, pointer: MaskedPointer, value: Value, distance: int = 0
    ) -> None:
        if type(pointer) is Pointer and pointer.index is None:
            held, at = lanes.allocations[pointer.allocation], pointer.offset + distance
            view, defined = held.views.get(dtype), held.storage.defined
            if view is not None and held.direct and 0 <= at <= held.size - size:
                if at & misaligned or held.read_only:
                    pass
                elif (not held.stride or lanes.count == 1) and (
                    type(value) is uniform
                    if count == 1
                    else type(value) is tuple and {*map(type, value)} == {uniform}
                ):
                    if held.stride:
                        at += held.stride * held.owner(lanes)
                    if held.watched and (lanes, held, at, by.node) not in lanes.launch.repeats:
                        by.announce_store(Region(held, lanes, at, None), value)
                    view[at // unit if count == 1 else slice(at // unit, (at + size) // unit)] = (
                        value
                    )
                    if defined is not None:
                        defined[at : at + size] = 0xFF
                        held.note_defined(size)
                    return
                elif type(value) is ndarray and defined is None and _is_column(held, lanes):
                    view[at // size :: held.stride // size] = value
                    return
        by.store(lanes, _moved(pointer, distance) if distance else pointer, value)

    return store
