"""Memory that each work-item comes to once is screened by a bit for each element."""

import numpy as np
import pytest

import spirvm
from spirvm.engine.native.running import NativeKernel
from spirvm.engine.native.verdicts import Doubt
from tests.support import compile_cl

ITEMS = 256
# `shift` moves one row, group or work-item onto another's element.
SHAPES = {
    "rows": ("int", "for (int n = 0; n < 2; n++) out[n * (256 - shift) + i] += i;"),
    "masked_rows": (
        "int",
        "for (int n = 0; n < 2; n++) if (me % 5 < 2) out[n * (256 - 32 * shift) + i] = i;",
    ),
    "every_third": ("uchar", "for (int n = 0; n < 2; n++) out[n * (1 + 2 * shift) + 3 * i] = i;"),
    "descending": ("short", "out[300 - i + (i >= 224) * shift] = i;"),
    "scattered": ("long", "out[i == 255 && shift ? 0 : i * 7 % 256] = i;"),
    "leaders": ("int4", "if (me == 3) out[7 - get_group_id(0) + (i > 224) * shift] = i;"),
    "two_sizes": (
        "int",
        "out[2 * (i ^ 1)] = i; ((global uchar *)out)[8 * i + 4 - shift] = 255 - i;",
    ),
}


@pytest.fixture
def disproved(monkeypatch):
    kernels, start = [], NativeKernel.__init__

    def noting(self, *given):
        start(self, *given)
        kernels.append(self)

    monkeypatch.setattr(NativeKernel, "__init__", noting)
    return lambda: kernels[-1]._disproved


def load(type, body):
    head = f"kernel void k(global {type} *out, int shift)"
    source = f"{head} {{ int i = get_global_id(0), me = get_local_id(0); {body} }}"
    program = spirvm.load(compile_cl(source))
    return lambda shift: program.run(
        "k", np.zeros(8192, "u1"), shift, global_size=ITEMS, local_size=32
    )


@pytest.mark.parametrize("name", SHAPES)
def test_marks_pass_a_clean_launch_and_meet_in_a_race(name, both, disproved):
    run = load(*SHAPES[name])
    run(0)
    assert both == [None] and Doubt.TWICE not in disproved()
    with pytest.raises(spirvm.UndefinedBehavior, match="data-race"):
        run(1)
    assert Doubt.TWICE in disproved() and both[-1] == Doubt.RACE.value


def test_a_work_item_that_comes_twice_gets_a_shadow(both, disproved):
    load("int", "for (int n = 0; n < 4; n++) out[(i ^ 1) * 2 + n / 2] += n;")(0)
    assert both == [None] and Doubt.TWICE in disproved()


def test_threads_that_end_with_a_mark_in_common_have_a_doubt(monkeypatch, disproved):
    """Each task gets a thread of its own, so only the merging can tell."""
    from spirvm.engine.native import layout, workers

    def in_turn(function, slots, *_):
        codes = []
        for task, each in enumerate(slots):
            latest.control[layout.Control.NEXT_TASK] = task
            latest._slots[task][counts] = (task + 1) * latest.task_groups
            codes.append(function(each))
        return codes, 0.0

    def noting(self, here):
        nonlocal latest, counts
        latest, counts = self, self.compiled.written.slots.index(layout.Slot("group_count"))
        fill(self, here)

    latest, counts, fill = None, 0, layout.Layout.fill
    monkeypatch.setattr(layout, "_TASKS_A_THREAD", 1)
    monkeypatch.setattr(layout.Layout, "fill", noting)
    monkeypatch.setattr(workers, "run", in_turn)
    monkeypatch.setattr("spirvm.engine.native.running.cores", lambda: 2)
    source = """kernel void k(global int *out, int shift) {
        int i = get_global_id(0);
        out[i == 255 && shift ? 0 : i * 7 % 256] = get_local_id(0);
    }"""
    for shift in (0, 1):
        program, out = spirvm.load(compile_cl(source)), np.zeros(ITEMS, "i4")
        launch = {"global_size": ITEMS, "local_size": 32, "engine": "native", "checks": "none"}
        program.run("k", out, shift, **launch)
        assert (Doubt.TWICE in disproved()) == shift
