"""The built-ins that LLVM's back end leaves as imports mean what OpenCL C says."""

import numpy as np
import pytest

import spirvm
from tests.support import Out


@pytest.mark.parametrize(
    ("type", "call", "after"),
    [
        ("int", "atomic_inc(p)", -4),
        ("uint", "atom_dec(p)", -6),
        ("int", "atomic_xchg(p, 3)", 3),
        ("int", "atomic_min(p, 3)", -5),
        ("uint", "atomic_min(p, 3u)", 3),
        ("long", "atom_max(p, 3L)", 3),
        ("ulong", "atom_max(p, 3UL)", -5),
        ("int", "atomic_fetch_max((atomic_int *)p, 3)", 3),
        ("uint", "atomic_fetch_max_explicit((global atomic_uint *)p, 3, p[1] & 0)", -5),
        ("float", "atomic_fetch_min((atomic_float *)p, -7.0f)", -7),
        ("float", "atomic_xchg(p, 3.0f)", 3),
    ],
)
def test_atomics_take_their_sign_from_the_mangling(run, type, call, after):
    source = f"kernel void k(global {type} *p) {{ p[1] = {call}; }}"
    cells = np.array([-5, 0], "f4" if type == "float" else "i8" if "long" in type else "i4")
    assert run(source, cells, producer="backend").findings == []
    assert cells.tolist() == [after, -5]


def test_compare_exchange_of_floats_compares_bits(run, producer):
    source = """kernel void k(global atomic_float *cells, global float *wanted, global int *won) {
        int i = get_global_id(0);
        won[i] = atomic_compare_exchange_strong(cells + i, wanted + i, 7.0f);
    }"""
    cells, wanted = np.array([np.nan, 0.0, 1], "f4"), np.array([np.nan, -0.0, 1], "f4")
    (won,) = run(source, cells, wanted, Out("i4", 3), items=3, producer=producer).outputs
    assert (won.tolist(), cells.tolist()) == ([1, 0, 1], [7, 0, 7])


def test_conversions_keep_their_sign_and_rounding(run):
    source = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void k(global long *in, global double *out) {
        out[0] = convert_double((char)in[0]);
        out[1] = convert_double((uchar)in[0]);
        vstore2(convert_double2_rtz((ulong2)(in[0], in[1])), 1, out);
        vstore2(convert_double2_rtp((long2)(in[0], in[1])), 2, out);
        out[6] = convert_double(convert_double((float)in[0]));
        out[7] = convert_half_rtn(in[0] * 2049.0f);
    }"""
    (out,) = run(source, np.array([-1, 2**53 + 1]), Out("f8", 8), producer="backend").outputs
    assert out.tolist() == [-1, 255, 2**64 - 2**11, 2**53, -1, 2**53 + 2, -1, -2050]


def test_address_space_functions(run):
    source = """kernel void k(global int *out, local int *ours) {
        int mine, i = get_global_id(0);
        int *p = i == 0 ? (int *)out : i == 1 ? (int *)ours : &mine;
        out[i] = (to_global(p) != 0) + 2 * (to_local(p) != 0) + 4 * (to_private(p) != 0);
        if (i < 2) out[3 + i] = get_fence(p) == (i ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE);
    }"""
    (out,) = run(source, Out("i4", 5), spirvm.Local(4), items=3, producer="backend").outputs
    assert out.tolist() == [1, 2, 4, 1, 1]


@pytest.mark.parametrize(("flags", "kinds"), [(1, []), (2, ["data-race"])])
def test_a_sub_group_barrier_orders_the_memory_that_its_flags_name(run, flags, kinds):
    source = """kernel void k(global int *out, local int *tile, int flags) {
        int i = get_local_id(0);
        tile[i] = i;
        mem_fence(CLK_LOCAL_MEM_FENCE);
        sub_group_barrier(flags);
        out[i] = tile[3 - i];
    }"""
    ran = run(source, Out("i4", 4), spirvm.Local(16), flags, items=4, producer="backend")
    assert ([f.kind for f in ran.findings], ran.outputs[0].tolist()) == (kinds, [3, 2, 1, 0])


def test_an_unknown_import_is_refused_by_name_before_it_runs(compile_cl, producer):
    source = """int __attribute__((overloadable)) missing(int);
    kernel void k(global int *p) { if (*p) *p = missing(1); }"""
    with pytest.raises(spirvm.Unsupported, match=r"'_Z7missingi' \('missing'\)"):
        spirvm.load(compile_cl(source, producer))
