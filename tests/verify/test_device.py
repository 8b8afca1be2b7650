"""`diff --device`. The device is spirvm's own ICD, which every test machine has."""

import json
import subprocess
import sys

import numpy as np

from spirvm.verify.diff import device
from tests.support import ROOT
from tests.verify.comparing import build, guilty, kernel, report

SOURCE = "int __spirv_SpecConstant(int, int) __attribute__((overloadable));" + kernel(
    "global float *x, global float *out, local float *t, float a",
    "out[i] = exp(x[i]); x[i] = a + x[i] + __spirv_SpecConstant(7, 1);"
    ' if (i == 3) printf("three\\n");',
)


def test_a_device_is_driven_through_pyopencl(tmp_path):
    module = build(tmp_path / "k.spv", SOURCE)
    spirvm = [sys.executable, ROOT / "cli.py"]
    line = [*spirvm, "exec", "--", *spirvm, "diff", module, "--json", "--rounds", "2"]
    line += ["--spec", "7=5", "--device"]
    found, missing = (
        json.loads(subprocess.run([*line, name], capture_output=True, timeout=300).stdout)
        for name in ("SPIRVM", "no such thing")
    )
    assert (found["verdict"], found["comparisons"][0]["rounds"]) == ("agree", 2)
    assert missing["exit_status"] == 2 and "0:0 spirvm" in missing["error"]


def test_a_driver_that_crashes_is_a_finding_and_not_our_end(tmp_path, monkeypatch):
    (tmp_path / "pyopencl.py").write_text("import os, signal; os.kill(os.getpid(), signal.SIGKILL)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    data = report("diff", build(tmp_path / "k.spv", SOURCE), "--device", "any")
    assert data["verdict"] == "differ" and "SIGKILL" in data["comparisons"][0]["reason"]


def test_a_driver_is_kept_until_it_fails_and_then_gets_a_second_chance(tmp_path, monkeypatch):
    """This one has no devices, and dies of the third question."""
    (tmp_path / "pyopencl.py").write_text(f"""import os
Error, asked = OSError, []
def get_platforms():
    asked.append(1)
    print(len(asked), file=open({str(tmp_path / "log")!r}, "a"), flush=True)
    return os._exit(9) if len(asked) == 3 else []""")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    module = build(tmp_path / "k.spv", kernel("global int *out", "out[i] = 1;"))
    for _ in range(3):
        assert "no device matches" in report("diff", module, "--device", "any")["error"]
    assert (tmp_path / "log").read_text().split() == ["1", "2", "3", "1"]


def test_a_device_has_the_freedom_of_the_module_and_no_more(tmp_path, monkeypatch):
    def off_by_one_ulp_in(argument):
        def run(subject, launch, _):
            performed = subject.watch(launch).performed
            array = performed.arguments[argument]
            ordinary = np.isfinite(array) & (abs(array) > 1e-30) & (abs(array) < 1e30)
            array.view(np.uint32)[ordinary & (array != launch.arguments[argument])] += 1
            result = device.Outputs.of(performed.arguments, performed.outcome.printed)
            return device.Answer(result, "sloppy", 32, frozenset())

        monkeypatch.setattr(device, "run_on_device", run)
        return report("diff", build(tmp_path / "k.spv", SOURCE), "--device", "any")["comparisons"][
            0
        ]

    assert off_by_one_ulp_in(1)["verdict"] == "agree"
    wrong = off_by_one_ulp_in(0)
    assert (wrong["verdict"], wrong["modules"][1], guilty(wrong)) == ("differ", "sloppy", [])
    assert [step["op"] for step in wrong["difference"]["trails"][0]["steps"]][-2:] == [
        "OpFAdd",
        "OpStore",
    ]
