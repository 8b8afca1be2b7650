"""Events: the state of one command, or of something that the host will signal."""

from spirvm.diagnostics import Finding
from spirvm.diagnostics.findings import in_context
from spirvm.engine.request import Outcome
from spirvm.runtime import constants as c
from spirvm.runtime.call_sites import CallSite
from spirvm.runtime.commands.tasks import Backlog, Task
from spirvm.runtime.objects.context import Context, Member


class Event(Member, Task):
    noun = "event"
    invalid = c.CL_INVALID_EVENT

    outcome: Outcome | None = None  # of a launch
    enqueued: CallSite | None = None
    test = ""  # that enqueued it
    kernel_ended = 0  # the time, if the kernel had children that ran afterwards

    def __init__(
        self, context: Context, queue: Backlog | None = None, type: int = c.CL_COMMAND_USER
    ) -> None:
        self.queue, self.type = queue, type
        super().__init__(context, queue)

    def with_context(self, finding: Finding) -> Finding:
        enqueued = self.enqueued() if self.enqueued else None
        return in_context(finding, finding.context._replace(enqueued=enqueued, test=self.test))
