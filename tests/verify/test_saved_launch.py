import json
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.verify.comparing import MISCOMPILES, build, guilty, kernel, report

SAMPLE = Path(__file__).with_name("sample-1.launch")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_committed_sample_is_replayed():
    [expectation] = report("run", SAMPLE)["expectations"]
    assert expectation["first"] == {"index": [0], "got": 1.0, "expected": -1.0}
    assert report("diff", SAMPLE)["verdict"] == "differ"


def test_a_launch_is_replayed_with_every_kind_of_argument(tmp_path):
    parameters = (
        "global int *out, global S *s, global int *none, local int *t, short2 v, S one,"
        " read_only image2d_t image, sampler_t how"
    )
    body = """out[i] = s[i].n + v.y + one.n + !none + read_imagei(image, how, (int2)0).x + i;
    s[i].n = 0;"""
    module = build(
        tmp_path / "k.spv", "typedef struct { float x; int n; } S;" + kernel(parameters, body)
    )
    arguments = "zeros:i32:4 ro:mixed:f32+i32:4:7..7 null local:8 1,-2 0.5,30"
    arguments += " mixed:i32:2x2x4:100..100 nearest"
    words = f"--global 2 --offset 1 --allow read-only-write --expect out=i32:0,137,0,0 {arguments}"
    first = report("run", module, *words.split(), "--save-launch", "x.launch")
    module.unlink()
    assert first["buffers"][0]["values"] == [0, 137, 138, 0]
    assert first["exit_status"] == 1 and first["allowed"]
    assert report("run", "x.launch") == first
    assert report("run", "x.launch", "--global", 1)["exit_status"] == 0


def test_a_launch_that_times_out_is_saved(tmp_path):
    module = build(tmp_path / "k.spv", kernel("volatile global int *p", "while (!*p) {}"))
    words = "--global 1 zeros:i32:1 --timeout 0.05 --save-launch x.launch".split()
    assert (
        report("run", module, *words)["exit_status"]
        == report("run", "x.launch")["exit_status"]
        == 6
    )


@pytest.mark.parametrize(("name", "status"), [("saturate", 1), ("pointer_table", 3)])
def test_a_failure_of_diff_is_replayed(name, status):
    modules = (MISCOMPILES / f"{name}.{which}.spv" for which in ("wrong", "right"))
    first = report("diff", *modules, "--save-launch", "x.launch")
    assert report("run", "x.launch")["exit_status"] == first["exit_status"] == status
    again = report("diff", "x.launch")
    assert guilty(again["comparisons"][0]) == guilty(first["comparisons"][0])


def test_agreement_saves_nothing():
    module = ROOT / "examples/saxpy.spv"
    assert report("diff", module, module, "--save-launch", "x.launch")["saved_launch"] is None
    assert not Path("x.launch").exists()


ARRAY = {"dtype": "<f4", "shape": [1], "writeable": True, "bytes": "AAAAAA=="}


@pytest.mark.parametrize(
    ("change", "status", "said"),
    [
        ({"version": 3}, 5, "version 3"),
        ({"version": 2}, 2, "form of version 2"),
        ({"format": "other"}, 2, "not a saved launch"),
        ({"module": "!"}, 2, "damaged"),
        ({"module": "AAAA"}, 4, "not a SPIR-V module"),
        ({"kernel": "other"}, 2, "no kernel"),
        ({"global_size": None}, 2, "damaged"),
        ({"options": {"timeout": None, "seed": -1}}, 2, "seed"),
        ({"rtol": 1 << 2000}, 2, "damaged"),
        ({"arguments": []}, 2, "takes 1 argument"),
        ({"arguments": [{"array": ARRAY | {"dtype": "O"}}]}, 2, "damaged"),
        ({"arguments": [{"array": ARRAY | {"shape": [1 << 40]}}]}, 2, "damaged"),
        ({"arguments": [{"value": "00"}]}, 2, "a buffer"),
    ],
)
def test_a_damaged_file_is_refused(change, status, said):
    Path("x.launch").write_text(json.dumps(json.loads(SAMPLE.read_text()) | change))
    for command in ("run", "diff", "reduce"):
        data = report(command, "x.launch")
        assert data["exit_status"] == status and said in data["error"]
