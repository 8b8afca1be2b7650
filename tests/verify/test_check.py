import json
import random
import struct

import numpy as np
import pytest

from spirvm.binary import parse
from spirvm.verify.validate import check
from spirvm.verify.validate.check import check_module
from spirvm.verify.validate.tolerated import FORMS
from tests.support import ROOT, run
from tests.verify.modules import module, text

SAXPY = ROOT / "examples/saxpy.spv"
PRIVATE = "%private = OpTypePointer Function %int"
FOUR = "%n = OpConstant %int 4; %array = OpTypeArray %int %n"
VARIABLE = "%v = OpVariable %global CrossWorkgroup %Subgroup"
ID = "%t = OpTypePointer CrossWorkgroup %global; %w = OpVariable %t CrossWorkgroup %v"
SELECT = "%r = OpSelect %int %b %Subgroup %zero"

# Words of the record, a module that leaves %r, and the value of %r given that p is [5, 6, 7, 8].
INVALID_FORMS = [
    ("Aligned to 0", {"body": "%r = OpLoad %int %p Aligned 0"}, 5),
    (
        "not a size_t",
        {
            "types": "%local = OpTypePointer Workgroup %int; %v = OpVariable %local Workgroup;"
            " %event = OpTypeEvent; %none = OpConstantNull %event;"
            " %events = OpTypePointer Function %event",
            "interface": "%v",
            "body": "%list = OpVariable %events Function;"
            " %from = OpPtrAccessChain %global %p %one;"
            " %e = OpGroupAsyncCopy %event %Workgroup %v %from %one %Device %none;"
            " OpStore %list %e; OpGroupWaitEvents %Workgroup %Device %list; %r = OpLoad %int %v",
        },
        6,
    ),
    (
        "its elements are counted",
        {
            "types": f"{FOUR}; %local = OpTypePointer Workgroup %array;"
            " %v = OpVariable %local Workgroup; %first = OpTypePointer Workgroup %int;"
            " %t = OpTypePointer CrossWorkgroup %array;"
            " %event = OpTypeEvent; %none = OpConstantNull %event;"
            " %events = OpTypePointer Function %event",
            "interface": "%v",
            "body": "%list = OpVariable %events Function;"
            " %next = OpPtrAccessChain %global %p %one; %from = OpBitcast %t %next;"
            " %e = OpGroupAsyncCopy %event %Workgroup %v %from %one %one %none;"
            " OpStore %list %e; OpGroupWaitEvents %Workgroup %Device %list;"
            " %q = OpBitcast %first %v; %r = OpLoad %int %q",
        },
        6,
    ),
    (
        "pointer to an aggregate",
        {
            "types": f"{FOUR}; %t = OpTypePointer CrossWorkgroup %array",
            "body": "%a = OpBitcast %t %p; %v = OpExtInst %int2 %std vloadn %one %a 2;"
            " %r = OpCompositeExtract %int %v 1",
        },
        8,
    ),
    (
        "scalar exponent",
        {
            "types": "%f = OpConstant %float 3; %v = OpConstantComposite %float4 %f %f %f %f",
            "body": "%w = OpExtInst %float4 %std ldexp %v %Workgroup;"
            " %x = OpCompositeExtract %float %w 3; %r = OpConvertFToS %int %x",
        },
        12,
    ),
    (
        "has an FPRoundingMode",
        {"decorations": "OpDecorate %r FPRoundingMode RTP", "body": "%r = OpUConvert %int %one"},
        1,
    ),
    ("interface", {"types": VARIABLE, "body": "%r = OpLoad %int %v"}, 3),
    (
        "interface",
        {
            "types": f"{VARIABLE}; {ID}",
            "interface": "%w",
            "body": "%q = OpLoad %global %w; %r = OpLoad %int %q",
        },
        3,
    ),
    (
        "vector of bools",
        {
            "capabilities": "OpCapability Vector16",
            "types": "%no = OpConstantFalse %bool; %bool8 = OpTypeVector %bool 8;"
            " %v = OpConstantComposite %bool8 %true %no %true %true %no %no %no %no",
            "body": "%c = OpBitcast %char %v; %r = OpUConvert %int %c",
        },
        0b1101,
    ),
    (
        "applied twice",
        {
            "decorations": "OpDecorate %r NoSignedWrap; OpDecorate %r NoSignedWrap",
            "body": "%r = OpIAdd %int %Device %Subgroup",
        },
        4,
    ),
    (
        "precedes its dominator",
        {
            "body": "OpBranch %a; %b = OpLabel; %r = OpIAdd %int %x %x; OpBranch %c;"
            " %a = OpLabel; %x = OpLoad %int %p; OpBranch %b; %c = OpLabel"
        },
        10,
    ),
    (
        "at module scope",
        {
            "types": f"{PRIVATE}; %v = OpVariable %private Function",
            "interface": "%v",
            "body": "OpStore %v %Subgroup; %r = OpLoad %int %v",
        },
        3,
    ),
    (
        "hoisted",
        {
            "types": PRIVATE,
            "body": "OpBranch %a; %a = OpLabel; %v = OpVariable %private Function %Subgroup;"
            " %r = OpLoad %int %v",
        },
        3,
    ),
    (
        "hoisted",
        {
            "types": PRIVATE,
            "body": "%x = OpLoad %int %p; %v = OpVariable %private Function; OpStore %v %x;"
            " %r = OpLoad %int %v",
        },
        5,
    ),
    (
        "sign bits",
        {
            "types": "%top = OpConstant %int 0x80000000; %v = OpConstantComposite %int2 %zero %top",
            "body": f"%b = OpAny %bool %v; {SELECT}",
        },
        3,
    ),
    ("sign bits", {"body": f"%b = OpAll %bool %Device; {SELECT}"}, 0),
    (
        "one component",
        {
            "types": "%int1 = OpTypeVector %int 1; %t = OpTypePointer CrossWorkgroup %int1",
            "body": "%a = OpBitcast %t %p; %b = OpPtrAccessChain %t %a %one;"
            " %c = OpBitcast %global %b; %r = OpLoad %int %c",
        },
        6,
    ),
    ("wider than its result", {"body": "%r = OpBitwiseAnd %int %one %Subgroup"}, 1),
    ("equal widths", {"body": "%r = OpSConvert %int %Subgroup"}, 3),
    (
        "strong form",
        {
            "version": "1.3",  # the last in which spirv-as knows the instruction
            "body": "%r = OpAtomicCompareExchangeWeak %int %p %Device %zero %zero %zero %zero",
        },
        5,
    ),
    (
        "refers forwards",
        {"types": f"{ID}; {VARIABLE}", "body": "%q = OpLoad %global %w; %r = OpLoad %int %q"},
        3,
    ),
    (
        "refers forwards",
        {
            "types": f"{VARIABLE}; {ID.replace('%v', '%inner')}",
            "body": "%inner = OpBitcast %global %v; %q = OpLoad %global %w; %r = OpLoad %int %q",
        },
        3,
    ),
    (
        "format",
        {
            "types": "%chars = OpTypeStruct %char; %empty = OpConstantNull %chars;"
            " %t = OpTypePointer UniformConstant %chars; %v = OpVariable %t UniformConstant %empty",
            "interface": "%v",
            "body": "%r = OpExtInst %int %std printf %v",
        },
        0,
    ),
]


def messages(data, stage):
    return [problem.message for problem in check_module(data) if problem.stage == stage]


@pytest.mark.parametrize("words, parts, value", INVALID_FORMS, ids=[f[0] for f in INVALID_FORMS])
def test_an_invalid_form_is_run_and_recorded(words, parts, value):
    parts = parts | {"body": parts["body"] + "; OpStore %p %r"}
    data = parse(module(**parts))._replace(version=(1, 4)).encode()
    p = np.array([5, 6, 7, 8], np.int32)
    assert run(data, p).findings == []
    assert p[0] == value
    assert any(words in message for message in messages(data, "tolerated"))


def test_every_form_that_needs_no_repair_has_a_case():
    assert [f.name for f in FORMS if not any(case[0] in f.text for case in INVALID_FORMS)] == []


def test_a_null_constant_with_a_word_too_many_is_run_and_recorded():
    binary = parse(module(types="%null = OpConstantNull %int", body="OpStore %p %null"))
    longer = [i._replace(operands=[0]) if i.op == "OpConstantNull" else i for i in binary[3]]
    data, p = binary._replace(instructions=longer).encode(), np.array([5], np.int32)
    assert run(data, p).findings == [] and p[0] == 0
    assert messages(data, "tolerated") == ["OpConstantNull has a word too many, which is ignored"]


def test_the_valid_twins_of_those_forms_are_not_recorded(compile_cl):
    source = """constant int table[2] = {1, 2};
    kernel void k(global float *p, local float *l, global int4 *v) {
        event_t e = async_work_group_strided_copy(l, p, 4, 2, 0);
        wait_group_events(1, &e);
        vstore4(ldexp(vload4(0, l), v[0]), 1, p);
        printf("%d %s\\n", v[0].x, "text");
        p[0] = any(v[1]) + table[v[0].x] + (long)v[0].y;
    }"""
    assert check_module(compile_cl(source, level=2)) == []


@pytest.fixture
def path(tmp_path):
    def path(**parts):
        (tmp_path / "k.spvasm").write_text("; Version: 1.4" + text(**parts))
        return tmp_path / "k.spvasm"

    return path


def test_an_older_validators_complaint_of_printf_hides_no_other(compile_cl, monkeypatch):
    def validate(data):
        printing = any(each.op == "OpExtInst" for each in parse(data).instructions)
        return check._OLD_COMPLAINT if printing else "error: another"

    monkeypatch.setattr(check.frontends, "validate", validate)
    data = compile_cl('kernel void k(int n) { printf("%d", n); }', level=2)
    assert [problem.message for problem in check_module(data)] == ["another"]


def test_a_valid_module_passes(spirvm_command):
    done = spirvm_command("check", SAXPY, "--json")
    assert json.loads(done.stdout) == {
        "version": 1,
        "status": "fine",
        "exit_status": 0,
        "problems": [],
    }


def test_every_stage_reports_in_order(spirvm_command, path):
    body = "%r = OpSConvert %int %zero; %s = OpDPdx %int %r"
    done = spirvm_command("check", path(types="%t = OpTypeInt 16 1", body=body), "--json")
    problems = json.loads(done.stdout)["problems"]
    assert done.exit_code == 4
    assert [p["stage"] for p in problems] == ["spirv-val", "environment", "tolerated", "cannot-run"]


def test_the_environment_faults_what_spirv_val_passes(spirvm_command, path):
    twice = "OpAtomicStore %p %Invocation %zero %zero; " * 2
    done = spirvm_command("check", path(body=twice))
    assert done.exit_code == 4
    assert done.stdout == (
        "environment[atomic-scope]: an atomic's scope must be CrossDevice, Device, Workgroup or"
        " Subgroup\n  at OpAtomicStore in 'k', and 1 more\n"
    )


def test_a_valid_module_that_cannot_run_is_unsupported(spirvm_command, path):
    parts = {"capabilities": "OpCapability SubgroupDispatch"}
    done = spirvm_command("check", path(**parts, decorations="OpExecutionMode %k SubgroupSize 3"))
    assert (done.exit_code, done.stdout.partition(":")[0]) == (5, "cannot-run")


def test_without_spirv_val_nothing_passes(spirvm_command, monkeypatch):
    monkeypatch.setattr("frontends.spirv_tools.which", lambda _: None)
    done = spirvm_command("check", SAXPY)
    assert done.exit_code == 5 and "spirv-val is not on PATH" in done.stdout


def test_strict_refuses_what_check_faults(spirvm_command, path):
    for body, status in (("%r = OpSConvert %int %Device", 4), ("%r = OpSConvert %int %one", 0)):
        line = ["run", path(body=body + "; OpStore %p %r"), "--global", 1, "i32:0"]
        assert "[1]" in spirvm_command(*line).stdout
        strict = spirvm_command(*line, "--strict")
        assert strict.exit_code == status
        assert ("equal widths" in strict.stderr, "[1]" in strict.stdout) == (status > 0, not status)


def test_a_damaged_module_gives_problems_and_never_a_crash(monkeypatch):
    monkeypatch.setattr(check.frontends, "validate", lambda _: None)
    generator, faulted = random.Random(0), 0
    for _, parts, _ in INVALID_FORMS[:8]:
        data = module(**parts)
        for _ in range(60):
            words = list(struct.unpack(f"<{len(data) // 4}I", data))
            words[generator.randrange(5, len(words))] = generator.randrange(40)
            faulted += bool(check_module(struct.pack(f"<{len(words)}I", *words)))
    assert faulted > 400
