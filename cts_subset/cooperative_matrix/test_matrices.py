"""SPV_KHR_cooperative_matrix. Floats hold small integers, whose sums are exact in any order."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cts_subset.cooperative_matrix.matrices import COLUMN_MAJOR, ROW_MAJOR, A, B, Matrices
from cts_subset.harness import types as t
from cts_subset.harness.types import f16, f32, f64, i8, i16, i32, i64, u8, u16, u32

widths = pytest.mark.parametrize("width", [1, 8, 64, None], ids=lambda w: f"size {w or 'of group'}")
SHAPE = (5, 7)


def numbers(shape, low=-9, high=9, seed=0):
    return np.random.default_rng([*shape, seed]).integers(low, high, (2, *shape), endpoint=True)


@widths
def test_layouts_and_strides(device, width):
    m, source = Matrices(width), numbers((5, 10)).astype(np.int16)
    k, target = m.k, np.full((2, 7, 6), 99, np.int16)
    pairs = k.view(i16.times(2), m.own(i16, source))  # a stride counts what the pointer points to
    layout = k.const(u32, ROW_MAJOR), k.const(u32, 5)
    value = k.op("CooperativeMatrixLoadKHR", m.type(i16, SHAPE), pairs, *layout)
    layout = k.const(u32, COLUMN_MAJOR), k.const(t.u64, 6)
    k.do("CooperativeMatrixStoreKHR", m.own(i16, target), value, *layout)
    m.run(device)
    assert_array_equal(target[:, :, :5], source[:, :, :7].transpose(0, 2, 1))
    assert (target[:, :, 5] == 99).all()


def multiply_add(device, width, types, arrays, *operands):
    m = Matrices(width)
    values = [m.load(*each) for each in zip(types, arrays, (A, B, 2), strict=True)]
    shape = arrays[2].shape[1:]
    value = m.k.op("CooperativeMatrixMulAddKHR", m.type(types[2], shape), *values, *operands)
    result = m.store(types[2], value, shape)
    m.run(device)
    return result


@widths
@pytest.mark.parametrize("types", [(f16, f16, f32), (f32, f32, f32), (f64, f64, f64)], ids=str)
def test_multiply_add_of_floats(device, width, types):
    a, b, c = arrays = numbers((5, 3)), numbers((3, 7)), numbers(SHAPE)
    assert_array_equal(multiply_add(device, width, types, arrays), a @ b + c)


def signs(types):
    names = zip(("A", "B", "C", "Result"), (*types, types[2]), strict=True)
    return [f"Matrix{name}SignedComponentsKHR" for name, type in names if type.signed]


@pytest.mark.parametrize("types", [(i8, u8, i32), (u8, u8, u16), (i32, i32, i64)], ids=str)
def test_multiply_add_of_integers_wraps(device, types):
    shapes = zip(((8, 16), (16, 4), (8, 4)), types, strict=True)
    arrays = [numbers(shape, type.min, type.max) for shape, type in shapes]
    a, b, c = (array.astype(object) for array in arrays)
    got = multiply_add(device, 8, types, arrays, "|".join(signs(types)))
    assert got.ravel().tolist() == [types[2].wrap(x) for x in (a @ b + c).flat]


@pytest.mark.parametrize("type", [i8, u8, i64], ids=repr)
def test_saturating_accumulation(device, type):
    a, b = numbers((5, 3), -5 * type.signed, 5), numbers((3, 7), 0, 8)
    c = np.where(numbers(SHAPE) > 0, type.max - 9, type.min + 9)
    operands = "|".join([*signs([type] * 3), "SaturatingAccumulationKHR"])
    got = multiply_add(device, 8, [type] * 3, (a, b, c), operands)
    assert got.ravel().tolist() == [type.clamp(x) for x in ((a @ b).astype(object) + c).flat]


@widths
def test_componentwise_arithmetic_and_conversions(device, width):
    m, x, y = Matrices(width), numbers(SHAPE), numbers(SHAPE, 1, 4, seed=1)
    k, floats, integers = m.k, (m.load(f32, x), m.load(f32, y)), (m.load(i32, x), m.load(i32, y))
    twos = m.module.declare("ConstantComposite", m.type(i32, SHAPE), k.const(u32, 2))
    cases = [
        ("FNegate", f32, floats[:1], -x),
        ("FAdd", f32, floats, x + y),
        ("FSub", f32, floats, x - y),
        ("FMul", f32, floats, x * y),
        ("FDiv", f32, (floats[1], floats[1]), y // y),
        ("MatrixTimesScalar", f32, (floats[0], k.const(f32, 0.5)), x / 2),
        ("SNegate", i32, integers[:1], -x),
        ("IAdd", i32, (integers[0], twos), x + 2),
        ("ISub", i32, integers, x - y),
        ("IMul", i32, integers, x * y),
        ("SDiv", i32, integers, np.trunc(x / y)),
        ("UDiv", u32, integers, x % 2**32 // y),
        ("CompositeConstruct", u32, [m.group], np.arange(2).reshape(2, 1, 1) + 0 * x),
        ("FConvert", f16, floats[:1], x),
        ("ConvertFToS", i8, floats[:1], x),
        ("ConvertFToU", u8, floats[1:], y),
        ("ConvertSToF", f64, integers[:1], x),
        ("ConvertUToF", f64, integers[:1], x % 2**32),
        ("SConvert", i64, integers[:1], x),
        ("UConvert", u8, integers[:1], x % 256),
        ("Bitcast", u32, floats[:1], x.astype(np.float32).view(np.uint32)),
    ]
    results = [
        m.store(type, k.op(opcode, m.type(type, SHAPE), *operands), SHAPE)
        for opcode, type, operands, _ in cases
    ]
    m.run(device)
    for got, (opcode, *_, want) in zip(results, cases, strict=True):
        assert_array_equal(got, want, opcode)


@widths
def test_each_component_belongs_to_one_work_item(device, width):
    m, x = Matrices(width), numbers(SHAPE)
    k, of = m.k, m.type(i32, SHAPE)
    held, total = k.variable(of), k.variable(u32, k.const(u32, 0))
    k.store(held, m.load(i32, x))
    with k.loop(k.op("CooperativeMatrixLengthKHR", u32, of)) as i:
        component = k.op("AccessChain", t.private(u32), held, i)
        k.store(total, k.load(total) + k.load(component))
        k.store(component, k.load(component) * k.load(component))
    squares, sums = m.store(i32, k.load(held), SHAPE), np.zeros((2, 1), np.int32)
    whole = k.op("GroupIAdd", u32, m.scope, "Reduce", k.load(total))
    with k.when((k.builtin("SubgroupLocalInvocationId") if width else k.local_id()).eq(0)):
        k.store(m.own(u32, sums), whole)
    m.run(device)
    assert_array_equal(squares, x * x)
    assert_array_equal(sums[:, 0], x.sum((1, 2)))
