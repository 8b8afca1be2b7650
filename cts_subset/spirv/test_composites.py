"""Structures and arrays as values, null constants and OpUndef."""

import pytest

from cts_subset.harness import Expectations
from cts_subset.harness import types as t
from cts_subset.harness.types import boolean, f32, u32


@pytest.mark.parametrize("length", [3, 300])
def test_insert_extract_and_select(device, length):
    e = Expectations()
    k, array = e.k, t.Array(u32, length)
    type = t.Struct(t.u8, t.Struct(f32.times(2), array))
    constant = k.const(type, [1, [[2.0, 3.0], range(length)]])
    changed = k.op("CompositeInsert", type, e.id + 100, constant, 1, 1, 2)
    changed = k.op("CompositeInsert", type, k.const(f32, 9.0), changed, 1, 0, 1)
    chosen = k.op("CopyObject", type, k.op("Select", type, e.id < 9, changed, constant))
    e.expect("original", k.op("CompositeExtract", u32, constant, 1, 1, 2), 2)
    e.expect("untouched", k.op("CompositeExtract", u32, changed, 1, 1, 1), 1)
    vector = k.op("CompositeExtract", f32.times(2), chosen, 1, 0)
    e.expect("vector", vector, lambda i: [2.0, 9.0 if i < 9 else 3.0])
    memory = k.variable(array)
    k.store(memory, k.op("CompositeExtract", array, chosen, 1, 1))
    e.expect("stored", k.load(memory, 0, 2), lambda i: i + 100 if i < 9 else 2)
    e.check(device)


def test_construction(device):
    e = Expectations()
    k, array = e.k, t.Array(u32, 3)
    inner = k.op("CompositeConstruct", array, e.id, k.const(u32, 5), e.id * 2)
    outer = k.op("CompositeConstruct", t.Struct(boolean, array), e.id < 4, inner)
    e.expect("bool", k.op("CompositeExtract", boolean, outer, 0), lambda i: i < 4)
    e.expect("element", k.op("CompositeExtract", u32, outer, 1, 2), lambda i: 2 * i)
    e.check(device)


def test_copy_logical(device):
    e = Expectations()
    k = e.k
    first, second = (t.Struct(t.u8, t.Array(t.Struct(t.u8, u32), 2), packed=p) for p in (0, 1))
    value = k.op("CompositeInsert", first, e.id, k.const(first, None), 1, 1, 1)
    copy = k.op("CopyLogical", second, value)
    e.expect("member", k.op("CompositeExtract", u32, copy, 1, 1, 1), lambda i: i)
    e.check(device)


def test_null_constants(device):
    e = Expectations(size=2)
    k = e.k
    for type, want in ((boolean, False), (t.u64, 0), (f32, 0.0), (t.u16.times(3), [0, 0, 0])):
        e.expect("null", k.const(type, None), want)
        nested = k.const(t.Struct(u32, t.Array(type, 2)), None)
        e.expect("in a structure", k.op("CompositeExtract", type, nested, 1, 1), want)
    e.check(device)


def test_undefined_parts_that_go_unused(device):
    e = Expectations()
    k, vector = e.k, u32.times(4)
    for undefined in (e.module.declare("Undef", vector), k.op("Undef", vector)):
        one = k.op("CompositeInsert", vector, e.id, undefined, 0)
        splat = k.op("VectorShuffle", vector, one, undefined, 0, 0, 0, 0)
        e.expect("splat", splat, lambda i: [i] * 4)
        gaps = k.op("VectorShuffle", vector, splat, undefined, 1, 0xFFFFFFFF, 5, 2)
        e.expect("beside a gap", k.op("CompositeExtract", u32, gaps + splat, 3), lambda i: 2 * i)
        e.expect("not chosen", k.select(vector, e.id < 99, splat, undefined), lambda i: [i] * 4)
    e.check(device)
