"""Starts `benchmarks.probe` on spirvm or on a peer, and keeps results."""

import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import numpy as np

ROOT = Path(__file__).parents[1]
SPIRVM = [sys.executable, "-m", "spirvm"]
WRAPPERS = {
    "spirvm": [*SPIRVM, "exec", "--checks", "none", "--"],
    "spirvm-checked": [*SPIRVM, "exec", "--checks", "all", "--"],
    "spirvm-interpreter": [*SPIRVM, "exec", "--engine", "interpreter", "--checks", "none", "--"],
    "spirvm-interpreter-checked": [*SPIRVM, "exec", "--engine", "interpreter", "--"],
    "oclgrind": ["oclgrind"],
    "oclgrind-races": ["oclgrind", "--data-races"],
}
# Any other device is a runtime that the ICD loader finds through a file or folder.
NAMED_ICDS = {}


def why_missing(device):
    if device in WRAPPERS:
        program = WRAPPERS[device][0]
        return None if shutil.which(program) else f"{program} is not on PATH"
    return (
        None if device in NAMED_ICDS else f"name its .icd file or folder with --icd {device}=PATH"
    )


def probe(device, *arguments):
    """The rows that the probe printed. Runtimes start with an empty cache of compiled kernels."""
    if reason := why_missing(device):
        raise click.ClickException(f"cannot measure {device}: {reason}")
    command = [*WRAPPERS.get(device, []), sys.executable, "-m", "benchmarks.probe"]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"POCL_CACHE_DIR": cache, "PYOPENCL_NO_CACHE": "1"}
        if arguments[0] == "churn":  # with no cache, PyOpenCL itself keeps a module for each kernel
            environment |= {"PYOPENCL_NO_CACHE": "0", "XDG_CACHE_HOME": cache}
        if device in NAMED_ICDS:
            environment["OCL_ICD_VENDORS"] = NAMED_ICDS[device]
            # A conda package needs its own C++ library, and NumPy would load the system's first.
            parents = Path(NAMED_ICDS[device]).parents
            for prefix in (each for each in parents if (each / "conda-meta").is_dir()):
                environment["LD_PRELOAD"] = str(prefix / "lib" / "libstdc++.so.6")
        words = [*command, *map(str, arguments)]
        done = subprocess.run(words, cwd=ROOT, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise click.ClickException(f"{device} ended with {done.returncode}:\n{done.stderr[-4000:]}")
    rows = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    for row in rows:
        if not row.get("right", True) and device.startswith("spirvm"):
            raise click.ClickException(f"{device} gave a wrong answer: {row}")
    return rows


def in_a_process(module, *arguments):
    words = [sys.executable, "-m", f"benchmarks.{module}", *map(str, arguments)]
    return json.loads(subprocess.run(words, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)


def scaling(shape, size):
    row = in_a_process("scaling", shape, size)
    if not row["right"]:
        raise click.ClickException(f"spirvm gave a wrong answer: {shape}, {size}")
    return row


def _processor():
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def save(folder, name, results):
    if folder is None:
        return
    machine = {
        "processor": _processor(),
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "numpy": np.__version__,
    }
    folder.mkdir(parents=True, exist_ok=True)
    text = json.dumps({"version": 1, "machine": machine, **results}, indent=1)
    (folder / f"{name}.json").write_text(text + "\n")
