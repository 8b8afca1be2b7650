"""Signals, full disks and unwritable streams, which only a real process meets."""

import errno
import os
import resource
import signal
import subprocess
import sys
import textwrap

import pytest

import frontends
from frontends import scratch
from spirvm.icd import library, vendors
from tests.support import ROOT, compile_cl

SOURCE = """
kernel void clean(global int *x) { *x = 1; }
kernel void overrun(global int *x) { x[100] = 1; }
kernel void hang(global int *x) { x[100] = 1; printf("so far\\n"); for (;;) atomic_inc(x); }
"""
# In place of a user, it sends a signal once the kernel has hung for two looks at the clock.
SIGNALLING = """
import os, signal
from spirvm.engine.interpreter.run import Run
def signal_when_hung(number, tick=Run.tick):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    looks = set()
    def ticking(run):
        tick(run)
        if run.launch.printing and len(looks) < 3:
            looks.add(run.next_look)
            if len(looks) == 3:
                os.kill(os.getpid(), number)
    Run.tick = ticking
"""
PYOPENCL = """
import numpy as np, pyopencl as cl
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, open("k.spv", "rb").read()).build()
x = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.int32([0]))
kernels = {name: cl.Kernel(program, name) for name in ("clean", "overrun", "hang")}
def launch(name):
    return kernels[name](queue, (1,), None, x)
"""
CLI = [sys.executable, str(ROOT / "cli.py")]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "k.spv").write_bytes(compile_cl(SOURCE))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    return tmp_path


def process(*words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run(words, text=True, timeout=120, **options)


def launching(kernel):
    return "run", "k.spv", f"--kernel={kernel}", "--global=1", "i32:0"


def main_after(prelude, *words):
    script = f"{prelude}\nfrom spirvm.commands import main\nmain()"
    return process(sys.executable, "-c", script, *words)


def host(script, *options):
    script = SIGNALLING + PYOPENCL + textwrap.dedent(script)
    return process(*CLI, "exec", *options, "--", sys.executable, "-c", script)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_keeps_the_outcome(number, status):
    done = main_after(f"{SIGNALLING}signal_when_hung({number:d})", *launching("hang"))
    assert (done.returncode, done.stdout) == (status, "so far\n")
    assert "[out-of-bounds]" in done.stderr


def test_sigterm_during_a_save_leaves_the_earlier_file_alone(folder):
    (folder / "x.npy").write_text("earlier")
    prelude = "import os\nos.fsync = lambda _: os.kill(os.getpid(), 15)"
    done = main_after(prelude, *launching("overrun"), "--save=x=x.npy")
    assert done.returncode == 143 and "[out-of-bounds]" in done.stderr
    assert sorted(os.listdir()) == ["k.spv", "x.npy"]
    assert (folder / "x.npy").read_text() == "earlier"


@pytest.mark.parametrize(
    ("stream", "words", "status"),
    [
        ("stdout", ["--help"], 6),
        ("stdout", launching("clean"), 6),
        ("stdout", [*launching("overrun"), "--json"], 3),
        ("stderr", launching("overrun"), 3),
        ("stderr", ["--no-such-option"], 2),
    ],
)
def test_a_full_stream_is_not_a_difference(stream, words, status):
    with open("/dev/full", "w") as full:
        done = process(*CLI, *words, **{stream: full})
    assert done.returncode == status
    assert done.stderr in (None, "spirvm: error: cannot write to stdout: No space left on device\n")


def test_a_closed_stdout_is_named():
    done = process("sh", "-c", '"$@" >&-', "sh", *CLI, "--version")
    assert done.returncode == 6 and "cannot write to stdout" in done.stderr


def test_a_reader_that_leaves_is_no_failure():
    reading, writing = os.pipe()
    os.close(reading)
    done = process(*CLI, "--help", stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_host_that_catches_a_timeout_still_fails_though_it_can_write_no_file():
    script = """
    import resource, spirvm.lanes.launch
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    launch("hang")
    try:
        queue.finish()
    except cl.Error:
        spirvm.lanes.launch._MOST_FINDINGS = 0
        launch("overrun").wait()
    """
    done = host(script, "--timeout=0.3")
    assert (done.returncode, done.stdout) == (3, "so far\n")
    assert done.stderr.count("error[out-of-bounds]") == 1 and "still running" not in done.stderr
    assert done.stderr.splitlines()[-1] == (
        "spirvm: undefined behaviour: 1 out-of-bounds; the analysis is incomplete:"
        " in kernel 'overrun', only the first 0 findings are kept"
    )


def test_a_host_that_is_killed_leaves_the_outcome_so_far():
    done = host("signal_when_hung(signal.SIGKILL); launch('hang').wait()")
    assert (done.returncode, done.stdout) == (128 + signal.SIGKILL, "so far\n")
    assert done.stderr.count("error[out-of-bounds]") == 1
    assert "'hang' was still running" in done.stderr


def test_ctrl_c_reaches_a_pyopencl_host_as_itself():
    script = """
    import sys
    def read(_):
        cl.enqueue_copy(queue, np.int32([0]), x)
    for wait in (lambda _: queue.finish(), cl.Event.wait, read):
        signal_when_hung(signal.SIGINT)
        try:
            wait(launch("hang"))
        except KeyboardInterrupt:
            print("caught", sys.gettrace(), file=sys.stderr)
        while True:
            try:
                queue.finish()
                break
            except cl.Error:
                pass
    """
    done = host(script)
    assert (done.returncode, done.stdout) == (3, "so far\n" * 3), done.stderr
    assert done.stderr.count("caught None") == 3 and "PyOpenCL WARNING" not in done.stderr


@pytest.mark.parametrize("producer", ["translator", "backend"])
def test_cc_does_not_blame_the_source_for_a_lack_of_room(folder, producer):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (256, 256))

    (folder / "k.cl").write_text(SOURCE)
    options = {"preexec_fn": limit, "env": os.environ | {"SPIRVM_CACHE": ""}}
    done = process(*CLI, "cc", "k.cl", f"--producer={producer}", **options)
    assert done.returncode == 6 and "TMPDIR" in done.stderr


def test_only_the_compilers_own_words_mean_a_full_folder(folder):
    reason = os.strerror(errno.ENOSPC)
    with pytest.raises(OSError, match="TMPDIR"):
        scratch.require_room(folder, f"fatal error: IO failure on output stream: {reason}")
    with pytest.raises(frontends.ToolFailed):
        compile_cl(f"#error output stream: {reason}")


def test_a_damaged_driver_is_rebuilt(folder, monkeypatch):
    monkeypatch.setenv("SPIRVM_CACHE", str(folder))
    monkeypatch.setattr(library, "file_name", lambda: "not-installed.so")
    monkeypatch.setattr(library, "_FLAGS", [*library._FLAGS, "-O0"])
    size = (path := vendors.shim(folder)).stat().st_size
    inode = path.stat().st_ino
    assert vendors.shim(folder).stat().st_ino == inode
    os.truncate(path, size // 2)
    assert vendors.shim(folder).stat().st_size == size
    monkeypatch.setenv("SPIRVM_CACHE", "")
    assert vendors.shim(folder).parent == folder != path.parent
