"""Kernels that each lean on one assumption of the compiler. `both` compares the engines."""

import threading

import numpy as np
import pytest

import spirvm
from spirvm.engine.native.verdicts import Doubt
from tests.support import Out, assemble, compile_cl, run

HEAD = """OpCapability Addresses
OpCapability Kernel
OpCapability Int64
OpCapability Int16
OpCapability Int8
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k"
OpDecorate %packed CPacked
%void = OpTypeVoid
%char = OpTypeInt 8 0
%int = OpTypeInt 32 0
%global = OpTypePointer CrossWorkgroup %int
%private = OpTypePointer Function %int
%bytes = OpTypePointer Function %char
%zero = OpConstant %int 0
%one = OpConstant %int 1
%two = OpConstant %int 2
%three = OpConstant %int 3
%eight = OpConstant %int 8
%tiny = OpConstant %char 8
%ints = OpTypeArray %int %eight
%array = OpTypePointer Function %ints
%packed = OpTypeStruct %char %int
%record = OpTypePointer Function %packed
%type = OpTypeFunction %void %global %global
%k = OpFunction %void None %type
%p = OpFunctionParameter %global
%q = OpFunctionParameter %global
%entry = OpLabel
"""


def assembled(body, *args, **launch):
    return run(f"{HEAD}{body}\nOpReturn\nOpFunctionEnd", *args, **launch)


def kinds(ran):
    return {finding.kind for finding in ran.findings}


def test_a_race_through_a_read_only_argument_over_a_written_buffer(both):
    source = """kernel void k(global int *out, constant int *in, int flip) {
        int i = get_global_id(0);
        out[i] = in[i ^ flip] + 1;
    }"""
    x = np.arange(64, dtype="i4")
    assert kinds(run(source, x, x, 0, items=64)) == set() and both == [None]
    assert kinds(run(source, x, x, 32, items=64)) == {"data-race"}


def test_padding_that_is_read_through_another_argument(both):
    source = """kernel void k(global float3 *out, global const float *in, global float *last) {
        *out = (float3)(1, 2, 3);
        *last = in[3] + 1;
    }"""
    x = np.zeros(4, "f4")
    assert kinds(run(source, x, x, Out("f4", 1))) == {"uninitialized"}


def test_the_limit_on_a_groups_memory_holds():
    source = """kernel void k(global int *x) {
        int table[1 << 20];
        table[*x] = 1;
        barrier(CLK_LOCAL_MEM_FENCE);
    }"""
    with pytest.raises(spirvm.LimitReached, match="private memory"):
        run(source, Out("i4", 1), items=65, engine="native")


def test_a_variable_whose_address_is_stored_beside_an_unknown_one(both):
    source = """kernel void k(global int *out, int c) {
        int a = 1, b = 2;
        struct { int *p, *q; } s, *t = &s;
        t->p = &b;
        t->q = c ? &a : t->p;
        *t->q = 5;
        out[0] = a * 10 + b;
    }"""
    results = [run(source, Out("i4", 1), c).outputs[0].item() for c in (1, 0)]
    assert results == [52, 15] and both == [None, None]


def test_the_space_of_a_pointer_whose_allocation_was_guessed(both):
    source = """kernel void k(global ulong *out) { out[0] = (ulong)out; }
    kernel void ask(global ulong *out) { out[1] = to_global((void *)out[0]) != 0; }"""
    program, x = spirvm.load(compile_cl(source)), np.zeros(2, "u8")
    program.run("k", x, global_size=1)
    program.run("ask", x, global_size=1)
    assert x[1] == 1


def test_an_overflow_in_an_operand_that_a_constant_makes_needless(both):
    source = "kernel void k(global int *x) { uint n = 0; x[1] = (x[0] + INT_MAX) / n; }"
    assert kinds(run(source, np.ones(2, "i4"), checks="signed-overflow")) == {"signed-overflow"}


def test_one_member_of_a_packed_struct_in_a_private_array(both):
    body = """%table = OpVariable %array Function
        %n = OpLoad %int %p
        %cell = OpAccessChain %private %table %n
        OpStore %cell %n
        %next = OpPtrAccessChain %private %cell %one
        OpStore %next %eight
        %start = OpBitcast %bytes %table
        %odd = OpPtrAccessChain %bytes %start %n
        %later = OpPtrAccessChain %bytes %odd %three
        %whole = OpBitcast %record %later
        %both = OpLoad %packed %whole
        %member = OpCompositeExtract %int %both 1
        %old = OpAtomicUMax %int %q %one %zero %member"""
    ran = assembled(body, np.ones(1, "u4"), Out("u4", 1), items=4, checks="none")
    assert ran.outputs[0] == 8 << 24 and both == [None]


def test_a_stored_address_of_a_variable_that_the_kernel_does_not_use(both):
    source = """kernel void tell(global ulong *out) { local int table[8000]; *out = (ulong)table; }
    typedef struct { local int *p; } Holder;
    kernel void poke(Holder h) { h.p[7999] = 1; }"""
    address = np.zeros(1, "u8")
    run(source, address, kernel="tell")
    assert kinds(run(source, address.tobytes(), kernel="poke")) == {"out-of-bounds"}


def test_groups_that_wait_for_each_other_at_a_barrier(both):
    source = """kernel void k(global atomic_int *count) {
        bool leads = get_local_id(0) == 0;
        if (leads) atomic_fetch_add(count, 1);
        while (work_group_any(leads && atomic_load(count) < get_num_groups(0)));
    }"""
    ran = run(source, Out("i4", 1), items=8, group=4)
    assert ran.outputs[0] == 2 and both == [Doubt.WAITING.value]


def test_an_operand_that_differs_between_lanes_together_and_lanes_apart(both):
    source = """kernel void k(global int *out, global const int *in, int bad) {
        int me = get_local_id(0), x = 0;
        if (in[me] < 99) {
            if (in[me] & 1) x = in[0];
            out[me] = work_group_broadcast(x + me, bad * (me >= 16));
        }
    }"""
    for odd in (3, 19):
        (given := np.zeros(32, "i4"))[odd] = 1
        assert kinds(run(source, Out("i4", 32), given, 1, items=32)) == {"barrier-divergence"}
        assert kinds(run(source, Out("i4", 32), given, 0, items=32)) == set()
        assert both[-1] is None


def test_a_barrier_with_narrow_operands(both):
    assembled("OpControlBarrier %two %two %tiny", Out("i4", 1), Out("i4", 1), items=4)
    assert both == [None]


def test_a_timeout_stops_many_slow_work_groups():
    source = """#define TEN(x) x x x x x x x x x x
    kernel void k(global double *out) {
        double x = get_global_id(0) + 2;
        TEN(TEN(x = pow(x, 1.0001);))
        if (x < 0) *out = x;
    }"""
    with pytest.raises(spirvm.LimitReached, match="timeout"):
        run(source, Out("f8", 1), items=1 << 32, engine="native", timeout=0.2)


def test_many_calls_of_numpy_fit_a_small_stack(both):
    source = """#define TEN(x) x x x x x x x x x x
    kernel void k(global float *x) { float y = *x; TEN(TEN(y = cos(cos(cos(y)));)) *x = y; }"""
    program, x = spirvm.load(compile_cl(source)), np.ones(1, "f4")
    for _ in range(3):  # so that it is expected to be quick, and runs on the caller's thread
        program.run("k", x, global_size=1)
    before = threading.stack_size(128 << 10)
    thread = threading.Thread(target=program.run, args=("k", x), kwargs={"global_size": 1})
    thread.start()
    threading.stack_size(before)
    thread.join()
    assert both == [None] * 4 and x[0] == pytest.approx(0.739085)


@pytest.mark.parametrize(
    ("read", "found"), [("out[2]", set()), ("*(global long *)out", {"data-race"})]
)
def test_a_read_beside_a_counter_and_one_across_it(read, found, both):
    source = f"""kernel void k(global int *out, global long *seen) {{
        atomic_inc(out + 1);
        seen[get_global_id(0)] = {read};
    }}"""
    assert kinds(run(source, np.zeros(4, "i4"), np.zeros(8, "i8"), items=8)) == found
    assert (both == [None]) != bool(found)


def test_one_atomic_through_two_arguments_for_the_same_counter(both):
    source = """kernel void k(global int *a, global int *b, global int *out) {
        int i = get_global_id(0);
        out[i] = atomic_inc(i & 1 ? a : b);
    }"""
    a, b = np.zeros(1, "i4"), np.zeros(1, "i4")
    for other in (b, a):
        assert kinds(run(source, a, other, Out("i4", 64), items=64)) == set()
    assert both[0] is None and a[0] == 96


@pytest.mark.parametrize(("other", "found"), [("%p", set()), ("%q", {"pointer-misuse"})])
def test_a_difference_of_pointers_is_signed_and_needs_one_allocation(other, found, both):
    body = f"""%far = OpPtrAccessChain %global {other} %three
    %count = OpPtrDiff %int %p %far
    OpStore %p %count"""
    ran = assembled(body, Out("i4", 4), Out("i4", 4), items=1)
    assert kinds(ran) == found and (both == [None]) != bool(found)
    assert found or ran.outputs[0][0] == -3


@pytest.mark.parametrize(
    "access", ["OpStore %p %three MakePointerAvailable", "%x = OpLoad %int %p MakePointerVisible"]
)
def test_the_scope_of_a_vulkan_memory_operand_is_not_taken_for_an_offset(access):
    with pytest.raises(spirvm.InvalidModule, match="memory operands that OpenCL lacks"):
        spirvm.load(assemble(f"{HEAD}{access} %one\nOpReturn\nOpFunctionEnd")).run(
            "k", np.zeros(4, "i4"), np.zeros(4, "i4"), global_size=1
        )
