"""The outcomes of several launches as one."""

from spirvm.diagnostics import Finding
from spirvm.diagnostics.policy import is_allowed
from spirvm.engine.request import Options, Outcome


class Total:
    """It keeps one finding a cause."""

    def __init__(self, first: Outcome, options: Options) -> None:
        self.options, self.printed, self.overflowed = options, bytearray(), False
        self.findings: dict[object, Finding] = {}
        self.allowed: dict[object, Finding] = {}
        self.join(first)

    def add(self, finding: Finding) -> None:
        if finding.kind in self.options.checks:
            into = self.allowed if is_allowed(finding, self.options.allow) else self.findings
            cause = (finding.kernel, finding.cause)
            if first := into.get(cause):
                finding = first._replace(occurrences=first.occurrences + finding.occurrences)
            into[cause] = finding

    def join(self, outcome: Outcome) -> None:
        for finding in (*outcome.findings, *outcome.allowed):
            self.add(finding)
        self.printed += outcome.printed
        self.overflowed |= outcome.printf_overflowed

    def outcome(self) -> Outcome:
        findings, allowed = [*self.findings.values()], [*self.allowed.values()]
        return Outcome(findings, allowed, bytes(self.printed), self.overflowed)
