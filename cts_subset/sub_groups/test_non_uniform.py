"""Votes, ballots and arithmetic among the lanes that took a branch."""

import math
import operator
from contextlib import contextmanager
from functools import reduce

import pytest

from cts_subset.harness import types as t
from cts_subset.harness.answers import ANYTHING
from cts_subset.harness.builder import SUBGROUP
from cts_subset.harness.collectives import SCANS, Collectives, for_all, operators, scan
from cts_subset.harness.types import boolean, u32

BALLOT = u32.times(4)


@contextmanager
def some_lanes(c, types):
    for type in types:  # so that they are loaded before the branch
        c.operands(type)
    everyone, c.active = c.active, [c.rng.random() < 0.7 for _ in range(c.items)]
    with c.k.when(c.each(boolean, c.active)):
        yield
    c.active = everyone


def non_uniform(c, name, type, *operands):
    return c.k.op(f"GroupNonUniform{name}", type, SUBGROUP, *operands)


def words(lanes):
    bits = sum(1 << lane for lane in lanes)
    return [bits >> shift & 0xFFFFFFFF for shift in (0, 32, 64, 96)]


def chosen(lanes):
    return [lane for lane, flag in lanes.items() if flag]


def test_votes(collectives, types):
    c = collectives("GroupNonUniformVote")
    with some_lanes(c, [boolean, *types]):
        elected = non_uniform(c, "Elect", boolean)
        c.in_groups("Elect", elected, c.active, lambda lanes: [i == min(lanes) for i in lanes])
        for name, vote, over in (
            ("All", all, [boolean]),
            ("Any", any, [boolean]),
            ("AllEqual", lambda values: len(set(values)) == 1, types),
        ):
            oracle = for_all(lambda lanes, vote=vote: vote(lanes.values()))
            for source, value, host in (each for type in over for each in c.operands(type)):
                c.in_groups(f"{name} {source}", non_uniform(c, name, boolean, value), host, oracle)
    c.run()


def test_floats_are_compared_by_value(device):
    c = Collectives(device, "GroupNonUniformVote", local_size=16, width=8)
    zeros = c.each(t.f32, [0.0, -0.0] * 16)
    c.expect("zeros", non_uniform(c, "AllEqual", boolean, zeros), True)
    for value in (c.each(t.f32, [math.nan] * 32), c.uniform(t.f32, math.nan)):
        c.expect("NaN", non_uniform(c, "AllEqual", boolean, value), False)
    c.run()


def test_ballots(collectives):
    c = collectives("GroupNonUniformBallot")
    with some_lanes(c, [boolean]):
        for source, value, host in c.operands(boolean):
            ballot = non_uniform(c, "Ballot", BALLOT, value)
            c.in_groups(f"Ballot {source}", ballot, host, for_all(lambda g: words(chosen(g))))
            inverse = non_uniform(c, "InverseBallot", boolean, ballot)
            c.in_groups(f"InverseBallot {source}", inverse, host, dict.values)
            bit = non_uniform(c, "BallotBitExtract", boolean, ballot, c.lane >> 1)
            c.in_groups("BitExtract", bit, host, lambda g: [g.get(i >> 1, False) for i in g])
            for mode in SCANS:
                count = non_uniform(c, "BallotBitCount", u32, mode, ballot)
                c.in_groups(f"BitCount {mode} {source}", count, host, scan("IAdd", t.i32, mode))
            # Neither is defined for an empty ballot.
            some = non_uniform(c, "BallotBitCount", u32, "Reduce", ballot) > 0
            for name, pick in (("BallotFindLSB", min), ("BallotFindMSB", max)):
                found = c.k.select(u32, some, non_uniform(c, name, u32, ballot), 999)
                oracle = for_all(lambda lanes, pick=pick: pick(chosen(lanes), default=999))
                c.in_groups(f"{name} {source}", found, host, oracle)
    c.run()


def test_ballot_bits_count_up_to_the_largest_sub_group_size(collectives):
    c = collectives("GroupNonUniformBallot")
    ones, size = c.k.const(BALLOT, 0xFFFFFFFF), c.expect("size", c.k.builtin("SubgroupMaxSize"))
    count = non_uniform(c, "BallotBitCount", u32, "Reduce", ones)
    c.expect("BitCount", count, lambda _: size.got[0])
    c.expect("FindMSB", non_uniform(c, "BallotFindMSB", u32, ones), lambda _: size.got[0] - 1)
    c.run()


def test_masks(collectives):
    c = collectives("GroupNonUniformBallot")
    size = c.expect("size", c.k.builtin("SubgroupMaxSize"))
    for name in ("Eq", "Ge", "Gt", "Le", "Lt"):
        compare = getattr(operator, name.lower())

        def oracle(lanes, compare=compare):
            return [words(i for i in range(size.got[0]) if compare(i, own)) for own in lanes]

        c.in_groups(name, c.k.builtin(f"Subgroup{name}Mask"), c.active, oracle)
    c.run()


def test_broadcasts(collectives, types):
    c = collectives("GroupNonUniformBallot")
    for type in [*types, types[0].times(4)]:
        for source, value, host in c.operands(type):
            result = non_uniform(c, "Broadcast", type, value, c.k.const(u32, 0))
            c.in_groups(f"Broadcast {source}", result, host, for_all(lambda lanes: lanes[0]))
    with some_lanes(c, types):
        for type in types:
            for source, value, host in c.operands(type):
                result = non_uniform(c, "BroadcastFirst", type, value)
                c.in_groups(f"BroadcastFirst {source}", result, host, for_all(lambda g: g[min(g)]))
    c.run()


def test_a_loop_that_retires_one_value_a_round(collectives):
    c = collectives("GroupNonUniformBallot")
    k, keys = c.k, [c.rng.randrange(4) for _ in range(c.items)]
    key, rounds = c.each(u32, keys), k.variable(u32, k.const(u32, 0))
    again, done = k.labels(2)
    k.begin(again)
    k.store(rounds, k.load(rounds) + 1)
    k.do("BranchConditional", non_uniform(c, "BroadcastFirst", u32, key).eq(key), done, again)
    k.begin(done)

    def oracle(lanes):
        order = list(dict.fromkeys(lanes.values()))
        return [order.index(key) + 1 for key in lanes.values()]

    c.in_groups("rounds", k.load(rounds), keys, oracle)
    c.run()


def test_arithmetic(collectives, types):
    c = collectives("GroupNonUniformArithmetic")
    with some_lanes(c, [boolean, *types]):
        for type in [boolean, *types]:
            for name in operators(type):
                c.scans(f"GroupNonUniform{name}", name, type)
    c.run()


@pytest.mark.parametrize(("name", "pick"), [("FMin", min), ("FMax", max)])
def test_minimum_and_maximum_pass_over_nan(device, name, pick):
    c = Collectives(device, "GroupNonUniformArithmetic", local_size=16, width=8)
    host = [math.nan if item % 3 == 1 else c.rng.randrange(99) + 1.0 for item in range(c.items)]
    result = non_uniform(c, name, t.f32, "Reduce", c.each(t.f32, host))
    oracle = for_all(lambda g: pick((x for x in g.values() if x == x), default=ANYTHING))
    c.in_groups(name, result, host, oracle)
    c.run()


def test_clusters(collectives, types, width):
    c = collectives("GroupNonUniformClustered", "GroupNonUniformArithmetic")
    sizes = [n for n in (1, 2, 4, 8, 32, 128) if n <= (width or 4)]
    with some_lanes(c, [boolean, *types]):
        for type in [boolean, *types]:
            for name, (combine, _) in operators(type).items():
                for source, value, host in c.operands(type):
                    size = c.rng.choice(sizes)

                    def oracle(lanes, size=size, combine=combine):
                        clusters = {}
                        for lane, x in lanes.items():
                            clusters.setdefault(lane // size, []).append(x)
                        totals = {key: reduce(combine, xs) for key, xs in clusters.items()}
                        return [totals[lane // size] for lane in lanes]

                    operands = ("ClusteredReduce", value, c.k.const(u32, size))
                    result = non_uniform(c, name, type, *operands)
                    c.in_groups(f"{name} {source} in {size}s", result, host, oracle)
    c.run()
