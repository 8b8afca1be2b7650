"""Which objects a pointer may lead to, and which of them a kernel may write."""

from collections.abc import Iterable, Mapping, Sequence

from spirvm.ir import types
from spirvm.ir.analysis.effects import Effects
from spirvm.ir.analysis.uses import Uses, closure
from spirvm.ir.ssa import Node


class Provenance:
    def __init__(self, uses: Uses, effects: Mapping[Node, Effects]) -> None:
        self._uses, self._effects = uses, effects

    def _derives(self, node: Node) -> bool:
        effects = self._effects.get(node)
        return effects is not None and effects.derives and isinstance(node.type, types.Pointer)

    def _bases(self, node: Node) -> Sequence[Node]:
        """What a value is derived from in one step."""
        if self._derives(node):
            return [each for each in node.inputs if isinstance(each.type, types.Pointer)]
        return self._uses.phi_sources.get(node, ())

    def roots(self, pointer: Node) -> list[Node]:
        """The parameters, variables and constants that a pointer may come from, and the
        instructions that make one out of something else, such as a load."""
        return [node for node in closure([pointer], self._bases) if not self._bases(node)]

    def written(self) -> frozenset[Node]:
        """The pointers and objects that the kernel may write through, or let out of its sight."""
        return frozenset(closure(self._targets(), self._bases))

    def _targets(self) -> Iterable[Node]:
        for node, effects in self._effects.items():
            if not self._derives(node):
                inputs = node.inputs
                yield from inputs if effects.writes is None else (inputs[n] for n in effects.writes)
