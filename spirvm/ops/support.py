"""What the device advertises to modules."""

from spirvm.binary import parser
from spirvm.binary.grammar import STD_SET, enum_values

VERSIONS = parser.VERSIONS
INSTRUCTION_SETS = (STD_SET, "OpenCL.DebugInfo.100")

# Each SPIR-V extension with the capabilities that it brings. The core's are under "".
_FEATURES = {
    "": "Addresses Linkage Kernel Vector16 Float16Buffer Float16 Float64 Int8 Int16 Int64"
    " Int64Atomics Groups GenericPointer SubgroupDispatch GroupNonUniform GroupNonUniformVote"
    " GroupNonUniformArithmetic GroupNonUniformBallot GroupNonUniformShuffle"
    " GroupNonUniformShuffleRelative GroupNonUniformClustered UniformDecoration"
    " Pipes DeviceEnqueue"
    " ImageBasic ImageReadWrite LiteralSampler Sampled1D Image1D SampledBuffer ImageBuffer",
    "SPV_KHR_bit_instructions": "BitInstructions",
    "SPV_KHR_cooperative_matrix": "CooperativeMatrixKHR",
    "SPV_KHR_expect_assume": "ExpectAssumeKHR",
    "SPV_KHR_integer_dot_product": "DotProduct DotProductInput4x8Bit DotProductInput4x8BitPacked",
    "SPV_KHR_linkonce_odr": "",
    "SPV_KHR_no_integer_wrap_decoration": "",
    "SPV_KHR_non_semantic_info": "",
    "SPV_KHR_shader_clock": "ShaderClockKHR",
    "SPV_KHR_subgroup_rotate": "GroupNonUniformRotateKHR",
    "SPV_KHR_uniform_group_instructions": "GroupUniformArithmeticKHR",
    "SPV_EXT_shader_atomic_float_add": "AtomicFloat32AddEXT AtomicFloat64AddEXT",
    "SPV_EXT_shader_atomic_float16_add": "AtomicFloat16AddEXT",
    "SPV_EXT_shader_atomic_float_min_max": "AtomicFloat16MinMaxEXT AtomicFloat32MinMaxEXT"
    " AtomicFloat64MinMaxEXT",
    "SPV_INTEL_subgroups": "SubgroupShuffleINTEL SubgroupBufferBlockIOINTEL"
    " SubgroupImageBlockIOINTEL",
}
EXTENSIONS = tuple(name for name in _FEATURES if name)
CAPABILITIES = {
    name: enum_values("Capability")[name] for names in _FEATURES.values() for name in names.split()
}
