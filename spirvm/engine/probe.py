"""How traces, counts, coverage and the debugger see inside a launch."""

from collections.abc import Callable, Sequence

from spirvm.engine.interpreter.plan import Plan
from spirvm.ir.ssa import Block, Node
from spirvm.lanes.launch import Launch
from spirvm.lanes.values import Value
from spirvm.ops.code import Call


class Probe:
    """Asked once for each block and node that runs. Blocks are prepared afresh for a probe."""

    def on_launch(self, plan: Plan, launch: Launch, arguments: Sequence[Value]) -> None:
        """Before the first block, with the values of the kernel's parameters."""

    def on_entry(self, block: Block) -> Callable[..., None] | None:
        """A function to call as `f(lanes, *values of the block's phis)` on every entry."""
        return None

    def on_exit(self, block: Block) -> Callable[..., None] | None:
        """A function to call as `f(lanes, *values of the exit's inputs)` before it branches."""
        return None

    def wrap(self, node: Node, call: Call) -> Call:
        """What to call in the place of a node's code."""
        return call
