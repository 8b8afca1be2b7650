"""The SPIR-V extensions that no OpenCL extension announces, but for those that are only hints."""

import math
import struct
from fractions import Fraction

import numpy as np
import pytest

from cts_subset.harness import Expectations
from cts_subset.harness import types as t
from cts_subset.harness.builder import (
    ACQUIRE,
    GLOBAL_MEMORY,
    LOCAL_MEMORY,
    RELEASE,
    WORKGROUP,
)
from cts_subset.harness.types import f32, f64, u8, u16, u32, u64

BFLOAT = t.Opaque("TypeFloat", 16, "BFloat16KHR")
UNTYPED = {
    storage: t.Opaque("TypeUntypedPointerKHR", storage)
    for storage in ("Function", "Workgroup", "CrossWorkgroup")
}
# Ties either way, their neighbours, denormals, the largest floats, and the infinities.
FLOAT_BITS = [
    sign | bits
    for sign in (0, 1 << 31)
    for bits in (
        *(0, 1, 0x8000, 0x18000, 0x7FFFFF, 0x3F800000, 0x3F807FFF, 0x3F808000, 0x3F808001),
        *(0x3F818000, 0x3FFFFFFF, 0x40490FDB, 0x7F7F0000, 0x7F7F7FFF, 0x7F7F8000, 0x7F800000),
    )
]


def float_of(bits):
    return struct.unpack("<f", struct.pack("<I", bits))[0]


def bfloat_bits(bits, mode="RTE"):
    """Picks between the two neighbours, by exact distances."""
    inner, value = bits >> 16, float_of(bits)
    if not bits & 0xFFFF:
        return inner
    near, far = (abs(float_of(each << 16)) for each in (inner, inner + 1))
    middle = (Fraction(near) + (Fraction(far) if far < math.inf else 2**128)) / 2
    outwards = {
        "RTE": abs(value) > middle or (abs(value) == middle and inner % 2),
        "RTZ": False,
        "RTP": value > 0,
        "RTN": value < 0,
    }
    return inner + bool(outwards[mode])


@pytest.mark.parametrize("count", [1, 4])
def test_bfloat16_conversion(device, count):
    e = Expectations("BFloat16ConversionINTEL", size=len(FLOAT_BITS))
    k, ints = e.k, u32.times(count)
    x = k.op("Bitcast", f32, e.each(u32, FLOAT_BITS))
    x = k.op("CompositeConstruct", f32.times(count), *[x] * count) if count > 1 else x
    narrow = k.op("ConvertFToBF16INTEL", u16.times(count), x)
    wide = k.op("Bitcast", ints, k.op("ConvertBF16ToFINTEL", f32.times(count), narrow))
    wide = k.op("CompositeExtract", u32, wide, 3) if count > 1 else wide
    e.expect("there and back", wide, lambda i: bfloat_bits(FLOAT_BITS[i]) << 16)
    e.check(device)


def test_a_nan_stays_one_as_a_bfloat16(device):
    e = Expectations("BFloat16ConversionINTEL", size=3)
    x = e.k.op("Bitcast", f32, e.each(u32, [0x7F800001, 0x7FFFFFFF, 0xFFFFFFFF]))
    back = e.k.op("ConvertBF16ToFINTEL", f32, e.k.op("ConvertFToBF16INTEL", u16, x))
    e.expect("nan", back, math.nan)
    e.check(device)


@pytest.mark.parametrize("mode", ["RTE", "RTZ", "RTP", "RTN"])
def test_bfloat16_rounding(device, mode):
    e = Expectations("BFloat16TypeKHR", size=len(FLOAT_BITS))
    k = e.k
    narrow = k.op("FConvert", BFLOAT, k.op("Bitcast", f32, e.each(u32, FLOAT_BITS)))
    e.module.decorate(narrow, "FPRoundingMode", mode)
    e.expect("bits", k.op("Bitcast", u16, narrow), lambda i: bfloat_bits(FLOAT_BITS[i], mode))
    e.check(device)


def test_bfloat16_converts_by_way_of_a_float(device):
    e = Expectations("BFloat16TypeKHR", "BFloat16DotProductKHR")
    k, pair = e.k, t.Opaque("TypeVector", BFLOAT, 2)
    whole = k.op("ConvertUToF", BFLOAT, e.id + 250)  # from 256 on, only even numbers fit
    nearest = [n if n <= 256 else 2 * round(n / 2) for n in range(250, 290)]
    e.expect("integer", k.op("ConvertFToS", u32, whole), nearest.__getitem__)
    e.expect("double", k.op("FConvert", f64, whole), lambda i: float(nearest[i]))
    above_a_tie = k.op("FConvert", BFLOAT, e.uniform(f64, 1 + 2**-8 + 2**-40))
    e.expect("rounded twice", k.op("FConvert", f32, above_a_tie), 1.0)
    half, small = e.module.declare("Constant", BFLOAT, "!16128"), k.op("ConvertSToF", BFLOAT, e.id)
    dot = k.op("Dot", BFLOAT, *(k.op("CompositeConstruct", pair, x, half) for x in (small, half)))
    e.expect("dot", k.op("FConvert", f32, dot), lambda i: i / 2 + 0.25)
    e.check(device)


@pytest.mark.parametrize("kind", ["", "InBounds"])
def test_untyped_chains(device, kind):
    e = Expectations("UntypedPointersKHR")
    k, pair, pointer = e.k, t.Struct(u8, u32), UNTYPED["CrossWorkgroup"]
    data, one = e.argument(pointer, np.arange(80, dtype=np.uint32)), k.const(u32, 1)
    k.do("UntypedPrefetchKHR", data, one)
    member = k.op(f"Untyped{kind}PtrAccessChainKHR", pointer, pair, data, e.id, one)
    e.expect("member", k.op("Load", u32, member), lambda i: 2 * i + 1)
    e.expect("distance", k.op("PtrDiff", u64, member, data), lambda i: 8 * i + 4)
    element = k.op(f"Untyped{kind}AccessChainKHR", pointer, t.Array(u16, 160), data, e.id)
    e.expect("element", k.op("Load", u16, element), lambda i: i // 2 * (i % 2 == 0))
    e.check(device)


def test_untyped_variables(device):
    e = Expectations("UntypedPointersKHR")
    k, module, four, shared = e.k, e.module, t.Array(u32, 4), UNTYPED["CrossWorkgroup"]
    first = module.const(four, [5, 6, 7, 8])
    table = module.untyped_variable(shared, "CrossWorkgroup", four, first)
    third = (four, table, k.const(u32, 2))
    third = module.declare("SpecConstantOp", shared, "UntypedAccessChainKHR", *third)
    e.expect("constant chain", k.op("Load", u32, third), 7)
    own = k.untyped_variable(UNTYPED["Function"], four)
    k.do("CopyMemory", own, k.variable(four, first))
    picked = k.op("UntypedAccessChainKHR", own.type, four, own, e.id % 4)
    e.expect("copied", k.op("Load", u32, picked), lambda i: 5 + i % 4)
    e.check(device)


def test_untyped_async_copy(device):
    e = Expectations("UntypedPointersKHR", size=8)
    k, event = e.k, t.Opaque("TypeEvent")
    data = e.argument(UNTYPED["CrossWorkgroup"], np.arange(24, dtype=np.uint32))
    tile, waited = k.array("Workgroup", u32, 8), k.variable(event)
    target = k.op("Bitcast", UNTYPED["Workgroup"], tile)
    sizes = (k.const(u64, 4), k.const(u64, 8), e.uniform(u64, 12))
    operands = (WORKGROUP, target, data, *sizes, k.const(event, None))
    k.store(waited, k.op("UntypedGroupAsyncCopyKHR", event, *operands))
    k.do("GroupWaitEvents", WORKGROUP, k.const(u32, 1), waited)
    e.expect("every third", k.load(tile, e.id), lambda i: 3 * i)
    e.check(device, 8)


def test_function_pointers(device):
    e = Expectations("FunctionPointersINTEL", "IndirectReferencesINTEL")
    k, module = e.k, e.module
    pointer = t.Pointer("CodeSectionINTEL", t.Opaque("TypeFunction", u32, u32))
    addresses = []
    for factor in (2, 3, 5):
        function = module.function(u32, u32)
        function.do("ReturnValue", function.parameters[0] * factor)
        module.decorate(function, "ReferencedIndirectlyINTEL")
        addresses.append(module.declare("ConstantFunctionPointerINTEL", pointer, function))
    module.current = k
    chosen = k.load(k.array("CrossWorkgroup", pointer, 3, addresses), e.id % 3)
    result = k.op("FunctionPointerCallINTEL", u32, chosen, e.id)
    e.expect("from a table", result, lambda i: i * (2, 3, 5)[i % 3])
    constant = k.op("FunctionPointerCallINTEL", u32, addresses[2], e.id)
    e.expect("constant", constant, lambda i: 5 * i)
    e.expect("equal", k.op("PtrEqual", t.boolean, chosen, addresses[1]), lambda i: i % 3 == 1)
    e.check(device)


@pytest.mark.parametrize("untyped", [False, True])
def test_variable_length_arrays(device, untyped):
    more = ("UntypedPointersKHR", "UntypedVariableLengthArrayINTEL") * untyped
    e = Expectations("VariableLengthArrayINTEL", *more)
    k, total = e.k, e.k.variable(u32, e.k.const(u32, 0))

    def array(length):
        if not untyped:
            return k.op("VariableLengthArrayINTEL", t.private(u32), length)
        made = k.op("UntypedVariableLengthArrayINTEL", UNTYPED["Function"], u32, length)
        return k.op("Bitcast", t.private(u32), made)

    with k.loop(3) as turn:
        saved, length = k.op("SaveMemoryINTEL", t.private(u8)), e.id % 7 + turn
        first, second = array(length), array(length)
        with k.loop(length) as at:
            k.store(first, at, at + e.id)
            k.store(second, at, 1000)
        with k.loop(length) as at:
            k.store(total, k.load(total) + k.load(first, at) + k.load(second, at))
        k.do("RestoreMemoryINTEL", saved)

    def answer(i):
        return sum(at + i + 1000 for turn in range(3) for at in range(i % 7 + turn))

    e.expect("sum", k.load(total), answer)
    e.check(device)


@pytest.mark.parametrize("storage", ["Workgroup", "CrossWorkgroup"])
def test_split_barriers(device, storage):
    e = Expectations("SplitBarrierINTEL", size=32)
    k, mine = e.k, e.k.local_id()
    memory = LOCAL_MEMORY if storage == "Workgroup" else GLOBAL_MEMORY
    tile, total = k.at(k.array(storage, u32, 32), e.id - mine), k.variable(u32, k.const(u32, 0))

    def split_barrier():
        k.do("ControlBarrierArriveINTEL", WORKGROUP, WORKGROUP, k.const(u32, RELEASE | memory))
        k.store(total, k.load(total) + 1)
        k.do("ControlBarrierWaitINTEL", WORKGROUP, WORKGROUP, k.const(u32, ACQUIRE | memory))

    with k.loop(3) as turn:
        k.store(tile, mine, e.id * turn)
        split_barrier()
        k.store(total, k.load(total) + k.load(tile, mine ^ 1))
        split_barrier()
    e.expect("neighbours", k.load(total), lambda i: 6 + 3 * (i ^ 1))
    e.check(device, 16)


def test_masked_gather_and_scatter(device):
    e = Expectations("MaskedGatherScatterINTEL")
    k, out = e.k, np.zeros(160, np.uint32)
    pointers, values = t.Opaque("TypeVector", t.global_(u32), 4), u32.times(4)
    source, target = e.buffer(u32, np.arange(100, 180, dtype=np.uint32)), e.buffer(u32, out)
    # The last pointer is null, and always masked off.
    members = (*(k.at(source, e.id + step) for step in (0, 40, 7)), k.const(source.type, None))
    flags = (k.const(t.boolean, True), (e.id % 2).eq(0), e.id < 5, k.const(t.boolean, False))
    mask = k.op("CompositeConstruct", t.boolean.times(4), *flags)
    reading = k.op("CompositeConstruct", pointers, *members)
    got = k.op("MaskedGatherINTEL", values, reading, 4, mask, k.const(u32, 9))

    def wanted(i, fill=9):
        return [100 + i, fill if i % 2 else 140 + i, 107 + i if i < 5 else fill, fill]

    e.expect("gathered", got, wanted)
    start = k.op("CompositeConstruct", pointers, *[k.at(target, e.id * 4)] * 4)
    writing = k.op("PtrAccessChain", pointers, start, k.const(values, [0, 1, 2, 3]))
    k.do("MaskedScatterINTEL", got, writing, 0, mask)
    e.expect("distances", k.op("PtrDiff", values, writing, start), lambda _: [0, 1, 2, 3])
    again = k.op("ConvertUToPtr", pointers, k.op("ConvertPtrToU", u64.times(4), reading))
    picked = k.op("VectorExtractDynamic", source.type, again, e.id % 2)
    e.expect("picked", k.load(picked), lambda i: 100 + i + 40 * (i % 2))
    e.check(device)
    assert out.reshape(40, 4).tolist() == [wanted(i, 0) for i in range(40)]


def test_fast_math_defaults(device):
    e = Expectations("FloatControls2")
    k, x = e.k, e.each(f32, range(40))
    everything = k.const(u32, 0x7000F)
    e.module.add("modes", "ExecutionModeId", k, "FPFastMathDefault", f32, everything)
    e.expect("sum", k.op("FAdd", f32, x, k.const(f32, 0.5)), lambda i: i + 0.5)
    strict = k.op("FMul", f32, x, k.const(f32, math.inf))
    e.module.decorate(strict, "FPFastMathMode", "None")
    e.expect("strict", strict, lambda i: math.inf * i)
    e.check(device)
