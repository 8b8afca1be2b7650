"""Looks at a launch: what its code may assume, and how its work-items will be grouped."""

from collections.abc import Sequence
from itertools import combinations
from math import gcd
from typing import NamedTuple

from spirvm.diagnostics import Kind
from spirvm.engine.interpreter.run import Run
from spirvm.engine.native.lowering.groups import GLOBAL_BUILT_INS
from spirvm.engine.native.variant import Memory, PointerArgument, Variant
from spirvm.engine.native.verdicts import Declined, Doubt
from spirvm.ir import types
from spirvm.ir.analysis.restrict import is_restricted
from spirvm.ir.program import Program
from spirvm.ir.types import Space
from spirvm.lanes.grid import Grid
from spirvm.lanes.screens import Screened
from spirvm.lanes.values import Pointer, as_array, bare, leaves
from spirvm.memory.allocation import Allocation
from spirvm.memory.storage import address_of

_MOST_LANES, _FEWEST_LANES = 16, 4
_LONGEST_ROW = 4096  # work-items in a group of our own choice


class Description(NamedTuple):
    variant: Variant
    grid: Grid
    arguments: list[int]  # the bits of each leaf; of a pointer, its offset
    hosts: dict[int, int]  # by number, the host address of each allocation that has a storage
    leaders: dict[int, int]  # of the same, the first that each overlaps, even if they are `apart`


def ignores_groups(program: Program) -> bool:
    """Whether nothing that a kernel does depends on how its work-items are grouped."""
    if program.barriers or program.convergent or program.polls:
        return False
    return all(
        node.operands[0] in GLOBAL_BUILT_INS for node in program.effects if node.op == "BuiltIn"
    )


def _arguments(run: Run) -> tuple[list[int], list[PointerArgument], list[tuple[int, int, int]]]:
    words, pointers, captured = [], [], []
    program, space = run.plan.program, run.space
    for node, parameter, value in zip(
        program.body.parameters, program.kernel.parameters, run.values, strict=True
    ):
        for (_, of), leaf in zip(types.leaves_of(node.type), leaves(value), strict=True):
            if isinstance(leaf := bare(leaf), Pointer):
                pointers.append(PointerArgument(int(leaf.allocation), leaf.offset == 0))
                words.append(leaf.offset % (1 << 64))
            else:
                words.append(
                    leaf if type(leaf) is int else as_array(leaf, of.dtype).view(of.raw).item()
                )
        if isinstance(value, Pointer) and isinstance(parameter.type, types.Composite):
            data = space.allocations[value.allocation].storage.data
            for at, of in types.leaves_of(parameter.type) if len(data) else ():
                if isinstance(of, types.Pointer) and of.size == 8:
                    target = space.to_pointer(int.from_bytes(data[at : at + 8].tobytes(), "little"))
                    captured.append((int(value.allocation), at, int(target.allocation)))
    return words, pointers, captured


def _leaders(allocations: list[Allocation], hosts: dict[int, int]) -> dict[int, int]:
    """Raises Declined."""
    leaders, leader, end = {}, 0, 0
    for number in sorted(hosts, key=hosts.__getitem__):
        if hosts[number] >= end:
            leader = number
        elif allocations[leader].storage is not allocations[number].storage:
            raise Declined("has two buffers over the same host memory")
        leaders[number], end = leader, max(end, hosts[number] + allocations[number].size)
    return leaders


def _apart(run: Run, leaders: dict[int, int], disproved: set[Doubt]) -> list[tuple[int, int]]:
    """Libraries pass one buffer as several `restrict` arguments, and keep to parts of it."""
    if len({*leaders.values()}) == len(leaders):
        return []
    screens = (make for make in run.options.observers if isinstance(make, Screened))
    needed = not all(each.bears_aliasing(run.launch) for each in screens)
    if Doubt.ALIASED in disproved:
        if needed:
            raise Declined(Doubt.ALIASED.value)
    elif needed or any(map(is_restricted, run.plan.program.body.parameters)):
        return [(a, b) for a, b in combinations(sorted(leaders), 2) if leaders[a] == leaders[b]]
    return []


def describe(
    run: Run, regroups: bool, disproved: set[Doubt], addresses: Sequence[int]
) -> Description:
    """`disproved` has the doubts that earlier code for this kernel met. Raises Declined."""
    words, pointers, captured = _arguments(run)
    allocations, checks, grid = run.space.allocations, run.options.checks, run.grid
    led_to = {int(run.space.to_pointer(address).allocation) for address in addresses}
    followed = sorted(n for n in led_to if n and not allocations[n].storage.freed)
    reached = {*(each.number for each in pointers), *(each[2] for each in captured), *followed}
    reached.update(run.plan.globals.numbers[variable] for variable in run.plan.module_variables)
    hosts = {}
    for number in reached - {0}:
        each = allocations[number]
        if each.storage.freed:
            raise Declined("has freed memory")
        if each.initial is not None and (each.space is not Space.LOCAL or each.initial.any()):
            raise Declined("has local or private memory with first contents")
        if not each.owned:
            hosts[number] = address_of(each.storage.data) + each.start
    leaders, masks = _leaders(allocations, hosts), Kind.UNINITIALIZED in checks
    apart, memories = _apart(run, leaders, disproved), []
    writable = (each.storage for each in allocations if each.written and not each.read_only)
    padded = {*writable} if Doubt.PADDING in disproved else set()
    for number, each in enumerate(allocations):
        leader = number if apart else leaders.get(number, number)
        pads = each.storage in padded  # which another argument may read
        masked = masks and (
            (each.owned and each.initial is None)
            or (number in hosts and (pads or each.storage.defined is not None))
        )
        shifted = leader != number and hosts[leader] != hosts[number]
        shared = each.storage.address is not None
        memories.append(Memory(each.space, leader, each.read_only, masked, shared, shifted))
    if regroups and not any(each.space is Space.LOCAL and each.size for each in allocations):
        row = min(grid.global_size[0], _LONGEST_ROW)
        dimensions = grid.dimensions
        grid = Grid(grid.global_size[:dimensions], (row,), grid.global_offset, _MOST_LANES)
    lanes = gcd(_MOST_LANES, grid.sub_group_size, grid.local_size[0], grid.global_size[0])
    in_rows = grid.local_size[0] == grid.group_size or grid.groups[0] == grid.local_size[2] == 1
    variant = Variant(
        checks,
        tuple(memories),
        tuple(pointers),
        tuple(captured),
        tuple(followed),
        tuple(apart),
        lanes if lanes >= _FEWEST_LANES else 1,
        grid.item_count == 1,
        Doubt.WRAPS not in disproved,
        in_rows and Doubt.INTERLEAVED not in disproved,
        Doubt.TWICE not in disproved,
        Doubt.REWRITES not in disproved,
    )
    return Description(variant, grid, words, hosts, leaders)
