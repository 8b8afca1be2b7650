"""Proposes inputs that take a way that none has taken, or that part two modules."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import z3

from spirvm.diagnostics import LimitReached
from spirvm.host.launch import LaunchSpec
from spirvm.host.mixed import Bounds
from spirvm.host.signatures import Dtype
from spirvm.ir import types
from spirvm.ir.analysis.accesses import moves
from spirvm.ir.types import Space
from spirvm.verify.inputs.recipes import Cell, Layout, Sizes
from spirvm.verify.inputs.solver.asking import Question, Solver, Wish, cells_of, trimmed
from spirvm.verify.inputs.solver.operations import Expression, from_bits
from spirvm.verify.inputs.solver.paths import Paths, Way
from spirvm.verify.inputs.solver.terms import Cells, Term, Terms, joined
from spirvm.verify.inputs.usage import WORK_ITEM, Usage
from spirvm.verify.inspect.history import Event, History, Step
from spirvm.verify.inspect.trace import item_number
from spirvm.verify.subject import Subject

_MOST_GROUPS = 16  # that are recorded; of more, the first ones and the last
_LARGEST_LAUNCH = 1 << 17  # work-items, to reach an id
_ATTEMPTS = 3  # at one way, each from another launch
_FEW_WAYS = 6  # that can each have the first and the last work-item, in a launch of its own
_LANES = 3  # for each way: a race takes two, and an overrun the first or the last
_COMPARED_LANES, _MOST_UNLIKE = 3, 8  # in one launch; and conditions or stores in each


class Proposal(NamedTuple):
    changes: dict[Cell, int]  # their new bits
    held: dict[Cell, int]  # every cell that the solution relies on
    global_size: Sizes | None = None


def _merged(proposals: Sequence[Proposal]) -> list[Proposal]:
    """Those that agree on the cells that they share can be tried in one launch."""
    merged: list[Proposal] = []
    for new in proposals:
        for old in merged:
            shared = old.held.keys() & new.held.keys()
            if old.global_size == new.global_size and all(
                old.held[c] == new.held[c] for c in shared
            ):
                old.changes.update(new.changes)
                old.held.update(new.held)
                break
        else:
            merged.append(new)
    return merged


def _within(bits: Expression, dtype: Dtype, bounds: Bounds) -> Expression:
    low, high = bounds
    if dtype.kind == "f":
        value = from_bits(bits, types.Float(8 * dtype.itemsize))
        return z3.And(value >= float(low), value <= float(high))
    limits = np.iinfo(dtype)
    low, high = max(int(low), limits.min), min(int(high), limits.max)
    return z3.ULE(bits - low, high - low)


def _stores(paths: Paths, item: int) -> dict[tuple[int, int, int], tuple[Step, int]]:
    """The integers that a work-item last stored in global memory, by argument, offset and size."""
    found = {}
    for allocation, writes in paths.history.writes.items():
        for event, touch in writes if allocation.space is Space.GLOBAL else ():
            stored = event.node.op == "OpStore" and next(moves(event.node)).value
            hits = np.flatnonzero(touch.items == item)
            if not stored or not len(hits) or allocation.argument is None or stored.type.depth > 1:
                continue
            value = paths.history.operands(event.step(item))[-1]
            for at, (start, of) in enumerate(types.leaves_of(stored.type)):
                offset = int(touch.positions[hits[0]]) - allocation.start + start
                if isinstance(of, types.Int):
                    found[allocation.argument, offset, of.bits] = value, at
    return found


class Aim:
    """Remembers, from one launch to the next, the ways that were taken and tried."""

    def __init__(
        self,
        subjects: Sequence[Subject],
        usage: Usage,
        layouts: Mapping[int, Layout],
        may_grow: bool,
    ) -> None:
        self.subjects, self.usage, self.may_grow = subjects, usage, may_grow
        self.cells = Cells(layouts)
        self.solver = Solver(self.cells)
        self.cut_short = False
        self._taken: set[Way] = set()
        self._compared: set[Way | None] = set()
        self._attempts: Counter[Way] = Counter()
        self._launch: LaunchSpec

    def proposals(self, launch: LaunchSpec, groups: int) -> list[Proposal]:
        """`launch` has its values as bytes, and so many work-groups."""
        self._launch, sides = launch, []
        recorded = {*range(min(groups, _MOST_GROUPS) - 1), groups - 1}
        unchecked = launch._replace(options=launch.options._replace(checks=frozenset()))
        for subject, sources in zip(self.subjects, self.usage.sources, strict=True):
            history = None
            with suppress(LimitReached):  # recording is slower, and may pass the user's timeout
                history = History(subject, unchecked, *recorded)
            if not history or not history.complete:
                self.cut_short = True
                return []
            sides.append(Paths(history, self.cells, sources))
            self._taken.update(sides[-1].takers)
        found: list[Proposal] = []
        for paths in sides:
            ways = [
                w for w in paths.untaken() if w not in self._taken and self._attempts[w] < _ATTEMPTS
            ]
            self._attempts.update(ways)
            for number, way in enumerate(ways):
                found += self._towards(paths, way, max(number - _FEW_WAYS + 1, 0))
        if len(sides) == 2:
            found += self._parting(*sides)
        self.cut_short |= any(paths.terms.cut_short for paths in sides)
        return _merged(found)

    def _bits(self, cell: Cell) -> int:
        index, at = cell
        return self.cells.layouts[index].bits(self._launch.arguments[index], at)

    def _solve(self, question: Question, others: Sequence[Proposal] = ()) -> Proposal | None:
        """If it can, it keeps the cells that `others` hold, so that one launch serves them all."""
        pinned = {cell: bits for other in others for cell, bits in other.held.items()}
        preferred: dict[Wish, list[Expression]] = {Wish.UNCHANGED: [], Wish.ORDINARY: []}
        for cell in cells_of(question := trimmed(question)):
            layout, bits = self.cells.layouts[cell[0]], self.cells[cell].expression
            unchanged = bits == pinned.get(cell, self._bits(cell))
            # A scalar meets every work-item, so it is changed only where nothing else will do.
            if cell not in question.goal.cells or layout.is_value or cell in pinned:
                preferred[Wish.UNCHANGED].append(unchanged)
            ordinary = _within(bits, layout.dtype(cell[1]), layout.ordinary)
            preferred[Wish.ORDINARY].append(z3.Or(unchanged, ordinary))
        held = self.solver.solve(question, preferred) or {}
        changes = {cell: bits for cell, bits in held.items() if bits != self._bits(cell)}
        return Proposal(changes, held) if changes else None

    def _question(
        self, paths: Paths, terms: Terms, event: Event, item: int, edge: int
    ) -> Question | None:
        if self.solver.is_spent:
            self.cut_short = True
            return None
        if not (goal := paths.condition(terms, event, item, edge)):
            return None
        needs, wishes = list[Term](), list[Term]()
        for earlier, taken, term in paths.path(terms, item, event.time):
            if earlier.block:
                (wishes if paths.has_detour(earlier.block, taken, event.node) else needs).append(
                    term
                )
        return Question(goal, needs, wishes + terms.guards[item] * (terms is paths.terms))

    def _towards(self, paths: Paths, way: Way, turn: int) -> list[Proposal]:
        """At the first and the last time that the decision was made, by a few work-items."""
        decisions, found = paths.of_node[way.node], list[Proposal]()

        def attempt(event: Event, item: int) -> bool:
            question = self._question(paths, paths.terms, event, item, way.edge)
            found.extend(filter(None, [proposal := question and self._solve(question, found)]))
            return bool(proposal)

        for event in dict.fromkeys(decisions[at].event for at in (0, -1)):
            items = event.items.tolist()
            places = (2 * turn, -1 - turn, 2 * turn + 1)
            for item in dict.fromkeys(items[at % len(items)] for at in places):
                if not attempt(event, item):
                    break
            if found:
                return found
        grid, event = paths.history.grid, decisions[0].event
        for place in self._places(paths, event, way.edge):
            sizes = zip(place, grid.global_size, grid.local_size, strict=True)
            whole = tuple(max(size, at + side - at % side) for at, size, side in sizes)
            if whole == grid.global_size:
                item = item_number(grid, [*map(sum, zip(place, grid.global_offset, strict=True))])
                ran = (e for e, _ in decisions if e.includes(item))
                if own := next(ran, None):
                    attempt(own, item)
            elif not found and self.may_grow and math.prod(whole) <= _LARGEST_LAUNCH:
                return [Proposal({}, {}, whole[: grid.dimensions])]
        return found

    def _places(self, paths: Paths, event: Event, edge: int) -> Iterator[Sizes]:
        """Where work-items are, or would be in a larger launch, that could take an edge."""
        if WORK_ITEM not in paths.terms.sources.get(event.node.inputs[0], ()):
            return
        question = self._question(paths, paths.any_item, event, int(event.items[0]), edge)
        if not question or all(index != WORK_ITEM for index, _ in question.goal.cells):
            return
        grid, ids = paths.history.grid, [self.cells[WORK_ITEM, at] for at in range(3)]
        ends = [_LARGEST_LAUNCH if at < grid.dimensions else 1 for at in range(3)]

        def below(sizes: Sequence[int]) -> list[Expression]:
            return [z3.ULT(id.expression, size) for id, size in zip(ids, sizes, strict=True)]

        needs = [*question.needs, joined(z3.And(below(ends)), ids)]
        near = {Wish.ORDINARY: below(grid.global_size)}
        for _ in range(_LANES):
            if not (bits := self.solver.solve(trimmed(question._replace(needs=needs)), near)):
                return
            yield (place := tuple(bits[WORK_ITEM, at] for at in range(3)))
            others = [id.expression != at for id, at in zip(ids, place, strict=True)]
            needs.append(joined(z3.Or(others), ids))

    def _parting(self, a: Paths, b: Paths) -> Iterator[Proposal]:
        """For a few work-items that took ways which none that was compared has taken."""
        takers = {w: items for paths in (a, b) for w, items in paths.takers.items()}
        rarest: list[Way | None] = [*sorted(takers, key=lambda way: len(takers[way]))]
        for _ in range(_COMPARED_LANES):
            if not (left := [way for way in rarest or [None] if way not in self._compared]):
                return
            item = int(takers[left[0]][len(takers[left[0]]) // 2]) if left[0] else 0
            self._compared.update([None, *(way for way in takers if item in takers[way])])
            for question in self._differences(a, b, item):
                yield from filter(None, [self._solve(question)])

    def _differences(self, a: Paths, b: Paths, item: int) -> Iterator[Question]:
        """That one module keeps to its path while the other does not, or stores another value."""
        if self.solver.is_spent:
            self.cut_short = True
            return
        ours, theirs = (
            {term.expression.get_id(): term for *_, term in each.path(each.terms, item, math.inf)}
            for each in (a, b)
        )
        stores, unequal = [_stores(each, item) for each in (a, b)], []
        for place in sorted(stores[0].keys() & stores[1].keys())[:_MOST_UNLIKE]:
            x, y = (p.terms.leaf(*s[place]) for p, s in zip((a, b), stores, strict=True))
            if (x.cells or y.cells) and not x.expression.eq(y.expression):
                unequal.append(joined(x.expression != y.expression, [x, y]))
        guards = a.terms.guards[item] + b.terms.guards[item]
        for kept, other in ((ours, theirs), (theirs, ours)):
            for term in [term for key, term in other.items() if key not in kept][:_MOST_UNLIKE]:
                goal = term._replace(expression=z3.Not(term.expression))
                yield Question(goal, [*kept.values()], guards)
        for goal in unequal:
            yield Question(goal, [*(ours | theirs).values()], guards)
