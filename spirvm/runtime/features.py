"""The extensions and OpenCL C features on offer. A module that adds one calls `offer`."""

from collections.abc import Collection
from typing import NamedTuple

Version = tuple[int, int, int]


class Offer(NamedTuple):
    version: Version
    needs: tuple[str, ...]  # SPIR-V capabilities, extensions and instruction sets


class Spirv(NamedTuple):
    """What the engine runs."""

    versions: Collection[tuple[int, int]]
    capabilities: dict[str, int]
    extensions: Collection[str]
    instruction_sets: Collection[str]


_OFFERS: dict[str, Offer] = {}


def offer(name: str, *needs: str, version: Version = (1, 0, 0)) -> None:
    """Advertise an extension or an `__opencl_c_` feature, provided the engine has `needs`."""
    _OFFERS[name] = Offer((3, 0, 0) if name.startswith("__") else version, needs)


def spirv() -> Spirv:
    from spirvm.ops import support

    return Spirv(
        support.VERSIONS, support.CAPABILITIES, support.EXTENSIONS, support.INSTRUCTION_SETS
    )


def offered(prefix: str = "") -> dict[str, Version]:
    engine = spirv()
    present = {*engine.capabilities, *engine.extensions, *engine.instruction_sets}
    return {
        name: row.version
        for name, row in sorted(_OFFERS.items())
        if name.startswith(prefix) and present.issuperset(row.needs)
    }


offer("cl_codeplay_kernel_exec_info")
offer("cl_ext_float_atomics", "AtomicFloat32AddEXT", "AtomicFloat32MinMaxEXT")
offer("cl_intel_device_attribute_query")
offer("cl_intel_required_subgroup_size")
offer("cl_intel_spirv_subgroups", "SubgroupShuffleINTEL", "SubgroupBufferBlockIOINTEL")
offer("cl_intel_subgroups", "SubgroupShuffleINTEL", "SubgroupBufferBlockIOINTEL")
offer("cl_khr_3d_image_writes", "ImageBasic")
offer("cl_khr_byte_addressable_store")
offer("cl_khr_create_command_queue")
offer("cl_khr_depth_images", "ImageBasic")
offer("cl_khr_device_enqueue_local_arg_types", "DeviceEnqueue")
offer("cl_khr_device_uuid")
offer("cl_khr_expect_assume", "ExpectAssumeKHR")
offer("cl_khr_extended_bit_ops", "BitInstructions")
offer("cl_khr_extended_versioning")
offer("cl_khr_fp16", "Float16")
offer("cl_khr_fp64", "Float64")
offer("cl_khr_global_int32_base_atomics")
offer("cl_khr_global_int32_extended_atomics")
offer("cl_khr_icd")
offer("cl_khr_il_program")
offer("cl_khr_image2d_from_buffer", "ImageBasic")
offer("cl_khr_int64_base_atomics", "Int64Atomics")
offer("cl_khr_int64_extended_atomics", "Int64Atomics")
offer("cl_khr_integer_dot_product", "DotProduct", version=(2, 0, 0))
offer("cl_khr_kernel_clock", "ShaderClockKHR")
offer("cl_khr_local_int32_base_atomics")
offer("cl_khr_local_int32_extended_atomics")
offer("cl_khr_priority_hints")
offer("cl_khr_spirv_extended_debug_info", "OpenCL.DebugInfo.100")
offer("cl_khr_spirv_linkonce_odr", "SPV_KHR_linkonce_odr")
offer("cl_khr_spirv_no_integer_wrap_decoration", "SPV_KHR_no_integer_wrap_decoration")
offer("cl_khr_spirv_queries")
offer("cl_khr_srgb_image_writes", "ImageBasic")
offer("cl_khr_subgroup_ballot", "GroupNonUniformBallot")
offer("cl_khr_subgroup_clustered_reduce", "GroupNonUniformClustered")
offer("cl_khr_subgroup_extended_types", "Groups")
offer("cl_khr_subgroup_non_uniform_arithmetic", "GroupNonUniformArithmetic")
offer("cl_khr_subgroup_non_uniform_vote", "GroupNonUniformVote")
offer("cl_khr_subgroup_rotate", "GroupNonUniformRotateKHR")
offer("cl_khr_subgroup_shuffle", "GroupNonUniformShuffle")
offer("cl_khr_subgroup_shuffle_relative", "GroupNonUniformShuffleRelative")
offer("cl_khr_subgroups", "Groups")
offer("cl_khr_suggested_local_work_size")
offer("cl_khr_throttle_hints")
offer("cl_khr_work_group_uniform_arithmetic", "GroupUniformArithmeticKHR")

offer("__opencl_c_3d_image_writes", "ImageBasic")
offer("__opencl_c_atomic_order_acq_rel")
offer("__opencl_c_atomic_order_seq_cst")
offer("__opencl_c_atomic_scope_all_devices")
offer("__opencl_c_atomic_scope_device")
offer("__opencl_c_device_enqueue", "DeviceEnqueue")
offer("__opencl_c_fp64", "Float64")
offer("__opencl_c_generic_address_space", "GenericPointer")
offer("__opencl_c_images", "ImageBasic")
offer("__opencl_c_int64")
offer("__opencl_c_integer_dot_product_input_4x8bit", "DotProductInput4x8Bit")
offer("__opencl_c_integer_dot_product_input_4x8bit_packed", "DotProductInput4x8BitPacked")
offer("__opencl_c_pipes", "Pipes")
offer("__opencl_c_program_scope_global_variables")
offer("__opencl_c_read_write_images", "ImageReadWrite")
offer("__opencl_c_subgroups", "Groups")
offer("__opencl_c_work_group_collective_functions", "Groups")
for _scope in ("device", "work_group", "sub_group"):
    offer(f"__opencl_c_kernel_clock_scope_{_scope}", "ShaderClockKHR")
for _space in ("global", "local"):
    offer(f"__opencl_c_ext_fp16_{_space}_atomic_load_store", "AtomicFloat16AddEXT")
    for _bits in (16, 32, 64):
        _name = f"__opencl_c_ext_fp{_bits}_{_space}_atomic"
        offer(f"{_name}_add", f"AtomicFloat{_bits}AddEXT")
        offer(f"{_name}_min_max", f"AtomicFloat{_bits}MinMaxEXT")
