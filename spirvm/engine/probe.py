"""How traces, counts and coverage see inside a launch."""

from collections.abc import Callable

from spirvm.ir.ssa import Block, Node
from spirvm.ops.code import Call


class Probe:
    """Asked once for each block and node that runs. Blocks are prepared afresh for a probe."""

    def on_entry(self, block: Block) -> Callable[..., None] | None:
        """A function to call as `f(lanes, *values of the block's phis)` on every entry."""
        return None

    def on_exit(self, block: Block) -> Callable[..., None] | None:
        """A function to call as `f(lanes, *values of the exit's inputs)` before it branches."""
        return None

    def wrap(self, node: Node, call: Call) -> Call:
        """What to call in the place of a node's code."""
        return call
