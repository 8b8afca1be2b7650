"""Atomics against a plain loop over the work-items. cts_subset only asks for some serial order."""

import math

import numpy as np
import pytest

import spirvm
from spirvm.ops.atomics.serial import Queues, compare_exchange
from tests.support import Out

COUNT = 300
CELLS = {
    "one cell": lambda rng: np.zeros(COUNT),
    "a few": lambda rng: rng.integers(0, 3, COUNT),
    "skewed": lambda rng: rng.geometric(0.05, COUNT) % 100,
    "far apart": lambda rng: rng.integers(0, 2, COUNT) * 65536 + rng.integers(0, 40, COUNT),
}
TYPES = {"u4": "OpTypeInt 32 0", "u8": "OpTypeInt 64 0"}
TYPES |= {f"f{size}": f"OpTypeFloat {8 * size}" for size in (2, 4, 8)}


def signed(x):
    return x.view(f"i{x.itemsize}")


def extreme(sign):
    def rank(x):
        return math.isnan(x), sign * float(x), math.copysign(1, sign * float(x))

    return lambda old, x: min(old, x, key=rank)


ON_INTEGERS = {
    "IAdd": np.add,
    "ISub": np.subtract,
    "And": np.bitwise_and,
    "Or": np.bitwise_or,
    "Xor": np.bitwise_xor,
    "UMin": min,
    "UMax": max,
    "SMin": lambda old, x: min(old, x, key=signed),
    "SMax": lambda old, x: max(old, x, key=signed),
    "Exchange": lambda old, x: x,
}
ON_FLOATS = {"FAddEXT": np.add, "FMinEXT": extreme(1), "FMaxEXT": extreme(-1)}


def module(op, dtype):
    """`used` keeps what it found, `unused` does not, and `uniform` takes the first operand."""
    kernels = {
        "used": "%r# = {op} %x#\nOpStore %o# %r#",
        "unused": "%r# = {op} %x#",
        "uniform": "%y# = OpLoad %T %values#\n%r# = {op} %y#\nOpStore %o# %r#",
    }
    common = """%NAME = OpFunction %void None %f
        %cells# = OpFunctionParameter %P
        %places# = OpFunctionParameter %PL
        %values# = OpFunctionParameter %P
        %out# = OpFunctionParameter %P
        %l# = OpLabel
        %ids# = OpLoad %L3 %id
        %i# = OpCompositeExtract %L %ids# 0
        %pp# = OpPtrAccessChain %PL %places# %i#
        %place# = OpLoad %L %pp#
        %px# = OpPtrAccessChain %P %values# %i#
        %x# = OpLoad %T %px#
        %o# = OpPtrAccessChain %P %out# %i#
        %p# = OpPtrAccessChain %P %cells# %place#
        BODY
        OpReturn
        OpFunctionEnd
    """
    call = f"OpAtomic{op} %T %p# %device %relaxed"
    return "\n".join(
        [
            "OpCapability Kernel\nOpCapability Addresses\nOpMemoryModel Physical64 OpenCL",
            *(f'OpEntryPoint Kernel %{name} "{name}" %id' for name in kernels),
            f"""OpDecorate %id BuiltIn GlobalInvocationId
            %void = OpTypeVoid
            %I = OpTypeInt 32 0
            %L = OpTypeInt 64 0
            %T = {TYPES[dtype]}
            %L3 = OpTypeVector %L 3
            %P = OpTypePointer CrossWorkgroup %T
            %PL = OpTypePointer CrossWorkgroup %L
            %In = OpTypePointer Input %L3
            %f = OpTypeFunction %void %P %PL %P %P
            %device = OpConstant %I 1
            %relaxed = OpConstant %I 0
            %id = OpVariable %In Input""",
            *(
                common.replace("NAME", name)
                .replace("BODY", body.format(op=call))
                .replace("#", name)
                for name, body in kernels.items()
            ),
        ]
    )


def draw(rng, dtype, count, special):
    if dtype[0] == "u":
        return np.frombuffer(rng.bytes(count * int(dtype[1])), dtype).copy()
    values = (rng.normal(size=count) * 10 ** rng.uniform(-3, 2, count)).astype(dtype)
    edges = rng.choice(np.array([0.0, -0.0, np.nan, np.inf, -np.inf], dtype), count)
    return np.where(special & (rng.random(count) < 0.7), edges, values)


@pytest.mark.parametrize(
    ("op", "dtype"),
    [(op, t) for t in TYPES for op in (ON_INTEGERS if t[0] == "u" else ON_FLOATS)],
)
def test_updates_happen_in_work_item_order(assemble, op, dtype):
    program, rng = spirvm.load(assemble(module(op, dtype))), np.random.default_rng(1)
    combine, special = (ON_INTEGERS | ON_FLOATS)[op], op != "FAddEXT"
    for pattern in CELLS.values():
        places = pattern(rng).astype("u8")
        start = draw(rng, dtype, int(places.max()) + 1, special)
        values = draw(rng, dtype, COUNT, special)
        for kernel, count in (("used", COUNT), ("unused", COUNT), ("uniform", COUNT), ("used", 1)):
            want, found = start.copy(), np.zeros_like(values)
            with np.errstate(all="ignore"):
                for item, place in enumerate(places[:count]):
                    found[item] = want[place] if kernel != "unused" else 0
                    want[place] = combine(want[place], values[item * (kernel != "uniform")])
            cells, out = start.copy(), np.zeros_like(values)
            program.run(kernel, cells, places, values, out, global_size=count, local_size=None)
            assert (cells.tobytes(), out.tobytes()) == (want.tobytes(), found.tobytes()), kernel


@pytest.mark.parametrize("values", [2, 4, 30])
@pytest.mark.parametrize("cells", [1, 3, 50])
def test_compare_exchange_follows_every_chain(cells, values):
    rng = np.random.default_rng(cells * values)
    for _ in range(30):
        count = int(rng.integers(1, 120))
        index, turns = rng.integers(0, cells, count), rng.permutation(count)
        memory, desired, expected = (
            rng.integers(0, values, n, "u4") for n in (cells, count, count)
        )
        queues = Queues(index, count, turns)
        initial = memory[queues.cells]
        after = compare_exchange(queues, initial, queues.sort(desired), queues.sort(expected))
        before, final = queues.shift(initial, after)
        found = queues.unsort(before)
        for lane in turns:
            assert found[lane] == memory[index[lane]]
            if found[lane] == expected[lane]:
                memory[index[lane]] = desired[lane]
        assert final.tolist() == memory[queues.cells].tolist()


def test_a_seed_changes_the_turns_but_they_stay_a_serial_order(run):
    source = """kernel void k(global int *cell, global int *out) {
        out[get_global_id(0)] = atomic_inc(cell);
    }"""
    first, again = (run(source, Out("i4", 1), Out("i4", 99), items=99, seed=5) for _ in range(2))
    tickets = first.outputs[1].tolist()
    assert tickets == again.outputs[1].tolist() != sorted(tickets) == list(range(99))


def test_lanes_may_be_in_different_address_spaces(run, producer):
    source = """kernel void k(global int *shared, global int *out) {
        local int ours;
        int mine = 100, i = get_global_id(0);
        if (i == 0) ours = 50;
        barrier(CLK_LOCAL_MEM_FENCE);
        int *p = i % 3 == 0 ? (int *)shared : i % 3 == 1 ? (int *)&ours : &mine;
        out[i] = atomic_fetch_add((atomic_int *)p, i);
    }"""
    ran = run(source, Out("i4", 1), Out("i4", 9), items=9, producer=producer)
    assert [each.kind for each in ran.findings] == ["pointer-misuse"]  # of the private ones
    assert [each.tolist() for each in ran.outputs] == [[9], [0, 50, 100, 0, 51, 100, 3, 55, 100]]


@pytest.mark.parametrize(
    ("statement", "kind", "cells"),
    [
        ("atomic_add(cells + i, 1)", "out-of-bounds", [1, 1]),
        ("cells[0] = 0 * atomic_cmpxchg(cells + 2 + i, 0, 1)", "out-of-bounds", [0, 0]),
        ("atomic_add((global int *)((global char *)cells + 3), 64)", "misaligned", [0, 1]),
        ("atomic_inc(frozen + i % 2)", "read-only-write", [0, 0]),
        ("local int n; if (atomic_inc(&n) == 9) cells[1] = 1", "uninitialized", [0, 0]),
        ("int n; atomic_and(cells, n)", "uninitialized", [0, 0]),
    ],
)
def test_a_bad_atomic_is_reported_and_harms_nothing(run, statement, kind, cells):
    source = f"""kernel void k(global int *cells, global int *frozen) {{
        int i = get_global_id(0);
        {statement};
    }}"""
    frozen = np.zeros(2, "i4")
    frozen.flags.writeable = False
    ran = run(source, Out("i4", 2), frozen, items=4, checks=[kind])
    assert [finding.kind for finding in ran.findings] == [kind]
    assert (ran.outputs[0].tolist(), frozen.tolist()) == (cells, [0, 0])


@pytest.mark.parametrize(
    ("statement", "kinds"),
    [
        ("atomic_xchg(&n, 5)", []),
        ("atomic_and(&n, ~15); atomic_or(&n, 5)", []),
        ("atomic_and(&n, ~7); atomic_or(&n, 5)", ["uninitialized"]),
        ("atomic_add(&n, 5)", ["uninitialized"]),
    ],
)
def test_only_the_bits_that_an_atomic_sets_become_defined(run, statement, kinds):
    source = f"""kernel void k(global int *out) {{
        local int n;
        {statement};
        barrier(CLK_LOCAL_MEM_FENCE);
        if ((n & 15) == 5) out[get_global_id(0)] = 1;
    }}"""
    assert [finding.kind for finding in run(source, Out("i4", 4), items=4).findings] == kinds


@pytest.mark.parametrize(("guess", "kinds"), [(7, []), (0, ["data-race"])])
def test_a_compare_exchange_that_fails_only_reads(run, guess, kinds):
    source = """kernel void k(global int *cells, int guess, global int *out) {
        int i = get_global_id(0);
        if (i < 4) atomic_cmpxchg(cells + i % 2, i == 1 ? guess : 7, 1);
        else out[0] = cells[1];
    }"""
    ran = run(source, Out("i4", 2), guess, Out("i4", 1), items=5)
    assert [finding.kind for finding in ran.findings] == kinds


# Each takes a unique number for the work-item, and counts the numbers in cells[1].
CONTENDED = {
    "compare-exchange": "n = 0; while (!atomic_compare_exchange_weak(cells + 1, &n, n + 1));",
    "lock": "while (atomic_exchange(cells, 1)); n = (*plain)++; atomic_store(cells, 0);",
    "lock with atomics inside": """while (atomic_exchange(cells, 1));
        atomic_fetch_add(cells + 2, 1); n = (*plain)++; atomic_store(cells, 0);""",
    "lock within the loop": """for (bool done = false; !done;)
        if (done = !atomic_exchange(cells, 1)) { n = (*plain)++; atomic_store(cells, 0); }""",
    "tickets": """n = atomic_fetch_add(cells, 1); while (atomic_load(cells + 1) != n);
        atomic_store(cells + 1, n + 1);""",
    "laps of work": """n = 0; for (int lap = 0; lap < get_global_id(0); lap++)
        { atomic_fetch_add(cells, 1); n++; }
        atomic_fetch_add(cells + 1, 1);""",
}


@pytest.mark.parametrize("seed", [0, 3])
@pytest.mark.parametrize("name", CONTENDED)
def test_a_crowd_gets_through_and_meets_again(run, name, seed):
    source = f"""kernel void k(global atomic_int *cells, global int *out) {{
        global int *plain = (global int *)cells + 1;
        local int numbers[160];
        int n;
        {CONTENDED[name]}
        numbers[get_local_id(0)] = n;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = numbers[159 - get_local_id(0)];
    }}"""
    # A seed deals the crowd into four, and the race check is slow on so many hand-overs.
    items, checks = (800, "barrier-divergence") if seed else (160, "all")
    buffers = Out("i4", 3), Out("i4", items)
    ran = run(source, *buffers, items=items, group=160, seed=seed, checks=checks)
    assert ran.findings == []
    assert (ran.outputs[0][1], sorted(ran.outputs[1])) == (items, list(range(items)))


def test_a_crowd_costs_a_few_attempts_a_work_item(run):
    source = """kernel void k(global int *cell, global int *attempts) {
        int old = 0, seen, n = 1;
        for (; (seen = atomic_cmpxchg(cell, old, old + 1)) != old; n++) old = seen;
        attempts[get_global_id(0)] = n;
    }"""
    cell, attempts = run(source, Out("i4", 1), Out("i4", 2048), items=2048, group=64).outputs
    assert cell[0] == 2048
    assert attempts.max() < 32  # in lock step, the last would need 2048


@pytest.mark.parametrize("seed", [0, 3])
def test_a_sub_group_holds_a_lock_across_a_collective(run, seed):
    source = """kernel void k(global atomic_int *lock, global int *total) {
        bool leads = get_sub_group_local_id() == 0;
        if (leads) while (atomic_exchange(lock, 1));
        int sum = sub_group_non_uniform_reduce_add(1);
        if (leads) { *total += sum * sum; atomic_store(lock, 0); }
    }"""
    sizes = {"items": 1600, "group": 64, "sub_group_size": 8}
    ran = run(source, Out("i4", 1), Out("i4", 1), seed=seed, **sizes)
    assert (ran.findings, ran.outputs[1][0]) == ([], 200 * 8 * 8)


@pytest.mark.parametrize("seed", [0, 3])
def test_work_groups_wait_for_earlier_ones_across_batches(run, seed):
    source = """kernel void k(global atomic_int *turn, global int *sums) {
        int group = get_group_id(0);
        if (get_local_id(0) == 0) {
            while (atomic_load(turn) != group);
            sums[group + 1] = sums[group] + group;
        }
        barrier(CLK_GLOBAL_MEM_FENCE);
        if (get_local_id(0) == 1) atomic_store(turn, group + 1);
    }"""
    ran = run(source, Out("i4", 1), Out("i4", 141), items=140 * 512, group=512, seed=seed)
    assert (ran.findings, ran.outputs[1].tolist()) == ([], [sum(range(n)) for n in range(141)])
