"""The extensions and OpenCL C features on offer."""

from collections.abc import Collection
from typing import NamedTuple

Version = tuple[int, int, int]

_SCOPES, _SPACES = ("device", "work_group", "sub_group"), ("global", "local")
# Each is advertised if the engine has these SPIR-V capabilities, extensions or instruction sets.
_NEEDS = {
    "cl_codeplay_kernel_exec_info": "",
    "cl_ext_buffer_device_address": "",
    "cl_ext_float_atomics": "AtomicFloat32AddEXT AtomicFloat32MinMaxEXT",
    "cl_ext_immutable_memory_objects": "",
    "cl_intel_device_attribute_query": "",
    "cl_intel_global_variable_access": "",
    "cl_intel_required_subgroup_size": "",
    "cl_intel_spirv_subgroups": "SubgroupShuffleINTEL SubgroupBufferBlockIOINTEL",
    "cl_intel_subgroups": "SubgroupShuffleINTEL SubgroupBufferBlockIOINTEL",
    "cl_intel_unified_shared_memory": "",
    "cl_khr_3d_image_writes": "ImageBasic",
    "cl_khr_byte_addressable_store": "",
    "cl_khr_command_buffer": "",
    "cl_khr_command_buffer_mutable_dispatch": "",
    "cl_khr_create_command_queue": "",
    "cl_khr_depth_images": "ImageBasic",
    "cl_khr_device_enqueue_local_arg_types": "DeviceEnqueue",
    "cl_khr_device_uuid": "",
    "cl_khr_expect_assume": "ExpectAssumeKHR",
    "cl_khr_extended_bit_ops": "BitInstructions",
    "cl_khr_extended_versioning": "",
    "cl_khr_fp16": "Float16",
    "cl_khr_fp64": "Float64",
    "cl_khr_global_int32_base_atomics": "",
    "cl_khr_global_int32_extended_atomics": "",
    "cl_khr_icd": "",
    "cl_khr_il_program": "",
    "cl_khr_image2d_from_buffer": "ImageBasic",
    "cl_khr_int64_base_atomics": "Int64Atomics",
    "cl_khr_int64_extended_atomics": "Int64Atomics",
    "cl_khr_integer_dot_product": "DotProduct",
    "cl_khr_kernel_clock": "ShaderClockKHR",
    "cl_khr_local_int32_base_atomics": "",
    "cl_khr_local_int32_extended_atomics": "",
    "cl_khr_priority_hints": "",
    "cl_khr_semaphore": "",
    "cl_khr_spirv_extended_debug_info": "OpenCL.DebugInfo.100",
    "cl_khr_spirv_linkonce_odr": "SPV_KHR_linkonce_odr",
    "cl_khr_spirv_no_integer_wrap_decoration": "SPV_KHR_no_integer_wrap_decoration",
    "cl_khr_spirv_queries": "",
    "cl_khr_srgb_image_writes": "ImageBasic",
    "cl_khr_subgroup_ballot": "GroupNonUniformBallot",
    "cl_khr_subgroup_clustered_reduce": "GroupNonUniformClustered",
    "cl_khr_subgroup_extended_types": "Groups",
    "cl_khr_subgroup_non_uniform_arithmetic": "GroupNonUniformArithmetic",
    "cl_khr_subgroup_non_uniform_vote": "GroupNonUniformVote",
    "cl_khr_subgroup_rotate": "GroupNonUniformRotateKHR",
    "cl_khr_subgroup_shuffle": "GroupNonUniformShuffle",
    "cl_khr_subgroup_shuffle_relative": "GroupNonUniformShuffleRelative",
    "cl_khr_subgroups": "Groups",
    "cl_khr_suggested_local_work_size": "",
    "cl_khr_throttle_hints": "",
    "cl_khr_work_group_uniform_arithmetic": "GroupUniformArithmeticKHR",
    "__opencl_c_3d_image_writes": "ImageBasic",
    "__opencl_c_atomic_order_acq_rel": "",
    "__opencl_c_atomic_order_seq_cst": "",
    "__opencl_c_atomic_scope_all_devices": "",
    "__opencl_c_atomic_scope_device": "",
    "__opencl_c_device_enqueue": "DeviceEnqueue",
    "__opencl_c_fp64": "Float64",
    "__opencl_c_generic_address_space": "GenericPointer",
    "__opencl_c_images": "ImageBasic",
    "__opencl_c_int64": "",
    "__opencl_c_integer_dot_product_input_4x8bit": "DotProductInput4x8Bit",
    "__opencl_c_integer_dot_product_input_4x8bit_packed": "DotProductInput4x8BitPacked",
    "__opencl_c_pipes": "Pipes",
    "__opencl_c_program_scope_global_variables": "",
    "__opencl_c_read_write_images": "ImageReadWrite",
    "__opencl_c_subgroups": "Groups",
    "__opencl_c_work_group_collective_functions": "Groups",
    **{f"__opencl_c_kernel_clock_scope_{scope}": "ShaderClockKHR" for scope in _SCOPES},
    **{f"__opencl_c_ext_fp16_{to}_atomic_load_store": "AtomicFloat16AddEXT" for to in _SPACES},
    **{
        f"__opencl_c_ext_fp{bits}_{space}_atomic_{name}": f"AtomicFloat{bits}{capability}EXT"
        for bits in (16, 32, 64)
        for space in _SPACES
        for name, capability in (("add", "Add"), ("min_max", "MinMax"))
    },
}
# Any other extension has version 1.0.0, and a feature 3.0.0.
_VERSIONS: dict[str, Version] = {
    "cl_ext_buffer_device_address": (1, 0, 2),
    "cl_intel_global_variable_access": (0, 9, 0),
    "cl_intel_unified_shared_memory": (1, 1, 0),
    "cl_khr_command_buffer": (0, 9, 8),
    "cl_khr_command_buffer_mutable_dispatch": (0, 9, 5),
    "cl_khr_integer_dot_product": (2, 0, 0),
}


class Spirv(NamedTuple):
    """What the engine runs."""

    versions: Collection[tuple[int, int]]
    capabilities: dict[str, int]
    extensions: Collection[str]
    instruction_sets: Collection[str]


def spirv() -> Spirv:
    from spirvm.binary import support

    return Spirv(
        support.VERSIONS, support.CAPABILITIES, support.EXTENSIONS, support.INSTRUCTION_SETS
    )


def offered(prefix: str = "") -> dict[str, Version]:
    engine = spirv()
    present = {*engine.capabilities, *engine.extensions, *engine.instruction_sets}
    return {
        name: _VERSIONS.get(name, (3, 0, 0) if name.startswith("__") else (1, 0, 0))
        for name, needs in sorted(_NEEDS.items())
        if name.startswith(prefix) and present.issuperset(needs.split())
    }
