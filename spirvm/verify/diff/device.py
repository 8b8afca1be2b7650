"""Runs a launch on a real OpenCL device, in a child process, since drivers crash."""

import json
import signal
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spirvm.diagnostics import Error, LimitReached, Unsupported
from spirvm.diagnostics.text import printable
from spirvm.host.errors import BadInput
from spirvm.host.launch import LaunchSpec
from spirvm.host.signatures import BUFFERS
from spirvm.host.values import Local, pack
from spirvm.ir.interface import Passing
from spirvm.verify.diff.judge import Outputs
from spirvm.verify.subject import Subject

_BUILD_SECONDS = 120


class DeviceFailed(Error):
    """The driver crashed, or gave up on a launch that it had accepted."""


class Answer(NamedTuple):
    result: Outputs
    name: str
    sub_group_size: int | None
    flushes: frozenset[int]  # the widths of float that have no denormals


def _write_job(folder: Path, subject: Subject, launch: LaunchSpec, device: str) -> None:
    arguments: list[list[str | int]] = []
    for parameter in subject.module.kernels[launch.kernel].parameters:
        value = launch.arguments[parameter.index_]
        if parameter.passing not in (*BUFFERS, Passing.LOCAL, Passing.VALUE):
            raise Unsupported(f"no {parameter.passing.value} is passed to another device")
        if isinstance(value, np.ndarray) and value.nbytes:
            value.tofile(folder / str(parameter.index_))
            arguments.append(["buffer", str(parameter.index_)])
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


def _how_it_ended(child: "subprocess.CompletedProcess[bytes]") -> str:
    code = child.returncode
    names = {-each.value: each.name for each in signal.Signals}
    last = child.stderr.decode(errors="replace").strip().splitlines()[-1:]
    return ": ".join([names.get(code, f"exit status {code}"), *map(printable, last)])


def run_on_device(subject: Subject, launch: LaunchSpec, device: str) -> Answer:
    """`launch` is packed, and has a local size."""
    if not find_spec("pyopencl"):
        raise Unsupported("another device needs PyOpenCL: pip install 'spirvm[opencl]'")
    script = Path(__file__).with_name("device_child.py")
    seconds = _BUILD_SECONDS + (launch.options.timeout or 0)
    with tempfile.TemporaryDirectory(prefix="spirvm-") as name:
        folder = Path(name)
        _write_job(folder, subject, launch, device)
        try:
            child = subprocess.run(
                [sys.executable, "-P", script, folder],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=min(seconds, 1e6) if launch.options.timeout else None,
            )
        except subprocess.TimeoutExpired:
            raise LimitReached(f"the device was stopped after {seconds:g} s") from None
        if not (folder / "answer.json").exists():
            raise DeviceFailed(f"the driver crashed ({_how_it_ended(child)})")
        answer = json.loads((folder / "answer.json").read_text())
        if problem := answer.get("problem"):
            errors = {"choice": BadInput, "build": Unsupported, "launch": DeviceFailed}
            raise errors[problem](printable(answer["message"], 2000))
        arguments = [
            np.fromfile(folder / str(index), value.dtype).reshape(value.shape)
            if isinstance(value, np.ndarray) and value.nbytes
            else value
            for index, value in enumerate(launch.arguments)
        ]
    result = Outputs.of(arguments, child.stdout)
    return Answer(result, answer["name"], answer["sub_group_size"], frozenset(answer["flushes"]))
