"""Finds the installed compilers that emit SPIR-V."""

import os
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from frontends.programs import ToolFailed, ToolMissing, execute, search_path, which

OLDEST_TRANSLATOR = 15
FAITHFUL_TRANSLATOR = 19  # the first whose optimised output is nearly always valid
OLDEST_BACKEND = 22
_ADVICE = (
    "install clang-19 and llvm-spirv-19 (conda-forge), which give line numbers,"
    " or clang-22 (Debian, conda-forge)"
)


class Producer(NamedTuple):
    """clang with the Khronos translator or, where there is none, with LLVM's own back end."""

    clang: str
    version: int
    translator: str | None = None

    @property
    def kind(self) -> str:
        return "translator" if self.translator else "backend"

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.version}"


def _major_version(program: str) -> int:
    if named := re.search(r"-(\d+)$", program):
        return int(named[1])
    try:
        text = execute([program, "--version"])[0]
    except ToolFailed:
        return 0
    found = re.search(rb"version (\d+)\.", text)
    return int(found[1]) if found else 0


def _translator(clang: str, version: int) -> str | None:
    """It reads clang's bitcode, so it must come from the same LLVM release."""
    beside = os.path.dirname(os.path.realpath(clang))
    for name in (f"llvm-spirv-{version}", "llvm-spirv"):
        for path in (which(os.path.join(beside, name)), which(name)):
            if path and _major_version(path) == version:
                return path
    return None


def _producers_of(clang: str) -> Iterator[Producer]:
    version = _major_version(clang)
    if version >= OLDEST_TRANSLATOR and (translator := _translator(clang, version)):
        yield Producer(clang, version, translator)
    if version >= OLDEST_BACKEND:
        yield Producer(clang, version)


def _preference(producer: Producer) -> tuple[bool, bool, int]:
    faithful = bool(producer.translator) and producer.version >= FAITHFUL_TRANSLATOR
    return not faithful, bool(producer.translator), -producer.version


@cache
def _installed(folders: tuple[str, ...]) -> tuple[Producer, ...]:
    found: dict[str, Producer] = {}
    for folder in folders:
        try:
            names = [name for name in os.listdir(folder) if re.fullmatch(r"clang(-\d+)?", name)]
        except OSError:
            continue
        for name in sorted(names, reverse=True):
            if clang := which(os.path.join(folder, name)):
                for producer in _producers_of(clang):
                    found.setdefault(producer.name, producer)
    return tuple(sorted(found.values(), key=_preference))


def installed_producers() -> tuple[Producer, ...]:
    """The best first: the translator keeps line numbers and argument types."""
    return _installed(tuple(search_path()))


def find_producer(wanted: str | None = None) -> Producer:
    """`wanted` is `translator` or `backend`, perhaps with `-VERSION`, or a clang's name or path.

    The default is `SPIRVM_PRODUCER`, or else the best one installed.
    """
    wanted = wanted or os.environ.get("SPIRVM_PRODUCER")
    installed = installed_producers()
    for producer in installed:
        if not wanted or wanted in (producer.kind, producer.name):
            return producer
    if not wanted:
        raise ToolMissing(f"no clang that emits SPIR-V is on PATH: {_ADVICE}")
    if (clang := which(wanted)) and (named := next(_producers_of(clang), None)):
        return named
    names = ", ".join(producer.name for producer in installed) or "none"
    raise ToolMissing(f"there is no producer {wanted!r} (installed: {names}): {_ADVICE}")
