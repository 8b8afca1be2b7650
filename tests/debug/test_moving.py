"""Steps, breakpoints and watchpoints, forwards and backwards."""

import numpy as np
import pytest

from spirvm.debug.errors import Refused
from spirvm.debug.stops import Reason
from spirvm.host.launch import perform
from tests.debug.debugging import ints

CALLS = """int twice(int x) {
    int y = x * 2;
    return y;
}
kernel void k(global int *out) {
    int id = get_global_id(0);
    int sum = 0;
    for (int i = 0; i < id; i++)
        sum += twice(i);
    if (id & 1)
        sum = -sum;
    else
        sum = 7;
    out[id] = sum;
}"""


@pytest.fixture
def calls(debug):
    return debug(CALLS, ints(4))


def test_step_enters_calls_and_next_does_not(calls):
    assert calls("item 1", "start") and calls.line == 6
    assert calls.lines_of("step", 6) == [7, 8, 9, 2, 3, 9]
    calls("item 2", "start")
    assert calls.lines_of("next", 9) == [7, 8, 9, 8, 9, 8, 10, 13, 14]
    assert "has finished" in calls("next 5")


def test_reverse_steps_retrace_forward_ones(calls):
    calls("item 3", "start")
    seen = [(calls("step"), calls.line, calls("info locals"))[1:] for _ in range(14)]
    back = [(calls("reverse-step"), calls.line, calls("info locals"))[1:] for _ in range(13)]
    assert back == seen[-2::-1]


def test_reverse_next_passes_over_calls(calls):
    calls("break 14 item 2", "run")
    assert calls.lines_of("reverse-next", 9) == [13, 10, 8, 9, 8, 9, 8, 7, 6]
    assert calls("reverse-next") == "at the start of the launch"


def test_finish_gives_the_result_and_its_reverse_the_call(calls):
    calls("break twice if x == 2", "run")
    assert (calls.item, calls.line) == (3, 2)
    assert calls("finish").endswith("returned 4")
    calls("reverse-step", "reverse-finish")
    assert (calls.line, calls.value("i"), calls.value("sum")) == (9, "2", "2")


def test_work_items_that_arrive_together_make_one_stop(calls):
    calls("break 9", "run")
    stops = [(calls.value("i"), calls.item, calls("continue"))[:2] for _ in range(3)]
    assert stops == [("0", 1), ("1", 2), ("2", 3)]
    assert calls.session.stop.reason is Reason.END
    assert [(calls("reverse-continue"), calls.value("i"))[1] for _ in range(3)] == [*"210"]


def test_breakpoints_can_be_managed(calls):
    calls("break 9", "tbreak 7", "ignore 1 2", "run")
    assert calls.line == 7
    assert calls("continue", "print i") == "i = 2"
    assert calls("info breakpoints").endswith(":9, hits: 3")
    assert calls("condition 1 i == 1", "run", "print i") == "i = 1"
    assert "has ended" in calls("disable", "run")
    assert calls("enable 1", "run", "print i") == "i = 1"
    assert calls("delete 1", "info breakpoints") == "no breakpoints"
    assert calls("item 3", "start", "advance 14", "print sum") == "sum = -6"


def test_a_condition_with_no_value_stops_and_says_so(calls):
    assert "division by zero" in calls("break 14 if 1 / (id - 2) == 9", "run")
    assert calls.item == 2


def test_a_watchpoint_follows_a_variable_of_one_work_item(calls):
    calls("break 8 item 3", "run", "delete", "watch sum")
    changes = [calls("continue").partition("\n")[0].partition(": ")[2] for _ in range(3)]
    assert changes == ["sum = 2, and was 0", "sum = 6, and was 2", "sum = -6, and was 6"]
    assert "sum = 6, and was 2" in calls("reverse-continue")


def test_a_watchpoint_on_memory_names_the_writer_of_what_changed(debug):
    source = "kernel void k(global int *a) {\n int i = get_global_id(0);\n a[3 - i] = i / 2;\n}"
    debugger = debug(source, ints(4))
    assert "a[0:4][0] = 1, and was 0" in debugger("start", "watch a[0:4]", "continue")
    assert debugger.item == 3


def test_a_watchpoint_sees_reads_and_aliases(debug):
    source = """kernel void k(global int *a, global int *b) {
        int seen = a[get_global_id(0)];
        barrier(CLK_GLOBAL_MEM_FENCE);
        atomic_add(&b[2], seen + 1);
    }"""
    both = ints(4)
    debugger = debug(source, both, both)
    assert "read: a[2] = 0" in debugger("start", "awatch a[2]", "continue")
    assert debugger.item == 2
    assert "written: a[2] = 4, and was 0" in debugger("continue")


def test_a_work_item_of_another_batch_is_reached_in_both_directions(debug):
    debugger = debug(CALLS.replace("i < id", "i < 2"), ints(1 << 17), items=1 << 17, group=64)
    assert "has not started" in debugger("item 100001")
    assert debugger("step", "advance 14", "print sum") == "sum = -2"
    assert "has finished" in debugger("item 6")
    assert debugger("reverse-step", "print sum") == "sum = 7"


def test_a_replay_starts_from_fresh_program_variables_and_prints_once(debug):
    source = """global int count = 5;
    kernel void k() {
        printf("%d\\n", ++count);
        count *= 2;
    }"""
    debugger = debug(source, items=1)
    assert debugger("break 4", "run").startswith("6\n")
    assert debugger("next", "print count") == "count = 12"
    assert not debugger("reverse-next").startswith("6\n")
    assert debugger.value("count") == "6"


def test_without_lines_a_step_is_an_instruction(debug):
    debugger = debug(CALLS, ints(4), flags=(), producer="backend")
    assert "twice(x=2)" in debugger("break twice if x == 2", "run")
    while "OpIMul" not in (text := debugger("step")):
        assert "twice" in debugger("backtrace")
    result = text.split()[1]
    assert debugger("step", f"print {result}") == f"{result} = 4"
    assert f">{result} = OpIMul" in debugger("reverse-step", "disassemble")
    assert "OpIMul" in debugger("delete", f"break {result}", "run")
    with pytest.raises(Refused, match="no line numbers"):
        debugger("break 9")


def test_a_timeout_pauses_an_endless_launch(debug):
    source = "kernel void k(global int *a) {\n for (uint n = 0; !a[0]; n++) {} }"
    debugger = debug(source, ints(1), timeout=0.05)
    assert debugger("run").startswith("interrupted")
    assert debugger.line == 2


@pytest.mark.parametrize("seed", [0, 5])
def test_the_launch_is_the_one_that_run_makes(debug, seed):
    source = """kernel void k(global int *out, global int *next) {
        out[get_global_id(0)] = atomic_inc(next);
    }"""
    debugger = debug(source, ints(64), ints(1), items=64, seed=seed, sub_group_size=8)
    expected = ", ".join(map(str, perform(debugger.launch).arguments[0]))
    assert debugger("run", "reverse-step", "continue", "print out[:]") == f"out[:] = {{{expected}}}"


def test_a_block_that_the_kernel_enqueues_is_debugged_too(debug):
    source = """kernel void k(global int *out) {
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(3), ^{
            int id = get_global_id(0);
            out[id] = 6 / (id - 2);
        });
    }"""
    debugger = debug(source, np.zeros(4, np.int32), items=1, standard="CL2.0", flags=())
    assert "division-by-zero" in debugger("run")
    assert debugger.value("id") == "2"


def test_steps_pass_over_a_library_and_a_finding_selects_its_caller(debug):
    source = """#line 100 "/usr/include/library.h"
    int share(int total, int ways) {
        return total / ways;
    }
    #line 1 "mine.cl"
    kernel void k(global int *out) {
        int first = share(6, 2);
        out[0] = share(first, out[0]);
    }"""
    debugger = debug(source, ints(1), items=1)
    assert debugger.lines_of("step", 2) == [2, 3]
    assert "division-by-zero" in debugger("step")
    assert (debugger.line, debugger.value("first")) == (3, "3")
    assert debugger("down", "print ways") == "ways = 0"
    debugger("up")
    assert debugger.lines_of("reverse-step", 2) == [3, 2]
