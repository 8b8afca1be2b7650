"""Which findings a user wants, and which of them are deliberate."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from spirvm.diagnostics.demangler import demangled
from spirvm.diagnostics.findings import DEFAULT_CHECKS, Finding, Kind
from spirvm.diagnostics.names import full_name, function_name, kernel_name
from spirvm.diagnostics.text import quoted


class Allowance(NamedTuple):
    """A rule, `KIND[:VARIABLE][@PATTERN]`."""

    kind: Kind
    rest: str = ""  # from its ":" or "@" on

    def __str__(self) -> str:
        return f"{self.kind}{self.rest}"

    def readings(self) -> Iterator[tuple[str, str]]:
        """Variables and patterns, empty for any. Each may hold an "@", so any may part them."""
        if not self.rest.startswith(":"):
            yield "", self.rest[1:].strip()
            return
        text = self.rest[1:]
        yield text, ""
        for at in re.finditer("@|$", text):
            variable, pattern = text[: at.start()].strip(), text[at.end() :].strip()
            if pattern or not at[0]:
                yield variable, pattern

    def covers(self, finding: Finding) -> bool:
        return finding.kind is self.kind and any(
            (not variable or variable in _variable_names(finding))
            and (not pattern or _is_within(finding, pattern))
            for variable, pattern in self.readings()
        )


def _variable_names(finding: Finding) -> Iterator[str]:
    if place := finding.memory:
        yield place.name
        yield place.name.rpartition(".")[2]  # a kernel's local variable is "kernel.variable"
        if place.argument is not None:
            yield str(place.argument)


def _matches(name: str, pattern: str) -> bool:
    return bool(name) and (name == pattern or fnmatchcase(name, pattern))


@lru_cache(1 << 12)
def symbol_matches(symbol: str, pattern: str) -> bool:
    """A C++ symbol also goes by its whole name, and by those that reports show."""
    spellings = (str, full_name, function_name, kernel_name)
    return any(_matches(spell(symbol), pattern) for spell in spellings)


def _is_within(finding: Finding, pattern: str) -> bool:
    sites = [each for s in finding.steps if s.site for each in (s.site, *s.site.callers)]
    for file in {site.file for site in sites if site.file}:
        if _matches(file, pattern) or fnmatchcase(file, f"*/{pattern}"):
            return True
    symbols = dict.fromkeys([finding.kernel, *(site.function for site in sites)])
    demangled(symbols)  # in one question
    return any(symbol_matches(symbol, pattern) for symbol in symbols)


def _kind(name: str) -> Kind:
    try:
        return Kind(name)
    except ValueError:
        raise ValueError(f"{quoted(name)} is not a kind of finding: {', '.join(Kind)}") from None


def _items(value: str | Iterable[str]) -> list[str]:
    items = value.split(",") if isinstance(value, str) else value
    return [item.strip() for item in items if item.strip()]


def parse_checks(value: str | Iterable[str]) -> frozenset[Kind]:
    """`all`, `none` and kinds, added together. Raises ValueError."""
    kinds: set[Kind] = set()
    for item in _items(value):
        if item != "none":
            kinds |= DEFAULT_CHECKS if item == "all" else {_kind(item)}
    return frozenset(kinds)


def parse_allowance(text: str) -> Allowance:
    """Raises ValueError."""
    kind = re.split("[:@]", text, maxsplit=1)[0]
    rule = Allowance(_kind(kind.strip()), text[len(kind) :].strip())
    if rule.rest == "@":
        raise ValueError(f"{quoted(text)} has no pattern after its @")
    return rule._replace(rest="") if rule.rest == ":" else rule


def parse_allowances(value: str | Iterable[str]) -> frozenset[Allowance]:
    """Commas part the rules of one string. Raises ValueError."""
    return frozenset(map(parse_allowance, _items(value)))


def covering(finding: Finding, allowances: Iterable[Allowance]) -> frozenset[Allowance]:
    return frozenset(rule for rule in allowances if rule.covers(finding))


def is_allowed(finding: Finding, allowances: Iterable[Allowance]) -> bool:
    return any(rule.covers(finding) for rule in allowances)
