"""Makes a graph, and makes it again through a function on its operations."""

from collections.abc import Callable, Hashable, Iterator

from spirvm.engine.native.graph.folding import fold
from spirvm.engine.native.graph.ops import BITS, UNIQUE, Block, Loop, Op, Variable
from spirvm.engine.native.variant import Slot
from spirvm.engine.native.verdicts import Declined, Doubt

_MOST_OPS = 2_000_000  # made in all passes together
_OPS_A_TICK = 5000


class Graph:
    """Blocks are in the Program's order. New operations go to the end of `block`."""

    def __init__(self, tick: Callable[[], None]) -> None:
        self._tick = tick
        self.blocks: list[Block] = []
        self.block = Block()
        self._known: dict[Hashable, Op] = {}
        self._floating: dict[Hashable, Op] = {}
        self._made = 0
        self.true, self.false = self.const("i1", 1), self.const("i1", 0)

    def begin(self, block: Block, loop: Loop | None) -> None:
        """All its forward edges are there already."""
        block.position, block.loop = len(self.blocks), loop
        common = -1 if block.predecessors else 0
        for predecessor in block.predecessors:
            common &= predecessor.dominators
        block.dominators = common | 1 << block.position
        self.blocks.append(block)
        self.block = block

    def floating(self, name: str, type: str, detail: Hashable = None) -> Op:
        key = name, type, detail
        return self._floating.get(key) or self._floating.setdefault(
            key, Op(name, type, (), detail, None)
        )

    def const(self, type: str, bits: int) -> Op:
        return self.floating("const", type, bits & (1 << BITS[type]) - 1)

    def slot(self, name: str, number: int = 0, type: str = "i64") -> Op:
        return self.floating("slot", type, Slot(name, number))

    def make(self, name: str, type: str, *args: Op, detail: Hashable = None) -> Op:
        if simpler := fold(self, name, type, args):
            return simpler
        key, block = (name, type, args, detail), self.block
        if name not in UNIQUE and (known := self._known.get(key)):
            home = known.block
            assert home
            # A value that leaves its loop may become one that differs between lanes.
            if block.dominators >> home.position & 1 and (not home.loop or block in home.loop):
                return known
        self._made += 1
        if not self._made % _OPS_A_TICK:
            self._tick()
            if self._made >= _MOST_OPS:
                raise Declined("is too large")
        op = self._known[key] = Op(name, type, args, detail, block)
        block.ops.append(op)
        return op

    def doubt(self, condition: Op, why: Doubt) -> None:
        self.make("doubt", "void", condition, detail=why)

    def unless(self, value: Op, condition: Op, why: Doubt) -> Op:
        """The value, with a doubt that is dropped if the value is not used."""
        return self.make("unless", value.type, value, condition, detail=why)

    def get(self, variable: Variable) -> Op:
        return self.make("get", variable.initial.type, detail=variable)

    def set(self, variable: Variable, value: Op) -> None:
        self.make("set", "void", value, detail=variable)

    def ops(self) -> Iterator[Op]:
        for block in self.blocks:
            yield from block.phis
            yield from block.ops

    def remake(self, op: Op) -> Op:
        return self.make(op.name, op.type, *op.args, detail=op.detail)

    def rewrite(self, change: Callable[[Op], Op | None]) -> None:
        """`change` makes what stands for an op, or gives None for one that stays."""
        self._known = {}
        for block in self.blocks:
            self.block, ops, block.ops = block, block.ops, []
            for op in ops:
                if not op.replacement:
                    op.args = tuple([arg.final() if arg.replacement else arg for arg in op.args])
                    op.replacement = change(op) or self.remake(op)
        for block in self.blocks:
            block.phis = [phi for phi in block.phis if not phi.replacement]
            for phi in block.phis:
                phi.args = tuple([arg.final() for arg in phi.args])
            block.condition = block.condition and block.condition.final()
