"""What only some operating systems can do is refused elsewhere by name."""

import os

from spirvm.diagnostics.errors import Unsupported

IS_POSIX = hasattr(os, "fork")


def require_posix(what: str) -> None:
    if not IS_POSIX:
        raise Unsupported(f"{what} needs a POSIX system, such as Linux")
