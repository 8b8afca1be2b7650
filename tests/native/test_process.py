"""Native code and its threads can be stopped, and survive what a host does to its process."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import spirvm
from frontends import cache
from spirvm.engine import choice
from spirvm.engine.native.attempt import Attempt
from spirvm.engine.native.llvm import jit
from tests.support import ROOT, compile_cl

SOURCE = """
kernel void spin(global uint *x, uint stop) {
    size_t i = get_global_id(0);
    x[i] = 7;
    for (uint n = 0; n != stop; n += 2) x[i] = x[i] * 3 + n;
}
kernel void wait_at_barriers(global uint *x, uint stop) {
    for (uint n = 0; n != stop; n += 2) barrier(CLK_LOCAL_MEM_FENCE);
}"""
HOST = """import os, sys, threading, time, numpy as np, spirvm
program = spirvm.load(sys.argv[1])
def run(stop):
    x = np.zeros(1 << 14, "u4")
    program.run("spin", x, stop, global_size=x.size, local_size=64, engine="native")
    return x
assert (run(2) == 21).all()
"""


@pytest.fixture
def host(tmp_path):
    def run(text, **variables):
        (path := tmp_path / "k.spv").write_bytes(compile_cl(SOURCE))
        command = [sys.executable, "-W", "ignore", "-c", HOST + text, path]
        done = subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")

    return run


@pytest.mark.parametrize("checks", ["all", "none"])
@pytest.mark.parametrize("kernel", ["spin", "wait_at_barriers"])
def test_a_timeout_stops_an_endless_loop(kernel, checks):
    program, x = spirvm.load(compile_cl(SOURCE)), np.zeros(128, "u4")
    options = {"global_size": 128, "local_size": 32, "engine": "native", "checks": checks}
    for _ in range(3):  # so that it is expected to be quick, and starts on this thread
        program.run(kernel, x, 2, **options)
    with pytest.raises(spirvm.LimitReached, match="timeout"):
        program.run(kernel, x, 1, timeout=0.1, **options)
    program.run("spin", x, 2, **options)
    assert (x == 21).all()


def test_ctrl_c_stops_an_endless_loop():
    program, x = spirvm.load(compile_cl(SOURCE)), np.zeros(128, "u4")
    program.run("spin", x, 2, global_size=128, engine="native")
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        program.run("spin", x, 1, global_size=128, engine="native")
    program.run("spin", x, 0, global_size=128, engine="native")
    assert (x == 7).all()


@pytest.mark.parametrize("on_a_thread", [True, False], ids=["thread", "signal_handler"])
def test_a_launch_does_not_wait_for_ever_behind_another(on_a_thread, monkeypatch):
    ends = []

    def spin(**options):
        program = spirvm.load(compile_cl(SOURCE))  # one context would run them in turn itself
        program.run("spin", np.zeros(1, "u4"), 1, global_size=1, engine="native", **options)

    def second():
        with pytest.raises(spirvm.LimitReached, match="timeout"):
            spin(timeout=0.2)
        ends.append(True)

    def while_waiting(_):
        if not on_a_thread:
            second()
        else:
            (thread := threading.Thread(target=second, daemon=True)).start()
            thread.join(30)
        raise KeyboardInterrupt

    monkeypatch.setattr(Attempt, "_tick", while_waiting)
    monkeypatch.setattr(choice, "_GRACE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        spin()
    assert ends


def test_a_forked_child_can_launch_and_the_parent_can_exit_meanwhile(host):
    host("""
if not (child := os.fork()):
    os._exit(int((run(2) != 21).any()))
assert os.waitpid(child, 0)[1] == 0
threading.Thread(target=run, args=(1,), daemon=True).start()
time.sleep(0.2)
""")


FORKS_MEANWHILE = """import os, signal, sys, threading, time, numpy as np, spirvm
def run():
    x = np.zeros(8, "u4")
    spirvm.load(sys.argv[1]).run("spin", x, 2, global_size=8, engine="native")
    return (x == 21).all()
threading.Thread(target=run).start()
while "llvmlite" not in sys.modules:
    time.sleep(0.001)
if not (child := os.fork()):
    signal.alarm(60)
    os._exit(int(not run()))
sys.exit(os.waitpid(child, 0)[1] != 0)
"""


def test_a_child_that_was_forked_while_llvm_was_loading_can_compile(tmp_path):
    (path := tmp_path / "k.spv").write_bytes(compile_cl(SOURCE))
    subprocess.run([sys.executable, "-W", "ignore", "-c", FORKS_MEANWHILE, path], check=True)


def test_a_child_that_was_forked_while_code_was_being_freed_can_compile(host):
    host("""
import gc, signal
from llvmlite.binding import ffi
inside, held = threading.Event(), [program]
def linger():  # with llvmlite's lock held
    if threading.current_thread().name == "free" and not inside.is_set():
        inside.set()
        time.sleep(0.3)
ffi.register_lock_callback(linger, lambda: None)
program = spirvm.load(sys.argv[1])
threading.Thread(target=lambda: (held.clear(), gc.collect()), name="free").start()
assert inside.wait(30)
if not (child := os.fork()):
    signal.alarm(20)
    os._exit(int((run(2) != 21).any()))
assert os.waitpid(child, 0)[1] == 0
""")


def test_damaged_objects_are_compiled_again(host, tmp_path):
    host("", SPIRVM_CACHE=str(tmp_path))
    [path] = (tmp_path / "objects").iterdir()
    whole = path.read_bytes()
    path.write_bytes(whole[:200] + bytes(100) + whole[300:])
    host("", SPIRVM_CACHE=str(tmp_path))
    assert path.read_bytes() == whole


def test_the_cache_keeps_to_its_limit_and_keeps_what_is_used(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 100_000)
    keys = [cache.key_of(number) for number in range(400)]
    for age, key in enumerate(keys):
        cache.store(tmp_path, key, bytes(1000), "")
        os.utime(tmp_path / "modules" / key, (age, age))
        assert cache.fetch(tmp_path, keys[0])
    assert sum(path.stat().st_size for path in (tmp_path / "modules").iterdir()) < 110_000


@pytest.fixture
def in_a_child(monkeypatch, tmp_path):
    """Every kernel counts as large. It takes a script that stands for LLVM, if one is to."""
    monkeypatch.setattr(jit, "_MOST_BYTES_HERE", 0)
    monkeypatch.setenv("SPIRVM_CACHE", "")

    def run(script=None, **options):
        if script:
            (path := tmp_path / "llvm.py").write_text(script)
            monkeypatch.setattr(jit.objects, "__file__", str(path))
        program, x = spirvm.load(compile_cl(SOURCE)), np.zeros(8, "u4")
        program.run("spin", x, 2, global_size=8, engine="native", **options)
        assert (x == 21).all()

    return run


def test_a_large_kernel_is_compiled_in_a_process_whose_crash_is_harmless(in_a_child, capfd):
    in_a_child()
    assert not capfd.readouterr().err
    in_a_child("import os; os.kill(os.getpid(), 9)")
    assert "its process ended with status -9" in capfd.readouterr().err


def test_a_timeout_stops_the_compiler(in_a_child):
    with pytest.raises(spirvm.LimitReached, match="timeout"):
        in_a_child("import time; time.sleep(3600)", timeout=0.2)


def test_a_kernel_that_takes_too_long_to_compile_is_interpreted(in_a_child, monkeypatch, capfd):
    monkeypatch.setattr(jit, "_MOST_SECONDS", 0.2)
    in_a_child("import time; time.sleep(3600)")
    assert "it takes LLVM more than 0.2 s to compile" in capfd.readouterr().err
