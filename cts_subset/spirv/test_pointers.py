"""Access chains, pointer casts and comparisons, generic pointers, and copies."""

import numpy as np
import pytest

from cts_subset.harness import Expectations, Module
from cts_subset.harness import types as t
from cts_subset.harness.answers import ANYTHING
from cts_subset.harness.builder import GLOBAL_MEMORY, LOCAL_MEMORY
from cts_subset.harness.types import boolean, u8, u32, u64


def counting(e, count=100, start=0):
    return e.buffer(u32, np.arange(start, start + count, dtype=np.uint32))


def test_the_four_access_chains(device):
    e = Expectations()
    k = e.k
    grid = k.view(t.Array(t.Array(u32, 5), 10), counting(e))
    row, column = e.id % 10, e.id // 10
    for op in ("AccessChain", "InBoundsAccessChain"):
        e.expect(op, k.load(k.at(grid, row, column, op=op)), lambda i: i % 10 * 5 + i // 10)
    for op in ("PtrAccessChain", "InBoundsPtrAccessChain"):
        e.expect(op, k.load(k.at(grid, 1, row, column, op=op)), lambda i: 50 + i % 10 * 5 + i // 10)
    vector = k.view(u32.times(4), counting(e))
    e.expect("a component", k.load(vector, 2, e.id & 3), lambda i: 8 + i % 4)
    e.check(device)


def test_a_pointer_may_leave_its_buffer_and_return(device):
    e = Expectations()
    far = e.k.at(counting(e), e.id + 5000, op="PtrAccessChain")
    e.expect("back", e.k.load(e.k.at(far, -4990, op="PtrAccessChain")), lambda i: i + 10)
    e.check(device)


def test_pointers_as_integers(device):
    e = Expectations()
    k = e.k
    for pointer in (counting(e), k.array("Function", u32, 40, range(40))):
        base, own = (k.op("ConvertPtrToU", u64, p) for p in (pointer, k.at(pointer, e.id)))
        e.expect("distance", own - base, lambda i: 4 * i)
        e.expect("alignment", base & 3, 0)
        e.expect("truncated", k.op("ConvertPtrToU", u32, pointer) - k.cast(u32, base), 0)
        mirrored = k.op("ConvertUToPtr", pointer.type, base + 156 - (own - base))
        e.expect("mirrored", k.load(mirrored), lambda i: 39 - i)
    e.check(device)


def test_pointers_bitcast_to_integers(device):
    e = Expectations()
    k, pointer = e.k, counting(e)
    moved = k.op("Bitcast", u64, k.at(pointer, e.id)) + 8
    e.expect("moved", k.load(k.op("Bitcast", pointer.type, moved)), lambda i: i + 2)
    e.check(device)


def test_comparisons(device):
    e = Expectations()
    k, first, second = e.k, counting(e), counting(e)
    own, fifth = k.at(first, e.id), k.at(first, 5)
    e.expect("PtrEqual", k.op("PtrEqual", boolean, own, fifth), lambda i: i == 5)
    e.expect("PtrNotEqual", k.op("PtrNotEqual", boolean, own, fifth), lambda i: i != 5)
    e.expect("another buffer", k.op("PtrEqual", boolean, first, second), False)
    maybe = k.select(first.type, e.id < 7, first, None)
    e.expect("null", k.op("PtrEqual", boolean, maybe, k.const(first.type, None)), lambda i: i >= 7)
    for type in (t.i64, t.i32):
        e.expect("PtrDiff", k.op("PtrDiff", type, own, fifth), lambda i: i - 5)
    e.check(device)


def test_lanes_that_point_into_different_buffers(device):
    e = Expectations()
    k, buffers = e.k, [np.arange(start, start + 40, dtype=np.uint32) for start in (0, 100)]
    pointers = [e.buffer(u32, array) for array in buffers]
    table = k.array("Function", pointers[0].type, 2)
    for index, pointer in enumerate(pointers):
        k.store(table, index, pointer)
    e.expect("from a table", k.load(k.load(table, e.id & 1), e.id), lambda i: i + 100 * (i & 1))
    k.store(k.select(pointers[0].type, e.id < 10, *pointers), e.id, 7)
    e.check(device)
    assert buffers[0].tolist() == [7] * 10 + list(range(10, 40))
    assert buffers[1].tolist() == list(range(100, 110)) + [7] * 30


def three_spaces(e):
    """A generic pointer to global, local or private memory by turns, and the three themselves."""
    k = e.k
    named = [k.at(counting(e), e.id), k.at(k.array("Workgroup", u32, 40), e.id), k.variable(u32)]
    for number, pointer in enumerate(named):
        k.store(pointer, number)
    first, second, third = map(k.to_generic, named)
    rest = k.select(first.type, (e.id % 3).eq(1), second, third)
    return k.select(first.type, (e.id % 3).eq(0), first, rest), named


def test_generic_pointers(device):
    e = Expectations()
    k, (generic, named) = e.k, three_spaces(e)
    k.store(generic, k.load(generic) + 10)
    for number, pointer in enumerate(named):
        e.expect("stored", k.load(pointer), lambda i, n=number: n + 10 * (i % 3 == n))
        with k.when((e.id % 3).eq(number)):
            value = k.load(k.op("GenericCastToPtr", pointer.type, generic))
            e.expect("cast back", value, lambda i, n=number: n + 10 if i % 3 == n else None)
    e.check(device, e.items)


def test_asking_a_generic_pointer_for_its_address_space(device):
    e = Expectations()
    k, (generic, named) = e.k, three_spaces(e)
    for number, pointer in enumerate(named):
        cast = k.op("GenericCastToPtrExplicit", pointer.type, generic, pointer.pointer.storage)
        address, own = (k.op("ConvertPtrToU", u64, p) for p in (cast, pointer))
        e.expect("the same", address.eq(own), lambda i, n=number: i % 3 == n)
        e.expect("null", address.eq(0), lambda i, n=number: i % 3 != n)
    e.check(device, e.items)


def test_the_memory_semantics_of_a_generic_pointer(device):
    e = Expectations()
    semantics = e.k.op("GenericPtrMemSemantics", u32, three_spaces(e)[0])
    e.expect("semantics", semantics, lambda i: (GLOBAL_MEMORY, LOCAL_MEMORY, ANYTHING)[i % 3])
    e.check(device, e.items)


def test_copying_memory(device):
    e = Expectations()
    k, four = e.k, t.Array(u32, 4)
    source, private = k.view(four, counting(e, 160)), k.variable(four)
    k.do("CopyMemory", private, k.at(source, e.id))
    e.expect("CopyMemory", k.load(private, 0, 2), lambda i: 4 * i + 2)
    ones = k.array("UniformConstant", u8, 16, [0xFF] * 16)
    k.do("CopyMemorySized", k.view(u8, private), ones, k.const(u64, 5), "Aligned", 1)
    e.expect("five bytes", k.load(private, 0, 1), 0xFF)
    target = np.zeros((40, 16), np.uint8)
    own = k.at(e.buffer(u8, target), e.id * 16)
    k.do("CopyMemorySized", own, ones, k.cast(u64, e.id % 16 + 1))
    e.check(device)
    np.testing.assert_array_equal(target, 0xFF * (np.arange(16) <= np.arange(40)[:, None] % 16))


def test_memory_operands(device):
    e = Expectations()
    k = e.k
    own = k.at(counting(e), e.id)
    for operands in (("Volatile",), ("Aligned", 4), ("Volatile|Aligned|Nontemporal", 4)):
        k.do("Store", own, k.op("Load", u32, own, *operands) + 1, *operands)
    e.expect("sum", k.load(own), lambda i: i + 3)
    e.check(device)


def test_lifetimes(device):
    e = Expectations()
    k, total = e.k, e.k.variable(u32, e.k.const(u32, 0))
    scratch = k.variable(t.Array(u32, 4))
    with k.loop(3) as step:
        k.do("LifetimeStart", scratch, 0)
        k.store(scratch, 0, step, e.id)
        k.store(total, k.load(total) + k.load(scratch, 0, step))
        k.do("LifetimeStop", scratch, 0)
    e.expect("total", k.load(total), lambda i: 3 * i)
    e.check(device)


def test_size_of(device):
    e = Expectations(size=1)
    for type, size in ((u8, 1), (t.f32.times(3), 16), (t.Struct(u8, u64, u8), 24)):
        e.expect("SizeOf", e.k.op("SizeOf", u32, e.k.variable(type)), size)
    e.check(device)


def test_a_linked_list(device):
    module = Module()
    link = module.fresh()
    module.add("globals", "TypeForwardPointer", link, "CrossWorkgroup")
    node = t.Struct(link, u32)
    module.add("globals", "TypePointer", "CrossWorkgroup", node, result=link)
    module.name_type(t.global_(node), link)
    e = Expectations(module=module)
    k, pointer = e.k, t.global_(node)
    nodes = k.at(e.argument(pointer, np.zeros((80, 2), np.uint64)), e.id * 2)

    def following(of):
        return k.op("InBoundsAccessChain", t.global_(pointer), of, k.const(u32, 0))

    k.store(following(nodes), k.at(nodes, 1))
    k.store(nodes, 1, 1, e.id * 3)
    e.expect("the second node", k.load(k.load(following(nodes)), 0, 1), lambda i: 3 * i)
    e.check(device)


def test_a_pointer_to_an_opaque_type(device):
    e = Expectations()
    handle = e.argument(t.global_(t.Opaque("TypeOpaque", '"handle"')), np.arange(40, dtype="u4"))
    e.expect("contents", e.k.load(e.k.view(u32, handle), e.id), lambda i: i)
    e.check(device)


@pytest.mark.parametrize("storage", ["Function", "Workgroup", "CrossWorkgroup", "Generic"])
def test_where_a_function_may_store_its_second_result(device, storage):
    e = Expectations()
    k, pair = e.k, t.f32.times(2)
    if storage == "Workgroup":
        whole = k.at(k.array(storage, pair, 40), e.id)
    elif storage == "Function":
        whole = k.variable(pair)
    else:
        whole = k.at(e.buffer(pair, np.zeros(40, pair.dtype)), e.id)
    pointer = k.to_generic(whole) if storage == "Generic" else whole
    x = e.each(pair, [[i + 0.25, -0.25] for i in range(40)])
    e.expect("fraction", k.ext("fract", pair, x, pointer), [0.25, 0.75])
    e.expect("whole", k.load(whole), lambda i: [i, -1.0])
    e.check(device, e.items)
