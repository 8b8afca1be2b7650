import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, compile_cl

KERNELS = """
kernel void increment(global int *x) { x[get_global_id(0)] += 1; }
kernel void add_one(global float *x) { *x += 1.0f; }
kernel void say(global int *x) { printf("kernel %d\\n", *x); }
kernel void spin(global volatile int *x) { for (uint i = 1; *x == 0; i++) if (!i) *x = 1; }
"""


@pytest.fixture(scope="session")
def module(tmp_path_factory):
    path = tmp_path_factory.mktemp("module") / "kernels.spv"
    path.write_bytes(compile_cl(KERNELS))
    return path


@pytest.fixture(scope="session")
def build_c(tmp_path_factory):
    def build(source):
        program = tmp_path_factory.mktemp("c") / "host"
        libraries = ["-lOpenCL", "-lm", "-pthread"]
        subprocess.run(["cc", source, "-o", program, *libraries], check=True)
        return program

    return build


@pytest.fixture(scope="session")
def c_host(build_c):
    return build_c(Path(__file__).with_name("host.c"))


@pytest.fixture(scope="session")
def spirvm():
    """Runs the command line as a process. Keywords are environment variables."""

    def call(*words, **variables):
        command = [sys.executable, ROOT / "cli.py", *map(str, words)]
        environment = os.environ | variables
        return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)

    return call
