"""What a comparison can conclude, and the report of several as plain data."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from spirvm.diagnostics.status import Status

Data = dict[str, Any]  # as it goes into JSON


class Verdict(StrEnum):
    """The gravest last."""

    AGREE = "agree"
    UNSUPPORTED = "unsupported"
    BUILD_REFUSED = "build-refused"
    LIMIT_REACHED = "limit-reached"
    COMPILER_CRASHED = "compiler-crashed"
    INVALID_MODULE = "invalid-module"
    DIFFER = "differ"
    UNDEFINED = "undefined"  # in a module that was to be compared with a device
    UNDEFINED_IN_BOTH = "undefined-in-both"
    UNDEFINED_IN_ONE = "undefined-in-one"


_STATUSES = {
    Verdict.AGREE: Status.FINE,
    Verdict.UNSUPPORTED: Status.UNSUPPORTED,
    Verdict.BUILD_REFUSED: Status.UNSUPPORTED,
    Verdict.LIMIT_REACHED: Status.LIMIT_REACHED,
    Verdict.COMPILER_CRASHED: Status.INVALID_MODULE,
    Verdict.INVALID_MODULE: Status.INVALID_MODULE,
    Verdict.DIFFER: Status.RESULTS_DIFFER,
    Verdict.UNDEFINED: Status.UNDEFINED_BEHAVIOR,
    Verdict.UNDEFINED_IN_BOTH: Status.UNDEFINED_BEHAVIOR,
    Verdict.UNDEFINED_IN_ONE: Status.UNDEFINED_BEHAVIOR,
}


class Refusal(NamedTuple):
    """Why a module could not be compared."""

    verdict: Verdict
    reason: str


def gravity(verdict: str) -> int:
    return list(Verdict).index(Verdict(verdict))


def blank(labels: Sequence[str], kernel: str | None, verdict: Verdict) -> Data:
    return {
        "kernel": kernel,
        "modules": list(labels),
        "verdict": str(verdict),
        "rounds": 0,
        "undefined_rounds": 0,
        "excused": 0,
        "uncompared": 0,
        "incomplete": [],
        "inputs": None,
        "made_up_fault": False,
        "avoided": [],
        "never_ran": [],
        "solver": None,
        "difference": None,
        "printed": None,
        "findings": [],
        "fault_trail": None,
        "optimised_away": False,
        "type_punning": None,
        "pass": None,
        "reason": None,
    }


def _summary(data: Data) -> str:
    verdict = data["verdict"].replace("-", " ")
    slices = data["difference"]["trails"] if data["difference"] else [data["fault_trail"]]
    ops = [step["op"] for each in slices if each for step in each["steps"] if step["guilty"]]
    kinds = sorted({finding["kind"] for findings in data["findings"] for finding in findings})
    details = [*kinds, *["at " + " against ".join(dict.fromkeys(ops))] * bool(ops)]
    if reason := data["reason"]:
        for label in data["modules"]:
            reason = reason.removeprefix(f"{label}: ")
        words = reason.partition("\n")[0].split()
        details = [" ".join(word for word in words if word[0] not in "%='")]
    return ": ".join([verdict, *[", ".join(details)] * bool(details)])


def report(comparisons: Sequence[Data]) -> Data:
    data = max(comparisons, key=lambda each: gravity(each["verdict"]))
    status = _STATUSES[Verdict(data["verdict"])]
    incomplete = [*dict.fromkeys(text for each in comparisons for text in each["incomplete"])]
    return {
        **status.data,
        "verdict": data["verdict"],
        "summary": _summary(data) + ", but incomplete" * bool(incomplete and status is Status.FINE),
        "incomplete": incomplete,
        "comparisons": list(comparisons),
    }
