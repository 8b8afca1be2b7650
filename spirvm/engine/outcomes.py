"""What launches have found and printed: so far, in total, and on the error that stopped them."""

from collections.abc import Iterator
from contextlib import contextmanager
from operator import itemgetter

from spirvm.diagnostics import Finding
from spirvm.diagnostics.policy import covering, is_allowed
from spirvm.engine.request import Options, Outcome
from spirvm.lanes.launch import Launch


def outcome_of(launch: Launch) -> Outcome:
    """The launch may still be running."""
    findings: list[Finding] = []
    allowed: list[Finding] = []
    for finding in launch.findings.values():
        (allowed if is_allowed(finding, launch.options.allow) else findings).append(finding)
    pending = [text for _, text in sorted(launch.printing, key=itemgetter(0))]
    printed = b"".join([launch.printed, *pending])
    return Outcome(findings, allowed, printed, launch.printf_overflowed, tuple(launch.incomplete))


def keep(error: BaseException, outcome: Outcome) -> None:
    """Whatever stopped a launch carries its outcome, with the attributes of `UndefinedBehavior`."""
    vars(error).update(
        _outcome=outcome,
        findings=outcome.findings,
        printed=outcome.printed.decode(errors="replace"),
        incomplete=outcome.incomplete,
    )


def kept(error: BaseException) -> Outcome:
    return vars(error).get("_outcome") or Outcome([], [], b"")


class Total:
    """The outcomes of several launches as one. It keeps one finding a cause."""

    def __init__(self, options: Options) -> None:
        self.options, self.printed, self.overflowed = options, bytearray(), False
        self.findings: dict[object, Finding] = {}
        self.allowed: dict[object, Finding] = {}
        self.incomplete: dict[str, None] = {}

    def add(self, finding: Finding) -> None:
        if finding.kind in self.options.checks:
            rules = covering(finding, self.options.allow)
            into = self.allowed if rules else self.findings
            cause = (finding.kernel, finding.cause, *sorted(rules))
            if first := into.get(cause):
                finding = first._replace(occurrences=first.occurrences + finding.occurrences)
            into[cause] = finding

    def join(self, outcome: Outcome) -> None:
        for finding in (*outcome.findings, *outcome.allowed):
            self.add(finding)
        self.printed += outcome.printed
        self.overflowed |= outcome.printf_overflowed
        self.incomplete |= dict.fromkeys(outcome.incomplete)

    def outcome(self) -> Outcome:
        findings, allowed = [*self.findings.values()], [*self.allowed.values()]
        printed, incomplete = bytes(self.printed), tuple(self.incomplete)
        return Outcome(findings, allowed, printed, self.overflowed, incomplete)

    @contextmanager
    def keeping(self) -> Iterator[None]:
        """An error from within carries the whole total."""
        try:
            yield
        except BaseException as error:
            self.join(kept(error))
            keep(error, self.outcome())
            raise
