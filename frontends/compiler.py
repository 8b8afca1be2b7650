"""Compiles OpenCL C and C++ for OpenCL to SPIR-V."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from frontends import cache
from frontends.flags import Settings, commands, front_end, wants_variables
from frontends.producers import Producer, find_producer
from frontends.programs import ToolFailed, execute
from frontends.repairs import repaired, symbols, without_exports
from frontends.scratch import require_room, scratch_folder

# Failures that further options cure, at a price that other sources should not pay.
_REMEDIES = {
    # Only the full header, which is slow to read, declares Intel's sub-group functions.
    "undeclared identifier 'intel_sub_group": ("-include", "opencl-c.h"),
    r"undeclared identifier 'work_group_\w+_(mul|and|or|xor)'": (
        "-include",
        str(Path(__file__).with_name("uniform_arithmetic.h")),
    ),
    # Summing a loop in closed form needs an i33 or an i65, which neither producer can emit.
    "InvalidBitWidth|integer width|arbitrary.precision": ("-mllvm", "-replexitval=never"),
    # The vectoriser gathers unrolled statements into vectors of 32 components and more.
    "translate source of bitcast|Unsupported vector type": ("-fno-slp-vectorize",),
}
# The last resorts, as for the i3 in `switch (x & 7)`: few other devices take such a module.
_RARE_EXTENSIONS = {
    "InvalidBitWidth": "SPV_INTEL_arbitrary_precision_integers",
    "function.?pointer|indirect call": "SPV_INTEL_function_pointers",
}
_WITHOUT_INLINE = ("-w", "-Dinline=", "-D__inline=", "-D__inline__=")
_MAY_HAVE_INLINE = re.compile(rb"inline|include")
_READS_OTHER_FILES = re.compile(rb"include|import|imacros")
# The result depends on something that the preprocessor's copy of the headers does not show.
_UNREPEATABLE = re.compile(rb"__TIME|__DATE__|#\s*embed")
_DEFAULTS = Settings()


class Compiled(NamedTuple):
    module: bytes
    log: str  # the warnings
    producer: Producer


def _run(producer: Producer, settings: Settings, source: str) -> tuple[bytes, str]:
    with scratch_folder() as folder:
        output = folder / "module.spv"
        try:
            log = "".join(execute(c)[1] for c in commands(producer, settings, source, str(output)))
        except ToolFailed as error:
            require_room(folder, error.log)
            raise
        require_room(folder)
        module = output.read_bytes() if output.exists() else b""
    if len(module) % 4 or module[:4] not in (b"\x03\x02\x23\x07", b"\x07\x23\x02\x03"):
        raise ToolFailed(f"{log}with these options the compiler writes no SPIR-V module")
    return repaired(module, wants_variables(settings)), log


def _build(producer: Producer, settings: Settings, source: str) -> tuple[bytes, str]:
    """C99 lets a compiler call a plain `inline` function as an import, and clang does unless it
    inlines it. Those are compiled again as ordinary functions, and kept within the module."""
    module, log = _run(producer, settings, source)
    exported, imported = symbols(module)
    if imported and _MAY_HAVE_INLINE.search(Path(source).read_bytes()):
        with suppress(ToolFailed):
            plain = settings._replace(options=(*settings.options, *_WITHOUT_INLINE))
            whole = _run(producer, plain, source)[0]
            if imported & (inline := symbols(whole)[0] - exported):
                return without_exports(whole, inline), log
    return module, log


def _key(producer: Producer, settings: Settings, source: str) -> str | None:
    """Names everything that the module depends on, or is None if that cannot be done."""
    flags = commands(producer, settings, source, "")
    options = os.fsencode(" ".join(settings.options))
    whole, folder = Path(source).read_bytes(), ""
    text = re.sub(rb"\\\r?\n", b"", whole)
    if _READS_OTHER_FILES.search(text + options):
        # Asking again each time also notices a new header that hides the one found before.
        expand = [*front_end(producer, settings), "-w", "-E", "-frewrite-includes", source]
        try:
            whole = text = execute(expand)[0]
        except ToolFailed:
            return None
        folder = os.getcwd()
    if _UNREPEATABLE.search(text + options) or re.search(rb"(^| )(@|-imacros|--config)", options):
        return None
    programs = [os.stat(command[0]) for command in flags]
    return cache.key_of(whole, flags, folder, [(p.st_size, p.st_mtime_ns) for p in programs])


def _build_cached(producer: Producer, settings: Settings, source: str) -> tuple[bytes, str]:
    folder = cache.default_folder()
    key = folder and _key(producer, settings, source)
    if not folder or not key:
        return _build(producer, settings, source)
    if found := cache.fetch(folder, key):
        return found
    built = _build(producer, settings, source)
    if key == _key(producer, settings, source):  # not edited in the meantime
        cache.store(folder, key, *built)
    return built


def compile_file(
    path: str | os.PathLike[str],
    settings: Settings = _DEFAULTS,
    producer: Producer | str | None = None,
    cached: bool = True,
) -> Compiled:
    """Raises ToolMissing, ToolFailed with the compiler's log, or OSError."""
    if not isinstance(producer, Producer):
        producer = find_producer(producer)
    source, untried = os.path.abspath(path), dict(_REMEDIES)
    while True:
        try:
            build = _build_cached if cached else _build
            return Compiled(*build(producer, settings, source), producer)
        except ToolFailed as error:
            symptom = next((s for s in untried if re.search(s, error.log, re.IGNORECASE)), None)
            extensions = settings.spirv_extensions
            rare = [name for s, name in _RARE_EXTENSIONS.items() if re.search(s, error.log, re.I)]
            if symptom is not None:
                settings = settings._replace(options=(*settings.options, *untried.pop(symptom)))
            elif missing := [name for name in rare if name not in extensions]:
                settings = settings._replace(spirv_extensions=(*extensions, *missing))
            else:
                raise


def _as_bytes(text: str | bytes) -> bytes:
    return text.encode(errors="surrogateescape") if isinstance(text, str) else text


def compile_source(
    source: str | bytes,
    settings: Settings = _DEFAULTS,
    producer: Producer | str | None = None,
    name: str = "program.cl",
    headers: Mapping[str, str | bytes] | None = None,
) -> Compiled:
    """As `compile_file`. An `#include` finds `headers` first; in quotes, the current folder too.

    The texts are kept in the cache, where a report can find their lines.
    """
    files = {file: _as_bytes(text) for file, text in {**(headers or {}), name: source}.items()}
    for file in files:
        if os.path.isabs(file) or ".." in Path(file).parts or not Path(file).name or "\0" in file:
            raise ToolFailed(f"the name {file!r} is not a relative path without '..'")

    def compile_in(folder: Path) -> Compiled:
        options = (*["-I", str(folder)] * bool(headers), *settings.options, "-iquote", ".")
        return compile_file(folder / name, settings._replace(options=options), producer)

    if root := cache.default_folder():
        folder = root / "sources" / cache.key_of(files)[:32]
        if all(cache.write(folder / file, data) for file, data in files.items()):
            return compile_in(folder)
    with scratch_folder() as temporary:
        for file, data in files.items():
            if not cache.write(temporary / file, data):
                require_room(temporary)
                raise ToolFailed(f"cannot write the source to {temporary}")
        return compile_in(temporary)
