"""Edits that a recorded launch suggests. They nearly always hold, so they go in bulk."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from spirvm.ir import types
from spirvm.lanes.values import Undefined, as_lanes, leaves
from spirvm.verify.diff.blame import CARRIERS, same_operands
from spirvm.verify.diff.explain import Trail
from spirvm.verify.inspect.history import Event, History, Step
from spirvm.verify.reduce.edits import Edit, Kind, can_forward
from spirvm.verify.reduce.listing import NEW, Listing

_MOST_STEPS = 100_000


def sources(history: History, roots: Iterable[Step]) -> dict[Any, tuple[Step, list[Step]]]:
    """All the steps that the roots come from, each with its inputs."""
    found: dict[Any, tuple[Step, list[Step]]] = {}
    work = list(roots)
    while work and len(found) < _MOST_STEPS:
        if (step := work.pop()).key not in found:
            found[step.key] = step, history.inputs(step)
            work += found[step.key][1]
    return found


def bits_of(event: Event, item: int) -> tuple[int, ...] | None:
    """Of each component of a number or a vector."""
    scalar, position = types.scalar_of(event.node.type), event.position(item)
    if not isinstance(scalar, types.Scalar) or position is None or event.result is None:
        return None
    parts = [leaf.value if type(leaf) is Undefined else leaf for leaf in leaves(event.result)]
    arrays = (as_lanes(part, scalar.dtype, event.lanes.count) for part in parts)
    return tuple(int(np.ascontiguousarray(array).view(scalar.raw)[position]) for array in arrays)


def _item(trail: Trail) -> int:
    step = trail.root or trail.guilty
    return step.item if step else trail.history.group * trail.history.grid.group_size


def _tainted(trail: Trail) -> set[int]:
    """The ids whose values come from the guilty instruction's."""
    history = trail.history
    roots = [trail.root] if trail.root else []
    graph = sources(history, [*roots, *history.conditions(_item(trail), len(history.events))])
    users = defaultdict(list)
    for key, (_, inputs) in graph.items():
        for source in inputs:
            users[source.key].append(key)
    guilty = trail.guilty.node.id if trail.guilty else -1
    work = [key for key, (step, _) in graph.items() if step.node.id == guilty]
    reached = set(work)
    while work:
        fresh = set(users[work.pop()]) - reached
        reached |= fresh
        work += fresh
    return {graph[key][0].node.id for key in reached if key in graph}


def constants(trail: Trail, listing: Listing) -> Iterator[Edit]:
    """The value that it had, for each instruction that had just one and is innocent."""
    seen, item, tainted = defaultdict(set), _item(trail), _tainted(trail)
    for event in trail.history.events:
        if event.position(item) is not None:
            seen[event.node.id].add(bits_of(event, item))
    for each in listing.code():
        values = seen[each.result_id] if each.result_id and each.op != "OpVariable" else set()
        if len(values) == 1 and None not in values and each.result_id not in tainted:
            yield Edit(each.tag, Kind.CONSTANT, values.pop())


def shortcuts(trail: Trail, listing: Listing) -> tuple[list[Edit], list[str]]:
    """Edits that pass the guilty value on unchanged, and the ops on its way that cannot."""
    known, edits, remaining = listing.definitions(), {}, []
    path = trail.path()
    for step, source in zip(path, path[1:], strict=False):
        item = known.get(step.node.id)
        if (
            not step.computed
            or not item
            or item.tag == NEW
            or item.op != "OpExtInst"
            and item.op != step.node.op
        ):
            continue
        places = [at for at, operand in enumerate(step.node.inputs) if operand is source.node]
        if item.op != "OpPhi" and places and can_forward(item, places[0], known):
            edits[item.tag] = Edit(item.tag, Kind.OPERAND, places[0])
        elif step.node.op not in CARRIERS:
            remaining.append(step.node.op)
    return list(edits.values()), remaining


def is_by_branch(trail: Trail | None) -> bool:
    """Whether the guilty instruction decides a branch, and not the value."""
    if not trail or not trail.guilty:
        return False
    return trail.guilty.key not in sources(trail.history, [trail.root] if trail.root else [])


def correspond(a: Trail, b: Trail) -> bool:
    """Whether the guilty steps make the same type of value from the same operands."""
    return bool(a.guilty and b.guilty and same_operands((a.history, b.history), a.guilty, b.guilty))


def direct_store(trail: Trail, listing: Listing, tag: int | None) -> Edit | None:
    """The edit that has a store write the guilty value itself, if their types allow."""
    known = listing.definitions()
    store = next((item for item in listing.code() if item.tag == tag), None)
    guilty = known.get(trail.guilty.node.id) if trail.guilty else None
    if not store or not guilty or store.op != "OpStore" or store.operands[1] == guilty.result_id:
        return None
    fits = known[store.operands[1]].type_id == guilty.type_id
    return Edit(store.tag, Kind.STORE, guilty.result_id) if fits else None
