"""Which edge the lanes take at the end of a block."""

import numpy as np

from spirvm.ir.ssa import Node
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import Value, ndarray, plain
from spirvm.ops.code import Call

BRANCH = -1  # the slot where a block whose lanes disagree leaves their ways and edge arguments
_USE = "to decide a branch"


def branch_on(exit: Node) -> Call:
    """A function that gives a bool, or one a lane if they differ."""

    def choose(lanes: Lanes, condition: Value) -> Value:
        if type(condition) is not ndarray:
            condition = lanes.decide(condition, exit, _USE)
            if type(condition) is not ndarray:
                return bool(condition)
        taken = int(np.count_nonzero(condition))
        return taken > 0 if taken == 0 or taken == len(condition) else condition

    return choose


def switch_on(exit: Node) -> Call:
    """A function that gives an edge's index, or one a lane if they differ."""
    selector, cases = exit.operands
    literals = np.array(sorted(cases) or [0], selector.type.dtype)
    edges = np.array([cases.get(literal, 0) for literal in literals.tolist()])

    def choose(lanes: Lanes, value: Value) -> Value:
        if type(value) is not int:
            value = plain(lanes.decide(value, exit, _USE))
        if type(value) is int:
            return cases.get(value, 0)
        nearest = literals.searchsorted(value)
        ways = edges.take(nearest, mode="clip") * (literals.take(nearest, mode="clip") == value)
        return ways.item(0) if (ways == ways[0]).all() else ways

    return choose
