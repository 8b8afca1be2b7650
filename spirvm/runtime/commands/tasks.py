"""What the scheduler knows of events and queues, which are built on these."""

import time
from collections.abc import Callable

from spirvm.engine.request import Options
from spirvm.runtime import constants as c
from spirvm.runtime.commands.past import NOTHING
from spirvm.runtime.objects.base import Life, Object


class Task(Object):
    """The context's scheduler changes its state, under its lock."""

    queue: "Backlog | None" = None  # None for a user event
    error: BaseException | None = None  # what its command, or one that it waited for, raised
    cancelled = False
    past = NOTHING  # what certainly ends before it starts; once it has run, itself too

    def __init__(self, *parents: Object | None) -> None:
        super().__init__(*parents)
        self.status = c.CL_QUEUED if self.queue else c.CL_SUBMITTED
        self.times = {self.status: time.monotonic_ns()}  # at which each status was reached
        self.blockers = 0
        self.dependents: list[Task] = []
        self.callbacks: list[tuple[int, Callable[[int], object], Life | None]] = []
        self.held: list[Life | None] = []  # what must live until it ends


class Backlog(Object):
    """A queue's unfinished tasks, and how they are to be run."""

    flags: int
    number: int
    options: Options
    quiet = False  # leave findings, failures and printf's output in the events
    deferred = False  # start no worker: a wait will follow
    failed: Task | None = None  # one that raised, until a wait has said so

    def __init__(self, *parents: Object | None) -> None:
        super().__init__(*parents)
        # Ordered sets: all, and those that later commands must follow.
        self.pending: dict[Task, None] = {}
        self.fences: dict[Task, None] = {}
        self.ended = self.fenced = NOTHING  # the joined pasts of those that have left these sets

    @property
    def in_order(self) -> bool:
        return not self.flags & c.CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE

    def perform(self, task: Task) -> None:
        """An exception fails the task."""
        raise NotImplementedError

    def retire(self, task: Task) -> None:
        self.pending.pop(task, None)
        self.ended = self.ended.join(task.past)
        if task in self.fences:
            del self.fences[task]
            self.fenced = self.fenced.join(task.past)
