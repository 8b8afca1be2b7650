"""What admits each optional SPIR-V capability or extension into an OpenCL environment."""

_FLOAT_ATOMICS = {
    f"AtomicFloat{width}{kind}EXT": f"SPV_EXT_shader_atomic_{name}"
    for width in (16, 32, 64)
    for kind, name in (
        ("Add", "float16_add" if width == 16 else "float_add"),
        ("MinMax", "float_min_max"),
    )
}

# Capability: the OpExtension that a module must declare with it.
SPIRV_EXTENSIONS = {
    **_FLOAT_ATOMICS,
    "ArbitraryPrecisionIntegersINTEL": "SPV_INTEL_arbitrary_precision_integers",
    "BitInstructions": "SPV_KHR_bit_instructions",
    "CooperativeMatrixKHR": "SPV_KHR_cooperative_matrix",
    "DotProduct": "SPV_KHR_integer_dot_product",
    "ExpectAssumeKHR": "SPV_KHR_expect_assume",
    "GroupNonUniformRotateKHR": "SPV_KHR_subgroup_rotate",
    "GroupUniformArithmeticKHR": "SPV_KHR_uniform_group_instructions",
    "ShaderClockKHR": "SPV_KHR_shader_clock",
    "SubgroupBufferBlockIOINTEL": "SPV_INTEL_subgroups",
    "SubgroupImageBlockIOINTEL": "SPV_INTEL_subgroups",
    "SubgroupShuffleINTEL": "SPV_INTEL_subgroups",
}

REQUIRED = {"Addresses", "Float16Buffer", "Int8", "Int16", "Int64", "Kernel", "Linkage", "Vector16"}

# Capability or SPIR-V extension: the OpenCL extension or OpenCL C feature that announces it.
ANNOUNCED_BY = {
    **dict.fromkeys(_FLOAT_ATOMICS, "cl_ext_float_atomics"),
    **dict.fromkeys(
        ("ImageBasic", "LiteralSampler", "Sampled1D", "Image1D", "SampledBuffer", "ImageBuffer"),
        "__opencl_c_images",
    ),
    "BitInstructions": "cl_khr_extended_bit_ops",
    "CooperativeMatrixKHR": "cl_khr_cooperative_matrix",
    "DeviceEnqueue": "__opencl_c_device_enqueue",
    "DotProduct": "cl_khr_integer_dot_product",
    "DotProductInput4x8Bit": "__opencl_c_integer_dot_product_input_4x8bit",
    "DotProductInput4x8BitPacked": "cl_khr_integer_dot_product",
    "ExpectAssumeKHR": "cl_khr_expect_assume",
    "Float16": "cl_khr_fp16",
    "Float64": "cl_khr_fp64",
    "GenericPointer": "__opencl_c_generic_address_space",
    "GroupNonUniform": "cl_khr_subgroup_non_uniform_vote",
    "GroupNonUniformArithmetic": "cl_khr_subgroup_non_uniform_arithmetic",
    "GroupNonUniformBallot": "cl_khr_subgroup_ballot",
    "GroupNonUniformClustered": "cl_khr_subgroup_clustered_reduce",
    "GroupNonUniformRotateKHR": "cl_khr_subgroup_rotate",
    "GroupNonUniformShuffle": "cl_khr_subgroup_shuffle",
    "GroupNonUniformShuffleRelative": "cl_khr_subgroup_shuffle_relative",
    "GroupNonUniformVote": "cl_khr_subgroup_non_uniform_vote",
    "GroupUniformArithmeticKHR": "cl_khr_work_group_uniform_arithmetic",
    "Groups": "__opencl_c_subgroups",
    "ImageMipmap": "cl_khr_mipmap_image",
    "ImageReadWrite": "__opencl_c_read_write_images",
    "Int64Atomics": "cl_khr_int64_extended_atomics",
    "NamedBarrier": "cl_khr_subgroup_named_barrier",
    "Pipes": "__opencl_c_pipes",
    "ShaderClockKHR": "cl_khr_kernel_clock",
    "SubgroupBufferBlockIOINTEL": "cl_intel_subgroups",
    "SubgroupDispatch": "__opencl_c_subgroups",
    "SubgroupImageBlockIOINTEL": "cl_intel_spirv_subgroups",
    "SubgroupShuffleINTEL": "cl_intel_subgroups",
    "SPV_KHR_linkonce_odr": "cl_khr_spirv_linkonce_odr",
    "SPV_KHR_no_integer_wrap_decoration": "cl_khr_spirv_no_integer_wrap_decoration",
}
