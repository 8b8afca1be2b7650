"""Builds the shim. setup.py runs this file too, so it imports only the standard library."""

import errno
import hashlib
import os
import platform
import shlex
import subprocess
import tempfile
from pathlib import Path

SOURCE = Path(__file__).with_name("shim.c")
_FLAGS = "-O2 -std=gnu11 -shared -fPIC -fvisibility=hidden -Wl,-z,nodelete -pthread".split()
_DIGEST_BYTES = 32


class NotBuilt(Exception):
    """The text says what is missing."""


def file_name() -> str:
    """It names the source, so that a library from other source is never taken for this one."""
    return f"shim-{platform.machine()}-{hashlib.sha256(SOURCE.read_bytes()).hexdigest()[:16]}.so"


def is_intact(path: Path) -> bool:
    """Loading a library that was cut short crashes the host, so each ends with its own digest."""
    try:
        data = path.read_bytes()
    except OSError:
        return False
    return hashlib.sha256(data[:-_DIGEST_BYTES]).digest() == data[-_DIGEST_BYTES:]


def build(folder: Path) -> Path:
    """Raises NotBuilt, or OSError if the folder cannot be written."""
    try:
        compiler = shlex.split(os.environ.get("CC", "")) or ["cc"]
    except ValueError as error:
        raise NotBuilt(f"the OpenCL driver needs a C compiler, and CC is bad: {error}") from None
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        made = Path(scratch, "shim.so")
        command = [*compiler, *_FLAGS, str(SOURCE), "-o", str(made), "-ldl", "-lm"]
        environment = os.environ | {"TMPDIR": os.path.abspath(scratch), "LC_ALL": "C"}
        try:
            done = subprocess.run(
                command, capture_output=True, text=True, errors="replace", env=environment
            )
        except OSError:
            raise NotBuilt(
                f"the OpenCL driver needs a C compiler, and {compiler[0]!r} cannot be run:"
                " install one, or name it in CC"
            ) from None
        for code in (errno.ENOSPC, errno.EDQUOT):
            if done.returncode and os.strerror(code) in done.stderr:
                raise OSError(code, os.strerror(code), str(folder))
        if done.returncode or not made.exists():
            raise NotBuilt(
                f"the C compiler could not build the OpenCL driver\n{done.stderr}".strip()
            )
        data = made.read_bytes()
        made.write_bytes(data + hashlib.sha256(data).digest())
        return made.replace(folder / file_name())
