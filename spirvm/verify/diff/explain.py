"""The evidence for a verdict, as plain data: a store or a fault, and the steps that led to it."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from spirvm.diagnostics import Finding
from spirvm.diagnostics.render import site_data
from spirvm.host.launch import LaunchSpec
from spirvm.ir import types
from spirvm.ir.analysis.accesses import short_name
from spirvm.ir.ssa import Function, Node
from spirvm.lanes.grid import Grid
from spirvm.verify.diff.blame import find_culprit, parting
from spirvm.verify.diff.judge import Element
from spirvm.verify.diff.switching import switcher
from spirvm.verify.diff.values import value_of
from spirvm.verify.diff.verdicts import Data
from spirvm.verify.inspect.history import History, Key, Step
from spirvm.verify.inspect.lane_values import Shown, lane_value, value_text
from spirvm.verify.inspect.trace import item_number
from spirvm.verify.subject import Subject

_AFTER_CULPRIT, _SHOWN = 5, 8  # steps
_MOST_VISITED = 50_000
_WITH_MEMORY_OPERANDS = ("OpLoad", "OpStore", "OpCopyMemory")
_MEANINGFUL = ("SaturatedConversion", "NoSignedWrap", "NoUnsignedWrap", "FPRoundingMode")
_NOISE = ("OpPhi", "OpCopyObject", "Resize")


class Slice(NamedTuple):
    history: History
    root: Step | None  # the store or the fault; None if the module never wrote the element
    culprit: Step | None

    def path(self) -> list[Step]:
        """From the root back to the culprit, by way of a branch if no value leads there."""
        if not self.root or not self.culprit:
            return [step for step in (self.root, self.culprit) if step]
        users: dict[Key, Step | None] = {self.root.key: None}
        work = deque([self.root])
        while work and len(users) < _MOST_VISITED:
            step: Step | None = work.popleft()
            assert step
            if step.key == self.culprit.key:
                path = []
                while step:
                    path.append(step)
                    step = users[step.key]
                return path[::-1]
            for source in self.history.inputs(step):
                if source.key not in users:
                    users[source.key] = step
                    work.append(source)
        return [self.root, self.culprit]


def trace_element(
    subjects: list[Subject], launch: LaunchSpec, grid: Grid, element: Element
) -> list[Slice]:
    """A slice for each module, or none if the launch is too long."""
    items = [item if item >= 0 else max(*element.items, 0) for item in element.items]
    groups = [item // grid.group_size for item in items]
    histories = [History(each, launch, groups[at], *groups) for at, each in enumerate(subjects)]
    if not all(history.complete for history in histories):
        return []
    ends = range(element.offset, element.offset + element.values[0].itemsize)
    stores = [
        next((s for at in ends if (s := history.last_store(element.argument, at))), None)
        for history in histories
    ]
    if len(subjects) == 1 or not any(stores):
        return [Slice(*pair, None) for pair in zip(histories, stores, strict=True)]
    a, b = map(float, element.values)
    apart = abs(a - b) / max(abs(a), abs(b), 1e-300)
    closeness = 1e-4 if math.isnan(apart) else min(apart / 100, 1e-4)
    with np.errstate(all="ignore"):
        switch = switcher(subjects, launch, histories, element)
        both = histories[0], histories[1]
        found = parting(both, (stores[0], stores[1]), element.argument, closeness, switch)
    return [Slice(*each) for each in zip(histories, stores, found, strict=True)]


def trace_fault(
    clean: Subject | None, faulty: Subject, launch: LaunchSpec, grid: Grid, finding: Finding
) -> Slice | None:
    first = finding.steps[0] if finding.steps else None
    if not first or not first.site or not first.work_item:
        return None
    item = item_number(grid, first.work_item.global_id)
    history = History(faulty, launch, item // grid.group_size)

    def step_at(position: int) -> Step | None:
        events = history.faults.get(position) or (
            e for e in history.events if e.node.index == position
        )
        ours = (e for e in events if e.includes(item))
        return next((e.step(item) for e in ours), None)

    if not history.complete or not (fault := step_at(first.site.position)):
        return None
    origins = [step.site for step in finding.steps if step.action == "origin" and step.site]
    culprit = step_at(origins[0].position) if origins else None
    if clean and not culprit:
        with np.errstate(all="ignore"):
            culprit = find_culprit((History(clean, launch, *history.groups), history), fault)
    return Slice(history, fault, culprit)


def _shown_value(step: Step, signed: bool) -> Shown:
    value, of = value_of(step)
    return None if value is None else lane_value(value, of, step.event.lanes, step.position, signed)


def _instruction(history: History, step: Step, signed: bool) -> str:
    """As a disassembler would, but with constants in the place of their ids."""
    node, sources = step.node, iter(history.operands(step))
    name = short_name(node)
    if not node.function and not name.startswith("OpConstant"):
        name = f"OpSpecConstantOp {name.removeprefix('Op')}"
    words = [name] if node.type is types.VOID else [f"%{node.id} =", name, str(node.type)]
    for operand in [node] if node.op == "OpPhi" else node.operands:
        if isinstance(operand, Node):
            source = next(sources)
            literal = source.node.op.startswith("OpConstant") and source.node.type.leaves <= 4
            shown = value_text(_shown_value(source._replace(part=None), signed))
            words.append(shown if literal else f"%{source.node.id}")
        elif isinstance(operand, Function):
            words.append(operand.source_name)
        elif isinstance(operand, int | str) and not name.startswith(_WITH_MEMORY_OPERANDS):
            words.append(str(operand))
    return " ".join([*words, *(each for each in node.decorations if each in _MEANINGFUL)])


def _is_shown(step: Step) -> bool:
    pointer_copy = step.node.op == "OpBitcast" and isinstance(step.node.type, types.Pointer)
    made = step.computed or (step.node.inputs and not step.node.op.startswith("OpConstant"))
    return bool(made) and step.node.op not in _NOISE and not pointer_copy


def describe(sliced: Slice, signed: bool = True) -> Data:
    """The steps in the order in which they ran. `omitted` counts those left out before one."""
    history = sliced.history
    ends = [step.key for step in (sliced.root, sliced.culprit) if step]
    path = [step for step in sliced.path() if _is_shown(step) or step.key in ends]
    omitted = max(len(path) - _AFTER_CULPRIT, 0)
    steps = path[: _AFTER_CULPRIT - 2] + path[-2:] if omitted else path
    work = deque(path[-1:])
    for _ in range(200):
        for source in history.inputs(work.popleft()) if work else ():
            is_address = isinstance(source.node.type, types.Pointer)
            if not is_address or isinstance(path[-1].node.type, types.Pointer):
                work.append(source)
                known = any(source.key[:3] == step.key[:3] for step in steps)
                if _is_shown(source) and not known and len(steps) < _SHOWN:
                    steps.append(source)
    after_gap = path[_AFTER_CULPRIT - 3].key if omitted else None
    rows = []
    for step in sorted(steps[::-1], key=lambda s: s.time):
        site = step.node.site
        rows.append(
            {
                "instruction": _instruction(history, step, signed),
                "op": short_name(step.node),
                "value": _shown_value(step, signed),
                "component": step.part,
                "global_id": history.grid.work_item(step.item).global_id,
                "guilty": bool(sliced.culprit) and step.key == ends[-1],
                "omitted": omitted if step.key == after_gap else 0,
                "site": site_data(site),
            }
        )
    item = history.grid.work_item(sliced.root.item)._asdict() if sliced.root else None
    return {"work_item": item, "steps": rows}
