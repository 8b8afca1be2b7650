"""The program that the Khronos CTS calls, called as the CTS calls it."""

import os
import subprocess
import sys

import numpy as np
import pytest

from spirvm.icd import offline_compiler
from tests.support import ROOT, Out

DEVICE = """# OpenCL device info affecting SPIR-V offline compilation:
CL_DEVICE_ADDRESS_BITS={bits}
CL_DEVICE_EXTENSIONS="cl_khr_fp64 cl_khr_subgroups"
CL_DEVICE_NAME="a device"
"""
SOURCE = """
#ifndef VALUE
#define VALUE 0
#endif
kernel void facts(global int *out) {
    out[0] = VALUE; out[1] = __OPENCL_C_VERSION__; out[2] = sizeof(size_t);
#if defined(cl_khr_subgroups) && !defined(cl_khr_fp16)
    out[3] = 1;
#endif
#ifdef __opencl_c_generic_address_space
    out[4] = 1;
#endif
}"""


@pytest.fixture
def words(tmp_path):
    def make(*options, source=SOURCE, bits=64, output="k.spv64"):
        (tmp_path / "k.cl").write_text(source)
        (tmp_path / "device.txt").write_text(DEVICE.format(bits=bits))
        files = {"source": "k.cl", "output": output, "cl-device-info": "device.txt"}
        named = [f"--{name}={tmp_path / file}" for name, file in files.items()]
        return ["--mode=spir-v", *named, *["--"] * bool(options), *options]

    return make


@pytest.fixture
def compiler(words, monkeypatch):
    def call(*options, **files):
        monkeypatch.setattr(sys, "argv", ["spirvm-offline-compiler", *words(*options, **files)])
        return offline_compiler.main()

    return call


@pytest.mark.parametrize(
    ("options", "bits", "expected"),
    [
        ((), 32, [0, 120, 4, 1, 0]),
        (("-D", "VALUE=(3 + 4)", "-cl-fp64-enable", "-cl-std=CL3.1"), 64, [7, 300, 8, 1, 1]),
        (("-DVALUE=5 -cl-std=CL3.0",), 64, [5, 300, 8, 1, 1]),
    ],
)
def test_the_module_follows_the_options_and_the_device(
    compiler, run, tmp_path, options, bits, expected
):
    assert compiler(*options, bits=bits) == 0
    ran = run((tmp_path / "k.spv64").read_bytes(), Out(np.int32, 5))
    assert ran.outputs[0].tolist() == expected


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"source": "kernel void k() { nonsense; }"}, "undeclared identifier 'nonsense'"),
        ({"bits": 16}, "CL_DEVICE_ADDRESS_BITS"),
        ({"output": "k.cl"}, "would replace the source"),
        ({"output": "k.cl/k.spv64"}, "cannot write"),
    ],
)
def test_a_failure_is_explained_and_leaves_no_module(compiler, tmp_path, capsys, files, message):
    assert compiler(**files) == 1
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["device.txt", "k.cl"]


def test_a_second_call_needs_neither_numpy_nor_a_compiler_run(words, tmp_path):
    command = ["-m", offline_compiler.__name__, *words()]
    options = {"cwd": ROOT, "env": os.environ | {"SPIRVM_CACHE": str(tmp_path / "cache")}}
    subprocess.run([sys.executable, *command], check=True, **options)
    first = (tmp_path / "k.spv64").read_bytes()
    (tmp_path / "k.spv64").unlink()
    crippled = (
        "import sys; sys.modules['numpy'] = sys.modules['click'] = None;"
        "sys.modules['spirvm.diagnostics'] = None;"
        "import frontends.compiler; frontends.compiler.execute = None;"
        f"from {offline_compiler.__name__} import main; sys.exit(main())"
    )
    subprocess.run([sys.executable, "-c", crippled, *command[2:]], check=True, **options)
    assert (tmp_path / "k.spv64").read_bytes() == first
