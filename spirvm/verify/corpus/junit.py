"""Results as JUnit XML."""

from collections.abc import Sequence
from xml.etree import ElementTree

from spirvm.diagnostics.status import Status
from spirvm.diagnostics.text import printable
from spirvm.verify.corpus.jobs import Result

# A failure is a verdict on a module. An error means that there is none.
_FAILURES = (Status.RESULTS_DIFFER, Status.UNDEFINED_BEHAVIOR, Status.INVALID_MODULE)
_TAGS = {Status.FINE: None, Status.UNSUPPORTED: "skipped", **dict.fromkeys(_FAILURES, "failure")}
_TOTALS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(suite_name: str, results: Sequence[Result]) -> bytes:
    """XML cannot hold control characters or lone surrogates at all, so those are spelled out."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=suite_name, tests=str(len(results)))
    for result in results:
        name, time = printable(result["name"], 4096), str(result["seconds"])
        case = ElementTree.SubElement(suite, "testcase", classname=suite_name, name=name, time=time)
        if tag := _TAGS.get(result["exit_status"], "error"):
            message = printable(result["summary"], 1000)
            detail = ElementTree.SubElement(case, tag, type=result["status"], message=message)
            detail.text = "\n".join(printable(line, 4096) for line in result["text"].split("\n"))
        elif notes := (result.get("report") or {}).get("incomplete"):
            ElementTree.SubElement(case, "system-out").text = printable("; ".join(notes), 4096)
    for total, tag in _TOTALS.items():
        suite.set(total, str(len(suite.findall(f"testcase/{tag}"))))
    suite.set("time", f"{sum(result['seconds'] for result in results):.3f}")
    ElementTree.indent(root)
    data: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return data + b"\n"
