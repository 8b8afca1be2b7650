import tracemalloc

import numpy as np
import pytest

import spirvm
from tests.support import LEVELS, PRODUCERS, Out, compile_cl, run

everywhere = pytest.mark.parametrize(
    "build", [{"producer": p, "level": level} for p in PRODUCERS for level in LEVELS], ids=str
)
SEEDS = (0, 3)


@everywhere
def test_a_barrier_inside_a_call_holds_the_work_group(build):
    source = """__attribute__((noinline)) int next(local int *tile, int value) {
        int me = get_local_id(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k <= me % 5; k++) tile[me] = value;
        barrier(CLK_LOCAL_MEM_FENCE);
        return tile[(me + 1) % get_local_size(0)];
    }
    kernel void k(global int *out, local int *tile) {
        int value = next(tile, get_global_id(0));
        for (int k = 0; k < get_group_id(0); k++) value = next(tile, value);
        out[get_global_id(0)] = value;
    }"""
    wanted = [np.roll(np.arange(70) + 70 * group, -1 - group) for group in range(3)]
    for seed in SEEDS:
        arguments = Out(np.int32, (3, 70)), spirvm.Local(280)
        result = run(source, *arguments, items=210, group=70, seed=seed, **build)
        assert result.findings == [] and (result.outputs[0] == wanted).all()


@everywhere
def test_a_ballot_after_a_divergent_loop_sees_all_who_left_it(build):
    source = """kernel void k(global const uint *in, global uint *out) {
        uint me = get_global_id(0), n = in[me], steps = 0;
        if (me % 5 == 4) return;
        for (; n != 1; steps++) n = n & 1 ? 3 * n + 1 : n / 2;
        out[me] = sub_group_ballot(steps & 1).x;
    }"""

    def steps(n):
        return 0 if n == 1 else 1 + steps(3 * n + 1 if n & 1 else n // 2)

    votes = [me % 5 != 4 and steps(me + 1) & 1 for me in range(64)]
    ballots = [sum(votes[first + lane] << lane for lane in range(32)) for first in (0, 32)]
    for seed in SEEDS:
        arguments = np.arange(1, 65, dtype=np.uint32), Out(np.uint32, 64)
        result = run(source, *arguments, items=64, seed=seed, **build)
        assert result.findings == []
        assert result.outputs[0].tolist() == [ballots[me // 32] * (me % 5 != 4) for me in range(64)]


FINITE_POLLS = {
    "an inner loop": "for (int i = 0; i < n; i++) for (int j = 0; j < *zero; j++) atomic_inc(x);",
    "a counter in memory": "int a[2] = {0}; for (; a[*zero] < n; a[0]++) atomic_or(x, 0);",
    "a long loop": "for (int i = 0; i < 700 * n; i++) sum += *(volatile global int *)x;",
}


@pytest.mark.parametrize("loop", FINITE_POLLS)
def test_a_loop_that_polls_but_ends_by_itself_does_not_part_a_sub_group(loop):
    source = """kernel void k(global uint *out, global int *x, global const int *zero) {
        int me = get_global_id(0), n = me == 1 ? 100 : 0, sum = 0;
        LOOP
        out[me] = sub_group_ballot(1).x + sum;
    }""".replace("LOOP", FINITE_POLLS[loop])
    cells = Out(np.uint32, 4), Out(np.int32, 1), Out(np.int32, 1)
    assert run(source, *cells, items=4).outputs[0].tolist() == [15] * 4


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("who", ["true", "get_sub_group_local_id() == 0"])
def test_a_spin_lock_lets_each_through_in_turn(who, level):
    source = """kernel void k(global atomic_int *lock, global int *count) {
        if (!(WHO)) return;
        while (atomic_exchange_explicit(lock, 1, memory_order_acquire, memory_scope_device));
        *count += 1;
        atomic_store_explicit(lock, 0, memory_order_release, memory_scope_device);
    }"""
    for seed in SEEDS:
        cells = Out(np.int32, 1), Out(np.int32, 1)
        result = run(
            source, *cells, items=128, group=64, defines={"WHO": who}, level=level, seed=seed
        )
        assert (result.findings, result.outputs[1][0]) == ([], 128 if who == "true" else 4)


def test_a_lane_that_waits_on_plain_memory_gives_way():
    source = """kernel void k(global int *flag) {
        if (get_global_id(0) == 0) while (!*flag);
        *flag = 1 + get_global_id(0);
    }"""
    result = run(source, Out(np.int32, 1), items=2, checks="none")
    assert result.outputs[0][0] == 1


@pytest.mark.parametrize("items", [1, 3, 1000])
def test_a_timeout_stops_an_endless_loop(items):
    source = """kernel void k(global uint *x) {
        uint h = 2;
        if (get_global_id(0) != 1) while (h) h |= *x;
    }"""
    with pytest.raises(spirvm.LimitReached, match="timeout"):
        run(source, Out(np.uint32, 1), items=items, timeout=0.05)


def test_memory_follows_the_batch():
    source = """kernel void k(global int *x) {
        int a[16];
        a[*x] = get_global_id(0);
        if (a[0] < 0) *x = 1;
    }"""
    program, peaks = spirvm.load(compile_cl(source)), []
    for items in (1 << 17, 1 << 17, 1 << 21):
        tracemalloc.start()
        program.run("k", np.zeros(1, np.int32), global_size=items)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]
