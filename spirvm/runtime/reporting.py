"""Tells of a finding: on stderr, to the host's callback, and to `spirvm exec`."""

import os
import sys
from collections.abc import Callable, Iterable

from spirvm.diagnostics import Finding
from spirvm.diagnostics.policy import Allowance, covering
from spirvm.diagnostics.render import render
from spirvm.runtime import tally
from spirvm.runtime.output import call_host, to_stderr


def _stderr_file() -> tuple[int, int] | None:
    try:
        found = os.fstat(sys.stderr.fileno())
    except (OSError, ValueError, AttributeError):
        return None
    return found.st_dev, found.st_ino


def announce(finding: Finding, notify: Callable[[str], object] | None, is_shown: bool) -> None:
    """`is_shown` says that another context of this process has had the same cause."""
    if tally.PATH:
        from spirvm.diagnostics.records import record_of

        record = record_of(finding)
        if not is_shown:
            tally.send(tally.Found(os.getpid(), record, _stderr_file()))
        # Many hosts print what they are told, and `spirvm exec` is there to show it once.
        text, notice = record.text, f"spirvm: {finding.kind} at {record.place}: see stderr"
    else:
        text = notice = render(finding)
    if not is_shown:
        to_stderr(text)
    if notify:
        call_host(notify, notice)


def note_allowed(finding: Finding, rules: Iterable[Allowance]) -> None:
    """So that `spirvm exec` knows which rules are of use."""
    from spirvm.diagnostics.records import record_of

    tally.send(tally.Allowed(record_of(finding), [*map(str, covering(finding, rules))]))
