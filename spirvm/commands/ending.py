"""What a command that launches a kernel reports of it, however the command ends."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import click

from spirvm.commands import output
from spirvm.commands.describing import Described, Sorted
from spirvm.commands.report_files import ReportFiles, Results, unused_rules
from spirvm.commands.settings import Rules
from spirvm.commands.status import classify, report_failure
from spirvm.diagnostics.errors import incomplete_text
from spirvm.diagnostics.policy import covering
from spirvm.diagnostics.render import as_data
from spirvm.diagnostics.status import Status
from spirvm.engine.outcomes import Total, kept
from spirvm.host.program import PRINTF_OVERFLOWED


class Ending(Total):
    def __init__(self, described: Described, warnings: list[str], files: ReportFiles) -> None:
        super().__init__(described.launch.options)
        self.described, self.warnings, self.files = described, warnings, files
        for note in warnings:
            output.warn(note)

    @property
    def found(self) -> Sorted:
        return self.described.sort(list(self.findings.values()))

    def _warn_of_overflow(self) -> None:
        if self.overflowed and PRINTF_OVERFLOWED not in self.warnings:
            self._warn(PRINTF_OVERFLOWED)

    def _warn(self, warning: str) -> None:
        self.warnings.append(warning)
        output.warn(warning)

    def _used_rules(self) -> set[str]:
        found = self.allowed.values()
        return {str(rule) for each in found for rule in covering(each, self.options.allow)}

    def warn_of_unused(self, rules: Rules) -> None:
        for warning in unused_rules(rules, self._used_rules()):
            self._warn(warning)

    def write_files(self, status: Status, data: Mapping[str, object], error: str | None) -> None:
        """`data` is what the JSON report has besides the usual keys."""
        if not any(self.files):
            return
        from spirvm.diagnostics.records import record_of

        records, incomplete = [*map(record_of, self.found.certain)], list(self.incomplete)
        whole = {**status.data, **self.data(), **data}
        results = Results(
            records, self._used_rules(), incomplete, self.warnings, error, int(status)
        )
        self.files.write(results, whole)

    def data(self) -> dict[str, object]:
        """For the JSON report."""
        self._warn_of_overflow()
        found = self.found
        return {
            "kernel": self.described.launch.kernel,
            "printed": self.printed.decode(errors="replace"),
            "findings": [as_data(finding) for finding in found.certain],
            "allowed": [as_data(finding) for finding in self.allowed.values()],
            "incomplete": list(self.incomplete),
            "made_up": found.generation,
            "warnings": self.warnings,
        }

    def show(self, results: str = "") -> None:
        """As text, with the command's own `results` between printf's output and the findings."""
        printed = bytes(self.printed)
        output.emit_printed(printed + b"\n" if results and printed[-1:] not in b"\n" else printed)
        if results:
            output.say(results)
        self.found.show(list(self.allowed.values()))
        self._warn_of_overflow()
        for what in self.incomplete:
            output.warn(incomplete_text(what))

    @contextmanager
    def guarded(self, as_json: bool) -> Iterator[None]:
        """An error from within ends the command, but costs nothing that was found before it."""
        try:
            yield
        except (Exception, KeyboardInterrupt) as error:
            self.join(kept(error))
            status, message = classify(error)
            if self.found.certain and status in (Status.LIMIT_REACHED, Status.USAGE):
                status = Status.UNDEFINED_BEHAVIOR
            if not as_json:
                self.show()
            report_failure(error, status, self.data() if as_json else None)
            try:
                self.write_files(status, {"error": message}, message)
            except OSError as failure:
                output.remark(f"spirvm: error: {classify(failure)[1]}")
            raise click.exceptions.Exit(status) from None
