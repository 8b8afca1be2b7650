"""Faults of pointers, barriers and copies. Each kernel is at fault with -DBAD=1, and not with 0."""

import numpy as np
import pytest

from tests.support import Out, run

KERNEL = """
typedef struct {{ int first; int bins[3]; int total; }} Tally;
{}
kernel void k(global int *a, global int *b, int one) {{
    size_t i = get_local_id(0);
    {}
}}"""
STEP = """__attribute__((noinline))
void step(SPACE int *restrict to, SPACE const int *restrict from) {
    *to = *from + 1; *to += *from; }"""
FILL = "void fill(global int *p, int n) { for (int j = 0; j < n; j++) p[j] = j; }"
TILE = """local int tile[4][4];
    for (int j = 0; j < 4; j++) tile[i][j] = j;
    barrier(CLK_LOCAL_MEM_FENCE);"""
COPY = "local int tile[8]; event_t e = async_work_group_copy(tile, b, 4, 0);"

# The kind, whether every optimiser keeps it visible, the body, and any functions.
FAULTS = {
    "member": ("out-of-bounds", False, "((global Tally *)a)[i].bins[one + 1 + BAD] = 1;"),
    "member_by_a_constant": ("out-of-bounds", False, "((global Tally *)a)[i].bins[2 + BAD] = 1;"),
    "member_backwards": ("out-of-bounds", False, "a[i] = ((global Tally *)b)->bins[-BAD * one];"),
    "member_in_a_helper": (
        "out-of-bounds",
        False,
        "fill(((global Tally *)a)[i].bins, 3 + BAD);",
        FILL,
    ),
    "member_by_an_atomic": (
        "out-of-bounds",
        False,
        "atomic_inc(&((global Tally *)a)->bins[i % (3 + BAD)]);",
    ),
    "member_of_one_element": (
        "out-of-bounds",
        False,
        "struct { int x[1]; int y; } s = {{1}, 2}; a[i] = s.x[BAD * one];",
    ),
    "member_copied": (
        "out-of-bounds",
        False,
        "global struct { Tally two[2], more; } *s = (global void *)b;"
        " ((global Tally *)a)[i] = s->two[one + BAD];",
    ),
    "row": ("out-of-bounds", False, f"{TILE} a[i] = tile[1][i + BAD];"),
    "plane": (
        "out-of-bounds",
        False,
        "a[i] = ((global int (*)[2][2])b)[0][one + BAD][i & 1];",
    ),
    "restrict_call": (
        "broken-restrict",
        True,
        "step(a + i, a + i + (BAD ? one - 1 : 4));",
        STEP.replace("SPACE", "global"),
    ),
    "restrict_private": (
        "broken-restrict",
        True,
        "int x[2] = {b[0], b[1]}; step(x + one, x + (BAD ? one : 0)); a[i] = x[0] + x[1];",
        STEP.replace("SPACE", "private"),
    ),
    "restrict_and_a_variable": (
        "broken-restrict",
        True,
        "if (!i) a[0] = bump(&counts[one - 1 + !BAD]);",
        "global int counts[2]; __attribute__((noinline))"
        " int bump(global int *restrict p) { *p = 5; return counts[0]; }",
    ),
    "wrong_space": (
        "pointer-misuse",
        True,
        "local int slots[4]; int *p = one == BAD ? (int *)&b[i] : (int *)&slots[i];"
        " put(p); a[i] = *p;",
        "__attribute__((noinline)) void put(int *p) { *(local int *)p = 1; }",
    ),
    "private_atomic": (
        "pointer-misuse",
        True,
        "int mine = 0; int *p = one == BAD ? (int *)&mine : (int *)b;"
        " atomic_fetch_add((volatile atomic_int *)p, 1); a[i] = mine;",
    ),
    "private_atomic_load": (
        "pointer-misuse",
        False,
        "int mine = 0; a[i] = atomic_load((volatile atomic_int *)(BAD ? &mine : (int *)b));",
    ),
    "stride": (
        "copy-misuse",
        True,
        "local int tile[4]; event_t e = async_work_group_strided_copy(tile, b, 4, one - BAD, 0);"
        " wait_group_events(1, &e); a[i] = tile[i];",
    ),
    "second_wait": (
        "copy-misuse",
        True,
        f"{COPY} for (int j = 0; j < one + BAD; j++) wait_group_events(1, &e); a[i] = tile[i];",
    ),
    "null_event": (
        "copy-misuse",
        True,
        "local int tile[4]; event_t e = 0; if (one > BAD) e = async_work_group_copy(tile, b, 4, e);"
        " wait_group_events(1, &e); if (one > 5) a[i] = tile[i];",
    ),
    "released_event": (
        "copy-misuse",
        True,
        f"{COPY} if (BAD) wait_group_events(1, &e); e = async_work_group_copy(tile + 4, b, 4, e);"
        " wait_group_events(1, &e); a[i] = tile[i];",
    ),
    "iterations": (
        "barrier-divergence",
        True,
        "for (int j = 0; j <= one; j++) { if (j == (i & BAD * one)) barrier(CLK_LOCAL_MEM_FENCE);"
        " a[i] += b[j]; }",
    ),
    "outer_iterations": (
        "barrier-divergence",
        False,
        "for (int j = 0; j < 2; j++) { int n = 1 + ((j ^ i * BAD) & 1);"
        " do barrier(CLK_LOCAL_MEM_FENCE); while (--n); }",
    ),
    "sub_group_iterations": (
        "sub-group-misuse",
        True,
        "for (int j = 0; j <= one; j++) {"
        " if (j == (i & BAD * one)) a[i] += sub_group_reduce_add(j); a[i] += b[j]; }",
    ),
}

INNOCENT = {
    "flat_view": f"{TILE} a[i] = (&tile[0][0])[4 * i + one] + ((local int *)tile)[i + 7];",
    "flat_view_from_a_row": f"{TILE} local int *p = tile[one]; a[i] = p[i + 3] + p[-one];",
    "bytes": "global Tally *t = (global Tally *)b; a[i] = ((global uchar *)t->bins)[12 + i];",
    "struct_as_an_array": "typedef struct { int x[2], y[2]; } S; global S *s = (global S *)b;"
    " a[i] = ((global int *)s)[i]; S own = *s; a[i] += ((int *)&own)[i];",
    "trailing_arrays": "global struct { int n; int rest[1]; } *s = (global void *)b;"
    " a[i] = s->rest[i] + s->rest[3];",
    "one_past_the_end": "global Tally *t = (global Tally *)b; global int *end = &t->bins[2 + one];"
    " for (global int *p = t->bins; p != end; p++) a[i] += *p; a[i] += end[-1];",
    "guarded_index": f"{TILE} a[i] = i + one < 4 ? tile[0][i + one] : 0;",
    "cast_before_the_test": "local int slots[4]; slots[i] = 1;"
    " int *p = i & 1 ? (int *)b : &slots[i];"
    " local int *near = (local int *)p; a[i] = to_local(p) ? *near : 0;",
    "one_event_listed_twice": f"{COPY} event_t both[2] = {{e}};"
    " both[1] = async_work_group_copy(tile + 4, b, 4, e); wait_group_events(2, both);",
    "uneven_loop_between_barriers": "int j = i, n = 2; for (;;) { while (b[j++] & 3);"
    " barrier(CLK_LOCAL_MEM_FENCE); if (--n < one) break; } a[i] = j;",
    "uneven_loop_that_skips_its_barrier": "for (int j = 0; j < 2; j++)"
    " for (int n = 0; n < (j ? 2 : i); n++) if (j == one) barrier(CLK_LOCAL_MEM_FENCE);",
    "local_fence_of_sub_group_scope": "local int t[4]; t[i] = i;"
    " work_group_barrier(CLK_LOCAL_MEM_FENCE, memory_scope_sub_group); a[i] = t[3 - i];",
}


def kinds(body, functions="", bad=0, **launch):
    arguments = Out(np.int32, 32), np.arange(32, dtype=np.int32), np.int32(1)
    source = KERNEL.format(functions, body)
    launch = {"items": 4, "sub_group_size": 2, "defines": {"BAD": bad}, **launch}
    return {str(each.kind) for each in run(source, *arguments, **launch).findings}


@pytest.mark.parametrize("name", FAULTS)
def test_only_the_faulty_twin_is_reported(name, producer, level):
    kind, survives, *source = FAULTS[name]
    assert kinds(*source, producer=producer, level=level) == set()
    found = kinds(*source, bad=1, producer=producer, level=level)
    assert found == {kind} or (level and not survives and not found)


@pytest.mark.parametrize("name", FAULTS)
def test_another_schedule_or_engine_changes_no_verdict(name):
    kind, _, *source = FAULTS[name]
    for launch in ({"seed": 5}, {"engine": "reference"}, {"engine": "native"}):
        assert [kinds(*source, bad=bad, **launch) for bad in (0, 1)] == [set(), {kind}]


@pytest.mark.parametrize("name", INNOCENT)
def test_an_idiom_is_not_accused(name, producer, level):
    assert kinds(INNOCENT[name], producer=producer, level=level) == set()


def test_an_overrun_that_leaves_the_allocation_is_one_finding():
    source = "kernel void k(global int (*a)[2], int n) { a[1][n] = 1; }"
    [finding] = run(source, Out(np.int32, 4), np.int32(2)).findings
    assert finding.message == "writes outside an allocation"


def test_an_overrun_names_its_access_and_its_bytes():
    source = "kernel void k(global int (*a)[2]) {\n a[0][get_global_id(0)] = 1; }"
    ran = run(source, Out(np.int32, 4), items=4)
    [finding] = ran.findings
    [step] = finding.steps
    assert (step.action, step.work_item.global_id, finding.lines) == ("write", (2, 0, 0), (2,))
    assert step.site.instruction.startswith("OpStore")
    assert (finding.memory.offset, finding.occurrences) == (8, 2)
    assert ran.outputs[0].tolist() == [1] * 4


def test_groups_may_go_round_a_loop_different_numbers_of_times(producer, level):
    body = "for (int j = 0; j < 4; j++) if (j >= get_group_id(0)) barrier(CLK_LOCAL_MEM_FENCE);"
    assert kinds(body, items=16, group=4, producer=producer, level=level, seed=3) == set()


def test_a_global_fence_keeps_its_sub_group_scope():
    body = """b[i] = 1;
        work_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE, memory_scope_sub_group);
        a[i] = b[3 - i];"""
    assert kinds(body) == {"data-race"}


SHIFT = """kernel void k(global int *restrict to, global const int *from, int shift) {
    size_t i = get_global_id(0);
    to[i] = from[i + shift] + 1;
}"""
THROUGH_A_CALL = """__attribute__((noinline))
void set(global int *restrict to, global const int *from) { *to = 0; *to = *from + 1; }
kernel void k(global int *to, global const int *from, int shift) {
    size_t i = get_global_id(0);
    set(to + i, from + i + shift);
}"""


@pytest.mark.parametrize("source", [SHIFT, THROUGH_A_CALL], ids=["kernel", "call"])
def test_restrict_is_broken_only_by_bytes_that_both_arguments_touch(source, producer, level):
    def found(shift, same):
        a = np.zeros(8, np.int32)
        arguments = a, a if same else a.copy(), np.int32(shift)
        return run(source, *arguments, items=4, producer=producer, level=level).findings

    assert found(0, False) == found(4, True) == []
    [finding] = found(0, True)
    assert (finding.kind, finding.memory.argument) == ("broken-restrict", 0)
    assert [step.action for step in finding.steps] == ["read", "write"]


def test_restrict_pointers_may_read_the_same_bytes(producer, level):
    source = """kernel void k(global int *out, global int *restrict a, global int *restrict b) {
        *out = *a + *b; if (*a) *b = 0; }"""
    same = np.zeros(1, np.int32)
    assert run(source, Out(np.int32, 1), same, same, producer=producer, level=level).findings == []


def test_each_call_makes_its_own_promise(producer, level):
    body = "for (int j = 0; j < 4 * one; j++) step(a + 2 * i + (j & 1), a + 2 * i + !(j & 1));"
    assert kinds(body, STEP.replace("SPACE", "global"), producer=producer, level=level) == set()


def test_a_copy_from_a_packed_member_promises_nothing_of_it(producer, level):
    source = """typedef struct { long x[8]; } Wide;
    typedef struct __attribute__((packed)) { char c; Wide w; } Packed;
    kernel void k(global Wide *out, global Packed *in) { *out = in->w; }"""
    arguments = Out(np.uint8, 64), np.zeros(65, np.uint8)
    assert run(source, *arguments, producer=producer, level=level).findings == []


MODULE = """OpCapability Addresses OpCapability Kernel OpCapability Int64 OpCapability Int8
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k"
{}
%void = OpTypeVoid %int = OpTypeInt 32 0 %long = OpTypeInt 64 0
%pointer = OpTypePointer CrossWorkgroup %int
%one = OpConstant %long 1 %four = OpConstant %long 4 %eight = OpConstant %int 8
%unary = OpTypeFunction %void %pointer %binary = OpTypeFunction %void %pointer %pointer
%f = OpFunction %void None %unary %p = OpFunctionParameter %pointer %enter = OpLabel
%next = OpPtrAccessChain %pointer %p %one %x = OpLoad %int %next OpStore %p %x
OpReturn OpFunctionEnd
%k = OpFunction %void None %binary
%a = OpFunctionParameter %pointer %b = OpFunctionParameter %pointer %start = OpLabel
%a1 = OpPtrAccessChain %pointer %a %one %a4 = OpPtrAccessChain %pointer %a %four
{}
OpReturn OpFunctionEnd"""
CALL = "%call = OpFunctionCall %void %f "
DIFFERENCE = "%d = OpPtrDiff %int %a4 {} OpStore %a %d"
# The kind; then the decorations and the code, each with a choice of a faulty and an innocent word.
PROMISES = {
    "alignment": ("misaligned", "OpDecorate %p Alignment 8", CALL + "{}", "%a1", "%a4"),
    "alignment_id": ("misaligned", "OpDecorateId %p AlignmentId %eight", CALL + "{}", "%a1", "%a"),
    "aligned_result": ("misaligned", "OpDecorate {} Alignment 16", "", "%a1", "%a4"),
    "max_offset": ("broken-assumption", "OpDecorate %p MaxByteOffset {}", CALL + "%a", "3", "4"),
    "max_offset_id": (
        "broken-assumption",
        "OpDecorateId %a1 MaxByteOffsetId %eight",
        "%far = OpPtrAccessChain %pointer %a1 {} %y = OpLoad %int %far",
        "%four",
        "%one",
    ),
    "no_write": (
        "broken-assumption",
        "OpDecorate {} FuncParamAttr NoWrite",
        CALL + "%a",
        "%a",
        "%b",
    ),
    "no_read_write": (
        "broken-assumption",
        "OpDecorate %b FuncParamAttr NoReadWrite",
        "%y = OpLoad %int {}",
        "%b",
        "%a",
    ),
    "difference": ("pointer-misuse", "", DIFFERENCE, "%b", "%a1"),
    "copy_source": ("misaligned", "", "OpCopyMemory %b {} Aligned 8", "%a1", "%a4"),
    "copy_source_apart": ("misaligned", "", "OpCopyMemory %b %a1 Aligned 8 Aligned {}", "8", "4"),
}


@pytest.mark.parametrize("name", PROMISES)
def test_a_promise_of_spir_v_is_held_to(name):
    kind, decorations, code, *words = PROMISES[name]
    modules = (MODULE.format(decorations.format(word), code.format(word)) for word in words)
    found = (run(module, Out(np.int32, 8), Out(np.int32, 8)).findings for module in modules)
    assert [[each.kind for each in findings] for findings in found] == [[kind], []]


def test_a_reference_reaches_beyond_its_own_type(producer):
    source = """int third(int &first) { return (&first)[2]; }
    kernel void k(global int *a) { a[3] = third(a[0]); }"""
    assert run(source, Out(np.int32, 4), producer=producer, standard="CLC++2021").findings == []


@pytest.mark.parametrize("operands", ["%two %differs", "%differs %fence"], ids=["flags", "scope"])
def test_a_barriers_operands_must_agree(operands):
    """In assembly, since translator 19 drops flags that are not constant."""
    module = f"""OpCapability Addresses OpCapability Kernel OpCapability Int64
    OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %k "k" %id
    OpDecorate %id BuiltIn GlobalLinearId
    %void = OpTypeVoid %int = OpTypeInt 32 0 %long = OpTypeInt 64 0 %bool = OpTypeBool
    %input = OpTypePointer Input %long %id = OpVariable %input Input
    %one = OpConstant %int 1 %two = OpConstant %int 2 %limit = OpConstant %long 2
    %fence = OpConstant %int 272 %wider = OpConstant %int 784 %signature = OpTypeFunction %void
    %k = OpFunction %void None %signature %start = OpLabel
    %i = OpLoad %long %id %low = OpULessThan %bool %i %limit
    %differs = OpSelect %int %low {"%fence %wider" if "two" in operands else "%one %two"}
    OpControlBarrier %two {operands} OpReturn OpFunctionEnd"""
    assert [each.kind for each in run(module, items=4).findings] == ["barrier-divergence"]
    assert run(module, items=4, group=2).findings == []
