"""The manual's examples do what they say, and its links and paths lead somewhere."""

import re
import textwrap
from importlib import import_module

import pytest

from tests.support import ROOT
from tests.transcripts import commands, follow, split_at_sycl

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


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page.read_text())], ids=lambda page: page.stem
)
def test_the_commands_print_what_is_shown(page):
    ordinary, _ = split_at_sycl(page.read_text())  # `python -m tools.sycl guide` runs the rest
    differences = "\n".join(follow(ordinary))
    assert not differences, differences


def test_a_transcript_that_is_wrong_is_noticed():
    page = "```console\n$ echo one; exit 4\no...\n$ echo $?\n0\n```\n"
    assert list(follow(page)) == ["$ echo $?\nThe page shows:\n0\nIt printed:\n4\n"]


@pytest.mark.parametrize("block", blocks("python", lambda _, block: "\nassert " in block))
def test_a_python_example_passes_its_own_assertions(block):
    exec(block, {})


@pytest.mark.parametrize("block", blocks("python", lambda page, _: page == "architecture"))
def test_an_excerpt_is_in_the_source(block):
    paths = (path for package in PACKAGES for path in (ROOT / package).rglob("*.py"))
    assert any(block in path.read_text() for path in paths)


def assert_resolves(target, anchor):
    assert target.exists(), target
    if anchor:
        prose = re.sub(r"^```.*?^```", "", target.read_text(), flags=re.M | re.S)
        headings = re.findall(r"^#+ (.*)", prose, re.M)
        slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
        assert slugs.count(anchor) == 1, f"{target.name}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_modules_exist(page):
    text = page.read_text()
    for name, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", text):
        assert_resolves(page.parent / name if name else page, anchor)
    for module in re.findall(r"python -m ((?:tools|tests|benchmarks)[\w.]*)", text):
        import_module(module)


def test_the_pages_that_the_source_names_exist():
    folders = [*PACKAGES, "frontends", "benchmarks", "cts_subset", "examples", "tests", "tools"]
    paths = (path for folder in folders for path in (ROOT / folder).rglob("*"))
    texts = (path.read_bytes() for path in paths if path.suffix in (".py", ".toml", ".cpp", ".sh"))
    named = {each for text in texts for each in re.findall(rb"(docs/[\w-]+\.md)#?([\w-]*)", text)}
    assert named
    for name, anchor in named:
        assert_resolves(ROOT / name.decode(), anchor.decode())


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)\)", (ROOT / "README.md").read_text()))
    assert linked == {page.name for page in (ROOT / "docs").glob("*.md")}


@pytest.mark.parametrize(
    ("guide", "example"), [("debug-a-kernel", "smooth.cl"), ("check-an-application", "slope.py")]
)
def test_a_guide_shows_its_example_as_it_is(guide, example):
    [shown] = re.findall(r"^```c\n(.*?)\n```", (ROOT / f"docs/{guide}.md").read_text(), re.M | re.S)
    assert shown in (ROOT / "examples" / example).read_text()


def test_the_architecture_page_names_every_package():
    table = re.search(
        r"^\| `commands` .*?\n\n", (ROOT / "docs/architecture.md").read_text(), re.M | re.S
    )
    listed = [
        name for row in table[0].split("\n") for name in re.findall(r"\w+", row.partition(" | ")[0])
    ]
    packages = [path.parent.name for path in ROOT.glob("spirvm/*/__init__.py")]
    assert sorted(listed) == sorted(packages)
