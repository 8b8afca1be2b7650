"""Platforms, devices, sub-devices, contexts and queues."""

import re

import pytest

from cts_subset.api.support import affine_module, fails, flags, new_context, new_queue

MANDATORY = """byte_addressable_store device_uuid extended_bit_ops integer_dot_product spirv_queries
subgroup_extended_types subgroup_rotate subgroup_shuffle subgroup_shuffle_relative
suggested_local_work_size global_int32_base_atomics global_int32_extended_atomics
local_int32_base_atomics local_int32_extended_atomics""".split()

MINIMUMS = {
    "MAX_COMPUTE_UNITS": 1,
    "MAX_WORK_ITEM_DIMENSIONS": 3,
    "MAX_NUM_SUB_GROUPS": 1,
    "MAX_PARAMETER_SIZE": 1024,
    "MEM_BASE_ADDR_ALIGN": 1024,
    "MAX_CONSTANT_BUFFER_SIZE": 64 << 10,
    "MAX_CONSTANT_ARGS": 8,
    "LOCAL_MEM_SIZE": 32 << 10,
    "PRINTF_BUFFER_SIZE": 1 << 20,
}


def require_3_1(device):
    device.skip_unless(device.info("VERSION").startswith("OpenCL 3.1 "), "OpenCL 3.1")


def test_the_version_is_the_same_as_text_and_as_a_number(device):
    major, minor = map(int, re.match(r"OpenCL (\d)\.(\d) ", device.info("VERSION")).groups())
    assert device.info("NUMERIC_VERSION") >> 12 == major << 10 | minor


@pytest.mark.parametrize("name", MINIMUMS)
def test_a_limit_meets_the_full_profile(device, name):
    assert device.info(name) >= MINIMUMS[name]


def test_the_largest_allocation_meets_the_full_profile(device):
    total = device.info("GLOBAL_MEM_SIZE")
    assert max(min(1 << 30, total // 4), 32 << 20) <= device.info("MAX_MEM_ALLOC_SIZE") <= total


def test_both_lists_of_extensions_agree(device):
    versioned = [row.name for row in device.info("EXTENSIONS_WITH_VERSION")]
    assert sorted(versioned) == sorted(device.info("EXTENSIONS").split())


def test_what_3_1_makes_mandatory(device):
    require_3_1(device)
    assert {f"cl_khr_{name}" for name in MANDATORY} <= set(device.info("EXTENSIONS").split())
    assert {f"SPIR-V_1.{minor}" for minor in range(5)} <= set(device.info("IL_VERSION").split())
    assert "OpenCL.std" in device.info("SPIRV_EXTENDED_INSTRUCTION_SETS")
    assert "SPV_KHR_subgroup_rotate" in device.info("SPIRV_EXTENSIONS")
    addresses, linkage, kernel, shuffle, bit_instructions = 4, 5, 6, 65, 6025
    required = {addresses, linkage, kernel, shuffle, bit_instructions}
    assert required <= set(device.info("SPIRV_CAPABILITIES"))
    assert device.info("INTEGER_DOT_PRODUCT_CAPABILITIES") == 3
    assert (len(device.info("UUID")), len(device.info("LUID"))) == (16, 8)


def test_finding_devices_by_type(device):
    cl = device.cl
    assert device.id in cl.clGetDeviceIDs(device.platform, device.info("TYPE"))
    assert len(cl.clGetDeviceIDs(device.platform, cl.CL_DEVICE_TYPE_DEFAULT)) == 1
    with fails(device, "DEVICE_NOT_FOUND"):
        cl.clGetDeviceIDs(device.platform, cl.CL_DEVICE_TYPE_CUSTOM)
    with fails(device, "INVALID_DEVICE_TYPE"):
        cl.clGetDeviceIDs(device.platform, 0)


def test_an_unknown_query_is_an_invalid_value(device):
    with fails(device, "INVALID_VALUE"):
        device.cl.clGetDeviceInfo(device.id, 0xDEAD)


def test_the_timers_share_a_clock(device):
    before = device.cl.clGetHostTimer(device.id)
    _, host = device.cl.clGetDeviceAndHostTimer(device.id)
    assert before <= host <= device.cl.clGetHostTimer(device.id)


def test_sub_devices_share_the_compute_units(device):
    cl, units = device.cl, device.info("MAX_COMPUTE_UNITS")
    equal = cl.clCreateSubDevices(device.id, [cl.CL_DEVICE_PARTITION_EQUALLY, 1])
    assert [cl.clGetDeviceInfo(d, cl.CL_DEVICE_MAX_COMPUTE_UNITS) for d in equal] == [1] * units
    counted = cl.clCreateSubDevices(device.id, [cl.CL_DEVICE_PARTITION_BY_COUNTS, units - 1, 1])
    assert cl.clGetDeviceInfo(counted[0], cl.CL_DEVICE_MAX_COMPUTE_UNITS) == units - 1
    assert cl.clGetDeviceInfo(counted[1], cl.CL_DEVICE_PARENT_DEVICE) == device.id
    with fails(device, "INVALID_DEVICE_PARTITION_COUNT"):
        cl.clCreateSubDevices(device.id, [cl.CL_DEVICE_PARTITION_BY_COUNTS, units, 1])
    with fails(device, "INVALID_VALUE"):
        cl.clCreateSubDevices(device.id, [0x7777, 1])


def test_a_context_of_sub_devices_excludes_their_parent(device):
    cl = device.cl
    parts = cl.clCreateSubDevices(device.id, [cl.CL_DEVICE_PARTITION_EQUALLY, 1])
    context = cl.clCreateContext(None, parts)
    program = cl.clCreateProgramWithIL(context, device.assemble(affine_module()))
    assert cl.clGetProgramInfo(program, cl.CL_PROGRAM_DEVICES) == parts
    with fails(device, "INVALID_DEVICE"):
        cl.clCreateCommandQueueWithProperties(context, device.id)


def test_a_context_remembers_its_properties(device):
    cl = device.cl
    given = [cl.CL_CONTEXT_PLATFORM, device.platform]
    context = cl.clCreateContextFromType(given, device.info("TYPE"))
    assert cl.clGetContextInfo(context, cl.CL_CONTEXT_PROPERTIES) == [*given, 0]
    assert cl.clGetContextInfo(new_context(device), cl.CL_CONTEXT_PROPERTIES) == []
    with fails(device, "INVALID_PROPERTY"):
        cl.clCreateContext(given * 2, [device.id])
    with fails(device, "INVALID_PLATFORM"):
        cl.clCreateContext([cl.CL_CONTEXT_PLATFORM, 0], [device.id])
    with fails(device, "INVALID_VALUE"):
        cl.clCreateContext(None, [])


def test_a_context_dies_after_its_objects_and_calls_back_in_reverse(device):
    cl, called = device.cl, []
    context = new_context(device)
    for number in range(3):
        cl.clSetContextDestructorCallback(context, lambda _, n=number: called.append(n))
    queue = new_queue(device, context=context)
    cl.clRetainContext(context)
    cl.clReleaseContext(context)
    cl.clReleaseContext(context)
    assert called == []
    cl.clReleaseCommandQueue(queue)
    assert called == [2, 1, 0]


def test_a_queue_remembers_its_properties(device):
    cl, profiling = device.cl, flags(device, "PROFILING_ENABLE", "CL_QUEUE_")
    queue = new_queue(device, "PROFILING_ENABLE")
    assert cl.clGetCommandQueueInfo(queue, cl.CL_QUEUE_PROPERTIES) == profiling
    array = cl.clGetCommandQueueInfo(queue, cl.CL_QUEUE_PROPERTIES_ARRAY)
    assert array == [cl.CL_QUEUE_PROPERTIES, profiling, 0]
    assert cl.clGetCommandQueueInfo(queue, cl.CL_QUEUE_CONTEXT) == device.context
    with fails(device, "INVALID_COMMAND_QUEUE"):
        cl.clGetCommandQueueInfo(queue, cl.CL_QUEUE_SIZE)


@pytest.mark.parametrize("properties", ["ON_DEVICE", "ON_DEVICE_DEFAULT"])
def test_queue_properties_that_need_others(device, properties):
    with fails(device, "INVALID_VALUE"):
        new_queue(device, properties)
