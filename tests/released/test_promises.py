"""Every release's programs keep working, and its files open whole. Never edit a frozen folder."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from spirvm import cl
from spirvm.verify.corpus.results import journal
from tests.released import surface
from tests.support import ROOT

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


@pytest.fixture(autouse=True)
def at_the_root(monkeypatch):
    monkeypatch.chdir(ROOT)


def promised(release, what):
    return set((release / f"{what}.txt").read_text().splitlines())


def test_python_names_and_parameters_remain(release):
    assert sorted(promised(release, "python") - {*surface.python_names()}) == []


def test_commands_flags_and_variables_remain(release):
    assert sorted(promised(release, "flags") - {*surface.flags()}) == []


@pytest.mark.parametrize("name", surface.REPORTS)
def test_json_keys_remain(release, name, tmp_path):
    keys = {key for key in promised(release, "json") if key.startswith(f"{name}.")}
    assert sorted(keys - surface.json_keys(name, tmp_path)) == []


def test_the_keys_of_execs_report_remain(release, tmp_path):
    keys = {key for key in promised(release, "json") if key.startswith("exec.")}
    assert sorted(keys - surface.exec_keys(tmp_path, "--capture", tmp_path)) == []


def test_saved_launches_replay(release):
    stored = json.loads((release / "replays.json").read_text())
    assert {name: surface.replayed(release / f"{name}.launch") for name in stored} == stored
    assert surface.report(f"diff {release.relative_to(ROOT)}/minus_one.launch")["exit_status"] == 1


def test_the_results_file_is_read_whole(release, tmp_path):
    _, *stored = map(json.loads, (release / "results.jsonl").read_text().splitlines())
    with journal(shutil.copy(release / "results.jsonl", tmp_path)) as kept:
        assert stored and [{"key": key, **result} for key, result in kept.known.items()] == stored


def test_the_program_binary_runs(release):
    [device] = cl.clGetDeviceIDs(cl.clGetPlatformIDs()[0], cl.CL_DEVICE_TYPE_ALL)
    context = cl.clCreateContext(None, [device])
    program = cl.clCreateProgramWithBinary(
        context, [device], [(release / "saxpy.bin").read_bytes()]
    )
    cl.clBuildProgram(program)
    kernel, x = cl.clCreateKernel(program, "saxpy"), np.arange(4, dtype="f4")
    buffers = [cl.clCreateBuffer(context, cl.CL_MEM_COPY_HOST_PTR, 16, x) for _ in "xy"]
    for index, value in enumerate([np.float32(2), *buffers]):
        cl.clSetKernelArg(kernel, index, value)
    queue = cl.clCreateCommandQueueWithProperties(context, device)
    cl.clEnqueueNDRangeKernel(queue, kernel, None, (4,), None)
    cl.clEnqueueReadBuffer(queue, buffers[1], True, 0, x)
    assert x.tolist() == [0, 3, 6, 9]
