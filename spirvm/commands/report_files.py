"""`--report` and `--save-suppressions`: what a command found, in files for CI."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import click

import spirvm
from spirvm.commands.settings import RULE_FILES, Rules, together
from spirvm.diagnostics.errors import incomplete_text
from spirvm.diagnostics.render import REPORT_VERSION
from spirvm.diagnostics.text import printable, quoted
from spirvm.host.errors import BadInput, about
from spirvm.host.files import check_destination, replacing

if TYPE_CHECKING:
    from spirvm.diagnostics.records import Record

_SARIF_SUFFIXES = (".sarif", ".sarif.json")
_HEADING = "# Findings that spirvm allows, as KIND[:VARIABLE][@PATTERN]. Use with --suppressions."


report_options = together(
    click.option(
        "--report",
        "report_path",
        metavar="FILE.json|FILE.sarif",
        help="Write the findings to a file, as JSON or as SARIF 2.1.0.",
    ),
    click.option(
        "--save-suppressions",
        "rules_path",
        metavar="FILE",
        help="Write rules that allow every finding of this run, for --suppressions.",
    ),
)


def unused_rules(rules: Rules, used: Collection[str]) -> list[str]:
    """A warning for each."""
    return [
        f"the rule {quoted(str(rule))} ({where}) matched no finding"
        for rule, where in rules.items()
        if str(rule) not in used
    ]


def _suppressions(records: Sequence["Record"], used: Iterable[str]) -> str:
    places: dict[str, list[str]] = {rule: [] for rule in used}
    for record in records:
        places.setdefault(record.rule, []).append(f"# {record.place}")
    entries = ("\n".join([*sorted(set(places[rule])), rule]) for rule in sorted(places))
    return "\n\n".join([_HEADING, *entries]) + "\n"


class Results(NamedTuple):
    records: Sequence["Record"]
    used_rules: Collection[str]
    incomplete: Sequence[str]
    warnings: Sequence[str]
    error: str | None  # what kept the command from its end
    exit_status: int


class ReportFiles(NamedTuple):
    report: str | None = None
    rules: str | None = None

    def check(self, inputs: Iterable[str], others: Iterable[str | None] = ()) -> None:
        """Refuses now what could not be written later. `others` are written by the command too."""
        taken, inputs = {os.path.realpath(path) for path in others if path}, list(inputs)
        inputs += click.get_current_context().meta.get(RULE_FILES, ())
        for flag, path in ("--report", self.report), ("--save-suppressions", self.rules):
            if path is None:
                continue
            with about(f"{flag} {printable(path)}"):
                if flag == "--report" and not path.lower().endswith((".json", *_SARIF_SUFFIXES)):
                    raise BadInput("the name of a report ends in .json or .sarif")
                check_destination(path, inputs)
                real = os.path.realpath(path)
                if real in taken:
                    raise BadInput("something else is written there too")
                is_stream = os.path.exists(path) and not os.path.isfile(path)
                if not is_stream and not os.access(os.path.dirname(real), os.W_OK):
                    raise BadInput("its folder cannot be written")
                taken.add(real)

    def write(self, results: Results, data: Mapping[str, object]) -> None:
        """`data` is the JSON report."""
        if self.report:
            import json

            data = {"version": REPORT_VERSION, **data}
            if self.report.lower().endswith(_SARIF_SUFFIXES):
                from spirvm.diagnostics.sarif import sarif_log

                notes = [*map(incomplete_text, results.incomplete), *results.warnings]
                notes += [results.error] if results.error else []
                ending = results.exit_status, not results.error
                data = sarif_log(results.records, notes, *ending, spirvm.__version__)
            with replacing(self.report) as file:
                file.write(json.dumps(data, indent=2, allow_nan=False).encode() + b"\n")
        if self.rules:
            with replacing(self.rules) as file:
                text = _suppressions(results.records, results.used_rules)
                file.write(text.encode(errors="surrogateescape"))
