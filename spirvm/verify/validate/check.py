"""Everything that can be said against a module without running it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import StrEnum
from typing import Any, NamedTuple

import frontends
from spirvm.binary import parse
from spirvm.binary.gaps import explained, gaps
from spirvm.binary.grammar import enum_values
from spirvm.binary.parser import FPGA_LOOP_CONTROLS
from spirvm.binary.support import UNREGISTERED_HINTS
from spirvm.diagnostics import Error, InvalidModule, LimitReached, Unsupported
from spirvm.diagnostics.text import printable, quoted
from spirvm.engine.executable import Executable
from spirvm.ir.module import Module
from spirvm.verify.validate import environment
from spirvm.verify.validate.rules import Rule, View, breaches
from spirvm.verify.validate.tolerated import FORMS

# Older validators refuse a format that is an array of char, as both producers write it. Any other
# format is still faulted, as a tolerated form.
_OLD_COMPLAINT = "printf: expected Format data type to be 8-bit int"
_UNTAUGHT = ("MaskedGatherScatterINTEL", "UntypedVariableLengthArrayINTEL")
_MISJUDGED = (
    *UNREGISTERED_HINTS,
    enum_values("Decoration")["FuseLoopsInFunctionALTERA"],
    *(enum_values("Decoration")[f"CacheControl{access}INTEL"] for access in ("Load", "Store")),
)


class Stage(StrEnum):
    SPIRV_VAL = "spirv-val"
    ENVIRONMENT = "environment"
    TOLERATED = "tolerated"
    CANNOT_RUN = "cannot-run"


class Problem(NamedTuple):
    stage: Stage
    message: str
    error: type[Error] = InvalidModule  # what refusing the module for this would raise
    rule: str | None = None
    at: str | None = None  # the first instruction, or the kernel
    occurrences: int = 1

    def data(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if key != "error"}


def problem_text(data: dict[str, Any]) -> str:
    text = data["stage"] + f"[{data['rule']}]" * bool(data["rule"])
    text += f": {printable(data['message'], 1000)}"
    if data["at"]:
        more = data["occurrences"] - 1
        text += f"\n  at {printable(data['at'], 400)}" + f", and {more:,} more" * bool(more)
    return text


def _without_printf(data: bytes) -> bytes:
    binary = parse(data)
    view = View(binary)
    instructions = [
        each._replace(op="OpUndef", operands=[], refs=())
        if view.op(each) == "OpenCL.std.printf"
        else each
        for each in binary.instructions
    ]
    return binary._replace(instructions=instructions).encode()


def _without_hints(data: bytes) -> bytes:
    """Those that spirv-val cannot parse, or allows once where their extension allows more."""
    binary, kept = parse(data), []
    for each in binary.instructions:
        if each.op == "OpLoopMerge" and each.operands[2] & FPGA_LOOP_CONTROLS:
            kept.append(each._replace(operands=[*each.operands[:2], 0]))
        elif each.op != "OpDecorate" or each.operands[1] not in _MISJUDGED:
            kept.append(each)
    return data if kept == binary.instructions else binary._replace(instructions=kept).encode()


def _validator(data: bytes) -> Iterator[Problem]:
    try:
        log = frontends.validate(data)
        if log:
            with suppress(Error):
                if (plain := _without_hints(data)) is not data:
                    log = frontends.validate(data := plain)
        if log and _OLD_COMPLAINT in log:
            with suppress(Error):
                log = frontends.validate(_without_printf(data))
    except frontends.ToolMissing as error:
        yield Problem(Stage.SPIRV_VAL, str(error), Unsupported)
        return
    if log is not None:
        log = log[max(log.find("error: "), 0) :]
        first, *rest = [line.strip() for line in log.splitlines() if line.strip()] or ["failed"]
        message = " ".join([re.sub(r"^error: (line )?(\d+: )?", "", first), *rest[:-1]])
        error_class: type[Error] = InvalidModule
        with suppress(Error):
            if unsure := [name for name in View(parse(data)).capabilities if name in _UNTAUGHT]:
                message += f" (spirv-val lacks some rules of {unsure[0]}, and may be wrong)"
                error_class = Unsupported
        yield Problem(Stage.SPIRV_VAL, message, error_class, at=rest[-1] if rest else None)


def _broken(stage: Stage, view: View, rules: Sequence[Rule]) -> Iterator[Problem]:
    for rule, at in breaches(view, rules):
        yield Problem(stage, rule.text, InvalidModule, rule.name, view.place(at[0]), len(at))


def _problems(data: bytes) -> Iterator[Problem]:
    binary = parse(data)
    view = View(binary)
    yield from _broken(Stage.ENVIRONMENT, view, environment.RULES)
    module = Module(binary)
    executable = Executable(module)
    refusals: dict[tuple[type[Error], str], list[str]] = {}
    for name in module.kernels:
        if refusal := executable.refusal(name):
            refusals.setdefault((type(refusal), str(refusal)), []).append(name)
    yield from (Problem(Stage.TOLERATED, text) for text in module.tolerated)
    yield from _broken(Stage.TOLERATED, view, FORMS)
    for (error, message), names in refusals.items():
        at = f"kernel {quoted(names[0])}"
        yield Problem(Stage.CANNOT_RUN, message, error, None, at, len(names))


def check_module(data: bytes) -> list[Problem]:
    """In the order of the stages. One stage's problems do not hold back the next."""
    problems = list(_validator(data))
    try:
        for problem in _problems(data):
            problems.append(problem)  # one by one, to keep those found before an error
    except (InvalidModule, Unsupported, LimitReached) as error:
        problems.append(Problem(Stage.CANNOT_RUN, str(error), type(error)))
    return _excused(data, problems)


def _excused(data: bytes, problems: list[Problem]) -> list[Problem]:
    """What spirvm lacks may allow what the rules forbid, so such a module is never invalid."""
    try:
        if not (names := gaps(parse(data))):
            return problems
        if not any(explained(names, "") in problem.message for problem in problems):
            text = explained(names, "a kernel runs only if it shows no use of that")
            problems = [*problems, Problem(Stage.CANNOT_RUN, text)]
    except Unsupported:  # the parser has named what it lacks
        pass
    except Error:
        return problems
    return [p._replace(error=Unsupported) if p.error is InvalidModule else p for p in problems]


def refusal(problems: Sequence[Problem]) -> Error | None:
    """The error for a module with these problems. Being invalid outranks the rest."""
    if not problems:
        return None
    error = next((p.error for p in problems if p.error is InvalidModule), problems[0].error)
    return error(
        "\n".join(["the module fails `spirvm check`", *(problem_text(p.data()) for p in problems)])
    )
