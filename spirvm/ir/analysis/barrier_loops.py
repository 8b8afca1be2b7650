"""The loops in whose iterations a group must agree when it meets at a barrier."""

from collections.abc import Container, Iterable, Mapping, Sequence

from spirvm.ir.producers.table import Allowance
from spirvm.ir.ssa import Block, Node

_CONVERSIONS = ("OpUConvert", "OpSConvert")


def _earliest_sources(blocks: Sequence[Block], position: Mapping[Block, int]) -> dict[int, int]:
    """By position, that of the first block that leads there."""
    earliest: dict[int, int] = {}
    for at, block in enumerate(blocks):
        for edge in block.edges:
            earliest.setdefault(position[edge.target], at)
    return earliest


def _ends_on_a_counter(header: Block, latch: Block) -> bool:
    """Then it is one loop of the source: merged ones would each step a counter of their own."""
    if latch.exit.op != "OpBranchConditional":
        return False
    compared: list[Node] = latch.exit.inputs[0].inputs
    compared += [each for node in compared if node.op in _CONVERSIONS for each in node.inputs]
    back = next(edge for edge in latch.edges if edge.target is header)
    return any(
        step.op in ("OpIAdd", "OpISub")
        and phi in step.inputs
        and any(each.literal for each in step.inputs)
        and (phi in compared or step in compared)
        for phi, step in zip(header.phis, back.arguments, strict=True)
    )


def barrier_loops(
    blocks: Sequence[Block],
    position: Mapping[Block, int],
    loops: Iterable[range],
    barriers: Container[int],
) -> list[range]:
    """The inner ones first. A loop may be entered twice in an iteration of one that is left out,
    so those within that are left out too."""
    around = [loop for loop in loops if any(at in barriers for at in loop)]
    earliest = _earliest_sources(blocks, position) if around else {}
    unsure: set[int] = set()
    for loop in around:
        header, latch = blocks[loop[0]], blocks[loop[-1]]
        # A natural loop is entered at its header only.
        is_natural = all(earliest[at] >= loop.start for at in loop[1:])
        merged = any(each.exit.is_allowed(Allowance.MERGED_LOOPS) for each in (header, latch))
        if not is_natural or (merged and not _ends_on_a_counter(header, latch)):
            unsure.update(loop)
    return [loop for loop in around if loop.start not in unsure]
