"""The two renderings of a finding: text for people, and plain data for JSON."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from spirvm.diagnostics.context import FindingContext, FrameValues, HostSite, LaunchFacts
from spirvm.diagnostics.demangler import demangled
from spirvm.diagnostics.findings import Finding, Place, Site, Step, Triple
from spirvm.diagnostics.names import function_name, is_sycl_kernel, kernel_name, with_names
from spirvm.diagnostics.text import printable, quoted

REPORT_VERSION = 1
_SOURCE_SUFFIXES = tuple(
    ".cl .clcpp .c .cc .cpp .cxx .c++ .cu .hip .h .hh .hpp .hxx .cuh .inc .inl .tcc .zig".split()
)
_LARGEST_SOURCE = 1 << 24
_PARAMETERS_WIDTH = 48
_MOST_SCALARS = 24


def source_text(site: Site) -> str | None:
    """The text of a site's line. A module names the file, so only source files are opened."""
    if site.source is not None or not site.file or not site.line:
        return site.source
    try:
        if not site.file.endswith(_SOURCE_SUFFIXES) or not os.path.isfile(site.file):
            return None
        if os.path.getsize(site.file) > _LARGEST_SOURCE:
            return None
        with open(site.file, encoding="utf-8-sig", errors="replace") as file:
            return next(islice(file, site.line - 1, None), "").strip() or None
    except (OSError, ValueError):
        return None


def position(site: Site, parameters: str = "") -> str:
    name = function_name(site.function)
    function = f"in {printable(name)}({parameters})" if parameters else f"in {quoted(name)}"
    function = function if name else ""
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


def _values(values: FrameValues, is_kernel: bool) -> tuple[str, str]:
    """The parameters that fit, and what else the line names. A kernel's buffers go unsaid."""
    parameters: list[str] = []
    others, is_cut = [], False
    for name, text, is_parameter, is_on_line in values:
        if is_kernel and text == f"&{name}[0]":
            continue
        pair = printable(f"{name}={text}")
        if is_parameter and not is_cut and len(", ".join([*parameters, pair])) <= _PARAMETERS_WIDTH:
            parameters.append(pair)
            continue
        is_cut |= is_parameter
        others += [pair] * is_on_line
    return ", ".join(parameters + ["..."] * (is_cut and bool(parameters))), ", ".join(others)


def _rows(step: Step, values: Sequence[FrameValues], kernel: str) -> Iterator[list[str] | str]:
    """Cells to be aligned, or a line that stands alone."""
    site, item = step.site, step.work_item
    who = f"work-item {_triple(item.global_id)}" if item else ""
    if not site:
        yield [step.action, "", who, "", printable(with_names(step.detail))]
        return
    by_site = dict(zip((site, *site.callers), values, strict=False))
    for at, (word, each) in enumerate(_stack(site)):
        parameters, others = _values(by_site.get(each, ()), each.function == kernel)
        where = position(each, parameters)
        if at:
            yield [word, where, "", "", printable(source_text(each) or "")]
        else:
            text = with_names(step.detail) or source_text(each) or ""
            yield [step.action, where, who, printable(site.instruction), printable(text)]
        if others:
            yield f"with {others}"


def _demangle_all(finding: Finding) -> None:
    """One question to the demangler is far quicker than many."""
    sites = (each for s in finding.steps if s.site for each in (s.site, *s.site.callers))
    demangled([finding.kernel, *(site.function for site in sites)])


def _values_by_step(finding: Finding) -> list[tuple[Step, tuple[FrameValues, ...]]]:
    values = finding.context.values
    return [(step, values[at] if at < len(values) else ()) for at, step in enumerate(finding.steps)]


def _step_lines(finding: Finding) -> Iterator[str]:
    rows = [row for pair in _values_by_step(finding) for row in _rows(*pair, finding.kernel)]
    tabled = (row for row in rows if not isinstance(row, str))
    widths = [max(map(len, column)) for column in zip(*tabled, strict=True)]
    for row in rows:
        if isinstance(row, str):
            yield f"{'':{widths[0]}}    {row}"
        else:
            cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width)
            yield "  ".join(cells).rstrip()


def _memory_line(place: Place, finding: Finding) -> str:
    line = (
        f"memory: {place.length} byte{'s' * (place.length != 1)} at offset {place.offset}"
        f" of {printable(with_names(place.label), 400)} ({place.space}, {place.size} bytes)"
    )
    if place.space == "local" and finding.steps and finding.steps[0].work_item:
        line += f", work-group {_triple(finding.steps[0].work_item.group_id)}"
    if element := finding.context.element:
        line += f", element {element.index_} of {printable(element.type)}[{element.count_}]"
    if created := finding.context.created:
        line += f", created at {printable(str(created))}"
    return line


def _ordinal(number: int) -> str:
    last = 0 if number % 100 in (11, 12, 13) else number % 10
    return str(number) + {1: "st", 2: "nd", 3: "rd"}.get(last, "th")


def _launch_text(launch: LaunchFacts) -> str:
    sizes = {"global size": launch.global_size, "local size": launch.local_size}
    sizes |= {"offset": launch.global_offset} if any(launch.global_offset) else {}
    parts = (f"{name} {'x'.join(map(str, size))}" for name, size in sizes.items())
    which = f"the {_ordinal(launch.number)} of {quoted(kernel_name(launch.kernel))}"
    return ", ".join([which, *parts])


def _host_lines(context: FindingContext) -> Iterator[str]:
    enqueued = [f"enqueued at {printable(str(context.enqueued))}"] if context.enqueued else []
    if launch := context.launch:
        yield f"launch: {', '.join([_launch_text(launch), *enqueued])}"
        if scalars := [printable(f"{name}={text}") for name, text in launch.scalars]:
            scalars[_MOST_SCALARS:] = ["..."] * (len(scalars) > _MOST_SCALARS)
            yield f"scalars: {', '.join(scalars)}"
    elif enqueued:
        yield f"command: {enqueued[0]}"
    if context.test:
        yield f"test: {printable(context.test, 400)}"
    if context.source:
        yield f"source: {printable(context.source, 4096)}"
    if context.replay:
        from shlex import quote

        yield f"replay: spirvm debug {printable(quote(context.replay), 4096)}"
    elif context.no_replay:
        yield f"replay: not captured, since {printable(context.no_replay)}"


def headline(finding: Finding) -> str:
    subject = f"kernel {quoted(kernel_name(finding.kernel))} " if finding.kernel else ""
    return subject + printable(with_names(finding.message), 1000)


def render(finding: Finding, severity: str = "error") -> str:
    _demangle_all(finding)
    details = [*_step_lines(finding)]
    details += [_memory_line(finding.memory, finding)] if finding.memory else []
    details += _host_lines(finding.context)
    lines = [f"{severity}[{finding.kind}]: {headline(finding)}", *(f"  {d}" for d in details)]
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


def _host_data(site: HostSite | None) -> dict[str, object] | None:
    return site._asdict() if site else None


def _context_data(context: FindingContext) -> dict[str, object]:
    element, launch = context.element, context.launch
    return {
        "element": element and dict(zip(("index", "count", "type"), element, strict=True)),
        "created": _host_data(context.created),
        "launch": launch and launch._asdict() | {"scalars": dict(launch.scalars)},
        "enqueued": _host_data(context.enqueued),
        "test": context.test or None,
        "replay": context.replay or None,
    }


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
                "values": [{each.name: each.text for each in frame} for frame in values],
            }
            for step, values in _values_by_step(finding)
        ],
        "memory": finding.memory and finding.memory._asdict(),
        "occurrences": finding.occurrences,
        "help": finding.help,
        **_context_data(finding.context),
    }
