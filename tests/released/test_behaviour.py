"""What programs could do with a release's objects, beyond the names that its folder lists."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

import spirvm
from tests.released.surface import slope_under_exec
from tests.support import ROOT

SHIFT = ROOT / "examples/shift.spv"


def race(program):
    with pytest.raises(spirvm.UndefinedBehavior) as caught:
        program.run("shift", np.zeros(4, np.int32), spirvm.Local(16), global_size=4)
    [finding] = caught.value.findings
    return finding


def test_a_finding_is_a_tuple_of_seven():
    program = spirvm.load(SHIFT)
    finding = race(program)
    kind, kernel, message, steps, memory, occurrences, help = finding
    built = spirvm.Finding(kind, kernel, message, steps, memory, occurrences, help)
    assert len({finding, built, race(program), spirvm.Finding(**finding._asdict())}) == 1
    assert repr(finding).startswith("Finding(kind=")


def test_a_copy_of_a_finding_keeps_its_context():
    finding = race(spirvm.load(SHIFT))
    assert finding.context.element
    for each in finding._replace(help=""), copy.copy(finding), pickle.loads(pickle.dumps(finding)):
        assert (each.context, each.lines) == (finding.context, (4, 5))


TWO_CONTEXTS = f"""
from spirvm import cl
[device] = cl.clGetDeviceIDs(cl.clGetPlatformIDs()[0], cl.CL_DEVICE_TYPE_ALL)
for _ in range(2):
    context = cl.clCreateContext(None, [device], print)
    program = cl.clCreateProgramWithIL(context, open({str(SHIFT)!r}, "rb").read())
    cl.clBuildProgram(program)
    kernel = cl.clCreateKernel(program, "shift")
    cl.clSetKernelArg(kernel, 0, cl.clCreateBuffer(context, cl.CL_MEM_COPY_HOST_PTR, 16, bytes(16)))
    cl.clSetKernelArg(kernel, 1, 16)
    queue = cl.clCreateCommandQueueWithProperties(context, device)
    for _ in range(2):
        cl.clEnqueueNDRangeKernel(queue, kernel, None, (4,), (4,))
    cl.clFinish(queue)
"""


def test_under_exec_every_context_hears_of_its_findings():
    words = sys.executable, "-m", "spirvm", "exec", sys.executable, "-c", TWO_CONTEXTS
    done = subprocess.run(words, capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 3
    assert (done.stdout.count("data-race"), done.stderr.count("error[data-race]")) == (2, 1)


def test_saved_suppressions_still_allow_their_finding(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    report = slope_under_exec(tmp_path, "--suppressions", "tests/released/0.2.0/slope.supp")
    assert report["exit_status"] == 0
    assert [finding["kind"] for finding in report["allowed"]] == ["out-of-bounds"]
