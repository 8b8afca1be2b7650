"""Kernels of group instructions, judged by the groups that the device says it formed."""

from __future__ import annotations

import itertools
import math
import operator
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

from cts_subset.harness import types as t
from cts_subset.harness.builder import SUBGROUP, WORKGROUP, Value
from cts_subset.harness.device import Device
from cts_subset.harness.expectations import Expectations
from cts_subset.harness.inputs import draw
from cts_subset.harness.types import Type, u32

Combine = Callable[[Any, Any], Any]
Lanes = dict[int, Any]  # from the id within the group to a value, in order of id
SCANS = ("Reduce", "InclusiveScan", "ExclusiveScan")


class Operand(NamedTuple):
    name: str
    value: Value
    host: Sequence[Any]


class Collectives(Expectations):
    """Two work-groups. With a `width`, the groups are sub-groups of that size; 0 leaves it open."""

    def __init__(
        self, device: Device, *capabilities: str, local_size: int, width: int | None = None
    ) -> None:
        super().__init__(*capabilities, size=2 * local_size)
        self.device, self.local_size, k = device, local_size, self.k
        self.rng = random.Random(local_size)
        self.active = [True] * self.items
        self._operands: dict[Type, list[Operand]] = {}
        if width is None:
            self.scope, self.lane, self.count = WORKGROUP, k.local_id(), k.const(u32, local_size)
            device.require("__opencl_c_work_group_collective_functions")
            group = k.group_id()
        else:
            self.module.capabilities.add("Groups")
            self.scope, self.lane = SUBGROUP, k.builtin("SubgroupLocalInvocationId")
            self.count = k.builtin("SubgroupSize")
            group = k.group_id() * local_size + k.builtin("SubgroupId")
        if width:
            device.require("cl_intel_required_subgroup_size")
            self.module.capabilities.add("SubgroupDispatch")
            k.mode("SubgroupSize", width)
        self._group, self._lane = self.expect("group", group), self.expect("lane", self.lane)

    @cached_property
    def groups(self) -> list[Lanes]:
        """After the run: each group's work-items."""
        groups: dict[int, Lanes] = defaultdict(dict)
        for item in sorted(range(self.items), key=self._lane.got.__getitem__):
            groups[self._group.got[item]][self._lane.got[item]] = item
        assert sum(map(len, groups.values())) == self.items, "two work-items have the same ids"
        return list(groups.values())

    def operands(self, type: Type) -> list[Operand]:
        """Per-lane, uniform and id-based values, whose sums and products are exact in any order."""
        if type not in self._operands:
            values = [self._draw(type) for _ in range(self.items)]
            found = [Operand("per-lane", self.each(type, values), values)]
            if isinstance(type, t.Int | t.Float):
                same = -1.0 if isinstance(type, t.Float) else type.wrap(-3)
                found.append(Operand("uniform", self.uniform(type, same), [same] * self.items))
            if isinstance(type, t.Int):
                ids = [type.wrap(item - 5) for item in range(self.items)]
                found.append(Operand("id", self.k.cast(type, self.id) - 5, ids))
            if type is t.boolean:
                found.append(Operand("uniform", self.k.const(type, True), [True] * self.items))
                rare = [item != 3 for item in range(self.items)]
                found.append(Operand("id", self.id.ne(3), rare))
                found.append(Operand("rarely", self.id.eq(3), [not x for x in rare]))
            self._operands[type] = found
        return self._operands[type]

    def _draw(self, type: Type) -> Any:
        if isinstance(type, t.Float):
            return self.rng.choice((1, -1)) * self.rng.choices((1.0, 2.0, 0.5), (30, 1, 1))[0]
        if isinstance(type, t.Int):  # mostly odd, or every long product would be zero
            return draw(type, self.rng) | (self.rng.random() < 0.95)
        return draw(type, self.rng)

    def in_groups(
        self, label: str, value: Value, host: Sequence[Any], oracle: Callable[[Lanes], Any]
    ) -> None:
        """`oracle` maps the operands of a group's active lanes to a list of their answers."""
        active = self.active

        @cache
        def answers() -> dict[int, Any]:
            found: dict[int, Any] = {}
            for group in self.groups:
                if present := {lane: item for lane, item in group.items() if active[item]}:
                    operands = {lane: host[item] for lane, item in present.items()}
                    found.update(zip(present.values(), oracle(operands), strict=True))
            return found

        self.expect(label, value, lambda item: answers().get(item))

    def scans(self, opcode: str, name: str, type: Type, modes: Sequence[str] = SCANS) -> None:
        """Expect `opcode` to reduce and scan each operand of the type with the operator `name`."""
        for (source, value, host), mode in itertools.product(self.operands(type), modes):
            result = self.k.op(opcode, type, self.scope, mode, value)
            self.in_groups(f"{opcode} {mode} {source}", result, host, scan(name, type, mode))

    def run(self) -> None:
        self.check(self.device, self.local_size)


def for_all(function: Callable[[Lanes], Any]) -> Callable[[Lanes], list[Any]]:
    """An oracle that gives every lane the same answer."""
    return lambda lanes: [function(lanes)] * len(lanes)


def operators(type: Type) -> dict[str, tuple[Combine, Any]]:
    """What each operator on the type does, and its identity, by the name that opcodes end in."""
    if isinstance(type, t.Float):
        return {
            "FAdd": (operator.add, 0.0),
            "FMul": (operator.mul, 1.0),
            "FMin": (min, math.inf),
            "FMax": (max, -math.inf),
        }
    bits = {"And": (operator.and_, -1), "Or": (operator.or_, 0), "Xor": (operator.xor, 0)}
    if not isinstance(type, t.Int):
        return {f"Logical{name}": (f, bool(identity)) for name, (f, identity) in bits.items()}
    if type.signed:
        return {"SMin": (min, type.max), "SMax": (max, type.min), "IAdd": (operator.add, 0)}
    return {
        "UMin": (min, type.max),
        "UMax": (max, 0),
        "IMul": (lambda a, b: type.wrap(a * b), 1),
        **{f"Bitwise{name}": pair for name, pair in bits.items()},
    }


def scan(name: str, type: Type, mode: str) -> Callable[[Lanes], list[Any]]:
    combine, identity = operators(type)[name]

    def oracle(lanes: Lanes) -> list[Any]:
        running = list(itertools.accumulate(lanes.values(), combine, initial=identity))
        if mode == "Reduce":
            return running[-1:] * len(lanes)
        return running[1:] if mode == "InclusiveScan" else running[:-1]

    return oracle


def uniform_operators(type: Type) -> Iterator[str]:
    """Those of the Groups capability."""
    return (name for name in operators(type) if name.endswith(("Add", "Min", "Max")))
