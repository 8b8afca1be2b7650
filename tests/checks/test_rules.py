"""Rules for deliberate findings, and files of them."""

import pytest

from spirvm.diagnostics import Finding, Kind, Place, Site, Step
from spirvm.diagnostics.policy import is_allowed, parse_allowances
from spirvm.diagnostics.suppressions import read_suppressions
from spirvm.runtime.settings import read_settings


def finding(variable="a"):
    caller = Site("slope", "", file="/src/app/slope.cl", line=6)
    site = Site("_ZN2ns2atIifEEfi", "", file="/src/lib/at.h", line=1, callers=(caller,))
    place = Place(variable, "", "global", 32, 32, 4, 0)
    return Finding(Kind.OUT_OF_BOUNDS, "entry", "", (Step("read", site),), place)


@pytest.mark.parametrize(
    "rest",
    "|:|:a|:0|@entry|@slo*|@at.h|@lib/*.h|@/src/app/*|:a@slope|:0@*|@ns::at<int, float>|@ns::at*"
    "|@_ZN2ns*| : a @ slope|:@slope| : @ *.cl".split("|"),
)
def test_a_rule_covers(rest):
    assert is_allowed(finding(), parse_allowances([f"out-of-bounds{rest}"]))
    assert not is_allowed(finding(), parse_allowances([f"data-race{rest}"]))


@pytest.mark.parametrize(
    "rest", ":b :* :a@ :@ :@scale @slop @t.h @Slope :b@slope :a@scale @[".split()
)
def test_a_rule_does_not_cover(rest):
    assert not is_allowed(finding(), parse_allowances(f"out-of-bounds{rest}"))


@pytest.mark.parametrize("name", ["x@y", "@x", "x@", "x@y@z"])
def test_a_variable_may_hold_an_at_sign(name):
    for rest, covers in (name, True), (f"{name}@slope", True), (f"{name}@scale", False):
        assert is_allowed(finding(name), parse_allowances(f"out-of-bounds:{rest}")) == covers


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "latin-1"])
def test_a_file_reads_alike_from_any_editor(tmp_path, end, encoding):
    lines = ["data-race:x", " # café", "", "\tmisaligned@f<a, b>::{lambda()#1}  # why ", " "]
    (path := tmp_path / "rules").write_bytes(end.join(lines).encode(encoding))
    rules = read_suppressions(path)
    assert {str(rule): where for rule, where in rules.items()} == {
        "data-race:x": f"{path}:1",
        "misaligned@f<a, b>::{lambda()#1}": f"{path}:4",
    }
    given = read_settings({"SPIRVM_SUPPRESSIONS": str(path)}).options.allow
    assert given - read_settings({}).options.allow == set(rules)


@pytest.mark.parametrize(
    ("text", "error"),
    [("\nraces@k", "rules:2: 'races' is not a kind"), ("data-race@", "rules:1: .* no pattern")],
)
def test_a_bad_rule_is_refused_by_its_line(tmp_path, text, error):
    (tmp_path / "rules").write_text(text)
    with pytest.raises(ValueError, match=error):
        read_suppressions(tmp_path / "rules")
    with pytest.raises(ValueError, match="absent: No such file"):
        read_suppressions(tmp_path / "absent")
