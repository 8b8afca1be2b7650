"""The declarations agree with the Khronos headers that the system has."""

import re
import subprocess

import pytest

from spirvm import cl
from spirvm.cl import registry
from spirvm.icd.slots import DISPATCH_TABLE, ERRCODE_ARITY

HEADERS = "#define CL_TARGET_OPENCL_VERSION 300\n#include <CL/cl_icd.h>\n#include <CL/cl_ext.h>\n"
# Older headers hold other drafts of command buffers. tests/icd/extensions.c calls these from C.
DRAFT = re.compile(r"clCommand\w+KHR|\w*Mutable\w*|\w*MUTABLE_DISPATCH_CONFIG\w*")


def cc(source, *options):
    done = subprocess.run(
        ["cc", "-xc", "-", *options], input=source, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def declared():
    return cc(HEADERS, "-E", "-P")


def test_constants():
    checks = [
        f'#ifdef {name}\n_Static_assert({name} == {getattr(cl, name)}, "{name}");\n#endif\n'
        for name in dir(cl)
        if name.startswith("CL_") and not DRAFT.fullmatch(name)
    ]
    assert len(checks) > 400
    cc(HEADERS + "".join(checks), "-fsyntax-only")


def test_the_order_of_the_dispatch_table():
    checks = [
        f'_Static_assert(__builtin_offsetof(cl_icd_dispatch, {name}) == {8 * index}, "{name}");\n'
        for index, name in enumerate(DISPATCH_TABLE[:149])
    ]
    cc(HEADERS + "".join(checks), "-fsyntax-only")
    assert DISPATCH_TABLE[149:] == ["clGetKernelSuggestedLocalWorkSize"]


def test_each_function_takes_as_many_arguments_as_in_c(declared):
    ours = ERRCODE_ARITY | {name: entry.arity for name, entry in registry.entries().items()}
    flat = re.sub(r"\(\s*\*\s*\w+\)\s*\([^()]*\)", "callback", declared)
    theirs = {
        name: 0 if parameters.strip() == "void" else parameters.count(",") + 1
        for name, parameters in re.findall(r"\b(cl[A-Z]\w+)\s*\(([^()]*)\)", flat)
    }
    shared = {name for name in ours.keys() & theirs.keys() if not DRAFT.fullmatch(name)}
    assert len(shared) > 100
    assert {name: ours[name] for name in shared} == {name: theirs[name] for name in shared}
