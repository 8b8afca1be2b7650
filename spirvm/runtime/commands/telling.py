"""Tells the host of a launch's findings and output, even if the launch or the host ends early."""

import os
from collections.abc import Callable

from spirvm.diagnostics import Finding, Kind
from spirvm.diagnostics.policy import symbol_matches
from spirvm.diagnostics.text import quoted
from spirvm.engine.outcomes import Total, outcome_of
from spirvm.engine.request import Options, Outcome
from spirvm.lanes.events import Observer
from spirvm.lanes.launch import Launch
from spirvm.runtime import tally, threads
from spirvm.runtime.objects.context import Context, in_test
from spirvm.runtime.output import to_stdout


def options_for(context: Context, kernel: str, options: Options) -> Options:
    """With no checks, if the user has limited them to other kernels."""
    patterns = context.platform.settings.check_kernels
    matching = [pattern for pattern in patterns if symbol_matches(kernel, pattern)]
    for pattern in matching:
        if context.is_new(("checked", pattern)):
            tally.send(tally.Checked(pattern))
    return options._replace(checks=frozenset()) if patterns and not matching else options


class Teller:
    def __init__(
        self,
        context: Context,
        kernel: str,
        origin: int,
        options: Options,
        add_context: Callable[[Finding, Launch | None], Finding] | None = None,
    ) -> None:
        """`origin` keeps apart the kernels of different modules."""
        self.add_context = add_context
        self.context, self.name, self.origin, self.options = context, kernel, origin, options
        self.current: Launch | None = None
        self.earlier: Total | None = None  # of constructors, the parent and its children
        self.sent: set[object] = set()  # the causes that `spirvm exec` holds
        self.state: object = None  # of the launch, when it was last looked at
        self.key = ""  # by which `spirvm exec` knows the launch, once it does

    def follow(self, launch: Launch) -> Observer:
        """Given as an observer, it meets each of the command's launches in turn."""
        if self.current:
            self.earlier = self.earlier or Total(self.options)
            self.earlier.join(outcome_of(self.current))
        self.current = launch
        return Observer(launch)

    def look(self) -> None:
        """Called now and then while the command runs."""
        if not (launch := self.current) or not (tally.PATH or threads.exiting):
            return
        earlier = self.earlier or Total(self.options)
        parts = (launch.findings, launch.printed, launch.printing, launch.incomplete)
        state = threads.exiting, *map(len, (*parts, earlier.findings, earlier.printed))
        if state == self.state:
            return
        self.state, total = state, Total(self.options)
        total.join(earlier.outcome())
        total.join(outcome_of(launch))
        if tally.PATH:
            self._send(total.outcome())
        else:  # the host is exiting, and may never let the launch end
            self._report(total.outcome())

    def _origin_of(self, finding: Finding) -> int | None:
        """For `spirvm exec`, a line of source is one place, however often it is compiled."""
        sites = [step.site for step in finding.steps if step.site]
        if not (tally.PATH and sites and all(site.line for site in sites)):
            return self.origin
        if finding.kind is Kind.UNINITIALIZED:  # the cause of an unwritten buffer names no line
            return hash((sites[0], *sites[0].callers)[-1].file)
        return None

    def _with_context(self, finding: Finding) -> Finding:
        return self.add_context(finding, self.current) if self.add_context else in_test(finding)

    def _is_news(self, finding: Finding) -> bool:
        cause = finding.kernel, finding.cause
        known = cause in self.sent or self.context.has_reported(finding, self._origin_of(finding))
        self.sent.add(cause)
        return not known

    def _send(self, outcome: Outcome) -> None:
        from spirvm.diagnostics.records import record_of

        self.context.note_allowed(outcome.allowed, self.options.allow)
        news = [record_of(self._with_context(f)) for f in outcome.findings if self._is_news(f)]
        if news or outcome.printed or outcome.incomplete:
            self.key = f"{os.getpid()} {id(self)}"
            printed, incomplete = outcome.printed.decode("latin-1"), self._gaps(outcome)
            tally.send(tally.Running(self.key, os.getpid(), self.name, news, printed, incomplete))

    def _gaps(self, outcome: Outcome) -> tuple[str, ...]:
        return tuple(f"in kernel {quoted(self.name)}, {what}" for what in outcome.incomplete)

    def _report(self, outcome: Outcome) -> None:
        for finding in outcome.findings:
            self.context.report(finding, self._origin_of(finding), self._with_context)
        if outcome.allowed:
            self.context.note_allowed(outcome.allowed, self.options.allow)
        for what in self._gaps(outcome):
            self.context.give_up(what)

    def finish(self, outcome: Outcome) -> None:
        if outcome.printed:
            to_stdout(outcome.printed)
        if outcome.printf_overflowed and self.context.is_new(("printf", self.name)):
            self.context.say(
                f"spirvm: kernel {quoted(self.name)} printed more than {self.options.printf_bytes}"
                " bytes; the rest is lost"
            )
        if outcome.findings or outcome.allowed or outcome.incomplete:
            self._report(outcome)
        self.current = None
        if self.key:
            tally.send(tally.Ended(self.key))
