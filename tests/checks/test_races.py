"""Each shape races with its first filling of HOLE, and is innocent with its second."""

import tracemalloc
from functools import partial

import numpy as np
import pytest

import spirvm
from spirvm import Local
from tests.support import Out, run

PRELUDE = """
#define LOCAL CLK_LOCAL_MEM_FENCE
#define GLOBAL CLK_GLOBAL_MEM_FENCE
#define DEVICE memory_scope_device
#define GROUP memory_scope_work_group
#define RELAXED memory_order_relaxed
#define ACQUIRE memory_order_acquire
#define RELEASE memory_order_release
#define ADD(p, order, scope) atomic_fetch_add_explicit(p, 1, order, scope)
#define PEEK(p, order, scope) atomic_fetch_add_explicit(p, 0, order, scope)
#define FENCE(order, scope) atomic_work_item_fence(GLOBAL, order, scope)
typedef struct { int a; char b; short c; } Record;
"""
HEAD = """(global int *g, global int *out, global atomic_int *flag, local int *l) {
    int i = get_global_id(0), me = get_local_id(0), group = get_group_id(0);
"""
# Four work-groups of 64, in sub-groups of 32.
SHAPES = {
    "all_read_then_the_last_writes": (
        "out[i] = g[group]; HOLE; if (me == 63) g[group] = 1;",
        "",
        "barrier(GLOBAL)",
    ),
    "all_read_then_the_first_writes": (
        "out[i] = g[group]; HOLE; if (me == 0) g[group] = 1;",
        "barrier(LOCAL)",
        "barrier(GLOBAL)",
    ),
    "a_barrier_between_groups": (
        "g[i] = i; barrier(GLOBAL); out[i] = g[i ^ HOLE];",
        "64",
        "32",
    ),
    "a_barrier_for_the_other_memory": (
        "l[me] = i; barrier(HOLE); out[i] = l[me ^ 1];",
        "GLOBAL",
        "LOCAL",
    ),
    "long_loops_of_a_few_on_interleaved_words": (
        "if (me == 0) for (uint n = 0, h = i; n < 300; n++) {"
        " h = h * 1664525 + 1013904223; if (h & 256) g[(h >> 28) * 4 + group] += n;"
        " if (n == 290 && group == 2) g[HOLE] = 1; }",
        "5",
        "6",
    ),
    "a_repeat_after_a_barrier": (
        "for (int r = 0; r < 12; r++) { if (i == 0) for (int n = 0; n < 64; n++) g[n * n & 6] += r;"
        " if (r == 11) HOLE; else barrier(GLOBAL); if (i == 40) out[r] = g[4];"
        " if (r < 11) barrier(GLOBAL); }",
        "(void)0",
        "barrier(GLOBAL)",
    ),
    "many_exchanges_then_a_step_into_the_next_group": (
        "for (int n = 1; n < 12; n++) { g[i] = n; barrier(GLOBAL);"
        " out[i] += g[i ^ n]; barrier(GLOBAL); } if (i == 63) out[i] = g[HOLE];",
        "64",
        "0",
    ),
    "many_exchanges_then_a_write_to_the_previous_sub_group": (
        "for (int n = 1; n < 12; n++) { l[me] = n; sub_group_barrier(LOCAL);"
        " out[i] += l[me ^ n]; sub_group_barrier(LOCAL); } if (me == 32) l[HOLE] = -1;",
        "31",
        "63",
    ),
    "many_exchanges_of_which_one_has_no_barrier": (
        "for (int n = 1; n < 12; n++) { g[i] = n; barrier(GLOBAL);"
        " out[i] += g[i ^ n]; if (n != HOLE) barrier(GLOBAL); }",
        "10",
        "11",
    ),
    "a_sub_group_barrier": (
        "l[me] = i; sub_group_barrier(LOCAL); out[i] = l[me ^ HOLE];",
        "32",
        "31",
    ),
    "a_fence_for_a_barrier": (
        "l[me] = i; HOLE(LOCAL); out[i] = l[me ^ 1];",
        "mem_fence",
        "barrier",
    ),
    "a_collective_for_a_barrier": (
        "l[me] = i; int n = work_group_reduce_add(1); HOLE; out[i] = l[n - 1 - me];",
        "",
        "barrier(LOCAL)",
    ),
    "a_barrier_in_some_groups": (
        "l[me] = i; if (group != 2) barrier(LOCAL); if (group != HOLE) out[i] = l[me ^ 1];",
        "1",
        "2",
    ),
    "a_scan_in_place": (
        """l[me] = i; barrier(LOCAL);
        for (int d = 1; d < 64; d *= 2) {
            int v = me >= d ? l[me - d] : 0; HOLE; l[me] += v; barrier(LOCAL); }
        out[i] = l[me];""",
        "",
        "barrier(LOCAL)",
    ),
    "a_lone_worker_before_the_rest": (
        """if (i == 0) for (int k = 0; k < 200; k += 2) g[k] += k + 1;
        barrier(LOCAL); if (i < 100) out[i] = g[2 * i + (i != 70 || HOLE)];""",
        "0",
        "1",
    ),
    "a_lone_worker_after_the_rest": (
        """if (i == 9) g[HOLE] = 1; barrier(LOCAL);
        if (i == 0) for (int k = 0; k < 200; k += 2) out[k] = out[k / 2] * 3 + g[k];""",
        "150",
        "151",
    ),
    "two_lone_workers_in_local_memory": (
        """l[me] = i; barrier(LOCAL);
        if (i == 130) for (int k = 1; k < 40; k++) l[k] += l[k - 1] >> 1;
        barrier(GLOBAL);
        if (i == 131) for (int k = 62; k >= HOLE; k--) l[k] += l[k + 1] >> 1;""",
        "39",
        "40",
    ),
    "a_scatter": ("g[i * HOLE % 256] = i;", "6", "7"),
    "a_plain_counter": ("HOLE;", "g[i % 5] += i", "atomic_add(g + i % 5, i)"),
    "a_count_read_too_soon": (
        "atomic_inc(g + group); HOLE; if (me == 63) out[group] = g[group];",
        "",
        "barrier(GLOBAL)",
    ),
    "a_counter_cleared_by_one_group": (
        """if (me == 0 && group == 0) g[0] = 0; barrier(GLOBAL);
        if (group == 0) atomic_inc(g); barrier(GLOBAL); if (group == 3) atomic_dec(g + HOLE);""",
        "0",
        "1",
    ),
    "a_byte_within_a_word": (
        "g[i] = i; out[i] = ((global char *)g)[4 * i + HOLE];",
        "4",
        "3",
    ),
    "a_struct_and_a_field": (
        """global Record *r = (global Record *)g;
        if (i % 2) r[i / 2] = ((global Record *)out)[i / 2]; else r[i / 2 + HOLE].c = 9;""",
        "0",
        "128",
    ),
    "a_generic_pointer": (
        "int *p = me % 2 ? (int *)(l + me / HOLE) : (int *)(g + i); *p = i;",
        "4",
        "2",
    ),
    "atomics_of_too_narrow_a_scope": (
        "ADD(flag + group, RELAXED, HOLE);",
        "memory_scope_sub_group",
        "GROUP",
    ),
    "a_write_after_the_release": (
        """if (i == 0) { g[0] = 1; ADD(flag, RELEASE, DEVICE); g[1] = 2; }
        if (i == 200) { while (!PEEK(flag, ACQUIRE, DEVICE)); out[0] = g[HOLE]; }""",
        "1",
        "0",
    ),
    "the_wrong_flag": (
        """if (i < 2) { g[i] = 1; ADD(flag + i, RELEASE, DEVICE); }
        if (i == 200) { while (!PEEK(flag + HOLE, ACQUIRE, DEVICE)); out[0] = g[0]; }""",
        "1",
        "0",
    ),
    "a_release_of_too_narrow_a_scope": (
        """if (i == 0) { g[0] = 1; ADD(flag, RELEASE, HOLE); }
        if (i == 200) { while (!PEEK(flag, ACQUIRE, DEVICE)); out[0] = g[0]; }""",
        "GROUP",
        "DEVICE",
    ),
    "the_last_group_sums": (
        """g[i] = i; barrier(GLOBAL);
        if (me == 0) { FENCE(RELEASE, DEVICE); l[0] = atomic_inc(out + 300); HOLE; }
        barrier(LOCAL | GLOBAL);
        if (l[0] == 3) out[me] = g[me] + g[me + 64] + g[me + 128] + g[me + 192];""",
        "",
        "FENCE(ACQUIRE, DEVICE)",
    ),
    "a_chain_of_groups": (
        """if (me) return;
        if (group) while (!PEEK(flag + group - 1, ACQUIRE, DEVICE)); else g[0] = 5;
        if (group == 3) out[0] = g[0];
        if (group == 1) ADD(flag + 1, HOLE, DEVICE); else ADD(flag + group, RELEASE, DEVICE);""",
        "RELAXED",
        "RELEASE",
    ),
    "a_lock": (
        """if (me % 16) return;
        for (bool done = false; !done;)
            if (!atomic_exchange_explicit(flag, 1, ACQUIRE, DEVICE)) {
                g[0] += i + 1; done = true; atomic_exchange_explicit(flag, 0, HOLE, DEVICE); }""",
        "RELAXED",
        "RELEASE",
    ),
    "a_ticket": (
        """g[i] = i; int before = atomic_exchange_explicit(flag, i, HOLE, DEVICE);
        if (i) out[i] = g[before];""",
        "RELEASE",
        "memory_order_acq_rel",
    ),
    "a_copy_of_what_was_just_written": (
        """l[me] = i; HOLE; event_t e = async_work_group_copy(g + 64 * group, l, 64, 0);
        wait_group_events(1, &e);""",
        "",
        "barrier(LOCAL)",
    ),
    "a_barrier_for_a_wait": (
        """event_t e = async_work_group_copy(l, g, 64, 0);
        if (HOLE) barrier(LOCAL); else wait_group_events(1, &e);
        out[i] = l[me]; if (HOLE) wait_group_events(1, &e);""",
        "true",
        "false",
    ),
    "a_wait_for_the_other_copy": (
        """event_t e[2] = {async_work_group_copy(l, g, 32, 0),
                           async_work_group_copy(l + 32, g, 32, 0)};
        wait_group_events(1, e); out[i] = l[me / 2 + HOLE]; wait_group_events(1, e + 1);""",
        "32",
        "0",
    ),
    "a_source_changed_in_flight": (
        """l[me] = i; barrier(LOCAL); event_t e = async_work_group_copy(g + 64 * group, l, 32, 0);
        l[me / 2 + HOLE] = 0; wait_group_events(1, &e);""",
        "0",
        "32",
    ),
    "copies_of_two_groups": (
        """l[me] = i; barrier(LOCAL); event_t e = async_work_group_copy(g + HOLE * group, l, 64, 0);
        wait_group_events(1, &e);""",
        "63",
        "64",
    ),
}
SOURCE = PRELUDE + "".join(
    f"kernel void {name}_{twin}{HEAD}{body.replace('HOLE', filling)}\n}}\n"
    for name, (body, *fillings) in SHAPES.items()
    for twin, filling in enumerate(fillings)
)


def kinds(*args, **settings):
    return [finding.kind for finding in run(*args, **settings).findings]


@pytest.fixture(
    scope="module",
    params=["translator 0 auto", "translator 2 auto", "backend 2 auto", "translator 2 reference"],
)
def run_shape(request, compile_cl):
    producer, level, engine = request.param.split()
    return partial(spirvm.load(compile_cl(SOURCE, producer, int(level))).run, engine=engine)


@pytest.mark.filterwarnings("error")  # an incomplete analysis warns
@pytest.mark.parametrize("name", SHAPES)
def test_a_shape_races_and_its_twin_does_not(run_shape, name):
    def launch(twin, seed):
        arguments = *np.zeros((3, 512), np.int32), Local(256)
        sizes = {"global_size": 256, "local_size": 64}
        run_shape(f"{name}_{twin}", *arguments, **sizes, seed=seed, timeout=60)

    with pytest.raises(spirvm.UndefinedBehavior) as caught:
        launch(0, 0)
    assert {finding.kind for finding in caught.value.findings} == {"data-race"}
    if name != "a_ticket":  # which relies on work-item 0 coming first
        launch(1, 3)
    launch(1, 0)


MOVE = """kernel void move(global int *to, global const int *from, int by) {
    size_t i = get_global_id(0);
    to[i] = from[i + by] + 1;
}"""


def test_one_array_as_two_arguments_is_one_memory():
    array = np.arange(65, dtype=np.int32)
    assert kinds(MOVE, array, array, 1, items=64) == ["data-race"]
    assert kinds(MOVE, array, array, 0, items=64) == []


def test_overlapping_parts_of_a_buffer_are_one_memory():
    array = np.arange(128, dtype=np.int32)
    [finding] = run(MOVE, array[63:], array[:64], 0, items=64).findings
    assert (finding.memory.name, finding.memory.offset, finding.occurrences) == ("to", 0, 1)
    assert [step.work_item.global_id[0] for step in finding.steps] == [0, 63]
    assert kinds(MOVE, array[64:], array[:64], 0, items=64) == []


def test_the_first_and_the_last_of_many_batches_race():
    count = 1 << 18
    array = np.zeros(2 * count, np.int32)
    [finding] = run(MOVE, array, array, count - 1, items=count, group=256).findings
    assert [step.work_item.global_id[0] for step in finding.steps] == [count - 1, 0]
    assert kinds(MOVE, array, array, count, items=count, group=256) == []


FOUND = "kernel void found(global TYPE *flag) { *flag = VALUE; }"


@pytest.mark.parametrize(
    ("of", "same", "differing"),
    [
        ("int", "1", "get_global_id(0) == 77"),
        ("float4", "(float4)(1, 2, 3, NAN)", "(float4)(1, 2, 3, get_group_id(0))"),
        ("float", "0.0f", "get_global_id(0) ? 0.0f : -0.0f"),
    ],
)
def test_writes_of_one_value_are_reported_only_on_request(of, same, differing):
    def found(value, **launch):
        defines = {"TYPE": of, "VALUE": value}
        flag = Out(np.int32 if of == "int" else np.float32, 4)
        return kinds(FOUND, flag, items=1 << 17, group=64, defines=defines, **launch)

    assert found(same) == []
    assert found(same, checks="all,same-value-race") == ["same-value-race"]
    assert found(differing) == ["data-race"]


def test_a_lone_work_item_races_with_its_own_copy():
    source = """kernel void lone(global int *g, local int *l) {
        event_t e = async_work_group_copy(l, g, 4, 0);
        g[AT] = 1;
        wait_group_events(1, &e);
        g[0] = l[0];
    }"""
    assert kinds(source, Out(np.int32, 8), Local(16), defines={"AT": 3}) == ["data-race"]
    assert kinds(source, Out(np.int32, 8), Local(16), defines={"AT": 4}) == []


def test_a_variable_of_the_program_is_watched():
    source = "global int total; kernel void add(void) { total += get_global_id(0); }"
    assert {finding.memory.name for finding in run(source, items=4).findings} == {"total"}


def test_a_release_among_thousands_orders_only_those_who_come_later():
    source = """kernel void pass(global int *g, global int *out, global atomic_int *count) {
        int i = get_global_id(0);
        g[i + 1] = i;
        atomic_fetch_add(count, 1);
        out[i] = g[i + AT];
    }"""
    for at, expected in ((0, []), (2, ["data-race"])):
        arrays = np.zeros((3, 8200), np.int32)
        assert kinds(source, *arrays, items=8192, group=64, defines={"AT": at}) == expected


def _extra_memory(source, *args, **launch):
    """The bytes that the race detector adds to a launch's peak."""
    peaks = []
    for checks in ("data-race", "data-race", "none"):  # the first also imports
        tracemalloc.start()
        assert kinds(source, *args, checks=checks, **launch) == []
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    return peaks[1] - peaks[2]


GATHER = """kernel void gather(global const uint *from, global uint *to, uint mask) {
    uint at = get_global_id(0) * 2654435761u & mask;
    to[at] += from[at];
}"""


def test_a_shadow_takes_at_most_32_bytes_an_element_of_the_written_buffer():
    count = 1 << 20
    arrays = np.zeros((2, count), np.uint32)
    assert 0 < _extra_memory(GATHER, *arrays, count - 1, items=count, group=256) <= 32 * count


def test_a_huge_buffer_that_is_barely_touched_gets_a_small_shadow():
    source = """kernel void dots(global uchar *g) {
        size_t at = get_global_id(0) << 20;
        g[at] = 1;
        barrier(CLK_GLOBAL_MEM_FENCE);
        g[at ^ 1 << 20] += 1;
    }"""
    assert _extra_memory(source, np.zeros(1 << 28, np.uint8), items=256, group=64) < 1 << 23


SCATTER = """kernel void scatter(global uchar *to, uint mask) {
    to[get_global_id(0) * 2654435761u & mask] = get_global_id(0) >> 16;
}"""


def test_scattered_bytes_take_at_most_32_bytes_each():
    def extra(items):
        return _extra_memory(SCATTER, np.zeros(1 << 26, "u1"), (1 << 26) - 1, items=items, group=64)

    assert extra(3 << 17) - extra(1 << 17) <= 32 << 18  # less what any batch takes in passing
    halved = np.zeros(1 << 26, "u1"), 0x3FFFF00
    assert kinds(SCATTER, *halved, items=1 << 17, group=64) == ["data-race"]


def test_an_image_needs_its_own_fence():
    source = """kernel void flip(read_write image2d_t image, global float *out) {
        int x = get_local_id(0);
        write_imagef(image, (int2)(x, 0), x);
        barrier(FLAG);
        out[x] = read_imagef(image, (int2)(7 - x, 0)).x;
    }"""

    def found(flag):
        arguments = np.zeros((1, 8), np.float32), Out(np.float32, 8)
        return kinds(source, *arguments, items=8, defines={"FLAG": flag}, checks="data-race")

    assert (found("CLK_GLOBAL_MEM_FENCE"), found("CLK_IMAGE_MEM_FENCE")) == (["data-race"], [])


def test_the_report_shows_the_barrier_that_the_two_passed_and_not_another_groups():
    source = """kernel void k(global int *g) {
        g[get_global_id(0)] = 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_group_id(0)) barrier(CLK_LOCAL_MEM_FENCE);
        if (get_global_id(0) == 0) g[8] = g[1];
    }"""
    [finding] = run(source, Out(np.int32, 9), items=8, group=4).findings
    steps = [(step.action, step.site.line) for step in finding.steps]
    assert steps == [("read", 5), ("barrier", 3), ("write", 2)]
