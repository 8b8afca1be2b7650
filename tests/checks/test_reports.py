"""The wording of each kind, in reports/KIND.txt, and the JSON form, in reports/version-1.json."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from spirvm import cl
from spirvm.diagnostics import Kind
from spirvm.diagnostics.render import render_all
from tests.checks.cases import run_case
from tests.runtime.test_host_mistakes import Host, run_unseen
from tests.support import ROOT, Out, run, spirvm_command

FOLDER = Path(__file__).with_name("reports")
ASSERTS = """void __assert_fail(constant char *, constant char *, uint, constant char *);
if (get_global_id(0) > 1) __assert_fail("i < 2", "src/k.cl", 7, "k");"""
WRAP = """OpCapability Addresses OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k"
OpDecorate %less NoUnsignedWrap
%void = OpTypeVoid %int = OpTypeInt 32 0 %pointer = OpTypePointer CrossWorkgroup %int
%signature = OpTypeFunction %void %pointer %one = OpConstant %int 1
%k = OpFunction %void None %signature %out = OpFunctionParameter %pointer
%start = OpLabel %zero = OpLoad %int %out %less = OpISub %int %zero %one
OpStore %out %less OpReturn OpFunctionEnd"""


def case(name):
    return lambda: render_all(run_case(name, "faulty").findings)


def kernel(body, parameter="global int *out", argument=None, **launch):
    source = (
        body
        if body is WRAP or "kernel void" in body
        else f"kernel void k({parameter}) {{\n{body}\n}}"
    )
    value = Out(np.int32, 4) if argument is None else argument
    return lambda: render_all(run(source, value, **launch).findings)


def host(mistake, **settings):
    def said():
        made = Host(**settings)
        mistake(made)
        made.kinds()
        return "\n\n".join(made.heard)

    return said


def use_foreign_memory(made):
    other = Host(checks="none").context
    cl.clEnqueueMemsetINTEL(
        made.a, cl.clDeviceMemAllocINTEL(other, other.devices[0], None, 8), 0, 8
    )
    cl.clFinish(made.a)


def free_twice(made):
    cl.clMemFreeINTEL(made.context, memory := cl.clHostMemAllocINTEL(made.context, None, 8))
    with pytest.raises(cl.CLError):
        cl.clMemFreeINTEL(made.context, memory)


def leak(made):
    context = cl.clCreateContext(None, [made.device], made.heard.append)
    cl.clHostMemAllocINTEL(context, None, 8)
    cl.clReleaseContext(context)


def use_mapped(made):
    cl.clEnqueueMapBuffer(made.a, made.x, True, cl.CL_MAP_WRITE, 0, 16)
    made.launch(made.a, "put")


def refill_too_soon(made):
    cl.clEnqueueWriteBuffer(made.a, made.x, False, 0, staged := np.zeros(4, np.int32))
    staged[1] = -1


def wait_in_callback(made):
    cl.clWaitForEvents(event := made.fill(made.a))
    cl.clSetEventCallback(event, cl.CL_COMPLETE, lambda *_: cl.clFinish(made.a))


def read_write_only(made):
    flags = cl.CL_MEM_WRITE_ONLY | cl.CL_MEM_COPY_HOST_PTR
    made.launch(made.a, "get", cl.clCreateBuffer(made.context, flags, 16, bytes(16)))


def read_too_soon(made):
    run_unseen(made.launch(made.a, "put"))
    made.read(made.b)


def follow_pointer(made, free=False):
    table, target = made.usm(), made.usm()
    table.view(np.uint64)[0] = target.ctypes.data
    if free:
        cl.clMemFreeINTEL(made.context, target)
    made.launch(made.a, "follow", table)


EXAMPLES = {
    "out-of-bounds": case("oob_vload_pitch"),
    "null-pointer": case("null_failed_lookup"),
    "misaligned": case("misaligned_packet_word"),
    "read-only-write": case("readonly_clamp_in_place"),
    "write-only-read": host(read_write_only),
    "pointer-misuse": kernel("int *p = out;\n*(local int *)p = 1;"),
    "broken-restrict": kernel(
        "void add(global int *restrict to, global int *from) {\n*to += *from;\n}\n"
        "kernel void k(global int *out) {\nadd(out, out);\n}"
    ),
    "copy-misuse": kernel(
        "local int tile[4];\nevent_t e = async_work_group_strided_copy(tile, out, 4, 0, 0);\n"
        "wait_group_events(1, &e);"
    ),
    "use-after-scope": case("scope_returned_digits"),
    "uninitialized": case("uninit_struct_field"),
    "data-race": lambda: "\n\n".join(
        case(f"race_{name}")()
        for name in ("warp_synchronous", "rgb_overlap", "wrong_fence_flag")
        + ("async_no_wait", "relaxed_flag")
    ),
    "barrier-divergence": case("barrier_trip_count"),
    "sub-group-misuse": case("subgroup_broadcast_id"),
    "division-by-zero": case("divide_empty_cluster"),
    "signed-overflow": case("overflow_midpoint"),
    "unreachable": case("unreachable_opcode"),
    "unsigned-overflow": kernel(WRAP),
    "broken-assumption": kernel("__builtin_assume(get_global_id(0) < 3);", items=4),
    "same-value-race": kernel("*out = 1;", items=4, checks="same-value-race"),
    "fast-math": kernel("*out = 1.0f / *out;", options=["-cl-finite-math-only"]),
    "non-portable": kernel("*out = *out + 3e9f;", checks="non-portable"),
    "printf-misuse": kernel('printf("%d", 1.5f);'),
    "image-misuse": kernel(
        "write_imagei(image, (int2)0, 1);", "write_only image2d_t image", np.zeros((2, 2), "f4")
    ),
    "pipe-misuse": kernel("reserve_write_pipe(out, 1);", "write_only pipe int out"),
    "enqueue-misuse": kernel(
        "clk_event_t event = create_user_event();\nrelease_event(event);\nretain_event(event);"
    ),
    "mapped-buffer": host(use_mapped),
    "api-misuse": host(wait_in_callback),
    "host-write": host(refill_too_soon),
    "unordered-commands": host(read_too_soon),
    "failed-assertion": kernel(ASSERTS, items=4),
    "wrong-context": host(use_foreign_memory),
    "invalid-free": host(free_twice),
    "leak": host(leak, checks="leak"),
    "undeclared-pointer": host(follow_pointer),
    "use-after-free": host(lambda made: follow_pointer(made, free=True)),
}


def report_of(kind):
    """Without what depends on the compiler's version or on the host, and without context."""
    text = re.sub(r"%\d+", "%N", re.sub(r"0x[0-9a-f]{8,}", "ADDRESS", EXAMPLES[kind]()))
    text = re.sub(r"(?<= in )(\w+)\(\w+=\S*(, \S+)*\)", r"'\1'", text)  # see test_context.py
    text = re.sub(r"\n +(with \w+=|(launch|scalars|command|test|source): ).*", "", text)
    text = re.sub(r"(?<=\)), (element -?\d+ of|created at) .*", "", text)
    text = re.sub(r"(?<=at )test_reports.py:\d+", "HOST", text)
    return re.sub(r"(?<=\S)  +", "  ", text) + "\n"


@pytest.mark.parametrize("kind", [*map(str, Kind)])
def test_the_wording_of_a_kind(kind):
    report = report_of(kind)
    assert report.startswith(f"error[{kind}]: ")
    assert report == (FOLDER / f"{kind}.txt").read_text()


def test_the_manual_lists_every_kind():
    rows = re.findall(r"^\| `([a-z-]+)` \|", (ROOT / "docs" / "checks.md").read_text(), re.M)
    assert set(Kind) <= set(rows)


def test_a_module_without_lines_still_shows_the_function_and_the_id():
    [finding] = run_case("divide_empty_cluster", "faulty", producer="backend").findings
    site = finding.steps[0].site
    assert (site.line, site.instruction) == (None, f"%{site.result_id} = OpSDiv")
    assert f"in 'faulty'  work-item (3,0,0)  {site.instruction}" in render_all([finding])


def restricted(data, like):
    """Without the keys that `like` lacks, at any depth."""
    if isinstance(data, dict) and isinstance(like, dict):
        return {key: restricted(data[key], like[key]) for key in like}
    if isinstance(data, list) and isinstance(like, list):
        return [restricted(*pair) for pair in zip(data, like, strict=True)]
    return data


def test_the_json_report_keeps_all_that_version_1_had(monkeypatch):
    monkeypatch.chdir(ROOT)
    line = "run examples/shift.spv --global 4 --local 4 zeros:i32:4 local:16 --json"
    report = json.loads(spirvm_command(*line.split()).stdout)
    stored = json.loads((FOLDER / "version-1.json").read_text())
    assert [finding["kind"] for finding in stored["findings"]] == ["data-race"]
    assert restricted(report, stored) == stored
