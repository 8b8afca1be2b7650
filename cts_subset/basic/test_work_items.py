"""The work-item built-ins, in one to three dimensions, with offsets and smaller last groups."""

import math

import numpy as np
import pytest

from cts_subset.harness import Expectations, Module
from cts_subset.harness import types as t


def flatten(place, sizes):
    return place[0] + sizes[0] * (place[1] + sizes[1] * place[2])


@pytest.mark.parametrize(
    ("size", "local_size", "offset"),
    [
        ((1,), (1,), None),
        ((96,), (32,), (1 << 33,)),
        ((6, 10), (3, 5), None),
        ((4, 6, 4), (2, 3, 2), (7, 0, 100)),
        ((50,), (16,), None),
        ((7, 5, 3), (4, 2, 2), (1, 2, 3)),
    ],
    ids=str,
)
def test_built_ins(device, size, local_size, offset):
    if any(map(int.__mod__, size, local_size)):
        device.skip_unless(device.info("NON_UNIFORM_WORK_GROUP_SUPPORT"), "non-uniform groups")
    e = Expectations(size=size)
    whole, enqueued, start = (*size, 1, 1)[:3], (*local_size, 1, 1)[:3], (*(offset or ()), 0, 0, 0)

    def per_axis(function):
        def want(item):
            place = (item % whole[0], item // whole[0] % whole[1], item // math.prod(whole[:2]))
            return list(map(function, place, whole, enqueued, start))

        return want

    local_id = per_axis(lambda x, n, group, _: x % group)
    group_size = per_axis(lambda x, n, group, _: min(group, n - x // group * group))
    for name, want in {
        "WorkDim": len(size),
        "GlobalInvocationId": per_axis(lambda x, n, group, start: x + start),
        "GlobalSize": list(whole),
        "GlobalOffset": list(start[:3]),
        "LocalInvocationId": local_id,
        "WorkgroupId": per_axis(lambda x, n, group, _: x // group),
        "NumWorkgroups": per_axis(lambda x, n, group, _: -(-n // group)),
        "WorkgroupSize": group_size,
        "EnqueuedWorkgroupSize": list(enqueued),
        "GlobalLinearId": lambda item: item,
        "LocalInvocationIndex": lambda item: flatten(local_id(item), group_size(item)),
    }.items():
        e.expect(name, e.k.builtin(name), want)
    e.check(device, local_size, global_offset=offset)


def test_one_component_of_a_built_in(device):
    e = Expectations(size=(4, 3))
    ids = e.module.builtin("GlobalInvocationId")
    axis = e.k.op("VectorExtractDynamic", e.module.size_t, e.k.load(ids), e.id & 1)
    e.expect("a varying axis", axis, lambda i: i // 4 if i & 1 else i % 4)
    e.check(device)


@pytest.mark.parametrize("by_id", [False, True], ids=["LocalSize", "LocalSizeId"])
def test_a_required_local_size(device, by_id):
    e = Expectations(size=(8, 6), module=Module(version="1.2"))
    if by_id:
        sizes = [e.k.const(t.u32, n) for n in (4, 3, 1)]
        e.module.add("modes", "ExecutionModeId", e.k, "LocalSizeId", *sizes)
    else:
        e.k.mode("LocalSize", 4, 3, 1)
    e.k.mode("LocalSizeHint", 4, 3, 1)
    e.k.mode("VecTypeHint", 0x40005)
    e.expect("WorkgroupSize", e.k.builtin("WorkgroupSize"), [4, 3, 1])
    e.check(device, (4, 3))


def test_a_launch_larger_than_any_batch(device):
    module, count = Module(), 300 * 1000
    k = module.kernel("ids", t.global_(t.u32))
    k.store(k.parameters[0], k.global_id(), k.group_id() * 1024 + k.local_id())
    got, ids = np.zeros(count, np.uint32), np.arange(count)
    device.run(module, "ids", got, global_size=count, local_size=100)
    np.testing.assert_array_equal(got, ids // 100 * 1024 + ids % 100)
