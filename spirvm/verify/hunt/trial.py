"""Holds one module of a program to the oracle."""

import re
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

import numpy as np

import frontends
from spirvm.diagnostics import Error, Finding, LimitReached, Unsupported
from spirvm.diagnostics.render import render
from spirvm.engine.request import Options
from spirvm.host.launch import LaunchSpec
from spirvm.verify.diff.device import DeviceFailed, run_on_device
from spirvm.verify.diff.verdicts import Refusal
from spirvm.verify.hunt.generator import RESULTS
from spirvm.verify.hunt.oracle import Inputs, NoResult, Run, evaluate
from spirvm.verify.subject import Meter, Subject, TooLong

# A statement is some hundreds of instructions at most, and lanes share theirs.
_STEPS_A_STATEMENT, _LEAST_STEPS = 200, 50_000
_DEVICE_SECONDS = 60
# What varies between failures of one cause: ids, names, widths and counts.
_PARTICULARS = (
    (r"(?s)'\d+\[%[^']*\]'|%[\w.]+(:\w+(\([^)]*\))?)?", "%_"),
    (r"\(in function: \w+\)|\b_Z\d+(?=[a-z])", ""),
    (r"\d+", "N"),
)


class Outcome(StrEnum):
    """How a build fails. The words that `diff` also has mean the same."""

    DIFFER = "differ"
    UNDEFINED = "undefined"
    ENDLESS = "endless"
    COMPILER_CRASHED = "compiler-crashed"
    INVALID_MODULE = "invalid-module"
    BUILD_REFUSED = "build-refused"
    UNSUPPORTED = "unsupported"
    INTERNAL_ERROR = "internal-error"
    DEVICE_DIFFERS = "device-differs"
    DEVICE_FAILED = "device-failed"


BEFORE_ANY_LAUNCH = (Outcome.COMPILER_CRASHED, Outcome.BUILD_REFUSED)
ON_DEVICE = (Outcome.DEVICE_DIFFERS, Outcome.DEVICE_FAILED)


class Failure(NamedTuple):
    outcome: Outcome
    symptom: str  # the same for failures that read alike
    text: str
    expected: tuple[int, ...] = ()
    actual: tuple[int, ...] = ()
    finished: int = 0  # the fragments that had stored a result when a finding ended the run

    @property
    def first_wrong(self) -> int | None:
        pairs = enumerate(zip(self.expected, self.actual, strict=True))
        return next((at for at, (right, given) in pairs if right != given), None)


def _failure(outcome: Outcome, line: str, text: str = "") -> Failure:
    symptom = line.partition("\n")[0]
    for pattern, replacement in _PARTICULARS:
        symptom = re.sub(pattern, replacement, symptom[:400])
    return Failure(outcome, " ".join(symptom.split())[:160], text or line)


def _invalid(log: str) -> Failure:
    first, *rest = log[max(log.find("error: "), 0) :].strip().splitlines() or [""]
    ops = re.findall(r"\bOp\w+", rest[-1])[:1] if rest else []
    message = re.sub(r"^error: (line )?(\d+: )?", "", first)
    return _failure(Outcome.INVALID_MODULE, ": ".join([*ops, message]), log.strip())


def _undefined(finding: Finding) -> Failure:
    sites = [step.site for step in finding.steps if step.site]
    helpers = [site.function for site in sites if site.function.startswith("spirv.")]
    symptom = " in ".join([finding.kind, *helpers[:1]])
    return _failure(Outcome.UNDEFINED, symptom, render(finding))


def _launch(code: bytes, inputs: Inputs) -> LaunchSpec:
    buffers = np.array(inputs.words, np.uint64), np.zeros(inputs.outputs, np.uint64)
    options = Options(sub_group_size=inputs.sub_group_size, fail_fast=True)
    return LaunchSpec(
        code, "k", buffers, (inputs.global_size,), (inputs.local_size,), None, options
    )


def _compared(outcome: Outcome, who: str, expected: Run, out: object) -> Failure | None:
    actual = tuple(np.asarray(out).tolist())
    return None if actual == expected.out else Failure(outcome, "", who, expected.out, actual)


class Trial(NamedTuple):
    source: str
    inputs: Inputs
    expected: Run
    device: str | None = None

    def _on_spirvm(self, code: bytes) -> Failure | None:
        budget = _LEAST_STEPS + _STEPS_A_STATEMENT * self.expected.steps
        try:
            performed = Subject("", code).perform(_launch(code, self.inputs), Meter(budget))
        except TooLong as error:
            return Failure(Outcome.ENDLESS, "", str(error))
        except (Unsupported, LimitReached) as error:
            return _failure(Outcome.UNSUPPORTED, str(error))
        except Error as error:
            return _failure(Outcome.INVALID_MODULE, str(error))
        except MemoryError:
            raise
        except Exception as error:  # spirvm's own fault, which is as well worth reducing
            return _failure(Outcome.INTERNAL_ERROR, f"{type(error).__name__}: {error}")
        if findings := performed.outcome.findings:
            stored = np.flatnonzero(np.asarray(performed.arguments[1])) % RESULTS
            return _undefined(findings[0])._replace(finished=int(stored.max(initial=-1)) + 1)
        return _compared(Outcome.DIFFER, "spirvm", self.expected, performed.arguments[1])

    def _on_device(self, code: bytes, device: str) -> Failure | None:
        launch = _launch(code, self.inputs)._replace(options=Options(timeout=_DEVICE_SECONDS))
        try:
            answer = run_on_device(Subject("", code), launch, device)
        except (DeviceFailed, Unsupported, LimitReached) as error:
            return _failure(Outcome.DEVICE_FAILED, str(error))
        expected = self.expected
        if "sub_group" in self.source:
            size = answer.sub_group_size or self.inputs.local_size
            try:
                expected = evaluate(self.source, self.inputs._replace(sub_group_size=size))
            except NoResult as error:
                return _failure(Outcome.UNSUPPORTED, f"with the device's sub-groups, {error}")
        return _compared(Outcome.DEVICE_DIFFERS, answer.name, expected, answer.result.buffers[1])

    def failures(self, built: bytes | Refusal) -> Iterator[Failure]:
        """An invalid module is run all the same, if it has an evident meaning."""
        if isinstance(built, Refusal):
            yield _failure(Outcome(built.verdict), built.reason)
            return
        if log := frontends.validate(built):
            yield _invalid(log)
        if failure := self._on_spirvm(built):
            if not log or failure.outcome is not Outcome.INVALID_MODULE:
                yield failure
        elif (
            self.device is not None and not log and (failure := self._on_device(built, self.device))
        ):
            yield failure
