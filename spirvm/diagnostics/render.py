"""The two renderings of a finding: text for people, and plain data for JSON."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from spirvm.diagnostics.demangler import demangled
from spirvm.diagnostics.findings import Finding, Site, Step, Triple
from spirvm.diagnostics.names import function_name, is_sycl_kernel, kernel_name, with_names
from spirvm.diagnostics.text import printable, quoted

REPORT_VERSION = 1
_SOURCE_SUFFIXES = tuple(
    ".cl .clcpp .c .cc .cpp .cxx .c++ .cu .hip .h .hh .hpp .hxx .cuh .inc .inl .tcc .zig".split()
)
_LARGEST_SOURCE = 1 << 24


def source_text(site: Site) -> str | None:
    """The text of a site's line. A module names the file, so only source files are opened."""
    if site.source is not None or not site.file or not site.line:
        return site.source
    try:
        if not site.file.endswith(_SOURCE_SUFFIXES) or not os.path.isfile(site.file):
            return None
        if os.path.getsize(site.file) > _LARGEST_SOURCE:
            return None
        with open(site.file, encoding="utf-8", errors="replace") as file:
            return next(islice(file, site.line - 1, None), "").strip() or None
    except (OSError, ValueError):
        return None


def position(site: Site) -> str:
    function = f"in {quoted(function_name(site.function))}" if site.function else ""
    if site.file and site.line:
        return f"{printable(os.path.basename(site.file))}:{site.line} {function}"
    return function


def _triple(ids: Triple) -> str:
    return "({},{},{})".format(*ids)


def _stack(site: Site) -> Iterator[tuple[str, Site]]:
    """The user's line and its callers; then the library's functions that it calls, in order."""
    stack = [site, *site.callers]
    own = stack.index(site.own)
    outer = stack[own + 1 :]
    if not site.own.is_in_library:  # what a library puts around a kernel tells its user nothing
        while outer and (outer[-1].is_in_library or is_sycl_kernel(outer[-1].function)):
            outer.pop()
    yield from (("", each) for each in (stack[own], *outer))
    yield from (("via", each) for each in reversed(stack[:own]))


def _rows(step: Step) -> Iterator[list[str]]:
    site, item = step.site, step.work_item
    who = f"work-item {_triple(item.global_id)}" if item else ""
    if not site:
        yield [step.action, "", who, "", printable(with_names(step.detail))]
        return
    (_, own), *others = _stack(site)
    text = with_names(step.detail) or source_text(own) or ""
    yield [step.action, position(own), who, printable(site.instruction), printable(text)]
    for word, other in others:
        yield [word, position(other), "", "", printable(source_text(other) or "")]


def _demangle_all(finding: Finding) -> None:
    """One question to the demangler is far quicker than many."""
    sites = (each for s in finding.steps if s.site for each in (s.site, *s.site.callers))
    demangled([finding.kernel, *(site.function for site in sites)])


def render(finding: Finding, severity: str = "error") -> str:
    _demangle_all(finding)
    subject = f"kernel {quoted(kernel_name(finding.kernel))} " if finding.kernel else ""
    message = printable(with_names(finding.message), 1000)
    lines = [f"{severity}[{finding.kind}]: {subject}{message}"]
    rows = [row for step in finding.steps for row in _rows(step)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width)
        lines.append("  " + "  ".join(cells).rstrip())
    if place := finding.memory:
        line = (
            f"  memory: {place.length} byte{'s' * (place.length != 1)} at offset {place.offset}"
            f" of {printable(with_names(place.label), 400)} ({place.space}, {place.size} bytes)"
        )
        if place.space == "local" and finding.steps and finding.steps[0].work_item:
            line += f", work-group {_triple(finding.steps[0].work_item.group_id)}"
        lines.append(line)
    if more := finding.occurrences - 1:
        lines.append(f"  note: this happened {more} more time{'s' * (more != 1)}")
    if finding.help:
        lines.append(f"  help: {finding.help}")
    return "\n".join(lines)


def render_all(findings: Iterable[Finding], severity: str = "error") -> str:
    return "\n\n".join(render(finding, severity) for finding in findings)


def site_data(site: Site) -> dict[str, Any]:
    data = site._asdict() | {"source": source_text(site)}
    del data["shape"], data["callers"]
    return data | {"function_name": function_name(site.function), "library": site.is_in_library}


def as_data(finding: Finding) -> dict[str, Any]:
    """The finding in a JSON report of `REPORT_VERSION`."""
    _demangle_all(finding)
    return {
        "kind": str(finding.kind),
        "kernel": finding.kernel,
        "kernel_name": kernel_name(finding.kernel),
        "message": finding.message,
        "steps": [
            {
                "action": step.action,
                "site": step.site and site_data(step.site),
                "callers": [*map(site_data, step.site.callers)] if step.site else [],
                "work_item": step.work_item and step.work_item._asdict(),
                "detail": step.detail,
            }
            for step in finding.steps
        ],
        "memory": finding.memory and finding.memory._asdict(),
        "occurrences": finding.occurrences,
        "help": finding.help,
    }
