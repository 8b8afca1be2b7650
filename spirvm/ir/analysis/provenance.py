"""Which objects a pointer may lead to, and which of them a kernel may write."""

from collections.abc import Iterable, Mapping, Sequence

from spirvm.ir import types
from spirvm.ir.analysis.effects import Effects
from spirvm.ir.analysis.uses import Uses, closure
from spirvm.ir.ssa import Node

_STORES = ("OpStore", "OpCopyMemory", "OpCopyMemorySized", "OpImageWrite")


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

    def derived(self, pointers: Iterable[Node]) -> dict[Node, None]:
        """The pointers, and all that may come from them."""

        def step(node: Node) -> list[Node]:
            return [user for user in self._uses.users(node) if node in self._bases(user)]

        return dict.fromkeys(closure(pointers, step))

    def surely_derived(self, pointer: Node) -> dict[Node, None]:
        """The pointer, and all that come from it on every path."""
        found = self.derived([pointer])
        mixed = (n for n in found if n is not pointer and not found.keys() >= {*self._bases(n)})
        doubtful = self.derived(mixed)
        return {node: None for node in found if node is pointer or node not in doubtful}

    def is_only_stored_through(self, pointer: Node) -> bool:
        derived = self.derived([pointer])
        return all(
            user in derived
            or (user.op in _STORES and derived.keys().isdisjoint(user.inputs[1:]))
            or (user.type is types.VOID and self._effects.get(user, Effects()).pure)
            for each in derived
            for user in self._uses.users(each)
        )

    def written(self) -> frozenset[Node]:
        """The pointers and objects that the kernel may write through, or let out of its sight."""
        return frozenset(closure(self._targets(), self._bases))

    def has_unknown_source(self, pointers: Iterable[Node]) -> bool:
        """Whether one is loaded or made from an integer, and so may lead into any buffer."""
        return any(
            node in self._effects
            and not self._bases(node)
            and isinstance(node.type, types.Pointer)
            and node.type.space in (types.Space.GLOBAL, types.Space.GENERIC)
            for node in pointers
        )

    def _targets(self) -> Iterable[Node]:
        for node, effects in self._effects.items():
            if not self._derives(node):
                inputs = node.inputs
                yield from inputs if effects.writes is None else (inputs[n] for n in effects.writes)
