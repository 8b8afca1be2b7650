"""Each rule of the environment, with a module that breaks it and a twin that does not."""

import re

import pytest

from spirvm.binary import parse
from spirvm.verify.validate.check import check_module
from spirvm.verify.validate.environment import RULES
from spirvm.verify.validate.rules import View, breaches
from tests.support import ROOT
from tests.verify.modules import module

IMAGE = "%image = OpTypeImage %void 2D 0 0 0 0 Unknown ReadOnly"
READS = {"types": IMAGE, "argument": "%image"}
BUILT_IN = {"decorations": "OpDecorate %v BuiltIn GlobalLinearId", "interface": "%v"}
WIDE = {"types": "%wide = OpTypePointer CrossWorkgroup %long", "argument": "%wide"}
CALLS = "%f = OpFunction %void None %plain; %l = OpLabel; [%c = OpFunctionCall %void %f|]"


def image(old, new):
    return {"types": IMAGE.replace(old, f"[{new}|{old}]")}


# In each, [A|B] is A in the module that breaks the rule and B in its twin.
CASES = [
    ("execution-model", {"stage": "[GLCompute|Kernel]"}),
    ("addressing-model", {"model": "[Logical|Physical32] OpenCL"}),
    ("memory-model", {"model": "Physical64 [GLSL450|OpenCL]"}),
    ("graphics-capability", {"capabilities": "OpCapability [Shader|Float64]"}),
    ("integer-signedness", {"types": "%short = OpTypeInt 16 [1|0]"}),
    ("integer-width", {"types": "%odd = OpTypeInt [33|16] 0"}),
    (
        "integer-width",
        {
            "capabilities": "OpCapability [Int16|ArbitraryPrecisionIntegersINTEL]",
            "types": "%odd = OpTypeInt 33 0",
        },
    ),
    (
        "rounding-mode",
        {
            "decorations": "OpDecorate %r FPRoundingMode RTZ",
            "body": "%r = [OpBitcast|OpConvertSToF] %float %zero",
        },
    ),
    (
        "recursion",
        {
            "types": "%plain = OpTypeFunction %void",
            "body": "%r = OpFunctionCall %void %f",
            "functions": CALLS + "; OpReturn; OpFunctionEnd",
        },
    ),
    (
        "constant-chain",
        {
            "types": "%a = OpTypeArray %int %one; %s = OpTypeStruct %char %a;"
            " %t = OpTypePointer CrossWorkgroup %s; %v = OpVariable %t CrossWorkgroup;"
            " %c = OpSpecConstantOp %global PtrAccessChain %v [%one|%zero %Device %zero]"
        },
    ),
    ("kernel-argument", {"argument": "[%bool|%float4]"}),
    ("kernel-argument", {"types": "%t = OpTypePointer [Generic|Workgroup] %int", "argument": "%t"}),
    ("kernel-argument", {"types": "%t = OpTypeStruct %int [%bool|%global]", "argument": "%t"}),
    (
        "kernel-argument",
        {
            "decorations": "[|OpDecorate %p FuncParamAttr ByVal]",
            "types": "%a = OpTypeArray %int %one; %s = OpTypeStruct %a;"
            " %t = OpTypePointer Function %s",
            "argument": "%t",
        },
    ),
    (
        "built-in-storage",
        BUILT_IN
        | {
            "types": "%t = OpTypePointer [UniformConstant|Input] %long;"
            " %v = OpVariable %t [UniformConstant|Input]"
        },
    ),
    (
        "built-in-type",
        BUILT_IN | {"types": "%t = OpTypePointer Input [%int|%long]; %v = OpVariable %t Input"},
    ),
    (
        "built-in-type",
        BUILT_IN
        | {
            "model": "[Physical32|Physical64] OpenCL",
            "types": "%t = OpTypePointer Input %long; %v = OpVariable %t Input",
        },
    ),
    ("image-sampled-type", image("%void", "%float")),
    ("image-kind", image("2D 0 0", "3D 0 1")),
    ("image-kind", image("2D 0", "1D 1")),
    ("image-multisampled", image("2D 0 0 0", "3D 0 0 1")),
    ("image-sampled", image("0 Unknown", "1 Unknown")),
    ("image-format", image("Unknown", "Rgba8")),
    ("image-access", image("ReadOnly", "")),
    ("image-offset", READS | {"body": "%r = OpImageRead %float4 %p %pair [ConstOffset %pair|]"}),
    ("image-coordinate", READS | {"body": "%r = OpImageRead %float4 %p [%zero|%pair]"}),
    ("image-texel", READS | {"body": "%r = OpImageRead [%float|%float4] %p %pair"}),
    (
        "atomic-type",
        WIDE
        | {
            "capabilities": "[|OpCapability Int64Atomics]",
            "body": "OpAtomicStore %p %Device %zero %one",
        },
    ),
    ("atomic-type", {"body": "%r = [OpAtomicIIncrement|OpAtomicLoad] %float %p %Device %zero"}),
    (
        "atomic-storage",
        {
            "types": "%t = OpTypePointer [UniformConstant|Workgroup] %int",
            "argument": "%t",
            "body": "%r = OpAtomicLoad %int %p %Device %zero",
        },
    ),
    ("atomic-scope", {"body": "%r = OpAtomicLoad %int %p [%Invocation|%Subgroup] %zero"}),
    ("fence-scope", {"body": "OpMemoryBarrier [%QueueFamily|%Invocation] %zero"}),
    ("fence-scope", {"body": "OpControlBarrier %Workgroup [%QueueFamily|%Device] %zero"}),
    ("async-copy-scope", {"body": "OpGroupWaitEvents [%Subgroup|%Workgroup] %zero %p"}),
    ("execution-scope", {"body": "OpControlBarrier [%Device|%Subgroup] %Device %zero"}),
    ("execution-scope", {"body": "%r = OpGroupAll %bool [%Invocation|%Workgroup] %true"}),
    ("non-uniform-scope", {"body": "%r = OpGroupNonUniformElect %bool [%Workgroup|%Subgroup]"}),
    ("clock-scope", {"body": "%r = OpReadClockKHR %long [%Invocation|%Workgroup]"}),
    (
        "sub-group-value",
        {"body": "%r = OpGroupNonUniformShuffle [%int2|%int] %Subgroup [%pair|%zero] %zero"},
    ),
    (
        "broadcast-value",
        {"body": "%r = OpGroupBroadcast [%bool|%int2] %Subgroup [%true|%pair] %zero"},
    ),
    ("reduction-value", {"body": "%r = OpGroupIAdd [%int2|%int] %Subgroup Reduce [%pair|%zero]"}),
    (
        "logical-reduction-value",
        {"body": "%r = OpGroupNonUniformLogicalOr %bool %Subgroup Reduce [%zero|%true]"},
    ),
]


def broken(parts, choice):
    chosen = {key: re.sub(r"\[(.*?)\|(.*?)\]", choice, part) for key, part in parts.items()}
    return [rule.name for rule, _ in breaches(View(parse(module(**chosen))), RULES)]


@pytest.mark.parametrize("name, parts", CASES, ids=[name for name, _ in CASES])
def test_a_rule_faults_one_module_and_passes_its_twin(name, parts):
    assert broken(parts, r"\1") == [name]
    assert broken(parts, r"\2") == []


def test_every_rule_is_tested_and_documented():
    names = {rule.name for rule in RULES}
    assert names == {name for name, _ in CASES}
    page = (ROOT / "docs/cli.md").read_text()
    assert [name for name in names if f"`{name}`" not in page] == []


def test_a_kernel_may_enqueue_itself():
    assert check_module((ROOT / "examples/halve.spv").read_bytes()) == []


def test_what_compilers_emit_breaks_no_rule(compile_cl, producer):
    source = """
    typedef struct { int a[3]; float4 b; } S;
    kernel void k(global int *p, local int *l, S s, read_only image2d_t in, sampler_t near,
                  write_only image3d_t out, global atomic_long *wide, image2d_depth_t depth) {
        int i = get_global_id(0) + get_sub_group_local_id() + get_work_dim();
        l[i] = atomic_add(p, s.a[i]) + atomic_fetch_add(wide, 1L);
        barrier(CLK_LOCAL_MEM_FENCE);
        p[i] = sub_group_reduce_add(l[0]) + work_group_broadcast(i, 0) + convert_int_rtp(s.b.x);
        write_imagef(out, (int4)i, read_imagef(in, near, (float2)i));
        p[1] = read_imagef(depth, near, (int2)i);
    }"""
    problems = check_module(compile_cl(source, producer, level=2))
    assert [p for p in problems if p.stage == "environment"] == []
