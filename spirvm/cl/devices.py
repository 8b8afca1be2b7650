"""What the platform and the device say of themselves, and their clock."""

import time
from collections.abc import Iterable

from spirvm import __version__
from spirvm.cl import (
    command_buffers,
    device_queues,
    images,
    info,
    kinds,
    mutable_dispatch,
    pipes,
    semaphores,
    sub_devices,
    usm,
)
from spirvm.cl.contexts import PLATFORM
from spirvm.cl.info import BITFIELD, BOOL, INFO, SIZE, STRING, UINT, ULONG, Query, answer, fixed
from spirvm.cl.queues import ON_HOST
from spirvm.cl.registry import entry
from spirvm.cl.results import TWO_WORDS, WORDS
from spirvm.engine.request import SUB_GROUP_SIZES
from spirvm.memory.storage import ALIGNMENT
from spirvm.runtime import constants as c
from spirvm.runtime import features
from spirvm.runtime.objects.device import Device, Platform, the_platform

_NAME = "spirvm"
_VERSION_TEXT = f"OpenCL 3.1 spirvm {__version__}"
_VERSION_NUMBER = info.version_number((3, 1, 0))
_DEVICE_UUID = bytes.fromhex("5f1c9a7e2b6d4c08a3e1737069727630")
_OPENCL_C = ((1, 0, 0), (1, 1, 0), (1, 2, 0), (3, 0, 0), (3, 1, 0))

# SPIR-V can choose a rounding mode only for a conversion, and each is exact there.
_ROUNDINGS = c.CL_FP_ROUND_TO_NEAREST | c.CL_FP_ROUND_TO_ZERO | c.CL_FP_ROUND_TO_INF
_IEEE = c.CL_FP_DENORM | c.CL_FP_INF_NAN | c.CL_FP_FMA | _ROUNDINGS
_SINGLE = _IEEE | c.CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
_ATOMICS = (
    c.CL_DEVICE_ATOMIC_ORDER_RELAXED
    | c.CL_DEVICE_ATOMIC_ORDER_ACQ_REL
    | c.CL_DEVICE_ATOMIC_ORDER_SEQ_CST
    | c.CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP
    | c.CL_DEVICE_ATOMIC_SCOPE_DEVICE
    | c.CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES
)
_FLOAT_ATOMICS = (
    c.CL_DEVICE_GLOBAL_FP_ATOMIC_LOAD_STORE_EXT
    | c.CL_DEVICE_GLOBAL_FP_ATOMIC_ADD_EXT
    | c.CL_DEVICE_GLOBAL_FP_ATOMIC_MIN_MAX_EXT
    | c.CL_DEVICE_LOCAL_FP_ATOMIC_LOAD_STORE_EXT
    | c.CL_DEVICE_LOCAL_FP_ATOMIC_ADD_EXT
    | c.CL_DEVICE_LOCAL_FP_ATOMIC_MIN_MAX_EXT
)
_CLOCKS = (
    c.CL_DEVICE_KERNEL_CLOCK_SCOPE_DEVICE_KHR
    | c.CL_DEVICE_KERNEL_CLOCK_SCOPE_WORK_GROUP_KHR
    | c.CL_DEVICE_KERNEL_CLOCK_SCOPE_SUB_GROUP_KHR
)
_DOT_PRODUCTS = (
    c.CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT
    | c.CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED
)
_NOT_ACCELERATED = fixed(info.array_of(BOOL), [False] * 6)


def _versioned(pairs: Iterable[tuple[str, features.Version]]) -> list[info.NameVersion]:
    return [info.NameVersion(info.version_number(version), name) for name, version in pairs]


def _offered(prefix: str) -> Query:
    return Query(info.NAME_VERSIONS, lambda _: _versioned(features.offered(prefix).items()))


def _ils() -> list[tuple[str, features.Version]]:
    return [("SPIR-V", (major, minor, 0)) for major, minor in features.spirv().versions]


def _all(pack: info.Packer, value: object, *names: int) -> info.InfoTable:
    return dict.fromkeys(names, fixed(pack, value))


# A platform lists whatever all of its devices have.
_EXTENSIONS = Query(STRING, lambda _: " ".join(features.offered("cl_")))

PLATFORM_INFO: info.InfoTable = {
    **_all(STRING, _NAME, c.CL_PLATFORM_NAME, c.CL_PLATFORM_VENDOR),
    c.CL_PLATFORM_PROFILE: fixed(STRING, "FULL_PROFILE"),
    c.CL_PLATFORM_VERSION: fixed(STRING, _VERSION_TEXT),
    c.CL_PLATFORM_NUMERIC_VERSION: fixed(UINT, _VERSION_NUMBER),
    c.CL_PLATFORM_EXTENSIONS: _EXTENSIONS,
    c.CL_PLATFORM_EXTENSIONS_WITH_VERSION: _offered("cl_"),
    c.CL_PLATFORM_HOST_TIMER_RESOLUTION: fixed(ULONG, 1),
    c.CL_PLATFORM_ICD_SUFFIX_KHR: fixed(STRING, "SPIRVM"),
    **semaphores.PLATFORM_INFO,
}

_IDENTITY: info.InfoTable = {
    **_all(STRING, _NAME, c.CL_DEVICE_NAME, c.CL_DEVICE_VENDOR),
    c.CL_DEVICE_TYPE: Query(BITFIELD, lambda d: d.settings.device_type),
    c.CL_DEVICE_PLATFORM: Query(info.HANDLE, lambda d: d.platform),
    c.CL_DEVICE_VENDOR_ID: fixed(UINT, 0),
    c.CL_DEVICE_PROFILE: fixed(STRING, "FULL_PROFILE"),
    c.CL_DEVICE_VERSION: fixed(STRING, _VERSION_TEXT),
    c.CL_DEVICE_NUMERIC_VERSION: fixed(UINT, _VERSION_NUMBER),
    c.CL_DRIVER_VERSION: fixed(STRING, __version__),
    c.CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED: fixed(STRING, "v0000-01-01-00"),
    c.CL_DEVICE_UUID: fixed(info.BYTES, _DEVICE_UUID),
    c.CL_DRIVER_UUID: fixed(info.BYTES, f"spirvm {__version__}".encode().ljust(16, b"\0")[:16]),
    c.CL_DEVICE_LUID_VALID: fixed(BOOL, False),
    c.CL_DEVICE_LUID: fixed(info.BYTES, bytes(c.CL_LUID_SIZE)),
    c.CL_DEVICE_NODE_MASK: fixed(UINT, 0),
    c.CL_DEVICE_AVAILABLE: fixed(BOOL, True),
    c.CL_DEVICE_REFERENCE_COUNT: info.REFERENCES,
    # Intel defines these for GPUs. Here a compute unit is one slice with one thread.
    c.CL_DEVICE_IP_VERSION_INTEL: fixed(UINT, _VERSION_NUMBER),
    c.CL_DEVICE_ID_INTEL: fixed(UINT, 0),
    c.CL_DEVICE_NUM_SLICES_INTEL: Query(UINT, lambda d: d.compute_units),
    c.CL_DEVICE_NUM_SUB_SLICES_PER_SLICE_INTEL: fixed(UINT, 1),
    c.CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL: fixed(UINT, 1),
    c.CL_DEVICE_NUM_THREADS_PER_EU_INTEL: fixed(UINT, 1),
    c.CL_DEVICE_FEATURE_CAPABILITIES_INTEL: fixed(BITFIELD, c.CL_DEVICE_FEATURE_FLAG_DP4A_INTEL),
}

_LANGUAGES: info.InfoTable = {
    **_all(BOOL, True, c.CL_DEVICE_COMPILER_AVAILABLE, c.CL_DEVICE_LINKER_AVAILABLE),
    c.CL_DEVICE_EXTENSIONS: _EXTENSIONS,
    c.CL_DEVICE_EXTENSIONS_WITH_VERSION: _offered("cl_"),
    c.CL_DEVICE_IL_VERSION: Query(
        STRING, lambda _: " ".join(f"{name}_{v[0]}.{v[1]}" for name, v in _ils())
    ),
    c.CL_DEVICE_ILS_WITH_VERSION: Query(info.NAME_VERSIONS, lambda _: _versioned(_ils())),
    c.CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS: Query(
        info.STRINGS, lambda _: sorted(features.spirv().instruction_sets)
    ),
    c.CL_DEVICE_SPIRV_EXTENSIONS: Query(
        info.STRINGS, lambda _: sorted(features.spirv().extensions)
    ),
    c.CL_DEVICE_SPIRV_CAPABILITIES: Query(
        info.array_of(UINT), lambda _: sorted(set(features.spirv().capabilities.values()))
    ),
    # These describe the external compiler.
    c.CL_DEVICE_OPENCL_C_VERSION: fixed(STRING, "OpenCL C 1.2 spirvm"),
    c.CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR: fixed(UINT, info.version_number((1, 2, 0))),
    c.CL_DEVICE_OPENCL_C_ALL_VERSIONS: fixed(
        info.NAME_VERSIONS, _versioned(("OpenCL C", version) for version in _OPENCL_C)
    ),
    c.CL_DEVICE_OPENCL_C_FEATURES: _offered("__opencl_c_"),
    c.CL_DEVICE_BUILT_IN_KERNELS: fixed(STRING, ""),
    c.CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION: fixed(info.NAME_VERSIONS, []),
}

_EXECUTION: info.InfoTable = {
    **_all(
        BOOL,
        True,
        c.CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT,
        c.CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT,
        c.CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS,
        c.CL_DEVICE_PREFERRED_INTEROP_USER_SYNC,
    ),
    c.CL_DEVICE_MAX_COMPUTE_UNITS: Query(UINT, lambda d: d.compute_units),
    c.CL_DEVICE_MAX_CLOCK_FREQUENCY: fixed(UINT, 1),
    c.CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS: fixed(UINT, 3),
    c.CL_DEVICE_MAX_WORK_GROUP_SIZE: Query(SIZE, lambda d: d.settings.work_group_size),
    c.CL_DEVICE_MAX_WORK_GROUP_SIZES: Query(info.SIZES, lambda d: [d.settings.work_group_size] * 3),
    c.CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE: Query(
        SIZE, lambda d: min(d.settings.options.sub_group_size, d.settings.work_group_size)
    ),
    c.CL_DEVICE_MAX_NUM_SUB_GROUPS: Query(
        UINT, lambda d: -(-d.settings.work_group_size // d.settings.options.sub_group_size)
    ),
    c.CL_DEVICE_SUB_GROUP_SIZES_INTEL: fixed(info.SIZES, list(SUB_GROUP_SIZES)),
    c.CL_DEVICE_MAX_PARAMETER_SIZE: Query(SIZE, lambda d: d.settings.parameter_size),
    c.CL_DEVICE_EXECUTION_CAPABILITIES: fixed(BITFIELD, c.CL_EXEC_KERNEL),
    c.CL_DEVICE_QUEUE_ON_HOST_PROPERTIES: fixed(BITFIELD, ON_HOST),
    c.CL_DEVICE_PROFILING_TIMER_RESOLUTION: fixed(SIZE, 1),
    c.CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR: fixed(BITFIELD, _CLOCKS),
    c.CL_DEVICE_PRINTF_BUFFER_SIZE: Query(SIZE, lambda d: d.settings.options.printf_bytes),
}

_ARITHMETIC: info.InfoTable = {
    **_all(
        UINT,
        1,
        *(v for k, v in vars(c).items() if k.startswith("CL_DEVICE_") and "_VECTOR_WIDTH_" in k),
    ),
    c.CL_DEVICE_SINGLE_FP_CONFIG: Query(
        BITFIELD,
        lambda d: _SINGLE & ~c.CL_FP_DENORM if d.settings.options.denormals == "flush" else _SINGLE,
    ),
    **_all(BITFIELD, _IEEE, c.CL_DEVICE_DOUBLE_FP_CONFIG, c.CL_DEVICE_HALF_FP_CONFIG),
    c.CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES: fixed(BITFIELD, _DOT_PRODUCTS),
    c.CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT: _NOT_ACCELERATED,
    c.CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED: _NOT_ACCELERATED,
    c.CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES: fixed(BITFIELD, _ATOMICS),
    c.CL_DEVICE_ATOMIC_FENCE_CAPABILITIES: fixed(
        BITFIELD, _ATOMICS | c.CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM
    ),
    **_all(
        BITFIELD,
        _FLOAT_ATOMICS,
        c.CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT,
        c.CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT,
        c.CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT,
    ),
}

_MEMORY: info.InfoTable = {
    **_all(
        BOOL,
        True,
        c.CL_DEVICE_ENDIAN_LITTLE,
        c.CL_DEVICE_HOST_UNIFIED_MEMORY,
        c.CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT,
    ),
    c.CL_DEVICE_ADDRESS_BITS: fixed(UINT, 64),
    c.CL_DEVICE_ERROR_CORRECTION_SUPPORT: fixed(BOOL, False),
    c.CL_DEVICE_GLOBAL_MEM_SIZE: Query(ULONG, lambda d: d.settings.global_memory),
    c.CL_DEVICE_MAX_MEM_ALLOC_SIZE: Query(ULONG, lambda d: d.platform.largest_allocation),
    c.CL_DEVICE_GLOBAL_MEM_CACHE_TYPE: fixed(UINT, c.CL_NONE),
    c.CL_DEVICE_GLOBAL_MEM_CACHE_SIZE: fixed(ULONG, 0),
    c.CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE: fixed(UINT, 64),
    c.CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE: Query(ULONG, lambda d: d.settings.constant_memory),
    c.CL_DEVICE_MAX_CONSTANT_ARGS: Query(UINT, lambda d: d.settings.constant_arguments),
    c.CL_DEVICE_LOCAL_MEM_TYPE: fixed(UINT, c.CL_LOCAL),
    c.CL_DEVICE_LOCAL_MEM_SIZE: Query(ULONG, lambda d: d.settings.local_memory),
    c.CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE: fixed(SIZE, 1 << 20),
    c.CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE: fixed(SIZE, 1 << 20),
    c.CL_DEVICE_MEM_BASE_ADDR_ALIGN: fixed(UINT, ALIGNMENT * 8),
    c.CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE: fixed(UINT, ALIGNMENT),
    c.CL_DEVICE_SVM_CAPABILITIES: fixed(
        BITFIELD, c.CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | c.CL_DEVICE_SVM_FINE_GRAIN_BUFFER
    ),
    **_all(
        UINT,
        0,  # natural alignment
        c.CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT,
        c.CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT,
        c.CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT,
    ),
}

DEVICE_INFO = (
    _IDENTITY
    | _LANGUAGES
    | _EXECUTION
    | _ARITHMETIC
    | _MEMORY
    | command_buffers.DEVICE_INFO
    | device_queues.DEVICE_INFO
    | images.DEVICE_INFO
    | mutable_dispatch.DEVICE_INFO
    | pipes.DEVICE_INFO
    | semaphores.DEVICE_INFO
    | sub_devices.DEVICE_INFO
    | usm.DEVICE_INFO
)


@entry(PLATFORM, kinds.UINT, returns=INFO)
def clGetPlatformInfo(platform: Platform | None, name: int) -> info.Answer:
    return answer(PLATFORM_INFO, name, platform or the_platform())


@entry(Device, kinds.UINT, returns=INFO)
def clGetDeviceInfo(device: Device, name: int) -> info.Answer:
    return answer(DEVICE_INFO, name, device)


@entry(Device, returns=WORDS)
def clGetHostTimer(device: Device) -> int:
    return time.monotonic_ns()


@entry(Device, returns=TWO_WORDS)
def clGetDeviceAndHostTimer(device: Device) -> tuple[int, int]:
    now = time.monotonic_ns()
    return now, now
