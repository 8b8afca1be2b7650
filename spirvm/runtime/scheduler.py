"""Runs a context's commands one at a time, each once the events before it are complete.

A thread that waits runs ready commands itself, which saves two thread switches a command. A
worker runs those that nobody waits for. It looks for them every millisecond and ends when idle.
"""

import atexit
import os
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from spirvm.diagnostics import Cancelled, Error
from spirvm.runtime import constants as c
from spirvm.runtime.hazards import perform
from spirvm.runtime.output import call_host, report_exception
from spirvm.runtime.past import NOTHING, Past

if TYPE_CHECKING:
    from spirvm.runtime.event import Event

_TICK = 0.001
_IDLE_TICKS = 50
_CALLBACK_PATIENCE = 0.2  # seconds; a callback may need a lock that the waiting thread holds
_EXIT_PATIENCE = 5.0

_schedulers: "weakref.WeakSet[Scheduler]" = weakref.WeakSet()
_exiting = False


def _start(target: Callable[[], None], name: str) -> threading.Thread:
    thread = threading.Thread(target=target, name=name, daemon=True)
    thread.start()
    return thread


def _leave_signals_to_the_host() -> None:
    if hasattr(os, "fork"):
        import signal

        faults = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL}
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() - faults)


class Scheduler:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._changed = threading.Condition(self.lock)
        self._ready: deque[Event] = deque()
        self._running: Event | None = None
        self._waiters = 0
        self._worker: threading.Thread | None = None
        self._worker_busy = False
        self._idle = 0
        self._calls: deque[tuple[Callable[..., object], Event, int, object]] = deque()
        self._caller: threading.Thread | None = None
        self.count = 0  # of the commands that have started
        self.known = NOTHING  # those that the host has seen end
        self.history: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
        self.unfinished: dict[Event, None] = {}
        _schedulers.add(self)

    def learn(self, past: Past) -> None:
        """The host has seen these commands end, so they precede all that it does from now on."""
        with self.lock:
            self.known = self.known.join(past)
            if not self.unfinished and self.known == (self.count, 0):
                self.history.clear()

    def submit(self, event: "Event", before: Sequence["Event"]) -> None:
        """The caller holds the lock."""
        self.unfinished[event] = None
        for other in before:
            if other.status <= 0:
                event.past = event.past.join(other.past)
        for other in before:
            if other.status < 0:
                event.error = other.error
                self._advance(event, c.CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
                return
        for other in before:
            if other.status > 0:
                other.dependents.append(event)
                event.blockers += 1
        if not event.blockers:
            self._make_ready(event)

    def _make_ready(self, event: "Event") -> None:
        self._advance(event, c.CL_SUBMITTED)
        self._ready.append(event)
        self._idle = 0
        if not self._worker and event.queue and not event.queue.deferred and not _exiting:
            self._worker = _start(self._work, "spirvm worker")

    def _advance(self, event: "Event", status: int) -> None:
        event.times[status] = time.monotonic_ns()
        if status <= 0:
            event.command = None
            if queue := event.queue:
                self.unfinished.pop(event, None)
                queue.pending.pop(event, None)
                queue.ended = queue.ended.join(event.past)
                if event in queue.fences:
                    del queue.fences[event]
                    queue.fenced = queue.fenced.join(event.past)
        if event.callbacks:
            self._calls += [
                (callback, event, status if status < 0 else trigger, life)
                for trigger, callback, life in event.callbacks
                if trigger >= status
            ]
            event.callbacks = [entry for entry in event.callbacks if entry[0] < status]
        event.status = status
        if self._calls and not self._caller and not _exiting:
            self._caller = _start(self._call_back, "spirvm callbacks")

    def _end(self, event: "Event", status: int) -> list[object]:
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

    def signal(self, event: "Event", status: int) -> bool:
        """End a user event. False if it had ended before."""
        with self.lock:
            if event.status <= 0:
                return False
            event.past = self.known
            held = self._end(event, status)
        del held
        self._let_callbacks_run()
        return True

    def add_callback(
        self, event: "Event", trigger: int, callback: Callable[["Event", int], object]
    ) -> None:
        with self.lock:
            status = event.status
            if status > trigger:
                event.callbacks.append((trigger, callback, event.life))
                return
        self.learn(event.past)
        call_host(callback, event, status if status < 0 else trigger)

    def _take(self, wanted: Callable[["Event"], bool]) -> "Event | None":
        if not self._running:
            for event in self._ready:
                if wanted(event):
                    self._ready.remove(event)
                    self._running = event
                    return event
        return None

    def _run(self, event: "Event") -> None:
        status = c.CL_OUT_OF_RESOURCES
        try:
            with self.lock:
                self._advance(event, c.CL_RUNNING)
            assert event.command
            perform(event.command, event)
            status = c.CL_COMPLETE
        except Exception as error:
            self._blame(event, error)
        except BaseException:
            event.error = Cancelled("the host was interrupted")
            raise
        finally:
            try:
                event.held = []  # so that destructors have run when a wait returns
            finally:
                with self.lock:
                    self._running = None
                    held = self._end(event, status)
                del held

    def _blame(self, event: "Event", error: Exception) -> None:
        assert event.queue
        event.error = error
        if event.cancelled:
            return
        event.queue.failed = event
        if event.queue.quiet:
            return
        if isinstance(error, Error | MemoryError):
            event.context.say(f"spirvm: a command failed: {str(error) or 'out of memory'}")
        else:
            report_exception("internal error", error)

    def wait(self, events: Sequence["Event"]) -> None:
        """Return when all have ended, well or badly. An interrupt stops what is running."""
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
        self._let_callbacks_run()
        if _exiting:
            self._park()

    def _step_towards(self, event: "Event") -> None:
        with self.lock:
            if event.status <= 0:
                return
            ready = self._take(lambda other: other.queue is event.queue)
            if not ready and (_exiting or not self._worker or event.queue):
                ready = self._take(lambda other: True)
            if not ready:
                self._changed.wait(0.1)  # signal handlers run between waits
                return
        self._run(ready)

    def checkpoint(self, event: "Event") -> None:
        """A long command calls this now and then."""
        if _exiting and threading.current_thread() is self._worker:
            self._worker_busy = False
            while not self._waiters:
                time.sleep(10 * _TICK)
            self._worker_busy = True
        if event.cancelled:
            raise Cancelled("the host was interrupted")

    def _work(self) -> None:
        _leave_signals_to_the_host()
        while True:
            with self.lock:
                if _exiting or (self._idle > _IDLE_TICKS and not self._running):
                    self._worker = None
                    return
                event = self._take(lambda other: not (other.queue and other.queue.deferred))
                self._worker_busy = event is not None
                self._idle = 0 if event or self._running else self._idle + 1
                if not event and self._running:
                    self._changed.wait()
            if event:
                self._run(event)
                self._worker_busy, event = False, None
            else:
                time.sleep(_TICK)

    def _call_back(self) -> None:
        _leave_signals_to_the_host()
        while True:
            with self.lock:
                if not self._calls or _exiting:
                    self._caller = None
                    self._changed.notify_all()
                    return
                call = self._calls.popleft()
            self.learn(call[1].past)
            call_host(*call[:3])
            del call

    def _let_callbacks_run(self) -> None:
        """Not promised by OpenCL, but many hosts expect callbacks to precede a wait's return."""
        if self._caller and self._caller is not threading.current_thread():
            with self.lock:
                self._changed.wait_for(lambda: not self._caller, _CALLBACK_PATIENCE)

    def _park(self) -> None:
        deadline = time.monotonic() + _EXIT_PATIENCE
        while self._worker_busy and not self._waiters and time.monotonic() < deadline:
            time.sleep(_TICK)


@atexit.register
def shut_down() -> None:
    """Stop touching the host's memory. A later exit handler that waits still gets its results."""
    global _exiting
    _exiting = True
    for scheduler in list(_schedulers):
        scheduler._park()


def _forget_threads() -> None:
    for scheduler in _schedulers:
        scheduler.lock = threading.RLock()
        scheduler._changed = threading.Condition(scheduler.lock)
        scheduler._worker = scheduler._caller = None
        scheduler._worker_busy, scheduler._waiters = False, 0
        if running := scheduler._running:
            running.error = Cancelled("the process forked while the command ran")
            scheduler._running = None
            with scheduler.lock:
                scheduler._end(running, c.CL_OUT_OF_RESOURCES)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)
