"""The values that cross from one block to another, and where each is live."""

from collections.abc import Mapping, Sequence
from heapq import heappop, heappush

from spirvm.ir.ssa import Block, Body, Node, Variable


def is_constant(node: Node) -> bool:
    """A variable's address is as fixed as any constant."""
    return node.function is None or isinstance(node, Variable)


def live_in(
    successors: Sequence[Sequence[int]], used: list[frozenset[int]], defined: list[frozenset[int]]
) -> list[frozenset[int]]:
    live = list(used)
    sources: list[list[int]] = [[] for _ in live]
    for block, targets in enumerate(successors):
        for target in targets:
            sources[target].append(block)
    stale = [*range(1 - len(live), 1)]  # a heap, with the latest block first
    queued = set(stale)
    while stale:
        queued.remove(key := heappop(stale))
        after = frozenset[int]().union(*[live[target] for target in successors[-key]])
        before = after - defined[-key] | used[-key]
        if len(before) > len(live[-key]):
            live[-key] = before
            for source in {-source for source in sources[-key]} - queued:
                heappush(stale, source)
                queued.add(source)
    return live


class Liveness:
    """Each crossing value has a number, the parameters first. Lists are by block position."""

    def __init__(self, body: Body, position: Mapping[Block, int]) -> None:
        """Raises InvalidModule for a value that is used where it may not have been defined."""
        blocks = body.blocks
        self.numbers = numbers = {node: number for number, node in enumerate(body.parameters)}
        self.reads = [self._number_reads(block) for block in blocks]  # its own phis too
        self.values = list(numbers)
        self.phis = [tuple([numbers[phi] for phi in block.phis]) for block in blocks]
        self.defined_at = [-1] * len(numbers)  # by number
        used, defined = [], []
        for at, block in enumerate(blocks):
            own = [numbers[node] for node in (*block.phis, *block.nodes) if node in numbers]
            for number in own:
                self.defined_at[number] = at
            defined.append(frozenset(own))
            used.append(frozenset([numbers[node] for node in self.reads[at]]) - {*self.phis[at]})
        successors = [[position[edge.target] for edge in block.edges] for block in blocks]
        # On entry to each block, but for its phis.
        self.live = [tuple(sorted(live)) for live in live_in(successors, used, defined)]
        for number in self.live[0]:
            if number >= len(body.parameters):
                raise self.values[number].invalid("is used where it may not have been defined")

    def _number_reads(self, block: Block) -> list[Node]:
        numbers = self.numbers
        for phi in block.phis:
            numbers.setdefault(phi, len(numbers))
        made: set[Node] = set()
        reads: dict[Node, None] = {}
        for node in (*block.nodes, block.exit):
            for operand in block.exit_values() if node is block.exit else node.inputs:
                if operand not in made and not is_constant(operand):
                    reads[operand] = None
                    numbers.setdefault(operand, len(numbers))
            made.add(node)
        return list(reads)
