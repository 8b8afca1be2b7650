"""How values differ between neighbouring work-items, and where those can take different ways.

A value's stride is what it grows by from one lane to the next: 0 if it is uniform, and None if
it is varying. Only the lanes that run an operation together count.
"""

from spirvm.engine.native.graph.building import Graph
from spirvm.engine.native.graph.ops import Block, Loop, Op, signed

# Operations that keep a stride provided that no lane wraps, which the code then tests.
ASSUMING = frozenset("zext sext lshr ashr and".split())
_SPARE_BITS = 8  # of a type, above the greatest stride


def _outermost_left(op: Op, user: Block) -> Loop | None:
    loop, left = op.block and op.block.loop, None
    while loop and user not in loop:
        loop, left = loop.parent, loop
    return left


def mark_escapes(graph: Graph) -> None:
    """Lanes may leave a loop in different iterations, each with the value that it had then."""
    escapes: dict[Op, dict[Loop, Op]] = {}

    def seen_from(user: Block, op: Op) -> Op:
        if (loop := _outermost_left(op, user)) is None or op.name == "escape":
            return op
        made = escapes.setdefault(op, {})
        return made.get(loop) or made.setdefault(loop, Op("escape", op.type, (op,), loop, op.block))

    for block in graph.blocks:
        for phi in block.phis:
            phi.args = tuple(map(seen_from, block.predecessors, phi.args))
        for op in block.ops:
            op.args = tuple([seen_from(block, arg) for arg in op.args])
        block.condition = block.condition and seen_from(block, block.condition)
    for block in graph.blocks:
        own = (*block.phis, *block.ops)
        block.ops += [escape for op in own for escape in escapes.get(op, {}).values()]


class Shapes:
    """`regions` are the ranges of positions in which lanes can be apart."""

    def __init__(self, graph: Graph, lanes: int, assumes_no_wrap: bool) -> None:
        self.lanes, self._blocks, self._assumes = lanes, graph.blocks, assumes_no_wrap
        self._strides: dict[Op, int | None] = {}
        self.joins: set[Block] = set()  # where lanes can arrive by different edges
        self.divergent: set[Loop] = set()
        self._regions: dict[Block, range] = {}  # by branch
        while lanes > 1 and self._improve():
            pass
        self.regions: list[range] = []
        for region in sorted(self._regions.values(), key=lambda each: each.start):
            if self.regions and region.start <= self.regions[-1].stop:
                last = self.regions.pop()
                region = range(last.start, max(last.stop, region.stop))
            self.regions.append(region)

    def stride(self, op: Op) -> int | None:
        if op.block is None:
            return int(op.name == "lane" and self.lanes > 1)
        return self._strides.get(op, 0)

    def is_blended(self, op: Op) -> bool:
        """Whether a phi or an escape gathers its lanes at different times."""
        assert op.block
        if op.name == "phi":
            return op.block in self.joins
        loop = op.block.loop
        while loop and loop not in self.divergent and loop is not op.detail:
            loop = loop.parent
        return loop in self.divergent

    def _improve(self) -> bool:
        strides, changed = self._strides, False
        for block in self._blocks:
            for op in (*block.phis, *block.ops):
                if strides.get(op, 0) is not None:
                    stride = self._of_phi(op) if op.name == "phi" else self._of_op(op)
                    if stride and abs(stride) >> max(op.bits - _SPARE_BITS, 0):
                        stride = None
                    if op not in strides or strides[op] != stride:
                        strides[op], changed = None if op in strides else stride, True
            if block.condition and self.stride(block.condition) != 0:
                if block not in self._regions:
                    self._regions[block], changed = self._diverge(block), True
        return changed

    def _of_phi(self, phi: Op) -> int | None:
        known = {self.stride(arg) for arg in phi.args if arg.block is None or arg in self._strides}
        return known.pop() if len(known) == 1 and not self.is_blended(phi) else None

    def _of_op(self, op: Op) -> int | None:
        name, strides = op.name, [*map(self.stride, op.args)]
        if name == "update" or (name == "escape" and self.is_blended(op)):
            return None
        if name in ("unless", "no_wrap", "escape"):
            return strides[0]
        known = [stride for stride in strides if stride is not None]
        if len(known) < len(strides):
            return None
        if not any(known):
            return 0
        a, b, literal = known[0], known[-1], op.args[-1].literal
        if name in ("add", "sub"):
            return a + b if name == "add" else a - b
        if name in ("icmp eq", "icmp ne"):
            return 0 if a == b else None
        if name == "select":
            return b if a == 0 and known[1] == b else None
        if name == "trunc":
            return signed(a, op.bits)
        if name == "mul" and literal is not None:
            return signed(a * literal, op.bits)
        if name in ("and", "or") and literal is not None and literal < a & -a:
            return 0 if name == "and" else a
        return self._assumed(op, a, literal) if self._assumes and name in ASSUMING else None

    @staticmethod
    def _assumed(op: Op, stride: int, literal: int | None) -> int | None:
        """Only where a wrap is unlikely, since one costs a second run."""
        if op.args[0].bits < 32:
            return None
        if op.name in ("zext", "sext"):
            return stride
        if literal is None:
            return None
        if op.name == "and":
            filled = literal | (stride & -stride) - 1  # the low bits are the same in every lane
            wide = filled >> 30 and not filled & filled + 1
            return stride if wide and not abs(stride) >> 30 - _SPARE_BITS else None
        return None if stride % (1 << literal) else stride >> literal

    def _diverge(self, branch: Block) -> range:
        """Follow each way with a label of its own, until all have met."""
        labels = {block.position: block.position for block in branch.successors}
        start = branch.position + 1
        while len(labels) > 1:
            block = self._blocks[min(labels)]
            label, loop = labels.pop(block.position), block.loop
            if loop and block.is_latch:
                if branch in loop:  # some lanes go round again, and others have left
                    self.divergent.add(loop)
                    start = loop.start
                    for inside in self._blocks[loop.start : loop.stop]:
                        exits = [each for each in inside.successors if each not in loop]
                        self.joins.update(exits)
                        labels.update((each.position, each.position) for each in exits)
                continue
            for successor in block.successors:
                if labels.setdefault(successor.position, label) != label:
                    self.joins.add(successor)
                    labels[successor.position] = successor.position
        return range(start, min(labels))
