"""Small programs with exact results, of kinds that other implementations got wrong."""

import json
from pathlib import Path

import numpy as np
import pytest

import spirvm
from tests.support import LEVELS, PRODUCERS

FOLDER = Path(__file__).with_name("semantics")
CASES = json.loads((FOLDER / "cases.json").read_text())


def builds(case):
    if case["file"].endswith(".spvasm"):
        return [pytest.param(case, {}, id=case["name"])]
    return [
        pytest.param(case, {"producer": p, "level": level}, id=f"{case['name']}-{p}-O{level}")
        for p in PRODUCERS
        for level in LEVELS
    ]


def argument(spec):
    if "local" in spec:
        return spirvm.Local(spec["local"])
    if "scalar" in spec:
        return np.dtype(spec["scalar"]).type(spec["value"])
    values = spec["values"] if "values" in spec else [0] * spec["zeros"]
    return np.array(values, spec["buffer"])


@pytest.mark.parametrize(("case", "build"), [build for case in CASES for build in builds(case)])
def test_a_case_gives_its_exact_result_and_no_finding(run, case, build):
    args = [argument(spec) for spec in case["args"]]
    source = (FOLDER / case["file"]).read_text()
    sizes = {"items": case["global"], "group": case["local"]}
    assert run(source, *args, kernel=case["kernel"], **sizes, **build).findings == []
    assert {index: args[int(index)].tolist() for index in case["expect"]} == case["expect"]
