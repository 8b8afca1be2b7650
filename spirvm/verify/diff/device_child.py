"""The child process of `device.py`. It imports nothing of spirvm.

Each line of its input names a job's folder, in hexadecimal. It replies with a byte when the folder
holds the answer, and what the driver printed.
"""

import ctypes
import json
import math
import os
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any


class _Misaligned(Exception):
    pass


def _choose(cl: Any, wanted: str) -> tuple[Any, list[str]]:
    names, found = [], None
    with suppress(cl.Error):
        for p, platform in enumerate(cl.get_platforms()):
            with suppress(cl.Error):
                for d, device in enumerate(platform.get_devices()):
                    names.append(f"{p}:{d} {platform.name}, {device.name}")
                    text = f"{platform.name} {platform.version} {device.name}".lower()
                    by_place = re.fullmatch(r"\d+:\d+", wanted)
                    if wanted == f"{p}:{d}" if by_place else wanted.lower() in text:
                        found = found or device
    return found, names


@cache
def _context(cl: Any, device: Any) -> Any:
    """PoCL reads its built-ins anew when its last context has gone."""
    return cl.Context([device])


def _launch(cl: Any, folder: Path, job: Any, context: Any, kernel: Any) -> None:
    queue, flags = cl.CommandQueue(context), cl.mem_flags.COPY_HOST_PTR
    buffers: dict[str, Any] = {}
    parts = {}
    for index, (form, content, *region) in enumerate(job["arguments"]):
        value = None
        if form == "buffer":
            if content not in buffers:
                buffers[content] = cl.Buffer(
                    context, flags, hostbuf=(folder / content).read_bytes()
                )
            value = buffers[content]
            if region[1] < value.size:
                if region[0] % (context.devices[0].mem_base_addr_align // 8):
                    raise _Misaligned(f"argument {index} starts at byte {region[0]} of its memory")
                if (key := (content, *region)) not in parts:
                    parts[key] = value.get_sub_region(*region)
                value = parts[key]
        elif form != "null":
            value = bytes.fromhex(content) if form == "value" else cl.LocalMemory(content)
        kernel.set_arg(index, value)
    cl.enqueue_nd_range_kernel(queue, kernel, *job["sizes"]).wait()
    for name, buffer in buffers.items():
        cl.enqueue_copy(queue, data := bytearray(buffer.size), buffer)
        (folder / f"{name}.out").write_bytes(data)
    queue.finish()


def answer(folder: Path) -> dict[str, Any]:
    import pyopencl as cl

    job = json.loads((folder / "job.json").read_text())
    device, names = _choose(cl, job["device"])
    if device is None:
        message = f"no device matches '{job['device']}'; there are: {'; '.join(names) or 'none'}"
        return {"problem": "choice", "message": message}
    if "kernel" not in job:
        return {"extensions": device.extensions.split()}
    stage = "build"
    try:
        context = _context(cl, device)
        if "SPIR-V" not in device.il_version:
            return {"problem": stage, "message": f"{device.name} does not take SPIR-V"}
        program = cl.Program(context, (folder / "module.spv").read_bytes())
        for spec_id, value in job["spec_constants"]:
            program._get_prg().set_specialization_constant(spec_id, bytes.fromhex(value))
        kernel = cl.Kernel(program.build(), job["kernel"])
        largest = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device)
        if largest < math.prod(job["sizes"][1]):
            return {"problem": stage, "message": f"{device.name} has no work-groups so large"}
        stage = "launch"
        _launch(cl, folder, job, context, kernel)
    except _Misaligned as error:
        return {"problem": "build", "message": f"{error}, where {device.name} has no sub-buffer"}
    except cl.Error as error:
        # PyOpenCL puts the driver's log, which says more, after lines of its own.
        lines = [line for line in str(error).splitlines() if line.strip()]
        log = " ".join(line for line in lines[1:] if not line.startswith(("Build on <", "(")))
        message = f"{device.name} failed to {stage} it: {log or error}"
        return {"problem": stage, "message": message}
    size = None
    with suppress(cl.Error):
        query = cl.kernel_sub_group_info.MAX_SUB_GROUP_SIZE_FOR_NDRANGE
        size = kernel.get_sub_group_info(device, query, tuple(job["sizes"][1]))
    flushes = []
    for bits, name in ((16, "half"), (32, "single"), (64, "double")):
        with suppress(cl.Error):
            if not getattr(device, f"{name}_fp_config") & cl.device_fp_config.DENORM:
                flushes.append(bits)
    return {"name": device.name, "sub_group_size": size, "flushes": flushes}


def serve() -> None:
    replies = os.dup(1)
    for line in sys.stdin:
        folder = Path(os.fsdecode(bytes.fromhex(line)))
        for number, name in ((1, "stdout"), (2, "stderr")):
            with open(folder / name, "wb") as file:
                os.dup2(file.fileno(), number)
        (folder / "answer.json").write_text(json.dumps(answer(folder)))
        sys.stdout.flush()
        ctypes.CDLL(None).fflush(None)
        os.write(replies, b".")


if __name__ == "__main__":
    serve()
