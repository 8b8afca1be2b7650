"""Turns a masked gather or scatter into a conditional load or store for each component."""

from spirvm.binary.grammar import enum_values
from spirvm.ir.analysis.flow import reachable
from spirvm.ir.decode.lowering import Lowering
from spirvm.ir.ssa import Block, Body, Edge, Node
from spirvm.ir.types import BOOL, VOID, Vector, count_of, scalar_of

GATHER, SCATTER = "OpMaskedGatherINTEL", "OpMaskedScatterINTEL"


def _expand(node: Node, block: Block) -> Block:
    """Appends to a block, and gives the one that follows."""
    gathers = node.op == GATHER
    node.require(len(node.inputs) == 3, "has an operand that is not a value")
    pointers, mask, data = node.inputs if gathers else (*node.inputs[1:], node.inputs[0])
    of = node.type if gathers else data.type
    if not (isinstance(of, Vector) and getattr(pointers.type, "pointer", None)):
        raise node.invalid("needs a vector of values and a vector of pointers")
    node.require(mask.type == Vector(BOOL, of.count) and count_of(pointers.type) == of.count)
    node.require(data.type == of or scalar_of(data.type) in (of.element, of.pointer))
    promise = [enum_values("MemoryAccess")["Aligned"], node.words()[0] or 1]
    parts = []
    for index in range(of.count):
        before, inside = Lowering(node), Lowering(node)
        condition = before.component(mask, index)
        value = before.address(before.component(data, index))
        pointer = inside.component(pointers, index)
        if gathers:
            moved = inside.emit("OpLoad", of.element, pointer, *promise)
        else:
            moved = inside.emit("OpStore", VOID, pointer, value, *promise)
        moved.original = node.original
        access, after = Block(node), Block(block.exit)
        access.nodes, after.edges = inside.steps, block.edges
        access.jump(after, [moved] * gathers)
        block.nodes += before.steps
        block.exit = node.beside("OpBranchConditional", VOID, [condition])
        block.edges = [Edge(access), Edge(after, [value] * gathers)]
        after.phis = [node.beside("OpPhi", of.element)] * gathers
        parts += after.phis
        block = after
    if gathers:
        node.op, node.operands = "OpCompositeConstruct", [*parts]
        block.nodes.append(node)
    return block


def expand_masked_accesses(body: Body) -> None:
    for block in body.blocks:
        nodes, block.nodes = block.nodes, []
        for node in nodes:
            if node.op in (GATHER, SCATTER):
                block = _expand(node, block)
            else:
                block.nodes.append(node)
    body.blocks = reachable(body.blocks[0])
