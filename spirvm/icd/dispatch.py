"""Fills the shim's table from the declarations of `spirvm.cl`. Errors become codes here."""

import ctypes
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from spirvm.cl import kinds, native, registry
from spirvm.cl.registry import Entry
from spirvm.cl.results import ResultKind, Style
from spirvm.icd.native_sites import native_site
from spirvm.icd.slots import DISPATCH_TABLE, ERRCODE_ARITY, FOUND_BUT_MISSING
from spirvm.runtime import call_sites, output, tally
from spirvm.runtime import constants as c
from spirvm.runtime.commands import engines, scheduler
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects import program
from spirvm.runtime.objects.base import Object
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.device import Platform, the_platform
from spirvm.runtime.settings import GRAPH_VARIABLE, LOG_VARIABLE

PROTOCOL = 1  # of `start` and `_Slot`; a registered copy of the shim may be older than this file

# After Python's shutdown a host's destructors still make these calls, and lose nothing by them.
_HARMLESS_LATE = (
    "clRelease",
    "clRetain",
    "clFlush",
    "clFinish",
    "clWaitForEvents",
    "clSVMFree",
    "clMemFree",
    "clMemBlockingFree",
)

# Told of every call: its name, its arguments, and its result or its error.
Watcher = Callable[[str, list[Any], Any], None]

_functions: list[Callable[..., int]] = []  # the shim borrows them for good


class _Slot(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int64) for name in ("function", "arity", "style", "late")]


def _explain(name: str, values: list[Any], error: CLError) -> None:
    text = f"{name}: {error}"
    if the_platform().settings.explain:
        output.to_stderr(f"spirvm: {text}")
    if tally.PATH:
        from spirvm.icd.failed_calls import tell_of_failure

        tell_of_failure(name, error)
    context = values and getattr(values[0], "context", values[0])
    if isinstance(context, Context) and context.notify:
        output.call_host(context.notify, text)


def _as_cl_error(error: Exception) -> CLError:
    if isinstance(error, CLError):
        return error
    if isinstance(error, MemoryError):
        return CLError(c.CL_OUT_OF_HOST_MEMORY, "the host is out of memory")
    output.report_exception("internal error", error)
    return CLError(c.CL_OUT_OF_RESOURCES, "internal error in spirvm")


def _for_c(entry: Entry, watchers: Sequence[Watcher]) -> Callable[..., int]:
    """A function from C's arguments, each a 64-bit number, to C's result."""
    name, function, write, style = (
        entry.name,
        entry.function,
        entry.result.write,
        entry.result.style,
    )
    readers: list[tuple[Callable[..., Any], int, int, bool]] = []
    end = 0
    for kind in entry.kinds:
        if kind.words:
            readers.append((kind.read, end, end := end + kind.words, kind.values > 1))
    errcode = style is Style.ERRCODE

    def fail(words: tuple[int, ...], values: list[Any], error: CLError) -> int:
        _explain(name, values, error)
        for watcher in watchers:
            watcher(name, values, error)
        if errcode:
            native.put_int(words[-1], error.code)
            return native.handle_of(error.result) if isinstance(error.result, Object) else 0
        return error.code if style is Style.STATUS else 0

    def call(*words: int) -> int:
        values: list[Any] = []
        try:
            for read, first, last, many in readers:
                if many:
                    values += read(*words[first:last])
                elif last - first == 1:
                    values.append(read(words[first]))
                else:
                    values.append(read(*words[first:last]))
            result = function(*values)
            answer = write(result, *words[end:])
        except Exception as error:
            return fail(words, values, _as_cl_error(error))
        for watcher in watchers:
            watcher(name, values, result)
        if errcode:
            native.put_int(words[-1], c.CL_SUCCESS)
        return answer

    return call


def _missing(name: str) -> Entry:
    def refuse() -> None:
        raise CLError(c.CL_INVALID_OPERATION, "this is not supported")

    arity = ERRCODE_ARITY.get(name, 0)
    result = ResultKind(arity, int, Style.ERRCODE if arity else Style.STATUS)
    return Entry(name, refuse, (), result)


def _lookups(addresses: dict[str, int]) -> list[Entry]:
    def find(*arguments: Any) -> int:
        return addresses.get(arguments[-1], 0)

    platform, result = kinds.handle(Platform), ResultKind(0, int, Style.NULL)
    return [
        Entry("clGetExtensionFunctionAddress", find, (kinds.TEXT,), result),
        Entry("clGetExtensionFunctionAddressForPlatform", find, (platform, kinds.TEXT), result),
    ]


def _write_stdout(data: bytes) -> None:
    """After all that the host has printed so far, from Python or from C."""
    if sys.stdout is not None:
        sys.stdout.flush()
    libc = ctypes.CDLL(None)
    libc.fflush(ctypes.c_void_p.in_dll(libc, "stdout"))
    while data:
        data = data[os.write(1, data) :]


def start(protocol: int, table: int, slots: int, count: int) -> Callable[[], None]:
    """The shim calls this once, and the function that it returns at exit."""
    if protocol != PROTOCOL:
        raise RuntimeError("another version of spirvm registered it: run `spirvm icd install`")
    if _functions:
        raise RuntimeError("it is registered twice, and the first one is in use")
    if the_platform().settings.source:
        from spirvm.icd.source import compile_program

        program.source_compiler = compile_program
    watchers: list[Watcher] = []
    if path := os.environ.get(LOG_VARIABLE):
        from spirvm.icd.call_log import CallLog

        watchers.append(CallLog(path).on_call)
    if path := os.environ.get(GRAPH_VARIABLE):
        from spirvm.icd.graph import Graph

        graph = Graph(path)
        watchers.append(graph.on_call)
        the_platform().watch_command = graph.on_command
    if not sys._getframe(1).f_back:  # nothing called the shim's own function
        engines.serve_a_c_host()
    output.stdout_writer = _write_stdout
    call_sites.native = native_site
    native.dispatch_table = table

    addresses: dict[str, int] = {}
    entries = dict(registry.entries()) | {entry.name: entry for entry in _lookups(addresses)}
    entries |= {name: _missing(name) for name in FOUND_BUT_MISSING}
    names = list(dict.fromkeys([*DISPATCH_TABLE, *entries]))
    if len(names) >= count:
        raise RuntimeError("the shim has too few slots")
    names += ["an unused slot"] * (count - len(names))
    filled = (_Slot * count).from_address(slots)
    for index, (name, address) in enumerate(zip(names, native.words_at(table, count), strict=True)):
        entry = entries.get(name) or _missing(name)
        if name in entries:
            addresses[name] = address
        _functions.append(_for_c(entry, watchers))
        late = c.CL_SUCCESS if name.startswith(_HARMLESS_LATE) else c.CL_OUT_OF_RESOURCES
        filled[index] = _Slot(id(_functions[-1]), entry.arity, entry.result.style, late)
    return scheduler.shut_down
