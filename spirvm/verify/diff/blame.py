"""Finds the instruction at which two modules' values part.

Which of the two is right only their source can say. Two modules need not compute alike, so the
search goes by values: one that the other module also had, in every work-item, is innocent.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import IntEnum
from itertools import islice

import numpy as np

from spirvm.ir import types
from spirvm.ir.analysis.accesses import is_atomic, short_name
from spirvm.ir.ssa import Node
from spirvm.lanes.linear import Array
from spirvm.verify.diff.alike import lone_difference
from spirvm.verify.diff.switching import Switch, Switcher
from spirvm.verify.diff.values import Column, columns_of, is_commonplace, value_of
from spirvm.verify.inspect.history import History, Key, Step

Ends = tuple[Step | None, Step | None]  # one in each module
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


class Likeness(IntEnum):
    """Of two steps whose values differ."""

    NONE = 0
    SAME_OPERANDS = 1  # but for constants
    BUT_FOR_ONE_THING = 2  # the opcode, a constant or the order of the operands


class _Exhausted(Exception):
    pass


class _Search:
    def __init__(self, histories: tuple[History, History], closeness: float) -> None:
        self.histories, self.closeness = histories, closeness
        self._pools: dict[tuple[int, int], dict[_Bucket, list[tuple[Step, Column]]]] = {}
        self._work = 0

    def _spend(self) -> None:
        self._work += 1
        if self._work > _MOST_WORK:
            raise _Exhausted

    def _equal(self, a: Column, b: Column, here: int | Array, there: int | Array) -> bool:
        self._spend()
        x, y = a.values[here], b.values[there]
        if a.kind != b.kind:
            return False
        if a.kind != "f":  # optimisers widen and narrow integers
            return not np.any((x ^ y) & np.uint64((1 << min(a.bits, b.bits)) - 1))
        same = ((x == y) & (np.signbit(x) == np.signbit(y))) | (np.isnan(x) & np.isnan(y))
        return bool(np.all(same | (np.abs(x - y) < self.closeness * np.abs(x))))

    def equal(self, a: Step, b: Step) -> bool:
        ours, theirs = columns_of(a), columns_of(b)
        return len(ours) == len(theirs) and all(
            self._equal(x, y, a.position, b.position) for x, y in zip(ours, theirs, strict=True)
        )

    def _bucket(self, column: Column, step: Step) -> _Bucket:
        value = column.values[step.position]
        if column.kind == "f":
            return f"{value:.1e}" if self.closeness else repr(float(value))
        return column.kind, 0 if column.kind == "b" else int(value) & 0xFF

    def _pool(self, side: int, item: int) -> dict[_Bucket, list[tuple[Step, Column]]]:
        if (side, item) not in self._pools:
            pool = self._pools[side, item] = defaultdict(list)
            given = set()
            for event in self.histories[side].events:
                if not event.includes(item):
                    continue
                steps = [event.step(item)]
                for node, value in zip(event.node.inputs, event.inputs, strict=False):
                    if node not in given and node not in self.histories[side].of_node:
                        given.add(node)
                        steps.append(Step(node, event, item, value))
                for step in steps:
                    for column in columns_of(step):
                        self._spend()
                        pool[self._bucket(column, step)].append((step, column))
        return self._pools[side, item]

    def _known(self, side: int, step: Step, column: Column) -> bool:
        """Whether the other module had this value, or its opposite, as optimisers often do."""
        forms = [column]
        if column.kind in "bi":
            opposite = column.values ^ 1 if column.kind == "b" else ~column.values + 1
            forms.append(column._replace(values=opposite))
        for form in forms:
            for other, theirs in self._pool(1 - side, step.item).get(self._bucket(form, step), ()):
                if self._equal(form, theirs, step.position, other.position):
                    items = step.event.items, other.event.items
                    _, here, there = np.intersect1d(*items, True, True)
                    if 2 * len(here) > len(items[0]) or len(here) > 3:
                        if self._equal(form, theirs, here, there):
                            return True
        return False

    def is_shared(self, side: int, step: Step, depth: int = _DOUBT) -> bool:
        if not step.computed and not step.node.inputs:
            return True
        columns = columns_of(step)
        if not columns or not all(self._known(side, step, column) for column in columns):
            return False
        if not depth or not all(map(is_commonplace, columns)):
            return True
        return all(self.is_shared(side, each, depth - 1) for each in self.sources(side, step))

    def through(self, side: int, step: Step) -> Step:
        """The step that made a value, past those that only carry it.

        It stops at a load of another work-item's value, if the other module had no such address.
        """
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
            if step.node.op == "OpLoad" and inputs[0].item != step.item:
                address = inputs[-1]
                if not all(self._known(side, address, each) for each in columns_of(address)):
                    break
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
            x, y = (1 if columns_of(s[0])[0].values[s[0].position] else 2 for s in (ours, theirs))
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
            if not made or (len(made) < len(differing) and not any(_kin(*each) for each in made)):
                return pairs, True
            if len(differing) > 1 and not all(_kin(*pair) for pair in differing):
                made = [pair for pair in made if _kin(*pair) and len(made) == len(differing)]
            if not made:
                break
            pairs.append(made[0])
        if len(pairs) > 1 and all(map(self.is_shared, (0, 1), pairs[-1])):
            # Two ways to widen one number both look shared, as narrow values match wide ones.
            if self.likeness(*pairs[-1]) is not Likeness.BUT_FOR_ONE_THING:
                return pairs[:-1], True  # their operands are right, but in other places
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
        return sorted(found, key=lambda step: step.time)[:_MOST_CANDIDATES]

    def same_operands(self, a: Step, b: Step) -> bool:
        ours = [s for s in self.sources(0, a) if s.node.function]
        theirs = [s for s in self.sources(1, b) if s.node.function]
        return (
            bool(ours and theirs)
            and value_of(a)[1] == value_of(b)[1]
            and all(any(self.equal(x, y) for y in theirs) for x in ours)
            and all(any(self.equal(x, y) for x in ours) for y in theirs)
        )

    def _is_in_other(self, side: int, node: Node) -> bool:
        """Whether the other module has such an instruction anywhere, with the same constants."""

        def form(each: Node) -> list[object]:
            return [each.op, *(operand.literal for operand in each.inputs)]

        others = self.histories[1 - side].plan.program.body.nodes()
        return any(form(other) == form(node) for other in others if other.op == node.op)

    def agree(self, a: Step, b: Step) -> bool:
        """Whether two conditions say the same, though one may be the other's opposite."""
        _, here, there = np.intersect1d(a.event.items, b.event.items, True, True)
        unequal = columns_of(a)[0].values[here] != columns_of(b)[0].values[there]
        return not unequal.any() or (not _kin(a, b) and len(here) > 1 and bool(unequal.all()))

    def likeness(self, a: Step, b: Step) -> Likeness:
        if self.equal(a, b) or not self.same_operands(a, b):
            return Likeness.NONE
        if a.node.type is types.BOOL and self.agree(a, b):
            return Likeness.NONE
        ours, theirs = ([n.literal for n in s.node.inputs if not n.function] for s in (a, b))
        is_plain = short_name(a.node) not in CARRIERS and a.node.op != "OpSelect"
        both_have = self._is_in_other(0, a.node) and self._is_in_other(1, b.node)
        if is_plain and len(ours) == len(theirs):
            if ours == theirs or (_kin(a, b) and not both_have):
                return Likeness.BUT_FOR_ONE_THING
        return Likeness.SAME_OPERANDS

    def counterpart(self, side: int, step: Step) -> Step | None:
        """The other module's step of the same type from the same operands, the nearest first."""
        events = (e for e in self.histories[1 - side].events if e.node.type == step.node.type)
        others = (e.step(step.item) for e in events if e.includes(step.item))
        made = (each for each in islice(others, 1000) if short_name(each.node) not in CARRIERS)
        found = [s for s in made if self.same_operands(*((s, step) if side else (step, s)))]

        def distance(other: Step) -> tuple[bool, bool]:
            ours, theirs = self.sources(side, step), self.sources(1 - side, other)
            return not all(map(self.equal, ours, theirs)), not _kin(step, other)

        return min(found, key=distance, default=None)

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

    def _is_carried(self, side: int, step: Step) -> bool:
        """Whether a step comes from the same instruction's value one iteration earlier."""
        work = self.sources(side, step)
        for each in islice(work, _MOST_CANDIDATES):  # which grows as we go
            if each.node is step.node:
                return True
            work += self.sources(side, each)
        return False

    def extra_iterations(self, a: Step, b: Step) -> tuple[Step, Step] | None:
        """If one value is what a loop held before it made the other, the tests of that loop."""
        for side, (longer, shorter) in enumerate([(a, b), (b, a)]):
            if not shorter.computed or not self._is_carried(side, longer):
                continue
            ours, theirs, item = self.histories[side], self.histories[1 - side], longer.item
            earlier = (e for e in ours.of_node[longer.node] if e.time < longer.event.time)
            held = [longer._replace(event=e, value=e.result) for e in earlier if e.includes(item)]
            if any(map(is_commonplace, columns_of(shorter))):
                held = held[-1:]
            last = next((each for each in reversed(held) if self.equal(each, shorter)), None)
            went_on = last and ours.next_condition(item, last.event.time)
            if went_on and (stopped := theirs.next_condition(shorter.item, shorter.event.time)):
                return (stopped, went_on) if side else (went_on, stopped)
        return None

    def origin(self, side: int, condition: Step) -> Step | None:
        """What a condition comes from that the other module computes alike but for one thing."""
        for each in self.frontier(side, [condition])[:_DOUBT]:
            if other := self.counterpart(side, each):
                pair = (other, each) if side else (each, other)
                if self.likeness(*pair) is Likeness.BUT_FOR_ONE_THING:
                    return each
        return None

    def decisions(self, side: int, store: Step | None, item: int) -> Iterator[Step]:
        history = self.histories[side]
        time = store.event.time if store else len(history.events)
        conditions = islice(history.conditions(store.item if store else item, time), 1000)
        return (step for step in conditions if not self.is_shared(side, step))


def _kin(a: Step, b: Step) -> bool:
    x, y = (_KIN.get(name, name) for name in (short_name(a.node), short_name(b.node)))
    return x == y and a.computed == b.computed


def _stores(history: History, argument: int, item: int) -> dict[int, Step]:
    """A work-item's last store at each offset of a buffer."""
    return {
        int(position) - allocation.start: event.step(item)
        for allocation, writes in history.writes.items()
        for event, touch in (writes if allocation.argument == argument else ())
        for position in touch.positions[touch.items == item]
    }


def _contributions(search: _Search, argument: int) -> Ends | None:
    """Of the first work-item whose atomics on a buffer differ. All of them make its values."""
    writes = (
        each for h in search.histories for a, each in h.writes.items() if a.argument == argument
    )
    items = {
        item
        for each in writes
        for _, touch in each[:_MOST_CANDIDATES]
        for item in touch.items.tolist()
    }
    for item in sorted(items):
        a, b = (_stores(history, argument, item) for history in search.histories)
        for offset in sorted(a.keys() | b.keys()):
            x, y = a.get(offset), b.get(offset)
            if not x or not y:
                return x, y
            if not search.equal(
                search.histories[0].operands(x)[-1], search.histories[1].operands(y)[-1]
            ):
                return x, y
    return None


def _roots(search: _Search, stores: Ends, argument: int) -> Ends:
    """What to compare: the values of one work-item's stores, or else their addresses."""
    if all(store is None or is_atomic(store.node) for store in stores):
        stores = _contributions(search, argument) or stores
    a, b = stores

    def operands(a: Step, b: Step, at: int) -> Ends:
        return search.histories[0].operands(a)[at], search.histories[1].operands(b)[at]

    if a and b and a.item == b.item:
        return operands(a, b, -1) if is_atomic(a.node) and is_atomic(b.node) else stores
    for item in (store.item for store in stores if store):
        ours, theirs = (_stores(history, argument, item) for history in search.histories)
        moved = [
            [s for at, s in x.items() if at not in y] for x, y in ((ours, theirs), (theirs, ours))
        ]
        if all(moved) and all(
            each[0].node.op.startswith(("OpStore", "OpAtomic")) for each in moved
        ):
            return operands(moved[0][0], moved[1][0], 0)
    return stores


def parting(
    histories: tuple[History, History],
    stores: Ends,
    argument: int,
    closeness: float,
    switcher: Switcher,
) -> Ends:
    """Floats nearer than `closeness`, as a ratio, count as equal: they are not what is sought."""
    if lone := lone_difference(histories, [store.item for store in stores if store]):
        return lone
    search = _Search(histories, closeness)
    with suppress(_Exhausted):
        a, b = ends = _roots(search, stores, argument)
        if (
            a
            and b
            and (tests := search.extra_iterations(search.through(0, a), search.through(1, b)))
        ):
            return search.origin(0, tests[0]) or tests[0], search.origin(1, tests[1]) or tests[1]
        (a, b), item = (found := _by_values(search, ends)), next(e.item for e in ends if e)
        if a and b and search.likeness(a, b) is Likeness.BUT_FOR_ONE_THING:
            return found
        blamed = [
            _decision(search, side, switcher(side, end.item if end else item))
            for side, end in enumerate(ends)
        ]
        ours, theirs = (
            blamed[side] or (other and search.counterpart(1 - side, other)) or found[side]
            for side, other in enumerate(reversed(blamed))
        )
        return ours, theirs
    return None, None


def _decision(search: _Search, side: int, switches: Iterable[Switch]) -> Step | None:
    """What a wrong decision comes from. One reversal may mend one element by chance."""
    doubtful = None
    for step, always in switches:
        is_select = step.node.op == "OpSelect" and step.node.type is not types.BOOL
        condition = search.sources(side, step)[0] if is_select else step
        like = search.counterpart(side, condition) if condition.computed else None
        if condition.computed and (origin := search.origin(side, condition)):
            return origin
        if always:
            return condition if like and not search.equal(condition, like) else step
        if not (like and search.agree(condition, like)) and not search.is_shared(side, condition):
            doubtful = doubtful or next(iter(search.frontier(side, [condition])), None)
    return doubtful


def _by_values(search: _Search, stores: Ends) -> Ends:
    a, b = stores
    item = next(store.item for store in stores if store)
    if a and b:
        if tests := search.fork(a, b):
            return search.walk(*tests)[0][-1]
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
    best, found = Likeness.NONE, None
    for y in sorted(data[1] + control[1], key=lambda step: step.time):
        for x in sorted(data[0] + control[0], key=lambda step: step.time):
            earlier = not settled or y.time < pairs[-1][1].time
            if earlier and (likeness := search.likeness(x, y)) > best:
                best, found = likeness, (x, y)
        if best is Likeness.BUT_FOR_ONE_THING:
            break
    if found or settled:
        return found or pairs[-1]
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
