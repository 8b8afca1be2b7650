"""Asks the C++ runtime for the names behind symbols.

A short symbol can stand for a name of any length, and demanglers have crashed on others. So the
runtime is called in a child process with little time and memory, which runs this file.
"""

import os
import re
import sys
from collections.abc import Iterable

_RUNTIMES = ("libstdc++.so.6", "libc++abi.so.1", "libc++abi.dylib")
_LONGEST = 1 << 16  # symbol or name
_CPU_SECONDS, _WALL_SECONDS, _BYTES = 1, 20, 1 << 28
_MOST_FAILURES = 3  # after which no child is started
# C++ for OpenCL gives a method the address space of `this`, which the runtimes cannot read.
_METHOD_SPACE = rb"(?<=[ZE]N)U3AS[0-9]"

_names: dict[str, str] = {}
_failures: list[str] = []


def _python() -> str:
    """In a host that embeds Python, `sys.executable` may be the host itself."""
    if os.path.basename(sys.executable or "").startswith("python"):
        return sys.executable
    return os.path.join(sys.base_prefix, "bin", "python{}.{}".format(*sys.version_info))


def _ask(symbols: list[str]) -> list[str]:
    """The answers that the child gave before it ended."""
    import subprocess

    command, question = [_python(), "-I", "-S", __file__], "\n".join(symbols).encode()
    try:
        done = subprocess.run(command, input=question, capture_output=True, timeout=_WALL_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return []
    return done.stdout.decode(errors="replace").split("\n")[:-1]


def _is_mangled(symbol: str) -> bool:
    plain = symbol.isascii() and symbol.isprintable() and len(symbol) < _LONGEST
    return plain and symbol.startswith("_Z")


def demangled(symbols: Iterable[str]) -> list[str]:
    """A symbol that cannot be demangled stands for itself. Ask for many at once where you can."""
    symbols = list(symbols)
    wanted = [each for each in dict.fromkeys(symbols) if each not in _names and _is_mangled(each)]
    while wanted and len(_failures) < _MOST_FAILURES:
        answers = _ask(wanted)
        if len(answers) < len(wanted):
            _failures.append(wanted[len(answers)])
            answers.append("")
        _names.update(zip(wanted, answers, strict=False))
        del wanted[: len(answers)]
    return [_names.get(symbol) or symbol for symbol in symbols]


def _answer() -> None:
    import ctypes
    import resource
    from contextlib import suppress

    limits = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_CPU: _CPU_SECONDS,
        resource.RLIMIT_AS: _BYTES,
    }
    for limit, value in limits.items():
        with suppress(ValueError, OSError):
            resource.setrlimit(limit, (value, value))
    for runtime in _RUNTIMES:
        with suppress(OSError):
            demangle = ctypes.CDLL(runtime)["__cxa_demangle"]
            break
    else:
        return
    demangle.restype = ctypes.c_char_p
    for symbol in sys.stdin.buffer.read().split(b"\n"):
        symbol = re.sub(_METHOD_SPACE, b"", symbol)
        name = demangle(symbol, None, None, ctypes.byref(ctypes.c_int())) or b""
        sys.stdout.buffer.write(name * (len(name) < _LONGEST) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _answer()
