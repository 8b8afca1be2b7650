"""Edits that a recorded launch suggests. They nearly always hold, so they go in bulk."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from spirvm.ir import types
from spirvm.lanes.values import as_lanes, bare_numbers
from spirvm.verify.diff.blame import CARRIERS, same_operands
from spirvm.verify.diff.explain import Slice
from spirvm.verify.inspect.history import Event, History, Key, Step
from spirvm.verify.reduce.edits import Edit, EditKind, can_forward
from spirvm.verify.reduce.listing import NEW, Listing

_MOST_STEPS = 100_000


def sources(history: History, roots: Iterable[Step]) -> dict[Key, tuple[Step, list[Step]]]:
    """All the steps that the roots come from, each with its inputs."""
    found: dict[Key, tuple[Step, list[Step]]] = {}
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
    parts = bare_numbers(event.result)
    arrays = (as_lanes(part, scalar.dtype, event.lanes.count) for part in parts)
    return tuple(int(np.ascontiguousarray(array).view(scalar.raw)[position]) for array in arrays)


def _item(sliced: Slice) -> int:
    step = sliced.root or sliced.culprit
    return step.item if step else sliced.history.groups[0] * sliced.history.grid.group_size


def _tainted(sliced: Slice) -> set[int]:
    """The ids whose values come from the culprit's."""
    history = sliced.history
    roots = [sliced.root] if sliced.root else []
    graph = sources(history, [*roots, *history.conditions(_item(sliced), len(history.events))])
    users = defaultdict(list)
    for key, (_, inputs) in graph.items():
        for source in inputs:
            users[source.key].append(key)
    culprit = sliced.culprit.node.id if sliced.culprit else -1
    work = [key for key, (step, _) in graph.items() if step.node.id == culprit]
    reached = set(work)
    while work:
        fresh = set(users[work.pop()]) - reached
        reached |= fresh
        work += fresh
    return {graph[key][0].node.id for key in reached if key in graph}


def constants(sliced: Slice, listing: Listing) -> Iterator[Edit]:
    """The value that it had, for each instruction that had just one and is innocent."""
    seen, item, tainted = defaultdict(set), _item(sliced), _tainted(sliced)
    for event in sliced.history.events:
        if event.includes(item):
            seen[event.node.id].add(bits_of(event, item))
    for each in listing.code():
        values = seen[each.result_id] if each.result_id and each.op != "OpVariable" else set()
        if len(values) == 1 and None not in values and each.result_id not in tainted:
            yield Edit(each.tag, EditKind.CONSTANT, values.pop())


def shortcuts(sliced: Slice, listing: Listing) -> tuple[list[Edit], list[str]]:
    """Edits that pass the culprit's value on unchanged, and the ops on its way that cannot."""
    known, edits, remaining = listing.definitions(), {}, []
    path = sliced.path()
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
            edits[item.tag] = Edit(item.tag, EditKind.OPERAND, places[0])
        elif step.node.op not in CARRIERS:
            remaining.append(step.node.op)
    return list(edits.values()), remaining


def is_by_branch(sliced: Slice | None) -> bool:
    """Whether the culprit decides a branch, and not the value."""
    if not sliced or not sliced.culprit:
        return False
    return sliced.culprit.key not in sources(sliced.history, [sliced.root] if sliced.root else [])


def correspond(a: Slice, b: Slice) -> bool:
    """Whether the culprits make the same type of value from the same operands."""
    return bool(
        a.culprit and b.culprit and same_operands((a.history, b.history), a.culprit, b.culprit)
    )


def direct_store(sliced: Slice, listing: Listing, tag: int | None) -> Edit | None:
    """The edit that has a store write the culprit's value itself, if their types allow."""
    known = listing.definitions()
    store = next((item for item in listing.code() if item.tag == tag), None)
    culprit = known.get(sliced.culprit.node.id) if sliced.culprit else None
    if not store or not culprit or store.op != "OpStore" or store.operands[1] == culprit.result_id:
        return None
    fits = known[store.operands[1]].type_id == culprit.type_id
    return Edit(store.tag, EditKind.STORE, culprit.result_id) if fits else None
