"""vloadn and vstoren, which need only the alignment of an element."""

import numpy as np
import pytest

from cts_subset.harness import Expectations
from cts_subset.harness import types as t

ITEMS = 12


def offsets(e):
    """Each kind of offset, with its value for each work-item."""
    size_t, scattered = e.module.size_t, [i * 5 % ITEMS for i in range(ITEMS)]
    yield e.k.cast(size_t, e.id), range(ITEMS)
    yield e.each(size_t, scattered), scattered
    yield e.uniform(size_t, 2), [2] * ITEMS


@pytest.mark.parametrize("element", [*t.UNSIGNED, *t.FLOATS], ids=repr)
def test_global_memory(device, element):
    e = Expectations(size=ITEMS)
    k, copies = e.k, []
    data = np.arange(1 + 16 * ITEMS).astype(element.dtype)
    values, source = data.tolist()[1:], k.at(e.buffer(element, data), 1)
    for offset, host in offsets(e):
        for n in t.WIDTHS[1:]:
            value = k.ext("vloadn", element.times(n), offset, source, n)
            e.expect("vloadn", value, lambda i, n=n, host=host: values[host[i] * n :][:n])
            if len(set(host)) == ITEMS:
                target = np.zeros(2 + n * ITEMS, element.dtype)
                k.ext("vstoren", t.void, value, offset, k.at(e.buffer(element, target), 1))
                copies.append((target, [0, *values[: n * ITEMS], 0]))
    e.check(device)
    for target, want in copies:
        assert target.tolist() == want


@pytest.mark.parametrize("storage", ["Workgroup", "Function", "Generic", "UniformConstant"])
def test_other_memory(device, storage):
    e = Expectations(size=ITEMS)
    k, size_t = e.k, e.module.size_t
    own = k.cast(size_t, e.id)
    for element, n in ((t.u8, 16), (t.u16, 3), (t.f32, 4), (t.u64, 2)):
        rows = [[i * n + j for j in range(n)] for i in range(ITEMS)]
        if storage == "UniformConstant":
            memory = k.array(storage, element, n * ITEMS, range(n * ITEMS))
        else:
            memory = k.array("Function" if storage == "Generic" else storage, element, n * ITEMS)
            memory = k.to_generic(memory) if storage == "Generic" else memory
            k.ext("vstoren", t.void, e.each(element.times(n), rows), own, memory)
        e.expect("vloadn", k.ext("vloadn", element.times(n), own, memory, n), rows.__getitem__)
        e.expect("one element", k.load(memory, e.id * n + 1), lambda i, n=n: i * n + 1)
    e.check(device, ITEMS)
