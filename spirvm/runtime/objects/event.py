"""Events: the state of one command, or of something that the host will signal."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from spirvm.engine.request import Outcome
from spirvm.runtime import constants as c
from spirvm.runtime.commands.command import Command
from spirvm.runtime.commands.past import NOTHING
from spirvm.runtime.objects.base import Life
from spirvm.runtime.objects.context import Context, Member

if TYPE_CHECKING:
    from spirvm.runtime.objects.queue import Queue


class Event(Member):
    """The context's scheduler changes an event's state, under its lock."""

    noun = "event"
    invalid = c.CL_INVALID_EVENT

    outcome: Outcome | None = None  # of a launch that ran to its end
    error: BaseException | None = None  # what this command, or one that it waited for, raised
    cancelled = False
    kernel_ended = 0  # the time, if the kernel had children that ran afterwards
    past = NOTHING  # what certainly ends before it starts; once it has run, itself too

    def __init__(
        self, context: Context, queue: "Queue | None" = None, command: Command | None = None
    ) -> None:
        super().__init__(context, queue)
        self.queue, self.command = queue, command
        self.type = command.type if command else c.CL_COMMAND_USER
        self.status = c.CL_QUEUED if command else c.CL_SUBMITTED
        self.times = {self.status: time.monotonic_ns()}  # at which each status was reached
        self.blockers = 0
        self.dependents: list[Event] = []
        self.callbacks: list[tuple[int, Callable[[Event, int], object], Life | None]] = []
        self.held = [member.life for member in command.objects] if command else []
        if queue:
            self.held.append(queue.life)
