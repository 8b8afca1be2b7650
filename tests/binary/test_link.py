"""Linking what the compilers emit."""

import subprocess

import numpy as np
import pytest

import spirvm
from spirvm.binary.link import link
from tests.support import Out

PAIR = "typedef struct { int a; float b; } Pair;"
CALLER = f"""{PAIR}
extern constant int table[4];
extern global int calls;
Pair twice(Pair pair);
kernel void k(global int *out) {{
    Pair pair = {{ table[get_global_id(0) + 2], 0.5f }};
    pair = twice(pair);
    out[0] = pair.a + pair.b + calls;
}}"""
LIBRARY = f"""{PAIR}
constant int table[4] = {{ 1, 2, 30, 4 }};
global int calls = 100;
Pair twice(Pair pair) {{
    atomic_inc(&calls);
    pair.a *= 2 + get_global_id(0);
    pair.b *= 2;
    return pair;
}}"""


@pytest.mark.parametrize("other", ["translator", "backend"])
@pytest.mark.parametrize("order", [1, -1])
def test_functions_and_variables_cross_modules(run, compile_cl, producer, other, level, order):
    modules = [compile_cl(CALLER, producer, level), compile_cl(LIBRARY, other, level)]
    ran = run(link(modules[::order]), Out("i4", 1))
    assert (ran.findings, ran.outputs[0][0]) == ([], 162)


def test_an_import_may_see_an_array_as_another_type(run, compile_cl):
    kernel = "extern constant int table[]; kernel void k(global int *p) { *p = table[*p + 2]; }"
    modules = [compile_cl(kernel, "backend"), compile_cl(LIBRARY)]
    assert run(link(modules), Out("i4", 1)).outputs[0][0] == 30


def test_a_library_keeps_its_imports_and_the_result_is_valid(run, compile_cl):
    sources = (
        "int f(int); kernel void k(global int *p) { *p = f(*p + get_global_id(0)); }",
        "int g(int); int f(int x) { return g(x) + 1; }",
        "int g(int x) { return x * 3 + get_global_id(0); }",
    )
    first, second, third = (compile_cl(source, lines=False) for source in sources)
    library = link([first, second])
    with pytest.raises(spirvm.Unsupported, match="calls 'g', which the module imports"):
        spirvm.load(library)
    whole, cell = link([library, third]), np.array([5], "i4")
    subprocess.run(["spirv-val", "-"], input=whole, check=True)
    run(whole, cell)
    assert cell[0] == 16


def test_the_helpers_that_a_compiler_makes_may_repeat(run, compile_cl, producer):
    body = "(uint x) { return __builtin_bswap32(x); }"
    kernel = f"uint f(uint); uint g{body} kernel void k(global uint *p) {{ *p = f(*p) + g(*p); }}"
    cell = np.array([1], "u4")
    run(link([compile_cl(kernel, producer), compile_cl(f"uint f{body}", producer)]), cell)
    assert cell[0] == 2 << 24


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("int f() { return 1; }", "int f() { return 2; }", "'f' is defined twice: in input 1 and"),
        ("kernel void k() {}", "kernel void k() {}", "kernel 'k' is defined twice"),
        (
            "int f(int); int g() { return f(1); }",
            "int f(float x) { return 1; }",
            r"'f' is a function i32\(i32\) in input 1, but a function i32\(f32\) in input 2",
        ),
        (
            "extern global long v; long g() { return v; }",
            "global int v = 1;",
            "'v' is a variable of CrossWorkgroup i64 in input 1, but a variable of .* i32",
        ),
        ("int v(); int g() { return v(); }", "global int v = 1;", "a function .* but a variable"),
    ],
)
def test_a_clash_names_the_symbol_and_the_inputs(compile_cl, first, second, message):
    with pytest.raises(spirvm.InvalidModule, match=message):
        link([compile_cl(first), compile_cl(second)])


def test_address_widths_must_agree(compile_cl):
    with pytest.raises(spirvm.InvalidModule, match=r"Physical32 .* Physical64"):
        link([compile_cl("void f() {}", address_bits=32), compile_cl("void g() {}")])


def test_a_variable_that_nothing_exports_is_refused(compile_cl):
    kernel = "extern global int v; kernel void k(global int *p) { *p = v; }"
    with pytest.raises(spirvm.InvalidModule, match="'v' is imported but not linked"):
        spirvm.load(link([compile_cl(kernel), compile_cl("void f() {}")]))
