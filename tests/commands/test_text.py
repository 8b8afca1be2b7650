"""Files that people write, and text that a module holds."""

import json
import re
from pathlib import Path

import pytest

import frontends
from tests.support import ROOT, compile_cl
from tools.fuzz.texts import HOSTILE, assert_inert, command, with_hostile_names

SHIFT = ROOT / "examples/shift.spv"
LAUNCH = ["--global", 4, "--local", 4, "zeros:i32:4", "local:16"]
EDITORS = [("\r", "utf-8"), ("\r\n", "utf-8-sig"), (" \r\n\r\n", "utf-16"), ("\n", "latin-1")]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("end", "encoding"), EDITORS)
def test_a_script_reads_alike_from_any_editor(end, encoding):
    script = end.join(["start", "# café", "\tprint 6 * 7"]).encode(encoding)
    done = command("debug", SHIFT, *LAUNCH, given=script)
    assert done.exit_code == 0 and done.output.endswith("(spirvm) print 6 * 7\n6 * 7 = 42\n")


def test_the_rest_of_an_overlong_line_is_no_command():
    done = command("debug", SHIFT, *LAUNCH, given=b"#".ljust(1 << 16) + b"  run\n")
    assert (done.exit_code, done.stdout) == (2, "") and "65,536 characters" in done.stderr


@pytest.mark.parametrize(("end", "encoding"), EDITORS)
def test_assembly_reads_alike_from_any_editor(end, encoding):
    text = frontends.disassemble((ROOT / "examples/saxpy.spv").read_bytes()) + "; café"
    Path("k.spvasm").write_bytes(text.replace("\n", end).encode(encoding))
    assert "[3.0]" in command("run", "k.spvasm", "--global", 1, 2, "f32:1", "f32:1").stdout


def test_a_null_character_does_not_cut_assembly_short():
    Path("k.spvasm").write_text(frontends.disassemble(SHIFT.read_bytes()) + "\0OpNonsense")
    done = command("run", "k.spvasm", *LAUNCH)
    assert done.exit_code == 4 and "null character" in done.stderr


@pytest.fixture
def hostile():
    module = compile_cl(SHIFT.with_suffix(".cl").read_text(), options=["-g"])
    Path("k.spv").write_bytes(with_hostile_names(module))
    return "k.spv"


def test_names_stay_text_in_the_debugger(hostile):
    script = b"run\nrace\nbt full\ninfo findings\ninfo launch\nbreak\nlist\ndisassemble\nwg\n"
    shown = command("debug", hostile, *LAUNCH, given=script).output
    assert shown.count(r"\x1b[2J\r\n") > 20
    assert_inert(shown)


def test_names_stay_text_in_sarif_and_in_rules(hostile):
    command("run", hostile, *LAUNCH, "--report", "r.sarif", "--save-suppressions", "rules")
    messages = []
    json.loads(Path("r.sarif").read_text(), object_hook=lambda o: messages.append(o) or o)
    assert not any("markdown" in each for each in messages)
    text = "\n".join(each["text"] for each in messages if "text" in each)
    assert "{0}" in HOSTILE and "{{0}}" in text and not re.search(r"\]\(|(?<!{){0", text)
    assert_inert(text + Path("rules").read_text())
    assert command("run", hostile, *LAUNCH, "--suppressions", "rules").exit_code == 0
