"""`spirvm exec --capture`, and what the other commands make of its files."""

import json
import os
import sys
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from spirvm import load
from spirvm.commands.debug import command
from spirvm.host import saved
from spirvm.ir.producers.table import Allowance
from spirvm.verify.diff.rounds import Settings, saved_comparison
from tests.icd.capturing import SOURCE
from tests.support import ROOT, compile_cl, spirvm_command
from tests.verify.comparing import report
from tools.fuzz import launches
from tools.fuzz.campaign import outcomes

HOST = [sys.executable, Path(__file__).with_name("capturing.py")]
KINDS = {
    "slope-3": ["out-of-bounds"],
    "stale-1": ["uninitialized"],
    "overlap-1": ["data-race"],
    "texel-1": ["division-by-zero"],
    "chase-1": ["division-by-zero", "use-after-free"],
    "count-3": ["division-by-zero"],
    "special-1": ["division-by-zero"],
    "follow-1": ["division-by-zero"],
    "tiny-1": ["division-by-zero"],
    "roomy-1": ["out-of-bounds"],
}


@pytest.fixture(scope="module")
def caught(tmp_path_factory, spirvm):
    """The folder, the findings and stderr."""
    folder = tmp_path_factory.mktemp("capture")
    (folder / "k.spv").write_bytes(compile_cl(SOURCE, options=["-cl-std=CL2.0"]))
    flags = ["--capture", folder / "caught", "--capture-kernels", "fin?#2,far,store,piped,nothing"]
    flags += ["--denormals", "flush", "--local-memory", "128K", "--made-by", "no-split-stores"]
    done = spirvm("exec", *flags, "--report", folder / "found.json", "--", *HOST, folder / "k.spv")
    found = json.loads((folder / "found.json").read_text())
    assert found["command_status"] == 0, done.stderr
    return folder / "caught", found["findings"], done.stderr


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def essence(finding):
    return [finding[key] for key in ("kind", "message", "steps", "memory", "occurrences")]


def test_only_launches_with_new_findings_and_those_asked_for_are_saved(caught):
    folder, _, said = caught
    names = [*KINDS, "fine-2", "store-1", "far-1"]
    assert sorted(os.listdir(folder)) == sorted(f"{name}.launch" for name in names)
    assert f"  replay: spirvm debug {folder}/slope-3.launch\n" in said
    assert f"captured 13 launches in {folder}" in said
    assert said.count("(--capture-kernels) matched no kernel") == 1 and "'nothing'" in said


def test_what_cannot_be_captured_is_named(caught):
    assert "replay: not captured, since argument 0 'p' is a pipe" in caught[2]
    assert "warning: kernel 'piped' is not captured: argument 0 'p' is a pipe" in caught[2]
    assert "replay: not captured, since the fault is in the host's calls" in caught[2]


@pytest.mark.parametrize("engine", ["interpreter", "native"])
@pytest.mark.parametrize("name", KINDS)
def test_a_launch_replays_with_the_same_findings(caught, name, engine):
    path = caught[0] / f"{name}.launch"
    replayed = report("run", path, "--engine", engine)["findings"]
    assert [finding["kind"] for finding in replayed] == KINDS[name]
    assert [*map(essence, replayed)] == [essence(f) for f in caught[1] if f["replay"] == str(path)]


def test_buffers_are_as_before_the_launch_and_packed(caught):
    path = caught[0] / "slope-3.launch"
    assert report("run", path)["buffers"][1]["values"][:3] == [1, 4, 7]  # 2 * a[i] + a[i + 1]
    assert path.stat().st_size < 200_000  # of 8 MiB


def test_large_shared_memory_is_kept_if_it_was_reached(caught):
    path = caught[0] / "far-1.launch"
    replayed = report("run", path)
    assert replayed["buffers"][1]["values"][0] == 42
    assert "is not shown or compared" in replayed["incomplete"][0]
    elsewhere = report("run", path, "--offset", 1)
    assert elsewhere["exit_status"] == 5 and "did not reach" in elsewhere["error"]


def test_a_file_of_version_2_still_opens():
    findings = report("run", ROOT / "tests/icd/sample-2.launch")["findings"]
    assert [finding["kind"] for finding in findings] == KINDS["chase-1"]


def test_a_replay_can_be_saved_again(caught):
    first = report("run", caught[0] / "chase-1.launch", "--save-launch", "again.launch")
    assert report("run", "again.launch") == first
    header = json.loads(zipfile.ZipFile("again.launch").read("launch.json"))
    assert (header["made_by"], header["options"]["checks"]) == ("no-split-stores", ["all"])
    assert "SPIRVM_MADE_BY" not in os.environ


def test_its_override_holds_for_its_own_module_alone(caught, monkeypatch):
    def splits_stores(program):
        profile = program._program.module.profile
        return Allowance.SPLIT_STORES not in profile._override.withdrawn

    launch = saved.read(path := str(caught[0] / "fine-2.launch")).launch
    [subject] = saved_comparison(path, Settings()).subjects
    assert not any(map(splits_stores, (launch.build(), subject.with_code(launch.module).program)))
    assert splits_stores(load(launch.module)) and "SPIRVM_MADE_BY" not in os.environ
    monkeypatch.setenv("SPIRVM_MADE_BY", "auto")
    assert splits_stores(launch.build())


def test_trace_and_debug_take_it(caught):
    path = caught[0] / "count-3.launch"
    assert any(step["op"] == "OpSDiv" for step in report("trace", path)["steps"])
    shown = CliRunner().invoke(command, [str(path)], "run\nreverse-continue\ncontinue\n").output
    assert shown.count("error[division-by-zero]") == 2


@pytest.mark.parametrize("name", ["stale-1", "overlap-1", "count-3"])
def test_reduce_takes_it(caught, name):
    done = report("reduce", caught[0] / f"{name}.launch")
    assert done["after"]["instructions"] < done["before"]["instructions"]
    assert saved.read("reduced.launch").launch.made_by == "no-split-stores"
    assert [finding["kind"] for finding in report("run", "reduced.launch")["findings"]] == KINDS[
        name
    ]


def test_a_device_gets_its_sub_buffers(caught, spirvm):
    line = [sys.executable, ROOT / "cli.py", "diff", caught[0] / "fine-2.launch", "--json"]
    assert (
        json.loads(spirvm("exec", "--", *line, "--device", "spirvm").stdout)["verdict"] == "agree"
    )


@pytest.mark.parametrize(("name", "said"), [("chase-1", "holds pointers"), ("count-3", "'calls'")])
def test_what_a_device_cannot_be_given_is_named(caught, name, said):
    report("run", caught[0] / f"{name}.launch", "--checks", "none", "--save-launch", "x.launch")
    refused = report("diff", "x.launch", "--device", "any")
    assert refused["exit_status"] == 5 and said in refused["error"]


def test_a_file_is_never_replaced_and_a_failure_is_told(spirvm):
    script = """import numpy as np, sys
from spirvm import cl
[device] = cl.clGetDeviceIDs(cl.clGetPlatformIDs()[0], cl.CL_DEVICE_TYPE_ALL)
context = cl.clCreateContext(None, [device])
program = cl.clCreateProgramWithIL(context, open("k.spv", "rb").read())
cl.clBuildProgram(program)
kernel = cl.clCreateKernel(program, "k")
cl.clSetKernelArgMemPointerINTEL(kernel, 0, cl.clDeviceMemAllocINTEL(context, device, None, 8, 0))
queue = cl.clCreateCommandQueueWithProperties(context, device)
cl.clEnqueueNDRangeKernel(queue, kernel, None, (1,), None)
cl.clFinish(queue)"""
    Path("k.spv").write_bytes(compile_cl("kernel void k(global int *p) { if (*p) p[1] = 0; }"))
    Path("k-1.launch").write_text("mine")
    host = ["exec", "--capture", ".", "--", sys.executable, "-c", script]
    assert spirvm(*host, PYTHONPATH=str(ROOT)).returncode == 3
    assert Path("k-1.launch").read_text() == "mine"
    assert [f["kind"] for f in report("run", "k-1.2.launch")["findings"]] == ["uninitialized"]

    host[-1] = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))\n" + script
    before, done = os.listdir(), spirvm(*host, PYTHONPATH=str(ROOT), PYTHONDONTWRITEBYTECODE="1")
    assert done.returncode == 3 and "could not be written: File too large" in done.stderr
    assert os.listdir() == before


@pytest.mark.parametrize(
    ("flags", "said"), [("--capture-kernels k", "needs"), ("--capture /dev/null/x", "/dev/null")]
)
def test_bad_flags_are_refused_before_the_command_runs(flags, said):
    done = spirvm_command("exec", *flags.split(), "--", "touch", "ran")
    assert done.exit_code == 2 and said in done.stderr and not Path("ran").exists()


def test_a_damaged_file_is_never_an_internal_error(caught):
    names = "texel-1", "chase-1", "follow-1", "stale-1"
    seeds = {"captured": [(caught[0] / f"{name}.launch").read_bytes() for name in names]}
    assert {"status 2", "status 3"} <= set(outcomes(launches.TARGET, seeds, 60))
