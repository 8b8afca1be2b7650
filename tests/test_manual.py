"""The examples in the manual's pages on the command line and on Python do what they say."""

import re
import shlex

import pytest

from tests.support import ROOT, spirvm_command


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert found
    return [pytest.param(block, id=f"{page}-{index}") for index, block in enumerate(found)]


@pytest.fixture(autouse=True)
def in_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.mark.parametrize(
    "block",
    [*blocks("cli.md", "console"), *blocks("images.md", "console")]
    + blocks("optional-features.md", "console")
    + blocks("inspect.md", "console")
    + blocks("checks.md", "console"),
)
def test_a_command_prints_what_is_shown(block):
    line, _, shown = block.partition("\n")
    assert spirvm_command(*shlex.split(line.removeprefix("$ spirvm"))).output == shown


@pytest.mark.parametrize("block", [*blocks("python.md", "python"), *blocks("images.md", "python")])
def test_a_python_example_passes_its_own_assertions(block):
    assert "\nassert " in block
    exec(block, {})
