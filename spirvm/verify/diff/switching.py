"""Tests whether a decision is to blame, by running the module again with that decision reversed.

This is predicate switching: if the module then gives what the other gave, the two part there.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from spirvm.diagnostics import LimitReached
from spirvm.host.launch import LaunchSpec
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.values import Value, as_lanes, bare_numbers, from_array
from spirvm.ops.code import Call
from spirvm.verify.diff.judge import Element
from spirvm.verify.inspect.history import History, Step
from spirvm.verify.subject import Meter, Subject, bytes_of

_MOST_RERUNS, _ALL_STEPS = 40, 100_000  # of one module
_LARGEST_BUFFER = 1 << 20  # bytes
_LAST_TIMES = 6  # that one decision is reversed at
_CLOSE = 1e-4


class Switch(NamedTuple):
    step: Step  # a select, or the condition of a branch
    always: bool  # or else just that once


Switcher = Callable[[int, int], Iterator[Switch]]


class _Reversing(Meter):
    def __init__(self, switch: Switch, history: History, budget: int) -> None:
        super().__init__(budget)
        step, self.always = switch
        self.node, self.item = step.node, step.item
        earlier = (e for e in history.of_node[step.node] if e.time < step.event.time)
        self.countdown = sum(event.includes(step.item) for event in earlier)

    def _reversed(self, lanes: Lanes, truth: Value) -> Value:
        chosen = self.always | (lanes.items == self.item)
        self.countdown -= bool(chosen.any())
        if not self.always and self.countdown != -1:
            return truth
        truths = as_lanes(bare_numbers(truth)[0], types.BOOL.dtype, lanes.count) ^ chosen
        return bool(truths[0]) if (truths == truths[0]).all() else from_array(truths)

    def wrap(self, node: Node, call: Call) -> Call:
        if node.original is not self.node.original or not (self.always or node is self.node):
            return call
        if node.type is types.BOOL:
            return lambda lanes, *values: self._reversed(lanes, call(lanes, *values))
        return lambda lanes, truth, *values: call(lanes, self._reversed(lanes, truth), *values)


def _decisions(history: History, item: int) -> dict[Node, list[Step]]:
    """A work-item's, the latest first."""
    found: dict[Node, list[Step]] = {}
    for event in reversed(history.events):
        node = event.node
        if node.op not in ("OpSelect", "OpBranchConditional") or not event.includes(item):
            continue
        step = event.step(item)
        if node.op == "OpSelect":
            if node.inputs[0].type is not types.BOOL or node.type is types.BOOL:
                continue
        elif not (step := history.operands(step)[0]).computed:
            continue
        while step.node.op == "OpPhi" and step.computed:
            step = history.operands(step)[0]
        if step.computed:
            found.setdefault(step.node, []).append(step)
    return found


def _switches(history: History, item: int) -> Iterator[Switch]:
    decisions = _decisions(history, item).values()
    yield from islice((Switch(steps[-1], True) for steps in decisions), _MOST_RERUNS // 2)
    varying = [
        steps
        for steps in decisions
        if steps[0].node.inputs[0].function or steps[0].node.op != "OpSelect"
    ]
    for back in range(_LAST_TIMES):
        yield from (Switch(steps[back], False) for steps in varying if back < len(steps))


def switcher(
    subjects: list[Subject], launch: LaunchSpec, histories: list[History], element: Element
) -> Switcher:
    """A function of a side and a work-item, which finds the reversals that mend the element.

    One that is made always must mend the element's whole buffer.
    """
    dtype, size = element.values.dtype, element.values.itemsize

    def result(side: int, probe: Meter) -> np.ndarray:
        performed = subjects[side].perform(launch, probe, checks=frozenset())
        data = bytes_of(performed.arguments[element.argument])[element.offset % size :]
        return data[: len(data) - len(data) % size].view(dtype)

    def find(side: int, item: int) -> Iterator[Switch]:
        steps, at = len(histories[side].events), element.offset // size
        if launch.arguments[element.argument].nbytes > _LARGEST_BUFFER or 4 * steps > _ALL_STEPS:
            return
        wanted, own = result(1 - side, Meter()), result(side, meter := Meter())
        closeness = min(_CLOSE, abs(float(own[at]) / float(wanted[at] or 1) - 1) / 100)
        spent, budget = 0, 3 * meter.steps + 1000
        for switch in islice(_switches(histories[side], item), _MOST_RERUNS):
            if spent > _ALL_STEPS:
                break
            try:
                given = result(side, probe := _Reversing(switch, histories[side], budget))
                mended = given == wanted
                if dtype.kind == "f":
                    mended |= np.isclose(given, wanted, closeness, 0, equal_nan=True)
                if mended.all() if switch.always else mended[at]:
                    yield switch
            except LimitReached:
                pass
            spent += probe.steps

    return find
