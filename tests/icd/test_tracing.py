"""`spirvm exec --log` and `--graph`, and the extensions that only C's lookup reaches."""

import re
import sys
from pathlib import Path

import pytest

from tests.support import assemble, spirvm_command


@pytest.fixture(scope="module")
def traced(spirvm, build_c, module, tmp_path_factory):
    log, graph = (tmp_path_factory.mktemp("traced") / name for name in ("log", "graph"))
    log.write_text("from an earlier run\n")
    host = build_c(Path(__file__).with_name("extensions.c"))
    done = spirvm("exec", "--log", log, "--graph", graph, host, module)
    return done, log.read_text(), graph.read_text()


def edges(dot):
    """By the first line of each end's label."""
    titles = dict(re.findall(r'(\w+) \[label="(.*?)(?:\\n|")', dot))
    found = re.findall(r"(\w+) -> (\w+) \[style=(\w+)\]", dot)
    return {(titles[source], titles[target], style) for source, target, style in found}


def test_the_extensions_work_from_c(traced):
    done = traced[0]
    assert (done.returncode, done.stdout) == (0, "5 6 6 5\n")
    heading, call = done.stderr.splitlines()  # which the host makes on purpose
    assert heading == "spirvm: 1 OpenCL call failed:" and "clGetMutableCommandInfoKHR" in call


def test_the_log_has_the_calls_their_results_and_their_errors(traced):
    lines = [re.fullmatch(r"\[\d+\] (cl\w+\(.*\) -> .+)", x)[1] for x in traced[1].splitlines()]
    assert 'clCreateKernel(program=program#1, name="increment") -> kernel#1' in lines
    assert "clFinalizeCommandBufferKHR(command_buffer=command_buffer#1) -> CL_SUCCESS" in lines
    assert any(line.endswith("name=CL_MEM_ALLOC_SIZE_INTEL) -> 16") for line in lines)
    assert lines[-1].startswith("clGetMutableCommandInfoKHR(...) -> CL_INVALID_MUTABLE_COMMAND_KHR")


def test_the_graph_goes_through_the_command_buffer_and_the_semaphore(traced):
    assert edges(traced[2]) == {
        ("COMMAND_BUFFER_KHR", "SVM_MEMFILL", "solid"),
        ("SVM_MEMFILL", "kernel 'increment'", "solid"),
        ("kernel 'increment'", "end of COMMAND_BUFFER_KHR", "solid"),
        ("end of COMMAND_BUFFER_KHR", "SEMAPHORE_SIGNAL_KHR", "dashed"),
        ("SEMAPHORE_SIGNAL_KHR", "signal", "solid"),
        ("signal", "SEMAPHORE_WAIT_KHR", "solid"),
        ("SEMAPHORE_WAIT_KHR", "MEMCPY_INTEL", "dashed"),
        ("MEMCPY_INTEL", "clEnqueueMemcpyINTEL", "dotted"),
    }


MODULE = r"""OpCapability Addresses OpCapability Kernel OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "a\"];b\\N&lt;ESC" %void = OpTypeVoid %f = OpTypeFunction %void
%k = OpFunction %void None %f %l = OpLabel OpReturn OpFunctionEnd""".replace("ESC", "\x1b")
HOST = """
import os, sys, pyopencl as cl
context = cl.create_some_context(interactive=False)
first, second = cl.CommandQueue(context), cl.CommandQueue(context)
[kernel] = cl.Program(context, open(sys.argv[1], "rb").read()).build().all_kernels()
cl.enqueue_nd_range_kernel(first, kernel, (1,), None)
first.finish()
cl.enqueue_marker(second, wait_for=[cl.UserEvent(context)])
os._exit(9)
"""


def test_names_stay_text_and_a_crash_loses_nothing(spirvm, tmp_path):
    module, graph = tmp_path / "k.spv", tmp_path / "graph"
    module.write_bytes(assemble(MODULE))
    done = spirvm("exec", "--log=-", "--graph", graph, sys.executable, "-c", HOST, module)
    assert done.returncode == 9
    assert "\x1b" not in done.stderr and "] clEnqueueMarkerWithWaitList(" in done.stderr
    dot = graph.read_text()
    assert r"""[label="kernel 'a\"];b\\N&amp;lt;\\x1b'\nglobal 1, local 1\nqueue 1"];""" in dot
    assert {("clFinish", "MARKER", "dotted"), ("user event", "MARKER", "solid")} < edges(dot)
    assert dot.startswith("digraph commands {\n") and dot.endswith("}\n")


@pytest.mark.parametrize("option", ["--log", "--graph"])
def test_a_bad_path_is_refused_before_the_command_runs(tmp_path, option):
    result = spirvm_command("exec", option, tmp_path / "no" / "file", "touch", tmp_path / "ran")
    assert result.exit_code == 2 and "file" in result.stderr and not (tmp_path / "ran").exists()
