"""The runtime's writes to the host's streams, and its calls of the host's functions."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache


def _to_python_stdout(data: bytes) -> None:
    stream = sys.stdout
    if stream is None:
        return
    stream.flush()
    if hasattr(stream, "buffer"):
        stream.buffer.write(data)
    else:
        stream.write(data.decode(errors="replace"))
    stream.flush()


stdout_writer: Callable[[bytes], None] = _to_python_stdout  # the ICD puts C's stream here


def to_stdout(data: bytes) -> None:
    try:
        stdout_writer(data)
    except BrokenPipeError:  # its reader wants no more
        pass
    except (OSError, ValueError) as error:  # which is not the kernel's fault
        _tell_of_loss(getattr(error, "strerror", None) or str(error))


@cache
def _tell_of_loss(reason: str) -> None:
    to_stderr(f"spirvm: warning: printf's output is lost: {reason}")


def to_stderr(text: str) -> None:
    if sys.stderr is not None:
        with suppress(OSError, ValueError):
            sys.stderr.write(text + "\n")
            sys.stderr.flush()


def report_exception(heading: str, error: BaseException) -> None:
    import traceback

    to_stderr(f"spirvm: {heading}\n" + "".join(traceback.format_exception(error)).rstrip())


def call_host(callback: Callable[..., object], *arguments: object) -> None:
    """A callback has no caller to raise to."""
    try:
        callback(*arguments)
    except Exception as error:
        report_exception("a callback raised an exception", error)
