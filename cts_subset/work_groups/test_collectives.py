"""Work-group votes, broadcasts, reductions and scans."""

import math

import pytest

from cts_subset.harness import Expectations
from cts_subset.harness import types as t
from cts_subset.harness.builder import WORKGROUP
from cts_subset.harness.collectives import Collectives, for_all, operators, uniform_operators

TYPES = (t.i32, t.u32, t.i64, t.u64, *t.FLOATS)
local_sizes = pytest.mark.parametrize("local_size", [1, 7, 100])


def supported(device):
    return [type for type in TYPES if device.supports(*type.capabilities)]


@local_sizes
def test_reductions_and_scans(device, local_size):
    c = Collectives(device, "Groups", local_size=local_size)
    for type in supported(device):
        for name in uniform_operators(type):
            c.scans(f"Group{name}", name, type)
    c.run()


@local_sizes
def test_uniform_arithmetic(device, local_size):
    c = Collectives(device, "Groups", "GroupUniformArithmeticKHR", local_size=local_size)
    for type in [t.boolean, *supported(device)]:
        for name in sorted(operators(type).keys() - uniform_operators(type)):
            c.scans(f"Group{name}KHR", name, type)
    c.run()


@local_sizes
def test_votes(device, local_size):
    c = Collectives(device, "Groups", local_size=local_size)
    for source, value, host in c.operands(t.boolean):
        for opcode, vote in (("GroupAll", all), ("GroupAny", any)):
            oracle = for_all(lambda lanes, vote=vote: vote(lanes.values()))
            c.in_groups(
                f"{opcode} {source}", c.k.op(opcode, t.boolean, WORKGROUP, value), host, oracle
            )
    c.run()


@pytest.mark.parametrize("local_size", [(40,), (5, 9), (3, 4, 5)], ids=str)
def test_broadcast(device, local_size):
    device.require("__opencl_c_work_group_collective_functions")
    # The groups follow each other in the last dimension, so that their ids are consecutive.
    e = Expectations("Groups", size=(*local_size[:-1], 3 * local_size[-1]))
    count, source = math.prod(local_size), (2, 1, 3)[: len(local_size)]
    linear = sum(n * math.prod(local_size[:axis]) for axis, n in enumerate(source))
    size_t = e.module.size_t.times(len(source))
    where = e.k.const(size_t, source if len(source) > 1 else source[0])
    for type in supported(device):
        value = e.k.op("GroupBroadcast", type, WORKGROUP, e.each(type, range(e.items)), where)
        e.expect("GroupBroadcast", value, lambda i: i - i % count + linear)
    e.check(device, local_size)


def test_a_smaller_last_work_group(device):
    device.require("__opencl_c_work_group_collective_functions")
    device.skip_unless(device.info("NON_UNIFORM_WORK_GROUP_SUPPORT"), "non-uniform work-groups")
    e = Expectations("Groups", size=110)
    total = e.k.op("GroupIAdd", t.u32, WORKGROUP, "Reduce", e.id)
    e.expect("sum", total, lambda i: sum(j for j in range(110) if j // 48 == i // 48))
    e.check(device, 48)
