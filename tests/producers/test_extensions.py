"""Faults in the instructions of extensions, and what is said of those that spirvm lacks."""

import numpy as np
import pytest

import spirvm
from cts_subset.harness import Module
from cts_subset.harness import types as t
from cts_subset.harness.builder import ACQUIRE, LOCAL_MEMORY, RELEASE, WORKGROUP
from cts_subset.harness.types import f32, u8, u32
from spirvm.binary import Instruction, parse
from spirvm.binary.link import link
from spirvm.binary.support import HINTS
from tests.support import ROOT, Out, assemble, run, spirvm_command


def kernel(*capabilities, element=u32):
    k = Module(*capabilities).kernel("k", t.global_(element))
    return k, k.parameters[0], k.global_id()


def faults(k, items=8, **launch):
    ran = run(k.module.text(), Out("u4", items), items=items, **launch)
    return [(finding.kind, finding.occurrences) for finding in ran.findings]


def array(k, length):
    return k.op("VariableLengthArrayINTEL", t.private(u32), length)


@pytest.mark.parametrize("engine", ["auto", "reference"])
def test_each_work_item_has_the_bounds_of_its_own_array(engine):
    k, _, i = kernel("VariableLengthArrayINTEL")
    k.store(array(k, i), 2, 7)
    assert sum(n for kind, n in faults(k, engine=engine) if kind == "out-of-bounds") == 3


def test_an_array_starts_unwritten_each_time():
    k, out, i = kernel("VariableLengthArrayINTEL")
    with k.loop(2) as turn:
        saved, made = k.op("SaveMemoryINTEL", t.private(u8)), array(k, i % 2 + 1)
        with k.when(turn.eq(0)):
            k.store(made, 5)
        with k.when(k.load(made).eq(5)):
            k.store(out, i, 1)
        k.do("RestoreMemoryINTEL", saved)
    assert faults(k) == [("uninitialized", 8)]


@pytest.mark.parametrize("freed_by", ["restore", "return", None])
def test_a_freed_array_is_out_of_scope(freed_by):
    k, _, i = kernel("VariableLengthArrayINTEL")
    kept = array(k, i + 1)
    saved, made = k.op("SaveMemoryINTEL", t.private(u8)), array(k, k.const(u32, 2))
    if freed_by == "restore":
        k.do("RestoreMemoryINTEL", saved)
    elif freed_by == "return":
        callee = k.module.function(made.type, u32)
        callee.do("ReturnValue", array(callee, callee.parameters[0]))
        made = k.call(callee, k.const(u32, 2))
    k.store(kept, i, 1)
    k.store(made, 1)
    assert faults(k) == [("use-after-scope", 8)] * bool(freed_by)


def test_arrays_over_several_batches_and_through_memory():
    k, out, i = kernel("VariableLengthArrayINTEL")
    holder = k.array("Function", t.private(u32), 2)
    k.store(holder, 1, array(k, i // 5000 + 1))
    k.store(k.load(holder, 1), i // 5000, i)
    k.store(out, i, k.load(k.load(holder, 1), i // 5000))
    ran = run(k.module.text(), Out("u4", 140_000), items=140_000)
    assert ran.findings == []
    assert (ran.outputs[0] == np.arange(140_000)).all()


def test_a_huge_array_reaches_a_limit():
    k, _, i = kernel("VariableLengthArrayINTEL")
    array(k, i - 1)
    with pytest.raises(spirvm.LimitReached, match="private memory"):
        faults(k)


@pytest.mark.parametrize(
    ("order", "races"),
    [
        ("write arrive wait read", False),
        ("write arrive own wait read arrive wait write", False),
        ("arrive write wait read", True),
        ("write arrive read wait", True),
        ("write arrive wait read write", True),
        ("write arrive wait arrive read wait write", True),
    ],
)
@pytest.mark.parametrize("seed", [0, 3])
def test_a_split_barrier_orders_only_what_lies_outside_it(order, races, seed):
    k, out, i = kernel("SplitBarrierINTEL")
    tile, mine = k.array("Workgroup", u32, 128), k.local_id()
    for step in order.split():
        if step in ("arrive", "wait"):
            semantics = k.const(u32, LOCAL_MEMORY | (RELEASE if step == "arrive" else ACQUIRE))
            k.do(f"ControlBarrier{step.title()}INTEL", WORKGROUP, WORKGROUP, semantics)
        elif step == "write":
            k.store(tile, mine, i)
        else:
            k.store(out, i, k.load(tile, mine ^ 127 if step == "read" else mine))
    kinds = {kind for kind, _ in faults(k, 256, group=128, seed=seed)}
    assert kinds == ({"data-race"} if races else set())


@pytest.mark.parametrize("halves", ["Wait", "Arrive Arrive Wait", "Arrive Wait Wait"])
def test_the_halves_of_a_split_barrier_take_turns(halves):
    k, _, _ = kernel("SplitBarrierINTEL")
    for half in halves.split():
        k.do(f"ControlBarrier{half}INTEL", WORKGROUP, WORKGROUP, k.const(u32, 0))
    assert faults(k) == [("barrier-divergence", 8)]


def test_the_whole_group_must_arrive():
    k, _, i = kernel("SplitBarrierINTEL")
    with k.when(i < 3):
        k.do("ControlBarrierArriveINTEL", WORKGROUP, WORKGROUP, k.const(u32, RELEASE))
    assert faults(k) == [("barrier-divergence", 3)]


@pytest.mark.parametrize(("limit", "found"), [(4, []), (6, [("out-of-bounds", 2)])])
def test_only_the_unmasked_pointers_of_a_gather_count(limit, found):
    k, out, i = kernel("MaskedGatherScatterINTEL")
    pair = t.Opaque("TypeVector", out.type, 2)
    pointers = k.op("CompositeConstruct", pair, out, k.at(out, i + 4))
    mask = k.op("CompositeConstruct", t.boolean.times(2), i < 8, i < limit)
    k.op("MaskedGatherINTEL", u32.times(2), pointers, 4, mask, i)
    assert faults(k) == found


def test_an_untyped_variable_has_the_bounds_of_its_data_type():
    k, _, i = kernel("UntypedPointersKHR")
    callee = k.module.function(t.void, u32)
    own = callee.untyped_variable(t.Opaque("TypeUntypedPointerKHR", "Function"), t.Array(u32, 5))
    place = callee.op("UntypedPtrAccessChainKHR", own.type, u32, own, callee.parameters[0])
    callee.do("Store", place, callee.parameters[0])
    k.call(callee, i)
    assert faults(k) == [("out-of-bounds", 3)]


def test_untyped_variables_link():
    pointer = t.Opaque("TypeUntypedPointerKHR", "CrossWorkgroup")
    (k, out, i), library = kernel("UntypedPointersKHR"), Module("UntypedPointersKHR")
    defined = library.untyped_variable(pointer, "CrossWorkgroup", u32, library.const(u32, 7))
    library.link(defined, "seven", "Export")
    k.module.link(
        used := k.module.untyped_variable(pointer, "CrossWorkgroup", u32), "seven", "Import"
    )
    k.store(out, i, k.op("Load", u32, used))
    linked = link([assemble(library.text()), assemble(k.module.text())])
    assert run(linked, Out("u4", 1)).outputs[0][0] == 7


@pytest.mark.parametrize(("default", "own", "found"), [(1, None, 1), (1, "None", 0), (4, None, 0)])
def test_a_fast_math_default_is_a_promise(default, own, found):
    k, out, i = kernel("FloatControls2", element=f32)
    k.module.add("modes", "ExecutionModeId", k, "FPFastMathDefault", f32, k.const(u32, default))
    nan = k.op("FDiv", f32, k.load(out, i), k.load(out, i))
    is_nan = k.op("IsNan", t.boolean, nan)
    for value in (nan, is_nan) if own else ():
        k.module.decorate(value, "FPFastMathMode", own)
    with k.when(is_nan):
        k.store(out, i, 1.0)
    assert len(run(k.module.text(), Out("f4", 1)).findings) == found


def edited(*, first=(), among_types=(), in_code=(), extension=None, loop=None):
    """A small module with instructions that the assembler does not know."""
    k, out, i = kernel()
    k.module.extensions.update([extension] if extension else [])
    head, latch, done = k.labels(3)
    k.begin(head)
    never = i < 0
    k.do("LoopMerge", done, latch, "None")
    k.do("BranchConditional", never, latch, done)
    k.begin(latch)
    k.jump(head)
    k.begin(done)
    k.store(out, i, 7)
    binary, listed = parse(assemble(k.module.text())), list(first)
    for each in binary.instructions:
        listed += {"OpFunction": among_types, "OpReturn": in_code}.get(each.op, ())
        if each.op == "OpLoopMerge" and loop:
            each = each._replace(operands=[*each.operands[:2], *loop])
        listed.append(each)
    return binary._replace(bound=200, instructions=listed).encode()


def outcomes(tmp_path, module):
    (path := tmp_path / "k.spv").write_bytes(module)
    return spirvm_command("run", path, "--global", 1, "zeros:u32:1"), spirvm_command("check", path)


MATRIX = {
    "among_types": [Instruction("Op6184", operands=[100, 1, 2])],
    "in_code": [Instruction("OpUndef", 100, 101)],
}
JOINT, CAPABILITY = "SPV_INTEL_joint_matrix", [Instruction("OpCapability", operands=[6118])]


@pytest.mark.parametrize(
    ("name", "edits"),
    [
        (JOINT, {**MATRIX, "extension": JOINT, "first": CAPABILITY}),
        ("Capability 6118", {**MATRIX, "first": CAPABILITY}),
        ("Op6184", MATRIX),
        ("Op6449", {"in_code": [Instruction("Op6449", operands=[1])]}),
        ("SPV_ACME_x", {"extension": "SPV_ACME_x", "in_code": [Instruction("OpNop", 0, 0, [1])]}),
        ("MemoryAccess 0x4000", {"in_code": [Instruction("OpStore", 0, 0, [150, 151, 0x4000, 9])]}),
    ],
)
def test_what_spirvm_lacks_is_unsupported_by_its_name(tmp_path, name, edits):
    for outcome in outcomes(tmp_path, edited(**edits)):
        assert outcome.exit_code == 5
        assert name in outcome.stdout + outcome.stderr


def test_only_check_minds_an_extension_that_the_kernel_does_not_use(tmp_path):
    ran, checked = outcomes(tmp_path, edited(extension=JOINT))
    assert (ran.exit_code, checked.exit_code, JOINT in checked.stdout) == (0, 5, True)


def test_a_fault_is_invalid_if_spirvm_has_all_that_the_module_needs(tmp_path):
    module = edited(extension="SPV_KHR_bfloat16", in_code=MATRIX["in_code"])
    assert [outcome.exit_code for outcome in outcomes(tmp_path, module)] == [4, 4]


def test_a_decoration_that_spirvm_lacks_is_not_ignored():
    k, _, _ = kernel("FunctionFloatControlINTEL")
    k.module.decorate(k, "FunctionRoundingModeINTEL", 32, "RTZ")
    with pytest.raises(spirvm.Unsupported, match="decoration FunctionRoundingModeINTEL"):
        faults(k)


def test_loop_controls_with_lists_are_hints(tmp_path):
    capability = Instruction("OpCapability", operands=[5888])
    dependencies = [0x40000, 2, 1, 3, 1, 4]
    module = edited(first=[capability], extension="SPV_INTEL_fpga_loop_controls", loop=dependencies)
    assert [outcome.exit_code for outcome in outcomes(tmp_path, module)] == [0, 0]


def test_every_hint_has_a_test_in_cts_subset():
    tests = (ROOT / "cts_subset/spirv/test_hints.py").read_text()
    assert [name for names in HINTS.values() for name in names.split() if name not in tests] == []


def test_a_format_in_global_memory():
    k, _, i = kernel()
    k.module.extensions.add("SPV_EXT_relaxed_printf_string_address_space")
    k.ext("printf", u32, k.array("CrossWorkgroup", u8, 4, list(b"%d;\0")), i)
    assert run(k.module.text(), Out("u4", 2), items=2).printed == "0;1;"
