import re

import pytest

from spirvm.verify.diff.rounds import Settings, diff_files
from tests.support import ROOT, spirvm_command
from tests.verify.comparing import MISCOMPILES, build, guilty, kernel, pair, report

FLOATS = "global float *x, global float *y, global float *out"
INTS = "global int *x, global int *y, global int *out"
UP = "as_float(as_int({}) + {}u)"
TILTED = "(float3)(x[i], y[i], 0), (float3)(y[i], x[i] * 3, 0)"
EXACT = "#pragma OPENCL FP_CONTRACT OFF\n"


@pytest.fixture
def compare(tmp_path):
    def compare(parameters, a, b, *words, **options):
        data = report("diff", *pair(tmp_path, parameters, a, b, **options), "--rounds", 3, *words)
        return data["comparisons"][0]

    return compare


@pytest.mark.parametrize(
    ("name", "verdict", "status", "instruction"),
    [
        ("minus_one", "differ", 1, "%24 = OpSelect int %23 1 0"),
        ("saturate", "differ", 1, "%18 = OpSatConvertUToS"),
        ("pointer_table", "undefined-in-one", 3, "%39 = OpSpecConstantOp InBoundsPtrAccessChain"),
    ],
)
def test_a_real_miscompile_is_caught_and_pointed_at(name, verdict, status, instruction):
    right, wrong = (MISCOMPILES / f"{name}.{which}.spv" for which in ("right", "wrong"))
    for modules, side in (((right, wrong), -1), ((wrong, right), 0)):
        data = report("diff", *modules)
        assert (data["verdict"], data["exit_status"]) == (verdict, status)
        assert guilty(data["comparisons"][0])[side]["instruction"].startswith(instruction)
    assert f"> {instruction}" in spirvm_command("diff", right, wrong).stdout


@pytest.mark.parametrize("producers", [("translator", "backend"), ("backend", "translator")])
def test_the_workloads_agree_across_levels_and_producers(tmp_path, producers):
    source = (ROOT / "benchmarks/workloads/kernels.cl").read_text()
    a = build(tmp_path / "a.spv", source, producer=producers[0], level=0)
    b = build(tmp_path / "b.spv", source, producer=producers[1], level=2)
    comparisons = diff_files(str(a), str(b), Settings(rounds=2))["comparisons"]
    assert [(each["verdict"], each["rounds"]) for each in comparisons] == [("agree", 2)] * 12
    assert not any(each["never_ran"][0]["missed"] for each in comparisons)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("convert_float(as_int(x[i]))", "convert_float_rtz(as_int(x[i]))"),
        ("x[i] + y[i]", UP.format("x[i] + y[i]", 1)),
        ("x[i] * y[i]", UP.format("x[i] * y[i]", "(i == 77) * 1")),
        ("fma(x[i], y[i], 1.5f)", "x[i] * y[i] + 1.5f"),
        ("sqrt((double)fabs(x[i]))", UP.format("(float)sqrt((double)fabs(x[i]))", 1)),
        ("exp(x[i])", "exp(x[i]) * (1 + 0x1p-19f)"),
        ("x[i] + 0.0f", "x[i]"),
        ("x[i] / 2", "x[i] * (fabs(x[i]) < FLT_MIN ? 0 : 0.5f)"),
    ],
)
def test_an_error_just_past_the_freedom_is_a_difference(compare, a, b):
    a, b = (f"{{\n{EXACT}out[i] = {value}; }}" for value in (a, b))
    assert compare(FLOATS, a, b)["verdict"] == "differ"


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("mad(x[i], y[i], -1.5f)", "fma(x[i], y[i], -1.5f)"),
        ("mad(x[i], x[i], -x[i] * x[i]) > 0", "fma(x[i], x[i], -x[i] * x[i]) > 0"),
        ("x[i] / 3", "x[i] * (1.0f / 3)"),
        ("exp(x[i])", "exp((double)x[i])"),
        ("native_recip(1 + fabs(y[i]))", "1.0001f / (1 + fabs(y[i]))"),
        ("as_int(x[i] * NAN) >> 20", "as_int(-(x[i] * NAN)) >> 20"),
        ("fmin(x[i] * 0, 0)", "fmin(0, x[i] * 0)"),
        (f"cross({TILTED}).z", "x[i] * (x[i] * 3) - y[i] * y[i]"),
        ("(int)x[i]", "x[i] > 3e9f ? 5 : (int)x[i]"),
    ],
)
def test_legal_freedom_is_no_difference(compare, a, b):
    data = compare(FLOATS, f"out[i] = {a};", f"out[i] = {b};")
    assert data["verdict"] == "agree" and data["excused"]


@pytest.mark.parametrize(("mode", "verdict"), [("", "agree"), ("ContractionOff", "differ")])
def test_a_product_and_a_sum_fuse_only_where_the_module_allows(tmp_path, mode, verdict):
    import frontends

    body = f"{{\n{EXACT}out[i] = 1.5f - x[i] * y[i]; }}"
    a, b = pair(tmp_path, FLOATS, body, "out[i] = fma(-x[i], y[i], 1.5f);")
    text = frontends.disassemble(a.read_bytes())
    assert "ContractionOff" in text
    edited = tmp_path / "a.spvasm"
    edited.write_text(text if mode else re.sub(".*ContractionOff\n", "", text))
    assert report("diff", edited, b, "--rounds", 2)["verdict"] == verdict


def test_fast_maths_may_regroup_a_sum(compare):
    bodies = "out[i] = (x[i] + y[i]) + 0.1f;", "out[i] = x[i] + (y[i] + 0.1f);"
    assert compare(FLOATS, *bodies)["verdict"] == "differ"
    fast = compare(FLOATS, *bodies, first={"options": ["-cl-fast-relaxed-math"]})
    assert fast["verdict"] == "agree" and fast["excused"]


def test_the_order_of_atomics_is_free_but_what_they_place_is_not(compare):
    parameters = "global uint *count, global uint *out"
    place = "out[atomic_inc(count) % 256] = {};"
    reordered = "if (i % 2) { " + place.format("i") + " } barrier(0); if (i % 2 == 0) " + place
    same = compare(parameters, place.format("i"), reordered.replace("{}", "i"))
    assert same["verdict"] == "agree" and same["excused"]
    assert compare(parameters, place.format("i"), place.format("i + 1"))["verdict"] == "differ"


@pytest.mark.parametrize("ops", [("max", "xchg"), ("xchg", "max")])
def test_an_order_that_shows_in_one_module_alone_excuses_nothing(compare, ops):
    data = compare(INTS, *(f"atomic_{op}(out + i % 4, x[i]);" for op in ops))
    assert data["verdict"] == "differ"


@pytest.mark.parametrize("producer", ["backend", "translator"])
def test_the_back_ends_fma_may_be_a_product_and_a_sum(compare, producer):
    body = "float a = 0.1f, b = 0.3f; out[i] = a * b + x[i];"
    builds = {"first": {"producer": "backend"}, "second": {"producer": producer, "level": 2}}
    data = compare(FLOATS, body, body, **builds)
    assert data["verdict"] == "agree" and data["excused"]
    wrong = body + f"out[i] = {UP.format('out[i]', 1)};"
    assert compare(FLOATS, body, wrong, **builds)["verdict"] == "differ"


@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [
        ("convert_int_sat(x[i])", "convert_int(x[i])", "differ"),
        ("convert_int(x[i])", "convert_int_sat(x[i])", "agree"),
        ("(uint)x[i]", "(int)x[i]", "differ"),
        ("(int)x[i]", "(uint)x[i]", "differ"),
        (*["convert_int_sat(x[i]) + (uint)((uchar)x[i] == 7)"] * 2, "agree"),
    ],
)
def test_a_conversion_may_overflow_only_where_the_first_modules_does(compare, a, b, verdict):
    data = compare("global float *x, global int *out", f"out[i] = {a};", f"out[i] = {b};")
    assert data["verdict"] == verdict


@pytest.mark.parametrize(
    "condition",
    [
        "(x[i] & 0xffff) == 0x1234",
        "77777 == x[i] + 5",
        "x[i] >> 8 == 0xabcde",
        "x[i] == 0xdeadbeef",
        "mode != 3 && mode != 9 && mode != 40 && mode == 77",
    ],
)
def test_a_rare_branch_is_reached(compare, condition):
    bodies = (f"if ({condition}) out[i] = {n};" for n in (1, 2))
    assert compare("global uint *x, global int *out, int mode", *bodies)["verdict"] == "differ"


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("i", "get_group_id(0) * get_local_size(0) + get_local_id(0)"),
        ("get_num_groups(0)", "get_num_groups(1)"),
        ("(int)i < n", "(int)i < max(n, 1)"),
        ("(int)i < n", "(int)i < (uint)n"),
    ],
    ids=["offset", "oblong", "empty", "negative"],
)
def test_unusual_launches_are_tried(compare, a, b):
    bodies = (f"out[get_global_id(1) * 64 + i] = {value};" for value in (a, b))
    assert compare("global int *out, int n", *bodies, "--rounds", 4)["verdict"] == "differ"


@pytest.mark.parametrize("second", [{}, {"level": 2, "producer": "backend"}])
def test_a_wrong_trip_count_is_blamed_on_the_loops_test(compare, second):
    body = "uint s = 1; for (int k = 0; k OP n; k++) s = s * 3 + x[k]; out[i] = s;"
    bodies = (body.replace("OP", op) for op in ("<", "<="))
    data = compare(INTS + ", int n", *bodies, second=second)
    assert guilty(data)[0]["op"] == "OpSLessThan"


def test_a_search_for_guilt_that_is_cut_short_still_shows_the_stores(compare, monkeypatch):
    monkeypatch.setattr("spirvm.verify.diff.blame._MOST_WORK", 0)
    data = compare(INTS, "out[i] = x[i] & y[i];", "out[i] = ~(~x[i] & ~y[i]);")
    assert (data["verdict"], guilty(data)) == ("differ", [])
    assert [trail["steps"][-1]["op"] for trail in data["difference"]["trails"]] == ["OpStore"] * 2


def test_padding_is_not_compared(tmp_path):
    def module(name, body):
        source = "typedef struct { char c; int n; } S;" + kernel("global S *x, global S *out", body)
        return build(tmp_path / name, source)

    copied = module("a.spv", "out[i] = x[i];")
    members = module("b.spv", "out[i].c = x[i].c; out[i].n = x[i].n;")
    assert report("diff", copied, members, "--rounds", 2)["verdict"] == "agree"
    assert report("diff", copied, module("b.spv", "out[i].n = x[i].n;"))["verdict"] == "differ"


@pytest.mark.parametrize(
    ("parameters", "body", "ops"),
    [
        (INTS, "if (x[i] OP y[i]) out[i] = 1;", ("<", "<=", "OpSLessThanEqual")),
        (
            INTS,
            "uint v = x[i]; for (int k = 0; k < 9; k++) v = v * 5 + (v OP k); out[i] = v;",
            ("^", "|", "OpBitwiseOr"),
        ),
        (
            INTS,
            "local int t[256]; size_t me = get_local_id(0); "
            "t[me] = x[i] OP y[i]; barrier(1); out[i] = ~t[me ^ 1];",
            ("&", "^", "OpBitwiseXor"),
        ),
        (
            "global float4 *x, global float4 *out",
            "float4 v = x[i]; v.z = v.x OP v.y; out[i] = v.wzyx * v + 1;",
            ("+", "-", "OpFSub"),
        ),
    ],
)
def test_the_guilty_instruction_is_found_between_unlike_builds(compare, parameters, body, ops):
    bodies = (body.replace("OP", op) for op in ops[:2])
    data = compare(
        parameters, *bodies, first={"level": 2, "producer": "backend"}, second={"level": 0}
    )
    assert guilty(data)[1]["op"] == ops[2]


def test_the_first_difference_is_given_with_its_work_item(compare):
    data = compare(INTS, "out[i + 1] = 7;", "out[i + 1] = i < 70 ? 7 : 8;", "--global", 100)
    found = data["difference"]
    assert (found["name"], found["index"], found["values"]) == ("out", 71, [7, 8])
    assert found["differing"] == 30
    assert [item["global_id"] for item in found["work_items"]] == [[70, 0, 0]] * 2


def test_what_is_printed_is_compared(compare):
    data = compare(INTS, 'printf("%d\\n", (int)i);', 'printf("%d\\n", i == 9 ? -1 : (int)i);')
    assert (data["verdict"], data["printed"]) == ("differ", ["9", "-1"])


def test_a_float_that_may_move_does_not_excuse_the_rest_of_its_line(compare):
    line = 'if (i < 20) printf("%d %a\\n", (int)i + {}, exp(({})sin((float)i + 1)));'
    first = line.format(0, "float")
    assert compare(FLOATS, first, line.format(1, "float"))["verdict"] == "differ"
    assert compare(FLOATS, first, line.format(0, "double"))["verdict"] == "agree"


def test_agreement_names_the_blocks_that_never_ran(compare):
    body = "if (x[i] == 987654) out[i] = 1;\nif (i > 99999)\nout[i] = 2;"
    data = compare(INTS, body, body)
    [block] = data["never_ran"][0]["missed"]
    assert data["verdict"] == "agree" and [line for _, line in block["lines"]] == [5]


def test_undefined_in_both_and_in_one(compare):
    race, fine = "out[0] = get_sub_group_local_id();", "if (!i) out[0] = 0;"
    both = compare(INTS, race, race)
    assert (both["verdict"], both["made_up_fault"]) == ("undefined-in-both", False)
    one = compare(INTS, fine, race)
    assert one["verdict"] == "undefined-in-one"
    assert [[each["kind"] for each in found] for found in one["findings"]] == [[], ["data-race"]]


def test_a_promise_that_the_source_never_made_is_found(compare):
    data = compare(
        INTS, "out[i] = (uint)x[i] + y[i] + ((int)i - 1) / 999;", "out[i] = x[i] + y[i];"
    )
    assert data["verdict"] == "undefined-in-one" and guilty(data)[0]["op"] == "OpIAdd"


def test_each_kernel_has_its_verdict_and_the_gravest_counts(tmp_path):
    source = """int f(int n) { return n ? f(n - 1) : 0; }
    kernel void same(global int *p) { *p = 1; }
    kernel void recursive(global int *p) { *p = f(*p); }
    kernel void other(global int *p) { *p = N; }"""
    a, b = (build(tmp_path / f"{n}.spv", source, defines={"N": n}) for n in (1, 2))
    data = report("diff", a, b)
    verdicts = {each["kernel"]: each["verdict"] for each in data["comparisons"]}
    assert verdicts == {"same": "agree", "recursive": "unsupported", "other": "differ"}
    statuses = [report("diff", a, b, "--kernel", name)["exit_status"] for name in verdicts]
    assert (data["exit_status"], sorted(statuses)) == (1, [0, 1, 5])


def test_program_variables_start_afresh_in_every_round(tmp_path):
    counting = build(tmp_path / "a.spv", "global int n; kernel void k(global int *p) { *p = ++n; }")
    constant = build(tmp_path / "b.spv", "kernel void k(global int *p) { *p = 1; }")
    assert report("diff", counting, constant)["verdict"] == "agree"


def test_a_source_is_compared_across_levels_and_producers(tmp_path):
    source = tmp_path / "k.cl"
    source.write_text(kernel(INTS, "out[i] = x[i] + N;"))
    data = report("diff", source, "--cc", "-DN=3", "--rounds", 1)
    builds = {re.sub(r"-\d+ ", " ", name) for c in data["comparisons"] for name in c["modules"]}
    assert builds == {f"{kind} -O{n}" for kind in ("translator", "backend") for n in (0, 2)}
    assert data["verdict"] == "agree"
    assert report("diff", source)["status"] == "invalid-module"


def test_inputs_are_avoided_only_if_neither_module_would_end(tmp_path, monkeypatch):
    monkeypatch.setattr("spirvm.verify.inputs.search._TRIAL_STEPS", (3000, 9000))
    chase = "int at = i; while (x[at] != at) at = x[at]; out[i] = at;"
    data = report("diff", *pair(tmp_path, INTS, chase, chase))
    assert data["verdict"] == "agree" and "ran too long" in data["incomplete"][-1]
    bits = "for (TYPE v = x[i]; v; v >>= 1) out[i] ^= 1;"
    modules = pair(tmp_path, INTS, *(bits.replace("TYPE", of) for of in ("uint", "int")))
    for way in (1, -1):
        data = report("diff", *modules[::way], "--timeout", 1, "--rounds", 4)
        assert data["status"] == "limit-reached" and "b.spv" in data["error"]


def test_a_launch_that_never_ends_names_its_module(tmp_path):
    a, b = pair(tmp_path, "volatile global int *p", "", "while (p[i] != 77) {}")
    saved = tmp_path / "x.launch"
    data = report("diff", a, b, "zeros:i32:1", "--global=1", "--timeout=1", "--save-launch", saved)
    assert report("run", saved, "--timeout", 0.01)["status"] == "limit-reached"
    assert data["status"] == "limit-reached" and "b.spv" in data["error"]


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("saturate.right.spv", 2, "give a second module"),
        ("saturate.right.spv minus_one.wrong.spv", 2, "no kernel is in both"),
        ("saturate.right.spv missing.spv", 2, "missing.spv"),
        ("saturate.right.spv ../c_host.c", 4, "c_host.c: not a SPIR-V module"),
        ("saturate.right.spv saturate.cl", 2, "is source"),
        ("saturate.cl saturate.wrong.spv", 2, "give it alone"),
        ("saturate.right.spv saturate.wrong.spv null", 2, "takes 2 arguments"),
        ("saturate.right.spv saturate.wrong.spv --device x", 2, "one or the other"),
        ("saturate.right.spv saturate.wrong.spv --save-launch x.spv", 2, "ends in .launch"),
    ],
)
def test_bad_input_gets_its_status(monkeypatch, words, status, said):
    monkeypatch.chdir(MISCOMPILES)
    data = report("diff", *words.split())
    assert data["exit_status"] == status and said in data["error"]


def test_both_modules_flush_denormals_on_request(compare):
    """The product is 2**-140, which only a device that keeps denormals has."""
    a, b, given = "out[i] = x[i] * y[i];", "out[i] = 0;", ["f32:0x1p-70"] * 2 + ["f32:1"]
    assert compare(FLOATS, a, b, "--global", 1, *given)["verdict"] == "differ"
    assert compare(FLOATS, a, b, "--global", 1, *given, "--denormals=flush")["verdict"] == "agree"


def test_options_override_those_of_a_saved_launch(compare, tmp_path):
    a, b, given = "out[i] = x[i] * y[i];", "out[i] = 0;", ["f32:0x1p-70"] * 2 + ["f32:1"]
    compare(FLOATS, a, b, "--global", 1, *given, "--save-launch", path := tmp_path / "k.launch")
    assert report("diff", path)["verdict"] == "differ"
    assert report("diff", path, "--denormals=flush")["verdict"] == "agree"
    assert report("diff", path, "--global", 2, "--local", 1)["verdict"] == "undefined-in-both"
    assert "its own kernel" in report("diff", path, "--kernel", "other")["error"]


def test_assembly_that_is_wrong_is_named(tmp_path):
    (bad := tmp_path / "bad.spvasm").write_text("OpNonsense")
    done = spirvm_command("diff", MISCOMPILES / "minus_one.right.spv", bad)
    assert done.exit_code == 4 and "bad.spvasm: spirv-as" in done.stderr
