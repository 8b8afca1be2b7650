import itertools

import numpy as np
import pytest

from cts_subset.api.support import affine_module, fails, flags, new_context, words


def counting(size):
    return (np.arange(size) % 251).astype(np.uint8)


def contents(device, buffer):
    size = device.cl.clGetMemObjectInfo(buffer, device.cl.CL_MEM_SIZE)
    return device.read(buffer, np.empty(size, np.uint8)).tolist()


def sub_buffer(device, buffer, origin, size, names=""):
    cl = device.cl
    region = cl.CL_BUFFER_CREATE_TYPE_REGION
    return cl.clCreateSubBuffer(buffer, flags(device, names), region, (origin, size))


def offsets(origin, region, row, plane):
    """The bytes of a rectangle, as the specification defines them."""
    cells = itertools.product(*map(range, reversed(region)))
    return [(origin[2] + z) * plane + (origin[1] + y) * row + origin[0] + x for z, y, x in cells]


@pytest.fixture
def step(device):
    return device.info("MEM_BASE_ADDR_ALIGN") // 8


@pytest.mark.parametrize("names", ["COPY_HOST_PTR", "COPY_HOST_PTR ALLOC_HOST_PTR", "USE_HOST_PTR"])
def test_only_use_host_ptr_changes_the_hosts_memory(device, names):
    cl, host = device.cl, np.arange(4, dtype=np.uint32)
    buffer = cl.clCreateBuffer(device.context, flags(device, names), host.nbytes, host)
    device.run(affine_module(), "affine", buffer, np.uint32(2), np.uint32(1), global_size=4)
    mapped, _ = cl.clEnqueueMapBuffer(device.queue, buffer, True, cl.CL_MAP_READ, 0, 16)
    assert mapped.view(np.uint32).tolist() == [1, 3, 5, 7]
    shares = names == "USE_HOST_PTR"
    assert host.tolist() == ([1, 3, 5, 7] if shares else [0, 1, 2, 3])
    assert cl.clGetMemObjectInfo(buffer, cl.CL_MEM_HOST_PTR) == host.ctypes.data * shares


@pytest.mark.parametrize(
    ("names", "size", "with_host", "error"),
    [
        ("READ_ONLY WRITE_ONLY", 4, False, "INVALID_VALUE"),
        ("HOST_READ_ONLY HOST_NO_ACCESS", 4, False, "INVALID_VALUE"),
        ("USE_HOST_PTR COPY_HOST_PTR", 4, True, "INVALID_VALUE"),
        ("USE_HOST_PTR ALLOC_HOST_PTR", 4, True, "INVALID_VALUE"),
        ("SVM_FINE_GRAIN_BUFFER", 4, False, "INVALID_VALUE"),
        ("COPY_HOST_PTR", 4, False, "INVALID_HOST_PTR"),
        ("READ_WRITE", 4, True, "INVALID_HOST_PTR"),
        ("READ_WRITE", 0, False, "INVALID_BUFFER_SIZE"),
        ("READ_WRITE", 1 << 60, False, "INVALID_BUFFER_SIZE"),
    ],
)
def test_creation_errors(device, names, size, with_host, error):
    host = counting(4) if with_host else None
    with fails(device, error):
        device.cl.clCreateBuffer(device.context, flags(device, names), size, host)


def test_a_buffer_has_no_known_property(device):
    cl = device.cl
    buffer = cl.clCreateBufferWithProperties(device.context, [], 0, 4)
    assert cl.clGetMemObjectInfo(buffer, cl.CL_MEM_PROPERTIES) == [0]
    with fails(device, "INVALID_PROPERTY"):
        cl.clCreateBufferWithProperties(device.context, [0x7777, 1], 0, 4)


@pytest.mark.parametrize(
    ("name", "reads", "writes"),
    [("HOST_READ_ONLY", True, False), ("HOST_WRITE_ONLY", False, True), ("HOST_NO_ACCESS", 0, 0)],
)
def test_host_access_flags(device, name, reads, writes):
    cl, queue, host = device.cl, device.queue, counting(8)
    buffer = cl.clCreateBuffer(device.context, flags(device, name), 8)
    for allowed, transfer, map_flag in (
        (reads, cl.clEnqueueReadBuffer, cl.CL_MAP_READ),
        (writes, cl.clEnqueueWriteBuffer, cl.CL_MAP_WRITE),
    ):
        if allowed:
            transfer(queue, buffer, True, 0, host)
            continue
        with fails(device, "INVALID_OPERATION"):
            transfer(queue, buffer, True, 0, host)
        with fails(device, "INVALID_OPERATION"):
            cl.clEnqueueMapBuffer(queue, buffer, True, map_flag, 0, 8)


def test_transfers_at_offsets(device):
    cl, queue = device.cl, device.queue
    buffer, other = device.buffer(np.zeros(8, np.uint8)), device.buffer(np.zeros(4, np.uint8))
    cl.clEnqueueWriteBuffer(queue, buffer, False, 1, bytes([1, 2, 3]))
    cl.clEnqueueCopyBuffer(queue, buffer, buffer, 1, 4, 3)
    cl.clEnqueueCopyBuffer(queue, buffer, other, 3, 2, 2)
    cl.clEnqueueMigrateMemObjects(queue, [buffer, other], cl.CL_MIGRATE_MEM_OBJECT_HOST)
    assert contents(device, buffer) == [0, 1, 2, 3, 1, 2, 3, 0]
    assert contents(device, other) == [0, 0, 3, 1]


def test_transfer_errors(device):
    cl, queue, buffer = device.cl, device.queue, device.buffer(counting(8))
    with fails(device, "INVALID_VALUE", "offset 5"):
        cl.clEnqueueReadBuffer(queue, buffer, True, 5, counting(4))
    with fails(device, "INVALID_VALUE"):
        cl.clEnqueueWriteBuffer(queue, buffer, True, 2**64 - 1, counting(4))
    with fails(device, "MEM_COPY_OVERLAP"):
        cl.clEnqueueCopyBuffer(queue, buffer, buffer, 0, 3, 4)
    with fails(device, "INVALID_MEM_OBJECT"):
        cl.clEnqueueCopyBuffer(queue, buffer, None, 0, 0, 4)
    with fails(device, "INVALID_CONTEXT"):
        cl.clEnqueueCopyBuffer(queue, buffer, cl.clCreateBuffer(new_context(device), 0, 8), 0, 0, 4)
    with fails(device, "INVALID_VALUE"):
        cl.clEnqueueMigrateMemObjects(queue, [buffer], 4)


@pytest.mark.parametrize("size", [1, 2, 4, 8, 16, 32, 64, 128])
def test_fill(device, size):
    buffer, pattern = device.buffer(np.zeros(4 * size, np.uint8)), counting(size) + 1
    device.cl.clEnqueueFillBuffer(device.queue, buffer, pattern, size, 2 * size)
    assert contents(device, buffer) == [0] * size + pattern.tolist() * 2 + [0] * size


@pytest.mark.parametrize(
    ("pattern", "offset", "size"), [(3, 0, 6), (256, 0, 256), (4, 2, 4), (4, 0, 6)]
)
def test_fill_errors(device, pattern, offset, size):
    buffer = device.buffer(counting(256))
    with fails(device, "INVALID_VALUE"):
        device.cl.clEnqueueFillBuffer(device.queue, buffer, bytes(pattern), offset, size)


@pytest.mark.parametrize("call", ["Read", "Write", "Copy"])
def test_rectangles(device, call):
    cl, queue, region = device.cl, device.queue, (3, 2, 2)
    here, there = ((1, 2, 1), 8, 40), ((2, 0, 1), 5, 15)
    source, target = counting(120), np.zeros(45, np.uint8)
    expected = target.copy()
    expected[offsets(there[0], region, *there[1:])] = source[offsets(here[0], region, *here[1:])]
    forwards = (here[0], there[0], region, *here[1:], *there[1:])
    if call == "Read":
        cl.clEnqueueReadBufferRect(queue, device.buffer(source), True, *forwards, target)
    elif call == "Write":
        backwards = (there[0], here[0], region, *there[1:], *here[1:])
        cl.clEnqueueWriteBufferRect(
            queue, buffer := device.buffer(target), True, *backwards, source
        )
        device.read(buffer, target)
    else:
        cl.clEnqueueCopyBufferRect(
            queue, device.buffer(source), buffer := device.buffer(target), *forwards
        )
        device.read(buffer, target)
    assert target.tolist() == expected.tolist()


def test_rectangles_in_one_buffer_overlap_only_if_they_share_a_byte(device):
    buffer, region, source = device.buffer(counting(128)), (2, 2, 2), (2, 1, 0)
    for target in itertools.product(range(7), range(4), range(2)):
        arguments = (device.queue, buffer, buffer, source, target, region, 8, 32, 8, 32)
        if set(offsets(source, region, 8, 32)) & set(offsets(target, region, 8, 32)):
            with fails(device, "MEM_COPY_OVERLAP"):
                device.cl.clEnqueueCopyBufferRect(*arguments)
        else:
            device.cl.clEnqueueCopyBufferRect(*arguments)


@pytest.mark.parametrize(
    ("region", "row", "plane"),
    [((0, 1, 1), 0, 0), ((4, 1, 1), 3, 0), ((4, 2, 1), 4, 4), ((4, 2, 1), 4, 9), ((4, 4, 5), 0, 0)],
)
def test_rectangle_errors(device, region, row, plane):
    buffer, zero = device.buffer(counting(64)), (0, 0, 0)
    with fails(device, "INVALID_VALUE"):
        device.cl.clEnqueueReadBufferRect(
            device.queue, buffer, True, zero, zero, region, row, plane, 0, 0, counting(256)
        )


def test_a_sub_buffer_is_a_window_on_its_parent(device, step):
    cl, parent = device.cl, device.buffer(np.ones(step, np.uint32))
    part = sub_buffer(device, parent, step, 8)
    device.run(affine_module(), "affine", part, np.uint32(5), np.uint32(0), global_size=2)
    assert words(device, parent, step) == [5 if 0 <= i - step // 4 < 2 else 1 for i in range(step)]
    assert cl.clGetMemObjectInfo(part, cl.CL_MEM_OFFSET) == step
    assert cl.clGetMemObjectInfo(part, cl.CL_MEM_ASSOCIATED_MEMOBJECT) == parent
    with fails(device, "MEM_COPY_OVERLAP"):
        cl.clEnqueueCopyBuffer(
            device.queue, part, sub_buffer(device, parent, 0, 2 * step), 0, step, 8
        )
    cl.clReleaseMemObject(parent)
    assert words(device, part, 2) == [5, 5]


def test_sub_buffer_rules(device, step):
    cl, given = device.cl, flags(device, "READ_ONLY HOST_WRITE_ONLY")
    parent = cl.clCreateBuffer(device.context, given, 2 * step)
    assert cl.clGetMemObjectInfo(sub_buffer(device, parent, 0, 4), cl.CL_MEM_FLAGS) == given
    for names in ("READ_WRITE", "WRITE_ONLY", "HOST_READ_ONLY", "ALLOC_HOST_PTR"):
        with fails(device, "INVALID_VALUE"):
            sub_buffer(device, parent, 0, 4, names)
    with fails(device, "INVALID_VALUE"):
        sub_buffer(device, parent, step, step + 1)
    with fails(device, "INVALID_BUFFER_SIZE"):
        sub_buffer(device, parent, 0, 0)
    with fails(device, "MISALIGNED_SUB_BUFFER_OFFSET"):
        sub_buffer(device, parent, 4, 4)
    with fails(device, "INVALID_MEM_OBJECT"):
        sub_buffer(device, sub_buffer(device, parent, 0, 8), 0, 4)


def test_maps(device):
    cl, queue, buffer = device.cl, device.queue, device.buffer(counting(8))
    mapped, _ = cl.clEnqueueMapBuffer(queue, buffer, True, cl.CL_MAP_WRITE, 2, 3)
    assert cl.clGetMemObjectInfo(buffer, cl.CL_MEM_MAP_COUNT) == 1
    mapped += 10
    with fails(device, "INVALID_OPERATION"):
        cl.clEnqueueMapBuffer(queue, buffer, True, cl.CL_MAP_WRITE, 4, 2)
    with fails(device, "INVALID_VALUE"):
        both = cl.CL_MAP_READ | cl.CL_MAP_WRITE_INVALIDATE_REGION
        cl.clEnqueueMapBuffer(queue, buffer, True, both, 6, 2)
    cl.clWaitForEvents([cl.clEnqueueUnmapMemObject(queue, buffer, mapped)])
    assert contents(device, buffer) == [0, 1, 12, 13, 14, 5, 6, 7]
    assert cl.clGetMemObjectInfo(buffer, cl.CL_MEM_MAP_COUNT) == 0
    with fails(device, "INVALID_VALUE"):
        cl.clEnqueueUnmapMemObject(queue, buffer, mapped)
