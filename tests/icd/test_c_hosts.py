"""C programs, through the system's loader."""

import os
import re
import subprocess

import pytest


def outcome(done):
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(
    ("scenario", "printed"),
    [
        ("handles", ""),
        ("threads", ""),
        ("state", "before\nkernel 7\nafter\n"),
        ("leave_work", ""),
        ("fork_at_work", ""),
        ("exit_handler", "21\n"),
    ],
)
def test_scenario(spirvm, c_host, module, scenario, printed):
    done = spirvm("exec", "--", c_host, scenario, module, LC_ALL="C.UTF-8")
    rest, summaries = re.subn(r"spirvm: \d+ OpenCL calls failed:\n(  cl.*\n)+", "", done.stderr)
    assert (done.returncode, done.stdout, rest) == (0, printed, "")
    assert bool(summaries) == (scenario in ("handles", "fork_at_work"))


@pytest.mark.parametrize("pause", ["40000", "100000"])
def test_a_host_can_exit_while_its_kernel_is_compiled(spirvm, c_host, module, pause):
    done = spirvm("exec", "--", c_host, "leave_compiling", module, PAUSE=pause, SPIRVM_CACHE="")
    assert outcome(done) == (0, "", "")


@pytest.mark.parametrize(("closing", "printed"), [("<&-", "21\n"), (">&-", "")])
def test_a_host_without_a_standard_stream_runs(spirvm, c_host, module, closing, printed):
    done = spirvm("exec", "sh", "-c", f'"$0" exit_handler "$1" {closing}', c_host, module)
    assert outcome(done) == (0, printed, "")


def test_a_childs_finding_is_told_once_and_turns_the_status_to_3(spirvm, c_host, module):
    done = spirvm("exec", "sh", "-c", '"$0" findings "$1"; true', c_host, module)
    assert (done.returncode, done.stdout) == (3, "0 0 0 heard 1\n")
    assert done.stderr.count("error[out-of-bounds]: kernel 'increment'") == 1


@pytest.mark.parametrize("option", ["--checks=none", "--allow=out-of-bounds"])
def test_a_finding_can_be_turned_off(spirvm, c_host, module, option):
    done = spirvm("exec", option, c_host, "findings", module)
    assert outcome(done) == (0, "0 0 0 heard 0\n", "")


def test_fail_fast_fails_the_event(spirvm, c_host, module):
    done = spirvm("exec", "--fail-fast", c_host, "findings", module)
    assert done.returncode == 3 and done.stdout.startswith("-14 -14 -14 ")


def test_clinfo_has_no_failed_query_and_shows_the_limits(spirvm):
    limits = ["--local-memory=16K", "--work-group-size=64", "--device-type=gpu"]
    # For one line of its report clinfo builds a source program.
    done = spirvm("exec", "--source", *limits, "--", "clinfo", SPIRVM_GLOBAL_MEMORY="256M")
    assert done.returncode == 0
    assert not re.findall(r"<.*(?:error|mismatch).*>", done.stdout)
    for line in (
        "Number of platforms 1",
        "Device Type GPU",
        "Local memory size 16384",
        "Max work group size 64",
        "Global memory size 268435456",
    ):
        assert line in " ".join(done.stdout.split())


def test_registering_and_removing(spirvm, tmp_path):
    def platforms():
        environment = {"PATH": os.environ["PATH"], "OCL_ICD_VENDORS": str(tmp_path)}
        return subprocess.run(["clinfo", "-l"], capture_output=True, env=environment).stdout

    (tmp_path / "other.txt").touch()
    assert spirvm("icd", "install", "--vendors", tmp_path).returncode == 0
    assert b"spirvm" in platforms()
    assert spirvm("icd", "remove", OCL_ICD_VENDORS=str(tmp_path)).returncode == 0
    assert b"spirvm" not in platforms()
    assert os.listdir(tmp_path) == ["other.txt"]
