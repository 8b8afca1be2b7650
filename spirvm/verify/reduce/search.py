"""Shrinks a failure for as long as it stays the same failure.

Two modules that are twins get every edit alike, so what sets them apart stays what it was. Two
that are not are shrunk one by one, and each must go on giving its own result by way of its
culprit. Otherwise any two modules would shrink to a pair that merely differs. So would two whose
culprits take different operands, if their values were folded: those only lose what is not needed.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from spirvm.diagnostics import Error, Kind
from spirvm.host.launch import LaunchSpec
from spirvm.verify.diff.comparison import Compared
from spirvm.verify.diff.explain import Slice, trace_element
from spirvm.verify.diff.verdicts import Verdict
from spirvm.verify.inspect.history import History
from spirvm.verify.reduce import edits, guides, launches
from spirvm.verify.reduce.edits import Edit, EditKind
from spirvm.verify.reduce.listing import NEW, Listing
from spirvm.verify.reduce.tidy import only_kernel, tidy, without_hints
from spirvm.verify.reduce.twins import pair_up
from spirvm.verify.subject import Seen, Subject, bytes_of

_MOST_WAYS = 3
_WORK = 2_000_000  # steps in loops, over all tests, for each unit of effort
_LONG = 5000  # steps, past which a launch is made shorter before all else
_PASSES = (
    (EditKind.DROP, 0),
    *((EditKind.BRANCH, way) for way in range(_MOST_WAYS)),
    *((EditKind.OPERAND, at) for at in range(3)),
    (EditKind.CONSTANT, 0),
)
# A finding's kind, its instructions' tags, and which end of what memory it overruns.
_Fault = tuple[Kind, frozenset[int], tuple[bool, str] | None]
Attempt = Callable[[Sequence[Edit]], bool]


class _Spent(Exception):
    pass


def _bisect(candidates: Sequence[Edit], attempt: Attempt, alive: Callable[[], set[int]]) -> None:
    """Keeps as many as it can: all of them, or else what it can of each half."""
    work = [list(candidates)]
    while work:
        tags = alive()
        chunk = [edit for edit in work.pop() if edit.tag in tags]
        if chunk and not attempt(chunk) and len(chunk) > 1:
            work += [chunk[: len(chunk) // 2], chunk[len(chunk) // 2 :]]


class Reducer:
    """`best` is always a failure like the first, so an interrupted reduction loses nothing."""

    def __init__(self, failure: Compared, poll: Callable[["Reducer"], None], effort: int) -> None:
        self.work_left, self.complete = effort * _WORK, True
        self.best, self.poll, self.tests = failure, poll, 0
        self.listings: list[Listing] = []
        self.twins = True
        self.sliced_only = False  # no value may be replaced, as that could take the fault with it
        self.culprit: list[int | None] = [None, None]  # an id in each module
        self.protected: list[set[int]] = [set(), set()]  # tags
        self._by_branch = [False, False]  # whether the culprit decides a branch
        self.faults: set[_Fault] | None = None
        self.kinds = self._kinds(failure)
        self._taken = [failure.comparison]

    @property
    def sizes(self) -> list[int]:
        return [len(each.module.binary.instructions) for each in self.best.comparison.subjects]

    @staticmethod
    def _kinds(outcome: Compared) -> list[set[Kind]]:
        return [{finding.kind for finding in seen.findings} for seen in outcome.seen]

    def _faults(self, seen: Seen, listing: Listing) -> Iterator[_Fault]:
        items = listing.items()
        for finding in seen.findings:
            tags = frozenset(items[step.site.position].tag for step in finding.steps if step.site)
            outside = finding.memory if finding.kind is Kind.OUT_OF_BOUNDS else None
            yield finding.kind, tags, (outside.offset < 0, outside.space) if outside else None

    def _is_alike(self, outcome: Compared, listings: Sequence[Listing]) -> bool:
        best = self.best
        if (outcome.verdict, bool(outcome.failure)) != (best.verdict, bool(best.failure)):
            return False
        pairs = zip(self._kinds(outcome), self.kinds, strict=True)
        if not all(new <= old and bool(new) == bool(old) for new, old in pairs):
            return False
        if self.faults is None:
            return True
        return set(self._faults(outcome.seen[best.faulty], listings[best.faulty])) <= self.faults

    def _subject(self, side: int, listing: Listing) -> Subject:
        old = self.best.comparison.subjects[side]
        code = listing.encode()
        return old if code == old.code else old.with_code(code)

    def _try(
        self,
        listings: Sequence[Listing] | None = None,
        launch: LaunchSpec | None = None,
        also: Callable[[Compared], bool] = lambda _: True,
    ) -> bool:
        """Takes other modules or another launch if the failure is the same."""
        lengths = zip(self.best.seen, self.sizes, strict=True)
        self.work_left -= sum(max(seen.steps - size, 0) for seen, size in lengths)
        if self.work_left < 0:
            raise _Spent
        self.tests += 1
        self.poll(self)
        comparison, listings = self.best.comparison, listings or self.listings
        pairs = zip(self.culprit, listings, strict=False)
        if any(id and id not in listing.definitions() for id, listing in pairs):
            return False
        try:
            subjects = [*map(self._subject, range(len(listings)), listings)] or comparison.subjects
            outcome = comparison._replace(subjects=subjects, launch=launch or comparison.launch)
            budget = 4 * self.best.steps + 1000
            compared = outcome._replace(hasty=True).run(budget, not any(self.kinds))
            if not self._is_alike(compared, listings) or not also(compared):
                return False
        except Error:
            return False
        self.best, self.listings = compared, list(listings)
        self._taken.append(compared.comparison)
        return True

    def confirm(self) -> None:
        """Tests are hasty, so it goes back to the last that `diff` too would call a difference."""
        if self.best.judgement.first and self.best.comparison.hasty:
            compared = (
                comparison._replace(hasty=False).run() for comparison in reversed(self._taken)
            )
            self.best = next((o for o in compared if o.verdict is Verdict.DIFFER), self.best)

    def _slices(self, outcome: Compared) -> list[Slice | None]:
        subjects, launch = list(outcome.comparison.subjects), outcome.comparison.launch
        slices: list[Slice | None] = [None] * len(subjects)
        if first := outcome.judgement.first:
            return [*trace_element(subjects, launch, outcome.grid, first)] or slices
        if outcome.verdict is not Verdict.DIFFER:
            slices[outcome.faulty] = outcome.fault_slice()
        return slices

    def _blamed(self, outcome: Compared) -> list[int | None]:
        return [
            t.culprit.node.id or None if t and t.culprit else None for t in self._slices(outcome)
        ]

    def _shrink_launch(self, *makers: Callable[[Compared], Iterator[LaunchSpec]]) -> None:
        def same_culprit(outcome: Compared) -> bool:
            return self.twins or self._blamed(outcome) == self.culprit

        tried: set[int] = set()

        def takes(launch: LaunchSpec) -> bool:
            if (key := launches.fingerprint(launch)) in tried:
                return False
            tried.add(key)
            return self._try(launch=launch, also=same_culprit)

        for make in makers:
            while any(map(takes, make(self.best))):
                pass

    def _edited(self, side: int, chosen: Sequence[Edit]) -> Listing:
        return tidy(edits.apply(self.listings[side], chosen), self._kept(side))

    def _kept(self, side: int) -> set[int]:
        """A faulty instruction stays even if nothing uses its result."""
        faults = self.faults if self.faults and (self.twins or side == self.best.faulty) else ()
        return {tag for _, tags, _ in faults for tag in tags} - {NEW}

    def _keeps_result(self, side: int, new: Compared) -> bool:
        """Whether one module still gives its own value, through its culprit."""
        old, launch = self.best, self.best.comparison.launch
        first, again = old.judgement.first, new.judgement.first
        if not first:
            return self._blamed(new) == self.culprit
        arrays = zip(
            launch.arguments, *(o.seen[side].performed.arguments for o in (old, new)), strict=True
        )
        for index, (initial, before, after) in enumerate(arrays):
            if isinstance(initial, np.ndarray):
                moved = bytes_of(after) != bytes_of(before)
                witness = slice(first.offset, first.offset + first.values[0].itemsize)
                if (moved & (bytes_of(after) != bytes_of(initial))).any():
                    return False
                if index == first.argument and moved[witness].any():
                    return False
        item = first.items[side] if first.items[side] >= 0 else max(first.items)
        history = History(new.comparison.subjects[side], launch, item // new.grid.group_size)
        store = history.last_store(first.argument, first.offset)
        roots = [store] if store else []
        if self._by_branch[side]:
            roots += history.conditions(item, store.event.time if store else len(history.events))
        ids = {step.node.id for step, _ in guides.sources(history, roots).values()}
        return bool(again) and self.culprit[side] in (None, *ids)

    def _attempt(self, sides: Sequence[int], chosen: Sequence[Edit]) -> bool:
        listings = [
            self._edited(at, chosen) if at in sides else each
            for at, each in enumerate(self.listings)
        ]
        if self.twins:
            return self._try(listings)
        return self._try(listings, also=lambda new: self._keeps_result(sides[0], new))

    def _pass(self, sides: Sequence[int], candidates: Iterable[Edit]) -> None:
        closed = {NEW}.union(*(self.protected[side] | self._kept(side) for side in sides))
        _bisect(
            [edit for edit in candidates if edit.tag not in closed],
            lambda chosen: self._attempt(sides, chosen),
            lambda: {item.tag for item in self.listings[sides[-1]].code()},
        )

    def _simplify(self, sides: Sequence[int]) -> None:
        """Edits that keep a module's meaning, and so let the others reach further."""
        for kind in (EditKind.INLINE, EditKind.FORWARD):
            self._pass(sides, edits.candidates(self.listings[sides[-1]], kind))

    def _slice(self, side: int) -> None:
        size = 0
        while size != self.sizes[side]:
            size = self.sizes[side]
            self._simplify([side])
            self._pass([side], edits.outward_drops(self.listings[side]))

    def _shrink_modules(self, sides: Sequence[int]) -> None:
        size = 0
        while size != sum(self.sizes):
            size = sum(self.sizes)
            self._simplify(sides)
            if self.twins:
                self._shortcut()
            slices = self._slices(self.best)
            for side in [side for side in sides if slices[side]][-1:]:
                sliced = self._pinned(slices[side], side)
                self._pass(sides, guides.constants(sliced, self.listings[side]))
                if self.twins:
                    self._pass(sides, guides.shortcuts(sliced, self.listings[side])[0])
            if sum(self.sizes) > 0.9 * size:  # the blind passes cost a test an instruction
                for kind, choice in _PASSES:
                    self._pass(sides, edits.candidates(self.listings[sides[-1]], kind, choice))

    def _pinned(self, sliced: Slice | None, side: int) -> Slice:
        """With the instruction that was first blamed, though others may seem so by now."""
        assert sliced
        roots = [sliced.root] if sliced.root and self.culprit[side] else []
        steps = (step for step, _ in guides.sources(sliced.history, roots).values())
        found = (step for step in steps if step.node.id == self.culprit[side])
        return sliced._replace(culprit=next(found, sliced.culprit))

    def _shortcut(self) -> None:
        """Has both modules store their culprits' values as they are."""
        slices = [sliced for sliced in self._slices(self.best) if sliced]
        if len(slices) < 2 or not (self.twins or guides.correspond(*slices)):
            return
        pairs = list(zip(slices, self.listings, strict=True))
        tags = [each.items()[t.root.node.index].tag if t.root else None for t, each in pairs]
        if self.twins:
            tags = [tags[1] or tags[0]] * 2
        plans = []
        a, b = map(guides.direct_store, slices, self.listings, tags)
        if a and b:
            plans.append(([a], [b]))
        (ours, left), (theirs, also_left) = (guides.shortcuts(*pair) for pair in pairs)
        if not self.twins and left == also_left and not any(self._by_branch) and (ours or theirs):
            plans.append((ours, theirs))
        culprit = [sliced.culprit.node.id if sliced.culprit else None for sliced in slices]
        for plan in plans:
            listings = [*map(self._edited, (0, 1), plan)]
            if self._try(listings, also=lambda new: self._blamed(new) == culprit):
                self._by_branch = [False, False]
                return

    def _read_modules(self) -> bool:
        launch, listings = self.best.comparison.launch, []
        names = {
            name for rule in launch.options.allow for each in rule.readings() for name in each
        } | {key for key, _ in launch.spec_constants}
        for side, subject in enumerate(self.best.comparison.subjects):
            listing = Listing.read(subject.code, [name for name in names if isinstance(name, str)])
            only_kernel(
                listing, launch.kernel, [each.function for each in subject.module.constructors]
            )
            steps = (step for found in self.best.seen[side].findings for step in found.steps)
            listings.append(tidy(listing, {step.site.position for step in steps if step.site}))
        if len(listings) == 2:
            differing = pair_up(*listings)
            self.twins = differing is not None
            self.protected = [set(differing or ()), set(differing or ())]
        return self._try(listings)

    def _pin(self) -> None:
        side = self.best.faulty
        if self.best.seen[side].findings:
            self.faults = set(self._faults(self.best.seen[side], self.listings[side]))
        slices = self._slices(self.best)
        self.culprit = self._blamed(self.best)
        self._by_branch = [*map(guides.is_by_branch, slices)]
        if not self.twins and self.best.judgement.first:
            a, b = slices
            self.sliced_only = not (a and b and all(self.culprit) and guides.correspond(a, b))
        for at, listing in enumerate(self.listings):
            item = listing.definitions().get(self.culprit[at] or 0)
            if item and self.twins and item.tag not in self.protected[at] and len(slices) == 2:
                self.culprit[at] = None  # twins differ elsewhere, and that is what must stay
            elif item:
                self.protected[at].add(item.tag)

    def _lighten(self) -> None:
        listings = [listing.copy() for listing in self.listings]
        launch = self.best.comparison.launch
        entries = [s.module.kernels[launch.kernel].function for s in self.best.comparison.subjects]
        pairs = list(zip(listings, entries, strict=True))
        gone = set.intersection(*(edits.unused_parameters(*pair) for pair in pairs))
        fewer = [edits.without_parameters(*pair, gone) for pair in pairs]
        self._try([*map(tidy, fewer, map(self._kept, (0, 1)))], launch.without(gone))
        listings = [listing.copy() for listing in self.listings]
        for listing in listings:
            without_hints(listing)
        self._try(listings)

    def run(self) -> None:
        try:
            self._shrink()
        except _Spent:
            self.complete = False
        self.confirm()

    def _shrink(self) -> None:
        smaller = (launches.fewer_items, launches.shorter_buffers)
        self._shrink_launch(*smaller)
        if self.best.steps > _LONG:
            self._shrink_launch(launches.smaller_numbers)
        if not self._read_modules():
            return
        self._pin()
        everything = range(len(self.listings))
        if self.twins:
            self._shrink_modules(everything)
        elif self.sliced_only:
            for side in everything:
                self._slice(side)
        elif any(self.culprit):
            for side in everything:
                self._simplify([side])
            self._shortcut()
            for side in everything:
                if self.best.judgement.first or side == self.best.faulty:
                    self._shrink_modules([side])
        self._lighten()
        self._shrink_launch(*smaller, launches.smaller_numbers, launches.plainer_buffers)
