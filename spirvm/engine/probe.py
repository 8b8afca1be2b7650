"""How traces, counts, coverage and the debugger see inside a launch."""

from collections.abc import Callable, Sequence
from typing import Protocol

from spirvm.ir.program import Program
from spirvm.ir.ssa import Block, Node
from spirvm.lanes.launch import Launch
from spirvm.lanes.values import Value
from spirvm.ops.code import Call, Code


class Planned(Protocol):
    """What a probe may use of the interpreter's plan."""

    program: Program
    codes: dict[Node, Code]

    def constant(self, node: Node, tracks_undefined: bool) -> Value: ...


class Probe:
    """Asked once for each block and node that runs. Blocks are prepared afresh for a probe."""

    def on_launch(self, plan: Planned, launch: Launch, arguments: Sequence[Value]) -> None:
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
