"""Whatever stops a launch, what it had found and printed reaches the caller."""

import json
import pickle
import time

import numpy as np
import pytest

import spirvm
from spirvm import cl
from spirvm.commands import corpus_tasks
from spirvm.engine.request import Options
from spirvm.host.launch import LaunchSpec, perform
from spirvm.lanes.events import Observer
from spirvm.verify.corpus.jobs import Job, Limits
from tests.support import compile_cl, spirvm_command

FAULT = 'x[100] = 1; printf("so far\\n");'
SPIN = "for (;;) atomic_inc(x);"
CHILD = "enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), ^{%s});"


def kernel(body):
    return compile_cl(f"kernel void k(global int *x) {{ {body} }}")


def launch(module, **options):
    return spirvm.load(module).run("k", np.zeros(1, np.int32), global_size=1, **options)


def kinds(findings):
    return [finding["kind"] if type(finding) is dict else finding.kind for finding in findings]


@pytest.fixture
def command(tmp_path):
    def command(name, body, *flags):
        (path := tmp_path / "k.spv").write_bytes(kernel(body))
        modules = [path] * (2 if name == "diff" else 1)
        return spirvm_command(name, *modules, "--global=1", "i32:0", *flags)

    return command


@pytest.mark.parametrize(
    "body",
    [FAULT + SPIN, FAULT + CHILD % SPIN, CHILD % (FAULT + SPIN), CHILD % FAULT + CHILD % SPIN],
    ids=["kernel", "parent", "child", "sibling"],
)
def test_a_timeout_carries_the_outcome(body):
    with pytest.raises(spirvm.LimitReached, match="timeout") as raised:
        launch(kernel(body), timeout=0.3)
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert (kinds(error.findings), error.printed) == (["out-of-bounds"], "so far\n")


def test_a_constructors_outcome_outlives_a_stopped_kernel():
    source = f"""global int table[2];
    struct S {{ S() {{ global int *x = table; {FAULT} }} }}; S s;
    kernel void k(global int *x) {{ {SPIN} }}"""
    with pytest.raises(spirvm.LimitReached) as raised:
        launch(compile_cl(source, standard="CLC++2021"), timeout=0.3)
    assert (kinds(raised.value.findings), raised.value.printed) == (["out-of-bounds"], "so far\n")


def test_an_error_of_no_launch_has_an_empty_outcome():
    error = spirvm.LimitReached("too large")
    assert not error.findings and not error.printed and not error.incomplete


@pytest.mark.parametrize("name", ["run", "trace", "profile"])
@pytest.mark.parametrize(
    ("error", "status"), [(KeyboardInterrupt, 130), (MemoryError, 3), (ZeroDivisionError, 70)]
)
def test_any_error_keeps_the_outcome(command, monkeypatch, name, error, status):
    def tick(run):
        if run.launch.printing:
            raise error

    monkeypatch.setattr("spirvm.engine.interpreter.run.Run.tick", tick)
    text = command(name, FAULT + SPIN)
    assert text.exit_code == status
    assert text.stdout.startswith("so far\n") and text.stderr.count("[out-of-bounds]") == 1
    report = json.loads(command(name, FAULT + SPIN, "--json").stdout)
    assert (report["exit_status"], report["printed"]) == (status, "so far\n")
    assert kinds(report["findings"]) == ["out-of-bounds"]
    assert report.get("error") or report["stopped"]


@pytest.mark.parametrize(
    ("name", "flags", "status"),
    [("run", [], 3), ("run", ["--allow=out-of-bounds"], 6), ("diff", [], 6)],
)
def test_a_timeout_on_the_command_line(command, name, flags, status):
    done = command(name, FAULT + SPIN, "--timeout=0.3", *flags)
    assert done.exit_code == status
    assert "[out-of-bounds]" in done.stderr and "timeout" in done.stderr


def test_a_rerun_that_hangs_keeps_the_first_runs_findings(command):
    body = f"{FAULT} if (get_max_sub_group_size() < 32) {{ x[0] = 1 / x[0]; {SPIN} }}"
    done = command("run", body, "--global=32", "--shake", "--timeout=0.3", "--json")
    report = json.loads(done.stdout)
    assert report["printed"] == "so far\n" * 32 and "timeout" in report["error"]
    assert kinds(report["findings"])[:2] == ["out-of-bounds", "division-by-zero"]
    assert "rerun" in report["findings"][1]["message"]


@pytest.mark.parametrize(("name", "flag"), [("run", "--save=x="), ("profile", "--lcov=")])
def test_a_full_disk_keeps_the_findings(command, name, flag):
    report = json.loads(command(name, FAULT, f"{flag}/dev/full", "--json").stdout)
    assert "No space" in report["error"] and kinds(report["findings"]) == ["out-of-bounds"]


def test_the_clock_ticks_while_observers_work():
    heard = []

    class Slow(Observer):
        def on_fault(self, fault):
            heard.append(time.sleep(0.05))

    module = kernel("".join(f"x[{100 + n}] = 1;" for n in range(100)))
    options = Options(timeout=0.3, observers=[Slow])
    with pytest.raises(spirvm.LimitReached):
        perform(LaunchSpec(module, "k", (np.zeros(1, np.int32),), (1,), options=options))
    assert len(heard) <= 7


THREE = "x[100] = 1;\n x[101] = 1;\n x[102] = 1;\n"
CAPPED = "only the first 2 findings are kept"


@pytest.fixture
def low_cap(monkeypatch):
    monkeypatch.setattr("spirvm.lanes.launch._MOST_FINDINGS", 2)


@pytest.mark.parametrize("name", ["run", "trace", "profile"])
def test_a_cap_is_named_in_text_and_json(command, low_cap, name):
    assert f"the analysis is incomplete: {CAPPED}" in command(name, THREE).stderr
    assert json.loads(command(name, THREE, "--json").stdout)["incomplete"] == [CAPPED]
    assert json.loads(command(name, FAULT, "--json").stdout)["incomplete"] == []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("body", [THREE, CHILD % THREE], ids=["kernel", "child"])
def test_a_cap_is_named_in_python(low_cap, body):
    with pytest.raises(spirvm.UndefinedBehavior) as raised:
        launch(kernel(body))
    assert raised.value.incomplete == (CAPPED,)
    with pytest.warns(UserWarning, match="incomplete: only the first 2 allowed findings"):
        launch(kernel(body), allow="out-of-bounds")


@pytest.mark.filterwarnings("ignore:the analysis is incomplete")
def test_allowed_findings_leave_room_for_others(low_cap):
    with pytest.raises(spirvm.UndefinedBehavior) as raised:
        launch(kernel(THREE + "x[0] = 1 / x[0];"), allow="out-of-bounds")
    assert kinds(raised.value.findings) == ["division-by-zero"]


class Host:
    def __init__(self):
        self.heard = []
        [device] = cl.clGetDeviceIDs(cl.clGetPlatformIDs()[0], cl.CL_DEVICE_TYPE_ALL)
        self.context = cl.clCreateContext(None, [device], self.heard.append)
        self.a, self.b = (cl.clCreateCommandQueue(self.context, device) for _ in range(2))
        self.x = cl.clCreateBuffer(self.context, cl.CL_MEM_COPY_HOST_PTR, 1024, bytes(1024))

    def fill(self, queue, offset):
        cl.clEnqueueFillBuffer(queue, self.x, b"a", offset, 1)

    def finish(self):
        cl.clFinish(self.a)
        cl.clFinish(self.b)
        return "\n".join(self.heard)


@pytest.mark.parametrize("ordered", [False, True])
def test_a_forgotten_use_is_owned_up_to(ordered):
    host = Host()
    for offset in range(300):
        host.fill(host.a, offset)
    if ordered:
        cl.clEnqueueBarrierWithWaitList(host.b, [cl.clEnqueueMarkerWithWaitList(host.a)])
    host.fill(host.b, 0)
    heard = host.finish()  # the race itself is found if queue b happens to run early
    assert ("only the last 256 uses" in heard or "unordered-commands" in heard) != ordered


@pytest.mark.parametrize("ordered", [False, True])
def test_a_forgotten_command_is_owned_up_to(ordered):
    host = Host()
    host.fill(host.a, 0)
    if ordered:
        cl.clFinish(host.a)
    for _ in range(4100):
        cl.clEnqueueMarkerWithWaitList(host.b)
    host.fill(host.b, 0)
    while host.a.pending:  # a wait would order it
        time.sleep(0.001)
    cl.clFinish(host.b)
    assert ("more than 4,096 apart" in host.finish()) != ordered


def test_a_stopped_kernel_is_still_compared_with_other_commands():
    host = Host()
    program = cl.clCreateProgramWithIL(host.context, kernel(SPIN))
    cl.clBuildProgram(program)
    cl.clSetKernelArg(spin := cl.clCreateKernel(program, "k"), 0, host.x)
    host.b.options = host.b.options._replace(timeout=0.3)
    host.fill(host.a, 0)
    cl.clEnqueueNDRangeKernel(host.b, spin, None, (1,), None)
    with pytest.raises(cl.CLError, match="timeout"):
        host.finish()
    assert "[unordered-commands]" in host.heard[0]


def test_a_corpus_job_that_is_stopped_keeps_its_findings(monkeypatch):
    monkeypatch.setattr(corpus_tasks, "_diff", lambda _: launch(kernel(FAULT + SPIN), timeout=0.3))
    result = corpus_tasks.handle(Job("", "diff", "k.spv", (), None, Limits(1, 1)))
    assert "timeout" in result["summary"] and "[out-of-bounds]" in result["text"]


def test_a_corpus_names_the_modules_whose_analysis_is_incomplete(tmp_path):
    (folder := tmp_path / "modules").mkdir()
    (folder / "k.spv").write_bytes(kernel("x[0] = 1;"))
    results = tmp_path / "results.jsonl"
    words = "diff", folder, folder, "--rounds=1", f"--results={results}"
    assert json.loads(spirvm_command(*words, "--json").stdout)["incomplete"] == []
    results.write_text(results.read_text().replace('"incomplete": []', '"incomplete": ["a cap"]'))
    assert spirvm_command(*words).stdout.splitlines()[-2:] == [
        "  k.spv",
        "1 module: 1 fine; 1 incomplete (1 from an earlier run)",
    ]
