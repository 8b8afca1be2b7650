import subprocess
import sys

from spirvm.diagnostics import Kind
from tests.catalogue.entries import ENTRIES, REFUSED, TEXTS
from tests.catalogue.page import PAGE, page
from tests.support import ROOT


def test_each_entry_is_reported_or_missed_or_cannot_be_seen():
    for entry in ENTRIES:
        assert entry.text in TEXTS and bool(entry.kind) == bool(entry.test), entry
        assert bool(entry.kind) + entry.missed + bool(entry.unseen) == 1, entry
        assert entry.kind in ("", REFUSED, *Kind), entry


def test_every_cited_test_exists():
    """`watching.py` holds each to its kind when it runs."""
    cited = [entry for entry in ENTRIES if entry.test]
    files = sorted({f"tests/{entry.test.partition('::')[0]}" for entry in cited})
    command = [sys.executable, "-m", "pytest", "--collect-only", "--verbosity=-1", *files]
    ids = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    assert [entry for entry in cited if not any(map(entry.is_shown_by, ids))] == []


def test_the_manual_has_the_same_list():
    assert PAGE.read_text() == page(), "run python -m tests.catalogue.page"
