"""What `trace` and `profile` share: a launch under a probe, and how its ending is reported."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NoReturn

import click

from spirvm.commands import output
from spirvm.commands.describing import describe
from spirvm.commands.ending import Ending
from spirvm.commands.options import LaunchFlags
from spirvm.commands.report_files import ReportFiles
from spirvm.commands.status import classify
from spirvm.diagnostics import LimitReached
from spirvm.diagnostics.status import Status
from spirvm.engine.outcomes import kept
from spirvm.engine.probe import Probe
from spirvm.host.arguments import ArgumentReader
from spirvm.host.launch import perform
from spirvm.lanes.events import Observer
from spirvm.lanes.launch import Launch


class Probing:
    def __init__(self, path: str, arguments: Sequence[str], flags: dict[str, Any]) -> None:
        reader = ArgumentReader()
        self.described = describe(path, arguments, LaunchFlags(**flags), reader)
        self.launch, self.program = self.described[:2]
        self.module, self.inputs = self.program._executable.module, reader.inputs
        self.ending = Ending(self.described, reader.notes, ReportFiles())
        self.stopped: str | None = None
        self.status = Status.LIMIT_REACHED  # if it was stopped
        if refusal := self.program._executable.refusal(self.launch.kernel):
            raise refusal

    def run(self, probe: Probe, *observers: Callable[[Launch], Observer]) -> None:
        """What a probe saw before a timeout or Ctrl-C is worth showing: it says where it stuck."""
        with self.guarded(), output.progress() as poll:
            options = self.launch.options._replace(probe=probe, observers=observers, poll=poll)
            try:
                outcome = perform(self.launch._replace(options=options), self.program).outcome
            except (LimitReached, KeyboardInterrupt) as error:
                outcome, (self.status, self.stopped) = kept(error), classify(error)
            self.ending.join(outcome)

    def guarded(self) -> AbstractContextManager[None]:
        return self.ending.guarded(bool(click.get_current_context().meta.get(output.WANTS_JSON)))

    def finish(self, data: Mapping[str, object], lines: Iterable[str], as_json: bool) -> NoReturn:
        status = self.status if self.stopped else Status.FINE
        if status in (Status.FINE, Status.LIMIT_REACHED):
            status = self.ending.found.status(status)
        if as_json:
            output.emit_json({**status.data, "stopped": self.stopped, **self.ending.data(), **data})
        else:
            self.ending.show("\n".join(lines))
            if self.stopped:
                output.remark(f"spirvm: {self.stopped}")
        raise click.exceptions.Exit(status)
