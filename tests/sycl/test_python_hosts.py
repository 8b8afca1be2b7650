"""A Python host whose extension calls OpenCL from threads of its own, and after Python's end."""

import subprocess
import sys
from pathlib import Path

HOST = """import ctypes, signal, sys
signal.alarm(100)
extension = ctypes.PyDLL(sys.argv[1])
print(extension.submit(), flush=True)
extension.allocate()"""


def test_it_does_not_deadlock_and_frees_quietly(tmp_path):
    source, library = Path(__file__).with_name("extension.c"), tmp_path / "extension.so"
    flags = ["-shared", "-fPIC", "-pthread"]
    subprocess.run(["cc", *flags, source, "-o", library, "-lOpenCL"], check=True)
    command = [sys.executable, "-m", "spirvm", "exec", sys.executable, "-c", HOST, library]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "0\nfreed with 0\n", "")
