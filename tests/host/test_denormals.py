"""Standing in for a device that flushes denormals."""

import os
import subprocess
import sys

import numpy as np
import pytest

import spirvm
from tests.support import compile_cl

TINY, LEAST = 2.0**-140, 2.0**-126
SOURCE = """kernel void k(global float *all, global double *wide, global const float *in) {
    global float *out = all + 8 * get_global_id(0);
    float tiny = in[2 * get_global_id(0)], least = in[2 * get_global_id(0) + 1];
    out[0] = tiny * 0x1p30f;
    out[1] = least / -2;
    out[2] = tiny > 0;
    out[3] = sqrt((float2)(tiny, 1)).x;
    out[4] = ldexp(least, -1);
    out[5] = least * 1;
    out[6] = tiny;
    out[7] = fabs(-tiny);
    wide[get_global_id(0)] = least * 0x1p-920;
}"""
KEPT = np.float32([2.0**-110, -LEAST / 2, 1, 2.0**-70, LEAST / 2, LEAST, TINY, TINY])
FLUSHED = np.float32([0, -0.0, 0, 0, 0, LEAST, TINY, TINY])


@pytest.mark.parametrize("items", [1, 3])
@pytest.mark.parametrize(
    ("denormals", "options", "expected"),
    [
        ("keep", "-cl-denorms-are-zero", KEPT),
        ("as-built", "", KEPT),
        ("as-built", "-cl-denorms-are-zero", FLUSHED),
        ("as-built", "-cl-fast-relaxed-math", FLUSHED),
        ("flush", "", FLUSHED),
    ],
)
def test_only_arithmetic_on_floats_is_flushed(denormals, options, expected, items, producer):
    program = spirvm.load(compile_cl(SOURCE, producer), options=options)
    for setting, wanted in ((denormals, expected), ("keep", KEPT)):
        out, wide = np.ones(8 * items, np.float32), np.zeros(items)
        given = np.float32([TINY, LEAST] * items)
        program.run("k", out, wide, given, global_size=items, denormals=setting)
        assert out.tobytes() == wanted.tobytes() * items
        assert wide.tolist() == [2.0**-1046] * items


@pytest.mark.parametrize(("denormals", "has"), [("as-built", 1), ("flush", 0)])
def test_a_device_that_always_flushes_says_so(denormals, has):
    script = """from spirvm import cl
[device] = cl.clGetDeviceIDs(cl.clGetPlatformIDs()[0], cl.CL_DEVICE_TYPE_ALL)
print(cl.clGetDeviceInfo(device, cl.CL_DEVICE_SINGLE_FP_CONFIG) & cl.CL_FP_DENORM)"""
    environment = os.environ | {"SPIRVM_DENORMALS": denormals}
    assert int(subprocess.check_output([sys.executable, "-c", script], env=environment)) == has


def test_the_compiled_tier_does_not_keep_what_the_interpreter_flushes():
    source = "kernel void k(global float2 *x) { x->x = dot(*x, (float2)0x1p30f); }"
    x = np.float32([TINY, TINY])
    spirvm.load(compile_cl(source)).run("k", x, global_size=1, denormals="flush", engine="native")
    assert x[0] == 0
