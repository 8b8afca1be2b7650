"""Kernels of many shapes finish natively, with the interpreter's bytes (see `both`)."""

import random

import numpy as np
import pytest

import spirvm
from spirvm.checks import SCREENED
from spirvm.diagnostics.events import Cause
from tests.support import compile_cl
from tools.fuzz.modules import attempt, mutate

KERNEL = """
typedef struct { float3 at; char tag; double mass; } Body;
Body moved(Body b, float by) { b.at += by; b.mass *= 2; return b; }
void __attribute__((overloadable)) __spirv_ControlBarrier(int, int, int);
constant int primes[] = {2, 3, 5, 7, 11};
kernel void k(global int *out, global const int *in) {
    local int tile[32];
    int i = get_global_id(0), me = get_local_id(0), x = in[i];
    %s
}"""
SHAPES = {
    "atomics": "atomic_add(out + x % 7, i); atomic_inc(out + 8);",
    "counters": "atomic_add(out, x); atomic_max(out + 1, x + out[2]); atomic_xchg(out + 3, i);",
    "flags_from_a_switch": """int kind = 2, flags; switch (kind) { case 2: flags = 0x110; break;
        default: flags = 0; } tile[me] = x; __spirv_ControlBarrier(2, 2, flags);
        out[i] = tile[31 - me];""",
    "local_atomics": """tile[me] = 0; barrier(CLK_LOCAL_MEM_FENCE); atomic_inc(tile + x % 32);
        barrier(CLK_LOCAL_MEM_FENCE); out[i] = tile[me];""",
    "sub_groups": """out[i] = sub_group_scan_exclusive_add(x) + sub_group_reduce_max(x)
        + sub_group_shuffle(x, 31 - me) + sub_group_any(x > 90) * 2;""",
    "ballots": "uint4 b = sub_group_ballot(x & 1); out[i] = b.x ^ b.y ^ sub_group_elect();",
    "two_sources": """out[i] = intel_sub_group_shuffle_down(x, -i, x % 32)
        + intel_sub_group_shuffle_up(i, x, 3);""",
    "pointers_in_structs": """int a = x, b = i; struct { int *p, *q; } s = {&a, &b}, *t = &s;
        if (x & 1) t->p = t->q; out[i] = *t->p;""",
    "work_groups": "out[i] = work_group_scan_inclusive_add(x) - work_group_broadcast(x, 3);",
    "two_ids": "out[i] = work_group_broadcast(x, 7, 0);",
    "fences": "int *p = x & 1 ? (int *)tile : (int *)out; out[i] = get_fence(p);",
    "structs": """Body b = {(float3)(x, 1, 2), 'a', x}; b = moved(b, i);
        out[i] = b.at.x + b.at.z + b.mass + b.tag;""",
    "private_table": """int t[8]; for (int n = 0; n < 8; n++) t[n] = n * x;
        for (int n = 0; n < x % 5; n++) t[(n + x) % 8] += primes[n]; out[i] = t[x % 8];""",
    "volatile": "volatile int n = 0; while (n < x) out[i] += n++;",
    "scatter": "out[i * 5 % 64] = x;",
    "guarded_stencil": "out[i] = (i ? in[i - 1] : 0) + (i < 63 ? in[i + 1] : 0);",
    "through_global_memory": """out[i] = x; barrier(CLK_GLOBAL_MEM_FENCE); int y = out[i ^ 1];
        barrier(CLK_GLOBAL_MEM_FENCE); out[i] = y;""",
    "doubles": "out[i] = 1e6 * sin(sqrt((double)x)) * exp(-x / 50.0);",
    "bytes": "((global uchar4 *)out)[i] = convert_uchar4_sat((int4)(x) * (int4)(-1, 1, 3, 9));",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_it_finishes_natively(shape, level, both):
    program = spirvm.load(compile_cl(KERNEL % SHAPES[shape], level=level))
    given, out = np.random.default_rng(1).integers(0, 99, 64, "i4"), np.zeros(64, "i4")
    program.run("k", out, given, global_size=64, local_size=32)
    assert both == [None] and out.any()


def test_no_cause_keeps_its_check_in_the_interpreter():
    """One that is missing is safe, but then no checked kernel is compiled."""
    assert set(Cause) <= SCREENED


def test_mutated_modules_stay_inside_their_buffers(monkeypatch, both):
    modules = [compile_cl(KERNEL % body) for body in SHAPES.values()]
    for number in range(150):
        rng = random.Random(number)
        attempt(mutate(rng.choice(modules), rng), rng)
    assert both.count(None) > 5
