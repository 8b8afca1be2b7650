"""What the device advertises to modules."""

from spirvm.binary.grammar import STD_SET, enum_values

VERSIONS = tuple((1, minor) for minor in range(7))
INSTRUCTION_SETS = (STD_SET, "OpenCL.DebugInfo.100")

# Each of these has a name from either vendor.
_FPGA_HINTS = {
    "fpga_argument_interfaces": "FPGAArgumentInterfacesALTERA",
    "fpga_buffer_location": "FPGABufferLocationALTERA",
    "fpga_cluster_attributes": "FPGAClusterAttributesALTERA FPGAClusterAttributesV2ALTERA",
    "fpga_dsp_control": "FPGADSPControlALTERA",
    "fpga_invocation_pipelining_attributes": "FPGAInvocationPipeliningAttributesALTERA",
    "fpga_latency_control": "FPGALatencyControlALTERA",
    "fpga_loop_controls": "FPGALoopControlsALTERA",
    "fpga_memory_accesses": "FPGAMemoryAccessesALTERA",
    "fpga_memory_attributes": "FPGAMemoryAttributesALTERA",
    "fpga_reg": "FPGARegALTERA",
    "global_variable_fpga_decorations": "GlobalVariableFPGADecorationsALTERA",
    "loop_fuse": "LoopFuseALTERA",
    "runtime_aligned": "RuntimeAlignedAttributeALTERA",
    "usm_storage_classes": "USMStorageClassesALTERA",
}
# The extensions that only advise a compiler, and mean nothing to a run.
HINTS = {
    "SPV_EXT_arithmetic_fence": "ArithmeticFenceEXT",
    "SPV_EXT_optnone": "OptNoneEXT",
    "SPV_INTEL_arithmetic_fence": "ArithmeticFenceEXT",
    "SPV_INTEL_cache_controls": "CacheControlsINTEL",
    "SPV_INTEL_fp_fast_math_mode": "FPFastMathModeINTEL",
    "SPV_INTEL_global_variable_host_access": "GlobalVariableHostAccessINTEL",
    "SPV_INTEL_kernel_attributes": "KernelAttributesINTEL FPGAKernelAttributesINTEL"
    " FPGAKernelAttributesv2INTEL",
    "SPV_INTEL_maximum_registers": "RegisterLimitsINTEL",
    "SPV_INTEL_memory_access_aliasing": "MemoryAccessAliasingINTEL",
    "SPV_INTEL_optnone": "OptNoneEXT",
    "SPV_INTEL_subgroup_buffer_prefetch": "SubgroupBufferPrefetchINTEL",
    "SPV_INTEL_unstructured_loop_controls": "UnstructuredLoopControlsINTEL",
    **{
        f"SPV_{vendor}_{name}": capabilities
        for name, capabilities in _FPGA_HINTS.items()
        for vendor in ("ALTERA", "INTEL")
    },
}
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
    "SPV_KHR_bfloat16": "BFloat16TypeKHR BFloat16DotProductKHR",
    "SPV_KHR_float_controls2": "FloatControls2",
    "SPV_KHR_untyped_pointers": "UntypedPointersKHR",
    "SPV_EXT_relaxed_printf_string_address_space": "",
    "SPV_INTEL_bfloat16_conversion": "BFloat16ConversionINTEL",
    "SPV_INTEL_function_pointers": "FunctionPointersINTEL IndirectReferencesINTEL",
    "SPV_INTEL_masked_gather_scatter": "MaskedGatherScatterINTEL",
    "SPV_INTEL_split_barrier": "SplitBarrierINTEL",
    "SPV_INTEL_variable_length_array": "VariableLengthArrayINTEL UntypedVariableLengthArrayINTEL",
    **HINTS,
}
EXTENSIONS = tuple(name for name in _FEATURES if name)
CAPABILITIES = {
    name: enum_values("Capability")[name] for names in _FEATURES.values() for name in names.split()
}
# These run as far as real modules use them, which is too little to advertise.
_IN_PART = """
    SPV_ALTERA_arbitrary_precision_integers SPV_INTEL_arbitrary_precision_integers
    ArbitraryPrecisionIntegersALTERA
    SPV_KHR_float_controls DenormPreserve SignedZeroInfNanPreserve RoundingModeRTE
    SPV_KHR_relaxed_extended_instruction SPV_GOOGLE_decorate_string SPV_GOOGLE_hlsl_functionality1
    SPV_INTEL_debug_module DebugInfoModuleINTEL SPV_INTEL_fp_max_error FPMaxErrorINTEL
    SPV_INTEL_global_variable_decorations DotProductInputAll
"""
UNDERSTOOD = frozenset({*EXTENSIONS, *CAPABILITIES, *_IN_PART.split()})
# Decorations that the translator emits and the grammar lacks: RuntimeAligned, HostAccess,
# InitMode, ImplementInCSR and ArgumentAttribute.
UNREGISTERED_HINTS = (5940, 6147, 6148, 6149, 6409)
