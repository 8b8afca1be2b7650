"""Standard streams that remember a failure instead of raising it.

A command then goes on to fill the other stream, and ends with the status that it has earned.
"""

import errno
import io
import os
import select
import sys
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class Forgiving(io.FileIO):
    failure: OSError | None = None

    def write(self, data: "ReadableBuffer", /) -> int:
        while not self.failure:
            try:
                return os.write(self.fileno(), data)
            except BlockingIOError:
                select.select([], [self], [])
            except OSError as error:
                self.failure = error
        return memoryview(data).nbytes

    @property
    def loss(self) -> str | None:
        """Why output was lost. A reader that left, such as `head`, wanted no more."""
        return self.failure.strerror if self.failure and self.failure.errno != errno.EPIPE else None


def _forgiving(stream: TextIO | None, number: int) -> tuple[Forgiving, TextIO]:
    if stream is None:  # it is closed: writes must fail, and no file may take its number
        if (opened := os.open(os.devnull, os.O_RDONLY)) != number:
            os.dup2(opened, number)
            os.close(opened)
    raw = Forgiving(number, "w", closefd=False)
    encoding, errors = (stream.encoding, stream.errors) if stream else ("utf-8", "replace")
    return raw, io.TextIOWrapper(io.BufferedWriter(raw), encoding, errors, line_buffering=True)


class Streams:
    """Making one replaces `sys.stdout` and `sys.stderr`."""

    def __init__(self) -> None:
        self.out, sys.stdout = _forgiving(sys.stdout, 1)
        self.err, sys.stderr = _forgiving(sys.stderr, 2)

    def lost_output(self) -> bool:
        """Flushes both, and says so if stdout has failed."""
        sys.stdout.flush()
        if self.out.loss:
            sys.stderr.write(f"spirvm: error: cannot write to stdout: {self.out.loss}\n")
        sys.stderr.flush()
        return bool(self.out.loss or self.err.loss)
