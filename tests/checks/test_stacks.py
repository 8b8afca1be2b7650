"""A report leads from the instruction to the user's own line."""

import numpy as np
import pytest

import frontends
from spirvm.diagnostics import demangler
from spirvm.diagnostics.context import FindingContext
from spirvm.diagnostics.findings import in_context
from spirvm.diagnostics.names import function_name, kernel_name, with_names
from spirvm.diagnostics.render import as_data, render
from tests.support import Out, compile_cl, run, spirvm_command

ROW = np.arange(4, dtype=np.int32)
TWO_CALLERS = """int at(global const int *row, int column) { return row[column]; }
int left(global const int *row, int i) { return at(row, i - 1); }
int right(global const int *row, int i) { return at(row, i + 1); }
kernel void k(global const int *row, global int *out) {
    int i = get_global_id(0);
    out[i] = left(row, i);
    out[i] += right(row, i);
}"""


def stack(step):
    return [(site.function, site.line) for site in (step.site, *step.site.callers)]


def words(finding):
    bare = in_context(finding, FindingContext())
    return [line.split() for line in render(bare).splitlines()[1:]]


@pytest.mark.parametrize("level", [0, 2])
def test_two_callers_are_two_findings(level):
    findings = run(TWO_CALLERS, ROW, Out(np.int32, 4), items=4, level=level).findings
    assert [stack(finding.steps[0]) for finding in findings] == [
        [("at", 1), ("left", 2), ("k", 6)],
        [("at", 1), ("right", 3), ("k", 7)],
    ]
    assert words(findings[0])[2] == "program.cl:6 in 'k' out[i] = left(row, i);".split()
    callers = as_data(findings[1])["steps"][0]["callers"]
    assert [(c["function"], c["line"]) for c in callers] == [("right", 3), ("k", 7)]
    assert frontends.validate(compile_cl(TWO_CALLERS, level=level)) is None


def test_without_lines_the_functions_remain_and_the_wrapper_does_not():
    findings = run(TWO_CALLERS, ROW, Out(np.int32, 4), items=4, producer="backend").findings
    names = [[name for name, _ in stack(finding.steps[0])] for finding in findings]
    assert names == [["at", "left", "k"], ["at", "right", "k"]]


@pytest.mark.parametrize("attribute", ["", "__attribute__((noinline))"])
@pytest.mark.parametrize("producer", ["translator", "backend"])
def test_unrolled_calls_are_one_finding(producer, attribute):
    source = f"""{attribute} int at(global const int *row, int column) {{ return row[column]; }}
        kernel void k(global const int *row, global int *out) {{
            for (int j = 0; j < 4; j++) out[j] = at(row, 10 + 3 * j);
        }}"""
    [finding] = run(source, ROW, Out(np.int32, 4), producer=producer, level=2).findings
    assert finding.occurrences == 4


def test_the_deepest_stack_is_whole():
    calls = "".join(f"int f{n + 1}(global int *p) {{ return f{n}(p); }}\n" for n in range(195))
    source = f"int f0(global int *p) {{ return p[1]; }}\n{calls}"
    source += "kernel void k(global int *p) { *p = f195(p); }"
    [finding] = run(source, Out(np.int32, 1)).findings
    assert [line for _, line in stack(finding.steps[0])] == [*range(1, 198)]


def test_both_sides_of_a_race_and_an_origin_have_stacks():
    source = """void put(global int *p, int x) { *p = x; }
        int peek(int *p) { return *p; }
        kernel void k(global int *out) {
            if (get_global_id(0)) put(out, 1);
            else put(out, 2);
            int unset[2];
            if (peek(unset)) out[1] = 0;
        }"""
    found = {str(f.kind): f.steps for f in run(source, Out(np.int32, 2), items=2).findings}
    assert sorted(map(stack, found["data-race"])) == [
        [("put", 1), ("k", 4)],
        [("put", 1), ("k", 5)],
    ]
    assert [*map(stack, found["uninitialized"])] == [[("k", 7)], [("peek", 2), ("k", 7)]]


@pytest.mark.parametrize("level", [0, 2])
def test_the_users_line_comes_before_a_librarys(tmp_path, level):
    header = tmp_path / "include" / "sycl" / "grid.hpp"
    header.parent.mkdir(parents=True)
    header.write_text(
        "namespace grid { template <class T> T load(global T *p) { return *p; }\n"
        "template <class T> T at(global T *p, int i) { return load(p + i); } }"
    )
    source = f'#include "{header}"\nkernel void k(global int *p) {{\n*p = grid::at(p, 9);\n}}'
    module = compile_cl(source, level=level, standard="CLC++2021", options=["-g"])
    [finding] = run(module, Out(np.int32, 1)).findings
    assert finding.lines == (3,)
    assert [row[:5] for row in words(finding)[:3]] == [
        ["read", "program.cl:3", "in", "'k'", "work-item"],
        ["via", "grid.hpp:2", "in", "'grid::at<int>'", "template"],
        ["via", "grid.hpp:1", "in", "'grid::load<int>'", "namespace"],
    ]
    site = as_data(finding)["steps"][0]["site"]
    assert (site["line"], site["library"], site["function_name"]) == (1, True, "grid::load<int>")


def test_a_cpp_variable_is_shown_by_its_name():
    source = "namespace grid { global int cells[2]; } kernel void k(int i) { grid::cells[i] = 1; }"
    [finding] = run(source, 2, standard="CLC++2021").findings
    assert "of variable 'grid::cells'" in render(finding)


def test_cc_keeps_variables_on_request(tmp_path):
    (tmp_path / "k.cl").write_text(TWO_CALLERS)
    for flags, kept in ([], False), (["-g"], True):
        spirvm_command("cc", tmp_path / "k.cl", "-o", tmp_path / "k.spv", *flags)
        text = frontends.disassemble((tmp_path / "k.spv").read_bytes())
        assert ("DebugLocalVariable" in text) == kept


FUNCTIONS = {
    "plain": "plain",
    "_Znot_mangled": "_Znot_mangled",
    "_ZN4grid2atIiEET_PS1_i": "grid::at<int>",
    "_ZNK1AixEi": "A::operator[]",
    "_ZN1AlsEi": "A::operator<<",
    "_ZNK1AltERKS_": "A::operator<",
    "_ZNK1AcviEv": "A::operator int",
    "_ZNK1AptEv": "A::operator->",
    "_ZN12_GLOBAL__N_11fEv": "(anonymous namespace)::f",
    "_ZZ4mainENKUlN4sycl3_V12idILi1EEEE_clES2_": "main::{lambda#1}",
}


def test_a_function_is_named_as_it_was_declared():
    demangler.demangled(FUNCTIONS)
    assert {symbol: function_name(symbol) for symbol in FUNCTIONS} == FUNCTIONS


def test_no_two_kernels_look_alike():
    long = "_ZTS6KernelI90" + "x" * 89
    symbols = [
        "_ZTSZ4mainE5Named",
        "_ZTSZ4mainEUlN4sycl3_V12idILi1EEEE_",
        "_ZTSZ4mainEUlN4sycl3_V12idILi2EEEE_",
        "_ZTSZ4mainEUlN4sycl3_V12idILi1EEEE0_",
        "_Z4stepPf",
        "_Z4stepPd",
        f"{long}aE",
        f"{long}bE",
    ]
    demangler.demangled(symbols)
    names = [*map(kernel_name, symbols)]
    assert names[:2] == ["main::Named", "main::{lambda(sycl::id<1>)#1}"]
    assert names[-1].startswith("Kernel<...> [")
    assert (
        with_names("kernel '_Z4stepPf' calls '_Z4stepPd'") == "kernel 'step(float*)' calls 'step'"
    )
    assert len(set(names)) == len(symbols) and max(map(len, names)) < 90


def test_a_name_that_doubles_forty_times_stays_mangled(monkeypatch):
    monkeypatch.setattr(demangler, "_failures", [])
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    references = [f"S{digits[n // 36].strip('0')}{digits[n % 36]}_" for n in range(40)]
    bomb = "_Z1f1PIiiE" + "".join(f"S_I{each}{each}E" for each in references)
    assert demangler.demangled([bomb, "_Z5afterv", "_Z\n"]) == [bomb, "after()", "_Z\n"]
    assert demangler._failures == [bomb]


def test_a_long_symbol_that_is_no_name_is_only_clipped():
    assert function_name("_Z" + "<" * 200_000) == "_Z" + "<" * 22 + "..." + "<" * 36


def test_without_a_demangler_the_symbol_is_shown(monkeypatch):
    monkeypatch.setattr(demangler, "_failures", [])
    monkeypatch.setattr(demangler, "_python", lambda: "/nowhere/python")
    assert function_name("_Z6unseenv") == "_Z6unseenv"
