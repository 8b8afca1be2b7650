"""OpenCL 1.x has no atomic load, so a loop of `atomic_cmpxchg` starts from a plain read.

What it reads is only a guess, which the exchange then tests. Such a read counts as atomic.
"""

from functools import lru_cache

from spirvm.diagnostics.events import Scope
from spirvm.ir.ssa import Body, Node

_CASTS = ("OpBitcast", "OpPtrCastToGeneric", "OpGenericCastToPtr")
_DEPTH = 6  # to which two addresses are compared


def _uncast(node: Node) -> Node:
    while node.op in _CASTS:
        node = node.inputs[0]
    return node


def _alike(a: Node, b: Node, depth: int = _DEPTH) -> bool:
    """At -O0 an address that the source writes twice is computed twice."""
    a, b = _uncast(a), _uncast(b)
    if a is b or not depth or not a.operands or a.op == "OpVariable":
        return a is b
    return (a.op, len(a.operands)) == (b.op, len(b.operands)) and all(
        _alike(x, y, depth - 1) if isinstance(x, Node) and isinstance(y, Node) else x == y
        for x, y in zip(a.operands, b.operands, strict=True)
    )


@lru_cache(maxsize=16)
def exchange_reads(body: Body) -> frozenset[Node]:
    """For each legacy compare-exchange in a loop, the reads of its word that lead to it."""
    position = {block: at for at, block in enumerate(body.blocks)}
    loops = [
        range(position[edge.target], at + 1)
        for block, at in position.items()
        for edge in block.edges
        if position[edge.target] <= at
    ]
    loads: list[tuple[int, Node]] = []
    found: set[Node] = set()
    for block, at in position.items():
        for node in block.nodes:
            if node.op == "OpLoad":
                loads.append((at, node))
            elif node.op == "OpAtomicCompareExchange":
                pointer, scope, semantics, *_ = node.inputs
                if (scope.literal, semantics.literal) != (Scope.WORKGROUP, 0):
                    continue
                # An optimiser may peel the first exchange off its loop.
                if loop := next((loop for loop in loops if at < loop.stop), None):
                    reads = [(n, load) for n, load in loads if _alike(load.inputs[0], pointer)]
                    found.update(load for n, load in reads if n in loop)
                    found.update(load for _, load in reads[-1:])
    return frozenset(found)
