import subprocess

import pytest

from tests.support import spirvm_command

RUN = ("run", "k.spv", "--global", 1, "zeros:i32:1")


@pytest.fixture(autouse=True)
def source(folder):
    (folder / "include").mkdir()
    (folder / "include/b.h").write_text("#define B 20")
    (folder / "k.cl").write_text('#include "b.h"\nkernel void k(global int *p) { *p = A + B; }')


def test_what_is_compiled_runs(producer):
    flags = ("-O2", "-DA=3", "-Iinclude", "-cl-std=CL1.2", "-Werror", "--producer", producer)
    result = spirvm_command("cc", "k.cl", *flags)
    assert (result.exit_code, result.output) == (0, "")
    assert "[23]" in spirvm_command(*RUN).stdout


def test_the_printed_commands_do_the_same(folder, producer):
    flags = ("--producer", producer, "--print-commands", "--", "-DA=1 + 3", "-Iinclude")
    script = spirvm_command("cc", "k.cl", "-o", "k.spv", *flags).stdout
    assert not (folder / "k.spv").exists()
    subprocess.run(["sh", "-ec", script], check=True)
    assert "[24]" in spirvm_command(*RUN).stdout


def test_a_failure_shows_the_log_and_keeps_the_earlier_module(folder):
    (folder / "k.spv").write_text("earlier")
    result = spirvm_command("cc", "k.cl", "-I", "include")
    assert result.exit_code == 4 and "undeclared identifier 'A'" in result.stderr
    assert (folder / "k.spv").read_text() == "earlier"


def test_the_source_is_never_overwritten():
    assert "never changed" in spirvm_command("cc", "k.cl", "-o", "k.cl").stderr


def test_an_unknown_producer_lists_those_installed():
    result = spirvm_command("cc", "k.cl", "--producer", "nonesuch")
    assert result.exit_code == 5 and "installed: translator-" in result.stderr


def test_a_module_is_not_compiled_again():
    result = spirvm_command("cc", "k.spv", "-o", "again.spv")
    assert result.exit_code == 2 and "is SPIR-V already" in result.stderr
