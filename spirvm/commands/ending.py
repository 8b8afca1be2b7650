"""What a command that launches a kernel reports of it, however the command ends."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from spirvm.commands import output
from spirvm.commands.describing import Described, Sorted
from spirvm.commands.status import Status, classify, report_failure
from spirvm.diagnostics.errors import incomplete_text
from spirvm.diagnostics.render import as_data
from spirvm.engine.outcomes import Total, kept
from spirvm.host.program import PRINTF_OVERFLOWED


class Ending(Total):
    def __init__(self, described: Described, warnings: list[str]) -> None:
        super().__init__(described.launch.options)
        self.described, self.warnings = described, warnings
        for note in warnings:
            output.remark(f"spirvm: warning: {note}")

    @property
    def found(self) -> Sorted:
        return self.described.sort(list(self.findings.values()))

    def _warn_of_overflow(self) -> None:
        if self.overflowed:
            self.warnings.append(PRINTF_OVERFLOWED)
            output.remark(f"spirvm: warning: {PRINTF_OVERFLOWED}")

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
            "made_up": found.made_up,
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
            output.remark(f"spirvm: warning: {incomplete_text(what)}")

    @contextmanager
    def guarded(self, as_json: bool) -> Iterator[None]:
        """An error from within ends the command, but costs nothing that was found before it."""
        try:
            yield
        except (Exception, KeyboardInterrupt) as error:
            self.join(kept(error))
            status, _ = classify(error)
            if self.found.certain and status in (Status.LIMIT_REACHED, Status.USAGE):
                status = Status.UNDEFINED_BEHAVIOR
            if not as_json:
                self.show()
            report_failure(error, status, self.data() if as_json else None)
            raise click.exceptions.Exit(status) from None
