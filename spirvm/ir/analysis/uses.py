"""Where values come from and go to. A phi counts as an instruction that uses its sources."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

from spirvm.ir.ssa import Block, Node

_T = TypeVar("_T")


class Uses:
    """Of blocks that no longer change."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks

    @cached_property
    def phi_sources(self) -> Mapping[Node, list[Node]]:
        sources: dict[Node, list[Node]] = {}
        for block in self._blocks:
            for edge in block.edges:
                for phi, argument in zip(edge.target.phis, edge.arguments, strict=True):
                    sources.setdefault(phi, []).append(argument)
        return sources

    @cached_property
    def block_of(self) -> Mapping[Node, Block]:
        return {node: block for block in self._blocks for node in block.all_nodes()}

    @cached_property
    def _users(self) -> Mapping[Node, list[Node]]:
        users: dict[Node, list[Node]] = defaultdict(list)
        for node in self.block_of:
            for source in dict.fromkeys(self.sources(node)):
                users[source].append(node)
        return users

    def sources(self, node: Node) -> Sequence[Node]:
        return self.phi_sources.get(node) or node.inputs

    def users(self, node: Node) -> Sequence[Node]:
        return self._users.get(node, ())


def closure(starts: Iterable[_T], step: Callable[[_T], Iterable[_T]]) -> Iterator[_T]:
    """The starts, and all that any number of steps leads to, each once."""
    work = list(dict.fromkeys(starts))
    seen = set(work)
    for node in work:  # which grows as we go
        yield node
        for following in step(node):
            if following not in seen:
                seen.add(following)
                work.append(following)
