"""The values that cross from one block to another, and where each is live."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from heapq import heappop, heappush

from spirvm.ir.ssa import Block, Body, Node, Variable

_PAGE = 2048
_Bits = dict[int, int]  # a set of numbers: a word of bits for each page that has any


def is_constant(node: Node) -> bool:
    """A variable's address is as fixed as any constant."""
    return node.function is None or isinstance(node, Variable)


class ByPosition(dict[int, tuple[int, ...]]):
    """Each block's numbers, listed when they are first asked for. To list them for all blocks
    would take the square of a kernel's size, if many values live long."""

    def __init__(self, numbers: Callable[[int], tuple[int, ...]]) -> None:
        self._numbers = numbers

    def __missing__(self, position: int) -> tuple[int, ...]:
        self[position] = found = self._numbers(position)
        return found


def _members(bits: _Bits) -> tuple[int, ...]:
    found = []
    for page, word in sorted(bits.items()):
        while word:
            found.append(page * _PAGE + (word & -word).bit_length() - 1)
            word &= word - 1
    return tuple(found)


def _before(after: Iterable[_Bits], defined: Iterable[int], used: Iterable[int]) -> _Bits:
    bits: _Bits = {}
    for each in after:
        if not bits:
            bits = each.copy()
            continue
        for page, word in each.items():
            if (own := bits.setdefault(page, word)) != word:
                bits[page] = own | word
    for number in defined:
        if (page := number // _PAGE) in bits:
            bits[page] &= ~(1 << number % _PAGE)
            if not bits[page]:
                del bits[page]
    for number in used:
        bits[number // _PAGE] = bits.get(number // _PAGE, 0) | 1 << number % _PAGE
    return bits


def live_in(
    successors: Sequence[Sequence[int]],
    used: Sequence[Iterable[int]],
    defined: Sequence[Iterable[int]],
) -> ByPosition:
    """The numbers that are live on entry to each block, in order."""
    live: list[_Bits] = [{}] * len(used)
    sources: list[list[int]] = [[] for _ in live]
    for block, targets in enumerate(successors):
        for target in targets:
            sources[target].append(block)
    stale = [*range(1 - len(live), 1)]  # a heap, with the latest block first
    queued = set(stale)
    while stale:
        queued.remove(key := heappop(stale))
        before = _before(map(live.__getitem__, successors[-key]), defined[-key], used[-key])
        if before != live[-key]:
            live[-key] = before
            for source in sources[-key]:
                if -source not in queued:
                    heappush(stale, -source)
                    queued.add(-source)
    return ByPosition(lambda position: _members(live[position]))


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
            defined.append(own)
            used.append(tuple({numbers[node] for node in self.reads[at]}.difference(self.phis[at])))
        successors = [[position[edge.target] for edge in block.edges] for block in blocks]
        self.live = live_in(successors, used, defined)  # but for a block's own phis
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
