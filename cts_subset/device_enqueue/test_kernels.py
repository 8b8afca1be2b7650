"""Kernels that enqueue blocks and markers, with events, and what they may ask about a block."""

import numpy as np
import pytest

from cts_subset.harness import Module
from cts_subset.harness import types as t
from cts_subset.harness.types import Constant, u8, u32, u64

pytestmark = pytest.mark.usefixtures("queue")

QUEUE, EVENT = t.Opaque("TypeQueue"), t.Opaque("TypeDeviceEvent")
NDRANGE = t.Struct(u32, *[t.Array(u64, 3)] * 3)
CAPTURED = t.Struct(t.global_(u32), u32)
LAYOUT = Constant(u32, 16), Constant(u32, 8)
WAIT_KERNEL, ENQUEUE_FAILURE = 1, -101 % 2**32


class Parent:
    """The kernel `parent(data)`. Its blocks capture `data` and a number."""

    def __init__(self, *capabilities):
        self.module = Module("DeviceEnqueue", *capabilities)
        self.k = self.module.kernel("parent", t.global_(u32))
        (self.data,) = self.k.parameters

    def block(self, *local):
        f = self.module.function(t.void, t.generic(u8), *[t.local(u8)] * len(local))
        captured = f.view(CAPTURED, f.parameters[0])
        return f, f.load(captured, 0, 0), f.load(captured, 0, 1)

    def appender(self):
        """A block that appends its number to the digits of data[0]."""
        f, data, digit = self.block()
        f.store(data, f.load(data) * 10 + digit)
        return f

    def run(self, device, count, *more, items=1):
        data = np.zeros(count, np.uint32)
        device.run(self.module, "parent", data, *more, global_size=items)
        return data.tolist()


def ndrange(k, size, local=None, offset=None):
    of = t.Array(u64, len(size)) if len(size) > 1 else u64
    given = (each or (0,) * len(size) for each in (size, local, offset))
    sizes = [k.const(of, each if len(size) > 1 else each[0]) for each in given]
    return k.op("BuildNDRange", NDRANGE, *sizes)


def literal(k, data, number):
    variable = k.variable(CAPTURED)
    k.store(variable, 0, 0, data)
    k.store(variable, 0, 1, number)
    return k.view(u8, k.to_generic(variable))


def events(k, wait, result):
    listed = null = k.const(t.generic(EVENT), None)
    if wait:
        listed = k.to_generic(k.array("Function", EVENT, len(wait)))
        for at, event in enumerate(wait):
            k.store(listed, at, event)
    return k.const(u32, len(wait)), listed, k.to_generic(result) if result else null


def enqueue(k, block, data, number, sizes=((1,),), wait=(), result=None, local=(), **given):
    queue = given.get("queue") or k.op("GetDefaultQueue", QUEUE)
    first = queue, k.const(u32, given.get("flags", WAIT_KERNEL)), ndrange(k, *sizes)
    last = block, literal(k, data, number), *LAYOUT, *(k.const(u32, size) for size in local)
    return k.op("EnqueueKernel", u32, *first, *events(k, wait, result), *last)


@pytest.mark.parametrize("flags", [0, 1, 2])
def test_each_work_item_enqueues_what_it_captured(device, flags):
    p = Parent()
    f, data, number = p.block()
    f.store(data, f.global_id(), number + f.global_id())
    i = p.k.global_id()
    enqueue(p.k, f, p.k.at(p.data, i * 3), i * 100, [(3,)], flags=flags)
    assert p.run(device, 15, items=5) == [100 * i + j for i in range(5) for j in range(3)]


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_sizes_and_offsets(device, dimensions):
    p = Parent()
    sizes = [each[:dimensions] for each in ((6, 4, 3), (3, 2, 1), (7, 8, 9))]
    f, data, _ = p.block()
    with f.when(f.cast(u32, f.builtin("GlobalLinearId")).eq(0)):
        f.store(data, 9, f.builtin("WorkDim"))
        for row, name in enumerate(("GlobalSize", "WorkgroupSize", "GlobalInvocationId")):
            for axis in range(3):
                f.store(data, 3 * row + axis, f.cast(u32, f.builtin(name, axis)))
    enqueue(p.k, f, p.data, 0, sizes)
    padded = [(*each, rest, rest)[:3] for each, rest in zip(sizes, (1, 1, 0), strict=True)]
    assert p.run(device, 10) == [*padded[0], *padded[1], *padded[2], dimensions]


def test_local_arguments(device):
    p = Parent()
    f, data, _ = p.block(32, 32)
    first, second = (f.view(u32, each) for each in f.parameters[1:])
    i, lane = f.global_id(), f.local_id()
    f.store(first, lane, i)
    f.store(second, lane, i * 100)
    f.barrier()
    f.store(data, i, f.load(first, lane ^ 7) + f.load(second, lane ^ 1))
    enqueue(p.k, f, p.data, 0, [(16,), (8,)], local=(32, 32))
    assert p.run(device, 16) == [(i ^ 7) + 100 * (i ^ 1) for i in range(16)]


def test_an_event_covers_a_block_and_its_children(device):
    p = Parent()
    append, (f, data, depth) = p.appender(), p.block()
    f.store(data, f.load(data) * 10 + depth)
    with f.when(depth > 1):
        enqueue(f, f, data, depth - 1)
    k = p.k
    gate, done, marked = k.op("CreateUserEvent", EVENT), k.variable(EVENT), k.variable(EVENT)
    enqueue(k, f, p.data, 3, wait=[gate], result=done)
    k.op("EnqueueMarker", u32, k.op("GetDefaultQueue", QUEUE), *events(k, [k.load(done)], marked))
    enqueue(k, append, p.data, 9, wait=[k.load(marked), gate])
    k.do("RetainEvent", gate)
    k.do("ReleaseEvent", gate)
    k.store(p.data, 1, k.select(u32, k.op("IsValidEvent", t.boolean, gate), 1, 0))
    k.store(p.data, 0, 7)
    k.do("SetUserEventStatus", gate, k.const(u32, 0))
    for event in (gate, k.load(done), k.load(marked)):
        k.do("ReleaseEvent", event)
    assert p.run(device, 2) == [73219, 1]


def test_profiling(device):
    p = Parent()
    append, k = p.appender(), p.k
    done = k.variable(EVENT)
    enqueue(k, append, p.data, 4, result=done)
    k.do("CaptureEventProfilingInfo", k.load(done), k.const(u32, 1), k.at(p.data, 2))
    k.do("ReleaseEvent", k.load(done))
    data = p.run(device, 6)
    own, with_children = np.array(data[2:], np.uint32).view(np.uint64)
    assert data[0] == 4
    assert 0 < own <= with_children


def test_a_queue_that_is_an_argument_fills_up(device, small_queue):
    p = Parent()
    f, data, number = p.block()
    f.store(data, number, 1)
    k, queue = p.k, p.k.parameter(QUEUE)
    gate = k.op("CreateUserEvent", EVENT)
    with k.loop(200) as i:
        k.store(p.data, i + 200, enqueue(k, f, p.data, i, wait=[gate], queue=queue))
    k.do("SetUserEventStatus", gate, k.const(u32, 0))
    k.do("ReleaseEvent", gate)
    data = p.run(device, 400, small_queue)
    assert set(zip(data[:200], data[200:], strict=True)) == {(1, 0), (0, ENQUEUE_FAILURE)}


def test_what_cannot_be_enqueued(device):
    p = Parent()
    append, (with_local, _, _), k = p.appender(), p.block(0), p.k
    too_large = (device.info("MAX_WORK_GROUP_SIZE") * 2,)
    statuses = [
        enqueue(k, append, p.data, 1, queue=k.const(QUEUE, None)),
        enqueue(k, append, p.data, 2, [too_large, too_large]),
        enqueue(k, with_local, p.data, 3, local=[0]),
        k.op("EnqueueMarker", u32, k.op("GetDefaultQueue", QUEUE), *events(k, [], None)),
    ]
    for at, status in enumerate(statuses, 1):
        k.store(p.data, at, status)
    assert p.run(device, 5) == [0, *[ENQUEUE_FAILURE] * 4]


def test_the_default_queue_can_be_replaced(device, queue, small_queue):
    cl, p = device.cl, Parent()
    k = p.k
    k.store(p.data, 1, enqueue(k, p.appender(), p.data, 5))
    assert cl.clGetCommandQueueInfo(device.queue, cl.CL_QUEUE_DEVICE_DEFAULT) == queue
    cl.clSetDefaultDeviceCommandQueue(device.context, device.id, small_queue)
    assert cl.clGetCommandQueueInfo(device.queue, cl.CL_QUEUE_DEVICE_DEFAULT) == small_queue
    assert p.run(device, 2) == [5, 0]


def test_what_a_block_is_told_is_what_it_gets(device):
    p = Parent("Groups", "SubgroupDispatch")
    f, data, _ = p.block()
    with f.when(f.global_id().eq(0)):
        f.store(data, 0, f.builtin("NumSubgroups"))
        f.store(data, 1, f.builtin("SubgroupMaxSize"))
    k, sizes = p.k, [(40, 4), (20, 2)]
    block = f, literal(k, p.data, 0), *LAYOUT
    answers = [
        k.op("GetKernelNDrangeSubGroupCount", u32, ndrange(k, *sizes), *block),
        k.op("GetKernelNDrangeMaxSubGroupSize", u32, ndrange(k, *sizes), *block),
        k.op("GetKernelWorkGroupSize", u32, *block),
        k.op("GetKernelPreferredWorkGroupSizeMultiple", u32, *block),
        k.op("GetKernelMaxNumSubgroups", u32, *block),
        k.op("GetKernelLocalSizeForSubgroupCount", u32, k.const(u32, 2), *block),
    ]
    for at, answer in enumerate(answers, 2):
        k.store(p.data, at, answer)
    enqueue(k, f, p.data, 0, sizes)
    count, width, *told, largest, multiple, most, for_two = p.run(device, 8)
    assert told == [count, width]
    assert 0 < multiple <= largest <= device.info("MAX_WORK_GROUP_SIZE")
    assert most == -(-largest // width)
    assert for_two == 2 * width
