"""Events: the state of one command, or of something that the host will signal."""

from spirvm.engine.request import Outcome
from spirvm.runtime import constants as c
from spirvm.runtime.commands.tasks import Backlog, Task
from spirvm.runtime.objects.context import Context, Member


class Event(Member, Task):
    noun = "event"
    invalid = c.CL_INVALID_EVENT

    outcome: Outcome | None = None  # of a launch
    kernel_ended = 0  # the time, if the kernel had children that ran afterwards

    def __init__(
        self, context: Context, queue: Backlog | None = None, type: int = c.CL_COMMAND_USER
    ) -> None:
        self.queue, self.type = queue, type
        super().__init__(context, queue)
