"""Finds the memory whose contents can change which bytes a kernel touches."""

from collections import defaultdict
from collections.abc import Hashable

from spirvm.engine.native.graph.building import Graph
from spirvm.engine.native.graph.ops import Op
from spirvm.engine.native.memory.accesses import Atomic, Plane
from spirvm.engine.native.variant import Slot, Variant
from spirvm.engine.native.verdicts import Doubt


def _memory(op: Op, variant: Variant) -> Hashable:
    """The leader of what a load, a store or an update is on. Any other memory counts as one."""
    base = op.args[0].detail
    if isinstance(base, Slot) and base.name in (plane.value for plane in Plane):
        return variant.memories[base.number].leader
    return None


def _decides(op: Op) -> bool:
    """An access through a null pointer is dropped, and a compare-exchange that fails only reads."""
    if op.name == "within" or (op.name, op.detail) == ("doubt", Doubt.BOUNDS):
        return True
    return isinstance(op.detail, Atomic) and op.detail.name == "cmpxchg"


def steering(graph: Graph, variant: Variant) -> frozenset[int]:
    """The allocations that some offset or branch depends on."""
    stores = defaultdict(list)
    for op in graph.ops():
        if op.name in ("store", "update"):
            stores[_memory(op, variant)].append(op)
    work = [*filter(_decides, graph.ops())]
    work += [block.condition for block in graph.blocks if block.condition]
    seen, read = set(work), set()
    for op in work:
        sources = op.args[:1] if op.name in ("unless", "no_wrap") else op.args
        if op.name in ("load", "update") and (memory := _memory(op, variant)) not in read:
            read.add(memory)
            sources += (*stores[memory],)
        work += [each for each in dict.fromkeys(sources) if each not in seen]
        seen.update(sources)
    return frozenset(n for n, memory in enumerate(variant.memories) if memory.leader in read)
