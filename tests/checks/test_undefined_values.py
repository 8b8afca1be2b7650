"""Undefined values flow silently, and are reported only where they come to matter."""

from functools import cache

import numpy as np
import pytest

import spirvm
from spirvm import cl
from tests.checks.cases import run_case
from tests.support import compile_cl

PRELUDE = """
typedef struct { char tag; int count; short rest; } Padded;
typedef struct { char tag; short count; } Small;
typedef struct { int a, b; } Pair;
typedef union { uint word; uchar bytes[4]; } Word;
#pragma OPENCL EXTENSION __cl_clang_bitfields : enable
typedef struct { uint low : 3, middle : 9, high : 5; } Bits;
static Padded padded(int n) { Padded p; p.tag = 1; p.count = n; p.rest = 2; return p; }
static int first(Pair pair) { return pair.a; }
static int sometimes(int n) { if (n & 1) return n; }
"""
HEAD = (
    "(global int *out, global const int *in, local int *l) { int i = get_global_id(0), n = in[i];"
)
INNOCENT = {
    "padding": "((global Padded *)out)[i] = padded(n);",
    "padding_in_local": "((local Padded *)l)[i] = padded(n); Padded p = ((local Padded *)l)[i];"
    " if (p.tag) ((global Padded *)out)[i] = p;",
    "a_fourth_lane": "int3 v; v.x = n; v.y = 2; v.z = 3; ((global int3 *)out)[i] = v * 2;",
    "a_fourth_lane_read_back": "local int3 *p = (local int3 *)l + i; *p = (int3)(n, 1, 2);"
    " if (all(*p < 99) && dot(convert_float3(*p), 1) > 0) vstore3(*p, i, out);",
    "bit_fields": "Bits b; b.middle = n; b.low = 1; if (b.middle > 2) out[i] = b.low;",
    "a_masked_word": "Word w; w.bytes[0] = n; if (w.word & 0xFF) out[i] = w.word << 24;",
    "a_narrowed_word": "Word w; w.bytes[1] = n; out[i] = (uchar)(w.word >> 8);",
    "a_low_sum": "Word w; w.bytes[0] = n; out[i] = (w.word + 1) & 0xFF;",
    "a_discarded_component": "int4 v; v.x = n; v.w = 1; v = v * 3 + 1; out[i] = v.x + v.w;",
    "a_discarded_float": "float2 v; v.x = n; out[i] = fma(sqrt(v), v, v).x;",
    "a_partly_set_vector": "int2 v; v.x = n; ((global int2 *)out)[i] = v;",
    "an_unused_fourth": "int4 v; v.xyz = n; ((global int4 *)out)[i] = v * 3 + 1;",
    "a_component_in_a_buffer": "int2 v; v.x = n; global int2 *p = (global int2 *)out + i; *p = v;"
    " (*p)[n >> 9] += 1; *p *= 3;",
    "a_discarded_choice": "int u; out[i] = select(u, n, n >= 0);",
    "a_discarded_bit_choice": "int u; out[i] = bitselect(u, n, -1 + (n >> 9));",
    "a_discarded_shuffle": "int4 v; v.y = n; out[i] = shuffle(v, (uint2)(1, n & 3)).x;",
    "a_discarded_lane": "int v = sub_group_shuffle_up(n, 1); out[i] = i ? v : 0;",
    "a_broadcast_from_one": "int v; if (i == 0) v = n; out[i] = sub_group_broadcast(v, 0)"
    " + work_group_broadcast(v, 0);",
    "a_guarded_variable": "int v; if (n & 1) v = n; int w = v + 1; if (n & 1) out[i] = w;",
    "a_copy_in_local": "if (i < 4) l[i] = n; barrier(CLK_LOCAL_MEM_FENCE); l[i + 8] = l[i] * 2;"
    " if (i < 4) out[i] = l[i + 8];",
    "an_unused_member": "Pair p; p.a = n; out[i] = first(p);",
    "an_unused_result": "int v = sometimes(n | 1); out[i] = v;",
    "a_product_with_zero": "int u; out[i] = (u & (n >> 9)) + (u | ~(n >> 9));",
    "a_wrapped_shift": "out[i] = 1u << (n + 30);",
    "a_discarded_overflow": "int big = n + INT_MAX; out[i] = n ? 0 : big;",
    "a_bit_field_in_a_buffer": "Bits b; b.middle = n; global Bits *p = (global Bits *)out + i;"
    " *p = b; p->low = n; p->high++;",
    "bit_fields_from_local": "local Bits *p = (local Bits *)l + i; p->low = n;"
    " barrier(CLK_LOCAL_MEM_FENCE); Bits b = p[(i ^ 1) - i]; b.high = 1;"
    " ((global Bits *)out)[i] = b;",
    "a_small_padded_struct": "local Small *p = (local Small *)l + i; p->tag = 1; p->count = n;"
    " barrier(CLK_LOCAL_MEM_FENCE); ((global Small *)out)[i] = p[(i ^ 1) - i];",
    "a_buffer_copied_by_words": "Small s; s.tag = 1; s.count = n; ((global Small *)out)[i] = s;"
    " barrier(CLK_GLOBAL_MEM_FENCE); out[i + 8] = out[i ^ 1];",
    "a_union_copied_whole": "Word w; w.bytes[0] = n; ((global Word *)out)[i] = w;",
    "a_first_match": "uchar s[8]; for (int k = 0; k <= n; k++) s[k] = n - k;"
    " out[i] = ctz(as_ulong(vload8(0, s) == (uchar8)0)) / 8;",
    "leading_zeros": "Word w; w.bytes[3] = n + 1; out[i] = clz(w.word);",
    "a_rotated_byte": "Word w; w.bytes[3] = n; out[i] = rotate(w.word, 8u) & 0xFF;",
    "an_upsampled_half": "ushort u; out[i] = upsample((ushort)n, u) >> 16;",
    "a_scaled_word": "Word w; w.bytes[0] = w.bytes[1] = w.bytes[2] = n; out[i] = w.word * 256;",
    "a_remainder": "Word w; w.bytes[0] = n; out[i] = w.word % 256;",
    "a_settled_order": "Word w; w.bytes[3] = n + 1; if (w.word > 999) out[i] = min(w.word, 5u);",
    "a_discarded_quotient": "uint u; uint q = 8 / (u | 1); out[i] = n < 0 ? q : 1;",
    "mix_within_its_range": "out[i] = mix(0.0f, 8.0f, n / 7.0f);",
    "a_discarded_mix": "float v = mix(0.0f, 8.0f, (float)n); out[i] = n <= 1 ? v : 8;",
    "half_sin_within_its_range": "out[i] = half_sin(65536.0f - n) + half_tan(n - 65536.0f);",
    "a_long_vector": "out[i] = fast_normalize((float2)(n, 1e19f)).y;",
    "an_array_in_part": "int a[8]; for (int k = 0; k <= n; k++) a[k] = k; out[i] = a[n];",
}
# With a word of the report.
FAULTY = {
    "a_branch": ("int v; if (n & 1) v = 1; if (v) out[i] = 1;", "decide a branch"),
    "a_switch": ("int v; switch (v) { case 1: out[i] = 1; break; case 2: out[i] = n; }", "branch"),
    "an_address": ("int v; if (n) v = 1; l[i] = 0; out[i] = in[v & 7];", "form an address"),
    "a_store": ("int sum; for (int k = 0; k < 3; k++) sum += in[k]; out[i] = sum;", "store"),
    "a_float": ("float sum; sum += n; ((global float *)out)[i] = sqrt(sum);", "store"),
    "local_memory": ("if (i) l[i] = n; barrier(CLK_LOCAL_MEM_FENCE); out[i] = l[0];", "store"),
    "an_uncleared_counter": ("atomic_inc(l); barrier(CLK_LOCAL_MEM_FENCE); out[i] = l[0];", ""),
    "an_array_element": ("int a[9]; for (int k = 0; k < n; k++) a[k] = k; out[i] = a[n];", "store"),
    "an_unset_bit_field": ("Bits b; b.low = n; if (b.high) out[i] = 1;", "branch"),
    "the_rest_of_a_word": ("Word w; w.bytes[0] = n; if (w.word >> 8) out[i] = 1;", "branch"),
    "an_unset_component": ("int4 v; v.x = n; out[i] = (v + 1).y;", "store"),
    "an_unset_member": ("Pair p; p.b = n; out[i] = first(p);", "store"),
    "a_missing_return": ("out[i] = sometimes(n);", "store"),
    "a_chosen_value": ("int u; out[i] = select(u, n, n > 0);", "store"),
    "an_absent_lane": ("out[i] = sub_group_shuffle_up(n, 1);", "store"),
    "a_reduction": ("int v; if (i) v = n; out[i] = work_group_reduce_add(v);", "store"),
    "a_divisor": ("int v; out[i] = n / v;", "as a divisor"),
    "a_divisor_of_a_discarded_quotient": ("uint v; out[i] = (8 % v) & 0;", "as a divisor"),
    "some_bits_of_a_result": ("int v; out[i] = v | 1;", "store"),
    "a_half_written_union": ("Word w; w.bytes[0] = n; out[i] = w.word;", "store"),
    "a_widened_byte": ("uchar c; out[i] = c;", "store"),
    "a_doubled_vector": ("int2 v; ((global int2 *)out)[i] = v * 2;", "store"),
    "a_doubled_vstore": ("int2 v; vstore2(v * 2, i, out);", "store"),
    "a_computed_component": ("int2 v; v.x = n; ((global int2 *)out)[i] = v + 1;", "store"),
    "a_whole_part": ("float4 f; f.xzw = n; fract(f, (global float4 *)out + i);", "store"),
    "a_count_of_ones": ("Word w; w.bytes[0] = n; out[i] = popcount(w.word);", "store"),
    "mix_outside_its_range": ("out[i] = mix(0.0f, 8.0f, n / 4.0f);", "store"),
    "half_sin_outside_its_range": ("out[i] = half_sin(65530.0f + n);", "store"),
    "too_long_a_vector": ("out[i] = fast_normalize((float2)(n, 2e19f)).y;", "store"),
    "disordered_limits": ("out[i] = clamp(1, n, 6);", "store"),
    "disordered_float_limits": ("out[i] = clamp(1.0f, (float)n, 6.0f);", "store"),
    "disordered_edges": ("out[i] = smoothstep((float)n, 7.0f, 3.0f);", "store"),
    "a_vector_read_back": (
        "global int2 *p = (global int2 *)out + i; int2 v; v.x = n; *p = v; if (p->y) p->x = 0;",
        "branch",
    ),
}
BODIES = INNOCENT | {name: body for name, (body, _) in FAULTY.items()}
SOURCE = PRELUDE + "".join(f"kernel void {k}{HEAD}\n{body}\n}}\n" for k, body in BODIES.items())


def findings(producer, level, name):
    arguments = np.zeros(64, np.int32), np.arange(8, dtype=np.int32), spirvm.Local(256)
    try:
        program(producer, level).run(name, *arguments, global_size=8, local_size=8)
    except spirvm.UndefinedBehavior as error:
        return error.findings
    return []


@cache
def program(producer, level):
    return spirvm.load(compile_cl(SOURCE, producer, level))


@pytest.mark.parametrize("name", INNOCENT)
def test_a_value_that_never_matters_raises_nothing(name, producer, level):
    assert findings(producer, level, name) == []


@pytest.mark.parametrize("name", FAULTY)
def test_a_value_that_matters_is_reported_with_its_origin(name, producer):
    [finding] = findings(producer, 0, name)
    assert finding.kind == "uninitialized"
    assert FAULTY[name][1] in finding.message
    assert finding.steps[-1].action == "origin"


def test_one_variable_is_one_cause_however_often_it_is_used(run):
    source = """kernel void k(global int *out) {
        int v;
        out[0] = v;
        if (v) out[1] = 1;
        out[2] = v + 1;
    }"""
    [finding] = run(source, np.zeros(4, np.int32)).findings
    assert (finding.occurrences, "'v'" in finding.steps[-1].detail) == (3, True)


def test_a_copy_remembers_where_its_bytes_came_from():
    [finding] = run_case("uninit_struct_field", "faulty").findings
    assert "'probe'" in finding.steps[-1].detail


SHIFT = """OpCapability Addresses OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %main "main"
%void = OpTypeVoid %int = OpTypeInt 32 0 %pointer = OpTypePointer CrossWorkgroup %int
%signature = OpTypeFunction %void %pointer %int
%undefined = OpUndef %int
%main = OpFunction %void None %signature
%out = OpFunctionParameter %pointer %by = OpFunctionParameter %int
%start = OpLabel
%result = INSTRUCTION
OpStore %out %result
OpReturn
OpFunctionEnd"""


@pytest.mark.parametrize(
    ("instruction", "by", "expected"),
    [
        ("OpShiftLeftLogical %int %by %by", 32, ["uninitialized"]),
        ("OpShiftLeftLogical %int %by %by", 31, []),
        ("OpBitwiseAnd %int %undefined %by", 0xFFFFFFFF, ["uninitialized"]),
        ("OpBitwiseAnd %int %undefined %by", 0, []),
    ],
)
def test_instructions_that_make_undefined_values(run, instruction, by, expected):
    ran = run(SHIFT.replace("INSTRUCTION", instruction), np.zeros(1, np.uint32), np.uint32(by))
    assert [finding.kind for finding in ran.findings] == expected


@pytest.mark.parametrize(
    ("stored", "read"),
    [
        ("OpShiftLeftLogical %int %by %by", "reads it from variable 'v', or else bytes"),
        ("OpCopyObject %int %undefined", "reads bytes of variable 'v' that were given no value"),
    ],
)
def test_an_undefined_result_keeps_the_blame_in_a_private_variable(run, stored, read):
    declared = """%two = OpConstant %int 2 %zero = OpConstant %int 0 %array = OpTypeArray %int %two
    %to_array = OpTypePointer Function %array %to_int = OpTypePointer Function %int
    %main ="""
    through = f"""%v = OpVariable %to_array Function %at = OpInBoundsAccessChain %to_int %v %zero
    %stored = {stored} OpStore %at %stored %result = OpLoad %int %at"""
    source = SHIFT.replace("%main =", declared).replace("%result = INSTRUCTION", through)
    source = source.replace("%void =", 'OpName %v "v" %void =')
    [finding] = run(source, np.zeros(1, np.uint32), np.uint32(32)).findings
    assert finding.steps[-2].detail.startswith(read)
    assert ("shifts by 32" in finding.steps[-1].detail) == ("Shift" in stored)


TWICE = """kernel void twice(global int *to, global const int *from) {
    to[get_global_id(0)] = 2 * from[get_global_id(0)];
}"""


def test_what_the_host_never_wrote_is_unwritten():
    said = []
    [platform] = cl.clGetPlatformIDs()
    [device] = cl.clGetDeviceIDs(platform, cl.CL_DEVICE_TYPE_ALL)
    context = cl.clCreateContext(None, [device], lambda message, *_: said.append(message))
    queue = cl.clCreateCommandQueueWithProperties(context, device)
    built = cl.clCreateProgramWithIL(context, compile_cl(TWICE))
    cl.clBuildProgram(built, None, "")
    kernel = cl.clCreateKernel(built, "twice")
    first, second, third = (cl.clCreateBuffer(context, 0, 32) for _ in range(3))

    def twice(to, source, count):
        cl.clSetKernelArg(kernel, 0, to)
        cl.clSetKernelArg(kernel, 1, source)
        cl.clWaitForEvents([cl.clEnqueueNDRangeKernel(queue, kernel, None, (count,), None)])

    cl.clEnqueueWriteBuffer(queue, first, True, 0, np.arange(4, dtype=np.int32))
    twice(second, first, 4)
    twice(third, second, 4)
    assert said == []
    twice(third, second, 5)
    assert ["uninitialized" in text and "'from'" in text for text in said] == [True]
