"""Whether news can travel from one timeline to another, along edges that only go forwards in time.

Many questions are answered at once, each searched from both ends.
"""

from typing import NamedTuple

import numpy as np

from spirvm.checks.races import tuning
from spirvm.lanes.linear import Array


def runs(firsts: Array, counts: Array) -> Array:
    """Some ranges, one after another."""
    numbers: Array = np.arange(counts.sum()) + (firsts - counts.cumsum() + counts).repeat(counts)
    return numbers


class States(NamedTuple):
    """For each question, a timeline and a time on it."""

    questions: Array
    lines: Array
    times: Array


class _Edges:
    def __init__(self, span: int, *columns: Array) -> None:
        sources, departures, targets, arrivals = columns
        keys = sources * span + departures
        order = keys.argsort()
        self.keys, self.targets, self.arrivals = keys[order], targets[order], arrivals[order]


class _Search:
    """The earliest known time on each timeline. A backward search has its times mirrored."""

    def __init__(self, edges: _Edges, span: int, lines: int, start: States) -> None:
        self.edges, self.span, self.lines = edges, span, lines
        self.keys = self.times = np.zeros(0, np.int64)
        self.frontier = start
        self.reach(start)

    def reach(self, states: States) -> None:
        keys = np.concatenate([self.keys, states.questions * self.lines + states.lines])
        times = np.concatenate([self.times, states.times])
        order = np.lexsort((times, keys))
        best = order[np.diff(keys[order], prepend=-1) != 0]
        fresh = best[best >= len(self.keys)]
        self.keys, self.times = keys[best], times[best]
        self.frontier = States(keys[fresh] // self.lines, keys[fresh] % self.lines, times[fresh])

    def ways_on(self, other: "_Search", answered: Array) -> tuple[Array, Array]:
        """For each frontier state, its first edge and how many leave in time to meet the other."""
        questions, lines, times = self.frontier
        limits = np.zeros(len(answered), np.int64)
        np.maximum.at(limits, other.frontier.questions, self.span - other.frontier.times)
        limits[answered] = 0
        firsts = self.edges.keys.searchsorted(lines * self.span + times)
        ends = self.edges.keys.searchsorted(lines * self.span + limits[questions])
        return firsts, np.maximum(ends - firsts, 0)

    def advance(self, firsts: Array, counts: Array) -> None:
        taken = runs(firsts, counts)
        questions = self.frontier.questions.repeat(counts)
        self.reach(States(questions, self.edges.targets[taken], self.edges.arrivals[taken]))


class Graph:
    """An edge leaves its source at one time and reaches its target no earlier. Times are < span."""

    def __init__(
        self, span: int, sources: Array, departures: Array, targets: Array, arrivals: Array
    ) -> None:
        self.span = span
        self.names, ends = np.unique(np.concatenate([sources, targets]), return_inverse=True)
        sources, targets = ends[: len(sources)], ends[len(sources) :]
        self.forward = _Edges(span, sources, departures, targets, arrivals)
        self.backward = _Edges(span, targets, span - 1 - arrivals, sources, span - 1 - departures)

    def _search(self, edges: _Edges, states: States) -> _Search:
        at = self.names.searchsorted(states.lines)
        known = self.names.take(at, mode="clip") == states.lines
        start = States(states.questions[known], at[known], states.times[known])
        return _Search(edges, self.span, len(self.names), start)

    def connects(self, count: int, starts: States, ends: States, effort: int) -> tuple[Array, int]:
        """Which questions have a path from a start to an end, and the effort that is left.

        If the effort runs out, the questions that are still open get a yes, and it is -1.
        """
        answered = np.zeros(count, bool)
        if not len(self.names):
            return answered, effort
        ahead = self._search(self.forward, starts)
        behind = self._search(self.backward, ends._replace(times=self.span - 1 - ends.times))
        while len(ahead.keys) and len(behind.keys):
            at = np.minimum(behind.keys.searchsorted(ahead.keys), len(behind.keys) - 1)
            met = (behind.keys[at] == ahead.keys) & (ahead.times + behind.times[at] < self.span)
            answered[ahead.keys[met] // len(self.names)] = True
            if answered.all():
                break
            choices = [(a, *a.ways_on(b, answered)) for a, b in ((ahead, behind), (behind, ahead))]
            search, firsts, counts = min(choices, key=lambda choice: int(choice[2].sum()))
            if not counts.any():
                break
            cost = tuning.SEARCH_ROUND_COST + int(counts.sum()) + len(search.keys)
            if cost > effort:
                answered[search.frontier.questions[counts > 0]] = True
                return answered, -1
            effort -= cost
            search.advance(firsts, counts)
        return answered, effort
