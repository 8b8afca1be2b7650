"""Barriers, local memory and asynchronous copies."""

import numpy as np
import pytest

from cts_subset.harness import Expectations, Local
from cts_subset.harness import types as t
from cts_subset.harness.builder import GLOBAL_MEMORY, WORKGROUP
from cts_subset.harness.types import u32


@pytest.mark.parametrize("passed", [False, True], ids=["variable", "argument"])
def test_a_tree_reduction(device, passed):
    e = Expectations(size=384)
    k, lane = e.k, e.k.local_id()
    tile = e.argument(t.local(u32), Local(512)) if passed else k.array("Workgroup", u32, 128)
    k.store(tile, lane, e.id * e.id)
    with k.loop(7) as step:
        k.barrier()
        half = k.const(u32, 64) >> step
        with k.when(lane < half):
            k.store(tile, lane, k.load(tile, lane) + k.load(tile, lane + half))
    k.barrier()
    e.expect("sum", k.load(tile), lambda i: sum(j * j for j in range(384) if j // 128 == i // 128))
    e.check(device, 128)


def test_a_barrier_in_a_function_that_groups_call_unequally_often(device):
    e = Expectations(size=200)
    k, f = e.k, e.module.function(u32, t.global_(u32), u32, control="DontInline")
    shared, value = f.parameters
    f.store(shared, f.local_id(), value)
    f.barrier(memory=GLOBAL_MEMORY)
    following = f.load(shared, (f.local_id() + 1) % 50)
    f.barrier(memory=GLOBAL_MEMORY)
    f.do("ReturnValue", following)
    held, group = k.variable(u32), k.group_id()
    k.store(held, e.id)
    own = k.at(e.buffer(u32, np.zeros(200, np.uint32)), group * 50)
    with k.loop(group):
        k.store(held, k.call(f, own, k.load(held)))
    e.expect("rotated", k.load(held), lambda i: i - i % 50 + (i + i // 50) % 50)
    e.check(device, 50)


@pytest.mark.parametrize("stride", [1, 3])
@pytest.mark.parametrize("type", [t.u8, t.f32, t.u16.times(3), t.u64.times(4)], ids=repr)
def test_asynchronous_copies(device, type, stride):
    count, groups = 37, 3
    e = Expectations(size=groups * 16)
    k, size_t = e.k, e.module.size_t
    source = np.zeros(groups * count * stride, type.dtype)
    source.flat = np.arange(source.size) % 251
    target = np.zeros_like(source)
    start = k.group_id() * (count * stride)
    tile, event = k.array("Workgroup", type, count), k.variable(t.event)

    def copy(to, origin, count, after):
        sizes = k.const(size_t, count), k.const(size_t, stride)
        return k.op("GroupAsyncCopy", t.event, WORKGROUP, to, origin, *sizes, after)

    def wait(started):
        k.store(event, started)
        k.do("GroupWaitEvents", WORKGROUP, k.const(u32, 1), event)

    origin, none = k.at(e.buffer(type, source), start), k.const(t.event, None)
    k.ext("prefetch", t.void, origin, k.const(size_t, count))
    # Two copies share an event.
    first = copy(tile, origin, 20, none)
    wait(copy(k.at(tile, 20), k.at(origin, 20 * stride), count - 20, first))
    elements = source[::stride, :3] if type == t.u16.times(3) else source[::stride]
    seen = k.load(tile, k.local_id() * 2)
    e.expect("local", seen, lambda i: elements[i // 16 * count + i % 16 * 2].tolist())
    k.barrier()
    wait(copy(k.at(e.buffer(type, target), start), tile, count, none))
    e.check(device, 16)
    want = np.zeros_like(source)
    want[::stride] = source[::stride]
    np.testing.assert_array_equal(target, want)
