"""`spirvm exec` as a command, whatever it runs."""

import pytest

from tests.support import spirvm_command


@pytest.mark.parametrize(
    ("words", "status"),
    [(["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -TERM $$"], 143), (["no-such-program"], 127)],
)
def test_the_status_is_the_commands(words, status):
    assert spirvm_command("exec", *words).exit_code == status


@pytest.mark.parametrize(
    "option",
    ["--checks=typo", "--sub-group-size=3", "--local-memory=1X", "--timeout=0", "--seed=-1"],
)
def test_a_bad_option_is_named(option):
    result = spirvm_command("exec", option, "true")
    assert result.exit_code == 2 and option.partition("=")[0] in result.stderr


@pytest.mark.parametrize("given", ["", "C"])
def test_the_command_gets_the_users_locale(spirvm, given):
    done = spirvm("exec", "sh", "-c", 'echo "$LC_CTYPE"', LC_ALL="", LANG="C", LC_CTYPE=given)
    assert done.stdout == given + "\n"


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("SPIRVM_WORK_GROUP_SIZE", "many")
    result = spirvm_command("exec", "true")
    assert result.exit_code == 2 and "SPIRVM_WORK_GROUP_SIZE" in result.stderr


@pytest.mark.parametrize("graph", ["-", "./both"])
def test_the_graph_needs_a_file_of_its_own(monkeypatch, tmp_path, graph):
    monkeypatch.chdir(tmp_path)
    result = spirvm_command("exec", "--log=both", f"--graph={graph}", "true")
    assert result.exit_code == 2 and not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["missing", "'unclosed"])
def test_without_a_c_compiler_it_says_so(monkeypatch, tmp_path, name):
    monkeypatch.setattr("spirvm.icd.library.file_name", lambda: "not-built.so")
    monkeypatch.setenv("CC", str(tmp_path / name))
    result = spirvm_command("exec", "true")
    assert result.exit_code == 5 and "needs a C compiler" in result.stderr
