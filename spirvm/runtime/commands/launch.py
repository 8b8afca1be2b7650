"""The command that runs a kernel, and the rules for its sizes."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from math import prod
from typing import Any

from spirvm.diagnostics import Error, Kind
from spirvm.diagnostics.text import printable, quoted
from spirvm.engine.outcomes import kept
from spirvm.engine.request import NDRange, Outcome
from spirvm.ir.interface import Passing
from spirvm.memory.storage import Window
from spirvm.runtime import constants as c
from spirvm.runtime.commands.command import Command, Use
from spirvm.runtime.commands.telling import Teller
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.event import Event
from spirvm.runtime.objects.kernel import Argument, Kernel
from spirvm.runtime.objects.memory import Buffer
from spirvm.runtime.objects.queue import Queue
from spirvm.runtime.objects.svm import join_neighbours

Sizes = tuple[int, ...]
_PREFERRED_WORK_GROUP = 256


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


def check_range(kernel: Kernel, offset: Sizes, size: Sizes) -> None:
    if not 1 <= len(size) <= 3:
        raise CLError(c.CL_INVALID_WORK_DIMENSION, f"{len(size)} dimensions are not 1, 2 or 3")
    if len(offset) != len(size):
        raise CLError(c.CL_INVALID_WORK_DIMENSION, "the offset and the size differ in dimensions")
    bits = kernel.executable.module.address_bits
    if max(size) >> bits or prod(size) >> 63:
        raise CLError(c.CL_INVALID_GLOBAL_WORK_SIZE, f"the global size {size} is too large")
    if any((start + count) >> bits for start, count in zip(offset, size, strict=True)):
        raise CLError(
            c.CL_INVALID_GLOBAL_OFFSET, f"the offset plus the size does not fit in {bits} bits"
        )


def suggested_local_size(queue: Queue, kernel: Kernel, size: Sizes) -> Sizes:
    """What the kernel requires, or else the largest uniform work-group of a moderate size."""
    signature = kernel.signature
    if signature.local_size:
        return signature.local_size[: len(size)]
    if signature.sub_groups:
        return (signature.sub_groups * kernel.sub_group_size(queue.options), 1, 1)[: len(size)]
    return moderate_local_size(queue.device.settings.work_group_size, size)


def moderate_local_size(largest: int, size: Sizes) -> Sizes:
    room = min(_PREFERRED_WORK_GROUP, largest)
    chosen = []
    for count in size:
        side = next(n for n in range(min(room, max(count, 1)), 0, -1) if not count % n)
        chosen.append(side)
        room //= side
    return tuple(chosen)


def _check_local_size(queue: Queue, kernel: Kernel, size: Sizes, local: Sizes) -> None:
    if len(local) != len(size):
        raise CLError(c.CL_INVALID_WORK_DIMENSION, "the local and global size differ in dimensions")
    signature, items = kernel.signature, prod(local)
    largest = queue.device.settings.work_group_size
    if not items:
        problem = "has a zero"
    elif signature.local_size and (*local, 1, 1)[:3] != signature.local_size:
        problem = f"is not the {signature.local_size} that the kernel requires"
    elif max(local) > largest:
        raise CLError(
            c.CL_INVALID_WORK_ITEM_SIZE,
            f"the local size {local} exceeds the device's {largest} in one dimension",
        )
    elif items > largest:
        problem = f"has {items} work-items, and the device allows {largest}"
    elif signature.sub_groups not in (None, -(-items // kernel.sub_group_size(queue.options))):
        problem = f"does not make the {signature.sub_groups} sub-groups that the kernel requires"
    elif kernel.program.uniform and any(g % n for g, n in zip(size, local, strict=True)):
        problem = (
            f"does not divide the global size {size}, as it must with OpenCL C 1.x"
            " or -cl-uniform-work-group-size"
        )
    else:
        return
    raise CLError(c.CL_INVALID_WORK_GROUP_SIZE, f"the local size {local} {problem}")


def checked_range(
    queue: Queue, kernel: Kernel, offset: Sizes | None, size: Sizes, local: Sizes | None
) -> NDRange:
    offset = (0,) * len(size) if offset is None else offset
    check_range(kernel, offset, size)
    if local is None:
        local = suggested_local_size(queue, kernel, size)
    if all(size):
        _check_local_size(queue, kernel, size, local)
    return NDRange(size, local, offset)


def _check_memory(queue: Queue, kernel: Kernel, arguments: Sequence[Argument]) -> None:
    settings = queue.device.settings
    if (needed := kernel.local_bytes()) > settings.local_memory:
        raise CLError(
            c.CL_OUT_OF_RESOURCES,
            f"kernel {quoted(kernel.name)} needs {needed} bytes of local memory, and the device"
            f" has {settings.local_memory} (SPIRVM_LOCAL_MEMORY)",
        )
    for parameter, (value, _) in zip(kernel.signature.parameters, arguments, strict=True):
        if parameter.passing is Passing.CONSTANT and value:
            if (needed := value.size - value.pointer) > settings.constant_memory:
                raise CLError(
                    c.CL_OUT_OF_RESOURCES,
                    f"{printable(parameter.label)} has {needed} bytes of constant memory, and the"
                    f" device allows {settings.constant_memory} (SPIRVM_CONSTANT_MEMORY)",
                )


@cache
def _checkers(kinds: frozenset[Kind]) -> Sequence[Callable[[Any], Any]]:
    if not kinds:
        return ()
    from spirvm.checks import observers

    return observers(kinds)


class Launch(Command):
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
        owners = [*(owner for _, owner in self.arguments), self.default_queue]
        addresses = kernel.exec_info.get(c.CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT, ())
        owners += map(queue.context.svm.buffer_at, addresses)
        super().__init__(type, [owner for owner in owners if owner])
        self.ndrange = checked_range(queue, kernel, offset, size, local)
        _check_memory(queue, kernel, self.arguments)
        self.kernel, self.options, self.exec_info = kernel, queue.options, dict(kernel.exec_info)

    @property
    def title(self) -> str:
        return f"kernel {quoted(self.kernel.name)}"

    def values(self) -> list[Any]:
        """With no check to report it, dropping a store to a read-only buffer would be silent."""
        lenient = Kind.READ_ONLY_WRITE not in self.options.checks
        return [
            value._replace(read_only=False)
            if lenient and isinstance(owner, Buffer) and owner.only_promises_not_to_write
            else value
            for value, owner in self.arguments
        ]

    def uses(self) -> Iterable[Use]:
        written = self.kernel.executable.written_arguments(self.kernel.name)
        for index, value in enumerate(self.values()):
            if isinstance(value, Window):
                writes = index in written and not value.read_only
                yield Use(value.storage, value.start, value.size, True, writes)

    def run(self, event: Event) -> None:
        self.run_observed(event, ())

    def run_observed(self, event: Event, observers: Sequence[Any]) -> None:
        if not all(self.ndrange.global_size):
            event.outcome = Outcome([], [], b"")
            return
        kernel, context, their_poll = self.kernel, event.context, self.options.poll
        teller = None
        if event.queue and not event.queue.quiet:
            teller = Teller(kernel, self.options)
            observers = (*observers, teller.follow)

        def poll(finished: int, total: int) -> None:
            if teller:
                teller.look()
            context.scheduler.checkpoint(event)
            if their_poll:
                their_poll(finished, total)

        families: list[Any] = []

        def family(launch: Any) -> Any:
            if not families:
                from spirvm.runtime.commands.children import Family

                families.append(Family(self, launch))
            return families[0]

        observers = (*_checkers(self.options.checks), *self.options.observers, *observers)
        options = self.options._replace(poll=poll, resolve=context.svm.resolve, observers=observers)
        options, started = options._replace(services=family), time.monotonic()
        values = self.values()
        if context.svm.in_use:
            values = join_neighbours(values)
        try:
            event.outcome = kernel.executable.launch(kernel.name, values, self.ndrange, options)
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
        if teller and event.outcome.findings and options.fail_fast:
            raise Error(f"kernel {quoted(kernel.name)} was stopped at its first finding")
