"""Copies what a host's launch is about to change, and saves it if it turns out to matter."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations, count
from typing import BinaryIO

import numpy as np

from spirvm.diagnostics import Finding, Kind
from spirvm.diagnostics.findings import in_context
from spirvm.diagnostics.names import kernel_name
from spirvm.diagnostics.policy import symbol_matches
from spirvm.diagnostics.text import printable, quoted
from spirvm.ir.interface import Passing
from spirvm.memory.storage import Storage, Window
from spirvm.runtime import tally
from spirvm.runtime.capture.archive import Essentials, writing
from spirvm.runtime.capture.snapshot import LIMITS, Snapshot, copy_of, window_bytes
from spirvm.runtime.commands.launchable import Launchable
from spirvm.runtime.hazards.unseen_writes import host_has_written
from spirvm.runtime.output import to_stderr

_SPARE_BYTES = 16 << 20  # of shared memory that the launch did not reach, but a changed one might
# These depend on the host's other calls, which a launch alone does not have.
_OF_THE_HOST = frozenset(
    {
        Kind.MAPPED_BUFFER,
        Kind.UNORDERED_COMMANDS,
        Kind.UNDECLARED_POINTER,
        Kind.WRONG_CONTEXT,
        Kind.HOST_WRITE,
        Kind.API_MISUSE,
    }
)
_NOT_KEPT = {Passing.PIPE: "a pipe", Passing.QUEUE: "a queue on the device"}


def _selects(pattern: str, kernel: str, number: int) -> bool:
    if numbered := re.fullmatch(r"(.+)#([0-9]{1,18})", pattern):
        return int(numbered[2]) == number and symbol_matches(kernel, numbered[1])
    return symbol_matches(kernel, pattern)


def _obstacle(command: Launchable) -> str:
    for parameter in command.kernel.signature.parameters:
        if what := _NOT_KEPT.get(parameter.passing):
            return f"{parameter.label} is {what}"
    for one, other in combinations(command.uses(), 2):
        if one.storage is not other.storage and (one.writes or other.writes):
            first, second = (window_bytes(Window(*use[:3])) for use in (one, other))
            if np.may_share_memory(first, second):
                return "two of its buffers were made over the same host memory"
    return ""


def _part_of(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.part")


def _claim(folder: str, stem: str) -> tuple[str, BinaryIO]:
    """A name that no file has and no other process is writing, and its unfinished file."""
    for copy in count(1):
        path = os.path.join(folder, stem + f".{copy}" * (copy > 1) + ".launch")
        with suppress(FileExistsError):
            file = open(_part_of(path), "xb")  # noqa: SIM115
            if not os.path.lexists(path):
                break
            file.close()
            os.unlink(file.name)
    return path, file


class Capture:
    """It is made just before the launch. No failure of its own reaches the host."""

    def __init__(self, command: Launchable, number: int) -> None:
        self._command, self._number = command, number
        self._svm = command.kernel.context.svm
        self._settings = command.kernel.context.platform.settings
        self._path, self._problem = "", _obstacle(command)
        self._before: Snapshot | None = None
        self._copies: dict[Storage, Storage] = {}  # of shared memory, as it was before the launch
        self._is_stale = False  # whether the launch has reached memory that the file lacks
        name = command.kernel.name
        patterns = [each for each in self._settings.capture_kernels if _selects(each, name, number)]
        if (patterns or command.options.checks) and not self._problem:
            try:
                self._before = self._take()
            except MemoryError:
                self._problem = "there was no memory for a copy of its buffers"
        if patterns:  # now, since the launch may never end
            self._save(patterns)
            if self._problem:
                self._warn()

    def _warn(self) -> None:
        name = quoted(kernel_name(self._command.kernel.name))
        if self._command.kernel.context.is_new(("capture", name, self._problem)):
            to_stderr(f"spirvm: warning: kernel {name} is not captured: {printable(self._problem)}")

    def _take(self) -> Snapshot:
        command, executable = self._command, self._command.kernel.executable
        windows = tuple(each if isinstance(each, Window) else None for each in command.values())
        kept = command.kernel.context.kept_addresses[executable.module.address_bits]
        starts = {each.storage: kept.find(each.storage) for each in windows if each}
        variables, constructed = executable.state()
        before = Snapshot(
            windows,
            shared=(),
            absent=(),
            kept={storage: start for storage, start in starts.items() if start is not None},
            kept_end=kept.end,
            variables={id: copy_of(storage) for id, storage in variables.items()},
            constructed=constructed,
            limits={name: getattr(self._settings, name) for name in LIMITS},
            queue_size=command.default_queue.size if command.default_queue else 0,
        ).copy()
        for window, copy in zip(windows, before.windows, strict=True):
            if window and copy and window.storage.address is not None:
                self._copies[window.storage] = copy.storage
        return before

    def reach(self, window: Window) -> None:
        """The launch has followed an address to this allocation, and has not yet touched it."""
        if self._before and window.storage not in self._copies:
            try:
                self._copies[window.storage] = copy_of(window.storage)
                self._is_stale = bool(self._path)
            except MemoryError:
                self._before, self._problem = None, "there was no memory for a copy of its buffers"

    def _idle_copy(self, storage: Storage) -> Storage:
        """Of an allocation that the launch has not reached, as it would have found it."""
        copy = copy_of(storage)
        is_searched = storage.searches is not None and copy.defined is not None
        if is_searched and host_has_written(copy):
            copy.mark_written()
        return copy

    def _with_shared(self, before: Snapshot) -> Snapshot:
        """What the launch has not reached is still as it was."""
        for value in self._command.values() if self._svm.in_use else ():
            if isinstance(value, bytes):  # the compiled tier follows all of a struct's pointers
                for word in np.frombuffer(value, "<u8", len(value) // 8).tolist():
                    found = self._svm.resolve(word, anywhere=True)
                    if found and found.storage not in self._copies:
                        self._copies[found.storage] = self._idle_copy(found.storage)
        shared, absent, room = [], [], _SPARE_BYTES
        reached = (self._svm.resolve(each.address or 0, anywhere=True) for each in self._copies)
        windows = {each.storage: each for each in (*self._svm.windows(), *reached) if each}
        for window in sorted(windows.values(), key=lambda each: each.size):
            if (storage := window.storage) not in self._copies and window.size <= room:
                self._copies[storage], room = self._idle_copy(storage), room - window.size
            if storage in self._copies:
                shared.append(window._replace(storage=self._copies[storage]))
            else:
                absent.append((storage.address or 0, window.size))
        return before._replace(shared=tuple(shared), absent=tuple(absent))

    def _write(self, before: Snapshot) -> None:
        command, snapshot = self._command, self._with_shared(before)
        kernel, folder = command.kernel, self._settings.capture
        given = kernel.program.code, kernel.name, command.values()
        file: BinaryIO
        if self._path:
            path, file = self._path, open(_part_of(self._path), "wb")  # noqa: SIM115
        else:
            os.makedirs(folder, exist_ok=True)
            stem = re.sub(r"\W+", "_", kernel_name(kernel.name), flags=re.ASCII).strip("_")
            path, file = _claim(folder, f"{stem[:80] or 'kernel'}-{self._number}")
        try:
            with file:
                with writing(file) as writer:
                    sizes = command.ndrange
                    writer.finish(Essentials(*given, *sizes, command.options, snapshot), {})
                file.flush()
                os.fsync(file.fileno())
            os.replace(file.name, path)
        except BaseException:
            with suppress(OSError):
                os.unlink(file.name)
            raise
        self._path, self._is_stale = path, False

    def _save(self, patterns: Sequence[str] = ()) -> None:
        if self._path and not self._is_stale:
            return
        try:
            if self._before:
                self._write(self._before)
        except (OSError, MemoryError) as error:
            reason = error.strerror if isinstance(error, OSError) else "out of memory"
            self._before, self._problem = None, f"its file could not be written: {reason}"
        tally.send(tally.Captured(self._path, list(patterns)))

    def add_to(self, finding: Finding) -> Finding:
        """Saves the launch for a new finding, which then says how to replay it, or why not."""
        if finding.kind in _OF_THE_HOST:
            context = finding.context._replace(no_replay="the fault is in the host's calls")
        else:
            self._save()
            context = finding.context._replace(replay=self._path, no_replay=self._problem)
        return in_context(finding, context)

    def finish(self) -> None:
        if self._is_stale:
            self._save()
            if self._problem:
                self._warn()
        self._before, self._copies = None, {}
