"""Instructions that a whole sub-group reaches: the built-ins, Groups, and shuffles."""

import numpy as np

from cts_subset.harness import types as t
from cts_subset.harness.builder import SUBGROUP
from cts_subset.harness.collectives import for_all, uniform_operators
from cts_subset.harness.types import u32


def test_built_ins(collectives, width):
    c = collectives()
    k, ids = c.k, range(c.items)
    largest = c.expect("SubgroupMaxSize", k.builtin("SubgroupMaxSize"))
    if width:
        largest.want = width
    c.in_groups("SubgroupSize", c.count, ids, for_all(len))
    c.in_groups("SubgroupLocalInvocationId", c.lane, ids, lambda lanes: range(len(lanes)))
    for name in ("NumSubgroups", "NumEnqueuedSubgroups"):
        c.expect(name, k.builtin(name), lambda _: -(-c.local_size // largest.got[0]))
    numbers = c.expect("SubgroupId", k.builtin("SubgroupId"))
    c.run()
    full, rest = divmod(c.local_size, largest.got[0])
    sizes = [largest.got[0]] * full + [rest] * bool(rest)
    assert np.bincount(numbers.got[: c.local_size]).tolist() == sizes


def test_reductions_and_scans(device, collectives, types):
    c = collectives()
    for type in types:
        if type.width >= 32 or device.supports("cl_khr_subgroup_extended_types"):
            for name in uniform_operators(type):
                c.scans(f"Group{name}", name, type)
    c.run()


def test_votes_and_broadcasts(device, collectives, types):
    c = collectives()
    for source, value, host in c.operands(t.boolean):
        for opcode, vote in (("GroupAll", all), ("GroupAny", any)):
            result = c.k.op(opcode, t.boolean, SUBGROUP, value)
            oracle = for_all(lambda lanes, vote=vote: vote(lanes.values()))
            c.in_groups(f"{opcode} {source}", result, host, oracle)
    extended = device.supports("cl_khr_subgroup_extended_types")
    for type in [*types, types[0].times(3), types[-1].times(8)] if extended else [u32, t.f32]:
        for source, value, host in c.operands(type):
            for lane, pick in ((c.k.const(u32, 0), min), (c.count - 1, max)):
                result = c.k.op("GroupBroadcast", type, SUBGROUP, value, lane)
                oracle = for_all(lambda lanes, pick=pick: lanes[pick(lanes)])
                c.in_groups(f"GroupBroadcast {source}", result, host, oracle)
    c.run()


def expect_moves(c, types, opcode, more, lane, source_of):
    """`lane` computes the source on the device, and `source_of(own lane, count)` on the host.

    Reading an absent lane is allowed and gives an undefined value, which is put aside.
    """

    def oracle(lanes):
        return [lanes.get(source_of(own, len(lanes)), lanes[own]) for own in lanes]

    present = lane < c.count
    for type in types:
        for source, value, host in c.operands(type):
            moved = c.k.op(opcode, type, SUBGROUP, value, *more)
            c.in_groups(f"{opcode} {source}", c.k.select(type, present, moved, value), host, oracle)


def test_shuffles(collectives, types):
    c = collectives("GroupNonUniformShuffle")
    scattered, last = (c.lane * c.lane + 3) % c.count, c.count - 1
    shuffle = "GroupNonUniformShuffle"
    expect_moves(c, types, shuffle, [scattered], scattered, lambda i, n: (i * i + 3) % n)
    expect_moves(c, types[:1], shuffle, [last], last, lambda i, n: n - 1)
    for mask in (1, 6):
        operand, lane = [c.k.const(u32, mask)], c.lane ^ mask
        expect_moves(
            c, types[mask % 2 :: 2], shuffle + "Xor", operand, lane, lambda i, n, m=mask: i ^ m
        )
    c.run()


def test_relative_shuffles(collectives, types):
    c = collectives("GroupNonUniformShuffleRelative")
    up, down = "GroupNonUniformShuffleUp", "GroupNonUniformShuffleDown"
    for delta, some in ((1, types), (3, types[:1])):
        operand = [c.uniform(u32, delta)]
        expect_moves(c, some, up, operand, c.lane - delta, lambda i, n, d=delta: i - d)
        expect_moves(c, some, down, operand, c.lane + delta, lambda i, n, d=delta: i + d)
    own = c.lane % 3
    expect_moves(c, types[-1:], up, [own], c.lane - own, lambda i, n: i - i % 3)
    expect_moves(c, types[-1:], down, [own], c.lane + own, lambda i, n: i + i % 3)
    c.run()


def test_rotations(collectives, types, width):
    c = collectives("GroupNonUniformRotateKHR")
    size = c.k.builtin("SubgroupMaxSize")
    largest = c.expect("SubgroupMaxSize", size)
    opcode, three = "GroupNonUniformRotateKHR", c.uniform(u32, 3)
    expect_moves(
        c, types, opcode, [three], (c.lane + 3) % size, lambda i, n: (i + 3) % largest.got[0]
    )
    for cluster in (n for n in (1, 2, 8, 128) if n <= (width or 2)):
        lane = c.lane - c.lane % cluster + (c.lane + 3) % cluster
        operands = [three, c.k.const(u32, cluster)]
        expect_moves(
            c, types[:1], opcode, operands, lane, lambda i, n, g=cluster: i - i % g + (i + 3) % g
        )
    c.run()


def test_barrier(collectives):
    c = collectives()
    k = c.k
    tile = k.array("Workgroup", u32, c.local_size)
    first = k.builtin("SubgroupId") * k.builtin("SubgroupMaxSize")
    k.store(tile, first + c.lane, c.id * 7)
    k.barrier(SUBGROUP)
    mirrored = k.load(tile, first + (c.count - 1 - c.lane))
    host = [7 * item for item in range(c.items)]
    c.in_groups("mirrored", mirrored, host, lambda lanes: reversed(lanes.values()))
    c.run()


def test_lanes_that_met_again_take_part_together(collectives):
    c = collectives()
    k, trips = c.k, [c.rng.randrange(5) for _ in range(c.items)]
    total, count = k.variable(u32, k.const(u32, 0)), c.each(u32, trips)
    with k.loop(3):
        with k.loop(count) as step, k.when((step & 1).eq(0)):
            k.store(total, k.load(total) + 1)
        k.store(total, k.op("GroupIAdd", u32, SUBGROUP, "Reduce", k.load(total)))

    def oracle(lanes):
        total = 0
        for _ in range(3):
            total = sum(total + (trips + 1) // 2 for trips in lanes.values())
        return total

    c.in_groups("sum", k.load(total), trips, for_all(oracle))
    c.run()


def test_sub_groups_go_their_own_ways(collectives):
    c = collectives()
    k = c.k
    rounds = k.builtin("SubgroupId") % 3
    recorded, total = c.expect("rounds", rounds), k.variable(u32, k.const(u32, 1))
    with k.loop(rounds):
        k.store(total, k.op("GroupIAdd", u32, SUBGROUP, "Reduce", k.load(total)))
    oracle = for_all(lambda lanes: len(lanes) ** recorded.got[lanes[0]])
    c.in_groups("power", k.load(total), range(c.items), oracle)
    c.run()
