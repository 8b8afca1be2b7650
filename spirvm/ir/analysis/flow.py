"""Control-flow analysis: order and loops. Nothing here assumes reducible flow."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spirvm.diagnostics import limits
from spirvm.ir.ssa import Block, Edge, Node


def reachable(entry: Block) -> list[Block]:
    """The blocks that can run, in reverse postorder."""
    seen, order = {entry}, []
    stack = [(entry, reversed(entry.edges))]
    while stack:
        for edge in stack[-1][1]:
            if edge.target not in seen:
                seen.add(edge.target)
                stack.append((edge.target, reversed(edge.target.edges)))
                break
        else:
            order.append(stack.pop()[0])
    return order[::-1]


def incoming(blocks: Sequence[Block]) -> dict[Block, list[tuple[Block, Edge]]]:
    edges: dict[Block, list[tuple[Block, Edge]]] = {block: [] for block in blocks}
    for block in blocks:
        for edge in block.edges:
            edges[edge.target].append((block, edge))
    return edges


def join_chains(blocks: Sequence[Block], aliases: dict[Node, Node]) -> list[Block]:
    """Append each block to its predecessor where neither has a choice. Phis become aliases."""
    into = incoming(blocks)
    joined: set[Block] = set()
    for block in blocks:
        while block not in joined and block.exit.op == "OpBranch":
            edge = block.edges[0]
            follower = edge.target
            if len(into[follower]) > 1:
                break
            aliases.update(zip(follower.phis, edge.arguments, strict=True))
            block.labels += follower.labels
            block.nodes += follower.nodes
            block.exit, block.edges = follower.exit, follower.edges
            joined.add(follower)
    return [block for block in blocks if block not in joined]


def _components(blocks: Sequence[Block]) -> Iterator[list[Block]]:
    """The strongly connected components among some blocks, in topological order (Kosaraju)."""
    inside = set(blocks)
    sources: dict[Block, list[Block]] = {block: [] for block in blocks}
    for block in blocks:
        for edge in block.edges:
            if edge.target in inside:
                sources[edge.target].append(block)
    place = {block: at for at, block in enumerate(blocks)}
    for root in blocks:  # which are in reverse postorder
        if root in inside:
            inside.remove(root)
            component = [root]
            for member in component:
                for source in sources[member]:
                    if source in inside:
                        inside.remove(source)
                        component.append(source)
            yield sorted(component, key=place.__getitem__)


class Schedule(NamedTuple):
    """Blocks in the order that makes lanes meet again, and each loop's run of positions."""

    blocks: list[Block]
    loops: list[range]


def _single_latch(loop: list[Block]) -> Block | None:
    """Give all back edges one block to meet in, so that lanes start an iteration together."""
    header = loop[0]
    back = [(b, edge) for b in loop for edge in b.edges if edge.target is header]
    if len(back) == 1 and back[0][0] is loop[-1] and not _in_inner_loop(loop):
        return None
    latch = Block(header.exit)
    latch.phis = [phi.beside("OpPhi", phi.type) for phi in header.phis]
    latch.jump(header, latch.phis)
    for _, edge in back:
        edge.target = latch
    return latch


def _in_inner_loop(loop: list[Block]) -> bool:
    """Whether the last block also goes back to somewhere else in the loop."""
    inner = set(loop[1:])
    return any(edge.target in inner for edge in loop[-1].edges)


def _refuse_deep_loops(blocks: Sequence[Block]) -> None:
    """In one pass, where `schedule` would take one for each level before it met the limit."""
    into, place = incoming(blocks), {block: at for at, block in enumerate(blocks)}
    outer: dict[Block, Block] = {}  # the header of a loop around each block, as far as is known
    depth: dict[Block, int] = {}
    for header in reversed(blocks):
        work = [source for source, _ in into[header] if place[source] >= place[header]]
        depth[header] = int(bool(work))
        while work:
            block = start = work.pop()
            while block in outer:
                block = outer[block]
            if place[block] > place[header]:
                outer[block] = outer[start] = header
                depth[header] = max(depth[header], depth[block] + 1)
                work += [source for source, _ in into[block]]
        limits.LOOP_DEPTH.check(depth[header])


def schedule(entry: Block) -> Schedule:
    """Order blocks topologically, with each loop in one piece and so before its exits."""
    result = Schedule([], [])

    def place(blocks: Sequence[Block], depth: int) -> None:
        limits.LOOP_DEPTH.check(depth)
        for component in _components(blocks):
            header, start = component[0], len(result.blocks)
            result.blocks.append(header)
            if len(component) > 1 or any(edge.target is header for edge in header.edges):
                latch = _single_latch(component)
                place(component[1:], depth + 1)
                if latch:
                    result.blocks.append(latch)
                result.loops.append(range(start, len(result.blocks)))

    blocks = reachable(entry)
    _refuse_deep_loops(blocks)
    place(blocks, 0)
    return result
