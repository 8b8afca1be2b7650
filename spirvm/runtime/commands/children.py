"""The commands that descend from one of the host's launches, through device-side enqueue.

A child starts after its parent has ended, which suits every enqueue flag. They run depth first.
"""

import time
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from functools import partial
from math import prod
from weakref import WeakKeyDictionary

from spirvm.checks.races.family import FamilyRaces, Past
from spirvm.diagnostics import Error, Finding, Kind, LimitReached
from spirvm.diagnostics.text import quoted
from spirvm.engine.children import Inheritance
from spirvm.engine.outcomes import Total
from spirvm.engine.request import NDRange, Options, Outcome
from spirvm.ir import interface
from spirvm.lanes.launch import Launch
from spirvm.ops.enqueue.instructions import Request, Services
from spirvm.runtime import constants as c
from spirvm.runtime.commands.sizes import moderate_local_size
from spirvm.runtime.objects.device_queues import MOST_EVENTS, DeviceEvent, DeviceQueue
from spirvm.runtime.objects.kernel import Argument, Kernel
from spirvm.runtime.objects.needs import items_that_fit

_COMMAND_BYTES = 32  # of a queue; a block's captured variables take more


class Failure(IntEnum):
    """OpenCL C's CLK_ codes. Only a program built with -g gets other than the first."""

    ENQUEUE_FAILURE = -101
    INVALID_QUEUE = -102
    INVALID_NDRANGE = -160
    INVALID_EVENT_WAIT_LIST = -57
    DEVICE_QUEUE_FULL = -161
    INVALID_ARG_SIZE = -51
    EVENT_ALLOCATION_FAILURE = -100
    OUT_OF_RESOURCES = -5


def _bytes(request: Request) -> int:
    return _COMMAND_BYTES + (len(request.block.data) if request.block else 0)


def _block(request: Request) -> interface.Kernel:
    assert request.function
    return interface.Kernel(
        request.function.source_name.removesuffix("_kernel"), request.function.id, ()
    )


class Family(Services[DeviceEvent]):
    def __init__(
        self,
        kernel: Kernel,
        arguments: Sequence[Argument],
        default: object,
        launch: Launch,
        races: FamilyRaces | None,
    ) -> None:
        """`default` is the default queue on the device, if there is one."""
        self.kernel, self.arguments, self.default = kernel, arguments, default
        self.executable = kernel.executable
        self.settings = kernel.context.platform.settings
        self.largest_group = self.settings.work_group_size
        self.handles, self.random = launch.handles, launch.options.seed and launch.random()
        self.events: dict[int, DeviceEvent] = {}  # those that the kernels hold, by id
        self.made = 0
        # What happens before each command starts, and once it is over, before it completes.
        self.races, self.pasts = races or FamilyRaces(), WeakKeyDictionary[DeviceEvent, Past]()
        self.root = self.running = DeviceEvent()
        self.queued: Counter[int] = Counter()  # bytes, by queue
        self.blocked: dict[DeviceEvent, None] = {}
        self.ready: list[DeviceEvent] = []  # since the running kernel started

    def default_queue(self) -> int:
        if (queue := self.default) is None:
            return 0
        if queue not in self.handles:
            self.handles.append(queue)
        return int(self.handles.index(queue))

    def _hand_out(self, event: DeviceEvent) -> int:
        self.made = event.id = self.made + 1
        event.references, self.events[event.id] = 1, event
        return event.id

    def user_event(self) -> int:
        return self._hand_out(DeviceEvent()) if len(self.events) < MOST_EVENTS else 0

    def count(self, event: DeviceEvent, change: int) -> None:
        event.references += change
        if not event.references:
            del self.events[event.id]

    def set_status(self, event: DeviceEvent, status: int) -> str | None:
        """Gives what is wrong, if anything."""
        if event.request or not event.unfinished:
            return "an event that is already set, or is no user event"
        if status > 0:
            return f"the status {status}, which is neither CL_COMPLETE nor negative"
        event.status, self.pasts[event] = status, self.races.so_far()
        self._end(event)
        return None

    def _ndrange(self, members: Sequence[int], fitting: int = 1 << 16) -> NDRange | None:
        """None if the ndrange_t is not valid. A chosen work-group has at most `fitting` items."""
        if not 1 <= (dimensions := members[0]) <= 3:
            return None
        offset, size, local = (tuple(members[at : at + dimensions]) for at in (1, 4, 7))
        local = local if any(local) else moderate_local_size(min(self.largest_group, fitting), size)
        bits = self.executable.module.address_bits
        if not 0 < prod(local) <= self.largest_group or prod(size) >> 63:
            return None
        for start, whole, part in zip(offset, size, local, strict=True):
            if start + whole >> bits or (self.kernel.program.uniform and whole % part):
                return None
        return NDRange(size, local, offset)

    def group_size(self, members: Sequence[int]) -> int:
        ndrange = self._ndrange(members)
        return prod(ndrange.local_size) if ndrange else 0

    def _failure(self, request: Request) -> Failure | None:
        queue = self.handles[request.queue] if request.queue < len(self.handles) else None
        if not isinstance(queue, DeviceQueue):
            return Failure.INVALID_QUEUE
        if request.wait is None or not (request.wait or request.function):
            return Failure.INVALID_EVENT_WAIT_LIST
        if not all(id in self.events for id in request.wait):
            return Failure.INVALID_EVENT_WAIT_LIST
        if request.function:
            if not self._ndrange(request.ndrange):
                return Failure.INVALID_NDRANGE
            if 0 in request.local_sizes:
                return Failure.INVALID_ARG_SIZE
            own = self.executable.plan(_block(request)).local_bytes
            if own + sum(request.local_sizes) > self.settings.local_memory:
                return Failure.OUT_OF_RESOURCES
        if self.queued[request.queue] + _bytes(request) > queue.size:
            return Failure.DEVICE_QUEUE_FULL
        if request.wants_event and len(self.events) >= MOST_EVENTS:
            return Failure.EVENT_ALLOCATION_FAILURE
        return None

    def enqueue(self, request: Request) -> tuple[int, int]:
        """The status, and the new event's id or 0."""
        if failure := self._failure(request):
            debugs = "-g" in self.kernel.program.options.split()
            return failure if debugs else Failure.ENQUEUE_FAILURE, 0
        self.queued[request.queue] += _bytes(request)
        event = DeviceEvent(request, self.running)
        self.running.unfinished += 1
        self.pasts[event] = self.races.before_child(request.item, request.flags)
        for earlier in map(self.events.__getitem__, request.wait or ()):
            if earlier.unfinished:
                event.blockers += 1
                earlier.dependents.append(event)
            else:
                self._follow(event, earlier)
        if event.blockers:
            self.blocked[event] = None
        else:
            self.ready.append(event)
        return 0, self._hand_out(event) if request.wants_event else 0

    def _follow(self, later: DeviceEvent, complete: DeviceEvent) -> None:
        later.status = later.status or complete.status
        self.pasts[later] = self.pasts[later].union(self.pasts[complete])

    def _end(self, event: DeviceEvent | None) -> None:
        """Its own work is done. It may be the last that its ancestors waited for."""
        while event:
            event.unfinished -= 1
            if event.unfinished:
                return
            event.complete()
            for later in event.dependents:
                self._follow(later, event)
                later.blockers -= 1
                if not later.blockers:
                    del self.blocked[later]
                    self.ready.append(later)
            if event.parent:
                self._follow(event.parent, event)
            event = event.parent

    def finish(self, outcome: Outcome, options: Options, started: float) -> Outcome:
        """Run every descendant of the launch that gave `outcome`, and add theirs to it."""
        total = Total(options)
        total.join(outcome)
        with total.keeping():
            self._run_all(total, options, started)
            if status := self.root.status:
                raise Error(
                    f"a command that kernel {quoted(self.kernel.name)} enqueued on the"
                    f" device did not run, as it waited for an event with the status {status}"
                )
        return total.outcome()

    def _run_all(self, total: Total, options: Options, started: float) -> None:
        kernel, timeout = self.kernel, options.timeout
        arguments = [argument.value for argument in self.arguments]
        inheritance = Inheritance(self.executable.plan(kernel.name), arguments, self.handles)
        ran = 0

        def poll(finished: int, items: int) -> None:
            if timeout is not None and time.monotonic() > started + timeout:
                raise LimitReached(
                    f"kernel {quoted(kernel.name)} was stopped at its timeout of {timeout:g} s,"
                    f" after {ran:,} commands that were enqueued on the device"
                )
            if options.poll:
                options.poll(finished, items)

        self.pasts[self.root] = self.races.so_far()
        self._end(self.root)
        stack: list[DeviceEvent] = []
        while (stack or self.ready) and not (options.fail_fast and total.findings):
            if self.random:
                self.random.shuffle(self.ready)
            stack += reversed(self.ready)
            self.ready, self.running = [], stack.pop()
            poll(1, 1)
            self._run(inheritance, total, options._replace(poll=poll, timeout=None))
            ran += 1
        if self.blocked and not stack and not self.ready:
            total.add(self._deadlock())

    def _run(self, inheritance: Inheritance, total: Total, options: Options) -> None:
        event, request = self.running, self.running.request
        assert request
        self.queued[request.queue] -= _bytes(request)
        ndrange = None
        if event.is_kernel:
            plan = self.executable.plan(_block(request))
            local = plan.local_bytes + sum(request.local_sizes)
            ndrange = self._ndrange(request.ndrange, items_that_fit(local, plan.private_bytes))
        if ndrange and all(ndrange.global_size) and event.status == c.CL_COMPLETE:
            assert request.block
            own = request.block, request.local_sizes, event.depth
            values = partial(inheritance.values, *own)
            options = options._replace(printf_bytes=options.printf_bytes - len(total.printed))
            event.started, self.races.starting = time.monotonic_ns(), self.pasts[event]
            total.join(self.executable.launch(_block(request), values, ndrange, options))
            event.ended, self.pasts[event] = time.monotonic_ns(), self.races.so_far()
        self._end(event)

    def _deadlock(self) -> Finding:
        request = next(iter(self.blocked)).request
        assert request
        return Finding(
            Kind.ENQUEUE_MISUSE,
            self.kernel.name,
            "never completes: a command on the device waits for an event that nothing will set",
            (request.step(),),
            occurrences=len(self.blocked),
            help="call set_user_event_status on every path, and before anything that waits for it",
        )
