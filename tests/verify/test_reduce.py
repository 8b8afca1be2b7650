import random
import subprocess
import sys
from pathlib import Path

import pytest

import frontends
from spirvm.binary import parse
from spirvm.verify.diff import device
from spirvm.verify.diff.judge import outputs_of
from spirvm.verify.reduce.search import Reducer
from spirvm.verify.subject import Subject
from tests.support import spirvm_command
from tests.verify.comparing import MISCOMPILES, build, guilty, kernel, pair, report


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scrambler(statements, planted):
    """Every statement feeds the result, through branches, loops and a call."""
    chance, lines = random.Random(1), []
    for n in range(statements):
        a, b, c = chance.sample("abcd", 3)
        shift, factor = chance.randrange(1, 9), chance.randrange(3, 999, 2)
        line = f"{a} = ({a} {chance.choice('+^-')} {b} >> {shift}) * {factor} + {c};"
        if n % 12 == 5:
            line = f"if ({b} & {1 << shift}) {{ {line} side[i] += {a}; }}"
        if n % 40 == 7:
            line = f"for (uint k = 0; k < ({c} & 3); k++) {a} = twist({a}) ^ in[k];"
        lines.append(planted if n == statements // 2 else line)
    body = "uint a = in[i], b = in[i + 1], c = in[i + 2], d = i;\n{}\nout[i] = a ^ b ^ c ^ d;"
    parameters = "global const uint *in, global uint *out, global uint *side"
    return "uint twist(uint x) { return x * 33; }\n" + kernel(
        parameters, body.format("\n".join(lines))
    )


@pytest.mark.parametrize(
    ("statements", "first", "second"),
    [
        (90, {"level": 2}, {"level": 2}),
        (80, {"level": 0}, {"level": 2, "producer": "backend"}),
    ],
    ids=["twins", "unlike"],
)
def test_a_planted_miscompile_is_cut_from_1000_instructions_to_under_60(
    tmp_path, statements, first, second
):
    a = build(tmp_path / "a.spv", scrambler(statements, "a += b >> 7;"), lines=False, **first)
    b = build(tmp_path / "b.spv", scrambler(statements, "a += (int)b >> 7;"), lines=False, **second)
    data = report("reduce", a, b)
    assert min(data["before"]["instructions"]) >= 1000 and data["exit_status"] == 0
    assert data["after"]["work_items"] == 1
    for path in data["modules"]:
        assert len(parse(Path(path).read_bytes()).instructions) < 60
        assert frontends.validate(Path(path).read_bytes()) is None
    [again] = report("diff", "reduced.launch")["comparisons"]
    assert again["verdict"] == "differ"
    assert [step["op"] for step in guilty(again)] == [
        "OpShiftRightLogical",
        "OpShiftRightArithmetic",
    ]


def test_modules_that_part_at_unlike_instructions_keep_their_meaning(tmp_path):
    loop = "uint h = 1; for (int k = 0; k {} (x[i] & 3); k++) h = h * 31 + k; out[i] = h;"
    parameters = "global uint *x, global uint *out"
    bodies = (loop.format(op) for op in ("<", "<="))
    modules = pair(tmp_path, parameters, *bodies, {"level": 0}, {"level": 2})
    assert "reduce their source" in spirvm_command("reduce", *modules, "--rounds", 1).stdout
    for before, after in zip(modules, ("reduced.a.spv", "reduced.b.spv"), strict=True):
        assert report("diff", before, after, "--rounds", 2, "--timeout", 10)["verdict"] == "agree"
        assert Path(after).stat().st_size < before.stat().st_size


def test_an_invalid_module_that_is_tolerated_is_reduced():
    right, wrong = (MISCOMPILES / f"pointer_table.{which}.spv" for which in ("right", "wrong"))
    assert frontends.validate(right.read_bytes())
    data = report("reduce", right, wrong, "-o", "x.launch")
    assert all(map(int.__lt__, data["after"]["instructions"], data["before"]["instructions"]))
    [again] = report("diff", "x.launch")["comparisons"]
    assert again["verdict"] == "undefined-in-one"
    assert guilty(again)[0]["op"] == "OpInBoundsPtrAccessChain"


def test_one_module_keeps_its_fault_and_gains_no_other(tmp_path):
    body = """local int t[64]; size_t me = get_local_id(0); int d = 1 + (x[i] & 7);
    for (int k = 0; k < 3; k++) out[i] ^= x[k] / d;
    t[me] = 0; barrier(1); t[me] = 5 / d; out[i] ^= t[me ^ 1];"""
    data = report(
        "reduce", build(tmp_path / "k.spv", kernel("global int *x, global int *out", body))
    )
    assert data["after"]["work_items"] == 2
    assert data["after"]["instructions"][0] < data["before"]["instructions"][0] / 3
    assert [finding["kind"] for finding in report("run", "reduced.launch")["findings"]] == [
        "data-race"
    ]


def test_an_interrupted_reduction_keeps_what_it_has(monkeypatch):
    def interrupt(self):
        raise KeyboardInterrupt

    monkeypatch.setattr(Reducer, "_lighten", interrupt)
    data = report(
        "reduce", *(MISCOMPILES / f"saturate.{which}.spv" for which in ("right", "wrong"))
    )
    assert (data["exit_status"], data["after"]["work_items"]) == (130, 1)
    assert report("diff", "reduced.launch")["verdict"] == "differ"


TERMINATING = """
import os, signal, sys
from spirvm.commands import main
from spirvm.verify.reduce.search import Reducer
owner, name = {}
real = getattr(owner, name)
def terminate(*given):
    setattr(owner, name, real)
    os.kill(os.getpid(), signal.SIGTERM)
    return real(*given)
setattr(owner, name, terminate)
main()
"""


@pytest.mark.parametrize("when", ["Reducer, '_lighten'", "os, 'fsync'"], ids=["reducing", "saving"])
def test_a_terminated_reduction_writes_what_it_has_and_nothing_else(tmp_path, when):
    modules = (MISCOMPILES / f"saturate.{which}.spv" for which in ("right", "wrong"))
    line = [sys.executable, "-c", TERMINATING.format(when), "reduce", *modules]
    done = subprocess.run(line, capture_output=True, text=True, timeout=100)
    assert done.returncode == 143 and "work-items: 256 -> 1" in done.stdout
    written = sorted(path.name for path in tmp_path.iterdir())
    assert written == ["reduced.a.spv", "reduced.b.spv", "reduced.launch"]
    assert report("diff", "reduced.launch")["verdict"] == "differ"


def test_the_work_on_loops_is_bounded_by_a_count(monkeypatch, tmp_path):
    monkeypatch.setattr("spirvm.verify.reduce.search._WORK", 1500)
    body = "float s = 0; for (int k = 0; k < 30; k++) s = s * 0.5f OP x[k]; out[i] = s;"
    modules = pair(
        tmp_path, "global float *x, global float *out", *(body.replace("OP", o) for o in "+-")
    )
    first, again, more = (report("reduce", *modules, "--effort", n) for n in (1, 1, 6))
    assert first == again and not first["complete"]
    assert first["comparison"]["verdict"] == report("diff", "reduced.launch")["verdict"] == "differ"
    assert more["after"]["instructions"] < first["after"]["instructions"]


def test_a_difference_from_a_device_is_reduced_and_replayed(monkeypatch, tmp_path):
    def with_signed_shifts(subject, launch, _):
        binary = parse(subject.code)
        wrong = [
            each._replace(op=each.op.replace("ShiftRightLogical", "ShiftRightArithmetic"))
            for each in binary.instructions
        ]
        seen = Subject("", binary._replace(instructions=wrong).encode()).watch(launch)
        return device.Answer(outputs_of(seen), "sloppy", 32, frozenset())

    monkeypatch.setattr(device, "run_on_device", with_signed_shifts)
    body = "uint v = x[i] * 3 + y[i]; y[i] = v ^ 5; if (v & 1) x[i] = (v >> 7) + 1;"
    module = build(tmp_path / "k.spv", kernel("global uint *x, global uint *y", body))
    data = report("reduce", module, "--device", "any")
    ops = [each.op for each in parse(Path("reduced.spv").read_bytes()).instructions]
    assert (
        data["complete"]
        and len(ops) < 40
        and "OpShiftRightLogical" in ops
        and "OpBitwiseXor" not in ops
    )
    assert (data["after"]["work_items"], data["comparison"]["modules"][1]) == (1, "sloppy")
    assert report("diff", "reduced.launch")["verdict"] == "differ"


def test_there_must_be_a_failure_and_no_input_is_overwritten():
    right = MISCOMPILES / "saturate.right.spv"
    for words in ([right], [right, right]):
        assert "nothing to reduce" in report("reduce", *words)["error"]
    Path("reduced.b.spv").write_bytes((MISCOMPILES / "saturate.wrong.spv").read_bytes())
    assert "also an input" in report("reduce", right, "reduced.b.spv")["error"]
    assert not Path("reduced.launch").exists()
