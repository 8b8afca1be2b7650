"""Finds a corpus's modules, and the files that each depends on."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from spirvm import __version__
from spirvm.diagnostics import LimitReached
from spirvm.diagnostics.status import Status
from spirvm.host.files import LARGEST_MODULE_FILE, is_source
from spirvm.ir.producers import table

if TYPE_CHECKING:
    from spirvm.verify.diff.rounds import Settings

MODULE_SUFFIXES = (".spv", ".spv32", ".spv64", ".spvasm")
_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n\0]+)[">]', re.MULTILINE)
# Ways to read a header that `files_of` does not follow, in a source and among its options.
_OTHER_INCLUDE = re.compile(rb'#\s*(include[ \t]+[^\s"<]|include_next|import|embed)|__has_include')
_OTHER_OPTIONS = ("-i", "--include", "--imacros", "--config", "-Xclang", "-Wp,", "@")

Result = dict[str, Any]  # `exit_status`, a one-line `summary`, the whole `text`, and a `report`


class Limits(NamedTuple):
    seconds: float
    memory: int  # bytes


class Job(NamedTuple):
    server: str  # the module whose `__main__` calls `isolation.serve`
    task: str
    name: str
    paths: tuple[str, ...]
    settings: "Settings | None"
    limits: Limits
    include_folders: tuple[str, ...] = ()
    request: object = None  # for a task that reads no file: plain data, whose repr is all of it


def failure(status: Status, message: str) -> Result:
    """The result of a task that gave no report."""
    summary = next((line for line in message.splitlines() if "error" in line), message)
    summary = summary.partition("\n")[0]
    return {"exit_status": int(status), "summary": summary, "text": message, "report": None}


def _raise(error: OSError) -> None:
    raise error


def find(folder: str, suffixes: tuple[str, ...]) -> Iterator[str]:
    """Relative paths, in order. Hidden folders and links to folders are not entered."""
    for parent, folders, names in os.walk(folder, onerror=_raise):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(suffixes):
                yield os.path.relpath(os.path.join(parent, name), folder)


def _read(path: str) -> bytes:
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe would never end
        raise OSError(0, "not a regular file", path)
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size > LARGEST_MODULE_FILE:
            raise LimitReached(f"the file is larger than {LARGEST_MODULE_FILE >> 20} MiB")
        return file.read()


def files_of(job: Job) -> dict[str, bytes]:
    """By absolute path: a job's inputs, and every header that a source may include by name."""
    files = {os.path.abspath(path): _read(path) for path in job.paths}
    sources = [path for path in files if is_source(path)]
    for source in sources:  # which grows as we go
        for name in _INCLUDE.findall(files[source]):
            for folder in (os.path.dirname(source), *job.include_folders):
                path = os.path.abspath(os.path.join(folder, os.fsdecode(name)))
                if path not in files and os.path.isfile(path):
                    files[path] = _read(path)
                    sources.append(path)
    return files


def is_reusable(job: Job, files: dict[str, bytes]) -> bool:
    """Whether `files` are all that the result can depend on."""
    if not job.settings or not is_source(job.paths[0]):
        return True
    hidden = any(option.startswith(_OTHER_OPTIONS) for option in job.settings.compile_options)
    return not hidden and not any(map(_OTHER_INCLUDE.search, files.values()))


def key_of(job: Job, files: dict[str, bytes], tools: Sequence[object]) -> str:
    """Changes with anything that the job's result depends on."""
    digests = [hashlib.sha256(data).hexdigest() for data in files.values()]
    made_by = os.environ.get(table.VARIABLE, "")
    return hashlib.sha256(ascii((__version__, job, digests, tools, made_by)).encode()).hexdigest()
