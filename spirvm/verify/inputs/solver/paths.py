"""The decisions of a recorded launch: its branches, switches and selects."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import z3

from spirvm.ir import types
from spirvm.ir.analysis.flow import reachable
from spirvm.ir.ssa import Block, Node
from spirvm.lanes.linear import Array
from spirvm.lanes.values import as_lanes, bare_numbers
from spirvm.verify.inputs.solver.terms import Cells, Term, Terms
from spirvm.verify.inspect.history import Event, History

_LONGEST_PATH = 100  # decisions; the latest count


class Way(NamedTuple):
    """An outcome of a decision. A select's are numbered as a branch's edges are."""

    node: Node
    edge: int


class Decision(NamedTuple):
    event: Event
    edges: Array  # that each lane took


def _decision(event: Event) -> Decision | None:
    node = event.node
    if node.op not in ("OpBranchConditional", "OpSwitch", "OpSelect"):
        return None
    selector = node.inputs[0]
    if not isinstance(selector.type, types.Scalar) or selector.function is None:
        return None
    if event.block and len(event.block.edges) < 2:
        return None
    values = as_lanes(bare_numbers(event.inputs[0])[0], selector.type.dtype, len(event.items))
    if node.op != "OpSwitch":
        return Decision(event, (~values).astype(int))
    return Decision(event, np.array([node.cases.get(value, 0) for value in values.tolist()]))


def _is_ruled_out(block: Block) -> bool:
    """The kernel's author has said that no inputs may lead there."""
    failing = any(node.op == "AssertionFailed" for node in block.nodes)
    return failing or block.exit.op == "OpUnreachable"


class Paths:
    def __init__(self, history: History, cells: Cells, sources: Mapping[Node, set[int]]) -> None:
        self.history, self.terms = history, Terms(history, cells, sources)
        self.decisions = [each for event in history.events if (each := _decision(event))]
        self.of_node: dict[Node, list[Decision]] = defaultdict(list)
        takers: dict[Way, list[Array]] = defaultdict(list)
        for decision in self.decisions:
            event, edges = decision
            self.of_node[event.node].append(decision)
            for edge in np.unique(edges).tolist():
                takers[Way(event.node, edge)].append(event.items[edges == edge])
        self.takers = {way: np.unique(np.concatenate(each)) for way, each in takers.items()}
        self._reach: dict[Block, set[Block]] = {}

    @cached_property
    def any_item(self) -> Terms:
        return Terms(self.history, self.terms.cells, self.terms.sources, free_ids=True)

    def untaken(self) -> Iterator[Way]:
        for node, [(event, _), *_] in self.of_node.items():
            block = event.block
            for edge in range(len(block.edges) if block else 2):
                if Way(node, edge) not in self.takers:
                    if not (block and _is_ruled_out(block.edges[edge].target)):
                        yield Way(node, edge)

    def condition(self, terms: Terms, event: Event, item: int, edge: int) -> Term | None:
        """That a work-item takes an edge. None if nothing can change whether it does."""
        if not terms.may_vary(event.node.inputs[0]):
            return None
        selector = self.history.operands(event.step(item))[0]
        if not (term := terms.of(selector)[0]):
            return None
        value = term.expression
        if event.node.op != "OpSwitch":
            return term._replace(expression=z3.Not(value) if edge else value)
        cases = event.node.cases.items()
        listed = z3.Or([value == n for n, to in cases if (to == edge if edge else to)], value.ctx)
        return term._replace(expression=listed if edge else z3.Not(listed))

    def path(self, terms: Terms, item: int, until: float) -> list[tuple[Event, int, Term]]:
        """A work-item's decisions before a time, with the edge that it took and why."""
        made = [
            (event, int(edges[at]))
            for event, edges in self.decisions
            if event.time < until
            and terms.may_vary(event.node.inputs[0])
            and (at := event.position(item)) is not None
        ]
        found = (
            (*each, self.condition(terms, each[0], item, each[1])) for each in made[-_LONGEST_PATH:]
        )
        return [(event, edge, term) for event, edge, term in found if term]

    def has_detour(self, branch: Block, taken: int, goal: Node) -> bool:
        """Whether another edge of a branch may lead to an instruction too."""
        for target in (edge.target for at, edge in enumerate(branch.edges) if at != taken):
            if target not in self._reach:
                self._reach[target] = set(reachable(target))
            if self._blocks[goal] in self._reach[target]:
                return True
        return False

    @cached_property
    def _blocks(self) -> dict[Node, Block]:
        blocks = self.history.plan.program.blocks
        return {node: block for block in blocks for node in block.all_nodes()}
