"""A host may use and release compiled kernels in its last destructors."""

import subprocess
import sys
from pathlib import Path

from tests.support import compile_cl

SOURCE = """kernel void increment(global int *x) { x[get_global_id(0)] += 1; }
kernel void twice(global int *x) { x[get_global_id(0)] *= 2; }"""


def test_native_code_is_left_alone_once_llvm_has_shut_down(tmp_path):
    source, host = Path(__file__).with_name("late.c"), tmp_path / "host"
    subprocess.run(["cc", source, "-o", host, "-lOpenCL"], check=True)
    command = ["-m", "spirvm", "exec", "--engine", "native", "timeout", "-sKILL", "100", host]
    done = subprocess.run([sys.executable, *command], input=compile_cl(SOURCE), capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"1\n2\n")
    assert done.stderr.count(b"in the interpreter") == done.stderr.count(b"process exits") == 1
