"""Runs a launch on a real OpenCL device, in a child process, since drivers crash."""

import json
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spirvm.diagnostics import Error, Unsupported
from spirvm.diagnostics.text import printable, quoted
from spirvm.host.errors import BadInput
from spirvm.host.launch import LaunchSpec
from spirvm.host.replaying import arguments_in
from spirvm.host.signatures import BUFFERS, label
from spirvm.host.values import Local, pack
from spirvm.ir.interface import Passing
from spirvm.memory.storage import Storage, Window
from spirvm.runtime.capture.snapshot import Snapshot
from spirvm.verify.diff import driver_process
from spirvm.verify.diff.judge import Outputs
from spirvm.verify.diff.verdicts import Data
from spirvm.verify.subject import Subject, bytes_of

_BUILD_SECONDS = 120


class DeviceFailed(Error):
    """The driver crashed, or gave up on a launch that it had accepted."""


_ERRORS = {"choice": BadInput, "build": Unsupported, "launch": DeviceFailed}


class Answer(NamedTuple):
    result: Outputs
    name: str
    sub_group_size: int | None
    flushes: frozenset[int]  # the widths of float that have no denormals


def _check_portable(subject: Subject, launch: LaunchSpec, snapshot: Snapshot) -> None:
    """A device gets the arguments' bytes, at addresses of its own, in a program that is new."""
    spans = [(at, len(storage.data)) for storage, at in snapshot.kept.items()]
    spans += [(each.storage.address or 0, each.size) for each in snapshot.shared]
    bounds = [(start, start + size + 1) for start, size in (*spans, *snapshot.absent)]
    starts, ends = np.array(sorted([(0, 0), *bounds]), np.uint64).T
    width = subject.module.address_bits // 8
    for parameter in subject.module.kernels[launch.kernel].parameters if bounds else ():
        value = launch.arguments[parameter.index_]
        if isinstance(value, np.ndarray | bytes):
            data = bytes_of(value) if isinstance(value, np.ndarray) else value
            words = np.frombuffer(data, f"<u{width}", len(data) // width)
            if (words < ends[starts.searchsorted(words, "right") - 1]).any():
                raise Unsupported(
                    f"{label(parameter)} holds pointers, which are not passed to another device"
                )
    fresh = subject.with_code(subject.code)
    for variable in fresh.executable.plan(launch.kernel).module_variables:
        saved = snapshot.variables.get(variable.id)
        if saved and not np.array_equal(saved.data, fresh.executable.storage_of(variable).data):
            raise Unsupported(
                f"the program-scope variable {quoted(variable.name)} had been changed before this"
                " launch, and is not passed to another device"
            )


def _windows(launch: LaunchSpec) -> Sequence[Window | None]:
    """By argument, in memory that the device's results may overwrite."""
    if launch.snapshot:
        return launch.snapshot.holding(launch.arguments).windows
    return [
        Window(Storage(bytes_of(each).copy()), 0, each.nbytes)
        if isinstance(each, np.ndarray)
        else None
        for each in launch.arguments
    ]


def _write_job(
    folder: Path,
    subject: Subject,
    launch: LaunchSpec,
    windows: Sequence[Window | None],
    device: str,
) -> dict[Storage, str]:
    """Gives the file that each buffer is in."""
    files: dict[Storage, str] = {}
    arguments: list[list[str | int]] = []
    for parameter in subject.module.kernels[launch.kernel].parameters:
        value = launch.arguments[parameter.index_]
        if parameter.passing not in (*BUFFERS, Passing.LOCAL, Passing.VALUE):
            raise Unsupported(f"no {parameter.passing.value} is passed to another device")
        if (window := windows[parameter.index_]) and window.size > window.pointer:
            if window.storage not in files:
                files[window.storage] = str(parameter.index_)
                window.storage.data.tofile(folder / files[window.storage])
            region = window.start + window.pointer, window.size - window.pointer
            arguments.append(["buffer", files[window.storage], *region])
        elif isinstance(value, bytes):
            arguments.append(["value", value.hex()])
        else:
            arguments.append(["local", value.size] if isinstance(value, Local) else ["null", 0])
    constants = [
        (constant.spec_id, pack(value, constant.type).hex())
        for key, value in launch.spec_constants
        for constant in subject.module.spec_constants.values()
        if key in (constant.spec_id, constant.name)
    ]
    job = {
        "device": device,
        "kernel": launch.kernel,
        "sizes": [launch.global_size, launch.local_size, launch.global_offset],
        "arguments": arguments,
        "spec_constants": constants,
    }
    (folder / "module.spv").write_bytes(subject.code)
    (folder / "job.json").write_text(json.dumps(job))
    return files


def _perform(folder: Path, seconds: float | None) -> Data:
    """Only a new process's failure counts, since an earlier launch may have damaged a used one."""
    if not find_spec("pyopencl"):
        raise Unsupported("another device needs PyOpenCL: pip install 'spirvm[opencl]'")
    while True:
        driver = driver_process.take()
        if ending := driver.perform(folder, seconds):
            answer: Data = {"problem": "launch", "message": f"the driver crashed ({ending})"}
        else:
            answer = json.loads((folder / "answer.json").read_text())
        problem, is_final = answer.get("problem"), driver.is_fresh
        if problem == "launch":
            driver.close()
        else:
            driver_process.keep(driver)
        if not problem:
            return answer
        if problem != "launch" or is_final:
            raise _ERRORS[problem](printable(answer["message"], 2000))


def extensions_of(device: str) -> frozenset[str]:
    with tempfile.TemporaryDirectory(prefix="spirvm-") as name:
        Path(name, "job.json").write_text(json.dumps({"device": device}))
        return frozenset(_perform(Path(name), _BUILD_SECONDS)["extensions"])


def run_on_device(subject: Subject, launch: LaunchSpec, device: str) -> Answer:
    """`launch` is packed, and has a local size."""
    if launch.snapshot:
        _check_portable(subject, launch, launch.snapshot)
    windows = _windows(launch)
    seconds = _BUILD_SECONDS + (launch.options.timeout or 0)
    with tempfile.TemporaryDirectory(prefix="spirvm-") as name:
        folder = Path(name)
        files = _write_job(folder, subject, launch, windows, device)
        answer = _perform(folder, min(seconds, 1e6) if launch.options.timeout else None)
        for storage, file in files.items():
            storage.data[:] = np.fromfile(folder / f"{file}.out", np.uint8)
        printed = (folder / "stdout").read_bytes()
    result = Outputs.of(arguments_in(windows, launch.arguments), printed)
    return Answer(result, answer["name"], answer["sub_group_size"], frozenset(answer["flushes"]))
