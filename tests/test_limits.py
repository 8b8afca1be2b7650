"""Past a limit, the refusal names it, and needs neither much memory nor much work."""

import json
import resource
import struct
import subprocess
import sys

import numpy as np
import pytest

import spirvm
from benchmarks import large_modules
from benchmarks.large_modules import function, module, repeated
from spirvm.diagnostics import limits
from tests.support import ROOT, assemble, run

FIRST = "%f0 = OpFunction %u32 None %unary\n%a0 = OpFunctionParameter %u32\n%e0 = OpLabel\n"
FIRST += "OpReturnValue %a0\nOpFunctionEnd\n"


def calling(body, depth):
    call = f"%y = OpFunctionCall %u32 %f{depth} %x0"
    return module(call, "%y", FIRST + repeated(function(body), depth))


def holding(types, held, space="Function", use=""):
    """A kernel that stores into a variable."""
    variable = f"%v = OpVariable %to_held {space}"
    declarations = f"{types}\n%to_held = OpTypePointer {space} {held}\n"
    declarations += f"%to_word = OpTypePointer {space} %u32\n" + variable * (space != "Function")
    body = f"%w = OpBitcast %to_word %v\nOpStore %w %x0\n{use}"
    return module(body, "%x0", declarations, variable * (space == "Function"))


def array(words, space="Function", use=""):
    return holding(f"%n = OpConstant %u32 {words}\n%t = OpTypeArray %u32 %n", "%t", space, use)


def nested(template, depth, first="%u32", use=""):
    types = f"%t0 = OpTypeStruct {first}\n{repeated(template, depth)}"
    return holding(types, f"%t{depth}", use=use)


def nested_loops(depth):
    down = repeated("OpBranch %h{i}\n%h{i} = OpLabel", depth)
    up = [f"OpBranchConditional %c %h{i} %up{i}\n%up{i} = OpLabel" for i in reversed(range(depth))]
    return module("\n".join(["%c = OpINotEqual %bool %x0 %x0", down, *up]), "%x0")


def constant_chain(depth):
    chain = repeated("%c{j} = OpSpecConstantOp %u32 IAdd %c{i} %c{i}", depth)
    return module("", f"%c{depth}", f"%c0 = OpSpecConstant %u32 1\n{chain}")


def with_bound(bound):
    data = assemble(large_modules.straight(1))
    return data[:12] + struct.pack("<I", bound) + data[16:]


ONCE = "%r{j} = OpFunctionCall %u32 %f{i} %a{j}"
TWICE = "%m{j} = OpFunctionCall %u32 %f{i} %a{j}\n%r{j} = OpFunctionCall %u32 %f{i} %m{j}"
DOUBLING = "%t{j} = OpTypeStruct %t{i} %t{i}"
PAST = {
    "MODULE_BYTES": lambda: with_bound(99) + bytes(limits.MODULE_BYTES.most),
    "ID_BOUND": lambda: with_bound(2**32 - 1),
    "TYPE_DEPTH": lambda: nested("%t{j} = OpTypeStruct %t{i}", 5000),
    "TYPE_BYTES": lambda: nested(DOUBLING, 60),
    "CONSTANT_DEPTH": lambda: constant_chain(5000),
    "VALUE_LEAVES": lambda: nested(DOUBLING, 60, first="", use="%all = OpLoad %t60 %v"),
    "LOOP_DEPTH": lambda: nested_loops(3000),
    "CALL_DEPTH": lambda: calling(ONCE, 3000),
    "EXPANSION": lambda: calling(TWICE, 60),
    "PRIVATE_BYTES": lambda: array(2**31),
    "GROUP_BYTES": lambda: array(2**22 - 1),
    "PROGRAM_BYTES": lambda: array(2**31, "CrossWorkgroup"),
    "ARRAY_BYTES": lambda: (
        "OpCapability VariableLengthArrayINTEL\n"
        + module(
            "%v = OpVariableLengthArrayINTEL %private %n", "%x0", "%n = OpConstant %u32 4000000"
        )
    ),
    "FUNCTION_POINTERS": lambda: module(
        "%a = OpConvertPtrToU %u32 %c1",
        "%a",
        repeated("%c{j} = OpConstantFunctionPointerINTEL %private %f{j}", 8193)
        + "\n"
        + repeated(function("%r{j} = OpCopyObject %u32 %a{j}"), 8193),
    ),
}
LIMITS = {name: limit for name, limit in vars(limits).items() if isinstance(limit, limits.Limit)}

DEEP = ("branches", "loops", "variables")  # a recursive pass would overflow Python's stack on them


def refusal(tmp_path, data, argument="zeros:u32:1"):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))  # only against a hang

    path = tmp_path / "k.spv"
    path.write_bytes(assemble(data) if isinstance(data, str) else data)
    words = ["run", path, "--global", "256", "--local", "256", argument, "--json"]
    command = [sys.executable, "-m", "spirvm", *words]
    done = subprocess.run(command, cwd=ROOT, preexec_fn=cap, capture_output=True, text=True)
    return done.returncode, json.dumps(json.loads(done.stdout), ensure_ascii=False)


@pytest.mark.parametrize("name", [name for name in LIMITS if "TABLE" not in name])
def test_each_limit_is_refused_by_name_within_a_gibibyte(name, tmp_path):
    status, said = refusal(tmp_path, PAST[name]())
    assert status == 6 and LIMITS[name].what in said


@pytest.mark.parametrize("name", [name for name in LIMITS if "TABLE" in name])
def test_a_table_past_its_limit_is_refused_within_a_gibibyte(name, tmp_path):
    with open(path := tmp_path / "x.csv", "w") as file:
        file.write("(1)\n" * 2000)
        file.truncate(LIMITS[name].most + 1)
    status, said = refusal(tmp_path, large_modules.straight(1), str(path))
    assert status == 6 and LIMITS[name].what in said


SQUEEZED = """
import resource, sys
import spirvm.commands.run, spirvm.engine.executable, spirvm.ops
spirvm.ops.implemented()
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
room = used + int(sys.argv.pop(1))
resource.setrlimit(resource.RLIMIT_AS, (room, room))
spirvm.commands.main()
"""


@pytest.mark.parametrize("mebibytes", [4, 30])
def test_a_module_that_memory_cannot_hold_is_refused_in_words(mebibytes, tmp_path):
    (path := tmp_path / "k.spv").write_bytes(assemble(large_modules.branches(4000)))
    words = [str(mebibytes << 20), "run", path, "--global", "1", "zeros:u32:1"]
    command = [sys.executable, "-c", SQUEEZED, *words]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 6 and "too large for the memory" in done.stderr


def test_too_much_local_memory_is_refused(tmp_path):
    status, said = refusal(tmp_path, array(2**31, "Workgroup"))
    assert status == 6 and "local memory" in said


def test_recursion_is_refused_by_name():
    text = calling("%r{j} = OpFunctionCall %u32 %f2 %a{j}", 2)
    with pytest.raises(spirvm.Unsupported, match="recursion .* 'again' calls 'again'"):
        spirvm.load(assemble(text.replace("%void =", 'OpName %f2 "again"\n%void =', 1)))


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (calling(ONCE, limits.CALL_DEPTH.most - 1), 7),
        (nested_loops(limits.LOOP_DEPTH.most), 7),
        (
            nested(
                "%t{j} = OpTypeStruct %t{i}",
                limits.TYPE_DEPTH.most - 1,
                use="%all = OpLoad %t63 %v",
            ),
            7,
        ),
        (constant_chain(31), 2**31),
        (constant_chain(limits.CONSTANT_DEPTH.most), 0),
        *((large_modules.SHAPES[name](1100), 1107) for name in DEEP),
    ],
    ids=["calls", "loops", "types", "constant", "constants", *DEEP],
)
def test_what_is_within_the_limits_runs(text, wanted):
    x = np.array([7], np.uint32)
    assert run(text, x).findings == [] and x[0] == wanted


def test_the_manual_states_each_limit():
    page = (ROOT / "docs" / "limits.md").read_text().lower()
    for limit in LIMITS.values():
        assert f"| {limit.what.lower()} | {limit.most:,} |" in page
