"""Broken promises about numbers, and results that are left to the device."""

from functools import cache

import numpy as np
import pytest

import spirvm
from tests.support import Out, compile_cl, run

NAN, INF = float("nan"), float("inf")
# A body, a value of x that it can take, and one that it cannot.
FAST = {
    "a_quotient": ("float ratio = 3 / x; *out = ratio < 1 ? ratio : 1;", 4, 0),
    "an_operand": ("*out = 1 / x;", 4, INF),
    "an_overflow": ("*out = x * x;", 1e19, 1e20),
    "a_vector": ("vstore2((float2)(1, 2) / x, 0, out);", 4, 0),
    "a_branch": ("if (x + 1 > 0) *out = 1;", 4, NAN),
    "a_long_loop": ("float p = 1; for (int k = 0; k < 999; k++) p *= x; *out = p;", 1, 1.1),
    "through_memory": ("float t[4]; for (int k = 0; k < 4; k++) t[k] = 1 / (x - k);"
                       " *out = t[(int)x & 3];", 4, 2),
}  # fmt: skip
# LLVM's back end drops the flags of these.
FAST_CALLS = {
    "a_comparison": ("*out = x < 1 ? 2 : 3;", 4, NAN),
    "a_root": ("*out = sqrt(x);", 4, -1),
    "a_mad": ("*out = mad(x, x, x);", 4, 1e20),
    "a_minimum": ("*out = fmin(x, 1);", 4, INF),
    "a_length": ("*out = length((float2)(x, 1));", 4, INF),
    "a_fraction": ("float whole; *out = fract(x, &whole);", 4, INF),
}
DISCARDED = {
    "a_choice": "float ratio = 1 / x; *out = x == 0 ? 0 : ratio;",
    "a_component": "float2 v = 1 / (float2)(x, 2); *out = v.y;",
    "an_element": "float t[4]; for (int k = 0; k < 4; k++) t[k] = 1 / (x + k);"
    " *out = t[1 + (int)x];",
    "a_copy": "*out = x == 0 ? as_float(0x7f800000) : x;",
}
CHOSEN = {
    "too_great": ("*out = (int)x;", 2147483520, 2147483648),
    "a_nan": ("*out = (long)x;", -(2.0**63), NAN),
    "negative": ("*out = (uint)x;", -0.9, -1),
    "rounded_up": ("*out = convert_uchar_rtp(x);", 255, 255.5),
    "a_wide_factor": ("*out = mul24((int)x, 3);", -(2**23), 2**23),
    "a_wide_unsigned_factor": ("*out = mad24(3u, (uint)x, 1u << 30);", 2**24 - 1, 2**24),
}


@cache
def program(producer, level, options):
    cases = FAST | FAST_CALLS | CHOSEN
    bodies = DISCARDED | {name: case[0] for name, case in cases.items()}
    head = "(global float *all, global float *xs) { float x = xs[get_global_id(0)];"
    head += " global float *out = all + 2 * get_global_id(0);"
    source = "".join(f"kernel void {name}{head} {body} }}\n" for name, body in bodies.items())
    return spirvm.load(compile_cl(source, producer, level, options=options))


def kinds(name, *xs, producer="translator", level=0, options=("-cl-fast-relaxed-math",), **launch):
    arguments = np.zeros(2 * len(xs), np.float32), np.float32(xs)
    try:
        program(producer, level, options).run(name, *arguments, global_size=len(xs), **launch)
    except spirvm.UndefinedBehavior as error:
        return [finding.kind for finding in error.findings]
    return []


@pytest.mark.parametrize("name", FAST)
def test_a_broken_fast_math_promise_is_reported_once_it_matters(name, producer):
    _, good, bad = FAST[name]
    assert kinds(name, good, producer=producer) == kinds(name, good, good, producer=producer) == []
    for xs in ([bad], [good, bad]):
        assert kinds(name, *xs, producer=producer) == ["fast-math"]
        assert kinds(name, *xs, producer=producer, checks="fast-math") == ["fast-math"]
        assert kinds(name, *xs, producer=producer, options=()) == []


@pytest.mark.parametrize("name", FAST_CALLS)
def test_a_call_or_a_comparison_can_break_a_fast_math_promise(name):
    _, good, bad = FAST_CALLS[name]
    assert kinds(name, good) == kinds(name, good, good) == []
    assert kinds(name, bad) == kinds(name, good, bad) == ["fast-math"]


@pytest.mark.parametrize("name", DISCARDED)
def test_poison_that_never_matters_raises_nothing(name, producer, level):
    assert kinds(name, 0, 1, producer=producer, level=level) == []


def test_unsafe_math_alone_promises_nothing_about_infinity(producer):
    options = ("-cl-unsafe-math-optimizations",)
    assert kinds("a_quotient", 0, producer=producer, options=options) == []


@pytest.mark.parametrize("name", CHOSEN)
def test_a_result_left_to_the_device_is_reported_on_request(name, producer):
    _, good, bad = CHOSEN[name]
    asked = {"producer": producer, "options": (), "checks": "non-portable"}
    assert kinds(name, good, **asked) == kinds(name, good, good, **asked) == []
    assert kinds(name, bad, **asked) == kinds(name, good, bad, **asked) == ["non-portable"]
    assert kinds(name, bad, producer=producer, options=()) == []


def test_a_saturated_or_a_guarded_conversion_is_portable(producer, level):
    source = """kernel void k(global int *out, float x) {
        out[0] = convert_int_sat(x);
        out[1] = x < 1e9f ? (int)x : 0;
    }"""
    settings = {"producer": producer, "level": level, "checks": "all,non-portable"}
    assert run(source, Out(np.int32, 2), np.float32(1e20), **settings).findings == []


def test_an_overflow_is_reported_though_no_value_could_change_the_comparison(producer):
    source = "kernel void k(global int *out, int x) { if (x + 1 > x) *out = 1; }"
    found = run(source, Out(np.int32, 1), np.int32(2**31 - 1), producer=producer).findings
    assert [finding.kind for finding in found] == ["signed-overflow"]


ONE = """OpCapability Addresses OpCapability Kernel OpCapability BitInstructions
OpExtension "SPV_KHR_bit_instructions"
%std = OpExtInstImport "OpenCL.std"
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k"
DECORATION
%void = OpTypeVoid %t = TYPE %pointer = OpTypePointer CrossWorkgroup %t
%signature = OpTypeFunction %void %pointer %t
%k = OpFunction %void None %signature
%out = OpFunctionParameter %pointer %x = OpFunctionParameter %t
%start = OpLabel %r = INSTRUCTION
OpStore %out %r OpReturn OpFunctionEnd"""
# An instruction, its decoration, the kind, a value of x that it can take, and one that it cannot.
INSTRUCTIONS = {
    "abs": ("OpExtInst %t %std s_abs %x", "NoSignedWrap", "signed-overflow", 1 - 2**31, -(2**31)),
    "not_nan": ("OpFSub %t %x %x", "FPFastMathMode NotNaN", "fast-math", 1.0, INF),
    "only_not_nan": ("OpFAdd %t %x %x", "FPFastMathMode NotNaN", "fast-math", INF, NAN),
    "not_inf": ("OpFSub %t %x %x", "FPFastMathMode NotInf", "fast-math", NAN, INF),
    "fast": ("OpFDiv %t %x %x", "FPFastMathMode Fast", "fast-math", 1.0, 0.0),
    "remainder": ("OpFRem %t %x %x", "", "uninitialized", 1.0, 0.0),
    "common_max": ("OpExtInst %t %std fmax_common %x %x", "", "uninitialized", 1.0, INF),
    "bit_field": ("OpBitFieldUExtract %t %x %x %x", "", "uninitialized", 16, 17),
}


@pytest.mark.parametrize("name", INSTRUCTIONS)
def test_an_instruction_outside_its_domain(name):
    instruction, decoration, kind, *values = INSTRUCTIONS[name]
    dtype, of = (np.int32, "Int 32 0") if type(values[0]) is int else (np.float32, "Float 32")
    text = ONE.replace("TYPE", f"OpType{of}").replace("INSTRUCTION", instruction)
    text = text.replace("DECORATION", decoration and f"OpDecorate %r {decoration}")
    found = [[f.kind for f in run(text, Out(dtype, 1), dtype(x)).findings] for x in values]
    assert found == [[], [kind]]


# The kind, the arguments of a faulty call, and those of its twin.
PRINTF = {
    "narrow_floats": ("printf-misuse", '"%v2lf", (float2)1', '"%v2hlf", (float2)1'),
    "wide_floats": ("printf-misuse", '"%v2hlf", (double2)1', '"%v2lf", (double2)1'),
    "wide_integers": ("printf-misuse", '"%v4hhd", (int4)1', '"%v4hhd", (char4)1'),
    "a_missing_argument": ("printf-misuse", '"%d %d", 1', '"%d", 1, 2'),
    "another_type": ("printf-misuse", '"%d", 1.5f', '"%f", 1.5f'),
    "an_asterisk": ("printf-misuse", '"%*d", 2, 1', '"%2d", 1'),
    "a_count": ("printf-misuse", '"%n", out', '"%p", out'),
    "a_wide_character": ("printf-misuse", '"%lc", 65', '"%c", 65'),
    "no_length": ("non-portable", '"%v2f", (float2)1', '"%v2hlf", (float2)1'),
    "long_long": ("non-portable", '"%lld", 1L', '"%ld", 1L'),
    "a_wide_integer": ("non-portable", '"%d", 1L', '"%hhd", (char)1'),
    "a_flag": ("non-portable", '"%#d", 1', '"%#x", 1'),
    "a_precision": ("non-portable", '"%.2c", 65', '"%.2s", "abc"'),
    "a_string_in_a_buffer": ("non-portable", '"%s", out', '"%s", "abc"'),
}


@cache
def printing(producer):
    source = "".join(
        f"kernel void {name}(global char *out, int bad) {{"
        f" if (bad) printf({faulty}); else printf({fixed}); }}\n"
        for name, (_, faulty, fixed) in PRINTF.items()
    )
    return compile_cl(source, producer, options=["-w"])


@pytest.mark.parametrize("name", PRINTF)
def test_a_printf_format_that_does_not_fit(name, producer):
    settings = {"kernel": name, "checks": "all,non-portable"}
    ran = [run(printing(producer), Out(np.int8, 4), np.int32(bad), **settings) for bad in (0, 1)]
    assert [[finding.kind for finding in each.findings] for each in ran] == [[], [PRINTF[name][0]]]
