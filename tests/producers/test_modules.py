"""A module from each producer but clang's OpenCL C. `rebuild.sh` makes them."""

from pathlib import Path

import numpy as np
import pytest

from tests.support import Out, run


def module(name):
    return Path(__file__).with_name(f"{name}.spv").read_bytes()


def kinds(ran):
    return [finding.kind for finding in ran.findings]


@pytest.mark.parametrize("name", ["zig", "mlir"])
def test_saxpy(name):
    x, y = np.arange(8, dtype="f4"), np.ones(8, "f4")
    assert run(module(name), y, x, np.float32(2), items=8).findings == []
    assert y.tolist() == [2 * i + 1 for i in range(8)]
    assert set(kinds(run(module(name), y, x, np.float32(2), items=9))) == {"out-of-bounds"}


def test_hip():
    data = np.arange(8, dtype="f4")
    assert run(module("hip"), data, items=8).findings == []
    assert data.tolist() == [7, 6, 5, 4, 3, 2, 1, 0]
    assert kinds(run(module("hip"), data, items=4)) == ["uninitialized"]


def test_openmp_offload():
    ran = run(module("openmp"), None, np.int64(11), Out("i4", 11), items=8, group=4)
    assert ran.outputs[0].tolist() == [2 * i for i in range(11)]
    # clang casts what __kmpc_alloc_shared gives to a private pointer, and that memory is global.
    assert set(kinds(ran)) == {"pointer-misuse"}
    short = run(module("openmp"), None, np.int64(12), Out("i4", 11), items=8, group=4)
    assert set(kinds(short)) == {"pointer-misuse", "out-of-bounds"}


def test_virtual_calls_in_cxx_for_opencl():
    ran = run(module("cxx"), Out("i4", 6), items=6)
    assert (ran.findings, ran.outputs[0].tolist()) == ([], [0, 1, 20, 9, 40, 25])
