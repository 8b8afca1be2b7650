"""The command that runs a kernel."""

from collections.abc import Iterable, Sequence

from spirvm.diagnostics import Kind
from spirvm.diagnostics.text import printable, quoted
from spirvm.engine.request import Denormals, Outcome
from spirvm.memory.storage import Window
from spirvm.runtime import constants as c
from spirvm.runtime.commands.command import Command, MakeObserver, Use
from spirvm.runtime.commands.launching import Launching
from spirvm.runtime.commands.sizes import Sizes, checked_range
from spirvm.runtime.commands.telling import options_for
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.event import Event
from spirvm.runtime.objects.kernel import Argument, Kernel
from spirvm.runtime.objects.memory import Buffer
from spirvm.runtime.objects.queue import Queue


def bound_arguments(queue: Queue, kernel: Kernel) -> list[Argument]:
    """The kernel's arguments, provided that it can be launched with them on this queue."""
    queue.require_peers([kernel])
    if not queue.device.is_within(kernel.program.devices):
        raise CLError(c.CL_INVALID_PROGRAM_EXECUTABLE, "the program is not for the queue's device")
    arguments: list[Argument] = []
    for argument in kernel.arguments:
        if argument is None or (argument.owner and not argument.owner.life):
            label = printable(kernel.signature.parameters[len(arguments)].label)
            problem = "has been released" if argument else "has not been set"
            raise CLError(
                c.CL_INVALID_KERNEL_ARGS, f"{label} of kernel {quoted(kernel.name)} {problem}"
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
        super().__init__(type, [*filter(None, owners)])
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

    def run(self, event: Event) -> None:
        self.run_observed(event, ())

    def run_observed(self, event: Event, observers: Sequence[MakeObserver]) -> None:
        if all(self.ndrange.global_size):
            Launching(self, event).run(observers)
        else:
            event.outcome = Outcome([], [], b"")
