"""How the accesses to one memory relate: in place, and in time."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from math import gcd
from typing import NamedTuple

from spirvm.engine.native.graph.building import Graph
from spirvm.engine.native.graph.folding import displaced, zero_bits
from spirvm.engine.native.graph.ops import Block, Op
from spirvm.engine.native.memory.accesses import Access, Action

_WIDEST_CELL = 16


class Use(NamedTuple):
    op: Op
    access: Access
    number: int
    block: Block

    @property
    def reads(self) -> bool:
        """And does not write."""
        return self.access.action is Action.READ

    @property
    def may_recur(self) -> bool:
        """Whether a loop can come to it again with the same offset."""
        home = self.op.args[1].block
        return self.block.loop is not (home and home.loop)


def intervals(graph: Graph, memory: str) -> list[set[Block]]:
    """The blocks that can run between the start or a barrier, and the next barrier."""

    def ends(block: Block) -> bool:
        return block.barrier is not None and block.barrier.orders(memory)

    found = []
    for start in (graph.blocks[0], *(b.successors[0] for b in graph.blocks if ends(b))):
        work, reached = [start], {start}
        for block in work:
            fresh = [] if ends(block) else [b for b in block.successors if b not in reached]
            reached.update(fresh)
            work += fresh
        found.append(reached)
    return found


def cell_of(uses: Sequence[Use]) -> int:
    """The most bytes that none of the accesses divides."""
    starts = (max(use.access.alignment, 1 << zero_bits(use.op.args[1])) for use in uses)
    return gcd(_WIDEST_CELL, *starts, *(use.access.size for use in uses))


def by_place(uses: list[Use]) -> list[list[Use]]:
    """Apart, if they are at constant distances in one allocation, as a struct of counters is."""
    offsets = (displaced(use.op.args[1]) for use in uses)
    places = [(root, at) if root.literal is None else (None, root.literal) for root, at in offsets]
    roots = {(use.number, root) for use, (root, _) in zip(uses, places, strict=True)}
    if len(roots) > 1 or any(root and root.name != "slot" for _, root in roots):
        return [uses]
    parts: list[list[Use]] = []
    end = 0
    for (_, at), use in sorted(zip(places, uses, strict=True), key=lambda pair: pair[0][1]):
        if not parts or at >= end:
            parts.append([])
            end = at
        parts[-1].append(use)
        end = max(end, at + use.access.size)
    return parts


def no_barrier_between(graph: Graph, first: Block, later: Block) -> bool:
    """On any way from one block to another that it dominates."""
    end, loop = later.position, later.loop
    while loop and first not in loop:
        end, loop = loop.stop, loop.parent
    return not any(block.barrier for block in graph.blocks[first.position : end])


def visits(uses: Sequence[Use], together: Callable[[Block, Block], bool]) -> list[list[Use]]:
    """Groups of uses, given in the graph's order. A work-item that makes any of a group has just
    made its first, on the same bytes or more, and their blocks are `together`."""
    found: dict[tuple[Op, ...], list[list[Use]]] = defaultdict(list)
    for use in uses:
        for visit in found[use.op.args]:
            first = visit[0]
            is_before = use.block.dominators >> first.block.position & 1
            if is_before and use.access.size <= first.access.size:
                if together(first.block, use.block):
                    visit.append(use)
                    break
        else:
            found[use.op.args].append([use])
    return [visit for each in found.values() for visit in each]
