"""Turns variables into phis, and drops the phis and operations that are not needed."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import TypeVar

from spirvm.engine.native.graph.building import Graph
from spirvm.engine.native.graph.ops import EFFECTS, Block, Op, Variable

_T = TypeVar("_T")
_GUESSES = 32


class _Variables:
    """Looks a value up through predecessors, on demand."""

    def __init__(self) -> None:
        self.at_start: dict[tuple[Block, Variable], Op] = {}
        self.at_end: dict[tuple[Block, Variable], Op] = {}
        self.unfed: list[tuple[Block, Variable, Op]] = []

    def on_entry(self, block: Block, variable: Variable) -> Op:
        path = []
        while (value := self.at_start.get((block, variable))) is None:
            path.append(block)
            if len(block.predecessors) > 1:
                value = Op("phi", variable.initial.type, (), None, block)
                block.phis.append(value)
                self.unfed.append((block, variable, value))
                break
            if not block.predecessors:
                value = variable.initial
                break
            [block] = block.predecessors
            if value := self.at_end.get((block, variable)):
                break
        self.at_start.update(dict.fromkeys(((block, variable) for block in path), value))
        return value

    def remove(self, graph: Graph) -> None:
        exposed = []
        for block in graph.blocks:
            for op in block.ops:
                if isinstance(variable := op.detail, Variable):
                    if op.name == "set":
                        self.at_end[block, variable] = op.args[0]
                    elif value := self.at_end.get((block, variable)):
                        op.replacement = value
                    else:
                        exposed.append((block, variable, op))
            block.ops = [op for op in block.ops if not isinstance(op.detail, Variable)]
        for block, variable, op in exposed:
            op.replacement = self.on_entry(block, variable)
        for block, variable, phi in self.unfed:  # which grows as we go
            phi.args = tuple(
                self.at_end.get((source, variable)) or self.on_entry(source, variable)
                for source in block.predecessors
            )


def sole_values(choices: Mapping[_T, Sequence[_T]]) -> dict[_T, _T]:
    """For each choice that anything enters, the one value that it gives, or else itself.

    Guesses can chase each other round a cycle for ever, so one that keeps changing is given up.
    """
    values: dict[_T, _T | None] = dict.fromkeys(choices)  # None until something has entered
    guesses, changed = dict.fromkeys(choices, 0), True
    while changed:
        changed = False
        for op, args in choices.items():
            entering = {values.get(arg, arg) for arg in args} - {None, op}
            is_own = len(entering) > 1 or guesses[op] >= _GUESSES
            value = op if is_own else next(iter(entering), None)
            if value is not values[op]:
                values[op], changed = value, True
                guesses[op] += 1
    return {op: value for op, value in values.items() if value is not None}


def _merge_choices(graph: Graph) -> bool:
    """Replace each web of phis and selects that only one value enters. Says whether one was."""
    choices = {
        op: [arg.final() for arg in op.args[op.name == "select" :]]
        for op in graph.ops()
        if op.name in ("phi", "select") and not op.replacement
    }
    merged = [(op, value) for op, value in sole_values(choices).items() if value is not op]
    for op, value in merged:
        op.replacement = value
        if op.name == "select" and op.block:
            op.block.ops.append(Op("keep", "void", op.args[:1], None, op.block))
    return bool(merged)


def _settle_constant_phis(graph: Graph) -> bool:
    """Replace each phi that gets one constant along all the edges that can be taken.

    Without optimisation, a barrier's flags often come from a switch on a constant.
    """
    taken: set[tuple[Block, Block]] = set()
    reached, settled = {graph.blocks[0]}, False
    for block in graph.blocks:
        if block not in reached:
            continue
        sources = [
            each.position >= block.position or (each, block) in taken for each in block.predecessors
        ]
        for phi in () if all(sources) else block.phis:
            values = {arg.final() for arg in compress(phi.args, sources)}
            if len(values) == 1 and (value := values.pop()).literal is not None:
                phi.replacement, settled = value, True
        known = block.condition and block.condition.final().literal
        successors = block.successors if known is None else [block.successors[not known]]
        taken.update((block, each) for each in successors)
        reached.update(successors)
    return settled


def drop_unused(graph: Graph, roots: frozenset[str] = EFFECTS) -> None:
    work = [op for op in graph.ops() if op.name in roots]
    work += [block.condition for block in graph.blocks if block.condition]
    used = set(work)
    for op in work:
        for arg in op.args:
            if arg not in used:
                used.add(arg)
                work.append(arg)
    for block in graph.blocks:
        block.phis = [op for op in block.phis if op in used]
        block.ops = [op for op in block.ops if op in used]


def simplify(graph: Graph) -> None:
    _Variables().remove(graph)
    _merge_choices(graph)
    graph.rewrite(lambda _: None)
    while _merge_choices(graph) or _settle_constant_phis(graph):
        graph.rewrite(lambda _: None)
    drop_unused(graph)


def choices_of(op: Op) -> list[Op]:
    """All that a web of phis and selects may give."""
    work, found = {op: None}, []
    queue = [op]
    for each in queue:
        if each.name not in ("phi", "select"):
            found.append(each)
            continue
        for arg in each.args[each.name == "select" :]:
            if (arg := arg.final()) not in work:
                work[arg] = None
                queue.append(arg)
    return found
