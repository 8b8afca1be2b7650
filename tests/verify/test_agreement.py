"""`diff` agrees only where it should, in either order, and says what it left uncompared."""

import json
import random

import pytest

import frontends
from spirvm.verify.diff import elements
from tests.support import spirvm_command
from tests.verify.comparing import build, kernel, pair, report

FLOATS = "global const char *x, global float *out"
# Values of at most 3 or so, each with another tolerance. The last few are unstable.
FREE = [
    "exp(sin(v)) * log(3 + cos(v)) * sqrt(2 + sin(v)) / (4 + cos(v))",
    "native_sin(v) + native_recip(2 + v * v)",
    "mad(v, 0.01f, 0.3f) / 3",
    "dot((float2)(sin(v), cos(v)), (float2)(0.3f, 0.7f))",
    "sin(v) * sin(v) + cos(v) * cos(v) - 1",
    "sqrt(exp(v / 64) * exp(-v / 64) - 1)",
    "floor(exp(log(2 + v * v)) - v * v)",
]
WRONG = ["1e3f", "-1e3f", "1e30f", "INFINITY"]


@pytest.fixture
def both_ways(tmp_path):
    def compare(parameters, a, b, *words, **options):
        modules = pair(tmp_path, parameters, a, b, **options)
        one, other = (
            report("diff", *modules[::way], "--rounds", 1, *words)["comparisons"][0]
            for way in (1, -1)
        )
        same = ("verdict", "uncompared", "excused")
        assert [one[key] for key in same] == [other[key] for key in same]
        return one

    return compare


def first_line(tmp_path, *words):
    modules = (tmp_path / name for name in ("a.spv", "b.spv"))
    return spirvm_command("diff", *modules, "--rounds", 1, *words).stdout.splitlines()[0]


@pytest.mark.parametrize("value", FREE)
def test_a_planted_difference_far_beyond_any_tolerance_is_caught_in_both_orders(tmp_path, value):
    chance = random.Random(value)
    body = "float v = x[i], y = {}; y = isnan(y) ? 0 : y; out[i] = {};"
    options = {"options": ["-cl-unsafe-math-optimizations"] * chance.randrange(2)}
    item, wrong = chance.randrange(256), chance.choice(WRONG[: 4 - len(options["options"])])
    planted = f"i == {item} ? {wrong} : y"
    modules = pair(tmp_path, FLOATS, *(body.format(value, y) for y in ("y", planted)), options)
    for way in (1, -1):
        found = report("diff", *modules[::way], "--rounds", 1)["comparisons"][0]["difference"]
        assert (found["index"], found["differing"]) == (item, 1)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (f"v > 0 ? {FREE[0]} : 0", FREE[0]),
        (FREE[4], "NAN"),
        (FREE[5], "2.5f"),  # a rerun's NaN is no distance
    ],
)
def test_zero_and_nan_excuse_nothing(both_ways, a, b):
    data = both_ways(FLOATS, *(f"float v = x[i]; out[i] = {value};" for value in (a, b)))
    assert data["verdict"] == "differ"


@pytest.mark.parametrize("value", [FREE[4], f"1 / ({FREE[4]})", f"sqrt({FREE[4]})"])
def test_what_is_too_unstable_to_compare_is_said_on_the_first_line(both_ways, tmp_path, value):
    exact = value.replace("sin(v) * sin(v) + cos(v) * cos(v)", "(float)(S * S) + C * C")
    start = "float v = x[i], C = cos((double)v); double S = sin((double)v);"
    data = both_ways(FLOATS, *(f"{start} out[i] = {each};" for each in (value, exact)))
    assert data["verdict"] == "agree"
    assert data["uncompared"] and f"incomplete: {data['uncompared']} elem" in first_line(tmp_path)


def test_an_arbitrary_result_is_counted_as_uncompared(tmp_path):
    bodies = (f"out[i] = i < 3 ? {value} : 0;" for value in ("(int)(x[i] + 1e20f)", "5"))
    data = report("diff", *pair(tmp_path, FLOATS.replace("float", "int"), *bodies), "--rounds", 1)
    assert (data["verdict"], data["comparisons"][0]["uncompared"]) == ("agree", 3)
    assert data["summary"] == "agree, but incomplete"
    assert "3 elements not compared" in first_line(tmp_path)


def test_a_full_agreement_has_no_reservation(both_ways, tmp_path):
    data = both_ways(FLOATS, "out[i] = x[i] / 3.0f;", "out[i] = x[i] * (1.0f / 3);")
    assert (data["verdict"], data["incomplete"]) == ("agree", []) and data["excused"]
    assert first_line(tmp_path).endswith("in 1 round")


@pytest.mark.parametrize(("factor", "verdict"), [("1", "agree"), ("1.01f", "differ")])
@pytest.mark.parametrize("form", ["%a", "%.9f"])
def test_a_printed_float_has_its_tolerance_and_no_more(both_ways, form, factor, verdict):
    line = f'if (i < 20) printf("y={form}\\n", (float)exp(({{}})sin((float)i + 1)) * {{}});'
    data = both_ways(FLOATS, line.format("float", 1), line.format("double", factor))
    assert data["verdict"] == verdict


@pytest.mark.parametrize("ending", ["", "\\r", "\\n\\n"])
def test_how_a_line_ends_is_compared(both_ways, ending):
    data = both_ways(FLOATS, *(f'if (!i) printf("a{end}");' for end in ("\\n", ending)))
    assert data["verdict"] == "differ"


def test_a_scalar_that_is_stored_in_supposed_padding_is_compared(both_ways):
    body = "out[i].xy = 1; ((global float *)out)[4 * i + 3] = {};"
    assert both_ways("global float3 *out", body.format(1), body.format(2))["verdict"] == "differ"
    assert both_ways("global float3 *out", body.format(1), "out[i].xy = 1;")["uncompared"] > 200


@pytest.mark.parametrize(("level", "verdict"), [(0, "differ"), (2, "agree")])
def test_undefined_bytes_excuse_only_what_the_source_may_leave_so(tmp_path, level, verdict):
    def module(name, body, level):
        source = "typedef struct { int a, b; } S;" + kernel("global S *out", body)
        return build(tmp_path / name, source, level=level)

    whole = module("a.spv", "S s; s.a = 1; s.b = 7; out[i] = s;", level)
    partial = module("b.spv", "S s; s.a = 1; out[i] = s;", 0)
    for modules in ((whole, partial), (partial, whole)):
        [data] = report("diff", *modules, "--rounds", 1)["comparisons"]
        assert (data["verdict"], data["uncompared"]) == (verdict, 256 * (verdict == "agree"))


@pytest.mark.parametrize(
    ("parameters", "body"),
    [
        ("write_only pipe int out", "int n = i + N; write_pipe(out, &n);"),
        ("write_only image1d_t out", "write_imagei(out, (int)i, (int4)(N));"),
    ],
)
def test_pipes_and_images_are_compared(both_ways, parameters, body):
    assert both_ways(parameters, *(body.replace("N", n) for n in "15"))["verdict"] == "differ"


def test_a_difference_past_the_first_window_has_its_work_item(both_ways):
    last = elements.WINDOW // 4 + 100
    body = f"out[i] = i == {last} ? N : as_float(0x7fc00000 + N);"
    bodies = (body.replace("N", n) for n in "12")
    found = both_ways(FLOATS, *bodies, "--global", last + 1)["difference"]
    assert (
        [item["global_id"][0] for item in found["work_items"]] == [found["index"]] * 2 == [last] * 2
    )


def test_what_no_round_could_show_is_said(tmp_path):
    for name in "ab":
        source = "global int n; kernel void k(global int *p) { n = N; if (*p == *p + 1u) *p = 0; }"
        build(tmp_path / f"{name}.spv", source, defines={"N": ord(name)})
    assert "2 blocks never ran; what is left in program-scope variables" in first_line(tmp_path)
    pair(
        tmp_path,
        "global float *x, global int *out",
        *(f"out[i] = convert_int{s}(x[i]);" for s in ("", "_sat")),
    )
    assert "only B saturates" in first_line(tmp_path)


def test_a_check_that_gave_up_is_said(tmp_path, monkeypatch):
    monkeypatch.setattr("spirvm.lanes.launch._MOST_FINDINGS", 1)
    body = "out[i] = 1 / (x[i] & 0) + 2 / (x[i] & 0);"
    modules = pair(tmp_path, FLOATS, body, body)
    data = report("diff", *modules, "--rounds", 1, "--allow", "division-by-zero")
    assert data["verdict"] == "agree" and "findings are kept" in data["incomplete"][0]
    assert "findings are kept" in first_line(tmp_path, "--allow", "division-by-zero")


def test_a_device_is_not_said_to_have_undefined_behaviour(tmp_path):
    module = build(tmp_path / "k.spv", kernel("global int *out", "out[0] = get_local_id(0);"))
    data = report("diff", module, "--device", "any")
    assert (data["verdict"], data["exit_status"]) == ("undefined", 3)
    assert "both" not in json.dumps(data) + spirvm_command("diff", module, "--device", "any").stdout


def _crash(_):
    raise frontends.ToolFailed("clang crashed with signal 11")


def _refuse(_):
    raise frontends.ToolFailed("k.cl:1:1: error: not today")


def _truncate(compiled):
    return compiled._replace(module=compiled.module[:-8])


@pytest.mark.parametrize("bad", [0, 2], ids=["reference", "other"])
@pytest.mark.parametrize(
    ("spoil", "verdict", "status"),
    [
        (_crash, "compiler-crashed", 4),
        (_refuse, "build-refused", 5),
        (_truncate, "invalid-module", 4),
    ],
)
def test_one_bad_build_does_not_stop_the_others(tmp_path, monkeypatch, bad, spoil, verdict, status):
    compile_file, calls = frontends.compile_file, iter(range(99))

    def spoiled(*given):
        return spoil(compile_file(*given)) if next(calls) == bad else compile_file(*given)

    monkeypatch.setattr(frontends, "compile_file", spoiled)
    (tmp_path / "k.cl").write_text(kernel("global int *out", "out[i] = i;"))
    data = report("diff", tmp_path / "k.cl", "--rounds", 1)
    assert sorted(each["verdict"] for each in data["comparisons"]) == ["agree", "agree", verdict]
    assert (data["verdict"], data["exit_status"]) == (verdict, status)


def test_a_build_that_never_ends_does_not_stop_the_others(tmp_path, monkeypatch):
    monkeypatch.setattr("spirvm.verify.inputs.search._TRIAL_STEPS", (3000, 3000))
    body = "#ifdef __OPTIMIZE__\nwhile (p[i] + 1u != p[i]) {}\n#endif"
    (tmp_path / "k.cl").write_text(kernel("volatile global int *p", body))
    saved = tmp_path / "x.launch"
    data = report(
        "diff", tmp_path / "k.cl", "--rounds", 1, "--timeout", 0.5, "--save-launch", saved
    )
    assert [each["verdict"] for each in data["comparisons"]] == [
        "limit-reached",
        "agree",
        "limit-reached",
    ]
    assert data["exit_status"] == 6 and saved.exists()


@pytest.mark.parametrize(
    ("start", "options"),
    [('#define H "n.h"\n#include H\n', []), ("", ["--cc", "-include n.h"])],
    ids=["macro", "option"],
)
def test_a_corpus_keeps_no_verdict_on_a_header_that_it_cannot_see(
    tmp_path, monkeypatch, start, options
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.cl").write_text(start + "kernel void k(global int *p) { *p = N; }")
    statuses = []
    for header in ("#define N 1", "#ifdef __OPTIMIZE__\n#define N 2\n#else\n#define N 1\n#endif"):
        (tmp_path / "n.h").write_text(header)
        data = report("diff", "k.cl", "--rounds", 1, "--results", "r.jsonl", *options)
        statuses.append(data["exit_status"])
    assert statuses == [0, 1]


def test_check_does_not_vouch_for_the_functions_of_a_library(tmp_path):
    library = build(tmp_path / "f.spv", "int f(int n) { return n ? f(n - 1) + 1 : 0; }")
    assert report("check", library)["incomplete"]
    assert spirvm_command("check", library).stdout.startswith("valid, but it has no kernel")
