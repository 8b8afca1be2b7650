"""Commands that are recorded once and enqueued many times."""

import copy
from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from spirvm.diagnostics import Finding, Kind, Step
from spirvm.diagnostics.text import printable
from spirvm.memory.storage import Storage
from spirvm.runtime import constants as c
from spirvm.runtime.commands.command import Command
from spirvm.runtime.commands.launch import KernelCommand
from spirvm.runtime.commands.past import Past
from spirvm.runtime.commands.sizes import Sizes, checked_range
from spirvm.runtime.errors import CLError
from spirvm.runtime.hazards.findings import describe, tell, tell_of_command
from spirvm.runtime.hazards.watch import perform
from spirvm.runtime.objects.base import Life, Object, Properties
from spirvm.runtime.objects.context import Member
from spirvm.runtime.objects.event import Event
from spirvm.runtime.objects.kernel import Argument, Kernel
from spirvm.runtime.objects.queue import Queue


def snapshot(kernel: Kernel) -> Kernel:
    """The kernel's arguments as they are now. It keeps the kernel alive, and has no handle."""
    twin = copy.copy(kernel)
    twin.arguments, twin.exec_info = list(kernel.arguments), dict(kernel.exec_info)
    return twin


class Dispatch(Command):
    """A recorded launch, whose arguments may still be unset. An update replaces it whole."""

    def __init__(
        self, queue: Queue, kernel: Kernel, offset: Sizes | None, size: Sizes, local: Sizes | None
    ) -> None:
        super().__init__(c.CL_COMMAND_NDRANGE_KERNEL)
        queue.require_peers([kernel])
        self.kernel, self.local = kernel, local
        self.ndrange = checked_range(queue, kernel, offset, size, local)
        self.launch: KernelCommand | None = None
        if all(kernel.arguments):
            usable = snapshot(kernel)
            for index in self.released():  # a later update may yet replace it
                usable.arguments[index] = Argument((kernel.arguments[index] or [None])[0])
            self.launch = KernelCommand(self.type, queue, usable, offset, size, local)

    def released(self) -> list[int]:
        owners = [argument and argument.owner for argument in self.kernel.arguments]
        return [index for index, owner in enumerate(owners) if owner and not owner.life]

    @property
    def groups(self) -> int:
        size, local, _ = self.ndrange
        return prod(-(-whole // (part or 1)) for whole, part in zip(size, local, strict=True))

    @property
    def uniform(self) -> bool:
        size, local, _ = self.ndrange
        return not any(part and whole % part for whole, part in zip(size, local, strict=True))


class Recorded(NamedTuple):
    command: Command
    after: tuple[int, ...]  # the positions of the commands that it follows


class CommandBuffer(Member):
    """A sync point is a command's position plus 1."""

    noun = "command buffer"
    invalid = c.CL_INVALID_COMMAND_BUFFER_KHR

    def __init__(self, queue: Queue, flags: int, asserts: int, properties: Properties) -> None:
        super().__init__(queue.context, queue)
        self.queue, self.flags, self.asserts, self.properties = queue, flags, asserts, properties
        self.recorded: list[Recorded] = []
        self.finalized = False
        self.last_run: tuple[int, str] | None = None  # its number and description
        self._fence: tuple[int, ...] = ()
        self._since_gather = 0
        self._held: list[Life | None] = []
        self.on_death(self._held.clear)
        self.on_death(self.recorded.clear)

    @property
    def state(self) -> int:
        if not self.finalized:
            return c.CL_COMMAND_BUFFER_STATE_RECORDING_KHR
        if any(isinstance(each, Dispatch) and not each.launch for each, _ in self.recorded):
            return c.CL_COMMAND_BUFFER_STATE_FINALIZED_KHR
        return c.CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR

    def require_recording(self) -> None:
        if self.finalized:
            raise CLError(c.CL_INVALID_OPERATION, "the command buffer has been finalized")

    def enqueue(self, command: Command, wait: Sequence[int] = (), blocking: bool = False) -> int:
        """Record a command. It is shaped like a queue's, so clEnqueue functions can call it."""
        self.require_peers(command.objects)
        with self.context.scheduler.lock:
            self.require_recording()
            position = len(self.recorded)
            if not all(0 < point <= position for point in wait):
                raise CLError(
                    c.CL_INVALID_SYNC_POINT_WAIT_LIST_KHR,
                    "a sync point is not from this command buffer",
                )
            after = [*self._fence, *(point - 1 for point in wait)]
            is_barrier = command.type == c.CL_COMMAND_BARRIER
            if is_barrier and not wait and not self.queue.in_order:
                after += range(self._since_gather, position)
                self._since_gather = position
            if is_barrier or self.queue.in_order:
                self._fence = (position,)
            self.recorded.append(Recorded(command, tuple(dict.fromkeys(after))))
            self._held += [member.life for member in command.objects]
        return position + 1


class MutableCommand(Object):
    """The handle of a recorded launch, which lives as long as its command buffer."""

    noun = "mutable command"
    invalid = c.CL_INVALID_MUTABLE_COMMAND_KHR
    references = 0

    def __init__(
        self, buffer: CommandBuffer, kernel: Kernel, position: int, fields: int, asserts: int
    ) -> None:
        self.buffer, self.kernel, self.position, self.fields = buffer, kernel, position, fields
        self.properties: Properties = []
        self.most_groups = self.dispatch.groups if asserts | buffer.asserts else None

    @property
    def life(self) -> Life | None:
        return self.buffer.life

    @property
    def dispatch(self) -> Dispatch:
        dispatch = self.buffer.recorded[self.position].command
        assert isinstance(dispatch, Dispatch)
        return dispatch

    def replace(self, dispatch: Dispatch) -> None:
        recorded = self.buffer.recorded
        recorded[self.position] = recorded[self.position]._replace(command=dispatch)
        if self.most_groups is not None and dispatch.groups > self.most_groups:
            message = (
                f"is updated to {dispatch.groups} work-groups, and the host asserted that it would"
                f" stay within {self.most_groups}"
            )
            help = "record it with its largest size, or drop ASSERT_NO_ADDITIONAL_WORK_GROUPS"
            finding = Finding(Kind.BROKEN_ASSUMPTION, self.kernel.name, message, help=help)
            tell(self.buffer.context, finding)


def _tell_of_released(buffer: CommandBuffer, dispatch: Dispatch) -> None:
    for index in dispatch.released():
        label = printable(dispatch.kernel.parameter(index).label)
        message = f"is enqueued in a command buffer after the host released its {label}"
        help = "a command buffer does not retain arguments: keep them, or update the command"
        tell(buffer.context, Finding(Kind.USE_AFTER_FREE, dispatch.kernel.name, message, help=help))


class Replay(Command):
    """One submission. Later updates of the command buffer leave it alone."""

    def __init__(self, buffer: CommandBuffer) -> None:
        self.buffer = buffer
        self.steps: list[Recorded] = []
        objects: list[Member] = [buffer]
        with buffer.context.scheduler.lock:
            recorded = list(buffer.recorded)
        for command, after in recorded:
            if isinstance(command, Dispatch):
                assert command.launch
                _tell_of_released(buffer, command)
                command = command.launch
                objects += [member for member in command.objects if member.life]
            self.steps.append(Recorded(command, after))
        super().__init__(c.CL_COMMAND_COMMAND_BUFFER_KHR, objects)

    def may_use(self, storage: Storage) -> bool:
        return any(command.may_use(storage) for command, _ in self.steps)

    def run(self, event: Event) -> None:
        self._check_simultaneous_use(event)
        start = whole = event.past
        pasts: list[Past] = []
        try:
            for command, after in self.steps:
                event.context.scheduler.checkpoint(event)
                event.past = start
                for position in after:
                    event.past = event.past.join(pasts[position])
                perform(command, event, self.buffer.queue.in_order)
                pasts.append(event.past)
                whole = whole.join(event.past)
        finally:
            event.past = whole.join(event.past)

    def _check_simultaneous_use(self, event: Event) -> None:
        buffer = self.buffer
        before, buffer.last_run = buffer.last_run, (event.past.last, describe(self, event))
        if before and not event.past.has(before[0]):
            if not buffer.flags & c.CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR:
                message = "a command buffer is enqueued twice, and nothing orders the two"
                steps = tuple(Step("run", detail=run[1]) for run in (before, buffer.last_run))
                help = "order them, or create it with CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR"
                finding = Finding(Kind.UNORDERED_COMMANDS, "", message, steps, help=help)
                tell_of_command(event, finding)
