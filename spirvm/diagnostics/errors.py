"""The errors that spirvm raises on purpose. Any other exception is a bug in spirvm."""

from collections.abc import Iterable, Sequence

from spirvm.diagnostics.findings import Finding
from spirvm.diagnostics.render import render_all


def incomplete_text(what: str) -> str:
    """`what` is an entry of `incomplete`."""
    return f"the analysis is incomplete: {what}"


class Error(Exception):
    """The base of every spirvm error. One that stops a launch holds what that had shown so far."""

    findings: Sequence[Finding] = ()
    printed = ""  # printf's output
    incomplete: Sequence[str] = ()  # what the checks gave up on


class InvalidModule(Error):
    """The bytes are not a SPIR-V module with an evident meaning."""


class Unsupported(Error):
    """The module may be valid, but needs something that spirvm lacks."""


class LimitReached(Error):
    """A module or a launch went past a documented limit, or past its timeout."""


class Cancelled(Error):
    """The host asked a running launch to stop."""


class UndefinedBehavior(Error):
    """A launch did something that OpenCL leaves undefined."""

    findings: list[Finding]

    def __init__(self, findings: Iterable[Finding], printed: str = "") -> None:
        self.findings = list(findings)
        self.printed = printed
        super().__init__(self.findings, printed)

    def __str__(self) -> str:
        return render_all(self.findings)
