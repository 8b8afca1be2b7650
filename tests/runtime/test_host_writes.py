"""The host's stores to memory that is the runtime's, and its reads after a discarding migration."""

import mmap

import numpy as np
import pytest

from spirvm import cl
from spirvm.cl import native
from spirvm.runtime.hazards import host_writes, loans
from tests.runtime.test_host_mistakes import Host, run_unseen
from tests.support import compile_cl

VARIABLE = "global int n = 1; kernel void k() { n++; }"
CHANGED, UNDEFINED = ["host-write"], ["uninitialized"]
DISCARD = cl.CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED
both = pytest.mark.parametrize("faulty", [True, False])


@pytest.fixture
def host():
    return Host()


def svm(host, flags=0, size=256):
    return cl.clSVMAlloc(host.context, flags, size)


def svm_launch(host, name, pointer, declared=()):
    kernel = host.kernel(name)
    cl.clSetKernelArgSVMPointer(kernel, 0, pointer)
    cl.clSetKernelExecInfo(kernel, cl.CL_KERNEL_EXEC_INFO_SVM_PTRS, list(declared))
    cl.clWaitForEvents(cl.clEnqueueNDRangeKernel(host.a, kernel, None, 4))


@both
@pytest.mark.parametrize("transfer", [cl.clEnqueueWriteBuffer, cl.clEnqueueReadBuffer])
def test_the_host_changes_a_transfers_memory_before_it_knows_of_the_end(host, transfer, faulty):
    staged = np.ones(16, np.uint8)
    run_unseen(event := transfer(host.a, host.x, False, 0, staged))
    if not faulty:
        cl.clWaitForEvents(event)
    staged[4:6] = 9
    assert host.kinds() == CHANGED * faulty
    assert not faulty or "2 bytes at offset 4" in host.heard[0]


@both
def test_a_write_owns_its_source_from_the_call_and_a_read_from_its_start(host, faulty):
    staged, gate = np.ones(16, np.uint8), cl.clCreateUserEvent(host.context)
    transfer = cl.clEnqueueWriteBuffer if faulty else cl.clEnqueueReadBuffer
    transfer(host.a, host.x, False, 0, staged, gate)
    staged[0] = 9
    cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
    assert host.kinds() == CHANGED * faulty


def test_other_commands_may_change_the_memory(host):
    staged, gate = np.ones(16, np.uint8), cl.clCreateUserEvent(host.context)
    cl.clEnqueueReadBuffer(host.a, host.x, False, 0, staged, gate)
    cl.clEnqueueWriteBuffer(host.a, host.x, False, 16, staged)
    host.fill(host.a)
    cl.clEnqueueReadBuffer(host.a, host.x, False, 0, staged)
    cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
    assert host.kinds() == []


def test_a_transfer_that_failed_has_given_its_memory_back(host):
    staged, gate = np.ones(16, np.uint8), cl.clCreateUserEvent(host.context)
    cl.clEnqueueWriteBuffer(host.a, host.x, False, 0, staged, gate)
    cl.clSetUserEventStatus(gate, -1)
    staged[0] = 9
    cl.clEnqueueReadBuffer(host.b, host.x, True, 0, staged)
    assert host.kinds() == []


@both
def test_the_gaps_between_a_rectangles_rows_are_the_hosts(host, faulty):
    staged, origin = np.ones((4, 8), np.uint8), (0, 0, 0)
    cl.clEnqueueWriteBufferRect(
        host.a, host.x, False, origin, origin, (4, 4, 1), 0, 0, 8, 0, staged
    )
    staged[1, 3 if faulty else 4] = 9
    assert host.kinds() == CHANGED * faulty


def test_a_source_that_is_unmapped_too_soon_is_reported_and_not_read(host):
    with mmap.mmap(-1, 4096) as page:
        address = np.frombuffer(page, np.uint8).ctypes.data
        run_unseen(cl.clEnqueueWriteBuffer(host.a, host.x, False, 0, native.array_at(address, 16)))
    assert host.kinds() == CHANGED and "the host frees the source" in host.heard[0]


@pytest.mark.parametrize("flags", [None, cl.CL_MAP_READ, cl.CL_MAP_WRITE])
def test_the_host_stores_to_coarse_svm_without_a_map_for_writing(host, flags):
    shared = svm(host)
    svm_launch(host, "count", shared)
    if flags:
        cl.clEnqueueSVMMap(host.a, True, flags, shared, 16)
    shared[0] = 100
    if flags:
        cl.clEnqueueSVMUnmap(host.a, shared)
    svm_launch(host, "count", shared)
    assert host.kinds() == CHANGED * (flags != cl.CL_MAP_WRITE)


@both
def test_only_the_mapped_part_of_svm_is_the_hosts(host, faulty):
    shared = svm(host)
    cl.clEnqueueSVMMap(host.a, True, cl.CL_MAP_WRITE, shared, 16)
    shared[15 + faulty] = 1
    cl.clEnqueueSVMUnmap(host.a, shared)
    assert host.kinds() == CHANGED * faulty


def test_fine_grained_svm_needs_no_map(host):
    svm(host)
    shared = svm(host, cl.CL_MEM_SVM_FINE_GRAIN_BUFFER)
    shared[0] = 100
    svm_launch(host, "count", shared)
    assert host.kinds() == []


@both
def test_svm_that_a_kernel_reaches_through_a_pointer(host, faulty):
    table, target = svm(host, cl.CL_MEM_SVM_FINE_GRAIN_BUFFER), svm(host)
    table.view(np.uint64)[0] = target.ctypes.data
    svm_launch(host, "follow", table, [target])
    target[100] = faulty
    svm_launch(host, "follow", table, [target])
    assert host.kinds() == CHANGED * faulty


@pytest.mark.parametrize("mistake", [None, "after the unmap", "mapped for reading"])
def test_the_host_stores_through_a_buffers_mapped_pointer(host, mistake):
    flags = cl.CL_MAP_READ if mistake == "mapped for reading" else cl.CL_MAP_WRITE
    view, _ = cl.clEnqueueMapBuffer(host.a, host.x, True, flags, 0, 16)
    view[0] = 1
    cl.clWaitForEvents(cl.clEnqueueUnmapMemObject(host.a, host.x, view))
    view[1] = mistake == "after the unmap"
    host.launch(host.a, "count")
    host.launch(host.a, "count")
    assert host.kinds() == CHANGED * bool(mistake)


@both
@pytest.mark.parametrize("shared", [True, False])
def test_the_host_stores_while_the_unmap_is_pending(host, shared, faulty):
    host.a.deferred = True  # so nothing runs until a wait
    if shared:
        cl.clEnqueueSVMMap(host.a, True, cl.CL_MAP_WRITE, view := svm(host), 16)
    else:
        view, _ = cl.clEnqueueMapBuffer(host.a, host.x, True, cl.CL_MAP_WRITE, 0, 16)
    view[0] = 1
    cl.clEnqueueReadBuffer(host.a, host.buffer(), False, 0, view[:4])
    if shared:
        cl.clEnqueueSVMUnmap(host.a, view)
    else:
        cl.clEnqueueUnmapMemObject(host.a, host.x, view)
    view[8] = faulty
    assert host.kinds() == CHANGED * faulty


def test_a_transfer_into_a_mapped_pointer_is_not_the_hosts_store(host):
    pinned = host.buffer()
    view, _ = cl.clEnqueueMapBuffer(host.a, pinned, True, cl.CL_MAP_READ, 0, 16)
    host.fill(host.a)
    cl.clEnqueueReadBuffer(host.a, host.x, True, 0, view)
    cl.clEnqueueUnmapMemObject(host.a, pinned, view)
    assert host.kinds() == []


def test_what_is_too_large_to_watch_is_said_once(host, monkeypatch):
    for module in (host_writes, loans):
        monkeypatch.setattr(module, "LARGEST", 16)
    for _ in range(2):
        cl.clEnqueueWriteBuffer(host.a, host.x, False, 0, bytes(17))
        svm_launch(host, "count", svm(host))
    assert len(host.heard) == 2 and all("incomplete" in text for text in host.heard)


def test_the_check_can_be_turned_off():
    host = Host(checks="data-race")
    cl.clEnqueueWriteBuffer(host.a, host.x, False, 0, staged := np.ones(16, np.uint8))
    staged[0] = 9
    assert host.kinds() == []


@pytest.mark.parametrize("reader", ["kernel", "read", "map"])
@pytest.mark.parametrize("remedy", [None, "keep", "rewrite"])
def test_a_read_after_a_migration_that_discards(host, reader, remedy):
    cl.clEnqueueMigrateMemObjects(host.a, host.x, 0 if remedy == "keep" else DISCARD)
    if remedy == "rewrite":
        host.launch(host.a, "put")
    if reader == "kernel":
        host.launch(host.a, "get")
    elif reader == "read":
        host.read(host.a)
    else:
        cl.clEnqueueMapBuffer(host.a, host.x, True, cl.CL_MAP_READ, 0, 16)
    assert host.kinds() == UNDEFINED * (not remedy)


@both
def test_a_migration_discards_only_its_range_of_svm(host, faulty):
    shared = svm(host)
    cl.clEnqueueSVMMigrateMem(host.a, [shared[0 if faulty else 16 :]], [16], DISCARD)
    svm_launch(host, "get", shared)
    assert host.kinds() == UNDEFINED * faulty


def test_a_program_variable_is_not_the_hosts_memory(host):
    program = cl.clCreateProgramWithIL(host.context, compile_cl(VARIABLE))
    cl.clBuildProgram(program)
    cl.clEnqueueReadGlobalVariableINTEL(host.a, program, "n", False, 4, 0, bytearray(4))
    cl.clEnqueueTask(host.a, cl.clCreateKernel(program, "k"))
    assert host.kinds() == []
