"""What the processes of its command tell `spirvm exec`: lines of JSON, through a named pipe.

Unlike a file, a pipe needs no room on a disk.
"""

import os
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from spirvm.runtime.output import to_stderr
from spirvm.runtime.settings import TALLY_VARIABLE

if TYPE_CHECKING:
    from spirvm.diagnostics.records import Record

PATH = os.environ.get(TALLY_VARIABLE)


class Found(NamedTuple):
    process: int
    record: "Record"
    stderr: tuple[int, int] | None  # the device and inode that the process wrote it to


class Allowed(NamedTuple):
    record: "Record"
    rules: list[str]


class Checked(NamedTuple):
    pattern: str  # of --check-kernels, which a launch has matched


class Captured(NamedTuple):
    path: str  # empty if the launch could not be saved
    patterns: list[str]  # of --capture-kernels, which it matched


class FailedCall(NamedTuple):
    function: str
    error: str
    reason: str
    site: str


class GaveUp(NamedTuple):
    what: str


class Running(NamedTuple):
    """What a long launch has not yet told, in case its process ends first."""

    launch: str
    process: int
    kernel: str
    findings: list["Record"]  # since the launch's last message
    printed: str  # all of it, a character a byte
    incomplete: tuple[str, ...]


class Ended(NamedTuple):
    launch: str


class Allocated(NamedTuple):
    """A leak, unless `Freed` follows."""

    allocation: str
    process: int
    record: "Record"


class Freed(NamedTuple):
    allocation: str


class Ran(NamedTuple):
    kernel: str
    seconds: float
    interpreted: str | None  # why, or None if it finished natively


Message = (
    Allocated
    | Freed
    | Found
    | Allowed
    | Checked
    | Captured
    | FailedCall
    | GaveUp
    | Running
    | Ended
    | Ran
)


@cache
def _tell_of_failure(reason: str | None) -> None:
    to_stderr(f"spirvm: warning: the exit status of `spirvm exec` will miss findings: {reason}")


def send(message: Message) -> None:
    """No descriptor stays open, since the host may close or reuse any."""
    if not PATH:
        return
    import fcntl
    import json

    # The first newline ends whatever a killed process left of its message.
    line = f"\n{json.dumps([type(message).__name__, *message])}\n".encode()
    try:
        with open(os.open(PATH, os.O_WRONLY | os.O_NONBLOCK), "wb") as pipe:
            os.set_blocking(pipe.fileno(), True)
            fcntl.flock(pipe, fcntl.LOCK_EX)
            try:
                pipe.write(line)
                pipe.flush()
            finally:  # closing would not do, if another thread has forked
                fcntl.flock(pipe, fcntl.LOCK_UN)
    except OSError as error:
        _tell_of_failure(error.strerror)
