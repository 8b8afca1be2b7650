"""Work-items may write one value to an element together, and native code tells that from a race."""

import os
import random

import numpy as np
import pytest

import spirvm
from tests.support import compile_cl

HEAD = """kernel void k%s(global int *out, global const int *in, int bad) {
    local int tile[32];
    int i = get_global_id(0), me = get_local_id(0), wrong = i == bad;
    %s
}"""
SYNC, FENCE = "barrier(CLK_LOCAL_MEM_FENCE);", "barrier(CLK_GLOBAL_MEM_FENCE);"
BODIES = {
    "halo": f"tile[me % 12] = in[me % 12] + wrong; {SYNC} out[i] = tile[me % 12];",
    "neighbours": "out[i / 2] = in[i / 2] + wrong;",
    "other_groups": "out[me] = in[me] + wrong;",
    "vectors": "((global short2 *)out)[me / 2] = (short2)(me / 2, wrong);",
    "overwritten": "if (wrong) out[me % 16] = 99; out[me % 16] = in[me % 16];",
    "overwritten_later": f"out[me] = in[me] + wrong; {FENCE} out[me] = in[me];",
    "read_too": "out[me % 16] = in[me % 16]; if (wrong) tile[0] = out[me % 16];",
}


def kinds(program, name, bad, **options):
    arguments = np.zeros(64, "i4"), np.arange(64, dtype="i4"), bad
    try:
        program.run(name, *arguments, global_size=64, local_size=32, **options)
    except spirvm.UndefinedBehavior as error:
        return {finding.kind for finding in error.findings}
    return set()


@pytest.mark.parametrize("name", BODIES)
def test_one_value_finishes_and_two_are_a_race(name, both):
    program = spirvm.load(compile_cl(HEAD % ("", BODIES[name])))
    assert (kinds(program, "k", -1), both) == (set(), [None])
    for bad in (0, 21, 63):
        assert kinds(program, "k", bad) == {"data-race"} and both[-1]
    assert "same-value-race" in kinds(program, "k", -1, checks="all,same-value-race")


def test_an_atomic_store_of_the_same_value_races_with_a_plain_one(both):
    body = "if (wrong) atomic_store((global atomic_int *)out, 1); else *out = 1;"
    assert kinds(spirvm.load(compile_cl(HEAD % ("", body))), "k", 5) == {"data-race"}


def statement(rng):
    memory, place = rng.choice(["tile", "out"]), rng.choice(["me % 3", "me / 8", "me / 16", "0"])
    who = rng.choice(["1", "me == 0", "me == 20", "i == 33", "me % 2", "i >= 32", "me < 16"])
    value = rng.choice(["in[1]", "in[1]", "in[1]", "in[2]", "in[0]", place])
    write = f"if ({who}) {memory}[{place}] = {value};"
    return rng.choice([write] * 5 + [SYNC, FENCE, f"if ({who}) out[32 + me] = out[{place}];"])


def test_random_writers_of_few_values_get_the_interpreters_verdicts(both):
    """`RANDOM_PROGRAMS=2000` makes this a long sweep."""
    rng, count = random.Random(1), int(os.environ.get("RANDOM_PROGRAMS", 24)) // 2
    bodies = ("".join(statement(rng) for _ in range(rng.randint(2, 4))) for _ in range(count))
    program = spirvm.load(compile_cl("".join(HEAD % each for each in enumerate(bodies))))
    for number in range(count):
        kinds(program, f"k{number}", -1)
    assert None in both and any(both)
