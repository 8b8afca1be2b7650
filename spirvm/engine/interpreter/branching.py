"""Which edge the lanes take at the end of a block."""

from collections.abc import Callable, Iterator
from types import MethodType

import numpy as np

from spirvm.engine.interpreter.cohort import Cohort
from spirvm.ir.ssa import Node
from spirvm.ir.types import Int
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array, Ints
from spirvm.lanes.values import MaskedInteger, ndarray, plain

Chooser = Callable[..., Ints]
_USE = "to decide a branch"


def _branch(exit: Node, lanes: Lanes, condition: MaskedInteger) -> Ints:
    """A bool, or one a lane if they differ."""
    if type(condition) is not ndarray:
        condition = lanes.decide(condition, exit, _USE)
        if type(condition) is not ndarray:
            return bool(condition)
    taken = int(np.count_nonzero(condition))
    return taken > 0 if taken == 0 or taken == len(condition) else condition


def _switch(exit: Node, few_cases: int) -> Chooser:
    """A function that gives an edge's index, or one a lane if they differ."""
    of, cases = exit.inputs[0].type, exit.cases
    assert isinstance(of, Int)
    literals = np.array(sorted(cases) or [0], of.dtype)
    edges = np.array([cases.get(literal, 0) for literal in literals.tolist()])

    def choose(lanes: Lanes, value: MaskedInteger) -> Ints:
        if type(value) is not int:
            value = plain(lanes.decide(value, exit, _USE))
        if not isinstance(value, ndarray):
            return cases.get(value, 0)
        if len(cases) <= few_cases:
            ways = np.zeros(len(value), np.uint8)
            for literal, edge in cases.items():
                ways += (value == literal).view(np.uint8) * edge
        else:
            nearest = literals.searchsorted(value)
            ways = edges.take(nearest, mode="clip") * (literals.take(nearest, mode="clip") == value)
        return ways.item(0) if (ways == ways[0]).all() else ways

    return choose


def chooser(exit: Node, few_cases: int) -> Chooser:
    return (
        MethodType(_branch, exit) if exit.op == "OpBranchConditional" else _switch(exit, few_cases)
    )


def takers(
    ways: Array, edges: int, cohort: Cohort, few_cases: int
) -> Iterator[tuple[int, Array, int]]:
    """Edges, each with those of the cohort's own lanes that take it, and their number."""
    active, lanes = cohort.active, cohort.count
    if ways.dtype.kind == "b":
        chosen = ways if active is None else ways & active
        count = int(np.count_nonzero(chosen))
        yield 0, chosen, count
        yield 1, ~ways if active is None else active ^ chosen if count else active, lanes - count
        return
    for edge in range(edges) if edges <= few_cases else np.bincount(ways).nonzero()[0].tolist():
        chosen = ways == edge if active is None else (ways == edge) & active
        yield edge, chosen, int(np.count_nonzero(chosen))
