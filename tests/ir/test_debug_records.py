"""Frames, variables and types, as each debug set gives them."""

import random

import numpy as np
import pytest

from spirvm.binary import parse
from spirvm.binary.link import link as linked
from spirvm.diagnostics.render import as_data, render
from spirvm.ir.decode.debug_frames import SourceMap
from spirvm.ir.decode.debug_types import Category
from spirvm.ir.module import decode
from spirvm.ir.program import prepare
from spirvm.ir.ssa import Variable
from tests.ir.debugging import SETS, translated
from tests.support import Out, assemble, compile_cl, run

SOURCE = """typedef struct Link { char tag; float3 at; short grid[2][3];
    global struct Link *next; } Link; enum Mode { SLOW, FAST = 5 };
constant int LIMITS[2] = {3, 4};
static int at(global const int *row, int column) {
    int doubled = column * 2;
    return row[doubled];
}
kernel void k(global const int *row, global int *out, int n) {
    Link link = {1};
    enum Mode mode = FAST;
    local uint shared[4];
    int sum = 7;
    for (int j = 0; j < n; j++) {
        int n = j + 100;
        sum += at(row, j) + n;
    }
    link.grid[n & 1][0] = shared[0] = LIMITS[n & 1];
    int late = at(row, 50);
    out[0] = sum + late + link.grid[0][0] + mode;
}"""
ROW = np.arange(8, dtype=np.int32)


def mapped(code):
    module = decode(code)
    program = prepare(module, module.kernels["k"])
    return program, SourceMap(module, program.body)


def reads(program):
    """The loads of `row[doubled]`, by the line that calls `at`."""
    loads = [n for n in program.body.nodes() if n.op == "OpLoad" and n.site.line == 6]
    return {load.site.callers[0].line: load for load in loads}


def variables(frame):
    return {variable.name: variable for variable in frame.variables}


def holder(variable):
    [piece] = variable.pieces
    assert piece.loads == 0
    node = piece.node
    while node.op == "OpBitcast":
        [node] = node.inputs
    return node


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("debug_set", SETS)
def test_every_set_gives_the_stack(debug_set, level):
    [finding] = run(translated(SOURCE, debug_set, level), ROW, Out(np.int32, 1), 2).findings
    site = finding.steps[0].site
    assert [(s.function, s.line) for s in (site, *site.callers)] == [("at", 6), ("k", 18)]
    assert all(s.file.endswith("/k.cl") for s in (site, *site.callers))


@pytest.mark.parametrize("debug_set", SETS)
def test_each_copy_of_a_function_has_its_own_values(debug_set):
    program, source = mapped(translated(SOURCE, debug_set))
    row, _, n = program.body.parameters
    inner, outer = map(variables, source.frames(reads(program)[18]))
    assert [(v.name, v.is_parameter) for v in inner.values()] == [
        ("row", True),
        ("column", True),
        ("doubled", False),
    ]
    assert holder(inner["row"]) is row and holder(outer["n"]) is n
    assert holder(inner["column"]).literal == 50 and holder(outer["mode"]).literal == 5
    assert holder(inner["doubled"]).inputs[0].literal == 50
    assert "j" not in outer and outer["late"].pieces == ()
    for name in ("link", "shared"):
        [piece] = outer[name].pieces
        assert isinstance(piece.node, Variable) and piece.loads == 1
    assert outer["link"].pieces[0].node in program.variables

    inner, outer = map(variables, source.frames(reads(program)[15]))
    j, total = holder(outer["j"]), holder(outer["sum"])
    assert holder(inner["column"]) is j and "late" not in outer
    assert [{x.literal for x in program.uses.sources(phi)} for phi in (j, total)] == [
        {0, None},
        {7, None},
    ]
    assert [x.literal or x for x in holder(outer["n"]).inputs] == [j, 100]  # hides the parameter


@pytest.mark.parametrize("debug_set", SETS)
def test_types_are_as_the_source_wrote_them(debug_set):
    program, source = mapped(translated(SOURCE, debug_set))
    outer = variables(source.frames(reads(program)[18])[1])
    row, link, mode = (outer[name].type for name in ("row", "link", "mode"))
    assert (row.name, row.category, row.bits) == ("const int*", Category.POINTER, 64)
    assert (row.element.category, row.element.bits) == (Category.SIGNED, 32)
    assert (link.name, link.category, link.bits) == ("Link", Category.STRUCT, 64 * 8)
    assert [(m.name, m.type.name, m.offset // 8, m.type.bits // 8) for m in link.members] == [
        ("tag", "char", 0, 1),
        ("at", "float3", 16, 16),
        ("grid", "short[2][3]", 32, 12),
        ("next", "Link*", 48, 8),
    ]
    assert link.members[3].type.element.members[1].type.element.category is Category.FLOAT
    assert (mode.category, mode.enumerators) == (Category.ENUM, {"SLOW": 0, "FAST": 5})
    assert outer["shared"].type.element.category is Category.UNSIGNED
    [limits] = source.module_variables
    assert (limits.name, limits.type.counts, limits.pieces[0].loads) == ("LIMITS", (2,), 1)


@pytest.mark.parametrize("debug_set", SETS)
def test_optimised_code_gives_the_values_that_remain(debug_set):
    program, source = mapped(translated(SOURCE, debug_set, 2))
    inner, outer = map(variables, source.frames(reads(program)[18]))
    assert [holder(inner[name]).literal for name in ("column", "doubled")] == [50, 100]
    assert holder(inner["row"]) is holder(outer["row"]) is program.body.parameters[0]


@pytest.mark.parametrize("debug_set", ["ocl-100", "nonsemantic-shader-200"])
def test_linking_keeps_the_records(debug_set):
    library = translated("int half_of(int x) { int y = x / 2; return y; }", debug_set)
    program, source = mapped(linked([library, translated(SOURCE, debug_set, 2)]))
    inner, outer = map(variables, source.frames(reads(program)[18]))
    assert holder(inner["doubled"]).literal == 100 and outer["row"].type.name == "const int*"


def test_a_value_that_depends_on_the_path_is_never_guessed():
    program, source = mapped(
        translated("""kernel void k(global int *out, int c) {
            int dead = 1, same = 3, read = 5;
            if (c) { dead = 2; read = 6; }
            out[0] = read;
        }""")
    )
    [store] = [node for node in program.body.nodes() if node.op == "OpStore"]
    [found] = map(variables, source.frames(store))
    assert found["dead"].pieces == () and holder(found["same"]).literal == 3
    assert holder(found["read"]) is store.operands[1]


FRAGMENTS = """OpCapability Addresses OpCapability Kernel
%set = OpExtInstImport "OpenCL.DebugInfo.100"
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k"
%name = OpString "k" %text = OpString "first\nsecond"
%void = OpTypeVoid %int = OpTypeInt 32 0 %signature = OpTypeFunction %void %int %int
%none = OpExtInst %void %set DebugInfoNone
%file = OpExtInst %void %set DebugSource %name %text
%scope = OpExtInst %void %set DebugFunction %name %none %file 1 0 %none %name None 1 %k
%two = OpExtInst %void %set DebugLocalVariable %name %none %file 1 0 %scope None
%first = OpExtInst %void %set DebugOperation Fragment 0 32
%second = OpExtInst %void %set DebugOperation Fragment 32 32
%byte = OpExtInst %void %set DebugOperation Fragment 40 8
%plus = OpExtInst %void %set DebugOperation PlusUconst 1
%low = OpExtInst %void %set DebugExpression %first
%high = OpExtInst %void %set DebugExpression %second
%computed = OpExtInst %void %set DebugExpression %plus %byte
%k = OpFunction %void None %signature
%x = OpFunctionParameter %int %y = OpFunctionParameter %int %start = OpLabel
%a = OpExtInst %void %set DebugScope %scope
%b = OpExtInst %void %set DebugValue %two %x %low
%c = OpExtInst %void %set DebugValue %two %y %high
%both = OpSDiv %int %x %y
%d = OpExtInst %void %set DebugValue %two %x %computed
%one = OpSDiv %int %y %x OpReturn OpFunctionEnd"""


def test_a_struct_in_registers_comes_in_pieces_until_one_is_overwritten():
    program, source = mapped(assemble(FRAGMENTS))
    x, y = program.body.parameters
    divisions = [node for node in program.body.nodes() if node.op == "OpSDiv"]
    assert [source.frames(node)[0].variables[0].pieces for node in divisions] == [
        ((x, 0, 0, 32), (y, 0, 32, 32)),
        ((x, 0, 0, 32),),
    ]


def test_a_source_record_may_embed_the_text():
    records = decode(assemble(FRAGMENTS)).declared.debug
    [source] = [id for id in range(40) if records[id].name == "DebugSource"]
    assert records.line(source, 2, 5) == ("k", 2, 5, "second")


def test_variables_add_nothing_to_a_run():
    def shape(*options):
        program, _ = mapped(compile_cl(SOURCE, options=options))
        return [node.op for node in program.body.nodes()], len(program.variables)

    assert b"doubled" in compile_cl(SOURCE, options=["-g", "-fdiscard-value-names"])
    assert shape("-g") == shape()


FIRST_SET = """OpCapability Addresses OpCapability Kernel
%set = OpExtInstImport "DebugInfo"
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k"
%file = OpString "old.cl" %k_name = OpString "k" %f_name = OpString "f" %x_name = OpString "x"
%void = OpTypeVoid %int = OpTypeInt 32 0 %32 = OpConstant %int 32
%signature = OpTypeFunction %void %int
%none = OpExtInst %void %set DebugInfoNone
%basic = OpExtInst %void %set DebugTypeBasic %x_name %32 Signed
%outer = OpExtInst %void %set DebugFunction %k_name %none %file 5 0 %none %k_name FlagIsLocal 5 %k
%inner = OpExtInst %void %set DebugFunction %f_name %none %file 1 0 %none %f_name None 1 %none
%call = OpExtInst %void %set DebugInlinedAt 7 %outer
%local = OpExtInst %void %set DebugLocalVariable %x_name %basic %file 1 0 %inner 1
%plain = OpExtInst %void %set DebugExpression
%k = OpFunction %void None %signature %x = OpFunctionParameter %int %start = OpLabel
%a = OpExtInst %void %set DebugScope %inner %call
%b = OpExtInst %void %set DebugValue %local %x %plain
OpLine %file 2 0 %quotient = OpSDiv %int %32 %x OpReturn OpFunctionEnd"""


def test_the_first_set_which_no_compiler_here_writes():
    program, source = mapped(assemble(FIRST_SET))
    [division] = [node for node in program.body.nodes() if node.op == "OpSDiv"]
    inner, outer = source.frames(division)
    assert [(s.function, s.file, s.line) for s in (inner.site, outer.site)] == [
        ("f", "old.cl", 2),
        ("k", "old.cl", 7),
    ]
    [x] = inner.variables
    assert (x.type.category, x.is_parameter) == (Category.SIGNED, True)
    assert holder(x) is program.body.parameters[0]


def mutated(code, seed):
    """Some debug records lose, gain or change operands, often for another record's id."""
    chance, binary = random.Random(seed), parse(code)
    instructions = list(binary.instructions)
    [debug_set] = [
        each.result_id
        for each in instructions
        if each.op == "OpExtInstImport" and each.operands[0] != "OpenCL.std"
    ]
    records = {
        at: each
        for at, each in enumerate(instructions)
        if each.op == "OpExtInst" and each.operands[0] == debug_set
    }
    ids = [each.result_id for each in records.values()]
    for at in chance.sample(sorted(records), len(records) // chance.choice([2, 5, 20])):
        words, own = list(records[at].operands), records[at].result_id
        word = chance.choice(
            [own, 0, 2**32 - 1, chance.randrange(binary.bound), chance.choice(ids)]
        )
        place = chance.randrange(2, len(words) + 1)
        words[place : chance.choice([place, place + 1, place + 1, None])] = [word]
        words[1] = chance.choice([words[1]] * 9 + [chance.randrange(37)])
        instructions[at] = records[at]._replace(operands=words[: chance.choice([2] + [None] * 9)])
    return binary._replace(instructions=instructions).encode()


def described(of, depth=3):
    inner = [of.element, *(member.type for member in of.members)] if depth else []
    return [of.name, of.bits, of.counts, of.enumerators, [described(t, depth - 1) for t in inner]]


@pytest.mark.parametrize(("debug_set", "level"), [("ocl-100", 2), ("nonsemantic-shader-200", 0)])
def test_bad_records_never_stop_a_run(debug_set, level):
    for seed in range(25):
        code = mutated(translated(SOURCE, debug_set, level), seed)
        ran = run(code, ROW, Out(np.int32, 1), 2, allow=["out-of-bounds"])
        assert ran.outputs[0].tolist() == [7 + 100 + 2 + 101 + 3 + 5], seed
        [finding] = ran.allowed
        assert render(finding) and as_data(finding)
        program, source = mapped(code)
        loads = [node for node in program.body.nodes() if node.op == "OpLoad"]
        frames = [frame for load in loads for frame in source.frames(load)]
        for variable in (*source.module_variables, *(v for f in frames for v in f.variables)):
            described(variable.type)
