"""The results file: a header line, then a line of JSON for each result as it comes."""

import json
import math
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, BinaryIO

from spirvm.host.errors import BadInput
from spirvm.verify.corpus.jobs import Result

FORMAT, VERSION = "spirvm-results", 1
_LONGEST_LINE = 1 << 24
_FIELDS = {"key": str, "name": str, "exit_status": int, "summary": str, "text": str}
STATUSES = (70, 3, 1, 4, 6, 5, 2, 0)  # the worst first


def _line(data: dict[str, Any]) -> bytes:
    return json.dumps(data).encode() + b"\n"


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("no report could hold it")
    return number


def _parsed(line: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        data = json.loads(line, parse_float=_finite, parse_constant=_finite)
        if isinstance(data, dict):
            return data
    return {}


def _is_result(data: dict[str, Any]) -> bool:
    typed = all(type(data.get(field)) is of for field, of in _FIELDS.items())
    timed = type(data.get("seconds")) in (int, float) and 0 <= data["seconds"] < 1e9
    return typed and timed and data["exit_status"] in STATUSES


class Journal:
    """A damaged line, such as one that a kill cut short, costs only its own result."""

    def __init__(self, file: BinaryIO | None = None) -> None:
        self.file = file
        self.known: dict[str, Result] = {}

    def load(self) -> None:
        assert self.file
        self.file.seek(0)
        if not (line := self.file.readline(1000)):
            self._append(_line({"format": FORMAT, "version": VERSION}))
            return
        header = _parsed(line)
        if header.get("format") != FORMAT:
            raise BadInput("this is not a spirvm results file, and is left as it is")
        if header.get("version") != VERSION:
            raise BadInput(f"this spirvm reads only version {VERSION} of the results file")
        # A line that is too long is read in pieces, none of which is a result.
        for line in iter(partial(self.file.readline, _LONGEST_LINE), b""):
            if _is_result(result := _parsed(line)):
                self.known[result.pop("key")] = result
        if not line.endswith(b"\n"):
            self._append(b"\n")

    def _append(self, data: bytes) -> None:
        if self.file:
            self.file.write(data)
            self.file.flush()

    def keep(self, key: str, result: Result) -> None:
        self._append(_line({"key": key, **result}))


@contextmanager
def journal(path: str | None, needed: bool = True) -> Iterator[Journal]:
    """Unless the file is `needed`, a run that cannot have it goes on without."""
    if path is None:
        yield Journal()
        return
    import fcntl  # which only POSIX has

    if os.path.exists(path) and not stat.S_ISREG(os.stat(path).st_mode):
        raise BadInput(f"{path}: this is not a regular file")
    with open(path, "a+b") as file:
        opened = Journal(file)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            opened.load()
        except (BlockingIOError, BadInput) as error:
            if needed:
                busy = isinstance(error, BlockingIOError)
                reason = "another run is writing these results" if busy else error
                raise BadInput(f"{path}: {reason}") from None
            opened = Journal()
        yield opened
