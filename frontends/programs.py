"""Finds and runs an external program."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence

TIMEOUT = 600  # seconds; a compiler can loop for ever too


class ToolError(Exception):
    """An external program is missing or has failed."""


class ToolMissing(ToolError):
    """The message says what to install."""


class ToolFailed(ToolError):
    """`log` is what the program printed."""

    def __init__(self, log: str) -> None:
        super().__init__(log)
        self.log = log


def search_path() -> list[str]:
    """PATH, then this Python's own folder, so that a venv works without being activated."""
    return [*os.get_exec_path(), os.path.join(sys.prefix, "bin")]


def which(name: str) -> str | None:
    return shutil.which(name, path=os.pathsep.join(search_path()))


def execute(command: Sequence[str], stdin: bytes = b"") -> tuple[bytes, str]:
    """Returns the program's output and its log. Raises ToolFailed unless it succeeds."""
    name = os.path.basename(command[0])
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, timeout=TIMEOUT)
    except subprocess.TimeoutExpired:
        raise ToolFailed(f"{name} did not finish within {TIMEOUT} seconds") from None
    except (OSError, ValueError) as error:
        raise ToolFailed(f"cannot start {name}: {error}") from None
    log = done.stderr.decode(errors="replace")
    if done.returncode < 0:
        raise ToolFailed(f"{log}{name} crashed with signal {-done.returncode}")
    if done.returncode:
        raise ToolFailed(log.strip() or f"{name} failed with status {done.returncode}")
    return done.stdout, log
