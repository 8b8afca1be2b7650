"""Faults other than races: HOLE's first filling has the kind, and its second is innocent."""

from functools import cache

import numpy as np
import pytest

import spirvm
from tests.support import compile_cl

PRELUDE = """
constant int TABLE[4] = {1, 2, 3, 4};
static void meet(void) { barrier(CLK_LOCAL_MEM_FENCE); }
static void keep(private int **to, private int *room, int n) { int own = n; *room = n;
    *to = n < 0 ? room : &own; }
"""
HEAD = "(global int *out, global int *in, local int *l) { int i = get_global_id(0), n = in[i];"
# One work-group of 8, in sub-groups of 4. `in` is read-only and counts from 0.
SHAPES = {
    "out-of-bounds": [
        ("l[i + HOLE] = n;", "1", "0"),
        ("int a[7] = {0}; out[i] = a[n % HOLE];", "8", "7"),
        ("out[i] = TABLE[n HOLE];", "", "& 3"),
        ("if (i == 7) atomic_inc(out + HOLE);", "n + 1", "n"),
        ("if (!i) vstore3((int3)n, 0, out + HOLE);", "6", "5"),
        ("out[i] = *(global int *)((ulong)in + 4 * n + HOLE);", "4", "0"),
        ("int4 v = n; out[i] = v[n HOLE];", "", "& 3"),
        (
            "event_t e = async_work_group_copy(l, in + HOLE, 8, 0); wait_group_events(1, &e);",
            "1",
            "0",
        ),
    ],
    "null-pointer": [("global int *p = n HOLE ? 0 : in; out[i] = *p;", "== 3", "== 9")],
    "misaligned": [
        ("if (!i) *(global int4 *)(out + n + HOLE) = 1;", "1", "4"),
        ("if (!i) atomic_inc((global int *)((global char *)out + n + HOLE));", "2", "4"),
    ],
    "read-only-write": [
        ("atomic_inc(HOLE + i);", "in", "out"),
        ("global int *p = n & 1 ? out : HOLE; p[i] = 1;", "in", "out"),
    ],
    "use-after-scope": [
        ("int room; private int *p; keep(&p, &room, HOLE); out[i] = *p;", "n", "-1 - n")
    ],
    "barrier-divergence": [
        ("if (HOLE) meet(); else meet();", "n < 4", "n < 9"),
        ("if (n < HOLE) out[i] = work_group_reduce_add(n);", "4", "8"),
        ("out[i] = work_group_broadcast(n, HOLE);", "n", "3"),
    ],
    "sub-group-misuse": [
        ("if (n < HOLE) sub_group_barrier(CLK_LOCAL_MEM_FENCE);", "3", "4"),
        ("out[i] = sub_group_broadcast(n, HOLE);", "n & 3", "n / 4"),
    ],
    "division-by-zero": [
        ("out[i] = 9u % (n + HOLE);", "0", "1"),
        ("out[i] = ((long2)9 / (long2)(1, n + HOLE)).y;", "0", "1"),
    ],
    "signed-overflow": [
        ("out[i] = (INT_MIN + n) / (n ? 1 : HOLE);", "-1", "-2"),
        ("out[i] = n * HOLE;", "(1 << 29)", "(1 << 28)"),
        ("if (-n - HOLE < 0) out[i] = 1;", "INT_MAX", "(INT_MAX - 6)"),
    ],
    "broken-assumption": [("__builtin_assume(n < HOLE); out[i] = n;", "7", "8")],
}
ROWS = {
    f"{kind.replace('-', '_')}_{at}": (kind, *row)
    for kind, rows in SHAPES.items()
    for at, row in enumerate(rows)
}
SOURCE = PRELUDE + "".join(
    f"kernel void {name}_{twin}{HEAD}\n{body.replace('HOLE', filling)}\n}}\n"
    for name, (_, body, *fillings) in ROWS.items()
    for twin, filling in enumerate(fillings)
)


@cache
def program(producer, level):
    return spirvm.load(compile_cl(SOURCE, producer, level))


def kinds(name, *build):
    counting = np.arange(8, dtype=np.int32)
    counting.flags.writeable = False
    arguments = np.zeros(8, np.int32), counting, spirvm.Local(32)
    try:
        program(*build).run(name, *arguments, global_size=8, local_size=8, sub_group_size=4)
    except spirvm.UndefinedBehavior as error:
        return [finding.kind for finding in error.findings]
    return []


@pytest.mark.parametrize("name", ROWS)
def test_a_fault_is_reported_once_and_its_twin_is_clean(name, producer):
    assert kinds(f"{name}_0", producer, 0) == [ROWS[name][0]]
    assert kinds(f"{name}_1", producer, 0) == kinds(f"{name}_1", producer, 2) == []
