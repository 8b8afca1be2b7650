"""Each kernel is compiled once. `bad` names the work-item that does wrong, or is -1 for none."""

import numpy as np
import pytest

import spirvm
from spirvm.engine.native.verdicts import Doubt
from tests.support import compile_cl

KERNEL = """
typedef struct { char tag; int count; } Padded;
int *escape(int *p) { return p; }
int *stale(int x) { int mine = x; return escape(&mine); }
kernel void k(global int *out, global const int *in, int bad) {
    local int tile[32];
    int i = get_global_id(0), me = get_local_id(0), wrong = i == bad;
    %s
}"""
SYNC = "barrier(CLK_LOCAL_MEM_FENCE);"
PLANTED = {
    "gather_past_the_end": ("out-of-bounds", "out[i] = in[in[i] + 64 * wrong];"),
    "last_lane_past_the_end": ("out-of-bounds", "out[i] = in[i + (bad >= 0)];"),
    "first_lane_before_the_start": ("out-of-bounds", "out[i - (bad >= 0)] = 1;"),
    "under_a_mask": ("out-of-bounds", "if (i % 3 || wrong) out[i] = in[i + (wrong << 20)];"),
    "private_table": ("out-of-bounds", "int t[4] = {1, 2, 3, 4}; out[i] = t[i % 4 + 4 * wrong];"),
    "local_tile": ("out-of-bounds", "tile[me + 32 * wrong] = 1;"),
    "either_buffer": ("out-of-bounds", "out[i] = (i & 1 ? in : out)[i + 64 * wrong];"),
    "row_of_an_array": ("out-of-bounds", "int t[2][2] = {0}; out[i] = t[0][1 + wrong];"),
    "wrong_space": (
        "pointer-misuse",
        "int *p = wrong ? (int *)tile : out + i; *(global int *)p = 1;",
    ),
    "other_iteration": (
        "barrier-divergence",
        f"for (int n = 0; n < 2; n++) if (n == (bad >= 0 && me >= 16)) {SYNC}",
    ),
    "bad_format": ("printf-misuse", 'if (wrong) printf("%s", i);'),
    "vector_component": ("out-of-bounds", "int4 v = (int4)(i); out[i] = v[i % 4 + 4 * wrong];"),
    "null": ("null-pointer", "global int *p = wrong ? 0 : out + i; *p = 1;"),
    "misaligned": (
        "misaligned",
        "out[i] = *(global const int *)((global const char *)in + wrong);",
    ),
    "read_only": ("read-only-write", "if (wrong) *(global int *)in = 1;"),
    "out_of_scope": ("use-after-scope", "int *p = stale(i); if (wrong) out[i] = *p;"),
    "unset_variable": ("uninitialized", "int x; if (!wrong) x = i; out[i] = x;"),
    "unset_in_a_sum": ("uninitialized", "int x; if (!wrong) x = i; out[i] = x - x + 1;"),
    "unset_element": ("uninitialized", "int t[2]; t[wrong] = i; out[i] = t[in[0]];"),
    "unset_local": ("uninitialized", f"if (!wrong) tile[me] = i; {SYNC} out[i] = tile[31 - me];"),
    "unset_branch": ("uninitialized", "int x; if (!wrong) x = i; if (x > 99) out[i] = 1;"),
    "unset_member": (
        "uninitialized",
        "Padded a, b; a.tag = 1; if (!wrong) a.count = i; b = a; out[i] = b.count;",
    ),
    "reversed_clamp": ("uninitialized", "out[i] = clamp(i, 2 * wrong, 1);"),
    "zero_divisor": ("division-by-zero", "int unused = 7 / !wrong;"),
    "sum_overflows": ("signed-overflow", "out[i] = INT_MAX - 63 + in[i] + 64 * wrong;"),
    "index_overflows": ("signed-overflow", "out[i] = i + (INT_MAX - 63 + (bad >= 0));"),
    "product_overflows": ("signed-overflow", "out[i] = (in[i] + 2) * (wrong << 30);"),
    "quotient_overflows": ("signed-overflow", "out[i] = (INT_MIN + !wrong) / (in[0] - 1);"),
    "unreachable": ("unreachable", "if (wrong) __builtin_unreachable();"),
    "two_writers": ("data-race", "out[i ^ wrong] = i;"),
    "two_groups": ("data-race", "out[i ^ 32 * wrong] = i;"),
    "overlapping_rows": ("data-race", "out[get_group_id(0) * (32 - (bad >= 0)) + me] = i;"),
    "reader_and_writer": ("data-race", "out[i] = out[i ^ wrong] + 1;"),
    "reader_in_another_group": ("data-race", "out[i] = out[i ^ 32 * wrong] + 1;"),
    "one_of_many_readers": ("data-race", "int x = out[0]; if (wrong) out[0] = x + 1;"),
    "no_barrier": ("data-race", f"tile[me] = i; int x = tile[me ^ wrong]; {SYNC} out[i] = x;"),
    "wrong_fence": ("data-race", f"out[i] = i; {SYNC} tile[me] = out[i ^ wrong];"),
    "earlier_group": (
        "data-race",
        "out[i] = i; barrier(CLK_GLOBAL_MEM_FENCE); tile[me] = out[i ^ (wrong ? 32 : 1)];",
    ),
    "plain_among_atomics": ("data-race", "atomic_inc(out + i); if (wrong) out[i ^ 1] = 0;"),
    "swapped_pairs": (
        "data-race",
        f"""tile[me] = in[i]; {SYNC} int other = (me ^ 1) + wrong * (2 - me / 8);
        if (me % 2 == 0 || wrong) {{ int a = tile[me], b = tile[other & 31];
        if (a < b || wrong) tile[me] = b, tile[other & 31] = a; }}""",
    ),
    "read_before_a_barrier": (
        "data-race",
        """int x = out[i]; barrier(CLK_GLOBAL_MEM_FENCE); out[i] = x + 1;
        if (wrong) tile[0] = out[i ^ 1];""",
    ),
    "same_value_read": ("data-race", "out[0] = 1; if (wrong) tile[0] = out[0];"),
    "leaves_early": ("barrier-divergence", f"if (wrong) return; {SYNC}"),
    "half_the_group": ("barrier-divergence", f"if (bad < 0 || me < 16) {SYNC}"),
    "one_round_more": ("barrier-divergence", f"for (int n = 0; n < 2 + wrong; n++) {SYNC}"),
    "absent_from_a_sum": ("sub-group-misuse", "if (!wrong) out[i] = sub_group_reduce_add(i);"),
    "another_source": ("sub-group-misuse", "out[i] = sub_group_broadcast(i, wrong);"),
    "absent_row": ("barrier-divergence", "out[i] = work_group_broadcast(i, 1, bad >= 0);"),
    "absent_source": ("uninitialized", "out[i] = sub_group_shuffle(i, 1 + 40 * wrong);"),
}
DOUBTS = {doubt.value for doubt in Doubt}


@pytest.mark.parametrize("name", PLANTED)
def test_compiled_code_doubts_the_fault_and_finishes_without_it(name, both):
    kind, body = PLANTED[name]
    program, given = spirvm.load(compile_cl(KERNEL % body)), np.arange(64, dtype="i4")
    given.flags.writeable = False

    def kinds(bad):
        try:
            program.run("k", np.zeros(64, "i4"), given, bad, global_size=64, local_size=32)
        except spirvm.UndefinedBehavior as error:
            return {finding.kind for finding in error.findings}
        return set()

    assert (kinds(-1), both) == (set(), [None])
    for bad in (0, 21, 63):
        assert kind in kinds(bad)
        assert both[-1] in DOUBTS


RESTRICTED = """
void copy(global int *%s to, global const int *from, int i) { to[i] = from[i]; }
kernel void k(global int *%s out, global const int *in, int distance) {
    copy(out, in + distance, get_global_id(0));
}"""


@pytest.mark.parametrize("places", [("restrict", ""), ("", "restrict")])
def test_one_buffer_in_two_restrict_arguments(places, both):
    program, x = spirvm.load(compile_cl(RESTRICTED % places)), np.arange(128, dtype="i4")
    program.run("k", x, x, 64, global_size=64)
    assert both == [None] and x.tolist() == [*range(64, 128)] * 2
    with pytest.raises(spirvm.UndefinedBehavior, match="restrict"):
        program.run("k", x, x, 0, global_size=64)
    program.run("k", x, x, 0, global_size=64, checks="data-race")
    assert both[1:] == [Doubt.ALIASED.value, None]
