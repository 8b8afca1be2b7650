"""Where the host is calling from. It is noted cheaply, and made readable only for a finding."""

import os
import sys
from collections.abc import Callable
from functools import partial
from types import CodeType

from spirvm.diagnostics.context import HostSite

CallSite = Callable[[], HostSite | None]
# Packages that call OpenCL on their users' behalf.
_BINDINGS = ("spirvm", "pyopencl", "pytools", "dpctl", "contextlib", "functools")

_is_hosts: dict[str, bool] = {}  # by file


def unknown() -> None:
    """The site of a call that nothing traced."""


native: Callable[[], CallSite] = lambda: unknown  # noqa: E731  the ICD puts its own here


def _python_site(code: CodeType, instruction: int) -> HostSite:
    line = next((n for start, end, n in code.co_lines() if start <= instruction < end), None)
    return HostSite(code.co_filename, line, "" if code.co_name == "<module>" else code.co_name)


def call_site() -> CallSite:
    """The host's innermost Python frame, or for a thread with none, its native one."""
    frame = sys._getframe().f_back
    while frame:
        code = frame.f_code
        if (is_hosts := _is_hosts.get(code.co_filename)) is None:
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            is_generated = code.co_filename.startswith(("<pyopencl", "<generated"))
            is_hosts = _is_hosts[code.co_filename] = package not in _BINDINGS and not is_generated
        if is_hosts:
            return partial(_python_site, code, frame.f_lasti)
        frame = frame.f_back
    return native()


def current_test() -> str:
    """The test that pytest is running in this process, with its phase."""
    return os.environ.get("PYTEST_CURRENT_TEST", "") if "_pytest" in sys.modules else ""
