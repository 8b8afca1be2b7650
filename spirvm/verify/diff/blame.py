"""Finds the instruction at which two modules' values part.

Which of the two is right only their source can say. Two modules need not compute alike, so the
search goes by values: one that the other module also had, in every work-item, is innocent.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from spirvm.ir import types
from spirvm.ir.analysis.accesses import moves, short_name
from spirvm.lanes.linear import Array
from spirvm.lanes.values import MaskedLeaf, Pointer, Value, as_lanes, leaves, plain
from spirvm.verify.inspect.history import History, Key, Step

_Bucket = str | tuple[str, int]  # the same for values that may be equal
_MOST_VISITED = 20_000
_MOST_CANDIDATES = 64
_MOST_WORK = 150_000  # values looked at
_DOUBT = 6  # how many steps back a commonplace value must be vouched for
CARRIERS = (
    *("OpPhi", "OpBitcast", "OpCopyObject", "Resize", "OpPtrCastToGeneric", "OpGenericCastToPtr"),
    *("OpCompositeExtract", "OpCompositeInsert", "OpCompositeConstruct", "OpVectorShuffle"),
    *("OpLoad", "OpStore", "vloadn", "vstoren"),
)
_KIN = {"mad": "fma", "OpInBoundsPtrAccessChain": "OpPtrAccessChain"}


def value_of(step: Step) -> tuple[Value, types.Type]:
    """For a store, what it stores. Only the component that matters."""
    value, of = step.value, step.node.type
    if step.computed and of is types.VOID:
        stored = next((move.value for move in moves(step.node) if move.value), None)
        if stored is None:
            return None, of
        value, of = step.event.inputs[step.node.inputs.index(stored)], stored.type
    if step.part is not None and isinstance(of, types.Vector) and step.part < of.count:
        return [*leaves(value)][step.part], of.element
    return value, of


class _Column(NamedTuple):
    """One leaf across a step's lanes."""

    kind: str  # "b", "i", "f" or "p"
    bits: int
    values: Array


def _column(leaf: MaskedLeaf, of: types.Leaf, step: Step) -> _Column:
    leaf, lanes = plain(leaf), step.event.lanes
    if isinstance(leaf, Pointer):
        # Variables have other numbers in another module, but the same sizes.
        names = [a.size if a.argument is None else -1 - a.argument for a in lanes.allocations]
        places = (np.array(names)[leaf.allocation] << 36) + leaf.offsets()
        return _Column("p", 64, np.broadcast_to(places, lanes.count).astype(np.uint64))
    values = as_lanes(leaf, of.dtype, lanes.count)
    if isinstance(of, types.Float):
        return _Column("f", of.bits, values.astype(float))
    return _Column("b" if of is types.BOOL else "i", of.bits, values.astype(np.uint64))


def _columns(step: Step) -> list[_Column]:
    value, of = value_of(step)
    if value is None:
        return []
    pairs = zip(leaves(value), types.leaves_of(of), strict=True)
    return [_column(leaf, leaf_type, step) for leaf, (_, leaf_type) in islice(pairs, 16)]


def _is_commonplace(column: _Column) -> bool:
    """Whether another module may well have had it by chance."""
    first = column.values[0]
    return column.kind in "bi" and first < 256 and bool((column.values == first).all())


def _position(step: Step) -> int:
    return step.event.position(step.item) or 0


class _Exhausted(Exception):
    pass


class _Search:
    def __init__(self, histories: tuple[History, History], closeness: float) -> None:
        self.histories, self.closeness = histories, closeness
        self._pools: dict[tuple[int, int], dict[_Bucket, list[tuple[Step, _Column]]]] = {}
        self._work = 0

    def _spend(self) -> None:
        self._work += 1
        if self._work > _MOST_WORK:
            raise _Exhausted

    def _equal(self, a: _Column, b: _Column, here: int | Array, there: int | Array) -> bool:
        self._spend()
        x, y = a.values[here], b.values[there]
        if a.kind != b.kind:
            return False
        if a.kind != "f":  # optimisers widen and narrow integers
            return not np.any((x ^ y) & np.uint64((1 << min(a.bits, b.bits)) - 1))
        same = ((x == y) & (np.signbit(x) == np.signbit(y))) | (np.isnan(x) & np.isnan(y))
        return bool(np.all(same | (np.abs(x - y) < self.closeness * np.abs(x))))

    def equal(self, a: Step, b: Step) -> bool:
        ours, theirs = _columns(a), _columns(b)
        return len(ours) == len(theirs) and all(
            self._equal(x, y, _position(a), _position(b)) for x, y in zip(ours, theirs, strict=True)
        )

    def _bucket(self, column: _Column, step: Step) -> _Bucket:
        value = column.values[_position(step)]
        if column.kind == "f":
            return f"{value:.1e}" if self.closeness else repr(float(value))
        return column.kind, 0 if column.kind == "b" else int(value) & 0xFF

    def _pool(self, side: int, item: int) -> dict[_Bucket, list[tuple[Step, _Column]]]:
        if (side, item) not in self._pools:
            pool = self._pools[side, item] = defaultdict(list)
            given = set()
            for event in self.histories[side].events:
                if event.position(item) is None:
                    continue
                steps = [Step(event.node, event, item, event.result)]
                for node, value in zip(event.node.inputs, event.inputs, strict=False):
                    if node not in given and node not in self.histories[side].of_node:
                        given.add(node)
                        steps.append(Step(node, event, item, value))
                for step in steps:
                    for column in _columns(step):
                        self._spend()
                        pool[self._bucket(column, step)].append((step, column))
        return self._pools[side, item]

    def _known(self, side: int, step: Step, column: _Column) -> bool:
        """Whether the other module had this value. It may have had a truth value's opposite."""
        forms = (
            [column, column._replace(values=column.values ^ 1)] if column.kind == "b" else [column]
        )
        for other, theirs in self._pool(1 - side, step.item).get(self._bucket(column, step), ()):
            for form in forms:
                if self._equal(form, theirs, _position(step), _position(other)):
                    items = step.event.items, other.event.items
                    _, here, there = np.intersect1d(*items, True, True)
                    if 2 * len(here) > len(items[0]) or len(here) > 3:
                        if self._equal(form, theirs, here, there):
                            return True
        return False

    def is_shared(self, side: int, step: Step, depth: int = _DOUBT) -> bool:
        if not step.computed and not step.node.inputs:
            return True
        columns = _columns(step)
        if not columns or not all(self._known(side, step, column) for column in columns):
            return False
        if not depth or not all(map(_is_commonplace, columns)):
            return True
        return all(self.is_shared(side, each, depth - 1) for each in self.sources(side, step))

    def through(self, side: int, step: Step) -> Step:
        """The step that made a value, past those that only carry it."""
        while short_name(step.node) in CARRIERS:
            inputs = self.histories[side].inputs(step)
            if not inputs or (step.node.op != "OpPhi" and not self.equal(step, inputs[0])):
                break
            if short_name(step.node) in ("OpLoad", "vloadn") and len(inputs) == len(
                step.node.inputs
            ):
                break
            if step.node.op == "OpLoad" and not inputs[0].computed and not inputs[0].node.inputs:
                break  # a table's entry: the load's address may be what is wrong
            step = inputs[0]
        return step

    def sources(self, side: int, step: Step) -> list[Step]:
        inputs = [self.through(side, each) for each in self.histories[side].inputs(step)]
        return inputs[len(inputs) - len(step.node.inputs) :] if step.node.op == "OpLoad" else inputs

    def _differing(self, a: Step, b: Step) -> list[tuple[Step, Step]] | None:
        """Of two steps that do the same, the operands that differ. None if they do not."""
        ours, theirs = self.sources(0, a), self.sources(1, b)
        if not _kin(a, b) or len(ours) != len(theirs):
            return None
        if a.node.op == "OpSelect":
            x, y = (1 if _columns(s[0])[0].values[_position(s[0])] else 2 for s in (ours, theirs))
            chose_wrongly = x != y and self.equal(ours[x], theirs[3 - y])
            return [(ours[0], theirs[0]) if chose_wrongly else (ours[x], theirs[y])]
        orders = [theirs, [*theirs[1::-1], *theirs[2:]]]
        pairings = ([*zip(ours, order, strict=True)] for order in orders)
        return min(([p for p in pairs if not self.equal(*p)] for pairs in pairings), key=len)

    def walk(self, a: Step, b: Step) -> tuple[list[tuple[Step, Step]], bool]:
        """Follows corresponding steps back. Says whether the last two had equal operands."""
        pairs = [(self.through(0, a), self.through(1, b))]
        while len(pairs) < _MOST_VISITED and (differing := self._differing(*pairs[-1])) is not None:
            made = [pair for pair in differing if any(s.computed or s.node.inputs for s in pair)]
            if not made:
                return pairs, True
            if len(differing) > 1 and not all(_kin(*pair) for pair in differing):
                made = [pair for pair in made if _kin(*pair) and len(made) == len(differing)]
            if not made:
                break
            pairs.append(made[0])
        return pairs, False

    def frontier(self, side: int, roots: Iterable[Step]) -> list[Step]:
        """The earliest strange values that the roots come from, by way of strange values alone."""
        work, found = [self.through(side, root) for root in roots], []
        seen: set[Key] = set()
        while work and len(seen) < _MOST_VISITED:
            if (step := work.pop()).key not in seen:
                seen.add(step.key)
                strange = [s for s in self.sources(side, step) if not self.is_shared(side, s)]
                work += strange
                found += [] if strange else [step]
        return sorted(found, key=_time)[:_MOST_CANDIDATES]

    def same_operands(self, a: Step, b: Step) -> bool:
        ours = [s for s in self.sources(0, a) if s.node.function]
        theirs = [s for s in self.sources(1, b) if s.node.function]
        return (
            bool(ours and theirs)
            and value_of(a)[1] == value_of(b)[1]
            and all(any(self.equal(x, y) for y in theirs) for x in ours)
            and all(any(self.equal(x, y) for x in ours) for y in theirs)
        )

    def fork(self, a: Step, b: Step) -> tuple[Step, Step] | None:
        """In modules of one shape, the first two conditions that led a work-item different ways."""
        forms = [
            [len(block.nodes) for block in each.plan.program.blocks] for each in self.histories
        ]
        if forms[0] != forms[1] or a.item != b.item:
            return None
        pairs = zip(self.histories, (a, b), strict=True)
        ours, theirs = ([*each.conditions(end.item, end.event.time)] for each, end in pairs)
        ways = zip(reversed(ours), reversed(theirs), strict=False)
        return next((pair for pair in ways if not self.equal(*pair)), None)

    def _carried(self, side: int, step: Step) -> Step | None:
        """The same instruction's value one iteration earlier, if a step comes from that."""
        work = self.sources(side, step)
        for each in islice(work, _MOST_CANDIDATES):  # which grows as we go
            if each.node is step.node:
                return each
            work += self.sources(side, each)
        return None

    def extra_iteration(self, a: Step, b: Step) -> tuple[Step, Step] | None:
        """If one value is what a loop held before it made the other, the tests of that loop."""
        for side, (longer, shorter) in enumerate([(a, b), (b, a)]):
            carried = self._carried(side, longer)
            if carried and shorter.computed and self.equal(carried, shorter):
                ours, theirs = self.histories[side], self.histories[1 - side]
                went_on = next(ours.conditions(longer.item, longer.event.time), None)
                stopped = theirs.next_condition(shorter.item, shorter.event.time)
                if went_on and stopped:
                    return (stopped, went_on) if side else (went_on, stopped)
        return None

    def decisions(self, side: int, store: Step | None, item: int) -> Iterator[Step]:
        history = self.histories[side]
        time = store.event.time if store else len(history.events)
        conditions = islice(history.conditions(store.item if store else item, time), 1000)
        return (step for step in conditions if not self.is_shared(side, step))


def _kin(a: Step, b: Step) -> bool:
    x, y = (_KIN.get(name, name) for name in (short_name(a.node), short_name(b.node)))
    return x == y and a.computed == b.computed


def _time(step: Step) -> int:
    return step.event.time if step.computed else -1


def parting(
    histories: tuple[History, History], stores: tuple[Step | None, Step | None], closeness: float
) -> tuple[Step | None, Step | None]:
    """Floats nearer than `closeness`, as a ratio, count as equal: they are not what is sought."""
    with suppress(_Exhausted):
        return _parting(_Search(histories, closeness), stores)
    return None, None


def _parting(
    search: _Search, stores: tuple[Step | None, Step | None]
) -> tuple[Step | None, Step | None]:
    a, b = stores
    item = next(store.item for store in stores if store)
    if a and b:
        values = search.through(0, a), search.through(1, b)
        if tests := search.fork(a, b):
            return search.walk(*tests)[0][-1]
        if tests := search.extra_iteration(*values):
            return tests
    pairs, settled = search.walk(a, b) if a and b else ([], False)
    ends = pairs[-1] if pairs else stores
    data = [
        search.frontier(side, [end]) if end and not settled else [] for side, end in enumerate(ends)
    ]
    if not pairs:  # a store that one module lacks may be no fault of its value
        data = [
            [s for s in steps if not search.is_shared(side, s)] for side, steps in enumerate(data)
        ]
    control = [search.frontier(side, search.decisions(side, stores[side], item)) for side in (0, 1)]
    for y in sorted(data[1] + control[1], key=_time):
        for x in sorted(data[0] + control[0], key=_time):
            earlier = not settled or _time(y) < _time(pairs[-1][1])
            if earlier and search.same_operands(x, y) and not search.equal(x, y):
                return x, y
    if settled:
        return pairs[-1]
    strange = data if pairs else control
    return next(iter(strange[0]), a), next(iter(strange[1]), b)


def same_operands(histories: tuple[History, History], a: Step, b: Step) -> bool:
    with np.errstate(all="ignore"):
        return _Search(histories, 1e-4).same_operands(a, b)


def find_culprit(histories: tuple[History, History], fault: Step) -> Step:
    """What the second module's fault comes from that the first, which has none, never computed."""
    search = _Search(histories, 0)
    with suppress(_Exhausted):
        strange = [step for step in search.sources(1, fault) if not search.is_shared(1, step)]
        return next(iter(search.frontier(1, strange)), fault)
    return fault
