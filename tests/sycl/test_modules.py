"""Modules that DPC++ built from kernels.cpp, launched as its runtime launches them."""

import lzma
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import spirvm
from spirvm import cl
from spirvm.diagnostics import Finding, Kind
from spirvm.diagnostics.library_faults import DEFAULT_RULES
from spirvm.diagnostics.names import function_name
from spirvm.diagnostics.policy import is_allowed
from tests.runtime.test_host_mistakes import Host
from tests.support import ROOT, spirvm_command
from tests.sycl.test_global_variables import built, read, write

FOLDER = Path(__file__).parent
BUILDS = ("O0", "O2", "O2-g")


@cache
def module(build):
    return lzma.decompress((FOLDER / f"kernels.{build}.spv.xz").read_bytes())


def line_of(text):
    lines = (FOLDER / "kernels.cpp").read_text().split("\n")
    [number] = [number for number, line in enumerate(lines, 1) if text in line]
    return number


def launch(build, name, values):
    program = spirvm.load(module(build))
    try:
        return program.run(name, values, global_size=len(values), local_size=len(values)).findings
    except spirvm.UndefinedBehavior as error:
        return error.findings


@pytest.mark.parametrize("build", BUILDS)
def test_each_failed_assertion_is_named_with_its_line(build):
    assert launch(build, "Asserts", values := np.arange(4, dtype=np.int32)) == []
    assert values.tolist() == [1, 2, 3, 4]
    findings = launch(build, "Asserts", np.arange(9, dtype=np.int32))
    assert {(f.kind, f.message, f.occurrences) for f in findings} == {
        ("failed-assertion", f"fails the assertion `{text}` at kernels.cpp:{line_of(text)}", count)
        for text, count in (("p[i] != 5", 1), ("p[i] < 7", 2))
    }


@pytest.mark.parametrize("build", BUILDS)
def test_a_fault_in_a_header_leads_to_the_users_line(build):
    [finding] = launch(build, "demo::Overruns", values := np.zeros(4, np.int32))
    assert (finding.kind, values.tolist()) == ("out-of-bounds", [0, 2, 2, 2])
    if build == "O2-g":
        assert finding.steps[0].site.is_in_library
        assert finding.lines == (line_of("next.fetch_add"),)


@pytest.mark.parametrize("build", BUILDS)
def test_a_device_global_goes_by_the_name_that_its_host_uses(build):
    queue, program = built(module(build))
    # The runtime names it by a decoration: a prefix for its source file, and then its symbol.
    name = min(re.findall(rb"\w*counter\b", module(build)), key=len).decode()
    write(queue, program, name, [41])
    kernel = cl.clCreateKernel(program, "_ZTSN4demo6CountsE")
    cl.clSetKernelArgMemPointerINTEL(kernel, 0, out := cl.clSVMAlloc(queue.context, 0, 4))
    cl.clEnqueueNDRangeKernel(queue, kernel, None, [1])
    assert read(queue, program, name, 1) == [42]
    assert out.view(np.int32)[0] == 41


def test_the_tools_show_and_take_names(tmp_path):
    (path := tmp_path / "k.spv").write_bytes(module("O0"))
    info = spirvm_command("info", path).stdout
    assert "\nkernel demo::Counts(" in info and "_Z" not in info
    for tool in ("trace", "profile"):
        done = spirvm_command(tool, path, "--kernel", "Counts", "--global", 1, "zeros:i32:1")
        assert done.exit_code == 0 and "in demo::Counts" in done.stdout
        assert "in _Z" not in done.stdout
    refused = spirvm_command("run", path, "--kernel", "ounts", "--global", 1)
    assert refused.exit_code == 2 and "only: demo::Asserts, demo::Counts" in refused.stderr


def test_names_that_the_demangler_makes_hard():
    assert function_name("_ZZN4sycl3_V16detail4ScanIXX?") == "sycl::detail::Scan<...>"
    symbol = (
        "_ZNKSt4plusIvEclIRiS2_EEDTplclsr3stdE7forwardIT_Efp_Eclsr3stdE7forwardIT0_Efp0_EEOS3_OS4_"
    )
    assert function_name(symbol) == "std::plus<void>::operator()<int&, int&>"


def test_the_default_rules_can_be_read():
    manual = (ROOT / "docs/opencl.md").read_text()
    help = spirvm_command("exec", "--help").stdout
    for rule in DEFAULT_RULES:
        assert f"| `{rule}` |" in manual and str(rule) in help


def reduce(name, **settings):
    """64 ints in 4 work-groups. The arguments are those that DPC++'s runtime passes."""
    host = Host(**settings)
    program = cl.clCreateProgramWithIL(host.context, module("O2"))
    cl.clBuildProgram(program)
    names = cl.clGetProgramInfo(program, cl.CL_PROGRAM_KERNEL_NAMES).split(";")
    [symbol] = [each for each in names if f"demo{len(name)}{name}E" in each and "accessor" in each]
    kernel = cl.clCreateKernel(program, symbol)
    cl.clSetKernelExecInfo(kernel, cl.CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL, True)
    values, total = (cl.clHostMemAllocINTEL(host.context, None, n).view("i4") for n in (256, 4))
    values[:], total[0] = range(64), 0
    sums, finished = (
        cl.clCreateBuffer(host.context, cl.CL_MEM_COPY_HOST_PTR, n, bytes(n)) for n in (16, 4)
    )
    body, size = np.uint64([16, 64, values.ctypes.data]).tobytes(), np.uint64
    arguments = [body, size(1), size(4), np.uint8(1), None, sums, size(0), finished, size(0), None]
    for index, argument in enumerate([*arguments, size(16)]):
        if argument is not None:
            cl.clSetKernelArg(kernel, index, argument)
    cl.clSetKernelArgMemPointerINTEL(kernel, 4, total)
    cl.clSetKernelArg(kernel, 9, spirvm.Local(4))
    cl.clEnqueueNDRangeKernel(host.a, kernel, None, [64], [16])
    return host.kinds(), "\n".join(host.heard), total[0]


def test_the_fault_in_a_reduction_is_allowed_by_default():
    assert reduce("Sums") == ([], "", sum(range(64)))
    kinds, text, _ = reduce("Sums", no_default_suppressions="1")
    assert kinds == ["data-race"] and "fences only local memory" in text


def test_that_rule_hides_no_race_of_the_users():
    kinds, text, _ = reduce("SumsAndRaces")
    assert set(kinds) == {"data-race"} and "another work-group" in text


def test_only_the_librarys_own_copy_may_move_padding():
    copy = "_ZTSZN4sycl3_V17handler29commonUSMCopy2DFallbackKernelIhEEvPKvmPvmmmEUlNS0_2idILi2EEEE_"
    for kernel, allowed in ((copy, True), ("_ZTSN4demo6CountsE", False)):
        assert is_allowed(Finding(Kind.UNINITIALIZED, kernel, ""), DEFAULT_RULES) == allowed
