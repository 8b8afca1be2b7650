"""Findings as a log of SARIF 2.1.0, which code hosts and editors show beside the source."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from spirvm.diagnostics.records import Record
from spirvm.diagnostics.text import printable

Data = dict[str, Any]
_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_ROOT = "SRCROOT"


def _message(text: str) -> Data:
    """Even in plain text, braces are placeholders and `[a](b)` is a link."""
    text = "\n".join(printable(line, 2000) for line in text.split("\n"))
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}


def _escaped(path: str) -> str:
    return quote(path, errors="surrogateescape")


def _artifact(file: str, root: str) -> Data:
    path = "/" + os.path.normpath(os.path.join(root, file)).lstrip("/")
    if path.startswith(root):
        return {"uri": _escaped(path.removeprefix(root)), "uriBaseId": _ROOT}
    return {"uri": f"file://{_escaped(path)}"}


def _location(site: Mapping[str, Any], root: str) -> Data:
    """Of a site in a kernel or in the host."""
    location: Data = {}
    if site["file"] and site["line"]:
        region = {"startLine": site["line"]}
        if site.get("column"):
            region["startColumn"] = site["column"]
        artifact = _artifact(site["file"], root)
        location["physicalLocation"] = {"artifactLocation": artifact, "region": region}
    if name := site.get("function_name") or site["function"]:
        location["logicalLocations"] = [{"name": printable(name), "kind": "function"}]
    return location


def _places(data: Data, root: str) -> Iterator[tuple[str, Data]]:
    for step in data["steps"]:
        if site := step["site"]:
            own = (s for s in step["callers"] if site["library"] and s["line"] and not s["library"])
            yield step["action"], _location(next(own, site), root)
    for key in ("enqueued", "created"):
        if data[key]:
            yield f"{key} here", _location(data[key], root)


def _result(record: Record, index: int, root: str) -> Data:
    places = [*_places(record.data, root)]
    stacks = [
        {
            "message": _message(step["action"]),
            "frames": [{"location": _location(s, root)} for s in (step["site"], *step["callers"])],
        }
        for step in record.data["steps"]
        if step["site"]
    ]
    return {
        "ruleId": record.kind,
        "ruleIndex": index,
        "level": "error",
        "message": _message(record.text.partition(": ")[2]),
        "locations": [location for _, location in places[:1]],
        "relatedLocations": [
            {"id": id, "message": _message(what), **location}
            for id, (what, location) in enumerate(places[1:], 1)
        ],
        "stacks": [each for at, each in enumerate(stacks) if each not in stacks[:at]],
        "occurrenceCount": record.data["occurrences"],
        "properties": {"rule": record.rule},
    }


def sarif_log(
    records: Sequence[Record], notes: Sequence[str], status: int, succeeded: bool, version: str
) -> Data:
    """Files under the current folder are named relative to it."""
    root = os.path.join(os.getcwd(), "")
    kinds = sorted({record.kind for record in records})
    rules = [{"id": k, "shortDescription": _message(f"Undefined behaviour: {k}")} for k in kinds]
    invocation = {
        "executionSuccessful": succeeded,
        "exitCode": status,
        "toolExecutionNotifications": [{"level": "warning", "message": _message(n)} for n in notes],
    }
    run = {
        "tool": {"driver": {"name": "spirvm", "version": version, "rules": rules}},
        "invocations": [invocation],
        "originalUriBaseIds": {_ROOT: {"uri": f"file://{_escaped(root)}"}},
        "results": [_result(record, kinds.index(record.kind), root) for record in records],
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
