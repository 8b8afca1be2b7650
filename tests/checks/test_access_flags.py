"""What the host's flags and a kernel's access qualifiers rule out, beside innocent twins."""

from itertools import combinations_with_replacement

import numpy as np
import pytest

from spirvm import cl
from tests.runtime.test_host_mistakes import Host
from tests.support import compile_cl, run

SOURCE = """#pragma OPENCL EXTENSION __cl_clang_bitfields : enable
typedef struct { int low : 4, high : 4; } Bits;
#define KERNEL(name, body) kernel void name(global int *x, int n, int m) { body; }
KERNEL(add, *x += m)
KERNEL(count, atomic_inc(x))
KERNEL(vector, vstore2(vload2(1, x), 0, x))
KERNEL(swap, *(global int4 *)x = ((global int4 *)x)[1].wzyx)
KERNEL(put, *x = m)
KERNEL(component, ((global int4 *)x)->y = m; ((global int4 *)x)[1].xz = m;
       ((global int4 *)x)[2].wzyx = m)
KERNEL(field, ((global Bits *)x)->high = m)
"""


@pytest.mark.parametrize("flags", [cl.CL_MEM_WRITE_ONLY, cl.CL_MEM_READ_WRITE])
def test_a_write_only_buffer_may_only_be_written(flags, producer, level):
    for name in ("add", "count", "vector", "swap", "put", "component", "field"):
        host = Host()
        host.program = cl.clCreateProgramWithIL(host.context, compile_cl(SOURCE, producer, level))
        cl.clBuildProgram(host.program)
        buffer = cl.clCreateBuffer(host.context, flags | cl.CL_MEM_COPY_HOST_PTR, 64, bytes(64))
        host.launch(host.a, name, buffer, items=1)
        faulty = flags == cl.CL_MEM_WRITE_ONLY and name in ("add", "count", "vector", "swap")
        assert (name, host.kinds()) == (name, ["write-only-read"] * faulty)


@pytest.mark.parametrize(
    ("a", "b"), [*combinations_with_replacement(["read_only", "write_only", "read_write"], 2)]
)
def test_one_image_may_be_passed_twice_only_with_one_qualifier(a, b):
    source, image = f"kernel void k({a} image2d_t a, {b} image2d_t b) {{}}", np.zeros((2, 2), "f4")
    assert [each.kind for each in run(source, image, image).findings] == ["image-misuse"] * (a != b)
    assert run(source, image, image.copy()).findings == []
