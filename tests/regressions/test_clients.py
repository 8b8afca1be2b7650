"""Faults that PyOpenCL's tests and CLBlast showed."""

import numpy as np
import pytest

from tests.support import Out

EARLY_BUILT_IN = """
OpCapability Addresses
OpCapability Linkage
OpCapability Kernel
OpCapability Int64
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k"
OpDecorate %id BuiltIn GlobalInvocationId
OpDecorate %id LinkageAttributes "__spirv_BuiltInGlobalInvocationId" Import
%void = OpTypeVoid
%long = OpTypeInt 64 0
%long3 = OpTypeVector %long 3
%zero = OpConstant %long 0
%to_ids = OpTypePointer UniformConstant %long3
%to_id = OpTypePointer UniformConstant %long
%buffer = OpTypePointer CrossWorkgroup %long
%signature = OpTypeFunction %void %buffer
%id = OpVariable %to_ids UniformConstant
%k = OpFunction %void None %signature
%out = OpFunctionParameter %buffer
%entry = OpLabel
READ
%place = OpInBoundsPtrAccessChain %buffer %out %x
OpStore %place %x
OpReturn
OpFunctionEnd"""
READS = {
    "whole": "%ids = OpLoad %long3 %id\n%x = OpCompositeExtract %long %ids 0",
    "component": "%first = OpInBoundsAccessChain %to_id %id %zero\n%x = OpLoad %long %first",
}


@pytest.mark.parametrize("read", READS)
def test_a_built_in_may_be_a_constant_variable_as_early_translators_made_it(run, read):
    ran = run(EARLY_BUILT_IN.replace("READ", READS[read]), Out(np.uint64, 4), items=4)
    assert ran.findings == []
    assert ran.outputs[0].tolist() == [0, 1, 2, 3]


MANY_SUMS = """
kernel void k(global float *out, global const float *in, int rounds) {
    float sums[32] = {0};
    for (int round = 0; round < rounds; round++) {
        #pragma unroll
        for (int i = 0; i < 32; i++) sums[i] += in[round * 32 + i];
    }
    #pragma unroll
    for (int i = 0; i < 32; i++) out[i] = sums[i];
}"""


def test_sums_that_the_optimiser_would_make_one_long_vector_still_compile(run, producer):
    rows = np.arange(96, dtype=np.float32).reshape(3, 32)
    ran = run(MANY_SUMS, Out(np.float32, 32), rows, 3, producer=producer, level=2)
    assert ran.findings == []
    assert ran.outputs[0].tolist() == rows.sum(axis=0).tolist()
