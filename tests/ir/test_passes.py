"""What the passes leave, how it prints, and that the verifier notices when one goes wrong."""

import pytest

import spirvm
from spirvm.ir import module as modules
from spirvm.ir.listing import listing
from spirvm.ir.module import decode
from spirvm.ir.program import prepare
from spirvm.ir.ssa import Node
from spirvm.ir.verifier import verify
from tests.support import Out, assemble, compile_cl, run

DIAMOND = """OpCapability Addresses
    OpCapability Kernel
    OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %1 "k"
    %2 = OpTypeVoid
    %3 = OpTypeInt 32 0
    %4 = OpTypeBool
    %5 = OpConstant %3 10
    %6 = OpTypePointer CrossWorkgroup %3
    %7 = OpTypePointer Function %3
    %8 = OpTypeFunction %2 %6
    %1 = OpFunction %2 None %8
    %9 = OpFunctionParameter %6
    %10 = OpLabel
    %11 = OpVariable %7 Function
    %12 = OpLoad %3 %9
    OpStore %11 %12
    %13 = OpULessThan %4 %12 %5
    OpBranchConditional %13 %14 %15
    %14 = OpLabel
    %16 = OpIAdd %3 %12 %5
    OpStore %11 %16
    OpBranch %15
    %15 = OpLabel
    %17 = OpLoad %3 %11
    OpStore %9 %17
    OpReturn
    OpFunctionEnd"""


def prepared(data):
    module = decode(data)
    return prepare(module, module.kernels["k"])


def test_a_promoted_variable_prints_as_a_phi():
    assert listing(prepared(assemble(DIAMOND)).body).split("\n") == [
        "parameter %9: global int*",
        "b0():",
        "  %12: int = OpLoad %9",
        "  %13: bool = OpULessThan %12 int(0xa)",
        "  OpBranchConditional %13 b1() b2(%12)",
        "b1():",
        "  %16: int = OpIAdd %12 int(0xa)",
        "  OpBranch b2(%16)",
        "b2(%11: int):",
        "  OpStore %9 %11",
        "  OpReturn",
    ]


def use_too_early(entry, arm, join):
    join.nodes[0].operands[1] = arm.nodes[0]


def use_what_is_gone(entry, arm, join):
    arm.nodes.clear()


def swap(entry, arm, join):
    entry.nodes.reverse()


def drop_an_argument(entry, arm, join):
    arm.edges[0].arguments.clear()


def pass_another_type(entry, arm, join):
    arm.edges[0].arguments[0] = entry.nodes[1]


def drop_an_edge(entry, arm, join):
    entry.edges.pop()


def repeat(entry, arm, join):
    arm.nodes.append(entry.nodes[0])


def misplace_a_phi(entry, arm, join):
    arm.nodes.append(Node("OpPhi", join.phis[0].type))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (use_too_early, "not defined on every path"),
        (use_what_is_gone, "not defined on every path"),
        (swap, "not defined on every path"),
        (drop_an_argument, "do not match"),
        (pass_another_type, "do not match"),
        (drop_an_edge, "has 1 edges"),
        (repeat, "in two places"),
        (misplace_a_phi, "among a block's instructions"),
    ],
)
def test_the_verifier_finds_damage(damage, words):
    program = prepared(assemble(DIAMOND))
    damage(*program.blocks)
    with pytest.raises(AssertionError, match=f"after damage, .*{words}"):
        verify(program.module, program.body, "damage")


def test_the_verifier_follows_every_pass_in_the_tests(monkeypatch):
    def careless(body):
        del body.blocks[1].nodes[0]

    monkeypatch.setattr(modules, "_PASSES", [(careless, None)])
    with pytest.raises(AssertionError, match="after careless"):
        prepared(assemble(DIAMOND))


def test_a_module_that_is_not_in_ssa_form_is_its_own_fault():
    with pytest.raises(spirvm.InvalidModule):
        run(DIAMOND.replace("OpStore %9 %17", "OpStore %9 %16"), Out("i4", 1))


def test_imported_built_ins_become_instructions(level):
    source = """kernel void k(global int *n, global double *x) {
        mem_fence(n[1]);
        *x = convert_double_rtz(atomic_inc(n));
    }"""
    data = compile_cl(source, "backend", level)
    assert b"_Z10atomic_inc" in data
    program = prepared(data)
    assert "OpFunctionCall" not in program.instructions
    assert {"OpAtomicIIncrement", "OpMemoryBarrier", "OpConvertSToF"} <= program.instructions
    assert program.polls
