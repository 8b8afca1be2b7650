"""Races between kernels that are enqueued on the device, beside their innocent twins."""

import warnings

import numpy as np
import pytest

import spirvm
from spirvm.checks.races import tuning
from tests.support import Out, compile_cl, run

SOURCE = """
#define RUN(flags, ...) \\
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_##flags, ndrange_1D(1), __VA_ARGS__)
#define THEN(...) RUN(WAIT_KERNEL, __VA_ARGS__)
kernel void k(global int *x) {{ clk_event_t e, f; int i = get_global_id(0); {} }}"""
SUM = "^{ x[7] = x[0] + x[1]; }"
# Two groups of two work-items run each, with its first word and then with its second.
TWINS = {
    "siblings": (
        "if (!i) { THEN(0, NULL, &e, ^{ *x = 1; }); THEN(@ ^{ x[1] = *x; }); }",
        "",
        "1, &e, NULL,",
    ),
    "siblings_of_two_parents": ("if (i < 2) THEN(^{ x[@] += 1; });", "0", "i"),
    "siblings_that_write": ("THEN(^{ *x = @; });", "i + 1", "5"),
    "atomics": ("THEN(^{ @; });", "i ? atomic_inc(x) : (x[1] = *x)", "atomic_inc(x)"),
    "one_reader_of_three": (
        "if (!i) { clk_event_t all[3]; for (int j = 0; j < 3; j++)"
        " THEN(0, NULL, &all[j * 2 % 3], ^{ x[1 + j] = *x; }); THEN(@, all, NULL, ^{ *x = 1; }); }",
        "2",
        "3",
    ),
    "grandchild": (
        "if (!i) { THEN(0, NULL, &e, ^{ THEN(^{ *x = 1; }); }); THEN(@ ^{ x[1] = *x; }); }",
        "",
        "1, &e, NULL,",
    ),
    "marker": (
        "if (!i) { THEN(0, NULL, &e, ^{ *x = 1; }); enqueue_marker(get_default_queue(), 1, &e, &f);"
        " THEN(@ ^{ x[1] = *x; }); }",
        "",
        "1, &f, NULL,",
    ),
    "user_event": (
        "if (!i) { e = create_user_event(); THEN(@ ^{ x[1] = *x; });"
        " THEN(^{ *x = 1; set_user_event_status(e, CL_COMPLETE); }); }",
        "",
        "1, &e, NULL,",
    ),
    "parent_afterwards": ("if (!i) { RUN(@, ^{ x[1] = *x; }); *x = 1; }", "NO_WAIT", "WAIT_KERNEL"),
    "parent_beforehand": ("x[i] = 1; if (!i) RUN(NO_WAIT, ^{ x[7] = x[@]; });", "1", "0"),
    "barrier": (
        f"x[i] = 1; barrier(CLK_@_MEM_FENCE); if (!i) RUN(NO_WAIT, {SUM});",
        "LOCAL",
        "GLOBAL",
    ),
    "own_group": (f"if (!i) RUN(@, {SUM}); x[i] = 1;", "NO_WAIT", "WAIT_WORK_GROUP"),
    "other_group": (f"x[i] = 1; if (i == @) RUN(WAIT_WORK_GROUP, {SUM});", "2", "0"),
    "grandparent": (
        "if (!i) { RUN(@, ^{ THEN(^{ x[1] = *x; }); }); *x = 1; }",
        "NO_WAIT",
        "WAIT_KERNEL",
    ),
}


def found(body, **launch):
    return run(SOURCE.format(body), Out(np.int32, 8), items=4, group=2, **launch).findings


@pytest.mark.parametrize("name", TWINS)
def test_only_unordered_kernels_race(name, level):
    body, *words = TWINS[name]
    twins = (found(body.replace("@", word), level=level, seed=level) for word in words)
    assert [{each.kind for each in findings} for findings in twins] == [{"data-race"}, set()]


def test_a_race_names_both_kernels_and_the_bytes():
    [race] = found("if (i == 3) { RUN(NO_WAIT, ^{ x[0] = x[2]; }); x[2] = 1; }")
    steps = [(s.action, s.site.function, s.work_item.global_id[0]) for s in race.steps]
    assert steps == [("read", "__k_block_invoke", 0), ("write", "k", 3)]
    assert (race.memory.name, race.memory.offset, race.memory.length) == ("x", 8, 4)


def test_equal_writes_are_reported_on_request():
    assert [f.kind for f in found("THEN(^{ *x = 5; });", checks="all,same-value-race")] == [
        "same-value-race"
    ]


@pytest.mark.parametrize("limit", ["FAMILY_SPANS", "FAMILY_COMPARISONS"])
def test_a_limit_that_leaves_kernels_uncompared_is_told(monkeypatch, limit):
    program = spirvm.load(compile_cl(SOURCE.format("THEN(^{ x[1 + i] = *x; });")))
    with warnings.catch_warnings(action="error"):
        program.run("k", np.zeros(8, np.int32), global_size=4)
    monkeypatch.setattr(tuning, limit, 1)
    with pytest.warns(match="did not compare all"):
        program.run("k", np.zeros(8, np.int32), global_size=4)
