"""C99 6.7.4: `inline` alone defines a function within its file, and with `extern` for all."""

import pytest

from spirvm.binary.link import link
from tests.support import Out, compile_cl, run

HEADER = "inline int twice(int x) { return 2 * x; }\n"


def test_every_kind_of_inline_function_has_a_body(producer):
    source = f"""{HEADER}
    extern inline int thrice(int x) {{ return 3 * x; }}
    static inline int next(int x) {{ return x + 1; }}
    __inline__ __attribute__((overloadable)) int square(int x) {{ return x * x; }}
    kernel void k(global int *a) {{ a[0] = square(twice(thrice(next(a[0])))); }}"""
    assert run(source, Out("i4", 1), producer=producer).outputs[0][0] == 36


@pytest.mark.parametrize("external", ["", "extern inline int twice(int);"])
def test_files_that_share_an_inline_function_link(external):
    library = f"{HEADER}{external} extern inline int cube(int x) {{ return twice(x * x * x); }}"
    caller = HEADER + "int cube(int); kernel void k(global int *a) { a[0] = twice(cube(3)); }"
    module = link([compile_cl(library), compile_cl(caller)])
    assert run(module, Out("i4", 1)).outputs[0][0] == 108
