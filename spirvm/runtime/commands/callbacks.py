"""Calls a context's event callbacks, in order, in a thread that ends when it has none left."""

import threading
from collections import deque
from collections.abc import Callable

from spirvm.runtime import threads

_PATIENCE = 0.2  # seconds; a callback may need a lock that the waiting thread holds


class Callbacks:
    def __init__(self, changed: threading.Condition) -> None:
        """`changed` is the scheduler's, so that a callback sees its event's new status."""
        self._changed = changed
        self._due: deque[Callable[[], object]] = deque()
        self._thread: threading.Thread | None = None

    def post(self, call: Callable[[], object]) -> None:
        """The caller holds the lock."""
        self._due.append(call)
        self._thread = self._thread or threads.start(self._call_all, "callbacks")

    def _call_all(self) -> None:
        while True:
            with self._changed:
                if not self._due or threads.exiting:
                    self._thread = None
                    self._changed.notify_all()
                    return
                call = self._due.popleft()
            call()
            del call

    def let_run(self) -> None:
        """Not promised by OpenCL, but many hosts expect callbacks to precede a wait's return."""
        if self._thread and self._thread is not threading.current_thread():
            with self._changed:
                self._changed.wait_for(lambda: not self._thread, _PATIENCE)
