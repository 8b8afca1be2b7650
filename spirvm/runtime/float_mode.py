"""The processor's floating-point mode, which is the host's outside spirvm and IEEE 754's inside.

A library built with -ffast-math turns on flush-to-zero as it loads. A host may also change the
rounding mode, or unmask traps. The ICD's shim does the same as this for callers in C.
"""

import ctypes
import sys

_Environment = ctypes.c_uint64 * 8  # room for any fenv_t
_libm = ctypes.PyDLL("ucrtbase" if sys.platform == "win32" else None)  # keeps the GIL
_get, _set = _libm.fegetenv, _libm.fesetenv


def _default() -> object:
    """C's FE_DFL_ENV. Where its value is not known, the mode of this moment."""
    if sys.platform == "linux":
        return ctypes.c_void_p(-1)
    if hasattr(_libm, "_FE_DFL_ENV"):  # macOS
        return _libm._FE_DFL_ENV
    _get(now := _Environment())
    return now


_DEFAULT = _default()


class DefaultFloatMode:
    """A `with` block for each way in. A thread that starts inside one inherits its mode."""

    __slots__ = ("_hosts",)

    def __enter__(self) -> None:
        self._hosts = _Environment()
        _get(self._hosts)
        _set(_DEFAULT)

    def __exit__(self, *_: object) -> None:
        _set(self._hosts)
