"""A seeded slice of the fuzzing. `python -m tools.fuzz` is the long run."""

import os
from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import spirvm
from spirvm.binary import parse
from tests.support import ROOT, spirvm_command
from tools.fuzz import dap, modules, scripts, suppressions
from tools.fuzz.campaign import FAILED, Campaign, Target, case, outcomes
from tools.fuzz.seeds import compiled

SEEDED = settings(
    derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
SAXPY = ROOT / "examples" / "saxpy.spv"
PIECES = "zeros arange random raw ro value local null f32 u8 i64 f16 x y a 0 1 4 -1 1e9 0x10 nan"
PIECES = [*PIECES.split(), *":::,,=x.- \n\x1b\0é٣", "9" * 30, "9" * 5000, ".npy", ".csv"]
WORDS = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)
FORMS = st.tuples(*(st.sampled_from(PIECES[a:b]) for a, b in ((0, 7), (8, 12))), WORDS)
ARGUMENTS = WORDS | FORMS.map(":".join)


def test_mutated_modules_give_only_our_own_errors():
    target = modules.TARGET._replace(attempt=modules.attempt)
    results = Counter(outcomes(target, {"": [*compiled("tests/semantics", "examples")]}, 1200))
    assert results["ran"] > 200 and results["loading: InvalidModule"] > 200


@pytest.mark.parametrize(
    ("parser", "count", "usual"),
    [
        (suppressions, 100, {"refused", "allows the finding"}),
        (scripts, 12, {"status 3"}),
        (dap, 12, {"most requests succeeded"}),
    ],
)
def test_mutated_input_gives_only_our_own_errors(parser, count, usual):
    assert usual <= set(outcomes(parser.TARGET, parser.TARGET.seeds(), count))


def test_a_campaign_outlives_a_crash_and_resumes(tmp_path):
    def attempt(data, _):
        if data == b"6":
            os._exit(9)
        return str(1 / (data != b"1"))

    first = Target(lambda: {"one": [b"x"]}, lambda _, rng: b"%d" % rng.randrange(9), attempt)
    (campaign := Campaign(first, tmp_path)).run(range(12))
    inputs = {n: case(first, campaign.families, n)[1] for n in range(12)}
    failed = {n for n, (_, outcome) in campaign.journal().items() if outcome.startswith(FAILED)}
    assert failed == {n for n, data in inputs.items() if data in b"16"} and len(failed) < 8
    assert {path.read_bytes() for path in tmp_path.glob("*.input")} == {b"1", b"6"}
    (campaign := Campaign(first._replace(attempt=lambda *_: "again"), tmp_path)).run(range(13))
    assert {n for n, row in campaign.journal().items() if row[1] == "again"} == failed | {12}


@settings(SEEDED, max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 400), st.lists(st.integers(0, 40), max_size=6))))
def test_any_words_are_refused_or_parsed_whole(instructions):
    words = [0x07230203, 0x10400, 0, 64, 0]
    for opcode, operands in instructions:
        words += [len(operands) + 1 << 16 | opcode, *operands]
    try:
        binary = parse(np.array(words, "<u4").tobytes())
    except spirvm.InvalidModule:
        return
    assert len(binary.instructions) == len(instructions)


def assert_no_bug(*words):
    result = spirvm_command("run", SAXPY, *words)
    assert result.exit_code in (0, 1, 2, 3, 6), result.stderr
    assert "\x1b" not in result.stdout + result.stderr


@settings(SEEDED, max_examples=250)
@given(st.integers(0, 2), ARGUMENTS.filter(lambda text: "1e9" not in text or ":" not in text))
def test_any_argument_is_taken_or_refused(place, text):
    arguments = ["2", "zeros:f32:4", "zeros:f32:4"]
    arguments[place] = text
    assert_no_bug("--global", "4", *arguments)


OPTIONS = "--global --local --offset --kernel --checks --allow --seed --spec --expect --timeout"


@settings(SEEDED, max_examples=250)
@given(st.sampled_from(OPTIONS.split()), ARGUMENTS)
def test_any_option_is_taken_or_refused(option, text):
    launch = ["--global", "4", "--timeout", "0.2", "2", "zeros:f32:4", "zeros:f32:4"]
    assert_no_bug(*launch, f"{option}={text}")


@pytest.mark.parametrize("suffix", ["csv", "npy"])
@settings(SEEDED, max_examples=150)
@given(edits=st.lists(st.tuples(st.integers(0, 140), st.binary(max_size=2) | WORDS), max_size=4))
def test_any_file_is_taken_or_refused(suffix, edits, tmp_path):
    path = tmp_path / f"x.{suffix}"
    if suffix == "npy":
        np.save(path, np.ones((2, 2), np.float32))
    else:
        path.write_text('"a";"b"\r\n1,5;2\r\n3;4e2\r\n')
    data = bytearray(path.read_bytes())
    for at, new in edits:
        at %= len(data) + 1
        data[at : at + 1] = new if isinstance(new, bytes) else new.encode()
    path.write_bytes(data)
    assert_no_bug("--global", "4", "2", path, "zeros:f32:4")
