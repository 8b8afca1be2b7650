"""Pipes: plain and reserved reads and writes, at each level, and the queries."""

import numpy as np
import pytest

from cts_subset.api.support import fails, flags
from cts_subset.harness import Module
from cts_subset.harness import types as t
from cts_subset.harness.builder import SUBGROUP, WORKGROUP
from cts_subset.harness.types import Constant, u32

PIPES = {end: t.Opaque("TypePipe", f"{end}Only") for end in ("Read", "Write")}
RESERVE_ID = t.Opaque("TypeReserveId")
FAILED = 1 << 31  # and up: a negative status


def packet(type):
    return Constant(u32, type.size), Constant(u32, type.alignment)


def ends(module, type):
    """Starts the kernels `Read` and `Write`, of a pipe, its packets and a status a work-item."""
    for end, pipe in PIPES.items():
        k = module.kernel(end, pipe, t.global_(type), t.global_(u32))
        yield end, k, *k.parameters


def plain(type):
    module = Module("Pipes")
    for end, k, pipe, data, status in ends(module, type):
        i = k.global_id()
        k.store(
            status, i, k.op(f"{end}Pipe", u32, pipe, k.to_generic(k.at(data, i)), *packet(type))
        )
    for end, pipe in PIPES.items():
        k = module.kernel(f"Count{end}", pipe, t.global_(u32))
        for at, query in enumerate(("GetNumPipePackets", "GetMaxPipePackets")):
            k.store(k.parameters[1], at, k.op(query, u32, k.parameters[0], *packet(type)))
    return module


def new_pipe(device, type, count):
    return device.cl.clCreatePipe(device.context, 0, type.size, count, None)


def move(device, program, end, pipe, data, items=None, local_size=None):
    """Which work-items succeeded."""
    status = np.full(items or len(data), FAILED, np.uint32)
    device.run(program, end, pipe, data, status, global_size=len(status), local_size=local_size)
    assert ((status == 0) | (status >= FAILED)).all()
    return status == 0


@pytest.mark.parametrize("type", [t.u8, t.f32, t.u64.times(4), t.Array(t.u16, 5)], ids=repr)
def test_every_packet_comes_out_once(device, type):
    program, pipe = device.build(plain(type)), new_pipe(device, type, 50)
    for count in (30, 50, 7):  # round the end of any ring
        data = np.random.default_rng(count).integers(0, 256, (count, type.size), np.uint8)
        got = np.zeros_like(data)
        assert move(device, program, "Write", pipe, data).all()
        assert move(device, program, "Read", pipe, got).all()
        assert sorted(got.tolist()) == sorted(data.tolist())


def test_a_full_pipe_and_an_empty_one(device):
    program, pipe = device.build(plain(u32)), new_pipe(device, u32, 20)
    data, got = np.arange(1, 33, dtype=np.uint32), np.zeros(32, np.uint32)
    written = move(device, program, "Write", pipe, data)
    read = move(device, program, "Read", pipe, got)
    assert written.sum() == read.sum() == 20
    assert sorted(got[read]) == sorted(data[written])
    assert not got[~read].any()


def test_first_in_first_out(device):
    program, pipe = device.build(plain(u32)), new_pipe(device, u32, 3)
    for value in (5, 6, 7):
        move(device, program, "Write", pipe, np.array([value], np.uint32))
    for left, value in enumerate((5, 6, 7)):
        for end in PIPES:
            device.run(program, f"Count{end}", pipe, counts := np.zeros(2, np.uint32))
            assert counts.tolist() == [3 - left, 3]
        move(device, program, "Read", pipe, got := np.zeros(1, np.uint32))
        assert got[0] == value


def test_reservations_of_work_items(device):
    module = Module("Pipes")
    for end, k, pipe, data, status in ends(module, u32):
        i = k.global_id()
        id = k.op(f"Reserve{end}PipePackets", RESERVE_ID, pipe, k.const(u32, 3), *packet(u32))
        with k.when(k.op("IsValidReserveId", t.boolean, id)):
            for index in (2, 0, 1):
                operands = k.const(u32, index), k.to_generic(k.at(data, i * 3 + index))
                k.store(
                    status, i, k.op(f"Reserved{end}Pipe", u32, pipe, id, *operands, *packet(u32))
                )
            k.do(f"Commit{end}Pipe", pipe, id, *packet(u32))
    program, pipe = device.build(module), new_pipe(device, u32, 32)
    data, got = np.arange(36, dtype=np.uint32).reshape(12, 3), np.zeros((12, 3), np.uint32)
    for _ in range(2):
        written = move(device, program, "Write", pipe, data)
        read = move(device, program, "Read", pipe, got)
        assert written.sum() == read.sum() == 10
        assert sorted(got[read].tolist()) == data[written].tolist()


@pytest.mark.parametrize("scope", [WORKGROUP, SUBGROUP], ids=["work-group", "sub-group"])
def test_reservations_of_groups(device, scope):
    module, size = Module("Pipes", "Groups", "SubgroupDispatch"), 24 if scope is WORKGROUP else 8
    device.require("cl_intel_required_subgroup_size")
    for end, k, pipe, data, status in ends(module, u32):
        k.mode("SubgroupSize", 8)
        i, count = k.global_id(), k.const(u32, size)
        lane = k.local_id() if scope is WORKGROUP else k.builtin("SubgroupLocalInvocationId")
        id = k.op(f"GroupReserve{end}PipePackets", RESERVE_ID, scope, pipe, count, *packet(u32))
        with k.when(k.op("IsValidReserveId", t.boolean, id)):
            own = k.to_generic(k.at(data, i))
            k.store(status, i, k.op(f"Reserved{end}Pipe", u32, pipe, id, lane, own, *packet(u32)))
            k.do(f"GroupCommit{end}Pipe", scope, pipe, id, *packet(u32))
    program, pipe = device.build(module), new_pipe(device, u32, 75)
    data, got = np.arange(96, dtype=np.uint32), np.zeros(96, np.uint32)
    written = move(device, program, "Write", pipe, data, local_size=24)
    read = move(device, program, "Read", pipe, got, local_size=24)
    assert written.sum() == read.sum() == 72
    assert sorted(got[read].reshape(-1, size).tolist()) == data[written].reshape(-1, size).tolist()


def test_queries(device):
    device.require("Pipes")
    cl, pipe = device.cl, new_pipe(device, t.u64, 9)
    assert cl.clGetPipeInfo(pipe, cl.CL_PIPE_PACKET_SIZE) == 8
    assert cl.clGetPipeInfo(pipe, cl.CL_PIPE_MAX_PACKETS) == 9
    assert cl.clGetPipeInfo(pipe, cl.CL_PIPE_PROPERTIES) == []
    assert cl.clGetMemObjectInfo(pipe, cl.CL_MEM_TYPE) == cl.CL_MEM_OBJECT_PIPE
    assert cl.clGetMemObjectInfo(pipe, cl.CL_MEM_FLAGS) == flags(
        device, "READ_WRITE HOST_NO_ACCESS"
    )
    assert device.info("PIPE_SUPPORT")
    assert device.info("MAX_PIPE_ARGS") >= 16
    assert device.info("PIPE_MAX_ACTIVE_RESERVATIONS") >= 1
    assert device.info("PIPE_MAX_PACKET_SIZE") >= 1024


def test_refusals(device):
    cl, kernel = device.cl, device.cl.clCreateKernel(device.build(plain(u32)), "Read")
    for size, count in ((0, 1), (4, 0), (device.info("PIPE_MAX_PACKET_SIZE") + 1, 1)):
        with fails(device, "INVALID_PIPE_SIZE"):
            cl.clCreatePipe(device.context, 0, size, count, None)
    with fails(device, "INVALID_VALUE"):
        cl.clCreatePipe(device.context, cl.CL_MEM_READ_ONLY, 4, 1, None)
    pipe, buffer = new_pipe(device, u32, 1), device.buffer(np.zeros(1, np.uint32))
    with fails(device, "INVALID_MEM_OBJECT"):
        cl.clGetPipeInfo(buffer, cl.CL_PIPE_MAX_PACKETS)
    with fails(device, "INVALID_MEM_OBJECT"):
        cl.clSetKernelArg(kernel, 0, buffer)
    with fails(device, "INVALID_MEM_OBJECT"):
        device.read(pipe, np.zeros(1, np.uint32))
