"""What people write and optimisers make of it: no false alarm, and one useful report."""

import json
from functools import cache

import numpy as np
import pytest

import spirvm
from spirvm.diagnostics import Site, Step
from spirvm.diagnostics.render import render
from tests.support import compile_cl, spirvm_command

PRELUDE = """
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#define FENCE mem_fence(CLK_GLOBAL_MEM_FENCE)
#define ADD(bits) as_int(as_float(bits) + 1)
typedef struct { int a; char b; } Record;
typedef struct { int a; double b; } Wide;
"""
HEAD = """(global int *in, global int *out, global int *word) {
    int i = get_global_id(0), me = get_local_id(0); local int x, t[16]; local float f[16];
"""
# The kind, the body, and HOLE's faulty and innocent fillings. Two work-groups of 16; `in` counts.
TWINS = {
    "a_hoisted_choice": ("data-race", "t[me] = in[i]; out[i] = me == HOLE ? t[5] : 7;", "6", "5"),
    "a_hoisted_read_before_the_write": (
        "data-race",
        """if (me == 0) x = in[i]; SYNC;
        out[i] = me == in[HOLE] ? x : 7; if (me == in[5]) x = i; SYNC; word[i] = x;""",
        "6",
        "5",
    ),
    "a_read_hoisted_into_the_other_branch": (
        "data-race",
        "int r = 0; if (me == 0) x = in[i]; if (me == in[HOLE]) r = x; out[i] = r;",
        "1",
        "0",
    ),
    "a_read_hoisted_out_of_a_loop": (
        "data-race",
        """if (me == 0) x = in[i]; int sum = 0;
        for (int k = 0; k < in[9]; k++) if (me + k == in[HOLE]) sum += x;
        out[i] = sum;""",
        "3",
        "0",
    ),
    "a_read_that_is_used_after_a_barrier": (
        "data-race",
        """if (me == 0) x = in[i]; HOLE; int seen = x; SYNC;
        if (me == 0) x = 0; out[i] = me == in[3] ? seen : 1;""",
        "",
        "SYNC",
    ),
    "an_unrolled_reduction": (
        "data-race",
        """t[me] = in[i]; SYNC;
        for (int s = 8; s; s /= 2) { if (me < s) t[me] += t[me + s]; HOLE; }
        if (me == 0) out[i] = t[0];""",
        "",
        "SYNC",
    ),
    "an_unrolled_overrun": (
        "out-of-bounds",
        "int sum = 0; for (int k = 0; k < 6; k++) sum ^= in[i + k * HOLE]; out[i] = sum;",
        "64",
        "3",
    ),
    "a_float_sum_that_reads_each_round": (
        "data-race",
        """volatile global int *p = word; int old;
        do old = *p; while (atomic_cmpxchg(p, old, ADD(old)) != old); HOLE;""",
        "out[i] = *p",
        "",
    ),
    "a_float_sum_that_reads_once": (
        "data-race",
        """int seen = word[i & 3], old;
        do { old = seen; seen = atomic_cmpxchg(word + (i & 3), old, ADD(old)); }
        while (seen != old); HOLE;""",
        "out[i] = word[i & 3]",
        "",
    ),
    "a_copy_from_an_array": (
        "uninitialized",
        """if (me < 10) f[me] = in[i]; SYNC;
        event_t e = async_work_group_copy((global float *)out + i - me, f, HOLE, 0);
        wait_group_events(1, &e);""",
        "11",
        "10",
    ),
    "a_struct_that_is_copied_in_pieces": (
        "uninitialized",
        """local Wide w[16]; w[me].a = 1; if (me < in[HOLE]) w[me].b = i; SYNC;
        Wide copy = w[15 - me]; copy.b += 1; if (copy.b > 3) word[i] = copy.a++;
        if (i < 16) ((global Wide *)out)[i] = copy;""",
        "15",
        "16",
    ),
    "a_masked_product": (
        "uninitialized",
        "if (me < 10) t[me] = i; SYNC; out[i] = t[me] * ((uint)(me - in[HOLE]) >> 31);",
        "11",
        "10",
    ),
}
# The body, and words of the advice.
ADVISED = {
    "a_plain_count": ("word[in[i] & 3]++;", "atomic_add"),
    "a_plain_read_of_a_count": ("atomic_inc(word); out[i] = *word;", "make the read atomic"),
    "two_components": (
        "global int2 *p = (global int2 *)out + i / 2; (*p)[i & 1] = i + 1;",
        "rewrites the whole vector",
    ),
    "a_lock_with_mem_fence": (
        """if (me) return; while (atomic_cmpxchg(word, 0, 1));
        FENCE; *out += i + 1; FENCE; atomic_xchg(word, 0);""",
        "mem_fence orders only a work-group",
    ),
}
BODIES = {
    **{
        f"{name}_{twin}": body.replace("HOLE", filling)
        for name, (_, body, *fillings) in TWINS.items()
        for twin, filling in enumerate(fillings)
    },
    **{name: body for name, (body, _) in ADVISED.items()},
    "last": """if (me) return; out[i] = 1;
        if (atomic_fetch_add((global atomic_int *)word, 1)) out[1] = out[0] + out[16];""",
    "rotation": "uint v = in[i + 2], n = in[i] & 31; out[i] = (v >> n | v << (-n & 31)) + i;",
    "halo": "if (me != 9) t[me] = i; SYNC; int v = t[15 - me]; if (me == 6) out[i] = v;",
    "points": """local float3 p[16]; if (me != 9) p[me] = (float3)(i, 1, 2); SYNC;
        out[i] = p[me].x;""",
    "record": "Record r; if (me) r.b = 1; ((global Record *)out)[i] = r;",
}
SOURCE = PRELUDE + "".join(f"kernel void {k}{HEAD}{body}\n}}\n" for k, body in BODIES.items())


@cache
def program(producer, level):
    return spirvm.load(compile_cl(SOURCE, producer, level))


def findings(name, producer="translator", level=0, **options):
    arguments = np.arange(64, dtype=np.int32), *np.zeros((2, 64), np.int32)
    try:
        program(producer, level).run(name, *arguments, global_size=32, local_size=16, **options)
    except spirvm.UndefinedBehavior as error:
        return error.findings
    return []


@pytest.mark.parametrize("name", TWINS)
def test_a_fault_is_reported_once_and_its_twin_is_clean(name, producer, level):
    assert findings(f"{name}_1", producer, level) == []
    assert [each.kind for each in findings(f"{name}_0", producer, level)] == [TWINS[name][0]]


@pytest.mark.parametrize("name", ADVISED)
def test_the_advice_fits_the_mistake(name, producer):
    [finding] = findings(name, producer)
    assert ADVISED[name][1] in finding.help


def test_a_race_that_the_back_end_may_have_made_says_so():
    assert findings("last") == []
    [finding] = findings("last", "backend")
    assert "check with the translator" in finding.help


def test_a_fault_in_the_optimisers_own_function_says_so(producer):
    assert findings("rotation", producer) == []
    [finding] = findings("rotation", producer, 2)
    assert "the optimiser added" in finding.help


def test_an_undefined_value_names_its_bytes_and_can_be_allowed_by_them():
    [finding] = findings("halo")
    assert (finding.steps[0].work_item.local_id[0], finding.memory.offset) == (6, 36)
    assert findings("halo", allow="uninitialized:t") == []
    assert len(findings("halo", allow="uninitialized:x")) == 1


def test_padding_is_not_blamed_for_an_unwritten_element(level):
    [finding] = findings("points", level=level)
    assert "'points.p'" in finding.steps[-1].detail
    assert finding.memory.offset == 9 * 16


def test_a_struct_with_no_value_at_all_may_not_be_copied_to_global_memory(producer):
    [finding] = findings("record", producer)
    assert (finding.kind, finding.occurrences) == ("uninitialized", 2)


NASTY = "a'\\\"\n\x1b[2J\x9b\u202e{0}"


def test_names_and_source_from_a_module_stay_text(tmp_path):
    source = """kernel void KERNEL_NAME_GOES_HERE(global int *ARGUMENT_NAME_GOES_HERE) {
        int VARIABLE_NAME_GOES_HERE;
        *ARGUMENT_NAME_GOES_HERE = VARIABLE_NAME_GOES_HERE + get_global_id(0);
    }"""
    module = compile_cl(source)
    for name in (b"KERNEL", b"ARGUMENT", b"VARIABLE"):
        name += b"_NAME_GOES_HERE"
        module = module.replace(name, NASTY.encode().ljust(len(name), b"_"))
    (path := tmp_path / "k.spv").write_bytes(module.replace(b"program.cl", b"\x1b[2J\n'x.cl"))
    words = "run", path, "--global", 4, "zeros:i32:1"
    ran = spirvm_command(*words)
    assert ran.exit_code == 3
    assert all(line.isprintable() for line in (ran.stdout + ran.stderr).split("\n"))
    assert not any(line.startswith("\\x1b") for line in ran.stderr.split("\n"))
    as_json = spirvm_command(*words, "--json").stdout
    assert as_json.isascii()
    assert [f["memory"]["name"][: len(NASTY)] for f in json.loads(as_json)["findings"]] == [
        NASTY
    ] * 2

    step = Step("read", Site(NASTY, NASTY, file=NASTY, line=1, source=NASTY))
    lines = render(findings("halo")[0]._replace(steps=(step,), occurrences=1)).split("\n")
    assert [line.isprintable() for line in lines] == [True] * 5
