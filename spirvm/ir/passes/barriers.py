"""Gives each barrier and collective a block to itself, where lanes can wait."""

from spirvm.ir.analysis.effects import effects_of
from spirvm.ir.ssa import Block, Body


def _continuation(block: Block) -> Block:
    after = Block(block.exit)
    after.edges = block.edges
    block.jump(after)
    return after


def isolate_barriers(body: Body) -> None:
    blocks, body.blocks = body.blocks, []
    for block in blocks:
        body.blocks.append(block)
        nodes, block.nodes = block.nodes, []
        for node in nodes:
            if effects_of(node).barrier is None:
                block.nodes.append(node)
            else:
                own = _continuation(block)
                own.nodes.append(node)
                block = _continuation(own)
                body.blocks += own, block
