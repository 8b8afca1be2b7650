import numpy as np
import pytest

import spirvm
from tests.support import Out, run

PRAGMA = "#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable\n"
STEPS = f"""{PRAGMA}typedef int Step(int);
int next(int x) {{ return x + 1; }}
int twice(int x) {{ return 2 * x; }}
float other(float x) {{ return x; }}
kernel void k(global int *x) {{
    Step *step = next;
    if (get_global_id(0) & 1) step = ODD;
    x[get_global_id(0)] = step(x[get_global_id(0)]);
}}"""


@pytest.mark.parametrize("bits", [32, 64])
def test_each_work_item_calls_its_own_function(level, bits):
    x = np.int32([10, 20, 30, 40])
    ran = run(STEPS, x, items=4, level=level, defines={"ODD": "twice"}, address_bits=bits)
    assert (ran.findings, x.tolist()) == ([], [11, 40, 31, 80])


@pytest.mark.parametrize(
    ("pointer", "kind", "words"),
    [
        ("0", "null-pointer", "null function pointer"),
        ("(Step*)(ulong)x", "out-of-bounds", "no function of the call's type"),
        ("(Step*)other", "out-of-bounds", "no function of the call's type"),
        ("(Step*)((ulong)step+1)", "out-of-bounds", "no function of the call's type"),
    ],
)
def test_a_call_through_a_bad_pointer_is_a_finding(pointer, kind, words):
    x = np.int32([10, 20, 30, 40])
    [finding] = run(STEPS, x, items=4, defines={"ODD": pointer}).findings
    assert (finding.kind, finding.occurrences, finding.steps[0].site.line) == (kind, 2, 9)
    assert words in finding.message
    assert x[::2].tolist() == [11, 31]


def test_a_pointer_with_no_value_is_one_finding():
    ran = run(STEPS.replace("= next", ""), Out("i4", 4), items=4, defines={"ODD": "twice"})
    assert [(f.kind, f.occurrences) for f in ran.findings] == [("uninitialized", 2)]


def test_a_fault_in_the_callee_has_the_call_on_its_stack():
    source = STEPS.replace("2 * x", "2 / x")
    [finding] = run(source, Out("i4", 4), items=4, defines={"ODD": "twice"}).findings
    site = finding.steps[0].site
    assert [(s.function, s.line) for s in (site, *site.callers)] == [("twice", 4), ("k", 9)]


NESTED = f"""{PRAGMA}typedef int Step(int);
Step *global inner;
int next(int x) {{ return x + 1; }}
int outer(int x) {{ return 2 * inner(x); }}
int missing(int x);
kernel void choose(int which) {{ inner = which == 0 ? next : which == 1 ? outer : missing; }}
kernel void k(global int *x) {{
    Step *volatile step = outer;
    x[0] = step(x[0]);
}}"""


@pytest.mark.parametrize(("which", "refusal"), [(0, None), (1, "recursion"), (2, "imports it")])
def test_a_target_that_cannot_run_matters_only_when_it_is_called(compile_cl, which, refusal):
    program, x = spirvm.load(compile_cl(NESTED)), np.int32([4])
    program.run("choose", np.int32(which), global_size=1)
    if refusal:
        with pytest.raises(spirvm.Unsupported, match=refusal):
            program.run("k", x, global_size=1)
    else:
        program.run("k", x, global_size=1)
        assert x[0] == 10
