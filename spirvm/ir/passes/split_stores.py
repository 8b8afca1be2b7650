"""Finds the stores that an optimiser may have split off the copy of a struct.

It moves padding and unset members as values of their own, and those may be wholly undefined.
"""

from collections import defaultdict

from spirvm.ir.analysis.accesses import STORES
from spirvm.ir.producers.table import Mark
from spirvm.ir.ssa import Body, Node

_MOVES = frozenset(
    "OpLoad OpUndef OpPhi OpBitcast OpUConvert OpShiftRightLogical"
    " OpCompositeExtract OpCompositeInsert OpVectorShuffle".split()
)
_MOST_STEPS = 16


def _whole(pointer: Node) -> tuple[Node, ...]:
    """The same for pointers that are a constant distance apart."""
    indexes: list[Node] = []
    for _ in range(_MOST_STEPS):
        if not pointer.inputs or not pointer.op.endswith(("AccessChain", "Bitcast", "ToGeneric")):
            break
        pointer, *rest = pointer.inputs
        indexes += (index for index in rest if index.literal is None)
    return pointer, *indexes


def mark_pieces(body: Body) -> None:
    for block in body.blocks:
        writes = defaultdict(list)
        for node in block.nodes:
            if node.op in STORES and len(inputs := node.inputs) > 1:
                writes[_whole(inputs[0])].append(node)
        for together in writes.values():
            for node in together if len(together) > 1 else ():
                value = node.inputs[1]
                choices = value.inputs[1:] if value.op == "OpSelect" else [value]
                if all(choice.op in _MOVES for choice in choices):
                    node.mark = Mark.PIECE
