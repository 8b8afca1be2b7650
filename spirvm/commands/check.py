"""`spirvm check`"""

from collections.abc import Sequence
from typing import Any

import click

from spirvm.binary import parse
from spirvm.commands import output
from spirvm.commands.corpus_options import CorpusFlags, corpus_options
from spirvm.commands.modules import module_bytes
from spirvm.commands.status import classify
from spirvm.diagnostics.status import Status
from spirvm.host.errors import naming
from spirvm.verify.validate.check import check_module, problem_text, refusal

_NO_KERNEL = "it has no kernel, so whether spirvm can run its functions is not known"


def _has_kernel(code: bytes) -> bool:
    return any(each.op == "OpEntryPoint" for each in parse(code).instructions)


def check_file(path: str) -> dict[str, Any]:
    with naming(path):
        problems = check_module(code := module_bytes(path))
    status = classify(error)[0] if (error := refusal(problems)) else Status.FINE
    report = {**status.data, "problems": [problem.data() for problem in problems]}
    return report if problems or _has_kernel(code) else report | {"incomplete": [_NO_KERNEL]}


def report_text(report: dict[str, Any]) -> str:
    fine = (
        "".join(f"but {text}" for text in report.get("incomplete", ())) or "and spirvm can run it"
    )
    return "\n".join(map(problem_text, report["problems"])) or f"valid, {fine}"


@click.command("check")
@click.argument("paths", nargs=-1, required=True, metavar="MODULE|FOLDER...")
@corpus_options
@output.json_option
def command(paths: Sequence[str], as_json: bool, **flags: Any) -> None:
    """Check modules without running them: spirv-val, the rules of the OpenCL environment, the
    invalid forms that spirvm tolerates, and what it cannot run."""
    corpus = CorpusFlags.take(flags)
    if len(paths) > 1 or corpus.apply_to(paths):
        from spirvm.commands.corpus import each_file, run_corpus  # slow to import
        from spirvm.verify.corpus.jobs import MODULE_SUFFIXES

        run_corpus("check", paths, each_file(paths, MODULE_SUFFIXES), None, corpus, as_json)
    report = check_file(paths[0])
    if as_json:
        output.emit_json(report)
    else:
        output.say(report_text(report))
    raise click.exceptions.Exit(report["exit_status"])
