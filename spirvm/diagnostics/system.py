"""What depends on the operating system. What it cannot do is refused by name."""

import os

from spirvm.diagnostics.errors import Unsupported

IS_POSIX = hasattr(os, "fork")


def require_posix(what: str) -> None:
    if not IS_POSIX:
        raise Unsupported(f"{what} needs a POSIX system, such as Linux")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
