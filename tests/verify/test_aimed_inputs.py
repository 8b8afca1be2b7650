"""The solver reaches what chance does not, and its inputs can be given again."""

import shlex

import numpy as np
import pytest

from spirvm.host.arguments import ArgumentReader
from spirvm.host.errors import BadInput
from spirvm.verify.inputs import search
from spirvm.verify.inputs.solver import asking
from tests.support import spirvm_command
from tests.verify.comparing import build, kernel, pair, report

BUFFERS = "global uint *a, global uint *b, global float *f, global int *out, uint n"
RARE = "a[i] - b[i] == 1000"


@pytest.mark.parametrize(
    ("condition", "level"),
    [
        (RARE, 0),
        ("a[i] > 100 && a[i] < 200 && (b[i] ^ 0x55aa) * 3u == 0x30003", 2),
        ("n * 7 == 0x12345", 0),
        ("f[i] * 3 > 1000.5f && f[i] * 3 < 1000.6f", 0),
        ("as_uchar4(a[i]).y * 256 + vload2(i, b).x == 0x9a5173", 2),
        ("i == 1234 && a[i] + b[i] == 77777", 2),
    ],
)
def test_a_difference_behind_a_condition_is_found_and_replays(tmp_path, condition, level):
    bodies = (f"if ({condition}) out[i] = {value};" for value in (1, 2))
    modules = pair(tmp_path, BUFFERS, *bodies, {"level": level})
    [found] = report("diff", *modules)["comparisons"]
    assert found["verdict"] == "differ" and found["difference"]["values"] == [1, 2]
    [again] = report("diff", *modules, *found["inputs"])["comparisons"]
    assert again["difference"]["index"] == found["difference"]["index"]


def test_a_condition_on_another_work_items_data_is_solved(tmp_path):
    body = """local uint t[64]; size_t l = get_local_id(0); t[l] = a[i] * 5; barrier(1);
        if (t[l ^ 1] - b[i] == 987654) out[i] = """
    assert report("diff", *pair(tmp_path, BUFFERS, body + "1;", body + "2;"))["verdict"] == "differ"


def test_a_bound_that_is_off_by_one_behind_another_condition_is_found(tmp_path):
    bodies = (f"if (a[i] * 3 {test} 123456 && {RARE}) out[i] = 1;" for test in ("<", "<="))
    assert report("diff", *pair(tmp_path, BUFFERS, *bodies))["verdict"] == "differ"


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("get_local_id(0)", "i & get_local_size(0) - 1"),
        ("get_local_size(0) / 2 != 0", "1"),
    ],
)
def test_groups_of_odd_sizes_are_tried(tmp_path, right, wrong):
    modules = pair(tmp_path, "global int *out", f"out[i] = {right};", f"out[i] = {wrong};")
    assert report("diff", *modules)["verdict"] == "differ"


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("out[0] = i;", "data-race"),
        ("t[get_local_id(0) + 1] = 1;", "out-of-bounds"),
    ],
)
def test_run_finds_a_fault_behind_a_condition(tmp_path, fault, kind):
    source = kernel(BUFFERS, f"local int t[64]; if ({RARE}) {fault}")
    data = report("run", build(tmp_path / "k.spv", source))
    again = report(*shlex.split(data["made_up"]["line"])[1:])
    for each in (data, again):
        assert (each["exit_status"], each["findings"][0]["kind"]) == (3, kind)


@pytest.mark.parametrize(
    "body",
    [
        f"if ({RARE}) out[i] = 1;",
        f"if ({RARE}) __builtin_unreachable();",
        "if (i >= n) return; barrier(1); out[i] = 1;",
    ],
)
def test_run_raises_no_false_alarm(tmp_path, body):
    assert report("run", build(tmp_path / "k.spv", kernel(BUFFERS, body)))["exit_status"] == 0


def test_work_items_share_the_scalar_that_the_solver_chose(tmp_path):
    source = kernel(BUFFERS, "if ((a[i] * 4 ^ n * 9) == 2222222) out[0] = i;")
    assert report("run", build(tmp_path / "k.spv", source))["findings"][0]["kind"] == "data-race"


def test_a_finding_that_the_solvers_inputs_may_have_caused_can_be_seen(tmp_path):
    module = build(tmp_path / "k.spv", kernel(BUFFERS, f"if ({RARE}) out[i - 1] = 1;"))
    result = spirvm_command("run", module)
    [line] = (each for each in result.stderr.splitlines() if ":@" in each)
    assert result.exit_code == 0
    assert report(*shlex.split(line)[1:])["findings"][0]["kind"] == "out-of-bounds"


def test_a_search_that_fails_says_why(tmp_path, monkeypatch):
    never = build(tmp_path / "never.spv", kernel(BUFFERS, "if (a[i] * 2 == 7) out[i] = 1;"))
    rare = build(tmp_path / "rare.spv", kernel(BUFFERS, f"if ({RARE}) out[i] = 1;"))
    assert "the solver found no way" in spirvm_command("diff", never, never).stdout
    assert report("diff", rare, rare)["incomplete"] == []
    monkeypatch.setattr(asking, "_EFFORT", 1)
    assert "the solver gave up" in spirvm_command("diff", rare, rare).stdout
    monkeypatch.setattr(search, "find_spec", lambda _: None)
    assert "spirvm[solver]" in spirvm_command("diff", rare, rare).stdout
    assert "spirvm[solver]" in spirvm_command("run", rare).stderr


def test_single_numbers_of_a_generated_buffer_can_be_set():
    buffer = ArgumentReader().buffer
    assert buffer("arange:i32:2x2:@3=-7,0=9", None).tolist() == [[9, 1], [2, -7]]
    records = buffer("mixed:f32+u8:2:5:1..1:@2=inf,3=200", None)
    assert records.tolist() == [(1, 1), (np.inf, 200)]
    for changes in ("4=1", "0=256", "x=1", "0", ""):
        with pytest.raises(BadInput):
            buffer(f"zeros:u8:4:@{changes}", None)
