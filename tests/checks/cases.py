"""The kernels in faults/: a `faulty` one and its `fixed` twin, or only an innocent one."""

import json
from pathlib import Path

import numpy as np

import spirvm
from tests.support import run

FOLDER = Path(__file__).with_name("faults")
CASES = {case["name"]: case for case in json.loads((FOLDER / "cases.json").read_text())}


def source_of(name):
    return (FOLDER / f"{name}.cl").read_text()


def _argument(spec):
    if "local" in spec:
        return spirvm.Local(spec["local"])
    if "scalar" in spec:
        return np.dtype(spec["scalar"]).type(spec["value"])
    values = spec.get("values") or range(spec.get("arange", 0)) or [0] * spec["zeros"]
    array = np.array(values, spec["buffer"])
    array.flags.writeable = not spec.get("read_only")
    return array


def run_case(name, kernel, **settings):
    case = CASES[name]
    sizes = {"items": tuple(case["global"]), "group": tuple(case["local"])}
    return run(source_of(name), *map(_argument, case["args"]), kernel=kernel, **sizes, **settings)
