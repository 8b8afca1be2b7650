"""A wrong decision is blamed on its condition, and a wrong build on a pass."""

import pytest

import frontends
from spirvm.binary.parser import parse
from spirvm.verify.diff.passes import TRANSLATION, first_failing_pass
from tests.support import compile_cl
from tests.verify.comparing import guilty, kernel, pair, report

BUFFERS = "global uint *a, global uint *out"
LOOP = """uint h = a[i] | 1;
    _Pragma("nounroll") for (uint k = 0; k {} (a[i] & 7) + 1; k++) h = h * 33 + k;
    out[i] = h;"""


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize(
    "body",
    ["if (a[i] > 5000) out[i] = a[i] / 3; else out[i] = ~a[i];", "if (a[i] > 5000) out[i] = 1;"],
)
def test_a_flipped_branch_is_blamed_on_its_condition(tmp_path, body, level):
    right, wrong = pair(tmp_path, BUFFERS, body, body, {"level": level}, {"level": 0})
    binary = parse(compile_cl(kernel(BUFFERS, body), level=0))
    [at] = (n for n, each in enumerate(binary.instructions) if each.op == "OpBranchConditional")
    condition, yes, no = binary.instructions[at].operands
    binary.instructions[at] = binary.instructions[at]._replace(operands=[condition, no, yes])
    wrong.write_bytes(binary.encode())
    for modules, side in (((right, wrong), -1), ((wrong, right), 0)):
        steps = guilty(report("diff", *modules)["comparisons"][0])
        assert steps[side]["instruction"].startswith(f"%{condition} = OpUGreaterThan")


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("test", ["<=", "/ 4 <"])
def test_a_wrong_trip_count_is_blamed_on_the_loops_condition(tmp_path, level, test):
    modules = pair(
        tmp_path, BUFFERS, LOOP.format("<"), LOOP.format(test), {"level": level}, {"level": 0}
    )
    assert guilty(report("diff", *modules)["comparisons"][0])[-1]["op"].startswith("OpULessThan")


def test_of_two_ways_to_widen_a_number_the_conversions_are_blamed(tmp_path):
    bodies = ["out[i] = convert_int((char)a[i]);"] * 2  # which the back end extends with zeros
    parameters = "global ulong *a, global long *out"
    modules = pair(tmp_path, parameters, *bodies, {}, {"producer": "backend", "level": 2})
    steps = guilty(report("diff", *modules, "--rounds", 1)["comparisons"][0])
    assert [step["op"] for step in steps] == ["OpSConvert", "OpUConvert"]


def test_bisection_finds_the_first_pass_that_has_an_effect(tmp_path):
    (source := tmp_path / "k.cl").write_text(kernel(BUFFERS, "out[i] = a[i] / 8;"))
    build = frontends.find_producer(), frontends.Settings(2), str(source)

    def lacks_division(module):
        return all(each.op != "OpUDiv" for each in parse(module).instructions)

    assert "instcombine" in first_failing_pass(*build, lacks_division).name.lower()
    assert first_failing_pass(*build, lambda _: True) == (TRANSLATION, 0, None)
    assert first_failing_pass(*build, lambda _: None) is None
