"""Shapes that random programs and reviews showed to be wrong."""

import numpy as np
import pytest

from tests.support import Out

TWO_HALVES = """kernel void k(global int *out, global int *other) {
    int me = get_global_id(0);
    global int *p;
    if (me % 3) p = out + me;
    other[me] = 1;
    if (SECOND) { p = other + me; out[me] = 5; }
    *p = 7;
}"""


@pytest.mark.parametrize(("second", "kinds"), [("me%3==0", []), ("me%6==0", ["uninitialized"])])
def test_a_variable_that_two_branches_set_between_them_is_defined(run, second, kinds):
    ran = run(
        TWO_HALVES, Out(np.int32, 60), Out(np.int32, 60), items=60, defines={"SECOND": second}
    )
    assert [f.kind for f in ran.findings if f.kind != "null-pointer"] == kinds
    if not kinds:
        assert [out.tolist() for out in ran.outputs] == [[5, 7, 7] * 20, [7, 1, 1] * 20]


def test_a_cast_through_a_narrower_type_truncates(run, producer):
    source = """kernel void k(global const ulong2 *in, global uint *one, global uint2 *two) {
        size_t i = get_global_id(0);
        ulong x = in[i].x;
        one[i] = (ushort)x;
        two[i] = __builtin_convertvector(__builtin_convertvector(in[i], uchar2), uint2);
    }"""
    wide = np.random.default_rng(0).integers(0, 1 << 64, (5, 2), np.uint64)
    ran = run(source, wide, Out(np.uint32, 5), Out(np.uint32, (5, 2)), items=5, producer=producer)
    assert ran.findings == []
    assert ran.outputs[0].tolist() == (wide[:, 0] % 65536).tolist()
    assert ran.outputs[1].tolist() == (wide % 256).tolist()


# out[i] = in[i] + 1, for integers that lie STRIDE bytes apart.
ODD = """
OpCapability Addresses
OpCapability Kernel
OpCapability Int8
OpCapability Int64
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k" %id
OpDecorate %id BuiltIn GlobalInvocationId
%void = OpTypeVoid
%byte = OpTypeInt 8 0
%long = OpTypeInt 64 0
%odd = OpTypeInt BITS 0
%long3 = OpTypeVector %long 3
%input = OpTypePointer Input %long3
%bytes = OpTypePointer CrossWorkgroup %byte
%odds = OpTypePointer CrossWorkgroup %odd
%signature = OpTypeFunction %void %bytes %bytes
%stride = OpConstant %long STRIDE
%one = OpConstant %odd 1
%id = OpVariable %input Input
%k = OpFunction %void None %signature
%in = OpFunctionParameter %bytes
%out = OpFunctionParameter %bytes
%start = OpLabel
%ids = OpLoad %long3 %id
%i = OpCompositeExtract %long %ids 0
%at = OpIMul %long %i %stride
%a = OpPtrAccessChain %bytes %in %at
%b = OpPtrAccessChain %bytes %out %at
%from = OpBitcast %odds %a
%to = OpBitcast %odds %b
%x = OpLoad %odd %from Aligned 1
%y = OpIAdd %odd %x %one
OpStore %to %y Aligned 1
OpReturn
OpFunctionEnd
"""


@pytest.mark.parametrize("items", [1, 9])
@pytest.mark.parametrize("gap", [0, 1])
@pytest.mark.parametrize("bits", [24, 33, 48, 56])
def test_an_odd_width_touches_only_the_bytes_that_hold_it(run, bits, gap, items):
    size = -(-bits // 8)
    numbers = [(0xFEDCBA9876543210 * i - 1) % (1 << bits) for i in range(items)]

    def laid_out(values):
        return b"".join(n.to_bytes(size, "little") + b"\xaa" * gap for n in values)

    given = np.frombuffer(laid_out(numbers), np.uint8)
    out = np.full(len(given), 0xAA, np.uint8)
    source = ODD.replace("BITS", str(bits)).replace("STRIDE", str(size + gap))
    assert run(source, given, out, items=items).findings == []
    assert out.tobytes() == laid_out((n + 1) % (1 << bits) for n in numbers)


def test_a_vector_of_bools_that_the_optimiser_packs_compiles_and_runs(run):
    source = """kernel void k(global const uchar4 *in, global int *out) {
        int4 c = convert_int4(in[get_global_id(0)]) > 9;
        out[get_global_id(0)] = c.x & c.y & c.z & c.w ? 4 : 9;
    }"""
    given = np.array([[10 * (i >> bit & 1) for bit in range(4)] for i in range(16)], np.uint8)
    ran = run(source, given, Out(np.int32, 16), items=16, level=2)
    assert ran.outputs[0].tolist() == [9] * 15 + [4]
