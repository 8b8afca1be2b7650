"""What `trace` and `profile` share: a launch under a probe, and how its ending is reported."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

import click

from spirvm.commands import output
from spirvm.commands.describing import describe
from spirvm.commands.options import LaunchFlags
from spirvm.commands.status import Status
from spirvm.diagnostics import LimitReached
from spirvm.diagnostics.render import as_data
from spirvm.engine.probe import Probe
from spirvm.engine.request import Outcome
from spirvm.host.arguments import ArgumentReader
from spirvm.host.launch import perform


class Probing:
    def __init__(self, path: str, arguments: Sequence[str], flags: dict[str, Any]) -> None:
        reader = ArgumentReader()
        self.described = describe(path, arguments, LaunchFlags(**flags), reader)
        self.launch, self.program = self.described[:2]
        self.module = self.program._program.module
        self.inputs, self.warnings = reader.inputs, reader.notes
        self.outcome = Outcome([], [], b"")
        self.stopped: str | None = None
        for note in self.warnings:
            output.remark(f"spirvm: warning: {note}")
        if refusal := self.program._program.executable.refusal(self.launch.kernel):
            raise refusal

    def run(self, probe: Probe, *observers: Callable[[Any], Any]) -> None:
        """What a probe saw before a timeout is worth showing: it says where the kernel is stuck."""
        with output.progress() as poll:
            options = self.launch.options._replace(probe=probe, observers=observers, poll=poll)
            try:
                self.outcome = perform(self.launch._replace(options=options), self.program).outcome
            except LimitReached as error:
                self.stopped = str(error)

    def finish(self, data: dict[str, Any], lines: Iterable[str], as_json: bool) -> NoReturn:
        findings, allowed, printed, _, _ = self.outcome
        found = self.described.sort(findings)
        status = found.status(Status.LIMIT_REACHED if self.stopped else Status.FINE)
        if as_json:
            output.emit_json(
                {
                    "status": status.word,
                    "exit_status": int(status),
                    "kernel": self.launch.kernel,
                    **data,
                    "stopped": self.stopped,
                    "printed": printed.decode(errors="replace"),
                    "findings": [as_data(finding) for finding in found.certain],
                    "allowed": [as_data(finding) for finding in allowed],
                    "made_up": found.made_up,
                    "warnings": self.warnings,
                }
            )
        else:
            output.emit_printed(printed + b"\n" * (printed[-1:] not in b"\n"))
            output.say("\n".join(lines))
            found.show(allowed)
            if self.stopped:
                output.remark(f"spirvm: {self.stopped}")
        raise click.exceptions.Exit(status)
