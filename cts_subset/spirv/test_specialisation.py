"""Specialisation constants and OpSpecConstantOp."""

import numpy as np
import pytest

from cts_subset.harness import Expectations
from cts_subset.harness import types as t
from cts_subset.harness.builder import literal
from cts_subset.harness.types import boolean, f32, i32, u32, u64

specialised = pytest.mark.parametrize("given", [False, True], ids=["default", "specialised"])


def spec_constant(module, spec_id, type, default):
    if type is boolean:
        value = module.declare(f"SpecConstant{default}", type)
    else:
        value = module.declare("SpecConstant", type, literal(type, default))
    module.decorate(value, "SpecId", spec_id)
    return value


@specialised
def test_scalars_and_composites(device, given):
    e = Expectations(size=2)
    rows = [(boolean, True, False), (boolean, False, True)]
    rows += [(type, 3, type.max - 1) for type in t.UNSIGNED]
    rows += [(type, 1.5, -type.max) for type in t.FLOATS if device.supports(*type.capabilities)]
    spec = {}
    for spec_id, (type, default, other) in enumerate(rows, 10):
        value, want = spec_constant(e.module, spec_id, type, default), other if given else default
        spec[spec_id] = (t.u8 if type is boolean else type).dtype.type(other)
        vector = e.module.declare(
            "SpecConstantComposite", type.times(2), value, e.k.const(type, default)
        )
        e.expect("scalar", value, want)
        e.expect("vector", vector, [want, default])
    e.check(device, spec=spec if given else None)


def integer_operations(a, b, x, y):
    """Opcode, result type, operands, result; for i32 constants a < 0 < b, which hold x and y."""
    u, truncated = u32.wrap(x), -(-x // y)
    for opcode, want in {
        "IAdd": x + y, "ISub": x - y, "IMul": x * y, "UDiv": u // y, "UMod": u % y,
        "SDiv": truncated, "SRem": x - y * truncated, "SMod": x % y,
        "ShiftLeftLogical": x << y, "ShiftRightLogical": u >> y, "ShiftRightArithmetic": x >> y,
        "BitwiseAnd": x & y, "BitwiseOr": x | y, "BitwiseXor": x ^ y,
    }.items():  # fmt: skip
        yield opcode, i32, (a, b), want
    for opcode, want in {
        "IEqual": False, "INotEqual": True,
        "ULessThan": False, "ULessThanEqual": False,
        "UGreaterThan": True, "UGreaterThanEqual": True,
        "SLessThan": True, "SLessThanEqual": True,
        "SGreaterThan": False, "SGreaterThanEqual": False,
    }.items():  # fmt: skip
        yield opcode, boolean, (a, b), want
    yield "SNegate", i32, (a,), -x
    yield "Not", i32, (a,), ~x
    yield "SConvert", t.i64, (a,), x
    yield "UConvert", u64, (a,), u
    yield "ConvertSToF", f32, (a,), float(x)
    yield "ConvertUToF", f32, (b,), float(y)


def float_operations(a, b, x, y):
    """The same for f32 constants."""
    for opcode, want in {"FAdd": x + y, "FSub": x - y, "FMul": x * y, "FDiv": x / y}.items():
        yield opcode, f32, (a, b), want
    yield "FRem", f32, (a, b), -(-x % y)
    yield "FMod", f32, (a, b), x % y
    yield "FNegate", f32, (a,), -x
    yield "FConvert", t.f64, (a,), x
    yield "ConvertFToS", i32, (a,), int(x)
    yield "ConvertFToU", u32, (b,), int(y)
    yield "Bitcast", u32, (a,), int(np.float32(x).view(np.uint32))


def logical_operations(a, b, x, y):
    yield "LogicalAnd", boolean, (a, b), x and y
    yield "LogicalOr", boolean, (a, b), x or y
    yield "LogicalEqual", boolean, (a, b), x == y
    yield "LogicalNotEqual", boolean, (a, b), x != y
    yield "LogicalNot", boolean, (a,), not x
    yield "Select", u32, (a, t.Constant(u32, 4), t.Constant(u32, 5)), 4 if x else 5


@specialised
@pytest.mark.parametrize(
    ("operations", "type", "defaults", "others"),
    [
        (integer_operations, i32, (-7, 2), (-1000, 7)),
        (float_operations, f32, (-7.5, 2.0), (-100.25, 8.0)),
        (logical_operations, boolean, (True, False), (False, False)),
    ],
    ids=["integer", "float", "logical"],
)
def test_operations(device, operations, type, defaults, others, given):
    e = Expectations(size=2)
    constants = [spec_constant(e.module, n, type, value) for n, value in enumerate(defaults)]
    for opcode, result, operands, want in operations(*constants, *(others if given else defaults)):
        e.expect(opcode, e.module.declare("SpecConstantOp", result, opcode, *operands), want)
    values = np.array(others, np.uint8 if type is boolean else type.dtype)
    e.check(device, spec=dict(enumerate(values)) if given else None)


@specialised
def test_operations_on_composites(device, given):
    e = Expectations(size=2)
    module, pair, n = e.module, u32.times(2), 9 if given else 4

    def operation(type, *operands):
        return module.declare("SpecConstantOp", type, *operands)

    scalar = spec_constant(module, 0, u32, 4)
    vector = operation(pair, "CompositeInsert", scalar, module.const(pair, [1, 2]), 0)
    swapped = operation(pair, "VectorShuffle", vector, vector, 1, 2)
    e.expect("VectorShuffle", swapped, [2, n])
    e.expect("CompositeExtract", operation(u32, "CompositeExtract", swapped, 1), n)
    e.expect("IAdd", operation(pair, "IAdd", vector, swapped), [n + 2, n + 2])
    e.check(device, spec={0: np.uint32(n)} if given else None)


@specialised
def test_the_length_of_an_array(device, given):
    e = Expectations()
    k, module, n = e.k, e.module, 18 if given else 8
    half = spec_constant(module, 0, u32, 4)
    length = module.declare("SpecConstantOp", u32, "IMul", half, k.const(u32, 2))
    rows = e.buffer(t.Opaque("TypeArray", u32, length), np.arange(40 * n, dtype=np.uint32))
    last = k.op("InBoundsPtrAccessChain", t.global_(u32), rows, e.id, length - 1)
    e.expect("last of a row", k.load(last), lambda i: i * n + n - 1)
    e.check(device, spec={0: np.uint32(n // 2)} if given else None)
