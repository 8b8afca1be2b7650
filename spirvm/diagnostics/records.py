"""A finding as plain data that can leave its process, for summaries and report files."""

import glob
import re
from typing import Any, NamedTuple

from spirvm.diagnostics.findings import Finding
from spirvm.diagnostics.names import kernel_name
from spirvm.diagnostics.render import as_data, position, render
from spirvm.diagnostics.text import printable, quoted

_PLAIN = re.compile(r"[\w.$-]+")


class Record(NamedTuple):
    kind: str
    cause: str  # the same in any process
    text: str
    place: str  # one line
    rule: str  # that allows it
    data: dict[str, Any]


def _canonical(value: object) -> object:
    if isinstance(value, frozenset):
        return sorted(repr(_canonical(each)) for each in value)
    return [*map(_canonical, value)] if isinstance(value, tuple) else value


def _rule(finding: Finding) -> str:
    """It names no line, so that it outlasts edits to the source."""
    rule = str(finding.kind)
    if place := finding.memory:
        if _PLAIN.fullmatch(place.name):
            rule += f":{place.name}"
        elif place.argument is not None:
            rule += f":{place.argument}"
    if finding.kernel:
        escaped = glob.escape(finding.kernel)
        rule += "@" + "".join(c if c.isprintable() and c != " " else "?" for c in escaped)
    return rule


def _place(finding: Finding) -> str:
    context = finding.context
    site = next((step.site.own for step in finding.steps if step.site), None)
    parts = [position(site).strip()] if site else [printable(finding.message)]
    if finding.kernel and not (site and site.function == finding.kernel):
        parts.append(f"kernel {quoted(kernel_name(finding.kernel))}")
    if finding.memory and finding.memory.name:
        parts.append(f"memory {quoted(finding.memory.name)}")
    if context.test:
        parts.append(printable(context.test))
    elif context.enqueued:
        parts.append(f"from {printable(str(context.enqueued))}")
    return ", ".join(filter(None, parts))


def record_of(finding: Finding) -> Record:
    has_site = any(step.site for step in finding.steps)
    cause = repr(_canonical((finding.kernel, finding.cause, has_site or finding.message)))
    text, data = render(finding), as_data(finding)
    return Record(str(finding.kind), cause, text, _place(finding), _rule(finding), data)
