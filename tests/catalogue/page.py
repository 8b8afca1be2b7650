"""Writes the tables of docs/undefined-behaviour.md from undefined.toml."""

from spirvm.diagnostics import DEFAULT_CHECKS
from tests.catalogue.entries import ENTRIES, REFUSED, TEXTS
from tests.support import ROOT

PAGE = ROOT / "docs" / "undefined-behaviour.md"
_START = "## Totals\n"


def _table(*rows):
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]]) + "\n"


def _is_on_request(entry):
    return bool(entry.kind) and entry.kind != REFUSED and entry.kind not in DEFAULT_CHECKS


def _totals(name, entries):
    visible = [entry for entry in entries if not entry.unseen]
    missed, asked = sum(e.missed for e in visible), sum(map(_is_on_request, visible))
    found = len(visible) - missed
    share = f"{100 * found // len(visible)}%"
    return name, len(entries), len(visible), found - asked, asked, missed, share


def _verdict(entry):
    if entry.unseen:
        return f"Cannot be seen. {entry.unseen}"
    if entry.missed:
        return "**Missed**"
    if entry.kind == REFUSED:
        return "Refused with an error"
    return f"`{entry.kind}`" + ", on request" * _is_on_request(entry)


def page():
    by_text = {name: [e for e in ENTRIES if e.text == text] for text, name in TEXTS.items()}
    head = "Text", "Entries", "Can be seen", "Reported", "On request", "Missed", "Share found"
    totals = _table(head, *(_totals(*each) for each in by_text.items()), _totals("All", ENTRIES))
    parts = [PAGE.read_text().partition(_START)[0] + _START, totals]
    for name, entries in by_text.items():
        rows = ((entry.where, entry.what, _verdict(entry)) for entry in entries)
        parts += f"## {name}\n", _table(("Where", "What", "spirvm"), *rows)
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())
