"""Runs a context's commands one at a time, each once the events before it are complete.

A thread that waits runs ready commands itself, which saves two thread switches a command. A
worker runs those that nobody waits for. It looks for them every millisecond and ends when idle.
"""

import atexit
import gc
import os
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from spirvm.diagnostics import Cancelled, Error
from spirvm.diagnostics.collector import collection_is_overdue, collector_paused
from spirvm.memory.storage import Storage
from spirvm.runtime import constants as c
from spirvm.runtime import threads
from spirvm.runtime.commands.callbacks import Callbacks
from spirvm.runtime.commands.past import NOTHING, Past
from spirvm.runtime.commands.tasks import Backlog, Task
from spirvm.runtime.errors import CLError
from spirvm.runtime.output import call_host, report_exception

_TICK = 0.001
_FRESH = 200_000  # nanoseconds
_IDLE_TICKS = 50
_EXIT_PATIENCE = 5.0
_INTERRUPTED = "the host was interrupted"

_schedulers: "weakref.WeakSet[Scheduler]" = weakref.WeakSet()


class Scheduler:
    # Called when the host has learnt of commands' ends, and before it ends a user event.
    on_learn: Callable[[], None] | None = None
    on_signal: Callable[[], None] | None = None

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._start_without_threads()
        self._ready: deque[Task] = deque()
        self._running: Task | None = None
        self._runner = 0  # the id of the thread that runs it, until its end is on record
        self._idle = 0
        self.count = 0  # of the commands that have started
        self.known = NOTHING  # those that the host has seen end
        self.history: weakref.WeakKeyDictionary[Storage, Any] = weakref.WeakKeyDictionary()
        self.unfinished: dict[Task, None] = {}
        _schedulers.add(self)

    def _start_without_threads(self) -> None:
        self.lock = threading.RLock()
        self._changed = threading.Condition(self.lock)
        self._callbacks = Callbacks(self._changed)
        self._worker: threading.Thread | None = None
        self._worker_busy, self._waiters = False, 0

    def learn(self, past: Past) -> None:
        """The host has seen these commands end, so they precede all that it does from now on."""
        with self.lock:
            self.known = self.known.join(past)
            if not self.unfinished and self.known == (self.count, 0) and self.history:
                self.history.clear()
        if self.on_learn:
            self.on_learn()

    # The states of events

    def submit(self, event: Task, before: Sequence[Task]) -> None:
        """The caller holds the lock."""
        self.unfinished[event] = None
        for other in before:
            if other.status <= 0:
                event.past = event.past.join(other.past)
        for other in before:
            if other.status < 0:
                event.error = other.error
                self._end(event, c.CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
                return
        for other in before:
            if other.status > 0:
                other.dependents.append(event)
                event.blockers += 1
        if not event.blockers:
            self._make_ready(event)

    def _make_ready(self, event: Task) -> None:
        self._advance(event, c.CL_SUBMITTED)
        self._ready.append(event)
        self._idle = 0
        if not self._worker and event.queue and not event.queue.deferred:
            self._worker = threads.start(self._work, "worker")

    def _advance(self, event: Task, status: int) -> None:
        event.times[status] = time.monotonic_ns()
        queue = event.queue if status <= 0 else None
        if queue:
            queue.retire(event)
        if event.callbacks:
            for trigger, callback, life in event.callbacks:
                if trigger >= status:
                    self._callbacks.post(partial(self._call, callback, event, trigger, life))
            event.callbacks = [entry for entry in event.callbacks if entry[0] < status]
        event.status = status
        if queue:
            self.unfinished.pop(event, None)

    def _end(self, event: Task, status: int) -> list[object]:
        """Returns what the ended commands held, to be dropped outside the lock."""
        self._advance(event, status)
        ended = [event]
        for source in ended:
            for dependent in source.dependents:
                if dependent.status < 0:
                    continue
                dependent.blockers -= 1
                dependent.past = dependent.past.join(source.past)
                if status < 0:
                    dependent.error = event.error
                    self._advance(dependent, c.CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
                    ended.append(dependent)
                elif not dependent.blockers:
                    self._make_ready(dependent)
            source.dependents = []
        held: list[object] = []
        for source in ended:
            held += source.held
            source.held = []
        self._changed.notify_all()
        return held

    def signal(self, event: Task, status: int) -> bool:
        """End a user event. False if it had ended before."""
        if self.on_signal:
            self.on_signal()
        with self.lock:
            if event.status <= 0:
                return False
            event.past = self.known
            try:
                held = self._end(event, status)
            except BaseException:
                self._abandon()
                raise
        del held
        self._callbacks.let_run()
        return True

    def withdraw(self, event: Task) -> None:
        """Its call has failed, so the host may free the memory that it would use."""
        with self.lock:
            event.cancelled = True
            while event is self._running and self._runner != threading.get_ident():
                self._changed.wait()
            if event.status > 0:
                if event in self._ready:
                    self._ready.remove(event)
                event.error = Cancelled(_INTERRUPTED)
                self._end(event, c.CL_OUT_OF_RESOURCES)

    def _abandon(self) -> None:
        """An interrupt left the records half changed. Failing what waits is better than a hang."""
        with self.lock:
            if self._runner == threading.get_ident():
                self._running, self._runner = None, 0
            self._ready.clear()
            for event in list(self.unfinished):
                if event.status > 0 and event.queue and event is not self._running:
                    event.error, event.queue.failed = Cancelled(_INTERRUPTED), event
                    self._end(event, c.CL_OUT_OF_RESOURCES)
            self._changed.notify_all()

    def add_callback(self, event: Task, trigger: int, callback: Callable[[int], object]) -> None:
        with self.lock:
            if event.status > trigger:
                event.callbacks.append((trigger, callback, event.life))
                return
        self._call(callback, event, trigger, None)

    def _call(
        self, callback: Callable[[int], object], event: Task, trigger: int, life: object
    ) -> None:
        """`life` is only there to keep the event's handle valid."""
        self.learn(event.past)
        call_host(callback, event.status if event.status < 0 else trigger)

    # Running

    def _run_next(self, awaited: Backlog | None = None) -> None:
        """Run a ready command, if there is one and none is running. `awaited` goes first.

        A finalizer of the host's may wait for this very command, as those of PyOpenCL's events
        do. So none may run in this thread meanwhile.
        """
        with collector_paused():
            try:
                if event := self._take(awaited):
                    self._run(event, awaited)
            except BaseException:
                if self._runner == threading.get_ident():
                    self._abandon()
                raise

    def _take(self, awaited: Backlog | None) -> Task | None:
        with self.lock:
            if self._running or not self._ready:
                return None
            if (event := self._ready[0]).queue is not awaited:
                event = next((e for e in self._ready if e.queue is awaited), event)
            self._runner, self._running = threading.get_ident(), event
            self._ready.remove(event)
            self._advance(event, c.CL_RUNNING)
        return event

    def _run(self, event: Task, awaited: Backlog | None) -> None:
        assert event.queue
        status = c.CL_OUT_OF_RESOURCES
        try:
            event.queue.perform(event)
            status = c.CL_COMPLETE
        except Exception as error:
            self._blame(event, error)
        except BaseException:
            event.error = Cancelled(_INTERRUPTED)
            if event.queue is not awaited:  # its owner does not see the interrupt
                event.queue.failed = event
            raise
        finally:
            event.held = []  # so that destructors have run when a wait returns
            with self.lock:
                held = self._end(event, status)
                self._running, self._runner = None, 0
            del held

    def _blame(self, event: Task, error: Exception) -> None:
        assert event.queue
        event.error = error
        if event.cancelled:
            return
        event.queue.failed = event
        if event.queue.quiet:
            return
        if isinstance(error, Error | MemoryError):
            self._say(f"spirvm: a command failed: {str(error) or 'out of memory'}")
        else:
            report_exception("internal error", error)

    def wait(self, events: Sequence[Task]) -> None:
        """Return when all have ended, well or badly. An interrupt stops what is running."""
        threads.slow_call("makes a blocking call")
        if self._runner == threading.get_ident() and any(event.status > 0 for event in events):
            raise CLError(
                c.CL_INVALID_OPERATION,
                "a callback or a signal handler cannot wait, as its thread is running a command",
            )
        with self.lock:
            self._waiters += 1
        try:
            for event in events:
                while event.status > 0 and not sys.is_finalizing():
                    self._step_towards(event)
                self.learn(event.past)
        except BaseException:
            running = self._running
            if running and any(running.queue is event.queue for event in events):
                running.cancelled = True
            raise
        finally:
            with self.lock:
                self._waiters -= 1
        self._callbacks.let_run()
        if threads.exiting:
            self._park()

    def _step_towards(self, event: Task) -> None:
        with self.lock:
            if event.status <= 0:
                return
            # A thread that waits for a user event must not be held up by a long command.
            leaves_it = not event.queue and self._worker and not threads.exiting
            if self._running or not self._ready or leaves_it:
                self._changed.wait(0.1)  # signal handlers run between waits
                return
        self._run_next(event.queue)

    def linger(self, queue: Backlog) -> None:
        """Give a released queue's commands time to run. Its host may exit without a wait, and
        their faults would go unseen. The host learns nothing by this."""
        deadline = time.monotonic() + _EXIT_PATIENCE
        with self.lock:
            while queue.pending and self._worker and (self._ready or self._running):
                is_running = self._runner == threading.get_ident()
                if is_running or threads.exiting or time.monotonic() > deadline:
                    return
                self._changed.wait(0.1)

    def make_progress(self) -> None:
        """For a host that polls where there is no worker: after a fork, or in an exit handler."""
        if self._ready and not self._worker:
            self._run_next()

    def checkpoint(self, event: Task) -> None:
        """A long command calls this now and then."""
        if threads.exiting and threading.current_thread() is self._worker and not event.cancelled:
            self._worker_busy = False
            while not self._waiters:
                time.sleep(10 * _TICK)
            self._worker_busy = True
        if event.cancelled:
            raise Cancelled(_INTERRUPTED)
        if collection_is_overdue():
            threads.start(partial(gc.collect, 1), "collector")

    @staticmethod
    def _is_fresh(event: Task) -> bool:
        """A host that is about to wait for a command runs it sooner itself."""
        return time.monotonic_ns() - event.times[c.CL_SUBMITTED] < _FRESH

    def _work(self) -> None:
        busy = False
        while True:
            with self.lock:
                if threads.exiting or self._idle > _IDLE_TICKS:
                    self._worker = None
                    return
                self._idle = 0 if self._ready or self._running else self._idle + 1
                due = bool(self._ready) and (busy or not self._is_fresh(self._ready[0]))
                busy = self._worker_busy = due and not self._running
                if self._running and not self._is_fresh(self._running):
                    self._changed.wait()
            if busy:
                self._run_next()
                self._worker_busy = False
            else:
                time.sleep(_TICK)

    # Exit and fork

    def _park(self) -> None:
        deadline = time.monotonic() + _EXIT_PATIENCE
        while self._worker_busy and not self._waiters and time.monotonic() < deadline:
            time.sleep(_TICK)

    def _after_fork(self) -> None:
        self._start_without_threads()
        if (running := self._running) and running.queue:
            self._running, self._runner = None, 0
            running.error = Cancelled("the process forked while the command ran")
            running.queue.failed = running
            with self.lock:
                self._end(running, c.CL_OUT_OF_RESOURCES)


@atexit.register
def shut_down() -> None:
    """Stop touching the host's memory. A later exit handler that waits still gets its results."""
    threads.exiting = True
    for scheduler in list(_schedulers):
        scheduler._park()


def _after_fork() -> None:
    for scheduler in list(_schedulers):
        scheduler._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
