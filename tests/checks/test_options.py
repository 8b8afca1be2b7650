"""Choosing and allowing findings, stopping at the first, and seeds."""

import numpy as np
import pytest

from spirvm import Local
from tests.support import Out, run

THREE_RACES = """kernel void k(global int *a, global int *b, global int *done) {
    local int shared;
    int i = get_global_id(0);
    *a = i;
    *b = i;
    shared = i;
    done[i] = 12 / (i - 1);
}"""


def three_races(**launch):
    return run(THREE_RACES, *(Out(np.int32, 4) for _ in range(3)), items=4, **launch)


def names(findings):
    return [finding.memory.name if finding.memory else finding.kind for finding in findings]


@pytest.mark.parametrize(
    ("launch", "reported"),
    [
        ({}, ["a", "b", "k.shared", "division-by-zero"]),
        ({"checks": "data-race"}, ["a", "b", "k.shared"]),
        ({"checks": "division-by-zero,misaligned"}, ["division-by-zero"]),
        ({"checks": "none"}, []),
        ({"allow": "data-race"}, ["division-by-zero"]),
        ({"allow": "data-race:a,data-race:shared"}, ["b", "division-by-zero"]),
        ({"allow": ["data-race:1", "division-by-zero"]}, ["a", "k.shared"]),
        ({"allow": "out-of-bounds:a"}, ["a", "b", "k.shared", "division-by-zero"]),
        ({"fail_fast": True}, ["a"]),
        ({"fail_fast": True, "allow": "data-race:a"}, ["b"]),
    ],
)
def test_what_is_reported(launch, reported):
    assert names(three_races(**launch).findings) == reported


def test_allowed_findings_are_still_returned():
    ran = three_races(allow="data-race,division-by-zero")
    assert (ran.findings, len(ran.allowed)) == ([], 4)


def test_a_launch_goes_on_after_a_finding_unless_told_to_stop():
    assert three_races().outputs[2][[0, 2, 3]].tolist() == [-12, 12, 6]
    assert not np.any(three_races(fail_fast=True).outputs)


def test_unrolled_copies_of_a_line_are_one_cause_with_one_count():
    source = """kernel void k(global int *out) {
        #pragma unroll
        for (int k = 0; k < 6; k++) out[get_global_id(0) + 5 * k] = k;
    }"""
    [finding] = run(source, Out(np.int32, 4), items=4, level=2).findings
    assert (finding.kind, finding.occurrences) == ("out-of-bounds", 20)


TICKETS = """kernel void k(global int *turn, global int *next) {
    turn[get_global_id(0)] = atomic_inc(next);
}"""


def turns(seed, items=512):
    ran = run(TICKETS, Out(np.int32, items), Out(np.int32, 1), items=items, group=128, seed=seed)
    assert ran.findings == []
    assert (np.sort(ran.outputs[0]) == np.arange(items)).all()
    return ran.outputs[0]


def test_no_seed_is_work_item_order_and_a_seed_repeats():
    assert (turns(0) == np.arange(512)).all()
    assert (turns(9) == turns(9)).all()
    assert len({turns(seed).tobytes() for seed in range(6)}) == 6


@pytest.mark.parametrize(
    "distance", [1, 32, 128, 1 << 16], ids="lane sub-group group batch".split()
)
def test_seeds_put_either_of_two_work_items_first(distance):
    orders = (turns(seed, max(512, 2 * distance)) for seed in range(1, 11))
    assert {bool(order[0] < order[distance]) for order in orders} == {False, True}


def test_a_seed_lets_one_sub_group_run_ahead_of_another():
    source = """kernel void k(global int *out, local int *tile) {
        int me = get_local_id(0);
        tile[me] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        tile[me] = 1;
        out[me] = tile[me ^ 32];
    }"""

    def seen(seed):
        return run(source, Out(np.int32, 64), Local(256), items=64, seed=seed, checks="none")

    assert {seen(seed).outputs[0].sum() for seed in range(4)} == {32, 64}


@pytest.mark.parametrize("read", ["tile[i]", "own[i & 3]", "single"])
def test_a_seed_fills_unwritten_memory_with_its_own_bytes(read):
    source = """kernel void k(global int *out, local int *tile) {
        int i = get_global_id(0), own[4], single;
        out[i] = READ;
    }"""

    def contents(seed):
        launch = {"items": 8, "seed": seed, "checks": "none", "defines": {"READ": read}}
        return run(source, Out(np.int32, 8), Local(32), **launch).outputs[0].tobytes()

    assert contents(0) == bytes(32)
    assert contents(1) == contents(1) != contents(2) != bytes(32)
