import pytest

from tests.checks.cases import CASES, run_case, source_of

FAULTY = [name for name, case in CASES.items() if case["kind"]]


@pytest.mark.parametrize("name", FAULTY)
def test_a_faulty_kernel_is_reported_with_its_kind_alone(name, producer, level):
    kinds = {f.kind for f in run_case(name, "faulty", producer=producer, level=level).findings}
    may_vanish = level and not CASES[name]["survives_O2"]
    assert kinds == {CASES[name]["kind"]} or (may_vanish and not kinds)


@pytest.mark.parametrize("name", CASES)
def test_an_innocent_kernel_is_clean(name, producer, level):
    assert run_case(name, "fixed", producer=producer, level=level).findings == []


@pytest.mark.parametrize("name", CASES)
def test_a_seed_and_a_sub_group_size_change_no_verdict(name):
    settings = {"seed": 7, "sub_group_size": 8}
    assert run_case(name, "fixed", **settings).findings == []
    if kind := CASES[name]["kind"]:
        assert kind in {f.kind for f in run_case(name, "faulty", **settings).findings}


@pytest.mark.parametrize("name", sorted({*FAULTY} - {"race_relaxed_flag"}))
def test_a_report_names_the_marked_line(name):
    marked = {at for at, line in enumerate(source_of(name).split("\n"), 1) if "// fault" in line}
    assert marked <= {line for f in run_case(name, "faulty").findings for line in f.lines}


def test_a_gemm_without_its_second_barrier_has_one_finding_for_each_tile(producer, level):
    found = run_case("race_gemm_second_barrier", "faulty", producer=producer, level=level).findings
    assert sorted(f.memory.name for f in found) == ["faulty.ta", "faulty.tb"]
