"""Python text under construction, and the scope that it will run in.

The text is made of numbers, our own names and the `inline` entries of `ops`. No string from a
module ever enters it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from spirvm.engine.plan import Plan
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import Pointer, Value, scalar_class

Runner = Callable[[Lanes, dict[int, Value]], int]
MOST_INLINED = 2000  # nodes; past it, compiling the short cuts costs too much
_CLASSES = {cls.__name__: cls for cls in (Pointer, np.float16, np.float32, np.float64)}


def class_name(of: types.Type) -> str:
    """The class of a leaf that is uniform and defined."""
    assert isinstance(of, types.Leaf)
    return "Pointer" if isinstance(of, types.Pointer) else scalar_class(of).__name__


class Source:
    """The body of one `run(lanes, slots)`."""

    def __init__(self, plan: Plan, tracks_undefined: bool) -> None:
        self.plan, self.tracks_undefined = plan, tracks_undefined
        self.scope: dict[str, Any] = dict(_CLASSES)
        self.lines: list[str] = []
        self.names: dict[Node, str] = {}
        self.classes: dict[Node, str] = {}  # of the values whose class is known

    def bound(self, value: Any) -> str:
        name = f"k{len(self.scope)}"
        self.scope[name] = value
        return name

    def name(self, node: Node) -> str:
        if node not in self.names:
            value = self.plan.constant(node, self.tracks_undefined)
            self.classes[node] = type(value).__name__
            self.names[node] = repr(value) if type(value) in (int, bool) else self.bound(value)
        return self.names[node]

    def call(self, function: Callable[..., Value], operands: Sequence[Node]) -> str:
        return f"{self.bound(function)}({', '.join(['lanes', *map(self.name, operands)])})"

    def guarded(self, node: Node, template: str, otherwise: str, uniform: bool = False) -> str:
        """A short cut over the node's inputs, where it holds. `uniform` vouches for their class."""
        code, names = self.plan.code(node), [*map(self.name, node.inputs)]
        guards: dict[str, None] = {}
        for operand, name in zip(node.inputs, names, strict=True):
            if not uniform and self.classes.get(operand) != (wanted := class_name(operand.type)):
                guards[f"type({name}) is {wanted}"] = None
        if code.guard:
            guards[code.guard.format(*names)] = None
        text = f"({template.format(*names)})"
        return f"{text} if {' and '.join(guards)} else {otherwise}" if guards else text

    def compiled(self, title: str) -> Runner:
        text = "def run(lanes, slots):\n " + "\n ".join(self.lines)
        exec(compile(text, f"<{title}>", "exec"), self.scope)
        runner: Runner = self.scope["run"]
        return runner
