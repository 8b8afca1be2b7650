"""Finds the barrier in DPC++'s `sycl::reduction` that fences too little, and mends it.

Each work-group stores a partial sum and counts itself with an acquiring and releasing atomic. The
last one passes a barrier for local memory alone, and all its work-items read the sums. A rule for
the races that follow could not tell them from the user's own, in a module without lines. So the
barrier is one finding, and from there on it fences global memory too.
"""

import re
from collections.abc import Iterator

from spirvm.diagnostics.events import Scope, Semantics
from spirvm.ir import types
from spirvm.ir.ssa import Block, Body, Node

# The kernels of the two strategies that work so, whether or not the user named them.
_KERNEL = re.compile(r"_ZTSZ*N4sycl3_V16detail(?:16NDRangeReduction|9reduction7MainKrn)I")
_LOCAL_ONLY = Semantics.SEQUENTIALLY_CONSISTENT | Semantics.WORKGROUP_MEMORY


def _is_counter(node: Node) -> bool:
    if node.op != "OpAtomicIAdd" or len(node.inputs) != 4:
        return False
    scope, semantics = (operand.literal for operand in node.inputs[1:3])
    # At -O0 both are computed by functions.
    return scope in (None, Scope.DEVICE) and (
        semantics is None or bool(semantics & Semantics.ACQUIRE_RELEASE)
    )


def _next_barriers(start: Block, after: Node) -> Iterator[tuple[Block, Node]]:
    work, seen = [(start, start.nodes.index(after))], set()
    for block, at in work:
        if barrier := next((n for n in block.nodes[at:] if n.op == "OpControlBarrier"), None):
            yield block, barrier
            continue
        targets = [edge.target for edge in block.edges if edge.target not in seen]
        seen.update(targets)
        work += [(target, 0) for target in targets]


def mend_reductions(kernel: str, body: Body) -> None:
    if not _KERNEL.match(kernel):
        return
    counters = [(block, node) for block in body.blocks for node in block.nodes if _is_counter(node)]
    barriers = {barrier: block for each in counters for block, barrier in _next_barriers(*each)}
    for barrier, block in barriers.items():
        semantics, own = barrier.inputs[-1], barrier.site.own
        if semantics.literal == _LOCAL_ONLY and (own.is_in_library or not own.line):
            both = int(_LOCAL_ONLY | Semantics.CROSS_WORKGROUP_MEMORY)
            barrier.operands[-1] = Node("OpConstant", semantics.type, [both])
            block.nodes.insert(
                block.nodes.index(barrier), barrier.beside("Underfenced", types.VOID)
            )
