"""Temporary folders. When one is full, the error says so, and no compiler takes the blame."""

import errno
import os
import re
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_PROBE_BYTES = 1 << 12


def _full(code: int, folder: Path) -> OSError:
    reason = f"{os.strerror(code)}: make room in the temporary folder, or name another in TMPDIR"
    return OSError(code, reason, str(folder.parent))


def _failure_in(log: str) -> int | None:
    if hasattr(signal, "SIGXFSZ") and log.endswith(f"signal {signal.SIGXFSZ:d}"):
        return errno.EFBIG
    for code in _FULL:
        if re.search(rf"(?im)^[\w .-]*error: .*output (stream|file).*{os.strerror(code)}", log):
            return code
    return None


def require_room(folder: Path, log: str = "") -> None:
    """Raises OSError if the folder is full, or if it was for the program that wrote `log`.

    The translator ignores a failed write, so even its success may leave half a module.
    """
    if code := _failure_in(log):
        raise _full(code, folder)
    try:
        (folder / "room").write_bytes(bytes(_PROBE_BYTES))
        (folder / "room").unlink()
    except OSError as error:
        raise _full(error.errno or errno.ENOSPC, folder) from None


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Its path is absolute."""
    try:
        made = tempfile.TemporaryDirectory(prefix="spirvm-", ignore_cleanup_errors=True)
    except FileNotFoundError:  # Python could write in none of the folders that it tried
        raise OSError(errno.ENOSPC, "no temporary folder has room: name one in TMPDIR") from None
    with made as name:
        folder = Path(name).absolute()
        try:
            yield folder
        except OSError as error:
            if error.errno in _FULL and (not error.filename or name in str(error.filename)):
                raise _full(error.errno, folder) from None
            raise
