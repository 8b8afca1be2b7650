"""Where the modules of a comparison come from: files, or the builds of one source."""

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from spirvm.diagnostics import InvalidModule
from spirvm.diagnostics.text import printable
from spirvm.diagnostics.text_files import as_text
from spirvm.host.errors import BadInput, naming
from spirvm.host.files import is_source, read_module
from spirvm.runtime.features import offered
from spirvm.verify.diff.verdicts import Refusal, Verdict

if TYPE_CHECKING:
    from frontends import Producer, Settings

Recipes = dict[str, tuple["Producer", "Settings"]]  # by label
LEVELS = "0123sz"
_RELAXING = ("-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations", "-ffast-math")
# A driver outlives the crash of the compiler that it started, and then only its log tells.
_CRASHED = re.compile(
    r"crashed with signal|PLEASE submit a bug report|Stack dump:|error in backend|LLVM ERROR"
    r"|command failed due to signal|did not finish within"
)


class Entry(NamedTuple):
    label: str
    code: bytes
    refusal: Refusal | None = None  # why there is no code


def assemble_file(path: str) -> bytes:
    import frontends  # not at the top: a comparison of two files needs no tool

    with open(path, "rb") as file:
        text = as_text(file).read().encode(errors="surrogateescape")
    if b"\0" in text:  # spirv-as would stop there, in silence
        raise InvalidModule("it holds a null character, so it is not assembly text")
    # spirv-dis records the version in a comment, which spirv-as does not read.
    version = re.search(rb"^; Version: (1\.[0-6])", text, re.MULTILINE)
    try:
        target = f"spv{version[1].decode()}" if version else "spv1.6"
        return frontends.assemble(text, target, keep_ids=True)
    except frontends.ToolFailed as error:
        raise InvalidModule(f"spirv-as: {error.log.removeprefix('error: ')}") from None


def read_entry(path: str) -> Entry:
    if is_source(path):
        raise BadInput(f"{printable(path)} is source: give it alone, or compile it first")
    read = assemble_file if path.lower().endswith(".spvasm") else read_module
    with naming(path):
        return Entry(path, read(path))


def is_relaxed(options: Sequence[str]) -> bool:
    return any(option in _RELAXING for option in options)


def refusal_of(label: str, log: str) -> Refusal:
    lines = log.strip().splitlines() or [""]
    errors = [line for line in lines if "error" in line.lower()]
    crashes = [line for line in lines if _CRASHED.search(line)]
    said = (errors or crashes[-1:] or lines)[0].rpartition("error: ")[2]
    verdict = Verdict.COMPILER_CRASHED if crashes else Verdict.BUILD_REFUSED
    return Refusal(verdict, f"{label}: {said}")


def at_each_level(settings: "Settings", optimised: Sequence[str]) -> Recipes:
    """Each installed producer, at -O0 and at the `optimised` levels. The most trusted comes first.

    Any `-O` among the options takes the place of those levels.
    """
    import frontends

    chosen = [option for option in settings.options if re.fullmatch(f"-O[{LEVELS}]", option)]
    rest = [option for option in settings.options if option not in chosen]
    return {
        f"{producer.name} -O{level}": (producer, settings._replace(level=level, options=rest))
        for producer in frontends.installed_producers() or [frontends.find_producer()]
        for level in ["0", *([option[2:] for option in chosen] or optimised)]
    }


def recipes(path: str, options: Sequence[str]) -> Recipes:
    from frontends import Settings, standard_for

    settings = Settings(0, standard_for(path), options=options, features=list(offered()))
    return at_each_level(settings, "2")


def builds(path: str, options: Sequence[str], only: Sequence[str] | None = None) -> list[Entry]:
    """A reducer names the builds that it wants in `only`, and those are not worth caching."""
    import frontends

    os.stat(path)
    entries, errors = [], []
    for label, (producer, settings) in recipes(path, options).items():
        if only is not None and label not in only:
            continue
        try:
            built = frontends.compile_file(path, settings, producer, only is None)
            entries.append(Entry(label, built.module))
        except frontends.ToolFailed as error:
            errors.append(error)
            entries.append(Entry(label, b"", refusal_of(label, error.log)))
    verdicts = {entry.refusal and entry.refusal.verdict for entry in entries}
    if only is None and verdicts == {Verdict.BUILD_REFUSED}:
        raise errors[0]  # the source itself is wrong
    return sorted(entries, key=lambda entry: bool(entry.refusal))
