"""The threads that run native code, so that the launch's own thread can watch the clock."""

import atexit
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import TypeVar

from spirvm.engine.native.verdicts import Declined

_T = TypeVar("_T")
_LOOK_SECONDS = 0.05


class Job:
    """One thread's part. The threads share out the tasks, so a part that is late is not needed."""

    def __init__(self, run: Callable[[int], int], slots: int, stop: Callable[[], None]) -> None:
        self._run, self._slots, self.stop = run, slots, stop
        self.code, self.seconds = 0, 0.0
        self.finished = False
        self._owner: dict[None, bool] = {}  # whether it runs; `setdefault` is atomic
        self._done = threading.Lock()
        self._done.acquire()

    def run(self) -> None:
        if self._owner.setdefault(None, True):
            start = time.perf_counter()
            self.code = self._run(self._slots)
            self.seconds, self.finished = time.perf_counter() - start, True
            self._done.release()

    def withdraw(self) -> None:
        """Unless it has begun."""
        if not self._owner.setdefault(None, False):
            self.finished = True

    def wait(self, tick: Callable[[], None]) -> None:
        while not self.finished:
            if not self._done.acquire(timeout=_LOOK_SECONDS):
                tick()


class _Pool:
    def __init__(self) -> None:
        self.queue: SimpleQueue[Job] = SimpleQueue()
        self.size = 0
        self.running: Sequence[Job] = ()
        self.lock = threading.RLock()  # which only its holder can release
        self.is_busy = False

    def _serve(self) -> None:
        if hasattr(signal, "pthread_sigmask"):  # signals are the host's
            faults = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL}
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() - faults)
        while True:
            self.queue.get().run()

    def grow(self, size: int) -> None:
        try:
            while self.size < size:
                threading.Thread(target=self._serve, name="spirvm native", daemon=True).start()
                self.size += 1
        except RuntimeError:
            raise Declined("needs threads, and none can be started") from None


_pool = _Pool()


def in_turn(work: Callable[[], _T], tick: Callable[[], None]) -> _T:
    """One launch at a time has the threads and the scratch memory. `tick` may raise."""
    pool = _pool
    try:
        while not pool.lock.acquire(timeout=_LOOK_SECONDS):
            tick()
        if pool.is_busy:  # as from a signal handler
            raise Declined("is launched from within another launch")
        try:
            pool.is_busy = True
            return work()
        finally:
            pool.is_busy = False
    finally:
        try:  # noqa: SIM105, since an interrupt could come inside `suppress`
            pool.lock.release()
        except RuntimeError:  # it never got its turn
            pass


def _settle(jobs: Sequence[Job]) -> None:
    """Memory must not be rolled back or freed under a thread, whatever interrupts the wait."""
    for job in jobs:
        while not job.finished:
            try:
                job.stop()
                job.withdraw()
                job.wait(lambda: None)
            except BaseException:  # the first interrupt is on its way up already
                continue


def run(
    function: Callable[[int], int],
    slots: Sequence[int],
    here: bool,
    stop: Callable[[], None],
    tick: Callable[[], None],
) -> tuple[list[int], float]:
    """Calls the function on each thread's slots, and gives the results and the time of them all.

    If `here`, the first call is on this thread. `tick` may raise.
    """
    codes, seconds = [], 0.0
    pool, jobs = _pool, list[Job]()
    if pool.size < len(slots) - here:
        pool.grow(len(slots) - here)
    pool.running = jobs
    try:
        for each in slots[here:]:
            jobs.append(job := Job(function, each, stop))
            pool.queue.put(job)
        if here:
            start = time.perf_counter()
            codes.append(function(slots[0]))
            seconds = time.perf_counter() - start
        for job in jobs:
            if codes:
                job.withdraw()
            job.wait(tick)
            codes.append(job.code)
            seconds += job.seconds
    except BaseException:
        _settle(jobs)
        raise
    finally:
        pool.running = ()
    return codes, seconds


def _forget_threads() -> None:
    global _pool
    _pool = _Pool()


atexit.register(lambda: _settle(_pool.running))
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)
