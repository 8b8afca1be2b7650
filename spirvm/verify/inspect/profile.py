"""Counts a launch's instructions, its memory traffic, and how full its sub-groups are."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from spirvm.diagnostics.events import Scope
from spirvm.ir.module import Module
from spirvm.lanes.events import Access, Observer
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.launch import Launch
from spirvm.verify.inspect.coverage import Coverage, labels

_TRAFFIC = {"read": "read", "write": "written", "update": "updated"}


def _room(lanes: Lanes) -> int:
    """The number of work-items in the sub-groups that these lanes belong to."""
    numbers, sizes = lanes.groups(Scope.SUBGROUP)
    present = np.zeros(len(sizes), bool)
    present[numbers] = True
    return int(sizes[present].sum())


class _Traffic(Observer):
    def __init__(self, launch: Launch, totals: dict[tuple[str, str], Counter[str]]) -> None:
        super().__init__(launch)
        self.totals = totals
        for allocation in launch.memory.allocations[1:]:
            allocation.watched = True

    def on_access(self, access: Access) -> None:
        allocation, count = access.region.allocation, access.region.lanes.count
        totals = self.totals[str(allocation.space), allocation.label]
        totals[_TRAFFIC[access.action]] += access.size * count
        totals["accesses"] += count


class Profile(Coverage):
    """Give a launch both this probe and its `observer`."""

    def __init__(self) -> None:
        super().__init__()
        self.room: Counter[int] = Counter()  # by label: the entries, had sub-groups come whole
        self.traffic: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)

    def observer(self, launch: Launch) -> Observer:
        return _Traffic(launch, self.traffic)

    def enter(self, ids: list[int], lanes: Lanes) -> None:
        super().enter(ids, lanes)
        for id in ids:
            self.room[id] += lanes.once(_room)

    def report(self, module: Module, kernel: str) -> dict[str, Any]:
        blocks = labels(module, kernel)
        instructions: Counter[str] = Counter()
        for label in blocks:
            for name, _ in label.code:
                instructions[name] += self.entries[label.id]
        total, room = instructions.total(), sum(self.room[b.id] * len(b.code) for b in blocks)
        return {
            "instructions": total,
            "opcodes": {name: count for name, count in instructions.most_common() if count},
            "occupancy": total / room if room else None,
            "memory": [
                {"space": space, "name": name}
                | {key: totals[key] for key in ("accesses", *_TRAFFIC.values())}
                for (space, name), totals in sorted(self.traffic.items())
            ],
            "blocks": [
                {
                    "label": label.id,
                    "function": label.function.source_name,
                    "lines": [{"file": file, "line": line} for file, line in label.lines],
                    "instructions": len(label.code),
                    "entries": (entries := self.entries[label.id]),
                    "occupancy": entries / self.room[label.id] if entries else None,
                }
                for label in blocks
            ],
        }
