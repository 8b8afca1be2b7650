"""The parameters, and the variables on each line, of the stacks in a finding."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from weakref import WeakKeyDictionary

from spirvm.diagnostics import Error, Finding, Step, WorkItem
from spirvm.diagnostics.context import FrameValues, SourceValue
from spirvm.diagnostics.findings import in_context
from spirvm.diagnostics.render import source_text
from spirvm.engine.context.elements import element_of
from spirvm.engine.context.recomputing import ItemValues
from spirvm.engine.interpreter.live_values import live_at
from spirvm.engine.interpreter.plan import Plan
from spirvm.ir.decode.debug_frames import Frame, SourceMap, SourceVariable
from spirvm.ir.decode.debug_types import Category
from spirvm.ir.ssa import Node, Variable
from spirvm.ir.types import Opaque, Space
from spirvm.lanes.grid import Batch, Grid
from spirvm.lanes.launch import Launch
from spirvm.lanes.values import Value
from spirvm.memory.source_values import UNDEFINED, one_lane, variable_text

# Comments, strings, members and numbers are matched only so that they are passed over.
_WORDS = re.compile(r'//.*|/\*.*?(?:\*/|$)|"(?:\\.|[^"\\])*"|(?:\.|->)\s*\w+|\d\w*|(\w+)')
_BASE_CLASS = re.compile(r"(?<={)<[^{}=]*> = ")
_LONGEST = 48


def _numbers(grid: Grid, item: WorkItem) -> tuple[int, int]:
    """Its work-group's, and its own within that."""
    group = local = 0
    for d in (2, 1, 0):
        size = min(grid.local_size[d], grid.global_size[d] - item.group_id[d] * grid.local_size[d])
        group, local = group * grid.groups[d] + item.group_id[d], local * size + item.local_id[d]
    return group, local


class _Source:
    """What launches of one kernel share."""

    def __init__(self, plan: Plan) -> None:
        program = plan.program
        self.map, self.profile = SourceMap(program.module, program.body), program.module.profile
        self.nodes: dict[int, list[Node]] = defaultdict(list)
        for node in program.body.nodes():
            self.nodes[node.index].append(node)
        self.frames: dict[Node, list[Frame]] = {}

    def step_values(
        self, plan: Plan, launch: Launch, arguments: Sequence[Value], step: Step, is_now: bool
    ) -> tuple[FrameValues, ...]:
        if not step.site or not step.work_item:
            return ()
        if not (nodes := [n for n in self.nodes[step.site.position] if n.site == step.site]):
            return ()
        held = dict(zip(plan.program.body.parameters, arguments, strict=True))
        group, lane = _numbers(launch.grid, step.work_item)
        for node in nodes if is_now else ():
            if live := live_at(plan, node):
                batch = live.lanes.batch
                lane = int(batch.items.searchsorted(group * launch.grid.group_size + lane))
                position = int(live.lanes.index.searchsorted(lane))
                if position == live.lanes.count or live.lanes.work_item(position) != step.work_item:
                    return ()
                held |= {each: one_lane(value, position) for each, value in live.values.items()}
                break
        else:
            node, is_now, batch = nodes[0], False, Batch(launch.grid, group, 1, None)
        if node not in self.frames:
            self.frames[node] = self.map.frames(node)
        values = ItemValues(plan, launch, batch, lane, held)
        return tuple(tuple(self._frame_values(each, values, is_now)) for each in self.frames[node])

    def _is_certain(self, variable: SourceVariable, is_now: bool) -> bool:
        """Memory counts only if it is the work-item's own, and every store to it has been made."""
        for node, loads, *_ in variable.pieces:
            if isinstance(node.held if isinstance(node, Variable) else node.type, Opaque):
                return False  # a handle's number is spirvm's own
            is_shared = isinstance(node, Variable) and node.space is not Space.PRIVATE
            is_optimised = node.function and self.profile.is_optimised(node.function.id)
            if loads and (is_shared or is_optimised or not is_now):
                return False
        return not variable.is_entry_value and variable.type.category is not Category.ARRAY

    def _may_be_hidden(self, variable: SourceVariable, frame: Frame) -> bool:
        """Without records of scopes, an `i` may be the second `i`, which clang calls `i3`."""
        renamed = re.compile(re.escape(variable.name) + r"\d+")
        others = (each.name for each in frame.variables if not each.is_parameter)
        return not self.map.has_variables and any(map(renamed.fullmatch, others))

    def _frame_values(
        self, frame: Frame, values: ItemValues, is_now: bool
    ) -> Iterator[SourceValue]:
        words = _WORDS.findall(source_text(frame.site) or "")
        for variable in frame.variables:
            is_on_line = variable.name in words
            if not variable.name or not (is_on_line or variable.is_parameter):
                continue
            if not self._is_certain(variable, is_now) or self._may_be_hidden(variable, frame):
                continue
            text = variable_text(variable, values.lanes, 0, values.value_of)
            text = _BASE_CLASS.sub("", text or "")
            # Any other remark in angle brackets says that there is no value to show.
            if text and len(text) <= _LONGEST and "<" not in text.replace(UNDEFINED, ""):
                yield SourceValue(variable.name, text, variable.is_parameter, is_on_line)


_sources: "WeakKeyDictionary[Plan, _Source]" = WeakKeyDictionary()


def with_context(
    plan: Plan, launch: Launch, arguments: Sequence[Value], finding: Finding, is_now: bool
) -> Finding:
    """`is_now` says that the finding's first step is being run, and not looked back on."""
    source = _sources[plan] = _sources.get(plan) or _Source(plan)
    values: tuple[tuple[FrameValues, ...], ...] = ()
    with suppress(Error):  # debug records may name what cannot be decoded, and never stop a run
        values = tuple(
            source.step_values(plan, launch, arguments, step, is_now and not at)
            for at, step in enumerate(finding.steps)
        )
    element = finding.memory and element_of(plan, arguments, finding.memory)
    return in_context(finding, finding.context._replace(values=values, element=element))
