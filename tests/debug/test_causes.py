"""From a finding to its cause."""

import pytest

from spirvm.debug.errors import Refused
from spirvm.debug.stops import Reason
from spirvm.host.launch import perform
from tests.checks.cases import CASES, _argument, source_of
from tests.debug.debugging import ints

RACE = """void put(local int *to, int value) { *to = value; }
kernel void k(global int *out) {
    local int tile[4];
    int id = get_local_id(0);
    for (int turn = 0; turn < 3; turn++)
        put(tile + id, 10 * turn + id);
    out[get_global_id(0)] = tile[(id + 1) % 4];
}"""


def test_both_sides_of_a_race_have_their_stacks_and_variables(debug):
    debugger = debug(RACE, ints(8), items=8, group=4)
    other, this = debugger("run", "race").split("this side")
    assert "work-item (1,0,0)" in other and "put(to=&tile[1], value=21)" in other
    assert "turn = 2" in other and "work-item (0,0,0)" in this and "id = 0" in this
    assert debugger("goto other", "print *to") == "*to = 11"
    assert debugger("goto finding", "print tile[1]") == "tile[1] = 21"


def test_the_last_writer_is_of_this_work_group(debug):
    debugger = debug(RACE, ints(8), items=8, group=4)
    text = debugger("run", "item 4", "writer tile[2]")
    assert text.startswith("tile[2] = 22, and was 12\nlast written by work-item (6,0,0)")
    assert debugger("goto writer tile[2]", "print value") == "value = 22"
    assert "nothing in this launch" in debugger("up", "writer out[0]")


def test_a_finding_stops_before_its_instruction_has_an_effect(debug):
    debugger = debug("kernel void k(global int *a) { a[0] = get_global_id(0) + 1; }", ints(1))
    assert "data-race" in debugger("run")
    assert debugger.value("a[0]") == "0"
    assert "the other side: work-item" in debugger("race")


def test_undefined_bits_lead_to_the_store_that_brought_them(debug):
    source = """kernel void k(global int *out) {
        uchar never[2], mixed[3];
        mixed[0] = never[1] & 0x0c | 1;
        mixed[1] = 2;
        if (mixed[0] > 4) out[0] = 1;
    }"""
    debugger = debug(source, ints(1), items=1)
    lines = debugger("run", "origin mixed").split("\n")
    assert lines[:2] == ["mixed[0] = 0b0000??01", "mixed[2] = <undefined>"]
    assert ":3 in k" in lines[2] and "'never' that were given no value" in lines[-1]
    assert debugger("origin mixed[1]") == "mixed[1] has no undefined bits"
    assert "nothing has written it" in debugger("origin never")


def test_a_divergent_barrier_shows_where_each_work_item_is(debug):
    source = """kernel void k() {
        if (get_local_id(0) < 2)
            barrier(CLK_LOCAL_MEM_FENCE);
        else if (get_local_id(0) < 3)
            barrier(CLK_GLOBAL_MEM_FENCE);
    }"""
    debugger = debug(source)
    first, second, third = debugger("run", "work-group").split("\n")
    assert "(0,0,0) to (1,0,0)" in first and ":3 in k, waiting" in first
    assert ":5 in k, waiting" in second and "has finished" in third
    assert (debugger("goto other"), debugger.item, debugger.line)[1:] == (2, 5)


def test_an_allowed_finding_is_no_stop(debug):
    debugger = debug(RACE, ints(4), allow="data-race")
    assert debugger("run") == "the launch has ended, with no findings"
    with pytest.raises(Refused, match="has not stopped at a finding"):
        debugger("race")


@pytest.mark.parametrize(
    "name", {c["kind"]: name for name, c in CASES.items() if c["kind"]}.values()
)
def test_it_stops_at_the_findings_of_a_run_and_no_others(debug, name, level):
    case = CASES[name]
    sizes = {"items": case["global"][0], "group": case["local"][0]}
    arguments = map(_argument, case["args"])
    debugger = debug(source_of(name), *arguments, kernel="faulty", flags=(), level=level, **sizes)
    stops = []
    while debugger.session.resume().reason is not Reason.END:
        stops.append(debugger.session.stop.finding.cause)
        assert "#0" in debugger("backtrace full")
    assert stops == [each.cause for each in perform(debugger.launch).outcome.findings]
