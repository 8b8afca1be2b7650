"""`diff` does not blame a compiler for a source that breaks the rules on aliasing."""

import pytest

from tests.support import spirvm_command
from tests.verify.comparing import build, pair, report

PUNNING = """__attribute__((noinline)) int both(global int *n, global float *x) {
    *n = 1;
    *x = 2;
    return *n;
}
kernel void k(global int *a) {
    size_t i = get_global_id(0);
    a[i] = both(a + i, (global float *)a + i);
}"""
RESTRICT = """void step(global int *restrict to, global const int *restrict from) {
    *to = *from + 1;
    *to += *from;
}
kernel void k(global int *a) { step(a + get_global_id(0), a + get_global_id(0)); }"""
LAUNCH = ("--global", 4, "zeros:i32:4")


def builds(folder, source, producer):
    return [build(folder / f"O{n}.spv", source, producer=producer, level=n) for n in (0, 2)]


def test_type_punning_is_named(tmp_path, producer):
    words = "diff", *builds(tmp_path, PUNNING, producer), *LAUNCH
    [comparison] = report(*words)["comparisons"]
    punning = comparison["type_punning"]
    assert comparison["verdict"] == "differ"
    assert (punning["write"]["type"], punning["read"]["type"]) == ("float", "int")
    assert punning["read"]["site"]["line"] == (4 if producer == "translator" else None)
    assert "the source may be at fault: it writes bytes as float" in spirvm_command(*words).stdout


def test_broken_restrict_is_the_sources_fault(tmp_path, producer):
    text = spirvm_command("diff", *builds(tmp_path, RESTRICT, producer), *LAUNCH).stdout
    assert "error[broken-restrict]" in text and "optimisers rely on restrict" in text


@pytest.mark.parametrize(
    "body",
    [
        "union { int n; float x; } u; u.x = 2; a[i] = u.n",
        "struct { int n; float x; } s; s.x = 2; s.n = 1; a[i] = s.n + s.x",
        "float x = 2; a[i] = ((uchar *)&x)[3]",
    ],
)
def test_legal_views_are_not_called_punning(tmp_path, body):
    modules = pair(tmp_path, "global int *a", f"{body};", f"{body} + 1;", {}, {"level": 2})
    [comparison] = report("diff", *modules, *LAUNCH)["comparisons"]
    assert (comparison["verdict"], comparison["type_punning"]) == ("differ", None)
