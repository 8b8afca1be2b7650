"""What lies beyond the shadow's two accesses, and what the detector says when it gives up."""

import warnings
from functools import cache

import numpy as np
import pytest

import spirvm
from spirvm.checks.races import tuning
from spirvm.checks.races.core import shadow
from tests.checks.test_races import HEAD, PRELUDE
from tests.support import compile_cl

# Four work-groups of 64. `out[511]` is the work-item that omits its release, if any.
BODIES = {
    "readers_then_a_writer": """out[i] = g[0] + g[1];
        if (i == out[511]) ADD(flag, RELAXED, DEVICE); else ADD(flag, RELEASE, DEVICE);
        if (i == 255) { while (PEEK(flag, ACQUIRE, DEVICE) < 256); g[0] = 1; }""",
    "the_last_group_resets_the_count": """if (me) return; g[group] = i;
        if (ADD(flag, memory_order_acq_rel, DEVICE) == 3) *(global int *)flag = g[0] + g[1];""",
    "a_lock": """if (me % 4) return;
        for (bool done = false; !done;)
            if (!atomic_exchange_explicit(flag, 1, ACQUIRE, DEVICE)) {
                if (g[0] < i % 24) g[0] = i % 24;
                done = true; atomic_exchange_explicit(flag, 0, RELEASE, DEVICE); }""",
    "a_lock_on_what_seldom_changes": """for (bool done = false; !done;)
            if (!atomic_exchange_explicit(flag, 1, ACQUIRE, DEVICE)) {
                if (i) out[0] += g[0]; else g[0] = 1;
                done = true; atomic_exchange_explicit(flag, 0, RELEASE, DEVICE); }""",
    "an_early_write": """if (i == 0) { g[0] = 1; ADD(flag, RELEASE, DEVICE); }
        barrier(LOCAL); for (int k = 0; k < 8; k++) ADD(flag + 1, RELAXED, DEVICE);
        if (i == 200) { while (!PEEK(flag, ACQUIRE, DEVICE)); out[0] = g[0]; }""",
    "a_plain_read_among_atomic_ones": """if (i == 70) out[0] = g[0];
        atomic_load((global atomic_int *)g); if (i == 3) atomic_inc(g);""",
    "a_released_copy": """l[me] = i; barrier(LOCAL);
        event_t e = async_work_group_copy(g + 64 * group, l, 64, 0); wait_group_events(1, &e);
        if (out[511] < 0) barrier(GLOBAL);
        if (i == 0) ADD(flag, RELEASE, DEVICE);
        if (i == 200) { while (!PEEK(flag, ACQUIRE, DEVICE)); out[0] = g[9]; }""",
    "an_exchange_elsewhere": """int old = g[1 + out[0]]; barrier(LOCAL);
        atomic_cmpxchg(g + out[0], old, 1);""",
    "one_long_line": "if (i < 64) {" + "".join(f"g[(i + {n}) & 63] += i;" for n in range(20)) + "}",
    "many_lines": "if (i < 64) {" + "".join(f"g[(i + {n}) & 63] += i;\n" for n in range(60)) + "}",
}
SOURCE = PRELUDE + "".join(f"kernel void {k}{HEAD}{body}\n}}\n" for k, body in BODIES.items())


@cache
def program():
    return spirvm.load(compile_cl(SOURCE))


def launch(name, choice=-1, **options):
    g, out, flag = np.zeros((3, 512), np.int32)
    out[511] = choice
    options |= {"global_size": 256, "local_size": 64, "allow": "data-race", "timeout": 60}
    with warnings.catch_warnings(record=True, action="always") as incomplete:
        result = program().run(name, g, out, flag, spirvm.Local(256), **options)
    return result.findings, " ".join(str(each.message) for each in incomplete)


@pytest.mark.parametrize("engine", ["interpreter", "reference"])
def test_a_reader_between_two_that_released_still_races(engine):
    [finding], incomplete = launch("readers_then_a_writer", 100, engine=engine)
    assert [step.work_item.global_id[0] for step in finding.steps] == [255, 100]
    assert not incomplete


def test_atomic_reads_do_not_displace_a_plain_one():
    [finding], _ = launch("a_plain_read_among_atomic_ones")
    assert [step.work_item.global_id[0] for step in finding.steps] == [3, 70]


@pytest.mark.parametrize(
    "name",
    ["readers_then_a_writer", "the_last_group_resets_the_count", "a_lock", "a_released_copy"],
)
def test_a_clean_kernel_is_checked_in_full(name):
    assert launch(name) == ([], "")


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        ({"HISTORY_PAIRS": 100}, "every earlier one"),
        ({"SYNC_LANES": 100}, "forgotten the atomics"),
        ({"SEARCH_EFFORT": -(10**6)}, "too many to search"),
        ({"HISTORY_LANES": 1}, "every earlier one"),
    ],
)
def test_a_limit_that_hides_a_race_says_so(limits, words, monkeypatch):
    for name, value in limits.items():
        monkeypatch.setattr(tuning, name, value)
    findings, incomplete = launch("readers_then_a_writer", 100)
    assert not findings and words in incomplete


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(tuning, "SEARCH_ROUND_COST", 10**9)
    findings, incomplete = launch("readers_then_a_writer")
    assert not findings and "too many to search" in incomplete


def test_a_long_chain_of_holders_of_a_lock_needs_no_search(monkeypatch):
    monkeypatch.setattr(tuning, "SEARCH_EFFORT", -(10**9))
    assert launch("a_lock_on_what_seldom_changes") == ([], "")


def test_limits_that_hide_nothing_are_not_mentioned(monkeypatch):
    monkeypatch.setattr(tuning, "HISTORY_LANES", 1)
    monkeypatch.setattr(tuning, "SYNC_LANES", 2500)
    assert launch("an_early_write") == ([], "")


def test_a_copy_that_another_work_item_may_have_released_is_in_doubt():
    findings, incomplete = launch("a_released_copy", 0)
    assert not findings and "async copy" in incomplete


def test_a_read_that_can_no_longer_be_checked_is_in_doubt():
    assert "another address" in launch("an_exchange_elsewhere")[1]


def test_a_launch_that_outlasts_the_stamps_says_so(monkeypatch):
    make = shadow.Stamps.__init__
    monkeypatch.setattr(
        shadow.Stamps,
        "__init__",
        lambda self, grid: make(self, grid) or setattr(self, "time_mask", 0),
    )
    findings, incomplete = launch("many_lines")
    assert not findings and "too many work-items and accesses" in incomplete


def test_many_instructions_of_one_line_leave_nothing_out():
    [_], incomplete = launch("one_long_line")
    assert not incomplete


def test_lines_that_all_race_make_a_few_reports_each():
    findings, incomplete = launch("many_lines")
    assert len({line for finding in findings for line in finding.lines}) == 60
    assert len(findings) <= 60 * 2 * tuning.REPORTS_AN_ACCESS
    assert "at most 8" in incomplete
