"""Python text under construction, and the scope that it will run in.

The text is made of numbers, our own names and the `inline` entries of `ops`. No string from a
module ever enters it.
"""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar, cast

import numpy as np

from spirvm.engine.interpreter.branching import chooser
from spirvm.engine.interpreter.exits import Slots
from spirvm.engine.interpreter.plan import Plan
from spirvm.engine.interpreter.tuning import Tuning
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import Pointer, Value, scalar_class
from spirvm.ops import Code

_Result = TypeVar("_Result")
Operand = tuple[str, str]  # its text, and its class when it is uniform and defined
_CLASSES = {cls.__name__: cls for cls in (Pointer, np.float16, np.float32, np.float64)}


def class_name(of: types.Type) -> str:
    """The class of a leaf that is uniform and defined."""
    assert isinstance(of, types.Leaf)
    return "Pointer" if isinstance(of, types.Pointer) else scalar_class(of).__name__


class Layout(NamedTuple):
    """For `live_values`, which reads a generated function's variables."""

    names: dict[Node, str]
    position: int | None = None  # of its one block. A loop keeps the position in `at`
    nodes: dict[int, Node] = {}  # of that block, by the number of their line


class Source(Generic[_Result]):
    """The body of one `run(lanes, slots)`."""

    def __init__(self, plan: Plan, tracks_undefined: bool, tuning: Tuning) -> None:
        self.plan, self.tracks_undefined, self.tuning = plan, tracks_undefined, tuning
        self.scope: dict[str, object] = dict(_CLASSES)
        self.lines: list[str] = []
        self.names: dict[Node, str] = {}
        self.scope["layout"] = Layout(self.names)
        self.classes: dict[str, str] = {}  # of the constants, by name

    def bound(self, value: object) -> str:
        name = f"k{len(self.scope)}"
        self.scope[name] = value
        return name

    def name(self, node: Node) -> str:
        if node not in self.names:
            value = self.plan.constant(node, self.tracks_undefined)
            self.names[node] = repr(value) if type(value) in (int, bool) else self.bound(value)
            self.classes[self.names[node]] = type(value).__name__
        return self.names[node]

    def call(self, function: Callable[..., Value], operands: Sequence[Node]) -> str:
        return f"{self.bound(function)}({', '.join(['lanes', *map(self.name, operands)])})"

    def choice(self, exit: Node) -> str:
        return self.call(chooser(exit, self.tuning.few_cases), exit.inputs)

    def operands(self, node: Node, index: int | None = None) -> list[Operand]:
        """The node's inputs. With an index, that component of each vector among them."""
        return [
            (f"{self.name(each)}[{index}]", class_name(each.type.element))
            if index is not None and isinstance(each.type, types.Vector)
            else (self.name(each), class_name(each.type))
            for each in node.inputs
        ]

    def guarded(self, code: Code, operands: list[Operand], template: str, otherwise: str) -> str:
        """A short cut over some operands, where the code says that it holds."""
        names = [name for name, _ in operands]
        unsure = [each for each in operands if not self.is_uniform(*each)]
        guards = [f"type({name}) is {wanted}" for name, wanted in dict.fromkeys(unsure)]
        guards += [code.guard.format(*names)] if code.guard else []
        text = f"({template.format(*names)})"
        return f"{text} if {' and '.join(guards)} else {otherwise}" if guards else text

    def is_uniform(self, name: str, wanted: str) -> bool:
        """Whether a value is sure to be uniform and defined."""
        return self.classes.get(name) == wanted

    def compiled(self, title: str) -> Callable[[Lanes, Slots], _Result]:
        text = "def run(lanes, slots):\n " + "\n ".join(self.lines)
        exec(compile(text, f"<{title}>", "exec"), self.scope)
        return cast("Callable[[Lanes, Slots], _Result]", self.scope["run"])
