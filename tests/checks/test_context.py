"""The values and the element that a finding shows."""

import numpy as np
import pytest

import spirvm
from spirvm.diagnostics.render import as_data, render
from tests.support import compile_cl

SLOPE = """float at(global const float *a, int i) { return a[i]; }
kernel void k(global const float *a, global float *d, int n, int step) {
    int i = get_global_id(0);
    float here = at(a, i);
    int next = min(i + step, n);
    d[i] = at(a, next) - here;
}"""


def found(source, *arguments, flags=(), items=8, **options):
    program = spirvm.load(compile_cl(source, options=flags))
    with pytest.raises(spirvm.UndefinedBehavior) as raised:
        program.run("k", *arguments, **{"global_size": items} | options)
    return raised.value.findings


def values(finding, step=0):
    return as_data(finding)["steps"][step]["values"]


@pytest.mark.parametrize("flags", [(), ("-g",)])
def test_each_frame_has_its_values(flags):
    [finding] = found(SLOPE, np.arange(8, dtype="f4"), np.zeros(8, "f4"), 8, 1, flags=flags)
    inner, outer = values(finding)
    assert inner == {"a": "&a[0]", "i": "8"}
    assert outer == {
        **{"a": "&a[0]", "d": "&d[0]", "n": "8", "step": "1"},
        **{"i": "7", "here": "7", "next": "8"},
    }
    for part in "in at(a=&a[0], i=8)", "in k(n=8, step=1)", "with i=7, here=7, next=8":
        assert part in render(finding)
    assert "element 8 of float[8]" in render(finding)


LOOP = """kernel void k(global int *out, global const int *table, int last) {
    int id = get_global_id(0), slot = table[id], sum = 0, before = -1;
    for (int turn = 0; turn < 100000; turn++) {
        if (id % 3 == 2 || get_global_size(0) == 1) {
            int gap = last - turn + id;
            sum += 0 / gap + 1 + (slot + before) * 0;
            if (!gap) break;
        } else if (turn > 5) break;
        before = turn;
    }
    out[id] = sum;
}"""


@pytest.mark.parametrize("engine", ["auto", "reference"])
@pytest.mark.parametrize(("items", "last"), [(1, 0), (1, 3000), (4, 900), (600, 3), (600, 300)])
def test_values_are_the_faulting_iterations_however_it_is_run(engine, items, last):
    table = np.arange(items, dtype="i4") * 10 + 5
    [finding] = found(
        LOOP, np.zeros(items, "i4"), table, last, items=items, engine=engine, flags=["-g"]
    )
    id = 2 * (items > 1)
    assert values(finding)[0] == {
        **{"out": "&out[0]", "table": "&table[0]", "last": str(last), "gap": "0"},
        **{"slot": str(table[id]), "sum": str(last + id), "before": str(last + id - 1)},
    }


@pytest.mark.parametrize("aliased", [False, True])
def test_a_value_from_memory_that_may_have_changed_is_left_out(aliased):
    source = """kernel void k(global int *a, global int *b) {
        int j = a[0]; b[0] = 1;
        b[j + 1] = 0;
    }"""
    a = np.array([7], "i4")
    [finding] = found(source, a, a if aliased else a.copy(), items=1)
    assert values(finding)[0].get("j") == (None if aliased else "7")


@pytest.mark.parametrize(("flags", "shown"), [((), None), (("-g",), "9")])
def test_a_hidden_variable_is_never_taken_for_the_one_that_hides_it(flags, shown):
    source = """kernel void k(global int *a) {
        int i = 1;
        { int i = 9;
          a[i] = 0; }
        a[i] = 0;
    }"""
    [finding] = found(source, np.zeros(2, "i4"), items=1, flags=flags)
    assert values(finding)[0].get("i") == shown


def test_both_sides_of_a_race_have_values():
    source = """kernel void k(global int *a) {
        int x = get_global_id(0), y = get_global_id(1), cell = x + y;
        if (x + 10 * y == 21 || x + 10 * y == 3)
            a[cell] = x + y * y;
    }"""
    [finding] = found(source, np.zeros(8, "i4"), items=(4, 4), local_size=(2, 2))
    sides = {tuple(values(finding, at)[0][name] for name in ("x", "y", "cell")) for at in (0, 1)}
    assert sides == {("1", "2", "3"), ("3", "0", "3")}


@pytest.mark.parametrize(
    ("declared", "line", "element"),
    [
        ("float4", "a[-1] = 0;", {"index": -1, "count": 4, "type": "float4"}),
        ("uchar", "((global int *)a)[16] = 0;", {"index": 64, "count": 64, "type": "uchar"}),
        ("float", "local float t[2][3]; t[1][n] = 0;", {"index": 8, "count": 6, "type": "float"}),
    ],
)
def test_the_index_is_in_the_declared_elements(declared, line, element):
    source = f"kernel void k(global {declared} *a, int n) {{ {line} }}"
    buffer = np.zeros(64, "u1").view("u1" if declared == "uchar" else "f4")
    assert as_data(found(source, buffer, 5, items=1)[0])["element"] == element


def test_a_rule_for_one_use_of_an_undefined_value_leaves_the_others():
    source = """void known(global int *a, int x) { if (x) a[0] = 1; }
    kernel void k(global int *a) { int x; known(a, x);
        if (x) a[1] = 1; }"""
    [finding] = found(source, np.zeros(2, "i4"), items=1, allow="uninitialized@known")
    assert finding.steps[0].site.line == 3


def test_an_object_shows_the_members_of_its_base():
    source = """template <int N, int M> struct Base { int at; }; struct Index : Base<1, 2> {};
    kernel void k(global int *a) { Index i; i.at = 5;
        a[i.at] = 0; }"""
    [finding] = found(source, np.zeros(2, "i4"), items=1, flags=["-g", "-cl-std=CLC++2021"])
    assert values(finding)[0]["i"] == "{{at = 5}}"
