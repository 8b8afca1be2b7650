"""Constant expressions become literals, with the values that exact arithmetic gives."""

import random
import struct

import numpy as np
import pytest

import spirvm
from spirvm.ir import types
from spirvm.ir.module import decode
from spirvm.ir.passes.constants import fold
from spirvm.ir.ssa import Node
from tests.support import Out, assemble, run

INT, LONG = types.Int(32), types.Int(64)
FORMATS = {16: "e", 32: "f", 64: "d"}


def folded(op, of, *operands):
    node = Node(op, of, [Node("OpConstant", t, [bits & t.mask]) for t, bits in operands])
    fold(node)
    return node.literal


@pytest.mark.parametrize(
    ("op", "a", "b", "expected"),
    [
        ("OpSDiv", -7, 2, -3),
        ("OpSDiv", 7, -2, -3),
        ("OpSRem", -7, 2, -1),
        ("OpSRem", 7, -2, 1),
        ("OpSMod", -7, 2, 1),
        ("OpSMod", 7, -2, -1),
        ("OpUDiv", -7, 2, 0x7FFF_FFFC),
        ("OpUMod", -7, 10, 9),
        ("OpIMul", 0x10001, 0x10000, 0x10000),
        ("OpShiftRightArithmetic", -8, 1, -4),
        ("OpShiftRightLogical", -8, 28, 15),
        ("OpShiftLeftLogical", 3, 31, 1 << 31),
        ("OpBitwiseXor", 5, 6, 3),
    ],
)
def test_integers(op, a, b, expected):
    assert folded(op, INT, (INT, a), (INT, b)) == expected & INT.mask


def test_signedness_comes_from_the_opcode():
    assert folded("OpSLessThan", types.BOOL, (INT, -1), (INT, 0)) == 1
    assert folded("OpULessThan", types.BOOL, (INT, -1), (INT, 0)) == 0
    assert folded("OpSConvert", LONG, (INT, -2)) == 2**64 - 2
    assert folded("OpUConvert", LONG, (INT, -2)) == 2**32 - 2


@pytest.mark.parametrize(
    ("op", "of", "operands"),
    [
        ("OpUDiv", INT, [(INT, 1), (INT, 0)]),
        ("OpSRem", INT, [(INT, 1 << 31), (INT, -1)]),
        ("OpShiftLeftLogical", INT, [(INT, 1), (LONG, 32)]),
        ("OpConvertFToU", INT, [(types.Float(32), 0xBF80_0000)]),
        ("OpConvertFToS", INT, [(types.Float(32), 0x4F00_0000)]),
        ("OpIAdd", INT, [(INT, 1), (LONG, 1)]),
        ("OpIAdd", LONG, [(INT, 1), (INT, 1)]),
        ("OpIAdd", INT, [(INT, 1)]),
        ("OpSelect", INT, []),
    ],
)
def test_what_is_undefined_or_ill_formed_is_left_as_it_is(op, of, operands):
    assert folded(op, of, *operands) is None


@pytest.mark.parametrize("bits", FORMATS)
def test_floats_round_as_ieee_754_says(bits):
    """A double holds these results exactly enough for one more rounding to be right."""
    of, form, chance = types.Float(bits), "<" + FORMATS[bits], random.Random(bits)
    meanings = {
        "OpFAdd": float.__add__,
        "OpFSub": float.__sub__,
        "OpFMul": float.__mul__,
        "OpFDiv": float.__truediv__,
    }
    compared = 0
    for op, meaning in [*meanings.items()] * 150:
        words = [chance.getrandbits(bits) >> chance.choice([0, 0, 0, 7]) for _ in "ab"]
        if (result := folded(op, of, *((of, word) for word in words))) is not None:
            a, b = (struct.unpack(form, word.to_bytes(of.size, "little"))[0] for word in words)
            assert result.to_bytes(of.size, "little") == struct.pack(form, meaning(a, b))
            compared += 1
    assert compared > 450


def test_a_long_is_rounded_to_a_float_once():
    just_above_a_tie = 2**60 + 2**36 + 1
    assert folded("OpConvertSToF", types.Float(32), (LONG, just_above_a_tie)) == 187 << 23 | 1


MODULE = """OpCapability Addresses
    OpCapability Kernel
    OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %k "k"
    OpDecorate %group SpecId 3
    %group = OpDecorationGroup
    OpGroupDecorate %group %n
    %void = OpTypeVoid
    %bool = OpTypeBool
    %int = OpTypeInt 32 0
    %long = OpTypeInt 64 0
    %float = OpTypeFloat 32
    %int2 = OpTypeVector %int 2
    %bool2 = OpTypeVector %bool 2
    %n = OpSpecConstant %int 16
    %zero = OpConstant %int 0
    %four = OpConstant %int 4
    %half = OpConstant %float 0.5
    %pair = OpSpecConstantComposite %int2 %n %four
    %nothing = OpConstantNull %int2
    EXPRESSION
    %array = OpTypeArray %int %length
    %to_array = OpTypePointer Function %array
    %to_int = OpTypePointer Function %int
    %to_out = OpTypePointer CrossWorkgroup %int
    %signature = OpTypeFunction %void %to_out
    %k = OpFunction %void None %signature
    %out = OpFunctionParameter %to_out
    %entry = OpLabel
    %table = OpVariable %to_array Function
    %index = OpLoad %int %out
    %place = OpInBoundsAccessChain %to_int %table %index
    OpStore %place %length
    %kept = OpLoad %int %place
    OpStore %out %kept
    OpReturn
    OpFunctionEnd"""
# Each gives 6 where %n is 24.
LENGTHS = {
    "division": "%length = @ %int SDiv %n %four",
    "floats": """%f = @ %float ConvertSToF %n %h = @ %float FMul %f %half
        %q = @ %float FMul %h %half %length = @ %int ConvertFToU %q""",
    "vectors": """%swapped = @ %int2 VectorShuffle %pair %nothing 1 0
        %ratios = @ %int2 UDiv %pair %swapped %more = @ %bool2 UGreaterThan %pair %swapped
        %chosen = @ %int2 Select %more %ratios %nothing
        %length = @ %int CompositeExtract %chosen 0""",
    "bits": """%six = @ %int UDiv %n %four %low = @ %int2 CompositeInsert %six %nothing 0
        %wide = @ %long Bitcast %low %length = @ %int UConvert %wide""",
}


def with_length(expression):
    return MODULE.replace("EXPRESSION", expression.replace("@", "OpSpecConstantOp"))


@pytest.mark.parametrize("name", LENGTHS)
def test_an_array_length_may_be_any_expression_of_a_constant_in_a_group(name):
    source, out = with_length(LENGTHS[name]), np.full(1, 5, "i4")
    assert run(source, out, spec_constants={3: 24}).findings == []
    assert out[0] == 6
    findings = run(source, out, spec_constants={3: 24}).findings
    assert {each.kind for each in findings} == {"out-of-bounds"}


def test_an_undefined_length_is_refused():
    with pytest.raises(spirvm.Unsupported, match="OpSDiv is needed by a type"):
        run(with_length("%length = @ %int SDiv %n %zero"), Out("i4", 1))


def test_a_constant_in_a_group_is_listed_once():
    module = decode(assemble(with_length(LENGTHS["division"])))
    assert [(each.spec_id, each.default) for each in module.spec_constants.values()] == [(3, 16)]


def test_a_cast_of_a_constant_array_runs():
    source = """#define NIL (void *)0
    kernel void k(global int *out) {
        int x = 7;
        int *p[2][5] = {{&x, 0, &x, 0, &x}, {NIL, NIL, NIL, NIL, NIL}};
        out[0] = *p[0][out[0] & 2] + !p[1][out[0] & 1];
    }"""
    ran = run(source, Out("i4", 1))
    assert (ran.findings, ran.outputs[0][0]) == ([], 8)


MISPLACED = """OpCapability Addresses\nOpCapability Kernel\nOpCapability DeviceEnqueue
OpMemoryModel Physical32 OpenCL\nOpEntryPoint Kernel %k "k"
%void = OpTypeVoid\n%int = OpTypeInt 32 0\n%one = OpConstant %int 1\n%queue = OpTypeQueue
%event = OpTypeDeviceEvent\n%ptr = OpTypePointer CrossWorkgroup %int
%cell = OpVariable %ptr CrossWorkgroup %one\n%fn = OpTypeFunction %void
{}\n%k = OpFunction %void None %fn\n%entry = OpLabel\n{}\nOpReturn\nOpFunctionEnd"""
CALL_WITH_A_LATE_PARAMETER = """%y = OpFunctionCall %void %f\nOpReturn\nOpFunctionEnd
%f = OpFunction %void None %fn\n%start = OpLabel\n%x = OpFunctionParameter %ptr"""


@pytest.mark.parametrize(
    ("outside", "inside", "why"),
    [
        ("%x = OpGetDefaultQueue %queue", "%y = OpCopyObject %queue %x", "not a constant"),
        ("%x = OpCreateUserEvent %event", "OpReleaseEvent %x", "not a constant"),
        ("%x = OpLoad %int %cell", "OpStore %cell %x", "not a constant"),
        ("%x = OpAtomicIIncrement %int %cell %one %one", "OpStore %cell %x", "not a constant"),
        ("", CALL_WITH_A_LATE_PARAMETER, "after the function's first block"),
    ],
)
def test_an_instruction_out_of_its_place_is_invalid(outside, inside, why):
    with pytest.raises(spirvm.InvalidModule, match=why):
        run(MISPLACED.format(outside, inside))
