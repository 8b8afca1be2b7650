"""The command as a user meets it: in a script, on a terminal, and with bad input."""

import os
import pty
import re
import select
import subprocess
import sys

from click.testing import CliRunner

from spirvm.commands import cli
from spirvm.debug.commands import COMMANDS
from tests.support import ROOT, spirvm_command

PAGE = (ROOT / "docs/debug.md").read_text()
SLOPE = """kernel void k(global int *a, int step) {
    int next = get_global_id(0) + step;
    a[0] = a[next];
}"""
LAUNCH = ["k.spv", "--global", "1", "zeros:i32:4"]


def script(text, *words):
    return CliRunner().invoke(cli, ["debug", *words], input=text, catch_exceptions=False)


def test_the_manual_names_every_command():
    assert [each.name for each in COMMANDS if not re.search(rf"`{each.name}[ `]", PAGE)] == []


def test_the_status_tells_of_findings_and_of_failed_commands(built):
    built(SLOPE)
    assert script("run\n", *LAUNCH, "1").exit_code == 0
    assert script("\ufeffrun\r\n", *LAUNCH, "4").exit_code == 3
    done = script("nonsense\nstart\nprint step\nquit\nrun\n", *LAUNCH, "4")
    assert (done.exit_code, "step = 4" in done.stdout) == (2, True)
    assert "there is no command 'nonsense'" in done.stderr


def test_a_saved_launch_is_debugged_and_a_changed_source_is_warned_of(built, tmp_path):
    built(SLOPE)
    spirvm_command("run", *LAUNCH, "9", "--save-launch", "k.launch")
    (tmp_path / "k.cl").write_text(SLOPE + "// \x1b[2J")
    text = script("run\nprint next\nlist\n", "k.launch").stdout
    assert "next = 9" in text and "has changed since" in text
    assert "\x1b" not in text and "\\x1b[2J" in text


def test_a_terminal_has_completion_history_and_ctrl_c(built):
    built("kernel void k(global int *a, int step) {\n int tally = step;\n while (!a[0]) {}\n}")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "spirvm", "debug", *LAUNCH, "6"]
    environment = os.environ | {"TERM": "dumb", "PYTHONPATH": str(ROOT), "INPUTRC": os.devnull}
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)

    def answer(keys, wanted, nudge=lambda: None):
        os.write(ours, keys.encode())
        text = b""
        for _ in range(300):
            if re.search(rf"{wanted}.*\(spirvm\) $".encode(), text, re.S):
                return
            if select.select([ours], [], [], 0.2)[0]:
                text += os.read(ours, 4096)
            else:
                nudge()
        raise AssertionError(text)

    try:
        answer("", "is ready")
        answer("next\n", "int tally")
        answer("\n", "while")
        answer("pri\ttal\t\n", "tally = 6")
        answer("\x10\n", "tally = 6")
        answer("continue\n", "interrupted", lambda: process.send_signal(2))
        os.write(ours, b"\x04")
        assert process.wait(60) == 0
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)
