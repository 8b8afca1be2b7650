"""A file that all the processes of `spirvm exec`'s command add lines to."""

import os
import sys

from spirvm.runtime.output import to_stderr


class Appender:
    """It keeps no descriptor open, since the host may close or reuse any."""

    def __init__(self, path: str) -> None:
        self.path, self.failed = path, False

    def write(self, lines: str) -> None:
        if self.failed or sys.is_finalizing():
            return
        if self.path == "-":
            to_stderr(lines)
            return
        try:
            with open(os.open(self.path, os.O_WRONLY | os.O_APPEND), "wb") as file:
                file.write(lines.encode(errors="backslashreplace") + b"\n")
        except OSError as error:
            self.failed = True
            to_stderr(f"spirvm: nothing more is written to {self.path!r}: {error.strerror}")
