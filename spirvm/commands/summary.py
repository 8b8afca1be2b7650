"""What `spirvm exec` says, and writes down, once its command has ended."""

from collections import Counter

from spirvm.commands.output import emit_printed, remark, warn
from spirvm.commands.report_files import Results, unused_rules
from spirvm.commands.settings import Rules
from spirvm.commands.statistics import rows_of, table
from spirvm.diagnostics.errors import incomplete_text
from spirvm.diagnostics.library_faults import DEFAULT_RULES
from spirvm.diagnostics.status import Status
from spirvm.diagnostics.text import plural, printable, quoted
from spirvm.icd.listener import Listener
from spirvm.runtime.settings import Settings


class Summary:
    def __init__(self, heard: Listener, rules: Rules, settings: Settings, status: int) -> None:
        """`status` is the command's own."""
        self.heard, self.command_status, self.folder = heard, status, settings.capture
        self.records = [*heard.records.values()]
        self.status = status or (Status.UNDEFINED_BEHAVIOR if self.records else Status.FINE)
        self.warnings = unused_rules(rules, heard.used_rules) + [
            f"the pattern {quoted(pattern)} ({flag}) matched no kernel that was launched"
            for flag, patterns, used in (
                ("--check-kernels", settings.check_kernels, heard.used_patterns),
                ("--capture-kernels", settings.capture_kernels, heard.capturing_patterns),
            )
            for pattern in patterns
            if pattern not in used
        ]
        self.unfinished = [
            f"kernel {quoted(launch.kernel)} was still running when the command ended"
            for launch in heard.running.values()
        ]
        self.failures = [
            f"{call.function}: {call.error}: {call.reason}"
            + f", at {call.site}" * bool(call.site)
            + f" ({plural(count, 'time')})" * (count > 1)
            for call, count in heard.failed_calls.values()
        ]

    def show(self, statistics: bool) -> None:
        heard = self.heard
        for launch in heard.running.values():
            emit_printed(launch.printed.encode("latin-1"))
        for record in heard.unseen:
            remark(record.text)
        if statistics:
            remark(table(rows_of(heard.launches)))
        for text in self.unfinished:
            remark(f"spirvm: {text}")
        for rule, why in DEFAULT_RULES.items():
            if str(rule) in heard.used_rules:
                remark(f"spirvm: allowed by default ({rule}): {why}")
        for warning in self.warnings:
            warn(warning)
        if self.failures:
            count = sum(count for _, count in heard.failed_calls.values())
            remark(f"spirvm: {plural(count, 'OpenCL call')} failed:")
            remark("\n".join(f"  {printable(line, 600)}" for line in self.failures))
        if count := len(heard.captured):
            launches = "1 launch" if count == 1 else f"{count:,} launches"
            remark(f"spirvm: captured {launches} in {printable(self.folder, 4096)}")
        parts = []
        if kinds := Counter(record.kind for record in self.records):
            remark(f"spirvm: {plural(len(self.records), 'finding')}:")
            for record in self.records:
                remark(f"  {record.kind:<{max(map(len, kinds))}}  {record.place}")
            counts = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
            parts.append(f"undefined behaviour: {counts}")
        if heard.incomplete:
            parts.append(incomplete_text("; ".join(heard.incomplete)))
        if parts:
            remark(f"spirvm: {'; '.join(parts)}")

    def results(self) -> Results:
        heard, own = self.heard, self.command_status
        notes = [*self.warnings, *self.unfinished, *self.failures]
        error = f"the command ended with the status {own}" if own else None
        incomplete = list(heard.incomplete)
        return Results(self.records, heard.used_rules, incomplete, notes, error, int(self.status))

    def data(self) -> dict[str, object]:
        """The JSON report."""
        heard, word = self.heard, "command-failed" if self.command_status else Status.FINE.word
        return {
            "status": Status.UNDEFINED_BEHAVIOR.word if self.records else word,
            "exit_status": int(self.status),
            "command_status": self.command_status,
            "findings": [record.data for record in self.records],
            "allowed": [record.data for record in heard.allowed.values()],
            "incomplete": list(heard.incomplete),
            "failed_calls": [c._asdict() | {"count": n} for c, n in heard.failed_calls.values()],
            "warnings": [*self.warnings, *self.unfinished],
            "kernels": [row._asdict() for row in rows_of(heard.launches)],
        }
