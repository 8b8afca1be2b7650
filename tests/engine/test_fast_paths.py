"""A probe turns off every short cut of the engine, so it gives the plain path to compare with."""

import numpy as np
import pytest

from benchmarks.further import workloads as further
from benchmarks.launch import source_of
from benchmarks.workloads import workloads
from spirvm.diagnostics import DEFAULT_CHECKS
from spirvm.engine.interpreter import scheduler
from spirvm.engine.interpreter.short_cuts import speculation
from spirvm.engine.probe import Probe
from tests.engine.launching import launch, load
from tests.support import LEVELS, compile_cl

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


def outcome(executable, name, values, items, group, **options):
    values = [value.copy() if isinstance(value, np.ndarray) else value for value in values]
    found = launch(executable, name, values, items, group, **options).findings
    findings = {(str(f.kind), f.steps[0].site.position, f.occurrences) for f in found}
    return [value.tobytes() for value in values if isinstance(value, np.ndarray)], findings


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("suite", SMALL)
def test_workloads_give_the_same_bits(suite, level):
    executable = load(compile_cl(source_of(suite).read_text(), "backend", level))
    for name, case in SMALL[suite].items():
        words = (executable, name, case.args, case.global_size, case.local_size)
        plain = outcome(*words, probe=Probe())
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
    plain = outcome(*words, probe=Probe())
    assert outcome(*words) == plain
    assert outcome(*words, checks=frozenset())[0] == plain[0]
    assert {kind for kind, _, _ in plain[1]} == {SLIPS[slip]} - {None}


def test_these_kernels_do_take_the_short_cuts(monkeypatch):
    ran, run = [], speculation.Speculation.run
    monkeypatch.setattr(speculation.Speculation, "run", lambda *a: ran.append(run(*a)) or ran[-1])
    executable, n = load(compile_cl(GUARDED)), 2 * scheduler._SOLO_LAPS
    for items in (1, 50):
        values = [np.ones(n, np.int32), np.zeros(items, np.int32), np.int32(n), np.int32(0)]
        launch(executable, "k", values, (items,), (items,), DEFAULT_CHECKS)
    assert any(position is not None for position in ran)
    assert all(blocks._loops for blocks in executable._blocks.values())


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
