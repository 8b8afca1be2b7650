import fcntl
import json
import os
import pty
import shutil
import signal
import struct
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import pytest

from spirvm.verify.corpus.results import journal
from tests.support import ROOT, spirvm_command
from tests.verify.modules import module

SPIRVM = [sys.executable, str(ROOT / "cli.py")]
GOOD = (ROOT / "examples/saxpy.spv").read_bytes()
STUCK = GOOD + struct.pack("<3I", 4 << 16 | 8, 1, 1) + b"hang"  # as the column of an OpLine
# Stands in for spirv-val, to be slow or fatal when a module ends in the word for it.
VALIDATOR = """#!/bin/sh
case $(tail -c 4) in
hang) if mkdir "$MARKS/stuck"; then echo $$ > "$MARKS/pid"; exec sleep 60; fi ;;
boom) kill -ABRT $PPID ;;
esac
"""


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def has_ended(pid):
    status = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return status.strip()[:1] in (b"", b"Z")


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def corpus(files, folder="c"):
        for name, data in files.items():
            (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data if isinstance(data, bytes) else data.encode())

    return corpus


@pytest.fixture
def stuck(tmp_path, monkeypatch):
    """Waits until the validator is stuck, which happens once, and gives its process id."""
    (tools := tmp_path / "tools").mkdir()
    (tools / "spirv-val").write_text(VALIDATOR)
    (tools / "spirv-val").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("MARKS", str(tools))
    return lambda: int(until(lambda: (tools / "pid").exists() and (tools / "pid").read_text()))


def report(*words):
    done = spirvm_command(*words, "--json")
    data = json.loads(done.stdout)
    assert (data["version"], data["exit_status"]) == (1, done.exit_code)
    return data


def each(data, key):
    return {Path(result["name"]).stem: result[key] for result in data["results"]}


def test_like_failures_are_grouped_and_written_as_junit(corpus):
    hostile = '<a b="c">&\x1b[2J\udcff\ufffe'
    first = module(body="%r = OpSConvert %int %zero")
    second = module(body="%q = OpIAdd %int %zero %zero; %r = OpSConvert %int %q")
    corpus(
        {"a.spv": GOOD, "b.spv": first, "sub/c.spv": second, f"{hostile}.spv": b"?", "x.txt": ""}
    )
    done = spirvm_command("check", "c", "--junit", "j.xml")
    lines = done.stdout.splitlines()
    assert done.exit_code == 4 and "\x1b" not in done.output
    assert lines[0].startswith("invalid-module (2): spirv-val:")
    assert lines[1:3] == ["  c/b.spv", "  c/sub/c.spv"]
    assert lines[-1] == "4 modules: 1 fine, 3 invalid-module"
    [suite] = ElementTree.parse("j.xml").getroot()
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("4", "3", "0")
    assert suite[0].get("name") == 'c/<a b="c">&\\x1b[2J\\udcff\\ufffe.spv'
    assert len(suite[1]) == 0 and "equal widths" in suite[2].find("failure").text


def test_only_what_changed_is_rerun(corpus):
    corpus({"a.spv": GOOD, "b.spv": GOOD})
    line = ["check", "c", "--results", "r.jsonl", "--jobs", 1]
    assert each(report(*line), "resumed") == {"a": False, "b": False}
    corpus({"b.spv": b"junk"})
    with open("r.jsonl", "a") as file:
        file.write('[]\n{"key": "cut sho')
    changed = report(*line)
    assert each(changed, "resumed") == {"a": True, "b": False} and changed["exit_status"] == 4
    again = report(*line)
    assert each(again, "resumed") == {"a": True, "b": True}
    assert each(again, "report") == each(changed, "report")
    assert each(report(*line, "--time-limit", 99), "resumed") == {"a": False, "b": False}


@pytest.mark.parametrize(
    "damage", [{"seconds": 10**400}, {"report": float("nan")}, {"text": "x" * 2000}]
)
def test_a_result_that_no_report_could_hold_is_skipped(tmp_path, monkeypatch, damage):
    monkeypatch.setattr("spirvm.verify.corpus.results._LONGEST_LINE", 1000)
    sound = {"name": "a", "exit_status": 0, "summary": "", "text": "", "seconds": 1}
    with journal(str(tmp_path / "r.jsonl")) as kept:
        kept.keep("damaged", sound | damage)
        kept.keep("sound", sound)
    with journal(str(tmp_path / "r.jsonl")) as kept:
        assert kept.known == {"sound": sound}


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_resumes_and_leaves_no_process(corpus, stuck, how, monkeypatch, tmp_path):
    monkeypatch.setenv("SPIRVM_CACHE", str(tmp_path / "cache"))
    corpus({"a.spv": GOOD, "b.spv": STUCK, "c.spv": GOOD})
    with subprocess.Popen([*SPIRVM, "check", "c", "--jobs", "1"]) as first:
        validator = stuck()
        until(lambda: any("c/a.spv" in kept.read_text() for kept in tmp_path.rglob("*.jsonl")))
        first.send_signal(how)
    assert first.returncode == {signal.SIGKILL: -9, signal.SIGINT: 130}[how]
    until(lambda: has_ended(validator))
    assert each(report("check", "c", "--jobs", 1), "resumed") == {"a": True, "b": False, "c": False}
    assert not list(tmp_path.rglob("*.jsonl"))


def test_a_slow_or_fatal_module_costs_only_its_own_result(corpus, stuck):
    corpus({"a.spv": STUCK, "b.spv": GOOD + b"boom", "c.spv": GOOD})
    os.mkfifo("c/d.spv")
    data = report("check", "c", "--jobs", 1, "--time-limit", 3)
    assert each(data, "exit_status") == {"a": 6, "b": 70, "c": 0, "d": 2}
    assert each(data, "summary")["a"] == "stopped at the time limit of 3 s"
    until(lambda: has_ended(stuck()))


def test_a_progress_bar_is_shown_on_a_terminal(corpus, stuck):
    corpus({"a.spv": GOOD, "b.spv": STUCK})
    ours, theirs = pty.openpty()
    with subprocess.Popen([*SPIRVM, "check", "c", "--jobs", "1"], stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        stuck()
        while b"] 1 of 2 modules" not in shown:
            shown += os.read(ours, 1000)
        assert report("check", "c", "--jobs", 1)["exit_status"] == 0  # a twin run is not held up
        process.send_signal(signal.SIGINT)
    os.close(ours)
    assert b"\r[############            ]" in shown


@pytest.mark.parametrize(
    "content, reason",
    [("my notes\n", "not a spirvm results file"), ('{"format": "spirvm-results"}\n', "version 1")],
)
def test_a_foreign_results_file_is_left_alone(corpus, content, reason):
    corpus({"a.spv": GOOD, "r": content})
    assert reason in report("check", "c", "--results", "c/r")["error"]
    assert Path("c/r").read_text() == content


def test_bad_lines_are_refused_before_anything_runs(corpus):
    corpus({"a.spv": GOOD, "empty/notes.txt": ""})
    with open("busy", "w") as busy:
        fcntl.flock(busy, fcntl.LOCK_EX)
        for words, reason in [
            (["c/empty"], "holds no file"),
            (["c", "missing"], "No such file"),
            (["c", "--junit", "c/a.spv"], "also an input"),
            (["c", "--junit", "r", "--results", "./r"], "same file"),
            (["c", "--results", "busy"], "another run"),
            (["c", "--memory-limit", "1M"], "at least"),
            (["c", "--time-limit", "nan"], "positive"),
            (["c", "--scheduler", ""], "needs an address"),
        ]:
            data = report("check", *words)
            assert data["exit_status"] == 2 and reason in data["error"]


def test_the_sample_of_version_1_is_read(tmp_path):
    sample = shutil.copy(ROOT / "tests/verify/results-1.jsonl", tmp_path)
    with journal(sample) as kept:
        found = {result["name"]: result["exit_status"] for result in kept.known.values()}
    assert found == {"c/junk.spv": 4, "c/saxpy.spv": 0}


def test_without_dask_the_extra_is_named(corpus, monkeypatch):
    corpus({"a.spv": GOOD})
    monkeypatch.setitem(sys.modules, "distributed", None)
    data = report("check", "c", "--scheduler", "unused")
    assert data["exit_status"] == 5 and "spirvm[dask]" in data["error"]


def test_two_folders_are_compared_pair_by_pair(corpus):
    one, two = (module(body=f"OpStore %p {value}") for value in ("%Device", "%Workgroup"))
    corpus({"same.spv": one, "sub/other.spv": one, "lone.spv": one}, "1")
    corpus({"same.spv": one, "sub/other.spv": two}, "2")
    data = report("diff", "1", "2", "--jobs", 1, "--junit", "j.xml")
    assert each(data, "exit_status") == {"lone": 2, "same": 0, "other": 1}
    assert data["exit_status"] == 1
    assert "is 1 in A and 2 in B" in ElementTree.parse("j.xml").find(".//failure").text


def test_a_changed_header_or_option_reruns_a_source(corpus):
    source = '#include "value.h"\nkernel void k(global int *p) { p[get_global_id(0)] = VALUE; }'
    corpus({"k.cl": source, "value.h": "#define VALUE 1"})
    line = ["diff", "c", "--results", "r.jsonl"]
    assert report(*line)["counts"] == {"fine": 1}
    assert each(report(*line), "resumed") == {"k": True}
    assert each(report(*line, "--rounds", 1), "resumed") == {"k": False}
    corpus({"value.h": "#define VALUE nonsense"})
    assert "undeclared identifier" in report(*line)["groups"][0]["summary"]


def test_a_greedy_module_meets_the_memory_limit(corpus):
    table = "%n = OpConstant %int 0x4000000; %a = OpTypeArray %int %n; %null = OpConstantNull %a;"
    table += " %t = OpTypePointer CrossWorkgroup %a; %v = OpVariable %t CrossWorkgroup %null"
    body = "%q = OpAccessChain %global %v %zero; %r = OpLoad %int %q; OpStore %p %r"
    corpus({"a.spv": module(types=table, interface="%v", body=body), "b.spv": GOOD})
    line = ["diff", "c", "c", "--jobs", 1, "--rounds", 1]
    assert each(report(*line, "--memory-limit", "200M"), "exit_status") == {"a": 6, "b": 0}
    assert each(report(*line), "exit_status") == {"a": 0, "b": 0}


@pytest.fixture
def dask(tmp_path):
    """Starts parts of a cluster on 127.0.0.1, in a folder of their own."""
    (home := tmp_path / "cluster").mkdir()
    started = []

    def start(*words):
        line = [sys.executable, "-m", "dask", *words, "--host", "127.0.0.1", "--no-dashboard"]
        line += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "scheduler.json"]
        environment = os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": str(home)}
        started.append(subprocess.Popen(line, cwd=home, env=environment, stderr=subprocess.DEVNULL))
        return started[-1]

    def address():
        with suppress(OSError, ValueError):
            return json.loads((home / "scheduler.json").read_text())["address"]

    start.scheduler = start("scheduler", "--port", "0")
    start.address = until(address)
    yield start
    for process in started:
        process.kill()
        process.wait()


def parent_of(pid):
    return int(subprocess.check_output(["ps", "-o", "ppid=", "-p", str(pid)]))


def test_a_cluster_outlives_a_worker_and_needs_none_of_our_files(corpus, stuck, dask):
    workers = [dask("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
    corpus({f"{name}.spv": GOOD for name in "abdefg"} | {"c.spv": STUCK, "h.spv": b"junk"})
    line = [*SPIRVM, "check", "c", "--scheduler", dask.address, "--json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as client:
        validator = stuck()
        [victim] = [w for w in workers if w.pid == parent_of(parent_of(validator))]
        victim.kill()
        data = json.load(client.stdout)
    assert each(data, "exit_status") == dict.fromkeys("abcdefg", 0) | {"h": 4}
    until(lambda: has_ended(validator))

    # A worker's folder is not ours, so these paths lead nowhere there.
    source = '#include "near.h"\nkernel void k(global int *p) { p[get_global_id(0)] = FAR; }'
    corpus({"k.cl": source, "near.h": "#include <far.h>"}, "sources")
    corpus({"far.h": "#define FAR 7"}, "headers")
    data = report(
        "diff", "sources", "--cc", f"-I {Path.cwd()}/headers", "--scheduler", dask.address
    )
    assert each(data, "report")["k"]["verdict"] == "agree"

    hunt = ["hunt", "--count", 1, "--compiler", "false {source} {module}", "--reduce", "none"]
    [fault] = report(*hunt, "--scheduler", dask.address)["faults"]
    assert fault["outcome"] == "build-refused"

    shutil.rmtree("tools/stuck")
    os.remove("tools/pid")
    with subprocess.Popen(line, stdout=subprocess.PIPE) as client:
        stuck()
        dask.scheduler.kill()
        assert "scheduler was lost" in json.load(client.stdout)["error"]
