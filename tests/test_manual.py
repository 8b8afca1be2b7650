"""The manual's examples do what they say, and its links and paths lead somewhere."""

import re
import shlex
import textwrap
from importlib import import_module

import pytest

from tests.support import ROOT, spirvm_command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "benchmarks/README.md"]
PACKAGES = ("spirvm", "extinst")


def blocks(language, wanted=lambda page, block: True):
    found = []
    for page in PAGES:
        pattern = rf"^ *```{language}\n(.*?)^ *```"
        texts = map(textwrap.dedent, re.findall(pattern, page.read_text(), re.M | re.S))
        found += [pytest.param(text, id=page.stem) for text in texts if wanted(page.stem, text)]
    assert found
    return found


@pytest.fixture(autouse=True)
def beside_the_examples(monkeypatch, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("block", blocks("console"))
def test_a_command_prints_what_is_shown(block):
    line, _, shown = block.partition("\n")
    assert spirvm_command(*shlex.split(line.removeprefix("$ spirvm"))).output == shown


@pytest.mark.parametrize("block", blocks("python", lambda _, block: "\nassert " in block))
def test_a_python_example_passes_its_own_assertions(block):
    exec(block, {})


@pytest.mark.parametrize("block", blocks("python", lambda page, _: page == "architecture"))
def test_an_excerpt_is_in_the_source(block):
    paths = (path for package in PACKAGES for path in (ROOT / package).rglob("*.py"))
    assert any(block in path.read_text() for path in paths)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_modules_exist(page):
    text = page.read_text()
    for name, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
        slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
        assert anchor in slugs, f"{name}#{anchor}"
    for module in re.findall(r"python -m ((?:tools|tests|benchmarks)[\w.]*)", text):
        import_module(module)


def test_the_architecture_page_names_every_package():
    table = re.search(
        r"^\| `commands` .*?\n\n", (ROOT / "docs/architecture.md").read_text(), re.M | re.S
    )
    listed = [
        name for row in table[0].split("\n") for name in re.findall(r"\w+", row.partition(" | ")[0])
    ]
    packages = [path.parent.name for path in ROOT.glob("spirvm/*/__init__.py")]
    assert sorted(listed) == sorted(packages)
