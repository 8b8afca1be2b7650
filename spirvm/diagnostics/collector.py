"""Keeps Python's cycle collector out of work that it would slow down or deadlock."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import get_ident

_pauses: list[int] = []  # a thread's id for each
_was_enabled = False


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pauses may nest, and overlap between threads."""
    global _was_enabled
    thread = get_ident()
    try:
        _pauses.append(thread)
        if gc.isenabled():
            _was_enabled = True
            gc.disable()
        yield
    finally:
        _pauses.remove(thread)
        _resume()


def _resume() -> None:
    global _was_enabled
    if _was_enabled and not _pauses:
        _was_enabled = False
        gc.enable()


def collection_is_overdue() -> bool:
    return _was_enabled and 0 < gc.get_threshold()[0] < gc.get_count()[0]


def _forget_other_threads() -> None:
    _pauses[:] = [thread for thread in _pauses if thread == get_ident()]
    _resume()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
