"""Looks for a source that writes bytes as one type and reads them as another.

SPIR-V gives that a meaning, so it is no finding. C does not, and optimisers assume that it never
happens: two builds of such a source may differ with no compiler at fault.
"""

from collections import defaultdict
from contextlib import suppress
from functools import cache
from itertools import product

from spirvm.checks.spans import SOURCE, Sources, Spans, overlap
from spirvm.diagnostics import LimitReached
from spirvm.diagnostics.render import site_data
from spirvm.engine.probe import Probe
from spirvm.host.launch import LaunchSpec
from spirvm.ir import types
from spirvm.ir.analysis.accesses import CASTS, links
from spirvm.ir.ssa import Node
from spirvm.lanes.events import Access, Observer
from spirvm.lanes.grid import Batch
from spirvm.lanes.launch import Launch
from spirvm.memory.allocation import Allocation
from spirvm.memory.storage import Storage
from spirvm.verify.diff.verdicts import Data
from spirvm.verify.subject import Subject


def _is_union(of: types.Type) -> bool:
    while isinstance(of, types.Array):
        of = of.element
    return isinstance(of, types.Struct) and of.name.startswith("union.")


def _accessed_type(node: Node) -> types.Type | None:
    """None where any type may be meant: for bytes, vectors, copies and the members of unions."""
    if node.op not in ("OpLoad", "OpStore"):
        return None
    pointer, of = node.inputs[0], (node if node.op == "OpLoad" else node.inputs[1]).type
    while isinstance(pointer.type, types.Pointer):
        if any(map(_is_union, (pointer.type.pointee, *(link.gives for link in links(pointer))))):
            return None
        if pointer.op not in CASTS and not links(pointer):
            break
        pointer = pointer.inputs[0]
    return of if isinstance(of, types.Int | types.Float) and of.size > 1 else None


def _watch(allocation: Allocation) -> None:
    allocation.watched = True


class _Types(Observer):
    def __init__(self, launch: Launch, found: list[Data]) -> None:
        super().__init__(launch)
        self.found, self.sources, self.type_of = found, Sources(), cache(_accessed_type)
        self.logs: dict[Storage, dict[tuple[str, types.Type], Spans]] = {}
        launch.memory.each_allocation(_watch)

    def on_access(self, access: Access) -> None:
        region = access.region
        if not self.found and (of := self.type_of(access.node)):
            log = self.logs.setdefault(region.allocation.storage, defaultdict(Spans))
            source = self.sources.number(access)
            log[access.action, of].add(region.positions(), access.size, region.lanes.items, source)

    def on_batch(self, batch: Batch) -> None:
        self.on_end(None)

    def on_end(self, _: None) -> None:
        logs, self.logs = self.logs, {}
        for log in logs.values():
            for a, b in product(log, log):
                if (a[0], b[0]) != ("write", "read") or a[1] == b[1]:
                    continue
                if met := overlap(log[a].table(), log[b].table()):
                    nodes = (self.sources[each[SOURCE]].node for each in (met.first, met.second))
                    self.found.append(
                        {
                            action: {"type": str(of), "site": site_data(node.site.own)}
                            for (action, of), node in zip((a, b), nodes, strict=True)
                        }
                    )


def type_punning(subject: Subject, launch: LaunchSpec) -> Data | None:
    """A write and a read that show it. The subject must be unoptimised, to keep the types."""
    found: list[Data] = []
    with suppress(LimitReached):
        subject.perform(launch, Probe(), [lambda running: _Types(running, found)], fail_fast=False)
    return found[0] if found else None
