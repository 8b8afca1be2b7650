"""The plain read before a compare-exchange is forgiven only for what becomes of its value."""

from functools import cache

import numpy as np
import pytest

import spirvm
from spirvm.checks.races import race_detector
from spirvm.checks.races.filters import SPEED
from tests.support import compile_cl

PRELUDE = """
#define CAS atomic_cmpxchg
#define G (8 * (int)get_group_id(0) + (int)get_local_id(0))
typedef union { uint bits; float real; } Word;
int peek(global int *p) { return *p; }
bool try_add(global int *p, int old) { return CAS(p, old, old + 1) == old; }
int fetch_add(global int *p) { int old; do old = *p; while (!try_add(p, old)); return old; }
"""
HEAD = "(global int *out, global int *w, global int *in) { int i = get_global_id(0), old;"
# Two work-groups of 8. `in` counts from 0.
FORGIVEN = {
    "used_after_the_loop": "do old = peek(w); while (CAS(w, old, old + 1) != old); out[i] = old;",
    "in_helpers": "out[i] = fetch_add(w) + fetch_add(w + 1 + (i & 1));",
    "in_an_outer_loop": "for (int k = 0; k < in[3]; k++) out[i] += fetch_add(w + k);",
    "with_no_loop": "old = *w; CAS(w, old, old + 1);",
    "with_a_flag": """bool done = false;
        while (!done) { old = *w; if (CAS(w, old, old + 1) == old) done = true; } out[i] = old;""",
    "with_a_break": "for (;;) { old = *w; if (old == CAS(w, old, old + 2)) break; } out[i] = old;",
    "read_once": """int seen = w[i & 3];
        do { old = seen; seen = CAS(w + (i & 3), old, old + 1); } while (seen != old);
        out[i] = seen + old;""",
    "spelled_twice": """do old = w[G + -4 * (G / 4)];
        while (CAS(&w[G + -4 * (G / 4)], old, old + 1) != old);""",
    "spelled_two_ways": "do old = w[i % 4]; while (CAS(w + (in[i] & 3), old, old + 1) != old);",
    "through_unions": """Word was, next; volatile global float *p = (global float *)w;
        do { was.real = *p; next.real = was.real + 1; }
        while (CAS((volatile global uint *)p, was.bits, next.bits) != was.bits);
        out[i] = was.real;""",
    "through_copied_unions": """Word now, was, next; now.real = *(global float *)w;
        do { was = now; next.real = was.real + 1;
             now.bits = CAS((global uint *)w, was.bits, next.bits); }
        while (now.bits != was.bits);""",
    "compared_as_floats": """float was;
        do was = *(global float *)w; while (as_float(CAS(w, as_int(was), as_int(was + 1))) != was);
        out[i] = was;""",
    "a_maximum_that_leaves_early": """do { old = *w; if (old >= in[i]) break; }
        while (CAS(w, old, in[i]) != old); out[i] = i;""",
    "a_choice_of_new_value": """do old = *w; while (CAS(w, old, old > 3 ? in[i] : old + 1) != old);
        out[i] = old;""",
    "a_look_at_a_lock": """volatile global int *lock = w;
        if (*lock == 0) if (CAS(lock, 0, 1) == 0) out[i] = 1;""",
    "in_local_memory": """local int sum; if (i % 8 == 0) sum = 0; barrier(CLK_LOCAL_MEM_FENCE);
        do old = sum; while (CAS(&sum, old, old + 1) != old); out[i] = old;""",
}
RACY = {
    "before_an_unrelated_loop": """out[i] = *w; CAS(w, 0, i + 1);
        for (int k = 0; k < in[2]; k++) out[i] += k;""",
    "another_call_of_the_helper": """do old = peek(w); while (CAS(w, old, old + 1) != old);
        out[i] = peek(w);""",
    "stored_before_the_test": "do out[i] = old = *w; while (CAS(w, old, old + 1) != old);",
    "used_though_the_test_failed": "old = *w; CAS(w, old, old + 1); out[i] = old;",
    "used_when_the_test_failed": "old = *w; if (!try_add(w, old)) out[i] = old;",
    "the_first_read_is_kept": """int first = *w, seen = first;
        do { old = seen; seen = CAS(w, old, old + 1); } while (seen != old); out[i] = first;""",
    "leaked_in_later_rounds": """bool again = false;
        do { old = *w; if (again) out[i] = old; again = true; } while (!try_add(w, old));""",
    "decides_a_store": "do { old = *w; if (old == 3) out[i] = 1; } while (!try_add(w, old));",
    "decides_a_count": """int odd = 0; do { old = *w; if (old & 1) odd += in[i]; }
        while (!try_add(w, old)); out[i] = odd;""",
    "is_an_index": "do old = *w; while (CAS(w, old, old + in[old & 1] + 1) != old);",
    "is_not_the_comparator": "old = *w; CAS(w, 0, old + 1);",
    "kept_in_a_union": """Word was; was.real = *(global float *)w;
        CAS((global uint *)w, was.bits, 7); out[i] = was.bits;""",
    "of_another_word": "atomic_inc(w + 1); old = w[in[1]]; CAS(w + in[0], old, old + 1);",
    "of_another_word_in_one_lane": """atomic_inc(w + 1);
        old = w[i == in[5]]; CAS(w + in[0], old, old + 1);""",
    "of_another_buffer": "atomic_inc(out); old = *out; CAS(w, old, old + 1);",
    "of_the_previous_round": """atomic_inc(w); old = 0;
        for (int k = 0; k < in[2]; k++) { if (k == in[0]) old = w[k]; else CAS(w + k, old, 1); }""",
    "beside_a_plain_write": "if (i == 9) *w = 5; fetch_add(w);",
}
SOURCE = PRELUDE + "".join(
    f"kernel void {name}{HEAD}\n{body}\n}}\n" for name, body in (FORGIVEN | RACY).items()
)


@cache
def program(producer, level):
    return spirvm.load(compile_cl(SOURCE, producer, level))


def launch(name, *build):
    arguments = *np.zeros((2, 16), np.int32), np.arange(16, dtype=np.int32)
    return program(*build).run(name, *arguments, global_size=16, local_size=8, timeout=60)


@pytest.mark.filterwarnings("error")  # an incomplete analysis warns
@pytest.mark.parametrize("name", FORGIVEN)
def test_a_read_that_only_the_exchange_heeds_is_no_race(name, producer, level):
    assert launch(name, producer, level).findings == []


@pytest.mark.parametrize("name", RACY)
def test_any_other_read_of_the_word_is_a_race(name, producer, level):
    with pytest.raises(spirvm.UndefinedBehavior) as caught:
        launch(name, producer, level)
    assert {finding.kind for finding in caught.value.findings} == {"data-race"}
    assert any(step.action == "read" for each in caught.value.findings for step in each.steps)


def test_without_the_filter_every_such_read_is_a_race(monkeypatch):
    monkeypatch.setattr(race_detector, "__defaults__", (SPEED,))
    with pytest.raises(spirvm.UndefinedBehavior):
        launch("used_after_the_loop", "translator", 0)
