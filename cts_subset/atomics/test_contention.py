"""Read-modify-write atomics under contention: what they return must fit one serial order."""

import operator
import random
from collections import Counter, defaultdict

import numpy as np
import pytest

from cts_subset.harness import Expectations
from cts_subset.harness import types as t
from cts_subset.harness.answers import nearest
from cts_subset.harness.builder import DEVICE, RELAXED, WORKGROUP
from cts_subset.harness.inputs import draw, uniform
from cts_subset.harness.types import u32
from cts_subset.math.oracles import add

ITEMS = 72


def is_serial(start, steps, end):
    """Whether the (before, after) steps can be put in a row that leads from start to end.

    That is an Euler trail: every value is left as often as it is reached, and all are connected.
    """
    if Counter([start, *(b for _, b in steps)]) != Counter([end, *(a for a, _ in steps)]):
        return False
    following, pending = defaultdict(list), [start]
    for before, after in steps:
        following[before].append(after)
    while pending:
        pending += following.pop(pending.pop(), [])
    return not following


def test_the_judge_refuses_what_no_order_explains():
    assert is_serial(0, [(1, 3), (0, 1), (3, 3)], 3)
    assert not is_serial(0, [(0, 1), (0, 2)], 2)  # a lost update
    assert not is_serial(0, [(0, 1), (5, 6), (6, 5)], 1)  # values out of thin air


def operations(type):
    """Opcode: the new value, from the old one and the operand."""
    if isinstance(type, t.Float):
        return {"FAddEXT": lambda a, b: nearest(type, add(a, b)), "FMinEXT": min, "FMaxEXT": max}
    signed = t.Int(type.width, True).wrap
    return {
        "Exchange": lambda old, new: new,
        "IAdd": operator.add,
        "ISub": operator.sub,
        "IIncrement": lambda old, _: old + 1,
        "IDecrement": lambda old, _: old - 1,
        "And": operator.and_,
        "Or": operator.or_,
        "Xor": operator.xor,
        "UMin": min,
        "UMax": max,
        "SMin": lambda a, b: min(a, b, key=signed),
        "SMax": lambda a, b: max(a, b, key=signed),
    }


class Contest:
    """A kernel that gives each atomic instruction cells of its own."""

    def __init__(self, type, storage, *capabilities):
        self.e, self.type, self.storage = Expectations(*capabilities, size=ITEMS), type, storage
        self.rng, self.trials = random.Random(repr(type)), []
        self.scope = WORKGROUP if storage == "local" else DEVICE
        self.relaxed = self.e.k.const(u32, RELAXED)

    def values(self, count):
        if isinstance(self.type, t.Float):
            return [uniform(self.type, -9, 9)(self.rng) for _ in range(count)]
        return [draw(self.type, self.rng) for _ in range(count)]

    def shapes(self):
        """(name, cell, host cells, operand, host operands) for each way to contend."""
        e, type = self.e, self.type
        few, lanes, (same,) = (
            self.rng.choices(range(5), k=ITEMS),
            self.values(ITEMS),
            self.values(1),
        )
        operands = [
            ("per-lane", e.each(type, lanes), lanes),
            ("uniform", e.uniform(type, same), [same] * ITEMS),
        ]
        if isinstance(type, t.Int):
            operands.append(("id", e.k.cast(type, e.id), range(ITEMS)))
        cells = [
            ("one cell", e.k.const(u32, 0), [0] * ITEMS),
            ("a few cells", e.each(u32, few), few),
            ("own cells", e.id, range(ITEMS)),
        ]
        return [(f"{a}, {b}", *cell, *operand) for a, *cell in cells for b, *operand in operands]

    def allocate(self, initial):
        """Cells for each trial, in one buffer."""
        e, k = self.e, self.e.k
        self.before, self.after = initial, np.array(initial, self.type.dtype)
        self.memory = self.cells = e.buffer(self.type, self.after)
        if self.storage == "local":
            self.cells = k.array("Workgroup", self.type, len(initial))
            self.copy(self.cells, self.memory)
            k.barrier()
        elif self.storage == "generic":
            self.cells = k.to_generic(self.memory)

    def copy(self, target, source):
        k = self.e.k
        with k.loop(len(self.before) // ITEMS) as row:
            k.store(target, row * ITEMS + self.e.id, k.load(source, row * ITEMS + self.e.id))

    def play(self, label, opcode, cell, cells, operands, update):
        """`update(item, old)` is what the work-item leaves in its cell."""
        first = len(self.trials) * ITEMS
        pointer = self.e.k.at(self.cells, cell + first)
        old = self.e.k.op(
            f"Atomic{opcode}", self.type, pointer, self.scope, self.relaxed, *operands
        )
        self.trials.append((f"{opcode}, {label}", first, cells, self.e.expect(label, old), update))

    def judge(self, device):
        if self.storage == "local":
            self.e.k.barrier()
            self.copy(self.memory, self.cells)
        self.e.check(device, ITEMS if self.storage == "local" else ITEMS // 2)
        wrap, after, faults = getattr(self.type, "wrap", float), self.after.tolist(), []
        for label, first, cells, record, update in self.trials:
            steps = defaultdict(list)
            for item, old in enumerate(record.got):
                steps[first + cells[item]].append((old, wrap(update(item, old))))
            span = range(first, first + ITEMS)
            if not all(is_serial(self.before[n], steps[n], after[n]) for n in span):
                faults.append(label)
        assert not faults


storages = pytest.mark.parametrize("storage", ["global", "local", "generic"])


def capabilities(type):
    if isinstance(type, t.Float):
        return [f"AtomicFloat{type.width}{kind}EXT" for kind in ("Add", "MinMax")]
    return ["Int64Atomics"] * (type.width == 64)


@storages
@pytest.mark.parametrize("type", [u32, t.u64, *t.FLOATS], ids=repr)
def test_read_modify_write(device, type, storage):
    contest = Contest(type, storage, *capabilities(type))
    shapes, table = contest.shapes(), operations(type)
    if storage != "global":  # local memory may be as small as 32 KB
        shapes = shapes[:: 4 if len(shapes) > 6 else 2]
    contest.allocate(contest.values(ITEMS) * (len(shapes) * len(table)))
    for opcode, function in table.items():
        for label, cell, cells, operand, host in shapes:

            def update(item, old, function=function, host=host):
                return function(old, host[item])

            operands = [] if opcode.endswith("crement") else [operand]
            contest.play(label, opcode, cell, cells, operands, update)
    contest.judge(device)


@storages
def test_exchange_of_floats(device, storage):
    contest = Contest(t.f32, storage)
    shapes = contest.shapes()
    contest.allocate(contest.values(ITEMS) * len(shapes))
    for label, cell, cells, operand, host in shapes:
        contest.play(label, "Exchange", cell, cells, [operand], lambda i, _, host=host: host[i])
    contest.judge(device)


@storages
@pytest.mark.parametrize("type", [u32, t.u64], ids=repr)
def test_compare_exchange(device, type, storage):
    contest = Contest(type, storage, *capabilities(type))
    # With so few values, one exchange often makes another succeed.
    contest.values = lambda count: contest.rng.choices([0, 1, type.max], k=count)
    shapes, wanted = contest.shapes(), contest.values(ITEMS)
    comparators = [
        (contest.e.each(type, wanted), wanted),
        (contest.e.k.const(type, 0), [0] * ITEMS),
    ]
    contest.allocate(contest.values(ITEMS * len(shapes) * 2))
    for comparator, compared in comparators:
        for label, cell, cells, operand, host in shapes:

            def update(item, old, compared=compared, host=host):
                return host[item] if old == compared[item] else old

            operands = [contest.relaxed, operand, comparator]
            contest.play(label, "CompareExchange", cell, cells, operands, update)
    contest.judge(device)
