"""Small modules in assembly, for the tests of `check`."""

from tests.support import assemble

TEMPLATE = """
OpCapability Addresses
OpCapability Kernel
OpCapability Int64
OpCapability Int8
{capabilities}
%std = OpExtInstImport "OpenCL.std"
OpMemoryModel {model}
OpEntryPoint {stage} %k "k" {interface}
{decorations}
%void = OpTypeVoid
%bool = OpTypeBool
%char = OpTypeInt 8 0
%int = OpTypeInt 32 0
%long = OpTypeInt 64 0
%float = OpTypeFloat 32
%int2 = OpTypeVector %int 2
%float4 = OpTypeVector %float 4
%global = OpTypePointer CrossWorkgroup %int
%zero = OpConstant %int 0
%one = OpConstant %long 1
%Device = OpConstant %int 1
%Workgroup = OpConstant %int 2
%Subgroup = OpConstant %int 3
%Invocation = OpConstant %int 4
%QueueFamily = OpConstant %int 5
%true = OpConstantTrue %bool
%pair = OpConstantNull %int2
{types}
%signature = OpTypeFunction %void {argument}
%k = OpFunction %void None %signature
%p = OpFunctionParameter {argument}
%entry = OpLabel
{body}
OpReturn
OpFunctionEnd
{functions}
"""
DEFAULTS = dict.fromkeys(
    ("capabilities", "interface", "decorations", "types", "body", "functions"), ""
) | {"model": "Physical64 OpenCL", "stage": "Kernel", "argument": "%global"}


def text(**parts):
    """`;` separates instructions."""
    return TEMPLATE.format(**DEFAULTS | parts).replace(";", "\n")


def module(version="1.4", **parts):
    return assemble(text(**parts), f"spv{version}")
