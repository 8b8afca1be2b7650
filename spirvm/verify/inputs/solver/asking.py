"""Puts a question to z3, within a budget of work."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import z3

from spirvm.verify.inputs.recipes import Cell
from spirvm.verify.inputs.solver.operations import Expression
from spirvm.verify.inputs.solver.terms import Cells, Term

_EFFORT, _ALL_EFFORT = 400_000, 2_000_000  # z3's own count of work, for a check and in all
_MOST_QUESTIONS = 400
_LARGEST_CIRCUIT = 250
_MILLISECONDS = 10_000  # for a check, since z3 does not count all of its work
_MOST_CHECKS = 10  # for one question


class Wish(IntEnum):
    """What a solution should also satisfy. The first is given up first."""

    UNCHANGED = 0
    ORDINARY = 1
    SAME_PATH = 2


class Question(NamedTuple):
    goal: Term
    needs: Sequence[Term] = ()
    wishes: Sequence[Term] = ()  # of the path


def trimmed(question: Question) -> Question:
    """Without the constraints that share no cell with the goal, which hold as they did, and
    without those that would make it too large."""
    goal, needs, wishes = question
    cells, circuit, kept = set(goal.cells), goal.circuit, set[int]()
    others = [*enumerate([*needs, *wishes])]
    while near := [(at, term) for at, term in others if not term.cells.isdisjoint(cells)]:
        others = [(at, term) for at, term in others if term.cells.isdisjoint(cells)]
        for at, term in near:
            if (circuit | term.circuit).bit_count() <= _LARGEST_CIRCUIT:
                circuit |= term.circuit
                cells.update(term.cells)
                kept.add(at)
    return Question(
        goal,
        [term for at, term in enumerate(needs) if at in kept],
        [term for at, term in enumerate(wishes, len(needs)) if at in kept],
    )


def cells_of(question: Question) -> list[Cell]:
    goal, needs, wishes = question
    return sorted(goal.cells.union(*(term.cells for term in (*needs, *wishes))))


class Solver:
    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        self.asked = self.unanswered = self._effort = 0

    @property
    def is_spent(self) -> bool:
        return self.asked > _MOST_QUESTIONS or self._effort > _ALL_EFFORT

    def solve(
        self, question: Question, preferred: Mapping[Wish, Sequence[Expression]]
    ) -> dict[Cell, int] | None:
        """The bits of each cell that bears on the goal."""
        self.asked += 1
        context, (goal, needs, wishes) = self.cells.context, question
        solver = z3.SimpleSolver(context)
        solver.set(rlimit=_EFFORT, timeout=_MILLISECONDS, ctrl_c=False)
        solver.add([term.expression for term in (goal, *needs)])
        held: dict[int, tuple[Wish, Expression]] = {}
        for wish, each in {**preferred, Wish.SAME_PATH: [t.expression for t in wishes]}.items():
            for expression in each:
                name = z3.Bool(f"wish{len(held)}", context)
                solver.add(z3.Implies(name, expression))
                held[name.get_id()] = wish, name
        for _ in range(0 if self.is_spent else _MOST_CHECKS):
            answer = solver.check([name for _, name in held.values()])
            self._effort = solver.statistics().get_key_value("rlimit count")
            if answer == z3.sat:
                model, cells = solver.model(), cells_of(question)
                return {c: model.eval(self.cells[c].expression, True).as_long() for c in cells}
            if answer != z3.unsat:
                break
            if not (core := [name.get_id() for name in solver.unsat_core()]):
                return None
            weakest = min(held[key][0] for key in core)
            for key in [key for key in core if held[key][0] is weakest]:
                del held[key]
        self.unanswered += 1
        return None
