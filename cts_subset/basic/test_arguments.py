"""Kernel arguments of every kind, and values that must arrive bit for bit."""

import numpy as np
import pytest

from cts_subset.harness import Expectations, Local
from cts_subset.harness import types as t
from cts_subset.harness.types import u32


def test_scalars_and_vectors(device):
    e = Expectations(size=3)
    for turn, element in enumerate([*t.UNSIGNED, *t.FLOATS]):
        for n in (1, t.WIDTHS[1 + turn % 5], 3) if device.supports(*element.capabilities) else ():
            type, values = element.times(n), list(range(turn + 1, turn + n + 1))
            data = np.array(values, element.dtype).tobytes().ljust(type.size, b"\0")
            e.expect("argument", e.argument(type, data), values if n > 1 else values[0])
    e.check(device)


@pytest.mark.parametrize("packed", [False, True], ids=["aligned", "packed"])
def test_each_work_item_has_its_own_copy_of_a_structure(device, packed):
    e = Expectations()
    k, type = e.k, t.Struct(t.u8, t.u64, t.Array(t.u16, 3), t.f32, packed=packed)
    pointer = e.argument(t.private(type), np.array((1, 2, [3, 4, 5], 6.5), type.dtype).tobytes())
    e.module.decorate(pointer, "FuncParamAttr", "ByVal")
    alignment = ("Aligned", 1) if packed else ()

    def load(*path):
        member = k.at(pointer, 0, *path)
        return k.op("Load", member.pointer.pointee, member, *alignment)

    k.do("Store", k.at(pointer, 0, 1), load(1) + k.cast(t.u64, e.id), *alignment)
    e.expect("first", load(0), 1)
    e.expect("changed", load(1), lambda i: 2 + i)
    e.expect("array", load(2, e.id % 3), lambda i: 3 + i % 3)
    e.expect("last", load(3), 6.5)
    e.check(device)


def test_pointers_to_each_address_space(device):
    e = Expectations()
    k = e.k
    table = e.argument(t.constant(u32), np.arange(50, 90, dtype=np.uint32))
    first, second = e.argument(t.local(u32), Local(32)), e.argument(t.local(u32), Local(32))
    k.store(first, k.local_id(), k.load(table, e.id))
    k.store(second, k.local_id(), 1)
    k.barrier()
    e.expect("through local memory", k.load(first, 7) + k.load(second, 0), lambda i: 51 + (i | 7))
    e.expect("null", k.op("ConvertPtrToU", t.u64, e.argument(t.global_(u32), None)), 0)
    e.check(device, 8)


def test_one_buffer_passed_twice(device):
    e = Expectations()
    shared = device.buffer(np.zeros(e.items, np.uint32))
    first, second = (e.argument(t.global_(u32), shared) for _ in range(2))
    before = e.k.load(second, e.id)
    e.k.store(first, e.id, e.id + 1)
    e.expect("before", before, 0)
    e.expect("after", e.k.load(second, e.id), lambda i: i + 1)
    e.check(device)


@pytest.mark.parametrize("type", t.FLOATS, ids=repr)
def test_a_signalling_nan_is_moved_unchanged(device, type):
    e = Expectations(size=4)
    k, word = e.k, t.Int(type.width)
    sign = 1 << type.width - 1
    bits = sign - (1 << type.precision - 1) + 5
    (nan,) = array = np.array([bits], word.dtype).view(type.dtype)
    loaded = k.load(e.buffer(type, array.repeat(4)), e.id)
    sources = {"loaded": loaded, "argument": e.uniform(type, nan), "constant": k.const(type, nan)}
    for name, value in sources.items():
        variable = k.variable(type)
        k.store(variable, value)
        for how, moved, want in (
            ("as it is", value, bits),
            ("through a variable", k.load(variable), bits),
            ("selected", k.select(type, e.id < 9, value, 0.0), bits),
            ("negated", k.op("FNegate", type, value), bits | sign),
        ):
            e.expect(f"{name}, {how}", k.op("Bitcast", word, moved), want)
    e.check(device)
