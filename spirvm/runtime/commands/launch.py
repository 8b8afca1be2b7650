"""The command that runs a kernel, and the rules for its sizes."""

import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from spirvm.diagnostics import Error, Finding, Kind
from spirvm.diagnostics.context import LaunchFacts
from spirvm.diagnostics.text import printable, quoted
from spirvm.engine.outcomes import kept
from spirvm.engine.request import Denormals, Outcome
from spirvm.lanes.launch import Launch
from spirvm.lanes.screens import Screened
from spirvm.memory.storage import Window
from spirvm.runtime import constants as c
from spirvm.runtime.commands.command import Command, MakeObserver, Use, checkers
from spirvm.runtime.commands.engines import note_launch
from spirvm.runtime.commands.sizes import Sizes, checked_range
from spirvm.runtime.commands.telling import Teller, options_for
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.event import Event
from spirvm.runtime.objects.kernel import Argument, Kernel
from spirvm.runtime.objects.memory import Buffer
from spirvm.runtime.objects.queue import Queue
from spirvm.runtime.objects.svm import join_neighbours

if TYPE_CHECKING:  # few launches are captured, and few kernels enqueue others
    from spirvm.runtime.capture.taking import Capture
    from spirvm.runtime.commands.children import Family


def bound_arguments(queue: Queue, kernel: Kernel) -> list[Argument]:
    """The kernel's arguments, provided that it can be launched with them on this queue."""
    queue.require_peers([kernel])
    if not queue.device.is_within(kernel.program.devices):
        raise CLError(c.CL_INVALID_PROGRAM_EXECUTABLE, "the program is not for the queue's device")
    arguments = []
    for parameter, argument in zip(kernel.signature.parameters, kernel.arguments, strict=True):
        if argument is None or (argument.owner and not argument.owner.life):
            problem = "has been released" if argument else "has not been set"
            raise CLError(
                c.CL_INVALID_KERNEL_ARGS,
                f"{printable(parameter.label)} of kernel {quoted(kernel.name)} {problem}",
            )
        arguments.append(argument)
    return arguments


def _check_memory(queue: Queue, kernel: Kernel, arguments: Sequence[Argument]) -> None:
    settings = queue.device.settings
    if not queue.quiet and kernel.needs.excess:  # the short form has no way to ask for these limits
        raise CLError(c.CL_OUT_OF_RESOURCES, kernel.needs.excess)
    if (needed := kernel.local_bytes()) > settings.local_memory:
        raise CLError(
            c.CL_OUT_OF_RESOURCES,
            f"kernel {quoted(kernel.name)} needs {needed} bytes of local memory, and the device"
            f" has {settings.local_memory} (SPIRVM_LOCAL_MEMORY)",
        )
    for parameter in kernel.needs.constant_parameters:
        if value := arguments[parameter.index_].value:
            if (needed := value.size - value.pointer) > settings.constant_memory:
                raise CLError(
                    c.CL_OUT_OF_RESOURCES,
                    f"{printable(parameter.label)} has {needed} bytes of constant memory, and the"
                    f" device allows {settings.constant_memory} (SPIRVM_CONSTANT_MEMORY)",
                )


def _reach(context: Context, capture: "Capture | None", address: int) -> Window | None:
    """Where a pointer leads that a kernel got from memory."""
    if window := context.svm.resolve(address, anywhere=True):
        context.svm.poisoned.look_at(window.storage, context.give_up)
        if capture:
            capture.reach(window)
    return window


class KernelCommand(Command):
    """It keeps the arguments and the queue's options as they were when it was made."""

    is_kernel = True

    def __init__(
        self,
        type: int,
        queue: Queue,
        kernel: Kernel,
        offset: Sizes | None,
        size: Sizes,
        local: Sizes | None,
    ) -> None:
        self.arguments = bound_arguments(queue, kernel)
        self.default_queue = queue.context.default_queues.get(queue.device)
        owners = [owner for _, owner in self.arguments] + [self.default_queue, kernel.program]
        if addresses := kernel.exec_info.get(c.CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT):
            owners += map(queue.context.svm.buffer_at, addresses)
        super().__init__(type, [owner for owner in owners if owner])
        self.ndrange = checked_range(queue, kernel, offset, size, local)
        _check_memory(queue, kernel, self.arguments)
        self.kernel, self.options, self.exec_info = kernel, queue.options, dict(kernel.exec_info)
        if queue.device.settings.check_kernels and not queue.quiet:
            self.options = options_for(queue.context, kernel.name, self.options)
        if self.options.denormals is Denormals.AS_BUILT:
            denormals = Denormals.FLUSH if kernel.program.may_flush else Denormals.KEEP
            self.options = self.options._replace(denormals=denormals)

    @property
    def title(self) -> str:
        return f"kernel {quoted(self.kernel.name)}"

    def values(self) -> list[object]:
        """With no check to report it, dropping a store to a read-only buffer would be silent."""
        lenient = Kind.READ_ONLY_WRITE not in self.options.checks
        return [
            value._replace(read_only=False)
            if lenient and isinstance(owner, Buffer) and owner.only_promises_not_to_write
            else value
            for value, owner in self.arguments
        ]

    def uses(self) -> Iterable[Use]:
        written = self.kernel.needs.written
        for index, value in enumerate(self.values()):
            if isinstance(value, Window):
                writes = index in written and not value.read_only
                yield Use(value.storage, value.start, value.size, True, writes)

    def _with_context(
        self,
        event: Event,
        number: int,
        capture: "Capture | None",
        finding: Finding,
        launch: Launch | None,
    ) -> Finding:
        from spirvm.runtime.commands.launch_facts import scalars, with_facts

        given = tuple(scalars(self.kernel.signature, self.arguments))
        facts = LaunchFacts(self.kernel.name, number, *self.ndrange, given)
        finding = with_facts(event.with_context(finding), launch, facts)
        return capture.add_to(finding) if capture else finding

    def run(self, event: Event) -> None:
        self.run_observed(event, ())

    def run_observed(self, event: Event, observers: Sequence[MakeObserver]) -> None:
        if not all(self.ndrange.global_size):
            event.outcome = Outcome([], [], b"")
            return
        kernel, context, their_poll = self.kernel, event.context, self.options.poll
        teller = capture = None
        if event.queue and not event.queue.quiet:
            context.launches[kernel.name] += 1
            number = context.launches[kernel.name]
            if context.platform.settings.capture:
                from spirvm.runtime.capture.taking import Capture

                capture = Capture(self, number)
            describe = partial(self._with_context, event, number, capture)
            teller = Teller(context, kernel.name, hash(kernel.program.code), self.options, describe)
            observers = (*observers, Screened(teller.follow))

        def poll(finished: int, total: int) -> None:
            if teller:
                teller.look()
            context.scheduler.checkpoint(event)
            if their_poll:
                their_poll(finished, total)

        families: list[Family] = []

        races = None
        if self.options.checks & {Kind.DATA_RACE, Kind.SAME_VALUE_RACE}:
            if "OpEnqueueKernel" in kernel.executable.plan(kernel.name).program.instructions:
                from spirvm.checks.races.family import FamilyRaces

                races = FamilyRaces()
                observers = (*observers, races.observer)

        def family(launch: Launch) -> "Family":
            if not families:
                from spirvm.runtime.commands.children import Family

                families.append(Family(kernel, self.arguments, self.default_queue, launch, races))
            return families[0]

        observers = (*checkers(self.options.checks), *self.options.observers, *observers)
        options = self.options._replace(
            poll=poll,
            resolve=partial(_reach, context, capture),
            observers=observers,
            services=family,
        )
        values, started = self.values(), time.monotonic()
        if context.svm.in_use:
            values = join_neighbours(values)
        try:
            event.outcome = kernel.executable.launch(kernel.name, values, self.ndrange, options)
            note_launch(kernel.name, options, event.outcome, time.monotonic() - started)
            if families:
                event.kernel_ended = time.monotonic_ns()
                event.outcome = families[0].finish(event.outcome, options, started)
        except BaseException as error:
            event.outcome = kept(error)
            raise
        finally:
            families.clear()
            if teller and event.outcome:
                teller.finish(event.outcome)
            if capture:
                capture.finish()
        if teller and event.outcome.findings and options.fail_fast:
            raise Error(f"kernel {quoted(kernel.name)} was stopped at its first finding")
