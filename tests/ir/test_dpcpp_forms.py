"""Forms that are in nearly every module from DPC++."""

import numpy as np

from spirvm.ir.module import decode
from spirvm.ir.program import prepare
from tests.support import Out, assemble, run

MODULE = """OpCapability Addresses OpCapability Linkage OpCapability Kernel OpCapability Int64
OpCapability MemoryAccessAliasingINTEL
OpExtension "SPV_INTEL_memory_access_aliasing"
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k" %id
OpDecorate %id LinkageAttributes "__spirv_BuiltInGlobalInvocationId" Import
OpDecorate %id BuiltIn GlobalInvocationId
%domain = OpAliasDomainDeclINTEL
%scope = OpAliasScopeDeclINTEL %domain
%list = OpAliasScopeListDeclINTEL %scope
%void = OpTypeVoid %long = OpTypeInt 64 0 %long3 = OpTypeVector %long 3
%ids = OpTypePointer CrossWorkgroup %long3 %pointer = OpTypePointer CrossWorkgroup %long
%signature = OpTypeFunction %void %pointer %pointer
%id = OpVariable %ids CrossWorkgroup
%k = OpFunction %void None %signature
%a = OpFunctionParameter %pointer %b = OpFunctionParameter %pointer %start = OpLabel
%x = OpBitcast %pointer %id
%i = OpLoad %long %x Aligned|AliasScopeINTELMask|NoAliasINTELMask 8 %list %list
%from = OpInBoundsPtrAccessChain %pointer %a %i
%to = OpInBoundsPtrAccessChain %pointer %b %i
OpStore %from %i NoAliasINTELMask %list
OpCopyMemory %to %from Aligned|NoAliasINTELMask 8 %list Aligned 8
OpReturn OpFunctionEnd"""


def test_alias_scopes_and_a_built_in_in_global_memory():
    ran = run(MODULE, Out(np.uint64, 4), Out(np.uint64, 4), items=4)
    assert ran.findings == []
    assert [out.tolist() for out in ran.outputs] == [[0, 1, 2, 3]] * 2


THROUGH_GENERIC = """OpCapability Addresses OpCapability Kernel OpCapability GenericPointer
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k"
%void = OpTypeVoid %int = OpTypeInt 32 0 %seven = OpConstant %int 7
%global = OpTypePointer CrossWorkgroup %int %private = OpTypePointer Function %int
%generic = OpTypePointer Generic %int %signature = OpTypeFunction %void %global
%k = OpFunction %void None %signature %out = OpFunctionParameter %global %start = OpLabel
%x = OpVariable %private Function %cast = OpPtrCastToGeneric %generic %x
OpStore %cast %seven %value = OpLoad %int %cast OpStore %out %value
OpReturn OpFunctionEnd"""


def test_a_variable_that_is_reached_through_a_generic_pointer_is_promoted():
    module = decode(assemble(THROUGH_GENERIC))
    assert prepare(module, module.kernels["k"]).variables == []
    assert run(THROUGH_GENERIC, Out(np.int32, 1)).outputs[0].tolist() == [7]
    unset = run(THROUGH_GENERIC.replace("OpStore %cast %seven", ""), Out(np.int32, 1))
    assert [str(finding.kind) for finding in unset.findings] == ["uninitialized"]
