"""The default engine gives the bytes and findings of the reference, which has no short cuts."""

import sys

import numpy as np
import pytest

from benchmarks.further import workloads as further
from benchmarks.launch import source_of
from benchmarks.workloads import workloads
from spirvm.engine.interpreter.tuning import NO_SHORT_CUTS, ShortCuts, Tuning
from spirvm.engine.probe import Probe
from spirvm.engine.request import Engine
from tests.checks.cases import CASES, run_case
from tests.engine.launching import launch, load, outcome
from tests.support import LEVELS, compile_cl

REFERENCE = {"engine": Engine.REFERENCE}
SMALL = {
    "workloads": {
        "mandelbrot": workloads.mandelbrot(32, 100),
        "spmv": workloads.spmv(256),
        "nbody": workloads.nbody(64),
        "scramble": workloads.scramble(64, 60),
        "serial": workloads.serial(500),
    },
    "further": {
        "insertion_sort": further.insertion_sort(64),
        "find_word": further.find_word(64),
        "bounce": further.bounce(64, 12),
        "collatz": further.collatz(128),
        "find_root": further.find_root(512),
    },
}


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("suite", SMALL)
def test_workloads_give_the_same_bits(suite, level):
    executable = load(compile_cl(source_of(suite).read_text(), "backend", level))
    for name, case in SMALL[suite].items():
        words = (executable, name, case.args, case.global_size, case.local_size)
        plain = outcome(*words, **REFERENCE)
        assert plain[1] == set()
        assert outcome(*words) == outcome(*words, checks=frozenset()) == plain, name


# Lanes that have left a loop or skipped a branch would fault, if they took part.
GUARDED = """kernel void k(global const int *in, global int *out, int n, int slip) {
    int me = get_global_id(0), sum = 0, mine[4], unset;
    if (me % 3) unset = me;
    for (int i = 0; i < 4 - (slip == 1); i++) mine[i] = i;
    for (int at = me; at < n + (slip == 2); at++) {
        sum += in[at];
        if (in[at % n] != 0 || slip == 3) sum += 1000 / in[at % n];
        if (me % 3 || slip == 4) sum += unset > at ? in[1] : in[2] * in[3];
        if (in[at % n] < 3 + (slip == 5)) sum ^= in[at % n] * 0x30000000;
        if (mine[at & 3] > 1) sum &= 0xFFFF;
    }
    out[me] = sum;
}"""
SLIPS = {
    0: None,
    1: "uninitialized",
    2: "out-of-bounds",
    3: "division-by-zero",
    4: "uninitialized",
    5: "signed-overflow",
}


@pytest.mark.parametrize("items", [1, 3, 100])
@pytest.mark.parametrize("slip", SLIPS)
def test_findings_are_the_same_and_only_from_lanes_that_are_there(slip, items):
    executable = load(compile_cl(GUARDED))
    values = [np.arange(120, dtype=np.int32) % 5, np.zeros(items, np.int32)]
    words = (executable, "k", [*values, np.int32(120), np.int32(slip)], (items,), (items,))
    plain = outcome(*words, **REFERENCE)
    assert outcome(*words) == outcome(*words, probe=Probe()) == plain
    assert outcome(*words, checks=frozenset())[0] == plain[0]
    assert {kind for kind, _, _ in plain[1]} == {SLIPS[slip]} - {None}


@pytest.mark.parametrize("name", CASES)
def test_the_reference_reports_each_fault_in_the_same_words(name):
    for kernel in ("faulty", "fixed") if CASES[name]["kind"] else ("fixed",):
        quick, plain = (run_case(name, kernel, engine=each) for each in ("auto", "reference"))
        assert quick.findings == plain.findings


LOCKED = """kernel void k(global atomic_int *lock, global int *count) {
    while (atomic_exchange_explicit(lock, 1, memory_order_acquire, memory_scope_device));
    *count += get_global_id(0);
    atomic_store_explicit(lock, 0, memory_order_release, memory_scope_device);
}"""
# Functions that only one short cut calls, some with their caller.
SIGNS = {
    "lazy_splits": {"_fill", "gather: select"},
    "speculation": {"speculate"},
    "generated_blocks": {"build_block"},
    "single_lane_loops": {"_Loop.write"},
    "contention": {"Contention._serve"},
    "quick_instructions": {"_loading.<locals>.load", "_binary.<locals>.run", "Accessor.store"},
}


def short_cuts_taken(**options):
    """And what came of some launches that call for them all."""
    guarded, locked, called = load(compile_cl(GUARDED)), load(compile_cl(LOCKED)), set()
    n, tuning = 12, Tuning(long_loop=4, cold_runs=4, contending_lanes=8, slow_exits=2)
    options["tuning"] = tuning._replace(short_cuts=options.pop("short_cuts", ShortCuts()))

    def note(frame, *_):
        name = frame.f_code.co_qualname
        called.update((name, f"{frame.f_back.f_code.co_qualname}: {name}"))

    sys.setprofile(note)
    try:
        outcomes = [outcome(locked, "k", [*np.zeros((2, 1), np.int32)], (24,), (24,), **options)]
        for items in (1, 40):
            values = [np.ones(n, np.int32), np.zeros(items, np.int32), np.int32(n), np.int32(0)]
            outcomes.append(outcome(guarded, "k", values, (items,), (items,), **options))
    finally:
        sys.setprofile(None)
    return {name for name, signs in SIGNS.items() if signs & called}, outcomes


def test_the_default_engine_takes_every_short_cut_and_the_reference_none():
    taken, outcomes = short_cuts_taken()
    assert taken == set(ShortCuts._fields)
    assert short_cuts_taken(**REFERENCE) == (set(), outcomes)
    assert outcomes[0] == ([bytes(4), np.int32(sum(range(24))).tobytes()], set())


@pytest.mark.parametrize("name", ShortCuts._fields)
def test_each_short_cut_has_its_own_switch(name):
    on = {name, "lazy_splits"} if name == "speculation" else {name}
    taken, outcomes = short_cuts_taken(short_cuts=NO_SHORT_CUTS._replace(**dict.fromkeys(on, True)))
    generates = name in ("generated_blocks", "single_lane_loops")  # which has quick instructions
    assert taken == on | ({"quick_instructions"} if generates else set())
    assert outcomes == short_cuts_taken(**REFERENCE)[1]


STRUCTS = """typedef struct { int a[3]; } Three;
kernel void k(global int *out, int first, int step) {
    int i = get_global_id(0);
    Three x = {{i, 2 * i, 3 * i}}, y = {{-i, -i, -i}};
    if (i >= first && i < 14 && i % step == 0) y = x;
    for (int n = 0; n < 3; n++) out[3 * i + n] = y.a[n];
}"""


@pytest.mark.parametrize("first, step", [(0, 1), (5, 1), (13, 1), (0, 2)])
def test_a_copy_of_a_private_struct_reaches_only_its_own_lanes(first, step):
    out, i = np.zeros((16, 3), np.int32), np.arange(16)[:, None]
    values = [out, np.int32(first), np.int32(step)]
    launch(load(compile_cl(STRUCTS, "backend", 0)), "k", values, (16,), (16,), frozenset())
    assert (out == np.where((i >= first) & (i < 14) & (i % step == 0), i * [1, 2, 3], -i)).all()
