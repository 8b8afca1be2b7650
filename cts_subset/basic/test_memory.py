"""Loads and stores: address patterns, the layout of structures, and memory as bytes."""

import random

import numpy as np
import pytest

from cts_subset.harness import Expectations
from cts_subset.harness import types as t
from cts_subset.harness.types import u8, u32, u64

STORAGES = ("CrossWorkgroup", "Workgroup", "Function")


def indices(e):
    """Ways to number the elements: device values, and what they are for each work-item."""
    k, n = e.k, e.items
    wide, shuffled = k.cast(u64, e.id), random.Random(1).sample(range(n), n)
    yield "id", wide, list(range(n))
    yield "32-bit id", e.id + 3, [i + 3 for i in range(n)]
    yield "strided", wide * 3 + 1, [3 * i + 1 for i in range(n)]
    yield "reversed", k.const(u64, n - 1) - wide, [n - 1 - i for i in range(n)]
    yield "transposed", e.id % 8 * 5 + e.id // 8, [i % 8 * 5 + i // 8 for i in range(n)]
    yield "by group", k.group_id() * 20 + k.local_id(), [i // 8 * 20 + i % 8 for i in range(n)]
    yield "loaded", e.each(u32, shuffled), shuffled
    yield "wrapped", k.cast(u32, k.cast(u8, e.id + 240)), [(i + 240) % 256 for i in range(n)]
    yield "halved", e.id >> 1, [i >> 1 for i in range(n)]
    yield "local id", k.local_id(), [i % 8 for i in range(n)]
    yield "uniform", e.uniform(u32, 17), [17] * n


@pytest.mark.parametrize("type", [u8, t.f32, u64, t.u16.times(4)], ids=repr)
@pytest.mark.parametrize("diverged", [False, True], ids=["all lanes", "some lanes"])
def test_address_patterns(device, type, diverged):
    e = Expectations()
    k, stores = e.k, []
    data = np.zeros(256, type.dtype)
    data.flat = np.arange(data.size)[::-1]
    values, source = data.tolist(), e.buffer(type, data)
    active = [i for i in range(e.items) if not diverged or i % 3]
    with k.when((e.id % 3).ne(0 if diverged else 3)):
        for name, index, host in indices(e):
            value = k.load(source, index)
            e.expect(name, value, {i: values[host[i]] for i in active}.get)
            if len(set(host)) == e.items:
                stores.append((name, np.zeros_like(data), [host[i] for i in active]))
                k.store(e.buffer(type, stores[-1][1]), index, value)
    e.check(device, 8)
    for name, got, written in stores:
        want = np.zeros_like(data)
        want[written] = data[written]
        np.testing.assert_array_equal(got, want, name)


@pytest.mark.parametrize("type", t.SIGNED, ids=repr)
def test_an_index_is_signed(device, type):
    e = Expectations()
    k = e.k
    middle = k.at(e.buffer(u32, np.arange(100, dtype=np.uint32)), 50)
    e.expect("per-lane", k.load(middle, e.each(type, range(-20, 20))), lambda i: 30 + i)
    e.expect("from the id", k.load(middle, k.cast(type, e.id) - 45), lambda i: 5 + i)
    e.expect("uniform", k.load(middle, e.uniform(type, -7)), 43)
    e.expect("constant", k.load(middle, k.const(type, -50)), 0)
    e.check(device)


def own_memory(e, storage, type, count):
    """A pointer to `count` elements that only this work-item uses."""
    if storage == "Function":
        return e.k.array(storage, type, count)
    if storage == "Workgroup":
        return e.k.at(e.k.array(storage, type, count * e.items), e.id * count)
    return e.k.at(e.buffer(type, np.zeros(count * e.items, type.dtype)), e.id * count)


@pytest.mark.parametrize("storage", STORAGES)
def test_memory_is_little_endian_bytes(device, storage):
    e = Expectations()
    k = e.k
    words = own_memory(e, storage, u64, 2)
    k.store(words, 0, 0x0807060504030201)
    k.store(words, 1, k.cast(u64, e.id) << 32)
    e.expect("a byte", k.load(k.view(u8, words), e.id % 8), lambda i: 1 + i % 8)
    e.expect(
        "a vector", k.load(k.view(u32.times(4), words)), lambda i: [0x4030201, 0x8070605, 0, i]
    )
    k.store(k.view(u8, words), e.id % 8, 0xFF)
    e.expect("patched", k.load(words), lambda i: 0x0807060504030201 | 0xFF << 8 * (i % 8))
    e.check(device, e.items)


@pytest.mark.parametrize("storage", STORAGES)
def test_a_loaded_value_outlives_a_store(device, storage):
    e = Expectations()
    k = e.k
    cell = own_memory(e, storage, u32, 1)
    k.store(cell, e.id)
    before = k.load(cell)
    k.store(cell, before + 100)
    e.expect("before", before, lambda i: i)
    e.expect("after", k.load(cell), lambda i: i + 100)
    e.check(device, e.items)


@pytest.mark.parametrize("packed", [False, True], ids=["aligned", "packed"])
def test_structure_layout(device, packed):
    inner = t.Struct(u8, t.u16, packed=packed)
    type = t.Struct(u8, t.f32.times(3), t.Array(inner, 3), u64, u8, packed=packed)
    e = Expectations()
    k, source = e.k, np.zeros(e.items, type.dtype)
    source["f0"], source["f3"], source["f4"] = 1, np.arange(e.items) << 40, 9
    source["f1"], source["f2"]["f1"] = [1.5, 2.5, 3.5, 0], np.arange(3 * e.items).reshape(-1, 3)
    pointer, copy = e.buffer(type, source), np.zeros_like(source)
    alignment = ("Aligned", 1) if packed else ()

    def load(*path):
        member = k.at(pointer, e.id, *path)
        return k.op("Load", member.pointer.pointee, member, *alignment)

    e.expect("vector", load(1), [1.5, 2.5, 3.5])
    e.expect("nested", load(2, e.id % 3, 1), lambda i: 3 * i + i % 3)
    e.expect("long", load(3), lambda i: i << 40)
    whole = load()
    e.expect("last", k.op("CompositeExtract", u8, whole, 4), 9)
    k.do("Store", k.at(e.buffer(type, copy), e.id), whole, *alignment)
    e.check(device)
    for name in ("f0", "f2", "f3", "f4"):
        assert (copy[name] == source[name]).all()
    assert (copy["f1"][:, :3] == source["f1"][:, :3]).all()


def test_sorting_a_private_array(device):
    e = Expectations()
    k, rng = e.k, random.Random(2)
    rows = [[rng.randrange(99) for _ in range(8)] for _ in range(e.items)]
    array = k.array("Function", u32, 8)
    k.ext("vstoren", t.void, e.each(u32.times(8), rows), k.const(u64, 0), array)
    with k.loop(7) as done, k.loop(k.const(u32, 7) - done) as place:
        left, right = k.load(array, place), k.load(array, place + 1)
        with k.when(left > right):
            k.store(array, place, right)
            k.store(array, place + 1, left)
    result = k.ext("vloadn", u32.times(8), k.const(u64, 0), array, 8)
    e.expect("sorted", result, lambda i: sorted(rows[i]))
    e.check(device)
