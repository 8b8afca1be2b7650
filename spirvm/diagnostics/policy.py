"""Which findings a user wants, and which of them are deliberate."""

from collections.abc import Iterable

from spirvm.diagnostics.findings import DEFAULT_CHECKS, Finding, Kind
from spirvm.diagnostics.text import quoted

Allowance = tuple[Kind, str | None]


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


def parse_allowances(value: str | Iterable[str]) -> frozenset[Allowance]:
    """`KIND`, or `KIND:VARIABLE` with a name or an argument's index. Raises ValueError."""
    pairs = (item.partition(":") for item in _items(value))
    return frozenset((_kind(kind), variable or None) for kind, _, variable in pairs)


def is_allowed(finding: Finding, allowances: frozenset[Allowance]) -> bool:
    names: list[str | None] = [None]
    if place := finding.memory:
        # Compilers name a kernel's local variable "kernel.variable".
        names += [place.name, place.name.rpartition(".")[2]]
        if place.argument is not None:
            names.append(str(place.argument))
    return any((finding.kind, name) in allowances for name in names)
