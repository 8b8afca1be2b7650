"""The loops in whose iterations a group must agree when it meets at a barrier."""

from collections.abc import Iterable, Mapping, Sequence

from spirvm.ir.producers.table import Allowance
from spirvm.ir.ssa import Block, Node

_CONVERSIONS = ("OpUConvert", "OpSConvert")


def _is_natural(blocks: Sequence[Block], position: Mapping[Block, int], loop: range) -> bool:
    """Whether it is entered at its header only."""
    entries = (position[edge.target] for block in blocks[: loop.start] for edge in block.edges)
    return all(at == loop.start or at not in loop for at in entries)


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
    barriers: Iterable[int],
) -> list[range]:
    """The inner ones first. A loop may be entered twice in an iteration of one that is left out,
    so those within that are left out too."""
    around = [loop for loop in loops if any(at in loop for at in barriers)]
    unsure = [
        loop
        for loop in around
        if not _is_natural(blocks, position, loop)
        or (
            any(blocks[at].exit.is_allowed(Allowance.MERGED_LOOPS) for at in (loop[0], loop[-1]))
            and not _ends_on_a_counter(blocks[loop[0]], blocks[loop[-1]])
        )
    ]
    return [loop for loop in around if not any(loop.start in outer for outer in unsure)]
