"""The runtime's own threads. They leave signals to the host, and none starts once it is exiting."""

import os
import threading
from collections.abc import Callable

exiting = False


class _Current(threading.local):
    on_slow_call: Callable[[str], None] | None = None  # set while it runs a host's callback


current = _Current()


def slow_call(what: str) -> None:
    """The host does what a callback must not."""
    if current.on_slow_call:
        current.on_slow_call(what)


def _leave_signals_to_the_host() -> None:
    if hasattr(os, "fork"):
        import signal

        faults = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL}
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() - faults)


def start(target: Callable[[], object], name: str) -> threading.Thread | None:
    """None if there can be no new thread, as in an exit handler of Python 3.12."""

    def run() -> None:
        _leave_signals_to_the_host()
        target()

    if exiting:
        return None
    thread = threading.Thread(target=run, name=f"spirvm {name}", daemon=True)
    try:
        thread.start()
    except RuntimeError:
        return None
    return thread
