import itertools
import json

import pytest

from spirvm.lanes.grid import Grid
from spirvm.verify.inspect.trace import item_number
from tests.support import ROOT, compile_cl, spirvm_command
from tests.verify.modules import module

LOOP = """int twice(int v) { return 2 * v; }
kernel void k(global int *out) {
    int i = get_global_id(0), s = 0;
    for (int j = 0; j < i % 4; j++)
        s += twice(j);
    if (i > 1000)
        s = -1;
    out[i] = s;
}"""
# The odd work-items add 1 to their element.
ODD = {
    "decorations": "OpDecorate %id BuiltIn GlobalLinearId",
    "interface": "%id",
    "types": "%input = OpTypePointer Input %long; %id = OpVariable %input Input",
    "body": "%i = OpLoad %long %id; %low = OpBitwiseAnd %long %i %one;"
    " %odd = OpIEqual %bool %low %one; OpBranchConditional %odd %then %end;"
    " %then = OpLabel; %q = OpPtrAccessChain %global %p %i; %x = OpLoad %int %q;"
    " %y = OpIAdd %int %x %Device; OpStore %q %y; OpBranch %end; %end = OpLabel",
}


@pytest.fixture
def report(tmp_path):
    def report(command, source, *words, status=0, **options):
        data = module(**source) if isinstance(source, dict) else compile_cl(source, **options)
        (tmp_path / "k.spv").write_bytes(data)
        done = spirvm_command(command, tmp_path / "k.spv", *words, "--json")
        assert done.exit_code == status, done.output
        assert spirvm_command(command, tmp_path / "k.spv", *words).exit_code == status
        return json.loads(done.stdout)

    return report


def values(trace, op):
    return [step["value"] for step in trace["steps"] if step["op"] == op]


def stores(trace):
    steps = (step for step in trace["steps"] if step["op"] == "OpStore")
    return [[operand["value"] for operand in step["operands"]] for step in steps]


def test_a_trace_holds_only_the_path_of_its_work_item(report):
    line = ["--global", 4, "i32:5,6,7,-8"]
    taken, skipped = (report("trace", ODD, *line, "--item", item) for item in (3, 2))
    assert [(step["op"], step["value"]) for step in skipped["steps"]] == [
        ("OpLoad", 2),
        ("OpBitwiseAnd", 0),
        ("OpIEqual", False),
        ("OpBranchConditional", None),
        ("OpReturn", None),
    ]
    assert stores(taken) == [["&(argument 0)+12", -7]]


def test_a_trace_follows_loops_and_calls_in_a_later_batch(report):
    trace = report("trace", LOOP, "--global", 70_000, "zeros:i32:70000", "--item", 69_999)
    assert values(trace, "OpIMul") == [0, 2, 4]
    assert {(s["function"], s["line"]) for s in trace["steps"] if s["op"] == "OpIMul"} == {
        ("twice", 1)
    }
    assert stores(trace) == [["&out+279996", -1]]


def test_a_work_item_is_found_in_a_ragged_grid_with_an_offset():
    grid = Grid((5, 3, 2), (2, 2, 2), (10, 0, 7), 32)
    for place in itertools.product(range(10, 15), range(3), range(7, 9)):
        assert grid.work_item(item_number(grid, place)).global_id == place


def test_a_work_item_outside_the_launch_is_refused(report):
    error = report("trace", ODD, "--global", 4, "zeros:i32:4", "--item", 4, status=2)["error"]
    assert "go from 0 to 3" in error


def test_values_are_shown_as_their_instructions_read_them(report):
    source = """kernel void k(global float4 *f, global uint *u) {
        float4 v; v.x = 0.1f; v.y = INFINITY; v.z = -0.0f;
        *f = v;
        u[0] = u[0] / u[1];
    }"""
    trace = report("trace", source, "--global", 1, "zeros:f32:4", "u32:4294967295,1")
    assert str(stores(trace)[0]) == str(["&f", [0.1, "inf", -0.0, "undefined"]])
    assert values(trace, "OpUDiv") == [4294967295]


def test_inputs_that_are_left_out_are_made_up(report):
    trace = report("trace", LOOP, "--item", 3)
    assert stores(trace) == [["&out+12", 6]] and trace["made_up"]["faults"] == []


SPIN = "kernel void k(volatile global int *p) { while (*p == 0); }"


def test_an_endless_kernel_is_traced_up_to_the_limit(report):
    trace = report("trace", SPIN, "--global", 1, "i32:0", "--limit", 50, status=6)
    assert len(trace["steps"]) == 50 and "--limit" in trace["stopped"]


def test_a_profile_outlives_a_timeout(report):
    profile = report("profile", SPIN, "--global", 1, "i32:0", "--timeout", 0.05, status=6)
    assert max(block["entries"] for block in profile["blocks"]) > 1


def test_findings_come_with_the_trace(report):
    trace = report("trace", ODD, "--global", 4, "zeros:i32:3", "--item", 3, status=3)
    assert {finding["kind"] for finding in trace["findings"]} == {"out-of-bounds"}
    assert stores(trace) == [["&(argument 0)+12", 1]]


@pytest.mark.parametrize("options", [(), ("--seed", 3), ("--checks", "none")])
def test_counts_are_those_worked_out_from_the_assembly(report, options):
    profile = report("profile", ODD, "--global", 64, "zeros:i32:64", *options)
    assert profile["instructions"] == 64 * 4 + 32 * 5 + 64
    assert (profile["opcodes"]["OpLoad"], profile["opcodes"]["OpStore"]) == (96, 32)
    assert [(b["entries"], b["occupancy"]) for b in profile["blocks"]] == [
        (64, 1),
        (32, 0.5),
        (64, 1),
    ]
    assert profile["occupancy"] == 480 / 640
    [memory] = profile["memory"]
    assert (memory["read"], memory["written"], memory["accesses"]) == (128, 128, 64)


def test_sub_groups_of_one_are_always_full(report):
    line = ["--global", 64, "zeros:i32:64", "--sub-group-size", 1]
    assert report("profile", ODD, *line)["occupancy"] == 1


@pytest.mark.parametrize("items", [1, 8])
def test_traffic_is_counted_in_every_address_space(report, items):
    source = """int pick(int i) { int own[2]; own[0] = i; own[1] = 1; return own[i & 1]; }
    kernel void k(global int *sum, constant short *in, local long *tile) {
        int i = get_local_id(0);
        tile[i] = in[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        atomic_add(sum, tile[0] + pick(i));
    }"""
    line = ["--global", items, "i32:0", "zeros:i16:8", "local:64"]
    memory = report("profile", source, *line)["memory"]
    assert {m["space"]: [m[k] / items for k in ("read", "written", "updated")] for m in memory} == {
        "global": [0, 0, 4],
        "constant": [2, 0, 0],
        "local": [8, 8, 0],
        "private": [4, 8, 0],
    }


def test_enqueued_blocks_are_counted():
    line = ["profile", ROOT / "examples/halve.spv", "--global", 1, "arange:i32:8", 8, "--json"]
    blocks = json.loads(spirvm_command(*line).stdout)["blocks"]
    assert (
        next(b for b in blocks if b["function"] == "__halve_block_invoke")["entries"] == 4 + 2 + 1
    )


def test_lcov_has_functions_branches_and_lines(report, tmp_path):
    report("profile", LOOP, "--global", 8, "zeros:i32:8", "--lcov", tmp_path / "k.info")
    _, source, *records = (tmp_path / "k.info").read_text().split()
    assert source.startswith("SF:") and source.endswith("program.cl")
    # Eight work-items go round the loop 0, 1, 2, 3, 0, 1, 2 and 3 times.
    assert " ".join(records) == (
        "FN:1,twice FN:3,k FNDA:12,twice FNDA:8,k FNF:2 FNH:2"
        " BRDA:4,0,0,12 BRDA:4,0,1,8 BRDA:6,1,0,0 BRDA:6,1,1,8 BRF:4 BRH:3"
        " DA:1,12 DA:3,8 DA:4,20 DA:5,12 DA:6,8 DA:7,0 DA:8,8 DA:9,8 LF:8 LH:7 end_of_record"
    )


def test_lcov_needs_lines_and_never_replaces_an_input(report, tmp_path):
    line = ["--global", 4, "zeros:i32:4", "--lcov"]
    assert "no source lines" in report("profile", ODD, *line, tmp_path / "i", status=2)["error"]
    assert "input" in report("profile", LOOP, *line, tmp_path / "k.spv", status=2)["error"]
    assert not (tmp_path / "i").exists()
