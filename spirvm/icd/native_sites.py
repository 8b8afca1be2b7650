"""The call sites of a host that is not Python: return addresses now, and their names on request."""

import ctypes
import os
import re
from contextlib import suppress
from functools import cache, lru_cache, partial
from itertools import starmap
from typing import NamedTuple

from spirvm.diagnostics import Site
from spirvm.diagnostics.context import HostSite
from spirvm.diagnostics.names import function_name
from spirvm.runtime.call_sites import CallSite, unknown

_Trace = ctypes.Array[ctypes.c_uint64]
# A dozen are Python's own, and a SYCL reduction at -O0 has over twenty. Only a deep stack pays.
_Addresses = ctypes.c_uint64 * 48
_SHIM = re.compile(r"shim-\w+-[0-9a-f]{16}\.so|libspirvm")
# Loaders and runtimes that call OpenCL on their users' behalf.
_BINDINGS = re.compile(r"lib(OpenCL|sycl|ur_|pi_|omptarget)")
_FIXED_ADDRESSES = b"\2\0"  # ELF's ET_EXEC
_SECONDS = 20


class _Mapped(NamedTuple):
    path: str
    addresses: range
    base: int


def _mapped_files() -> list[_Mapped]:
    found, bases = [], {}
    with open("/proc/self/maps", errors="surrogateescape") as lines:
        for line in lines:
            span, _, offset, _, _, *path = line.rstrip("\n").split(maxsplit=5)
            start, end = (int(each, 16) for each in span.split("-"))
            if path and not int(offset, 16):
                bases[path[0]] = start
            if path and path[0] in bases:
                found.append(_Mapped(path[0], range(start, end), bases[path[0]]))
    return found


def _offset(file: _Mapped, address: int) -> tuple[int, bool]:
    """The address as the file knows it, and whether the file names every function."""
    with open(file.path, "rb") as binary:
        is_fixed = binary.read(18)[16:] == _FIXED_ADDRESSES
        binary.seek(max(0, binary.seek(0, os.SEEK_END) - (1 << 16)))  # its sections' names
        return address if is_fixed else address - file.base, b"\0.symtab\0" in binary.read()


def _addr2line(path: str, offset: int) -> list[tuple[str, str]]:
    """The function and the line, and then those that it was inlined into."""
    import subprocess

    command = ["addr2line", "-f", "-i", "-e", path, hex(offset)]
    environment = {"PATH": os.environ.get("PATH", os.defpath)}  # no preloads, no symbol servers
    try:
        done = subprocess.run(command, capture_output=True, env=environment, timeout=_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return []
    lines = os.fsdecode(done.stdout).splitlines()
    return [*zip(lines[::2], lines[1::2], strict=False)]


@cache
def _named(file: _Mapped, address: int) -> HostSite | None:
    """None for code from a library's header, such as that of the C++ bindings."""
    offset, has_symbols = _offset(file, address)
    if not (frames := _addr2line(file.path, offset)):
        return HostSite(file.path, offset=offset)
    for symbol, place in frames:
        function = "" if symbol == "??" else function_name(symbol)
        if not (found := re.fullmatch(r"(.+):([1-9]\d*)( \(.*\))?", place)):
            if function.startswith(("cl::", "sycl::")):
                return None
            # In a stripped file the nearest name may be that of another function.
            return HostSite(file.path, None, function if has_symbols else "", offset)
        if not Site("", "", file=found[1]).is_in_library:
            return HostSite(found[1], int(found[2]), function)
    return None


@lru_cache(1024)  # reading the maps takes milliseconds, and a host may fail one call in a loop
def _frames_at(*addresses: int) -> tuple[tuple[_Mapped, int], ...]:
    files, is_outside, found = _mapped_files(), False, []
    for address in (each - 1 for each in addresses):  # within the call
        if file := next((each for each in files if address in each.addresses), None):
            if _SHIM.match(name := os.path.basename(file.path)):
                is_outside = True
            elif is_outside and not _BINDINGS.match(name):
                found.append((file, address))
    return tuple(found)


def _resolve(addresses: _Trace, count: int) -> HostSite | None:
    with suppress(OSError):
        return next(filter(None, starmap(_named, _frames_at(*addresses[:count]))), None)
    return None


_backtrace = getattr(ctypes.PyDLL(None), "backtrace", None)  # musl has none


def native_site() -> CallSite:
    if not _backtrace:
        return unknown
    addresses = _Addresses()
    return partial(_resolve, addresses, _backtrace(addresses, len(addresses)))


def calling_file() -> str:
    """The binary that is making the present call, if it can be told."""
    addresses = _Addresses()
    with suppress(OSError):
        count = _backtrace(addresses, len(addresses)) if _backtrace else 0
        return next((file.path for file, _ in _frames_at(*addresses[:count])), "")
    return ""
