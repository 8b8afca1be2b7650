"""One run of a kernel command: what the engine may ask of the runtime, and telling of the end."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from spirvm.diagnostics import Error, Finding, Kind
from spirvm.diagnostics.context import LaunchFacts
from spirvm.diagnostics.text import quoted
from spirvm.engine.outcomes import kept
from spirvm.engine.request import Outcome
from spirvm.lanes.events import Observer
from spirvm.lanes.launch import Launch
from spirvm.lanes.screens import Screened
from spirvm.memory.storage import Window
from spirvm.runtime.commands.command import MakeObserver, checkers
from spirvm.runtime.commands.engines import note_launch
from spirvm.runtime.commands.launchable import Launchable
from spirvm.runtime.commands.telling import Teller
from spirvm.runtime.hazards.unseen_writes import look_at
from spirvm.runtime.objects.event import Event
from spirvm.runtime.objects.svm import join_neighbours

if TYPE_CHECKING:  # few launches are captured, and few kernels enqueue others
    from spirvm.checks.races.family import FamilyRaces
    from spirvm.runtime.capture.taking import Capture
    from spirvm.runtime.commands.children import Family


class Launching:
    """Its parts are made when they are needed, since a small native launch needs none."""

    _teller: Teller | None = None
    _capture: "Capture | None" = None
    _family: "Family | None" = None
    _races: "FamilyRaces | None" = None
    _number = 0  # among the kernel's launches, unless the queue is quiet

    def __init__(self, command: Launchable, event: Event) -> None:
        self._command, self._event = command, event

    def _with_context(self, finding: Finding, launch: Launch | None) -> Finding:
        from spirvm.runtime.commands.launch_facts import scalars, with_facts

        command = self._command
        given = tuple(scalars(command.kernel.signature, command.arguments))
        facts = LaunchFacts(command.kernel.name, self._number, *command.ndrange, given)
        finding = with_facts(self._event.with_context(finding), launch, facts)
        return self._capture.add_to(finding) if self._capture else finding

    def _follow(self, launch: Launch) -> Observer:
        return self._made_teller().follow(launch)

    def _made_teller(self) -> Teller:
        if not self._teller:
            kernel, options = self._command.kernel, self._command.options
            origin = hash(kernel.program.code)
            self._teller = Teller(kernel.context, kernel.name, origin, options, self._with_context)
        return self._teller

    def _poll(self, finished: int, total: int) -> None:
        if self._teller:
            self._teller.look()
        self._event.context.scheduler.checkpoint(self._event)
        if poll := self._command.options.poll:
            poll(finished, total)

    def _reach(self, address: int) -> Window | None:
        """Where a pointer leads that the kernel got from memory."""
        context = self._event.context
        if window := context.svm.resolve(address, anywhere=True):
            look_at(window.storage, context.give_up)
            if self._capture:
                self._capture.reach(window)
        return window

    def _services(self, launch: Launch) -> "Family":
        if not self._family:
            from spirvm.runtime.commands.children import Family

            command = self._command
            self._family = Family(
                command.kernel, command.arguments, command.default_queue, launch, self._races
            )
        return self._family

    def _observers(self, given: Sequence[MakeObserver]) -> list[MakeObserver]:
        command, context, queue = self._command, self._event.context, self._event.queue
        kernel, options = command.kernel, command.options
        observers = [*checkers(options.checks), *options.observers, *given]
        if queue and not queue.quiet:
            self._number = context.launches[kernel.name] = context.launches[kernel.name] + 1
            if context.platform.settings.capture:
                from spirvm.runtime.capture.taking import Capture

                self._capture = Capture(command, self._number)
            observers.append(Screened(self._follow))
        if kernel.needs.enqueues and options.checks & {Kind.DATA_RACE, Kind.SAME_VALUE_RACE}:
            from spirvm.checks.races.family import FamilyRaces

            self._races = FamilyRaces()
            observers.append(self._races.observer)
        return observers

    def _tell(self, outcome: Outcome | None) -> None:
        if self._number and outcome and (self._teller or outcome.incomplete):
            self._made_teller().finish(outcome)
        self._teller = self._family = None  # each refers to this
        if self._capture:
            self._capture.finish()

    def run(self, observers: Sequence[MakeObserver]) -> None:
        command, event = self._command, self._event
        kernel, values = command.kernel, command.values()
        options = command.options._replace(
            poll=self._poll,
            resolve=self._reach,
            observers=self._observers(observers),
            services=self._services,
        )
        if event.context.svm.in_use:
            values = join_neighbours(values)
        started = time.monotonic()
        try:
            event.outcome = kernel.executable.launch(kernel.name, values, command.ndrange, options)
            note_launch(kernel.name, options, event.outcome, time.monotonic() - started)
            if self._family:
                event.kernel_ended = time.monotonic_ns()
                event.outcome = self._family.finish(event.outcome, options, started)
        except BaseException as error:
            event.outcome = kept(error)
            raise
        finally:
            self._tell(event.outcome)
        if self._number and event.outcome.findings and options.fail_fast:
            raise Error(f"kernel {quoted(kernel.name)} was stopped at its first finding")
